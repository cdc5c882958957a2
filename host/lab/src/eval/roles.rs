//! Scores a model in one of the smaller roles, on the prompts that cases use.
//!
//! What "shows the fault" is taken from the playbooks: the findings behind their cause, when that cause is right.

use std::sync::Arc;

use linesman_core::report::Finding;
use linesman_core::{Device, Outcome};
use linesman_investigate::{Aide, Asker, NewCase, Planner};
use linesman_model::{ChatReply, Model, Priority, Role};
use serde::Serialize;
use serde_json::json;

use super::baseline::spent_on;
use super::session::REQUESTER;
use super::{Evaluator, Trial};
use crate::score::Measure;
use crate::score::trajectory::{Spent, Step};
use crate::{LabError, Recording};

/// Of each label, from each recording.
const REPLIES_TO_JUDGE: usize = 3;
/// A shorter reply is shown whole, and needs no anchors.
const LONG_REPLY: usize = 600;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    Worker,
    Classifier,
    Anchors,
}

/// What one scenario showed of a model in a role.
#[derive(Debug, Clone, Serialize)]
pub struct JobScore {
    pub scenario: String,
    pub role: Job,
    pub model: String,
    pub tallies: Vec<Tally>,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tally {
    pub name: &'static str,
    #[serde(skip)]
    label: &'static str,
    pub count: usize,
    pub of: usize,
}

impl JobScore {
    fn add(&mut self, name: &'static str, label: &'static str, count: impl Into<usize>, of: usize) {
        if !self.tallies.iter().any(|tally| tally.name == name) {
            self.tallies.push(Tally { name, label, count: 0, of: 0 });
        }
        if let Some(tally) = self.tallies.iter_mut().find(|tally| tally.name == name) {
            (tally.count, tally.of) = (tally.count + count.into(), tally.of + of);
        }
    }

    pub fn measures(scores: &[Self]) -> Vec<Measure> {
        let all = || scores.iter().flat_map(|score| score.tallies.iter().map(|tally| (score.scenario.as_str(), tally)));
        let mut measures: Vec<Measure> = Vec::new();
        for (_, Tally { name, label, .. }) in all() {
            if !measures.iter().any(|measure| measure.name == *name) {
                let parts =
                    all().filter(|(_, it)| it.name == *name).map(|(scenario, it)| (scenario, (it.count, it.of)));
                measures.extend(Measure::of(name, label, parts));
            }
        }
        measures
    }
}

impl Evaluator {
    pub fn model_for(&self, job: Job) -> Result<&Arc<Model>, LabError> {
        let role = if job == Job::Worker { Role::Worker } else { Role::Classifier };
        let missing = || LabError::Usage("--role scores a model; name a site whose site.toml has a [model]".to_owned());
        self.models.for_role(role).first().ok_or_else(missing)
    }

    pub async fn job(&self, job: Job, trial: Trial) -> Result<JobScore, LabError> {
        let (scenario, model) = (trial.scenario.name.clone(), self.model_for(job)?.name().to_owned());
        let mut score = JobScore { scenario, role: job, model, tallies: Vec::new(), spent: Spent::default() };
        match job {
            Job::Worker => self.work(trial, &mut score).await?,
            Job::Classifier => self.judge(trial, &mut score).await?,
            Job::Anchors => self.pick_anchors(trial, &mut score).await?,
        }
        Ok(score)
    }

    /// One worker is given the faulty node, and the symptom.
    async fn work(&self, trial: Trial, score: &mut JobScore) -> Result<(), LabError> {
        let telling = self.telling_findings(trial).await?;
        let delegate = async |stage: &super::Stage, session: &super::Session| {
            let at_fault =
                |row: &&Device| stage.truth.faults.iter().any(|it| it.nodes.iter().any(|node| node == row.node()));
            let devices: Vec<String> = stage.devices.iter().filter(at_fault).map(|row| row.name.clone()).collect();
            let objective = format!("{} Record what on these devices explains that.", stage.question);
            let task = json!({"tasks": [{"objective": objective, "devices": devices}]}).to_string();
            let (question, pace) = (stage.question.clone(), stage.pace());
            let case = NewCase {
                question,
                devices,
                planner: Some(Planner::Outside),
                delegate: Some(true),
                ..NewCase::default()
            };
            let id = session.cases.open(case, Asker { pace, ..REQUESTER.into() }).await.map_err(LabError::failed)?;
            let reply = session.cases.call(id, "delegate", &task).await.map_err(LabError::failed)?;
            if reply.failed {
                return Err(LabError::Failed(reply.text));
            }
            let report = session.cases.report(id).map_err(LabError::failed)?;
            let verified: Vec<Finding> = report.findings.iter().filter(|it| it.is_verified()).cloned().collect();
            Ok((verified, stage.score(&session.trajectory(stage, report)?), reply.text))
        };
        let (verified, run, result) = self.in_session(trial, delegate).await?;

        score.spent = run.spent;
        score.add("completion", "Finished", !result.contains("it did not finish"), 1);
        score.add("collected", "Handed back a verified finding", !verified.is_empty(), 1);
        if !telling.is_empty() {
            let is_same = |a: &Finding, b: &Finding| a.subject == b.subject && a.value == b.value;
            let is_telling = |found: &Finding| telling.iter().any(|(finding, _)| is_same(finding, found));
            score.add("telling", "Recorded a fact that shows the fault", verified.iter().any(is_telling), 1);
        }
        score.add("evidence_precision", "Findings verified", verified.len(), run.findings);
        let answerable = run.commands - run.not_recorded;
        score.add("valid_commands", "Commands valid", answerable - run.invalid_commands, answerable);
        score.add("not_recorded", "Commands not in the recordings", run.not_recorded, run.commands);
        Ok(())
    }

    /// The labels are those of the platform's own rules, on replies that they are sure of.
    async fn judge(&self, trial: Trial, score: &mut JobScore) -> Result<(), LabError> {
        let recording = Recording::of(trial.scenario)?;
        let mut replies = Vec::new();
        for (command, by_device) in &recording.replies {
            for row in recording.devices.iter().map(|device| &device.row) {
                let text = by_device.get(&row.name).and_then(|samples| samples.first());
                replies.extend(text.map(|text| (row, command, text)));
            }
        }
        fastrand::Rng::with_seed(recording.seed).shuffle(&mut replies);

        let (mut rejections, mut answers) = (0, 0);
        for (row, command, text) in replies {
            let platform = self.platforms.catalog().load(&row.platform).await.map_err(LabError::failed)?;
            let (is_rejection, taken, name, label) = match platform.classify(command, text, &[]).await.outcome {
                Outcome::Rejected => (true, &mut rejections, "rejections", "Rejections called rejections"),
                Outcome::Data => (false, &mut answers, "answers", "Answers called answers"),
                _ => continue,
            };
            if *taken < REPLIES_TO_JUDGE {
                *taken += 1;
                let opinion = Aide::opinion(&self.ask(Aide::Judge, command, text, score).await?);
                score.add(name, label, opinion == Some(is_rejection), 1);
                score.add("wrong", "Opinions that were wrong", opinion == Some(!is_rejection), 1);
            }
            if rejections.min(answers) == REPLIES_TO_JUDGE {
                break;
            }
        }
        Ok(())
    }

    async fn pick_anchors(&self, trial: Trial, score: &mut JobScore) -> Result<(), LabError> {
        let telling = self.telling_findings(trial).await?;
        let mut asked = Vec::new();
        for (_, Step { evidence, command, text, .. }) in &telling {
            if text.len() < LONG_REPLY || asked.contains(&evidence) {
                continue;
            }
            asked.push(evidence);
            let (kept, dropped) = Aide::passages(&self.ask(Aide::Anchors, command, text, score).await?, text);
            let mut wanted = telling.iter().filter(|(_, step)| step.evidence == *evidence);
            let holds_value =
                wanted.any(|(it, _)| kept.iter().any(|passage| crate::score::has_word(passage, &it.value)));
            score.add("literal", "Passages found exactly in the reply", kept.len(), kept.len() + dropped);
            score.add("telling", "Replies whose anchors hold a value that shows the fault", holds_value, 1);
        }
        Ok(())
    }

    async fn ask(&self, aide: Aide, command: &str, text: &str, score: &mut JobScore) -> Result<ChatReply, LabError> {
        let model = self.model_for(score.role)?;
        let mut request = aide.request(&self.harness, model, command, text);
        // A saved case's replies may be a real device's configuration.
        request.holds_configuration = crate::Scenario::named(&score.scenario).is_err();
        let reply = model.chat(&request, Priority::Person).await;
        let reply = reply.map_err(LabError::failed)?;
        score.spent = [score.spent, spent_on(&reply)].into_iter().sum();
        Ok(reply)
    }

    /// The quoted findings behind the playbooks' causes, each with its source. None if the playbooks were wrong.
    async fn telling_findings(&self, trial: Trial) -> Result<Vec<(Finding, Step)>, LabError> {
        self.in_session(trial, async |stage, session| {
            let report = session.report(stage, Some(Planner::Playbooks)).await?;
            let is_cited = |it: &&Finding| report.causes.iter().any(|cause| cause.findings.contains(&it.id));
            let cited: Vec<Finding> =
                report.findings.iter().filter(is_cited).filter(|it| !it.value.is_empty()).cloned().collect();
            let trajectory = session.trajectory(stage, report)?;
            let sourced = |finding: Finding| trajectory.step(&finding.evidence).cloned().map(|step| (finding, step));
            Ok(if stage.score(&trajectory).found {
                cited.into_iter().filter_map(sourced).collect()
            } else {
                Vec::new()
            })
        })
        .await
    }
}
