//! Citing rows, and the true findings that must not be refused. The replies are synthetic.

use serde_json::json;

use crate::support::*;

fn collect(device: &str, operation: &str, arguments: &[&str]) -> serde_json::Value {
    json!({"devices": [device], "operation": operation, "arguments": arguments, "reason": "to see"})
}

#[tokio::test]
async fn a_row_is_cited_by_its_id_or_as_it_was_shown() {
    let mut site = Site::new("");
    site.devices.reply("r1", "show interfaces", "interface name=eth0 mtu=1500\ninterface name=eth1 mtu=1400");
    let id = {
        let case = site.outside("What is the MTU on r1?").await;
        has(&case.call("collect", collect("r1", "interfaces", &[])).await, "R2 mtu=1400, name=eth1");
        case.id
    };
    site.restart("");
    let call = async |tool, arguments: serde_json::Value| {
        site.cases.call(id, tool, &arguments.to_string()).await.unwrap().text
    };
    has(&call("record_finding", json!({"row": "R2"})).await, "F1: verified");
    has(&call("record_finding", json!({"row": "R3"})).await, "no row that you were shown");
    let evidence = site.cases.report(id).unwrap().findings[0].evidence.clone();
    let shown = |value| with(finding(&evidence, "eth1", value), json!({"quote": "R2 mtu=1400, name=eth1"}));
    has(&call("record_finding", shown("1400")).await, ": verified");
    has(&call("record_finding", shown("1500")).await, ": unverified");
    has(
        &call("conclude", json!({"verdict": "answered", "answer": "1500", "symptom": ["R1"]})).await,
        "ended as answered",
    );
    let quotes = Vec::from_iter(
        site.cases.report(id).unwrap().findings.into_iter().filter(|it| it.is_verified()).map(|it| it.quote),
    );
    assert_eq!(
        quotes,
        ["interface name=eth1 mtu=1400", "interface name=eth1 mtu=1400", "interface name=eth0 mtu=1500"]
    );
}

#[tokio::test]
async fn padding_stars_and_a_bare_json_statement_verify_and_their_neighbours_do_not() {
    let pad = " ".repeat(1000);
    let sockets = format!(
        "LISTEN 0 5 127.0.0.1:8080{pad}0.0.0.0:*{pad}users:((\"nginx\"))\nLISTEN 0 5 0.0.0.0:22{pad}0.0.0.0:*{pad}users:((\"sshd\"))"
    );
    let rules = r#"{"nftables": [{"rule": {"chain": "forward", "expr": [{"drop": null}]}}, {"rule": {"chain": "input", "log": null, "expr": [{"accept": null}]}}]}"#;
    let hops = " 1  192.0.2.1  0.4 ms\n 2  * * *\n";
    for (reply, quote, subject, value, holds) in [
        (&*sockets, "LISTEN 0 5 127.0.0.1:8080 0.0.0.0:* users:((\"nginx\"))", "127.0.0.1:8080", "nginx", true),
        (&sockets, "LISTEN 0 5 127.0.0.1:8080 0.0.0.0:*", "127.0.0.1:8080", "sshd", false),
        (rules, r#"{"drop": null}"#, "forward", "drop", true),
        (rules, r#"{"drop": null}"#, "input", "drop", false),
        (rules, r#""log": null"#, "input", "log", false),
        (hops, "2  * * *", "2", "* * *", true),
        (hops, "1  192.0.2.1", "192.0.2.1", "* * *", false),
    ] {
        let site = Site::new("");
        site.devices.reply("r1", "show it", reply);
        let case = site.outside("Why?").await;
        let claim = with(finding(&case.run("r1", "show it").await, subject, value), json!({"quote": quote}));
        has(&case.call("record_finding", claim).await, if holds { "F1: verified" } else { "F1: unverified" });
        assert!(!holds || reply.contains(&case.report().findings[0].quote));
    }
}

#[tokio::test]
async fn a_device_with_few_rows_leaves_its_room_to_another() {
    let site = Site::with_devices(5, "");
    let many = Vec::from_iter((0..90).map(|port| format!("interface name=eth{port} admin=up oper=up")));
    site.devices.reply("r1", "show interfaces", many.join("\n"));
    ["r2", "r3", "r4", "r5"].iter().for_each(|device| site.devices.reply(device, "show interfaces", &many[0]));
    let result = site.outside("Why?").await.call("collect", collect("*", "interfaces", &[])).await;
    has(&result, "name=eth89");
    lacks(&result, "lack of room");
}

#[tokio::test]
async fn a_prefix_with_no_route_of_its_own_shows_the_routes_that_cover_it() {
    let site = Site::new("");
    site.devices.reply_as("r1", "show routes prefix=10.1.2.0/25", linesman_core::Outcome::Empty, "");
    site.devices.reply("r1", "show routes address=10.1.2.0", "route prefix=10.1.0.0/16 next_hop=192.0.2.2");
    let case = site.outside("Why?").await;
    for prefix in ["prefix=10.1.2.0", "prefix=10.1.2.0/25"] {
        has(&case.call("collect", collect("r1", "routes", &[prefix])).await, "prefix=10.1.0.0/16");
    }
}
