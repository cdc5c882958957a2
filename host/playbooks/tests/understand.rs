//! Questions and the symptoms that they give. The wordings are synthetic, and the answers model-labelled.
#![cfg(test)]

use linesman_core::symptom::{Complaint, Flow, Place, Subject, Symptom, Time};
use linesman_core::{Device, Inventory};
use linesman_playbooks::{place_named, understand};

fn device(name: &str, node: &str, site: &str) -> Device {
    Device { name: name.into(), node: Some(node.into()), site: Some(site.into()), ..Device::default() }
}

fn inventory() -> Inventory {
    let sites = [
        ("A", "r1 h1 desk1 acc access-3 pe1 leaf1 ce-red-1 waw-host9"),
        ("B", "r2 core-1 web-1"),
        ("C", "r3 h2 h3 web"),
        ("New York", "fw1"),
    ];
    let nodes = sites.into_iter().flat_map(|(site, nodes)| nodes.split(' ').map(move |node| device(node, node, site)));
    Inventory::new(nodes.chain([device("r1-sh", "r1", "A")]).collect(), Vec::new())
}

fn flow_in_brief(flow: &Flow) -> String {
    let end = |end: &Option<Place>| end.clone().map(String::from).unwrap_or_default();
    let mut brief = format!("{}>{}", end(&flow.from), end(&flow.to));
    brief.extend(flow.protocol.map(|protocol| format!(" {}", protocol.as_str())));
    brief.extend(flow.port.map(|port| format!("/{port}")));
    brief.extend(flow.size.map(|size| format!(" {size}B")));
    brief + if flow.ipv6 { " v6" } else { "" }
}

/// Every field that is not at its default.
fn in_brief(symptom: &Symptom) -> String {
    let mut parts = vec![match &symptom.subject {
        Subject::Flow(flow) => flow_in_brief(flow),
        Subject::Session { protocol, peer } => {
            let details = protocol.map(|it| it.as_str().to_owned()).into_iter().chain(peer.map(|it| it.to_string()));
            format!("session({})", Vec::from_iter(details).join(" "))
        }
        Subject::Service { service, at, name } => {
            let details = at.clone().map(String::from).into_iter().chain(name.clone());
            format!("{}({})", format!("{service:?}").to_lowercase(), Vec::from_iter(details).join(" "))
        }
        other => format!("{other:?}").to_lowercase(),
    }];
    parts.extend((symptom.complaint != Complaint::None).then(|| format!("{:?}", symptom.complaint).to_lowercase()));
    parts.extend((symptom.time != Time::Now).then(|| format!("{:?}", symptom.time).to_lowercase()));
    parts.extend(symptom.devices.iter().map(|node| format!("@{node}")));
    parts.extend(symptom.interfaces.iter().map(|name| format!("if={name}")));
    parts.extend(symptom.vrf.iter().map(|vrf| format!("vrf={vrf}")));
    parts.extend(symptom.vlans.iter().map(|vlan| format!("vlan={vlan}")));
    parts.extend(symptom.aspects.iter().map(|aspect| format!("+{aspect:?}")));
    parts.extend(symptom.contrast.iter().map(|flow| format!("works[{}]", flow_in_brief(flow))));
    parts.extend(symptom.unplaced.iter().map(|text| format!("?{text}")));
    parts.join(" ")
}

/// Each line is `question | symptom`, or `question | selectors | symptom`.
fn check(table: &str) {
    let inventory = inventory();
    let rows = Vec::from_iter(table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    let wrong = Vec::from_iter(rows.iter().filter_map(|row| {
        let (asked, expected) = row.rsplit_once(" | ").unwrap();
        let (question, named) = asked.split_once(" | ").unwrap_or((asked, ""));
        let named = Vec::from_iter(named.split_whitespace().map(str::to_owned));
        let got = understand(question, &named, &inventory).map_or("declined".to_owned(), |symptom| in_brief(&symptom));
        (got != expected).then(|| format!("{row}\n    got {got}"))
    }));
    assert!(wrong.is_empty(), "{} of {} differ:\n{}", wrong.len(), rows.len(), wrong.join("\n"));
}

#[test]
fn the_questions_of_the_lab_the_docs_and_the_other_tests() {
    check(include_str!("questions/project.txt"));
}

#[test]
fn other_wordings() {
    check(include_str!("questions/wordings.txt"));
}

#[test]
fn longer_and_looser_wordings() {
    check(include_str!("questions/tickets.txt"));
}

#[test]
fn questions_about_addresses_names_and_speed() {
    check(include_str!("questions/services.txt"));
}

#[test]
fn the_questions_of_the_generated_lab() {
    check(include_str!("questions/generated.txt"));
}

#[test]
fn a_declined_question_says_why_and_what_can_be_asked() {
    let declined = |question| understand(question, &[], &inventory()).unwrap_err();
    assert_eq!(declined("").why, "The question is empty.");
    assert_eq!(declined("").instead[0], "linesman investigate \"Can r1 reach h1?\"");
    assert_eq!(declined("which ports are down").instead[0], "linesman collect interfaces '*'");
    assert_eq!(declined("is telnet enabled anywhere").instead[1], "linesman run r1 'COMMAND'");
    assert_eq!(declined("is core1 ok").why, "The inventory has no device or site \"core1\"; did you mean \"core-1\"?");
    assert_eq!(understand("Can r1 reach r2?", &[], &Inventory::default()).unwrap_err().instead.len(), 3);
}

#[test]
fn an_argument_names_one_place() {
    for (text, place) in [
        (" R1-sh ", Some("r1")),
        ("site:a", Some("site:A")),
        ("site C", Some("site:C")),
        ("new york", Some("site:New York")),
        ("10.1.0.5/24", Some("10.1.0.5")),
        ("10.1.0.0/24", Some("10.1.0.0/24")),
        ("2001:db8::", Some("2001:db8::")),
        ("H2 (10.3.0.9)", Some("h2 (10.3.0.9)")),
        ("site:r1", None),
        ("r1 r2", None),
        ("10.3.0.999", None),
        ("", None),
    ] {
        assert_eq!(place_named(text, &inventory()).map(String::from).as_deref(), place, "{text}");
    }
}

#[test]
fn finds_names_among_five_thousand_rows() {
    let rows = (0..5000).map(|row| device(&format!("sw{row}"), &format!("sw{row}"), &format!("s{}", row / 10)));
    let inventory = Inventory::new(rows.collect(), Vec::new());
    let symptom = understand("sw4999 cannot reach site s498 via sw5000", &["*".to_owned()], &inventory).unwrap();
    assert_eq!(flow_in_brief(symptom.flow().unwrap()), "sw4999>site:s498");
    assert_eq!((symptom.devices.len(), symptom.unplaced), (4999, vec!["sw5000".to_owned()]));
}

#[test]
fn what_is_too_long_to_read_is_unplaced() {
    let question = format!("can h1 reach h2 {}", "please ".repeat(5000));
    assert_eq!(understand(&question, &[], &inventory()).unwrap().unplaced, ["…"]);
}

/// Whatever stands around it, an address is never dropped in silence.
#[test]
fn any_jumble_keeps_its_address_or_is_declined() {
    let pieces = "h1 r1 A site to from not but and ( ) , : / - ' [ ] ]: :// İ é ß \u{0} 0 443 99999999999 port vlan \
        ::1 eth0 bgp reach works is on of 10.0.0.0/8 n't . % route via between";
    let (pieces, inventory) = (Vec::from_iter(pieces.split(' ')), inventory());
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for _ in 0..2000 {
        let mut words = Vec::from_iter(
            (0..1 + below(9)).map(|_| pieces[below(pieces.len())].to_owned() + [" ", " ", ""][below(3)]),
        );
        words.insert(below(words.len()), " 192.0.2.77 ".to_owned());
        let question = words.concat();
        if let Ok(symptom) = understand(&question, &[], &inventory) {
            assert!(in_brief(&symptom).contains("192.0.2.77"), "{question:?} gave {}", in_brief(&symptom));
        }
    }
}
