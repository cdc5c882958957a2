//! Small jobs for small models. Each is one short prompt with examples, and the reply is one of the choices that the
//! host lists. No job decides a verdict.

mod abilities;
pub(crate) mod place;
pub(crate) mod question;
mod trial;

use linesman_core::Redacted;
use linesman_model::{ChatReply, ChatRequest, Message, Model, Stop, Turn};
pub use linesman_playbooks::Meaning;
use linesman_site::config::Job;
use serde_json::{Value, json};

pub use self::abilities::{Abilities, Checked};
pub use self::question::{Understood, understand_question};
pub use self::trial::try_jobs;
use crate::CaseError;
use crate::case::Case;
use crate::planner::calls;

/// Enough for any choice and the few words before it, unless the model thinks first.
const REPLY_TOKENS: usize = 160;

/// One job as it is put to a model.
#[derive(Clone)]
pub(crate) struct Choice {
    request: ChatRequest,
    choices: Vec<String>,
}

impl Choice {
    /// `first` names a field for a few free words, which help a small model to the right choice.
    fn new(instructions: &str, text: String, first: Option<&str>, choices: Vec<String>) -> Self {
        let free = first.map(|name| (name, json!({"type": "string"})));
        let fields = Vec::from_iter(free.into_iter().chain([("choice", json!({"type": "string", "enum": choices}))]));
        let required = Vec::from_iter(fields.iter().map(|(name, _)| *name));
        let properties = Value::from_iter(fields);
        let request = ChatRequest {
            system: instructions.to_owned(),
            messages: vec![Message::User(Redacted::composed(text))],
            schema: Some(
                json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
            ),
            schema_is_explained: true,
            temperature_zero: true,
            ..ChatRequest::default()
        };
        Self { request, choices }
    }

    /// Each is a text, the free words and the choice. They go as turns, which a small model follows best.
    fn with_examples(mut self, first: &str, examples: impl Iterator<Item = [String; 3]>) -> Self {
        let turns = examples.flat_map(|[given, words, choice]| {
            let text = format!("{{\"{first}\": {}, \"choice\": {}}}", json!(words), json!(choice));
            [Message::User(Redacted::composed(given)), Message::Assistant(Turn { text, ..Turn::default() })]
        });
        self.request.messages.splice(0..0, turns);
        self
    }

    fn request_for(&self, model: &Model) -> ChatRequest {
        let endpoint = model.endpoint();
        let may_think =
            endpoint.is_remote() || endpoint.reasoning_effort.is_some() || endpoint.max_output_tokens.is_some();
        ChatRequest { max_tokens: (!may_think).then_some(REPLY_TOKENS), ..self.request.clone() }
    }

    /// Not every server enforces a schema.
    fn chosen(&self, reply: &ChatReply) -> Option<usize> {
        let reply = reply.json().ok().filter(|_| reply.stop == Stop::End)?;
        self.choices.iter().position(|choice| reply["choice"] == **choice)
    }

    /// Asks the job's models in turn until one chooses. The case goes on if none does, and says why.
    async fn ask(&self, case: &Case, job: Job) -> Result<Option<(usize, ChatReply)>, CaseError> {
        let mut failure = None;
        for model in case.models_for(job).into_iter().filter(|_| case.is_left_to_playbooks().is_none()) {
            if self.request.holds_configuration && !model.may_see_configuration().await {
                continue;
            }
            match calls::call(case, job.as_str(), model, &self.request_for(model), 0).await? {
                Some(Ok(reply)) if let Some(index) = self.chosen(&reply) => {
                    case.state().work.model = Some(model.name().to_owned());
                    return Ok(Some((index, reply)));
                }
                Some(Ok(_)) => failure = Some(format!("{} gave none of the choices", model.name())),
                Some(Err(error)) => failure = Some(error.to_string()),
                None => break,
            }
        }
        if let Some(why) = failure {
            case.note(format!("No model could help: {why}.")).await?;
        }
        Ok(None)
    }
}
