//! Each vendor's access lists, policies, NAT and policy routing, on the synthetic captures in fixtures/filters.

use std::path::{Path, PathBuf};

use crate::captures::site_of;
use crate::support::TestSite;

fn fixture(platform: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/filters/{platform}.jsonl"))
}

async fn judges_its_flows(platform: &str) {
    let captures = fixture(platform);
    let (site, flows) = (site_of(&captures).await, std::fs::read_to_string(captures.with_extension("flows")).unwrap());
    let mut verdicts = Vec::new();
    for line in flows.lines() {
        let words = Vec::from_iter(line.split('#').next().unwrap().split_whitespace());
        let [source, destination, protocol, port, verdict] = words[..] else {
            assert!(words.is_empty(), "{line}");
            continue;
        };
        let mut arguments = vec!["path", source, destination, "--json", "--protocol", protocol];
        arguments.extend(["--port", port].into_iter().filter(|_| protocol != "icmp"));
        let answer = site.run(&arguments).await.json().remove(0);
        let [end] = &answer["forward"]["ends"].as_array().unwrap()[..] else { panic!("{line}: {answer}") };
        let wanted = if verdict == "pass" { &["attached", "arrives", "leaves-inventory"][..] } else { &["filtered"] };
        assert!(wanted.iter().any(|it| end["outcome"] == *it), "{line}: {end}");
        verdicts.push(verdict);
    }
    assert!(verdicts.contains(&"pass") && verdicts.contains(&"filtered"));
}

macro_rules! platforms {
    ($($platform:ident)*) => {$(
        #[tokio::test]
        async fn $platform() {
            judges_its_flows(stringify!($platform)).await;
        }
    )*};
}

platforms!(arista_eos cisco_asa cisco_ios cisco_nxos cisco_xr fortinet juniper_junos paloalto_panos);

/// How TCP port 443 ends, once `added` stands before `place` in the platform's fixture.
async fn altered(platform: &str, (place, added): (&str, &str), [source, destination]: [&str; 2]) -> String {
    let captures = std::fs::read_to_string(fixture(platform)).unwrap();
    assert!(captures.contains(place), "{place}");
    let files = TestSite::empty();
    let text = captures.replace(place, &format!("{}{place}", added.replace('\n', "\\n")));
    let site = site_of(&files.write("altered.jsonl", text)).await;
    let answer = site.run(&["path", source, destination, "--port", "443", "--json"]).await.json().remove(0);
    answer["forward"]["ends"][0]["outcome"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_banner_is_no_rule_and_a_rule_for_later_packets_stops_a_connection() {
    let (list, flow) = ("ip access-list extended USERS", ["10.1.0.50", "10.2.0.80"]);
    let banner = format!("banner motd ^C\n{list}\n deny ip any any\n^C\n");
    assert_eq!(altered("cisco_ios", (list, &banner), flow).await, "attached");
    let later = format!("{list}\n deny tcp any any established\n");
    assert_eq!(altered("cisco_ios", (list, &later), flow).await, "filtered");
}
