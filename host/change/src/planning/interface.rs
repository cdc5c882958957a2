//! Changes to one interface.

use linesman_core::change::{Kind, Radius};
use linesman_core::interface::abbreviates;
use linesman_core::text::one_line;
use linesman_core::{Operation, Row};

use super::kernel::{self, LEAST_IPV6_MTU};
use super::sessions::{Support, vrf_resting_on};
use super::{Asked, Sketch, Threat, fact, impossible, word};
use crate::survey::{Obstacle, Survey};

pub(super) async fn sketch(survey: &mut Survey, asked: &Asked<'_>) -> Result<Sketch, Obstacle> {
    let (typed, device, kind) = (asked.word("interface"), &asked.device.name, asked.kind);
    let read = |name: &str| Operation::new("interfaces").with("interface", name);
    let rows = survey.rows(asked.device, &read(&typed)).await?;
    let named = |name: &str| rows.iter().find(|row| word(row, "name") == name);
    let Some(row) = named(&typed).or_else(|| rows.iter().find(|row| abbreviates(&typed, &word(row, "name")))) else {
        return impossible(format!("{device} has no interface {typed}"));
    };
    // A unit is down for as long as its port is shut.
    let port = word(row, "name").split_once('.').and_then(|(port, _)| named(port));
    let row = port.filter(|port| kind == Kind::InterfaceEnable && word(port, "admin") == "down").unwrap_or(row);

    let name = word(row, "name");
    let (attribute, wanted) = match kind {
        Kind::InterfaceEnable => ("admin", "up".to_owned()),
        Kind::InterfaceDisable => ("admin", "down".to_owned()),
        Kind::InterfaceMtu => ("mtu", asked.word("mtu")),
        _ => ("description", asked.word("description")),
    };
    let present = word(row, attribute);
    if present == wanted {
        return impossible(format!("{name} on {device} already has {attribute}={wanted}"));
    }
    if present.is_empty() && kind != Kind::InterfaceDescription {
        return impossible(format!(
            "{device} shows no {attribute} for {name}, so the change could not be checked or undone"
        ));
    }
    let on = |kind: Kind| kind.operation().with("interface", name.as_str());
    let described = |text: &str| if text.is_empty() { on(kind) } else { on(kind).with("description", text) };
    let (apply, undo) = match kind {
        Kind::InterfaceEnable => (on(kind), on(Kind::InterfaceDisable)),
        Kind::InterfaceDisable => (on(kind), on(Kind::InterfaceEnable)),
        Kind::InterfaceMtu => (asked.passing(on(kind), &["mtu"]), super::taking(on(kind), row, &["mtu"])),
        _ => (described(&wanted), described(&present)),
    };
    let is_up = word(row, "oper") == "up";
    let about = || asked.expect(&read(&name)).with("name", &name);
    let must_be_up = kind == Kind::InterfaceEnable || (kind == Kind::InterfaceMtu && is_up);
    let interrupts = is_up && matches!(kind, Kind::InterfaceDisable | Kind::InterfaceMtu);
    let mut reach = reach(kind, row);
    if kind == Kind::InterfaceDisable && is_up && reach.0 == Radius::Bounded {
        match vrf_resting_on(survey, asked.router, Support::Interface(&name)).await {
            Ok(None) => {}
            Ok(Some(vrf)) => {
                reach = (Radius::Unbounded, format!("{name} carries every BGP session that is up in the VRF {vrf}."));
            }
            Err(Obstacle::Unread(why) | Obstacle::Impossible(why)) => {
                reach.1 += &format!(" Whether BGP rests on it is not known: {why}.");
            }
            Err(halt) => return Err(halt),
        }
    }
    let (mut stacked, mut losses) = (Vec::new(), Vec::new());
    if asked.is_kernel && matches!(kind, Kind::InterfaceDisable | Kind::InterfaceMtu) {
        stacked = kernel::stacked_on(survey, asked, &name).await?;
        let ends_ipv6 = wanted.parse().is_ok_and(|mtu: i64| mtu < LEAST_IPV6_MTU);
        if kind == Kind::InterfaceDisable || ends_ipv6 {
            for interface in stacked.iter().chain([&name]) {
                losses.extend(kernel::lost_with(survey, asked, interface).await?);
            }
            losses.retain(|loss| kind == Kind::InterfaceDisable || loss.is_ipv6);
        }
    }
    if !losses.is_empty() {
        let names = Vec::from_iter(losses.iter().map(|loss| loss.name.as_str()));
        reach.1 += &format!(" The kernel may delete {}, which no undo brings back.", names.join(" and "));
    }
    let still_there = losses.into_iter().map(|loss| loss.is_there);
    Ok(Sketch {
        apply,
        undo: Some(undo),
        afterwards: None,
        expected: match kind {
            Kind::InterfaceEnable => format!("{name} is enabled, and its link comes up."),
            Kind::InterfaceDisable => format!("{name} is shut down."),
            Kind::InterfaceMtu => format!("{name} has the MTU {wanted} in place of {present}."),
            _ if wanted.is_empty() => format!("{name} has no description."),
            _ => format!("{name} has the description \"{wanted}\"."),
        },
        reach,
        threat: interrupts.then(|| Threat::Interface { name: name.clone(), master: word(row, "master"), stacked }),
        state: vec![fact(row, &["name", "admin", "oper", "mtu", "description", "vrf", "master"])],
        pre_checks: [about().with(attribute, present)].into_iter().chain(still_there).collect(),
        effect: vec![about().with(attribute, wanted)],
        post_checks: must_be_up.then(|| about().with("oper", "up")).into_iter().collect(),
    })
}

fn reach(kind: Kind, row: &Row) -> (Radius, String) {
    let name = word(row, "name");
    let label = row.text("description").map(|text| format!(" ({})", one_line(text))).unwrap_or_default();
    match kind {
        Kind::InterfaceDescription => (Radius::None, "It affects no traffic.".to_owned()),
        Kind::InterfaceDisable if word(row, "type") == "loopback" => {
            (Radius::Unbounded, format!("{name} is a loopback, on which any session or router id may rest."))
        }
        _ => (Radius::Bounded, format!("The traffic on {name}{label}.")),
    }
}
