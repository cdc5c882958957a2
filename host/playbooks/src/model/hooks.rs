//! The stages at which a node filters or translates a packet.

use linesman_core::Operation;
use linesman_core::interface::same_interface;
use linesman_core::location::Stage;

use super::filter::{Found, Passage};
use super::node::{Stop, Visit};
use super::packet::{Kind, Packet, State, Transit, Turn};
use super::{Depth, Why};
use crate::plain::edge::is_own;
use crate::tables::{Action, Hook, Need, Rule, Ruleset};

/// The priorities at which a known connection has its destination, and its source, translated.
const DESTINATION_NAT: i64 = -100;
const SOURCE_NAT: i64 = 100;
/// Stands for any client's port in a policy test.
const CLIENT_PORT: u16 = 50_000;

impl Visit<'_> {
    /// Runs one hook's chains, and between them the translation that the node remembers.
    pub(super) fn hook(&mut self, hook: Hook) -> Result<(), Stop> {
        if self.model.depth == Depth::Routes {
            return Ok(());
        }
        let node = self.step.at.node.clone();
        let rules = self.model.tables.filters(&node, self.transit.packet.is_ipv6())?;
        if !rules.is_whole() {
            self.cannot_judge(&node, Stage::Filter, None);
            translate_as_remembered(hook, self.remembered, &mut self.transit);
            let dropped = self.ask_firewall(hook, &rules)?.filter(|rule| rule.action == Action::Drop);
            return dropped.map_or(Ok(()), |rule| Err(self.drop(Why::Rule(rule, self.transit.state))));
        }
        self.step.remembers |= rules.is_stateful();
        let (mut found, own_address) = (Found::default(), self.own_address());
        let mut passage =
            Passage { rules: &rules, mend: self.model.mend, bridged: false, own_address, found: &mut found };
        let translates_at = if matches!(hook, Hook::Prerouting | Hook::Output) { DESTINATION_NAT } else { SOURCE_NAT };
        let mut dropped = passage.run(hook, |priority| priority < translates_at, &mut self.transit);
        if dropped.is_none() {
            translate_as_remembered(hook, self.remembered, &mut self.transit);
            dropped = passage.run(hook, |priority| priority >= translates_at, &mut self.transit);
        }
        if dropped.is_none()
            && !found.doubts.is_empty()
            && let Some(verdict) = self.ask_firewall(hook, &rules)?
        {
            found.doubts.clear();
            dropped = Some(verdict).filter(|rule| rule.action == Action::Drop);
        }
        found.doubts.extend(dropped.is_none().then(|| self.drop_on_a_switch_port(hook, &rules)).flatten());
        self.note(&node, found);
        let Some(rule) = dropped else { return Ok(()) };
        if matches!(hook, Hook::Postrouting | Hook::Egress) {
            // The packet is past the port that it came in by.
            self.transit.into = None;
        }
        Err(self.drop(Why::Rule(rule, self.transit.state)))
    }

    /// Which port of a VLAN the packet crosses is not known, so a list on any switch port may drop it.
    fn drop_on_a_switch_port(&self, hook: Hook, rules: &Ruleset) -> Option<Rule> {
        let crossed = match hook {
            Hook::Ingress => &self.transit.into,
            Hook::Egress => &self.transit.out,
            _ => return None,
        };
        crossed.as_deref().filter(|interface| is_own(interface))?;
        let has_address =
            |port: &str| self.model.map.ports_of(&self.step.at.node).any(|it| same_interface(&it.interface, port));
        rules.bound_ports(hook).into_iter().filter(|port| !has_address(port) && !is_own(port)).find_map(|port| {
            let mut transit = self.transit.clone();
            *(if hook == Hook::Ingress { &mut transit.into } else { &mut transit.out }) = Some(port.to_owned());
            let found = &mut Found::default();
            let mut passage = Passage { rules, mend: self.model.mend, bridged: false, own_address: None, found };
            passage.run(hook, |_| true, &mut transit).or(found.doubts.pop())
        })
    }

    /// The device's own policy test, for a first packet. Vendors differ on which translated address theirs takes.
    fn ask_firewall(&self, hook: Hook, rules: &Ruleset) -> Result<Option<Rule>, Need> {
        let Transit { packet, arrived, into, out, .. } = &self.transit;
        let is_testable = hook == Hook::Forward && packet.turn == Turn::First && packet == arrived;
        let (Some(port), Some(into)) = (packet.destination_port.filter(|_| is_testable), into) else { return Ok(None) };
        if self.model.mend.is_some() || !rules.is_of_lists() {
            return Ok(None);
        }
        let mut test = Operation::new("policy_test")
            .with("source", packet.source.to_string())
            .with("destination", packet.destination.to_string())
            .with("protocol", if packet.kind == Kind::Tcp { "tcp" } else { "udp" })
            .with("source_port", i64::from(packet.source_port.unwrap_or(CLIENT_PORT)))
            .with("destination_port", i64::from(port))
            .with("in_interface", into.as_str());
        for (name, interface) in [("in_zone", Some(into)), ("out_zone", out.as_ref())] {
            test.arguments.extend(interface.and_then(|it| rules.zone_of(it)).map(|zone| (name.into(), zone.into())));
        }
        let verdicts = self.model.tables.policy_test(&self.step.at.node, test)?;
        let is_clear = |rule: &&Rule| verdicts.is_whole() && matches!(rule.action, Action::Accept | Action::Drop);
        Ok(verdicts.first().filter(is_clear).cloned())
    }
}

fn translate_as_remembered(hook: Hook, remembered: Option<Packet>, Transit { packet, state, .. }: &mut Transit) {
    match (hook, remembered.filter(|_| *state != State::Untracked)) {
        (Hook::Prerouting | Hook::Output, Some(it)) => {
            (packet.destination, packet.destination_port) = (it.destination, it.destination_port);
        }
        (Hook::Postrouting | Hook::Input, Some(it)) => {
            (packet.source, packet.source_port) = (it.source, it.source_port)
        }
        _ => {}
    }
}
