//! `[model]`, `[models.NAME]` and `[model_policy]`: where models are served, and which may be used for what.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::{Host, Url};

use super::{Config, DEFAULT, Mistake, anchored, unknown_name, values};
use crate::SecretSource;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelEndpoint {
    pub provider: Provider,
    /// Always written out: nothing leaves the box for an address that the operator did not type.
    #[serde(deserialize_with = "http_url")]
    pub url: Url,
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    #[serde(default = "default_context", deserialize_with = "values::count")]
    pub context_tokens: usize,
    /// See [`Self::output_tokens`].
    #[serde(default, deserialize_with = "values::count")]
    pub max_output_tokens: Option<usize>,
    pub api_key: Option<SecretSource>,
    #[serde(default)]
    pub tool_calls: ToolCalls,
    /// Passed to the service as typed.
    #[serde(default, deserialize_with = "values::line")]
    pub reasoning_effort: Option<String>,
    /// See [`Self::is_remote`].
    pub remote: Option<bool>,
    /// Calls at one time. Absent: one for a local server, four for a remote one.
    #[serde(default, deserialize_with = "values::count")]
    pub parallel: Option<usize>,
    /// The longest that a server may add nothing to its reply, without the wait in the queue.
    #[serde(default = "default_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "default_retries")]
    pub retries: u16,
    #[serde(default = "default_reply_size", deserialize_with = "values::size")]
    pub max_reply_size: usize,
    #[serde(default, deserialize_with = "http_url")]
    pub proxy: Option<Url>,
    pub proxy_username: Option<String>,
    pub proxy_password: Option<SecretSource>,
    /// Certificates in PEM form, trusted in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub prices: Option<Prices>,
    /// What it does after the playbooks. Absent: what `model check` found that it can do.
    pub jobs: Option<Vec<Job>>,
}

/// Something that a model may do for a case that the playbooks did not settle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    /// Says what a question means.
    Question,
    /// Chooses the next read from a list.
    Read,
    /// Picks the line that bears on the symptom.
    Line,
    /// Goes on with the case, through the tools.
    Plan,
}

impl Job {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Question => "question",
            Self::Read => "read",
            Self::Line => "line",
            Self::Plan => "plan",
        }
    }
}

fn default_context() -> usize {
    32_768
}

fn default_timeout() -> Duration {
    Duration::from_secs(300)
}

fn default_retries() -> u16 {
    3
}

fn default_reply_size() -> usize {
    8 << 20
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Chat completions, as vLLM, llama.cpp and most gateways serve them.
    #[serde(alias = "vllm", alias = "llama.cpp")]
    OpenaiCompatible,
    /// OpenAI's Responses API.
    Openai,
    /// Chat completions, as OpenAI serves them.
    OpenaiChat,
    /// Chat completions, as Azure OpenAI serves them.
    Azure,
    Anthropic,
    Ollama,
}

/// How a planner makes its calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolCalls {
    #[default]
    Native,
    /// Schema-constrained steps, for a model without dependable tool calls.
    Schema,
}

/// For a million tokens, in any one currency.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    #[serde(deserialize_with = "values::money")]
    pub input: f64,
    #[serde(deserialize_with = "values::money")]
    pub output: f64,
    #[serde(default, deserialize_with = "values::money")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "values::money")]
    pub cache_write: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Planner,
    Worker,
    Classifier,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Planner, Self::Worker, Self::Classifier];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Planner => "planner",
            Self::Worker => "worker",
            Self::Classifier => "classifier",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A role lists its models: the first choice, then its fallbacks.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelPolicy {
    #[serde(deserialize_with = "values::lines")]
    pub planner: Option<Vec<String>>,
    #[serde(deserialize_with = "values::lines")]
    pub worker: Option<Vec<String>>,
    #[serde(deserialize_with = "values::lines")]
    pub classifier: Option<Vec<String>>,
    pub allow_remote: bool,
    /// Whether a remote model may read devices' configuration, once redacted.
    pub send_config_to_remote: bool,
    /// Whether the agents that connect over MCP run on models of the site's own.
    pub agents_are_local: bool,
}

impl Default for ModelPolicy {
    fn default() -> Self {
        Self {
            planner: None,
            worker: None,
            classifier: None,
            allow_remote: true,
            send_config_to_remote: false,
            agents_are_local: false,
        }
    }
}

impl ModelEndpoint {
    /// Whether prompts leave the operator's network. Unless the operator says, only a self-hosted kind of server at
    /// a loopback or private address can be local. Ollama passes its cloud models through its local port.
    pub fn is_remote(&self) -> bool {
        let private = match self.url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_private(),
            Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unique_local(),
            host => host == Some(Host::Domain("localhost")),
        };
        let self_hosted = matches!(self.provider, Provider::OpenaiCompatible | Provider::Ollama);
        let cloud_model = self.name.ends_with(":cloud") || self.name.ends_with("-cloud");
        cloud_model || self.remote.unwrap_or(!(private && self_hosted))
    }

    /// The part of the context that is kept for a reply, reasoning included.
    pub fn output_tokens(&self) -> usize {
        self.max_output_tokens.unwrap_or((self.context_tokens / 8).clamp(128, 16_384))
    }
}

impl Config {
    /// Every model with its name. That of `[model]` is `default`.
    pub fn all_models(&self) -> impl Iterator<Item = (&str, &ModelEndpoint)> {
        let named = self.models.iter().map(|(name, model)| (name.as_str(), model));
        self.model.iter().map(|model| (DEFAULT, model)).chain(named)
    }

    /// The names of a role's models, first choice first. A role that is not set shares the planner's.
    pub fn models_for(&self, role: Role) -> Vec<&str> {
        let policy = &self.model_policy;
        match policy.of(role).or(policy.of(Role::Planner)) {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => self.model.iter().map(|_| DEFAULT).collect(),
        }
    }
}

impl ModelPolicy {
    fn of(&self, role: Role) -> Option<&Vec<String>> {
        match role {
            Role::Planner => self.planner.as_ref(),
            Role::Worker => self.worker.as_ref(),
            Role::Classifier => self.classifier.as_ref(),
        }
    }
}

fn http_url<'de, D: Deserializer<'de>, T: From<Url>>(deserializer: D) -> Result<T, D::Error> {
    let url =
        Url::parse(&String::deserialize(deserializer)?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| D::Error::custom("must be a URL that starts with http:// or https://"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query_pairs().any(|(key, _)| key != "api-version")
    {
        let message =
            "a URL may hold no secret, and no query but api-version; use api_key, or proxy_username and proxy_password";
        return Err(D::Error::custom(message));
    }
    Ok(url.into())
}

pub(super) fn settle(config: &mut Config, dir: &Path) -> Result<(), Mistake> {
    if config.models.contains_key(DEFAULT) {
        return Err(Mistake::new(&["models", DEFAULT], "the default model is written under [model]"));
    }
    let named = config.models.iter_mut().map(|(name, model)| (vec!["models", name], model));
    for (section, model) in config.model.iter_mut().map(|model| (vec!["model"], model)).chain(named) {
        let wrong = |key: &str, message: &str| Err(Mistake::new(&[&section[..], &[key]].concat(), message));
        if model.is_remote() && !config.model_policy.allow_remote {
            let message = "this model counts as remote, and model_policy.allow_remote is false; remove it, or if it runs in your own network add remote = false";
            return wrong("url", message);
        }
        if model.context_tokens < 1024 {
            return wrong("context_tokens", "must be at least 1024; it counts tokens, so write 32768 and not 32");
        }
        if model.output_tokens() > model.context_tokens / 2 {
            return wrong("max_output_tokens", "leaves too little for the prompt; use at most half of context_tokens");
        }
        if model.proxy_username.is_some() != model.proxy_password.is_some() {
            return wrong("proxy", "give both proxy_username and proxy_password, or neither");
        }
        [&mut model.api_key, &mut model.proxy_password].into_iter().flatten().for_each(|secret| secret.anchor(dir));
        model.ca_file = model.ca_file.as_deref().map(|path| anchored(path, dir));
    }
    let names: Vec<String> = config.all_models().map(|(name, _)| name.to_owned()).collect();
    for role in Role::ALL {
        if let Some(name) = config.model_policy.of(role).into_iter().flatten().find(|name| !names.contains(name)) {
            return Err(Mistake::new(&["model_policy", role.as_str()], unknown_name("model", name, names.iter())));
        }
    }
    match config.models.keys().next() {
        Some(name) if Role::ALL.iter().all(|&role| config.models_for(role).is_empty()) => {
            let message = format!(
                "no role uses this model; call the section [model], or add planner = {name:?} under [model_policy]"
            );
            Err(Mistake::new(&["models", name], message))
        }
        _ => Ok(()),
    }
}
