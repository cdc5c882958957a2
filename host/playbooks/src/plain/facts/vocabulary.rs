//! What each phrase of a question may mean for each table: from the catalog, and from vocabulary.txt.

use std::collections::HashMap;
use std::sync::LazyLock;

use linesman_core::Words;
use linesman_core::table::{self, Condition};

/// One reading of a phrase.
#[derive(Debug, Clone, Default)]
pub(super) struct Sense {
    tables: Vec<&'static str>,
    columns: Vec<&'static str>,
    conditions: Vec<String>,
}

/// What a phrase says of one table.
#[derive(Debug, Clone, Default)]
pub(super) struct Meaning {
    /// How strongly it points to the table.
    pub weight: usize,
    pub column: Option<&'static str>,
    pub condition: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cue {
    Up,
    Down,
    Not,
    Count,
    Per,
    Or,
    Compare(&'static str),
    Most,
    Least,
    Via,
    Ipv6,
    Configuration,
    /// A feature is switched on, which only a configuration shows.
    Enabled,
    Who,
    Filler,
}

pub(super) const CUES: [(Cue, &str); 18] = [
    (
        Cue::Up,
        "up, established, estab, full, in sync, synced, synchronized, synchronised, sync, ok, okay, good, alive, fine, bundled, normal, happy",
    ),
    (
        Cue::Down,
        "down, dead, failed, faulty, bad, stuck, out of sync, unsynced, unsynchronized, unsynchronised, offline, alarm, \
         alarming, failure, unresolved, degraded, fault, inactive, missing member",
    ),
    (
        Cue::Not,
        "not, isnt, arent, non, no, without, other than, except, doesnt, dont, hasnt, havent, besides, but not, zero, anything but",
    ),
    (Cue::Count, "how many, count, number of, total, tally, count of"),
    (Cue::Per, "per, by, for each, grouped by, broken down by"),
    (Cue::Or, "or"),
    (
        Cue::Compare(">"),
        "over, above, more than, greater than, higher than, exceeding, exceeds, exceed, >, bigger than, larger than, hotter than, past, north of, beyond, longer than",
    ),
    (Cue::Compare("<"), "under, below, less than, fewer than, lower than, <, smaller than, weaker than, worse than"),
    (Cue::Compare(">="), "at least, >="),
    (Cue::Compare("<="), "at most, <="),
    (Cue::Most, "most, highest, top, busiest, biggest, largest, hottest, max, longest, heaviest, worst, strongest"),
    (Cue::Least, "least, lowest, fewest, smallest, weakest, shortest, min"),
    (Cue::Via, "via, through, pointing at, pointing to, point to, point at, points to, points at"),
    (Cue::Ipv6, "ipv6, v6"),
    (
        Cue::Configuration,
        "config, configuration, running config, running-config, grep, cfg, conf, section, stanza, sh run, show run",
    ),
    (Cue::Enabled, "enabled, configured, turned on, switched on, set up, defined, set"),
    (Cue::Who, "who, whos, whose, own, owner, owned, belong, belongs to, live, hold"),
    (
        Cue::Filler,
        "show me, right now, at the moment, how much, how is, look like, looks like, looking like, tell me, give me, \
         pull up, bring up, look up, come up at, came up at, these days, at present, by any chance, at all, kind of, sort of, out there, what about, line, entry, table, level, reading, value, detail, info, summary",
    ),
];

pub(super) static FILLERS: Words = Words::of(
    "a an the of on in at to for from into with and but is are be being been was do does did has have having got there
     their its it they them that this these those any anything anyone anybody anywhere all every everything everywhere each
     which what whats where wheres how hows show sh list display print dump give get tell find check see pull fetch search
     me us we our you i my please pls can could would need want like know wanna let lets quick quickly just currently
     current now today still across network fleet estate site device box boxe router switch node host machine kit gear
     run running exist present have look looking brief overview report information whole entire hey ok so thanks actually
     really one some also both if whether somewhere sitting showing reporting seeing taking out mention mentioning contain
     containing reference referencing appear string word name named called id number much go goes going known ipv4 s same
     sit left directly between already even either about around else only hi hello plz thx remind confirm verify
     enumerate view read here somebody someone ours mine theirs available listed recorded found located
     installed deployed various different individual respective respectively together along plus alongside including exactly
     roughly overall lately presently atm rn should supposed think say will gimme lemme im ive weve",
);

/// Verbs that say something of some tables, and nothing of the others.
pub(super) static LIGHT: Words = Words::of(
    "get getting doing use using used seen carrying match receive received receiving learn learned learning learnt assigned",
);

/// What only a configuration shows.
pub(super) static SETTINGS: Words = Words::of(
    "telnet ssh snmp tacacs radius aaa syslog logging banner netconf redistribute redistributing redistribution",
);

/// A question with one of these is about a fault, or about the past, and is investigated or declined.
pub(super) static TROUBLE: Words = Words::of(
    "why cannot cant wont wrong problem issue trouble cause causing broken broke slow fix investigate troubleshoot diagnose
     debug healthy unreachable reach reachable flapping loss losing yesterday changed happened went talker filling
     hogging",
);

/// Each table's conditions for what is well, and for what is not.
const STATES: [(&str, &str, &str); 15] = [
    ("interfaces", "oper=up", "oper!=up"),
    ("bgp", "state=established", "state!=established"),
    ("ospf", "state=full", "state!=full"),
    ("isis", "state=up", "state!=up"),
    ("bfd", "state=up", "state!=up"),
    ("mlag", "state=up", "state=down or consistent=false"),
    ("lag", "state=bundled", "state!=bundled"),
    ("ntp", "synchronized=true", "synchronized!=true"),
    ("health", "state=ok", "state=failed,warning"),
    ("vlans", "state=active", "state!=active"),
    ("daemons", "running=true", "running=false"),
    ("gateways", "state=active,standby", "state!=active,standby"),
    ("optics", "rx_alarm=", "rx_alarm!= or tx_alarm!="),
    ("arp", "state!=incomplete", "state=incomplete"),
    ("counters", "errors=0", "errors>0"),
];

pub(super) fn state_condition(table: &str, is_up: bool) -> Option<&'static str> {
    STATES.iter().find(|(name, ..)| *name == table).map(|(_, up, down)| if is_up { *up } else { *down })
}

/// A word without its plural's ending. Both the vocabulary and the question pass through it.
pub(super) fn singular(word: &str) -> String {
    match word {
        _ if word.len() < 3
            || ["ss", "us", "is"].iter().any(|end| word.ends_with(end))
                && word != "cpus"
                && word != "psus"
                && word != "mtus" =>
        {
            word.to_owned()
        }
        _ if word.ends_with("ies") => format!("{}y", &word[..word.len() - 3]),
        _ if ["sses", "xes", "ches"].iter().any(|end| word.ends_with(end)) => word[..word.len() - 2].to_owned(),
        _ => word.strip_suffix('s').unwrap_or(word).to_owned(),
    }
}

pub(super) fn phrase(text: &str) -> String {
    Vec::from_iter(text.split_whitespace().map(singular)).join(" ")
}

pub(super) fn senses(phrase: &str) -> Option<&'static [Sense]> {
    static ALL: LazyLock<HashMap<String, Vec<Sense>>> = LazyLock::new(load);
    ALL.get(phrase).map(Vec::as_slice)
}

fn load() -> HashMap<String, Vec<Sense>> {
    let mut all = HashMap::<String, Vec<Sense>>::new();
    for line in include_str!("vocabulary.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut parts = line.split(" :").map(str::trim);
        let (phrases, mut words) =
            (parts.next().unwrap_or_default(), || Vec::from_iter(parts.next().unwrap_or_default().split_whitespace()));
        let (tables, columns) = (words(), words());
        let conditions = parts.flat_map(|it| it.split(" | ")).map(str::to_owned).collect();
        let sense = Sense { tables, columns, conditions };
        phrases.split(", ").for_each(|text| all.entry(phrase(text)).or_default().push(sense.clone()));
    }
    for schema in table::schemas().iter().filter(|schema| is_askable(schema.operation)) {
        for column in &schema.columns {
            let name = phrase(&column.name.replace('_', " "));
            all.entry(name).or_default().push(Sense { columns: vec![column.name], ..Sense::default() });
            for word in &column.words {
                let conditions = vec![format!("{}={word}", column.name)];
                all.entry(phrase(word)).or_default().push(Sense {
                    tables: vec!["", "", "", schema.operation],
                    conditions,
                    ..Sense::default()
                });
            }
        }
    }
    all
}

/// Probes, logs and the host's own bookkeeping answer no question for facts.
pub(super) fn is_askable(operation: &str) -> bool {
    let is_listing = table::schemas_of(operation).first().is_some_and(|it| !it.arguments.contains(&"destination"));
    is_listing && !["logs", "table_sizes", "routing_config", "configuration", "bgp_advertised"].contains(&operation)
}

impl Sense {
    pub fn meaning(&self, table: &str) -> Option<Meaning> {
        let rank = self.tables.iter().position(|name| *name == table);
        let column = self.columns.iter().copied().find(|name| table::column(table, name).is_some());
        let condition = self.conditions.iter().find(|it| Condition::parse(it, table).is_ok()).cloned();
        let fits = if self.conditions.is_empty() {
            rank.is_some() || column.is_some()
        } else {
            rank.is_some() && condition.is_some()
        };
        fits.then(|| Meaning {
            weight: rank.map_or(1, |rank| 8_usize.saturating_sub(2 * rank).max(2)),
            column,
            condition,
        })
    }
}

#[test]
fn every_line_names_tables_and_columns_that_exist() {
    for (phrase, senses) in load() {
        for Sense { tables, columns, conditions } in senses {
            let is_column = |name: &&str| table::schemas().iter().any(|schema| schema.column(name).is_some());
            assert!(columns.iter().all(is_column), "{phrase}");
            for table in tables.iter().filter(|name| !name.is_empty()) {
                assert!(is_askable(table), "{phrase}: {table}");
                assert!(
                    conditions.is_empty() || conditions.iter().any(|it| Condition::parse(it, table).is_ok()),
                    "{phrase}"
                );
            }
        }
    }
    assert!(STATES.iter().all(|(table, up, down)| [up, down].iter().all(|it| Condition::parse(it, table).is_ok())));
}
