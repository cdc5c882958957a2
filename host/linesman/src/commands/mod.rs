//! The commands, a module for each.

mod case;
mod case_review;
mod case_save;
mod credential;
mod demo;
mod device;
mod discover;
mod doctor;
mod eval;
mod evidence;
mod harness;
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

    /// Serve the tools to an outside agent, over MCP on standard input and output
    Mcp,

    /// Find the edge port that a MAC or IP address is on
    Locate(plain::Locate),

    /// Show each hop between two addresses or devices, there and back
    Path(plain::Path),

    /// Read one operation on many devices, as one table
    Collect(plain::Collect),

    /// Map links, LAGs, peerings and addresses, and store the map
    Discover(discover::Discover),

    /// Print the stored map as a table, JSON, DOT or SVG
    Topology(topology::Topology),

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
        match self {
            Self::Demo(command) => command.run().await,
            Self::Init(command) => command.run(context),
            Self::Investigate(command) => command.run(context).await,
            Self::Case(command) => command.run(context).await,
            Self::Mcp => mcp::run(context).await,
            Self::Locate(command) => command.run(context).await,
            Self::Path(command) => command.run(context).await,
            Self::Collect(command) => command.run(context).await,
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
            Self::Stop(command) => command.run(context),
            Self::Start => stop::start(context),
        }
    }
}
