//! Makes a recording of what a planner asked, and of enough more that another planner has something to read.

use futures::future::try_join_all;
use jiff::Timestamp;
use linesman_core::{Device, Operation, Request};
use linesman_platforms::Platforms;
use linesman_store::{Filter, RecordKind};

use super::session::{REQUESTER, Session};
use super::stage::{Source, Stage};
use crate::generated::score::{Recorded, Run};
use crate::live::{GeneratedLab, prompt};
use crate::recording::{FORMAT, RecordedDevice, Replies, replies_in};
use crate::scenario::{Expectation, Truth};
use crate::{LabError, Recording};

/// Read again after the probes, so that the recording shows whether they rise.
const COUNTING: &[&str] = &["counters", "shapers", "filters"];

pub(super) async fn record(stage: &Stage, session: &Session, platforms: &Platforms) -> Result<Recording, LabError> {
    let Source::Live(lab, _) = &stage.source else {
        return Err(LabError::Usage("only a live lab can be recorded".to_owned()));
    };
    let hosts: Vec<_> = lab.topology.path.iter().map(|handle| lab.topology.node(handle)).collect::<Result<_, _>>()?;
    let towards_hosts = |device: &Device| {
        let mut operations = Vec::new();
        for (address, prefix) in hosts.iter().filter_map(|host| host.address.zip(host.prefix)) {
            for table in ["routes", "bgp_routes"] {
                operations.push(Operation::new(table).with("address", address.to_string()));
                operations.push(Operation::new(table).with("prefix", prefix.to_string()));
            }
            operations.push(Operation::new("ping").with("destination", address.to_string()));
            if hosts.iter().any(|host| host.name == device.node()) {
                operations.push(Operation::new("traceroute").with("destination", address.to_string()));
            }
        }
        operations
    };
    let reachable = stage.devices.iter().filter(|device| lab.is_reachable(device));
    try_join_all(reachable.map(|device| survey(device, towards_hosts(device), session, platforms))).await?;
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
        devices: stage.devices.iter().map(|device| recorded(device, lab.is_reachable(device))).collect(),
        replies: replies(session)?,
        generated: None,
    })
}

pub(super) async fn generated(
    lab: &GeneratedLab,
    run: &Run,
    session: &Session,
    platforms: &Platforms,
) -> Result<Recording, LabError> {
    let flow = &lab.network.flows[lab.question.flow];
    let routes = [flow.from, flow.to.address].map(|end| Operation::new("routes").with("address", end.to_string()));
    try_join_all(lab.devices().iter().map(|device| survey(device, routes.to_vec(), session, platforms))).await?;
    let expect = if run.truth.health.is_broken() { Expectation::Fault } else { Expectation::Healthy };
    Ok(Recording {
        format: FORMAT,
        scenario: format!("{}-{}", run.truth.design.word, run.seed),
        seed: run.seed,
        recorded_at: Timestamp::now(),
        software: lab.software().await?,
        question: run.truth.question.clone(),
        named: Vec::new(),
        truth: Truth { expect, faults: Vec::new(), relevant: Vec::new() },
        links: lab.network.links(),
        deny: Vec::new(),
        devices: lab.devices().iter().map(|device| recorded(device, true)).collect(),
        replies: replies(session)?,
        generated: Some(Recorded { truth: run.truth.clone(), result: run.result.to_owned() }),
    })
}

fn recorded(device: &Device, is_reachable: bool) -> RecordedDevice {
    let (row, prompt) = (Device { port: 0, ..device.clone() }, is_reachable.then(|| prompt(device)));
    RecordedDevice { row, prompt, username_suffix: String::new() }
}

fn replies(session: &Session) -> Result<Replies, LabError> {
    let records = session.store.list(&Filter::default()).map_err(LabError::failed)?;
    let checks = records.iter().filter(|record| record.header.kind == RecordKind::Check);
    checks.map(|it| session.store.get(it.id)).collect::<Result<_, _>>().map(replies_in).map_err(LabError::failed)
}

/// Every operation that needs no argument, and then `more`.
async fn survey(
    device: &Device,
    more: Vec<Operation>,
    session: &Session,
    platforms: &Platforms,
) -> Result<(), LabError> {
    let platform = platforms.catalog().load(&device.platform).await.map_err(LabError::failed)?;
    let first: Vec<Operation> = platform.facts(Vec::new()).operations.iter().map(Operation::new).chain(more).collect();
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
