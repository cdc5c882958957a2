//! What an operator can and cannot change.

use super::*;

const ROUTER: &str = "[commands]\nabbreviations = true\nfamilies = ['show (ip | ipv6 | running-config)']\n\
                      refused = [{ commands = ['show tech'], reason = 'it is slow' }]";
const SHELL: &str = "[commands]\nshapes = ['[sudo -n] ip [-j] (route | r | link) [show]']\n\
                     wrappers = [{ shape = 'cli -c', families = ['show (ip | running-config)'] }]";

fn allow(platform: &str, rule: &str) -> String {
    format!("[[allow]]\nplatform = '{platform}'\n{rule}\nreason = 'voice team'\n")
}

fn deny(family: &str) -> String {
    format!("[[deny]]\nfamilies = ['{family}']\nreason = 'audit 12'\n")
}

#[test]
fn an_addition_applies_to_its_platform_and_carries_its_reason() {
    let policy = allow("Acme OS", "families = ['show voice']") + &allow("other", "families = ['show video']");
    let gate = gate_of(ROUTER, &policy).unwrap();
    let command = gate.authorize("sh voi call").unwrap();
    assert_eq!((command.line(), command.rule().site_reason.as_deref()), ("show voice call", Some("voice team")));
    assert!(gate.authorize("show video").is_err());
}

#[test]
fn an_addition_lifts_neither_a_profiles_refusal_nor_the_hosts_rules() {
    let gate = gate_of(ROUTER, &allow("acme", "families = ['show tech']")).unwrap();
    assert_eq!(decision(&gate, "show tech"), "refused: `show tech` is refused: it is slow");
    for rule in ["families = ['clear counters']", "shapes = ['reload']", "families = ['show']", "shapes = ['a (']"] {
        let policy = toml::from_str(&allow("acme", rule)).unwrap();
        assert!(Gate::check_policy(&policy).unwrap_err().place.starts_with("policy.allow."), "{rule}");
    }
}

#[test]
fn a_denial_holds_however_either_side_spells_it() {
    for (settings, family, denied, allowed) in [
        (ROUTER, "sh run", &["show running-config", "SHOW RUN all"][..], "show ip route"),
        (ROUTER, "show ip", &["sh ip route"], "show ipv6 route"),
        (ROUTER, "show ip bgp", &["show ip b", "show ip bgp summary"], "show ip route"),
        (ROUTER, "show ip ro", &["show ip route"], "show ip arp"),
        (SHELL, "ip route", &["ip r", "ip -j route show", "sudo -n ip route"], "ip -j link"),
        (SHELL, "show running-config", &["cli -c 'sh run'"], "cli -c 'show ip route'"),
        (SHELL, "cli", &["cli -c 'show ip route'"], "ip route"),
    ] {
        let gate = gate_of(settings, &deny(family)).unwrap();
        for request in denied {
            assert!(decision(&gate, request).ends_with("is denied by this site's policy: audit 12"), "{request}");
        }
        assert_eq!(decision(&gate, allowed), allowed);
    }
}

#[test]
fn what_is_denied_is_no_longer_offered() {
    let gate = gate_of(ROUTER, &deny("show running-config")).unwrap();
    assert_eq!(gate.families(), ["show (ip|ipv6) ..."]);
    assert!(gate.authorize("show runing-config").unwrap_err().nearest.is_empty());
}

#[test]
fn the_digest_follows_the_policy_for_this_platform() {
    let digest = |policy: &str| gate_of(ROUTER, policy).unwrap().digest();
    assert_ne!(digest(""), digest(&deny("show ip")));
    assert_eq!(digest(""), digest(&allow("other", "families = ['show video']")));
}
