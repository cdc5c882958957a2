//! `linesman backup` and `restore`.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use linesman_core::text::counted;
use linesman_server::routes::custody::COPY;
use linesman_store::backup;
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::init::prepare_empty;
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};

#[derive(Args)]
pub struct Backup {
    /// The file to write. It holds the site's keys
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Args)]
pub struct Restore {
    /// A file that `backup` wrote
    file: PathBuf,
    /// A new or empty folder [default: the one that --site names]
    dir: Option<PathBuf>,
}

/// A draft beside its place, to be renamed once it is whole, so that a failure leaves an older file as it was.
pub fn draft_of(out: &Path) -> anyhow::Result<NamedTempFile> {
    let dir = out.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    NamedTempFile::new_in(dir).map_err(|error| usage(format!("cannot write {}: {}", out.display(), error.kind())))
}

impl Backup {
    pub async fn run(self, context: &Context) -> Exit {
        let (site, draft) = (context.local_site_dir()?, draft_of(&self.out)?);
        let store: PathBuf = context.with_client(async |client| Ok(client.post(COPY, &()).await?)).await?;
        let store = TempPath::try_from_path(store)?;
        let skipped = [draft.path(), &self.out].map(|path| path.canonicalize().unwrap_or_default());
        backup::write(site, &store, &skipped, BufWriter::new(draft.as_file()))?;
        drop(store);
        let rehearsal = TempDir::new_in(site.join("state/copies"))?;
        backup::restore(BufReader::new(draft.reopen()?), rehearsal.path())
            .context("no backup was written, since it would not restore")?;
        draft.as_file().sync_all()?;
        draft.persist(&self.out).with_context(|| format!("cannot write {}", self.out.display()))?;
        say!("Wrote {}. It holds the site's keys and every reply: keep it private.", self.out.display()).and(DONE)
    }
}

impl Restore {
    pub fn run(self, context: &Context) -> Exit {
        let dir = self.dir.as_deref().unwrap_or(context.site_dir());
        let file =
            File::open(&self.file).map_err(|error| usage(format!("cannot read {}: {error}", self.file.display())))?;
        prepare_empty(dir)?;
        let draft = TempDir::new_in(dir)?;
        let verified = backup::restore(BufReader::new(file), draft.path())?;
        for entry in fs::read_dir(draft.path())?.collect::<Result<Vec<_>, _>>()? {
            fs::rename(entry.path(), dir.join(entry.file_name()))?;
        }
        File::open(dir)?.sync_all()?;
        match verified {
            Some(log) => {
                say!("Restored {}, with {} verified.", dir.display(), counted(log.records as usize, "record"))?
            }
            None => say!("Restored {}. Its key is not in the backup, so its log was not verified.", dir.display())?,
        }
        note!("Whatever was recorded after the backup is not in it, and a checkpoint from then will say so.");
        DONE
    }
}
