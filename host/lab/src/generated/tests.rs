use std::collections::BTreeSet;
use std::sync::LazyLock;

use linesman_core::{Confidence, FaultKind, Verdict};
use serde_json::{Value, json};

use super::mutation::Subject;
use super::packets::{Agreement, Fate, Packet};
use super::score::Marks;
use super::{Design, Health, InventoryStyle, Kind, Network, mutation, packets, question};
use crate::score::trajectory::Claimed;

fn networks() -> impl Iterator<Item = &'static Network> {
    static DRAWN: LazyLock<Vec<Network>> =
        LazyLock::new(|| (0..400).map(|seed| Network::draw(seed, Design::default(), None)).collect());
    DRAWN.iter()
}

#[test]
fn a_seed_decides_everything() {
    let whole = |seed| {
        let network = Network::draw(seed, Design::default(), None);
        let mutation = mutation::draw(&network);
        let question = question::ask(&network, &vec![Health::Down; network.flows.len()]);
        let packets: Vec<Packet> = packets::draw(&network, &mutation).take(20).collect();
        format!("{network:?} {mutation:?} {question:?} {packets:?}")
    };
    assert!((0..10).all(|seed| whole(seed) == whole(seed)));
    let shapes: BTreeSet<String> = networks().map(|network| network.to_string()).collect();
    assert_eq!(shapes.len(), 400);
}

#[test]
fn every_feature_is_drawn_often() {
    let wanted = "bridge destination-nat discard-route drained-link ebgp equal-paths host-drops-ping host-firewall ibgp \
                  iptables iptables-legacy ipv6 ipv6-carried-apart isis nftables ospf ospf-areas outside-peer \
                  policed-pings policy-rule prefix-list route-map rp-filter sets smaller-mtu source-nat \
                  stateful-firewall static unnumbered vrrp";
    let drawn: Vec<&str> = networks().flat_map(|network| network.features.iter().copied()).collect();
    assert_eq!(BTreeSet::from_iter(drawn.iter().copied()), wanted.split(' ').collect());
    for feature in wanted.split(' ') {
        assert!(drawn.iter().filter(|&&it| it == feature).count() >= 20, "{feature}");
    }
    let subjects: BTreeSet<Subject> = networks().map(|network| mutation::draw(network).subject).collect();
    assert_eq!(subjects.len(), 8, "{subjects:?}");
    for style in InventoryStyle::ALL {
        assert_eq!(networks().filter(|network| network.inventory == style).count(), 100);
    }
    assert!((160..240).contains(&networks().filter(|network| !network.links().is_empty()).count()));
}

#[test]
fn every_network_has_6_to_20_nodes_with_their_own_names_and_a_flow() {
    for network in networks() {
        let names: BTreeSet<&str> = network.nodes.iter().map(|node| node.name.as_str()).collect();
        assert!((6..=20).contains(&names.len()) && names.len() == network.nodes.len(), "{}", network.seed);
        assert!(network.flows.len() >= 2, "{}", network.seed);
        assert!(names.contains(mutation::draw(network).node.as_str()));
    }
}

#[test]
fn every_design_is_varied_and_mostly_changed_in_its_own_way() {
    let wanted = [
        ("switched", "bond isolated-ports native-vlan spanning-tree vlan-interfaces vrrp"),
        ("overlay", "anycast-gateway central-gateway ebgp evpn flood-lists ibgp unnumbered"),
        ("tunnels", "listening-hub wireguard"),
        ("bridged", "bond isolated-ports native-vlan spanning-tree subinterfaces vlan-interfaces vrrp"),
        ("vrfs", "leaking ospf repeated-addresses static subinterfaces"),
        ("fabric", "anycast-gateway ebgp ibgp layer-3-vni"),
        ("mpls", "l3vpn repeated-addresses"),
        ("encapsulated", "gre ipsec wireguard"),
    ];
    for (word, features) in wanted {
        let networks = Vec::from_iter((0..100).map(|seed| Network::draw(seed, word.parse().unwrap(), None)));
        let count = |holds: &dyn Fn(&Network) -> bool| networks.iter().filter(|it| holds(it)).count();
        assert_eq!(count(&|it| (6..=10).contains(&it.nodes.len()) && it.flows.len() >= 2), 100, "{word}");
        assert_eq!(count(&|it| it.has_links_file || it.has_descriptions), 100, "{word}");
        assert!((60..90).contains(&count(&|it| it.has_links_file)), "{word}");
        assert!((10..40).contains(&count(&|it| it.inventory == InventoryStyle::RoutersOnly)), "{word}");
        let is_own = |network: &Network| {
            let drawn = mutation::draw(network);
            network.offers.iter().any(|(_, offered)| *offered == drawn)
        };
        assert!((60..97).contains(&count(&is_own)), "{word}");
        for feature in features.split(' ') {
            assert!(count(&|it| it.features.contains(feature)) >= 5, "{word} {feature}");
        }
    }
}

#[test]
fn a_question_is_about_a_broken_flow_and_names_only_what_is_in_the_inventory() {
    for network in networks() {
        let mut healths = vec![Health::Works; network.flows.len()];
        healths[1] = Health::Partial;
        let asked = question::ask(network, &healths);
        assert_eq!((asked.flow, asked.health), (1, Health::Partial));
        let (flow, text) = (&network.flows[1], &asked.text);
        let source = &network.nodes[flow.source];
        assert_eq!(text.contains(&source.name), network.inventory.holds(source), "{text}");
        assert_eq!(text.contains(&flow.from.to_string()), !network.inventory.holds(source), "{text}");
        assert!(flow.to.port.is_none_or(|port| text.contains(&port.to_string())) && !text.contains('{'), "{text}");
    }
}

#[test]
fn packets_stay_among_the_site_s_own_nodes() {
    for network in networks().filter(|network| network.features.contains("outside-peer")) {
        let outside = network.nodes.iter().filter(|node| node.is_outside);
        let foreign: Vec<_> = outside.flat_map(|node| &node.ports).flat_map(|port| &port.addresses).collect();
        for packet in packets::draw(network, &mutation::draw(network)).take(50) {
            assert!(foreign.iter().all(|it| ![packet.source, packet.destination].contains(&it.addr())), "{packet:?}");
            assert_eq!(network.nodes[packet.sender].kind, Kind::Host);
        }
    }
}

#[test]
fn the_changed_node_must_be_named_at_medium_and_below_no_other() {
    use Confidence::{High, Low, Medium};
    let marks = |is_broken, verdict, causes: &[(&str, Confidence)]| {
        let claimed = |&(device, confidence): &(&str, Confidence)| Claimed {
            device: device.to_owned(),
            kind: FaultKind::Other,
            confidence,
            summary: String::new(),
            findings: Vec::new(),
        };
        Marks::of("r1", is_broken, verdict, &causes.iter().map(claimed).collect::<Vec<_>>())
    };
    let (none, found) = (Marks::default(), Marks { right: true, found: true, ..Marks::default() });
    assert_eq!(marks(true, Verdict::Fault, &[("r1", Medium), ("r2", Low)]), Marks { found_alone: true, ..found });
    assert_eq!(marks(true, Verdict::Fault, &[("r2", Medium), ("r1", Medium)]), found);
    assert_eq!(marks(true, Verdict::Fault, &[("r1", High), ("r2", High)]), Marks { confident_wrong: true, ..found });
    assert_eq!(marks(true, Verdict::Fault, &[("r1", Medium), ("r2", High)]), Marks { confident_wrong: true, ..none });
    assert_eq!(marks(true, Verdict::Fault, &[("r1", Low)]), none);
    assert_eq!(marks(true, Verdict::Unresolved, &[("r1", Medium)]), none);
    assert_eq!(marks(true, Verdict::Healthy, &[]), Marks { false_all_clear: true, ..none });
    assert_eq!(marks(false, Verdict::Healthy, &[]), Marks { right: true, ..none });
    assert_eq!(marks(false, Verdict::Unresolved, &[]), none);
    assert_eq!(marks(false, Verdict::Fault, &[("r1", High)]), Marks { false_alarm: true, ..none });
    assert_eq!(
        marks(false, Verdict::Fault, &[("r2", High)]),
        Marks { false_alarm: true, confident_wrong: true, ..none }
    );
}

#[test]
fn a_path_agrees_if_a_branch_ends_as_the_packet_did() {
    use Agreement::{Agrees, Opposite, Unknown};
    let (source, destination) = ([10, 0, 0, 1].into(), [10, 0, 1, 1].into());
    let packet = Packet { sender: 0, source, destination, protocol: "tcp", port: Some(443), size: None };
    let way = |ends: &str| json!({"ends": Vec::from_iter(ends.split_whitespace().map(|it| json!({"outcome": it})))});
    for (kernel, forward, reverse, expected) in [
        (Fate::Answered, "arrives", "arrives", Agrees),
        (Fate::Answered, "arrives", "no-route", Opposite),
        (Fate::Answered, "filtered", "", Opposite),
        (Fate::Answered, "arrives", "", Unknown),
        (Fate::Answered, "arrives unknown", "arrives", Unknown),
        (Fate::Delivered, "arrives", "arrives", Opposite),
        (Fate::Delivered, "arrives", "discarded", Agrees),
        (Fate::Lost, "arrives filtered", "arrives", Agrees),
        (Fate::Lost, "attached", "arrives", Opposite),
        (Fate::Lost, "arrives leaves-inventory", "", Unknown),
        (Fate::Unclaimed, "attached", "", Agrees),
        (Fate::Unclaimed, "dropped", "", Agrees),
        (Fate::Unclaimed, "arrives", "", Opposite),
    ] {
        let paths = json!({"forward": way(forward), "reverse": way(reverse)});
        assert_eq!(packet.clone().compare(kernel, &paths).agreement, expected, "{kernel:?} {forward} {reverse}");
    }
    assert_eq!(packet.compare(Fate::Lost, &Value::Null).agreement, Unknown);
}
