//! NetFlow, IPFIX and sFlow: received into bounded files, and summed up when a query asks.

mod elements;
mod exporters;
mod filter;
mod intake;
mod netflow;
mod record;
mod seen;
mod sequence;
mod sflow;
mod top;
mod variable_length;

use std::collections::BTreeMap;

use jiff::Timestamp;
use linesman_core::interface::same_interface;
use linesman_core::text::{counted, shorten};
use linesman_core::{Network, Operation, StateKind};

pub use self::exporters::flow_records_in;
use self::filter::Filter;
pub(crate) use self::intake::start;
use self::record::{DISCARDED, Record, second};
use self::seen::Seen;
use self::top::Top;
use crate::answer::{Failure, Line, Sheet};
use crate::hub::{Asked, configured};
use crate::received::Ledger;
use crate::snmp;

pub(crate) const MENU: &str = "flows: name=seen (when traffic crossed a device, and stopped) or top (who sent most), \
                               with arguments source, destination, port, protocol, interface, direction=in|out";

/// What a query looks at. Times are seconds since 1970.
#[derive(Default)]
struct Scope {
    node: String,
    since: u32,
    until: u32,
    now: u32,
    /// When the exporter last sent anything.
    heard: u32,
    active_timeout: u32,
    filter: Filter,
    names: BTreeMap<u32, String>,
    ledger: Ledger,
}

impl Scope {
    fn line(&self, kind: &'static str, second: u32) -> Line {
        Line::new(kind).time(at(second)).word("device", &self.node).word("kind", kind)
    }

    fn interface(&self, index: u32) -> Option<String> {
        match index {
            0 => None,
            DISCARDED => Some("discarded".to_owned()),
            _ => Some(self.names.get(&index).cloned().unwrap_or_else(|| format!("ifIndex.{index}"))),
        }
    }
}

fn at(second: u32) -> Timestamp {
    Timestamp::constant(second.into(), 0)
}

/// A sum of records, scaled up by their sampling.
#[derive(Debug, Clone, Copy, Default)]
struct Volume {
    records: u64,
    /// The packets that were actually seen.
    samples: f64,
    packets: f64,
    bytes: f64,
    /// The sparsest. 0 if a rate is not known.
    sampling: u32,
}

impl Volume {
    /// Adds a part of a record.
    fn add(&mut self, record: &Record, part: f64) {
        let (samples, scale) = (record.packets as f64 * part, f64::from(record.sampling.max(1)));
        let bytes = record.bytes as f64 * part * scale;
        self.merge(&Self { records: 1, samples, packets: samples * scale, bytes, sampling: record.sampling });
    }

    fn merge(&mut self, more: &Self) {
        let known = [*self, *more].into_iter().filter(|it| it.records > 0).map(|it| it.sampling);
        self.sampling = known.max_by_key(|sampling| sampling.wrapping_sub(1)).unwrap_or_default();
        (self.records, self.samples) = (self.records + more.records, self.samples + more.samples);
        (self.packets, self.bytes) = (self.packets + more.packets, self.bytes + more.bytes);
    }

    fn written_on(&self, line: Line) -> Line {
        let line = line.count("packets", Some(self.packets.round())).count("bytes", Some(self.bytes.round()));
        let sampled = match self.sampling {
            0 => Some("unknown".to_owned()),
            1 => None,
            rate => Some(format!("1-in-{rate}")),
        };
        line.count("records", Some(self.records)).optional("sampled", sampled)
    }
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let settings = configured(asked.hub.settings().flows.as_ref(), "flows")?;
    asked.only_arguments(&Filter::ARGUMENTS)?;
    let is_top = match asked.query.name.as_deref() {
        Some("top") | None => true,
        Some("seen") => false,
        Some(other) => {
            return Err(Failure::refused(format!("there is no query {:?}; ask for seen or top", shorten(other, 40))));
        }
    };
    let (node, window) = (asked.device()?.node().to_owned(), [asked.window.since, asked.window.end()]);
    let (mut filter, mut ledger) = (Filter::of(&asked.query.arguments)?, asked.hub.flows.ledger()?);
    let mut sheet = asked.sheet(StateKind::Aggregated);
    sheet.shortfalls = ledger.shortfalls(&node, window[0], window[1]).map_err(Failure::unreachable)?;
    let mut names = ledger.interfaces.remove(&node).unwrap_or_default();
    if let Some(written) = asked.query.arguments.get("interface") {
        filter.interface = Some(index_of(asked, written, &mut names).await?);
    }
    let scope = Scope {
        since: second(window[0]),
        until: second(window[1]).max(second(window[0])),
        now: second(Timestamp::now()),
        heard: ledger.heard.get(&node).copied().map_or(0, second),
        active_timeout: settings.active_timeout.as_secs().clamp(1, 86_400) as u32,
        node,
        filter,
        names,
        ledger,
    };
    let dir = asked.hub.flows.dir.clone();
    let summed = tokio::task::spawn_blocking(move || sum_up(&dir, &scope, is_top, sheet)).await?;
    summed.map_err(|error| Failure::unclear(format!("the stored flow records cannot be read: {error}")))
}

fn sum_up(dir: &std::path::Path, scope: &Scope, is_top: bool, mut sheet: Sheet) -> std::io::Result<Sheet> {
    let (mut seen, mut top, mut all, mut unplaced) = (Seen::new(scope), Top::default(), Volume::default(), 0);
    let damaged = record::scan(dir, &scope.node, [at(scope.since), at(scope.until)], |record, arrived| {
        all.add(record, 1.0);
        let lacks = |way: Option<filter::Direction>| way.is_some_and(|way| way.interface_of(record) == 0);
        unplaced += u64::from(scope.filter.directions().all(lacks));
        if is_top { top.add(scope, record) } else { seen.add(scope, record, arrived) }
    })?;
    sheet.observed_at = Some(at(scope.since));
    if is_top {
        top.write(scope, &mut sheet)
    } else {
        seen.write(scope, &mut sheet)
    }
    let node = &scope.node;
    sheet.notes.push(format!(
        "{} of {node} were read; times are by this box's clock",
        counted(all.records as usize, "record")
    ));
    sheet.notes.extend((all.records > 0 && all.sampling != 1).then(|| {
        format!("{node} samples, so the figures are estimates, and no record does not prove that there was no traffic")
    }));
    let mut admit = |applies: bool, shortfall: String| sheet.shortfalls.extend(applies.then_some(shortfall));
    admit(
        all.records > 0 && all.sampling == 0,
        format!("{node} had not yet sent its sampling rate, so some counts are too low"),
    );
    admit(
        unplaced > 0 && unplaced == all.records,
        format!("the records of {node} name no interface there; ask without one"),
    );
    admit(damaged > 0, format!("part of {} of flow records is damaged", counted(damaged, "file")));
    Ok(sheet)
}

/// From what the exporter has said, or else from the device's command line, or else from its SNMP agent.
async fn index_of(asked: &Asked<'_>, written: &str, names: &mut BTreeMap<u32, String>) -> Result<u32, Failure> {
    let known = |names: &BTreeMap<u32, String>| {
        names.iter().find(|(_, name)| same_interface(written, name)).map(|(index, _)| *index)
    };
    let number = written.to_lowercase().trim_start_matches("ifindex.").parse().ok().filter(|index| *index > 0);
    if let Some(index) = known(names).or(number) {
        return Ok(index);
    }
    let device = asked.device()?;
    for row in asked.hub.site.inventory.rows_of(device.node()) {
        let Ok(read) = asked.reader.collect(&row.name, &Operation::new("interfaces"), asked.request).await else {
            continue;
        };
        let indexed =
            |row: &linesman_core::Row| Some((row.integer("index")?.try_into().ok()?, row.text("name")?.to_owned()));
        names.extend(read.rows.iter().filter_map(|cited| indexed(&cited.row)));
        if let Some(index) = known(names) {
            return Ok(index);
        }
    }
    names.extend(snmp::interface_names(asked, device).await.unwrap_or_default());
    known(names).ok_or_else(|| {
        Failure::refused(format!(
            "flow records number their interfaces, and neither the exporter, the command line nor SNMP gives {} an \
             ifIndex for {:?}; check the name, or give the number",
            device.node(),
            shorten(written, 60)
        ))
    })
}
