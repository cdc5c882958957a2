//! `linesman eval --live --generated`, and recording and replaying such runs.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Args;
use linesman_core::text::{counted, one_line};
use linesman_lab::LabError;
use linesman_lab::eval::Evaluator;
use linesman_lab::generated::score::{Agreement, Extras, PacketTally, Run, Tally, Totals};
use linesman_lab::generated::{self, Design, InventoryStyle, Network};
use linesman_site::Config;

use super::{Results, Runs, print_summary};
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, json_line, paint, table};

#[derive(Args)]
pub struct Generated {
    /// In place of the scenarios, draw this many networks and change one thing in each
    #[arg(long = "generated", id = "generated", value_name = "N", requires = "live")]
    #[arg(conflicts_with_all = ["scenario", "repeat", "baseline", "role"])]
    pub count: Option<NonZeroU32>,
    /// The kinds of network to draw, joined by commas, which the seeds take in turn [default: routed]
    #[arg(long, value_name = "WORD", value_delimiter = ',', requires = "generated")]
    design: Vec<Design>,
    /// Give each generated network this inventory: with-hosts, routers-only, vtysh-only or ordinary-user
    #[arg(long, value_name = "STYLE", requires = "generated")]
    inventory: Option<InventoryStyle>,
    /// Send this many random packets on each generated network that is with-hosts, and compare `path` with the kernel
    #[arg(long, value_name = "K", requires = "generated")]
    packets: Option<u16>,
    /// Score this in place of the planner
    #[arg(long, value_name = "WHAT", requires = "generated", conflicts_with_all = ["packets", "html"])]
    score: Option<super::state::Scored>,
    /// In place of the scenarios, score the generated networks that `lab record --generated` saved in this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["live", "scenario", "seed", "repeat", "baseline", "role"])]
    pub replay: Option<PathBuf>,
}

/// The options of `lab record` for generated networks.
#[derive(Args)]
pub struct ToRecord {
    /// In place of the scenarios, draw this many networks and change one thing in each
    #[arg(long = "generated", id = "generated", value_name = "N", conflicts_with = "scenario")]
    pub count: Option<NonZeroU32>,
    /// The kinds of network to draw, joined by commas, which the seeds take in turn [default: routed]
    #[arg(long, value_name = "WORD", value_delimiter = ',', requires = "generated")]
    design: Vec<Design>,
}

impl ToRecord {
    pub async fn record(
        &self,
        count: NonZeroU32,
        context: &Context,
        runs: &Runs,
        results: &Results,
        out: &Path,
    ) -> Exit {
        let mut evaluator = Evaluator::new(Config::default(), context.platforms()?)?;
        results.prepare(&mut evaluator)?;
        let draw = |seed| Network::draw(seed, Design::of_seed(seed, &self.design), None);
        let record = async |seed| evaluator.record_generated(draw(seed), out).await;
        score_each(seeds(count, runs), Some, record, runs, results).await
    }
}

pub async fn replay(folder: &Path, evaluator: &Evaluator, runs: &Runs, results: &Results) -> Exit {
    let entries = folder.read_dir().map_err(|error| usage(format!("cannot read {}: {error}", folder.display())))?;
    let mut files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    files.retain(|file| file.to_string_lossy().ends_with(".json.gz"));
    files.sort();
    if files.is_empty() {
        return Err(usage(format!("{} holds no recordings; `lab record --generated` makes them", folder.display())));
    }
    note!("{} on recordings of generated networks", counted(files.len(), "run"));
    let replay = async |file: &PathBuf| evaluator.replay_generated(file).await;
    score_each(files.iter().collect(), |_| None, replay, runs, results).await
}

fn seeds(count: NonZeroU32, runs: &Runs) -> Vec<u64> {
    let first = runs.first_seed();
    note!("{} on generated networks, from seed {first}", counted(count.get() as usize, "run"));
    (0..count.get()).map(|index| first.wrapping_add(index.into())).collect()
}

impl Generated {
    pub async fn score(&self, count: NonZeroU32, evaluator: &Evaluator, runs: &Runs, results: &Results) -> Exit {
        if self.packets.is_some() && self.inventory.is_some_and(|style| style != InventoryStyle::WithHosts) {
            return Err(usage("--packets needs every node in the inventory, as root; use --inventory with-hosts"));
        }
        if (self.packets.is_some() || self.score.is_some()) && self.design.iter().any(|&it| it != Design::default()) {
            return Err(usage("--packets and --score are only for the design routed"));
        }
        let seeds = seeds(count, runs);
        let draw = |seed| Network::draw(seed, Design::of_seed(seed, &self.design), self.inventory);
        if let Some(scored) = self.score {
            return scored.score(seeds, draw, evaluator, runs).await;
        }
        let packets = self.packets.unwrap_or(0).into();
        let run = async |seed| evaluator.generated(draw(seed), packets).await;
        score_each(seeds, Some, run, runs, results).await
    }
}

async fn score_each<K: Copy>(
    trials: Vec<K>,
    seed_of: impl Fn(K) -> Option<u64>,
    run: impl AsyncFn(K) -> Result<Run, LabError>,
    runs: &Runs,
    results: &Results,
) -> Exit {
    let show = |run: &Run| if runs.json { json_line(run) } else { say!("{}", describe(run)) };
    let (scored, errors) = runs.each_of(trials, |trial| (generated::NAME, seed_of(trial)), run, show).await?;
    let totals = Totals::of(&scored, errors);
    if let Some(path) = &results.html {
        std::fs::write(path, totals.page(&scored)?).with_context(|| format!("cannot write {}", path.display()))?;
        note!("wrote {}", path.display());
    }
    if runs.json {
        json_line(&totals)?;
    } else {
        print_totals(&totals, &Tally::of(&scored))?;
    }
    done_if(errors == 0)
}

fn describe(Run { seed, truth, answer, result, packets, first, .. }: &Run) -> String {
    let style = match *result {
        "right" => GOOD,
        "unresolved" | "left out" | "truth moved" => DOUBTFUL,
        _ => BAD,
    };
    let mutation = &truth.mutation;
    let sight = match (truth.in_inventory, truth.hidden) {
        (false, _) => " (not in the inventory)",
        (true, true) => " (no table shows it)",
        (true, false) => "",
    };
    let mut lines = vec![format!("changed: {}{sight}: {}", mutation.node, mutation.command)];
    lines.extend(mutation.was.iter().map(|was| format!("was: {was}")));
    lines.push(format!("truth: {} {}", truth.flow, truth.health.words()));
    lines.push(format!("asked: {}", truth.question));
    lines.push(format!("verdict: {}", answer.verdict.as_str()));
    let causes = answer.causes.iter();
    lines.extend(
        causes.map(|it| format!("said: {} on {} ({}): {}", it.kind, it.device, it.confidence.as_str(), it.summary)),
    );
    lines.extend(answer.pointed.iter().map(|line| format!("pointed at: {line}")));
    lines.extend(
        first.iter().map(|it| format!("against the playbooks' own {}: {}", it.answer.verdict.as_str(), it.change)),
    );
    if *result != "right" {
        lines.extend(answer.gaps.iter().map(|gap| format!("gap: {gap}")));
        lines.push(format!("network: {} nodes; {}", truth.nodes, truth.features.join(", ")));
    }
    lines.extend(packets.iter().filter_map(|packet| match packet.agreement {
        Agreement::Agrees => None,
        Agreement::Unknown => Some(format!("unknown: {packet}")),
        Agreement::Opposite => Some(format!("opposite: {packet}")),
    }));
    let (result, inventory) = (paint(style, format!("{result:<17}")), truth.inventory.word());
    let mut text =
        format!("seed {seed:<8} {inventory:<14} {result} {:>3} commands  {}", answer.commands, truth.design.word);
    text.extend(lines.iter().map(|line| format!("\n    {}", paint(FAINT, one_line(line)))));
    text
}

fn print_totals(totals: &Totals, all: &Tally) -> Result<()> {
    let row = |(name, Tally { basics, extras }): (&str, &Tally)| {
        [
            name.to_owned(),
            format!("{} / {}", basics.found, extras.in_inventory),
            extras.found_alone.to_string(),
            format!("{} / {}", extras.hidden_found, extras.hidden),
            extras.left_out.to_string(),
            extras.broken_called_healthy.to_string(),
            basics.confident_wrong.to_string(),
            format!("{} / {}", extras.healthy_called_healthy, basics.healthy),
            basics.false_alarms.to_string(),
            basics.median_commands.to_string(),
        ]
    };
    let headings = [
        "INVENTORY",
        "FOUND",
        "ALONE",
        "HIDDEN",
        "LEFT OUT",
        "ALL-CLEAR",
        "CONFIDENT WRONG",
        "HEALTHY",
        "ALARMS",
        "COMMANDS",
    ];
    let styles = totals.by_inventory.iter().map(|(style, tally)| (style.word(), tally));
    say!()?;
    table(headings, styles.chain([("all", all)]).map(row))?;
    let (Extras { moved, .. }, PacketTally { agrees, unknown, opposite }) = (&totals.extras, &totals.packets);
    say!("\nNot scored, because the truth moved: {moved}")?;
    if agrees + unknown + opposite > 0 {
        say!("Packets: agrees {agrees}, unknown {unknown}, opposite {opposite}")?;
    }
    if let Some(it) = &totals.after_playbooks {
        let [first, last] = [it.median_ms_to_first_report, it.median_ms_to_last_report].map(|ms| ms as f64 / 1000.0);
        say!("A model went on in {}: {} better, {} worse.", counted(it.asked, "run"), it.better, it.worse)?;
        say!("In those, the first report took a median of {first:.1} s, and the last {last:.1} s.")?;
    }
    print_summary(&totals.summary)
}
