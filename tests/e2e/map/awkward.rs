//! Scripted IOS switches that know few commands: no narrowed forms, no CDP and no switchports.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use linesman_sim::{Answer, Device, Running};

use super::{assert_verified, each, items, json, place, site_of, verified_report};
use crate::support::TestSite;

const HOST: &str = "0050.56ab.0c01";
const OTHER: &str = "0050.56ab.0c02";
const MACS: &str = "show mac address-table";
const LLDP: &str = "show lldp neighbors detail";
const HOSTILE: &str = r#"=1+1</text><script>alert("x")</script>\"#;

pub struct Switch {
    pub name: &'static str,
    replies: Arc<Mutex<HashMap<&'static str, String>>>,
    pub running: Running,
}

impl Switch {
    pub async fn start(name: &'static str) -> Self {
        let replies = Arc::new(Mutex::new(HashMap::<&str, String>::new()));
        let known = replies.clone();
        let cli = move |line: &str| {
            let reply = known.lock().unwrap().get(line).cloned();
            Answer::text(reply.unwrap_or("% Invalid input detected at '^' marker.".into()))
        };
        Self { name, replies, running: Device::new(format!("{name}#"), cli).start().await.unwrap() }
    }

    pub fn says(&self, command: &'static str, reply: String) -> &Self {
        self.replies.lock().unwrap().insert(command, reply);
        self
    }

    fn has_learned(&self, entries: &[(&str, &str)]) -> &Self {
        let rows = entries.iter().map(|(mac, port)| format!("  20    {mac}    DYNAMIC     {port}\n"));
        let heading = "          Mac Address Table\n-------------------------------------------\n\n\
                       Vlan    Mac Address       Type        Ports\n----    -----------       --------    -----\n";
        self.says(MACS, format!("{heading}{}", String::from_iter(rows)))
    }

    fn sees(&self, neighbors: &[(&str, &str, &str)]) -> &Self {
        let entries = neighbors.iter().map(|(port, name, remote)| {
            let rule = "-".repeat(48);
            format!(
                "{rule}\nLocal Intf: {port}\nChassis id: 00aa.bb00.0100\nPort id: {remote}\nSystem Name: {name}\n\n"
            )
        });
        self.says(LLDP, format!("{}Total entries displayed: {}", String::from_iter(entries), neighbors.len()))
    }
}

/// `core` has the gateway, a LAG to `floor-1` and a cable to `floor-2`. The host is behind a phone on `floor-1`.
async fn building() -> (TestSite, [Switch; 3]) {
    let all = [Switch::start("core").await, Switch::start("floor-1").await, Switch::start("floor-2").await];
    let [core, first, second] = &all;
    let arp = "Protocol  Address          Age (min)  Hardware Addr   Type   Interface";
    let lags = "Group  Port-channel  Protocol    Ports\n------+-------------+-----------+------------------";
    core.says("show ip arp", format!("{arp}\nInternet  10.20.0.7               3   {HOST}  ARPA   Vlan20"))
        .says("show etherchannel summary", format!("{lags}\n1      Po1(SU)         LACP      Gi1/0/1(P)  Gi1/0/2(P)"))
        .has_learned(&[(HOST, "Po1"), (OTHER, "Po1")])
        .sees(&[
            ("Gi1/0/1", "FLOOR-1.example.net", "Gi1/0/47"),
            ("Gi1/0/2", "FLOOR-1.example.net", "Gi1/0/48"),
            ("Gi1/0/3", "Floor-2", "Gi1/0/48"),
        ]);
    first.has_learned(&[(HOST, "Gi1/0/7"), (OTHER, "Gi1/0/8")]).sees(&[
        ("Gi1/0/47", "core.example.net", "Gi1/0/1"),
        ("Gi1/0/48", "core.example.net", "Gi1/0/2"),
        ("Gi1/0/7", "SEP00AABB000100", "00AABB000100:P1"),
        ("Gi1/0/8", HOSTILE, "Gi0"),
    ]);
    second.has_learned(&[(HOST, "Gi1/0/48"), (OTHER, "Gi1/0/48")]).sees(&[("Gi1/0/48", "core", "Gi1/0/3")]);
    (site_of(all.iter().map(|switch| (switch.name, "cisco_ios", &switch.running))), all)
}

#[tokio::test]
async fn a_host_behind_a_phone_or_an_access_point_is_found_with_wider_reads() {
    let (site, _switches) = building().await;
    let answer = json(&site, &["locate", "10.20.0.7"], 0).await;
    assert_eq!(place(&answer), ("floor-1", "Gi1/0/7"));
    assert_eq!((&answer["vlan"], &answer["mac"]), (&20.into(), &"00:50:56:ab:0c:01".into()));
    let record = site.run(&["evidence", "show", answer["evidence"].as_str().unwrap()]).await.expect(0);
    assert!(record.stdout.contains(HOST) && record.stdout.contains("Gi1/0/7"), "{}", record.stdout);
    verified_report(&site, &answer).await;

    let report = json(&site, &["investigate", "Which port is 00-50-56-AB-0C-02 on?"], 0).await;
    assert_verified(&report);
    assert!(report["answer"].as_str().unwrap().contains("floor-1 Gi1/0/8, VLAN 20"), "{report}");
    assert!(site.run(&["locate", "0050.56ab"]).await.expect(2).stderr.contains("neither a MAC nor an IP"));
}

#[tokio::test]
async fn not_found_names_who_could_not_be_asked_and_never_gives_an_uplink() {
    let (site, [core, first, second]) = building().await;
    let absent = json(&site, &["locate", "0050.56ab.ffff"], 1).await;
    assert_eq!(place(&absent), ("none", "none"));
    verified_report(&site, &absent).await;

    first.running.change_host_key();
    for has_lldp in [true, false] {
        let answer = json(&site, &["locate", HOST], 1).await;
        assert_eq!((place(&answer), &answer["verdict"]), (("none", "none"), &"unresolved".into()), "{has_lldp}");
        assert_eq!(each(&answer["unasked"], "device"), ["floor-1"].into());
        assert!(answer["summary"].as_str().unwrap().contains("Could not ask floor-1"), "{answer}");
        for switch in [&core, &second] {
            switch.says(LLDP, "% LLDP is not enabled".into());
        }
    }
}

#[tokio::test]
async fn with_no_neighbours_at_all_the_quietest_port_is_the_edge_and_that_is_said() {
    let (site, switches) = building().await;
    switches.iter().for_each(|switch| _ = switch.says(LLDP, "% LLDP is not enabled".into()));
    let answer = json(&site, &["locate", HOST], 0).await;
    assert_eq!(place(&answer), ("floor-1", "Gi1/0/7"));
    assert!(answer["notes"].to_string().contains("only because"), "{answer}");
}

#[tokio::test]
async fn a_switch_outside_the_inventory_is_not_an_edge() {
    let (_, [core, _, second]) = building().await;
    let site = site_of([&core, &second].into_iter().map(|switch| (switch.name, "cisco_ios", &switch.running)));
    let answer = json(&site, &["locate", HOST], 1).await;
    assert!(answer["summary"].as_str().unwrap().contains("FLOOR-1.example.net, which is not in the"), "{answer}");
}

#[tokio::test]
async fn a_stale_map_gives_a_corrected_answer() {
    let (site, [core, first, second]) = building().await;
    site.run(&["discover"]).await;
    // `floor-1` is gone from the LAG, `floor-2` has its cables, and the host has moved there.
    core.sees(&[("Gi1/0/1", "floor-2", "Gi1/0/47"), ("Gi1/0/2", "floor-2", "Gi1/0/48")]);
    second.has_learned(&[(HOST, "Gi1/0/9")]).sees(&[("Gi1/0/47", "core", "Gi1/0/1"), ("Gi1/0/48", "core", "Gi1/0/2")]);
    let before = first.running.log().commands().len();
    let answer = json(&site, &["locate", HOST], 0).await;
    assert_eq!(place(&answer), ("floor-2", "Gi1/0/9"));
    assert!(answer["notes"].to_string().contains("core Port-channel1 now shows floor-2, where the map of"), "{answer}");
    assert_eq!(first.running.log().commands().len(), before);
}

#[tokio::test]
async fn what_a_neighbour_calls_itself_stays_text_in_every_format() {
    let (site, [_core, first, _second]) = building().await;
    assert!(site.run(&["topology"]).await.expect(1).stderr.contains("linesman discover"));
    // These switches do not list their addresses, and that is a failure.
    let map = json(&site, &["discover"], 1).await;
    assert_eq!(items(&map["links"]).len(), 3, "{map}");
    assert_eq!(map["links"][0]["a"]["lag"], "Port-channel1");
    assert_eq!(map["unknown_neighbors"][1]["b"]["device"], HOSTILE);

    let svg = site.run(&["topology", "--format", "svg"]).await.expect(0).stdout;
    assert!(svg.contains("&lt;script&gt;") && !svg.contains("<script"), "{svg}");
    let dot = site.run(&["topology", "--format", "dot"]).await.expect(0).stdout;
    assert!(dot.contains(r#"alert(\"x\")</script>\\", style=dashed];"#), "{dot}");
    let csv = site.run(&["collect", "neighbors", "floor-1", "--csv"]).await.stdout;
    assert!(csv.starts_with("device,interface,") && csv.contains(r#","'=1+1</text>"#), "{csv}");

    first.running.change_host_key();
    let later = json(&site, &["discover", "floor-1"], 1).await;
    assert_eq!((items(&later["links"]).len(), &later["devices"][1]["read_at"]), (3, &map["devices"][1]["read_at"]));
    assert!(later["devices"][1]["unread"].to_string().contains("host-key-mismatch"), "{later}");
}
