//! The switching, VRF and overlay playbooks on simulated networks, through the real gate, parsers and verifier.

use crate::support::{Ran, linesman};

#[tokio::test]
async fn every_simulated_fault_is_found_and_every_twin_is_healthy() {
    let mut command = linesman(&["eval", "--json", "--jobs", "2", "--scenario", "sim-*", "--seed", "7"]);
    let mut runs = Ran::of(&mut command).await.expect(0).json();
    let summary = runs.pop().unwrap();
    for run in &runs {
        assert!(run["simulated"] == true && run["upheld"] == true && run["confident_wrong"] == false, "{run}");
        assert_eq!(run["sound_findings"], run["findings"], "{run}");
    }
    let simulated = &summary["simulated"];
    assert_eq!([&simulated["faults"], &simulated["found"], &simulated["healthy"]], [11; 3], "{summary}");
    assert_eq!([&summary["faults"], &summary["healthy"]], [0; 2], "they are summed apart: {summary}");
}
