//! Each vendor's access lists, policies, NAT and policy routing, on the synthetic captures in fixtures/filters.

use std::path::Path;

use crate::captures::site_of;

async fn judges_its_flows(platform: &str) {
    let captures = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/filters/{platform}.jsonl"));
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
