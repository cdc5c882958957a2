//! Which labels of an alert say what it is about, as the common collectors write them.

use std::net::IpAddr;

use crate::atlas::{Atlas, host_and_port};
use crate::incoming::Labels;
use crate::question::in_words;

/// The polled device, by Grafana Alloy, Telegraf, MKTXP and the SNMP exporter.
const POLLED: &str =
    "snmp_target agent_host routerboard_name routerboard_address sysname device_name exported_instance";
/// The same by gNMIc, Telegraf and the Junos exporter, unless they are the ends of a probe.
const POLLED_OR_ENDS: &str = "target source";
/// Words of the jobs of those collectors.
const POLLING: [&str; 4] = ["snmp", "gnmi", "junos", "telemetry"];
/// Elsewhere these name a disk or an interface, so they count only if they name a device.
const POLLED_IF_KNOWN: &str = "device hostname";
/// Beside one of those, these name the collector.
const OF_THE_COLLECTOR: [&str; 4] = ["instance", "host", "hostname", "node"];
pub(crate) const TARGETS: &str = "target destination dst to";
const OF_A_PROBE: [&str; 4] = ["probe", "blackbox", "ping", "icmp"];

/// The values of these labels, in any letter case.
pub(crate) fn values<'a>(labels: &'a Labels, names: &'static str) -> impl Iterator<Item = &'a str> {
    let value =
        move |name| labels.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim());
    names.split(' ').filter_map(value).filter(|value| !value.is_empty())
}

pub(crate) fn is_probe(name: &str, labels: &Labels) -> bool {
    let is_a_probes =
        |module: &str| ["http", "tcp", "icmp", "dns"].iter().any(|kind| module.to_lowercase().starts_with(kind));
    in_words(name).to_lowercase().split(|c: char| !c.is_alphanumeric()).any(|word| OF_A_PROBE.contains(&word))
        || values(labels, "job").any(|job| job.contains("blackbox"))
        || values(labels, "module").any(is_a_probes)
}

/// What may name the device, the most telling first.
pub(crate) fn device_names<'a>(
    name: &str,
    labels: &'a Labels,
    device_labels: &[String],
    atlas: &Atlas,
) -> Vec<&'a str> {
    let is_polling = values(labels, "job").any(|job| POLLING.iter().any(|word| job.to_lowercase().contains(word)));
    let is_known = |name: &&str| atlas.place(&[name]).is_some();
    let lone_end = match values(labels, POLLED_OR_ENDS).collect::<Vec<_>>()[..] {
        [end] if !is_probe(name, labels) && (is_polling || is_known(&end)) => Some(end),
        _ => None,
    };
    let polled: Vec<&str> =
        values(labels, POLLED).chain(lone_end).chain(values(labels, POLLED_IF_KNOWN).filter(is_known)).collect();
    let is_the_collectors = |label: &&String| !polled.is_empty() && OF_THE_COLLECTOR.contains(&label.as_str());
    let labelled = device_labels.iter().filter(|label| !is_the_collectors(label)).filter_map(|label| labels.get(label));
    labelled.map(String::as_str).chain(polled.iter().copied()).collect()
}

/// Whether it is a probe of an address, which can be followed even if it is no device's.
pub(crate) fn probes_an_address(name: &str, labels: &Labels, called: Option<&str>) -> bool {
    let address = values(labels, TARGETS).next().or(called).and_then(|it| host_and_port(it).0.parse::<IpAddr>().ok());
    is_probe(name, labels) && address.is_some_and(|address| !address.is_loopback())
}
