//! `linesman device record`.

use std::path::PathBuf;

use anyhow::bail;
use clap::Args;
use linesman_access::{TranscribedReply, Transcript};
use linesman_core::Outcome;
use linesman_core::text::{counted, one_line};
use linesman_platforms::cases::{Case, CaseFile, Source};
use linesman_server::routes::devices::{RECORD, Recording};

use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::paint_outcome;

#[derive(Args)]
pub struct Record {
    /// A device of the site
    device: String,
    /// Each in quotes, such as "show version"
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// A new file to save the transcript in, such as report.toml
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Record {
    pub async fn run(self, context: &Context) -> Exit {
        if self.out.exists() {
            return Err(usage(format!("{} exists already; name a new file", self.out.display())));
        }
        let (asked, request) = (self.commands.len(), Recording { device: self.device, commands: self.commands });
        let Transcript { platform, release, prompt, replies } =
            context.with_client(async |client| Ok(client.post(RECORD, &request).await?)).await?;

        let mut cases = Vec::new();
        for TranscribedReply { check, wire } in replies {
            let is_whole = check.outcome.succeeded() || matches!(check.outcome, Outcome::Rejected | Outcome::Unclear);
            let saved = match wire {
                Some(_) => "saved",
                None if is_whole => "saved as text only",
                None => "not saved",
            };
            say!("{}  {}  {saved}", one_line(&check.command), paint_outcome(check.outcome))?;
            check.detail.iter().try_for_each(|detail| say!("  {}", one_line(detail)))?;
            if let Some(line) = check.sent.filter(|_| is_whole || wire.is_some()) {
                let mut case = Case::new(line, check.outcome, check.output + "\n");
                case.wire = wire;
                cases.push(case);
            }
        }
        if cases.is_empty() {
            bail!("the device gave no reply that can be replayed, so nothing was saved");
        }
        let (saved, prompt) = (cases.len(), Some(prompt).filter(|prompt| !prompt.is_empty()));
        CaseFile { source: Source::Live, platform: Some(platform), release, prompt, cases }.write(&self.out)?;
        say!("Saved {} in {}.", counted(saved, "command"), self.out.display())?;
        say!("Read it before you share it: secrets are redacted, but names and addresses are not.")?;
        done_if(saved == asked)
    }
}
