//! From a question to the procedures that it calls for.

use linesman_core::text::abbreviates;
use linesman_core::text::counted;
use linesman_core::{Confidence, FaultKind};

use crate::cause::{Cause, capped};
use crate::conclusion::conclude;
use crate::endpoint::{Endpoint, endpoints_among, endpoints_of, nodes_at};
use crate::flow::{Flow, Trace};
use crate::map::Side;
use crate::question::{Place, Question};
use crate::scene::{Scene, distinct, listed};
use crate::sourced::{add_guidance, answer_what_changed};
use crate::topology::Leads;
use crate::{Bench, Diagnosis, Settings};

/// Investigates the question. `named_devices` are inventory names or selectors that the operator gave besides it.
pub async fn diagnose(bench: &dyn Bench, question: &str, named_devices: &[String]) -> Diagnosis {
    diagnose_with(bench, question, named_devices, &Settings::default()).await
}

/// [`diagnose`] with other thresholds.
pub async fn diagnose_with(
    bench: &dyn Bench,
    question: &str,
    named_devices: &[String],
    settings: &Settings,
) -> Diagnosis {
    let (text, mut question) = (question, Question::parse(question, bench.inventory()));
    let mut named = Vec::new();
    for selector in named_devices {
        match bench.inventory().select(&[selector]) {
            Ok(devices) => named.extend(devices.iter().map(|device| device.node().to_owned())),
            Err(error) => question.unknown.push(format!("The question cannot be placed: {error}")),
        }
    }
    let named = distinct(named);
    if question.places.len() < 2 && named.len() <= 2 {
        let places = named.iter().map(|node| Place::Node(node.clone()));
        question.places = distinct(places.chain(question.places));
    }
    let mut scene = Scene::new(bench, settings, question);
    scene.symptom = crate::understand(text, named_devices, bench.inventory()).unwrap_or_default();
    if let Some(answer) = answer_what_changed(&mut scene, &named).await {
        return answer;
    }
    let mut trace = scene.investigate(&named).await;
    crate::sourced::consult(&mut scene, &named, &mut trace).await;
    let mut diagnosis = conclude(scene, trace);
    add_guidance(bench, text, &mut diagnosis).await;
    diagnosis
}

/// `words` are what runbooks and past cases are searched for. They steer nothing.
pub async fn diagnose_symptom(
    bench: &dyn Bench,
    symptom: &linesman_core::symptom::Symptom,
    words: &str,
    settings: &Settings,
) -> Diagnosis {
    diagnose_with(bench, words, &symptom.devices, settings).await
}

impl Scene<'_> {
    async fn investigate(&mut self, named: &[String]) -> Trace {
        crate::sourced::admit_aspects(self);
        for unknown in self.question.unknown.clone() {
            self.gap(None, unknown, Some("`linesman device list` shows the names that Linesman knows.".to_owned()));
        }
        let places = self.question.places.clone();
        let nodes = distinct(places.iter().flat_map(|place| self.nodes_of(place)).chain(named.iter().cloned()));
        let leads = crate::topology::leads(self, &nodes).await;
        self.survey(&leads.nodes).await;
        crate::topology::adopt(self, &leads).await;

        let places = self.without_restatements(places);
        let interfaces = self.named_interfaces(&places).await;
        let has_its_subject = self.has_its_subject(&places).await;
        let mut trace = match crate::switching::examine(self, &nodes, &interfaces).await {
            Some(trace) => trace,
            None => {
                crate::switching::admit_unexamined(self);
                self.examine_as_routed(&places, interfaces, named, &nodes, &leads).await
            }
        };
        if trace.causes.is_empty() {
            self.admit_unanswered(&places).await;
        }
        if !has_its_subject && places.len() < 2 {
            // What was found may have nothing to do with what was asked.
            trace.causes = capped(trace.causes, Confidence::Medium);
        }
        trace
    }

    async fn examine_as_routed(
        &mut self,
        places: &[Place],
        interfaces: Vec<Side>,
        named: &[String],
        nodes: &[String],
        leads: &Leads,
    ) -> Trace {
        let mut trace = match places {
            [] | [_] if !interfaces.is_empty() => Trace { probed: true, ..Trace::default() },
            [] => self.sweep_scope(if named.is_empty() { None } else { Some(named) }).await,
            [place] => self.examine_place(place).await,
            [from, others @ ..] => self.examine_between(from, others).await,
        };
        for side in interfaces {
            trace.symptom.extend(self.interface(&side).await.as_ref().and_then(crate::carriage::state_of));
            trace.causes.extend(self.audit_interface(&side).await);
        }
        for place in places {
            if let Some(node) = place.node() {
                self.admit_unread(node);
            }
            if trace.causes.is_empty() {
                trace.causes = self.examine_claimed_address(place).await;
            }
        }
        crate::switching::look_beneath(self, &mut trace, nodes).await;
        crate::topology::pursue(self, leads, &mut trace).await;
        if !trace.probed && trace.causes.is_empty() && !self.question.is_only_about_routing() {
            let summary = "No probe could be sent, so the symptom was neither reproduced nor shown to be absent.";
            let remedy = match self.bench.inventory().devices() {
                [] => "The inventory is empty: add devices to it.",
                _ => "Name two hosts or addresses, or add a host or a router's shell to the inventory.",
            };
            self.gap(None, summary.to_owned(), Some(remedy.to_owned()));
        }
        trace
    }

    pub fn nodes_of(&self, place: &Place) -> Vec<String> {
        match place {
            Place::Site(site) => nodes_at(site, self.bench.inventory()),
            _ => place.node().map(str::to_owned).into_iter().collect(),
        }
    }

    pub fn endpoints(&self, place: &Place, ipv6: bool) -> Vec<Endpoint> {
        endpoints_of(place, &self.map, self.bench.inventory(), ipv6)
    }

    /// "h1 at site A" and "r3's subnet 10.3.0.0/24" each name one place, of which the narrower is kept.
    fn without_restatements(&self, places: Vec<Place>) -> Vec<Place> {
        let within = |narrow: &Place, wide: &Place| {
            let nodes = self.nodes_of(wide);
            match (narrow, wide) {
                (Place::Node(node) | Place::NodeAt(node, _), Place::Site(_)) => nodes.contains(node),
                (Place::Address(_) | Place::Prefix(_), Place::Node(_) | Place::Site(_)) => {
                    let homes = self
                        .endpoints(narrow, false)
                        .iter()
                        .flat_map(|endpoint| endpoint.homes(&self.map))
                        .collect::<Vec<_>>();
                    homes.iter().any(|home| nodes.contains(home))
                        || (places.len() > 2 && self.is_behind(narrow, &nodes))
                }
                _ => false,
            }
        };
        places.iter().filter(|wide| !places.iter().any(|narrow| within(narrow, wide))).cloned().collect()
    }

    fn is_behind(&self, place: &Place, routers: &[String]) -> bool {
        let gateways =
            self.endpoints(place, false).into_iter().flat_map(|endpoint| self.map.gateways(endpoint.address));
        gateways.into_iter().any(|gateway| routers.contains(&gateway.node))
    }

    async fn named_interfaces(&mut self, places: &[Place]) -> Vec<Side> {
        let looks_like_one = |word: &String| {
            word.contains(|c: char| c.is_alphabetic()) && word.contains(|c: char| c.is_numeric() || c == '-')
        };
        let mut sides: Vec<Side> = Vec::new();
        for node in places
            .iter()
            .filter_map(Place::node)
            .filter(|_| self.question.words.iter().any(looks_like_one))
            .collect::<Vec<_>>()
        {
            for interface in
                self.read(node, "interfaces", "to find the interface that the question names").await.facts()
            {
                let name = interface.word("name");
                if self.question.words.iter().any(|word| abbreviates(word, &name))
                    && !sides.iter().any(|side| side.interface == name)
                {
                    sides.push(Side { node: node.to_owned(), interface: name });
                }
            }
        }
        sides
    }

    pub async fn examine_between(&mut self, from: &Place, others: &[Place]) -> Trace {
        let is_ipv6 = |place: &Place| match place {
            Place::Address(address) | Place::NodeAt(_, address) => address.is_ipv6(),
            Place::Prefix(prefix) => prefix.addr().is_ipv6(),
            _ => false,
        };
        let ipv6 = self.question.is_about_ipv6() || is_ipv6(from) || others.iter().any(is_ipv6);
        let mut flows = Vec::new();
        let mut audited = Vec::new();
        for to in others {
            let (sources, targets) = (self.endpoints(from, ipv6), self.endpoints(to, ipv6));
            flows.extend(
                sources
                    .iter()
                    .flat_map(|source| targets.iter().map(|target| Flow::new(source.clone(), target.clone()))),
            );
            for (place, _) in
                [(from, &sources), (to, &targets)].into_iter().filter(|(_, endpoints)| endpoints.is_empty())
            {
                let nodes = self.nodes_of(place);
                self.gap(
                    None,
                    format!("No address of {} is known, so its traffic could not be followed.", listed(&nodes)),
                    None,
                );
            }
            // Two routers that the question names may be its subject themselves, whatever other way their traffic finds.
            let routers = [from, to].map(|place| self.router_of(place));
            if let [Some(first), Some(second)] = routers {
                let links: Vec<_> =
                    self.map.links_of(&first).into_iter().filter(|link| link.far.node == second).collect();
                audited.extend(self.audit_links(&links).await);
                audited.extend(self.audit_routing(std::slice::from_ref(&first), &|node| node == second).await);
            }
        }
        let mut trace = self.examine_flows(flows).await;
        trace.causes.extend(audited);
        trace
    }

    /// The router that a place is, by its name or by one of its own addresses.
    fn router_of(&self, place: &Place) -> Option<String> {
        let node = match place {
            Place::Address(address) => self.map.owners(*address).first()?.node.clone(),
            _ => place.node()?.to_owned(),
        };
        self.map.is_router(&node).then_some(node)
    }

    async fn examine_place(&mut self, place: &Place) -> Trace {
        let ipv6 = self.question.is_about_ipv6();
        let own = self.endpoints(place, ipv6);
        let nodes = self.nodes_of(place);
        if own.iter().all(|endpoint| endpoint.guessed) {
            return self.sweep_scope(Some(&nodes)).await;
        }
        let ipv6 = own.iter().any(|endpoint| endpoint.address.is_ipv6());
        let homes: Vec<String> = own.iter().flat_map(|endpoint| endpoint.homes(&self.map)).chain(nodes).collect();
        let elsewhere: Vec<String> = self.map.surveyed.iter().filter(|node| !homes.contains(node)).cloned().collect();
        let mut sources = endpoints_among(&elsewhere, &self.map, ipv6);
        sources.sort_by_key(|source| own.iter().any(|target| target.prefix == source.prefix));
        let flows =
            own.iter().flat_map(|target| sources.iter().map(|source| Flow::new(source.clone(), target.clone())));
        self.examine_flows(flows.collect()).await
    }

    /// With no traffic named: every link and adjacency of the nodes, and traffic between the subnets that have hosts.
    async fn sweep_scope(&mut self, nodes: Option<&[String]>) -> Trace {
        let (surveyed, all) = (self.map.surveyed.clone(), self.all_nodes().len());
        if nodes.is_none() {
            self.looked_at(format!(
                "all {} in scope, since the question names none",
                counted(surveyed.len(), "device")
            ));
        }
        let nodes: Vec<String> = nodes.unwrap_or(&surveyed).to_vec();
        let left_out = if nodes == surveyed {
            all - surveyed.len()
        } else {
            nodes.iter().filter(|node| !surveyed.contains(node)).count()
        };
        if left_out > 0 {
            let remedy = "Name the devices, sites or addresses that the question is about.".to_owned();
            self.gap(
                None,
                format!(
                    "{} were not examined: a sweep takes at most {}.",
                    counted(left_out, "device"),
                    self.settings.survey_nodes
                ),
                Some(remedy),
            );
        }
        let routers: Vec<String> =
            nodes.iter().filter(|node| self.map.is_router(node) && surveyed.contains(node)).cloned().collect();
        let links = self.links_in_use(&nodes);
        let mut causes = self.audit_links(&links).await;
        causes.extend(self.audit_routing(&routers, &|_| true).await);
        if causes.is_empty() && self.question.is_past_or_recurring() {
            for link in &links {
                causes.extend(self.past_flaps(link).await);
            }
        }

        let mut endpoints = endpoints_among(&surveyed, &self.map, self.question.is_about_ipv6());
        endpoints.sort_by_key(|endpoint| !nodes.iter().any(|node| endpoint.is_on(node)));
        let flows = endpoints.iter().skip(1).map(|to| Flow::new(endpoints[0].clone(), to.clone()));
        let mut trace = self.examine_flows(flows.collect()).await;
        // Nobody said that these subnets are meant to reach each other, though hosts usually are.
        let (mut policy, faults): (Vec<Cause>, Vec<Cause>) = trace.causes.into_iter().partition(Cause::may_be_intended);
        if endpoints.iter().any(|endpoint| endpoint.guessed) {
            self.asides.append(&mut policy);
        }
        trace.causes = causes.into_iter().chain(faults).chain(capped(policy, Confidence::Medium)).collect();
        for node in &nodes {
            self.admit_unread(node);
        }
        if trace.symptom.is_empty() {
            trace.symptom = self.ruled_out.iter().flat_map(|theory| theory.evidence.clone()).take(2).collect();
        }
        trace
    }

    /// Probes each flow, and traces those that fail, or else the first.
    async fn examine_flows(&mut self, mut flows: Vec<Flow>) -> Trace {
        flows.retain(|flow| {
            flow.from.address != flow.to.address
                && !flow.to.port.as_ref().is_some_and(|port| flow.from.is_on(&port.node))
        });
        if flows.len() > self.settings.flows {
            let summary = format!("Only {} of {} pairs of subnets were tried.", self.settings.flows, flows.len());
            self.gap(None, summary, Some("Name the two hosts or addresses that have the trouble.".to_owned()));
            flows.truncate(self.settings.flows);
        }
        let (mut failing, mut clean) = (Vec::new(), Vec::new());
        for flow in flows {
            let flow = Flow { service: self.question.service, ..flow };
            if self.try_flow(&flow).await.is_clean() { clean.push(flow) } else { failing.push(flow) }
        }
        if failing.is_empty() {
            failing.extend(clean.into_iter().take(1));
        }
        let mut whole = Trace { probed: !failing.is_empty(), ..Trace::default() };
        for flow in &failing {
            let trace = self.trace(flow).await;
            if whole.symptom.is_empty() || (trace.failing && !whole.failing) {
                whole.symptom = trace.symptom;
            }
            whole.causes.extend(trace.causes);
            whole.failing |= trace.failing;
            whole.probed &= trace.probed;
        }
        whole
    }

    /// A node that lacks the address which the question gives it, or has none at all.
    async fn examine_claimed_address(&mut self, place: &Place) -> Vec<Cause> {
        let mut causes = Vec::new();
        for node in self.nodes_of(place) {
            causes.extend(self.audit_unaddressed(&node).await);
        }
        let Place::NodeAt(node, address) = place else { return causes };
        let is_dialled = self.bench.inventory().rows_of(node).any(|row| row.host == address.to_string());
        if causes.is_empty() && !self.map.silent.contains(node) && self.map.owners(*address).is_empty() && !is_dialled {
            let addresses = self.read(node, "addresses", "to see its addresses").await;
            let own = self.map.ports_of(node).find(|port| port.is_routable());
            let has = own.map(|port| format!(" It has {}.", port.net)).unwrap_or_default();
            let summary = format!("{node} does not have the address {address}, and no other device does.{has}");
            let cause =
                Cause::new(node, FaultKind::WrongAddress, summary, format!("Check which address {node} should have."));
            let lacks = addresses.lacks(address, format!("{node} does not have {address}."));
            causes.push(cause.shown_by(lacks).shown_by(own.and_then(|port| port.observed())).sure_if(false));
        }
        causes
    }
}
