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

#[derive(Default)]
struct Lane {
    total: Volume,
    span: Option<(u32, u32)>,
    conversations: HashMap<Conversation, f64>,
    /// The most that a conversation had when it was forgotten to make room.
    forgotten: f64,
}

#[derive(Default)]
pub(super) struct Top(BTreeMap<(Option<Direction>, u8), Lane>);

impl Top {
    pub fn add(&mut self, scope: &Scope, record: &Record) {
        let filter = &scope.filter;
        for way in filter.directions().filter(|way| filter.is_of_the_traffic(record) && filter.crosses(record, *way)) {
            let (first, last) = (record.first.max(scope.since), record.last.min(scope.until));
            // A record that reaches beyond the window counts by its part within.
            let part = f64::from(last - first + 1) / f64::from(record.last - record.first + 1);
            let lane = self.0.entry((way, record.lane)).or_default();
            lane.span = Some(lane.span.map_or((first, last), |(from, to)| (from.min(first), to.max(last))));
            let key = (record.source, record.destination, record.protocol, record.ports[0].min(record.ports[1]));
            *lane.conversations.entry(key).or_default() += lane.total.add(record, part);
            if lane.conversations.len() > MOST_CONVERSATIONS {
                lane.forget_the_smaller_half();
            }
        }
    }

    pub fn write(&self, scope: &Scope, sheet: &mut Sheet) {
        for way in scope.filter.directions() {
            let lanes = self.0.iter().filter(|((its, _), _)| *its == way).map(|(_, lane)| lane);
            let Some(lane) = lanes.max_by(|a, b| a.total.bytes.total_cmp(&b.total.bytes)) else { continue };
            let (first, last) = lane.span.unwrap_or_default();
            let line = |kind| {
                let interface = scope.filter.interface.and_then(|index| scope.interface(index));
                scope.line(kind, first).optional("interface", interface).optional("direction", way.map(Direction::word))
            };
            let rate = |bytes: f64| (last > first).then(|| (8.0 * bytes / f64::from(last - first)).round());
            let total = line("total").field("until", stamp(at(last))).count("bps", rate(lane.total.bytes));
            sheet.add(lane.total.written_on(total));
            let mut talkers = Vec::from_iter(&lane.conversations);
            talkers.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
            for ((source, destination, protocol, port), bytes) in talkers.into_iter().take(SHOWN) {
                let talker = line("talker").field("source", source).field("destination", destination);
                let talker =
                    talker.field("protocol", protocol_name(*protocol)).count("port", (*port > 0).then_some(port));
                let percent = (100.0 * bytes / lane.total.bytes.max(1.0)).round();
                sheet.add(
                    talker
                        .count("percent", Some(percent))
                        .count("bps", rate(*bytes))
                        .count("bytes", Some(bytes.round())),
                );
            }
            if lane.forgotten > 0.0 {
                let short = lane.forgotten.ceil();
                sheet
                    .notes
                    .push(format!("there were too many conversations to keep; each may be short by {short} bytes"));
            }
            sheet.observed_at = sheet.observed_at.max(Some(at(last)));
        }
    }
}

impl Lane {
    fn forget_the_smaller_half(&mut self) {
        let mut sizes = Vec::from_iter(self.conversations.values().copied());
        let middle = *sizes.select_nth_unstable_by(MOST_CONVERSATIONS / 2, f64::total_cmp).1;
        self.conversations.retain(|_, bytes| *bytes > middle);
        self.forgotten += middle;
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
            top.add(&scope, &Record { source: IpAddr::V4(number.into()), bytes: 100, ..EXAMPLE });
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
