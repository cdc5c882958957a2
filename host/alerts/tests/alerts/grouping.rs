use std::collections::BTreeSet;

use linesman_alerts::{AlertFilter, State};
use linesman_core::CaseId;

use crate::support::{CHANNEL, Desk, firing, resolved, with};

#[tokio::test]
async fn alerts_close_together_about_one_device_join_one_case() {
    let mut desk = Desk::new("");
    desk.post([firing("A", "r1")]).await;
    assert_eq!(desk.after(2).await, []);
    desk.post([firing("B", "r1:9116"), firing("A", "s1")]).await;
    desk.settle(3).await;
    desk.settle(290).await;
    desk.post([firing("C", "r1.invalid")]).await;
    desk.settle(301).await;
    desk.post([firing("D", "r1")]).await;
    desk.settle(3).await;
    assert_eq!(desk.cases_of_alerts(), [1, 1, 2, 1, 3]);
}

#[tokio::test]
async fn neighbours_of_one_silent_device_share_a_case_and_an_alert_between_two_groups_joins_them() {
    let mut desk = Desk::new("");
    desk.post(["r1", "r3", "r7", "s1"].map(|device| firing("Down", device))).await;
    desk.settle(3).await;
    assert_eq!(desk.cases_of_alerts(), [1, 1, 2, 3]);
    desk.settle(600).await;
    desk.post(["r1", "r5", "r3"].map(|device| firing("Slow", device))).await;
    desk.settle(3).await;
    assert_eq!(desk.cases_of_alerts()[4..], [4, 4, 4]);
}

#[tokio::test]
async fn five_hundred_alerts_make_at_most_three_cases_however_they_arrive() {
    for (seed, devices, most_in_a_post) in [(1, 1, 500), (2, 50, 500), (3, 4, 40), (4, 50, 40), (5, 3, 100)] {
        let (mut desk, mut random) = (Desk::new(""), fastrand::Rng::with_seed(seed));
        let mut alerts =
            (0..500).map(|n| firing(&format!("Down{n}"), &format!("s{}", 1 + n * devices / 500))).peekable();
        while alerts.peek().is_some() {
            desk.post(alerts.by_ref().take(random.usize(1..=most_in_a_post))).await;
            desk.after(random.u64(0..3)).await;
        }
        desk.settle(3).await;
        let cases = BTreeSet::from_iter(desk.cases_of_alerts());
        assert!(cases.len() <= 3 && !cases.contains(&0), "seed {seed}: {cases:?}");
        assert_eq!(desk.cases.list().unwrap().len(), cases.len());
        let of_case = |case: &u64| AlertFilter { case: Some(CaseId(*case)), ..AlertFilter::default() };
        let listed = cases.iter().map(|case| desk.alerts.list(&of_case(case), (None, 999), |_| true).unwrap().len());
        assert_eq!(listed.sum::<usize>(), 500);
    }
}

#[tokio::test]
async fn a_few_unrelated_alerts_are_no_storm_and_a_storm_ends() {
    let mut desk = Desk::new("");
    desk.post((1..=30).map(|n| firing("Down", &format!("s{n}")))).await;
    desk.settle(3).await;
    desk.settle(300).await;
    desk.post((1..=5).map(|n| firing("Slow", &format!("s{n}")))).await;
    desk.settle(3).await;
    assert_eq!(BTreeSet::from_iter(&desk.cases_of_alerts()[30..]).len(), 5);
}

#[tokio::test]
async fn a_window_holds_alerts_and_lets_go_of_those_that_outlast_it() {
    let desk = Desk::new("");
    let (start, end) = (desk.now, desk.now + jiff::SignedDuration::from_hours(1));
    let window =
        format!("[[maintenance]]\nname = 'upgrade'\ndevices = 'r1'\nstart = '{start}'\nend = '{end}'\n{CHANNEL}");
    let mut desk = desk.reopened(&window);
    desk.post([firing("Down", "r1"), firing("Stuck", "r1"), firing("Down", "s1")]).await;
    desk.settle(3).await;
    desk.post([resolved("Down", "r1")]).await;
    desk.settle(3000).await;
    assert_eq!(desk.cases_of_alerts(), [0, 0, 1]);
    desk.settle(600).await;
    desk.settle(3).await;
    assert_eq!((desk.cases_of_alerts(), desk.all()[0].state), (vec![0, 2, 1], State::Maintenance));
    let note = r#"it arrived in the maintenance window "upgrade", and outlasted it"#;
    assert_eq!(desk.all()[1].note.as_deref(), Some(note));
}

#[tokio::test]
async fn a_late_alert_gets_a_further_look_in_the_same_case_and_flapping_slows_those_down() {
    let mut desk = Desk::new(CHANNEL);
    desk.post([firing("Down", "r1")]).await;
    let case = desk.after(3).await[0];
    desk.post([firing("Down", "r2")]).await;
    desk.work(case).await;
    assert!(desk.messages()[0].lines.contains(&"This report does not cover 1 alert that came later.".into()));
    assert_eq!(desk.after(59).await, []);
    desk.settle(1).await;
    assert!(desk.cases.summary(case).unwrap().question.starts_with(r#"Alert on r1, "Down"."#));
    let latest = desk.cases.report(case).unwrap();
    assert!(latest.question.starts_with(r#"Alerts on r2, "Down"; on r1, "Down"."#));
    assert_eq!(latest.understood_as.unwrap(), "the state of r2 and r1, reported down");
    assert_eq!(desk.titles()[1], "case-1, updated: no cause established (2 alerts on r1, r2)");
    for minute in 10..40 {
        desk.post([with(firing("Down", "r1"), "startsAt", &format!("2026-01-05T10:{minute}:00Z"))]).await;
        desk.settle(60).await;
    }
    assert_eq!((desk.cases.list().unwrap().len(), desk.messages().len()), (1, 6));
}

#[tokio::test]
async fn a_full_case_leaves_further_alerts_to_another() {
    let mut desk = Desk::new("");
    desk.post((0..5001).map(|n| firing(&format!("Down{n}"), "r1"))).await;
    desk.after(3).await;
    let cases = desk.cases_of_alerts();
    assert_eq!([1, 2].map(|case| cases.iter().filter(|it| **it == case).count()), [5000, 1]);
}
