//! Changes to one BGP neighbour.

use linesman_core::change::{Expectation, Kind, Radius};
use linesman_core::{Operation, Row};

use super::{Asked, Sketch, Threat, fact, impossible, taking, vrf_of, word};
use crate::survey::{Obstacle, Survey};

pub(super) struct Peer {
    row: Row,
    /// How many other sessions of its VRF are up.
    others_up: usize,
}

impl Peer {
    pub async fn read(survey: &mut Survey, asked: &Asked<'_>) -> Result<Self, Obstacle> {
        let (neighbor, vrf) = (asked.word("neighbor"), asked.vrf());
        let peers = survey.rows(asked.device, &sessions(asked)).await?.into_iter().filter(|row| vrf_of(row) == vrf);
        let (mut named, others): (Vec<Row>, Vec<Row>) = peers.partition(|row| word(row, "neighbor") == neighbor);
        let Some(row) = named.pop() else {
            return impossible(format!("{} has no BGP neighbour {neighbor} in the VRF {vrf}", asked.device.name));
        };
        Ok(Self { row, others_up: others.iter().filter(|row| is_established(row)).count() })
    }

    pub fn is_established(&self) -> bool {
        is_established(&self.row)
    }

    /// A session that is down passes through several states, which are all the same to a plan.
    pub fn fact(&self) -> String {
        let settings = fact(&self.row, &["neighbor", "vrf", "remote_as", "shutdown", "group"]);
        format!("{settings} established={}", self.is_established())
    }

    pub fn expect(&self, asked: &Asked<'_>) -> Expectation {
        let about = asked.expect(&sessions(asked)).with("neighbor", word(&self.row, "neighbor"));
        about.with("vrf", word(&self.row, "vrf"))
    }
}

pub(super) async fn sketch(survey: &mut Survey, asked: &Asked<'_>) -> Result<Sketch, Obstacle> {
    let peer = Peer::read(survey, asked).await?;
    let (neighbor, kind, row) = (asked.word("neighbor"), asked.kind, &peer.row);
    let up = || peer.expect(asked).with("state", "established");
    let bounded = (Radius::Bounded, format!("The routes exchanged with {neighbor}."));
    if kind == Kind::NeighborSoftReset {
        if !peer.is_established() {
            return impossible(format!("the session with {neighbor} is down, so a soft reset would do nothing"));
        }
        return Ok(Sketch {
            apply: asked.operation.clone(),
            undo: None,
            afterwards: None,
            expected: format!("The routes exchanged with {neighbor} pass the policy again, and the session stays up."),
            reach: bounded,
            threat: None,
            state: vec![peer.fact()],
            pre_checks: vec![up()],
            effect: Vec::new(),
            post_checks: vec![up()],
        });
    }

    let (attribute, wanted) = match kind {
        Kind::NeighborRemoteAs => ("remote_as", asked.word("remote_as")),
        _ => ("shutdown", (kind == Kind::NeighborDisable).to_string()),
    };
    let present = word(row, attribute);
    if present == wanted {
        return impossible(format!("the neighbour {neighbor} already has {attribute}={wanted}"));
    }
    if present.is_empty() {
        return impossible(format!(
            "no {attribute} is shown for {neighbor}, so the change could not be checked or undone"
        ));
    }
    // A neighbour may show another local AS than its process has.
    let mut instances = Vec::new();
    if survey.gives_rows(&asked.device.name, "bgp_instances").await? {
        instances = survey.rows(asked.device, &asked.passing(Operation::new("bgp_instances"), &["vrf"])).await?;
    }
    let process = instances.iter().find(|instance| vrf_of(instance) == asked.vrf()).unwrap_or(row);
    let on = |kind: Kind| {
        taking(taking(asked.passing(kind.operation(), &["neighbor", "vrf"]), row, &["group"]), process, &["local_as"])
    };
    let (apply, undo) = match kind {
        Kind::NeighborEnable => (on(kind), on(Kind::NeighborDisable)),
        Kind::NeighborDisable => (on(kind), on(Kind::NeighborEnable)),
        _ => (asked.passing(on(kind), &["remote_as"]), taking(on(kind), row, &["remote_as"])),
    };
    let stays_shut =
        kind == Kind::NeighborDisable || (kind == Kind::NeighborRemoteAs && word(row, "shutdown") == "true");
    let is_internal = word(row, "remote_as") == word(process, "local_as");
    let address = row.text("remote_address").unwrap_or(&neighbor).to_owned();
    Ok(Sketch {
        apply,
        undo: Some(undo),
        afterwards: None,
        expected: match kind {
            Kind::NeighborEnable => format!("The neighbour {neighbor} is enabled, and its session comes up."),
            Kind::NeighborDisable => format!("The neighbour {neighbor} is shut down."),
            _ => format!("The neighbour {neighbor} has the remote AS {wanted} in place of {present}."),
        },
        reach: match peer.is_established() && peer.others_up == 0 {
            true => {
                (Radius::Unbounded, format!("{neighbor} is the only session that is up, so every BGP route would go."))
            }
            false => bounded,
        },
        threat: peer.is_established().then(|| Threat::Session { address, is_internal, vrf: asked.vrf() }),
        state: vec![peer.fact()],
        pre_checks: vec![peer.expect(asked).with(attribute, present)],
        effect: vec![peer.expect(asked).with(attribute, wanted)],
        post_checks: if stays_shut { vec![up().exactly(0)] } else { vec![up()] },
    })
}

fn sessions(asked: &Asked<'_>) -> Operation {
    asked.passing(Operation::new("bgp"), &["vrf"])
}

pub(super) fn is_established(row: &Row) -> bool {
    row.text("state") == Some("established")
}
