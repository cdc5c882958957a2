//! `linesman harness`: changing prompts, tool descriptions and playbook settings without making things worse.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use linesman_core::text::{one_line, printable};
use linesman_investigate::{Harness as Bundle, Rollout};
use linesman_lab::eval::{Evaluator, Traced};
use linesman_lab::score::{Comparison, Score};
use linesman_model::Role;
use linesman_site::Config;

use super::eval::{Passes, describe};
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{BAD, GOOD, confirm, json_line, paint, table};

#[derive(Subcommand)]
pub enum Harness {
    /// Print the bundle that serves, whole, to start a candidate from
    Show,
    /// Print which bundles serve, and every change so far
    Status {
        /// Print one line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a candidate and the bundle that serves through the same scenarios; exit 1 if anything got worse
    Compare {
        /// The candidate
        file: PathBuf,
        #[command(flatten)]
        passes: Passes,
    },
    /// Have the site's model read failed traces and draft one small edit, then compare it
    Propose {
        /// A new file, for the candidate
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        passes: Passes,
    },
    /// Give a share of new cases to a candidate that has held
    Stage {
        file: PathBuf,
        /// In percent
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..100))]
        share: u8,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Give all new cases to a candidate that has held
    Promote {
        file: PathBuf,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// End the staging if there is one, and otherwise undo the last promotion
    Rollback,
}

impl Harness {
    pub async fn run(self, context: &Context) -> Exit {
        let settings = Config::load(context.site_dir())?;
        let folder = settings.investigation.rollout.clone().context("the site has no harness folder")?;
        let mut rollout = Rollout::load(&folder)?;
        // A rollback must work when the bundle that serves no longer loads.
        let serving = rollout.serving(settings.investigation.harness.as_deref());
        match self {
            Self::Show => say!("{}", printable(serving?.to_toml().trim_end()))?,
            Self::Status { json } => status(&rollout, &serving?, json)?,
            Self::Compare { file, passes } => {
                let (candidate, mut evaluator) =
                    (Bundle::load(&file)?, Evaluator::new(settings, context.platforms()?)?);
                rollout.check_candidate(&candidate, &evaluator.harness)?;
                check_comparable(&evaluator, &candidate)?;
                return compare(context, &folder, &passes, &mut evaluator, async |_, _| Ok(Some(candidate))).await;
            }
            Self::Propose { out, passes } => return propose(context, &folder, &out, &passes, settings).await,
            Self::Stage { file, share, yes } => {
                let (candidate, serving) = (Bundle::load(&file)?, serving?);
                agree(&rollout, &candidate, &serving, &format!("{share}% of new cases"), yes)?;
                rollout.stage(&candidate, &serving, share, &person())?;
                say!("{} serves {share}% of new cases.", candidate.version)?;
            }
            Self::Promote { file, yes } => {
                let (candidate, serving) = (Bundle::load(&file)?, serving?);
                agree(&rollout, &candidate, &serving, "all new cases", yes)?;
                rollout.promote(&candidate, &serving, &person())?;
                say!("{} serves all new cases. `linesman harness rollback` undoes this.", candidate.version)?;
            }
            Self::Rollback => say!("{} serves no new case.", one_line(&rollout.roll_back(&person())?))?,
        }
        DONE
    }
}

fn person() -> String {
    let name = std::env::var("SUDO_USER").or_else(|_| std::env::var("USER"));
    name.unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn status(rollout: &Rollout, serving: &Bundle, json: bool) -> Result<()> {
    let Rollout { staged, history, .. } = rollout;
    if json {
        return json_line(&serde_json::json!({"serving": serving.version, "staged": staged, "history": history}));
    }
    say!("Serving: {}", one_line(&serving.version))?;
    staged.iter().try_for_each(|it| say!("Staged: {}, for {}% of new cases", one_line(&it.version), it.percent))?;
    let rows = history.iter().map(|it| [it.at.strftime("%F %T").to_string(), it.by.clone(), it.what.clone()]);
    if history.is_empty() { Ok(()) } else { table(["WHEN (UTC)", "WHO", "WHAT"], rows) }
}

fn show_difference(serving: &Bundle, candidate: &Bundle) {
    let (old, new) = (serving.to_toml(), candidate.to_toml());
    let difference = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(1).to_string();
    note!("{}", printable(&difference));
}

fn agree(rollout: &Rollout, candidate: &Bundle, serving: &Bundle, cases: &str, yes: bool) -> Result<()> {
    rollout.check_held(candidate, serving)?;
    show_difference(serving, candidate);
    anyhow::ensure!(yes || confirm(&format!("Give {cases} to {}?", candidate.version))?, "nothing was changed");
    Ok(())
}

/// A comparison in which nothing reads what was changed would hold, and prove nothing.
fn check_comparable(evaluator: &Evaluator, candidate: &Bundle) -> Result<()> {
    let serving = &evaluator.harness;
    let has_same_words = (&candidate.constraints, &candidate.prompts, &candidate.tools)
        == (&serving.constraints, &serving.prompts, &serving.tools);
    match (has_same_words, evaluator.models().for_role(Role::Planner).is_empty()) {
        (true, _) if candidate.playbooks == serving.playbooks => {
            Err(usage("the candidate changes nothing but its version and reason"))
        }
        (false, true) => {
            Err(usage("the candidate changes what a model reads, and this site has no [model] to read it"))
        }
        _ => Ok(()),
    }
}

async fn propose(context: &Context, folder: &Path, out: &Path, passes: &Passes, settings: Config) -> Exit {
    let mut evaluator = Evaluator::new(settings, context.platforms()?)?;
    if evaluator.models().for_role(Role::Planner).is_empty() {
        return Err(usage("a model drafts the proposal, and this site has no [model]"));
    }
    if out.exists() || out.parent().is_some_and(|parent| !Path::new(".").join(parent).is_dir()) {
        return Err(usage(format!("--out needs a new file in a folder that exists, not {}", out.display())));
    }
    let draft = async |evaluator: &Evaluator, runs: &[Traced]| {
        let Some((edit, candidate)) = evaluator.propose(runs).await? else {
            note!("No scenario that the model may read has failed, so there is nothing to propose.");
            return Ok(None);
        };
        let written =
            std::fs::File::create_new(out).and_then(|mut file| file.write_all(candidate.to_toml().as_bytes()));
        written.with_context(|| format!("cannot write {}", out.display()))?;
        note!("\nThe model blames step {} of {}. Its draft is in {}.", edit.step, edit.scenario, out.display());
        Ok(Some(candidate))
    };
    compare(context, folder, passes, &mut evaluator, draft).await
}

/// Runs the bundle that serves, gets the candidate, and runs that on the same trials.
async fn compare(
    context: &Context,
    folder: &Path,
    passes: &Passes,
    evaluator: &mut Evaluator,
    candidate: impl AsyncFnOnce(&Evaluator, &[Traced]) -> Result<Option<Bundle>>,
) -> Exit {
    let (trials, runs) = (passes.trials(context)?, &passes.runs);
    let pass = async |evaluator: &Evaluator| {
        note!("With the bundle {}:", one_line(&evaluator.harness.version));
        let run = async |trial| evaluator.traced(trial).await;
        let show = |Traced { score, .. }: &Traced| {
            note!("{:<35} {}", score.scenario, describe(score));
            Ok(())
        };
        runs.each(trials.clone(), run, show).await
    };
    let (before, errors_before) = pass(evaluator).await?;
    let Some(candidate) = candidate(evaluator, &before).await? else { return done_if(errors_before == 0) };
    show_difference(&evaluator.harness, &candidate);
    let serving = std::mem::replace(&mut evaluator.harness, candidate);
    let (after, errors_after) = pass(evaluator).await?;

    let scores = |runs: Vec<Traced>| runs.into_iter().map(|run| run.score).collect::<Vec<Score>>();
    let (before, after) = (scores(before), scores(after));
    // Playbooks that stood in for a model that was down would make any two bundles look alike.
    let stand_ins = before.iter().chain(&after).filter(|score| score.planner.ends_with("fallback")).count();
    let comparison = Comparison::of(&before, &after, errors_before + errors_after + stand_ins);
    if runs.is_whole() {
        Rollout::load(folder)?.compared(&evaluator.harness, &serving, comparison.holds, &person())?;
    }
    if runs.json {
        json_line(&comparison)?
    } else {
        print_comparison(&comparison, runs.is_whole())?
    }
    done_if(comparison.holds)
}

fn print_comparison(comparison: &Comparison, is_whole: bool) -> Result<()> {
    let Comparison { holds, working, held_out, gained, lost, errors, tokens, commands } = comparison;
    let upheld = [("Upheld, working scenarios", working), ("Upheld, held-out scenarios", held_out)];
    let upheld = upheld
        .map(|(name, it)| [name.to_owned(), format!("{} / {}", it.before, it.of), format!("{} / {}", it.after, it.of)]);
    let tokens = ["Tokens".to_owned(), tokens[0].to_string(), tokens[1].to_string()];
    let commands = ["Commands".to_owned(), commands[0].to_string(), commands[1].to_string()];
    table(["", "SERVING", "CANDIDATE"], upheld.into_iter().chain([tokens, commands]))?;
    gained.iter().try_for_each(|name| say!("{} {name}", paint(GOOD, "gained:")))?;
    lost.iter().try_for_each(|(name, how)| say!("{} {name} {how}", paint(BAD, "lost:")))?;
    if *errors > 0 {
        say!("{errors} runs could not be scored, or fell back to the playbooks.")?;
    }
    match (holds, is_whole) {
        (false, _) => say!("The candidate does not hold."),
        (true, false) => {
            say!("The candidate holds on these scenarios. To stage or promote it, compare it without --scenario.")
        }
        (true, true) => say!("The candidate holds. A person can now stage or promote it."),
    }
}
