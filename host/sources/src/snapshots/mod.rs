//! Snapshots of each device's tables and configuration. docs/how-to/state.md says what is kept, and how.
//!
//! Each table of each inventory row has a line of versions, in the order of the log and not of the clock.

mod baselines;
mod changes;
mod columns;
mod compare;
mod first_format;
mod history;
mod revisions;
mod room;
mod secrets;
mod steady;
mod taking;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use linesman_core::table::kept_operations;
use linesman_core::text::counted;
use linesman_core::{Device, Halt, Request};
use linesman_site::config;
use linesman_store::StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::baselines::{Baseline, Comparison, NotCompared};
pub(crate) use self::changes::answer;
pub use self::compare::{Change, Difference};
pub use self::history::{Moment, Recalled};
pub use self::revisions::History;
pub(crate) use self::taking::Turns;
pub use self::taking::{BY_FAMILY, Taken};
use crate::Sources;
use crate::answer::{Failure, age};
use crate::hub::{Asked, Hub};

pub(crate) const AT_ONCE: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The node.
    pub device: String,
    pub read: Vec<String>,
    /// The parts that differ from the snapshot before.
    pub changed: Vec<String>,
    /// What could not be read, and why.
    pub failed: Vec<String>,
    /// What the device would not give or was not asked for, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl Sources {
    /// Takes one of each of these devices' nodes, if the site keeps snapshots of it.
    pub fn snapshot(&self, devices: Vec<Device>, request: Request) -> BoxStream<'static, Result<Snapshot, Halt>> {
        let (hub, mut nodes) = (self.0.clone(), HashSet::new());
        let rows = devices.iter().filter(|device| nodes.insert(device.node())).map(|device| hub.snapshot_rows(device));
        let rows = Vec::from_iter(rows.filter(|rows| !rows.is_empty()).map(|rows| rows.into_iter().cloned().collect()));
        let take = move |rows: Vec<Device>| {
            let (hub, request) = (hub.clone(), request.clone());
            async move { Ok(Snapshot::of(&hub.take_all(&Vec::from_iter(&rows), &request).await?)) }
        };
        stream::iter(rows).map(take).buffer_unordered(AT_ONCE).boxed()
    }
}

impl Snapshot {
    /// From what each row of one node gave.
    fn of(rows: &[Taken]) -> Self {
        let all = |of: fn(&Taken) -> Vec<String>| Vec::from_iter(BTreeSet::from_iter(rows.iter().flat_map(of)));
        Self {
            device: rows.first().map(|row| row.node.clone()).unwrap_or_default(),
            read: all(|row| row.parts.iter().filter(|part| part.is_whole).map(|part| part.name.clone()).collect()),
            changed: all(|row| row.changed.clone()),
            failed: all(|row| row.failure.clone().into_iter().collect()),
            left_out: all(|row| {
                row.parts.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.why.as_ref()?))).collect()
            }),
        }
    }
}

impl Hub {
    /// The ways in to a device's node, if the site keeps snapshots of it.
    pub fn snapshot_rows<'a>(&'a self, device: &'a Device) -> Vec<&'a Device> {
        let Some(settings) = &self.settings().snapshots else { return Vec::new() };
        let rows = self.site.inventory.rows_of(device.node());
        rows.filter(|row| config::Sources::holds(&settings.devices, row)).collect()
    }

    /// Baselines and assertions need no settings.
    fn snapshot_settings(&self) -> config::Snapshots {
        self.settings().snapshots.clone().unwrap_or_default()
    }

    async fn take_all(self: &Arc<Self>, rows: &[&Device], request: &Request) -> Result<Vec<Taken>, Halt> {
        let mut taken = Vec::new();
        for row in rows {
            taken.push(self.take(row, &kept_operations(), &[], request).await?);
        }
        Ok(taken)
    }
}

fn unusable(error: StoreError) -> Halt {
    Halt::Log(error.to_string())
}

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let hub = asked.hub;
    hub.migrate_snapshots().await?;
    let covered = hub.site.inventory.devices().iter().filter(|device| !hub.snapshot_rows(device).is_empty());
    let (mut newest, mut nodes, mut held) = (None::<Timestamp>, BTreeSet::new(), BTreeSet::new());
    for row in covered {
        let last = hub.latest(&row.name)?.values().map(|version| version.until).max();
        nodes.insert(row.node());
        held.extend(last.map(|_| row.node()));
        newest = newest.max(last);
    }
    let newest =
        newest.ok_or_else(|| Failure::unreachable("there is none yet; run `linesman source snapshot` or `serve`"))?;
    let (lacking, room) = (nodes.len() - held.len(), hub.room_used()?.div_ceil(1 << 20));
    Ok(format!(
        "{}, {lacking} without one; the newest is {} old; they take {room} MiB",
        counted(nodes.len(), "device"),
        age(newest)
    ))
}
