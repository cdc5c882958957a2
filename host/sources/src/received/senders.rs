//! Which device a message is from.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::time::Duration;

use futures::{StreamExt, stream};
use linesman_core::text::did_you_mean;

use super::{LossKind, Medium};
use crate::hub::Hub;

/// Name service may be behind the very outage at hand.
const LOOKUPS: Duration = Duration::from_secs(10);

/// Why a message is dropped, and whose it may have been.
pub(crate) type Dropped<'a> = (LossKind, Option<&'a str>);

pub(crate) struct Senders {
    by_address: HashMap<IpAddr, Vec<String>>,
    /// Each name in lower case that a node may give itself.
    by_name: HashMap<String, String>,
    relays: Vec<IpAddr>,
}

impl Senders {
    pub async fn new(
        hub: &Hub,
        medium: Medium,
        aliases: &BTreeMap<String, String>,
        relays: &[IpAddr],
    ) -> Result<Self, String> {
        let rows = || hub.site.inventory.devices().iter();
        let names = rows()
            .flat_map(|row| [&row.host, &row.name, row.node()].map(|name| (name.to_owned(), row.node().to_owned())));
        let mut names: Vec<(String, String)> = names.collect();
        for (alias, name) in aliases {
            let hint = || did_you_mean(name, rows().map(|row| row.name.as_str()));
            let unknown =
                || format!("sources.{}.senders: the inventory has no device {name:?}{}", medium.name(), hint());
            names.push((alias.clone(), hub.device(name).ok_or_else(unknown)?.node().to_owned()));
        }
        let mut by_address: HashMap<IpAddr, Vec<String>> = HashMap::new();
        let literal = names.iter().filter_map(|(name, node)| Some((name.parse::<IpAddr>().ok()?, node.clone())));
        for (address, node) in literal.collect::<Vec<_>>().into_iter().chain(resolved(hub).await) {
            let nodes = by_address.entry(address.to_canonical()).or_default();
            nodes.extend((!nodes.contains(&node)).then_some(node));
        }
        let is_shared =
            |name: &str| name.parse().is_ok_and(|ip| by_address.get(&ip).is_some_and(|nodes| nodes.len() > 1));
        names.retain(|(name, _)| !is_shared(name));
        let by_name = names.into_iter().map(|(name, node)| (name.to_lowercase(), node)).collect();
        Ok(Self { by_address, by_name, relays: relays.iter().map(IpAddr::to_canonical).collect() })
    }

    /// The nodes that have the address.
    pub fn owners(&self, sender: IpAddr) -> &[String] {
        self.by_address.get(&sender).map_or(&[], Vec::as_slice)
    }

    pub fn knows(&self, sender: IpAddr) -> bool {
        self.relays.contains(&sender) || !self.owners(sender).is_empty()
    }

    /// For a message that could not be read far enough to name anyone.
    pub fn unread(&self, sender: IpAddr, kind: LossKind) -> Dropped<'_> {
        match self.owners(sender) {
            _ if self.relays.contains(&sender) => (kind, None),
            [] => (LossKind::Stranger, None),
            [only] => (kind, Some(only)),
            _ => (kind, None),
        }
    }

    /// The node of a message that says, or does not say, that it is from `host`.
    pub fn node(&self, sender: IpAddr, host: Option<&str>) -> Result<&str, Dropped<'_>> {
        let (owners, is_relay) = (self.owners(sender), self.relays.contains(&sender));
        let named = host
            .map(str::to_lowercase)
            .and_then(|host| self.by_name.get(&host).or_else(|| self.by_name.get(host.split('.').next()?)));
        match (named, owners) {
            (Some(named), _) if is_relay || owners.contains(named) => Ok(named),
            (Some(named), _) => Err((LossKind::Forged, Some(named))),
            (None, [owner]) if !is_relay => Ok(owner),
            (None, _) if is_relay && host.is_none() => Err((LossKind::Nameless, None)),
            (None, _) => Err((LossKind::Stranger, None)),
        }
    }
}

/// The addresses of devices that the inventory gives by name.
async fn resolved(hub: &Hub) -> Vec<(IpAddr, String)> {
    let named = hub.site.inventory.devices().iter().filter(|row| row.host.parse::<IpAddr>().is_err());
    let named: Vec<(String, String)> = named.map(|row| (row.host.clone(), row.node().to_owned())).collect();
    let lookups = stream::iter(named).map(async |(host, node): (String, String)| {
        let addresses = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
        stream::iter(addresses.map(|address| (address.ip(), node.clone())).collect::<Vec<_>>())
    });
    lookups.buffer_unordered(32).flatten().take_until(tokio::time::sleep(LOOKUPS)).collect().await
}
