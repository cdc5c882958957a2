//! SNMP v2c and v3: the system, interface and LLDP tables, as the rows that a command line would give.

mod counters;
mod session;

use std::collections::BTreeMap;

use jiff::Timestamp;
use linesman_core::interface::same_interface;
use linesman_core::text::{counted, shorten};
use linesman_core::{Device, Outcome, StateKind};
use linesman_site::config::{Snmp, Sources};
use linesman_store::{Origin, Sealed, Table};

use self::counters::{Counters, Reading};
use self::session::{Cell, Column, Session};
use crate::answer::{Failure, Line, Sheet, stamp};
use crate::hub::Asked;

pub(crate) const OPERATIONS: [&str; 4] = ["facts", "interfaces", "counters", "neighbors"];
const READINGS: Table<Reading, Sealed> = Table::new("snmp-counters", 1);

const SYSTEM: &[u64] = &[1, 3, 6, 1, 2, 1, 1];
const IF_TABLE: &[u64] = &[1, 3, 6, 1, 2, 1, 2, 2, 1];
const IF_X_TABLE: &[u64] = &[1, 3, 6, 1, 2, 1, 31, 1, 1, 1];
const ETHERNET: &[u64] = &[1, 3, 6, 1, 2, 1, 10, 7, 2, 1];
const LLDP_LOCAL_PORTS: &[u64] = &[1, 0, 8802, 1, 1, 2, 1, 3, 7, 1];
const LLDP_REMOTES: &[u64] = &[1, 0, 8802, 1, 1, 2, 1, 4, 1, 1];
/// LLDP-MIB's `macAddress`, among the kinds of a port's id.
const PORT_ID_IS_MAC: i128 = 3;

pub(crate) fn agent_of<'a>(settings: &'a Sources, device: &Device) -> Option<&'a Snmp> {
    settings.snmp.iter().rfind(|agent| device.capture().is_none() && Sources::holds(&agent.devices, device))
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let (device, operation) = (asked.device()?, asked.query.name.as_deref().unwrap_or("interfaces"));
    let unlisted =
        || Failure::refused(format!("not configured for {}; add [[sources.snmp]] to site.toml", device.name));
    let agent = agent_of(asked.hub.settings(), device).ok_or_else(unlisted)?;
    if !OPERATIONS.contains(&operation) {
        return Err(Failure::refused(format!("SNMP gives only {}", OPERATIONS.join(", "))));
    }
    asked.only_arguments(&["interface"])?;
    asked.announce(&format!("To {} by SNMP:\n  {operation}\n", device.name)).await?;
    let mut tables = Tables { session: Session::open(asked, agent, device)?, asked };
    let mut sheet = asked.sheet(StateKind::Current);
    let lines = match operation {
        "facts" => vec![tables.facts().await?],
        "interfaces" => tables.interfaces().await?,
        "counters" => tables.counters(device, &mut sheet).await?,
        _ => tables.neighbors().await?,
    };
    lines.into_iter().for_each(|line| sheet.add(line));
    Ok(sheet)
}

/// By ifIndex.
pub(crate) async fn interface_names(asked: &Asked<'_>, device: &Device) -> Result<BTreeMap<u32, String>, Failure> {
    let Some(agent) = agent_of(asked.hub.settings(), device) else { return Ok(BTreeMap::new()) };
    asked.announce(&format!("To {} by SNMP:\n  the names of its interfaces\n", device.name)).await?;
    let names = Tables { session: Session::open(asked, agent, device)?, asked }.names().await?;
    Ok(names.into_iter().filter_map(|(index, name)| Some(((*index.first()?).try_into().ok()?, name))).collect())
}

struct Tables<'a> {
    session: Session<'a>,
    asked: &'a Asked<'a>,
}

impl Tables<'_> {
    async fn column(&mut self, table: &[u64], column: u64) -> Result<Column, Failure> {
        self.session.walk(&[table, &[column]].concat()).await
    }

    async fn scalar(&mut self, column: u64) -> Result<Option<Cell>, Failure> {
        Ok(self.column(SYSTEM, column).await?.into_values().next())
    }

    async fn facts(&mut self) -> Result<Line, Failure> {
        let (description, uptime, name) = (self.scalar(1).await?, self.scalar(3).await?, self.scalar(5).await?);
        let seconds = uptime.and_then(|ticks| ticks.number()).ok_or_else(|| hidden("system"))? / 100;
        let line =
            Line::new("facts").optional("hostname", name.map(|it| it.text())).field("uptime", format!("{seconds}s"));
        Ok(line.optional("description", description.map(|it| it.text())))
    }

    /// The interfaces that were asked about, by index.
    async fn names(&mut self) -> Result<BTreeMap<Vec<u64>, String>, Failure> {
        let mut names = self.column(IF_X_TABLE, 1).await?;
        if names.is_empty() {
            names = self.column(IF_TABLE, 2).await?;
        }
        if names.is_empty() {
            return Err(hidden("interface"));
        }
        Ok(names.into_iter().map(|(index, name)| (index, name.text())).filter(|(_, name)| self.wants(name)).collect())
    }

    fn wants(&self, interface: &str) -> bool {
        self.asked.query.arguments.get("interface").is_none_or(|wanted| same_interface(wanted, interface))
    }

    async fn interfaces(&mut self) -> Result<Vec<Line>, Failure> {
        let (names, alias) = (self.names().await?, self.column(IF_X_TABLE, 18).await?);
        let (mtu, mac) = (self.column(IF_TABLE, 4).await?, self.column(IF_TABLE, 6).await?);
        let (admin, oper) = (self.column(IF_TABLE, 7).await?, self.column(IF_TABLE, 8).await?);
        let state = |cell: Option<&Cell>| match cell?.number()? {
            1 => Some("up"),
            2 | 6 | 7 => Some("down"),
            _ => None,
        };
        let line = |(index, name): (&Vec<u64>, &String)| {
            Line::new("interface")
                .field("name", name)
                .derived("index", index.first().map_or(0, |index| *index as i64))
                .optional("admin", state(admin.get(index)))
                .optional("oper", state(oper.get(index)))
                .count("mtu", mtu.get(index).and_then(Cell::number))
                .optional("mac", mac.get(index).and_then(Cell::mac))
                .optional("description", alias.get(index).map(Cell::text))
        };
        Ok(names.iter().map(line).collect())
    }

    async fn counters(&mut self, device: &Device, sheet: &mut Sheet) -> Result<Vec<Line>, Failure> {
        let ticks = self.scalar(3).await?.and_then(|ticks| ticks.number()).ok_or_else(|| hidden("system"))?;
        let (mut reading, names) =
            (Reading { at: Timestamp::now(), ticks, interfaces: BTreeMap::new() }, self.names().await?);
        let breaks = self.column(IF_X_TABLE, 19).await?;
        for (name, table, column) in [
            ("rx_packets", IF_X_TABLE, 7),
            ("tx_packets", IF_X_TABLE, 11),
            ("rx_errors", IF_TABLE, 14),
            ("tx_errors", IF_TABLE, 20),
            ("rx_drops", IF_TABLE, 13),
            ("tx_drops", IF_TABLE, 19),
            ("crc_errors", ETHERNET, 3),
        ] {
            for (index, cell) in self.column(table, column).await? {
                let Some((interface, value)) = names.get(&index).zip(cell.number()) else { continue };
                let counters: &mut Counters = reading.interfaces.entry(interface.clone()).or_default();
                counters.discontinuity = breaks.get(&index).and_then(Cell::number);
                if table == IF_X_TABLE { &mut counters.wide } else { &mut counters.narrow }
                    .insert(name.to_owned(), value);
            }
        }

        let store = &self.asked.hub.store;
        let earlier = store.load(READINGS, device.node())?;
        store.seal(READINGS, device.node(), &reading, &[Origin::Anything]).await?;
        let (restarted, earlier): (Vec<_>, Vec<_>) = earlier.into_iter().partition(|it| reading.restarted_since(it));
        let note = |earlier: &Reading| format!("the agent restarted after {}, so no rise is given", stamp(earlier.at));
        sheet.notes.extend(restarted.iter().map(note));
        let mut lines = Vec::new();
        for (interface, counters) in &reading.interfaces {
            let line = Line::new("counter").field("interface", interface);
            lines.push(
                counters
                    .wide
                    .iter()
                    .chain(&counters.narrow)
                    .fold(line, |line, (name, value)| line.count(name, Some(value))),
            );
            let Some((at, before)) = earlier.first().and_then(|it| Some((it.at, it.interfaces.get(interface)?))) else {
                continue;
            };
            let line =
                Line::new("counter_rise").word("kind", "rise").field("interface", interface).field("since", stamp(at));
            lines.push(match counters.risen_since(before) {
                Some(rises) => rises.iter().fold(line, |line, (name, rise)| line.count(name, Some(rise))),
                None => line.field("unknown", "the counters were reset"),
            });
        }
        Ok(lines)
    }

    async fn neighbors(&mut self) -> Result<Vec<Line>, Failure> {
        let ports = self.column(LLDP_LOCAL_PORTS, 3).await?;
        if ports.is_empty() {
            return Err(hidden("LLDP"));
        }
        let (own_descriptions, ids) = (self.column(LLDP_LOCAL_PORTS, 4).await?, self.column(LLDP_REMOTES, 7).await?);
        let (descriptions, systems) = (self.column(LLDP_REMOTES, 8).await?, self.column(LLDP_REMOTES, 9).await?);
        let (own_kinds, kinds) = (self.column(LLDP_LOCAL_PORTS, 2).await?, self.column(LLDP_REMOTES, 6).await?);
        let name = |id: &Cell, kind: Option<&Cell>, description: Option<&Cell>| {
            let is_mac = kind.and_then(Cell::number).map_or(!id.is_text(), |kind| kind == PORT_ID_IS_MAC);
            let mac = id.mac().filter(|_| is_mac);
            mac.map_or_else(|| id.text(), |mac| description.map(Cell::text).filter(|it| !it.is_empty()).unwrap_or(mac))
        };
        let line = |(index, id): (&Vec<u64>, &Cell)| {
            // A remote's index is a time mark, our port's number, and a number of its own.
            let port = index.get(1..2)?;
            let interface = Some(name(ports.get(port)?, own_kinds.get(port), own_descriptions.get(port)))
                .filter(|name| self.wants(name))?;
            let line = Line::new("neighbor")
                .field("interface", interface)
                .optional("remote_name", systems.get(index).map(Cell::text));
            Some(
                line.field("remote_interface", name(id, kinds.get(index), descriptions.get(index)))
                    .field("protocol", "lldp"),
            )
        };
        Ok(ids.iter().filter_map(line).collect())
    }
}

fn hidden(table: &str) -> Failure {
    Failure::new(Outcome::Rejected, format!("the agent has no {table} table, or hides it from this account"))
}

/// One device stands for the rest, so that a wrong secret is not tried on them all.
pub(crate) async fn check(asked: &Asked<'_>, agent: &Snmp) -> Result<String, Failure> {
    let is_its = |device: &&Device| agent_of(asked.hub.settings(), device).is_some_and(|its| std::ptr::eq(its, agent));
    let devices: Vec<&Device> = asked.hub.site.inventory.devices().iter().filter(is_its).collect();
    let first = devices.first().ok_or_else(|| Failure::refused("it covers no device; check its `devices`"))?;
    asked.announce(&format!("To {} by SNMP:\n  its name\n", first.name)).await?;
    let name = async { Tables { session: Session::open(asked, agent, first)?, asked }.scalar(5).await }.await;
    let name = name.map_err(|it| Failure::new(it.outcome, format!("{}: {}", first.name, it.detail)))?;
    let name = name.ok_or_else(|| hidden("system"))?.text();
    Ok(format!("{} answers as {:?}; it covers {}", first.name, shorten(&name, 60), counted(devices.len(), "device")))
}
