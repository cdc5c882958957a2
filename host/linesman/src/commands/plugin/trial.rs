//! `linesman plugin try`: an unsigned draft, on one device, under the site's gate, limits and evidence log.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use linesman_access::Reader;
use linesman_core::text::{counted, one_line};
use linesman_core::{Check, Coverage, Device, Inventory, Network, Operation, Outcome, Row, Value};
use linesman_platforms::Platform;
use linesman_platforms::cases::{self, Case, CaseFile};
use linesman_server::{Caller, Held};
use linesman_site::Site;

use super::Vetted;
use super::rows::Rows;
use crate::commands::run;
use crate::context::{Context, interrupted};
use crate::exit::{Exit, done_if, usage};

#[derive(Args)]
pub struct Try {
    /// A profile's folder, or a platform plugin's .wasm file
    source: PathBuf,
    /// A device of the site. For this run it is taken to have the draft's platform
    device: String,
    /// Each in quotes, such as "show version"
    #[arg(value_name = "COMMAND", required_unless_present = "operations")]
    commands: Vec<String>,
    /// An operation and its arguments, such as "routes vrf=blue". Its rows are saved too
    #[arg(long = "operation", value_name = "OPERATION", value_parser = operation)]
    operations: Vec<Operation>,
    /// The folder to save the cases in [default: `cases` in the source's folder]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
}

impl Try {
    pub async fn run(self, context: &Context) -> Exit {
        let platforms = context.platforms()?;
        let vetted = Vetted::at(&self.source, &platforms).await?;
        if vetted.gate.is_none() {
            return Err(usage("only a platform plugin sends commands; use `linesman plugin test` for this one"));
        }
        vetted.warn();
        let platforms = Arc::new(platforms.with_draft(vetted.draft.clone())?);
        let platform = platforms.catalog().load(vetted.draft.name()).await?;
        let mut site = Site::load(context.site_dir(), &*platforms.catalog())?;
        let device =
            Device { platform: vetted.draft.name().to_owned(), ..site.inventory.require(&self.device)?.clone() };
        site.inventory = Arc::new(Inventory::new(vec![device.clone()], Vec::new()));

        // The site is held without serving its API, so that no other command ever runs on the draft.
        let Some(held) = Held::take(site, platforms)? else {
            bail!("another Linesman process is using this site, and a draft runs only on a site of its own");
        };
        let exchanged = tokio::select! {
            exchanged = self.exchange(held.access().reader(), &platform, &device) => exchanged,
            () = interrupted() => Err(anyhow!("interrupted")),
        };
        held.release().await;

        let (prompt, mut cases) = exchanged?;
        let all_succeeded = !cases.is_empty() && cases.iter().all(|case| case.outcome.succeeded());
        cases.retain(|case| {
            matches!(case.outcome, Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Unclear)
        });
        if !cases.is_empty() {
            let (path, saved) = (self.new_file(), counted(cases.len(), "case"));
            CaseFile {
                source: cases::Source::Live,
                platform: None,
                release: device.version,
                prompt: Some(prompt).filter(|it| !it.is_empty()),
                cases,
            }
            .write(&path)?;
            say!("Saved {saved} in {}.", path.display())?;
            say!("Read it before you share it: it says what the draft did, right or wrong, and holds your addresses.")?;
        }
        done_if(all_succeeded)
    }

    /// The device's prompt, and a case for each command.
    async fn exchange(&self, reader: Reader, platform: &Platform, device: &Device) -> Result<(String, Vec<Case>)> {
        let request = Caller::this_user().request("trying a draft plugin");
        let prompt = reader.prompt(&device.name, &request).await?.map_err(|why| anyhow!("{}: {why}", device.name))?;
        let mut cases = Vec::new();
        for command in &self.commands {
            cases.push(shown(&reader.run(&device.name, command, &request).await?)?);
        }
        for operation in &self.operations {
            let collection = reader.collect(&device.name, operation, &request).await?;
            if collection.checks.is_empty() {
                note!("{operation}: {}", one_line(collection.coverage.shortfall().unwrap_or_default()));
                cases.push(Case::new(operation.to_string(), Outcome::Refused, String::new()));
            }
            for check in &collection.checks {
                let mut case = shown(check)?;
                (case.operation, case.arguments) = (Some(operation.name.clone()), operation.arguments.clone());
                if check.outcome.succeeded() {
                    let parsed = platform.parse(operation, &check.command, &check.output, device.version.as_deref());
                    expect_rows(&mut case, Rows::of(parsed.await, &check.output))?;
                }
                cases.push(case);
            }
        }
        Ok((prompt, cases))
    }

    /// Never one that exists: the author may have edited it.
    fn new_file(&self) -> PathBuf {
        let folder = self.cases.clone().unwrap_or_else(|| super::cases_of(&self.source));
        let mut names = (1_u64..).map(|number| folder.join(format!("tried-{number}.toml")));
        names.find(|path| !path.exists()).expect("a folder holds fewer files than there are numbers")
    }
}

fn shown(check: &Check) -> Result<Case> {
    run::print(check, &mut Default::default())?;
    Ok(Case::new(check.command.clone(), check.outcome, format!("{}\n", check.output.trim_end_matches('\n'))))
}

fn expect_rows(case: &mut Case, parsed: Rows) -> Result<()> {
    parsed.print()?;
    if matches!(parsed.coverage, Coverage::Complete | Coverage::Partial(_)) {
        case.partial = case.outcome == Outcome::Data && parsed.coverage != Coverage::Complete;
        let with_kind = |row: Row| row.values.into_iter().chain([("kind".into(), row.kind.into())]).collect();
        case.rows = Some(parsed.rows.into_iter().map(with_kind).collect());
    }
    Ok(())
}

fn operation(typed: &str) -> Result<Operation, String> {
    let mut words = typed.split_whitespace();
    let operation = Operation::new(words.next().ok_or("name an operation, such as \"interfaces\"")?);
    words.try_fold(operation, |operation, argument| {
        let (name, text) = argument.split_once('=').ok_or_else(|| format!("{argument:?} is not NAME=VALUE"))?;
        let value = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Boolean));
        Ok(operation.with(name, value.unwrap_or_else(|_| text.into())))
    })
}
