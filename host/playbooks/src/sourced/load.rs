//! Whether a link is full, by its counters, and who fills it, by flow records.

use jiff::SignedDuration;
use linesman_core::location::Stage;
use linesman_core::symptom::{Aspect, Subject};
use linesman_core::{FaultKind, Operation, Query, Topic, Window, WindowOrigin};

use super::{ends_of, query};
use crate::Observation;
use crate::cause::Cause;
use crate::explain::bit_rate;
use crate::flow::Trace;
use crate::map::{Side, nodes_of};
use crate::measure::bits_per_second;
use crate::planner::named_interfaces;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct, listed};
use crate::slow;

const FULL_PERCENT: i64 = 90;
/// How far back "now" reaches in flow records, which come late.
const LATELY: SignedDuration = SignedDuration::from_mins(5);
const MOST_SIDES: usize = 16;
const TALKERS_TOLD: usize = 3;
/// A further talker with less than this is not worth a sentence.
const NOTABLE_PERCENT: i64 = 10;

/// A question that flow records can answer although nothing may be wrong.
pub fn is_about_load(scene: &Scene<'_>) -> bool {
    scene.symptom.has(Aspect::Traffic) && scene.symptom.flow().is_none() && scene.bench.has_source(Topic::Flows, None)
}

pub(super) async fn name_talkers(scene: &mut Scene<'_>, trace: &mut Trace) {
    let is_asked = slow::is_asked(scene) || scene.symptom.has(Aspect::Traffic);
    let nodes = distinct(scene.symptom.places().iter().flat_map(|place| nodes_of(place, scene.bench.inventory())));
    let named = if is_asked { named_interfaces(scene, &nodes).await } else { Vec::new() };
    let is_now = scene.bench.window().is_none_or(|window| window.until.is_none());
    if is_asked && is_now && trace.causes.is_empty() {
        let on_the_way =
            scene.passages.iter().flat_map(|it| &it.links).flat_map(|it| [it.near.clone(), it.far.clone()]);
        let mut sides = distinct(named.iter().flat_map(|side| ends_of(&scene.map, side)).chain(on_the_way));
        sides.truncate(MOST_SIDES);
        trace.causes = full_links(scene, &sides).await;
    }
    let of_load = [FaultKind::LinkFull, FaultKind::QueueDrops, FaultKind::RateLimit];
    for cause in trace.causes.iter_mut().filter(|cause| of_load.contains(&cause.kind)).take(2) {
        let Some(side) = cause.interface.as_ref().map(|interface| Side::new(&cause.node, interface)) else { continue };
        let told = leaving(scene, &side).await;
        if let Some(first) = told.first() {
            cause.summary = format!("{} {}", cause.summary, first.statement);
            cause.next_step = format!("Ask whether that traffic is wanted. If it is, give {side} more capacity.");
        }
        cause.evidence.extend(told);
    }
    if is_about_load(scene) && trace.causes.is_empty() {
        answer(scene, trace, &nodes, &named).await;
    }
}

async fn answer(scene: &mut Scene<'_>, trace: &mut Trace, nodes: &[String], named: &[Side]) {
    let mut told = Vec::new();
    for side in named.iter().take(2) {
        told.extend(leaving(scene, side).await);
        told.extend(talkers(scene, &side.node, Some((side, "in"))).await);
    }
    for node in nodes.iter().filter(|_| scene.symptom.interfaces.is_empty()).take(2).collect::<Vec<_>>() {
        told.extend(talkers(scene, node, None).await);
    }
    if told.is_empty() {
        let summary = "No flow records of that device and time could be read, so who sends the traffic is not known.";
        let remedy = "Name a device that exports flows, and its interface. `linesman source check` shows what arrives.";
        return scene.gap(None, summary.to_owned(), Some(remedy.to_owned()));
    }
    if scene.symptom.subject == Subject::Query {
        scene.answer = Some(Vec::from_iter(told.iter().map(|it| it.statement.as_str())).join(" "));
    }
    trace.symptom.extend(told);
}

/// What leaves by a port, by its own device's records or else by those of the far end.
async fn leaving(scene: &mut Scene<'_>, side: &Side) -> Vec<Observation> {
    for (end, direction) in ends_of(&scene.map, side).iter().zip(["out", "in"]) {
        let told = talkers(scene, &end.node, Some((end, direction))).await;
        if !told.is_empty() {
            return told;
        }
    }
    Vec::new()
}

async fn talkers(scene: &mut Scene<'_>, node: &str, port: Option<(&Side, &str)>) -> Vec<Observation> {
    if !scene.bench.has_source(Topic::Flows, Some(node)) {
        return Vec::new();
    }
    let lately = Window { since: scene.began - LATELY, until: None, origin: WindowOrigin::Question };
    let mut top =
        Query { window: scene.bench.window().or(Some(lately)), ..Query::new(Topic::Flows, None).named("top") };
    let mut place = format!("crossing {node}");
    if let Some((side, direction)) = port {
        top.arguments.extend(
            [("interface", &*side.interface), ("direction", direction)]
                .map(|(name, value)| (name.into(), value.into())),
        );
        place = format!("{} {side}", if direction == "out" { "leaving" } else { "entering" });
    }
    let rows = query(scene, node, top, "to see who sends the most").await.rows();
    let Some(total) = rows.iter().find(|row| row.kind == "total") else { return Vec::new() };
    scene.looked_at(format!("the flow records of what is {place}"));
    let basis = if total.text("sampled").is_some() { "sampled flow records" } else { "flow records" };
    let tell = |(rank, row): (usize, &Fact)| {
        let port = row.integer("port").map(|port| format!(" port {port}")).unwrap_or_default();
        let traffic = format!(
            "{} to {}, {}{port}",
            row.word("source"),
            row.word("destination"),
            row.word("protocol").to_uppercase()
        );
        let share = format!("{}% of the bytes {place}", row.word("percent"));
        let statement = match rank {
            0 => format!(
                "By {basis} from {} to {}, the top talker is {traffic}, with {share}.",
                total.word("time"),
                total.word("until")
            ),
            _ if row.integer("percent") >= Some(NOTABLE_PERCENT) => format!("{traffic}, has {share}."),
            _ => return None,
        };
        row.line_shows(&["percent"], statement)
    };
    rows.iter().filter(|row| row.kind == "talker").take(TALKERS_TOLD).enumerate().filter_map(tell).collect()
}

/// The ports that send nearly as fast as their speed, or their shaper, lets them.
async fn full_links(scene: &mut Scene<'_>, sides: &[Side]) -> Vec<Cause> {
    let nodes = distinct(sides.iter().map(|side| side.node.clone()));
    let sample = async |scene: &mut Scene<'_>| {
        let asks = nodes.iter().map(|node| Ask::new(node, Operation::new("counters")).afresh()).collect();
        Vec::from_iter(scene.ask_all(asks, "to see how fast its interfaces send").await.iter().flat_map(|it| it.rows()))
    };
    if nodes.is_empty() {
        return Vec::new();
    }
    let before = sample(scene).await;
    scene.bench.pause(scene.settings.sample_gap()).await;
    let after = sample(scene).await;
    let (mut causes, mut measured) = (Vec::new(), Vec::new());
    for side in sides {
        let is_it = |row: &&Fact| row.node == side.node && side.is_at_port(&row.word("interface"));
        let Some((before, after)) = before.iter().find(is_it).zip(after.iter().find(is_it)) else { continue };
        let Some((rate, (capacity, shown))) = rate_between(before, after).zip(capacity(scene, side).await) else {
            continue;
        };
        measured.push(side.to_string());
        if rate.saturating_mul(100) >= capacity.saturating_mul(FULL_PERCENT) {
            let said = format!(
                "{side} is full: it sends about {} of {}.",
                bit_rate(rounded(rate.min(capacity))),
                bit_rate(capacity)
            );
            let next = format!("Find what loads {side}, or give it more capacity.");
            let cause =
                Cause::new(&side.node, FaultKind::LinkFull, said.clone(), next).at(Stage::Link).on(&side.interface);
            causes.push(cause.shown_by(before.rose_to(after, "tx_bytes", said)).shown_by(shown).doubted_if(true));
        }
    }
    if !measured.is_empty() {
        scene.looked_at(format!("the load on {}", listed(&measured)));
    }
    causes
}

fn rate_between(before: &Fact, after: &Fact) -> Option<i64> {
    let elapsed = after.collected_at()?.duration_since(before.collected_at()?);
    bits_per_second(after.integer("tx_bytes")? - before.integer("tx_bytes")?, elapsed)
}

/// To two figures, which is as much as two readings can tell.
fn rounded(rate: i64) -> i64 {
    let unit = 10_i64.pow(rate.max(10).ilog10() - 1);
    (rate + unit / 2) / unit * unit
}

async fn capacity(scene: &mut Scene<'_>, side: &Side) -> Option<(i64, Option<Observation>)> {
    let shapers = scene.read(&side.node, "shapers", "to see how fast its interfaces may send").await.facts();
    let shaper =
        shapers.into_iter().find(|row| row.is("interface", &side.interface) && row.integer("rate_bps").is_some());
    let limits = [(shaper, "rate_bps", "is shaped to"), (scene.interface(side).await, "speed_bps", "runs at")];
    let limits = limits.into_iter().filter_map(|(row, name, verb)| {
        let rate = row.as_ref()?.integer(name).filter(|rate| *rate > 0)?;
        Some((rate, row?.shows(&[name], format!("{side} {verb} {}.", bit_rate(rate)))))
    });
    limits.min_by_key(|(rate, _)| *rate)
}
