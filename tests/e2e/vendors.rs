//! Playbooks on simulated IOS, NX-OS, EOS and Junos networks: the real gate, terminal, parsers and verifier.

use linesman_sim::network::{Fault, Network, Vendor};
use serde_json::Value;

use crate::support::{FAST, TestSite};

const QUESTION: &str = "10.1.0.1 cannot reach 10.2.0.1";

async fn investigate(network: Network, fault: Option<Fault<'_>>) -> Value {
    let network = network.start().await.unwrap();
    if let Some(fault) = &fault {
        network.inject(fault).unwrap();
    }
    let site = TestSite::of(&network.devices().collect::<Vec<_>>(), FAST).await;
    let report = site.run(&["investigate", QUESTION, "--json"]).await.expect(0).json().remove(0);
    for finding in items(&report, "findings") {
        assert_eq!(finding["status"], "verified", "{finding}");
    }
    report
}

fn items<'a>(report: &'a Value, key: &str) -> &'a [Value] {
    report[key].as_array().unwrap()
}

/// `blamed` may be named, and its first must be.
async fn assert_finds(vendors: [Vendor; 3], fault: Fault<'_>, kind: &str, blamed: &[&str]) {
    let report = investigate(Network::two_sites(vendors), Some(fault)).await;
    let causes = items(&report, "causes");
    assert_eq!(report["verdict"], "fault", "{report}");
    assert!(causes.iter().any(|cause| cause["device"] == blamed[0]), "{causes:?}");
    for cause in causes {
        assert!(cause["kind"] == kind && blamed.iter().any(|device| cause["device"] == *device), "{cause}");
    }
    assert!(!items(&report, "findings").is_empty());
    for check in items(&report, "checks") {
        assert!(check["outcome"] == "data" || check["outcome"] == "empty", "{check}");
    }
}

macro_rules! on {
    ($($name:ident: $vendors:expr;)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            async fn a_healthy_network_is_called_healthy() {
                let report = investigate(Network::two_sites($vendors), None).await;
                assert_eq!(report["verdict"], "healthy", "{report}");
            }

            #[tokio::test]
            async fn a_network_that_runs_no_bgp_is_healthy_too() {
                let [first, _, last] = $vendors;
                let report = investigate(Network::one_site([first, last]), None).await;
                assert_eq!(report["verdict"], "healthy", "{report}");
            }

            #[tokio::test]
            async fn a_shut_port_is_found() {
                let fault = Fault::ShutPort { router: "core-a", port: 2 };
                assert_finds($vendors, fault, "interface-shutdown", &["core-a"]).await;
            }

            #[tokio::test]
            async fn a_wrong_remote_as_is_found() {
                let fault = Fault::WrongRemoteAs { router: "edge-b", peer: "core-a", remote_as: 64_699 };
                assert_finds($vendors, fault, "bgp-as-mismatch", &["edge-b"]).await;
            }

            #[tokio::test]
            async fn an_ospf_area_mismatch_is_found() {
                let fault = Fault::OspfArea { router: "edge-a", port: 1, area: 7 };
                assert_finds($vendors, fault, "ospf-area-mismatch", &["edge-a", "core-a"]).await;
            }
        }
    )*};
}

on! {
    ios: [Vendor::Ios; 3];
    nxos: [Vendor::Nxos; 3];
    eos: [Vendor::Eos; 3];
    junos: [Vendor::Junos; 3];
    mixed: [Vendor::Eos, Vendor::Ios, Vendor::Junos];
}
