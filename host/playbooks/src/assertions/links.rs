//! That the two ends of each link and of each peering agree.

use std::collections::BTreeSet;

use linesman_core::Operation;
use linesman_core::symptom::{Complaint, Subject, Symptom};
use linesman_core::table::{CONFIGURATION, same_secret};
use linesman_core::text::counted;

use super::audit::where_offered;
use super::rows::symptom_of;
use super::{Finding, Tally};
use crate::map::{Link, Side, discover_around, infer_links};
use crate::plain::gather::{Entry, gather};
use crate::reading::Fact;
use crate::scene::Scene;

/// Each table, the column that names a port in it, and the columns that both ends must share.
const SHARED: [(&str, &str, &[&str]); 5] = [
    ("interfaces", "name", &["mtu", "admin"]),
    (
        "ospf_interfaces",
        "interface",
        &["area", "area_type", "hello_seconds", "dead_seconds", "network_type", "authentication"],
    ),
    ("isis_interfaces", "interface", &["network_type"]),
    ("switchports", "interface", &["mode"]),
    ("trunks", "interface", &["native_vlan"]),
];

pub(super) async fn judge(scene: &mut Scene<'_>, tally: &mut Tally) -> String {
    let nodes = scene.all_nodes();
    for node in &nodes {
        discover_around(scene, node).await;
        if scene.map.is_router(node) {
            infer_links(scene, node).await;
        }
    }
    let (map, mut seen) = (&scene.map, BTreeSet::new());
    let links = nodes.iter().flat_map(|node| map.links_of(node).into_iter().chain(map.cables_of(node)));
    let is_in_use = |link: &Link| map.cables.contains(link) || map.joins_subnets(&link.near.node);
    let links = Vec::from_iter(links.filter(|link| is_in_use(link) && seen.insert(link.key())));
    for (table, port, columns) in SHARED {
        let (rows, _) = where_offered(scene, table, tally).await;
        let at = |side: &Side| rows.iter().find(|it| it.fact.node == side.node && side.is_at_port(&it.fact.word(port)));
        for (link, (near, far)) in links.iter().filter_map(|link| Some((link, at(&link.near).zip(at(&link.far))?))) {
            let differing = columns.iter().filter_map(|name| Some((name, near.value(name)?, far.value(name)?)));
            for (name, own, other) in differing.filter(|(_, own, other)| own != other && !near.fact.flag("passive")) {
                tally
                    .findings
                    .push(disagreement(link, format!("{} has {name} {own}, and {} has {other}.", link.near, link.far)));
            }
        }
    }
    for link in &links {
        let Some((near, far)) = map.port_at(&link.near).zip(map.port_at(&link.far)) else { continue };
        if near.meets(far) && near.net.prefix_len() != far.net.prefix_len() {
            tally
                .findings
                .push(disagreement(link, format!("{} has {}, and {} has {}.", link.near, near.net, link.far, far.net)));
        }
    }
    let peerings = peerings(scene, tally).await;
    format!("The ends of {} and {} agree.", counted(links.len(), "link"), counted(peerings, "BGP peering"))
}

fn disagreement(link: &Link, summary: String) -> Finding {
    let (devices, interfaces) = (vec![link.near.node.clone()], vec![link.near.interface.clone()]);
    let symptom = Symptom {
        subject: Subject::Interface,
        complaint: Complaint::Partial,
        devices,
        interfaces,
        ..Symptom::default()
    };
    Finding { devices: vec![link.near.node.clone(), link.far.node.clone()], ..Finding::fail(&link.near.node, summary) }
        .about(symptom)
}

/// A session that is up agrees. Of one that is not, the AS numbers and the secrets are compared.
async fn peerings(scene: &Scene<'_>, tally: &mut Tally) -> usize {
    let (peers, _) = where_offered(scene, "bgp", tally).await;
    let owner = |peer: &Fact| Some(scene.map.owners_in_any_vrf(peer.address("neighbor")?).first()?.node.clone());
    let mut count = 0;
    for Entry { fact: near, .. } in &peers {
        let back = peers.iter().map(|it| &it.fact).filter(|far| Some(&far.node) == owner(near).as_ref());
        let Some(far) = back.into_iter().find(|far| owner(far).as_ref() == Some(&near.node)) else { continue };
        count += usize::from(near.node < far.node);
        if near.is("state", "established") || far.is("state", "established") {
            continue;
        }
        let mut fail = |summary| tally.findings.push(Finding::fail(&near.node, summary).about(symptom_of(near)));
        if let Some((expected, real)) =
            near.integer("remote_as").zip(far.integer("local_as")).filter(|(a, b)| a != b && *a != 0)
        {
            fail(format!("{} expects AS {expected} of {}, which is in AS {real}.", near.node, far.node));
        }
        let (Some(own), Some(other)) = (secret_of(scene, near).await, secret_of(scene, far).await) else { continue };
        if near.node < far.node && same_secret(own.list("secrets"), other.list("secrets")) == Some(false) {
            fail(format!("{} and {} have different secrets for their BGP session.", near.node, far.node));
            tally.evidence.extend([own.evidence(), other.evidence()]);
        }
    }
    count
}

/// The line of a node's configuration that has a secret, and names the peer or its group.
async fn secret_of(scene: &Scene<'_>, peer: &Fact) -> Option<Fact> {
    let row = scene.bench.inventory().get(peer.device())?;
    let lines = gather(scene.bench, &Operation::new(CONFIGURATION), &[row], &[]).await.rows;
    let secrets = Vec::from_iter(lines.into_iter().map(|it| it.fact).filter(|it| !it.list("secrets").is_empty()));
    let names =
        |line: &&Fact, name: &str| ["line", "under"].iter().any(|it| line.word(it).split(' ').any(|word| word == name));
    ["neighbor", "group"]
        .iter()
        .find_map(|column| secrets.iter().find(|line| peer.text(column).is_some_and(|it| names(line, it))))
        .cloned()
}
