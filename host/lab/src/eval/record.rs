//! Makes a recording of what a planner asked, and of enough more that another planner has something to read.

use futures::future::try_join_all;
use jiff::Timestamp;
use linesman_core::{Device, Operation, Request};
use linesman_platforms::Platforms;
use linesman_store::{Filter, RecordKind};

use super::session::{REQUESTER, Session};
use super::stage::{Source, Stage};
use crate::live::Lab;
use crate::recording::{FORMAT, RecordedDevice, replies_in};
use crate::{LabError, Recording};

/// Read again after the probes, so that the recording shows whether they rise.
const COUNTING: &[&str] = &["counters", "shapers", "filters"];

pub(super) async fn record(stage: &Stage, session: &Session, platforms: &Platforms) -> Result<Recording, LabError> {
    let Source::Live(lab, _) = &stage.source else {
        return Err(LabError::Usage("only a live lab can be recorded".to_owned()));
    };
    let reachable = stage.devices.iter().filter(|device| lab.is_reachable(device));
    try_join_all(reachable.map(|device| survey(lab, device, session, platforms))).await?;

    let records = session.store.list(&Filter::default()).map_err(LabError::failed)?;
    let checks = records.iter().filter(|record| record.header.kind == RecordKind::Check);
    let replies =
        replies_in(checks.map(|it| session.store.get(it.id)).collect::<Result<_, _>>().map_err(LabError::failed)?);
    let recorded = |device: &Device| RecordedDevice {
        row: Device { port: 0, ..device.clone() },
        prompt: lab.is_reachable(device).then(|| lab.prompt(device)),
        username_suffix: String::new(),
    };
    Ok(Recording {
        format: FORMAT,
        scenario: stage.scenario.name.clone(),
        seed: stage.seed,
        recorded_at: Timestamp::now(),
        software: lab.software().await?,
        question: stage.question.clone(),
        named: Vec::new(),
        truth: stage.truth.clone(),
        links: stage.links.clone(),
        deny: stage.scenario.deny.clone(),
        devices: stage.devices.iter().map(recorded).collect(),
        replies,
    })
}

/// Every operation that needs no argument, then routes and probes towards both ends of the path.
async fn survey(lab: &Lab, device: &Device, session: &Session, platforms: &Platforms) -> Result<(), LabError> {
    let platform = platforms.catalog().load(&device.platform).await.map_err(LabError::failed)?;
    let mut first: Vec<Operation> = platform.facts(Vec::new()).operations.iter().map(Operation::new).collect();
    for handle in &lab.topology.path {
        let host = lab.topology.node(handle)?;
        let Some((address, prefix)) = host.address.zip(host.prefix) else { continue };
        for table in ["routes", "bgp_routes"] {
            first.push(Operation::new(table).with("address", address.to_string()));
            first.push(Operation::new(table).with("prefix", prefix.to_string()));
        }
        first.push(Operation::new("ping").with("destination", address.to_string()));
        if lab.topology.node_named(device.node()).is_some_and(|node| lab.topology.path.contains(&node.handle)) {
            first.push(Operation::new("traceroute").with("destination", address.to_string()));
        }
    }

    let network = session.access.network();
    let request = Request { requester: REQUESTER.into(), reason: "for the recording".into(), ..Request::default() };
    for round in [first, COUNTING.iter().copied().map(Operation::new).collect()] {
        let mut asked = Vec::new();
        for operation in round {
            // An operation that the platform lacks, or that needs another argument, has no commands.
            for command in platform.render(&operation, None).await.unwrap_or_default() {
                if !asked.contains(&command) {
                    network.run(&device.name, &command, &request).await.map_err(LabError::failed)?;
                    asked.push(command);
                }
            }
        }
    }
    Ok(())
}
