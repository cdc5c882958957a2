//! The question that a group of alerts puts: a symptom for playbooks, and text for people and models.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use linesman_core::symptom::Symptom;
use linesman_core::text::{counted, shorten};

use crate::Alert;
use crate::atlas::Atlas;
use crate::symptom::symptom;

/// With more devices than this the alerts are counted and not quoted: the planner then looks at the devices, and does
/// not follow traffic between each address that the alerts happen to hold.
pub(crate) const FEW_DEVICES: usize = 4;
const QUOTED_ALERTS: usize = 6;
const COUNTED_NAMES: usize = 8;
pub(crate) const MOST_DEVICES: usize = 100;

/// The labels that say where on a device to look. The others describe the monitoring system.
const SUBJECTS: &str = "interface ifname ifdescr port link neighbor neighbour peer bgppeerremoteaddr prefix vlan vrf";

pub(crate) struct Question {
    pub text: String,
    pub symptom: Symptom,
    /// Names of inventory rows.
    pub devices: Vec<String>,
}

/// `alerts` are in order of importance.
pub(crate) fn question(alerts: &[Alert], device_labels: &[String], atlas: &Atlas) -> Question {
    let nodes = nodes_of(alerts);
    let rows = nodes.iter().filter_map(|node| atlas.row_of(node)).take(MOST_DEVICES);
    let devices: Vec<String> = rows.map(|row| row.name.clone()).collect();
    let text = if nodes.len() > FEW_DEVICES {
        let start = if devices.len() < nodes.len() {
            format!(" The first {} are in scope.", devices.len())
        } else {
            String::new()
        };
        format!("{}: {}.{start}", extent(alerts), names_of(alerts, |name| format!("\"{}\"", in_words(name))))
    } else {
        // The first about each device, and then the rest.
        let mut seen = HashSet::new();
        let (firsts, rest): (Vec<&Alert>, Vec<&Alert>) = alerts.iter().partition(|alert| seen.insert(&alert.device));
        let quoted = firsts.into_iter().chain(rest).take(QUOTED_ALERTS).map(|alert| quote(alert, device_labels, atlas));
        let more = alerts.len().checked_sub(QUOTED_ALERTS).filter(|more| *more > 0);
        let more = more.map(|more| format!("; and {more} more")).unwrap_or_default();
        format!(
            "{} {}{more}.",
            if alerts.len() == 1 { "Alert" } else { "Alerts" },
            quoted.collect::<Vec<_>>().join("; ")
        )
    };
    Question { text, symptom: symptom(alerts, device_labels, atlas), devices }
}

pub(crate) fn nodes_of(alerts: &[Alert]) -> Vec<&str> {
    let mut seen = HashSet::new();
    alerts.iter().filter_map(|alert| alert.device.as_deref()).filter(|node| seen.insert(*node)).collect()
}

/// `500 alerts on 40 devices`.
pub(crate) fn extent(alerts: &[Alert]) -> String {
    let count = counted(alerts.len(), "alert");
    match nodes_of(alerts).as_slice() {
        [] => count,
        few if few.len() <= FEW_DEVICES => format!("{count} on {}", few.join(", ")),
        many => format!("{count} on {} devices", many.len()),
    }
}

/// `LinkDown (450), PeerDown (50)`.
pub(crate) fn names_of(alerts: &[Alert], written: impl Fn(&str) -> String) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    alerts.iter().for_each(|alert| *counts.entry(&alert.name).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let others = (counts.len() > COUNTED_NAMES).then(|| counted(counts.len() - COUNTED_NAMES, "other kind"));
    let listed = counts.iter().take(COUNTED_NAMES).map(|(name, count)| match count {
        1 => written(name),
        _ => format!("{} ({count})", written(name)),
    });
    listed.chain(others).collect::<Vec<_>>().join(", ")
}

fn quote(alert: &Alert, device_labels: &[String], atlas: &Atlas) -> String {
    let named_as: Vec<&str> =
        device_labels.iter().filter_map(|label| Some(alert.labels.get(label)?.as_str())).collect();
    let mut text = in_words(&alert.name);
    let is_subject = |name: &str| SUBJECTS.split(' ').any(|subject| subject.eq_ignore_ascii_case(name));
    for (name, value) in alert.labels.iter().filter(|(name, _)| is_subject(name)).take(4) {
        text += &format!(", {name} {}", plain(value, 60));
    }
    if let Some(mut summary) = alert.summary.clone() {
        // "r1:9116" in a summary is the exporter's port, and no service that has failed.
        if let Some((node, value)) = atlas.place(&named_as) {
            let is_it = |word: &str| word.trim_matches(|c: char| ",.;()\"'".contains(c)).trim_end_matches(':') == value;
            let words =
                summary.split(' ').map(|word| if is_it(word) { word.replace(value, &node) } else { word.into() });
            summary = words.collect::<Vec<_>>().join(" ");
        }
        text += &format!(": {}", plain(&summary, 240));
    }
    match (&alert.device, named_as.first()) {
        (Some(node), _) => format!("on {node}, \"{text}\""),
        (None, Some(value)) => format!("about \"{}\", \"{text}\"", plain(value, 80)),
        (None, None) => format!("\"{text}\""),
    }
}

/// `BGPSessionDown` as `BGP Session Down`, so that its words count.
pub(crate) fn in_words(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut words = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let before = at.checked_sub(1).map_or(' ', |before| letters[before]);
        // The last capital of "BGPSession" starts a word, and that of "OSPFv3" does not.
        let word_follows = letters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|c| c.is_lowercase()));
        if letter.is_uppercase() && (before.is_lowercase() || (before.is_alphanumeric() && word_follows)) {
            words.push(' ');
        }
        words.push(if letter == '_' { ' ' } else { letter });
    }
    plain(&words, 80)
}

/// On one line, and with nothing that could close the quotes around it.
pub(crate) fn plain(text: &str, most_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    shorten(&words.collect::<Vec<_>>().join(" ").replace(['"', '“', '”'], "'"), most_chars).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_into_its_words() {
        for (name, words) in [
            ("BGPSessionDown", "BGP Session Down"),
            ("OSPFv3NeighborLost", "OSPFv3 Neighbor Lost"),
            ("link_down", "link down"),
            ("HighCPU", "High CPU"),
        ] {
            assert_eq!(in_words(name), words);
        }
    }
}
