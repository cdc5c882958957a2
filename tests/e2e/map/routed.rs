//! Paths through routed networks.

use linesman_sim::network::{Fault, Network, Vendor};

use super::awkward::Switch;
use super::{assert_verified, each, items, json, site_of, verified_report};

#[tokio::test]
async fn a_path_is_shown_both_ways_and_where_it_ends() {
    let running = Network::two_sites([Vendor::Ios, Vendor::Eos, Vendor::Junos]).start().await.unwrap();
    let site = site_of(running.devices());
    let answer = json(&site, &["path", "10.1.0.50", "10.2.0.1"], 0).await;
    let devices = |way: &str| items(&answer[way]["hops"]).iter().map(|hop| hop["device"].clone()).collect::<Vec<_>>();
    assert_eq!(devices("forward"), ["edge-a", "core-a"], "{answer}");
    assert_eq!(devices("reverse"), ["edge-b", "core-a", "edge-a"], "{answer}");
    assert_eq!(each(&answer["forward"]["ends"], "outcome"), ["arrives"].into());
    assert_eq!(each(&answer["reverse"]["ends"], "outcome"), ["attached"].into());
    verified_report(&site, &answer).await;

    let part = site_of(running.devices().take(2));
    let answer = json(&part, &["path", "edge-a", "10.2.0.1"], 0).await;
    assert_eq!(each(&answer["forward"]["ends"], "outcome"), ["leaves-inventory"].into(), "{answer}");

    site.run(&["discover"]).await.expect(0);
    running.inject(&Fault::ShutPort { router: "core-a", port: 2 }).unwrap();
    let report = json(&site, &["investigate", "What is the path from 10.1.0.1 to 10.2.0.1?"], 0).await;
    assert_verified(&report);
    assert!(report["answer"].as_str().unwrap().contains("edge-a has no route to 10.2.0.1"), "{report}");
    let report = json(&site, &["investigate", "10.1.0.1 cannot reach 10.2.0.1"], 0).await;
    assert_eq!(each(&report["causes"], "kind"), ["interface-shutdown"].into(), "{report}");
    site.run(&["path", "edge-z", "10.2.0.1"]).await.expect(2);
}

#[tokio::test]
async fn a_path_stays_in_its_vrf_where_addresses_repeat() {
    for vendor in [Vendor::Ios, Vendor::Nxos, Vendor::Eos, Vendor::Junos] {
        let network = Network::vpn(2, &[vendor]);
        let lan = |name: &str| {
            let router = &network.routers[network.position(name).unwrap()];
            router.interfaces.last().unwrap().address.unwrap().addr().to_string()
        };
        let (source, destination) = (lan("ce-blue-1"), lan("ce-blue-2"));
        let running = network.start().await.unwrap();
        let site = site_of(running.devices());
        let answer = json(&site, &["path", &source, &destination, "--vrf", "blue"], 0).await;
        assert_eq!(each(&answer["forward"]["hops"], "device"), ["ce-blue-1", "pe-1", "pe-2"].into(), "{answer}");
        assert_eq!(each(&answer["forward"]["ends"], "device"), ["ce-blue-2"].into(), "{vendor:?}: {answer}");
        assert_eq!(each(&answer["reverse"]["ends"], "device"), ["ce-blue-1"].into(), "{vendor:?}: {answer}");
        verified_report(&site, &answer).await;
        if vendor == Vendor::Ios {
            assert!(site.run(&["path", &source, &destination]).await.expect(1).stdout.contains("name the VRF"));
        }
    }
}

async fn router(name: &'static str, addresses: &[&str], routes: &str) -> Switch {
    let port = |(number, address)| {
        format!("GigabitEthernet0/{number} is up, line protocol is up\n  Internet address is {address}\n")
    };
    let router = Switch::start(name).await;
    router.says("show ip interface", addresses.iter().enumerate().map(port).collect());
    router.says("show ip route vrf *", routes.to_owned());
    router
}

#[tokio::test]
async fn every_equal_cost_branch_is_followed_to_its_end() {
    let to_both = "S        10.9.0.0/24 [1/0] via 10.0.1.2\n                     [1/0] via 10.0.2.2";
    let all = [
        router("top", &["10.0.1.1/30", "10.0.2.1/30"], to_both).await,
        router("left", &["10.0.1.2/30"], "S        10.9.0.0/24 [1/0] via 10.0.1.1").await,
        router("right", &["10.0.2.2/30"], "S        10.9.0.0/24 is directly connected, Null0").await,
    ];
    let site = site_of(all.iter().map(|router| (router.name, "cisco_ios", &router.running)));
    let answer = json(&site, &["path", "top", "10.9.0.9"], 0).await;
    let first: Vec<_> = items(&answer["forward"]["hops"]).iter().filter(|hop| hop["hop"] == 1).collect();
    assert_eq!(first.iter().map(|hop| &hop["next_device"]).collect::<Vec<_>>(), ["left", "right"], "{answer}");
    assert_eq!(each(&answer["forward"]["ends"], "outcome"), ["discarded", "loop"].into(), "{answer}");
}
