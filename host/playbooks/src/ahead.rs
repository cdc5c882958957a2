//! Reading ahead: the tables of different nodes do not depend on each other, so they are asked for at once.

use crate::journey::{Branch, Course};
use crate::model::{Depth, Model, Next, Packet, Position};
use crate::scene::{Ask, Scene};
use crate::tables::Need;

/// The next table that each node needs, from `start` on as far as the routes that were read lead.
pub(crate) fn tables_ahead(scene: &Scene<'_>, course: &Course, start: &Position, packet: Packet) -> Vec<Ask> {
    let (mut asks, mut visits) = (Vec::new(), vec![(start.clone(), packet)]);
    let model = |depth| Model { mend: course.mend.as_ref(), memory: &course.memory, ..scene.model(depth) };
    for next in 0..scene.settings.max_hops {
        let Some((at, packet)) = visits.get(next).cloned() else { break };
        let mut step_at = |depth| match model(depth).step(&at, packet) {
            Ok(branches) => Some(branches),
            Err(Need::Table(ask)) => {
                asks.push(ask);
                None
            }
            // A search asks other nodes, and waits its turn.
            Err(_) => Some(Vec::new()),
        };
        for (step, onward) in step_at(course.depth).or_else(|| step_at(Depth::Routes)).unwrap_or_default() {
            match onward {
                Next::On(to) if visits.iter().all(|(seen, _)| seen.node != to.node) => visits.push((to, step.left)),
                _ => {}
            }
        }
    }
    asks
}

/// A reply mostly retraces its request, so each node that the request crossed will be asked for its route back.
pub(crate) fn routes_back(scene: &Scene<'_>, request: &Branch) -> Vec<Ask> {
    let mut asks = Vec::new();
    for step in &request.steps {
        let Some(out) = step.out() else { continue };
        let at = Position { interface: Some(out.interface), labels: Vec::new(), ..step.at.clone() };
        if let Err(Need::Table(ask)) = scene.model(Depth::Routes).step(&at, step.arrived.reply()) {
            asks.push(ask);
        }
    }
    asks
}
