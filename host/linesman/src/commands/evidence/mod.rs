//! `linesman evidence`.

mod custody;

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use linesman_core::text::{counted, one_line, printable, shorten};
use linesman_core::{CaseId, EvidenceId};
use linesman_server::routes::Items;
use linesman_server::routes::evidence::{BUNDLE, CHECKPOINT, EVIDENCE, KEYS, VERIFY, Verify};
use linesman_store::{Checkpoint, Filter, PublicKey, Record, Store, Verified, bundle};

use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::{DOUBTFUL, FAINT, GOOD, json_line, paint, print_fields, table};

#[derive(Subcommand)]
pub enum Evidence {
    /// List records, oldest first
    List {
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        #[arg(long, value_name = "DEV")]
        device: Option<String>,
        /// Only records with this in their command or text
        #[arg(long, value_name = "TEXT")]
        contains: Option<String>,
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
        /// Print its bytes as they arrived, with their secrets, as the auditor who holds LINESMAN_TOKEN. This is recorded
        #[arg(long, conflicts_with = "json")]
        raw: bool,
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
        /// A file with checkpoints that were kept elsewhere, all of which the log must extend
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        #[arg(long)]
        json: bool,
    },
    /// Print the site's public key
    Key {
        /// Every key that it has had, oldest first
        #[arg(long)]
        all: bool,
    },
    /// Print the log's signed head, to keep elsewhere
    Checkpoint,
    /// Give the site a new signing key, while nothing else uses it
    RotateKey,
    /// Set aside a log that is lost or damaged, and start another under a new key
    NewLog {
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Erase the text of records, and all that repeats it. Every proof still holds
    Erase(custody::Erase),
    /// Place, list and release legal holds
    #[command(subcommand)]
    Hold(custody::Hold),
}

const LISTED_FOR_PEOPLE: usize = 50;

impl Evidence {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List { case, device, contains, limit, before, json } => {
                let (filter, limit) = (
                    Filter { case, device, contains, ..Filter::default() },
                    limit.or((!json).then_some(LISTED_FOR_PEOPLE)),
                );
                let (cursor, count) = (before.map(String::from), limit.unwrap_or(usize::MAX));
                let mut items = context
                    .with_client(async |client| Ok(client.first_after(cursor, count, EVIDENCE, &filter).await?))
                    .await?;
                items.reverse();
                if json { items.iter().try_for_each(listed_as_json)? } else { print_list(&items, limit)? }
            }
            Self::Show { id, raw: true, .. } => {
                let (path, mut bytes) = (format!("{EVIDENCE}/{id}/raw"), Vec::new());
                let keep = |piece: bytes::Bytes| Ok(bytes.write_all(&piece)?);
                context.with_client(async |client| context.token_holder(client)?.download(&path, keep).await).await?;
                match std::io::IsTerminal::is_terminal(&std::io::stdout()) {
                    true => say!("{}", printable(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n")))?,
                    false => std::io::stdout().write_all(&bytes)?,
                }
            }
            Self::Show { id, json, .. } => {
                let path = format!("{EVIDENCE}/{id}");
                let record: Record = context.with_client(async |client| Ok(client.get(&path).await?)).await?;
                if json { json_line(&record)? } else { print_record(&record)? }
            }
            Self::Export { case, out } => export(context, case, &out).await?,
            Self::Verify { file, key, checkpoint, json } => {
                let verified = verify(context, file.as_deref(), key.as_deref(), checkpoint.as_deref()).await?;
                if json { json_line(&verified)? } else { print_verified(&verified)? }
            }
            Self::Key { all } => {
                let keys: Vec<String> = match context.is_remote() {
                    true => context.with_client(async |client| Ok(client.get::<Items<_>>(KEYS).await?.items)).await?,
                    false => {
                        Store::public_keys_of(context.local_site_dir()?)?.iter().map(ToString::to_string).collect()
                    }
                };
                keys.iter()
                    .skip(if all { 0 } else { keys.len().saturating_sub(1) })
                    .try_for_each(|key| say!("{}", one_line(key)))?;
            }
            Self::Checkpoint => {
                let note: String = context.with_client(async |client| Ok(client.get(CHECKPOINT).await?)).await?;
                say!("{}", printable(note.trim_end()))?;
            }
            Self::RotateKey => custody::rotate_key(context).await?,
            Self::NewLog { yes } => custody::new_log(context, yes)?,
            Self::Erase(erase) => erase.run(context).await?,
            Self::Hold(hold) => context.with_client(async |client| hold.run(client).await).await?,
        }
        DONE
    }
}

async fn export(context: &Context, case: Option<CaseId>, out: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write {}", out.display());
    let mut draft = super::backup::draft_of(out)?;
    let path = format!("{BUNDLE}{}", case.map(|case| format!("?case={case}")).unwrap_or_default());
    let save = |piece: bytes::Bytes| draft.write_all(&piece).with_context(cannot_write);
    context.with_client(async |client| client.download(&path, save).await).await?;
    let Verified { records, key, .. } = bundle::verify(&mut BufReader::new(draft.reopen()?), None, &[])?;
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist(out).map_err(|failure| failure.error).with_context(cannot_write)?;
    note!("Wrote {} to {}. To verify it anywhere:", counted(records as usize, "record"), out.display());
    note!("  linesman evidence verify {} --key {key}", out.display());
    Ok(())
}

async fn verify(
    context: &Context,
    file: Option<&Path>,
    key: Option<&str>,
    checkpoints: Option<&Path>,
) -> Result<Verified> {
    let checkpoints = checkpoints.map(read_checkpoints).transpose()?.unwrap_or_default();
    let key = key.map(read_key).transpose()?;
    let Some(file) = file else {
        let request = Verify { key: key.map(|key| key.to_string()), checkpoints };
        return context.with_client(async |client| Ok(client.post(VERIFY, &request).await?)).await;
    };
    let input = File::open(file).map_err(|error| usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(bundle::verify(&mut BufReader::new(input), key.as_ref(), &checkpoints)?)
}

fn read_checkpoints(file: &Path) -> Result<Vec<String>> {
    let text =
        linesman_site::text::read(file).map_err(|error| usage(format!("cannot read {}: {error}", file.display())))?;
    Some(Checkpoint::notes_in(&text))
        .filter(|notes| !notes.is_empty())
        .ok_or_else(|| usage(format!("{} holds no checkpoint", file.display())))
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
    if verified.lost > 0 {
        let texts = counted(verified.lost as usize, "text");
        say!("{} Nobody erased {texts}, for which keys/days or keys/state has no key.", paint(DOUBTFUL, "Lost:"))?;
    }
    if let Some(size) = verified.extends {
        say!("It extends every checkpoint given, of which the latest has {}.", counted(size as usize, "record"))?;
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

pub fn print_record(record: &Record) -> Result<()> {
    print_fields(&serde_json::json!({"id": record.id}))?;
    print_fields(&record.header)?;
    if record.erased {
        return say!("\n{}", paint(DOUBTFUL, "Its text is erased, or its key is missing from keys/days."));
    }
    say!("\n{}", printable(record.text.trim_end_matches('\n')))
}
