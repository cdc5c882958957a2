//! Two small jobs for the classifier model. It sees one reply and nothing else of the case, and decides nothing:
//! its opinion changes no outcome, and its passages are kept only if the stored text holds them.

use linesman_core::text::{one_line, shorten};
use linesman_core::{Check, Redacted};
use linesman_model::{ChatReply, ChatRequest, Message, Model, Role, Stop};
use serde_json::{Value, json};

use super::calls;
use crate::case::Case;
use crate::context::{untrusted, view};
use crate::{CaseError, Harness};

const MOST_ANCHORS: usize = 5;
const LONGEST_ANCHOR: usize = 240;

/// Public, so that a model can be scored on the very prompts that cases use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aide {
    /// Says whether an `unclear` reply is a rejection.
    Judge,
    /// Picks short passages that stand for a long reply.
    Anchors,
}

impl Aide {
    pub fn request(self, harness: &Harness, model: &Model, command: &str, text: &str) -> ChatRequest {
        let (system, field, schema) = match self {
            Self::Judge => {
                (&harness.prompts.judge, "reply", json!({"type": "string", "enum": ["unsure", "rejected", "answered"]}))
            }
            Self::Anchors => {
                (&harness.prompts.anchors, "passages", json!({"type": "array", "items": {"type": "string"}}))
            }
        };
        let (shown, _) = view::relevant(text, &[], (model.prompt_tokens() / 2).min(8000));
        ChatRequest {
            system: system.clone(),
            messages: vec![Message::User(Redacted::composed(format!(
                "Command: {}\n{}",
                one_line(&shorten(command, 200)),
                untrusted(&shown)
            )))],
            schema: Some(
                json!({"type": "object", "properties": {field: schema}, "required": [field], "additionalProperties": false}),
            ),
            ..ChatRequest::default()
        }
    }

    /// Whether the judge took the reply for a rejection, if it said.
    pub fn opinion(reply: &ChatReply) -> Option<bool> {
        match reply.json().ok()?["reply"].as_str()? {
            "rejected" => Some(true),
            "answered" => Some(false),
            _ => None,
        }
    }

    /// The passages that `text` holds exactly, and how many others were dropped.
    pub fn passages(reply: &ChatReply, text: &str) -> (Vec<String>, usize) {
        let reply = reply.json().unwrap_or_default();
        let picked = reply["passages"].as_array().map_or(&[][..], Vec::as_slice);
        let passages = picked.iter().filter_map(Value::as_str).map(str::trim).take(4 * MOST_ANCHORS);
        let literal =
            passages.filter(|passage| (1..=LONGEST_ANCHOR).contains(&passage.len()) && text.contains(passage));
        let kept: Vec<String> = literal.take(MOST_ANCHORS).map(str::to_owned).collect();
        let dropped = picked.len() - kept.len();
        (kept, dropped)
    }

    /// The first whole reply of the role's models. The case goes on without one.
    async fn ask(self, case: &Case, check: &Check) -> Result<Option<ChatReply>, CaseError> {
        let holds_configuration = case.state().check(check.evidence).is_some_and(|check| check.configuration);
        let models = case.shared.models.for_role(Role::Classifier).iter();
        for model in models {
            if holds_configuration && !model.may_see_configuration().await {
                continue;
            }
            let request = ChatRequest {
                holds_configuration,
                ..self.request(&case.harness, model, &check.command, &check.output)
            };
            match calls::call(case, "classifier", model, &request, 0).await? {
                Some(Ok(reply)) if reply.stop == Stop::End => return Ok(Some(reply)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// A labelled opinion of an `unclear` reply, if the site asks for one.
pub(crate) async fn judge(case: &Case, check: &Check) -> Result<Option<&'static str>, CaseError> {
    let reply = if case.shared.settings.judge_unclear { Aide::Judge.ask(case, check).await? } else { None };
    let opinion = reply.as_ref().and_then(Aide::opinion).map(|rejected| match rejected {
        true => "a model judged it a rejection of the command",
        false => "a model judged it an answer, which a person must confirm",
    });
    case.state().work.opinions.extend(opinion.map(|opinion| (check.evidence, opinion.to_owned())));
    Ok(opinion)
}

/// Short passages that stand for a long reply, if the site asks for them.
pub(crate) async fn anchors(case: &Case, check: &Check) -> Result<Vec<String>, CaseError> {
    let reply = if case.shared.settings.anchors { Aide::Anchors.ask(case, check).await? } else { None };
    Ok(reply.map(|reply| Aide::passages(&reply, &check.output).0).unwrap_or_default())
}
