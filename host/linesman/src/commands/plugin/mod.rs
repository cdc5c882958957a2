//! `linesman plugin`.

mod author;
mod conformance;
mod lines;
mod requests;
pub mod rows;
mod site;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use linesman_access::gate::{Gate, WriteGate};
use linesman_core::text::one_line;
use linesman_core::{Description, Policy};
use linesman_platforms::{Draft, Packing, Platforms, Problem, Source};

use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::jsonl::Jsonl;
use crate::output::{DOUBTFUL, paint};

#[derive(Subcommand)]
pub enum Plugin {
    /// List the shipped platforms and the installed plugins
    List(site::List),
    /// Check a plugin's signature, show what it asks for, and grant it
    Install(site::Install),
    /// Show the changes that an installed plugin declares, and grant them
    GrantChanges(site::GrantChanges),
    /// Return to the version that was installed before
    Rollback(site::Named),
    /// Take out an installed plugin
    Remove(site::Remove),
    /// Show who signed a plugin and what it asks for
    Inspect(author::Inspect),

    /// Start a profile for a new platform
    New(author::New),
    /// Run a draft against one of your devices, and save the replies as cases
    Try(trial::Try),
    /// Replay a plugin's cases through the real gate and terminal
    Test(conformance::Test),
    /// Make a .wasm plugin from a profile, a folder of TextFSM templates or a component
    Pack(author::Pack),
    /// Make a publisher's key
    Keygen(author::Keygen),
    /// Sign a packed plugin
    Sign(author::Sign),
    /// Print the JSON Schema of a platform's description
    Schema,

    /// Read lines of platform, command and output, and write the outcome of each
    Classify(Jsonl),
    /// Read lines of platform and text, and write each text with its secrets hidden
    Redact(Jsonl),
    /// Read lines of platform, operation, command and output, and write the rows of each
    Parse(lines::Parse),
}

impl Plugin {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List(command) => command.run(context),
            Self::Install(command) => command.run(context).await,
            Self::GrantChanges(command) => command.run(context),
            Self::Rollback(command) => command.roll_back(context),
            Self::Remove(command) => command.run(context),
            Self::Inspect(command) => command.run(context).await,
            Self::New(command) => command.run(),
            Self::Try(command) => command.run(context).await,
            Self::Test(command) => command.run().await,
            Self::Pack(command) => command.run().await,
            Self::Keygen(command) => command.run(),
            Self::Sign(command) => command.run(),
            Self::Schema => say!("{:#}", schemars::schema_for!(Description).as_value()).and(DONE),
            Self::Classify(_) => lines::classify(context).await,
            Self::Redact(_) => lines::redact(context).await,
            Self::Parse(command) => command.run(context).await,
        }
    }
}

/// Where a source's cases are, unless the author says otherwise.
fn cases_of(source: &Path) -> PathBuf {
    source.parent().filter(|_| source.is_file()).unwrap_or(source).join("cases")
}

/// A plugin that the sandbox and the gate both accept.
struct Vetted {
    draft: Arc<Draft>,
    /// Present for a platform. It knows nothing of a site's policy.
    gate: Option<Gate>,
}

impl Vetted {
    async fn of(source: &Source, platforms: &Platforms, packing: &Packing) -> Result<Self> {
        let draft = Arc::new(source.draft(platforms, packing).await?);
        let gate = draft.description.as_ref().map(|description| Gate::new(description, &Policy::default()));
        let gate = gate
            .transpose()
            .map_err(|error| source.locate(&[Problem { path: Vec::new(), message: error.to_string() }]))?;
        if let Ok(Some(changes)) = draft.declaration.changes() {
            WriteGate::new(&changes)
                .map_err(|error| source.locate(&[Problem { path: Vec::new(), message: error.to_string() }]))?;
        }
        Ok(Self { draft, gate })
    }

    async fn at(path: &Path, platforms: &Platforms) -> Result<Self> {
        Self::of(&Source::read(path)?, platforms, &Packing::default()).await
    }

    /// What it declares as reads and the host will never send.
    fn overruled(&self) -> &[String] {
        self.gate.as_ref().map_or(&[], Gate::overruled)
    }

    fn warn(&self) {
        for line in self.overruled() {
            note!("{} {}", paint(DOUBTFUL, "warning:"), one_line(line));
        }
    }
}
