//! What a question names: places, a service, and subjects that no playbook can examine.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use linesman_core::Inventory;
use linesman_core::text::{did_you_mean, shorten};

use crate::scene::distinct;

#[derive(Debug, Clone, Default)]
pub struct Question {
    /// The source of the traffic first.
    pub places: Vec<Place>,
    pub service: Option<Service>,
    /// Lower case. Interface names are among them, and can be told only once the devices have listed theirs.
    pub words: Vec<String>,
    /// Sentences about names that look like the inventory's and are not in it.
    pub unknown: Vec<String>,
    /// What it says cannot be reached, if that is no place.
    pub unplaced_destination: Option<String>,
}

pub use linesman_core::symptom::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Service {
    pub protocol: &'static str,
    pub port: u16,
}

/// Something that the playbooks have no source or no procedure for.
#[derive(Debug)]
pub struct Topic {
    pub missing: &'static str,
    pub remedy: &'static str,
    pub cues: &'static str,
}

const BY_HAND: &str = "Read it with `linesman run`, or configure a model, which can run any permitted command.";

/// Out of reach only where no device in the question gives rows for it.
pub const SWITCHING: Topic = Topic {
    missing: "VLANs, spanning tree, aggregation, VRFs and overlays were not examined.",
    remedy: BY_HAND,
    cues: "vlan|vlans|trunk|trunks|spanning|spanning-tree|stp|lacp|lag|port-channel|err-disabled|errdisabled|hsrp|vrrp|\
           vni|vnis|vxlan|evpn|vrf|vrfs|vpn",
};

pub const HISTORY: Topic = Topic {
    missing: "History is unavailable: devices show only their present state, and no source here keeps the past.",
    remedy: "Look in your monitoring or syslog system for that time.",
    cues: "yesterday|last night|overnight|last week|last month|last year|weekend|monday|tuesday|wednesday|thursday|\
           friday|saturday|sunday|days ago|weeks ago|months ago|history|historical|trend|past week|past month",
};

pub const TRAFFIC_METRICS: Topic = Topic {
    missing: "Traffic metrics are unavailable: no source here records load, delay or flows.",
    remedy: "Look in your metrics or flow collector.",
    cues: "utilisation|utilization|peak|percentile|netflow|sflow|ipfix|talkers|talker|graph|graphs|latency|jitter|\
           snmp|telemetry|capture|pcap",
};

pub const CHANGE_RECORDS: Topic = Topic {
    missing: "Change records are unavailable: no source here says who changed what, or what was intended.",
    remedy: "Look in your accounting log, configuration backups or source of truth.",
    cues: "who|ticket|tickets|maintenance window|netbox|intended|backup of|warranty|contract",
};

const TOPICS: &[Topic] = &[
    HISTORY,
    TRAFFIC_METRICS,
    Topic {
        missing: "Optical light levels are unavailable to the playbooks.",
        remedy: BY_HAND,
        cues: "optic|optics|optical|transceiver|transceivers|sfp|qsfp|dbm|light level|light levels|laser",
    },
    Topic {
        missing: "Hardware health (CPU, memory, temperature, power) is unavailable to the playbooks.",
        remedy: BY_HAND,
        cues: "cpu|memory|temperature|fan|fans|psu|power supply|disk|rebooted|reboot|crashed",
    },
    CHANGE_RECORDS,
    SWITCHING,
    Topic {
        missing: "The playbooks do not examine multi-chassis LAGs, labels, tunnels, multicast, NAT or QoS.",
        remedy: BY_HAND,
        cues: "mlag|vpc|mpls|ldp|ipsec|gre|tunnel|bfd|eigrp|multicast|pim|igmp|nat|qos",
    },
    Topic {
        missing: "The playbooks do not examine wireless, name, address, time or login services.",
        remedy: BY_HAND,
        cues: "wifi|wi-fi|wireless|ssid|dns|dhcp|ntp|radius|tacacs|802.1x|certificate|tls",
    },
];

const PAST_OR_RECURRING: &str = "ago|earlier|happened|recovered|cleared|again|now|briefly|outage|blip|was|were|went|had|\
    lost|dropped|every|keeps|keep|sometimes|intermittent|intermittently|occasionally|periodically|repeatedly|flap|flaps|\
    flapped|flapping|bounce|bounces|bouncing|reset|resets|resetting|unstable|times";
const ROUTING: &str = "bgp|ospf|is-is|isis|session|sessions|adjacency|adjacencies|neighbor|neighbour|neighbors|\
    neighbours|peer|peers|peering|route|routes|routing|interface|interfaces|link|links";
const TRAFFIC: &str = "loss|lossy|reach|reaches|reachable|unreachable|reachability|ping|pings|slow|connect|connects|\
    connectivity|traffic|packet|packets|drop|drops|dropping|users|customer|hang|timeout|timeouts";
const LARGE_PACKETS: &str = "large|big|mtu|hang|hangs|stall|stalls|transfer|transfers|fragmentation|jumbo";
const FACTS: &str = "version|versions|release|firmware|software|serial|model|uptime|hostname|weather|how many";
/// The words before a destination.
const TOWARDS: &str = "reach|ping|access|to";
/// As a destination, these mean the rest of the network.
const ANYWHERE: &str = "anything|anyone|anybody|anywhere|everything|others|it|them|either|anymore|today|now";
const SERVICES: &[(&str, u16)] = &[("ssh", 22), ("smtp", 25), ("http", 80), ("https", 443), ("rdp", 3389)];

impl Question {
    pub fn parse(text: &str, inventory: &Inventory) -> Self {
        let tokens = tokens_of(text);
        let mut question = Self { words: tokens.iter().map(|token| token.to_lowercase()).collect(), ..Self::default() };
        let (mut source, mut placed) = (None, Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            let before = |steps: usize| index.checked_sub(steps).map_or("", |at| question.words[at].as_str());
            let after_site =
                before(1) == "site" || before(1) == "sites" || (before(1) == "and" && before(3) == "sites");
            let from = before(1) == "from" || (before(2) == "from" && ["site", "the", "host"].contains(&before(1)));
            let Some(place) = place_at(&tokens, index, after_site, inventory) else {
                question.unknown.extend(unknown_name(token, after_site, inventory));
                continue;
            };
            placed.push(index);
            if question.places.contains(&place) {
                continue;
            }
            match (question.places.last_mut(), place) {
                (Some(last @ Place::Node(_)), Place::Address(address)) if text.contains(&format!("({token})")) => {
                    if let Place::Node(node) = last.clone() {
                        *last = Place::NodeAt(node, address);
                    }
                }
                (_, place) => {
                    source = source.or(from.then_some(question.places.len()));
                    question.places.push(place);
                }
            }
        }
        if let Some(source) = source {
            question.places[..=source].rotate_right(1);
        }
        question.service = service_in(&question.words);
        question.unplaced_destination = destination_in(&question.words, &placed);
        // A device's name says nothing about the subject.
        question.words.retain(|word| node_named(word, inventory).is_none());
        question
    }

    pub fn topics_out_of_reach(&self) -> Vec<&'static Topic> {
        TOPICS.iter().filter(|topic| self.says(topic.cues)).collect()
    }

    /// Whether the symptom may be gone by the time that anyone looks.
    pub fn is_past_or_recurring(&self) -> bool {
        self.says(PAST_OR_RECURRING)
    }

    /// Whether tables and adjacencies can answer it without any probe.
    pub fn is_only_about_routing(&self) -> bool {
        self.says(ROUTING) && !self.says(TRAFFIC)
    }

    /// Such as which version a device runs.
    pub fn asks_for_facts(&self) -> bool {
        let opens =
            self.words.first().is_some_and(|word| ["what", "which", "how", "list", "show"].contains(&word.as_str()));
        opens && self.says(FACTS) && !self.says(TRAFFIC)
    }

    pub fn is_about_traffic(&self) -> bool {
        self.says(TRAFFIC)
    }

    pub fn is_about_large_packets(&self) -> bool {
        self.says(LARGE_PACKETS)
    }

    pub fn is_about_ipv6(&self) -> bool {
        self.says("ipv6|v6|ospfv3")
    }

    /// The numbers in "VLAN 10", "Vlan10" and "VLANs 10, 20 and 30".
    pub fn vlans(&self) -> Vec<i64> {
        let mut vlans = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            let Some(rest) = word.strip_prefix("vlan") else { continue };
            let following =
                self.words[index + 1..].iter().filter(|word| *word != "and").map(|word| word.parse::<i64>().ok());
            match rest {
                "" => vlans.extend(following.take(1).flatten()),
                "s" => vlans.extend(following.map_while(|number| number)),
                _ => vlans.extend(rest.trim_start_matches('-').parse::<i64>()),
            }
        }
        distinct(vlans.into_iter().filter(|vlan| (1..4095).contains(vlan)))
    }

    pub fn says(&self, cues: &str) -> bool {
        let text = format!(" {} ", self.words.join(" "));
        cues.split('|').any(|cue| text.contains(&format!(" {cue} ")))
    }
}

pub fn parse_place(text: &str, inventory: &Inventory) -> Option<Place> {
    let text = text.trim();
    let text = text.strip_prefix("site:").or(text.strip_prefix("site ")).unwrap_or(text);
    place_at(&tokens_of(text), 0, true, inventory)
}

fn tokens_of(text: &str) -> Vec<&str> {
    let pieces = text.split(|c: char| !(c.is_alphanumeric() || "-_./:".contains(c)));
    let trimmed = pieces.map(|piece| match piece.trim_end_matches('.') {
        address if address.parse::<IpAddr>().is_ok() => address,
        _ => piece.trim_matches(|c: char| !c.is_alphanumeric()),
    });
    trimmed.filter(|token| !token.is_empty()).take(2000).collect()
}

fn node_named(name: &str, inventory: &Inventory) -> Option<String> {
    Some(inventory.get(name).or_else(|| inventory.rows_of(name).next())?.node().to_owned())
}

fn place_at(tokens: &[&str], index: usize, after_site: bool, inventory: &Inventory) -> Option<Place> {
    let token = *tokens.get(index)?;
    if let Some(address) = token.parse().ok().or_else(|| token.parse::<SocketAddr>().ok().map(|socket| socket.ip())) {
        return Some(Place::Address(address));
    }
    if let Ok(net) = token.parse::<IpNet>() {
        let is_host = net.prefix_len() == net.max_prefix_len() || net != net.trunc();
        return Some(if is_host { Place::Address(net.addr()) } else { Place::Prefix(net) });
    }
    let node = node_named(token, inventory).or_else(|| node_named(token.split([':', '.']).next()?, inventory));
    let mut sites = inventory.devices().iter().filter_map(|device| device.site.as_deref());
    let site = sites.find(|site| {
        let words = tokens_of(site);
        let written = tokens.get(index..index + words.len()).unwrap_or_default();
        let same = !words.is_empty() && words.join(" ").eq_ignore_ascii_case(&written.join(" "));
        let joined = ["site-", "site_", "site"].iter().any(|lead| token.eq_ignore_ascii_case(&format!("{lead}{site}")));
        let short = ["site-", "site_", "site"].iter().any(|lead| site.eq_ignore_ascii_case(&format!("{lead}{token}")));
        // A site called "A" is not the article.
        let unmistakable =
            site.len() > 2 || (*site == token && index > 0 && token != "a" && starts_nothing(tokens, index));
        joined || (short && after_site) || (same && (after_site || unmistakable))
    });
    match (node, site) {
        (Some(node), site) if !(after_site && site.is_some()) => Some(Place::Node(node)),
        (_, site) => site.map(|site| Place::Site(site.to_owned())),
    }
}

fn starts_nothing(tokens: &[&str], index: usize) -> bool {
    ["between", "and", "from", "to", "at", "reach", "in"]
        .iter()
        .any(|word| tokens[index - 1].eq_ignore_ascii_case(word))
}

/// A name that differs from one in the inventory only by its digits, or a site that does not exist.
fn unknown_name(token: &str, after_site: bool, inventory: &Inventory) -> Option<String> {
    let letters =
        |name: &str| name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect::<String>();
    let devices = inventory.devices();
    let name = shorten(token, 60);
    if after_site && token.chars().any(|c| c.is_uppercase() || c.is_numeric()) {
        let sites = distinct(devices.iter().filter_map(|device| device.site.as_deref()));
        return Some(format!("No device of the inventory is at a site {name:?}{}.", did_you_mean(token, sites)));
    }
    let skeleton = letters(token);
    let alike = !skeleton.is_empty() && devices.iter().any(|device| letters(device.node()) == skeleton);
    (alike && token.contains(|c: char| c.is_ascii_digit())).then(|| format!("The inventory has no device {name:?}."))
}

/// What is plainly a destination: a dotted name, the internet, or the one word that ends "r1 cannot reach files".
fn destination_in(words: &[String], places: &[usize]) -> Option<String> {
    let is_in = |list: &str, word: &str| list.split('|').any(|listed| listed == word);
    let is_destination = |at: &usize| {
        let (word, before) = (&words[*at], &words[..*at]);
        let cue = before.iter().rev().find(|word| *word != "the");
        let is_dotted = word.matches('.').count() > usize::from(word.starts_with(char::is_numeric));
        let ends_complaint = matches!(before, [.., not, verb] if is_in("cannot|t|not", not) && is_in("reach|ping", verb))
            && *at + 1 == words.len()
            && !is_in(ANYWHERE, word);
        cue.is_some_and(|cue| is_in(TOWARDS, cue)) && (is_dotted || word == "internet" || ends_complaint)
    };
    let at = (0..words.len()).filter(|at| !places.contains(at)).find(is_destination)?;
    Some(shorten(&words[at], 60).into_owned())
}

fn service_in(words: &[String]) -> Option<Service> {
    let protocol = if words.iter().any(|word| word.split('/').any(|part| part == "udp")) { "udp" } else { "tcp" };
    let numbered = words.iter().enumerate().find_map(|(index, word)| {
        let introduced = index > 0 && ["port", "tcp", "udp"].contains(&words[index - 1].as_str());
        let number = match word.split_once('/') {
            Some(("tcp" | "udp", number) | (number, "tcp" | "udp")) => number,
            _ if introduced => word,
            _ => {
                word.rsplit_once(':')
                    .filter(|(host, _)| !host.contains(':') && host.contains(|c: char| !c.is_numeric()))?
                    .1
            }
        };
        number.parse().ok().filter(|port| *port > 0)
    });
    let named = || SERVICES.iter().find(|(name, _)| words.iter().any(|word| word == name)).map(|(_, port)| *port);
    Some(Service { protocol, port: numbered.or_else(named)? })
}

#[cfg(test)]
mod tests {
    use linesman_core::Device;

    use super::*;

    fn parse(text: &str) -> Question {
        let device = |name: &str, node: &str, site: &str| Device {
            name: name.into(),
            node: Some(node.into()),
            site: Some(site.into()),
            ..Device::default()
        };
        let devices = vec![
            device("r1", "r1", "A"),
            device("r1-sh", "r1", "A"),
            device("web", "web", "C"),
            device("r2", "r2", "New York"),
        ];
        Question::parse(text, &Inventory::new(devices, Vec::new()))
    }

    fn site(name: &str) -> Place {
        Place::Site(name.into())
    }

    #[test]
    fn a_site_called_a_is_not_the_article() {
        assert_eq!(parse("A customer reports a loss between site c and site A.").places, [site("C"), site("A")]);
        assert_eq!(parse("A link is lossy between A and C").places, [site("A"), site("C")]);
        assert_eq!(parse("Is there a fault?").places, []);
        assert_eq!(parse("sites a and c, and new york").places, [site("A"), site("C"), site("New York")]);
    }

    #[test]
    fn the_source_comes_first() {
        let prefix = Place::Prefix("10.1.0.0/24".parse().unwrap());
        assert_eq!(parse("10.1.0.0/24 is unreachable from R1-sh's shell").places, [Place::Node("r1".into()), prefix]);
    }

    #[test]
    fn an_address_in_brackets_belongs_to_the_name_before_it() {
        let places = parse("r1 cannot reach web (10.3.0.9).").places;
        assert_eq!(places[1], Place::NodeAt("web".into(), "10.3.0.9".parse().unwrap()));
    }

    #[test]
    fn reads_a_service_however_it_is_written() {
        for (text, protocol, port) in [
            ("TCP port 8080 on web", "tcp", 8080),
            ("10.3.0.9:443 hangs", "tcp", 443),
            ("udp/514 is lost", "udp", 514),
            ("no SSH to web", "tcp", 22),
        ] {
            assert_eq!(parse(text).service, Some(Service { protocol, port }), "{text}");
        }
        assert_eq!(parse("loss at 10:30 to 2001:db8::80").service, None);
    }

    #[test]
    fn a_destination_that_is_no_place_is_kept() {
        for (text, destination) in [
            ("r1 cannot reach the internet", Some("internet")),
            ("r1 can't ping 10.3.0.999.", Some("10.3.0.999")),
            ("No traffic to www.example.com from r1", Some("www.example.com")),
            ("r1 cannot reach the server web", None),
            ("r1 cannot reach anything", None),
            ("Ping is slow on r1", None),
            ("r1 cannot reach fileserver", Some("fileserver")),
            ("r1 is slow to respond", None),
            ("Is traffic to and from web fine?", None),
            ("web is unreachable, we can't ping that host", None),
            ("web: cannot connect to SSH", None),
            ("Alert on web, \"Prometheus is unable to reach the target\"", None),
            ("r1 cannot reach 10.3.0.9", None),
        ] {
            assert_eq!(parse(text).unplaced_destination.as_deref(), destination, "{text}");
        }
    }

    #[test]
    fn names_what_it_does_not_know() {
        assert_eq!(parse("r7 cannot reach site Z").unknown.len(), 2);
        assert!(parse("r1 eth1 has lost ipv4").unknown.is_empty());
        assert_eq!(parse("What was the peak load last Tuesday?").topics_out_of_reach().len(), 2);
    }
}
