//! Adding and removing one entry of a prefix list.

use ipnet::IpNet;
use linesman_core::change::{Kind, Radius};
use linesman_core::{Operation, Row, Value};

use super::{Asked, Sketch, Threat, bgp, fact, impossible, is_vast, prefix_of, taking, word};
use crate::survey::{Obstacle, Survey};

const ENTRY: [&str; 5] = ["sequence", "action", "prefix", "ge", "le"];

pub(super) async fn sketch(survey: &mut Survey, asked: &Asked<'_>) -> Result<Sketch, Obstacle> {
    let (name, device) = (asked.word("name"), &asked.device.name);
    let read = asked.passing(Operation::new("prefix_lists"), &["name"]);
    let mut entries = survey.rows(asked.device, &read).await?;
    entries.retain(|entry| word(entry, "name") == name);

    let adds = asked.kind == Kind::PrefixListAdd;
    let bare = asked.passing(Kind::PrefixListAdd.operation(), &["name"]);
    let add = if adds { to_add(asked, bare, &entries)? } else { taking(bare, to_remove(asked, &entries)?, &ENTRY) };
    let remove = Operation { arguments: add.arguments.clone(), ..Kind::PrefixListRemove.operation() };
    let value = |name: &str| add.arguments.get(name).map(Value::to_string).unwrap_or_default();
    let Some(prefix) = prefix_of(&value("prefix")) else { return impossible("the entry has no prefix".to_owned()) };

    let others = entries.len() - usize::from(!adds);
    let any = || asked.expect(&read).with("name", &name);
    let this = || ENTRY.iter().fold(any(), |it, name| it.with(name, value(name)));
    let (with, without) = (vec![this(), any().exactly(others + 1)], vec![this().exactly(0), any().exactly(others)]);
    let mut state: Vec<String> =
        entries.iter().map(|it| fact(it, &["name", "sequence", "action", "prefix", "ge", "le"])).collect();

    let (mut afterwards, mut post_checks) = (None, Vec::new());
    if !asked.word("neighbor").is_empty() {
        let peer = bgp::Peer::read(survey, asked).await?;
        state.push(peer.fact());
        if peer.is_established() {
            afterwards = Some(asked.passing(Kind::NeighborSoftReset.operation(), &["neighbor", "vrf"]));
            post_checks.push(peer.expect(asked).with("state", "established"));
        }
    }

    // Lists of both families may share a name.
    let alike = entries.iter().filter(|entry| same_family(entry, prefix)).count() - usize::from(!adds);
    let reach = if alike == 0 {
        (
            Radius::Unbounded,
            format!(
                "It would {} the list {name}, which decides on every route.",
                if adds { "create" } else { "empty" }
            ),
        )
    } else if is_vast(prefix) {
        (Radius::Unbounded, format!("An entry for {prefix} decides on destinations beyond counting."))
    } else {
        (Radius::Bounded, format!("The routes within {prefix}, wherever {device} uses the list {name}."))
    };
    let shown = ENTRY[1..].iter().filter(|name| !value(name).is_empty()).map(|name| match *name {
        "ge" | "le" => format!("{name} {}", value(name)),
        _ => value(name),
    });
    let shown = shown.collect::<Vec<_>>().join(" ");
    let (apply, undo, pre_checks, effect) =
        if adds { (add, remove, without, with) } else { (remove, add, with, without) };
    Ok(Sketch {
        apply,
        undo: Some(undo),
        afterwards,
        expected: format!("The prefix list {name} {} the entry `{shown}`.", if adds { "has" } else { "no longer has" }),
        reach,
        // Whether an entry lets a route through depends on the policy that uses the list, so any entry counts.
        threat: Some(Threat::Filter(prefix)),
        state,
        pre_checks,
        effect,
        post_checks,
    })
}

fn same_family(entry: &Row, prefix: IpNet) -> bool {
    word(entry, "prefix").contains(':') == prefix.addr().is_ipv6()
}

fn to_add(asked: &Asked<'_>, bare: Operation, entries: &[Row]) -> Result<Operation, Obstacle> {
    let (name, sequence) = (asked.word("name"), asked.word("sequence"));
    let Some(prefix) = prefix_of(&asked.word("prefix")) else {
        return impossible("the entry has no prefix".to_owned());
    };
    let [ge, le] = ["ge", "le"].map(|name| asked.word(name).parse::<u8>().ok());
    let lengths: Vec<u8> =
        [Some(prefix.prefix_len()), ge, le, Some(prefix.max_prefix_len())].into_iter().flatten().collect();
    if !lengths.is_sorted() || lengths[1..lengths.len() - 1].contains(&prefix.prefix_len()) {
        return impossible(format!("for {prefix}, ge and le must be above {} and in order", prefix.prefix_len()));
    }
    for entry in entries.iter().filter(|entry| same_family(entry, prefix)) {
        if ENTRY[1..].iter().all(|name| word(entry, name) == asked.word(name)) {
            return impossible(format!("the list {name} already has that entry"));
        }
        match word(entry, "sequence") {
            taken if taken.is_empty() => {}
            _ if sequence.is_empty() => {
                return impossible(format!("the entries of {name} are in order; give a sequence"));
            }
            // A device would replace the entry.
            taken if taken == sequence => {
                return impossible(format!("the list {name} already has an entry {sequence}"));
            }
            _ => {}
        }
    }
    Ok(asked.passing(bare, &ENTRY))
}

fn to_remove<'a>(asked: &Asked<'_>, entries: &'a [Row]) -> Result<&'a Row, Obstacle> {
    let (device, name) = (&asked.device.name, asked.word("name"));
    if asked.word("sequence").is_empty() && asked.word("prefix").is_empty() {
        return impossible("say which entry, with sequence or prefix".to_owned());
    }
    match entries.iter().filter(|entry| asked.picks(entry, &ENTRY)).collect::<Vec<_>>()[..] {
        [entry] => Ok(entry),
        [] if entries.is_empty() => impossible(format!("{device} has no prefix list {name}")),
        [] => impossible(format!("the list {name} on {device} has no such entry")),
        _ => impossible(format!("several entries of {name} fit; give both sequence and prefix")),
    }
}
