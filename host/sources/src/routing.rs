//! Which source answers which question, and why.

use linesman_core::source::DEVICE;
use linesman_core::{Device, Query, Route, Topic};
use linesman_site::config::Sources;

use crate::hub::Hub;
use crate::{flows, intent, knowledge, metrics, snmp};

impl Hub {
    pub fn routes(&self, query: &Query) -> Vec<Route> {
        let route = |source: &str, why: String| Route { source: source.to_owned(), why };
        let (topic, device) = (query.about, query.device.as_deref().and_then(|name| self.device(name)));
        let authority = self.settings().authority.iter().rfind(|entry| {
            let holds = |device| Sources::holds(&entry.devices, device);
            entry.about == topic && device.map_or(entry.devices.is_empty(), holds) && can_answer(&entry.source, query)
        });
        match (query.source.as_deref().map(str::to_lowercase), authority) {
            (Some(chosen), Some(entry)) if chosen != entry.source => {
                return vec![route(&chosen, format!("it was named, though the site's authority is {}", entry.source))];
            }
            // Another source's answer would pass for the authority's, so there is no falling back.
            (_, Some(entry)) => return vec![route(&entry.source, format!("it is the site's authority for {topic}"))],
            (Some(chosen), None) => return vec![route(&chosen, "it was named".to_owned())],
            (None, None) => {}
        }
        let known = Sources::of_topic(topic);
        let usable = known.iter().filter(|source| can_answer(source, query) && self.covers(source, device, query));
        let why = |(index, source): (usize, &&str)| match (topic, *source, index) {
            (Topic::Now, DEVICE, _) => "only the device knows what is true now",
            (Topic::Now, ..) => "it is the fallback for SSH",
            (Topic::Logs, DEVICE, 0) => "the site receives no syslog, so its own buffer is read",
            (Topic::Logs, DEVICE, _) => "syslog gave no answer, so its own buffer is read",
            (_, _, 1..) => "the source before it gave no answer",
            (Topic::Logs, ..) => "it holds what happened",
            (Topic::Metrics, ..) => "it holds how much",
            (Topic::Intent, ..) => "it holds what should be",
            (Topic::Changes, ..) => "it holds earlier configurations",
            (Topic::Knowledge, ..) => "it holds the site's runbooks, notes and past cases",
            (Topic::Traps, ..) => "it holds what the device announced",
            (Topic::Flows, ..) => "it holds which traffic crossed the device",
            (Topic::Tool, ..) => "the site lists the tool",
        };
        let routes: Vec<Route> = usable.enumerate().map(|it| route(it.1, why(it).to_owned())).collect();
        if !routes.is_empty() {
            return routes;
        }
        // It records why it cannot answer, so that the lack is a gap.
        let able = || known.iter().filter(|source| can_answer(source, query));
        let first = able().find(|source| self.settings().is_configured(source)).or(able().next()).unwrap_or(&known[0]);
        vec![route(first, format!("it is the usual source of {topic}"))]
    }

    pub fn has(&self, topic: Topic, device: Option<&Device>) -> bool {
        let query = Query::new(topic, None);
        let others = Sources::of_topic(topic).iter().filter(|source| **source != DEVICE);
        others.into_iter().any(|source| can_answer(source, &query) && self.covers(source, device, &query))
    }

    fn covers(&self, source: &str, device: Option<&Device>, query: &Query) -> bool {
        let settings = self.settings();
        match (source, device) {
            ("knowledge", _) => settings.is_configured(source) || knowledge::has_past_cases(&self.store),
            ("snmp", Some(device)) => snmp::agent_of(settings, device).is_some(),
            ("traps", Some(device)) => settings.traps.is_some() && self.traps.inbox.has_heard(device.node()),
            ("flows", Some(device)) => settings.flows.is_some() && self.flows.has_heard(device.node()),
            ("snapshots", Some(device)) => !self.snapshot_rows(device).is_empty(),
            ("files", _) if intent::wants_configuration(query) => settings.intent.configurations.is_some(),
            ("files", Some(device)) => intent::files_list(self, device),
            ("files", None) => !settings.intent.files.is_empty(),
            _ => settings.is_configured(source),
        }
    }

    pub fn menu(&self) -> Vec<String> {
        let settings = self.settings();
        let mut lines = Vec::new();
        let mut offer = |has: bool, line: &str| lines.extend(has.then(|| line.to_owned()));
        offer(self.has(Topic::Logs, None), "logs: syslog");
        offer(self.has(Topic::Traps, None), "traps: links, BGP sessions and restarts");
        offer(self.has(Topic::Flows, None), flows::MENU);
        offer(self.has(Topic::Intent, None), "intent: each interface's state, MTU, VLAN and cable");
        offer(
            settings.intent.configurations.is_some() || settings.intent.git.is_some(),
            "intent: name=configuration or drift",
        );
        offer(self.has(Topic::Changes, None), "changes: configuration and key state");
        offer(self.has(Topic::Knowledge, None), "knowledge: runbooks, notes and past cases");
        offer(self.has(Topic::Now, None), "now, with source=snmp: facts, interfaces, counters, neighbors");
        for (server, settings) in &settings.mcp {
            lines.extend(settings.tools.iter().map(|(name, tool)| format!("tool {server}.{name}: {}", tool.about)));
        }
        lines.extend(settings.prometheus.iter().flat_map(metrics::menu));
        lines
    }
}

/// Whether a source knows this sort of question at all.
fn can_answer(source: &str, query: &Query) -> bool {
    match (source, query.about) {
        ("snmp", _) => query.name.as_deref().is_none_or(|name| snmp::OPERATIONS.contains(&name)),
        ("netbox", _) => !intent::wants_configuration(query),
        ("git", Topic::Intent) => intent::wants_configuration(query),
        _ => true,
    }
}
