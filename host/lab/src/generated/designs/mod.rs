//! The kinds of network that a seed can be drawn as.

mod branch;
mod campus;
mod mpls;
mod parts;
mod routed;
mod services;
mod sites;
mod slow;
mod vrfs;
mod vxlan;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{InventoryStyle, Network};
use crate::draw::Draw;

const ALL: &[Design] = &[
    routed::DESIGN,
    campus::SWITCHED,
    vxlan::OVERLAY,
    sites::TUNNELS,
    campus::BRIDGED,
    vrfs::DESIGN,
    vxlan::FABRIC,
    mpls::DESIGN,
    sites::ENCAPSULATED,
    services::DESIGN,
    slow::DESIGN,
];

#[derive(Clone, Copy)]
pub struct Design {
    pub word: &'static str,
    /// Fills an empty network with nodes and flows, and offers the changes that are the design's own.
    pub(super) build: fn(&mut Network, &mut Draw),
    pub(super) inventory: fn(u64) -> InventoryStyle,
    /// What it runs, beyond what every lab does.
    pub(crate) programs: &'static [&'static str],
    /// Commands that fail on a kernel that cannot run it.
    pub(crate) kernel_test: &'static str,
}

impl Design {
    /// Seeds take the designs in turn.
    pub fn of_seed(seed: u64, designs: &[Self]) -> Self {
        seed.checked_rem(designs.len() as u64).map_or_else(Self::default, |turn| designs[turn as usize])
    }
}

impl Default for Design {
    fn default() -> Self {
        routed::DESIGN
    }
}

impl PartialEq for Design {
    fn eq(&self, other: &Self) -> bool {
        self.word == other.word
    }
}

impl fmt::Debug for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word)
    }
}

impl Serialize for Design {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word)
    }
}

impl<'de> Deserialize<'de> for Design {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl FromStr for Design {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let design = ALL.iter().copied().find(|design| design.word == word);
        design.ok_or_else(|| format!("the designs are {}", Vec::from_iter(ALL.iter().map(|it| it.word)).join(", ")))
    }
}
