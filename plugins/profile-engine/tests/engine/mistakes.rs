use linesman_plugin::Plugin;

use crate::load;

fn assert_reported(profile: &str, path: &str, message: &str) {
    let problem = load(profile).map_or_else(Some, |engine| engine.check().into_iter().next());
    let problem = problem.unwrap_or_else(|| panic!("nothing is wrong with {profile}"));
    assert_eq!(problem.path.join("."), path, "{profile}");
    assert!(problem.message.contains(message), "{profile}: {}", problem.message);
}

#[test]
fn a_mistake_in_an_operation_names_its_key() {
    for (operation, path, message) in [
        ("{ comands = 'show a' }", "operations.arp.comands", "unknown key \"comands\"; expected commands"),
        ("['show a', 'show b']", "operations.arp", "{ commands = [...] }"),
        ("[{ commands = ['show a', 'show [b'] }]", "operations.arp.0.commands.1", "[ is not closed"),
        ("'show [all]'", "operations.arp", "needs an {argument}"),
        ("'show {mac:doted}'", "operations.arp", "unknown notation \"doted\""),
        ("\"show a\\nreload\"", "operations.arp", "one line"),
        ("{ commands = 'show a', parser = 'b' }", "operations.arp.parser", "no [parsers.b]"),
        ("{ commands = 'show a', since = 'new' }", "operations.arp.since", "numbers"),
    ] {
        assert_reported(&format!("operations.arp = {operation}"), path, message);
    }
}

#[test]
fn a_mistake_in_a_parser_names_its_key() {
    for (keys, path, message) in [
        ("", "", "one of"),
        ("lines = [{ row = 'a' }, { row = '(' }]", ".lines.1.row", "not a valid pattern"),
        ("lines = [{ row = 'a', detail = 'b' }]", ".lines.0", "exactly one"),
        ("lines = [{ row = 'a', level = 1 }]", ".lines.0.level", "other rules have none"),
        ("lines = [{ row = '(?<_a>.)' }]\nvalues.b = '{_b}'", ".values.b", "no line captures or sets \"_b\""),
        ("lines = [{ row = 'a', when = { vfr = 'x' } }]", ".lines.0", "\"vfr\""),
        ("json = 'a/{b'", ".json", "not a step"),
        ("json = 'a'\nvalues.b = { form = 'c' }", ".values.b.form", "unknown key \"form\""),
        ("json = 'a'\nvalues.b = { type = 'int' }", ".values.b.type", "unknown type \"int\""),
        ("json = 'a'\nvalues.mtu = { default = 'big' }", ".values.mtu.default", "not of this value's type"),
        ("json = 'a'\nvalues.b = { divide = 0 }", ".values.b.divide", "more than 0"),
        ("json = 'a'\nrequire = ['b']", ".require", "no value \"b\""),
    ] {
        let profile = format!("operations.arp = 'show arp'\n[parsers.arp]\nrow = 'arp'\n{keys}");
        assert_reported(&profile, &format!("parsers.arp{path}"), message);
    }
    assert_reported("parsers.apr = { row = 'arp', json = 'a' }", "parsers.apr", "no operation uses");
    assert_reported("parsers.all.row = 'arp'", "parsers.all.row", "unknown key");
}
