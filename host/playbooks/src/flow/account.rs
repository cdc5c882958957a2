//! What a report says of a flow beside its causes: what was examined and ruled out, and what stayed unknown.

use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::{Aspect, Complaint, Protocol};

use super::{Flow, Passage, Study, Trace};
use crate::Followed;
use crate::cause::Cause;
use crate::explain::{hop_shown, observed, rule_out_links};
use crate::journey::Journey;
use crate::map::Endpoint;
use crate::measure::{Delivery, Probe};
use crate::model::{Fate, Unknown};
use crate::scene::{Scene, distinct, listed};

pub(super) async fn give(scene: &mut Scene<'_>, study: &Study<'_>, causes: Vec<Cause>, failing: bool) -> Trace {
    let Study { flow, trial, journey, .. } = study;
    let (from, to) = (flow.from.name(), flow.to.name());
    let is_failing = failing || !causes.is_empty();
    let arrives = journey.exchanges.iter().any(|exchange| exchange.request.gets_through());
    let start = journey.nodes().into_iter().next().filter(|_| !arrives);
    let intended = start.map(|node| scene.map.shortest_links(&node, &flow.to.homes(&scene.map))).unwrap_or_default();
    scene.bench.followed(Followed::of(&from, &to, &journey.links(), &intended, is_failing));
    let mut nodes = journey.exchanges.first().map(|exchange| exchange.request.nodes()).unwrap_or_default();
    let onward =
        nodes.last().filter(|_| !arrives).map(|last| scene.map.shortest_links(last, &flow.to.homes(&scene.map)));
    nodes.extend(onward.into_iter().flatten().map(|link| link.far.node));
    let (flow_followed, has_equal_paths) = ((*flow).clone(), journey.has_equal_paths());
    scene.passages.push(Passage {
        flow: flow_followed,
        nodes: distinct(nodes),
        links: journey.links(),
        has_equal_paths,
    });
    let between: Vec<String> =
        journey.nodes_crossed().into_iter().filter(|node| *node != from && *node != to).collect();
    let through = if between.is_empty() { String::new() } else { format!(", through {}", listed(&between)) };
    let back = if journey.exchanges.iter().any(|it| it.reply.is_some()) { " and back" } else { "" };
    scene.looked_at(format!("the path from {from} to {to}{back}{through}"));
    rule_out(scene, study, &causes).await;

    let unknown = admit_unknown(scene, journey);
    for node in journey.nodes().iter().chain(intended.iter().map(|link| &link.far.node).filter(|_| causes.is_empty())) {
        scene.admit_unread(node);
    }
    let mut symptom = trial.observed(flow);
    if !trial.from_source || symptom.is_empty() {
        let mut branches: Vec<_> = journey.branches().map(|(branch, _)| branch).collect();
        branches.sort_by_key(|branch| !branch.fails(&scene.map));
        symptom.splice(0..0, branches.first().and_then(|branch| observed(scene, branch)));
    }
    let probed = !causes.is_empty() || is_earned(scene, study, failing, unknown);
    Trace { causes, symptom, failing, probed }
}

async fn rule_out(scene: &mut Scene<'_>, Study { flow, journey, .. }: &Study<'_>, causes: &[Cause]) {
    // Nothing was read of an end that is not in the inventory.
    let way = journey.exchanges.first().map(|it| it.request.nodes()).unwrap_or_default();
    let read_as_far =
        |end: &Endpoint, node: Option<&String>| node.filter(|_| end.port.is_none()).cloned().unwrap_or(end.name());
    let ends = match (read_as_far(&flow.from, way.first()), read_as_far(&flow.to, way.last())) {
        (first, last) if first == last => format!("on {first}"),
        (first, last) => format!("between {first} and {last}"),
    };
    let is_routed = journey
        .exchanges
        .iter()
        .all(|it| it.reply.as_ref().is_some_and(|reply| reply.gets_through() && !reply.strays(&scene.map)));
    let by_routers = |direction| {
        let steps = journey.branches().filter(move |(_, way)| *way == direction).flat_map(|(branch, _)| &branch.steps);
        steps.filter(|step| scene.map.is_router(&step.at.node)).find_map(hop_shown)
    };
    let routes: Vec<_> = [Direction::Forward, Direction::Reverse].into_iter().filter_map(by_routers).collect();
    if is_routed {
        scene.rule_out(format!("A missing or wrong route {ends}"), routes);
    } else if let Some(cause) = causes.first().filter(|it| !matches!(it.stage, Some(Stage::Route) | None)) {
        let first = journey.steps().find_map(hop_shown).filter(|_| cause.stage < Some(Stage::Origination));
        scene.rule_out(format!("A missing route before {}", cause.node), first);
    }
    let mut links = journey.links();
    if links.is_empty() {
        links = journey
            .nodes()
            .iter()
            .flat_map(|node| scene.map.shortest_links(node, &flow.to.homes(&scene.map)))
            .take(1)
            .collect();
    }
    rule_out_links(scene, &links, &ends).await;
    let unread: Vec<&String> = journey
        .steps()
        .flat_map(|step| &step.unknown)
        .filter(|it| it.stage == Stage::Filter)
        .map(|it| &it.node)
        .collect();
    let read: Vec<String> = journey.nodes().into_iter().filter(|node| !unread.contains(&node)).collect();
    if !read.is_empty() {
        scene.looked_at(format!("packet filters and address translation on {}", listed(&read)));
    }
}

/// Names each stage that could not be judged, and returns whether there is one.
pub fn admit_unknown(scene: &mut Scene<'_>, journey: &Journey) -> bool {
    let unknown: Vec<&Unknown> = journey.steps().flat_map(|step| &step.unknown).collect();
    for (node, rule) in
        distinct(unknown.iter().filter_map(|it| Some((&it.node, it.rule.as_ref()?)))).into_iter().take(4)
    {
        let name = match rule.kind.as_str() {
            "route_rule" => format!("the policy rule {}", rule.word("priority")),
            "interface" => format!("the small MTU of {}", rule.word("name")),
            _ => format!("a rule in the chain {}", rule.word("chain")),
        };
        let what = rule
            .list("other")
            .first()
            .or(rule.list("other_actions").first())
            .map(|it| format!(" ({it})"))
            .unwrap_or_default();
        let summary = format!("Whether {name} on {node} takes this traffic could not be judged{what}.");
        scene.caveat(Some(node), summary, Some(format!("Read it with `linesman evidence show {}`.", rule.evidence())));
    }
    let unread = |node: &str| {
        let mut stages = distinct(unknown.iter().filter(|it| it.node == node && it.rule.is_none()).map(|it| it.stage));
        stages.sort();
        stages
    };
    let nodes = distinct(unknown.iter().filter(|it| it.rule.is_none()).map(|it| it.node.as_str()));
    for stages in distinct(nodes.iter().map(|node| unread(node))) {
        let alike: Vec<&str> = nodes.iter().copied().filter(|node| unread(node) == stages).collect();
        let names: Vec<&str> = stages
            .iter()
            .map(|stage| match stage {
                Stage::Filter => "packet filters (ACLs and NAT)",
                Stage::PolicyRule => "policy rules",
                Stage::SourceCheck => "source checks",
                Stage::Delivery => "sockets",
                Stage::Port => "VLANs",
                Stage::Link => "tunnels",
                _ => "routes in full",
            })
            .collect();
        let summary = format!("Could not read the {} of {}.", listed(&names), listed(&alike));
        let remedy = "Check them by hand, or use an account that may read them. A router on Linux needs an inventory entry that logs in to its shell; see docs/how-to/inventory.md.";
        scene.caveat(alike.first().copied().filter(|_| alike.len() == 1), summary, Some(remedy.to_owned()));
    }
    !unknown.is_empty()
}

/// Whether finding nothing means that the flow works. If not, a gap says why.
fn is_earned(
    scene: &mut Scene<'_>,
    Study { flow, trial, journey, .. }: &Study<'_>,
    failing: bool,
    unknown: bool,
) -> bool {
    let vouched = trial.vouches_for(flow) && !flow.stands_for_hosts;
    for (branch, _) in journey.branches() {
        let Some(last) = branch.steps.last() else { continue };
        let (summary, remedy) = match &branch.fate {
            Fate::Lost(why) => (why.clone(), None),
            Fate::Leaves => {
                let (out, next) =
                    (last.out().map_or(last.at.node.clone(), |side| side.to_string()), last.next_address());
                let silent = Vec::from_iter(scene.map.silent.iter().take(3));
                let perhaps = if silent.is_empty() {
                    String::new()
                } else {
                    format!(" It may be on {}, which did not answer.", listed(&silent))
                };
                let summary =
                    format!("Beyond {out} the path goes to {next}, which no device that answered has.{perhaps}");
                (summary, Some(format!("Add the device at {next} to the inventory, or examine it by hand.")))
            }
            _ => continue,
        };
        if trial.own(flow).is_some_and(Probe::is_clean) {
            scene.caveat(Some(&last.at.node), summary, remedy)
        } else {
            scene.gap(Some(&last.at.node), summary, remedy)
        }
    }
    let (source, complaint) = (
        if flow.stands_for_hosts { format!("a host behind {}", flow.from.name()) } else { flow.from.name() },
        scene.symptom.complaint,
    );
    let try_it =
        Some(format!("On {source}, check its address, mask, gateway and firewall, and run `{}`.", command_for(flow)));
    let (summary, remedy) = match trial.own(flow) {
        Some(own) if own.delivery == Delivery::Refused && !unknown => {
            let summary = format!("The network delivers this to {}, which refuses the connection.", flow.to.name());
            (summary, Some(format!("On {}, check that the service listens, and its firewall.", flow.to.name())))
        }
        Some(own) if failing && !own.is_clean() && flow.to.port.is_none() && journey.works(&scene.map) => {
            let summary =
                format!("The devices of the inventory forward this, and {} does not answer.", flow.to.address);
            (summary, Some(format!("On {}, check its gateway, its firewall and the service.", flow.to.address)))
        }
        _ if failing => return false,
        _ if crate::slow::is_asked(scene) => (
            "Nothing that was read or timed holds this traffic back. Its throughput was not measured.".to_owned(),
            Some("Compare the load on the path's links with their speed.".to_owned()),
        ),
        _ if unknown && scene.symptom.has(Aspect::LargePackets) && trial.large.is_none() => (
            "No full-size probe could be sent, and not every stage on the way could be read.".to_owned(),
            Some(format!("On {source}, try a large transfer to {}.", flow.to.address)),
        ),
        _ if vouched => return true,
        Some(own) if own.is_clean() && complaint == Complaint::None => {
            let summary = format!(
                "The probes were sent from {}, so {source} itself and its first hop were not tested.",
                own.shot.node
            );
            scene.caveat(None, summary, try_it);
            return true;
        }
        Some(own) if own.is_clean() => {
            (format!("The network forwards this, and it could not be tried from {source}. Look at that host."), try_it)
        }
        _ if complaint == Complaint::None && !unknown => {
            scene.caveat(
                None,
                format!("This traffic could not be sent from {source}, so the answer rests on the devices' tables."),
                try_it,
            );
            return true;
        }
        _ if unknown => (
            "The routes carry this both ways. No probe could be sent for it, and not every stage on the way could be read."
                .to_owned(),
            try_it,
        ),
        _ => {
            (format!("The network forwards this, and it could not be tried from {source}. Look at that host."), try_it)
        }
    };
    scene.gap(None, summary, remedy);
    false
}

fn command_for(Flow { to, protocol, port, .. }: &Flow) -> String {
    match (protocol, port) {
        (Some(Protocol::Tcp), Some(port)) => format!("nc -vz {} {port}", to.address),
        (Some(Protocol::Udp), Some(port)) => format!("traceroute -U -p {port} {}", to.address),
        _ => format!("ping {}", to.address),
    }
}
