//! The shipped platforms' rules, as the real plugins declare them.

use std::collections::BTreeMap;
use std::sync::Arc;

use linesman_core::Operation;
use linesman_platforms::{CallError, Platform, Platforms};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use tokio::sync::OnceCell;

use super::*;

async fn shipped() -> &'static BTreeMap<String, (Arc<Platform>, Gate)> {
    static SHIPPED: OnceCell<BTreeMap<String, (Arc<Platform>, Gate)>> = OnceCell::const_new();
    let load = async || {
        let catalog = Platforms::open(None, None).unwrap().catalog();
        let mut shipped = BTreeMap::new();
        for name in catalog.names() {
            let platform = catalog.load(name).await.unwrap();
            let gate = Gate::new(platform.description(), &Policy::default()).unwrap();
            shipped.insert(name.to_owned(), (platform, gate));
        }
        assert_eq!(shipped.len(), 16);
        shipped
    };
    SHIPPED.get_or_init(load).await
}

/// Each line of a list, with the gate of each platform in the `[heading]` above it.
async fn listed(list: &'static str) -> Vec<(&'static str, &'static Gate, &'static str)> {
    let (shipped, mut platforms, mut lines) = (shipped().await, Vec::new(), Vec::new());
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|heading| heading.strip_suffix(']')) {
            Some("all") => platforms = shipped.keys().map(String::as_str).collect(),
            Some(names) => platforms = names.split(' ').collect(),
            None => lines.extend(platforms.iter().map(|name| (*name, &shipped[*name].1, line))),
        }
    }
    lines
}

#[tokio::test]
async fn no_shipped_rule_is_struck_out() {
    for (name, (_, gate)) in shipped().await {
        assert_eq!(gate.overruled(), [""; 0], "{name}");
    }
}

#[tokio::test]
async fn writes_exports_and_endless_commands_are_refused() {
    let lines = listed(include_str!("refused.txt")).await;
    let allowed = lines.iter().filter(|(_, gate, request)| gate.authorize(request).is_ok());
    assert_eq!(allowed.map(|(name, _, request)| format!("{name}: {request}")).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn reads_are_sent_as_listed() {
    let mut wrong = Vec::new();
    for (name, gate, line) in listed(include_str!("allowed.txt")).await {
        let (request, sent) = line.split_once("  =>  ").unwrap_or((line, line));
        if decision(gate, request) != sent {
            wrong.push(format!("{name}: {request}: {}", decision(gate, request)));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[tokio::test]
async fn keys_that_edit_or_end_a_line_and_lookalike_letters_are_refused() {
    let gate = &shipped().await["cisco_ios"].1;
    let others = ['\u{7f}', '\u{85}', '\u{a0}', '\u{200b}', '\u{2028}', '\u{ff5c}', '\u{456}', '?'];
    for character in ('\0'..' ').chain(others) {
        for request in [format!("show ip{character}route"), format!("show ip route{character}")] {
            assert!(gate.authorize(&request).is_err(), "{request:?}");
        }
    }
    assert!(gate.authorize(&format!("show ip {}", "route ".repeat(50))).is_err());
}

#[tokio::test]
async fn a_refusal_says_why_and_offers_the_nearest_reads() {
    for (name, request, reason, offer) in [
        ("cisco_ios", "show intrefaces", "no allowed command begins with `show intrefaces`", "show interfaces"),
        ("cisco_ios", "clear arp", "`clear` can change the device", "show arp"),
        ("cisco_ios", "show s", "`s` could be short for", "show s"),
        ("cisco_ios", "ping 192.0.2.1 repeat 5000", "comes <1..100>, not `5000`", "repeat <1..100>"),
        ("juniper_junos", "show ip route", "no allowed command begins with `show ip`", "show route"),
        ("linux", "ping router.example", "comes <unicast> or an option", "ping"),
        ("linux", "sudo vtysh -c 'show version'", "before the quotes", "[sudo -n] vtysh -c"),
        ("huawei_vrp", "show vlan", "no allowed command begins with `show`", "display vlan"),
        ("linux", "ip route flush all", "`flush` can change the device", "(route | ro | r)"),
        ("mikrotik_routeros", "/ping 192.0.2.1", "count=<1..100>", "/ping"),
    ] {
        let refusal = shipped().await[name].1.authorize(request).unwrap_err();
        assert!(refusal.reason.contains(reason) && refusal.nearest.iter().any(|it| it.contains(offer)), "{refusal}");
    }
}

#[tokio::test]
async fn a_look_up_carries_a_name_only_to_the_sites_own_domains_and_resolvers() {
    let description = shipped().await["linux"].0.description();
    let named = Policy {
        domains: vec!["example.com".into()],
        resolvers: vec!["192.0.2.53/32".parse().unwrap()],
        unprobed: vec!["10.9.0.0/16".parse().unwrap()],
        ..Policy::default()
    };
    let long = format!("{0}.{0}.test", "a".repeat(50));
    for (name, server, by_default, when_named) in [
        ("www.corp.test", "10.0.0.53", true, true),
        ("WWW.Example.com", "10.0.0.53", false, true),
        ("www.notexample.com", "10.0.0.53", false, false),
        ("www.test.example.net", "10.0.0.53", false, false),
        ("www.corp.test", "192.0.2.53", false, true),
        ("www.corp.test", "192.0.2.54", false, false),
        ("www.corp.test", "10.9.0.53", true, false),
        ("www.corp.test", "ns.corp.test", false, false),
        (&long, "10.0.0.53", false, false),
    ] {
        let request = format!("dig -r +time=2 +tries=1 -t A -q {name} @{server}");
        for (policy, allowed) in [(&Policy::default(), by_default), (&named, when_named)] {
            let targets = Gate::new(description, policy).unwrap().authorize(&request).map(|it| it.probe_targets());
            assert_eq!(targets.ok(), allowed.then(|| vec![server.to_owned()]), "{request}");
        }
    }
}

#[tokio::test]
async fn a_rewrite_and_a_configuration_read_are_marked() {
    let gate = &shipped().await["juniper_junos"].1;
    assert_eq!(gate.authorize("ping 192.0.2.1").unwrap().rewrite(), Some("added `count 5` to bound the command"));
    assert_eq!(gate.authorize("ping 192.0.2.1 count 2").unwrap().rewrite(), None);
    assert!(gate.authorize("sh conf protocols").unwrap().shows_configuration());
    assert!(!gate.authorize("show route").unwrap().shows_configuration());
    assert!(shipped().await["linux"].1.authorize("vtysh -c 'sh run'").unwrap().shows_configuration());
}

/// An operation with no arguments, with each alone or with the next, and with all, in each address family.
fn variants(name: &str) -> Vec<Operation> {
    let mut variants = Vec::new();
    for (host, other, prefix) in
        [("192.0.2.1", "192.0.2.2", "192.0.2.0/24"), ("2001:db8::1", "2001:db8::2", "2001:db8::/32")]
    {
        let arguments: Vec<(&str, linesman_core::Value)> = match name {
            "connect" => vec![("count", 16.into()), ("source", other.into()), ("vrf", "BLUE".into())],
            "delay" | "hop_delays" => vec![("source", other.into()), ("vrf", "BLUE".into())],
            "name_lookup" => vec![("source", other.into()), ("family", "ipv6".into())],
            "route_lookup" => vec![
                ("source", other.into()),
                ("in_interface", "eth0".into()),
                ("protocol", "tcp".into()),
                ("source_port", 1024.into()),
                ("destination_port", 443.into()),
                ("mark", "0x1".into()),
                ("vrf", "BLUE".into()),
            ],
            "policy_test" => vec![
                ("source", other.into()),
                ("protocol", "tcp".into()),
                ("source_port", 50000.into()),
                ("destination_port", 443.into()),
                ("in_interface", "port1".into()),
                ("in_zone", "trust".into()),
                ("out_zone", "untrust".into()),
            ],
            "ping" | "traceroute" => vec![
                ("port", 443.into()),
                ("protocol", "tcp".into()),
                ("queries", 3.into()),
                ("max_hops", 12.into()),
                ("slow", true.into()),
                ("count", 100.into()),
                ("source", other.into()),
                ("vrf", "BLUE".into()),
                ("size", 1500.into()),
                ("dont_fragment", true.into()),
            ],
            _ => vec![
                ("prefix", prefix.into()),
                ("vrf", "c".into()),
                ("address", host.into()),
                ("interface", "Ethernet1/1.10".into()),
                ("neighbor", host.into()),
                ("mac", "02:00:5e:00:53:01".into()),
                ("vlan", 10.into()),
                ("bridge", "br0".into()),
                ("name", "TO-CORE_v4".into()),
                ("port", 179.into()),
                ("family", if host.contains(':') { "ipv6" } else { "ipv4" }.into()),
            ],
        };
        let chosen = [&[][..], &arguments].into_iter().chain(arguments.windows(1)).chain(arguments.windows(2));
        variants.extend(chosen.map(|chosen| {
            let required = match name {
                "ping" | "traceroute" | "delay" | "hop_delays" | "route_lookup" | "policy_test" => {
                    Operation::new(name).with("destination", host)
                }
                "connect" => Operation::new(name).with("destination", host).with("port", 443),
                "name_lookup" => Operation::new(name).with("name", "www.corp.test").with("server", "10.0.0.53"),
                "bgp_advertised" => Operation::new(name).with("neighbor", host),
                _ => Operation::new(name),
            };
            chosen.iter().fold(required, |operation, (argument, value)| operation.with(argument, value.clone()))
        }));
    }
    variants
}

#[tokio::test]
async fn every_command_that_a_platform_renders_passes_its_own_gate_unchanged() {
    let mut wrong = Vec::new();
    for (name, (platform, gate)) in shipped().await {
        for operation in &platform.description().operations {
            let mut commands = std::collections::BTreeSet::new();
            for (variant, release) in variants(operation).iter().flat_map(|it| [(it, None), (it, Some("6.1"))]) {
                match platform.steps(variant, release).await {
                    Ok(steps) => commands.extend(steps.iter().flat_map(|step| step.commands().cloned())),
                    Err(CallError::Failed(why)) => panic!("{name} {variant}: {why}"),
                    Err(_) => {}
                }
            }
            assert!(!commands.is_empty(), "{name} rendered no form of {operation}");
            for (outer, (_, carrier)) in shipped().await.iter().filter(|(_, it)| it.1.wrapping(name).is_some()) {
                let ways = carrier.wrapping(name).unwrap().declared().ways.len();
                let is_carried = |it| carrier.wrap(name, &it).is_ok_and(|lines| lines.len() == ways);
                let stranded = commands.iter().filter(|command| !gate.authorize(command).is_ok_and(is_carried));
                wrong.extend(stranded.map(|command| format!("{name}: {command}: the wrapper of {outer} refuses it")));
            }
            let changed = commands.iter().filter(|command| decision(gate, command) != **command);
            wrong.extend(changed.map(|command| format!("{name}: {command}: {}", decision(gate, command))));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[tokio::test]
async fn nothing_that_is_sent_holds_a_control_byte_a_chain_or_a_redirection() {
    let reads = listed(include_str!("allowed.txt")).await;
    let pieces: Vec<&str> =
        "; & && | || > >> < ` $( ) ${x} $X ' \" \\ # ! ? * ~ { } [ ] \n \r \t \0 \u{15} \u{1b} \u{2028} \
                             é reload redirect tee x include json -c -f ../ ftp://h file=x"
            .split(' ')
            .chain([" "; 12])
            .collect();
    let insertion =
        (any::<prop::sample::Index>(), any::<bool>(), prop::collection::vec(prop::sample::select(pieces), 1..5));
    let strategy = (0..reads.len(), prop::collection::vec(insertion, 1..3));
    let config = Config { cases: 20_000, failure_persistence: None, ..Config::default() };
    let passed = std::cell::Cell::new(0);
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&strategy, |(read, insertions)| {
        let (_, gate, line) = reads[read];
        let mut request = line.split("  =>  ").next().unwrap().to_owned();
        for (place, at_end, pieces) in insertions {
            let at = if at_end { request.len() } else { request.floor_char_boundary(place.index(request.len())) };
            request.insert_str(at, &pieces.concat());
        }
        let Ok(command) = gate.authorize(&request) else { return Ok(()) };
        passed.set(passed.get() + 1);
        let sent = command.line();
        let bare = gate.suffixes().iter().filter_map(|suffix| sent.strip_suffix(suffix.as_str())).min().unwrap_or(sent);
        let unquoted = bare.split_once("vtysh -c '").and_then(|(_, rest)| rest.strip_suffix('\'')).unwrap_or(bare);
        prop_assert!(unquoted.chars().all(|c| c.is_ascii_alphanumeric() || " _-./:,+=%*^$".contains(c)), "{sent:?}");
        prop_assert!(unquoted.split(' ').all(|word| !word.trim_end_matches('$').contains('$')), "{sent:?}");
        prop_assert!(!sent.contains("://") && !sent.contains("..") && !sent.contains(" file="), "{sent:?}");
        prop_assert_eq!(decision(gate, sent), sent);
        Ok(())
    });
    result.unwrap();
    assert!(passed.get() > 200, "only {} requests were allowed, which shows little", passed.get());
}

#[tokio::test]
async fn every_shipped_probe_is_known_for_one_and_has_its_target() {
    let (mut probes, mut platforms) = (0, std::collections::BTreeSet::new());
    for (name, (platform, gate)) in shipped().await {
        let unprobed = vec!["192.0.2.0/24".parse().unwrap()];
        let excluding = Gate::new(platform.description(), &Policy { unprobed, ..Policy::default() }).unwrap();
        for form in [
            "ping X",
            "ping host X",
            "/ping X count=1",
            "execute ping X",
            "traceroute X",
            "traceroute host X",
            "tracert X",
            "/tool traceroute address=X count=1",
            "tracepath X",
            "mtr -r X",
        ] {
            let [inside, outside] = ["192.0.2.9", "198.51.100.9"].map(|address| form.replace('X', address));
            if gate.authorize(&inside).is_ok() {
                assert!(decision(&excluding, &inside).contains("excludes from probing"), "{name}: {inside}");
                assert_eq!(excluding.authorize(&outside).unwrap().probe_targets(), ["198.51.100.9"], "{name}");
                probes += 1;
                platforms.insert(name);
            }
        }
    }
    assert!(probes >= 30 && platforms.len() == 15, "{probes} on {platforms:?}");
}
