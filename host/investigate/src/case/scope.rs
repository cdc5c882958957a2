//! Which devices a case may ask, and why each joined it.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::report::{Gap, Joined, ScopeEntry};
use linesman_core::text::shorten;
use linesman_core::{Device, Halt, Inventory, Row};

use super::Case;
use super::budget::Resource;
use crate::{CaseError, Event};

impl Case {
    /// Puts in scope the devices that the operator chose or wrote of, and those that the inventory links to them.
    pub async fn name_devices(&self, selectors: &[String], text: &str, joined: Joined) -> Result<(), CaseError> {
        let inventory = self.inventory();
        let chosen = inventory.select(selectors)?.into_iter().map(|device| (device, "the operator chose it"));
        let written = mentioned(inventory, text).into_iter().map(|device| (device, "the question names it"));
        self.take_into_scope(chosen.chain(written).collect(), joined).await
    }

    /// The same for the devices and sites of the present question's symptom.
    pub async fn name_symptom(&self) -> Result<(), CaseError> {
        let selectors = self.state().work.round.understanding.selectors();
        // A stored symptom may name a device that has since left the inventory.
        let rows = selectors.iter().flat_map(|selector| self.inventory().select(&[selector]).unwrap_or_default());
        self.take_into_scope(rows.map(|device| (device, "the question names it")).collect(), Joined::Named).await
    }

    async fn take_into_scope(&self, named: Vec<(&Device, &str)>, joined: Joined) -> Result<(), CaseError> {
        let inventory = self.inventory();
        let entry = |node: &str, joined, why: String| ScopeEntry { device: node.to_owned(), joined, why };
        let mut entries: Vec<_> =
            named.iter().map(|(device, why)| entry(device.node(), joined, (*why).into())).collect();
        let nodes: HashSet<&str> = named.iter().map(|(device, _)| device.node()).collect();
        for link in inventory.links() {
            let (a, b) = (self.node_of(&link.a.device), self.node_of(&link.b.device));
            for (near, far) in [(a, b), (b, a)].into_iter().filter(|(near, _)| nodes.contains(near)) {
                entries.push(entry(far, Joined::Neighbor, format!("the inventory links it to {near}")));
            }
        }
        if let Some(map) = self.topology() {
            let mut symptoms: Vec<String> = nodes.iter().map(|node| (*node).to_owned()).collect();
            symptoms.sort();
            let (title, upstream) = (map.title(), map.shared_upstream(&symptoms));
            let why = format!("{title} has it upstream of all that were named");
            let mut mapped: Vec<_> = upstream.iter().map(|node| entry(node, Joined::Neighbor, why.clone())).collect();
            for (near, far) in symptoms.iter().flat_map(|node| map.links_of(node)) {
                mapped.push(entry(&far.device, Joined::Neighbor, format!("{title} links it to {}", near.device)));
            }
            entries.extend(mapped.into_iter().filter(|entry| inventory.rows_of(&entry.device).next().is_some()));
        }
        let added: Vec<_> = entries.into_iter().filter(|entry| self.enter(entry)).collect();
        let traces = added.into_iter().map(|entry| self.trace(super::HOST, Event::Scope(entry)));
        futures::future::try_join_all(traces).await.map(drop)
    }

    /// Lets the case ask a device. Returns its entry if it is new to the scope.
    pub(super) fn admit(&self, device: &Device, reason: &str) -> Result<Option<ScopeEntry>, Halt> {
        let node = device.node();
        let is_new = !self.state().work.scope.iter().any(|entry| entry.device == node);
        let entry = is_new.then(|| self.justify(device, reason)).transpose()?;
        let mut asked = super::lock(&self.asked);
        if !asked.contains(node) && !self.has_checked(node) {
            self.afford(&[Resource::Devices])?;
            self.spend(|usage| usage.devices += 1);
        }
        asked.insert(node.to_owned());
        Ok(entry.filter(|entry| self.enter(entry)))
    }

    fn has_checked(&self, node: &str) -> bool {
        self.state().checks.iter().any(|check| self.node_of(&check.device) == node)
    }

    fn enter(&self, entry: &ScopeEntry) -> bool {
        let work = &mut self.state().work;
        let is_new = !work.scope.iter().any(|known| known.device == entry.device);
        if is_new {
            work.scope.push(entry.clone());
            let allowed = Some(self.how_to_allow(&entry.device));
            work.round.gaps.retain(|gap| gap.remedy != allowed);
        }
        is_new
    }

    fn how_to_allow(&self, node: &str) -> String {
        format!("the operator can allow it: linesman case ask {} QUESTION --device {node}", self.id)
    }

    fn justify(&self, device: &Device, reason: &str) -> Result<ScopeEntry, Halt> {
        let node = device.node();
        if let Some(why) = self.seen_as_neighbour(device) {
            return Ok(ScopeEntry { device: node.to_owned(), joined: Joined::Neighbor, why });
        }
        let mut state = self.state();
        let count = |joined| state.work.scope.iter().filter(|entry| entry.joined == joined).count();
        let limit = self.shared.settings.widenings;
        // Only the budget bounds playbooks, which go where the routes lead, and a question that names no device.
        if !state.is_led_by_playbooks() && count(Joined::Named) > 0 && count(Joined::Widened) >= limit {
            let why = format!("{node} is outside the case's scope, which may grow by only {limit} devices unasked");

            state.add_gap(Gap {
                summary: why.clone(),
                device: Some(node.into()),
                remedy: Some(self.how_to_allow(node)),
                ..Gap::default()
            });
            return Err(Halt::Stopped(format!("{why}; only the operator can add it")));
        }
        Ok(ScopeEntry { device: node.to_owned(), joined: Joined::Widened, why: shorten(reason, 200).into_owned() })
    }

    /// Whether rows from a named device show this one beside it: by LLDP, a shared subnet or a peering.
    fn seen_as_neighbour(&self, device: &Device) -> Option<String> {
        let named: Vec<String> = {
            let state = self.state();
            state
                .work
                .scope
                .iter()
                .filter(|entry| entry.joined == Joined::Named)
                .map(|entry| entry.device.clone())
                .collect()
        };
        let rows = || self.inventory().rows_of(device.node());
        let addresses: Vec<IpAddr> =
            rows().filter_map(|row| row.host.parse().ok()).filter(|ip: &IpAddr| !ip.is_loopback()).collect();
        let is_it = |row: &Row, field: &str| {
            row.text(field).and_then(|ip| ip.parse().ok()).is_some_and(|ip| addresses.contains(&ip))
        };
        let tie = |row: &Row| match row.kind.as_str() {
            "neighbor" => {
                let name = row.text("remote_name").unwrap_or_default();
                let is_named = |own: &str| {
                    [Some(name), name.split('.').next()].iter().flatten().any(|n| n.eq_ignore_ascii_case(own))
                };
                (is_it(row, "remote_address") || rows().any(|row| is_named(&row.name) || is_named(row.node())))
                    .then_some("LLDP")
            }
            "bgp_peer" => is_it(row, "neighbor").then_some("a BGP peering"),
            "ospf_neighbor" => (is_it(row, "address") || is_it(row, "router_id")).then_some("an OSPF adjacency"),
            "address" => {
                let subnet =
                    IpNet::new(row.text("address")?.parse().ok()?, row.integer("length")?.try_into().ok()?).ok()?;
                addresses.iter().any(|ip| subnet.contains(ip)).then_some("a shared subnet")
            }
            _ => None,
        };
        self.reads.collections().iter().find_map(|collection| {
            let near = named.iter().find(|node| *node == self.node_of(&collection.device))?;
            collection
                .rows
                .iter()
                .find_map(|cited| Some(format!("{} joins it to {near} ({})", tie(&cited.row)?, cited.evidence)))
        })
    }
}

/// The devices that a text names, by name or by site.
fn mentioned<'a>(inventory: &'a Inventory, text: &str) -> Vec<&'a Device> {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    let words: Vec<&str> =
        words.map(|word| word.trim_matches(['-', '_', '.'])).filter(|word| !word.is_empty()).collect();
    let spaced = format!(" {} ", words.join(" "));
    let holds = |phrase: &str| spaced.contains(&format!(" {} ", phrase.to_lowercase()));
    // A site called A is not meant by every "a".
    let at_site = |site: &str| {
        holds(&format!("site {site}")) || holds(&format!("site-{site}")) || (site.len() > 2 && holds(site))
    };
    let is_named =
        |device: &&Device| holds(&device.name) || holds(device.node()) || device.site.as_deref().is_some_and(at_site);
    inventory.devices().iter().filter(is_named).collect()
}
