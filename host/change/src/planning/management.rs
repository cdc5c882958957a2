//! Whether a change would cut the way by which its device is managed, as far as that device can show.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use ipnet::IpNet;
use linesman_core::change::Management;
use linesman_core::{Device, Halt, Operation, Row};
use linesman_site::Site;

use super::{is_on, prefix_of, subnet_of, vrf_of, word};
use crate::survey::{Obstacle, Survey};

/// What a change takes away or diverts.
pub(super) enum Threat {
    Interface { name: String, master: String, stacked: Vec<String> },
    Route { prefix: IpNet, vrf: String },
    Filter(IpNet),
    Session { address: String, is_internal: bool, vrf: String },
}

/// One way from the device back to where it is managed from.
pub(super) struct Way {
    source: IpNet,
    pub route: Row,
    vrf: String,
}

pub(super) async fn weigh(
    survey: &mut Survey,
    site: &Site,
    device: &Device,
    threat: Option<Threat>,
) -> Result<Management, Obstacle> {
    let Some(threat) = threat else { return Ok(Management::Clear("It takes no path away.".to_owned())) };
    let own = resolve(&device.host, site.settings_for(device).jump.is_none()).await;
    let sources = sources(site, device, own).await;
    if sources.is_empty() {
        let why = format!("The address that {} is managed from is not known; set changes.managed_from.", device.name);
        return Ok(Management::Unknown(why));
    }
    match cut(survey, device, own, &sources, &threat).await {
        Ok(Some(why)) => Ok(Management::Cut(why)),
        Ok(None) => {
            let sources: Vec<String> = sources.iter().map(place).collect();
            Ok(Management::Clear(format!("The way back to {} does not depend on it.", sources.join(" and "))))
        }
        Err(Obstacle::Unread(why) | Obstacle::Impossible(why)) => {
            Ok(Management::Unknown(format!("The management path could not be followed: {why}.")))
        }
        Err(halt) => Err(halt),
    }
}

async fn cut(
    survey: &mut Survey,
    device: &Device,
    own: Option<IpAddr>,
    sources: &[IpNet],
    threat: &Threat,
) -> Result<Option<String>, Obstacle> {
    let overlaps = |prefix: &IpNet, other: &IpNet| prefix.contains(other) || other.contains(prefix);
    if let Threat::Filter(prefix) = threat {
        let end = sources.iter().copied().chain(own.map(IpNet::from)).find(|end| overlaps(prefix, end));
        return Ok(end.map(|end| format!("{prefix} holds {}, an end of the management path.", place(&end))));
    }
    let addresses = survey.rows(device, &Operation::new("addresses")).await?;
    let dialled = addresses.iter().find(|row| own.is_some_and(|own| word(row, "address") == own.to_string()));
    if let (Threat::Interface { name, stacked, .. }, Some(dialled)) = (threat, dialled)
        && (is_on(&word(dialled, "interface"), name) || stacked.contains(&word(dialled, "interface")))
    {
        return Ok(Some(format!("{name} has the address at which Linesman reaches {}.", device.name)));
    }
    for Way { source, route, vrf } in ways(survey, device, sources, dialled.map(vrf_of)).await? {
        let hop = prefix_of(&word(&route, "next_hop"));
        let depends = match threat {
            Threat::Route { prefix, vrf: changed } => {
                let rivals =
                    prefix_of(&word(&route, "prefix")).is_none_or(|used| prefix.prefix_len() >= used.prefix_len());
                *changed == vrf
                    && ((overlaps(prefix, &source) && rivals) || hop.is_some_and(|hop| prefix.contains(&hop)))
            }
            // An internal peer's routes may name any next hop.
            Threat::Session { address, is_internal, vrf: changed } => {
                *changed == vrf
                    && word(&route, "protocol") == "bgp"
                    && (*is_internal || word(&route, "next_hop") == *address)
            }
            Threat::Interface { name, master, stacked } => {
                let neighbor = hop.unwrap_or(source).addr();
                let out = leaving_by(&route, neighbor, &addresses)?;
                let is_routed = addresses.iter().any(|row| word(row, "interface") == *name);
                is_on(&out, name)
                    || *master == out
                    || stacked.contains(&out)
                    || (!is_routed && carries(survey, device, name, out, neighbor, &vrf).await?)
            }
            Threat::Filter(_) => false,
        };
        if depends {
            return Ok(Some(format!("The way from {} back to {} depends on it.", device.name, place(&source))));
        }
    }
    Ok(None)
}

pub(super) async fn ways(
    survey: &mut Survey,
    device: &Device,
    sources: &[IpNet],
    vrf: Option<&str>,
) -> Result<Vec<Way>, Obstacle> {
    let mut ways = Vec::new();
    for &source in sources {
        let read = Operation::new("routes").with("address", source.addr().to_string());
        let mut routes = survey.rows(device, &in_vrf(read, vrf.unwrap_or("default"))).await?;
        let length = |route: &Row| {
            prefix_of(&word(route, "prefix")).filter(|it| it.contains(&source.addr())).map(|it| it.prefix_len())
        };
        routes.retain(|route| route.boolean("selected") != Some(false) && vrf.is_none_or(|vrf| vrf_of(route) == vrf));
        let is_best = |route: &&Row| {
            let rivals = routes.iter().filter(|other| vrf_of(other) == vrf_of(route));
            length(route).is_some() && length(route) == rivals.filter_map(length).max()
        };
        let before = ways.len();
        ways.extend(routes.iter().filter(is_best).map(|route| Way {
            source,
            vrf: vrf_of(route).to_owned(),
            route: route.clone(),
        }));
        if ways.len() == before {
            return Err(Obstacle::Unread(format!("{} shows no route to {}", device.name, place(&source))));
        }
    }
    Ok(ways)
}

pub(super) fn leaving_by(route: &Row, neighbor: IpAddr, addresses: &[Row]) -> Result<String, Obstacle> {
    let attached = addresses.iter().find(|row| subnet_of(row).is_some_and(|subnet| subnet.contains(&neighbor)));
    let name = route.text("interface").or_else(|| attached?.text("interface"));
    name.map(str::to_owned).ok_or_else(|| Obstacle::Unread(format!("no interface is shown towards {neighbor}")))
}

/// Whether a port with no address is the one beneath `out` that leads to the neighbour.
async fn carries(
    survey: &mut Survey,
    device: &Device,
    port: &str,
    out: String,
    neighbor: IpAddr,
    vrf: &str,
) -> Result<bool, Obstacle> {
    let mut beneath = vec![out];
    if gives(survey, device, &["arp", "mac"]).await? {
        let entries =
            survey.rows(device, &in_vrf(Operation::new("arp").with("address", neighbor.to_string()), vrf)).await?;
        let entry = entries.iter().find(|entry| word(entry, "address") == neighbor.to_string());
        let Some(mac) = entry.and_then(|entry| entry.text("mac")) else {
            return Err(Obstacle::Unread(format!("the MAC address of {neighbor} is not shown")));
        };
        let learned = survey.rows(device, &Operation::new("mac").with("mac", mac)).await?;
        beneath.extend(learned.iter().filter(|row| word(row, "mac") == mac).map(|row| word(row, "interface")));
    }
    if beneath.iter().any(|name| is_on(name, port)) {
        return Ok(true);
    }
    if !gives(survey, device, &["lag"]).await? {
        return Ok(false);
    }
    let mut members = survey.rows(device, &Operation::new("lag")).await?;
    members.retain(|member| {
        word(member, "state") == "bundled" && beneath.iter().any(|name| is_on(name, &word(member, "lag")))
    });
    Ok(matches!(&members[..], [only] if word(only, "interface") == port))
}

async fn gives(survey: &Survey, device: &Device, operations: &[&str]) -> Result<bool, Halt> {
    for operation in operations {
        if !survey.gives_rows(&device.name, operation).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn in_vrf(read: Operation, vrf: &str) -> Operation {
    if vrf == "default" { read } else { read.with("vrf", vrf) }
}

fn place(prefix: &IpNet) -> String {
    if prefix.prefix_len() == prefix.max_prefix_len() { prefix.addr().to_string() } else { prefix.to_string() }
}

/// An address for each place from which the device is managed.
pub(crate) async fn managed_from(site: &Site, device: &Device) -> Vec<IpAddr> {
    let own = resolve(&device.host, site.settings_for(device).jump.is_none()).await;
    sources(site, device, own).await.iter().filter_map(|source| source.hosts().next_back()).collect()
}

/// As the site says, or else the last jump host, or else this box.
async fn sources(site: &Site, device: &Device, own: Option<IpAddr>) -> Vec<IpNet> {
    let declared: Vec<IpNet> = site.config.changes.managed_from.iter().filter_map(|text| prefix_of(text)).collect();
    if !declared.is_empty() {
        return declared;
    }
    let source = match site.settings_for(device).jump.and_then(|name| site.config.jumps.get(&name)) {
        Some(jump) => resolve(&jump.host, true).await,
        None => own.and_then(|own| address_towards(own, device.port)),
    };
    source.map(IpNet::from).into_iter().collect()
}

/// A loopback address is a tunnel's near end, and says nothing of the path.
async fn resolve(host: &str, may_look_up: bool) -> Option<IpAddr> {
    let address = match host.parse() {
        Ok(address) => address,
        Err(_) if may_look_up => tokio::net::lookup_host((host, 0)).await.ok()?.map(|found| found.ip()).min()?,
        Err(_) => return None,
    };
    Some(address).filter(|address: &IpAddr| !address.is_loopback())
}

/// Connecting a UDP socket sends nothing, and has the kernel choose the source.
fn address_towards(device: IpAddr, port: u16) -> Option<IpAddr> {
    let any: IpAddr = if device.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0)).ok()?;
    socket.connect((device, port)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
