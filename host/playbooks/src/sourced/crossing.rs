//! "Did this traffic cross that device?", which flow records answer and a probe cannot.

use linesman_core::Topic;
use linesman_core::symptom::{Aspect, Complaint, Place};

use super::past::window_in_words;
use super::query;
use super::stoppage::{ended, seen};
use crate::flow::Trace;
use crate::map::endpoints_of;
use crate::planner::{named_interfaces, orient};
use crate::scene::{Scene, distinct, listed};

const MOST_EXPORTERS: usize = 8;

/// Absent for any other question. It sends no probe, which would itself leave records.
pub async fn answer_crossing(scene: &mut Scene<'_>) -> Option<Trace> {
    let (bench, symptom) = (scene.bench, scene.symptom.clone());
    let is_asked = symptom.has(Aspect::Traffic) && symptom.complaint == Complaint::None && symptom.unplaced.is_empty();
    let flow = symptom.flow().filter(|_| is_asked && bench.has_source(Topic::Flows, None))?;
    let places = [flow.from.as_ref()?, flow.to.as_ref()?];
    orient(scene).await;
    let [from, to] =
        places.map(|place| endpoints_of(place, &scene.map, bench.inventory(), flow.ipv6).into_iter().next());
    let written = |place: &Place, end: Option<&crate::map::Endpoint>| match place {
        Place::Prefix(prefix) => Some(prefix.to_string()),
        Place::Site(_) => Some(end?.prefix.to_string()),
        _ => Some(place.address().or(end.map(|end| end.address))?.to_string()),
    };
    let ends = [written(places[0], from.as_ref())?, written(places[1], to.as_ref())?];
    let mut nodes = symptom.devices.clone();
    if nodes.is_empty() {
        let (starts, targets) = (from?.homes(&scene.map), to?.homes(&scene.map));
        let links = starts.iter().flat_map(|start| scene.map.shortest_links(start, &targets));
        nodes = distinct(links.flat_map(|link| [link.near.node, link.far.node]));
        nodes.retain(|node| bench.has_source(Topic::Flows, Some(node)));
    }
    nodes.truncate(MOST_EXPORTERS);
    let (sides, mut told) = (named_interfaces(scene, &nodes).await, Vec::new());
    if sides.is_empty() && !symptom.interfaces.is_empty() {
        return Some(Trace::default());
    }
    for node in &nodes {
        let (mut asked, side) =
            (seen(ends.clone(), flow.protocol, flow.port), sides.iter().find(|side| side.node == *node));
        asked.arguments.extend(side.map(|side| ("interface".to_owned(), side.interface.clone())));
        let (reading, place) = (
            query(scene, node, asked, "to see whether it crossed").await,
            side.map_or(node.clone(), ToString::to_string),
        );
        let rows = reading.rows();
        if let Some(run) = rows.iter().rfind(|row| row.kind == "traffic") {
            let (from, until) = (run.word("time"), run.word("until"));
            told.extend(run.line_shows(
                &["kind"],
                format!("By its flow records, this traffic crossed {place} from {from} to {until}."),
            ));
            told.extend(rows.iter().rfind(|row| row.is("resumed", "no")).and_then(ended));
        } else if reading.has_answer() {
            let summary = format!(
                "The flow records of {place} have none of this traffic, which does not prove that none crossed."
            );
            scene.gap(
                Some(node),
                summary,
                Some("Check which of its interfaces it exports, and how it samples.".to_owned()),
            );
        }
    }
    scene.looked_at(format!("the flow records of {}{}", listed(&nodes), window_in_words(scene)));
    scene.answer = (!told.is_empty()).then(|| Vec::from_iter(told.iter().map(|it| it.statement.as_str())).join(" "));
    (!nodes.is_empty()).then(|| Trace { symptom: told, ..Trace::default() })
}
