//! The commands, a module for each.

mod alert;
mod assert;
mod backup;
mod baseline;
mod capture;
mod captured_site;
mod case;
mod case_review;
mod case_save;
mod change;
mod credential;
mod demo;
mod device;
mod discover;
mod doctor;
mod egress;
mod eval;
mod evidence;
mod fleet;
mod flow;
mod generate;
mod harness;
mod identity;
mod init;
mod investigate;
#[cfg(feature = "lab")]
mod lab;
mod mcp;
mod model;
mod plain;
mod plugin;
pub mod policy;
mod run;
mod serve;
mod source;
mod stop;
mod topology;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Investigate a recorded incident. Needs no site, model or network
    Demo(demo::Demo),

    /// Make a site: keys, a commented site.toml and an inventory
    Init(init::Init),

    /// Investigate a symptom or a question, and print the report
    Investigate(investigate::Investigate),

    /// List, resume and report on cases, or plan one from outside
    #[command(subcommand)]
    Case(case::Case),

    /// Propose, approve and apply changes to devices
    #[command(subcommand)]
    Change(change::Change),

    /// Run the service: the API, the console, alerts and schedules
    Serve(serve::Serve),
    /// Have the service read site.toml and the inventory again
    Reload,
    /// Make, list and revoke tokens for the API
    #[command(subcommand)]
    Token(identity::Token),
    /// Add, change and remove users of the console
    #[command(subcommand)]
    User(identity::User),
    /// List alerts and maintenance windows
    #[command(subcommand)]
    Alert(alert::Alert),
    /// List and retry the messages to channels
    #[command(subcommand)]
    Outbox(alert::Outbox),
    /// Test a channel
    #[command(subcommand)]
    Channel(alert::Channel),
    /// Test and ask logs, metrics, intent and runbooks
    #[command(subcommand)]
    Source(source::Source),
    /// Show what changed on devices, from snapshots
    Changes(source::Changes),
    /// Serve the tools to an outside agent, over MCP on standard input and output
    Mcp,

    /// Find the edge port that a MAC or IP address is on
    Locate(plain::Locate),

    /// Show each hop between two addresses or devices, there and back
    Path(plain::Path),

    /// Read one operation on many devices, as one table
    Collect(plain::Collect),

    /// Store the network's state under a name, and compare it later
    #[command(subcommand)]
    Baseline(baseline::Baseline),

    /// Check what must hold of the network, or audit it
    Assert(assert::Assert),

    /// Map links, LAGs, peerings and addresses, and store the map
    Discover(discover::Discover),

    /// Print the stored map as a table, JSON, DOT or SVG
    Topology(topology::Topology),

    /// Save devices' replies, redacted, for `init --captures`
    Capture(capture::Capture),

    /// Run read commands on devices, and record the replies
    Run(run::Run),

    /// List, import, pin and check devices
    #[command(subcommand)]
    Device(device::Device),

    /// Test the site's models
    #[command(subcommand)]
    Model(model::Model),

    /// Check that the site is ready, without contacting a device
    Doctor(doctor::Doctor),

    /// Show and reset the breakers that protect accounts from lock-out
    #[command(subcommand)]
    Credential(credential::Credential),

    /// Explain and export what may be sent to devices
    #[command(subcommand)]
    Policy(policy::Policy),

    /// Read, export and verify the evidence log
    #[command(subcommand)]
    Evidence(evidence::Evidence),

    /// Write the whole site to one file, also while it runs
    Backup(backup::Backup),
    /// Make a site from a backup
    Restore(backup::Restore),
    /// List every endpoint that this site's configuration can reach
    Egress(egress::Egress),
    /// Run many sites from a hub
    #[command(subcommand)]
    Fleet(fleet::Fleet),
    /// Print shell completions, manual pages or the OpenAPI document
    #[command(subcommand)]
    Generate(generate::Generate),
    /// Score a planner on the lab's scenarios
    Eval(eval::Eval),

    /// Compare, stage, promote and roll back prompts and playbook settings
    #[command(subcommand)]
    Harness(harness::Harness),

    /// Run real routers in namespaces, and break them
    #[cfg(feature = "lab")]
    #[command(subcommand)]
    Lab(lab::Lab),

    /// Install, write and test plugins
    #[command(subcommand)]
    Plugin(plugin::Plugin),

    /// Halt all device traffic, until `start`
    Stop(stop::Stop),

    /// Allow device traffic again
    Start,
}

impl Command {
    pub async fn run(self, context: &Context) -> Exit {
        if matches!(
            self,
            Self::Collect(_) | Self::Baseline(_) | Self::Assert(_) | Self::Discover(_) | Self::Topology(_)
        ) {
            context.note_captures()?;
        }
        match self {
            Self::Demo(command) => command.run().await,
            Self::Init(command) => command.run(context).await,
            Self::Capture(command) => command.run(context).await,
            Self::Investigate(command) => command.run(context).await,
            Self::Case(command) => command.run(context).await,
            Self::Change(command) => command.run(context).await,
            Self::Mcp => mcp::run(context).await,
            Self::Locate(command) => command.run(context).await,
            Self::Path(command) => command.run(context).await,
            Self::Collect(command) => command.run(context).await,
            Self::Baseline(command) => command.run(context).await,
            Self::Assert(command) => command.run(context).await,
            Self::Discover(command) => command.run(context).await,
            Self::Topology(command) => command.run(context).await,
            Self::Run(command) => command.run(context).await,
            Self::Device(command) => command.run(context).await,
            Self::Model(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,
            Self::Credential(command) => command.run(context).await,
            Self::Policy(command) => command.run(context).await,
            Self::Evidence(command) => command.run(context).await,
            Self::Harness(command) => command.run(context).await,
            Self::Eval(command) => command.run(context).await,
            #[cfg(feature = "lab")]
            Self::Lab(command) => command.run(context).await,
            Self::Plugin(command) => command.run(context).await,
            Self::Serve(command) => command.run(context).await,
            Self::Reload => serve::reload(context).await,
            Self::Token(command) => command.run(context).await,
            Self::User(command) => command.run(context).await,
            Self::Alert(command) => command.run(context).await,
            Self::Outbox(command) => command.run(context).await,
            Self::Channel(command) => command.run(context).await,
            Self::Source(command) => command.run(context).await,
            Self::Changes(command) => command.run(context).await,
            Self::Backup(command) => command.run(context).await,
            Self::Restore(command) => command.run(context),
            Self::Egress(command) => command.run(context),
            Self::Fleet(command) => command.run(context).await,
            Self::Generate(command) => command.run(),
            Self::Stop(command) => command.run(context).await,
            Self::Start => stop::start(context).await,
        }
    }
}

/// Reads an argument as one of the words that its type has in JSON.
fn word<T: serde::de::DeserializeOwned>(typed: &str) -> Result<T, String> {
    serde_json::from_value(typed.trim().to_lowercase().into())
        .map_err(|error| error.to_string().replace("variant", "word"))
}
