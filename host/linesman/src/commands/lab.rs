//! `linesman lab`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Subcommand;
use linesman_core::FaultKind;
use linesman_lab::Scenario;
use linesman_lab::generated::{self, Design, InventoryStyle, Network};
use linesman_lab::live::{self, GeneratedLab, Isolation, Remote};
use linesman_lab::site::SitePlan;
use serde_json::json;

use super::eval::generated::ToRecord;
use super::eval::{Results, Runs};
use crate::context::{Context, interrupted};
use crate::exit::{DONE, Exit, usage};
use crate::output::{json_line, table};

#[derive(Subcommand)]
pub enum Lab {
    /// List the scenarios
    List {
        /// Print a line of JSON for each
        #[arg(long)]
        json: bool,
    },

    /// Start a scenario on real FRR routers, make its site, and run until interrupted
    Up {
        /// A name from `lab list`, such as wan-healthy; or `generated`, for the network that `eval` makes of the seed
        scenario: String,
        /// Decides names and addresses
        #[arg(long, default_value_t = 1, value_name = "N")]
        seed: u64,
        /// For `generated`: with-hosts, routers-only, vtysh-only or ordinary-user [default: the seed's]
        #[arg(long, value_name = "STYLE")]
        inventory: Option<InventoryStyle>,
        /// For `generated`: the kind of network, or several for the seeds to take in turn [default: routed]
        #[arg(long, value_name = "WORD", value_delimiter = ',')]
        design: Vec<Design>,
    },

    /// Run a command as root on a node of the site's lab
    Exec {
        node: String,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
        command: Vec<OsString>,
    },

    /// Investigate each scenario live with the playbooks, score it, and record what the devices said
    Record {
        /// Where to write the recordings [default: fixtures/recordings, or with --generated fixtures/generated]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        generated: ToRecord,
        #[command(flatten)]
        runs: Runs,
        #[command(flatten)]
        results: Results,
    },
}

impl Lab {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List { json } => list(json),
            Self::Up { scenario, seed, inventory, design } if scenario == generated::NAME => {
                up_generated(context, Network::draw(seed, Design::of_seed(seed, &design), inventory)).await
            }
            Self::Up { inventory: Some(_), .. } => Err(usage("--inventory is only for `lab up generated`")),
            Self::Up { design, .. } if !design.is_empty() => Err(usage("--design is only for `lab up generated`")),
            Self::Up { scenario, seed, .. } => up(context, Scenario::named(&scenario)?, seed).await,
            Self::Record { out, generated, runs, results } => match generated.count {
                Some(count) => {
                    generated.record(count, context, &runs, &results, &out.unwrap_or("fixtures/generated".into())).await
                }
                None => runs.record(context, &results, &out.unwrap_or("fixtures/recordings".into())).await,
            },
            Self::Exec { node, command } => {
                let error = Remote::find(context.site_dir()).await?.command(&node)?.args(command).exec();
                Err(error).context("cannot run nsenter")
            }
        }
    }
}

fn list(json: bool) -> Exit {
    if json {
        for scenario in Scenario::all() {
            let (name, about, kinds) = (&scenario.name, &scenario.about, scenario.kinds());
            json_line(&json!({
                "name": name, "fault": kinds.first(), "faults": kinds, "topology": scenario.topology_name(),
                "expect": scenario.expectation(), "hard": scenario.hard, "about": about,
            }))?;
        }
        return DONE;
    }
    let row = |scenario: &Scenario| {
        let kinds: Vec<&str> = scenario.kinds().into_iter().map(FaultKind::word).collect();
        let fault = kinds.first().map_or("none", |kind| kind).to_owned() + if kinds.len() > 1 { " +" } else { "" };
        [scenario.name.clone(), fault, scenario.about.clone()]
    };
    table(["SCENARIO", "FAULT", "WHAT HAPPENS"], Scenario::all().iter().map(row))?;
    DONE
}

async fn free_site(context: &Context) -> anyhow::Result<&Path> {
    let site = context.site_dir();
    SitePlan::check_folder(site)?;
    if Remote::find(site).await.is_ok() {
        return Err(usage(format!("a lab is already running for {}; stop it, or name another --site", site.display())));
    }
    Ok(site)
}

async fn up_generated(context: &Context, network: Network) -> Exit {
    let site = free_site(context).await?;
    let mut stop = std::pin::pin!(interrupted());
    let mut lab = tokio::select! {
        lab = GeneratedLab::start(Isolation::Open, network, &|step| note!("{step}")) => lab?,
        () = &mut stop => return DONE,
    };
    lab.write_site(site).await?;
    say!("{lab}\n{}", advice(&site.display().to_string(), &lab.question.text, &lab.mutation.node, "bash"))?;
    tokio::select! {
        () = stop => {}
        () = lab.ended() => anyhow::bail!("something else ended the lab's processes"),
    }
    lab.stop().await;
    DONE
}

async fn up(context: &Context, scenario: &'static Scenario, seed: u64) -> Exit {
    let site = free_site(context).await?;
    let mut stop = std::pin::pin!(interrupted());
    let mut lab = tokio::select! {
        lab = live::Lab::start(scenario, seed, &|step| note!("{step}")) => lab?,
        () = &mut stop => return DONE,
    };
    lab.write_site(site).await?;
    say!("{}", describe(&lab, &site.display().to_string()))?;
    tokio::select! {
        () = stop => {}
        () = lab.ended() => anyhow::bail!("something else ended the lab's processes"),
    }
    lab.stop().await;
    DONE
}

/// What a person needs in order to break the lab and ask about it.
fn describe(lab: &live::Lab, site: &str) -> String {
    let nodes = &lab.topology.nodes;
    let mut text = format!("ready: {} nodes. A question to try: {}\n\n", nodes.len(), lab.question);
    for node in nodes {
        let address = node.address.map(|address| address.to_string()).unwrap_or_default();
        let system = node.asn.map(|asn| format!("AS {asn}")).unwrap_or_default();
        let line =
            format!("{:<15} site {:<7} {address:<15} {system:<9} {}", node.name, node.site, node.daemons.join(" "));
        text += &format!("{}\n", line.trim_end());
    }
    text += "\n";
    for ends in lab.topology.ends() {
        let [a, b] = ends.map(|(node, port)| {
            let address = port.cidr.map(|cidr| cidr.to_string()).unwrap_or_default();
            format!("{:<15} {:<5} {address:<18}", node.name, port.interface)
        });
        text += &format!("{a} <-> {}\n", b.trim_end());
    }
    let router = nodes.iter().find(|node| node.is_router()).map_or("NODE", |node| &node.name);
    text + &advice(site, &lab.question, router, "vtysh")
}

fn advice(site: &str, question: &str, node: &str, program: &str) -> String {
    let [site, question] = [site, question].map(|word| shlex::try_quote(word).map(String::from).unwrap_or_default());
    format!(
        "\nIn another terminal:\n  linesman --site {site} investigate {question}\n  \
         linesman --site {site} lab exec {node} -- {program}\nCtrl-C ends the lab."
    )
}
