//! What a plugin can and cannot make the gate do.

use std::time::Duration;

use super::*;

#[test]
fn a_write_that_is_declared_a_read_is_struck_out() {
    let settings = r#"[commands]
        families = ["show clock", "reload in", "show", "wr mem", "ip link set", "show counters clear"]
        shapes = ["reload", "rel", "sudo reboot", "/sbin/reboot", "/system reboot", "<word>", "/log print file=<word>"]
        suffixes = ["| redirect x", "| sa x", "| json; reload"]
        wrappers = [{ shape = "bash -c", families = ["show clock"] }, { shape = "cli -c", families = ["clear arp"] }]"#;
    let gate = gate_of(settings, "").unwrap();
    assert_eq!(gate.families(), ["show clock ..."]);
    assert_eq!(gate.suffixes(), [""; 0]);
    assert_eq!(gate.overruled().len(), 17, "{:#?}", gate.overruled());
    for request in ["reload", "reload in 5", "wr mem", "show users", "ip link set eth0 down", "bash -c 'show clock'"] {
        assert!(gate.authorize(request).is_err(), "{request}");
    }
}

#[test]
fn a_write_cannot_hide_in_an_argument_or_a_familys_tail() {
    let gate = gate_of("[commands]\nfamilies = ['ip link']\nshapes = ['manage <word>']", "").unwrap();
    assert_eq!(decision(&gate, "ip link show"), "ip link show");
    assert!(decision(&gate, "ip link set eth0 down").starts_with("refused: `set` can change the device"));
    assert!(decision(&gate, "manage REBOOT").starts_with("refused: `reboot` can change the device"));
}

#[test]
fn a_bound_cannot_add_what_no_rule_allows() {
    let settings = "[commands]\nshapes = ['ping <unicast>']\nbounds = [{ commands = ['ping'], add = '; reload' }]";
    assert!(gate_of(settings, "").unwrap().authorize("ping 192.0.2.1").is_err());
}

#[test]
fn login_steps_face_the_hosts_rules() {
    let with_step = |step: &str| gate_of(&format!("[terminal]\nsetup = [{step:?}]"), "");
    for step in ["terminal length 0", "set cli pager off", "no page", "export LC_ALL=C"] {
        assert_eq!(with_step(step).unwrap().login().rules().setup, [step]);
    }
    for step in
        ["reload", "conf t", "no ip routing", "set system x", "terminal length 0\nreload", "a; b", "export PATH=x"]
    {
        assert_eq!(with_step(step).err().unwrap().place, "terminal.setup", "{step}");
    }
    let enable = "[terminal.enable]\ncommand = 'enable secret x'\nunprivileged_prompt = '.*>'";
    assert_eq!(gate_of(enable, "").err().unwrap().place, "terminal.enable");
    assert!(gate_of("[terminal]\nusername_suffix = '@elsewhere'", "").is_err());
}

#[test]
fn a_mistake_in_the_notation_is_explained() {
    for (settings, why) in [
        ("shapes = ['ping [count <1..5>']", "its brackets do not match"),
        ("shapes = ['ping (a | )']", "it has an empty alternative"),
        ("shapes = ['ping <host>']", "<host> is not a term"),
        ("shapes = ['ping a;b']", "is neither a keyword nor an <argument>"),
        ("shapes = ['ping <a>']\nterms = { a = '<a>' }", "a term uses itself"),
        ("families = ['show <word>']", "only a shape can hold an <argument>"),
        ("extra_characters = ';'", "only *, ^, $ and @ can be added"),
    ] {
        let error = gate_of(&format!("[commands]\n{settings}"), "").err().unwrap();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn terms_that_multiply_are_cut_off() {
    let terms: String = (0..12).map(|n| format!("t{n} = '{}'\n", format!("<t{}> ", n + 1).repeat(8))).collect();
    let error = gate_of(&format!("[commands]\nshapes = ['ping <t0>']\n[commands.terms]\n{terms}t12 = 'x'"), "");
    assert_eq!(error.err().unwrap().why, "it is too long");
}

#[test]
fn a_deep_rule_and_a_long_login_are_refused() {
    for (settings, words) in [
        (format!("[commands]\nshapes = ['ping {}a{}']", "[".repeat(17), "]".repeat(17)), "nests too deeply"),
        (format!("[terminal]\nsetup = {:?}", ["terminal length 0"; 17]), "16 steps at most"),
    ] {
        let why = gate_of(&settings, "").err().unwrap().why;
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn the_most_particular_timeout_applies_up_to_the_hosts_limit() {
    let settings = "[commands]\nfamilies = ['show ip']\n\
        timeouts = [{ commands = ['show ip'], timeout = '1h' }, { commands = ['show ip arp'], timeout = '5s' }]";
    let gate = gate_of(settings, "").unwrap();
    assert_eq!(gate.authorize("show ip arp").unwrap().timeout(), Some(Duration::from_secs(5)));
    assert_eq!(gate.authorize("show ip bgp").unwrap().timeout(), Some(Duration::from_secs(600)));
}

#[test]
fn rules_with_too_many_states_are_refused() {
    let families = Vec::from_iter((0..50_000).map(|number| format!("show a{number} b")));
    let error = gate_of(&format!("[commands]\nfamilies = {families:?}"), "").err().unwrap();
    assert!(error.to_string().contains("too many families and shapes"), "{error}");
}
