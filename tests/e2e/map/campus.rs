//! Switched networks whose replies come from one state.

use std::collections::BTreeSet;

use linesman_sim::network::{Fault, Network, Vendor};

use super::{each, items, json, place, site_of, verified_report};

const VENDORS: [Vendor; 4] = [Vendor::Ios, Vendor::Nxos, Vendor::Eos, Vendor::Junos];

/// The last host's MAC, its address, its switch and its port.
fn last_host(network: &Network) -> [String; 4] {
    let host = network.hosts.last().unwrap();
    let (switch, port) = (&network.routers[host.at.router].name, &network.interface(host.at).name);
    [host.mac.clone(), host.address.to_string(), switch.clone(), port.clone()]
}

/// A port's number, which is the same however its name is abbreviated.
fn number(port: &str) -> &str {
    port.trim_start_matches(|c: char| !c.is_ascii_digit()).trim_end_matches(".0")
}

#[tokio::test]
async fn a_host_is_located_on_each_vendor_with_no_map() {
    for vendor in VENDORS {
        let network = Network::campus(7, 6, &[vendor]);
        let [_, address, switch, port] = last_host(&network);
        let running = network.start().await.unwrap();
        let site = site_of(running.devices());
        let answer = json(&site, &["locate", &address], 0).await;
        assert_eq!((place(&answer).0, number(place(&answer).1)), (&*switch, number(&port)), "{vendor:?}: {answer}");
        assert!(answer["vlan"].is_u64() && items(&answer["notes"]).is_empty(), "{vendor:?}: {answer}");
        verified_report(&site, &answer).await;
    }
}

#[tokio::test]
async fn in_a_campus_of_200_only_the_switches_on_the_way_are_asked() {
    let network = Network::campus(11, 200, &[Vendor::Ios]);
    let ([mac, address, switch, port], cables) = (last_host(&network), network.cables.len());
    let running = network.start().await.unwrap();
    let site = site_of(running.devices());
    let map = json(&site, &["discover"], 0).await;
    assert_eq!((items(&map["devices"]).len(), items(&map["links"]).len()), (200, cables));

    for target in [mac, address] {
        let commands = || running.devices().map(|(.., device)| device.log().commands().len()).collect::<Vec<_>>();
        let before = commands();
        let answer = json(&site, &["locate", &target], 0).await;
        assert_eq!((place(&answer).0, number(place(&answer).1)), (&*switch, number(&port)), "{answer}");
        let counts = running.devices().zip(before.iter().zip(commands()));
        let asked: BTreeSet<&str> =
            counts.filter(|(_, (then, now))| *then != now).map(|((name, ..), _)| name).collect();
        assert_eq!(asked, each(&answer["trail"], "device"));
        assert!(asked.len() <= 4, "{asked:?}");
        let lags = items(&answer["trail"]).iter().filter(|port| port["interface"].as_str().unwrap().starts_with("Po"));
        assert!(lags.count() >= 2, "{answer}");
    }
}

#[tokio::test]
async fn one_table_is_collected_across_vendors() {
    let running = Network::campus(3, 8, &VENDORS).start().await.unwrap();
    let site = site_of(running.devices());
    let rows = site.run(&["collect", "lag", "*", "--json"]).await.expect(0);
    assert_eq!(BTreeSet::from_iter(rows.column("device")).len(), 8);
    assert!(rows.json().iter().all(|row| row["values"]["state"] == "bundled"), "{}", rows.stdout);
    verified_report(&site, &serde_json::json!({"case": "case-1"})).await;
    let table = site.run(&["collect", "vlans", "core-1,access-1", "vlan=20"]).await.expect(0).stdout;
    assert!(table.starts_with("DEVICE") && table.contains("access-1"), "{table}");
    site.run(&["collect", "vlanz", "core-1"]).await.expect(2);
    let slip = site.run(&["collect", "vlans", "core-1", "vlann=20"]).await.expect(2).stderr;
    assert!(slip.contains("did you mean \"vlan\""), "{slip}");
}

#[tokio::test]
async fn a_case_widens_to_the_upstream_that_its_symptoms_share() {
    let network = Network::campus(5, 15, &[Vendor::Ios]);
    let running = network.clone().start().await.unwrap();
    let site = site_of(running.devices());
    let map = json(&site, &["discover"], 0).await;
    let ends = items(&map["links"]).iter().map(|link| ["a", "b"].map(|end| link[end]["device"].as_str().unwrap()));
    let ends: Vec<[&str; 2]> = ends.filter(|ends| ends.contains(&"dist-1")).collect();
    let below = Vec::from_iter(BTreeSet::from_iter(ends.concat().into_iter().filter(|it| it.starts_with("access"))));

    for core in ["core-1", "core-2"] {
        let port = network.port_towards("dist-1", core).unwrap();
        running.inject(&Fault::ShutPort { router: "dist-1", port }).unwrap();
    }
    for (.., device) in running.devices().filter(|(name, ..)| below.contains(name)) {
        device.change_host_key();
    }
    let report = json(&site, &["investigate", &format!("{} and {} are unreachable", below[0], below[1])], 0).await;
    let joined = items(&report["scope"]).iter().find(|entry| entry["device"] == "dist-1").unwrap();
    assert!(joined["why"].as_str().unwrap().contains("upstream"), "{joined}");
    assert!(report["gaps"].to_string().contains("now shows no neighbour"), "{}", report["gaps"]);
    assert_eq!(each(&report["causes"], "device"), ["dist-1"].into(), "{report}");
}
