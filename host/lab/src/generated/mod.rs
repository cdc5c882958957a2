//! Networks drawn from a seed, and the mechanical changes that break them. Nothing here knows a kind of fault.

#[cfg(feature = "live")]
pub(crate) mod changes;
pub(crate) mod demand;
mod designs;
mod filter;
mod flows;
mod frr;
mod layout;
pub(crate) mod mutation;
pub(crate) mod network;
pub(crate) mod packets;
mod policies;
pub(crate) mod question;
mod routing;
pub mod score;
#[cfg(test)]
mod tests;

pub use self::designs::Design;
pub use self::flows::{Flow, Health};
pub use self::mutation::Mutation;
pub(crate) use self::network::{Family, Kind, Node};
pub use self::network::{InventoryStyle, Network};
use crate::draw::Draw;

/// What `lab up` and a run's `scenario` call such a network.
pub const NAME: &str = "generated";

impl Network {
    /// The inventory's style is the seed's unless one is given. The network itself is the same in every style.
    pub fn draw(seed: u64, design: Design, inventory: Option<InventoryStyle>) -> Self {
        let mut network = Self {
            seed,
            design,
            inventory: inventory.unwrap_or((design.inventory)(seed)),
            features: Default::default(),
            flows: Vec::new(),
            nodes: Vec::new(),
            has_links_file: false,
            has_descriptions: false,
            blocks: Vec::new(),
            core: Default::default(),
            lans: Vec::new(),
            offers: Vec::new(),
            dead_seconds: 4,
            tunnel_mtu: None,
            forwards_in_user_space: false,
            demand: None,
        };
        (design.build)(&mut network, &mut Draw::new(seed));
        network
    }
}
