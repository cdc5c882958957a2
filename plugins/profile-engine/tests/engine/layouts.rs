//! XML, configurations in braces, and replies of several layouts.

use crate::{engine, not_understood, parse, table};

#[test]
fn xml_is_read_by_paths_and_flagged_when_it_is_cut() {
    let engine = engine(
        "operations.arp = 'show arp'\n[parsers.arp]\nrow = 'arp'\nxml = 'response/entry'\n\
         values = { address = '@ip', interface = 'port', vlan = 'port/@vlan' }",
    );
    let text = "<?xml version='1.0'?>\n<response><entry ip='192.0.2.1'><port vlan='7'>a&amp;b</port></entry>\n\
                <entry ip='192.0.2.2'><port>e2</port></entry></response>";
    let parsed = parse(&engine, "arp", text);
    assert_eq!(
        table(&parsed),
        ["address=192.0.2.1 interface=a&b vlan=7 vrf=default", "address=192.0.2.2 interface=e2 vrf=default"]
    );
    assert_eq!(&text[parsed.rows[1].value_spans["interface"].clone()], "e2");
    assert!(parse(&engine, "arp", &text[..text.len() - 12]).incomplete.is_some());
}

#[test]
fn a_configuration_reads_the_same_in_braces_and_as_set_lines() {
    let engine = engine(
        r"operations.addresses = 'show configuration'
        [parsers.addresses]
        row = 'address'
        braces = true
        lines = { row = '^set ports (?<interface>\S+) address (?<address>\S+)$' }
        ignore = '^set ports( \S+)?$'",
    );
    let braces = "ports {\n  /* a { note */\n  e1 {\n    address 192.0.2.1;\n  }\n  inactive: e2 {\n    address 192.0.2.2;\n  }\n}";
    let lines = "set ports e1 address 192.0.2.1\nset ports e2 address 192.0.2.2\ndeactivate ports e2";
    for text in [braces, lines] {
        let parsed = parse(&engine, "addresses", text);
        assert_eq!(table(&parsed), ["address=192.0.2.1 interface=e1 vrf=default"]);
        assert_eq!((&text[parsed.rows[0].value_spans["interface"].clone()], parsed.incomplete), ("e1", None));
    }
    assert!(parse(&engine, "addresses", braces.trim_end_matches('}')).incomplete.is_some());
}

#[test]
fn the_layout_that_reads_the_whole_reply_is_used_and_a_list_gives_a_row_each() {
    let engine = engine(
        r"operations.mac = 'show mac'
        parsers.mac.first_of = ['old', 'new']
        parsers.old = { row = 'mac', lines = { row = '^(?<vlan>\d+) (?<interface>\S+)$' } }
        [parsers.new]
        row = 'mac'
        lines = { row = '^\* (?<vlan>\d+) (?<interface>\S+)$' }
        each = 'interface'
        values.interface = { split = ',' }",
    );
    assert_eq!(table(&parse(&engine, "mac", "* 7 e1,e2")), ["interface=e1 vlan=7", "interface=e2 vlan=7"]);
    let mixed = "7 e1\n8 e2\n* 9 e3";
    assert_eq!(not_understood(&parse(&engine, "mac", mixed), mixed), ["* 9 e3"]);
}
