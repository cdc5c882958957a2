//! Adding and removing a static route. The configuration is read, since a routing table leaves out idle routes.

use linesman_core::change::{Kind, Radius};
use linesman_core::{Operation, Row, Value};

use super::sessions::{Support, vrf_resting_on};
use super::{Asked, Sketch, Threat, fact, impossible, is_vast, kernel, prefix_of, taking, vrf_of, word};
use crate::survey::{Obstacle, Survey};

const WAY: [&str; 3] = ["next_hop", "interface", "discard"];
const WHOLE: [&str; 4] = ["next_hop", "interface", "discard", "distance"];
const RESTORED: [&str; 5] = ["next_hop", "interface", "discard", "distance", "origin"];

pub(super) async fn sketch(survey: &mut Survey, asked: &Asked<'_>) -> Result<Sketch, Obstacle> {
    let (text, vrf, device) = (asked.word("prefix"), asked.vrf(), &asked.device.name);
    let Some(prefix) = prefix_of(&text) else { return impossible(format!("{text} is not a prefix")) };
    let read = match asked.is_kernel {
        true => asked.passing(Operation::new(kernel::ROUTES), &["prefix", "vrf"]),
        false => asked.passing(Operation::new("static_routes"), &["vrf"]),
    };
    let mut routes = survey.rows(asked.device, &read).await?;
    routes.retain(|route| word(route, "prefix") == text && vrf_of(route) == vrf);
    if let Some(other) = routes.iter().map(|route| word(route, "other")).find(|other| !other.is_empty()) {
        return impossible(format!(
            "a static route for {text} on {device} has `{other}`, which a rollback could not restore"
        ));
    }

    let adds = asked.kind == Kind::StaticRouteAdd;
    let bare = asked.passing(Kind::StaticRouteAdd.operation(), &["prefix", "vrf"]);
    let add = if adds { to_add(asked, bare, &routes)? } else { taking(bare, to_remove(asked, &routes)?, &RESTORED) };
    let others = routes.len() - usize::from(!adds);
    let mut remove = Operation { arguments: add.arguments.clone(), ..Kind::StaticRouteRemove.operation() };
    if others == 0 {
        remove = remove.with("only", true);
    }

    let value = |name: &str| add.arguments.get(name).map(Value::to_string).unwrap_or_default();
    let discards = !value("discard").is_empty();
    let any = || asked.expect(&read).with("prefix", &text).with("vrf", &vrf);
    // A kernel finds the interface for a next hop, and shows it as if it had been given.
    let is_told = |name: &&str| !(asked.is_kernel && *name == "interface" && value(name).is_empty());
    let this = || {
        WHOLE.into_iter().filter(is_told).fold(any(), |it, name| it.with(name, value(name))).with("discard", discards)
    };
    let (with, without) = (vec![this(), any().exactly(others + 1)], vec![this().exactly(0), any().exactly(others)]);

    let table = asked.passing(Operation::new("routes"), &["prefix", "vrf"]);
    let routed = asked.expect(&table).with("prefix", &text).with("vrf", &vrf).with("protocol", "static");
    let way = WAY.into_iter().find(|name| !value(name).is_empty()).unwrap_or("discard");
    let routed = routed.with(way, value(way));
    // A route with a distance may be meant to lie idle.
    let post_check = if adds { value("distance").is_empty().then_some(routed) } else { Some(routed.exactly(0)) };
    let to = if discards { "that discards".to_owned() } else { format!("by way of {}", value(way)) };
    let mut reach = match is_vast(prefix) {
        true => (Radius::Unbounded, format!("{text} holds destinations beyond counting.")),
        false => (Radius::Bounded, format!("The traffic to {text}, here and wherever static routes are passed on.")),
    };
    if !adds && !discards && others == 0 {
        match vrf_resting_on(survey, asked.router, Support::Route(prefix, &vrf)).await {
            Ok(None) => {}
            Ok(Some(_)) => {
                reach = (Radius::Unbounded, format!("It leads to every BGP neighbour that is up in the VRF {vrf}."))
            }
            Err(Obstacle::Unread(why) | Obstacle::Impossible(why)) => {
                reach.1 += &format!(" Whether BGP rests on it is not known: {why}.");
            }
            Err(halt) => return Err(halt),
        }
    }
    let (apply, undo, pre_checks, effect) =
        if adds { (add, remove, without, with) } else { (remove, add, with, without) };
    Ok(Sketch {
        apply,
        undo: Some(undo),
        afterwards: None,
        expected: format!("{device} {} a static route for {text} {to}.", if adds { "has" } else { "no longer has" }),
        reach,
        threat: (adds || !discards).then_some(Threat::Route { prefix, vrf }),
        state: routes
            .iter()
            .map(|route| fact(route, &["prefix", "vrf", "next_hop", "interface", "discard", "distance"]))
            .collect(),
        pre_checks,
        effect,
        // On a kernel, the effect is already read from the table itself.
        post_checks: post_check.filter(|_| !asked.is_kernel).into_iter().collect(),
    })
}

fn to_add(asked: &Asked<'_>, bare: Operation, routes: &[Row]) -> Result<Operation, Obstacle> {
    let [next_hop, interface, discard] = WAY.map(|name| asked.word(name));
    if (next_hop.is_empty() && interface.is_empty()) == discard.is_empty() {
        return impossible("a static route needs either discard=true, or a next_hop or interface".to_owned());
    }
    if !next_hop.is_empty() && next_hop.contains(':') != asked.word("prefix").contains(':') {
        return impossible("the next hop and the prefix are of different address families".to_owned());
    }
    if routes.iter().any(|route| asked.picks(route, &WAY)) {
        return impossible(format!("{} already has that static route", asked.device.name));
    }
    let mut add = asked.passing(bare, &WHOLE);
    // Devices do not show the usual distance.
    add.arguments.retain(|name, value| name != "distance" || *value != Value::Integer(1));
    Ok(add)
}

fn to_remove<'a>(asked: &Asked<'_>, routes: &'a [Row]) -> Result<&'a Row, Obstacle> {
    let (device, prefix) = (&asked.device.name, asked.word("prefix"));
    match routes.iter().filter(|route| asked.picks(route, &WHOLE)).collect::<Vec<_>>()[..] {
        [route] => Ok(route),
        [] if asked.is_kernel => impossible(format!(
            "{device} has no such static route for {prefix} in its kernel, unless a routing daemon holds it, where it \
             must then be removed"
        )),
        [] => impossible(format!("{device} has no such static route for {prefix} in its configuration")),
        _ => impossible(format!("{device} has several static routes for {prefix}; say which with next_hop or discard")),
    }
}
