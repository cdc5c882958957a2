//! The forms of a report.

use linesman_core::Report;
use linesman_core::location::{Direction, Stage};
use linesman_investigate::report::{Detail, html, markdown, text};
use serde_json::json;

use crate::support::*;

const HOSTILE: &str = "<script>alert(1)</script> [x](http://example.net) ``` \x1b[2J\nFAULT forged";

async fn report(words: &str) -> Report {
    let site = Site::new("");
    site.devices.reply("r1", "show ports", format!("{PORTS}Gi0/3   down      {}", words.lines().next().unwrap()));
    let case = site.outside(&format!("Why is r1 cut off? {words}")).await;
    case.see("r1", "Gi0/3", "down").await;
    case.see("r1", "Gi0/1", "up").await;
    case.call("record_finding", with(finding(words, "Gi0/1", "melted"), json!({"statement": words}))).await;
    case.call("update_hypothesis", with(ruled_out("F2"), json!({"why": words}))).await;
    case.run("r6", "show ports").await;
    case.call("conclude", with(fault("r1", "interface-shutdown", &["F1"]), json!({"next_step": words}))).await;
    case.report()
}

fn uncoloured(text: &str) -> String {
    regex::Regex::new("\x1b\\[[0-9]*m").unwrap().replace_all(text, "").into_owned()
}

#[tokio::test]
async fn the_text_leads_with_the_cause_and_keeps_claims_apart_from_evidence() {
    let page = uncoloured(&text(&report("Look.").await, Detail::Brief));
    let since = page.lines().find(|line| line.starts_with("  Since:       Unknown. First seen at 20")).unwrap();
    let expected = format!(
        "\
case-1  Why is r1 cut off? Look.
  Understood as: traffic to r1, reported down

FAULT  r1: interface-shutdown, medium confidence
  What failed: Traffic to r1, reported down.
{since}
  Affects:     Nothing further was established.
  Cause:       A port is shut.
               Not high confidence: a check on r6 failed (unreachable, ev-3).
  Fix:         Look.
  Status:      No change was proposed, and nothing has been retested.

Evidence (quotes are checked against the signed log; the sentences that explain them are not)
  * Gi0/3 is down
      ev-1  r1: show ports
      | Gi0/3   down      Look.

Claimed, but not verified
  ? Look.
"
    );
    assert!(page.starts_with(&expected), "{page}");
    [
        "Ruled out\n  - The other port is down: Look. (ev-2)",
        "Could not check\n  - r6: unreachable",
        "Log checkpoint: 4 records",
    ]
    .iter()
    .for_each(|part| has(&page, part));
}

#[tokio::test]
async fn outside_text_stays_text_in_every_form() {
    let report = report(HOSTILE).await;
    let terminal = uncoloured(&text(&report, Detail::Full));
    lacks(&terminal, "\x1b");
    lacks(&terminal, "\nFAULT forged");
    let page = html(&report);
    ["<script", "\x1b", "href=", "src="].iter().for_each(|part| lacks(&page, part));
    has(&page, "&lt;script&gt;");
    let page = markdown(&report, Detail::Full);
    has(&page, r"\<script\>alert(1)\</script\> \[x\](http\://example.net) \`\`\`");
    has(&page, "  - ```` Gi0/3   down      <script>");
    assert_eq!(page.matches("<script>").count(), 1);
}

#[tokio::test]
async fn a_cause_says_where_in_the_device_it_lies() {
    let mut report = report("Look.").await;
    lacks(&text(&report, Detail::Brief), "Where:");
    let cause = &mut report.causes[0];
    (cause.interface, cause.stage, cause.direction) =
        (Some("eth1".into()), Some(Stage::SourceNat), Some(Direction::Reverse));
    for page in [text(&report, Detail::Brief), markdown(&report, Detail::Brief), html(&report)] {
        has(&page, "Where: r1 eth1, source NAT stage, on the way back.");
    }
}

#[tokio::test]
async fn commands_that_fail_for_one_reason_are_one_gap() {
    let site = Site::new("");
    let case = site.outside("Why?").await;
    for (device, command) in [("r1", "show a"), ("r1", "show b"), ("r1", "clear c"), ("r2", "show a")] {
        case.run(device, command).await;
    }
    let gaps: Vec<String> = case.report().gaps.into_iter().map(|gap| gap.summary).collect();
    assert_eq!(
        gaps,
        [
            "r1: `clear c` ended as refused",
            "r1: `show a`, `show b` ended as rejected",
            "r2: `show a` ended as rejected"
        ]
    );
}
