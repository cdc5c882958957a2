//! The choice among replies that someone else saved.

use linesman_plugin::{Context, Platform, Reply};

use crate::{engine, operation, table};

const PROFILE: &str = r"
    operations.routes = [{ commands = 'show ip route [vrf {vrf}] {address}' }, { commands = 'show ip route [vrf {vrf=*}]' }]
    operations.maps = 'show ip route-map'
    saved.ignore = ' \| no-more'
    saved.routes = 'display routes'
    parsers.routes = { row = 'route', lines = { row = '^(?<prefix>\S+)$' } }
    parsers.maps = { row = 'map', lines = { row = '^(?<name>\S+)$' } }";

fn chosen(asked: &str, saved: &[&str]) -> Vec<String> {
    let context = Context::default().with("saved", Vec::from_iter(saved.iter().map(ToString::to_string)));
    engine(PROFILE).render(&operation(asked), &context).unwrap()
}

#[test]
fn a_look_up_is_answered_by_its_own_reply_or_by_a_whole_table() {
    let saved = ["show ip route 192.0.2.9", "sh ip ro | no-more", "show ip route vrf red", "display routes"];
    assert_eq!(chosen("routes address=192.0.2.9", &saved), [saved[0]]);
    assert_eq!(chosen("routes address=192.0.2.1", &saved), [saved[1], saved[2]]);
    assert_eq!(chosen("routes vrf=red address=192.0.2.1", &saved), [saved[2]]);
    assert_eq!(chosen("routes", &saved[2..]), [saved[3]]);
}

#[test]
fn a_reply_to_another_question_does_not_stand_in() {
    let saved = ["show ip route", "show ip route bgp", "show ip route | include 10"];
    assert_eq!(chosen("routes vrf=red", &saved), ["show ip route vrf red"]);
    assert_eq!(chosen("routes", &saved[1..]), ["show ip route vrf *"]);
    assert_eq!(chosen("maps", &saved), ["show ip route-map"]);
}

#[test]
fn a_saved_command_gives_its_rows_their_vrf() {
    let reply = Reply::new("sh ip ro vrf red", "10.0.0.0/8");
    let parsed = engine(PROFILE).parse(&operation("routes"), reply, &Context::default()).unwrap();
    assert_eq!(table(&parsed), ["prefix=10.0.0.0/8 vrf=red"]);
}
