//! `linesman evidence`.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use linesman_core::text::{counted, one_line, printable, shorten};
use linesman_core::{CaseId, EvidenceId};
use linesman_server::routes::Items;
use linesman_server::routes::evidence::{BUNDLE, EVIDENCE, VERIFY, Verify};
use linesman_store::{Filter, PublicKey, Record, Store, Verified, bundle};

use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::{DOUBTFUL, FAINT, GOOD, json_line, paint, table};

#[derive(Subcommand)]
pub enum Evidence {
    /// List records, oldest first
    List {
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        #[arg(long, value_name = "DEV")]
        device: Option<String>,
        /// Only the newest N [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Only records before this one
        #[arg(long, value_name = "ID")]
        before: Option<EvidenceId>,
        #[arg(long)]
        json: bool,
    },
    /// Print a record with its whole redacted text
    Show {
        id: EvidenceId,
        #[arg(long)]
        json: bool,
    },
    /// Write a bundle that verifies offline
    Export {
        /// Only this case's records
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Verify the site's log, or a bundle with no site
    Verify {
        file: Option<PathBuf>,
        /// The signer's public key, or a file that holds it
        #[arg(long)]
        key: Option<String>,
        #[arg(long)]
        json: bool,
    },
    /// Print the site's public key
    Key,
}

const LISTED_FOR_PEOPLE: usize = 50;

impl Evidence {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List { case, device, limit, before, json } => {
                let filter = Filter { case, device, before, limit: limit.or((!json).then_some(LISTED_FOR_PEOPLE)) };
                let listed = context.with_client(async |client| Ok(client.query(EVIDENCE, &filter).await?)).await?;
                let Items::<Record> { items } = listed;
                if json { items.iter().try_for_each(listed_as_json)? } else { print_list(&items, filter.limit)? }
            }
            Self::Show { id, json } => {
                let path = format!("{EVIDENCE}/{id}");
                let record: Record = context.with_client(async |client| Ok(client.get(&path).await?)).await?;
                if json { json_line(&record)? } else { print_record(&record)? }
            }
            Self::Export { case, out } => export(context, case, &out).await?,
            Self::Verify { file, key, json } => {
                let verified = verify(context, file.as_deref(), key.as_deref()).await?;
                if json { json_line(&verified)? } else { print_verified(&verified)? }
            }
            Self::Key => say!("{}", Store::public_key_of(context.existing_site_dir()?)?)?,
        }
        DONE
    }
}

async fn export(context: &Context, case: Option<CaseId>, out: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write {}", out.display());
    // Written beside its place and then renamed, so that a failure leaves an older bundle whole.
    let dir = out.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft =
        tempfile::NamedTempFile::new_in(dir).map_err(|error| usage(error.kind())).with_context(cannot_write)?;
    let path = format!("{BUNDLE}{}", case.map(|case| format!("?case={case}")).unwrap_or_default());
    let save = |piece: bytes::Bytes| draft.write_all(&piece).with_context(cannot_write);
    context.with_client(async |client| client.download(&path, save).await).await?;
    let Verified { records, key, .. } = bundle::verify(&mut BufReader::new(draft.reopen()?), None)?;
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist(out).map_err(|failure| failure.error).with_context(cannot_write)?;
    note!("Wrote {} to {}. To verify it anywhere:", counted(records as usize, "record"), out.display());
    note!("  linesman evidence verify {} --key {key}", out.display());
    Ok(())
}

async fn verify(context: &Context, file: Option<&Path>, key: Option<&str>) -> Result<Verified> {
    let key = key.map(read_key).transpose()?;
    let Some(file) = file else {
        let request = Verify { key: key.map(|key| key.to_string()) };
        return context.with_client(async |client| Ok(client.post(VERIFY, &request).await?)).await;
    };
    let input = File::open(file).map_err(|error| usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(bundle::verify(&mut BufReader::new(input), key.as_ref())?)
}

fn read_key(typed: &str) -> Result<PublicKey> {
    let text = linesman_site::text::read(Path::new(typed)).unwrap_or_else(|_| typed.to_owned());
    text.parse().map_err(|error| usage(format!("--key: {error}")))
}

fn print_verified(verified: &Verified) -> Result<()> {
    let of = verified.case.map(|case| format!(" of {case}")).unwrap_or_default();
    say!(
        "{} {}{of}, each as it was recorded.",
        paint(GOOD, "Verified:"),
        counted(verified.records as usize, "record")
    )?;
    if verified.erased > 0 {
        say!("{} The text of {} is gone.", paint(DOUBTFUL, "Erased:"), counted(verified.erased as usize, "record"))?;
    }
    if verified.signer_checked {
        return say!("Signed by the key given.");
    }
    let warning = paint(DOUBTFUL, "The signer was not checked:");
    say!("{warning} the key came with the evidence. Pass --key with a copy that you trust.")?;
    say!("It names {}", verified.key)
}

/// A listing has no text, and an empty field would say that the record has none.
fn listed_as_json(record: &Record) -> Result<()> {
    let mut fields = serde_json::to_value(record)?;
    fields.as_object_mut().map(|fields| fields.shift_remove("text"));
    json_line(&fields)
}

fn print_list(records: &[Record], limit: Option<usize>) -> Result<()> {
    let Some(first) = records.first() else { return say!("No records.") };
    let row = |Record { id, header, .. }: &Record| {
        [
            id.to_string(),
            format!("{:.0}", header.collected_at),
            header.case.map(|case| case.to_string()).unwrap_or_default(),
            header.device.clone().unwrap_or_default(),
            header.outcome.map_or(header.kind.as_str(), |outcome| outcome.as_str()).to_owned(),
            shorten(header.command.as_ref().unwrap_or(&header.reason), 70).into_owned(),
        ]
    };
    table(["ID", "TIME", "CASE", "DEVICE", "RESULT", "WHAT"], records.iter().map(row))?;
    if limit == Some(records.len()) && first.id.0 > 1 {
        note!("{}", paint(FAINT, format_args!("For earlier records, add --before {}.", first.id)));
    }
    Ok(())
}

fn print_record(record: &Record) -> Result<()> {
    let field = |name: &str, value: &str| say!("{} {}", paint(FAINT, format_args!("{name:<13}")), one_line(value));
    field("id", &record.id.to_string())?;
    for (name, value) in serde_json::to_value(&record.header)?.as_object().into_iter().flatten() {
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            field(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
        }
    }
    if record.erased {
        return say!("\n{}", paint(DOUBTFUL, "Its text is erased, or the key of its day is missing from keys/days."));
    }
    say!("\n{}", printable(record.text.trim_end_matches('\n')))
}
