//! `linesman generate`: what a package installs beside the binary.

use std::path::PathBuf;

use anyhow::Context as _;
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::exit::{DONE, Exit};

#[derive(Subcommand)]
pub enum Generate {
    /// Print a shell's completions
    Completions { shell: Shell },
    /// Write a manual page for each command
    Man { dir: PathBuf },
    /// Print the API's OpenAPI document
    Openapi,
}

impl Generate {
    pub fn run(self) -> Exit {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "linesman", &mut script);
                say!("{}", String::from_utf8_lossy(&script).trim_end())?;
            }
            Self::Man { dir } => std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), &dir))
                .with_context(|| format!("cannot write in {}", dir.display()))?,
            Self::Openapi => say!("{:#}", linesman_server::routes::openapi())?,
        }
        DONE
    }
}
