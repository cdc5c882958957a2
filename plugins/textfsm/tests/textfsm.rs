//! The expected rows follow TextFSM's manual.

#![cfg(test)]

use linesman_plugin::{Context, Failure, Parsed, Parser, Plugin, Reply, Row};
use linesman_textfsm::TextFsm;
use serde_json::json;

fn plugin(files: serde_json::Value) -> TextFsm {
    TextFsm::new(files.to_string().as_bytes()).unwrap()
}

fn parse(template: &str, text: &str) -> Result<Parsed, Failure> {
    let context = Context::default().with("platform", "acme");
    plugin(json!({ "acme_show_it.textfsm": template })).parse(Reply::new("show it", text), &context)
}

fn table(parsed: &Parsed) -> Vec<String> {
    let cells = |row: &Row| row.values.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>();
    parsed.rows.iter().map(|row| cells(row).join(" ")).collect()
}

#[test]
fn values_point_at_their_bytes_and_unmatched_lines_are_reported() {
    let template =
        "Value Filldown VRF (\\S+)\nValue Required PORT (\\S+)\n\nStart\n  ^vrf ${VRF}\n  ^ +$PORT up$$ -> Record\n";
    let text = "vrf é\n  e1 up\nsurprise\n\n  e2 up\n";
    let parsed = parse(template, text).unwrap();
    assert_eq!(table(&parsed), ["port=e1 vrf=é", "port=e2 vrf=é"]);
    let row = &parsed.rows[1];
    assert_eq!(row.kind, "textfsm:acme_show_it");
    assert_eq!((&text[row.span.clone()], &text[row.value_spans["vrf"].clone()]), ("  e2 up", "é"));
    assert_eq!(parsed.not_understood.iter().map(|line| &text[line.clone()]).collect::<Vec<_>>(), ["surprise"]);
}

#[test]
fn options_actions_and_states() {
    let values = "Value A (\\d)\nValue List B (\\w)\nValue Fillup C (\\w+)\n\nStart\n";
    for (rules, text, rows) in [
        ("  ^a -> Continue.Record\n  ^a${A}\n  ^b${B}", "a1\nbx\nby\na2", &["a=1 b=x,y", "a=2"][..]),
        ("  ^a${A} -> Record\n  ^c${C} -> Clear", "a1\na2\ncz\na3", &["a=1 c=z", "a=2 c=z", "a=3"]),
        ("  ^a${A} -> Record Two\n\nTwo\n  ^b${B} -> End", "a1\na2\nbx", &["a=1"]),
        ("  ^a${A}\n\nEOF", "a1", &[]),
        ("  ^a${A} -> EOF", "a1\na2", &["a=1"]),
        ("  ^a${A}?", "a1\na", &[]),
    ] {
        assert_eq!(table(&parse(&format!("{values}{rules}\n"), text).unwrap()), rows, "{rules}");
    }
}

#[test]
fn an_error_rule_gives_no_rows() {
    let parsed = parse("Value A (\\d)\n\nStart\n  ^${A} -> Record\n  ^. -> Error\n", "1\nx\n2");
    let expected = "acme_show_it.textfsm:5: the template does not expect the line \"x\"";
    assert_eq!(parsed, Err(Failure::Invalid(expected.into())));
}

#[test]
fn the_index_finds_templates_by_alias_and_abbreviation_and_joins_them_by_key() {
    let plugin = plugin(json!({
        "index": "# comment\nTemplate, Hostname, Platform, Command\n\na.textfsm:b.textfsm, .*, old_name, sh[[ow]] po[[rts]]\n",
        "a.textfsm": "Value Key PORT (\\S+)\nValue STATE (up|down)\n\nStart\n  ^${PORT} ${STATE} -> Record\n",
        "b.textfsm": "Value Key PORT (\\S+)\nValue MTU (\\d+)\n\nStart\n  ^${PORT} mtu ${MTU} -> Record\n",
    }));
    let context = Context::default().with("platform", "acme").with("aliases", vec!["old_name".to_owned()]);
    let parsed = plugin.parse(Reply::new("sho port", "e1 up\ne2 down\ne2 mtu 9000\n"), &context).unwrap();
    assert_eq!(table(&parsed), ["port=e1 state=up", "mtu=9000 port=e2 state=down"]);
    assert!(parsed.not_understood.is_empty());
    assert!(matches!(plugin.parse(Reply::new("show clock", ""), &context), Err(Failure::Unsupported(_))));
}

#[test]
fn mistakes_name_their_file_and_line() {
    let plugin = plugin(json!({
        "index": "Template, Platform, Command\nmissing.textfsm, acme, show\n",
        "action.textfsm": "Value A (.)\n\nStart\n  ^a -> Continue Start\n",
        "option.textfsm": "Value A (.)\nValue Fildown B (.)\n\nStart\n",
        "pattern.textfsm": "Value A (.)\n\nStart\n  ^a\n  ^(a\n",
        "state.textfsm": "Value A (.)\n\nStart\n  ^a -> Nowhere\n",
        "value.textfsm": "Value A (.)\n\nStart\n  ^${B}\n",
    }));
    let places: Vec<_> = plugin.check().iter().map(|problem| problem.path.join(":")).collect();
    assert_eq!(
        places,
        ["index:2", "action.textfsm:4", "option.textfsm:2", "pattern.textfsm:5", "state.textfsm:4", "value.textfsm:4"]
    );
}
