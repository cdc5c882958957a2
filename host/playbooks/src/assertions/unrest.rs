//! What of a prediction is unknown, because a routing protocol would decide it anew.

use std::collections::BTreeSet;

use ipnet::IpNet;
use linesman_core::Operation;
use linesman_core::assertion::{Demand, FlowDemand, Judgement, Standing};
use linesman_core::change::Kind;

use super::Footprint;
use super::peering::Withdrawn;
use crate::map::Side;

/// What routing may do about a change.
pub(super) enum Unrest {
    None,
    /// Traffic to these addresses may go another way. With BGP sessions among them, so may all that BGP routes.
    Prefix {
        prefix: IpNet,
        why: String,
        holds_peers: bool,
    },
    /// What crosses this port may go another way.
    PortLost {
        port: Side,
        is_down: bool,
        parts: Parts,
        is_dynamic: bool,
        parts_sessions: bool,
        /// Where the way round was worked out, the prefixes for which it was not.
        unsettled: Option<BTreeSet<IpNet>>,
    },
    /// What crosses an eBGP session's link may go another way, unless there is none.
    SessionLost {
        withdrawn: Withdrawn,
        is_only_way: bool,
    },
    /// Routes may appear, and draw traffic.
    Gain {
        why: String,
        only_to: Option<Vec<IpNet>>,
    },
    /// BGP routes may come and go, for this prefix if there is one.
    Bgp {
        node: String,
        prefix: Option<IpNet>,
        is_loss: bool,
    },
}

/// The nodes that stay joined to one end of a link without it, if the link is the only way between two parts.
pub(super) type Parts = Option<BTreeSet<String>>;

impl Unrest {
    pub fn of_flow(&self, demand: FlowDemand, before: &Judgement, was: &Footprint, will: &Footprint) -> Option<String> {
        let addresses = || was.addresses.iter().chain(&will.addresses);
        let uses_bgp = was.routes.iter().any(|(_, protocol)| protocol == "bgp");
        let gets_through = (before.result == Standing::Pass) != (demand == FlowDemand::Blocked);
        let anew = |what: &str| Some(format!("{what}, and how routing would settle cannot be told."));
        match self {
            Self::None => None,
            _ if demand == FlowDemand::Redundant => anew("It may change which paths there are"),
            Self::Prefix { prefix, why, holds_peers } => {
                anew(why).filter(|_| addresses().any(|it| prefix.contains(it)) || (*holds_peers && uses_bgp))
            }
            Self::PortLost { port, is_down, parts, is_dynamic, parts_sessions, unsettled } => {
                let crosses = was.ports.iter().any(|own| own.is_at(port));
                let is_parted = |(first, last): &(String, String)| {
                    parts.as_ref().is_some_and(|it| it.contains(first) != it.contains(last))
                };
                let is_cut_off =
                    *is_down && gets_through && (was.ends.iter().any(is_parted) || (crosses && parts.is_some()));
                let is_settled = unsettled.as_ref().is_some_and(|it| it.is_disjoint(&(&was.prefixes | &will.prefixes)));
                match () {
                    () if !is_dynamic || is_cut_off || is_settled => None,
                    () if crosses => anew(&format!("It crosses {port}")),
                    // Its routes may be learned across the link, though its packets go another way.
                    () if uses_bgp && *parts_sessions => anew(&format!("BGP sessions may cross {port}")),
                    () => None,
                }
            }
            Self::SessionLost { withdrawn: Withdrawn { port, prefixes, may_be_replaced, .. }, is_only_way } => {
                let is_needed = |(node, prefix): &(String, IpNet)| {
                    was.prefixes.contains(prefix) && was.routes.iter().any(|it| it.0 == *node)
                };
                let crosses = was.ports.iter().any(|own| own.is_at(port));
                let is_cut_off = crosses && *is_only_way && !may_be_replaced && will.is_stopped_by_routing;
                anew(&format!("It uses routes of the session on {port}"))
                    .filter(|_| !is_cut_off && prefixes.iter().any(is_needed))
            }
            Self::Gain { why, only_to: Some(subnets) } => {
                anew(why).filter(|_| addresses().any(|it| subnets.iter().any(|subnet| subnet.contains(it))))
            }
            Self::Gain { why, only_to: None } => {
                anew(why).filter(|_| was.routes.iter().any(|it| it.1 != "connected") || was.is_stopped_by_routing)
            }
            Self::Bgp { node, prefix, is_loss } => {
                let is_covered = prefix.is_none_or(|prefix| addresses().any(|it| prefix.contains(it)));
                let may_change = if *is_loss {
                    uses_bgp
                } else {
                    was.is_stopped_by_routing || was.routes.iter().any(|it| it.1 != "connected")
                };
                anew(&format!("It changes what BGP on {node} exchanges")).filter(|_| is_covered && may_change)
            }
        }
    }

    pub fn of_table(
        &self,
        demand: &Demand,
        change: &Operation,
        node: &str,
        inventory: &linesman_core::Inventory,
    ) -> Option<String> {
        let covers = |selectors: &[String]| {
            inventory.select_or_all(selectors).unwrap_or_default().iter().any(|it| it.node() == node)
        };
        let is_calm = matches!(self, Self::None);
        let is_foreseen = match demand {
            Demand::Config(line) => !covers(&line.devices),
            Demand::Every(every) => match every.table.name.as_str() {
                "facts" | "health" | "ntp" | "addresses" | "filters" | "sockets" | "vlans" | "vrfs" | "interfaces" => {
                    true
                }
                "static_routes" | "prefix_lists" | "routing_config" | "configuration" => !covers(&every.devices),
                "bgp" if change.name == Kind::NeighborDisable.name() => every.devices.is_empty(),
                _ => is_calm,
            },
            _ => is_calm,
        };
        (!is_foreseen).then(|| "What the change does to this is not modelled.".to_owned())
    }
}
