//! Questions that ask for a fact. The JSON of questions and results is public and stored: it only ever grows.

mod collect;
pub(crate) mod edge;
pub(crate) mod facts;
pub(crate) mod gather;
mod locate;
mod path;
pub(crate) mod placement;
mod rates;
pub(crate) mod reads;
mod wording;

pub(crate) use self::edge::{is_lag, leads_inward};

use std::fmt;
use std::net::IpAddr;

use futures::future::BoxFuture;
use linesman_core::flow_fields::{check_packet, family};
use linesman_core::report::AnswerTable;
use linesman_core::symptom::{Place, Protocol, Symptom};
use linesman_core::table::{self, Selection};
use linesman_core::text::{parse_mac, shorten};
use linesman_core::{Inventory, Operation, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::collect::{Count, Table, TableRow, all_columns};
pub use self::locate::{Located, Location, Sighting};
pub use self::path::{Direction, Ending, Hop, Outcome, Paths, Rewrite};
use crate::conclusion::Ledger;

use crate::scene::Scene;
use crate::{Bench, Diagnosis, Observation, Settings};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Plain {
    /// `target` is a MAC or an IP address.
    Locate { target: String, vrf: Option<String> },
    /// Each end is an address or a device. A port with no protocol is TCP, and `size` is in bytes of IP.
    Path {
        source: String,
        destination: String,
        vrf: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        protocol: Option<Protocol>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        port: Option<u16>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        size: Option<u32>,
    },
    /// `devices` are selectors.
    Collect {
        operation: Operation,
        devices: Vec<String>,
        #[serde(flatten)]
        selection: Selection,
        /// Tables to try in turn, with the same selection, while there are no rows.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        otherwise: Vec<Operation>,
    },
}

/// A plain question's answer as data.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Findings {
    Located(Located),
    Paths(Paths),
    Table(Table),
}

/// A device that gave no whole answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unasked {
    pub device: String,
    pub why: String,
}

/// What a procedure has to say.
struct Told {
    text: String,
    /// Whether the text answers the question, or says why it cannot be answered.
    is_answer: bool,
    observations: Vec<Observation>,
    table: Option<AnswerTable>,
}

impl Plain {
    /// Says what is wrong with the question. Sends nothing.
    pub fn check(&self, inventory: &Inventory) -> Result<(), String> {
        let is_address = |text: &str| text.trim().parse::<IpAddr>().is_ok();
        match self {
            Self::Locate { target, .. } if !is_address(target) && parse_mac(target).is_none() => Err(format!(
                "{:?} is neither a MAC nor an IP address; write it as 00:1b:2c:3d:4e:5f, 001b.2c3d.4e5f or 192.0.2.7",
                shorten(target, 60)
            )),
            Self::Locate { .. } => Ok(()),
            Self::Path { source, destination, protocol, port, size, .. } => {
                check_packet(*protocol, *port, *size)?;
                let [from, to] = [source, destination].map(|end| Place::from(end.trim().to_owned()));
                family(Some(&from), Some(&to))?;
                [source, destination]
                    .into_iter()
                    .filter(|end| !is_address(end) && inventory.rows_of(end).next().is_none())
                    .try_for_each(|end| inventory.require(end).map(drop))
                    .map_err(|error| format!("each end of a path is an address or a device, and {error}"))
            }
            Self::Collect { devices, .. } if devices.is_empty() => Err("name at least one device".to_owned()),
            Self::Collect { operation, devices, selection, otherwise } => {
                for operation in [operation].into_iter().chain(otherwise) {
                    table::check_arguments(operation)?;
                    selection.parse(&operation.name)?;
                }
                inventory.select(devices).map(drop).map_err(|error| error.to_string())
            }
        }
    }

    pub fn answer<'a>(&'a self, bench: &'a dyn Bench, settings: &'a Settings) -> BoxFuture<'a, (Diagnosis, Findings)> {
        Box::pin(self.find(bench, settings))
    }

    async fn find(&self, bench: &dyn Bench, settings: &Settings) -> (Diagnosis, Findings) {
        let mut scene = Scene::new(bench, settings, Symptom::default());
        let (told, findings) = match self {
            Self::Locate { target, vrf } => {
                let (told, located) = locate::locate(&mut scene, target.trim(), vrf.as_deref()).await;
                (told, Findings::Located(located))
            }
            &Self::Path { ref source, ref destination, ref vrf, protocol, port, size } => {
                let (source, target, vrf) = (source.trim(), destination.trim(), vrf.as_deref());
                let (told, paths) =
                    path::paths(&mut scene, &path::Query { source, target, vrf, protocol, port, size }).await;
                (told, Findings::Paths(paths))
            }
            Self::Collect { operation, devices, selection, otherwise } => {
                let operation = &operation.clone().as_meant();
                let ask = |operation| collect::collect(bench, collect::Asked { operation, devices, selection });
                let (mut told, mut table) = ask(operation).await;
                for operation in otherwise {
                    if table.rows.is_empty() {
                        let (next, rows) = ask(operation).await;
                        told.text = format!("{} {}", told.text, next.text);
                        if !rows.rows.is_empty() || !told.is_answer {
                            (told, table) = (Told { text: told.text, ..next }, rows);
                        }
                    }
                }
                (told, Findings::Table(table))
            }
        };
        if !told.is_answer {
            scene.caveat(None, told.text.clone(), None);
            scene.gaps.rotate_right(1);
        }
        let mut ledger = Ledger::default();
        let diagnosis = Diagnosis {
            verdict: if told.is_answer { Verdict::Answered } else { Verdict::Unresolved },
            answer: told.is_answer.then_some(told.text),
            symptom: ledger.enter(told.observations),
            observations: ledger.0,
            suspects: Vec::new(),
            theories: Vec::new(),
            next_step: scene.gaps.iter().find_map(|gap| gap.remedy.clone()),
            gaps: scene.gaps,
            examined: Vec::new(),
            table: told.table,
            affects: Vec::new(),
        };
        (diagnosis, findings)
    }
}

impl fmt::Display for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inside = |vrf: &Option<String>| vrf.as_ref().map(|vrf| format!(" in VRF {vrf}")).unwrap_or_default();
        match self {
            Self::Locate { target, vrf } => write!(f, "Which port is {target} on{}?", inside(vrf)),
            Self::Path { source, destination, vrf, protocol, port, size } => {
                let protocol = protocol.or(port.map(|_| Protocol::Tcp));
                let mut packet = protocol.map(|it| format!(" for {}", it.as_str().to_uppercase())).unwrap_or_default();
                packet.extend(port.map(|port| format!(" port {port}")));
                packet.extend(size.map(|size| format!(" with packets of {size} bytes")));
                write!(f, "What is the path from {source} to {destination}{packet}{}?", inside(vrf))
            }
            Self::Collect { operation, devices, selection, .. } => {
                let wanted = String::from_iter(selection.conditions.iter().map(|it| format!(", with {it}")));
                write!(f, "Collect {operation} from {}{}.", shorten(&devices.join(", "), 500), shorten(&wanted, 500))
            }
        }
    }
}

/// `a, b and 7 more`.
pub(crate) fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 20;
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => crate::scene::listed(names),
    }
}
