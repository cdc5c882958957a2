//! A symptom in words, so that a reader can see whether the question was understood.

use crate::symptom::{Aspect, Complaint, Flow, Service, Subject, Symptom, Time};

const NAMES_SHOWN: usize = 8;

impl Flow {
    /// `TCP from 10.1.0.5 to web on port 443`.
    pub fn in_words(&self) -> String {
        let protocol = self.protocol.map_or("traffic".to_owned(), |protocol| protocol.as_str().to_uppercase());
        let mut text = if self.ipv6 { format!("IPv6 {protocol}") } else { protocol };
        text.extend(self.from.iter().map(|from| format!(" from {from}")));
        text.extend(self.to.iter().map(|to| format!(" to {to}")));
        text.extend(self.port.map(|port| format!(" on port {port}")));
        text.extend(self.size.map(|size| format!(" in packets of {size} bytes")));
        text
    }
}

impl Symptom {
    /// `TCP from 10.1.0.5 to web on port 443, reported down`.
    pub fn in_words(&self) -> String {
        let mut text = self.subject_in_words();
        text.extend(self.vrf.iter().map(|vrf| format!(" in VRF {vrf}")));
        text += match self.complaint {
            Complaint::None => "",
            Complaint::Down => ", reported down",
            Complaint::Partial => ", reported as failing in part",
            Complaint::Slow => ", reported slow",
        };
        text += match self.time {
            Time::Now => "",
            Time::Past => ", in the past",
            Time::Recurring => ", on and off",
        };
        if !self.aspects.is_empty() {
            text += &format!(", about {}", some_of(self.aspects.iter().map(|aspect| in_words(*aspect))));
        }
        text.extend(self.contrast.iter().map(|flow| format!(", while {} works", flow.in_words())));
        if !self.unplaced.is_empty() {
            text += &format!("; not recognised: {}", some_of(self.unplaced.iter().map(|word| format!("\"{word}\""))));
        }
        text
    }

    fn subject_in_words(&self) -> String {
        let vlans = self.vlans.iter().map(|vlan| format!("VLAN {vlan}"));
        let parts = some_of(self.interfaces.iter().cloned().chain(vlans));
        let devices = some_of(self.devices.iter().cloned());
        let place = match self.devices.len() {
            _ if parts.is_empty() || devices.is_empty() => parts + &devices,
            1 => format!("{parts} on {devices}"),
            // Nothing says which device has which.
            _ => format!("{devices} (with {parts} among them)"),
        };
        let with_place =
            |text: String, joint: &str| if place.is_empty() { text } else { format!("{text}{joint}{place}") };
        match &self.subject {
            Subject::Flow(flow) => with_place(flow.in_words(), ", with "),
            Subject::Session { protocol, peer } => {
                let protocol = protocol.map_or("routing".to_owned(), |protocol| protocol.to_string());
                match peer {
                    Some(peer) => with_place(format!("the {protocol} session with {peer}"), " on "),
                    None => with_place(format!("the {protocol} sessions"), " of "),
                }
            }
            Subject::Service { service, at, name } => {
                let mut text = if *service == Service::Dhcp { "DHCP" } else { "DNS" }.to_owned();
                text.extend(name.iter().map(|name| format!(" for {name}")));
                text.extend(at.iter().map(|at| format!(" at {at}")));
                with_place(text, ", with ")
            }
            Subject::Interface | Subject::Device => with_place("the state".to_owned(), " of "),
            Subject::Query => with_place("a request for facts".to_owned(), " from "),
            Subject::Audit if place.is_empty() => "a check of everything in scope".to_owned(),
            Subject::Audit => format!("a check of {place}"),
        }
    }
}

fn some_of(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<String> = names.collect();
    if names.len() > NAMES_SHOWN {
        let more = names.split_off(NAMES_SHOWN).len();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, most)) if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}

fn in_words(aspect: Aspect) -> String {
    let word = serde_json::to_value(aspect).unwrap_or_default();
    word.as_str().unwrap_or_default().replace('-', " ").replace("vrfs", "VRFs")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_symptom_reads_as_one_line() {
        for (symptom, words) in [
            (
                json!({"kind": "flow", "from": "10.1.0.5", "to": "web", "protocol": "tcp", "port": 443, "complaint": "down"}),
                "TCP from 10.1.0.5 to web on port 443, reported down",
            ),
            (
                json!({"kind": "flow", "to": "site:B", "size": 1500, "vrf": "red", "unplaced": ["erp", "77"]}),
                "traffic to site B in packets of 1500 bytes in VRF red; not recognised: \"erp\" and \"77\"",
            ),
            (
                json!({"kind": "session", "protocol": "bgp", "peer": "192.0.2.2", "devices": ["r1"], "time": "recurring"}),
                "the BGP session with 192.0.2.2 on r1, on and off",
            ),
            (
                json!({"kind": "interface", "interfaces": ["Gi0/1"], "devices": ["r1"], "aspects": ["frame-errors"]}),
                "the state of Gi0/1 on r1, about frame errors",
            ),
            (json!({"kind": "audit"}), "a check of everything in scope"),
        ] {
            assert_eq!(serde_json::from_value::<Symptom>(symptom).unwrap().in_words(), words);
        }
    }
}
