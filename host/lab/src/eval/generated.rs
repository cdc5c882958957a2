//! Puts a planner through a generated network.

use std::path::Path;

use linesman_core::Report;
use linesman_investigate::plain::Plain;
use linesman_investigate::{NewCase, Pace};

use super::session::Session;
use super::{Evaluator, record};
use crate::generated::packets::{self, Compared};
use crate::generated::score::{Answer, Run, Truth};
use crate::generated::{InventoryStyle, NAME, Network};
use crate::live::{GeneratedLab, Isolation};
use crate::score::trajectory::Claimed;
use crate::{LabError, Recording};

impl Evaluator {
    /// Scores the planner, and then `path` on so many packets if the inventory holds every node as root.
    pub async fn generated(&self, network: Network, packets: usize) -> Result<Run, LabError> {
        let packets =
            if network.inventory == InventoryStyle::WithHosts && network.demand.is_none() { packets } else { 0 };
        self.in_lab(network, async |lab, session| examine(lab, session, packets).await).await
    }

    /// Scores the planner live, and saves what the devices said in a folder, unless the truth moved.
    pub async fn record_generated(&self, network: Network, folder: &Path) -> Result<Run, LabError> {
        self.in_lab(network, async |lab, session| {
            let run = examine(lab, session, 0).await?;
            if !run.truth.moved {
                record::generated(lab, &run, session, &self.platforms).await?.save(folder)?;
            }
            Ok(run)
        })
        .await
    }

    /// Scores the planner on a file that `record_generated` saved.
    pub async fn replay_generated(&self, file: &Path) -> Result<Run, LabError> {
        let recording = Recording::read(file)?;
        let foreign = || LabError::data(&file.display().to_string(), "it is not a recording of a generated network");
        let recorded = recording.generated.clone().ok_or_else(foreign)?;
        let served = recording.serve().await?;
        let session = Session::open(self, served.site_dir())?;
        let report = session.run(NewCase { question: recording.question, ..NewCase::default() }, Pace::Instant).await;
        let answers = report.and_then(|report| Ok((session.first_report(&report)?, report)));
        session.close().await;
        if let Some(keep) = &self.keep {
            crate::site::copy_folder(served.site_dir(), &keep.join(&recording.scenario))?;
        }
        let (first, report) = answers?;
        let run = Run::new(recording.seed, recorded.truth, answer_in(report), Vec::new()).after(first.map(answer_in));
        Ok(Run { recorded_result: Some(recorded.result), ..run })
    }

    async fn in_lab(
        &self,
        network: Network,
        work: impl AsyncFnOnce(&mut GeneratedLab, &Session) -> Result<Run, LabError>,
    ) -> Result<Run, LabError> {
        let seed = network.seed;
        let mut lab = GeneratedLab::start(Isolation::Sealed, network, &|step| tracing::debug!(seed, step)).await?;
        let site = crate::site::temporary_folder()?;
        lab.site_plan().await?.write(site.path())?;
        let session = Session::open(self, site.path())?;
        let run = work(&mut lab, &session).await;
        session.close().await;
        lab.stop().await;
        if let Some(keep) = &self.keep {
            crate::site::copy_folder(site.path(), &keep.join(format!("{NAME}-{seed}")))?;
        }
        run
    }
}

async fn examine(lab: &mut GeneratedLab, session: &Session, packets: usize) -> Result<Run, LabError> {
    let report = session.run(NewCase { question: lab.question.text.clone(), ..NewCase::default() }, Pace::Live).await?;
    let moved = lab.has_moved().await?;
    let compared = compare_paths(lab, session, if moved { 0 } else { packets }).await?;
    let GeneratedLab { network, mutation, question, .. } = lab;
    let in_inventory = network.nodes.iter().any(|node| node.name == mutation.node && network.inventory.holds(node));
    let truth = Truth {
        design: network.design,
        inventory: network.inventory,
        nodes: network.nodes.len(),
        features: network.features.iter().map(|&feature| feature.to_owned()).collect(),
        mutation: mutation.clone(),
        in_inventory,
        hidden: in_inventory && mutation.is_hidden_from(network.inventory),
        flow: network
            .demand
            .as_ref()
            .map_or_else(|| network.flows[question.flow].describe(network), |it| it.description.clone()),
        health: question.health,
        moved,
        question: question.text.clone(),
    };
    let first = session.first_report(&report)?.map(answer_in);
    Ok(Run::new(network.seed, truth, answer_in(report), compared).after(first))
}

fn answer_in(report: Report) -> Answer {
    Answer {
        spent: (&report.usage).into(),
        time_ms: report.usage.time_ms,
        pointed: report
            .findings
            .iter()
            .filter(|it| report.pointed.contains(&it.id))
            .map(|it| it.statement.clone())
            .collect(),
        planner: report.model.filter(|_| report.planner == "model").unwrap_or(report.planner),
        verdict: report.verdict,
        causes: report.causes.into_iter().map(Claimed::from).collect(),
        gaps: report.gaps.into_iter().map(|gap| gap.summary).collect(),
        commands: report.checks.len(),
    }
}

async fn compare_paths(lab: &mut GeneratedLab, session: &Session, count: usize) -> Result<Vec<Compared>, LabError> {
    let mut compared = Vec::new();
    // A change may have taken a host's address away, and with it the packets that the host could send.
    let drawn: Vec<_> = packets::draw(&lab.network, &lab.mutation).take(count * 10).collect();
    for packet in drawn {
        if compared.len() == count {
            break;
        }
        let Some(fate) = lab.send(&packet).await? else { continue };
        let plain: Plain = serde_json::from_value(packet.question()).map_err(LabError::failed)?;
        let report = session
            .run(NewCase { question: plain.to_string(), plain: Some(plain), ..NewCase::default() }, Pace::Live)
            .await?;
        let paths = session.cases.result(report.id).map_err(LabError::failed)?;
        compared.push(packet.compare(fate, &paths.unwrap_or_default()));
    }
    Ok(compared)
}
