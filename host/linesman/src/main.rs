//! The `linesman` binary: its command line, and the wiring of the other crates.
// The compiler works out the layout of deeply nested futures.
#![recursion_limit = "256"]

#[macro_use]
mod output;
mod commands;
mod context;
mod exit;
mod help;
mod jsonl;
mod progress;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tracing_subscriber::EnvFilter;

use crate::commands::Command;
use crate::context::Context;

/// Investigates routers and switches over SSH, with signed evidence behind every claim.
#[derive(Parser)]
#[command(version, after_help = "New here? `linesman demo` needs no site, model or network.")]
struct Cli {
    /// The site's folder [default: the current folder]
    #[arg(long, global = true, env = "LINESMAN_SITE", value_name = "DIR", help_heading = "Global options")]
    site: Option<PathBuf>,
    /// Use the service at this URL in place of a site's folder, as the holder of LINESMAN_TOKEN
    #[arg(long, global = true, env = "LINESMAN_URL", help_heading = "Global options")]
    url: Option<String>,
    /// The certificate to trust for --url [default: the system's]
    #[arg(long, global = true, env = "LINESMAN_CA_FILE", value_name = "FILE", help_heading = "Global options")]
    ca_file: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    if let Some(compiled) = linesman_platforms::serve_as_compiler() {
        return compiled;
    }
    let parsed = Cli::from_arg_matches(&help::grouped(Cli::command()).get_matches());
    let Cli { site, url, ca_file, command } = parsed.unwrap_or_else(|error| error.exit());
    start_logging(matches!(command, Command::Serve(_)));
    // A fault under a session under a tunnel nests the procedures deeper than the default stack holds, when unoptimised.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run(&Context::new(site).or_remote(url, ca_file)));
        // A name lookup or a secret's command may still be blocking a thread, and nothing needs its answer.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| exit::report(&error))
}

/// `LINESMAN_LOG=debug` opens up our own crates only: a library's debug output can hold secrets.
fn start_logging(is_service: bool) {
    let level = std::env::var("LINESMAN_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok());
    let level = level.or(is_service.then_some(tracing::Level::INFO));
    let spans = if is_service { format!(",{}=info", linesman_investigate::CASE_SPANS) } else { String::new() };
    let filter = EnvFilter::new(format!("linesman={}{spans}", level.unwrap_or(tracing::Level::WARN)));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    match level {
        Some(_) => log.init(),
        None => log.without_time().with_target(false).init(),
    }
}
