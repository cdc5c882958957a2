//! A question's tokens, read as a query of one table, if all of them fit it.

use linesman_core::Operation;
use linesman_core::table::{self, Condition, Form, Selection};

use super::tokens::{Kind, Token};
use super::vocabulary::{Cue, LIGHT, Meaning, state_condition};

const TOP: usize = 5;
/// Columns that count mishaps. To ask which rows have them is to ask which have any.
const MISHAPS: [&str; 4] = ["errors", "drops", "carrier_changes", "topology_changes"];

pub(super) struct Query<'a> {
    pub weight: usize,
    table: &'static str,
    tokens: &'a [Token],
    /// For each token that is a phrase.
    meanings: Vec<Option<Meaning>>,
    operation: Operation,
    selection: Selection,
    /// Columns that were named, each with its token's place, and not yet tested.
    mentioned: Vec<(usize, &'static str)>,
    shown: Vec<&'static str>,
    is_negated: bool,
    /// The next condition is another way for the last one to hold.
    is_alternative: bool,
    /// A question of yes or no is answered by the rows' states, and not by those that have the state asked about.
    wants_all_shown: bool,
}

impl<'a> Query<'a> {
    pub fn of(table: &'static str, tokens: &'a [Token], wants_all_shown: bool) -> Option<Self> {
        let mut meanings = Vec::new();
        for token in tokens {
            let Kind::Phrase(senses) = token.kind else {
                meanings.push(None);
                continue;
            };
            let own = senses.iter().filter_map(|sense| sense.meaning(table)).rev();
            let is_light = LIGHT.has(&token.word);
            let meaning = own.max_by_key(|meaning| meaning.weight).or(is_light.then(Meaning::default))?;
            meanings.push(Some(Meaning {
                weight: if is_light { meaning.weight.min(2) } else { meaning.weight },
                ..meaning
            }));
        }
        let mut query = Self {
            weight: meanings.iter().flatten().map(|meaning| meaning.weight).sum(),
            table,
            tokens,
            meanings,
            operation: Operation::new(table),
            selection: Selection::default(),
            mentioned: Vec::new(),
            shown: Vec::new(),
            is_negated: false,
            is_alternative: false,
            wants_all_shown,
        };
        let mut at = 0;
        while at < tokens.len() {
            at += query.take(at)?;
        }
        query.settle()?;
        let is_named = query.weight > 2 || query.meanings.iter().flatten().any(|it| it.weight > 1);
        (is_named && !query.is_negated && query.selection.parse(table).is_ok()).then_some(query)
    }

    /// The operation, the selection, and the tables to try if that gives no rows.
    pub fn finish(mut self) -> (Operation, Selection, Vec<Operation>) {
        let view = Vec::from_iter(table::schemas_of(self.table).iter().flat_map(|schema| schema.view.clone()));
        self.shown
            .retain(|name| !view.contains(name) && !self.selection.conditions.iter().any(|it| it.starts_with(name)));
        if !self.shown.is_empty() && self.selection.count.is_none() {
            self.selection.columns =
                crate::scene::distinct(view.into_iter().chain(self.shown)).into_iter().map(str::to_owned).collect();
        }
        let is_only_by = |column: &str| matches!(&self.selection.conditions[..], [only] if only.starts_with(column));
        let is_said = |words| self.tokens.iter().any(|it| it.is_one_of(words));
        let otherwise: &[&str] = match self.table {
            _ if self.selection.count.is_some() || !self.selection.columns.is_empty() => &[],
            "addresses" if is_only_by("address=") => &["arp"],
            "neighbors" if is_only_by("interface=") && !is_said("lldp cdp") => &["arp", "mac"],
            _ => &[],
        };
        (self.operation, self.selection, otherwise.iter().map(|name| Operation::new(*name)).collect())
    }

    fn has(&self, column: &str) -> bool {
        table::column(self.table, column).is_some()
    }

    fn first_of(&self, columns: &'static str) -> Option<&'static str> {
        columns.split(' ').find(|name| self.has(name))
    }

    fn is_number(&self, column: &str) -> bool {
        table::column(self.table, column).is_some_and(|it| it.form == Form::Number)
    }

    /// The nearest token before this one that says something.
    fn before(&self, at: usize) -> Option<usize> {
        self.tokens[..at].iter().rposition(|it| !it.is(Cue::Filler) && !it.is(Cue::Not) && !it.is(Cue::Enabled))
    }

    fn require(&mut self, condition: String) -> Option<()> {
        let condition = if std::mem::take(&mut self.is_negated) { negated(&condition)? } else { condition };
        let column = |written: &str| Some(Condition::parse(written, self.table).ok()?.columns().next()?.to_owned());
        let own = column(&condition)?;
        let conditions = &mut self.selection.conditions;
        // No row has two values in one column, so "fans and power" means either.
        let rival =
            conditions.iter().position(|it| [it, &condition].iter().all(|it| it.starts_with(&format!("{own}="))));
        match rival.or(conditions.len().checked_sub(1).filter(|_| std::mem::take(&mut self.is_alternative))) {
            _ if conditions.contains(&condition) => {}
            Some(earlier) => conditions[earlier] += &format!(" or {condition}"),
            None => conditions.push(condition),
        }
        Some(())
    }

    /// Returns how many tokens it used.
    fn take(&mut self, at: usize) -> Option<usize> {
        let (token, next) = (&self.tokens[at], self.tokens.get(at + 1));
        let follows = |words| at > 0 && self.tokens[at - 1].is_one_of(words);
        match &token.kind {
            Kind::Phrase(_) => {
                let Meaning { column, condition, .. } = self.meanings[at].clone()?;
                self.mentioned.extend(column.map(|column| (at, column)));
                self.shown.extend(column);
                let labels = token.is_one_of("labelled labeled described label") && column == Some("description");
                if let Some(next) = next.filter(|it| labels && matches!(it.kind, Kind::Phrase(_) | Kind::Devices(_))) {
                    return self.require(format!("description~{}", next.text)).map(|()| 2);
                }
                let is_a_state =
                    |it: &String| it.contains("state=") || it.starts_with("admin") || it.starts_with("oper");
                match condition {
                    Some(condition) if self.wants_all_shown && is_a_state(&condition) => self.is_negated = false,
                    Some(condition) => self.require(condition)?,
                    None => {}
                }
                if let Some(Token { kind: Kind::Unknown | Kind::Quoted, text, .. }) =
                    next.filter(|_| token.word == "vrf")
                {
                    return self.in_vrf(text).map(|()| 2);
                }
            }
            Kind::Unknown if next.is_some_and(|it| it.word == "vrf") => self.in_vrf(&token.text)?,
            Kind::Unknown | Kind::Quoted => {
                if let Some(number) = token.word.strip_prefix("as").filter(|it| it.parse::<u32>().is_ok()) {
                    self.weight += 4;
                    return self.require(format!("remote_as={number}")).map(|()| 1);
                }
                let (_, column) = *self.mentioned.last().filter(|(place, _)| Some(*place) == self.before(at))?;
                let is_free_text = column == "description"
                    || (column == "version" && token.word.starts_with(|c: char| c.is_ascii_digit()));
                self.mentioned.pop().filter(|_| is_free_text)?;
                self.require(format!("{column}~{}", token.text))?;
            }
            Kind::Cue(cue) => self.cue(*cue, at)?,
            // A device that something leads to is a value, which no table but that of neighbours holds by name.
            Kind::Devices(_) if follows("to with toward towards via") && self.table != "neighbors" => {
                return None;
            }
            Kind::Devices(name) if self.is_far_end(at) => self.require(format!("remote_name~{name}"))?,
            Kind::Devices(_) => {
                let is_located = self.tokens.iter().any(|it| it.is_one_of("where wheres")) && self.table != "addresses";
                // "Which port is h1 learned on" is about another device's table.
                let is_elsewhere = follows("is")
                    && self.tokens.last().is_some_and(|it| it.is_one_of("on"))
                    && !matches!(self.table, "facts" | "sockets" | "neighbors")
                    && !next.is_some_and(|it| matches!(it.kind, Kind::Interface));
                if is_located || is_elsewhere || self.is_negated {
                    return None;
                }
            }
            Kind::Address(address) => self.address(&address.to_string(), false, at)?,
            Kind::Prefix(prefix) => self.address(&prefix.to_string(), true, at)?,
            Kind::Mac(mac) => {
                self.weight += usize::from(self.table == "arp") * 3;
                self.require(format!("mac={mac}"))?;
            }
            Kind::Interface if token.word.starts_with("vlan") && self.has("vlan") => {
                self.require(format!("vlan={}", &token.word[4..]))?
            }
            Kind::Interface => {
                let is_bundle = ["bond", "po", "ae"].iter().any(|it| token.word.starts_with(it)) && follows("in of");
                self.weight += usize::from(self.table == if is_bundle { "lag" } else { "interfaces" }) * 3;
                let name = &token.text;
                self.require(match self.table {
                    "interfaces" => format!("name={name}"),
                    "lag" => format!("lag={name} or interface={name}"),
                    "filters" => format!("in_interface={name} or out_interface={name}"),
                    _ => format!("interface={name}"),
                })?;
            }
            Kind::Number(number) => self.number(number, at)?,
        }
        Some(1)
    }

    /// "Which port of r1 goes to r3" is asked of r1 alone.
    pub fn is_far_end(&self, at: usize) -> bool {
        let is_device = |token: &Token| matches!(token.kind, Kind::Devices(_));
        self.table == "neighbors"
            && is_device(&self.tokens[at])
            && self.tokens[..at].iter().any(is_device)
            && (self.tokens[at - 1].word.ends_with("to") || self.tokens[..at].iter().any(|it| it.word == "between"))
    }

    fn in_vrf(&mut self, name: &str) -> Option<()> {
        if self.table == "vrfs" {
            return self.require(format!("name={name}"));
        }
        // Only a table that is asked for by its VRF's name is sure to cover it.
        if table::schemas_of(self.table)[0].arguments.contains(&"vrf") && !self.is_negated {
            self.operation.arguments.insert("vrf".to_owned(), name.into());
            return Some(());
        }
        self.require(format!("vrf={name} or master={name}"))
    }

    fn cue(&mut self, cue: Cue, at: usize) -> Option<()> {
        match cue {
            Cue::Up | Cue::Down => {
                let is_up = (cue == Cue::Up) != std::mem::take(&mut self.is_negated);
                let condition = state_condition(self.table, is_up);
                let is_of_age = self.tokens.iter().any(|it| it.word == "how long");
                let is_spelt_out = self.tokens[at].word == "stuck"
                    && self.tokens[at..].iter().any(|it| matches!(it.kind, Kind::Phrase(_)));
                self.weight += usize::from(self.table == "ntp" && self.tokens[at].word.contains("sync")) * 3;
                if !(self.wants_all_shown || is_of_age || is_spelt_out) {
                    self.require(condition?.to_owned())?;
                } else if condition.is_none() && !is_of_age {
                    return None;
                }
            }
            Cue::Not => self.is_negated = true,
            Cue::Or => self.is_alternative = !self.selection.conditions.is_empty(),
            Cue::Via => self.first_of("next_hop protocol interface").map(drop)?,
            Cue::Ipv6 if table::schemas_of(self.table)[0].arguments.contains(&"family") => {
                self.operation.arguments.insert("family".to_owned(), "ipv6".into());
            }
            Cue::Ipv6 => self.require(format!("{} in ::/0", self.first_of("address neighbor")?))?,
            Cue::Compare(_) => self.tokens.get(at + 1).filter(|it| matches!(it.kind, Kind::Number(_))).map(drop)?,
            Cue::Configuration => return None,
            Cue::Enabled
                if self.table == "interfaces" && self.tokens[at].word == "enabled" && !self.wants_all_shown =>
            {
                self.require("admin=up".to_owned())?;
            }
            Cue::Count | Cue::Per | Cue::Most | Cue::Least | Cue::Enabled | Cue::Who | Cue::Filler => {}
        }
        Some(())
    }

    fn address(&mut self, value: &str, is_prefix: bool, at: usize) -> Option<()> {
        let is_via = self
            .before(at)
            .is_some_and(|it| self.tokens[it].is(Cue::Via) || self.mentioned.last() == Some(&(it, "next_hop")));
        let is_via = is_via && !self.tokens[at - 1].is_one_of("for to toward");
        let sign = if is_prefix { " in " } else { "=" };
        let condition = match self.table {
            _ if is_via => format!("next_hop{sign}{value}"),
            "routes" | "bgp_routes" | "static_routes" if self.is_negated => return None,
            "routes" | "bgp_routes" => {
                self.weight += usize::from(is_prefix && self.table == "routes") * 3;
                self.operation.arguments.insert("address".to_owned(), value.split('/').next()?.into());
                self.selection.sort = Some("-prefix".to_owned());
                format!("prefix contains {value}")
            }
            "static_routes" | "prefix_lists" => format!("prefix contains {value}"),
            "filters" => format!(
                "source contains {value} or destination contains {value} or source in {value} or destination in {value} or to_address in {value}"
            ),
            "ospf" => format!("router_id{sign}{value} or address{sign}{value}"),
            table => {
                let is_owner_asked = self.tokens.iter().any(|it| it.is(Cue::Who) || it.is_one_of("which where"));
                self.weight += usize::from(table == "addresses" && is_owner_asked) * 4;
                format!("{}{sign}{value}", self.first_of("address neighbor remote_address server")?)
            }
        };
        self.require(condition)
    }

    fn number(&mut self, number: &str, at: usize) -> Option<()> {
        let before = self.before(at).map(|place| &self.tokens[place]);
        let is_ranked = |token: Option<&Token>| token.is_some_and(|it| it.is(Cue::Most) || it.is(Cue::Least));
        if is_ranked(before) || is_ranked(self.tokens.get(at + 1)) {
            self.selection.limit = Some(number.parse().ok()?);
            return Some(());
        }
        let sign = if let Some(Kind::Cue(Cue::Compare(sign))) = before.map(|it| &it.kind) { *sign } else { "=" };
        let beside = self.before(at).and_then(|place| self.meanings[place].as_ref()?.column);
        let column = match (beside, self.table) {
            _ if number.ends_with('%') => self.first_of("percent")?,
            (Some("version"), _) => return self.require(format!("version~{number}")),
            (Some("area"), _) => {
                return self.require(format!("area={}", std::net::Ipv4Addr::from_bits(number.parse().ok()?)));
            }
            (_, "filters") if sign == "=" => "destination_port",
            (_, "sockets") => "port",
            (Some("access_vlan"), "switchports") => {
                return self.require(format!("access_vlan={number} or allowed_vlans={number}"));
            }
            (Some("allowed_vlans"), _) => "allowed_vlans",
            _ => {
                let after = self.meanings.get(at + 1).and_then(|it| it.as_ref()?.column);
                let near = beside
                    .into_iter()
                    .chain(after)
                    .chain(self.mentioned.iter().rev().map(|it| it.1).filter(|_| sign != "="));
                let usual = self.usual_measure().filter(|_| sign != "=");
                near.into_iter().find(|name| self.is_number(name)).or(usual)?
            }
        };
        self.weight += usize::from(self.table == "rates" && number.ends_with('%')) * 3;
        self.mentioned.retain(|(_, name)| *name != column);
        self.require(format!("{column}{sign}{}", number.trim_end_matches('%')))
    }

    /// What is compared or ranked when the question names no column.
    fn usual_measure(&self) -> Option<&'static str> {
        let is_said = |words| self.tokens.iter().any(|it| it.is_one_of(words));
        match self.table {
            "rates" => Some("bps"),
            "health" if is_said("hottest") => Some("celsius"),
            "health" => Some("percent"),
            "optics" => Some("rx_dbm"),
            _ => None,
        }
    }

    /// Gives their meaning to counts, rankings and columns that were named with no value.
    fn settle(&mut self) -> Option<()> {
        let tokens = self.tokens;
        let (has, said) =
            (|cue| tokens.iter().any(|it| it.is(cue)), |words| tokens.iter().any(|it| it.is_one_of(words)));
        let measures = Vec::from_iter(
            self.mentioned
                .iter()
                .copied()
                .filter(|(_, name)| self.is_number(name) && !name.ends_with("vlan") && *name != "port"),
        );
        self.weight +=
            usize::from((self.table == "rates" && said("busiest")) || (self.table == "health" && said("hottest"))) * 3;
        // Uptime is text, in each platform's own words, so all of them are shown.
        if (has(Cue::Most) || has(Cue::Least)) && self.table != "facts" {
            let measure = measures.last().map(|it| it.1).or(self.usual_measure());
            let is_falling = has(Cue::Most) != (said("worst") && self.table == "optics");
            // Without a measure, it is the devices that have the most rows.
            self.selection.count =
                measure.is_none().then(|| "device".to_owned()).filter(|_| said("most fewest least biggest largest"));
            let by = measure.or(self.selection.count.as_ref().map(|_| "count"))?;
            self.selection.sort = Some(format!("{}{by}", if is_falling { "-" } else { "" }));
            self.selection.limit = self.selection.limit.or(Some(TOP));
            return Some(());
        }
        let is_of_one =
            self.selection.conditions.iter().any(|it| it.starts_with("interface=") || it.starts_with("neighbor="));
        let count_at = tokens.iter().position(|it| it.is(Cue::Count));
        let is_measure_counted =
            measures.iter().any(|(at, _)| count_at.is_some_and(|count| self.is_counted(count, *at)));
        let lists_all = is_measure_counted
            || (said("counter counters")
                || tokens.iter().any(|it| it.word.ends_with(" counter") || it.word.ends_with(" count")));
        let mishaps = Vec::from_iter(measures.iter().filter(|(_, name)| MISHAPS.iter().any(|it| name.ends_with(it))));
        if self.table == "filters" && said("hit") && !self.is_negated && !lists_all {
            self.require("packets>0".to_owned())?;
        }
        let is_bounded = self.selection.conditions.iter().any(|it| it.contains(['<', '>']));
        if !mishaps.is_empty() && !is_of_one && !is_bounded && (!lists_all || said("any")) {
            self.is_alternative = false;
            self.require(Vec::from_iter(mishaps.iter().map(|(_, name)| format!("{name}>0"))).join(" or "))?;
        } else if self.is_negated {
            // "No description", "zero prefixes".
            let (at, column) = *self.mentioned.last()?;
            self.is_negated = !tokens[..at].iter().any(|it| it.is(Cue::Not));
            let is_telling = matches!(column, "description" | "prefixes_received" | "prefixes_sent" | "packets");
            self.require(format!("{column}={}", if self.is_number(column) { "0" } else { "" }))
                .filter(|()| is_telling)?;
        }
        let per =
            tokens.iter().position(|it| it.is(Cue::Per)).and_then(|at| self.meanings.get(at + 1)?.as_ref()?.column);
        if count_at.is_some() && !is_measure_counted {
            self.selection.count = Some(per.unwrap_or("device").to_owned());
        }
        Some(())
    }

    /// Whether "how many" asks for a column's value, as in "how many prefixes", and not for a number of rows.
    fn is_counted(&self, count: usize, measure: usize) -> bool {
        let between = if count < measure { count + 1..measure } else { measure + 1..count };
        self.tokens[between]
            .iter()
            .all(|it| !it.is_one_of("peer session neighbor neighbour interface port link rule device router"))
    }
}

fn negated(condition: &str) -> Option<String> {
    let signs = [
        ("!=", "="),
        (">=", "<"),
        ("<=", ">"),
        ("=", "!="),
        (">", "<="),
        ("<", ">="),
        ("~", "!~"),
        (" in ", " not in "),
    ];
    let (sign, opposite) = signs.into_iter().find(|(sign, _)| condition.contains(sign))?;
    (!condition.contains(" or ")).then(|| condition.replacen(sign, opposite, 1))
}
