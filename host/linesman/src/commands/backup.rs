//! `linesman backup` and `restore`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use linesman_core::text::counted;
use linesman_server::backup::{self, BackupError};
use linesman_server::routes::custody::{BACKUPS, BackupSettings, COPY};
use linesman_site::Recipients;
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::init::prepare_empty;
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};

#[derive(Args)]
pub struct Backup {
    /// The file to write. It holds the site's keys
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Encrypt it to this age public key [default: those under [backups] in site.toml]
    #[arg(long = "recipient", value_name = "KEY")]
    recipients: Vec<String>,
}

#[derive(Args)]
pub struct Restore {
    /// A file that `backup` wrote
    file: PathBuf,
    /// A new or empty folder [default: the one that --site names]
    dir: Option<PathBuf>,
    /// For an encrypted backup, the file that holds its age private key
    #[arg(long, short, value_name = "FILE")]
    identity: Option<PathBuf>,
}

/// A draft beside its place, to be renamed once it is whole, so that a failure leaves an older file as it was.
pub fn draft_of(out: &Path) -> anyhow::Result<NamedTempFile> {
    let dir = out.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    NamedTempFile::new_in(dir).map_err(|error| usage(format!("cannot write {}: {}", out.display(), error.kind())))
}

impl Backup {
    pub async fn run(self, context: &Context) -> Exit {
        let (site, draft) = (context.local_site_dir()?, draft_of(&self.out)?);
        let parse = |keys: &[String]| Recipients::parse(keys).map_err(|why| usage(format!("--recipient {why}")));
        let given = (!self.recipients.is_empty()).then(|| parse(&self.recipients)).transpose()?;
        let (settings, store): (Option<BackupSettings>, PathBuf) =
            context.with_client(async |client| Ok((client.get(BACKUPS).await?, client.post(COPY, &()).await?))).await?;
        let store = TempPath::try_from_path(store)?;
        let recipients = given.or(settings.as_ref().map(|it| parse(&it.recipients)).transpose()?);
        let skip = Vec::from_iter(settings.iter().map(|it| it.folder.as_path()).chain([self.out.as_path()]));
        backup::write((site, store), &draft, &skip, recipients.as_ref())?;
        draft.persist(&self.out).with_context(|| format!("cannot write {}", self.out.display()))?;
        let care = match recipients {
            Some(_) => "It is encrypted, and only the age private key can restore it.",
            None => "It holds the site's keys and every reply: keep it private, or encrypt it with --recipient.",
        };
        say!("Wrote {}. {care}", self.out.display()).and(DONE)
    }
}

fn explained(error: BackupError) -> anyhow::Error {
    match error {
        BackupError::Usage(why) => usage(why),
        BackupError::Store(error) => error.into(),
        error => anyhow::anyhow!("{error}"),
    }
}

impl Restore {
    pub fn run(self, context: &Context) -> Exit {
        let dir = self.dir.as_deref().unwrap_or(context.site_dir());
        let file =
            File::open(&self.file).map_err(|error| usage(format!("cannot read {}: {error}", self.file.display())))?;
        let keys = self.identity.as_deref().map(backup::keys_in).transpose().map_err(explained)?.unwrap_or_default();
        prepare_empty(dir)?;
        let draft = TempDir::new_in(dir)?;
        let verified = backup::restore(file, &keys, draft.path()).map_err(explained)?;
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
