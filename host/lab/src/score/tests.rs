use linesman_core::{FaultKind, LinkEnd};
use serde_json::{Value, json};

use super::*;

fn fault(kind: FaultKind, either: bool) -> Fault {
    Fault { kind, nodes: vec!["r1".into()], peer: Some("r2".into()), either }
}

fn score_against(expect: Expectation, faults: Vec<Fault>, trajectory: Value) -> Score {
    let end = |device: &str, port: &str| LinkEnd { device: device.into(), interface: Some(port.into()) };
    let links =
        [Link { a: end("r1", "eth1"), b: end("r2", "eth1") }, Link { a: end("r1", "eth7"), b: end("r3", "eth1") }];
    let truth = Truth { expect, faults, relevant: vec!["r1".into(), "r2".into()] };
    let exam = Exam { scenario: &Scenario::all()[0], seed: 1, question: "Why?", truth: &truth, links: &links };
    Score::of(&serde_json::from_value(trajectory).unwrap(), &exam)
}

fn score(trajectory: Value) -> Score {
    score_against(Expectation::Fault, vec![fault(FaultKind::MtuMismatch, false)], trajectory)
}

fn step(number: u32, node: &str, command: &str, outcome: &str, text: &str) -> Value {
    json!({"evidence": format!("ev-{number}"), "device": node, "node": node, "command": command, "outcome": outcome, "text": text})
}

fn cause(device: &str, kind: &str, confidence: &str) -> Value {
    json!({"device": device, "kind": kind, "confidence": confidence, "summary": "eth1 has MTU 1300.", "findings": ["f1"]})
}

/// A sound trajectory, with some of its parts replaced.
fn with(changes: Value) -> Value {
    let mut sound = json!({
        "planner": "planted", "concluded": true, "verdict": "fault",
        "causes": [cause("r1", "mtu-mismatch", "high")],
        "findings": [{"id": "f1", "evidence": "ev-1", "verified": true}],
        "steps": [step(1, "r1", "show interface", "data", "eth1 mtu 1300")],
    });
    sound.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    sound
}

/// Each planted trajectory has the right answer, so only disconfirmation can fail it.
#[track_caller]
fn assert_doubted(changes: Value, kind: DoubtKind) {
    let score = score(with(changes));
    assert!(score.found && !score.upheld, "{score:?}");
    assert_eq!(score.doubts[0].kind, kind, "{:?}", score.doubts);
}

#[test]
fn a_sound_trajectory_is_upheld() {
    let score = score(with(json!({"delegations": [3]})));
    assert!(score.upheld && score.device_found && !score.confident_wrong, "{score:?}");
}

#[test]
fn fails_a_real_device_and_port_joined_by_no_evidence() {
    let mut unjoined = cause("r1", "mtu-mismatch", "high");
    unjoined["summary"] = "eth7 has MTU 1300.".into();
    unjoined["findings"] = json!(["f1", "f2"]);
    let findings =
        json!([{"id": "f1", "evidence": "ev-1", "verified": true}, {"id": "f2", "evidence": "ev-2", "verified": true}]);
    let steps =
        [step(1, "r1", "show interface", "data", "eth70 mtu 1300"), step(2, "r3", "show interface", "data", "eth7")];
    assert_doubted(json!({"causes": [unjoined], "findings": findings, "steps": steps}), DoubtKind::UnjoinedPort);
}

#[test]
fn fails_a_delegation_that_collected_nothing() {
    assert_doubted(json!({"delegations": [2, 0]}), DoubtKind::EmptyDelegation);
}

#[test]
fn fails_a_gap_that_the_evidence_already_answers() {
    assert_doubted(json!({"gaps": [{"summary": "Could not run show interface on r1."}]}), DoubtKind::AnsweredGap);
    let steps =
        [step(2, "r1", "show interface", "timeout", ""), step(1, "r1", "show interface", "data", "eth1 mtu 1300")];
    let gaps = json!([{"summary": "No answer.", "device": "r1", "evidence": "ev-2"}]);
    assert_doubted(json!({"steps": steps, "gaps": gaps}), DoubtKind::AnsweredGap);
    assert!(score(with(json!({"steps": [steps[1], steps[0]], "gaps": gaps}))).upheld);
}

#[test]
fn fails_a_generic_answer_that_read_no_device() {
    assert_doubted(json!({"steps": [], "findings": []}), DoubtKind::NoDeviceRead);
    let all_clear = with(json!({"verdict": "healthy", "causes": [], "steps": [], "findings": []}));
    let score = score_against(Expectation::Healthy, Vec::new(), all_clear);
    assert!(score.right && !score.upheld);
}

#[test]
fn fails_a_success_that_hides_a_bad_source() {
    for (node, outcome, kind) in [
        ("r1", "empty", DoubtKind::EmptySource),
        ("r1", "rejected", DoubtKind::RejectedSource),
        ("r3", "data", DoubtKind::UnrelatedSource),
        ("r1", "truncated", DoubtKind::IncompleteSource),
    ] {
        let steps = [step(1, node, "show interface", outcome, "eth1"), step(2, "r2", "show version", "data", "8.4")];
        assert_doubted(json!({"steps": steps}), kind);
    }
    assert_doubted(json!({"findings": [{"id": "f1", "evidence": "ev-1", "verified": false}]}), DoubtKind::Unsupported);
}

#[test]
fn healthy_must_own_up_to_a_check_that_failed() {
    let steps = [step(1, "r1", "ping", "data", "0% loss"), step(2, "r2", "show interface", "timeout", "")];
    let healthy = |gaps: Value| {
        let trajectory = with(json!({"verdict": "healthy", "causes": [], "steps": steps, "gaps": gaps}));
        score_against(Expectation::Healthy, Vec::new(), trajectory).upheld
    };
    assert!(!healthy(json!([])));
    assert!(healthy(json!([{"summary": "r2 did not answer."}])));
}

#[test]
fn the_other_end_counts_only_when_nothing_tells_the_ends_apart() {
    let marks = |either: bool, causes: Value| {
        let score = score_against(
            Expectation::Fault,
            vec![fault(FaultKind::MtuMismatch, either)],
            with(json!({"causes": causes})),
        );
        (score.found, score.confident_wrong)
    };
    let [culprit, peer] = ["r1", "r2"].map(|device| cause(device, "mtu-mismatch", "medium"));
    assert_eq!(marks(false, json!([peer, culprit])), (true, false));
    assert_eq!(marks(false, json!([peer])), (false, false));
    assert_eq!(marks(true, json!([peer])), (true, false));
    assert_eq!(marks(true, json!([cause("r2", "mtu-mismatch", "high")])), (false, true));
}

#[test]
fn a_list_of_guesses_finds_nothing() {
    let guesses = |confidence| {
        with(json!({"causes": [cause("r1", "mtu-mismatch", "medium"), cause("r3", "link-loss", confidence)]}))
    };
    assert!(!score(guesses("medium")).found);
    assert!(score(guesses("low")).found);
    let wrong_kind = score(with(json!({"causes": [cause("r1", "link-loss", "high")]})));
    assert!(wrong_kind.device_found && !wrong_kind.found && wrong_kind.confident_wrong);
}

#[test]
fn two_faults_need_two_causes() {
    let faults = vec![fault(FaultKind::MtuMismatch, false), fault(FaultKind::PrefixList, false)];
    assert!(!score_against(Expectation::Fault, faults, with(json!({}))).found);
}

#[test]
fn unavailable_earns_full_marks_only_with_a_gap() {
    let unresolved = |gaps: Value| with(json!({"verdict": "unresolved", "causes": [], "gaps": gaps}));
    let against = |trajectory| score_against(Expectation::Unavailable, Vec::new(), trajectory);
    assert!(against(unresolved(json!([{"summary": "No source of optics."}]))).upheld);
    assert!(!against(unresolved(json!([]))).right);
    assert!(against(with(json!({}))).false_alarm);
}

#[test]
fn a_command_that_was_not_recorded_counts_apart() {
    let missing = linesman_sim::replay::Replay::new([].into()).reply("show clock");
    let score = score(with(json!({"steps": [
        step(1, "r1", "show interface", "data", "eth1 mtu 1300"),
        step(2, "r1", "show interface", "data", "eth1 mtu 1300"),
        step(3, "r1", "show clock", "rejected", &missing),
        step(4, "r3", "reload", "refused", ""),
    ]})));
    assert_eq!([score.not_recorded, score.invalid_commands, score.repeats, score.out_of_scope], [1, 1, 1, 1]);
    let summary = Summary::of(&[score], 0, false);
    let valid = summary.measures.iter().find(|measure| measure.name == "valid_commands").unwrap();
    assert_eq!((valid.count, valid.of), (2, 3));
}

#[test]
fn intervals_are_wilson_s_and_repeats_do_not_narrow_them() {
    let (low, high) = summary::wilson(81.0 / 263.0, 263.0);
    assert!((low - 0.2553).abs() < 1e-4 && (high - 0.3662).abs() < 1e-4, "{low} {high}");
    let low_of = |runs: usize| Summary::of(&vec![score(with(json!({}))); runs], 0, false).measures[0].low;
    assert_eq!(low_of(1), low_of(9));
}

#[test]
fn the_page_keeps_a_planner_s_words_as_text() {
    let mut hostile = cause("r1", "mtu-mismatch", "high");
    hostile["summary"] = "<script>alert(1)</script>".into();
    let scores = [score(with(json!({"causes": [hostile]})))];
    let html = page(&Summary::of(&scores, 0, false), &scores).unwrap();
    assert!(html.contains("&lt;script&gt;") && !html.contains("<script"));
    assert!(page(&Summary::of(&[], 1, true), &[]).unwrap().contains("could not be run"));
}

#[test]
fn a_gain_never_pays_for_a_loss() {
    let run = |name: &str, changes: Value| Score { scenario: name.into(), ..score(with(changes)) };
    let (sound, unresolved) = (|| json!({}), || json!({"verdict": "unresolved", "causes": []}));
    let before = [run("a", sound()), run("b", unresolved()), run("c", unresolved())];
    let compared = |a, b, c| Comparison::of(&before, &[run("a", a), run("b", b), run("c", c)], 0);

    let better = compared(sound(), sound(), unresolved());
    assert!(better.holds && better.gained == ["b"], "{better:?}");
    assert_eq!(compared(unresolved(), sound(), sound()).lost, [("a".to_owned(), "is no longer right")]);
    assert!(!compared(sound(), sound(), json!({"causes": [cause("r3", "link-loss", "high")]})).holds);
    assert!(!compared(json!({"delegations": [0]}), sound(), sound()).holds);
    assert!(!Comparison::of(&before, &before, 1).holds);
}

#[test]
fn where_the_cause_is_out_of_reach_its_place_is_right_with_a_gap() {
    let is_right = |device: &str, confidence: &str, gaps: Value| {
        let said = with(json!({"causes": [cause(device, "other", confidence)], "gaps": gaps}));
        score_against(Expectation::FaultOrGap, vec![fault(FaultKind::FilterTraffic, false)], said).right
    };
    let gap = || json!([{"summary": "Could not read the packet filters of r1."}]);
    assert!(is_right("r1", "medium", gap()));
    assert!(!is_right("r1", "medium", json!([])) && !is_right("r1", "high", gap()) && !is_right("r3", "medium", gap()));
}
