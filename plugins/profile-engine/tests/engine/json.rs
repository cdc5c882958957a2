use crate::{engine, not_understood, parse, table};

const PROFILE: &str = r#"
[operations]
routes = "show routes json"
bgp = "show bgp json"

[parsers.routes]
row = "route"
json = ["routes/{prefix}/[vias]", "vrfs/{vrf}/routes?/{prefix}/[vias]"]
ignore = ['^warning$', '^\{master\}$']
values.next_hop = "via"
values.distance = "../distance"
values.selected = { from = "../flags", cases = [['^best$', true]], default = false }

[parsers.bgp]
row = "bgp_peer"
json = "peers"
require = ["neighbor"]
values.neighbor = { from = ["address/data", "name"], extract = '^[^+]+' }
values.families = "families/~"
values.uptime_seconds = { from = "up_ms", divide = 1000 }
values.shutdown = { from = "stopped", cases = [['', true]] }
"#;

const ROUTES: &str = r#"{"vrfs": {"empty": {"id": 3}, "red": {"routes": {
  "10.0.0.0\/8": {"distance": 20, "flags": ["é", "best"], "vias": [{"via": "10.1.1.1"}, {"via": "10.1.2.1"}]},
  "10.9.0.0/16": {"distance": 1, "vias": []}}}}}"#;

#[test]
fn keys_and_parents_give_values_and_a_row_spans_its_innermost_object() {
    let parsed = parse(&engine(PROFILE), "routes", ROUTES);
    let expected = [
        "distance=20 next_hop=10.1.1.1 prefix=10.0.0.0/8 selected=true vrf=red",
        "distance=20 next_hop=10.1.2.1 prefix=10.0.0.0/8 selected=true vrf=red",
        "distance=1 prefix=10.9.0.0/16 selected=false vrf=red",
    ];
    assert_eq!(table(&parsed), expected);
    assert!(parsed.not_understood.is_empty(), "{parsed:?}");
    let row = &parsed.rows[1];
    assert_eq!(&ROUTES[row.span.clone()], r#"{"via": "10.1.2.1"}"#);
    let quotes = ["prefix", "distance", "selected"].map(|name| &ROUTES[row.value_spans[name].clone()]);
    assert_eq!(quotes, [r"10.0.0.0\/8", "20", "best"]);
}

#[test]
fn a_reply_may_hold_several_documents_and_known_lines() {
    let one = r#"{"routes": {"10.0.0.0/8": {"distance": 1}}}"#;
    let text = format!("{one}{one}\n\n{{}}\n{{\"warning\": \"none\"}}\n{{master}}\n");
    let parsed = parse(&engine(PROFILE), "routes", &text);
    assert_eq!((parsed.rows.len(), parsed.not_understood.len(), parsed.incomplete), (2, 0, None));
}

#[test]
fn one_item_need_not_be_an_array_and_keys_may_repeat() {
    let text = r#"{"peers": {"address": [{"data": "10.0.0.1+179"}], "families": {"IPv4 Unicast": {}}, "up_ms": 61000},
                   "peers": [{"name": "swp1", "stopped": [{"data": [null]}]}]}"#;
    let parsed = parse(&engine(PROFILE), "bgp", text);
    let expected = [
        "families=ipv4-unicast neighbor=10.0.0.1 uptime_seconds=61 vrf=default",
        "neighbor=swp1 shutdown=true vrf=default",
    ];
    assert_eq!(table(&parsed), expected);
    assert_eq!(&text[parsed.rows[0].value_spans["neighbor"].clone()], "10.0.0.1");
}

#[test]
fn an_unexpected_shape_is_partial() {
    let engine = engine(PROFILE);
    for (text, unknown) in [
        (r#"{"neighbours": []}"#, r#"{"neighbours": []}"#),
        (r#"{"peers": [7]}"#, "7"),
        (r#"{"peers": [{"id": 1}]}"#, r#"{"id": 1}"#),
        (r#"{"peers": [{"name": "a", "up_ms": {"low": 1}}]}"#, r#"{"low": 1}"#),
        ("% BGP is busy\n{\"peers\": []}", "% BGP is busy"),
    ] {
        assert_eq!(not_understood(&parse(&engine, "bgp", text), text), [unknown]);
    }
}

#[test]
fn json_that_is_cut_anywhere_or_too_deep_never_passes_as_whole() {
    let engine = engine(PROFILE);
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    for text in ROUTES.char_indices().skip(1).map(|(at, _)| &ROUTES[..at]).chain([deep.as_str()]) {
        let parsed = parse(&engine, "routes", text);
        assert!(parsed.incomplete.is_some() && parsed.rows.is_empty(), "{text}");
    }
}
