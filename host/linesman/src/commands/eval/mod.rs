//! `linesman eval`, and `lab record`, which is a live evaluation that keeps what the devices said.

#[cfg(feature = "lab")]
pub mod generated;
mod questions;
#[cfg(feature = "lab")]
mod state;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use clap::{Args, ValueEnum};
use futures::{StreamExt, stream};
use linesman_core::text::{counted, one_line};
use linesman_lab::eval::{Evaluator, Job, JobScore, Trial};
use linesman_lab::score::trajectory::Spent;
use linesman_lab::score::{Measure, Score, Summary, page};
use linesman_lab::{LabError, Scenario, saved, simulated};
use linesman_model::Role;
use linesman_site::Config;
use serde_json::json;

use crate::context::{Context, interrupted};
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, json_line, paint, table};

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    passes: Passes,
    /// Score the site's model in a plain loop: one tool that runs anything, and no verifier
    #[arg(long, conflicts_with_all = ["playbooks", "keep"])]
    baseline: bool,
    /// Score the playbooks, even if the site has a model
    #[arg(long)]
    playbooks: bool,
    /// Who plans on a site with a model [default: model on scenarios, both on generated networks]
    #[arg(long, conflicts_with_all = ["baseline", "playbooks", "role"])]
    planner: Option<PlannerChoice>,
    /// In place of the scenarios, score how the labelled questions in this file are understood
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "role", "live", "scenario", "html", "keep"])]
    questions: Option<PathBuf>,
    /// Score the site's model in a smaller role, in place of the planner
    #[arg(long, conflicts_with_all = ["baseline", "playbooks", "html", "keep"])]
    role: Option<JobName>,
    #[cfg(feature = "lab")]
    #[command(flatten)]
    generated: generated::Generated,
    #[command(flatten)]
    results: Results,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum PlannerChoice {
    Playbooks,
    Model,
    /// The playbooks, and then the model if they do not settle it, as in any case
    Both,
}

#[derive(Clone, Copy, ValueEnum)]
enum JobName {
    /// Examines the faulty node for a lead
    Worker,
    /// Says whether a reply is a rejection
    Classifier,
    /// Picks the passages that stand for a long reply
    #[value(alias = "anchor-picker", alias = "anchor")]
    Anchors,
}

/// The options that `eval` and `harness` share.
#[derive(Args)]
pub struct Passes {
    /// Start real routers for each scenario, in place of its recording
    #[arg(long)]
    live: bool,
    /// Run each scenario this many times; live, each time on new seeds
    #[arg(long, default_value = "1", value_name = "N")]
    repeat: NonZeroU32,
    #[command(flatten)]
    pub runs: Runs,
}

/// The options that `lab record` has too.
#[derive(Args)]
pub struct Runs {
    /// Only these scenarios: names or globs, joined by commas
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    scenario: Vec<String>,
    /// The seed of the first live lab or simulation; each further one takes the next [default: a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many scenarios to run at a time
    #[arg(long, default_value = "6", value_name = "N")]
    jobs: NonZeroUsize,
    /// Print JSON, with the summary on the last line
    #[arg(long)]
    pub json: bool,
}

/// What to keep of the runs.
#[derive(Args)]
pub struct Results {
    /// Write the results as a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Keep each run's site in this new folder, to read its case, trace and evidence
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

impl Eval {
    pub async fn run(self, context: &Context) -> Exit {
        let Self { passes, results, .. } = &self;
        let mut settings = match context.site_dir() != Path::new(".") || context.optional_site_dir().is_some() {
            true => Config::load(context.site_dir())?,
            false => Config::default(),
        };
        if self.playbooks || self.planner == Some(PlannerChoice::Playbooks) {
            let Config { budgets, investigation, policy, .. } = settings;
            settings = Config { budgets, investigation, policy, ..Config::default() };
        }
        let simulated = if self.baseline || self.role.is_some() { &[] } else { simulated::scenarios() };
        let mut trials = passes.trials_with(simulated, context)?;
        let mut evaluator = Evaluator::new(settings, context.platforms()?)?;
        if self.planner == Some(PlannerChoice::Model) && evaluator.models().for_role(Role::Planner).is_empty() {
            return Err(usage("--planner model needs a site whose site.toml has a [model]"));
        }
        #[cfg(feature = "lab")]
        let is_generated = self.generated.count.is_some() || self.generated.replay.is_some();
        #[cfg(not(feature = "lab"))]
        let is_generated = false;
        if self.planner.map_or(is_generated, |choice| choice == PlannerChoice::Both) {
            evaluator.planner = None;
        }
        if let Some(file) = &self.questions {
            return questions::score(file, &evaluator, passes.runs.json).await;
        }
        results.prepare(&mut evaluator)?;
        #[cfg(feature = "lab")]
        if let Some(count) = self.generated.count {
            return self.generated.score(count, &evaluator, &passes.runs, results).await;
        }
        #[cfg(feature = "lab")]
        if let Some(folder) = &self.generated.replay {
            return generated::replay(folder, &evaluator, &passes.runs, results).await;
        }
        if let Some(role) = self.role {
            let job = match role {
                JobName::Worker => Job::Worker,
                JobName::Classifier if passes.live => {
                    return Err(usage("a classifier is scored on recordings; leave out --live"));
                }
                JobName::Classifier => Job::Classifier,
                JobName::Anchors => Job::Anchors,
            };
            return passes.runs.score_job(&evaluator, job, trials).await;
        }
        if !self.baseline {
            return passes.runs.score(results, trials, async |trial| evaluator.planner(trial).await).await;
        }
        if evaluator.models().for_role(Role::Planner).is_empty() {
            return Err(usage("--baseline scores a model; name a site whose site.toml has a [model]"));
        }
        // It would send a real network's replies to the model whole, past the site's model policy.
        trials.retain(|trial| trial.scenario.saved.is_none());
        passes.runs.score(results, trials, async |trial| evaluator.baseline(trial).await).await
    }
}

impl Passes {
    /// The lab's scenarios, and those that the site saved.
    pub fn trials(&self, context: &Context) -> Result<Vec<Trial>> {
        self.trials_with(&[], context)
    }

    fn trials_with(&self, simulated: &'static [Scenario], context: &Context) -> Result<Vec<Trial>> {
        let saved = context.optional_site_dir().map(saved::scenarios).transpose()?;
        let others = saved.into_iter().flatten().chain(simulated).collect();
        let trials = self.runs.trials(others, self.live || self.runs.seed.is_some(), self.repeat.get())?;
        if self.runs.seed.is_some() && !self.live && trials.iter().any(|trial| !trial.scenario.simulated) {
            return Err(usage("a recording has the seed that it was made with; --seed needs --live"));
        }
        Ok(trials)
    }
}

impl Results {
    /// A place that cannot be written is better found out now than after an hour of runs.
    fn prepare(&self, evaluator: &mut Evaluator) -> Result<()> {
        if let Some(keep) = self.keep.as_ref().filter(|dir| dir.read_dir().is_ok_and(|mut it| it.next().is_some())) {
            return Err(usage(format!("--keep needs a new or empty folder, and {} holds files", keep.display())));
        }
        let open = |path: &PathBuf| std::fs::File::options().create(true).append(true).open(path).map(drop);
        if let Some((path, Err(error))) = self.html.as_ref().map(|path| (path, open(path))) {
            return Err(usage(format!("cannot write {}: {error}", path.display())));
        }
        evaluator.keep.clone_from(&self.keep);
        Ok(())
    }
}

impl Runs {
    #[cfg(feature = "lab")]
    pub async fn record(&self, context: &Context, results: &Results, folder: &Path) -> Exit {
        let mut evaluator = Evaluator::new(Config::default(), context.platforms()?)?;
        results.prepare(&mut evaluator)?;
        let record = async |trial| {
            let (score, recording) = evaluator.record(trial).await?;
            recording.save(folder).map(|()| score)
        };
        self.score(results, self.trials(Vec::new(), true, 1)?, record).await
    }

    /// No scenario is left out.
    pub fn is_whole(&self) -> bool {
        self.scenario.is_empty()
    }

    fn first_seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| fastrand::u64(1000..1_000_000))
    }

    fn trials(&self, saved: Vec<&'static Scenario>, live: bool, repeats: u32) -> Result<Vec<Trial>> {
        let scenarios = Scenario::matching(&self.scenario, saved)?;
        let first = live.then(|| self.first_seed());
        let runs = (1..=repeats).flat_map(|repeat| scenarios.iter().map(move |scenario| (repeat, *scenario)));
        let trial =
            |(index, (repeat, scenario))| Trial { scenario, seed: first.map(|it| it.wrapping_add(index)), repeat };
        Ok((0..).zip(runs).map(trial).collect())
    }

    async fn score(
        &self,
        results: &Results,
        trials: Vec<Trial>,
        run: impl AsyncFn(Trial) -> Result<Score, LabError>,
    ) -> Exit {
        let live = trials.iter().any(|trial| trial.seed.is_some() && !trial.scenario.simulated);
        let show = |it: &Score| if self.json { json_line(it) } else { say!("{:<35} {}", it.scenario, describe(it)) };
        let (mut scores, errors) = self.each(trials, run, show).await?;
        let summary = Summary::of(&scores, errors, live);
        if let Some(path) = &results.html {
            // The page has one set of figures, and shows the runs that they sum.
            let simulated = summary.simulated.as_deref().filter(|_| scores.iter().all(|score| score.simulated));
            scores.retain(|score| score.simulated == simulated.is_some());
            std::fs::write(path, page(simulated.unwrap_or(&summary), &scores)?)
                .with_context(|| format!("cannot write {}", path.display()))?;
            note!("wrote {}", path.display());
        }
        if self.json {
            json_line(&summary)?
        } else {
            print_summary(&summary)?
        }
        done_if(errors == 0)
    }

    async fn score_job(&self, evaluator: &Evaluator, job: Job, mut trials: Vec<Trial>) -> Exit {
        let model = evaluator.model_for(job)?.name();
        trials.retain(|Trial { scenario, .. }| {
            job == Job::Classifier || (!scenario.hard && !scenario.kinds().is_empty())
        });
        if trials.is_empty() {
            return Err(usage("this role is scored on scenarios with a single fault, and --scenario names none"));
        }
        let show = |score: &JobScore| {
            let tallies = Vec::from_iter(score.tallies.iter().map(|it| format!("{} {}/{}", it.name, it.count, it.of)));
            if self.json { json_line(score) } else { say!("{:<35} {}", score.scenario, tallies.join(", ")) }
        };
        let (scores, errors) = self.each(trials, async |trial| evaluator.job(job, trial).await, show).await?;
        let (measures, spent) = (JobScore::measures(&scores), scores.iter().map(|it| it.spent).sum::<Spent>());
        if self.json {
            json_line(&json!({"role": job, "model": model, "errors": errors, "measures": measures, "spent": spent}))?;
        } else {
            print_measures(&measures)?;
            say!("{}: {spent}", one_line(model))?;
        }
        done_if(errors == 0)
    }

    /// Shows each result as it comes. Returns the results, and how many runs gave none.
    pub async fn each<T>(
        &self,
        trials: Vec<Trial>,
        run: impl AsyncFn(Trial) -> Result<T, LabError>,
        show: impl Fn(&T) -> Result<()>,
    ) -> Result<(Vec<T>, usize)> {
        let seed = trials.first().and_then(|trial| trial.seed);
        let has = |simulated: bool| trials.iter().any(|trial| trial.scenario.simulated == simulated);
        let lab = has(false).then_some(if seed.is_some() { "live labs" } else { "recordings" });
        let source = Vec::from_iter(lab.into_iter().chain(has(true).then_some("simulated networks"))).join(" and ");
        let source = source + &seed.map(|seed| format!(", from seed {seed}")).unwrap_or_default();
        note!("{} on {source}", counted(trials.len(), "run"));
        self.each_of(trials, |trial| (&trial.scenario.name, trial.seed), run, show).await
    }

    /// `identify` gives a trial's scenario and seed.
    async fn each_of<K: Copy, T>(
        &self,
        trials: Vec<K>,
        identify: impl Fn(K) -> (&'static str, Option<u64>),
        run: impl AsyncFn(K) -> Result<T, LabError>,
        show: impl Fn(&T) -> Result<()>,
    ) -> Result<(Vec<T>, usize)> {
        let run = async |trial| (identify(trial), run(trial).await);
        let mut runs = stream::iter(trials).map(&run).buffer_unordered(self.jobs.get());
        let mut stop = std::pin::pin!(interrupted());
        let (mut results, mut errors) = (Vec::new(), 0);
        loop {
            let next = tokio::select! {
                next = runs.next() => next,
                () = &mut stop => return Err(anyhow!("interrupted")),
            };
            let Some(((scenario, seed), result)) = next else { return Ok((results, errors)) };
            match result {
                Ok(result) => results.push(show(&result).map(|()| result)?),
                // Every other run would end the same way.
                Err(
                    error @ (LabError::Usage(_)
                    | LabError::Missing(_)
                    | LabError::NoNamespaces(_)
                    | LabError::Kernel { .. }),
                ) => {
                    return Err(error.into());
                }
                Err(error) => {
                    errors += 1;
                    let name = seed.map_or(scenario.to_owned(), |seed| format!("{scenario}, seed {seed}"));
                    note!("{name:<35} {} {}", paint(BAD, "not scored:"), one_line(&error.to_string()));
                    if self.json {
                        json_line(&json!({"scenario": scenario, "seed": seed, "error": error.to_string()}))?;
                    }
                }
            }
        }
    }
}

pub fn describe(score: &Score) -> String {
    let is_harmless = score.right || score.result() == "unresolved";
    let style = if score.upheld {
        GOOD
    } else if is_harmless {
        DOUBTFUL
    } else {
        BAD
    };
    let mut text = format!("{} {:>3} commands", paint(style, format!("{:<17}", score.result())), score.commands);
    if score.upheld && !score.confident_wrong {
        return text;
    }
    let truth = score.truth.iter().map(|fault| format!("truth: {} on {}", fault.kind, fault.nodes.join(" or ")));
    let causes = score.causes.iter().map(|it| &it.cause);
    let said =
        causes.map(|it| format!("said: {} on {} ({}): {}", it.kind, it.device, it.confidence.as_str(), it.summary));
    let doubts = score.doubts.iter().map(|doubt| format!("doubt: {}", doubt.detail));
    text += &paint(FAINT, format!("  seed {}", score.seed));
    text.extend(truth.chain(said).chain(doubts).map(|line| format!("\n    {}", paint(FAINT, one_line(&line)))));
    text
}

fn print_measures(measures: &[Measure]) -> Result<()> {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let row = |it: &Measure| {
        let interval = format!("{} to {}", percent(it.low), percent(it.high));
        [it.label.to_owned(), format!("{} / {}", it.count, it.of), percent(it.share), interval]
    };
    say!()?;
    table(["MEASURE", "COUNT", "SHARE", "95% INTERVAL"], measures.iter().map(row))?;
    say!()
}

fn print_summary(summary: &Summary) -> Result<()> {
    if let Some(simulated) = &summary.simulated {
        say!("\nOn simulated networks:")?;
        print_summary(simulated)?;
        if summary.faults + summary.healthy + summary.errors == 0 {
            return Ok(());
        }
        say!("\nOn all the rest:")?;
    }
    let Summary { faults, found, healthy, false_alarms, confident_wrong, errors, .. } = summary;
    print_measures(&summary.measures)?;
    say!("Planner: {}", one_line(&Vec::from_iter(summary.planners.iter().cloned()).join(", ")))?;
    let Summary { median_commands, most_commands, not_recorded, .. } = summary;
    say!("Commands: median {median_commands}, at most {most_commands}; {not_recorded} not in the recordings")?;
    say!("Model: {}", summary.spent)?;
    if let Some(brier) = summary.brier {
        say!("Brier score of the causes: {brier:.3}")?;
    }
    let errors = if *errors > 0 { format!(", errors {errors}") } else { String::new() };
    say!(
        "faults {faults}, found {found}, healthy {healthy}, false_alarms {false_alarms}, confident_wrong {confident_wrong}{errors}"
    )
}
