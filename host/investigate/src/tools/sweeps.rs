//! The tools that run the playbooks, or a part of them.

use linesman_core::flow_fields::check_packet;
use linesman_core::{Device, Inventory};
use linesman_playbooks::SweepArguments;

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use super::verdict;
use crate::context::{facts, shares, tokens_in};
use crate::lock::lock;
use crate::planner::playbooks::{CaseBench, is_settled};
use crate::planner::{playbooks, unusual};

pub(super) async fn run_playbooks(call: &Call<'_>) -> Answer {
    let Call { case, seat, .. } = call;
    if case.state().work.round.playbooks_ran {
        return Err(Refusal::Told("repeat", "the playbooks have already run; use sweep or collect".into()));
    }
    if let Some(why) = playbooks::declined(case) {
        return Err(Refusal::Told("not understood", format!("nothing was sent. {why} Use sweep or collect")));
    }
    case.state().work.round.playbooks_ran = true;
    case.state().is_lent_to_playbooks = true;
    let planned = playbooks::plan(case).await;
    case.state().is_lent_to_playbooks = false;
    planned?;
    if is_settled(case) {
        return Ok(format!("The playbooks settled it. {}", verdict::ended(case)).into());
    }
    case.hand_over("An outside planner goes on.").await?;
    case.put_first_in_question();
    unusual::look_around(case).await;
    let read_it = case.state().playbooks_read_configuration();
    case.state().work.configuration_was_shown |= read_it && seat.sees_configuration;
    let facts = facts::news(case, seat);
    Ok(Said { text: facts.text, left_out: facts.left_out, ..Said::default() })
}

pub(super) async fn sweep(call: &Call<'_>) -> Answer {
    let Call { case, seat, arguments, .. } = call;
    let bad = |why: &str| Refusal::Told("bad arguments", why.into());
    let port =
        arguments.count("port").map(u16::try_from).transpose().map_err(|_| bad("`port` must be at most 65535"))?;
    let size =
        arguments.count("size").map(u32::try_from).transpose().map_err(|_| bad("`size` must be at most 65535"))?;
    let protocol = serde_json::from_value(arguments.text("protocol").into()).ok();
    check_packet(protocol, port, size).map_err(|why| bad(&why))?;
    let names = |devices: Vec<&Device>| devices.iter().map(|device| device.name.clone()).collect();
    let (source, destination) = (arguments.prose("source"), arguments.prose("destination"));
    let asked = SweepArguments {
        devices: names(call.selected(&arguments.words("devices")?)?),
        source,
        destination,
        protocol,
        port,
        size,
    };
    // A worker's sweep sees a network that holds only the worker's devices.
    let own = case.inventory().devices().iter().filter(|device| seat.may_ask(&device.name));
    let links =
        case.inventory().links().iter().filter(|link| seat.may_ask(&link.a.device) && seat.may_ask(&link.b.device));
    let inventory = Inventory::new(own.cloned().collect(), links.cloned().collect());
    let bench = CaseBench { case, actor: &seat.name, inventory: &inventory, replayed: None };
    let swept = linesman_playbooks::sweep(&bench, arguments.text("name"), &asked).await;
    let swept = swept.map_err(|error| Refusal::Told("bad arguments", error.to_string()))?;

    let (ids, odd) = (case.record_all(swept.observations), unusual::record(case, swept.unusual));
    lock(&seat.work).findings.extend(ids.iter().chain(&odd).cloned());
    let mut state = case.state();
    state.work.swept.extend(ids.iter().cloned());
    let findings = |ids: &[String]| Vec::from_iter(ids.iter().filter_map(|id| state.finding(id)).cloned());
    let lists = [
        ("Located", swept.locations),
        ("Unusual", findings(&odd).iter().map(|it| facts::brief_line(it, seat)).collect()),
        ("Findings", findings(&ids).iter().map(|it| facts::finding_line(it, seat, true)).collect()),
        ("Could not check", swept.gaps.iter().map(|gap| gap.summary.clone()).collect()),
        ("Examined", swept.examined),
    ];
    swept.gaps.into_iter().for_each(|gap| state.add_gap(gap));
    let mut said = Said::from(format!("The sweep recorded {} findings.", ids.len() + odd.len()));
    let rooms = shares(&lists.each_ref().map(|(_, lines)| tokens_in(lines)), call.room);
    for ((title, lines), room) in lists.iter().zip(rooms).filter(|((_, lines), _)| !lines.is_empty()) {
        said.add_lines(&format!("\n{title}:"), lines, room, "sweep fewer devices");
    }
    Ok(said)
}
