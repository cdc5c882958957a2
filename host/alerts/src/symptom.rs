//! The symptom that alerts report, made from their names and labels. A summary is prose, and is not read.

use std::net::IpAddr;

use linesman_core::flow_fields::{family, is_name};
use linesman_core::symptom::{Aspect, Complaint, Flow, Place, Protocol, Routing, Service, Subject, Symptom, Time};

use crate::atlas::{Atlas, host_and_port};
use crate::naming::{self, TARGETS};
use crate::question::{FEW_DEVICES, MOST_DEVICES, in_words, plain};
use crate::{Alert, Status};

const MOST_INTERFACES: usize = 32;
const MOST_UNPLACED: usize = 8;

// Labels, in lower case and in the order in which they are tried.
const INTERFACES: &str = "interface ifname ifdescr interface_name port link";
const PEERS: &str = "neighbor neighbour peer peer_address neighbor_address bgppeerremoteaddr ospfnbripaddr";
const SOURCES: &str = "source src from prober";

// Words of an alert's name.
const OF_A_LINK: &str = "interface link network port carrier";
const SLOW: &str = "slow latency delay rtt jitter utilization utilisation saturated saturation congestion";
const PARTIAL: &str = "error errors err errs crc fcs loss lossy drop drops discard discards degraded mtu";
const DOWN: &str = "down unreachable unavailable offline dead failed failure failing lost missing";
const RECURRING: &str = "flap flaps flapping flapped unstable";
const ASPECTS: [(Aspect, &str); 8] = [
    (Aspect::LargePackets, "mtu"),
    (Aspect::Switching, "stp spanning lacp lag bond trunk vlan hsrp vrrp errdisable errdisabled"),
    (Aspect::Overlay, "vxlan evpn vtep vni"),
    (Aspect::FrameErrors, "crc fcs"),
    (Aspect::Traffic, "utilization utilisation saturated saturation congestion bandwidth throughput"),
    (Aspect::Optics, "optic optics optical transceiver sfp"),
    (Aspect::Hardware, "cpu memory temperature fan power psu"),
    (Aspect::Tunnels, "mlag vpc mpls ldp tunnel ipsec pim multicast qos"),
];

/// `alerts` are in order of importance. `device_labels` are the labels that may name an alert's device.
pub(crate) fn symptom(alerts: &[Alert], device_labels: &[String], atlas: &Atlas) -> Symptom {
    let read =
        |alert: &Alert| alert.symptom.clone().unwrap_or_else(|| Reading::of(alert, device_labels, atlas).symptom());
    let each: Vec<Symptom> = alerts.iter().map(read).collect();
    let mut whole = Symptom {
        subject: common_subject(&each),
        complaint: each.iter().map(|it| it.complaint).find(|it| *it != Complaint::None).unwrap_or_default(),
        vrf: shared(each.iter().map(|it| it.vrf.clone())),
        ..Symptom::default()
    };
    if each.iter().any(|it| it.time == Time::Recurring) {
        whole.time = Time::Recurring;
    } else if alerts.iter().all(|alert| alert.status == Status::Resolved) {
        whole.time = Time::Past;
    }
    let ends = whole.places();
    for one in &each {
        let places = one.places();
        let nodes = places.iter().filter(|place| !ends.contains(place)).filter_map(Place::node);
        gather(&mut whole.devices, nodes.map(str::to_owned), MOST_DEVICES);
        gather(&mut whole.interfaces, one.interfaces.iter().cloned(), MOST_INTERFACES);
        gather(&mut whole.vlans, one.vlans.iter().copied(), MOST_INTERFACES);
        let is_session = |symptom: &Symptom| matches!(symptom.subject, Subject::Session { .. });
        let routing = (is_session(one) && !is_session(&whole)).then_some(Aspect::Routing);
        gather(&mut whole.aspects, one.aspects.iter().copied().chain(routing), usize::MAX);
        // A flow that is not followed must keep the verdict from being `healthy`.
        let left_out = one.flow().filter(|flow| Some(*flow) != whole.flow()).map(Flow::in_words);
        gather(&mut whole.unplaced, one.unplaced.iter().cloned().chain(left_out), MOST_UNPLACED);
    }
    whole
}

/// The first flow, unless the failure is wide; or else the kind that all share; or else their devices.
fn common_subject(each: &[Symptom]) -> Subject {
    let mut nodes = Vec::new();
    let places = each.iter().flat_map(Symptom::places);
    gather(&mut nodes, places.filter_map(|place| place.node().map(str::to_owned)), FEW_DEVICES + 1);
    let session = |symptom: &Symptom| match symptom.subject {
        Subject::Session { protocol, peer } => Some((protocol, peer)),
        _ => None,
    };
    match (each.iter().find_map(Symptom::flow), each.iter().map(session).collect::<Option<Vec<_>>>()) {
        (Some(flow), _) if nodes.len() <= FEW_DEVICES => Subject::Flow(flow.clone()),
        (_, Some(sessions)) => Subject::Session {
            protocol: shared(sessions.iter().map(|session| session.0)),
            peer: shared(sessions.iter().map(|session| session.1)),
        },
        _ if let Some(service @ Subject::Service { .. }) = shared(each.iter().map(|it| Some(it.subject.clone()))) => {
            service
        }
        _ if nodes.is_empty() => Subject::Audit,
        _ if each.iter().all(|symptom| symptom.subject == Subject::Interface) => Subject::Interface,
        _ => Subject::Device,
    }
}

fn shared<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)?
}

fn gather<T: PartialEq>(list: &mut Vec<T>, items: impl Iterator<Item = T>, most: usize) {
    for item in items {
        if list.len() < most && !list.contains(&item) {
            list.push(item);
        }
    }
}

/// One alert.
struct Reading<'a> {
    alert: &'a Alert,
    atlas: &'a Atlas,
    /// The words of its name, in lower case.
    name: Vec<String>,
    /// What it calls its device, whether or not the inventory has that.
    called: Option<&'a str>,
    node: Option<&'a str>,
}

impl<'a> Reading<'a> {
    fn of(alert: &'a Alert, device_labels: &[String], atlas: &'a Atlas) -> Self {
        let words = in_words(&alert.name).to_lowercase().replace("is-is", "isis");
        let name = words.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect();
        let called = naming::device_names(&alert.name, &alert.labels, device_labels, atlas).first().copied();
        Self { alert, atlas, name, called, node: alert.device.as_deref().filter(|node| atlas.row_of(node).is_some()) }
    }

    fn says(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.name.iter().any(|own| own == word))
    }

    fn labels(&self, names: &'static str) -> impl Iterator<Item = &'a str> {
        naming::values(&self.alert.labels, names)
    }

    fn symptom(&self) -> Symptom {
        let mut symptom = Symptom {
            devices: self.node.map(str::to_owned).into_iter().collect(),
            interfaces: self.interface().into_iter().collect(),
            vrf: self.labels("vrf").find(|vrf| is_name(vrf) && *vrf != "default").map(str::to_owned),
            vlans: self.labels("vlan").filter_map(|vlan| vlan.parse().ok()).collect(),
            aspects: ASPECTS.iter().filter(|(_, words)| self.says(words)).map(|(aspect, _)| *aspect).collect(),
            time: if self.says(RECURRING) { Time::Recurring } else { Time::Now },
            ..Symptom::default()
        };
        symptom.subject = if let Some(flow) = self.flow(&mut symptom) {
            Subject::Flow(flow)
        } else if let Some(service) = self.dhcp_or_dns() {
            service
        } else if let Some(session) = self.session(&mut symptom) {
            session
        } else if symptom.interfaces.is_empty() {
            Subject::Device
        } else {
            Subject::Interface
        };
        let is_of_ports = symptom.subject == Subject::Interface || self.says(OF_A_LINK);
        if is_of_ports && self.says("error errors err errs") {
            symptom.aspects.push(Aspect::FrameErrors);
        }
        let has_no_other_meaning =
            symptom.subject != Subject::Device && symptom.aspects.iter().all(|it| *it == Aspect::Routing);
        symptom.complaint = match () {
            () if self.says(SLOW) => Complaint::Slow,
            () if self.says(PARTIAL) => Complaint::Partial,
            () if self.says(DOWN) || self.says(RECURRING) || has_no_other_meaning => Complaint::Down,
            () => Complaint::None,
        };
        if symptom.places().is_empty() && symptom.unplaced.is_empty() {
            symptom.unplaced.extend(self.called.map(|name| plain(name, 80)));
        }
        symptom
    }

    fn dhcp_or_dns(&self) -> Option<Subject> {
        let service = match () {
            () if self.says("dhcp lease leases") => Service::Dhcp,
            () if self.says("dns dnsmasq resolver") => Service::Dns,
            () => return None,
        };
        let subnet = self.labels("subnet network").find_map(|subnet| subnet.parse().ok()).map(Place::Prefix);
        let name = self.labels("query domain").find(|name| linesman_core::dns_name::is_well_formed(name));
        let at = subnet.or(self.node.map(|node| Place::Node(node.to_owned())));
        Some(Subject::Service { service, at, name: name.filter(|_| service == Service::Dns).map(str::to_lowercase) })
    }

    fn interface(&self) -> Option<String> {
        // The node exporter calls an interface a device, as it does a disk.
        let by_device =
            self.labels("device").filter(|name| self.says(OF_A_LINK) && self.atlas.place(&[name]).is_none());
        let is_port_number = |name: &str| name.parse::<u16>().is_ok() && !self.says(OF_A_LINK);
        let mut names = self.labels(INTERFACES).chain(by_device).map(|name| name.replace(' ', ""));
        names.find(|name| is_name(name) && !is_port_number(name)).filter(|_| self.node.is_some())
    }

    fn session(&self, symptom: &mut Symptom) -> Option<Subject> {
        let protocol = Routing::ALL.into_iter().find(|protocol| {
            let begins = |word: &str| word.to_lowercase().replace('-', "").starts_with(protocol.as_str());
            let label_names = self.alert.labels.keys().map(String::as_str);
            self.name.iter().map(String::as_str).chain(self.labels("protocol")).chain(label_names).any(begins)
        });
        let peer = self.labels(PEERS).next();
        if protocol.is_none() && (peer.is_none() || !symptom.interfaces.is_empty()) {
            return None;
        }
        let place = peer.and_then(|peer| self.place(peer, symptom));
        gather(&mut symptom.devices, place.iter().filter_map(Place::node).map(str::to_owned), MOST_DEVICES);
        Some(Subject::Session { protocol, peer: place.as_ref().and_then(Place::address) })
    }

    fn flow(&self, symptom: &mut Symptom) -> Option<Flow> {
        let module = self.labels("module").next().unwrap_or_default().to_lowercase();
        let is_probe = naming::is_probe(&self.alert.name, &self.alert.labels);
        let (source, reporter) = (self.labels(SOURCES).next(), self.node.map(|node| Place::Node(node.to_owned())));
        if let Some(prefix @ Place::Prefix(_)) = self.labels("prefix").next().map(|it| Place::from(it.to_owned())) {
            symptom.aspects.push(Aspect::Routing);
            return Some(Flow { from: reporter, to: Some(prefix), ..Flow::default() });
        }
        // An address that is no device's can only be looked for as a destination.
        let is_stranger = |name: &&str| self.node.is_none() && host_and_port(name).0.parse::<IpAddr>().is_ok();
        let labelled = self.labels(TARGETS).next().filter(|_| is_probe || source.is_some());
        let target = labelled.or(self.called.filter(|name| is_probe || is_stranger(name)))?;
        let to = self.place(target, symptom)?;
        let is_elsewhere =
            |reporter: &Place| self.atlas.place(&[target]).is_none_or(|(node, _)| reporter.node() != Some(&node));
        let from = match source {
            Some(source) => self.place(source, symptom),
            None => reporter.filter(|reporter| labelled.is_some() && is_elsewhere(reporter)),
        };
        let from = from.filter(|from| family(Some(from), Some(&to)).is_ok());
        let (protocol, port) =
            if is_probe || labelled.is_some() { self.service(target, &module) } else { (None, None) };
        Some(Flow { from, to: Some(to), protocol, port, ..Flow::default() })
    }

    /// What a probe sent: by its target's port or scheme, its labels and its module.
    fn service(&self, target: &str, module: &str) -> (Option<Protocol>, Option<u16>) {
        let scheme = target.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        let named = self.labels("protocol").next().map(str::to_lowercase);
        let kind = scheme.or(named).unwrap_or_else(|| module.to_owned());
        let is = |word: &str| kind.starts_with(word);
        let (protocol, usual_port) = match () {
            () if is("icmp") || (kind.is_empty() && self.says("ping icmp")) => return (Some(Protocol::Icmp), None),
            () if is("dns") => (Some(if kind.contains("tcp") { Protocol::Tcp } else { Protocol::Udp }), Some(53)),
            () if is("udp") => (Some(Protocol::Udp), None),
            () if is("https") => (Some(Protocol::Tcp), Some(443)),
            () if is("http") => (Some(Protocol::Tcp), Some(80)),
            () => (is("tcp").then_some(Protocol::Tcp), None),
        };
        let port = host_and_port(target).1.or_else(|| self.labels("port").find_map(|port| port.parse().ok()));
        let port = port.filter(|port| *port != 0).or(usual_port);
        (protocol.or(port.map(|_| Protocol::Tcp)), port)
    }

    /// An address as it stands, or the device that a name means. Any other name is noted as unplaced.
    fn place(&self, value: &str, symptom: &mut Symptom) -> Option<Place> {
        let host = host_and_port(value).0;
        let address = host.parse::<IpAddr>().ok().filter(|address| !address.is_loopback());
        let place = address.map(Place::Address).or_else(|| Some(Place::Node(self.atlas.place(&[value])?.0)));
        symptom.unplaced.extend(place.is_none().then(|| plain(&host, 80)));
        place
    }
}
