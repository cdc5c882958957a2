//! The tools that record findings and weigh hypotheses.

use linesman_core::report::{Hypothesis, HypothesisStatus};
use linesman_core::text::shorten;
use linesman_core::{Claim, EvidenceId, FaultKind, Halt, Quote};
use linesman_playbooks::Observation;

use super::Part;
use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use crate::case::Case;
use crate::case::findings::{Proposal, Recorded};
use crate::case::state::State;
use crate::case::stored::Theory;
use crate::context::{facts, untrusted};
use crate::lock::lock;
use crate::verify::tense::Tense;
use crate::verify::{Extent, with_its_padding};

const MOST_FINDINGS: usize = 2000;
const MOST_HYPOTHESES: usize = 100;

fn bad(why: impl Into<String>) -> Refusal {
    Refusal::Told("bad arguments", why.into())
}

pub(super) fn record_finding(call: &Call) -> Answer {
    let Call { case, seat, arguments, .. } = call;
    let proposal = match arguments.get("statement") {
        statement if let Some(id) = arguments.get("row") => {
            let row = call.row(id)?;
            let statement = statement.map_or(row.statement.clone(), str::to_owned);
            Some(Proposal { statement, attribute: arguments.prose("attribute"), ..row })
        }
        None if arguments.get("withdraw").is_none() => {
            return Err(bad("`statement` is missing: say the fact in one sentence"));
        }
        statement => statement.map(|statement| proposal(call, statement)).transpose()?,
    };
    let mut said = Said::default();
    if let Some(id) = arguments.get("withdraw") {
        let is_own =
            seat.part != Part::Worker || lock(&seat.work).findings.iter().any(|own| own.eq_ignore_ascii_case(id));
        let mut state = case.state();
        let is_playbooks =
            state.work.round.first.as_ref().zip(state.finding(id)).is_some_and(|(first, it)| first.found(it));
        let gone = (is_own && !is_playbooks).then(|| state.withdraw(id)).flatten();
        said.text = format!("{} is withdrawn. ", gone.ok_or_else(|| bad("`withdraw` names no finding of yours"))?.id);
    }
    let Some(proposal) = proposal else { return Ok(said) };
    if case.state().work.findings.len() >= MOST_FINDINGS {
        return Err(case.stop(format!("it recorded {MOST_FINDINGS} findings")).into());
    }
    let Recorded { finding, nearest, is_new } = case.record(proposal);
    lock(&seat.work).findings.push(finding.id.clone());
    let again = if is_new { "" } else { " (as already recorded)" };
    match &finding.doubt {
        None => {
            said.text += &format!("{}: verified{again}.", finding.id);
            said.text.extend(finding.computed.iter().map(|computed| format!(" Computed: {computed}.")));
            let disagreements = case.state().disagreements(case.inventory());
            let rivals = disagreements.iter().filter(|found| found.findings[1] == finding.id);
            said.text.extend(rivals.map(|found| format!(" It disagrees with {}; both stand.", found.findings[0])));
        }
        Some(doubt) => {
            said.text += &format!("{}: unverified{again}: {doubt}.", finding.id);
            said.text.extend(nearest.map(|line| format!(" The nearest line is:\n{}", untrusted(&line))));
            said.failure = Some("unverified".into());
        }
    }
    Ok(said)
}

fn proposal(call: &Call, statement: &str) -> Result<Proposal, Refusal> {
    let arguments = &call.arguments;
    let cited: Vec<EvidenceId> =
        arguments.words("evidence")?.iter().map(|id| id.parse()).collect::<Result<_, _>>().unwrap_or_default();
    // The verifier's answers would otherwise let a planner read by guessing.
    let known = |id: &&EvidenceId| call.case.state().check(**id).is_some();
    if let Some(barred) = cited.iter().filter(known).find(|&&id| !call.may_read(id)) {
        return Err(Refusal::Told("barred evidence", format!("{barred} is not open to you, so you cannot cite it")));
    }
    let [quote, subject, value] = ["quote", "subject", "value"].map(|name| arguments.text(name).to_owned());
    let quote = Quote { evidence: cited.first().copied().unwrap_or(EvidenceId(0)), quote, subject, value };
    let is_from_source = |&id: &EvidenceId| call.case.state().check(id).is_some_and(|check| check.source.is_some());
    let tense = tense_in(arguments.text("tense"), cited.iter().any(is_from_source));
    let mut extent = Extent::default();
    let claim = match (arguments.text("kind"), &cited[..]) {
        ("absent", [_, ..]) => {
            extent = Extent { devices: covered(call, &cited)?, vrfs: arguments.words("vrfs")? };
            Ok(Claim::Absent { evidence: cited, subject: quote.subject })
        }
        ("delta", [_]) => {
            let state = call.case.state();
            let first = state
                .finding(arguments.text("since"))
                .filter(|first| first.sources.iter().all(|it| call.seat.may_read(it)));
            let (first, check) = first
                .and_then(|first| Some((first, first.source()?)))
                .ok_or_else(|| bad("a delta needs `since`, the id of the finding that holds the first reading"))?;
            let (subject, value) = (first.subject.clone(), first.value.clone());
            Ok(Claim::Delta {
                before: Quote { evidence: check.evidence, quote: first.quote.clone(), subject, value },
                after: quote,
            })
        }
        (_, [_]) => Ok(as_it_stands(call.case, quote)),
        _ => Err((arguments.text("evidence").to_owned(), quote)),
    };
    Ok(Proposal { statement: statement.to_owned(), claim, attribute: arguments.prose("attribute"), extent, tense })
}

/// A true quote may leave out padding, or be of a row as `collect` showed it.
fn as_it_stands(case: &Case, quote: Quote) -> Claim {
    let holds =
        |claim: &Claim| case.would_verify(Observation { statement: String::new(), claim: claim.clone() }.into());
    let literal = Claim::Quoted(quote.clone());
    if holds(&literal) || case.state().check(quote.evidence).is_none() {
        return literal;
    }
    let text = case.text_of(quote.evidence).unwrap_or_default();
    let padded =
        with_its_padding(&quote.quote, &text).map(|line| Claim::Quoted(Quote { quote: line.into(), ..quote.clone() }));
    padded.filter(holds).or_else(|| Some(case.observe_quoted(&quote)?.claim)).unwrap_or(literal)
}

impl Call<'_> {
    fn row(&self, id: &str) -> Result<Proposal, Refusal> {
        let unknown = || bad(format!("{:?} is no row that you were shown; ids look like R1", shorten(id, 40)));
        let shown = self.case.shown_row(id).filter(|shown| self.may_read(shown.evidence)).ok_or_else(unknown)?;
        let is_from_source = self.case.state().check(shown.evidence).is_some_and(|check| check.source.is_some());
        let row = Proposal::from(self.case.observe_shown(&shown).ok_or_else(unknown)?);
        Ok(Proposal { tense: tense_in(self.arguments.text("tense"), is_from_source), ..row })
    }

    /// The ids of findings, where each row that is named in their place is recorded as one.
    pub(super) fn findings(&self, ids: Vec<String>) -> Result<Vec<String>, Refusal> {
        let finding = |id: String| match id.starts_with(['R', 'r']) {
            true => Ok(self.case.record(self.row(&id)?).finding.id),
            false => Ok(id),
        };
        ids.into_iter().map(finding).collect()
    }
}

fn tense_in(word: &str, is_from_source: bool) -> Option<Tense> {
    match word {
        "past" => Some(Tense::Past),
        "intended" => Some(Tense::Intended),
        // A graph or a log is easily taken for the present, so a planner must say that it knows better.
        word => (word == "now" || is_from_source).then_some(Tense::Now),
    }
}

/// The devices that a claim of absence speaks for. Unless the planner names them, these are the ones it cites and any
/// that failed to answer the same command: a device that could not be asked cannot be passed over in silence.
fn covered(call: &Call, cited: &[EvidenceId]) -> Result<Vec<String>, Refusal> {
    let named = call.case.inventory().select(&call.arguments.words("devices")?).map_err(Halt::from)?;
    if !named.is_empty() {
        return Ok(named.iter().map(|device| device.name.clone()).collect());
    }
    let state = call.case.state();
    let commands: Vec<&String> = cited.iter().filter_map(|&id| Some(&state.check(id)?.command)).collect();
    let asked = state.checks.iter().filter(|check| commands.contains(&&check.command));
    let silent = state
        .failed_checks(None)
        .into_iter()
        .filter(|check| check.source.is_none() && crate::report::no_session(check.outcome));
    let mut devices: Vec<String> =
        asked.chain(silent).map(|check| check.device.clone()).filter(|name| call.seat.may_ask(name)).collect();
    devices.sort();
    devices.dedup();
    Ok(devices)
}

pub(super) fn update_hypothesis(call: &Call) -> Answer {
    let arguments = &call.arguments;
    let device = arguments.get("device").map(|name| call.node(name)).transpose()?;
    let kind = arguments
        .get("kind")
        .map(|word| FaultKind::from_word(word).ok_or_else(|| bad("`kind` must be one of conclude's kinds")));
    let cause = device.zip(kind.transpose()?);
    let (supporting, conflicting) =
        (call.findings(arguments.words("supporting")?)?, call.findings(arguments.words("conflicting")?)?);
    let mut state = call.case.state();
    let statement = arguments.prose("statement");
    // Renaming a rejected idea does not make it new.
    let is_same = |theory: &Theory| {
        let words = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        (cause.is_some() && theory.cause == cause)
            || statement.as_deref().map(words) == Some(words(&theory.hypothesis.statement))
    };
    let known = state.hypotheses().position(|known| known.id.eq_ignore_ascii_case(arguments.text("id").trim()));
    let known = known.or_else(|| state.work.hypotheses.iter().position(is_same));
    let mut theory = match (known, &statement) {
        (Some(place), _) => state.work.hypotheses[place].clone(),
        (None, _) if state.work.hypotheses.len() >= MOST_HYPOTHESES => {
            return Err(bad(format!("a case may have {MOST_HYPOTHESES} hypotheses; settle those")));
        }
        (None, Some(statement)) => Theory::open(state.work.hypotheses.len(), statement.clone()),
        (None, None) => return Err(bad("give the `id` of a hypothesis, or a `statement` for a new one")),
    };
    theory.cause = theory.cause.or(cause);
    let hypothesis = &mut theory.hypothesis;
    add_findings(&state, &supporting, &mut hypothesis.supporting)?;
    add_findings(&state, &conflicting, &mut hypothesis.conflicting)?;
    let status = serde_json::from_value(arguments.text("status").into()).unwrap_or(hypothesis.status);
    if !arguments.texts("missing").is_empty() || status != hypothesis.status {
        hypothesis.missing = arguments.texts("missing");
    }
    hypothesis.why = arguments.prose("why").or(hypothesis.why.take().filter(|_| status == hypothesis.status));
    hypothesis.status = status;
    require_grounds(&state, hypothesis, theory.rejected_at)?;
    let rejected_at = theory.rejected_at.or(state.latest_evidence());
    theory.rejected_at = rejected_at.filter(|_| status == HypothesisStatus::Contradicted);
    let text = facts::hypothesis_line(&theory.hypothesis, true);
    match known {
        Some(place) => state.work.hypotheses[place] = theory,
        None => state.work.hypotheses.push(theory),
    }
    Ok(format!("{text}.").into())
}

fn add_findings(state: &State, ids: &[String], to: &mut Vec<String>) -> Result<(), Refusal> {
    for id in ids {
        let finding = state.finding(id).filter(|finding| finding.is_verified());
        let finding =
            finding.ok_or_else(|| bad(format!("{:?} is not a verified finding; ids look like F1", shorten(id, 40))))?;
        if !to.contains(&finding.id) {
            to.push(finding.id.clone());
        }
    }
    Ok(())
}

fn require_grounds(state: &State, hypothesis: &Hypothesis, rejected_at: Option<EvidenceId>) -> Result<(), Refusal> {
    let Hypothesis { id, status, supporting, conflicting, missing, .. } = hypothesis;
    let has_news = || {
        state
            .verified(supporting)
            .filter_map(|finding| finding.source())
            .any(|check| Some(check.evidence) > rejected_at)
    };
    let why = match status {
        HypothesisStatus::Contradicted if conflicting.is_empty() => {
            "contradicted needs a verified finding in `conflicting`".into()
        }
        HypothesisStatus::Contradicted => return Ok(()),
        _ if rejected_at.is_some() && !has_news() => {
            format!("{id} was rejected, and returns only with a supporting finding from a check made since")
        }
        HypothesisStatus::Supported if supporting.is_empty() => {
            "supported needs a verified finding in `supporting`".into()
        }
        HypothesisStatus::Uncheckable if missing.is_empty() => "uncheckable needs `missing`: what cannot be had".into(),
        _ => return Ok(()),
    };
    Err(Refusal::Told("no grounds", why))
}
