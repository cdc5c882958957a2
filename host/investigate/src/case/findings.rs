//! Recording what a planner claims, with the verifier's answer beside it.

use linesman_core::report::{CheckSummary, Disagreement, Finding, FindingKind, FindingStatus, HypothesisStatus};
use linesman_core::text::shorten;
use linesman_core::token::Term;
use linesman_core::{Claim, EvidenceId, Inventory, Quote, StateKind};
use linesman_playbooks::Observation;

use super::Case;
use super::state::State;
use crate::verify::tense::{self, Tense};
use crate::verify::{self, Doubt, Extent, Proof, Source};

/// Bounds what one finding adds to the stored state. The verifier sees the whole quote first.
const KEPT_BYTES: usize = 4000;

/// A finding as a planner proposes it.
#[derive(Debug)]
pub(crate) struct Proposal {
    pub statement: String,
    /// The error is a quote whose citation is not an evidence id, with that citation as it was written.
    pub claim: Result<Claim, (String, Quote)>,
    pub attribute: Option<String>,
    pub extent: Extent,
    /// Absent: the time that its evidence speaks of.
    pub tense: Option<Tense>,
}

impl From<Observation> for Proposal {
    fn from(Observation { statement, claim }: Observation) -> Self {
        Self { statement, claim: Ok(claim), attribute: None, extent: Extent::default(), tense: None }
    }
}

pub(crate) struct Recorded {
    pub finding: Finding,
    /// A line of the reply that may be what was meant. Untrusted.
    pub nearest: Option<String>,
    pub is_new: bool,
}

impl Case {
    /// An unverified finding is kept too, and reported as such.
    pub fn record(&self, proposal: Proposal) -> Recorded {
        let (mut finding, nearest) = self.weigh(proposal);
        let mut state = self.state();
        let same = |known: &&Finding| {
            let attribute = finding.attribute.as_ref().and(known.attribute.clone());
            Finding { id: String::new(), attribute, ..(*known).clone() } == finding
        };
        if let Some(known) = state.work.findings.iter().filter(|known| known.statement == finding.statement).find(same)
        {
            return Recorded { finding: known.clone(), nearest, is_new: false };
        }
        state.work.findings_made += 1;
        finding.id = format!("F{}", state.work.findings_made);
        state.work.findings.push(finding.clone());
        Recorded { finding, nearest, is_new: true }
    }

    /// Verifies observations and records them. Returns their finding ids, in order.
    pub fn record_all(&self, observations: Vec<Observation>) -> Vec<String> {
        observations.into_iter().map(|observation| self.record(observation.into()).finding.id).collect()
    }

    pub fn would_verify(&self, proposal: Proposal) -> bool {
        self.weigh(proposal).0.is_verified()
    }

    fn weigh(&self, proposal: Proposal) -> (Finding, Option<String>) {
        let Proposal { statement, claim, attribute, extent, tense } = proposal;
        let absent = |subject: &str| Quote {
            evidence: EvidenceId(0),
            quote: String::new(),
            subject: subject.into(),
            value: "absent".into(),
        };
        let (kind, shown, cited) = match &claim {
            Ok(Claim::Quoted(quote) | Claim::Row(quote)) => (FindingKind::Quoted, quote.clone(), vec![quote.evidence]),
            Ok(Claim::Absent { evidence, subject }) => (FindingKind::Absent, absent(subject), evidence.clone()),
            Ok(Claim::Delta { before, after }) => {
                (FindingKind::Delta, after.clone(), vec![before.evidence, after.evidence])
            }
            Err((_, quote)) => (FindingKind::Quoted, quote.clone(), Vec::new()),
        };
        let sources: Vec<CheckSummary> = cited.iter().filter_map(|&id| self.state().check(id).cloned()).collect();
        let (evidence, result) = match &claim {
            Ok(claim) => (
                cited.last().map(EvidenceId::to_string).unwrap_or_default(),
                self.verify(claim, &cited, &sources, &extent, tense),
            ),
            Err((written, _)) => {
                let why = "`evidence` must be the one id that a check's result gave, of the form ev-N";
                (shorten(written, 80).into_owned(), Err(why.to_owned().into()))
            }
        };
        let kept = |text: &str| text[..text.floor_char_boundary(KEPT_BYTES)].to_owned();
        let mut finding = Finding {
            id: String::new(),
            statement: shorten(&statement, KEPT_BYTES).into_owned(),
            evidence,
            quote: kept(shown.quote.trim()),
            subject: kept(&shown.subject),
            value: kept(&shown.value),
            status: FindingStatus::Unverified,
            kind,
            doubt: None,
            computed: None,
            excerpt: Vec::new(),
            attribute,
            sources,
        };
        match result {
            Ok(proof) => {
                finding.status = FindingStatus::Verified;
                finding.computed = computed(&finding, &proof);
                finding.excerpt = proof.excerpt.iter().map(|line| kept(line)).collect();
                (finding, None)
            }
            Err(Doubt { why, nearest }) => (Finding { doubt: Some(why), ..finding }, nearest),
        }
    }

    fn verify(
        &self,
        claim: &Claim,
        cited: &[EvidenceId],
        checks: &[CheckSummary],
        extent: &Extent,
        tense: Option<Tense>,
    ) -> Result<Proof, Doubt> {
        if let Some(stranger) = cited.iter().find(|&&id| !checks.iter().any(|check| check.evidence == id)) {
            return Err(format!("{stranger} is not a check of this case").into());
        }
        for check in checks.iter().filter(|check| check.outcome.succeeded()) {
            tense::supports(check, tense)?;
            if matches!(claim, Claim::Absent { .. }) {
                tense::lists_all(check)?;
            }
        }
        let texts: Result<Vec<String>, _> = cited.iter().map(|&id| self.text_of(id)).collect();
        let texts = texts.map_err(|error| error.to_string())?;
        let sources: Vec<Source> = (checks.iter().zip(&texts))
            .map(|(CheckSummary { evidence, device, command, outcome, .. }, text)| Source {
                evidence: *evidence,
                device,
                command,
                outcome: *outcome,
                text,
            })
            .collect();
        match claim {
            Claim::Quoted(quote) => verify::quoted(quote, sources[0]),
            Claim::Row(quote) => verify::row(quote, sources[0]),
            Claim::Absent { subject, .. } => verify::absent(subject, &sources, extent),
            Claim::Delta { before, after } => verify::delta((before, sources[0]), (after, sources[1])),
        }
    }
}

fn computed(finding: &Finding, proof: &Proof) -> Option<String> {
    match (finding.kind, &finding.sources[..]) {
        (FindingKind::Absent, sources) => {
            let places: Vec<_> =
                sources.iter().map(|check| format!("`{}` on {}", check.command, check.device)).collect();
            Some(format!("{} is not in {}", finding.subject, places.join(", ")))
        }
        (FindingKind::Delta, [first, second]) => {
            let seconds = second.collected_at.duration_since(first.collected_at).as_secs_f64();
            Some(format!("rose by {} in the {seconds:.1} s since {}", proof.rise?, first.evidence))
        }
        _ => None,
    }
}

impl State {
    /// Takes a finding out of the facts, and with it whatever rested on it alone.
    pub fn withdraw(&mut self, id: &str) -> Option<Finding> {
        let place = self.work.findings.iter().position(|finding| finding.id.eq_ignore_ascii_case(id.trim()))?;
        let gone = self.work.findings.remove(place);
        for theory in &mut self.work.hypotheses {
            let hypothesis = &mut theory.hypothesis;
            hypothesis.supporting.retain(|id| *id != gone.id);
            hypothesis.conflicting.retain(|id| *id != gone.id);
            let baseless = match hypothesis.status {
                HypothesisStatus::Supported => hypothesis.supporting.is_empty(),
                HypothesisStatus::Contradicted => hypothesis.conflicting.is_empty(),
                HypothesisStatus::Open | HypothesisStatus::Uncheckable => false,
            };
            if baseless {
                hypothesis.status = HypothesisStatus::Open;
                hypothesis.why = Some(format!("{} was withdrawn", gone.id));
                theory.rejected_at = None;
            }
        }
        Some(gone)
    }

    /// Verified findings from different replies that give one attribute of one thing different values.
    /// What a log says happened does not disagree with what is so now.
    pub fn disagreements(&self, inventory: &Inventory) -> Vec<Disagreement> {
        let comparable = |finding: &&Finding| finding.is_verified() && finding.kind == FindingKind::Quoted;
        let readings: Vec<_> = (self.work.findings.iter().filter(comparable))
            .filter_map(|finding| {
                let source = finding
                    .source()
                    .filter(|source| matches!(source.state, StateKind::Current | StateKind::Intended))?;
                let node = inventory.get(&source.device).map_or(source.device.as_str(), |device| device.node());
                Some((finding, (node, Term::new(&finding.subject)?, finding.attribute.as_deref()?.to_lowercase())))
            })
            .collect();
        let mut found = Vec::new();
        for (index, (first, about)) in readings.iter().enumerate() {
            for (second, _) in readings[index + 1..].iter().filter(|(_, other)| other == about) {
                if first.evidence != second.evidence && Term::new(&first.value) != Term::new(&second.value) {
                    let (node, _, attribute) = about;
                    let says = |finding: &Finding| {
                        let source = finding.source().and_then(|check| check.source.as_ref());
                        let source = source.map(|name| format!(" ({name})")).unwrap_or_default();
                        format!("{} in {}{source}", finding.value, finding.evidence)
                    };
                    let summary =
                        format!("On {node}, {attribute} of {} is {} but {}", first.subject, says(first), says(second));
                    found.push(Disagreement { findings: [first.id.clone(), second.id.clone()], summary });
                }
            }
        }
        found
    }
}
