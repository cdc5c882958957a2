use linesman_plugin::Value;

use crate::{engine, not_understood, parse, table};

const PROFILE: &str = r#"
[operations]
routes = "show routes [vrf {vrf}]"
interfaces = "show interfaces"
arp = { commands = "show arp", ignores = "vrf" }
traceroute = "trace {destination}"
ping = "ping {destination}"
filters = "show filters"

[parsers.all]
ignore = ['^Time is']
values.interface = { expand = ["GigabitEthernet", "Loopback"] }

[parsers.routes]
row = "route"
lines = [
  { heading = '^Table (?<vrf>\S+)' },
  { heading = '^(?<protocol>[A-Z]) +(?<_network>[\d.]+)/(?<_mask>\S+)', level = 2, continue = true },
  { row = 'via (?<next_hop>\S+), (?<interface>\S+)$' },
  { row = 'is discarded$', set = { discard = true } },
  { ignore = '^[A-Z] +\S+$' },
]
values.prefix = "{_network}/{_mask}"
values.protocol = { map = { O = "ospf", S = "static" } }

[parsers.interfaces]
row = "interface"
require = ["mtu"]
lines = [
  { row = '^(?<name>\S+) is (?<oper>Up|Down)' },
  { detail = '^ +MTU (?<mtu>\S+)' },
  { detail = '^ +MAC (?<mac>\S+)' },
]
values.mtu = { add = -14 }

[parsers.arp]
row = "arp"
lines = [{ heading = '^VRF (?<vrf>\S+)' }, { row = '^(?<address>[\d.]+)$' }]

[parsers.traceroute]
row = "hop"
lines = [{ heading = '^ *(?<hop>\d+) ', continue = true }, { row = '(?<address>\d+\.[\d.]+)', repeat = true }]

[parsers.ping]
row = "probe"
lines = [{ detail = '^(?<_marks>[!.U]+)$' }, { detail = '(?<received>\d+) of (?<sent>\d+)' }]
values.destination = "$destination"
values.error = { from = "_marks", cases = [['U', "unreachable"]] }

[parsers.filters]
row = "filter_rule"
unless = { _rule = '^remark' }
lines = [
  { heading = '^chain (?<chain>\S+)' },
  { detail = '^ hook (?<hook>\S+)', level = 1 },
  { row = '^ (?<_rule>.*)', when = { chain = '.' } },
]
values.action = { from = "_rule", extract = '(accept|drop)$' }
values.other = { from = "_rule", split = 'accept|drop|,' }
"#;

#[test]
fn rows_inherit_from_headings_and_say_where_each_value_stands() {
    let text = "Time is é\r\nO 10.0.0.0/8 via 10.1.1.1, Gi0/1\r\n     via 10.1.2.1, Lo0  \r\n\
                Table red\r\nS 10.2.0.0/255.255.0.0\r\n  is discarded\r\n";
    let parsed = parse(&engine(PROFILE), "routes", text);
    let expected = [
        "interface=GigabitEthernet0/1 next_hop=10.1.1.1 prefix=10.0.0.0/8 protocol=ospf vrf=default",
        "interface=Loopback0 next_hop=10.1.2.1 prefix=10.0.0.0/8 protocol=ospf vrf=default",
        "discard=true prefix=10.2.0.0/16 protocol=static vrf=red",
    ];
    assert_eq!(table(&parsed), expected);
    assert!(parsed.not_understood.is_empty(), "{parsed:?}");
    let quote = |row: usize, name: &str| &text[parsed.rows[row].value_spans[name].clone()];
    assert_eq!([quote(1, "prefix"), quote(1, "interface"), quote(2, "discard")], ["10.0.0.0/8", "Lo0", "is discarded"]);
    assert_eq!(&text[parsed.rows[1].span.clone()], "     via 10.1.2.1, Lo0");
    assert_eq!(parsed.rows[2].values["discard"], Value::Boolean(true));
}

#[test]
fn a_line_that_is_only_half_read_makes_the_result_partial() {
    let text = "O 10.0.0.0/8 through a new kind of tunnel\n";
    assert_eq!(not_understood(&parse(&engine(PROFILE), "routes", text), text), [text.trim_end()]);
}

#[test]
fn the_details_of_an_unknown_row_go_to_no_other() {
    let text = "e1 is Up\n  MTU 1514\ne2 is Testing\n  MAC aabb.cc00.0200\ne3 is Down\n  MTU many\n";
    let parsed = parse(&engine(PROFILE), "interfaces", text);
    assert_eq!(table(&parsed), ["mtu=1500 name=e1 oper=up"]);
    assert_eq!(&text[parsed.rows[0].span.clone()], "e1 is Up\n  MTU 1514");
    assert_eq!(not_understood(&parsed, text), ["e2 is Testing", "e3 is Down\n  MTU many", "many"]);
}

#[test]
fn a_row_takes_the_vrf_that_was_asked_for_only_if_the_command_named_it() {
    let engine = engine(PROFILE);
    assert!(table(&parse(&engine, "routes vrf=red", "S 10.0.0.0/8 is discarded"))[0].ends_with("vrf=red"));
    let everything = parse(&engine, "arp vrf=red", "10.0.0.1\nVRF red\n10.0.0.2");
    assert_eq!(table(&everything), ["address=10.0.0.1 vrf=default", "address=10.0.0.2 vrf=red"]);
    let unsure = crate::engine(&PROFILE.replace("row = \"arp\"", "row = \"arp\"\nassume_vrf = false"));
    assert_eq!(table(&parse(&unsure, "arp", "10.0.0.1")), ["address=10.0.0.1"]);
}

#[test]
fn a_line_may_hold_several_rows_and_a_reply_just_one() {
    let engine = engine(PROFILE);
    let hops = parse(&engine, "traceroute destination=10.9.9.9", " 1 10.0.0.1 10.0.0.2");
    assert_eq!(table(&hops), ["address=10.0.0.1 hop=1 vrf=default", "address=10.0.0.2 hop=1 vrf=default"]);
    let probe = parse(&engine, "ping destination=10.9.9.9", "U.U\nreceived 0 of 3\n");
    assert_eq!(table(&probe), ["destination=10.9.9.9 error=unreachable received=0 sent=3 vrf=default"]);
    assert_eq!(parse(&engine, "ping destination=10.9.9.9", "").rows, []);
}

#[test]
fn values_can_be_cut_out_of_a_capture() {
    let text = " stray drop\nchain in\n remark x\n ttl 1, mark 7 drop\n hook input\n";
    let parsed = parse(&engine(PROFILE), "filters", text);
    assert_eq!(table(&parsed), ["action=drop chain=in hook=input other=ttl 1,mark 7"]);
    assert_eq!(&text[parsed.rows[0].value_spans["action"].clone()], "drop");
    assert_eq!(not_understood(&parsed, text), [" stray drop"]);
}

#[test]
fn tables_about_the_same_things_can_be_merged() {
    let profile = r#"
        operations.trunks = "show trunks"
        [parsers.trunks]
        row = "trunk"
        merge = "interface"
        lines = [{ row = '(?<interface>\S+) native (?<native_vlan>\d+)' }, { row = '(?<interface>\S+) has (?<allowed_vlans>.*)' }]
    "#;
    let text = "e1 native 1\ne2 native 2\ne2 has 2-9\ne1 has 1\ne1 native 7";
    let parsed = parse(&engine(profile), "trunks", text);
    assert_eq!(
        table(&parsed),
        ["allowed_vlans=1 interface=e1 native_vlan=1", "allowed_vlans=2-9 interface=e2 native_vlan=2"]
    );
    assert_eq!(&text[parsed.rows[1].value_spans["allowed_vlans"].clone()], "2-9");
}
