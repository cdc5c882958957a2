//! One model: its queue, its retries, and the way from a request to a reply.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use linesman_core::text::{one_line, shorten};
use linesman_site::config::{ModelEndpoint, ModelPolicy, Provider};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::error::{Failure, Retry};
use crate::http::Http;
use crate::queue::Queue;
use crate::receive::receive;
use crate::vigil::Watch;
use crate::wire::{self, Conversation, Parsed, Quirks, Wire};
use crate::{
    ChatReply, ChatRequest, ErrorKind, Message, ModelError, Priority, Progress, Replay, Stop, ToolCalls, Usage,
    estimate_tokens,
};

/// A service that asks for a longer wait is better replaced by a fallback.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Model {
    id: String,
    endpoint: ModelEndpoint,
    policy: ModelPolicy,
    queue: Arc<Queue>,
    pub(crate) http: Http,
    quirks: Mutex<Quirks>,
    proven_local: OnceCell<()>,
}

impl Model {
    pub(crate) fn new(id: &str, endpoint: &ModelEndpoint, policy: &ModelPolicy, queue: Arc<Queue>) -> Self {
        Self {
            id: id.to_owned(),
            endpoint: endpoint.clone(),
            policy: policy.clone(),
            queue,
            http: Http::new(endpoint),
            quirks: Mutex::default(),
            proven_local: OnceCell::new(),
        }
    }

    /// Its name in site.toml: `default` for `[model]`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its name at the provider.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    pub fn endpoint(&self) -> &ModelEndpoint {
        &self.endpoint
    }

    pub fn context_tokens(&self) -> usize {
        self.endpoint.context_tokens
    }

    /// The most that a prompt may take: the context, less the room for a reply.
    pub fn prompt_tokens(&self) -> usize {
        self.endpoint.context_tokens.saturating_sub(self.endpoint.output_tokens())
    }

    pub fn tool_calls(&self) -> ToolCalls {
        self.endpoint.tool_calls
    }

    /// False for a remote model, unless the site allows it.
    pub async fn may_see_configuration(&self) -> bool {
        self.policy.send_config_to_remote || self.is_local().await
    }

    /// An address alone does not show it, so a server that the site has not vouched for is asked until it does.
    pub async fn is_local(&self) -> bool {
        let Self { endpoint, http, .. } = self;
        let recognised = async || crate::locality::runs_its_model(http, endpoint).await.then_some(()).ok_or(());
        !endpoint.is_remote()
            && (endpoint.remote.is_some()
                || endpoint.provider == Provider::Ollama
                || self.proven_local.get_or_try_init(recognised).await.is_ok())
    }

    /// Waits its turn, however long, then calls and retries. Dropping the future cancels the call and frees its place.
    pub async fn chat(&self, request: &ChatRequest, priority: Priority) -> Result<ChatReply, ModelError> {
        self.chat_within(request, priority, Duration::MAX).await
    }

    /// [`Self::chat`], with a limit on its attempts and the pauses between them. Time in the queue is not counted.
    pub async fn chat_within(
        &self,
        request: &ChatRequest,
        priority: Priority,
        time: Duration,
    ) -> Result<ChatReply, ModelError> {
        self.chat_watched(request, priority, time, &|_| {}).await
    }

    /// [`Self::chat_within`], telling `watch` of each sign of life before the first token, and of each delta after it.
    pub async fn chat_watched(
        &self,
        request: &ChatRequest,
        priority: Priority,
        time: Duration,
        watch: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<ChatReply, ModelError> {
        if request.holds_configuration && !self.may_see_configuration().await {
            let message = "configuration is kept from remote models; model_policy.send_config_to_remote allows it";
            return Err(self.error(Failure::lasting(ErrorKind::Forbidden, message)));
        }
        // The guess is rough, so only a prompt far over is stopped here; the server judges the rest.
        if request.estimated_tokens() / 2 > self.context_tokens() {
            let message =
                format!("the prompt is far over context_tokens ({}), and was not sent", self.context_tokens());
            return Err(self.error(Failure::lasting(ErrorKind::ContextOverflow { limit: None }, message)));
        }
        self.send_within(request, priority, time, watch).await
    }

    pub(crate) async fn send(&self, request: &ChatRequest, priority: Priority) -> Result<ChatReply, ModelError> {
        self.send_within(request, priority, Duration::MAX, &|_| {}).await
    }

    async fn send_within(
        &self,
        request: &ChatRequest,
        priority: Priority,
        mut time: Duration,
        watch: Watch<'_>,
    ) -> Result<ChatReply, ModelError> {
        if !self.policy.allow_remote && !self.is_local().await {
            let message =
                "it may be a gateway, and model_policy.allow_remote is false; if it runs the model, set remote = false";
            return Err(self.error(Failure::lasting(ErrorKind::Forbidden, message)));
        }
        let conversation = Conversation::new(&self.endpoint, request).map_err(|failure| self.error(failure))?;
        let (began, mut attempts, mut retries, mut loading) = (Instant::now(), 0, 0, Duration::ZERO);
        loop {
            let slot = self.queue.enter(priority).await;
            let (waited, quirks) = (began.elapsed(), self.quirks());
            attempts += 1;
            let late = |_| Err(Failure::lasting(ErrorKind::Unavailable, "it gave no reply in the time that was left"));
            let attempt = self.attempt(&conversation, quirks, watch);
            let failure = match tokio::time::timeout(time, attempt).await.unwrap_or_else(late) {
                Ok(reply) => return Ok(ChatReply { waited, attempts, ..reply }),
                Err(failure) => failure,
            };
            drop(slot);
            let wait = match failure.retry {
                Retry::No if self.learn(quirks, &failure) => Duration::ZERO,
                Retry::WhenLoaded if loading < self.endpoint.timeout => {
                    loading += Duration::from_secs(1);
                    Duration::from_secs(1)
                }
                Retry::After(asked) if retries < self.endpoint.retries && asked <= Some(LONGEST_WAIT) => {
                    retries += 1;
                    asked.unwrap_or_else(|| backoff(retries))
                }
                _ => return Err(self.error(failure)),
            };
            match time.checked_sub(began.elapsed() - waited + wait) {
                Some(left) => time = left,
                None => return Err(self.error(failure)),
            }
            tracing::debug!(model = self.id, ?wait, kind = ?failure.kind, "calling the model again");
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        conversation: &Conversation<'_>,
        quirks: Quirks,
        watch: Watch<'_>,
    ) -> Result<ChatReply, Failure> {
        if self.endpoint.provider == Provider::Ollama && !self.endpoint.is_remote() {
            self.proven_local.get_or_try_init(|| wire::ollama::prove_local(&self.http, &self.endpoint)).await?;
        }
        let wire = Wire::of(&self.endpoint);
        let sent = wire.render(conversation, quirks).to_string();
        let began = Instant::now();
        let raw = receive(&self.http, &self.endpoint, sent.clone(), watch).await?;
        let mut parsed = wire.parse(&raw).map_err(|failure| Failure { raw: Some(raw.clone()), ..failure })?;
        settle_calls(&mut parsed, conversation.request, wire);
        let usage = parsed.usage.filter(|usage| usage.total() > 0).unwrap_or_else(|| {
            let written = parsed.calls.iter().map(|call| estimate_tokens(&call.arguments)).sum::<usize>();
            let (input, output) = (conversation.request.estimated_tokens(), written + estimate_tokens(&parsed.text));
            Usage { input: input as u64, output: output as u64, estimated: true, ..Usage::default() }
        });
        Ok(ChatReply {
            model: self.id.clone(),
            text: parsed.text,
            calls: parsed.calls,
            stop: parsed.stop,
            usage,
            cost: self.endpoint.prices.map(|prices| usage.cost(&prices)),
            sent,
            raw,
            replay: parsed.replay.map(|content| Replay { after: conversation.digest, content }),
            latency: began.elapsed(),
            waited: Duration::ZERO,
            attempts: 1,
        })
    }

    pub(crate) fn quirks(&self) -> Quirks {
        *self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the refusal taught how to word the request, so that it is worth sending again.
    fn learn(&self, used: Quirks, failure: &Failure) -> bool {
        let mut quirks = self.quirks.lock().unwrap_or_else(PoisonError::into_inner);
        quirks.learn(&self.endpoint, failure);
        *quirks != used
    }

    pub(crate) fn error(&self, failure: Failure) -> ModelError {
        let message = one_line(&shorten(&failure.message, 700)).into_owned();
        ModelError { kind: failure.kind, model: self.id.clone(), message, raw: failure.raw }
    }
}

fn backoff(retry: u16) -> Duration {
    Duration::from_millis(250 << retry.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Offers calls only from a reply that ended well, each under an id of its own.
fn settle_calls(parsed: &mut Parsed, request: &ChatRequest, wire: Wire) {
    if !matches!(parsed.stop, Stop::End | Stop::ToolCalls) {
        (parsed.calls, parsed.replay) = (Vec::new(), None);
        return;
    }
    parsed.stop = if parsed.calls.is_empty() { Stop::End } else { Stop::ToolCalls };
    if parsed.calls.is_empty() && parsed.text.trim().is_empty() {
        parsed.replay = None;
    }
    let earlier = request.messages.iter().flat_map(|message| match message {
        Message::Assistant(turn) => turn.calls.as_slice(),
        _ => &[],
    });
    let mut ids: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    let mut number = ids.len();
    for call in &mut parsed.calls {
        while call.id.is_empty() || !ids.insert(call.id.clone()) {
            number += 1;
            // Nine letters and digits, which is all that Mistral's chat template takes.
            call.id = format!("call{number:05}");
            parsed.replay.take_if(|_| wire.replay_holds_calls());
        }
    }
}
