use linesman_alerts::REQUESTER;
use linesman_core::CaseId;
use linesman_investigate::NewCase;
use linesman_store::{Sealed, Table};
use serde_json::{Value, json};

use crate::support::{CHANNEL, Desk, firing, with};

const GROUPS: Table<Value, Sealed> = Table::new("alert-groups", 1);

fn graded(device: &str, severity: &str) -> Value {
    with(firing("Down", device), "labels.severity", severity)
}

#[tokio::test]
async fn the_most_urgent_case_takes_the_next_seat() {
    let mut desk = Desk::new("[alerts]\ncases_at_once = 1");
    desk.post([graded("s1", "info"), graded("s2", "warning")]).await;
    let first = desk.after(3).await;
    desk.post([graded("s3", "critical")]).await;
    desk.now += std::time::Duration::from_secs(3);
    assert_eq!(desk.alerts.advance(desk.now, &first, 0).await.unwrap(), []);
    assert_eq!((&first[..], desk.cases_of_alerts()), (&[CaseId(1)][..], vec![2, 1, 3]));
    desk.work(first[0]).await;
    assert_eq!(desk.after(0).await, [CaseId(3)]);
}

#[tokio::test]
async fn a_full_queue_pools_what_is_left_and_loses_nothing() {
    let mut desk = Desk::new("[alerts]\ncases_at_once = 1\nqueue = 2");
    for n in 1..=8 {
        desk.post([firing("Down", &format!("s{n}"))]).await;
        desk.after(100).await;
    }
    assert_eq!((desk.cases_of_alerts(), desk.alerts.backlog().unwrap().groups), (vec![1, 2, 3, 0, 0, 0, 0, 0], 4));
    desk.settle(0).await;
    assert_eq!((desk.cases_of_alerts(), desk.alerts.backlog().unwrap().groups), (vec![1, 2, 3, 4, 4, 4, 4, 4], 0));
}

#[tokio::test]
async fn a_restart_at_each_step_leaves_one_case_and_one_message() {
    let desk = Desk::new(CHANNEL);
    desk.post([firing("Down", "r1")]).await;
    // The process dies after it opened the case, and before it could note which that was.
    let (key, mut group) = desk.store.scan(GROUPS, "").unwrap().remove(0);
    group["stage"] = json!({"opening": desk.now});
    desk.store.seal(GROUPS, &key, &group, &[]).await.unwrap();
    let case =
        desk.cases.open(NewCase { question: "Alert on r1".into(), ..NewCase::default() }, REQUESTER).await.unwrap();
    let mut desk = desk.reopened(CHANNEL);
    assert_eq!(desk.after(10).await, [case]);
    desk.cases.run(case, None).await.unwrap();
    let mut desk = desk.reopened(CHANNEL);
    assert_eq!(desk.after(1).await, [case]);
    desk.work(case).await;
    desk.work(case).await;
    assert_eq!((desk.cases.list().unwrap().len(), desk.messages().len()), (1, 1));
}

#[tokio::test]
async fn a_cancelled_case_is_not_asked_again() {
    let mut desk = Desk::new(CHANNEL);
    desk.post([firing("Down", "r1")]).await;
    let case = desk.after(3).await[0];
    desk.cases.cancel(case).await.unwrap();
    desk.work(case).await;
    desk.post([firing("Slow", "r1")]).await;
    assert_eq!(desk.after(100).await, []);
    assert_eq!(desk.titles(), ["case-1: cancelled (1 alert on r1)"]);
}
