//! The planner that is a model. It works in passes: within one the conversation only grows, so that prefix caches
//! hold, and the next starts from the facts alone.

use linesman_core::Redacted;
use linesman_core::report::CaseStatus;
use linesman_core::text::shorten;
use linesman_model::{ChatReply, ChatRequest, ErrorKind, Message, Model, Role, Stop, ToolCall, ToolCalls, ToolResult};
use linesman_site::config::Job;

use super::{calls, steps};
use crate::case::Case;
use crate::context::{Window, facts};
use crate::lock::lock;
use crate::tools::{Part, Seat};
use crate::{CaseError, Event, tools};

/// Further calls in one reply are not run.
const CALLS_IN_A_REPLY: usize = 32;
const UNUSABLE_REPLIES_IN_A_ROW: u32 = 3;
const OVERFLOWS: u32 = 3;
const WORKER_STEPS: u32 = 10;

/// Has each of the seat's models try in turn. Returns why none could finish, unless one did or the case was stopped.
pub(crate) async fn work(case: &Case, seat: &mut Seat) -> Result<Option<String>, CaseError> {
    let role = if seat.part == Part::Worker { Role::Worker } else { Role::Planner };
    let (allowed_configuration, mut failures) = (seat.sees_configuration, Vec::new());
    let mut models = Vec::from_iter(case.shared.models.for_role(role).iter().map(|model| &**model));
    if role == Role::Planner && case.state().work.assisted {
        models = case.models_for(Job::Plan);
    }
    for model in models {
        seat.window = Window { context: model.context_tokens(), prompt: model.prompt_tokens() };
        seat.sees_configuration = allowed_configuration && model.may_see_configuration().await;
        // The playbooks' findings quote whatever they read.
        let is_handed_it = case.state().playbooks_read_configuration();
        case.state().work.configuration_was_shown |= is_handed_it && seat.sees_configuration;
        if role == Role::Planner {
            case.state().work.model = Some(model.name().to_owned());
            if let Some(why) = failures.last() {
                case.note(format!("The model {} took over: {why}.", model.name())).await?;
            }
        }
        let why = if failures.is_empty() { "the work starts or resumes" } else { "the model changed" };
        let mut conversation = Conversation::new(case, seat, model);
        match conversation.run(why).await? {
            End::Over => return Ok(None),
            End::Failed(why) => failures.push(why),
            End::Exhausted(why) if role == Role::Worker => return Ok(Some(why)),
            End::Exhausted(why) => {
                case.stop(why);
                return Ok(None);
            }
        }
    }
    Ok(Some(if failures.is_empty() { "site.toml names no model".into() } else { failures.join("; ") }))
}

/// What every request of a seat begins with: its instructions and its tools.
pub(crate) fn standing(case: &Case, seat: &Seat, style: ToolCalls) -> ChatRequest {
    let offered = tools::offer(&case.harness, &case.shared.settings, seat);
    let (system, tools) = (facts::instructions(case, seat), offered.into_iter().map(|tool| tool.spec).collect());
    match style {
        ToolCalls::Native => ChatRequest { system, tools, ..ChatRequest::default() },
        ToolCalls::Schema => ChatRequest {
            system: format!("{system}\n{}{}", case.harness.prompts.steps, tools::manual(case, seat)),
            schema: Some(steps::schema(&tools)),
            schema_is_explained: true,
            ..ChatRequest::default()
        },
    }
}

enum End {
    /// It concluded, finished or parked the case, or the host stopped it.
    Over,
    /// Another model may do better.
    Failed(String),
    /// It had its chance.
    Exhausted(String),
}

/// How a pass ended.
enum Next {
    Pass(&'static str),
    End(End),
}

struct Conversation<'a> {
    case: &'a Case,
    seat: &'a mut Seat,
    model: &'a Model,
    style: ToolCalls,
    request: ChatRequest,
    /// Tool results that the model has not seen yet.
    latest: Vec<String>,
    steps: u32,
    has_called: bool,
    /// Its last reply was prose, as if it thought that it had finished.
    has_spoken: bool,
    unusable: u32,
    overflows: u32,
}

impl<'a> Conversation<'a> {
    fn new(case: &'a Case, seat: &'a mut Seat, model: &'a Model) -> Self {
        Self {
            case,
            seat,
            model,
            style: model.tool_calls(),
            request: ChatRequest::default(),
            latest: Vec::new(),
            steps: 0,
            has_called: false,
            has_spoken: false,
            unusable: 0,
            overflows: 0,
        }
    }

    async fn run(&mut self, mut why: &'static str) -> Result<End, CaseError> {
        loop {
            self.begin_pass(why).await?;
            let (needed, room) = (self.request.estimated_tokens(), self.seat.window.prompt);
            if needed > room {
                let name = self.model.name();
                return Ok(End::Failed(format!(
                    "{name} has room for {room} tokens, and the goal, facts and tools need {needed}"
                )));
            }
            match self.pass().await? {
                Next::Pass(reason) => why = reason,
                Next::End(end) => return Ok(end),
            }
        }
    }

    async fn begin_pass(&mut self, why: &str) -> Result<(), CaseError> {
        let (case, seat) = (self.case, &*self.seat);
        let facts = facts::assemble(case, seat, &self.latest);
        let reply_room = seat.window.context - seat.window.prompt;
        self.request = ChatRequest {
            messages: vec![Message::User(Redacted::composed(facts.text))],
            max_tokens: (self.overflows > 0).then_some(reply_room.min(self.model.endpoint().output_tokens())),
            ..standing(case, seat, self.style)
        };
        let pass = {
            let work = &mut case.state().work;
            work.passes += 1;
            work.passes
        };
        case.trace(&seat.name, Event::Pass { pass, why: why.to_owned(), left_out: facts.left_out }).await
    }

    async fn pass(&mut self) -> Result<Next, CaseError> {
        let (case, knew) = (self.case, self.case.state().knowledge());
        let mut recorded = 0;
        loop {
            if tools::is_over(case, self.seat) {
                return Ok(Next::End(End::Over));
            }
            if let Some(why) = case.is_left_to_playbooks() {
                return Ok(Next::End(End::Failed(why)));
            }
            if self.seat.part == Part::Worker && self.steps >= WORKER_STEPS {
                return Ok(Next::End(End::Exhausted(format!("it used its {WORKER_STEPS} steps"))));
            }
            if recorded > 0 && self.request.estimated_tokens() > self.seat.window.full() {
                return Ok(match case.state().knowledge() > knew {
                    true => Next::Pass("the context is three quarters full"),
                    false => Next::End(End::Exhausted("a whole pass added no evidence".into())),
                });
            }
            self.mark(CaseStatus::Planning)?;
            self.request.holds_configuration =
                self.seat.sees_configuration && case.state().work.configuration_was_shown;
            let reply = match calls::call(case, &self.seat.name, self.model, &self.request, recorded).await? {
                None => return Ok(Next::End(End::Over)),
                Some(Ok(reply)) => reply,
                Some(Err(error)) => return Ok(self.after_error(error.kind, error.to_string())),
            };
            recorded = self.request.messages.len();
            self.steps += 1;
            if let Some(next) = self.take(reply).await? {
                return Ok(next);
            }
        }
    }

    fn after_error(&mut self, kind: ErrorKind, message: String) -> Next {
        match kind {
            ErrorKind::ContextOverflow { limit } if self.overflows < OVERFLOWS => {
                self.overflows += 1;
                let sent = self.request.estimated_tokens();
                let stated = limit.filter(|&limit| Window::of(limit).prompt < sent);
                self.seat.window = Window::of(stated.unwrap_or(sent).min(self.seat.window.context));
                Next::Pass("the prompt overflowed the model's context")
            }
            ErrorKind::ToolsUnsupported if self.style == ToolCalls::Native => self.use_schema_steps(),
            _ if self.has_spoken && self.has_called => Next::End(End::Exhausted("it ended without a verdict".into())),
            _ => Next::End(End::Failed(message)),
        }
    }

    fn use_schema_steps(&mut self) -> Next {
        (self.style, self.has_spoken) = (ToolCalls::Schema, false);
        Next::Pass("the model makes no tool calls, so it now takes schema-constrained steps")
    }

    /// Acts on a reply, and adds it and the answer to it to the conversation.
    async fn take(&mut self, reply: ChatReply) -> Result<Option<Next>, CaseError> {
        let (name, prompts) = (self.model.name(), &self.case.harness.prompts);
        let calls = match (&reply.stop, self.style) {
            (Stop::Refusal, _) => return Ok(Some(Next::End(End::Failed(format!("{name} declined to answer"))))),
            (Stop::ContextFull, _) => {
                let overflow = ErrorKind::ContextOverflow { limit: None };
                return Ok(Some(self.after_error(overflow, format!("{name} ran out of context"))));
            }
            (Stop::ToolCalls, ToolCalls::Native) => Ok(reply.calls.clone()),
            (Stop::End, ToolCalls::Native) if !reply.text.trim().is_empty() => return Ok(self.take_prose(&reply)),
            (Stop::End, ToolCalls::Native) => Err(prompts.no_call.clone()),
            (Stop::End, ToolCalls::Schema) => {
                steps::read(&reply).map(|call| vec![call]).map_err(|why| format!("error: {why}"))
            }
            _ => Err(prompts.cut_off.clone()),
        };
        match calls {
            Ok(calls) => {
                (self.has_called, self.has_spoken, self.unusable) = (true, false, 0);
                let answer = self.run_calls(&calls).await?;
                self.request.messages.extend([reply.message(), answer]);
            }
            Err(complaint) => {
                self.unusable += 1;
                if self.unusable >= UNUSABLE_REPLIES_IN_A_ROW {
                    let why =
                        format!("{name} gave {} replies in a row that were empty, malformed or cut off", self.unusable);
                    return Ok(Some(Next::End(End::Failed(why))));
                }
                // The trace keeps the reply. Shown again, it would only use up the context.
                self.request.messages.push(Message::User(Redacted::composed(complaint)));
            }
        }
        Ok(None)
    }

    fn take_prose(&mut self, reply: &ChatReply) -> Option<Next> {
        let prose = Some(shorten(reply.text.trim(), 2000).into_owned());
        if self.seat.part == Part::Worker && self.has_called {
            lock(&self.seat.work).summary = prose;
            return Some(Next::End(End::Over));
        }
        if self.has_called {
            self.case.state().work.round.remark = prose;
        }
        match (self.has_spoken, self.has_called) {
            (true, true) => Some(Next::End(End::Exhausted("it ended without a verdict".into()))),
            // Some servers drop the tools without a word.
            (true, false) => Some(self.use_schema_steps()),
            (false, _) => {
                self.has_spoken = true;
                self.request.messages.extend([
                    reply.message(),
                    Message::User(Redacted::composed(self.case.harness.prompts.no_call.clone())),
                ]);
                None
            }
        }
    }

    /// In order, since a later call may cite what an earlier one recorded.
    async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Message, CaseError> {
        self.mark(CaseStatus::Executing)?;
        let whole = self.seat.window.result();
        let room = (whole * 2 / calls.len().max(2)).max(200);
        let mut results = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            let (content, is_error) = if index >= CALLS_IN_A_REPLY {
                (format!("error: not run; make at most {CALLS_IN_A_REPLY} calls at once"), true)
            } else if tools::is_over(self.case, self.seat) {
                break;
            } else {
                let reply = tools::call(self.case, self.seat, &call.name, &call.arguments, room).await?;
                (reply.text, reply.failed)
            };
            results.push(ToolResult { call_id: call.id.clone(), content: Redacted::composed(content), is_error });
        }
        self.latest = results.iter().map(|result| result.content.to_string()).collect();
        Ok(match self.style {
            ToolCalls::Native => Message::ToolResults(results),
            ToolCalls::Schema => Message::User(Redacted::composed(self.latest.join("\n"))),
        })
    }

    /// Stored with the next step.
    fn mark(&self, status: CaseStatus) -> Result<(), CaseError> {
        if self.seat.part == Part::Worker { Ok(()) } else { self.case.state().advance_to(status) }
    }
}
