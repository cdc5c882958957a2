//! The stop switch: a file, so that it works with no owner, a broken configuration or a full queue.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct StopSwitch {
    path: PathBuf,
}

impl StopSwitch {
    pub fn of(site: &Path) -> Self {
        Self { path: site.join("state/stopped") }
    }

    /// Halts device traffic until [`Self::release`]. The note says who did it and why, and follows any earlier one.
    pub fn engage(&self, note: &str) -> io::Result<()> {
        let dir = self.path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        let note =
            if file.metadata().is_ok_and(|it| it.len() > 0) { format!("; also {note}") } else { note.to_owned() };
        // On a full disk the note is lost, but the empty file still stops traffic.
        if let Err(error) = file.write_all(note.as_bytes()).and_then(|()| file.sync_all()) {
            tracing::warn!(%error, "the stop switch is on, but its note was not saved");
        }
        File::open(dir)?.sync_all()
    }

    /// Returns whether it was engaged.
    pub fn release(&self) -> io::Result<bool> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// The note, while it is engaged. A switch that cannot be read counts as engaged.
    pub fn engaged(&self) -> Option<String> {
        match fs::read(&self.path) {
            Ok(note) => Some(String::from_utf8_lossy(&note).trim().to_owned()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => Some(format!("{} cannot be read: {error}", self.path.display())),
        }
    }

    pub(crate) async fn until(&self, engaged: bool) {
        while self.engaged().is_some() != engaged {
            tokio::time::sleep(POLL).await;
        }
    }
}
