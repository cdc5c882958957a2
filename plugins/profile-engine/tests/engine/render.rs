use linesman_plugin::{Context, Failure, Operation, Platform, Reply};

use crate::{engine, operation};

const PROFILE: &str = r#"
platform = "acme_os"

[operations]
mac = "show mac [address {mac:dotted}] [vlan {vlan}]"
bgp = "show bgp [vrf {vrf=all}] neighbors [{neighbor}]"
arp = "show arp"
lag = "show port {interface:port}"
addresses = { commands = "show addresses", ignores = ["vrf"] }
ping = "ping [vrf {vrf}] {destination} count {count=5} [size {size:payload}] [df-bit {dont_fragment}]"
logs = 'log print \[find\]'
facts = { commands = [{ command = "show version", parser = "version" }, "show version license"] }

[[operations.routes]]
when = { prefix = ":" }
commands = "show ipv6 route {prefix}"

[[operations.routes]]
since = "15.2"
before = "17"
commands = "show route {prefix}"

[[operations.routes]]
commands = "show ip route {prefix:address} {prefix:mask}"

[[operations.routes]]
commands = ["show ip route", "show ipv6 route"]

[parsers.version]
row = "facts"
lines = [{ detail = 'Version (?<version>\S+)' }]
"#;

fn render(asked: &str, release: &str) -> Result<String, Failure> {
    let context = Context::default().with("release", release);
    engine(PROFILE).render(&operation(asked), &context).map(|commands| commands.join("; "))
}

#[test]
fn fills_templates_and_chooses_forms() {
    for (asked, release, expected) in [
        ("mac", "", "show mac"),
        ("mac mac=AA-BB-CC-00-11-22 vlan=10", "", "show mac address aabb.cc00.1122 vlan 10"),
        ("bgp", "", "show bgp vrf all neighbors"),
        ("bgp vrf=default", "", "show bgp neighbors"),
        ("bgp vrf=red neighbor=10.0.0.1", "", "show bgp vrf red neighbors 10.0.0.1"),
        ("arp interface=Gi0/1 vrf=default", "", "show arp"),
        ("addresses vrf=red", "", "show addresses"),
        ("ping destination=10.0.0.1 dont_fragment=false", "", "ping 10.0.0.1 count 5"),
        ("ping destination=10.0.0.1 size=1500 dont_fragment=true", "", "ping 10.0.0.1 count 5 size 1472 df-bit"),
        ("ping destination=2001:db8::1 size=1500 count=1", "", "ping 2001:db8::1 count 1 size 1452"),
        ("lag interface=ae0.100", "", "show port ae0"),
        ("logs", "", "log print [find]"),
        ("routes", "16.9", "show ip route; show ipv6 route"),
        ("routes prefix=2001:db8::/32", "16.9", "show ipv6 route 2001:db8::/32"),
        ("routes prefix=10.1.0.0/16", "15.2(4)M7", "show route 10.1.0.0/16"),
        ("routes prefix=10.1.0.0/16", "15.10", "show route 10.1.0.0/16"),
        ("routes prefix=10.1.0.0/16", "17.0", "show ip route 10.1.0.0 255.255.0.0"),
        ("routes prefix=10.1.0.0/16", "", "show ip route 10.1.0.0 255.255.0.0"),
    ] {
        assert_eq!(render(asked, release).as_deref(), Ok(expected), "{asked} on {release}");
    }
}

#[test]
fn refuses_rather_than_answer_another_question() {
    for (asked, why) in [
        ("arp vrf=red", "cannot take the argument vrf"),
        ("ping destination=10.0.0.1 source=10.0.0.2", "cannot take the argument source"),
        ("ping destination=10.0.0.1 size=10", "cannot take size=10"),
        ("ping", "needs the argument destination"),
        ("optics", "no commands"),
    ] {
        assert!(matches!(render(asked, ""), Err(Failure::Unsupported(text)) if text.contains(why)), "{asked}");
    }
}

#[test]
fn an_argument_is_never_more_than_one_word() {
    let engine = engine(PROFILE);
    let long = "a".repeat(200);
    for word in ["a b", "a\nreload", "a\tb", "a|b", "a;b", "$(a)", "`a`", "a>b", "a?", "-f", "", "é", "a\"", &long] {
        for name in ["vrf", "neighbor", "mac", "prefix", "count", "unknown"] {
            let rendered = engine.render(&Operation::new("bgp").with(name, word), &Context::default());
            assert!(matches!(rendered, Err(Failure::Invalid(why)) if why.starts_with(name)), "{name}={word:?}");
        }
    }
    let listed = Operation::new("bgp").with("vrf", vec!["a".to_owned(), "b".to_owned()]);
    assert!(engine.render(&listed, &Context::default()).is_err());
}

#[test]
fn each_command_has_its_own_parser() {
    let parse =
        |command| engine(PROFILE).parse(&operation("facts"), Reply::new(command, "Version 7"), &Context::default());
    assert_eq!(parse("show version").unwrap().rows.len(), 1);
    assert!(matches!(parse("show version license"), Err(Failure::Unsupported(_))));
}

#[test]
fn describes_the_profile_without_its_own_sections() {
    let description: serde_json::Value = serde_json::from_str(&engine(PROFILE).describe()).unwrap();
    let operations = ["addresses", "arp", "bgp", "facts", "lag", "logs", "mac", "ping", "routes"];
    let expected = serde_json::json!({"platform": "acme_os", "operations": operations, "parsed_operations": ["facts"]});
    assert_eq!(description, expected);
}

#[test]
fn a_way_that_would_answer_another_question_is_left_out() {
    let engine = engine(
        r#"[operations.connect.commands]
        command = "probe {destination} [vrf {vrf}]"
        otherwise = { after = "denied", command = "knock {destination}" }"#,
    );
    let steps = |asked| engine.render(&operation(asked), &Context::default().with("steps", true)).unwrap();
    assert!(steps("connect destination=a")[0].contains(r#""command":"knock a""#));
    assert_eq!(steps("connect destination=a vrf=red"), ["probe a vrf red"]);
    assert_eq!(engine.render(&operation("connect destination=a"), &Context::default()).unwrap(), ["probe a"]);
}

#[test]
fn a_read_of_ipv6_is_never_answered_with_ipv4() {
    let engine = engine("operations.ospf = 'show ospf'");
    assert!(engine.render(&operation("ospf family=ipv6"), &Context::default()).is_err());
    assert!(engine.render(&operation("ospf family=ipv4"), &Context::default()).is_ok());
}
