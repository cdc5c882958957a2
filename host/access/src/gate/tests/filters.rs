use super::*;

const CONFIGURATION: &str = "hostname r1
interface Gi1
 description Uplink *> core
 shutdown
router bgp 65001
 address-family ipv4
  neighbor 192.0.2.1 activate
 exit-address-family
end";

fn gate() -> Gate {
    gate_of("[commands]\nfamilies = ['show run']\nsuffixes = ['| display set']", "").unwrap()
}

#[test]
fn filters_are_applied_here_and_never_sent() {
    let gate = gate();
    for (filter, expected) in [
        ("| include ^interface", "interface Gi1"),
        ("|i hostname|^end", "hostname r1\nend"),
        ("| match \"nothing | shutdown\"", " shutdown"),
        ("| inc *> core", " description Uplink *> core"),
        ("| exclude '^ ' | except bgp|Gi", "hostname r1\nend"),
        ("| begin exit-", " exit-address-family\nend"),
        ("| find nowhere", ""),
        ("| section ^interface", "interface Gi1\n description Uplink *> core\n shutdown"),
        ("| sec neighbor", "router bgp 65001\n address-family ipv4\n  neighbor 192.0.2.1 activate"),
        ("| section exclude ^(interface|router)", "hostname r1\nend"),
        ("| count", "9"),
        ("| count address-family", "2"),
        ("| grep -i UPLINK | wc -l", "1"),
        ("| grep -vc ^end", "8"),
        ("| grep -B1 -A 1 descr", "interface Gi1\n description Uplink *> core\n shutdown"),
        (r"| grep 'r1\|^end'", "hostname r1\nend"),
        ("| grep -Fw 192.0.2", "  neighbor 192.0.2.1 activate"),
        ("| head -n 1", "hostname r1"),
        ("| tail -2 | head 1", " exit-address-family"),
        ("| last 99 | count | no-more", "9"),
    ] {
        let command = gate.authorize(&format!("show run {filter}")).unwrap();
        assert_eq!(command.line(), "show run");
        assert_eq!(command.filter().unwrap().apply(CONFIGURATION), expected, "{filter}");
    }
}

#[test]
fn only_a_declared_suffix_reaches_the_device() {
    let gate = gate();
    let command = gate.authorize("show run |display  set | match bgp").unwrap();
    assert_eq!(command.line(), "show run | display set");
    assert_eq!(command.filter().unwrap().to_string(), "| match bgp");
    assert!(gate.authorize("show run | no-more").unwrap().filter().is_none());
    assert!(gate.authorize("show run | display xml").is_err());
    assert!(gate.authorize("show run | display set | save x").is_err());
}

#[test]
fn a_filter_that_cannot_be_honoured_is_refused_with_the_bare_command() {
    let gate = gate();
    assert_eq!(
        decision(&gate, "show run | red flash:x"),
        "refused: `| redirect` can write, send or run something on the device. Nearest allowed: `show run`"
    );
    for filter in ["|", "| include", "| sort", "| grep -f list", "| tail -f", "| tail -n +2", "| wc -c", "| i a > b"] {
        assert!(gate.authorize(&format!("show run {filter}")).is_err(), "{filter}");
    }
}

#[test]
fn a_pattern_means_what_it_means_on_its_platform() {
    let kept = |dialect: &str, filter: &str| {
        let gate = gate_of(&format!("[commands]\nfamilies = ['show run']\nfilters = {{ {dialect} }}"), "").unwrap();
        let command = gate.authorize(&format!("show run | {filter}")).ok()?;
        Some(command.filter().unwrap().apply("1 65001 i\n650011\nTO_CORE\n(a+b)\n65001"))
    };
    let (cisco, junos) = ("underscore = 'delimiter'", "underscore = 'literal', ignore_case = true");
    for (dialect, filter, expected) in [
        (cisco, "include _65001_", Some("1 65001 i\n65001")),
        (cisco, "include TO_CORE", Some("TO_CORE")),
        (cisco, "include [_]", Some("TO_CORE")),
        (junos, "match _core", Some("TO_CORE")),
        ("", "include TO_CORE", Some("TO_CORE")),
        ("", "include _65001_", None),
        ("", "grep (a+b)", Some("(a+b)")),
        ("", r"grep '01\{2\}'", Some("650011")),
        ("", "egrep ^(TO)+", Some("TO_CORE")),
        ("", "include ignore-case core", None),
        ("", "include -i core", None),
        ("", "grep next 2 CORE", None),
        ("", "match CORE post-lines 2", None),
    ] {
        assert_eq!(kept(dialect, filter).as_deref(), expected, "{dialect}: {filter}");
    }
}
