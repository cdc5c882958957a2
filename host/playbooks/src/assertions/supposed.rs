//! The network's tables as they would be after a change.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ipnet::IpNet;
use linesman_core::table::Narrowing;
use linesman_core::{CitedRow, Collection, Halt, Inventory, Operation, Row, Value};

use crate::map::Side;
use crate::reading::parse_prefix;
use crate::topology::Topology;
use crate::{Bench, Freshness};

#[derive(Debug, Clone)]
pub(super) enum Edit {
    /// Gives these values to the rows of one kind that have `key` in `column`.
    Set { node: String, kind: &'static str, column: &'static str, key: String, values: Vec<(&'static str, Value)> },
    /// The routes that leave by a port go with it.
    Withdraw(Side),
    /// Those of BGP alone do, in one family.
    Unlearn { port: Side, is_ipv6: bool },
    /// A prefix gets these next hops in place of those that it has.
    Routes { node: String, vrf: String, prefix: IpNet, hops: Vec<Row> },
}

pub(super) struct Supposed<'a> {
    pub real: &'a dyn Bench,
    pub edits: Vec<Edit>,
}

impl Edit {
    fn node(&self) -> &str {
        match self {
            Self::Set { node, .. } | Self::Routes { node, .. } | Self::Withdraw(Side { node, .. }) => node,
            Self::Unlearn { port, .. } => &port.node,
        }
    }

    fn apply(&self, collection: &mut Collection) {
        let Collection { operation, rows, checks, .. } = collection;
        let asked_vrf = operation.arguments.get("vrf").map_or("default".to_owned(), ToString::to_string);
        match self {
            Self::Set { node, kind, column, key, values } => {
                let side = Side { node: node.clone(), interface: key.clone() };
                let is_key = |own: &str| own == key || (*kind == "interface" && side.is_at_port(own));
                let is_meant = |row: &Row| row.kind == *kind && row.text(column).is_some_and(is_key);
                for CitedRow { row, .. } in rows.iter_mut().filter(|it| is_meant(&it.row)) {
                    row.values.extend(values.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
                }
            }
            Self::Withdraw(side) => {
                rows.retain(|it| {
                    it.row.kind != "route" || it.row.text("interface").is_none_or(|own| !side.is_at_port(own))
                });
            }
            Self::Unlearn { port, is_ipv6 } => rows.retain(|CitedRow { row, .. }| {
                row.text("protocol") != Some("bgp")
                    || row.text("prefix").is_none_or(|prefix| prefix.contains(':') != *is_ipv6)
                    || row.text("interface").is_none_or(|own| !port.is_at_port(own))
            }),
            Self::Routes { vrf, prefix, hops, .. } if operation.name == "routes" => {
                let is_replaced = |row: &Row| {
                    row.text("prefix").and_then(parse_prefix) == Some(*prefix)
                        && row.text("vrf").unwrap_or(&asked_vrf) == vrf
                        && (vrf != "default" || !row.values.contains_key("table"))
                };
                rows.retain(|it| !is_replaced(&it.row));
                let narrowing = Narrowing::of(operation);
                let Some(evidence) = checks.first().map(|check| check.evidence) else { return };
                let hops = hops.iter().filter(|row| narrowing.keeps(|name| row.values.get(name)));
                rows.extend(hops.map(|row| CitedRow { evidence, row: row.clone() }));
            }
            Self::Routes { .. } => {}
        }
    }
}

#[async_trait]
impl Bench for Supposed<'_> {
    fn inventory(&self) -> &Inventory {
        self.real.inventory()
    }

    fn topology(&self) -> Option<&Topology> {
        self.real.topology()
    }

    async fn has_rows(&self, device: &str, operation: &str) -> bool {
        self.real.has_rows(device, operation).await
    }

    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        reason: &str,
        freshness: Freshness,
    ) -> Result<Arc<Collection>, Halt> {
        let mut collection = self.real.collect(device, operation, reason, freshness).await?;
        let node = self.inventory().require(device)?.node();
        for edit in self.edits.iter().filter(|edit| edit.node() == node) {
            edit.apply(Arc::make_mut(&mut collection));
        }
        Ok(collection)
    }

    async fn pause(&self, duration: Duration) {
        self.real.pause(duration).await;
    }
}
