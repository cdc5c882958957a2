//! `linesman plugin test`.

use std::path::PathBuf;

use clap::Args;
use linesman_access::Conformance;
use linesman_core::text::{counted, one_line};
use linesman_platforms::cases::CaseFile;
use linesman_platforms::{Kind, Platform, Platforms};

use super::author::PackingOptions;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, paint};

#[derive(Args)]
pub struct Test {
    /// A profile's folder, a folder of TextFSM templates, or a .wasm file
    source: PathBuf,
    /// The folder of cases [default: `cases` in the source's folder]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// The platform that the cases are from, when the plugin is a parser or a classifier
    #[arg(long)]
    platform: Option<String>,
    /// Split the replies as an earlier run did [default: at random]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    packing: PackingOptions,
}

impl Test {
    pub async fn run(self) -> Exit {
        let platforms = Platforms::open(None, None)?;
        let vetted = self.packing.vet(&self.source, &platforms).await?;
        vetted.warn();
        let (name, is_platform) = (vetted.draft.name(), vetted.draft.declaration.kind() == Kind::Platform);
        let subject = is_platform.then_some(name).or(self.platform.as_deref());
        let subject = subject.ok_or_else(|| usage(format!("{name} serves any platform; name one with --platform")))?;
        let platform = platforms.with_draft(vetted.draft.clone())?.catalog().load(subject).await?;
        let folder = self.cases.unwrap_or_else(|| super::cases_of(&self.source));
        let files = CaseFile::read_all(&folder)?;

        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let bench = Conformance::new(&platform, seed).map_err(anyhow::Error::msg)?;
        let (mut total, mut failed) = (0, 0);
        for (file, case) in files.iter().flat_map(|file| file.cases.iter().map(move |case| (file, case))) {
            total += 1;
            if let Err(why) = bench.run(file, case).await {
                failed += 1;
                say!("{} {}", paint(BAD, "FAIL"), case.mistake(&why))?;
            }
        }
        if total == 0 {
            return Err(usage(format!("{} holds no cases; `linesman plugin try` saves some", folder.display())));
        }
        for (name, meant) in bench.slips() {
            note!("{} Linesman reads no value {name:?}; did you mean {meant:?}?", paint(DOUBTFUL, "warning:"));
        }
        if is_platform {
            warn_of_untested(&platform, &files);
            super::requests::print_abilities(platform.description())?;
        }
        say!("{name}: {} of {} passed (--seed {seed})", total - failed, counted(total, "case"))?;
        done_if(failed == 0)
    }
}

fn warn_of_untested(platform: &Platform, files: &[CaseFile]) {
    let mut untested = platform.description().parsed_operations.clone();
    for case in files.iter().flat_map(|file| &file.cases).filter(|case| case.rows.is_some()) {
        untested.retain(|operation| Some(operation) != case.operation.as_ref());
    }
    if !untested.is_empty() {
        let names = untested.join(", ");
        note!("{} no case checks the rows of: {}", paint(DOUBTFUL, "warning:"), one_line(&names));
    }
}
