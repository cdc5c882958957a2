//! `linesman eval`, and `lab record`, which is a live evaluation that keeps what the devices said.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use clap::Args;
use futures::{StreamExt, stream};
use linesman_core::text::{counted, one_line};
use linesman_lab::eval::{Evaluator, Trial};
use linesman_lab::score::{Measure, Score, Summary, page};
use linesman_lab::{LabError, Scenario};
use linesman_model::Role;
use linesman_site::Config;
use serde_json::json;

use crate::context::{Context, interrupted};
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, json_line, paint, table};

#[derive(Args)]
pub struct Eval {
    /// Start real routers for each scenario, in place of its recording
    #[arg(long)]
    live: bool,
    /// Run each scenario this many times; live, each time on new seeds
    #[arg(long, default_value = "1", value_name = "N")]
    repeat: NonZeroU32,
    /// Score the site's model in a plain loop: one tool that runs anything, and no verifier
    #[arg(long, conflicts_with_all = ["playbooks", "keep"])]
    baseline: bool,
    /// Score the playbooks, even if the site has a model
    #[arg(long)]
    playbooks: bool,
    #[command(flatten)]
    runs: Runs,
}

/// The options that `eval` and `lab record` share.
#[derive(Args)]
pub struct Runs {
    /// Only these scenarios: names or globs, joined by commas
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    scenario: Vec<String>,
    /// The seed of the first live lab; each further lab takes the next [default: a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many scenarios to run at a time
    #[arg(long, default_value = "6", value_name = "N")]
    jobs: NonZeroUsize,
    /// Write the results as a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Keep each run's site in this new folder, to read its case, trace and evidence
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Print a line of JSON for each run, then the summary
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub async fn run(self, context: &Context) -> Exit {
        if self.runs.seed.is_some() && !self.live {
            return Err(usage("a recording has the seed that it was made with; --seed needs --live"));
        }
        let mut settings = match context.site_dir() != Path::new(".") || context.optional_site_dir().is_some() {
            true => Config::load(context.site_dir())?,
            false => Config::default(),
        };
        if self.playbooks {
            settings = Config { budgets: settings.budgets, investigation: settings.investigation, ..Config::default() };
        }
        let evaluator = self.runs.evaluator(context, settings)?;
        if self.baseline && evaluator.models().for_role(Role::Planner).is_empty() {
            return Err(usage("--baseline scores a model; name a site whose site.toml has a [model]"));
        }
        let trials = self.runs.trials(self.live, self.repeat.get())?;
        match self.baseline {
            true => self.runs.score(trials, async |trial| evaluator.baseline(trial).await).await,
            false => self.runs.score(trials, async |trial| evaluator.planner(trial).await).await,
        }
    }
}

impl Runs {
    #[cfg(feature = "lab")]
    pub async fn record(&self, context: &Context, folder: &Path) -> Exit {
        let evaluator = self.evaluator(context, Config::default())?;
        let record = async |trial| {
            let (score, recording) = evaluator.record(trial).await?;
            recording.save(folder).map(|()| score)
        };
        self.score(self.trials(true, 1)?, record).await
    }

    fn evaluator(&self, context: &Context, settings: Config) -> Result<Evaluator> {
        if let Some(keep) = self.keep.as_ref().filter(|dir| dir.read_dir().is_ok_and(|mut it| it.next().is_some())) {
            return Err(usage(format!("--keep needs a new or empty folder, and {} holds files", keep.display())));
        }
        let mut evaluator = Evaluator::new(settings, context.platforms()?);
        evaluator.keep.clone_from(&self.keep);
        Ok(evaluator)
    }

    fn trials(&self, live: bool, repeats: u32) -> Result<Vec<Trial>> {
        let scenarios = Scenario::matching(&self.scenario)?;
        let first = live.then(|| self.seed.unwrap_or_else(|| fastrand::u64(1000..1_000_000)));
        let runs = (1..=repeats).flat_map(|repeat| scenarios.iter().map(move |scenario| (repeat, *scenario)));
        let trial =
            |(index, (repeat, scenario))| Trial { scenario, seed: first.map(|it| it.wrapping_add(index)), repeat };
        Ok((0..).zip(runs).map(trial).collect())
    }

    async fn score(&self, trials: Vec<Trial>, run: impl AsyncFn(Trial) -> Result<Score, LabError>) -> Exit {
        // A page that cannot be written is better found out now than after an hour of runs.
        let open = |path: &PathBuf| std::fs::File::options().create(true).append(true).open(path).map(drop);
        if let Some((path, Err(error))) = self.html.as_ref().map(|path| (path, open(path))) {
            return Err(usage(format!("cannot write {}: {error}", path.display())));
        }
        let live = trials.iter().any(|trial| trial.seed.is_some());
        let (scores, errors) = self.each(trials, run, describe).await?;
        let summary = Summary::of(&scores, errors, live);
        if let Some(path) = &self.html {
            std::fs::write(path, page(&summary, &scores)?)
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

    /// Prints each result as it comes. Returns the results, and how many runs gave none.
    async fn each<T: serde::Serialize>(
        &self,
        trials: Vec<Trial>,
        run: impl AsyncFn(Trial) -> Result<T, LabError>,
        describe: fn(&T) -> String,
    ) -> Result<(Vec<T>, usize)> {
        let source = match trials.first().and_then(|trial| trial.seed) {
            Some(seed) => format!("live labs, from seed {seed}"),
            None => "recordings".to_owned(),
        };
        note!("{} on {source}", counted(trials.len(), "run"));
        let run = async |trial| (trial, run(trial).await);
        let mut runs = stream::iter(trials).map(&run).buffer_unordered(self.jobs.get());
        let mut stop = std::pin::pin!(interrupted());
        let (mut results, mut errors) = (Vec::new(), 0);
        loop {
            let next = tokio::select! {
                next = runs.next() => next,
                () = &mut stop => return Err(anyhow!("interrupted")),
            };
            let Some((Trial { scenario, seed, .. }, result)) = next else { return Ok((results, errors)) };
            match result {
                Ok(result) => {
                    if self.json {
                        json_line(&result)?
                    } else {
                        say!("{:<35} {}", scenario.name, describe(&result))?
                    }
                    results.push(result);
                }
                // Every other run would end the same way.
                Err(error @ (LabError::Usage(_) | LabError::Missing(_) | LabError::NoNamespaces(_))) => {
                    return Err(error.into());
                }
                Err(error) => {
                    errors += 1;
                    note!("{:<35} {} {}", scenario.name, paint(BAD, "not scored:"), one_line(&error.to_string()));
                    if self.json {
                        json_line(&json!({"scenario": scenario.name, "seed": seed, "error": error.to_string()}))?;
                    }
                }
            }
        }
    }
}

fn describe(score: &Score) -> String {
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
