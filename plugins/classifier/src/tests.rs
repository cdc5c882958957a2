use serde_json::json;

use super::*;

fn classify(data: &serde_json::Value, command: &str, text: &str) -> Verdict {
    let classifier = ReplyClassifier::new(data.to_string().as_bytes()).unwrap();
    classifier.classify(Reply::new(command, text), &Context::default())
}

#[test]
fn judges_replies_without_a_platforms_rules() {
    let classifier = ReplyClassifier::new(b"").unwrap();
    let mut wrong = Vec::new();
    for case in include_str!("replies.txt").split("\n== ").skip(1) {
        let (heading, body) = case.split_once('\n').unwrap();
        let (expected, replies) = match heading.strip_prefix("each ") {
            Some(expected) => (expected, body.trim_end().lines().collect()),
            None => (heading, vec![body]),
        };
        for text in replies.into_iter().flat_map(|text| [text.to_owned(), format!("\n{text}\n").replace('\n', "\r\n")])
        {
            let verdict = classifier.classify(Reply::new("show frob", &text), &Context::default());
            if !format!("{verdict:?}").to_lowercase().starts_with(expected) {
                wrong.push(format!("{text:?} is {expected}, not {verdict:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn the_site_can_name_its_own_denial() {
    let text = "Ring the service desk on 4100 for wider rights\n";
    assert_eq!(classify(&json!({}), "show version", text), Verdict::Data);
    assert_eq!(
        classify(&json!({"site": ["^Ring the service desk"]}), "show version", text),
        Verdict::Rejected("denied: Ring the service desk on 4100 for wider rights".into())
    );
}

#[test]
fn the_platforms_rules_come_first() {
    let text = "ping: connect: Network is unreachable";
    assert!(matches!(classify(&json!({}), "ping 192.0.2.1", text), Verdict::Rejected(_)));
    assert_eq!(classify(&json!({"replies": {"data": ["unreachable$"]}}), "ping 192.0.2.1", text), Verdict::Data);
}

#[test]
fn an_error_with_a_time_is_a_record_only_in_a_log() {
    let data = json!({"replies": {"denied": ["must be root"]}});
    for entry in
        ["2025-01-05T10:00:01+0000 r1", "Jan  5 10:00:01 r1", "000041: *Jan  5 10:00:01.113:", "[12345.678901]"]
    {
        let text = format!("{entry} frob failed, you must be root");
        for command in ["journalctl -n 1", "show logging", "tail /var/log/messages"] {
            assert_eq!(classify(&data, command, &text), Verdict::Data, "{command}: {text}");
        }
        assert!(matches!(classify(&data, "frob list", &text), Verdict::Rejected(_)), "{text}");
        assert_eq!(classify(&data, "dmesg", &format!("{text}\ndmesg: you must be root")), Verdict::Unclear);
    }
    assert!(matches!(classify(&data, "show logging", "Since 10:00:01 you must be root"), Verdict::Rejected(_)));
}

#[test]
fn names_and_comments_in_a_configuration_are_not_messages() {
    let judged = |text: &str| classify(&json!({}), "show running-config | include x", text);
    for text in [
        "route-map INVALID deny 10",
        "ip prefix-list drop-invalid seq 5 deny 192.0.2.0/24",
        "description uplink is disabled",
        "10 remark guests are not enabled",
        "! this peer is not active\nrouter bgp 65001",
    ] {
        assert_eq!(judged(text), Verdict::Data, "{text}");
    }
    assert_eq!(judged("### ACCESS DENIED ###"), Verdict::Unclear);
    assert_eq!(judged("configuration database cannot be read now"), Verdict::Unclear);
    assert!(matches!(judged("access DENIED for user noc"), Verdict::Rejected(_)));
}

#[test]
fn a_timestamp_is_noise_unless_it_was_asked_for() {
    let data = json!({"replies": {"noise": [r"^Fri Jan +\d+ [\d:.]+ UTC$"]}});
    assert_eq!(classify(&data, "show ospf neighbor", "Fri Jan  5 10:00:00.1 UTC\n"), Verdict::Empty);
    assert_eq!(classify(&data, "show clock", "Fri Jan  5 10:00:00.1 UTC\n"), Verdict::Data);
}

#[test]
fn keys_that_only_say_where_the_device_looked_list_nothing() {
    let data = json!({"replies": {"heading_keys": ["routerId"]}});
    assert_eq!(classify(&data, "show bgp", r#"{"routerId": "192.0.2.1", "peers": {}}"#), Verdict::Empty);
    assert_eq!(classify(&data, "show router-id", r#"{"routerId": "192.0.2.1"}"#), Verdict::Data);
}

#[test]
fn both_ends_of_a_long_reply_are_read() {
    let table = "192.0.2.0/24 via 198.51.100.1\n".repeat(50_000);
    let json = format!("[{}{{}}]", r#"{"dst": "192.0.2.0/24"},"#.repeat(50_000));
    let judged = |text: &str| classify(&json!({}), "show routes", text);
    assert_eq!(judged(&table), Verdict::Data);
    assert_eq!(judged(&format!("{table}Killed\n")), Verdict::Unclear);
    assert_eq!(judged(&format!("Command authorization failed.\n{table}")), Verdict::Unclear);
    assert_eq!(judged(&json), Verdict::Data);
    assert_eq!(judged(&json[..json.len() - 9]), Verdict::Unclear);
}

#[test]
fn a_bad_pattern_is_reported_with_its_place() {
    let problem = ReplyClassifier::new(br#"{"replies": {"empty": ["fine", "(open"]}}"#).err().unwrap();
    assert_eq!(problem.path, ["replies", "empty", "1"]);
}
