//! Tables that are parsed in pieces, or are too large to read. Every reply here is synthetic.

use linesman_sim::{Answer, Device};
use serde_json::{Value, json};

use crate::support::{FAST, Ran, TestSite, linesman};

fn prefix(number: usize) -> String {
    format!("10.{}.{}.0/24", number / 256, number % 256)
}

/// Each route as its VRF, prefix and next hop, having checked that its next hop is quoted from the right place.
async fn routes(platform: &str, command: &str, output: &str) -> (Vec<String>, Value) {
    let line = json!({ "platform": platform, "operation": "routes", "command": command, "output": output });
    let answer =
        Ran::fed(&mut linesman(&["plugin", "parse", "--jsonl"]), &line.to_string()).await.expect(0).json().remove(0);
    let route = |row: &Value| {
        let [vrf, prefix, next_hop] = ["vrf", "prefix", "next_hop"].map(|name| row["values"][name].as_str().unwrap());
        let [start, end] = ["start", "end"].map(|it| row["value_spans"]["next_hop"][it].as_u64().unwrap() as usize);
        assert_eq!(&output[start..end], next_hop);
        format!("{vrf} {prefix} {next_hop}")
    };
    (answer["rows"].as_array().unwrap().iter().map(route).collect(), answer["coverage"].clone())
}

#[tokio::test]
async fn a_long_table_of_text_keeps_its_headings_and_second_lines_across_pieces() {
    let (mut text, mut wanted) = (String::new(), Vec::new());
    for (vrf, count) in [("red", 3000), ("blue", 3), ("green", 1500)] {
        text += &format!("Routing Table: {vrf}\n      10.0.0.0/24 is subnetted, {count} subnets\n");
        for prefix in (0..count).map(prefix) {
            text += &format!("B        {} [20/0] via 192.0.2.1, 1d02h\n", prefix.trim_end_matches("/24"));
            text += "                  [20/0] via 192.0.2.2, 1d02h\n";
            wanted.extend([1, 2].map(|hop| format!("{vrf} {prefix} 192.0.2.{hop}")));
        }
    }
    assert_eq!(routes("cisco_ios", "show ip route vrf *", &text).await, (wanted, json!("complete")));
    text.insert_str(text.find("Routing Table: blue").unwrap(), "?? 10.99.0.0 somewhere\n");
    assert_eq!(routes("cisco_ios", "show ip route vrf *", &text).await.1, "partial");
}

#[tokio::test]
async fn long_json_gives_each_route_once() {
    let (mut tables, mut wanted) = (json!({}), Vec::new());
    for (vrf, count) in [("red", 2500), ("blue", 2), ("green", 1200)] {
        for prefix in (0..count).map(prefix) {
            let hops = json!([{ "ip": "192.0.2.1", "interfaceName": "eth0", "active": true }]);
            tables[vrf][&prefix] = json!([{ "prefix": prefix, "protocol": "bgp", "vrfName": vrf, "nexthops": hops }]);
            wanted.push(format!("{vrf} {prefix} 192.0.2.1"));
        }
    }
    assert_eq!(routes("frr", "show ip route vrf all json", &format!("{tables:#}")).await, (wanted, json!("complete")));
}

#[tokio::test]
async fn a_denied_look_up_is_widened_to_the_whole_table_only_if_that_is_small() {
    for (size, is_read) in [(12, true), (950_000, false)] {
        let answer = move |line: &str| {
            Answer::text(match line {
                "show ip route vrf *" => "S     198.51.100.0/24 [1/0] via 192.0.2.1".to_owned(),
                _ if line.starts_with("show ip route") && line.ends_with("summary") => format!(
                    "Route Source    Networks    Subnets     Replicates  Overhead    Memory (bytes)\n\
                     Total           0           {size}          0           0           0"
                ),
                _ => "Command authorization failed.".to_owned(),
            })
        };
        let device = Device::new("r1#", answer).start().await.unwrap();
        let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
        let rows = site.run(&["collect", "routes", "r1", "address=198.51.100.7", "--json"]).await.json();
        assert_eq!(
            (rows.len() == 1, device.log().commands().iter().any(|it| it.ends_with("vrf *"))),
            (is_read, is_read)
        );
    }
}
