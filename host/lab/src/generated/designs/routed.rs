//! Routers, LANs, filters and NAT.

use super::Design;
use crate::draw::Draw;
use crate::generated::{InventoryStyle, Network, flows, layout, policies, routing};

pub(super) const DESIGN: Design = Design {
    word: "routed",
    build,
    inventory: |seed| InventoryStyle::ALL[(seed % 4) as usize],
    programs: &[],
    kernel_test: "",
};

pub(super) fn build(network: &mut Network, draw: &mut Draw) {
    layout::lay_out(network, draw);
    routing::configure(network, draw);
    flows::intend(network, draw);
    policies::apply(network, draw);
}
