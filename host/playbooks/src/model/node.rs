//! A packet's way through one node, stage by stage.

use std::net::IpAddr;

use linesman_core::location::Stage;

use super::filter::Found;
use super::packet::{Kind, Packet, State, Transit, Turn};
use super::{Act, Connection, Depth, Drop, Exit, Fate, Mend, Model, Next, Position, Step, Unknown, Why};
use crate::map::is_link_local;
use crate::reading::Fact;
use crate::tables::{Hook, Need, PolicyAction, Route, SourceCheck};

/// Why a packet's way through a node ends.
pub(super) enum Stop {
    Need(Need),
    End(Fate),
}

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

/// One packet in one node. It is cloned where equal-cost branches part.
#[derive(Clone)]
pub(super) struct Visit<'a> {
    pub model: &'a Model<'a>,
    pub step: Step,
    pub transit: Transit,
    /// What the node's memory of the connection turns the packet into.
    pub remembered: Option<Packet>,
    /// The labels that it still has.
    pub labels: Vec<u32>,
    /// Where an underlay has equal paths and only some fail, one visit takes a bad one and a second, lucky one a good one.
    pub is_lucky: bool,
    pub has_other_luck: bool,
}

impl Model<'_> {
    /// What the node does with the packet, and where that takes it, for each equal-cost branch.
    pub fn step(&self, at: &Position, packet: Packet) -> Result<Vec<(Step, Next)>, Need> {
        let mut visit = Visit::new(self, at, packet);
        let routes = match visit.take_in() {
            Ok(routes) => routes,
            Err(stop) => return Ok(vec![visit.finish(Err(stop))?]),
        };
        let mut branches = Vec::new();
        for route in routes {
            let exits = match (&route, self.link) {
                (Some(route), _) if !route.discards => self.exits(&at.node, &visit.step.at.vrf, route)?,
                (None, Some(link)) => {
                    vec![(None, Some(if link.near.node == at.node { &link.near } else { &link.far }.interface.clone()))]
                }
                _ => vec![(None, None)],
            };
            for (gateway, interface) in exits {
                let mut visit = visit.clone();
                match visit.send_on(route.clone(), Exit { interface, gateway, to: None }) {
                    Ok(()) => branches.extend(visit.cross()?),
                    Err(stop) => branches.push(visit.finish(Err(stop))?),
                }
            }
        }
        Ok(branches)
    }
}

impl<'a> Visit<'a> {
    pub(super) fn new(model: &'a Model<'a>, at: &Position, packet: Packet) -> Self {
        let known = model.memory.iter().filter(|known| known.node == at.node);
        let remembered = known.filter_map(|known| Some((known, known.translate(packet)?))).next();
        let state = match (packet.kind, packet.turn, remembered) {
            (Kind::TooBig, _, Some(_)) => State::Related,
            // A node's own error belongs to the packet that caused it.
            (Kind::TooBig, _, None) if at.interface.is_none() => State::Related,
            (_, Turn::Later, Some((known, _))) if !known.answered && packet.kind == Kind::Tcp => State::Invalid,
            (_, Turn::Reply | Turn::Later, Some(_)) => State::Established,
            (Kind::Ping | Kind::Tcp, Turn::Reply, None) | (Kind::TooBig, ..) => State::Invalid,
            _ => State::New,
        };
        let mut transit = Transit::new(packet, at.interface.clone(), state);
        if let Some((Connection { before, after, .. }, _)) = remembered {
            transit.source_translated = before.source != after.source;
            transit.destination_translated =
                (before.destination, before.destination_port) != (after.destination, after.destination_port);
        }
        let (route, exit, acts, hazards, unknown, legs, under) = Default::default();
        let (labels, at, arrived, left) = (at.labels.clone(), at.clone(), packet, packet);
        let step =
            Step { at, arrived, left, state, remembers: false, route, exit, acts, hazards, unknown, legs, under };
        let remembered = remembered.map(|(_, packet)| packet);
        Self { model, step, transit, remembered, labels, is_lucky: false, has_other_luck: false }
    }

    pub(super) fn finish(mut self, onward: Result<Position, Stop>) -> Result<(Step, Next), Need> {
        (self.step.left, self.step.state) = (self.transit.packet, self.transit.state);
        match onward {
            Ok(position) => Ok((self.step, Next::On(position))),
            Err(Stop::End(fate)) => Ok((self.step, Next::End(fate))),
            Err(Stop::Need(need)) => Err(need),
        }
    }

    /// The stages up to the choice of route. A packet that is pinned to a link gets no route.
    fn take_in(&mut self) -> Result<Vec<Option<Route>>, Stop> {
        if let Some(routes) = self.switch_labels()? {
            return Ok(routes.into_iter().map(Some).collect());
        }
        let arrives = self.step.at.interface.is_some();
        self.transit.is_for_node = self.owns(self.transit.packet.destination);
        if arrives {
            self.arrive_from_outside()?;
            self.hook(Hook::Ingress)?;
            self.look_ahead()?;
            self.hook(Hook::Prerouting)?;
            self.transit.out = None;
        }
        self.transit.is_for_node = self.owns(self.transit.packet.destination) || (arrives && self.model.link.is_some());
        if self.transit.is_for_node {
            return Err(self.deliver().err().unwrap_or(Stop::End(Fate::Delivered)));
        }
        if self.model.link.is_some() {
            return Ok(vec![None]);
        }
        if arrives {
            self.check_forwarding()?;
        } else {
            // The output chains see the interface of a first look-up, and may then mark or translate the packet.
            let first = self.model.choose(&self.step.at.node, &self.step.at.vrf, &self.transit)?.routes;
            self.transit.out = first.first().and_then(|route| route.interface.clone());
            if self.transit.out.is_some() {
                self.hook(Hook::Output)?;
            }
        }
        let routes = self.route()?;
        if routes.iter().any(|route| route.protocol == "local") {
            self.step.route = routes.into_iter().next();
            self.transit.is_for_node = true;
            return Err(self.deliver().err().unwrap_or(Stop::End(Fate::Delivered)));
        }
        Ok(routes.into_iter().map(Some).collect())
    }

    /// Some firewalls choose a translation by the way that the untranslated packet would leave.
    fn look_ahead(&mut self) -> Result<(), Need> {
        let (Position { node, vrf, .. }, model) = (&self.step.at, self.model);
        if model.depth > Depth::Routes && model.tables.filters(node, self.transit.packet.is_ipv6())?.looks_ahead() {
            let own = model.map.ports_in(node, vrf).find(|port| port.address() == self.transit.packet.destination);
            self.transit.out = match (own, model.choose(node, vrf, &self.transit)?.routes.first()) {
                (None, Some(route)) => model.exits(node, vrf, route)?.into_iter().find_map(|(_, interface)| interface),
                (own, _) => own.map(|port| port.interface.clone()),
            };
        }
        Ok(())
    }

    fn route(&mut self) -> Result<Vec<Route>, Stop> {
        let Position { node, mut vrf, .. } = self.step.at.clone();
        if let Some(rule) = self.transit.steered_by.clone() {
            let route = Route::by_policy(&rule, self.transit.packet.destination);
            let is_attached = |next| self.model.map.ports_in(&node, &vrf).any(|port| port.net.contains(&next));
            match rule.text("to_vrf") {
                Some(other) if route.gateway.is_none() => vrf = other.to_owned(),
                None if route.gateway.map_or(route.interface.is_some(), is_attached) => return Ok(vec![route]),
                // Whether a far next hop is used, or passed over, differs by vendor.
                _ => self.cannot_judge(&node, Stage::PolicyRule, Some(rule)),
            }
        }
        let mut choice = self.model.choose(&node, &vrf, &self.transit)?;
        // A leaked route may only name the VRF in which to look again.
        if let Some(other) = choice.routes.first().and_then(|route| self.model.leads_into(&node, &vrf, route)) {
            choice = self.model.choose(&node, &other, &self.transit)?;
            self.step.at.vrf = other;
        }
        if choice.rules_unread || choice.doubt.is_some() {
            self.cannot_judge(&node, Stage::PolicyRule, choice.doubt);
        }
        match (choice.rule, choice.whole) {
            (Some(rule), _) if rule.action == PolicyAction::Discard => Err(self.drop(Why::Policy(rule))),
            (_, None) if choice.routes.is_empty() => Err(Stop::End(Fate::Lost(format!(
                "The path could not be followed beyond {node}: its routes were not read."
            )))),
            (rule, whole) => {
                self.step.acts.extend(rule.map(Act::Policy));
                if whole.is_none() {
                    self.cannot_judge(&node, Stage::Route, None);
                }
                match whole.filter(|_| choice.routes.is_empty()) {
                    Some(table) => Err(self.drop(Why::NoRoute(table))),
                    None => Ok(choice.routes),
                }
            }
        }
    }

    /// The stages from the route to the wire.
    fn send_on(&mut self, route: Option<Route>, exit: Exit) -> Result<(), Stop> {
        self.step.route.clone_from(&route);
        if let Some(route) = route.clone().filter(|route| route.discards) {
            return Err(self.drop(Why::Discard(route)));
        }
        self.transit.out.clone_from(&exit.interface);
        self.step.exit = Some(exit);
        // Outside a VRF, labels only follow the routes.
        if let Some(route) = route.as_ref().filter(|it| it.protocol == "mpls" || self.step.at.vrf != "default") {
            self.labels.splice(0..0, route.labels());
            if route.protocol == "mpls" {
                return self.check_mtu(None);
            }
        }
        let forwards = self.step.at.interface.is_some();
        if forwards {
            self.check_source()?;
        } else if route.is_none() {
            self.hook(Hook::Output)?;
        }
        self.check_mtu(route.as_ref())?;
        if forwards {
            self.hook(Hook::Forward)?;
        }
        self.hook(Hook::Postrouting)?;
        let is_first = self.transit.packet.turn == Turn::First;
        if is_first && matches!(self.model.mend, Some(Mend::Masquerading(node)) if *node == self.step.at.node) {
            self.transit.packet.source = self.own_address().unwrap_or(self.transit.packet.source);
            self.step.remembers = true;
        }
        self.hook(Hook::Egress)?;
        self.step.left = self.transit.packet;
        Ok(())
    }

    fn deliver(&mut self) -> Result<(), Stop> {
        if self.model.depth == Depth::Routes {
            return Ok(());
        }
        if self.step.at.interface.is_some() {
            self.check_source()?;
            self.hook(Hook::Input)?;
        }
        let (node, packet) = (self.step.at.node.clone(), self.transit.packet);
        match (packet.kind, packet.turn, packet.destination_port) {
            (Kind::Ping, Turn::First, _) if self.model.depth == Depth::All => {
                let settings = self.model.tables.stack_settings(&node)?;
                match settings.iter().find(|it| it.applies("ignores_ping", packet.is_ipv6(), None) && it.value != 0) {
                    Some(setting) => Err(self.drop(Why::IgnoresPing(setting.fact.clone()))),
                    None => Ok(()),
                }
            }
            (Kind::Tcp | Kind::Udp, Turn::First, Some(port)) if !matches!(self.model.mend, Some(Mend::Listening)) => {
                let sockets = self.model.tables.sockets(&node)?;
                let protocol = if packet.kind == Kind::Tcp { "tcp" } else { "udp" };
                match sockets
                    .iter()
                    .any(|it| it.protocol == protocol && it.port == port && it.serves(packet.destination))
                {
                    true => Ok(()),
                    false if sockets.is_whole() => Err(self.drop(Why::NoListener(sockets.reading.clone()))),
                    false => {
                        self.cannot_judge(&node, Stage::Delivery, None);
                        Ok(())
                    }
                }
            }
            _ => Ok(()),
        }
    }

    fn check_forwarding(&mut self) -> Result<(), Stop> {
        if self.model.depth == Depth::Routes {
            return Ok(());
        }
        let (settings, ipv6) = (self.model.tables.forwarding(&self.step.at.node)?, self.transit.packet.is_ipv6());
        let of = |interface: &Option<String>| settings.iter().find(|it| it.ipv6 == ipv6 && it.interface == *interface);
        // IPv4 is forwarded by the setting of the interface that it comes in by, and IPv6 by the node's.
        let own = of(&self.step.at.interface).filter(|_| !ipv6);
        let whole = of(&None).filter(|whole| own.is_none_or(|own| own.enabled == whole.enabled));
        match whole.or(own) {
            Some(setting) if !setting.enabled => Err(self.drop(Why::NotForwarding(setting.fact.clone()))),
            _ => Ok(()),
        }
    }

    fn check_source(&mut self) -> Result<(), Stop> {
        let (Position { node, vrf, interface, .. }, packet) = (self.step.at.clone(), self.transit.packet);
        if self.model.depth == Depth::Routes || packet.is_ipv6() {
            return Ok(());
        }
        if let Some(port) = self.model.map.ports_in(&node, &vrf).find(|port| port.address() == packet.source) {
            return Err(self.drop(Why::OwnSource(port.clone())));
        }
        let settings = self.model.tables.forwarding(&node)?;
        let applying = settings.iter().filter(|it| !it.ipv6 && (it.interface.is_none() || it.interface == interface));
        let Some(setting) = applying.filter(|it| it.source_check.is_some()).max_by_key(|it| it.source_check) else {
            self.cannot_judge(&node, Stage::SourceCheck, None);
            return Ok(());
        };
        if setting.source_check == Some(SourceCheck::Off) {
            return Ok(());
        }
        let back = Transit::new(packet.reply(), self.transit.out.clone(), State::New);
        let choice = self.model.choose(&node, &vrf, &back)?;
        let is_loose = setting.source_check == Some(SourceCheck::Loose);
        if choice.routes.iter().any(|route| !route.discards && (is_loose || route.interface == interface)) {
            Ok(())
        } else if choice.whole.is_none() || choice.doubt.is_some() {
            self.cannot_judge(&node, Stage::SourceCheck, choice.doubt);
            Ok(())
        } else {
            Err(self.drop(Why::SourceCheck(setting.fact.clone())))
        }
    }

    fn check_mtu(&mut self, route: Option<&Route>) -> Result<(), Stop> {
        let Some(out) = self.step.out().filter(|_| self.model.depth > Depth::Routes) else { return Ok(()) };
        let interface = self.model.tables.interface(&out.node, &out.interface)?;
        let of_route = route.and_then(|route| Some((route.mtu?, route.fact.clone())));
        match of_route.into_iter().chain(interface.and_then(|it| Some((it.mtu?, it.fact)))).min_by_key(|(mtu, _)| *mtu)
        {
            Some((mtu, fact)) if self.transit.packet.size + self.labels_length() > mtu => {
                Err(self.drop(Why::TooBig(mtu.saturating_sub(self.labels_length()), fact)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn note(&mut self, node: &str, found: Found) {
        self.step.acts.extend(found.acts);
        self.step.hazards.extend(found.hazards);
        found.doubts.into_iter().for_each(|rule| self.cannot_judge(node, Stage::Filter, Some(rule.fact)));
    }

    pub(super) fn cannot_judge(&mut self, node: &str, stage: Stage, rule: Option<Fact>) {
        if !self
            .step
            .unknown
            .iter()
            .any(|known| (known.node.as_str(), known.stage, &known.rule) == (node, stage, &rule))
        {
            self.step.unknown.push(Unknown { node: node.to_owned(), stage, rule });
        }
    }

    pub(super) fn drop(&self, why: Why) -> Stop {
        let leaves = matches!(why, Why::TooBig(..)) || self.transit.into.is_none();
        let interface = if leaves { &self.transit.out } else { &self.transit.into }.clone();
        let drop = Drop { node: self.step.at.node.clone(), interface, packet: self.transit.packet, why };
        Stop::End(Fate::Dropped(Box::new(drop)))
    }

    pub(super) fn labels_length(&self) -> u32 {
        self.labels.iter().map(|_| 4).sum()
    }

    fn owns(&self, address: IpAddr) -> bool {
        self.model.map.ports_in(&self.step.at.node, &self.step.at.vrf).any(|port| port.address() == address)
    }

    /// The node's address on the interface in use, or else any.
    pub(super) fn own_address(&self) -> Option<IpAddr> {
        let (at, interface) = (&self.step.at, self.transit.out.as_ref().or(self.transit.into.as_ref()));
        let gateway = self.step.exit.as_ref().and_then(|exit| exit.gateway).unwrap_or(self.transit.packet.destination);
        let ports = self.model.map.ports_in(&at.node, &at.vrf);
        let usable =
            ports.filter(|it| it.address().is_ipv6() == self.transit.packet.is_ipv6() && !is_link_local(it.address()));
        usable
            .min_by_key(|port| (Some(&port.interface) != interface, !port.net.contains(&gateway)))
            .map(|it| it.address())
    }
}

impl Connection {
    /// What the node turns a later packet of this connection into, if it is one.
    fn translate(&self, packet: Packet) -> Option<Packet> {
        let ends = |it: &Packet| (it.source, it.source_port, it.destination, it.destination_port);
        let becomes = match (packet.kind, packet.turn) {
            // An error goes to whichever end sent the packet that caused it.
            (Kind::TooBig, _) if packet.destination == self.after.source => {
                return Some(Packet { destination: self.before.source, ..packet });
            }
            (Kind::TooBig, _) if packet.destination == self.before.destination => {
                return Some(Packet { destination: self.after.destination, ..packet });
            }
            (_, Turn::Reply) if ends(&packet) == ends(&self.after.reply()) => self.before.reply(),
            (_, Turn::Later) if ends(&packet) == ends(&self.before) => self.after,
            _ => return None,
        };
        Some(Packet { size: packet.size, turn: packet.turn, ..becomes })
    }
}
