//! NetFlow 5 and 9, and IPFIX: one exporter's stream, with its templates and what its options have said.

use std::collections::HashMap;

use netflow_parser::static_versions::v5::V5;
use netflow_parser::variable_versions::ipfix::lookup::{IANAIPFixField, IPFixField};
use netflow_parser::variable_versions::{ipfix, v9};
use netflow_parser::{FieldValue, NetflowPacket, NetflowParser, V9Field};

use super::elements::{Clocks, Elements, Moment};
use super::exporters::Decoded;
use super::record::{Dialect, Record};
use super::variable_length::{Fields, Layouts};
use crate::received::LossKind;

/// Open vSwitch announces well over a hundred.
const MOST_TEMPLATES: usize = 512;
const MOST_FIELDS: usize = 128;
const MOST_SAMPLERS: usize = 256;

pub(super) struct Stream {
    parser: NetflowParser,
    pub templates: usize,
    options: Options,
    layouts: Layouts,
}

#[derive(Default)]
struct Options {
    /// The rate of each sampler, and under `None` that of the whole exporter.
    samplers: HashMap<Option<u64>, u32>,
    booted_ms: Option<u64>,
}

/// One set of a packet.
enum Set {
    Flows(Vec<Elements>),
    Options(Vec<Elements>),
    Templates,
    NoTemplate,
}

impl Stream {
    pub fn new() -> Self {
        let parser = NetflowParser::builder().with_cache_size(MOST_TEMPLATES).with_max_field_count(MOST_FIELDS);
        let parser = parser.with_allowed_versions(&[5, 9, 10]).build().expect("the limits are valid constants");
        Self { parser, templates: 0, options: Options::default(), layouts: Layouts::default() }
    }

    /// Returns how many sequence numbers the packet used up, unless part of it could not be read.
    pub fn read(&mut self, datagram: &[u8], arrived: u32, decoded: &mut Decoded) -> Option<u32> {
        let parsed = self.parser.parse_bytes(datagram);
        let (mut numbers, mut rest) = (Some(0), datagram);
        for packet in &parsed.packets {
            let used = match packet {
                NetflowPacket::V5(packet) => Some(read_v5(packet, arrived, decoded)),
                NetflowPacket::V9(v9::V9 { header, flowsets }) => {
                    let (exported_ms, uptime_ms) = (u64::from(header.unix_secs) * 1000, Some(header.sys_up_time));
                    let sets = flowsets.iter().map(|set| set_of_v9(&set.body));
                    self.read_sets(Dialect::NetFlow9, sets, Clocks { exported_ms, uptime_ms, arrived }, decoded);
                    Some(1)
                }
                NetflowPacket::IPFix(ipfix::IPFix { header, flowsets }) => {
                    let clocks = Clocks { exported_ms: u64::from(header.export_time) * 1000, uptime_ms: None, arrived };
                    let mut message =
                        rest.split_off(..header.length.into()).and_then(|it| it.get(16..)).unwrap_or_default();
                    let sets = Vec::from_iter(flowsets.iter().map(|set| {
                        let content = message.split_off(..set.header.length.into()).and_then(|it| it.get(4..));
                        self.layouts.learn(&set.body, MOST_TEMPLATES);
                        set_of_ipfix(&set.body, self.layouts.records(set.header.header_id, content.unwrap_or_default()))
                    }));
                    // The parser stops without a word at a set that it cannot read.
                    if message.len() > 3 {
                        decoded.lose(LossKind::Malformed);
                    }
                    self.read_sets(Dialect::Ipfix, sets.into_iter(), clocks, decoded)
                }
                _ => None,
            };
            numbers = numbers.zip(used).map(|(before, used)| before + used);
        }
        if parsed.error.is_some() || parsed.packets.is_empty() {
            decoded.lose(LossKind::Malformed);
        }
        numbers.filter(|_| !decoded.losses.contains(&(LossKind::Malformed, 1)))
    }

    /// Returns the count of records, options among them, unless some had no template.
    fn read_sets(
        &mut self,
        dialect: Dialect,
        sets: impl Iterator<Item = Set>,
        clocks: Clocks,
        decoded: &mut Decoded,
    ) -> Option<u32> {
        let mut count = Some(0);
        for set in sets {
            match &set {
                Set::Flows(none) if none.is_empty() => decoded.lose(LossKind::Malformed),
                Set::Flows(flows) => {
                    let named = flows.iter().filter(|flow| flow.input != 0);
                    decoded.names.extend(named.filter_map(|flow| Some((flow.input, flow.interface_name.clone()?))));
                    decoded.records.extend(flows.iter().filter_map(|flow| self.options.record(flow, dialect, clocks)));
                }
                Set::Options(options) => options.iter().for_each(|option| self.options.learn(option, decoded)),
                Set::Templates => {
                    self.templates = self.parser.v9_template_ids().len() + self.parser.ipfix_template_ids().len();
                }
                Set::NoTemplate => {
                    decoded.lose(LossKind::NoTemplate);
                    count = None;
                }
            }
            if let (Set::Flows(records) | Set::Options(records), Some(count)) = (&set, &mut count) {
                *count += records.len() as u32;
            }
        }
        count
    }
}

impl Options {
    fn learn(&mut self, option: &Elements, decoded: &mut Decoded) {
        self.booted_ms = option.booted_ms.or(self.booted_ms);
        if let Some(rate) = option.sampling().filter(|_| self.samplers.len() < MOST_SAMPLERS) {
            self.samplers.insert(option.sampler, rate);
        }
        decoded.names.extend(option.interface_name.clone().map(|name| (option.input.max(option.output), name)));
    }

    fn record(&self, flow: &Elements, dialect: Dialect, clocks: Clocks) -> Option<Record> {
        let since_boot = flow.booted_ms.or(self.booted_ms).map(|booted| clocks.exported_ms.wrapping_sub(booted) as u32);
        let only_rate = || self.samplers.values().next().filter(|_| self.samplers.len() == 1);
        let announced = self.samplers.get(&flow.sampler).or(self.samplers.get(&None)).or_else(only_rate).copied();
        let otherwise = u32::from(flow.sampler.is_none_or(|sampler| sampler == 0));
        let clocks = Clocks { uptime_ms: clocks.uptime_ms.or(since_boot), ..clocks };
        flow.record(dialect, &clocks, flow.sampling().or(announced).unwrap_or(otherwise))
    }
}

fn read_v5(V5 { header, flowsets }: &V5, arrived: u32, decoded: &mut Decoded) -> u32 {
    let clocks = Clocks { exported_ms: 0, uptime_ms: Some(header.sys_up_time), arrived };
    decoded.records.extend(flowsets.iter().map(|flow| {
        let [first, last] = [flow.first, flow.last].map(|at| clocks.second_of(Some(Moment::UptimeMs(at))));
        Record {
            first: first.min(last),
            last,
            source: flow.src_addr.into(),
            destination: flow.dst_addr.into(),
            ports: [flow.src_port, flow.dst_port],
            protocol: flow.protocol_number,
            lane: Dialect::NetFlow5.lane(false),
            input: flow.input.into(),
            output: flow.output.into(),
            packets: flow.d_pkts.into(),
            bytes: flow.d_octets.into(),
            // The top two bits are the mode.
            sampling: (header.sampling_interval & 0x3fff).max(1).into(),
        }
    }));
    flowsets.len() as u32
}

fn of_v9(fields: &[(V9Field, FieldValue)]) -> Elements {
    Elements::of(fields.iter().map(|(field, value)| (IANAIPFixField::from(u16::from(*field)), value)))
}

fn of_v9_option(option: &v9::OptionsDataFields) -> Elements {
    let mut elements = of_v9(&option.options_fields);
    if let [v9::ScopeDataField::Interface(index)] = &option.scope_fields[..] {
        elements.input = index.iter().fold(0, |all, byte| all << 8 | u32::from(*byte));
    }
    elements
}

fn set_of_v9(body: &v9::FlowSetBody) -> Set {
    match body {
        v9::FlowSetBody::Data(data) => Set::Flows(data.fields.iter().map(|fields| of_v9(fields)).collect()),
        v9::FlowSetBody::OptionsData(data) => Set::Options(data.fields.iter().map(of_v9_option).collect()),
        v9::FlowSetBody::NoTemplate(_) => Set::NoTemplate,
        _ => Set::Templates,
    }
}

fn set_of_ipfix(body: &ipfix::FlowSetBody, own: Option<Vec<Fields>>) -> Set {
    let standard = |fields: &Fields| {
        Elements::of(fields.iter().filter_map(|(field, value)| match field {
            IPFixField::IANA(element) => Some((*element, value)),
            _ => None,
        }))
    };
    match body {
        ipfix::FlowSetBody::Data(data) => {
            Set::Flows(own.as_ref().unwrap_or(&data.fields).iter().map(standard).collect())
        }
        ipfix::FlowSetBody::OptionsData(data) => {
            Set::Options(own.as_ref().unwrap_or(&data.fields).iter().map(standard).collect())
        }
        ipfix::FlowSetBody::V9Data(data) => Set::Flows(data.fields.iter().map(|fields| of_v9(fields)).collect()),
        ipfix::FlowSetBody::V9OptionsData(data) => Set::Options(data.fields.iter().map(of_v9_option).collect()),
        ipfix::FlowSetBody::NoTemplate(_) => Set::NoTemplate,
        _ => Set::Templates,
    }
}
