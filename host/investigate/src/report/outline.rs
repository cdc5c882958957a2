//! What a report says and in which order, whatever its form. Every string here is untrusted plain text.

use linesman_core::change::ProposedChange;
use linesman_core::report::{
    AnswerTable, CaseStatus, Cause, Exchange, Finding, FindingKind, FirstVerdict, Gap, Hypothesis, HypothesisStatus,
    Moment,
};
use linesman_core::text::{aligned, counted, shorten};
use linesman_core::{Report, StateKind, Verdict};
use serde::Serialize;

use super::ticket::{Entry, are_ends_of_one, in_utc, ticket};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What the verdict rests on.
    Brief,
    /// Every finding, the timeline, the scope and the checks too.
    Full,
}

#[derive(Debug, Serialize)]
pub(super) struct Outline {
    pub id: String,
    pub question: String,
    pub understood: Option<String>,
    pub verdict: Verdict,
    pub headlines: Vec<Headline>,
    pub ticket: Vec<Entry>,
    /// The lines of a table, in columns.
    pub table: Vec<String>,
    pub notes: Vec<String>,
    pub sections: Vec<Section>,
    pub account: String,
    pub checkpoint: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Headline {
    pub label: String,
    pub title: String,
    pub lines: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Section {
    pub title: &'static str,
    pub remark: Option<&'static str>,
    pub items: Vec<Item>,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Item {
    pub mark: Mark,
    pub text: String,
    /// Where it comes from, or what to do about it.
    pub source: Option<String>,
    /// Literal text of a record.
    pub quotes: Vec<String>,
    /// What the verifier computed or objected.
    pub finding: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    #[default]
    Plain,
    Verified,
    Unverified,
}

impl Outline {
    pub fn of(report: &Report, detail: Detail) -> Self {
        let mut sections = Vec::new();
        let mut add = |title, remark, brief_limit: usize, mut items: Vec<Item>| {
            if detail == Detail::Brief && items.len() > brief_limit {
                let more = items.split_off(brief_limit).len();
                let text = format!("and {more} more: linesman case report {} --full", report.id);
                items.extend((brief_limit > 0).then(|| plain(text)));
            }
            sections.extend((!items.is_empty()).then_some(Section { title, remark, items }));
        };
        let ((key, other), ticket) = (split_findings(report), ticket(report));
        let findings = |list: &[&Finding]| list.iter().map(|finding| finding_item(finding, detail)).collect();
        let unverified: Vec<&Finding> = report.findings.iter().filter(|finding| !finding.is_verified()).collect();
        let hypotheses = |statuses: &[HypothesisStatus]| {
            let chosen = report.hypotheses.iter().filter(|hypothesis| statuses.contains(&hypothesis.status));
            chosen.map(|hypothesis| hypothesis_item(report, hypothesis)).collect()
        };
        let lines = |lines: &[String]| lines.iter().cloned().map(plain).collect();

        add(
            "Evidence",
            Some("quotes are checked against the signed log; the sentences that explain them are not"),
            if report.table.is_some() { 0 } else { 6 },
            findings(&key),
        );
        let pointed = Vec::from_iter(report.findings.iter().filter(|finding| report.pointed.contains(&finding.id)));
        add(
            "The model points at",
            Some("the line is checked; that it matters is the model's guess"),
            4,
            findings(&pointed),
        );
        add("The playbooks first said", None, 4, report.overturned().map(first_items).unwrap_or_default());
        add("Timeline", None, 12, timeline(report, &key, detail));
        add("Claimed, but not verified", None, 4, findings(&unverified));
        add(
            "Sources that disagree",
            None,
            4,
            report.disagreements.iter().map(|found| plain(found.summary.clone())).collect(),
        );
        add("Ruled out", None, 5, hypotheses(&[HypothesisStatus::Contradicted]));
        add("Not settled", None, 4, hypotheses(&[HypothesisStatus::Open, HypothesisStatus::Uncheckable]));
        add("Could not check", None, 6, report.gaps.iter().map(gap_item).collect());
        add("Examined", None, if report.verdict == Verdict::Healthy { 8 } else { 0 }, lines(&report.examined));
        add("The planner's account", Some("not verified"), 1, lines(report.explanation.as_slice()));
        add(
            "Proposed changes",
            Some("none is sent until a person approves it"),
            3,
            report.changes.iter().map(change_item).collect(),
        );
        add("Next step", None, 1, if ticket.is_empty() { lines(report.next_step.as_slice()) } else { Vec::new() });
        add("All that is affected", Some("by the tables; not probed"), 0, lines(&report.affects));
        add("To ask again", None, 1, report.table.iter().map(|table| plain(table.command.clone())).collect());
        add("Supported", None, 0, hypotheses(&[HypothesisStatus::Supported]));
        add("Other findings", None, 0, findings(&other));
        add("Earlier in this case", None, 0, report.exchanges.iter().map(exchange_item).collect());
        add(
            "Scope",
            None,
            0,
            report.scope.iter().map(|entry| plain(format!("{}: {}", entry.device, entry.why))).collect(),
        );
        let checks =
            report.checks.iter().map(|c| plain(format!("{} {}: {} ({})", c.evidence, c.device, c.command, c.outcome)));
        add("Checks", None, 0, checks.collect());
        Self {
            id: report.id.to_string(),
            question: report.question.clone(),
            understood: report.understood_as.as_ref().map(|words| format!("Understood as: {words}")),
            verdict: report.verdict,
            headlines: headlines(report),
            ticket,
            table: report.table.as_ref().filter(|it| !it.rows.is_empty()).map(table_lines).unwrap_or_default(),
            notes: report.notes.clone(),
            sections,
            account: account(report),
            checkpoint: report.checkpoint.clone(),
        }
    }
}

fn table_lines(table: &AnswerTable) -> Vec<String> {
    let mut lines = aligned(&Vec::from_iter(table.headings.iter().map(|it| it.to_uppercase())), &table.rows);
    lines.extend((table.more > 0).then(|| format!("and {} more", table.more)));
    lines
}

fn first_items(first: &FirstVerdict) -> Vec<Item> {
    let cause = |it: &Cause| {
        plain(format!("{}: {}, {} confidence. {}", it.device, it.kind, it.confidence.as_str(), it.summary))
    };
    match first.verdict {
        Verdict::Fault => first.causes.iter().map(cause).collect(),
        verdict => vec![plain(format!("Their verdict was {}.", verdict.as_str()))],
    }
}

fn plain(text: String) -> Item {
    Item { text, ..Item::default() }
}

fn headlines(report: &Report) -> Vec<Headline> {
    let label = report.verdict.as_str().to_uppercase();
    let only =
        |title: &str, lines: Vec<String>| vec![Headline { label: label.clone(), title: title.to_owned(), lines }];
    match (report.verdict, report.status) {
        (Verdict::Fault, _) => {
            // The two ends of one fault are one line.
            let headline = |ends: &[Cause]| {
                let Cause { kind, confidence, .. } = &ends[0];
                let devices: Vec<&str> = ends.iter().map(|cause| cause.device.as_str()).collect();
                let title = format!("{}: {kind}, {} confidence", devices.join(" or "), confidence.as_str());
                Headline { label: label.clone(), title, lines: Vec::new() }
            };
            report.causes.chunk_by(are_ends_of_one).map(headline).collect()
        }
        (Verdict::Healthy, _) => only("no fault in what was examined", Vec::new()),
        (Verdict::Answered, _) if report.table.is_some() => {
            only("from the tables", report.answer.iter().cloned().collect())
        }
        (Verdict::Answered, _) => only("in the planner's words", report.answer.iter().cloned().collect()),
        (Verdict::Unresolved, CaseStatus::AwaitingOperator) => {
            only("the planner has a question for you", report.awaiting.iter().cloned().collect())
        }
        (Verdict::Unresolved, CaseStatus::Cancelled) => only("the case was cancelled", Vec::new()),
        (Verdict::Unresolved, status) if !status.is_finished() && report.first.is_none() => {
            only("the case has not concluded yet", Vec::new())
        }
        (Verdict::Unresolved, _) => {
            only("no cause was established, which does not mean that there is none", Vec::new())
        }
    }
}

/// The verified findings that the verdict rests on, and the rest. With no verdict, all of them matter.
fn split_findings(report: &Report) -> (Vec<&Finding>, Vec<&Finding>) {
    let cited: Vec<&String> = report.causes.iter().flat_map(|cause| &cause.findings).chain(&report.symptom).collect();
    let rank = |finding: &Finding| cited.iter().position(|id| **id == finding.id);
    let verified = report.findings.iter().filter(|finding| finding.is_verified());
    let (mut key, other): (Vec<_>, Vec<_>) =
        verified.partition(|finding| rank(finding).is_some() || report.verdict == Verdict::Unresolved);
    key.sort_by_key(|finding| rank(finding).unwrap_or(usize::MAX));
    (key, other)
}

fn finding_item(finding: &Finding, detail: Detail) -> Item {
    let width = if detail == Detail::Brief { 200 } else { 2000 };
    let source = match finding.source() {
        Some(check) => {
            let tense = match (check.state, &check.source) {
                _ if check.captured_at().is_some() => " (captured)".to_owned(),
                (StateKind::Current, None) => String::new(),
                (StateKind::Intended, None) => " (configured)".to_owned(),
                (_, None) => " (past)".to_owned(),
                (StateKind::Current, Some(source)) => format!(" (by {source})"),
                (StateKind::Historical | StateKind::Aggregated, Some(source)) => format!(" (past, from {source})"),
                (StateKind::Intended, Some(source)) => format!(" (intended, from {source})"),
                (StateKind::Guidance, Some(_)) => " (guidance)".to_owned(),
            };
            format!("{}  {}: {}{tense}", finding.evidence, check.device, check.command)
        }
        None => finding.evidence.clone(),
    };
    let text = if detail == Detail::Full {
        format!("{} {}", finding.id, finding.statement)
    } else {
        finding.statement.clone()
    };
    Item {
        mark: if finding.is_verified() { Mark::Verified } else { Mark::Unverified },
        text,
        source: Some(source),
        quotes: finding.excerpt.iter().map(|line| shorten(line, width).into_owned()).collect(),
        finding: match (finding.kind, &finding.computed) {
            (FindingKind::Absent, Some(computed)) => Some(format!("An absence: {computed}")),
            (_, computed) => computed.clone().or_else(|| finding.doubt.clone()),
        },
    }
}

fn hypothesis_item(report: &Report, hypothesis: &Hypothesis) -> Item {
    let cited = match hypothesis.status {
        HypothesisStatus::Contradicted => &hypothesis.conflicting,
        _ => &hypothesis.supporting,
    };
    let cited = report.findings.iter().filter(|finding| cited.contains(&finding.id));
    let mut evidence: Vec<&str> = cited.map(|finding| finding.evidence.as_str()).collect();
    evidence.sort_by_key(|id| (id.len(), *id));
    evidence.dedup();
    let more = if evidence.len() > 4 { ", …" } else { "" };
    evidence.truncate(4);
    let mut text = hypothesis.statement.trim_end_matches('.').to_owned();
    if let Some(why) = &hypothesis.why {
        text += &format!(": {why}");
    }
    if !evidence.is_empty() {
        text += &format!(" ({}{more})", evidence.join(", "));
    }
    let source = (!hypothesis.missing.is_empty()).then(|| format!("missing: {}", hypothesis.missing.join("; ")));
    Item { text, source, ..Item::default() }
}

fn gap_item(gap: &Gap) -> Item {
    let evidence = gap.evidence.map(|evidence| format!(" [{evidence}]")).unwrap_or_default();
    let open = gap.hypothesis.as_ref().map(|id| format!("; this leaves {id} open")).unwrap_or_default();
    Item { text: format!("{}{evidence}{open}", gap.summary), source: gap.remedy.clone(), ..Item::default() }
}

fn change_item(change: &ProposedChange) -> Item {
    let ProposedChange { id, device, operation, status, lines, .. } = change;
    let source = Some(format!("Its status is {status}. In full: linesman change show {id}"));
    Item { text: format!("{id} on {device}: {operation}"), source, quotes: lines.clone(), ..Item::default() }
}

fn exchange_item(exchange: &Exchange) -> Item {
    plain(match exchange {
        Exchange::Answer { question, answer } => format!("Asked: {question} The operator answered: {answer}"),
        Exchange::FollowUp { question, after } => format!("{after} The operator then asked: {question}"),
    })
}

/// In brief, only a story of two or more past events that the verdict rests on, and how it ends.
fn timeline(report: &Report, key: &[&Finding], detail: Detail) -> Vec<Item> {
    let is_shown = |moment: &&Moment| detail == Detail::Full || key.iter().any(|finding| finding.id == moment.finding);
    let mut moments = Vec::from_iter(report.timeline.iter().filter(is_shown));
    let (fewest, present_shown) = if detail == Detail::Full { (1, usize::MAX) } else { (2, 2) };
    if moments.iter().filter(|moment| moment.state != StateKind::Current).count() < fewest {
        return Vec::new();
    }
    let mut present = 0..present_shown;
    moments.retain(|moment| moment.state != StateKind::Current || present.next().is_some());
    moments.into_iter().filter_map(|moment| moment_item(report, moment)).collect()
}

fn moment_item(report: &Report, moment: &Moment) -> Option<Item> {
    let finding = report.findings.iter().find(|finding| finding.id == moment.finding)?;
    let at = moment.at.map_or("undated".to_owned(), in_utc);
    let place = if finding.statement.contains(&moment.device) { String::new() } else { format!("{}: ", moment.device) };
    let text = format!("{at}  {place}{} ({})", finding.statement, finding.evidence);
    Some(Item { text, source: moment.doubt.clone(), ..Item::default() })
}

fn account(report: &Report) -> String {
    let usage = &report.usage;
    let planner = match (report.planner.as_str(), &report.model) {
        ("model", Some(model)) if report.first.is_some() => format!("playbooks, and then the model {model}"),
        ("playbooks", Some(model)) => format!("playbooks, helped by the model {model}"),
        ("model", Some(model)) => format!("the model {model}"),
        ("playbooks-fallback", _) => "playbooks, as the fallback for a model".to_owned(),
        ("outside", _) => "an outside planner".to_owned(),
        (planner, _) => planner.to_owned(),
    };
    let (checks, devices) = (counted(report.checks.len(), "check"), counted(usage.devices as usize, "device"));
    let mut account = format!("Planned by {planner}: {checks} on {devices} in {:.1} s", usage.time_ms as f64 / 1000.0);
    if usage.model_calls > 0 {
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        account += &format!(", {}, {tokens} tokens", counted(usage.model_calls as usize, "model call"));
    }
    if usage.cost > 0.0 {
        account += &format!(", cost {:.4}", usage.cost);
    }
    account.extend(report.window.map(|window| format!(", about the time {window}")));
    account + "."
}
