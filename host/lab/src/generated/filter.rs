//! A node's packet filter and NAT, and how nft and iptables spell them.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::Family;

#[derive(Debug, Clone, Default)]
pub(crate) struct Ruleset {
    pub(super) tool: Tool,
    pub(super) sets: Vec<Set>,
    pub(super) chains: Vec<Chain>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tool {
    #[default]
    Nft,
    Iptables,
    IptablesLegacy,
}

/// A named set of addresses in nft's filter table.
#[derive(Debug, Clone)]
pub(super) struct Set {
    pub name: String,
    pub family: Family,
    pub elements: Vec<IpNet>,
}

#[derive(Debug, Clone)]
pub(super) struct Chain {
    /// `filter` or `nat`.
    pub table: &'static str,
    /// A chain that is named after a hook is on that hook.
    pub name: &'static str,
    /// Absent for nft's `inet`.
    pub family: Option<Family>,
    pub drops_by_default: bool,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Rule {
    pub matches: Vec<Match>,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Match {
    In(String),
    Out(String),
    NotIn(String),
    NotOut(String),
    From(IpNet),
    FromSet(String, Family),
    To(IpNet),
    Protocol(&'static str),
    ToPorts(Vec<u16>),
    FromPort(u16),
    Icmp(Family),
    Echo(Family),
    State(&'static str),
    PerSecond(u32),
    OneIn(u32),
    LongerThan(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Action {
    Accept,
    Drop,
    Reject,
    Return,
    Jump(&'static str),
    Masquerade,
    Snat(IpAddr),
    Dnat(IpAddr, Option<u16>),
}

impl Tool {
    pub fn program(self, family: Family) -> &'static str {
        match self {
            Self::Nft => "nft",
            Self::Iptables => family.choose("iptables-nft", "ip6tables-nft"),
            Self::IptablesLegacy => family.choose("iptables-legacy", "ip6tables-legacy"),
        }
    }
}

impl Ruleset {
    /// The chain, which is made if need be.
    pub(super) fn chain(&mut self, table: &'static str, name: &'static str) -> &mut Chain {
        let index = self.chains.iter().position(|chain| (chain.table, chain.name) == (table, name));
        let index = index.unwrap_or_else(|| {
            self.chains.push(Chain::new(table, name, (table == "nat").then_some(Family::V4)));
            self.chains.len() - 1
        });
        &mut self.chains[index]
    }

    /// Gives the rules to a tool. iptables has chains for each family, and no sets.
    pub(super) fn hand_to(&mut self, tool: Tool, families: &[Family]) {
        self.tool = tool;
        if tool == Tool::Nft {
            return;
        }
        let sets = std::mem::take(&mut self.sets);
        for chain in std::mem::take(&mut self.chains) {
            for &family in families.iter().filter(|&&family| chain.family.is_none_or(|own| own == family)) {
                let rules = chain.rules.iter().filter(|rule| rule.suits(family));
                let rules = rules.flat_map(|rule| rule.without_sets(&sets)).collect();
                self.chains.push(Chain { family: Some(family), rules, ..chain.clone() });
            }
        }
    }

    /// Each command that loads a part of it, with that command's input.
    pub fn loaders(&self) -> Vec<(String, String)> {
        let inputs = match self.tool {
            Tool::Nft => vec![("nft -f -".to_owned(), self.for_nft())],
            tool => [Family::V4, Family::V6].map(|it| (format!("{}-restore", tool.program(it)), self.saved(it))).into(),
        };
        inputs.into_iter().filter(|(_, input)| !input.is_empty()).collect()
    }

    fn for_nft(&self) -> String {
        let mut lines: Vec<String> = self.chains.iter().map(Chain::declaration).collect();
        for Set { name, family, elements } in &self.sets {
            let (kind, elements) = (family.choose("ipv4_addr", "ipv6_addr"), joined(elements, ", "));
            lines.push(format!(
                "add set inet filter {name} {{ type {kind}; flags interval; elements = {{ {elements} }}; }}"
            ));
        }
        for chain in &self.chains {
            lines.extend(chain.rules.iter().map(|rule| format!("add rule {} {}", chain.path(), rule.for_nft())));
        }
        lines.join("\n")
    }

    fn saved(&self, family: Family) -> String {
        let mut text = String::new();
        for table in ["filter", "nat"] {
            let chains = || self.chains.iter().filter(|chain| chain.table == table && chain.family == Some(family));
            if chains().next().is_none() {
                continue;
            }
            text += &format!("*{table}\n");
            for chain in chains() {
                let policy = chain.priority().map_or("-", |_| if chain.drops_by_default { "DROP" } else { "ACCEPT" });
                text += &format!(":{} {policy} [0:0]\n", chain.name.to_uppercase());
            }
            for chain in chains() {
                let name = chain.name.to_uppercase();
                text.extend(chain.rules.iter().map(|rule| format!("-A {name} {}\n", rule.for_iptables())));
            }
            text += "COMMIT\n";
        }
        text
    }
}

impl Chain {
    pub fn new(table: &'static str, name: &'static str, family: Option<Family>) -> Self {
        Self { table, name, family, drops_by_default: false, rules: Vec::new() }
    }

    pub fn push(&mut self, matches: impl Into<Vec<Match>>, action: Action) {
        let rule = Rule { matches: matches.into(), action };
        if !self.rules.contains(&rule) {
            self.rules.push(rule);
        }
    }

    /// Absent unless it is on a hook.
    pub fn priority(&self) -> Option<i32> {
        match self.name {
            "input" | "forward" | "output" => Some(0),
            "prerouting" => Some(-100),
            "postrouting" => Some(100),
            _ => None,
        }
    }

    fn nft_table(&self) -> String {
        format!("{} {}", self.family.map_or("inet", |family| family.choose("ip", "ip6")), self.table)
    }

    /// How nft names it.
    pub fn path(&self) -> String {
        format!("{} {}", self.nft_table(), self.name)
    }

    /// What makes nft create it, and its table.
    pub fn declaration(&self) -> String {
        let Self { table, name, .. } = self;
        let policy = if self.drops_by_default { "drop" } else { "accept" };
        let hook = self.priority().map(|it| format!(" {{ type {table} hook {name} priority {it}; policy {policy}; }}"));
        format!("add table {}; add chain {}{}", self.nft_table(), self.path(), hook.unwrap_or_default())
    }
}

impl Rule {
    pub fn suits(&self, family: Family) -> bool {
        self.matches.iter().all(|it| match it {
            Match::From(prefix) | Match::To(prefix) => Family::of(prefix.addr()) == family,
            Match::FromSet(_, own) | Match::Icmp(own) | Match::Echo(own) => *own == family,
            _ => true,
        })
    }

    fn without_sets(&self, sets: &[Set]) -> Vec<Self> {
        let used = self.matches.iter().enumerate().find_map(|(index, it)| match it {
            Match::FromSet(name, _) => Some((index, sets.iter().find(|set| set.name == *name)?)),
            _ => None,
        });
        let Some((index, set)) = used else { return vec![self.clone()] };
        let for_element = |&element: &IpNet| {
            let mut rule = self.clone();
            rule.matches[index] = Match::From(element);
            rule
        };
        set.elements.iter().map(for_element).collect()
    }

    pub fn for_nft(&self) -> String {
        let action = match &self.action {
            Action::Accept => "accept".to_owned(),
            Action::Drop => "counter drop".to_owned(),
            Action::Reject => "reject".to_owned(),
            Action::Return => "return".to_owned(),
            Action::Jump(chain) => format!("jump {chain}"),
            Action::Masquerade => "masquerade".to_owned(),
            Action::Snat(address) => format!("snat to {address}"),
            Action::Dnat(address, port) => format!("dnat to {}", endpoint(*address, *port)),
        };
        joined(self.matches.iter().map(Match::for_nft).chain([action]), " ")
    }

    pub fn for_iptables(&self) -> String {
        let target = match &self.action {
            Action::Accept => "ACCEPT".to_owned(),
            Action::Drop => "DROP".to_owned(),
            Action::Reject => "REJECT".to_owned(),
            Action::Return => "RETURN".to_owned(),
            Action::Jump(chain) => chain.to_uppercase(),
            Action::Masquerade => "MASQUERADE".to_owned(),
            Action::Snat(address) => format!("SNAT --to-source {address}"),
            Action::Dnat(address, port) => format!("DNAT --to-destination {}", endpoint(*address, *port)),
        };
        joined(self.matches.iter().map(Match::for_iptables).chain([format!("-j {target}")]), " ")
    }
}

impl Match {
    fn for_nft(&self) -> String {
        let ip = |prefix: &IpNet| Family::of(prefix.addr()).choose("ip", "ip6");
        match self {
            Self::In(port) => format!("iifname \"{port}\""),
            Self::Out(port) => format!("oifname \"{port}\""),
            Self::NotIn(port) => format!("iifname != \"{port}\""),
            Self::NotOut(port) => format!("oifname != \"{port}\""),
            Self::From(prefix) => format!("{} saddr {prefix}", ip(prefix)),
            Self::FromSet(name, family) => format!("{} saddr @{name}", family.choose("ip", "ip6")),
            Self::To(prefix) => format!("{} daddr {prefix}", ip(prefix)),
            Self::Protocol(name) => format!("meta l4proto {name}"),
            Self::ToPorts(ports) if ports.len() == 1 => format!("tcp dport {}", ports[0]),
            Self::ToPorts(ports) => format!("tcp dport {{ {} }}", joined(ports, ", ")),
            Self::FromPort(port) => format!("tcp sport {port}"),
            Self::Icmp(family) => format!("meta l4proto {}", family.choose("icmp", "ipv6-icmp")),
            Self::Echo(family) => format!("{} type echo-request", family.choose("icmp", "icmpv6")),
            Self::State(states) => format!("ct state {states}"),
            Self::PerSecond(rate) => format!("limit rate {rate}/second"),
            Self::OneIn(count) => format!("numgen random mod {count} == 0"),
            Self::LongerThan(length) => format!("meta length > {length}"),
        }
    }

    fn for_iptables(&self) -> String {
        match self {
            Self::In(port) => format!("-i {port}"),
            Self::Out(port) => format!("-o {port}"),
            Self::NotIn(port) => format!("! -i {port}"),
            Self::NotOut(port) => format!("! -o {port}"),
            Self::From(prefix) => format!("-s {prefix}"),
            Self::FromSet(name, _) => format!("-m set --match-set {name} src"),
            Self::To(prefix) => format!("-d {prefix}"),
            Self::Protocol(name) => format!("-p {name}"),
            Self::ToPorts(ports) if ports.len() == 1 => format!("-p tcp --dport {}", ports[0]),
            Self::ToPorts(ports) => format!("-p tcp -m multiport --dports {}", joined(ports, ",")),
            Self::FromPort(port) => format!("-p tcp --sport {port}"),
            Self::Icmp(family) => format!("-p {}", family.choose("icmp", "ipv6-icmp")),
            Self::Echo(family) => {
                format!("-p {} echo-request", family.choose("icmp --icmp-type", "ipv6-icmp --icmpv6-type"))
            }
            Self::State(states) => format!("-m conntrack --ctstate {}", states.to_uppercase()),
            Self::PerSecond(rate) => format!("-m limit --limit {rate}/second"),
            Self::OneIn(count) => format!("-m statistic --mode random --probability {:.2}", 1.0 / f64::from(*count)),
            Self::LongerThan(length) => format!("-m length --length {}:65535", length + 1),
        }
    }
}

fn endpoint(address: IpAddr, port: Option<u16>) -> String {
    port.map_or(address.to_string(), |port| SocketAddr::new(address, port).to_string())
}

fn joined(items: impl IntoIterator<Item: ToString>, between: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(between)
}
