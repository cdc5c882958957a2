//! What the stored entries cannot show: when the receiver listened, and what it lost.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use linesman_core::text::counted;
use serde::{Deserialize, Serialize};

use super::Medium;
use crate::answer::stamp;

const FORMAT: u32 = 1;
const FILE: &str = "ledger.json";
const MOST_ENTRIES: usize = 1000;
/// Like losses within this time are one entry.
const ONE_LOSS: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    format: u32,
    #[serde(skip)]
    medium: Medium,
    listening: Vec<[Timestamp; 2]>,
    losses: Vec<Loss>,
    /// The nodes that have ever sent anything, and when they last did.
    pub heard: BTreeMap<String, Timestamp>,
    /// Earlier entries have made way for newer ones.
    pub kept_since: Option<Timestamp>,
    pub stored: u64,
    /// What each exporter of flows calls its interfaces, by index.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub interfaces: BTreeMap<String, BTreeMap<u32, String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Loss {
    kind: LossKind,
    /// Absent: it may have been any.
    node: Option<String>,
    sender: Option<IpAddr>,
    /// That sender was only the latest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_others: bool,
    from: Timestamp,
    to: Timestamp,
    count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LossKind {
    Overrun,
    Unwritten,
    Malformed,
    Oversized,
    /// It names a device, and comes from an address that is not that device's.
    Forged,
    /// Neither its address nor its name is any device's.
    Stranger,
    /// It came through a relay, and no name could be found in it, so it may be any device's.
    Nameless,
    /// Its community, user or password is not that of an account for the device.
    Unauthorised,
    Replayed,
    NoTemplate,
    /// The exporter's sequence numbers jumped.
    Missed,
    Restarted,
}

impl LossKind {
    /// Whether what was lost came from a device's own address.
    fn is_of_a_device(self) -> bool {
        !matches!(self, Self::Stranger | Self::Forged)
    }

    fn describe(self, medium: Medium, &Loss { count, sender, has_others, .. }: &Loss) -> String {
        let (lines, others) = (counted(count as usize, medium.frame()), if has_others { " and others" } else { "" });
        let from = sender.map(|ip| format!(" from {ip}{others}")).unwrap_or_default();
        match self {
            Self::Overrun => format!("{lines} dropped because they came too fast"),
            Self::Unwritten => format!("{lines} lost because the disk could not be written"),
            Self::Malformed => format!("{lines}{from} dropped as malformed"),
            Self::Oversized => format!("{lines}{from} cut or dropped as oversized"),
            Self::Forged => format!("{lines}{from} dropped as forged, for naming a device that has another address"),
            Self::Stranger if medium != Medium::Syslog => {
                format!(
                    "{lines}{from} dropped, since neither the inventory nor `senders` gives that address to one device"
                )
            }
            Self::Stranger => format!(
                "{lines}{from} dropped, since `senders` and `relays` do not list the address, or the name in a relayed line"
            ),
            Self::Nameless => format!("{lines}{from} dropped, since a relayed {} must name its device", medium.frame()),
            Self::Unauthorised => format!("{lines}{from} dropped for a wrong community, user, password or algorithm"),
            Self::Replayed => format!("{lines}{from} dropped as replayed, being older than an earlier one"),
            Self::NoTemplate => {
                format!("{lines}{from} held records that came before their template, and were not read")
            }
            Self::Missed => format!("about {lines}{from} never arrived, by the sequence numbers"),
            Self::Restarted => {
                format!("{} of the exporter, which lost the flows that it held", counted(count as usize, "restart"))
            }
        }
    }
}

impl Ledger {
    pub fn load(dir: &Path, medium: Medium) -> Result<Self, String> {
        let path = dir.join(FILE);
        let unreadable = |error: &dyn std::fmt::Display| format!("{} cannot be read: {error}", path.display());
        let ledger: Self = match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?,
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            Err(error) => return Err(unreadable(&error)),
        };
        if ledger.format > FORMAT {
            return Err(format!("{} was written by a newer release of Linesman; upgrade to use it", dir.display()));
        }
        Ok(Self { format: FORMAT, medium, ..ledger })
    }

    pub fn save(&self, dir: &Path) -> std::io::Result<()> {
        use std::io::Write;
        let fresh = dir.join("ledger.new");
        let mut file = std::fs::File::create(&fresh)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_data()?;
        std::fs::rename(fresh, dir.join(FILE))
    }

    pub fn start_listening(&mut self) {
        self.listening.drain(..self.listening.len().saturating_sub(MOST_ENTRIES));
        self.listening.push([Timestamp::now(); 2]);
    }

    pub fn still_listening(&mut self) {
        if let Some([_, until]) = self.listening.last_mut() {
            *until = Timestamp::now();
        }
    }

    pub fn listened_until(&self) -> Option<Timestamp> {
        self.listening.last().map(|[_, until]| *until)
    }

    pub fn lose(&mut self, kind: LossKind, node: Option<&str>, sender: Option<IpAddr>, count: u64) {
        let now = Timestamp::now();
        let recent = self.losses.iter_mut().rev().take_while(|loss| now.duration_since(loss.from) < ONE_LOSS);
        if let Some(loss) = recent.into_iter().find(|loss| loss.kind == kind && loss.node.as_deref() == node) {
            loss.has_others |= loss.sender != sender;
            (loss.to, loss.sender, loss.count) = (now, sender, loss.count + count);
            return;
        }
        if self.losses.len() >= MOST_ENTRIES {
            // Older losses become less exact, and are never forgotten.
            let merged = merged(self.losses.drain(..MOST_ENTRIES / 2).map(|loss| Loss { node: None, ..loss }));
            self.losses.splice(0..0, merged);
        }
        self.losses.push(Loss {
            kind,
            node: node.map(str::to_owned),
            sender,
            has_others: false,
            from: now,
            to: now,
            count,
        });
    }

    pub fn hear(&mut self, node: &str, at: Timestamp) {
        match self.heard.get_mut(node) {
            Some(last) => *last = at,
            None => drop(self.heard.insert(node.to_owned(), at)),
        }
    }

    /// From when, up to `until`, all that the node sent was kept. Absent if nothing was being received then.
    pub fn whole_since(&self, node: &str, until: Timestamp) -> Option<Timestamp> {
        let [began, _] =
            self.listening.iter().rfind(|[from, to]| *from <= until && until.duration_since(*to).as_secs() < 1)?;
        let is_its = |loss: &&Loss| loss.node.as_deref().is_none_or(|its| its == node) && loss.kind.is_of_a_device();
        let losses = self.losses.iter().filter(is_its).filter(|loss| loss.from <= until);
        losses.map(|loss| loss.to).chain([*began]).chain(self.kept_since).max()
    }

    pub fn totals(&self) -> Vec<String> {
        merged(self.losses.iter().cloned()).iter().map(|loss| loss.kind.describe(self.medium, loss)).collect()
    }

    /// What a search of this time may miss. The error says why it can find nothing at all.
    pub fn shortfalls(&self, node: &str, since: Timestamp, until: Timestamp) -> Result<Vec<String>, String> {
        let mut shortfalls = Vec::new();
        let kept = self.kept_since.unwrap_or(since).max(since);
        if kept > since {
            shortfalls.push(format!("{}s before {} are no longer kept", self.medium.entry(), stamp(kept)));
        }
        let heard = self.listening.iter().filter(|[from, to]| *to >= kept && *from <= until && kept <= until);
        let heard: Vec<[Timestamp; 2]> = heard.copied().collect();
        if heard.is_empty() {
            return Err(shortfalls
                .pop()
                .unwrap_or_else(|| "`linesman serve` was not receiving in that time".to_owned()));
        }
        let ends = [kept].into_iter().chain(heard.iter().map(|[_, to]| *to));
        let deaf = ends.zip(heard.iter().map(|[from, _]| *from).chain([until]));
        let deaf: Vec<_> = deaf.filter(|(from, to)| to.duration_since(*from).as_secs() >= 1).collect();
        if let Some((from, to)) = deaf.first() {
            let others = if deaf.len() > 1 { format!(", and {} more times", deaf.len() - 1) } else { String::new() };
            shortfalls.push(format!("nothing was being received from {} to {}{others}", stamp(*from), stamp(*to)));
        }
        let then = self.losses.iter().filter(|loss| loss.to >= since && loss.from <= until);
        let losses = merged(then.filter(|loss| loss.node.as_deref().is_none_or(|its| its == node)).cloned());
        let describe = |loss: &Loss| {
            format!("{} ({} to {})", loss.kind.describe(self.medium, loss), stamp(loss.from), stamp(loss.to))
        };
        if !self.heard.contains_key(node) {
            let hints: String = losses.iter().map(|loss| format!("; {}", describe(loss))).collect();
            return Err(format!("no {} has ever been received from {node}{hints}", self.medium.entry()));
        }
        shortfalls.extend(losses.iter().filter(|loss| loss.kind != LossKind::Stranger).map(describe));
        Ok(shortfalls)
    }
}

/// One for each kind.
fn merged(losses: impl Iterator<Item = Loss>) -> Vec<Loss> {
    let mut by_kind: BTreeMap<LossKind, Loss> = BTreeMap::new();
    for loss in losses {
        let known = by_kind.entry(loss.kind).or_insert(Loss { count: 0, ..loss.clone() });
        known.has_others |= loss.has_others || known.sender != loss.sender;
        (known.to, known.sender, known.count) = (known.to.max(loss.to), loss.sender, known.count + loss.count);
    }
    by_kind.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_shows_what_a_search_may_miss() {
        let ledger: Ledger = serde_json::from_str(
            r#"{"format":1,"stored":9,"heard":{"r1":"2026-01-05T11:00:00Z"},"kept_since":"2026-01-05T08:00:00Z",
            "listening":[["2026-01-05T07:00:00Z","2026-01-05T10:00:00Z"],["2026-01-05T10:30:00Z","2026-01-05T12:00:00Z"]],
            "losses":[{"kind":"overrun","node":null,"sender":null,"from":"2026-01-05T11:00:00Z","to":"2026-01-05T11:00:09Z","count":7}]}"#,
        )
        .unwrap();
        let missed = |node, since: &str, until: &str| {
            let at = |time| format!("2026-01-05T{time}:00Z").parse().unwrap();
            ledger.shortfalls(node, at(since), at(until)).map(|all| all.join("; "))
        };
        assert_eq!(missed("r1", "08:30", "09:30").unwrap(), "");
        assert!(missed("r1", "07:30", "09:30").unwrap().starts_with("lines before 2026-01-05T08:00:00Z are no longer"));
        assert!(missed("r1", "09:30", "10:45").unwrap().ends_with("from 2026-01-05T10:00:00Z to 2026-01-05T10:30:00Z"));
        assert!(missed("r1", "10:45", "11:30").unwrap().starts_with("7 lines dropped because they came too fast"));
        assert!(missed("r1", "10:10", "10:20").unwrap_err().contains("was not receiving"));
        assert!(missed("r2", "08:30", "09:30").unwrap_err().contains("no line has ever been received from r2"));
    }

    #[test]
    fn a_flood_of_losses_keeps_its_count_in_bounded_room() {
        let mut ledger = Ledger::default();
        (0..2500).for_each(|n| ledger.lose(LossKind::Forged, Some(&n.to_string()), None, 2));
        assert!(ledger.losses.len() <= MOST_ENTRIES && ledger.totals()[0].starts_with("5000 lines"));
    }
}
