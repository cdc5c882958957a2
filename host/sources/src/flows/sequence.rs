//! What an exporter's sequence numbers show: packets that never came, and restarts.

use std::collections::VecDeque;

use crate::received::LossKind;

/// A line card, or a process, numbers its own packets and has a port of its own.
const MOST_PORTS: usize = 16;
/// A first packet may hold this many records, and some exporters count those in.
const FIRST_NUMBERS: u32 = 64;
/// A packet that is further behind was not merely overtaken.
const MOST_OVERTAKEN: u32 = 10_000;

/// A packet's place in its stream.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub port: u16,
    pub number: u32,
    /// Seconds by the exporter's own clock, or its uptime.
    pub clock: u32,
}

#[derive(Default)]
pub(super) struct Sequence {
    /// The latest packet from each port, and how many numbers it took up.
    latest: VecDeque<(Place, u32)>,
}

impl Sequence {
    /// Whether the exporter has begun again. Its templates may then mean something else.
    pub fn has_restarted(&mut self, place: Place) -> bool {
        let is_over = |(last, _): &(Place, u32)| {
            let behind = last.number.wrapping_sub(place.number);
            match last.port == place.port {
                // One that was overtaken left just before the one that overtook it.
                true if behind as i32 > 0 => behind > MOST_OVERTAKEN || last.clock.wrapping_sub(place.clock) > 2,
                true => false,
                false => place.number <= FIRST_NUMBERS.min(last.number) && last.clock.abs_diff(place.clock) > 2,
            }
        };
        let own = self.latest.iter().position(|(last, _)| last.port == place.port);
        let over = own.or(self.latest.len().checked_sub(1)).filter(|at| is_over(&self.latest[*at]));
        over.and_then(|at| self.latest.remove(at)).is_some()
    }

    /// Takes in a packet that used up `numbers`, which is absent if it could not be read whole.
    pub fn advance(&mut self, place: Place, numbers: Option<u32>) -> Option<(LossKind, u64)> {
        let numbers = numbers.unwrap_or(u32::MAX);
        let Some((last, took)) = self.latest.iter_mut().find(|(last, _)| last.port == place.port) else {
            self.latest.drain(..self.latest.len().saturating_sub(MOST_PORTS));
            self.latest.push_back((place, numbers));
            return None;
        };
        let ahead = u32::try_from(place.number.wrapping_sub(last.number) as i32).ok()?;
        // Exporters differ in whether a packet's own records are counted in its number.
        let usual = numbers.max(*took).max(1);
        (*last, *took) = (place, numbers);
        (ahead > usual).then(|| (LossKind::Missed, (ahead - usual).div_ceil(usual).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each packet is its port, its number and its clock, and holds 30 records.
    fn noticed(packets: &[(u16, u32, u32)]) -> Vec<(LossKind, u64)> {
        let mut sequence = Sequence::default();
        let notice = |&(port, number, clock)| {
            let place = Place { port, number, clock };
            [sequence.has_restarted(place).then_some((LossKind::Restarted, 1)), sequence.advance(place, Some(30))]
        };
        packets.iter().flat_map(notice).flatten().collect()
    }

    #[test]
    fn gaps_and_restarts_are_told_from_wraps_and_line_cards() {
        assert_eq!(noticed(&[(1, 0, 100), (1, 30, 101), (1, 120, 102)]), [(LossKind::Missed, 2)]);
        assert_eq!(noticed(&[(1, u32::MAX - 9, 100), (1, 20, 101)]), []);
        assert_eq!(noticed(&[(1, 9000, 100), (2, 700, 100), (1, 9030, 109), (2, 730, 109)]), []);
        assert_eq!(noticed(&[(1, 60, 101), (1, 30, 100), (1, 90, 102)]), []);
        for restarted in [(1, 0, 160), (1, 0, 3), (2, 0, 160)] {
            assert_eq!(noticed(&[(1, 600, 100), restarted, (restarted.0, 30, 161)]), [(LossKind::Restarted, 1)]);
        }
    }
}
