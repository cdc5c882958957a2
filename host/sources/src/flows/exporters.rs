//! From a datagram to records, by the state of the stream that it belongs to.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::net::{IpAddr, SocketAddr};

use super::record::Record;
use super::sequence::{Place, Sequence};
use super::{netflow, sflow};
use crate::received::LossKind;

const MOST_STREAMS: usize = 16_384;
/// So that one exporter cannot push out the others.
const STREAMS_OF_AN_ADDRESS: usize = 256;
const MOST_TEMPLATES: usize = 65_536;
/// Hours of the fastest link.
const MOST_BYTES: u64 = 1 << 51;
const SFLOW: u16 = 0;

/// What one datagram brought.
#[derive(Debug, Default)]
pub(super) struct Decoded {
    /// The address that it says it is from.
    pub agent: Option<IpAddr>,
    pub records: Vec<Record>,
    /// Interfaces, by index.
    pub names: Vec<(u32, String)>,
    pub losses: Vec<(LossKind, u64)>,
}

impl Decoded {
    /// Counts the packet once for each kind of loss.
    pub fn lose(&mut self, kind: LossKind) {
        if !self.losses.contains(&(kind, 1)) {
            self.losses.push((kind, 1));
        }
    }
}

/// The sender's address, the version, and the exporter's own number for the stream.
type Key = (IpAddr, u16, u32);

#[derive(Default)]
struct Stream {
    sequence: Sequence,
    netflow: Option<Box<netflow::Stream>>,
    heard: u32,
    /// Hashes of the latest datagrams, since the network or a forwarder may deliver one twice.
    latest: [u64; 16],
}

impl Stream {
    fn templates(&self) -> usize {
        self.netflow.as_ref().map_or(0, |stream| stream.templates)
    }
}

#[derive(Default)]
pub(super) struct Exporters(HashMap<Key, Stream>);

impl Exporters {
    pub fn read(&mut self, sender: SocketAddr, datagram: &[u8], arrived: u32) -> Decoded {
        let mut decoded = Decoded::default();
        if self.decode(sender, datagram, arrived, &mut decoded).is_none() {
            decoded.lose(LossKind::Malformed);
        }
        if decoded.records.extract_if(.., |record| record.bytes.max(record.packets) > MOST_BYTES).count() > 0 {
            decoded.lose(LossKind::Malformed);
        }
        // ICMP's type and code, or nothing, stand there otherwise.
        let has_no_ports = |record: &&mut Record| ![6, 17, 33, 132].contains(&record.protocol);
        decoded.records.iter_mut().filter(has_no_ports).for_each(|record| record.ports = [0; 2]);
        decoded
    }

    fn decode(&mut self, sender: SocketAddr, datagram: &[u8], arrived: u32, decoded: &mut Decoded) -> Option<()> {
        let word = |at: usize| Some(u32::from_be_bytes(*datagram.get(at..)?.first_chunk()?));
        let version = (word(0)? >> 16) as u16;
        let samples = (version == SFLOW).then(|| sflow_parser::parse_datagram(datagram)).transpose().ok()?;
        // The stream must be known before its templates can be used, so this much of the header is read here.
        let (domain, number, clock) = match (version, &samples) {
            (_, Some(samples)) => (samples.sub_agent_id, samples.sequence_number, samples.uptime / 1000),
            (5, _) => (word(20)? >> 16, word(16)?, word(8)?),
            (9, _) => (word(16)?, word(12)?, word(8)?),
            (10, _) => (word(12)?, word(8)?, word(4)?),
            _ => return None,
        };
        let (key, place) = ((sender.ip(), version, domain), Place { port: sender.port(), number, clock });
        if !self.0.contains_key(&key) {
            self.make_room(sender.ip());
        }
        let stream = self.0.entry(key).or_default();
        let mut hasher = DefaultHasher::new();
        hasher.write(datagram);
        if stream.latest.contains(&hasher.finish()) {
            decoded.agent = samples.as_ref().and_then(sflow::agent);
            return Some(());
        }
        stream.latest.rotate_right(1);
        (stream.heard, stream.latest[0]) = (arrived, hasher.finish());
        if stream.sequence.has_restarted(place) {
            stream.netflow = None;
            decoded.lose(LossKind::Restarted);
        }
        let templates = stream.templates();
        let numbers = match &samples {
            Some(samples) => {
                decoded.agent = sflow::agent(samples);
                sflow::read(samples, arrived, decoded);
                Some(1)
            }
            None => {
                stream.netflow.get_or_insert_with(|| netflow::Stream::new().into()).read(datagram, arrived, decoded)
            }
        };
        decoded.losses.extend(stream.sequence.advance(place, numbers));
        if stream.templates() > templates && self.0.values().map(Stream::templates).sum::<usize>() > MOST_TEMPLATES {
            self.0.values_mut().max_by_key(|stream| stream.templates())?.netflow = None;
        }
        Some(())
    }

    /// The stream that has been quiet longest gives way: one of the same address, or else any.
    fn make_room(&mut self, address: IpAddr) {
        let own = self.0.keys().filter(|(its, ..)| *its == address).count();
        if own >= STREAMS_OF_AN_ADDRESS || self.0.len() >= MOST_STREAMS {
            let quietest = self.0.iter().min_by_key(|((its, ..), stream)| (*its != address, stream.heard));
            quietest.map(|(key, _)| *key).and_then(|key| self.0.remove(&key));
        }
    }
}

/// How many records a run of datagrams holds, for the fuzzer.
pub fn flow_records_in<'a>(datagrams: impl Iterator<Item = &'a [u8]>) -> usize {
    let (mut exporters, arrived) = (Exporters::default(), 1_800_000_000);
    let records =
        datagrams.flat_map(|datagram| exporters.read(([127, 0, 0, 1], 2055).into(), datagram, arrived).records);
    records.inspect(|record| assert!(record.first <= record.last && record.last <= arrived, "{record:?}")).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_streams_from_one_address_leaves_the_others_theirs() {
        let mut exporters = Exporters::default();
        let empty = |domain: u32| [10 << 16 | 16, 0, 0, domain].map(u32::to_be_bytes).concat();
        exporters.read(([192, 0, 2, 1], 1).into(), &empty(0), 0);
        (0..2000).for_each(|domain| drop(exporters.read(([192, 0, 2, 2], 1).into(), &empty(domain), 1)));
        assert_eq!(exporters.0.len(), STREAMS_OF_AN_ADDRESS + 1);
        assert!(exporters.0.contains_key(&([192, 0, 2, 1].into(), 10, 0)));
    }
}
