//! What a rule translates an address or a port to, with the objects that it names written out.

use std::net::IpAddr;

use ipnet::IpNet;

use super::objects::Objects;
use crate::reading::{Fact, parse_prefix};

#[derive(Default)]
pub(super) struct Translation {
    /// The one address that it gives, or the start of `onto`.
    pub address: Option<IpAddr>,
    /// The first address of a pool.
    pub first: Option<IpAddr>,
    pub port: Option<u16>,
    /// The prefix within which the host's part of the address is kept.
    pub onto: Option<IpNet>,
    /// It gives the addresses that it tests.
    pub is_identity: bool,
}

impl Translation {
    pub fn of(fact: &Fact, objects: &Objects) -> Self {
        let written_out = |name: &str| {
            let items = fact.list(name).iter().flat_map(|item| item.split(','));
            items.flat_map(|item| objects.expand(fact, item)).collect::<Option<Vec<&str>>>()
        };
        let named_port = || only(&written_out("to_port"))?.rsplit('/').next()?.parse().ok();
        let port = fact.integer("to_port").and_then(|it| it.try_into().ok()).or_else(named_port);
        let Some(written) = fact.values.get("to_address") else { return Self { port, ..Self::default() } };

        let side = if fact.is("action", "snat") { "source" } else { "destination" };
        let (to, tested) = (written_out("to_address"), written_out(side));
        let [prefix, tested_prefix] = [&to, &tested].map(|items| only(items).and_then(parse_prefix));
        let is_wide = |prefix: &IpNet| prefix.prefix_len() < prefix.max_prefix_len();
        let onto =
            prefix.filter(|to| is_wide(to) && tested_prefix.is_some_and(|it| it.prefix_len() == to.prefix_len()));
        Self {
            address: onto.or(prefix.filter(|to| !is_wide(to))).map(|prefix| prefix.addr()),
            first: to.iter().flatten().next().and_then(|it| it.split(['-', '/']).next()?.parse().ok()),
            is_identity: to.is_some() && to == tested || fact.word(side) == written.to_string(),
            port,
            onto,
        }
    }
}

fn only<'a>(items: &Option<Vec<&'a str>>) -> Option<&'a str> {
    items.as_ref().filter(|it| it.len() == 1)?.first().copied()
}
