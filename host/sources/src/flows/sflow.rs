//! sFlow 5: each sample is the start of one packet, which stands for as many as the sampling rate.

use std::net::IpAddr;

use etherparse::{LaxNetSlice, LaxSlicedPacket};
use sflow_parser::models::{Address, CounterData, CounterRecord, FlowData, FlowRecord, HeaderProtocol, SampledHeader};
use sflow_parser::{SFlowDatagram, SampleData};

use super::exporters::Decoded;
use super::record::{DISCARDED, Dialect, Record};

/// The index of traffic from or to the device itself.
const INTERNAL: u32 = 0x3fff_ffff;

/// The addresses, protocol and ports of a packet, and its length.
type Packet = ([IpAddr; 2], u8, [u16; 2], u32);

pub(super) fn agent(datagram: &SFlowDatagram) -> Option<IpAddr> {
    match datagram.agent_address {
        Address::IPv4(address) => Some(address.into()),
        Address::IPv6(address) => Some(address.into()),
        Address::Unknown => None,
    }
}

pub(super) fn read(datagram: &SFlowDatagram, arrived: u32, decoded: &mut Decoded) {
    for sample in &datagram.samples {
        let (sampled_at, sampling, ends, records) = match &sample.sample_data {
            SampleData::FlowSample(it) => {
                let ends = [&it.input, &it.output].map(|end| (u32::from(end.format()), end.value()));
                (it.source_id.index(), it.sampling_rate, ends, &it.flow_records)
            }
            SampleData::FlowSampleExpanded(it) => {
                let ends = [&it.input, &it.output].map(|end| (end.format, end.value));
                (it.source_id.source_id_index, it.sampling_rate, ends, &it.flow_records)
            }
            SampleData::CountersSample(it) => {
                decoded.names.extend(port_name(&it.counters).map(|name| (it.source_id.index(), name)));
                continue;
            }
            SampleData::CountersSampleExpanded(it) => {
                decoded.names.extend(port_name(&it.counters).map(|name| (it.source_id.source_id_index, name)));
                continue;
            }
            _ => continue,
        };
        let Some(([source, destination], protocol, ports, length)) = records.iter().find_map(packet) else { continue };
        let [input, output] = ends.map(|end| match end {
            (0, index) if index != INTERNAL => index,
            (1, _) => DISCARDED,
            _ => 0,
        });
        decoded.records.push(Record {
            first: arrived,
            last: arrived,
            source,
            destination,
            ports,
            protocol,
            lane: Dialect::SFlow.lane(sampled_at == output && sampled_at != input),
            input,
            output,
            packets: 1,
            bytes: length.into(),
            sampling,
        });
    }
}

fn port_name(counters: &[CounterRecord]) -> Option<String> {
    counters.iter().find_map(|record| match &record.counter_data {
        CounterData::OpenFlowPortName(port) => Some(port.port_name.clone()),
        _ => None,
    })
}

fn packet(record: &FlowRecord) -> Option<Packet> {
    let ports = |ports: [u32; 2]| ports.map(|port| port as u16);
    match &record.flow_data {
        FlowData::SampledHeader(sampled) => packet_in(sampled),
        FlowData::SampledIpv4(it) => Some((
            [it.src_ip.into(), it.dst_ip.into()],
            it.protocol as u8,
            ports([it.src_port, it.dst_port]),
            it.length,
        )),
        FlowData::SampledIpv6(it) => Some((
            [it.src_ip.into(), it.dst_ip.into()],
            it.protocol as u8,
            ports([it.src_port, it.dst_port]),
            it.length,
        )),
        _ => None,
    }
}

fn packet_in(sampled: &SampledHeader) -> Option<Packet> {
    let sliced = match sampled.protocol {
        HeaderProtocol::EthernetIso88023 => LaxSlicedPacket::from_ethernet(&sampled.header).ok()?,
        HeaderProtocol::Ipv4 | HeaderProtocol::Ipv6 => LaxSlicedPacket::from_ip(&sampled.header).ok()?,
        _ => return None,
    };
    let (addresses, payload) = match sliced.net.as_ref()? {
        LaxNetSlice::Ipv4(it) => {
            ([it.header().source_addr().into(), it.header().destination_addr().into()], it.payload())
        }
        LaxNetSlice::Ipv6(it) => {
            ([it.header().source_addr().into(), it.header().destination_addr().into()], it.payload())
        }
        LaxNetSlice::Arp(_) => return None,
    };
    // Read here, since the sample may end inside the transport header.
    let ports = match payload.payload {
        [a, b, c, d, ..] if !payload.fragmented => [u16::from_be_bytes([*a, *b]), u16::from_be_bytes([*c, *d])],
        _ => [0; 2],
    };
    Some((addresses, payload.ip_number.0, ports, sampled.frame_length))
}
