//! The job of saying what a question means, when the parser could not.

use linesman_core::Inventory;
use linesman_core::text::one_line;
use linesman_model::{ChatReply, Model, ModelError, Priority};
use linesman_playbooks::{Meaning, Readings, is_unclear, understand};
use linesman_site::config::Job;

use super::Choice;
use crate::case::Case;
use crate::case::stored::Round;
use crate::understanding::{Understanding, plain_in, symptom_of};
use crate::{CaseError, Harness};

/// A longer text is a pasted ticket or log, which no one reading stands for.
const LONGEST_QUESTION: usize = 600;

pub(super) struct Question {
    pub readings: Readings,
    pub choice: Choice,
}

impl Question {
    pub fn new(harness: &Harness, text: &str, beside: &[String], inventory: &Inventory) -> Option<Self> {
        let readings = (text.chars().count() <= LONGEST_QUESTION).then(|| Readings::of(text, beside, inventory))?;
        let choices = readings.choices.iter().map(|(words, _)| words.clone()).collect();
        let text = one_line(&readings.question).replace("<|", "‹|");
        let examples = harness.prompts.question_examples.iter().cloned();
        let choice =
            Choice::new(&harness.prompts.question, text, Some("english"), choices).with_examples("english", examples);
        Some(Self { choice, readings })
    }

    pub fn meaning(&self, index: usize, reply: &ChatReply, inventory: &Inventory) -> Option<Meaning> {
        self.readings.checked(index, reply.json().ok()?["english"].as_str()?, inventory)
    }
}

/// Returns whether the case now has another symptom, which the playbooks have yet to take up.
pub(crate) async fn reread(case: &Case) -> Result<bool, CaseError> {
    let question = {
        let state = case.state();
        let beside = if state.questions() == 1 { &state.devices[..] } else { &[] };
        Question::new(&case.harness, state.goal(), beside, case.inventory())
    };
    let Some(question) = question else { return Ok(false) };
    let Some((index, reply)) = question.choice.ask(case, Job::Question).await? else { return Ok(false) };
    let (symptom, plain) = match question.meaning(index, &reply, case.inventory()) {
        Some(Meaning::Symptom(symptom)) => (symptom, None),
        Some(Meaning::Plain(plain)) => (symptom_of(&plain, case.inventory()), Some(plain)),
        None => return Ok(false),
    };
    {
        let work = &mut case.state().work;
        if plain.is_none() && work.round.understanding.symptom.as_ref() == Some(&symptom) {
            return Ok(false);
        }
        let understanding = Understanding { read_by: work.model.clone(), ..Understanding::given(symptom) };
        let Round { usage_before, after, probes, first_verdict, .. } = std::mem::take(&mut work.round);
        work.round = Round { usage_before, after, probes, first_verdict, understanding, plain, ..Round::default() };
        work.findings.clear();
        work.hypotheses.clear();
    }
    case.name_symptom().await?;
    Ok(true)
}

/// What the parser makes of a question, and what a case would go by.
#[derive(Debug, Clone)]
pub struct Understood {
    pub by_parser: Option<Meaning>,
    pub meaning: Option<Meaning>,
    /// Absent if the model was not needed.
    pub reply: Option<ChatReply>,
}

/// Reads a question as a case does, with no devices. For scoring.
pub async fn understand_question(
    harness: &Harness,
    model: Option<&Model>,
    text: &str,
    inventory: &Inventory,
) -> Result<Understood, ModelError> {
    let plain = plain_in(text, inventory).map(Meaning::Plain);
    let by_parser = plain.or_else(|| understand(text, &[], inventory).ok().map(Meaning::Symptom));
    let is_needed = by_parser.as_ref().is_none_or(|meaning| matches!(meaning, Meaning::Symptom(it) if is_unclear(it)));
    let Some((model, question)) = model.filter(|_| is_needed).zip(Question::new(harness, text, &[], inventory)) else {
        return Ok(Understood { meaning: by_parser.clone(), by_parser, reply: None });
    };
    let reply = model.chat(&question.choice.request_for(model), Priority::Person).await?;
    let read = question.choice.chosen(&reply).and_then(|index| question.meaning(index, &reply, inventory));
    Ok(Understood { meaning: read.or_else(|| by_parser.clone()), by_parser, reply: Some(reply) })
}
