//! Delay and jitter, link by link. A busy processor only ever adds time, and to few packets, so the judge is the
//! fastest packet and the middle one, and never the mean or the slowest.

use std::net::IpAddr;

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::journey::Journey;
use crate::map::Side;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};

/// Fewer answers than this have no middle worth the name.
const ENOUGH: usize = 7;

struct Timing {
    least: f64,
    /// How much later than the fastest the middle packet was.
    spread: f64,
    row: Fact,
}

fn sorted_times(row: &Fact) -> Vec<f64> {
    let mut times = Vec::from_iter(row.list("times_ms").iter().filter_map(|time| time.parse::<f64>().ok()));
    times.sort_by(f64::total_cmp);
    times
}

impl Timing {
    fn of(reading: &Reading) -> Option<Self> {
        let row = reading.facts().into_iter().next()?;
        let times = sorted_times(&row);
        let least = times.first().copied().or(row.word("min_ms").parse().ok())?;
        Some(Self { least, spread: if times.len() < ENOUGH { 0.0 } else { times[times.len() / 2] - least }, row })
    }

    fn is_bad(&self, scene: &Scene<'_>) -> bool {
        self.least >= f64::from(scene.settings.delay_ms) || self.spread >= f64::from(scene.settings.jitter_ms)
    }

    fn observed(&self) -> Option<Observation> {
        let (node, to, least, middle) =
            (&self.row.node, self.row.word("destination"), self.least, self.least + self.spread);
        let said =
            format!("The fastest ping from {node} to {to} took {least:.1} ms, and the middle one {middle:.1} ms.");
        self.row.shows(&["min_ms"], said)
    }
}

fn timed(node: &str, destination: IpAddr) -> Ask {
    Ask::new(node, Operation::new("delay").with("destination", destination.to_string()))
}

pub async fn examine(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let mut links = Vec::new();
    for step in journey.steps() {
        let Some(link) = step.link().filter(|link| links.iter().all(|(known, _)| known != link)) else { continue };
        let far = scene.map.port_at(&link.far).map_or(step.next_address(), |port| port.address());
        links.push((link, far));
    }
    let asks = Vec::from_iter(links.iter().map(|(link, far)| timed(&link.near.node, *far)));
    let readings = scene.ask_all(asks.clone(), "to time each link").await;
    let (mut causes, mut measured) = (Vec::new(), 0);
    for (((link, _), ask), reading) in links.iter().zip(asks).zip(readings) {
        let Some(first) = Timing::of(&reading) else { continue };
        measured += 1;
        if !first.is_bad(scene) {
            scene.note(first.observed());
            continue;
        }
        let again = Timing::of(&scene.ask(ask.afresh(), "to see whether that was chance").await);
        let Some(again) = again.filter(|again| again.is_bad(scene)) else { continue };
        let (least, spread) = (first.least.min(again.least), first.spread.min(again.spread));
        let summary = match spread >= f64::from(scene.settings.jitter_ms) {
            true => format!(
                "Across the link between {link}, half of the packets are {spread:.0} ms or more behind the fastest."
            ),
            false => {
                format!("The link between {link} adds {least:.0} ms to each round trip. Distance alone may do that.")
            }
        };
        let next = format!("Compare that with what is usual between {link}, and ask its carrier.");
        let cause = Cause::new(&link.near.node, FaultKind::LinkDelay, summary, next).at(Stage::Link);
        causes.extend(cause.shown_by(first.observed()).shown_by(again.observed()).across(link, Blame::Either));
    }
    if measured > 0 {
        scene.looked_at(format!("delay and jitter on {measured} of the path's {} links", links.len()));
    }
    let leaves = journey.steps().any(|step| step.exit.is_some() && step.link().is_none());
    if causes.is_empty() && (measured < links.len() || leaves) {
        causes.extend(by_hops(scene, journey).await);
    }
    causes
}

/// Where links cannot be timed from their own ends. A router may be slow to answer and quick to forward, so a step
/// counts only if every later hop has it too, and there is one.
async fn by_hops(scene: &mut Scene<'_>, journey: &Journey) -> Option<Cause> {
    let first = journey.steps().next()?;
    let (node, destination) = (&first.at.node, first.arrived.destination);
    let operation = Operation::new("hop_delays").with("destination", destination.to_string());
    let rows = scene.ask(Ask::new(node, operation), "to time each hop").await.facts();
    let hops = Vec::from_iter(rows.iter().filter_map(|row| Some((row, *sorted_times(row).first()?))));
    let floor = |from: usize| hops[from..].iter().map(|(_, time)| *time).fold(f64::INFINITY, f64::min);
    let step = |at: usize| floor(at) - at.checked_sub(1).map_or(0.0, floor);
    let at = (0..hops.len()).max_by(|a, b| step(*a).total_cmp(&step(*b)))?;
    let is_confirmed = at + 1 < hops.len() || hops[at].0.address("address") == Some(destination);
    if step(at) < f64::from(scene.settings.delay_ms) || !is_confirmed {
        return None;
    }
    let whole = Timing::of(&scene.ask(timed(node, destination), "to time the whole path").await)?;
    let side_of = |row: &Fact| Some(scene.map.owners(row.address("address")?).first()?.side());
    let last_known = hops[..=at].iter().rev().find_map(|(row, _)| side_of(row));
    let holder = last_known.map_or(node.clone(), |Side { node, .. }| node);
    let (row, address) = (hops[at].0, hops[at].0.word("address"));
    let summary =
        format!("The round trip grows by {:.0} ms at {address}, and stays so. Distance alone may do that.", step(at));
    let cause =
        Cause::new(&holder, FaultKind::LinkDelay, summary, format!("Look at the link that leads to {address}."));
    let shown = row.shows(&["times_ms"], format!("From {node}, {address} answers in {:.1} ms at best.", hops[at].1));
    whole.is_bad(scene).then(|| cause.at(Stage::Link).shown_by(shown).shown_by(whole.observed()))
}
