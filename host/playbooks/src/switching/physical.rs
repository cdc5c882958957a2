//! Frames that arrive damaged. Counters and light levels show the link, but never which of its parts is at fault.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Value};

use super::{Reach, row_at};
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

/// Not every platform prints alarms. Common short-range receivers work down to about this level.
const FAINT_DBM: f64 = -14.0;

pub(super) async fn examine_frame_errors(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    let lone = reach.ports.iter().filter(|port| !reach.crosses(port));
    let cables = reach.cables.iter().map(|cable| vec![cable.near.clone(), cable.far.clone()]);
    let cables: Vec<Vec<Side>> = cables.chain(lone.map(|port| vec![port.clone()])).collect();
    let nodes = distinct(cables.iter().flatten().map(|end| end.node.clone()));
    scene.read_all(&nodes, "counters", "to see whether frames arrive damaged").await;
    let (mut counting, mut steady) = (Vec::new(), Vec::new());
    for end in cables.iter().flatten() {
        let Some(row) = row_at(scene, end, "counters").await else { continue };
        let Some(count) = row.integer("crc_errors") else { continue };
        counting.extend((count > 0).then(|| end.node.clone()));
        steady.extend(row.shows(&["crc_errors"], format!("{end} counts {count} CRC errors, and no more came.")));
    }
    let mut rises = crate::measure::rising_counters(scene, &distinct(counting)).await;
    rises.retain(|rise| rise.counter == "crc_errors");

    let mut causes = Vec::new();
    for ends in &cables {
        let rise_at = |end: &Side| rises.iter().find(|rise| end.is(&rise.side));
        let rising: Vec<_> = ends.iter().filter_map(|end| Some((end, rise_at(end)?.observation.clone()?))).collect();
        if !rising.is_empty() {
            causes.extend(damaged_link(scene, ends, rising).await);
        }
    }
    if causes.is_empty() {
        scene.rule_out("Frames arrive damaged on a link".to_owned(), steady.into_iter().take(2));
    }
    causes
}

async fn damaged_link(scene: &mut Scene<'_>, ends: &[Side], rising: Vec<(&Side, Observation)>) -> Vec<Cause> {
    let mut lanes = Vec::new();
    for end in ends {
        let optics = scene.table(&end.node, "optics").await.into_iter();
        lanes.extend(optics.filter(|lane| end.has(lane) && received(lane).is_some()));
    }
    let link = listed(&Vec::from_iter(ends.iter().map(Side::to_string)));
    let levels: Vec<Observation> = lanes.iter().filter_map(level).collect();
    let is_lit = |end: &Side| lanes.iter().any(|lane| lane.node == end.node);
    let light = if let Some(lane) = lanes.iter().find(|lane| is_abnormal(lane)) {
        format!("The light at {} is faint or out of range", Side::of(lane))
    } else if ends.iter().all(is_lit) {
        scene.rule_out(format!("Too little light on {link}"), levels.clone());
        "Light levels are normal".to_owned()
    } else {
        "Light levels could not be read at every end".to_owned()
    };
    let place = match rising.as_slice() {
        [(end, _)] => format!("on {end}"),
        _ => format!("at both ends of the link between {link}"),
    };
    let summary = format!(
        "CRC errors are rising {place}. {light}. A physical fault is likely; \
         nothing shows whether it is in the cable, a connector, an optic or a port."
    );
    let next = format!("Clean and reseat the connectors of {link}, then swap one part at a time and watch the count.");
    for (lacking, remedy) in [
        ("when the errors began, and whether they follow load", "Look in your metrics system."),
        ("whether the light levels have drifted", "Look in your metrics system."),
        ("whether a cable or an optic was lately moved or replaced", "Look in your change records."),
    ] {
        scene.caveat(None, format!("No history is available to show {lacking}."), Some(remedy.to_owned()));
    }
    let cause = Cause::of_port(&ends[0], FaultKind::PhysicalErrors, summary, next).at(Stage::Link);
    cause.shown_by(rising.into_iter().map(|(_, rise)| rise)).shown_by(levels).shared_across(ends.get(1), Blame::Either)
}

fn received(lane: &Fact) -> Option<f64> {
    match lane.values.get("rx_dbm")? {
        Value::Number(level) => Some(*level),
        Value::Integer(level) => Some(*level as f64),
        _ => None,
    }
}

fn is_abnormal(lane: &Fact) -> bool {
    lane.text("rx_alarm").or(lane.text("tx_alarm")).is_some() || received(lane).is_some_and(|level| level < FAINT_DBM)
}

fn level(lane: &Fact) -> Option<Observation> {
    lane.shows(&["rx_dbm"], format!("{} receives {} dBm.", Side::of(lane), received(lane)?))
}
