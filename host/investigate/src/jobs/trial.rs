//! The part of `model check` that times a model and tries it on each job, with synthetic cases.

use std::time::Duration;

use jiff::Timestamp;
use linesman_core::symptom::Symptom;
use linesman_core::{Device, Inventory};
use linesman_model::{ChatReply, CheckResult, CheckStatus, Model, Priority, Speed};
use linesman_site::config::Job;
use serde::Deserialize;
use tokio::time::Instant;

use super::place::{line_choice, read_choice};
use super::question::Question;
use super::{Checked, Choice, Meaning};
use crate::Harness;

/// What a model that plans reads and writes in a case, if the server keeps each prompt's start in its cache.
const PLANNING_TOKENS: (u64, u64) = (12_000, 1_500);

#[derive(Deserialize)]
struct Trials {
    devices: Vec<String>,
    question: Vec<Trial>,
    read: Vec<Trial>,
    line: Vec<Trial>,
}

#[derive(Deserialize)]
struct Trial {
    given: String,
    #[serde(default)]
    choices: Vec<String>,
    right: String,
}

/// How a model did at one job.
struct Tally {
    right: usize,
    of: usize,
    /// It gave a choice each time, right or wrong.
    is_in_form: bool,
    /// Of the first, whose prompt no cache holds.
    time: Duration,
}

impl Tally {
    fn passes(&self) -> bool {
        self.right * 4 >= self.of * 3
    }
}

/// `calls_tools` is what the earlier checks found, and `budget` the time that a case may take.
pub async fn try_jobs(
    model: &Model,
    harness: &Harness,
    (calls_tools, budget): (bool, Duration),
    mut report: impl FnMut(CheckResult),
) -> Checked {
    let mut say = |check, passed: bool, detail: String| {
        report(CheckResult { check, status: if passed { CheckStatus::Passed } else { CheckStatus::Warning }, detail });
    };
    let speed = model.measure_speed().await;
    say(
        "speed",
        speed.is_ok(),
        match &speed {
            Ok(it) => {
                format!("it reads {:.0} tokens a second, and writes {:.1}", it.prompt_per_second, it.output_per_second)
            }
            Err(error) => format!("it could not be timed: {}", error.message),
        },
    );
    let (mut jobs, mut time, mut misreads_lines) = (Vec::new(), Duration::ZERO, false);
    for (job, trials) in trials(harness) {
        let tally = run(model, &trials).await;
        let (Tally { right, of, .. }, seconds) = (&tally, tally.time.as_secs_f64());
        let so = if tally.passes() {
            format!("one takes about {seconds:.0} s")
        } else {
            "it is not given this job".to_owned()
        };
        say(job.as_str(), tally.passes(), format!("{right} of {of} right; {so}"));
        misreads_lines |= job == Job::Line && tally.is_in_form && !tally.passes();
        if tally.passes() {
            jobs.push(job);
            time += tally.time;
        }
    }
    // A read serves only to give lines to pick from.
    if !jobs.contains(&Job::Line) {
        jobs.retain(|job| *job != Job::Read);
    }
    let speed = speed.ok();
    let planning = speed.map(|speed: Speed| speed.time_for(PLANNING_TOKENS.0, PLANNING_TOKENS.1));
    let refusal = match planning {
        _ if !calls_tools => Some("it cannot call tools".to_owned()),
        _ if misreads_lines => Some("it picks the wrong lines".to_owned()),
        Some(time) if time > budget / 2 => {
            Some(format!("that would take {}, over half of budgets.case.time", in_words(time)))
        }
        _ => None,
    };
    let timed = planning.map(|time| format!(", which takes about {}", in_words(time))).unwrap_or_default();
    say(
        "plan",
        refusal.is_none(),
        match &refusal {
            Some(why) => format!("it is not given whole cases: {why}"),
            None => format!("it goes on with cases that the playbooks do not settle{timed}"),
        },
    );
    if refusal.is_none() {
        jobs.push(Job::Plan);
        time = planning.unwrap_or(time);
    }
    say(
        "case",
        !jobs.is_empty(),
        match &model.endpoint().jobs {
            Some(own) => format!(
                "`jobs` in site.toml comes before all this: {:?}",
                Vec::from_iter(own.iter().map(|it| it.as_str()))
            ),
            None if jobs.is_empty() => "it has no job, so the playbooks work alone".to_owned(),
            None => {
                format!("the first report never waits for it; a case that needs it takes about {} more", in_words(time))
            }
        },
    );
    Checked { at: Timestamp::now(), speed, jobs }
}

fn in_words(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{} s", seconds.max(1)),
        seconds => format!("{} minutes", seconds.div_ceil(60)),
    }
}

/// A prompt, and whether a choice and its reply come to the right thing.
type Task = (Choice, Box<dyn Fn(usize, &ChatReply) -> bool + Send + Sync>);

fn trials(harness: &Harness) -> [(Job, Vec<Task>); 3] {
    let trials: Trials =
        toml::from_str(include_str!("trials.toml")).expect("the trials are a constant that a test loads");
    let devices = trials.devices.iter().map(|name| Device { name: name.clone(), ..Device::default() });
    let inventory = Inventory::new(devices.collect(), Vec::new());
    let question = |it: Trial| -> Option<Task> {
        let (question, inventory) = (Question::new(harness, &it.given, &[], &inventory)?, inventory.clone());
        let right = question.readings.choices.iter().find(|(words, _)| words.contains(&it.right))?.1.clone();
        let gist = |meaning| match meaning {
            Meaning::Symptom(symptom) => Meaning::Symptom(Symptom { unplaced: Vec::new(), ..symptom }),
            plain => plain,
        };
        let choice = question.choice.clone();
        Some((choice, Box::new(move |index, reply| question.meaning(index, reply, &inventory).map(gist) == right)))
    };
    let listed = |choice, it: Trial| -> Task {
        (choice, Box::new(move |index, _| it.choices.get(index).is_some_and(|chosen| chosen.contains(&it.right))))
    };
    let read =
        |it: Trial| listed(read_choice(harness, &it.given, &Vec::from_iter(it.choices.iter().map(String::as_str))), it);
    let line = |it: Trial| listed(line_choice(harness, &it.given, &it.choices), it);
    [
        (Job::Question, trials.question.into_iter().filter_map(question).collect()),
        (Job::Read, trials.read.into_iter().map(read).collect()),
        (Job::Line, trials.line.into_iter().map(line).collect()),
    ]
}

async fn run(model: &Model, trials: &[Task]) -> Tally {
    let mut tally = Tally { right: 0, of: trials.len(), is_in_form: true, time: Duration::ZERO };
    for (choice, is_right) in trials {
        let began = Instant::now();
        let reply = model.chat(&choice.request_for(model), Priority::Person).await;
        tally.time = tally.time.max(began.elapsed());
        // A server that cannot take this prompt would make each of the others wait as long.
        let Ok(reply) = reply else { return Tally { is_in_form: false, ..tally } };
        let chosen = choice.chosen(&reply);
        tally.is_in_form &= chosen.is_some();
        tally.right += usize::from(chosen.is_some_and(|index| is_right(index, &reply)));
    }
    tally
}

#[test]
fn every_trial_can_be_put_to_a_model() {
    assert_eq!(trials(&Harness::default()).map(|(_, tasks)| tasks.len()), [5, 4, 4]);
}
