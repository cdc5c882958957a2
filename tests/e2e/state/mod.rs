//! Asking, comparing and asserting the network's state.

mod assertions;
#[cfg(feature = "lab")]
mod live;
mod snapshots;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use linesman_sim::{Answer, Device, Running};

use crate::support::{FAST, TestSite};

const REJECTION: &str = "% Invalid input detected at '^' marker.";
const CONFIGURATION: &str = "show running-config";
const ARP: &str = "show ip arp";

/// A synthetic router, whose replies a test changes as it goes.
#[derive(Clone, Default)]
struct Replies(Arc<Mutex<HashMap<&'static str, String>>>);

impl Replies {
    fn set(&self, command: &'static str, reply: impl Into<String>) {
        self.0.lock().unwrap().insert(command, reply.into());
    }

    fn configure(&self, lines: &str) {
        self.set(CONFIGURATION, format!("Building configuration...\n!\nversion 15.9\nhostname r\n!\n{lines}\n!\nend"));
    }

    /// Each entry is an address, an age and a MAC's last byte.
    fn arp(&self, entries: &[(&str, u32, u8)]) {
        let line = |(address, age, mac): &(&str, u32, u8)| {
            format!("Internet  {address:<15}  {age:>9}   0200.0000.00{mac:02x}  ARPA   GigabitEthernet0/1\n")
        };
        let heading = "Protocol  Address          Age (min)  Hardware Addr   Type   Interface\n";
        self.set(ARP, heading.to_owned() + &String::from_iter(entries.iter().map(line)));
    }

    async fn start(&self, name: &str) -> Running {
        let own = self.clone();
        let answer = move |line: &str| {
            Answer::from(own.0.lock().unwrap().get(line).map_or(REJECTION, String::as_str).to_owned())
        };
        Device::new(format!("{name}#"), answer).start().await.unwrap()
    }
}

async fn two_routers(settings: &str) -> (TestSite, [Replies; 2], [Running; 2]) {
    let replies = [Replies::default(), Replies::default()];
    for own in &replies {
        own.configure("ntp server 192.0.2.123\nline vty 0 4\n transport input ssh");
        own.arp(&[("192.0.2.1", 3, 1), ("192.0.2.2", 7, 2)]);
    }
    let [r1, r2] = [replies[0].start("r1").await, replies[1].start("r2").await];
    let site = TestSite::of(&[("r1", "cisco_ios", &r1), ("r2", "cisco_ios", &r2)], &format!("{FAST}{settings}")).await;
    (site, replies, [r1, r2])
}

#[tokio::test]
async fn rows_are_filtered_sorted_and_counted_and_a_mistake_sends_nothing() {
    let (site, _replies, _routers) = two_routers("").await;
    for (arguments, told) in [
        (&["bgp", "r1", "state=active"][..], "--where 'state=active'"),
        (&["bgp", "r1", "--where", "stat=idle"], "did you mean \"state\""),
        (&["arp", "r1", "--columns", "adress"], "did you mean \"address\""),
        (&["arp", "r1", "--at", "nonesuch"], "no baseline \"nonesuch\""),
    ] {
        let ran = site.run(&[&["collect"], arguments].concat()).await.expect(2);
        assert!(ran.stderr.contains(told), "{}", ran.stderr);
    }
    assert!(!site.run(&["evidence", "list", "--json"]).await.expect(0).column("kind").contains(&"check".to_owned()));
    let ask =
        async |more: &[&str]| site.run(&[&["collect", "arp", "*", "--json"], more].concat()).await.expect(0).json();
    let last =
        ask(&["--where", "address in 192.0.2.0/24", "--sort", "-address", "--limit", "1", "--columns", "mac"]).await;
    assert_eq!(
        last.iter().map(|it| &it["values"]).collect::<Vec<_>>(),
        [&serde_json::json!({"mac": "02:00:00:00:00:02"})]
    );
    assert_eq!(ask(&["--count", "interface"]).await[0]["count"], 4);
}

#[tokio::test]
async fn a_question_for_facts_gets_a_table_and_names_who_was_not_asked() {
    let (site, [r1, _], [_r1, r2]) = two_routers("").await;
    r1.configure("line vty 0 4\n transport input telnet ssh");
    drop(r2);
    let report = site.run(&["investigate", "is telnet enabled anywhere", "--json"]).await.json().remove(0);
    assert_eq!(report["verdict"], "answered", "{report}");
    assert_eq!(
        report["table"]["rows"][0].as_array().unwrap()[..3],
        ["r1", "line vty 0 4", "transport input telnet ssh"]
    );
    assert!(report["answer"].as_str().unwrap().contains("Rows may be missing for r2"), "{report}");
    assert_eq!(report["table"]["command"], "linesman collect configuration '*' --where 'line~telnet'");
}
