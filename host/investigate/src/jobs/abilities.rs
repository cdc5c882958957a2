//! Which jobs each model is given: those that site.toml lists, or else those that `model check` saw it do.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use linesman_model::{Model, Role, Speed};
use linesman_site::config::{Investigation, Job};
use serde::{Deserialize, Serialize};

use crate::case::Case;

const FORMAT: u32 = 1;

/// The site's model-checks.json.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Abilities {
    format: u32,
    /// By each model's name and URL, so that another model under the same section starts unchecked.
    models: BTreeMap<String, Checked>,
    #[serde(skip)]
    is_unreadable: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub at: Timestamp,
    pub speed: Option<Speed>,
    pub jobs: Vec<Job>,
}

impl Abilities {
    /// A file that cannot be read gives no model a job, until `model check` replaces it.
    pub fn of(settings: &Investigation) -> Self {
        let Some(path) = settings.model_checks.as_deref().filter(|path| path.exists()) else { return Self::default() };
        let read = linesman_site::text::read(path).and_then(|text| Ok(serde_json::from_str(&text)?));
        read.unwrap_or_else(|error: io::Error| {
            tracing::warn!(
                "{} cannot be read ({error}), so no model is used; run `linesman model check`",
                path.display()
            );
            Self { is_unreadable: true, ..Self::default() }
        })
    }

    /// A model that has never been checked plans, since its verdict cannot displace the playbooks' without evidence.
    pub fn jobs_of(&self, model: &Model) -> Vec<Job> {
        let checked = || self.models.get(&key(model)).map(|checked| checked.jobs.clone());
        model
            .endpoint()
            .jobs
            .clone()
            .or_else(checked)
            .unwrap_or_else(|| Vec::from_iter((!self.is_unreadable).then_some(Job::Plan)))
    }

    pub fn keep(&mut self, model: &Model, checked: Checked, path: &Path) -> io::Result<()> {
        self.format = FORMAT;
        self.models.insert(key(model), checked);
        let mut builder = tempfile::Builder::new();
        // The service may run as another user, and nothing here is secret.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
        let mut draft = builder.tempfile_in(path.parent().unwrap_or(path))?;
        writeln!(draft, "{}", serde_json::to_string_pretty(self)?)?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    }
}

fn key(model: &Model) -> String {
    format!("{} at {}", model.name(), model.endpoint().url)
}

impl Case {
    /// The first choice, then its fallbacks.
    pub(crate) fn models_for(&self, job: Job) -> Vec<&Model> {
        let abilities = Abilities::of(&self.shared.settings);
        let models = self.shared.models.for_role(if job == Job::Plan { Role::Planner } else { Role::Classifier });
        models.iter().map(|model| &**model).filter(|model| abilities.jobs_of(model).contains(&job)).collect()
    }
}
