//! `top`: the conversations that carried the most bytes.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use super::filter::{Direction, protocol_name};
use super::record::Record;
use super::{Scope, Volume, at};
use crate::answer::{Sheet, stamp};

const SHOWN: usize = 10;
const MOST_CONVERSATIONS: usize = 20_000;

/// Two addresses, a protocol, and the lower port, which is taken for the service's.
type Conversation = (IpAddr, IpAddr, u8, u16);

/// What one conversation has in each lane that reports it.
#[derive(Default)]
struct Reported(Vec<(u8, Volume)>);

impl Reported {
    fn fullest(&self) -> Volume {
        self.0.iter().map(|(_, volume)| *volume).max_by(|a, b| a.bytes.total_cmp(&b.bytes)).unwrap_or_default()
    }
}

#[derive(Default)]
struct Tally {
    span: Option<(u32, u32)>,
    conversations: HashMap<Conversation, Reported>,
    /// The conversations that made room, and the most bytes that any one may have lost by that.
    forgotten: (Volume, f64),
}

#[derive(Default)]
pub(super) struct Top(BTreeMap<Option<Direction>, Tally>);

impl Top {
    pub fn add(&mut self, scope: &Scope, record: &Record) {
        let filter = &scope.filter;
        for way in filter.directions().filter(|way| filter.is_of_the_traffic(record) && filter.crosses(record, *way)) {
            let (first, last) = (record.first.max(scope.since), record.last.min(scope.until));
            // A record that reaches beyond the window counts by its part within.
            let part = f64::from(last - first + 1) / f64::from(record.last - record.first + 1);
            let tally = self.0.entry(way).or_default();
            tally.span = Some(tally.span.map_or((first, last), |(from, to)| (from.min(first), to.max(last))));
            let key = (record.source, record.destination, record.protocol, record.ports[0].min(record.ports[1]));
            let Reported(lanes) = tally.conversations.entry(key).or_default();
            match lanes.iter_mut().find(|(lane, _)| *lane == record.lane) {
                Some((_, volume)) => volume.add(record, part),
                None => lanes.push_mut((record.lane, Volume::default())).1.add(record, part),
            }
            if tally.conversations.len() > MOST_CONVERSATIONS {
                tally.forget_the_smaller_half();
            }
        }
    }

    pub fn write(&self, scope: &Scope, sheet: &mut Sheet) {
        for way in scope.filter.directions() {
            let Some(tally) = self.0.get(&way) else { continue };
            let ((first, last), (mut all, short)) = (tally.span.unwrap_or_default(), tally.forgotten);
            let mut talkers = Vec::from_iter(tally.conversations.iter().map(|(key, lanes)| (key, lanes.fullest())));
            talkers.iter().for_each(|(_, volume)| all.merge(volume));
            let line = |kind| {
                let interface = scope.filter.interface.and_then(|index| scope.interface(index));
                scope.line(kind, first).optional("interface", interface).optional("direction", way.map(Direction::word))
            };
            let rate = |bytes: f64| (last > first).then(|| (8.0 * bytes / f64::from(last - first)).round());
            let total = line("total").field("until", stamp(at(last))).count("bps", rate(all.bytes));
            sheet.add(all.written_on(total));
            talkers.sort_by(|a, b| b.1.bytes.total_cmp(&a.1.bytes).then(a.0.cmp(b.0)));
            for ((source, destination, protocol, port), Volume { bytes, .. }) in talkers.into_iter().take(SHOWN) {
                let talker = line("talker").field("source", source).field("destination", destination);
                let talker =
                    talker.field("protocol", protocol_name(*protocol)).count("port", (*port > 0).then_some(port));
                let percent = (100.0 * bytes / all.bytes.max(1.0)).round();
                sheet.add(
                    talker
                        .count("percent", Some(percent))
                        .count("bps", rate(bytes))
                        .count("bytes", Some(bytes.round())),
                );
            }
            if short > 0.0 {
                let short = short.ceil();
                sheet
                    .notes
                    .push(format!("there were too many conversations to keep; each may be short by {short} bytes"));
            }
            sheet.observed_at = sheet.observed_at.max(Some(at(last)));
        }
    }
}

impl Tally {
    fn forget_the_smaller_half(&mut self) {
        let mut sizes = Vec::from_iter(self.conversations.values().map(|lanes| lanes.fullest().bytes));
        let middle = *sizes.select_nth_unstable_by(MOST_CONVERSATIONS / 2, f64::total_cmp).1;
        for (_, lanes) in self.conversations.extract_if(|_, lanes| lanes.fullest().bytes <= middle) {
            self.forgotten.0.merge(&lanes.fullest());
        }
        self.forgotten.1 += middle;
    }
}

#[cfg(test)]
mod tests {
    use linesman_core::{Redact, StateKind};

    use super::*;
    use crate::flows::record::tests::EXAMPLE;

    #[test]
    fn a_talker_stands_out_of_a_scan_and_is_counted_once() {
        let scope = Scope { until: u32::MAX, ..Scope::default() };
        let (mut top, mut sheet) = (Top::default(), Sheet::new(StateKind::Aggregated, Redact::new(str::to_owned)));
        for number in 0..50_000_u32 {
            top.add(&scope, &Record { source: IpAddr::V4(number.into()), bytes: 100, lane: 7, ..EXAMPLE });
            for lane in [EXAMPLE.lane, 0] {
                top.add(&scope, &Record { bytes: 30, sampling: 10, lane, ..EXAMPLE });
            }
        }
        assert!(top.0.values().all(|lane| lane.conversations.len() <= MOST_CONVERSATIONS));
        top.write(&scope, &mut sheet);
        let first = sheet.text.lines().nth(1).unwrap();
        assert!(
            first.ends_with(
                "192.0.2.1 destination=2001:db8::1 protocol=tcp port=443 percent=75 bps=2000000 bytes=15000000"
            ),
            "{first}"
        );
    }
}
