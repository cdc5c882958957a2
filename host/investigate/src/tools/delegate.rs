//! Workers: each has a clean context, one objective, and devices and tools that the host fixes.

use futures::future::try_join_all;
use linesman_core::report::Gap;
use linesman_core::text::{one_line, shorten};
use linesman_model::estimate_tokens;

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use super::{Part, Seat};
use crate::context::{facts, untrusted};
use crate::lock::lock;
use crate::planner::model;

const MOST_ROUNDS: u32 = 3;
const MOST_WORKERS: usize = 4;
const MOST_DEVICES: usize = 12;

/// What a worker's result shrinks to, step by step.
const FORMS: [&str; 3] = ["whole", "its findings", "its ids"];

pub(super) async fn delegate(call: &Call<'_>) -> Answer {
    let Call { case, seat: lead, .. } = call;
    let tasks = call.arguments.objects("tasks");
    let round = case.state().work.round.delegations as usize;
    let mut seats = Vec::new();
    for task in &tasks {
        let devices: Vec<String> =
            call.selected(&task.words("devices")?)?.iter().map(|device| device.name.clone()).collect();
        if tasks.len() > MOST_WORKERS || devices.len() > MOST_DEVICES {
            let why = format!("give at most {MOST_WORKERS} tasks, each of at most {MOST_DEVICES} devices");
            return Err(Refusal::Told("bad arguments", why));
        }
        seats.push(Seat {
            objective: task.prose("objective"),
            devices: Some(devices),
            // What a worker reads reaches the lead in the worker's words.
            sees_configuration: lead.sees_configuration,
            ..Seat::new(format!("worker-{}", round * MOST_WORKERS + seats.len() + 1), Part::Worker)
        });
    }
    if round >= MOST_ROUNDS as usize {
        return Err(Refusal::Told(
            "no rounds left",
            format!("all {MOST_ROUNDS} rounds are used; conclude with what you have"),
        ));
    }
    case.state().work.round.delegations += 1;
    let failures = try_join_all(seats.iter_mut().map(|seat| model::work(case, seat))).await?;
    let results: Vec<[String; 3]> =
        seats.iter().zip(failures).map(|(seat, failure)| forms(call, seat, failure)).collect();

    // The largest result shrinks first, until they fit together.
    let mut chosen = vec![0; results.len()];
    let size = |chosen: &[usize], worker: usize| estimate_tokens(&results[worker][chosen[worker]]);
    while (0..results.len()).map(|worker| size(&chosen, worker)).sum::<usize>() > call.room {
        let shrinkable = (0..results.len()).filter(|&worker| chosen[worker] + 1 < FORMS.len());
        let Some(worker) = shrinkable.max_by_key(|&worker| (std::cmp::Reverse(chosen[worker]), size(&chosen, worker)))
        else {
            break;
        };
        chosen[worker] += 1;
    }
    let shown: Vec<&str> = results.iter().zip(&chosen).map(|(forms, &form)| forms[form].as_str()).collect();
    let mut said = Said::from(shown.join("\n"));
    let shrunk = seats.iter().zip(&chosen).filter(|(_, form)| **form > 0);
    said.left_out =
        shrunk.map(|(seat, &form)| format!("the result of {} is shrunk to {}", seat.name, FORMS[form])).collect();
    if !said.left_out.is_empty() {
        said.text += &format!("\nFor lack of room, {}. search_evidence reads the rest.", said.left_out.join(", and "));
    }
    Ok(said)
}

pub(super) fn finish(call: &Call) -> Answer {
    lock(&call.seat.work).summary = call.arguments.prose("summary");
    Ok("Your work is handed to the lead.".to_owned().into())
}

/// A worker's result in each of [`FORMS`]. The counts are the host's, whatever the worker says.
fn forms(call: &Call, seat: &Seat, failure: Option<String>) -> [String; 3] {
    let (mut state, work) = (call.case.state(), lock(&seat.work));
    let objective = shorten(seat.objective.as_deref().unwrap_or_default(), 80);
    if let Some(why) = &failure {
        state.add_gap(Gap { summary: format!("A worker did not finish {objective:?}: {why}"), ..Gap::default() });
    }
    let findings: Vec<_> =
        state.work.findings.iter().filter(|it| it.is_verified() && work.findings.contains(&it.id)).collect();
    let checks: Vec<_> = work.evidence.iter().filter_map(|&id| state.check(id)).collect();
    let failed = checks.iter().filter(|check| !check.outcome.succeeded());
    let failed: Vec<String> =
        failed.map(|check| format!("{} {} {}", check.evidence, check.device, check.outcome)).collect();
    let mut heading = format!("{} ({}): {} verified findings", seat.name, one_line(&objective), findings.len());
    heading.extend((!failed.is_empty()).then(|| format!("; failed checks: {}", shorten(&failed.join(", "), 200))));
    heading.extend(failure.map(|why| format!("; it did not finish: {}", shorten(&why, 200))));
    let listed =
        |worded| findings.iter().map(|it| facts::finding_line(it, call.seat, worded) + "\n").collect::<String>();
    let summary = work.summary.as_deref().unwrap_or("none");
    let ids = findings.iter().map(|it| it.id.clone()).chain(checks.iter().map(|check| check.evidence.to_string()));
    [
        format!("{heading}\n{}", untrusted(&format!("{}Its summary, not verified: {summary}", listed(true)))),
        format!("{heading}\n{}", untrusted(&listed(false))),
        format!("{heading}\n{}", shorten(&ids.collect::<Vec<_>>().join(" "), 300)),
    ]
}
