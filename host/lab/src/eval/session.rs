//! Linesman at work on a stage's site, and reading back what it did.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use linesman_access::Access;
use linesman_core::report::{CaseStatus, CheckSummary};
use linesman_core::{Redact, Report};
use linesman_investigate::{Asker, Cases, Event, NewCase, Pace, Planner, Setup, TraceEntry};
use linesman_site::Site;
use linesman_site::config::Investigation;
use linesman_store::Store;

use super::Evaluator;
use super::stage::Stage;
use crate::LabError;
use crate::score::Trajectory;
use crate::score::trajectory::{Cited, Claimed, Declared, Spent, Step};

pub(super) const REQUESTER: &str = "eval";

pub(super) struct Session {
    pub store: Store,
    pub access: Access,
    pub cases: Cases,
    planner: Option<Planner>,
    #[cfg(feature = "live")]
    pub site: Arc<Site>,
}

impl Session {
    pub fn open(evaluator: &Evaluator, folder: &Path) -> Result<Self, LabError> {
        let Evaluator { platforms, settings, models, .. } = evaluator;
        let mut site = Site::load(folder, &*platforms.catalog()).map_err(LabError::failed)?;
        site.config.budgets.case = settings.budgets.case.clone();
        site.config.policy.allow.clone_from(&settings.policy.allow);
        let harness = folder.join("harness.toml");
        std::fs::write(&harness, evaluator.harness.to_toml()).map_err(LabError::writing(&harness))?;
        site.config.investigation =
            Investigation { harness: Some(harness), rollout: None, ..settings.investigation.clone() };
        let site = Arc::new(site);
        let store = Store::open(folder).map_err(LabError::failed)?;
        let access = Access::new(site.clone(), store.clone(), platforms.clone());
        let reader = access.clone();
        let setup = Setup {
            config: &site.config,
            store: store.clone(),
            models: models.clone(),
            network: Box::new(move || reader.network()),
            redact: Redact::new(str::to_owned),
        };
        Ok(Self {
            cases: Cases::new(setup).map_err(LabError::failed)?,
            planner: evaluator.planner,
            store,
            access,
            #[cfg(feature = "live")]
            site,
        })
    }

    pub async fn investigate(&self, stage: &Stage) -> Result<Trajectory, LabError> {
        self.trajectory(stage, self.report(stage, None).await?)
    }

    /// The planner gets the question and the site, and nothing else.
    pub async fn report(&self, stage: &Stage, planner: Option<Planner>) -> Result<Report, LabError> {
        let case =
            NewCase { question: stage.question.clone(), devices: stage.named.clone(), planner, ..NewCase::default() };
        self.run(case, stage.pace()).await
    }

    pub async fn run(&self, case: NewCase, pace: Pace) -> Result<Report, LabError> {
        let case = NewCase { planner: case.planner.or(self.planner), ..case };
        let id = self.cases.open(case, Asker { pace, ..REQUESTER.into() }).await.map_err(LabError::failed)?;
        self.cases.run(id, None).await.map_err(LabError::failed)
    }

    /// The playbooks' own report, if a model went on from it.
    #[cfg(feature = "live")]
    pub fn first_report(&self, last: &Report) -> Result<Option<Report>, LabError> {
        let first =
            |entry: TraceEntry| if let Event::FirstReport { report, .. } = entry.event { Some(*report) } else { None };
        Ok(self.cases.trace(last.id).map_err(LabError::failed)?.into_iter().find_map(first))
    }

    pub fn trajectory(&self, stage: &Stage, report: Report) -> Result<Trajectory, LabError> {
        let step = |check: &CheckSummary| {
            Ok(Step {
                evidence: check.evidence.to_string(),
                device: check.device.clone(),
                node: stage.node_of(&check.device).to_owned(),
                command: check.command.clone(),
                outcome: check.outcome,
                text: self.store.get(check.evidence).map_err(LabError::failed)?.text,
            })
        };
        let findings = report.findings.into_iter().map(|it| Cited {
            verified: it.is_verified(),
            id: it.id,
            evidence: it.evidence,
        });
        let gaps = report.gaps.into_iter().map(|it| Declared {
            summary: it.summary,
            device: it.device,
            evidence: it.evidence.map(|id| id.to_string()),
        });
        let ran_out = report.stopped.is_some();
        Ok(Trajectory {
            concluded: report.status == CaseStatus::Completed && !report.planner.ends_with("fallback") && !ran_out,
            planner: report.model.filter(|_| report.planner == "model").unwrap_or(report.planner),
            verdict: report.verdict,
            causes: report.causes.into_iter().map(Claimed::from).collect(),
            findings: findings.collect(),
            gaps: gaps.collect(),
            steps: report.checks.iter().map(step).collect::<Result<_, LabError>>()?,
            delegations: delegations(&self.cases.trace(report.id).map_err(LabError::failed)?),
            spent: Spent::from(&report.usage),
        })
    }

    pub async fn close(self) {
        self.access.close().await;
        self.store.close();
    }
}

fn delegations(trace: &[TraceEntry]) -> Vec<usize> {
    let mut collected = BTreeMap::<&str, usize>::new();
    for entry in trace.iter().filter(|entry| entry.actor.starts_with("worker")) {
        let succeeded = match &entry.event {
            Event::Check { check, .. } => check.outcome.succeeded(),
            Event::Tool { name, failed, .. } => name == "record_finding" && !failed,
            _ => false,
        };
        *collected.entry(&entry.actor).or_default() += usize::from(succeeded);
    }
    collected.into_values().collect()
}
