//! The parts of `[sources]` that Linesman dials: Prometheus, NetBox, SNMP agents and MCP servers.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use linesman_core::StateKind;
use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::{Mistake, anchored, values};
use crate::SecretSource;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prometheus {
    #[serde(deserialize_with = "base_url")]
    pub url: Url,
    pub token: Option<SecretSource>,
    pub username: Option<String>,
    pub password: Option<SecretSource>,
    pub ca_file: Option<PathBuf>,
    #[serde(default = "usual_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "usual_reply_size", deserialize_with = "values::size")]
    pub max_reply_size: usize,
    /// The label that holds a device's name or address.
    #[serde(default = "instance")]
    pub device_label: String,
    /// Besides the shipped ones, or in their place.
    #[serde(default)]
    pub queries: BTreeMap<String, NamedQuery>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedQuery {
    /// What it measures, for a planner.
    #[serde(deserialize_with = "values::line")]
    pub about: String,
    /// PromQL, with `$device`, `$rate` and `$NAME` for each argument.
    pub query: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, ArgumentType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArgumentType {
    Text,
    Address,
    Integer,
    Number,
    Duration,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetBox {
    #[serde(deserialize_with = "base_url")]
    pub url: Url,
    pub token: SecretSource,
    pub ca_file: Option<PathBuf>,
    #[serde(default = "usual_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "usual_reply_size", deserialize_with = "values::size")]
    pub max_reply_size: usize,
    /// How often the service renews the copy that answers while NetBox is down.
    #[serde(default = "usual_refresh", deserialize_with = "values::duration")]
    pub refresh: Duration,
    /// NetBox's platform slugs, which each site chooses, and our name for each.
    #[serde(default)]
    pub platforms: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snmp {
    /// Selectors. None: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    #[serde(default = "snmp_port")]
    pub port: NonZeroU16,
    /// For version 2c.
    pub community: Option<SecretSource>,
    /// For version 3.
    pub username: Option<String>,
    #[serde(default)]
    pub auth: SnmpAuth,
    pub auth_password: Option<SecretSource>,
    #[serde(default)]
    pub privacy: SnmpPrivacy,
    pub privacy_password: Option<SecretSource>,
    pub context: Option<String>,
    /// For one request, which is sent twice at most.
    #[serde(default = "snmp_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SnmpAuth {
    Md5,
    #[default]
    Sha,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SnmpPrivacy {
    Des,
    #[default]
    Aes,
    Aes192,
    Aes256,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// A program and its arguments, run with no shell in the site's folder.
    #[serde(default)]
    pub command: Vec<String>,
    /// All of that program's environment, besides PATH, HOME and LANG.
    #[serde(default)]
    pub env: BTreeMap<String, SecretSource>,
    #[serde(default, deserialize_with = "base_url")]
    pub url: Option<Url>,
    pub token: Option<SecretSource>,
    pub ca_file: Option<PathBuf>,
    #[serde(default = "usual_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "tool_reply_size", deserialize_with = "values::size")]
    pub max_reply_size: usize,
    /// The only tools that may be called.
    #[serde(default)]
    pub tools: BTreeMap<String, McpTool>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpTool {
    /// What it gives, for a planner. The server's own description is never shown.
    #[serde(deserialize_with = "values::line")]
    pub about: String,
    /// The digest of its input schema, as `source check` prints it.
    pub schema: Option<String>,
    /// Which time its answers speak of.
    #[serde(default = "historical")]
    pub state: StateKind,
}

fn usual_timeout() -> Duration {
    Duration::from_secs(30)
}

fn usual_reply_size() -> usize {
    8 << 20
}

fn tool_reply_size() -> usize {
    1 << 20
}

fn usual_refresh() -> Duration {
    Duration::from_secs(6 * 3600)
}

fn instance() -> String {
    "instance".to_owned()
}

fn snmp_port() -> NonZeroU16 {
    NonZeroU16::MIN.saturating_add(160)
}

fn snmp_timeout() -> Duration {
    Duration::from_secs(3)
}

fn historical() -> StateKind {
    StateKind::Historical
}

fn base_url<'de, D: Deserializer<'de>, T: From<Url>>(deserializer: D) -> Result<T, D::Error> {
    let url = Url::parse(String::deserialize(deserializer)?.trim()).ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| D::Error::custom("must be a URL that starts with http:// or https://"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(D::Error::custom("a URL may hold no secret and no query; use `token`"));
    }
    Ok(url.into())
}

fn anchor<'a>(secrets: impl IntoIterator<Item = &'a mut SecretSource>, ca_file: &mut Option<PathBuf>, dir: &Path) {
    secrets.into_iter().for_each(|secret| secret.anchor(dir));
    *ca_file = ca_file.as_deref().map(|path| anchored(path, dir));
}

impl NamedQuery {
    /// Finds each `$name`. `$1` is PromQL's own.
    pub fn placeholder() -> &'static Regex {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)").expect("the pattern is a valid constant"));
        &PLACEHOLDER
    }

    fn mistake(&self) -> Option<String> {
        Self::placeholder().captures_iter(&self.query).find_map(|found| {
            let (name, before) = (&found[1], &self.query[..found.get(0)?.start()]);
            if !["device", "rate"].contains(&name) && !self.arguments.contains_key(name) {
                return Some(format!(r#"${name} is not declared; add arguments.{name} = "text", or another type"#));
            }
            // Within quotes, a value's own quotes would end the string and leave the value outside it.
            let is_quoted = ['"', '\'', '`'].iter().any(|quote| before.matches(*quote).count() % 2 == 1);
            is_quoted.then(|| format!("write ${name} without quotes, as in label=${name}; Linesman adds them"))
        })
    }
}

impl Prometheus {
    pub(super) fn settle(&mut self, dir: &Path) -> Result<(), Mistake> {
        let wrong =
            |keys: &[&str], message: &str| Err(Mistake::new(&[&["sources", "prometheus"], keys].concat(), message));
        anchor(self.token.iter_mut().chain(&mut self.password), &mut self.ca_file, dir);
        if self.username.is_some() != self.password.is_some() || (self.token.is_some() && self.username.is_some()) {
            return wrong(&["username"], "give a token, or both username and password");
        }
        if self.device_label.is_empty() || !self.device_label.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return wrong(&["device_label"], "must be the name of a label, such as instance");
        }
        match self.queries.iter().find_map(|(name, query)| Some((name, query.mistake()?))) {
            Some((name, message)) => wrong(&["queries", name, "query"], &message),
            None => Ok(()),
        }
    }
}

impl NetBox {
    pub(super) fn settle(&mut self, dir: &Path) {
        anchor([&mut self.token], &mut self.ca_file, dir);
    }
}

impl Snmp {
    pub(super) fn settle(&mut self, index: usize, dir: &Path) -> Result<(), Mistake> {
        let secrets = [&mut self.community, &mut self.auth_password, &mut self.privacy_password];
        let path = ["sources", "snmp", &index.to_string()];
        super::receivers::settle_snmp_account(&path, self.username.is_some(), secrets, dir)
    }
}

impl McpServer {
    pub(super) fn settle(&mut self, name: &str, dir: &Path) -> Result<(), Mistake> {
        let wrong = |message: &str| Err(Mistake::new(&["sources", "mcp", name], message));
        anchor(self.env.values_mut().chain(&mut self.token), &mut self.ca_file, dir);
        if let Some(program) = self.command.first_mut().filter(|program| program.contains('/')) {
            *program = anchored(Path::new(program), dir).to_string_lossy().into_owned();
        }
        match self.command.is_empty() == self.url.is_none() {
            true => wrong(r#"give either command = ["program", "argument"] or url"#),
            false if name.contains(['.', ' ']) => wrong("a server's name holds no dot or space"),
            false => Ok(()),
        }
    }
}
