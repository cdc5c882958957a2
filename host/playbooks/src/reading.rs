//! What a node answered, and how a row becomes an observation that the verifier accepts.

use std::net::IpAddr;
use std::ops::{Deref, Range};
use std::sync::Arc;

use ipnet::IpNet;
use linesman_core::interface::abbreviates;
use linesman_core::table::{self, Role};
use linesman_core::text::shorten;
use linesman_core::token::Term;
use linesman_core::{Claim, Collection, Coverage, Quote, Row, Value};

use crate::Observation;

/// One operation on one node. It holds nothing when the node could not be asked.
#[derive(Debug, Clone)]
pub struct Reading {
    pub node: String,
    pub collection: Option<Arc<Collection>>,
}

impl Reading {
    /// The rows of the default VRF.
    pub fn facts(&self) -> Vec<Fact> {
        self.rows().into_iter().filter(|fact| fact.text("vrf").is_none_or(|vrf| vrf == "default")).collect()
    }

    /// The rows of every VRF.
    pub fn rows(&self) -> Vec<Fact> {
        let Some(collection) = &self.collection else { return Vec::new() };
        (0..collection.rows.len())
            .map(|index| Fact { node: self.node.clone(), collection: collection.clone(), index })
            .collect()
    }

    pub fn evidence(&self) -> Vec<linesman_core::EvidenceId> {
        self.collection.iter().flat_map(|it| &it.checks).map(|check| check.evidence).collect()
    }

    pub fn find(&self, name: &str, text: &str) -> Option<Fact> {
        self.facts().into_iter().find(|fact| fact.is(name, text))
    }

    /// Whether a row that is not here does not exist.
    pub fn is_complete(&self) -> bool {
        self.collection.as_ref().is_some_and(|collection| collection.coverage == Coverage::Complete)
    }

    /// Whether every command was answered, and still rows may be missing.
    pub fn is_partly_understood(&self) -> bool {
        self.collection.as_ref().is_some_and(|collection| {
            matches!(collection.coverage, Coverage::Partial(_))
                && collection.checks.iter().all(|check| check.outcome.succeeded())
        })
    }

    pub fn has_answer(&self) -> bool {
        self.collection
            .as_ref()
            .is_some_and(|collection| matches!(collection.coverage, Coverage::Complete | Coverage::Partial(_)))
    }

    /// Whether the device said that the feature is off.
    pub fn is_switched_off(&self) -> bool {
        self.collection.as_deref().is_some_and(Collection::is_switched_off)
    }

    /// That the replies never mention `subject`, if they are whole and that is so.
    pub fn lacks(&self, subject: impl ToString, statement: String) -> Option<Observation> {
        let (collection, subject) = (self.collection.as_ref().filter(|_| self.is_complete())?, subject.to_string());
        let checks = &collection.checks;
        if checks.is_empty() || checks.iter().any(|check| find_token(&check.output, &subject).is_some()) {
            return None;
        }
        let evidence = checks.iter().map(|check| check.evidence).collect();
        Some(Observation { statement, claim: Claim::Absent { evidence, subject } })
    }
}

/// A row, with the node and the reply that it came from.
#[derive(Debug, Clone)]
pub struct Fact {
    pub node: String,
    collection: Arc<Collection>,
    index: usize,
}

impl Deref for Fact {
    type Target = Row;

    fn deref(&self) -> &Row {
        &self.collection.rows[self.index].row
    }
}

impl PartialEq for Fact {
    fn eq(&self, other: &Self) -> bool {
        (self.evidence(), self.index) == (other.evidence(), other.index)
    }
}

impl Fact {
    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        self.integer(name)?.try_into().ok()
    }

    pub fn is(&self, name: &str, text: &str) -> bool {
        self.text(name) == Some(text)
    }

    pub fn evidence(&self) -> linesman_core::EvidenceId {
        self.collection.rows[self.index].evidence
    }

    pub fn collected_at(&self) -> Option<jiff::Timestamp> {
        self.collection.check(self.evidence()).map(|check| check.collected_at)
    }

    /// For a row of `interfaces`: whether this is its name, however shortened, or its index as a trap gives that.
    pub fn is_interface(&self, written: &str) -> bool {
        let lower = written.to_lowercase();
        match lower.strip_prefix("ifindex.") {
            Some(index) => self.word("index") == index,
            None => self.is("name", written) || abbreviates(&lower, &self.word("name")),
        }
    }

    pub fn reply_bytes(&self) -> usize {
        self.collection.check(self.evidence()).map_or(0, |check| check.output.len())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.boolean(name) == Some(true)
    }

    /// The inventory row that answered.
    pub fn device(&self) -> &str {
        &self.collection.device
    }

    /// Any value as text for a sentence.
    pub fn word(&self, name: &str) -> String {
        self.values.get(name).map_or_else(|| "none".to_owned(), ToString::to_string)
    }

    /// A value as the device wrote it, which for an interface may be shorter than the row's name for it.
    pub fn as_written(&self, name: &str) -> String {
        let text = self.collection.check(self.evidence()).map_or("", |check| &check.output);
        self.locate(text, name).map_or_else(|| self.word(name), |span| text[span].to_owned())
    }

    /// What [`Self::shows`] would quote for a value.
    pub fn quoted(&self, name: &str) -> Option<String> {
        self.quote(&[name]).map(|found| found.quote)
    }

    pub fn address(&self, name: &str) -> Option<IpAddr> {
        self.text(name)?.parse().ok()
    }

    pub fn prefix(&self, name: &str) -> Option<IpNet> {
        parse_prefix(self.text(name)?)
    }

    /// Backs `statement` with the first of `values` that stands in the reply.
    pub fn shows(&self, values: &[&str], statement: String) -> Option<Observation> {
        Some(Observation { statement, claim: Claim::Quoted(self.quote(values)?) })
    }

    /// Like [`Self::shows`], and quotes the row's whole line, since others may differ from it only in their time.
    pub fn line_shows(&self, values: &[&str], statement: String) -> Option<Observation> {
        let quote = self.collection.check(self.evidence())?.output.get(self.span.clone())?.to_owned();
        Some(Observation { statement, claim: Claim::Quoted(Quote { quote, ..self.quote(values)? }) })
    }

    /// Backs `statement` with all the text that the row was parsed from, whatever its layout.
    pub fn row_shows(&self, values: &[&str], statement: String) -> Option<Observation> {
        let evidence = self.evidence();
        let text = self.collection.check(evidence)?.output.get(self.span.clone())?.trim();
        let mut words = text.split_whitespace();
        let (first, last) = (words.next()?, words.next_back());
        let (subject, value) = match self.quote(values).filter(|found| found.subject != found.value) {
            Some(found) => (found.subject, found.value),
            None => (first.to_owned(), last.unwrap_or(first).to_owned()),
        };
        Some(Observation { statement, claim: Claim::Row(Quote { evidence, quote: text.to_owned(), subject, value }) })
    }

    /// The values that do not go without saying, as `name=value`.
    pub fn in_brief(&self) -> String {
        let schema = table::schema_of_kind(&self.kind);
        let is_told = |(name, value): &(&String, &Value)| {
            let role = schema.and_then(|schema| schema.column(name)).map(|column| column.role);
            role != Some(Role::Incidental) && table::usual_value(name) != Some(&value.to_string())
        };
        let told = self.values.iter().filter(is_told).map(|(name, value)| format!("{name}={value}"));
        shorten(&Vec::from_iter(told).join(" "), 240).into_owned()
    }

    /// Backs `statement` with the same counter in this row and a later one.
    pub fn rose_to(&self, later: &Fact, counter: &str, statement: String) -> Option<Observation> {
        let claim = Claim::Delta { before: self.quote(&[counter])?, after: later.quote(&[counter])? };
        Some(Observation { statement, claim })
    }

    fn quote(&self, values: &[&str]) -> Option<Quote> {
        let evidence = self.collection.rows[self.index].evidence;
        let text = &self.collection.check(evidence)?.output;
        let others = || self.values.keys().map(String::as_str);
        let spans = || values.iter().copied().chain(others()).filter_map(|name| self.locate(text, name));
        // A line of stars, as a probe with no answers gives, has only its first word to go by.
        let value = spans().find_map(|span| as_words(text, span));
        let value = value.or_else(|| first_word_of_line(text, &spans().next()?))?;
        let subjects = subjects_of(&self.kind, values).iter().copied().chain(others());
        let mut subjects = subjects.filter_map(|name| as_words(text, self.locate(text, name)?));
        let subject = is_labelled(&self.kind, values)
            .then(|| label_of(text, &value))
            .flatten()
            .or_else(|| subjects.find(|subject| text[subject.clone()] != text[value.clone()]))
            .or_else(|| first_word_of_line(text, &value))?;
        Some(Quote {
            evidence,
            quote: excerpt(text, &value).to_owned(),
            subject: text[subject].to_owned(),
            value: text[value].to_owned(),
        })
    }

    fn locate(&self, text: &str, name: &str) -> Option<Range<usize>> {
        let span = self.value_spans.get(name).cloned().or_else(|| {
            let written = match self.list(name) {
                [first, ..] => first.clone(),
                [] => self.integer(name)?.to_string(),
            };
            let start = self.span.start + find_token(text.get(self.span.clone())?, &written)?;
            Some(start..start + written.len())
        })?;
        let written = text.get(span.clone())?.lines().next()?;
        let start = span.start + written.len() - written.trim_start().len();
        Some(start..start + written.trim().len()).filter(|span| !span.is_empty())
    }
}

/// One row of a collection as something to record, in the words of the row itself.
pub fn observe_row(node: &str, collection: &Arc<Collection>, index: usize) -> Option<Observation> {
    let kind = collection.rows.get(index)?.row.kind.replace('_', " ");
    let fact = Fact { node: node.to_owned(), collection: collection.clone(), index };
    let telling = ["action", "value", "state", "oper", "enabled", "loss_percent", "next_hop"];
    fact.row_shows(&telling, format!("{node} {kind}: {}", fact.in_brief()))
}

/// A prefix, or an address as the prefix that holds it alone.
pub fn parse_prefix(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// The values that say what a row of this kind is about, best first.
fn subjects_of(kind: &str, values: &[&str]) -> &'static [&'static str] {
    match kind {
        // An error stands on a line of its own, apart from the summary that names the destination.
        "probe" if values.contains(&"mtu") => &["error", "error_from"],

        "interface" | "prefix_list_entry" | "route_map_entry" | "daemon" => &["name"],
        "route" | "bgp_route" | "bgp_advertised" => &["prefix"],
        // A router's own AS may stand apart from the lines about its peer.
        "bgp_peer" if values.contains(&"local_as") => &["local_router_id", "neighbor"],
        "bgp_peer" => &["neighbor"],
        "probe" => &["destination", "sent"],
        "arp" | "socket" => &["address"],
        "stack_setting" => &["name"],
        "hop" => &["hop"],
        "vrf" => &["name"],
        "change" => &["line"],
        "log" => &["neighbor", "interface"],
        "vni" => &["vlan", "vrf"],
        // A peer has a stanza of its own, apart from that of its interface.
        "tunnel" if matches!(values.first(), Some(&("selectors" | "peer" | "peer_port" | "peer_identity"))) => {
            &["peer_identity", "peer", "selectors", "interface"]
        }
        "ipsec_policy" => &["source", "destination"],
        "ipsec_association" => &["tunnel_destination", "tunnel_source"],
        "label" => &["label"],
        "stp_instance" => &["instance"],
        "ospf_neighbor" | "bgp_instance" => &["router_id"],
        "setting" => &["neighbor", "interface", "area", "name"],
        "filter_rule" => &["destination_port", "icmp_type", "destination", "source", "protocol", "chain"],
        "route_rule" => &["destination", "source", "priority"],
        _ => &["interface", "neighbor"],
    }
}

/// Whether such a value is known by the word before it, since the row's other values stand far from it.
fn is_labelled(kind: &str, values: &[&str]) -> bool {
    let kinds = ["dhcp_", "dns_", "connection_", "service_", "name_answer", "delay", "resolver", "policer"];
    let names = ["ceiling_bps", "delay", "set_dscp", "connection_limit", "to_port", "waiting"];
    kinds.iter().any(|start| kind.starts_with(start)) || values.first().is_some_and(|name| names.contains(name))
}

/// The nearest word before a value on its line that the verifier will find.
fn label_of(text: &str, value: &Range<usize>) -> Option<Range<usize>> {
    let line = line_around(text, value);
    let before = &text[line.start..value.start];
    let is_label = |word: &&str| {
        word.contains(char::is_alphabetic) && Term::new(word).is_some_and(|term| term.is_in(&text[line.clone()]))
    };
    let word = before.rsplit([' ', '\t', '=', ',']).map(|word| word.trim_matches([':', '/', '-'])).find(is_label)?;
    let start = line.start + before.rfind(word)?;
    Some(start..start + word.len())
}

/// Where `token` first stands in `text` as more than a part of a word or an address.
fn find_token(text: &str, token: &str) -> Option<usize> {
    let (text, token) = (text.to_ascii_lowercase(), token.to_ascii_lowercase());
    let continues = |mut rest: Box<dyn Iterator<Item = char> + '_>| match rest.next() {
        Some('.') => rest.next().is_some_and(char::is_alphanumeric),
        next => next.is_some_and(char::is_alphanumeric),
    };
    text.match_indices(&token).map(|(start, _)| start).find(|&start| {
        !continues(Box::new(text[..start].chars().rev())) && !continues(Box::new(text[start + token.len()..].chars()))
    })
}

/// The span as the verifier will find it. A part of a word, such as the `3` of `3/4`, grows to the whole.
fn as_words(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let term = Term::new(&text[span.clone()])?;
    let joins = |c: char| c.is_alphanumeric() || ".:/-_".contains(c);
    let start = text[..span.start].trim_end_matches(joins).len();
    let end = text.len() - text[span.end..].trim_start_matches(joins).len();
    // A bracket before a word changes how it is split.
    let bracket = usize::from(text[..start].ends_with(['[', '(']));
    Some(if term.is_in(&text[start - bracket..end]) { span } else { start..end })
}

fn line_around(text: &str, span: &Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[span.end..].find('\n').map_or(text.len(), |newline| span.end + newline)
}

/// For a row with one value, the word that introduces it.
fn first_word_of_line(text: &str, value: &Range<usize>) -> Option<Range<usize>> {
    let line = line_around(text, value);
    let word = text[line.clone()].split_whitespace().next()?;
    let start = line.start + text[line].find(word)?;
    Some(start..start + word.len())
}

/// The value's line, or in JSON its whole member.
fn excerpt<'a>(text: &'a str, value: &Range<usize>) -> &'a str {
    let line = line_around(text, value);
    text[json_member(&text[..line.end], line.start, value).unwrap_or(line)].trim()
}

/// From the key before a value to the end of what that key holds, where `text` ends with the value's line.
fn json_member(text: &str, line_start: usize, value: &Range<usize>) -> Option<Range<usize>> {
    let is_key = text[value.end..].starts_with("\":");
    let colon = if is_key { value.end } else { line_start + text[line_start..value.start].rfind("\":")? };
    let key = line_start + text[line_start..colon].rfind('"')?;
    let mut held = serde_json::Deserializer::from_str(&text[colon + 2..]).into_iter::<serde::de::IgnoredAny>();
    held.next()?.ok()?;
    Some(key..colon + 2 + held.byte_offset()).filter(|member| member.end >= value.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_never_part_of_a_longer_address() {
        assert_eq!(find_token("via 10.0.0.10 or 10.0.0.1.", "10.0.0.1"), Some(17));
        assert_eq!(find_token("10.0.0.10 eth10", "eth1"), None);
        assert_eq!(find_token("10.0.0.10", "10"), None);
    }

    #[test]
    fn a_quote_is_a_whole_line_or_a_whole_member() {
        let quote =
            |text: &'static str, part: &str| excerpt(text, &text.find(part).map(|at| at..at + part.len()).unwrap());
        let json = r#"[{"flags":["BROADCAST","MULTICAST"],"mtu":1500,"note":"a, b"}]"#;
        assert_eq!(quote(json, "BROADCAST"), r#""flags":["BROADCAST","MULTICAST"]"#);
        assert_eq!(quote(json, "1500"), r#""mtu":1500"#);
        assert_eq!(quote(json, "a,"), r#""note":"a, b""#);
        assert_eq!(quote("x\n  mtu 1500, bw 10\ny", "1500"), "mtu 1500, bw 10");
    }

    #[test]
    fn a_value_is_quoted_as_whole_words() {
        let words = |text: &'static str, part: &str| {
            let start = text.find(part).unwrap();
            as_words(text, start..start + part.len()).map(|span| &text[span])
        };
        assert_eq!(words("--icmp-type 3/4 -j DROP", "3"), Some("3/4"));
        assert_eq!(words("net.ipv4.echo_ignore_all = 1", "echo_ignore_all"), Some("net.ipv4.echo_ignore_all"));
        assert_eq!(words("inet 10.0.0.1/24", "10.0.0.1"), Some("10.0.0.1"));
        assert_eq!(words("O 10.0.0.0/8 [110/20]", "20"), Some("20"));
        assert_eq!(words("64  * * *", "* * *"), None);
    }

    #[test]
    fn a_label_is_the_nearest_word_before_its_value() {
        let label = |text: &'static str, value: &str| {
            let start = text.find(value).unwrap();
            label_of(text, &(start..start + value.len())).map(|span| &text[span])
        };
        assert_eq!(label(";; opcode: QUERY, status: NXDOMAIN, id: 7", "NXDOMAIN"), Some("status"));
        assert_eq!(label("ns.test.\nwww.test.\t0\tIN\tAAAA\t2001:db8::9", "2001:db8::9"), Some("AAAA"));
        assert_eq!(label("leases\n10.0.0.9 02:00:00:00:00:01", "10.0.0.9"), None);
    }
}
