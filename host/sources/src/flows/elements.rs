//! The fields of one NetFlow 9 or IPFIX record, which number them alike (IANA's information elements).

use std::net::IpAddr;

use netflow_parser::FieldValue;
use netflow_parser::variable_versions::ipfix::lookup::IANAIPFixField as Element;

use super::record::{DISCARDED, Dialect, LONGEST_DELAY, Record};

/// From 1900, where NTP counts from, to 1970.
const NTP_EPOCH_MS: u64 = 2_208_988_800_000;
/// The top two bits of `forwardingStatus`.
const DROPPED: u8 = 2;

/// The exporter's clocks as it sent a packet, and ours as it arrived.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clocks {
    pub exported_ms: u64,
    pub uptime_ms: Option<u32>,
    pub arrived: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Moment {
    UnixMs(u64),
    UptimeMs(u32),
    MsBeforeExport(u64),
}

impl Clocks {
    /// By our clock, since the exporter's may be wrong. What cannot be dated is taken to be just over.
    pub fn second_of(&self, moment: Option<Moment>) -> u32 {
        let age_ms = match moment {
            Some(Moment::UnixMs(at)) => self.exported_ms.saturating_sub(at),
            Some(Moment::UptimeMs(at)) => self.uptime_ms.map_or(0, |now| (now.wrapping_sub(at) as i32).max(0) as u64),
            Some(Moment::MsBeforeExport(age)) => age,
            None => 0,
        };
        let age = Some(age_ms / 1000).filter(|age| *age <= 12 * LONGEST_DELAY.as_secs() as u64);
        self.arrived.saturating_sub(age.unwrap_or(0) as u32)
    }
}

#[derive(Default)]
pub(super) struct Elements {
    addresses: [Option<IpAddr>; 2],
    ports: [u16; 2],
    protocol: u8,
    pub input: u32,
    pub output: u32,
    is_dropped: bool,
    is_egress: bool,
    /// Of packets and of bytes, each with how good a count it is, since a record may hold several.
    counts: [(u8, u64); 2],
    times: [Option<Moment>; 2],
    pub booted_ms: Option<u64>,
    pub sampler: Option<u64>,
    interval: Option<u64>,
    /// Of each so many packets, so many are taken and then so many are not.
    taken: Option<u64>,
    skipped: Option<u64>,
    population: Option<u64>,
    pub interface_name: Option<String>,
}

impl Elements {
    pub fn of<'a>(fields: impl Iterator<Item = (Element, &'a FieldValue)>) -> Self {
        let mut elements = Self::default();
        fields.for_each(|(element, value)| elements.take(element, value));
        elements
    }

    fn take(&mut self, element: Element, value: &FieldValue) {
        let number = match value {
            FieldValue::ProtocolType(protocol) => u8::from(*protocol).into(),
            // What the parser knows no type for.
            FieldValue::Vec(bytes) if bytes.len() <= 8 => bytes.iter().fold(0, |all, byte| all << 8 | u64::from(*byte)),
            other => other.as_u64().unwrap_or_default(),
        };
        let mut count = |which: usize, worth: u8| {
            self.counts[which] = self.counts[which].max((worth * u8::from(number > 0), number))
        };
        let ntp = || Some(Moment::UnixMs(number.saturating_sub(NTP_EPOCH_MS)));
        // Of a record that lists both families, the unused pair is all zeros.
        let address = |known: Option<IpAddr>| known.filter(|it| !it.is_unspecified()).or(IpAddr::try_from(value).ok());
        match element {
            Element::SourceIpv4address | Element::SourceIpv6address => self.addresses[0] = address(self.addresses[0]),
            Element::DestinationIpv4address | Element::DestinationIpv6address => {
                self.addresses[1] = address(self.addresses[1]);
            }
            Element::SourceTransportPort => self.ports[0] = number as u16,
            Element::DestinationTransportPort => self.ports[1] = number as u16,
            Element::ProtocolIdentifier => self.protocol = number as u8,
            Element::IngressInterface => self.input = number as u32,
            Element::EgressInterface => self.output = number as u32,
            Element::FlowDirection => self.is_egress = number == 1,
            Element::ForwardingStatus => {
                let mut status = Vec::new();
                self.is_dropped =
                    value.write_be_bytes(&mut status).is_ok() && status.last().is_some_and(|it| it >> 6 == DROPPED);
            }
            Element::PacketDeltaCount => count(0, 3),
            Element::PostPacketDeltaCount | Element::InitiatorPackets => count(0, 2),
            Element::PacketTotalCount => count(0, 1),
            Element::OctetDeltaCount => count(1, 4),
            Element::Layer2octetDeltaCount => count(1, 3),
            Element::PostOctetDeltaCount | Element::InitiatorOctets => count(1, 2),
            Element::OctetTotalCount => count(1, 1),
            Element::FlowStartSysUpTime => self.times[0] = self.times[0].or(Some(Moment::UptimeMs(number as u32))),
            Element::FlowEndSysUpTime => self.times[1] = self.times[1].or(Some(Moment::UptimeMs(number as u32))),
            // The parser gives seconds as milliseconds too.
            Element::FlowStartSeconds | Element::FlowStartMilliseconds => self.times[0] = Some(Moment::UnixMs(number)),
            Element::FlowEndSeconds | Element::FlowEndMilliseconds => self.times[1] = Some(Moment::UnixMs(number)),
            Element::FlowStartMicroseconds | Element::FlowStartNanoseconds => self.times[0] = ntp(),
            Element::FlowEndMicroseconds | Element::FlowEndNanoseconds => self.times[1] = ntp(),
            Element::FlowStartDeltaMicroseconds => self.times[0] = Some(Moment::MsBeforeExport(number / 1000)),
            Element::FlowEndDeltaMicroseconds => self.times[1] = Some(Moment::MsBeforeExport(number / 1000)),
            Element::SystemInitTimeMilliseconds => self.booted_ms = Some(number),
            Element::SamplerId | Element::SelectorId => self.sampler = Some(number),
            Element::SamplingInterval | Element::SamplerRandomInterval => self.interval = Some(number),
            Element::SamplingPacketInterval | Element::SamplingSize => self.taken = Some(number),
            Element::SamplingPacketSpace => self.skipped = Some(number),
            Element::SamplingPopulation => self.population = Some(number),
            // A second is that of the way out.
            Element::InterfaceName if self.interface_name.is_none() => {
                self.interface_name = String::try_from(value).ok()
            }
            _ => {}
        }
    }

    /// One packet in how many is seen, if it says.
    pub fn sampling(&self) -> Option<u32> {
        let of_all = |taken: u64| match self.population.or(self.skipped.map(|it| it.saturating_add(taken))) {
            Some(all) => all.checked_div(taken),
            // Some exporters give the rate alone, in this field.
            None => Some(taken),
        };
        self.interval
            .or(self.taken.and_then(of_all))
            .filter(|rate| *rate > 0)
            .map(|rate| rate.min(u32::MAX.into()) as u32)
    }

    /// Absent for what is no IP traffic.
    pub fn record(&self, dialect: Dialect, clocks: &Clocks, sampling: u32) -> Option<Record> {
        let last = clocks.second_of(self.times[1].or(self.times[0]));
        Some(Record {
            first: clocks.second_of(self.times[0]).min(last),
            last,
            source: self.addresses[0]?,
            destination: self.addresses[1]?,
            ports: self.ports,
            protocol: self.protocol,
            lane: dialect.lane(self.is_egress),
            input: self.input,
            output: if self.is_dropped { DISCARDED } else { self.output },
            packets: self.counts[0].1,
            bytes: self.counts[1].1,
            sampling,
        })
    }
}
