//! What the chains of one hook do with a packet.

use std::net::IpAddr;

use ipnet::IpNet;

use super::packet::{Match, State, Transit, Turn};
use super::{Act, Hazard, Mend};
use crate::tables::{Action, Chain, Chance, Hook, Rule, Ruleset};

/// Chains may jump to chains, but not for ever.
const MAX_JUMPS: usize = 16;

/// The passage of one packet through one node's rules.
pub struct Passage<'a> {
    pub rules: &'a Ruleset,
    pub mend: Option<&'a Mend>,
    /// A switch sees it, and no IP stack does.
    pub bridged: bool,
    /// The node's address on the interface in use, for translations that name none.
    pub own_address: Option<IpAddr>,
    pub found: &'a mut Found,
}

/// What befell a packet in a node, short of being dropped.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub acts: Vec<Act>,
    pub hazards: Vec<Hazard>,
    /// Rules that may or may not apply, and would change the outcome.
    pub doubts: Vec<Rule>,
}

enum Verdict<'a> {
    Decided(&'a Rule),
    /// Back to the chain that jumped here, or else on to the default action.
    Undecided,
}

/// One base chain's run.
#[derive(Default)]
struct Run<'a> {
    /// Rules that may have decided before the one that surely does.
    earlier: Vec<&'a Rule>,
    /// A rule that accepts only some packets, so that the rest go on.
    rationed: Option<&'a Rule>,
}

impl<'a> Passage<'a> {
    /// Runs the hook's chains with priorities in `span`, and returns the rule that drops the packet.
    pub fn run(&mut self, hook: Hook, span: impl Fn(i64) -> bool, transit: &mut Transit) -> Option<Rule> {
        let rules = self.rules;
        for chain in rules.chains.iter().filter(|chain| chain.hook == Some(hook) && span(chain.priority)) {
            if !self.sees(chain, transit) {
                continue;
            }
            let mut run = Run::default();
            let decisive = match self.chain(chain, Match::Yes, 0, transit, &mut run) {
                Verdict::Decided(rule) => Some(rule),
                Verdict::Undecided => chain.policy.as_ref().filter(|policy| self.judge(policy, transit) == Match::Yes),
            };
            let drop = decisive.filter(|rule| rule.action == Action::Drop);
            run.earlier.retain(|rule| (rule.action == Action::Drop) != drop.is_some());
            match (drop, run.rationed) {
                (Some(_), Some(rule)) => self.found.hazards.push(Hazard { rule: rule.clone(), packet: transit.packet }),
                (Some(drop), None) if run.earlier.is_empty() => return Some(drop.clone()),
                _ => self.found.doubts.extend(run.earlier.into_iter().cloned()),
            }
        }
        None
    }

    fn sees(&self, chain: &Chain, Transit { packet, .. }: &Transit) -> bool {
        let is_ip = !self.bridged && !packet.is_arp();
        match chain.family.as_deref() {
            Some("netdev") => true,
            Some("bridge") => self.bridged,
            Some("arp") => !self.bridged && packet.is_arp(),
            Some("ip") => is_ip && !packet.is_ipv6(),
            Some("ip6") => is_ip && packet.is_ipv6(),
            _ => is_ip,
        }
    }

    fn judge(&self, rule: &Rule, transit: &Transit) -> Match {
        let is_undone = matches!(self.mend, Some(Mend::Without(fact)) if *fact == rule.fact);
        // Only a connection's first packet is translated by rule, and only once each way.
        let is_spent = match rule.action {
            Action::SourceNat(_) => transit.source_translated,
            _ => transit.destination_translated,
        };
        let is_first = transit.state == State::New && transit.packet.turn != Turn::Later;
        if is_undone || (rule.translates() && (is_spent || !is_first)) {
            Match::No
        } else {
            self.holds(rule, transit, 0)
        }
    }

    fn holds(&self, rule: &Rule, transit: &Transit, depth: usize) -> Match {
        let matched = match rule.fact.flag("untranslated") {
            true => Transit { packet: transit.arrived, ..transit.clone() }.passes(&rule.tests),
            false => transit.passes(&rule.tests),
        };
        match rule.fact.text("permitted_by").filter(|_| matched != Match::No) {
            Some(list) => matched.min(self.is_permitted(list, transit, depth)),
            None => matched,
        }
    }

    /// Vendors differ on what a list that does not exist permits.
    fn is_permitted(&self, list: &str, transit: &Transit, depth: usize) -> Match {
        let Some(list) = self.rules.list(list, None).filter(|_| depth < MAX_JUMPS) else { return Match::Maybe };
        let (mut may_permit, mut may_deny) = (false, false);
        for rule in list.rules.iter().filter(|rule| rule.action != Action::Continue) {
            let (matched, permits) = (self.holds(rule, transit, depth + 1), rule.action == Action::Accept);
            may_permit |= matched != Match::No && permits;
            may_deny |= matched != Match::No && !permits;
            if matched == Match::Yes {
                return if may_permit && may_deny { Match::Maybe } else { permits.into() };
            }
        }
        if may_permit { Match::Maybe } else { Match::No }
    }

    fn chain(
        &mut self,
        chain: &'a Chain,
        mut reached: Match,
        depth: usize,
        transit: &mut Transit,
        run: &mut Run<'a>,
    ) -> Verdict<'a> {
        for rule in &chain.rules {
            let matched = self.judge(rule, transit).min(reached);
            let at_times = matches!(rule.chance, Chance::Random | Chance::OverRate);
            if matched == Match::No {
                continue;
            }
            let is_sure = matched == Match::Yes && !at_times;
            let changes =
                rule.translates() || rule.set_mark.is_some() || matches!(rule.action, Action::Untrack | Action::Steer);
            if rule.alters || rule.action == Action::Unknown || (changes && !is_sure) {
                self.found.doubts.push(rule.clone());
            } else if changes {
                self.apply(rule, transit);
            }
            match &rule.action {
                Action::Drop if matched == Match::Yes && at_times => {
                    self.found.hazards.push(Hazard { rule: rule.clone(), packet: transit.packet });
                }
                Action::Accept if matched == Match::Yes && rule.chance != Chance::All => {
                    run.rationed = run.rationed.or((rule.chance != Chance::OverRate).then_some(rule));
                }
                Action::Accept | Action::Drop | Action::Exempt | Action::Steer if is_sure => {
                    return Verdict::Decided(rule);
                }
                // It may spare the packet a later rule's translation.
                Action::Exempt => reached = Match::Maybe,
                Action::Accept if rule.fact.values.contains_key("name") && chain.rules.iter().any(Rule::translates) => {
                    reached = Match::Maybe;
                }
                Action::Accept | Action::Drop => run.earlier.push(rule),
                _ if rule.translates() && is_sure => return Verdict::Decided(rule),
                Action::Return if is_sure => break,
                Action::Return => reached = Match::Maybe,
                Action::Jump(name) | Action::Goto(name) => {
                    let entered = if is_sure { Match::Yes } else { Match::Maybe };
                    let target = match chain.family {
                        Some(_) => self.rules.beside(chain, name),
                        None => self.rules.list(name, rule.fact.text("table")),
                    };
                    let target = target.filter(|_| depth < MAX_JUMPS);
                    self.found.doubts.extend((depth == MAX_JUMPS).then(|| rule.clone()));
                    if let Some(Verdict::Decided(rule)) =
                        target.map(|it| self.chain(it, entered, depth + 1, transit, run))
                    {
                        return Verdict::Decided(rule);
                    }
                    match (&rule.action, is_sure) {
                        (Action::Goto(_), true) => break,
                        (Action::Goto(_), false) => reached = Match::Maybe,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        Verdict::Undecided
    }

    fn apply(&mut self, rule: &Rule, transit: &mut Transit) {
        let before = transit.packet;
        let packet = &mut transit.packet;
        if let Some(mark) = rule.set_mark {
            transit.mark = (transit.mark & !mark.mask) | mark.value;
        }
        let of_family = |address: Option<IpAddr>| address.filter(|it| it.is_ipv6() == before.is_ipv6());
        match rule.action {
            Action::Untrack => transit.state = State::Untracked,
            Action::Steer => transit.steered_by = Some(rule.fact.clone()),
            Action::SourceNat(address) => {
                let address = rule.onto.and_then(|prefix| moved(before.source, prefix)).or(address);
                packet.source = of_family(address.or(self.own_address)).unwrap_or(packet.source);
                transit.source_translated = true;
            }
            Action::DestinationNat(_, port) | Action::Redirect(port) => {
                let address =
                    if let Action::DestinationNat(address, _) = rule.action { address } else { self.own_address };
                let address = rule.onto.and_then(|prefix| moved(before.destination, prefix)).or(address);
                packet.destination = of_family(address).unwrap_or(packet.destination);
                packet.destination_port = packet.destination_port.map(|own| port.unwrap_or(own));
                transit.destination_translated = true;
            }
            _ => {}
        }
        self.found.acts.push(Act::Rule { rule: rule.clone(), before, after: transit.packet });
    }
}

/// The address with the same host part in another prefix.
fn moved(address: IpAddr, onto: IpNet) -> Option<IpAddr> {
    match (address, onto) {
        (IpAddr::V4(address), IpNet::V4(onto)) => Some((onto.network() | address & onto.hostmask()).into()),
        (IpAddr::V6(address), IpNet::V6(onto)) => Some((onto.network() | address & onto.hostmask()).into()),
        _ => None,
    }
}
