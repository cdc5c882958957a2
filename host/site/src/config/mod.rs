//! site.toml: a module for each section. Every key is listed in docs/reference/site.md.

mod alerts;
mod assertions;
mod backups;
mod budgets;
mod changes;
mod channels;
mod consoles;
mod credentials;
mod endpoints;
mod evidence;
mod fleet;
mod groups;
mod investigation;
mod jumps;
mod limits;
mod maintenance;
mod mistake;
mod model;
mod plugins;
mod policy;
mod probes;
mod receivers;
mod service;
mod sign_in;
mod source_servers;
mod sources;
pub mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use linesman_core::Policy;
use serde::Deserialize;

pub use self::alerts::{Alerts, Priority, SyslogRule, Unmatched};
pub use self::assertions::{ASSERTIONS_FILE, Assertions, load_assertions, parse_assertions};
pub use self::backups::Backups;
pub use self::budgets::{Budgets, CaseBudget, DayBudget};
pub use self::changes::{ChangeRule, Changes, Ruling};
pub use self::channels::{Channel, ChannelKind, ChannelUrl, Event, MailTls, Template};
pub use self::consoles::ConsoleServer;
pub use self::credentials::Credential;
pub use self::endpoints::{Endpoint, Reach};
pub use self::evidence::Evidence;
pub use self::fleet::{Fleet, Hub, NatsServer, RequestRole};
pub(crate) use self::groups::OWN_ACCOUNT;
pub use self::groups::{Group, picks};
pub use self::investigation::Investigation;
pub use self::jumps::Jump;
pub use self::limits::{DeviceLimits, Limits, SharedLimits};
pub use self::maintenance::Maintenance;
use self::mistake::Mistake;
pub(crate) use self::mistake::unknown_name;
pub use self::model::{Job, ModelEndpoint, ModelPolicy, Prices, Provider, Role, ToolCalls};
pub use self::plugins::{Plugins, Publisher};
pub use self::probes::Probes;
pub use self::receivers::{Flows, Syslog, TrapAccount, TrapKind, Traps};
pub use self::service::Service;
pub use self::sign_in::{Ldap, Oidc, RoleRule, SignIn};
pub use self::source_servers::{
    ArgumentType, McpServer, McpTool, NamedQuery, NetBox, Prometheus, Snmp, SnmpAuth, SnmpPrivacy,
};
pub use self::sources::{Authority, Intent, Knowledge, Snapshots, Sources};
use crate::{PlatformIndex, SITE_FILE, SiteError, text};

/// The credential of a device that names none, and the name of the model in `[model]`.
pub const DEFAULT: &str = "default";

/// The newest format of site.toml that this release reads.
const FORMAT: u32 = 1;

/// A checked site.toml. Its paths are absolute, and every name in it refers to something.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub format: u32,
    pub inventory: PathBuf,
    pub links: Option<PathBuf>,
    pub credentials: BTreeMap<String, Credential>,
    pub jumps: BTreeMap<String, Jump>,
    pub consoles: BTreeMap<String, ConsoleServer>,
    pub limits: Limits,
    pub groups: Vec<Group>,
    pub service: Service,
    pub sign_in: SignIn,
    pub policy: Policy,
    pub probes: Probes,
    pub plugins: Plugins,
    /// Absent: playbooks plan. [`Self::models_for`] gives the models of a role.
    pub model: Option<ModelEndpoint>,
    pub models: BTreeMap<String, ModelEndpoint>,
    pub model_policy: ModelPolicy,
    pub budgets: Budgets,
    pub changes: Changes,
    pub investigation: Investigation,
    pub alerts: Alerts,
    pub maintenance: Vec<Maintenance>,
    pub channels: BTreeMap<String, Channel>,
    pub sources: Sources,
    pub assertions: Assertions,
    pub evidence: Evidence,
    pub backups: Option<Backups>,
    /// Present on a site that reports to a hub.
    pub fleet: Option<Fleet>,
    pub hub: Option<Hub>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format: FORMAT,
            inventory: "inventory.csv".into(),
            links: None,
            credentials: BTreeMap::new(),
            jumps: BTreeMap::new(),
            consoles: BTreeMap::new(),
            limits: Limits::default(),
            groups: Vec::new(),
            service: Service::default(),
            sign_in: SignIn::default(),
            policy: Policy::default(),
            probes: Probes::default(),
            plugins: Plugins::default(),
            model: None,
            models: BTreeMap::new(),
            model_policy: ModelPolicy::default(),
            budgets: Budgets::default(),
            changes: Changes::default(),
            investigation: Investigation::default(),
            alerts: Alerts::default(),
            maintenance: Vec::new(),
            channels: BTreeMap::new(),
            sources: Sources::default(),
            assertions: Assertions::default(),
            evidence: Evidence::default(),
            backups: None,
            fleet: None,
            hub: None,
        }
    }
}

impl Config {
    /// Reads site.toml alone, for whoever needs it before the platforms are known. Platform names stay as typed.
    pub fn load(dir: &Path) -> Result<Self, SiteError> {
        Self::load_for(dir, None)
    }

    /// Like [`Self::load`], from text. `dir` anchors its paths.
    pub fn parse(text: &str, dir: &Path) -> Result<Self, SiteError> {
        Self::parse_for(text, dir, None)
    }

    pub(crate) fn load_for(dir: &Path, platforms: Option<&PlatformIndex>) -> Result<Self, SiteError> {
        let file = dir.join(SITE_FILE);
        if matches!(file.try_exists(), Ok(false)) {
            let remedy = "there is no site here; make one with `linesman init DIR`, and name it with --site DIR or LINESMAN_SITE";
            return Err(SiteError::new(&file, remedy));
        }
        Self::parse_for(&text::read_site_file(&file)?, dir, platforms)
    }

    fn parse_for(text: &str, dir: &Path, platforms: Option<&PlatformIndex>) -> Result<Self, SiteError> {
        let file = dir.join(SITE_FILE);
        let document = mistake::Document::parse(&file, text)?;
        if document.integer("format").is_some_and(|format| format > FORMAT.into()) {
            let message = "this file is for a newer release of Linesman; upgrade to read it";
            return Err(document.locate(Mistake::new(&["format"], message)));
        }
        let mut config: Self = document.deserialize()?;
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        config.settle(&dir, platforms).map_err(|mistake| document.locate(mistake))?;
        Ok(config)
    }

    /// Anchors paths, makes names canonical, and checks what one key cannot show alone.
    fn settle(&mut self, dir: &Path, platforms: Option<&PlatformIndex>) -> Result<(), Mistake> {
        self.inventory = anchored(&self.inventory, dir);
        self.links = self.links.as_deref().map(|path| anchored(path, dir));
        self.investigation.harness = self.investigation.harness.as_deref().map(|path| anchored(path, dir));
        self.investigation.rollout = Some(anchored(Path::new("harness"), dir));
        self.investigation.model_checks = Some(anchored(Path::new("model-checks.json"), dir));
        self.investigation.has_sources = self.sources.has_any();
        self.sources.settle(dir)?;
        credentials::settle(self, dir)?;
        jumps::settle(self)?;
        consoles::settle(self)?;
        groups::check(self)?;
        alerts::check(self)?;
        fleet::check(self)?;
        self.evidence.settle(dir);
        maintenance::check(self)?;
        channels::settle(self, dir)?;
        self.service.settle(dir)?;
        sign_in::settle(self, dir)?;
        self.backups.iter_mut().for_each(|backups| backups.folder = anchored(&backups.folder, dir));
        changes::settle(self)?;
        self.policy.unprobed.clone_from(&self.probes.exclude);
        self.policy.domains.clone_from(&self.probes.domains);
        self.policy.resolvers.clone_from(&self.probes.resolvers);
        policy::settle(&mut self.policy, platforms)?;
        model::settle(self, dir)
    }
}

/// A path from site.toml: relative to the site's folder, or after `~/` to the user's home.
pub(crate) fn anchored(path: &Path, site_dir: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => site_dir.join(path),
    }
}
