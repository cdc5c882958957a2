//! Reaching the nodes of a running lab without SSH, from any process of the same user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use linesman_core::Device;
use linesman_core::text::{did_you_mean, shorten};
use serde::{Deserialize, Serialize};

use super::spaces::Spaces;
use crate::LabError;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Remote {
    format: u32,
    spaces: Spaces,
    /// The node of each inventory row.
    nodes: BTreeMap<String, String>,
}

impl Remote {
    /// `others` are nodes that may have no row.
    pub(super) fn new<'a>(spaces: Spaces, devices: &'a [Device], others: impl IntoIterator<Item = &'a str>) -> Self {
        let rows = devices.iter().map(|device| (device.name.as_str(), device.node()));
        let names = rows.chain(others.into_iter().map(|node| (node, node)));
        let nodes = names.map(|(name, node)| (name.to_owned(), node.to_owned())).collect();
        Self { format: FORMAT, spaces, nodes }
    }

    /// The lab that is running for a site.
    pub async fn find(site: &Path) -> Result<Self, LabError> {
        let saved = std::fs::read(Self::file(site)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        match saved {
            Some(remote) if remote.format == FORMAT && remote.spaces.is_running().await => Ok(remote),
            _ => Err(LabError::Usage(format!(
                "no lab of yours is running for the site {0}; give the --site that `lab up` was given, or start \
                 one with `linesman --site {0} lab up SCENARIO`",
                site.display()
            ))),
        }
    }

    pub(super) fn save(&self, site: &Path) -> Result<(), LabError> {
        let file = Self::file(site);
        let json = serde_json::to_vec(self).map_err(|error| LabError::data("the lab's state", error))?;
        std::fs::write(&file, json).map_err(LabError::writing(&file))
    }

    fn file(site: &Path) -> PathBuf {
        site.join("state/lab.json")
    }

    /// A command that runs as root on a node, or on the node of an inventory row, once a program is added to it.
    pub fn command(&self, name: &str) -> Result<Command, LabError> {
        let node = self.nodes.get(&name.to_lowercase()).ok_or_else(|| {
            let hint = did_you_mean(name, self.nodes.values().map(String::as_str));
            LabError::Usage(format!("the lab has no node {:?} (see `linesman device list`){hint}", shorten(name, 80)))
        })?;
        Ok(self.spaces.command(Some(node)))
    }
}
