//! Puts a planner through a scenario, live or recorded, by the same code that investigates a real network.

mod baseline;
#[cfg(feature = "live")]
mod generated;
mod proposal;
pub mod questions;
#[cfg(feature = "live")]
mod record;
mod roles;
mod session;
mod stage;
#[cfg(feature = "live")]
pub mod state;

use std::path::PathBuf;
use std::sync::Arc;

use linesman_investigate::{Harness, Planner, Rollout};
use linesman_model::{Models, Role};
use linesman_platforms::Platforms;
use linesman_site::Config;

pub use self::proposal::{Edit, Traced};
pub use self::roles::{Job, JobScore};
use self::session::Session;
use self::stage::Stage;
use crate::score::Score;
use crate::{LabError, Scenario};

/// What stays the same from run to run.
pub struct Evaluator {
    platforms: Arc<Platforms>,
    /// The operator's settings, of which only those for models and investigations are used.
    settings: Config,
    /// Shared, so that runs at the same time share each endpoint's limit.
    models: Models,
    /// At first, the bundle that serves the operator's site.
    pub harness: Harness,
    /// Absent: the playbooks, and then any model. At first a model plans alone, since the playbooks were developed on
    /// the scenarios and would leave it nothing.
    pub planner: Option<Planner>,
    /// Where each run's site is kept, with its case, trace and evidence.
    pub keep: Option<PathBuf>,
}

/// One run.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub scenario: &'static Scenario,
    /// The seed of a live lab. Absent, or for a saved case: the recording. A simulation then takes `repeat` for one.
    pub seed: Option<u64>,
    /// Counted from one.
    pub repeat: u32,
}

impl Evaluator {
    pub fn new(settings: Config, platforms: Arc<Platforms>) -> Result<Self, LabError> {
        let rollout = settings.investigation.rollout.as_deref().map(Rollout::load).transpose();
        let harness = rollout.and_then(|it| it.unwrap_or_default().serving(settings.investigation.harness.as_deref()));
        let harness = harness.map_err(|error| LabError::Usage(error.to_string()))?;
        let models = Models::new(&settings);
        let planner = (!models.for_role(Role::Planner).is_empty()).then_some(Planner::Model);
        Ok(Self { models, settings, platforms, harness, planner, keep: None })
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    /// Scores the planner that the settings choose.
    pub async fn planner(&self, trial: Trial) -> Result<Score, LabError> {
        self.in_session(trial, async |stage, session| Ok(stage.score(&session.investigate(stage).await?))).await
    }

    pub async fn traced(&self, trial: Trial) -> Result<Traced, LabError> {
        self.in_session(trial, async |stage, session| {
            let report = session.report(stage, None).await?;
            let trace = session.cases.trace(report.id).map_err(LabError::failed)?;
            Ok(Traced { score: stage.score(&session.trajectory(stage, report)?), trace })
        })
        .await
    }

    /// Scores the planner's model with none of Linesman around it.
    pub async fn baseline(&self, trial: Trial) -> Result<Score, LabError> {
        let stage = Stage::set(trial, true).await?;
        let trajectory = baseline::run(self, &stage).await;
        let score = trajectory.map(|trajectory| stage.score(&trajectory));
        stage.strike().await;
        score
    }

    /// Scores the planner live, and keeps what the devices said.
    #[cfg(feature = "live")]
    pub async fn record(&self, trial: Trial) -> Result<(Score, crate::Recording), LabError> {
        self.in_session(trial, async |stage, session| {
            let score = stage.score(&session.investigate(stage).await?);
            Ok((score, record::record(stage, session, &self.platforms).await?))
        })
        .await
    }

    async fn in_session<T>(
        &self,
        trial: Trial,
        work: impl AsyncFnOnce(&Stage, &Session) -> Result<T, LabError>,
    ) -> Result<T, LabError> {
        let stage = Stage::set(trial, false).await?;
        let session = Session::open(self, stage.site_dir())?;
        let result = work(&stage, &session).await;
        session.close().await;
        if let Some(keep) = &self.keep {
            crate::site::copy_folder(
                stage.site_dir(),
                &keep.join(format!("{}-{}", trial.scenario.name, trial.repeat)),
            )?;
        }
        stage.strike().await;
        result
    }
}
