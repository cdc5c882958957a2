//! Real traffic on a generated network, by way of traffic.pl.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::LabError;
use crate::generated::packets::{Fate, Packet};
use crate::generated::{Family, Flow, Health, Kind, Network};
use crate::live::spaces::{Spaces, WIRES};

/// The number of the system call `setns`, for which Perl has no name. Newer architectures share one table.
const SETNS: u32 = if cfg!(target_arch = "x86_64") { 308 } else { 268 };
const ANSWER_DEADLINE: Duration = Duration::from_secs(120);

pub(super) struct Traffic {
    /// It ends when its input is closed.
    _process: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

/// How many of a flow's tries passed a small exchange, and then a large one.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Passed {
    tries: u32,
    small: u32,
    large: u32,
}

impl Passed {
    pub fn health(self) -> Health {
        match self {
            Self { small: 0, .. } => Health::Down,
            Self { tries, small, .. } if small < tries => Health::Partial,
            Self { tries, large, .. } if large < tries => Health::LargePacketsLost,
            _ => Health::Works,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self { tries: self.tries + other.tries, small: self.small + other.small, large: self.large + other.large }
    }
}

impl Traffic {
    /// Starts the hosts' servers, and watches the routers' tables.
    pub async fn start(spaces: &Spaces, network: &Network) -> Result<Self, LabError> {
        // The longer one outlasts TCP's first repeat of a SYN.
        let patience = if network.forwards_in_user_space || spaces.is_in_a_guest() { "1.5" } else { "0.4" };
        let mut command = Command::from(spaces.command(Some(WIRES)));
        command.args(["perl", "-e", include_str!("traffic.pl"), &SETNS.to_string(), patience]);
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().map_err(LabError::io("start the lab's traffic"))?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| LabError::failed("the lab's traffic has no pipes"))?;
        let mut traffic = Self { _process: process, input, output: BufReader::new(output).lines() };
        for node in &network.nodes {
            let everywhere = if node.address(Family::V6).is_some() { "::" } else { "0.0.0.0" };
            for port in &node.listens {
                traffic.ask(format!("listen {} {everywhere} {port}", node.name)).await?;
            }
            if node.kind == Kind::Router {
                traffic.ask(format!("watch {}", node.name)).await?;
            }
        }
        Ok(traffic)
    }

    async fn ask(&mut self, line: String) -> Result<String, LabError> {
        let exchange = async {
            self.input.write_all(format!("{line}\n").as_bytes()).await?;
            self.output.next_line().await
        };
        let answer = tokio::time::timeout(ANSWER_DEADLINE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        match answer.map_err(LabError::io("send traffic in the lab"))? {
            Some(answer) if !answer.starts_with("error") => Ok(answer),
            answer => Err(LabError::Failed(format!("the lab's traffic: {}", answer.as_deref().unwrap_or("it ended")))),
        }
    }

    /// Whether any router's kernel has changed a route since this was last asked.
    pub async fn routes_changed(&mut self) -> Result<bool, LabError> {
        Ok(self.ask("changes".to_owned()).await? != "0")
    }

    /// Tries each flow so many times, each from a port of its own.
    pub async fn try_flows(&mut self, network: &Network, flows: &[Flow], tries: u32) -> Result<Vec<Passed>, LabError> {
        let word =
            |it: &Flow| format!(" {},{},{}", network.nodes[it.source].name, it.to.address, it.to.port.unwrap_or(0));
        let line = format!("flows {tries} {}{}", network.least_mtu(), flows.iter().map(word).collect::<String>());
        let counts: Result<Vec<u32>, _> = self.ask(line).await?.split(' ').map(str::parse).collect();
        let counts = counts.map_err(LabError::failed)?;
        Ok(counts.chunks_exact(2).map(|pair| Passed { tries, small: pair[0], large: pair[1] }).collect())
    }

    /// Absent if the sender no longer has the packet's source address.
    pub async fn send(&mut self, network: &Network, packet: &Packet) -> Result<Option<Fate>, LabError> {
        let Packet { sender, source, destination, protocol, port, size } = packet;
        let (sender, port, size) = (&network.nodes[*sender].name, port.unwrap_or(0), size.unwrap_or(0));
        let witnesses = Vec::from_iter(network.nodes.iter().map(|node| node.name.as_str())).join(" ");
        let line = format!("packet {sender} {source} {destination} {protocol} {port} {size} {witnesses}");
        match self.ask(line).await?.as_str() {
            "answered" => Ok(Some(Fate::Answered)),
            "delivered" => Ok(Some(Fate::Delivered)),
            "unclaimed" => Ok(Some(Fate::Unclaimed)),
            "lost" => Ok(Some(Fate::Lost)),
            "unsent" => Ok(None),
            other => Err(LabError::Failed(format!("the lab's traffic gave the unknown answer {other:?}"))),
        }
    }
}
