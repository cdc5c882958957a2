//! A folder of files that are only appended to. Each is named for its first millisecond; its extension is its format.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

const EXTENSION: &str = "v1";
const LARGEST_FILE: u64 = 16 << 20;
const DAY_MS: i64 = 86_400_000;
/// Entries reach the files a little out of order.
const DISORDER_MS: i64 = 60_000;

/// Each file and its first millisecond, oldest first.
pub(crate) fn list(dir: &Path) -> io::Result<Vec<(i64, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let first = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        files.extend(first.filter(|_| path.extension().is_some_and(|it| it == EXTENSION)).map(|first| (first, path)));
    }
    files.sort();
    Ok(files)
}

/// The files that may hold what arrived in that time. One that has made way meanwhile is left out.
pub(crate) fn between(
    dir: &Path,
    since: Timestamp,
    until: Timestamp,
) -> io::Result<impl Iterator<Item = io::Result<File>>> {
    let (listed, since, until) = (list(dir)?, since.as_millisecond(), until.as_millisecond());
    let ends: Vec<i64> = listed.iter().skip(1).map(|(next, _)| *next).chain([until]).collect();
    let is_then =
        move |((first, _), end): &((i64, PathBuf), i64)| *first <= until + DISORDER_MS && end + DISORDER_MS >= since;
    let opened = listed.into_iter().zip(ends).filter(is_then).map(|((_, path), _)| File::open(path));
    Ok(opened.filter(|file| !file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)))
}

pub(crate) struct Segments {
    dir: PathBuf,
    max_size: u64,
    keep: Duration,
    open: Option<Open>,
    /// Set once entries have been removed.
    pub kept_since: Option<Timestamp>,
}

struct Open {
    file: File,
    first: i64,
    size: u64,
}

impl Segments {
    pub fn new(dir: &Path, max_size: u64, keep: Duration) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        Ok(Self { dir: dir.to_owned(), max_size, keep, open: None, kept_since: None })
    }

    /// Each entry is the time of its arrival and its bytes, which stay in one file.
    pub fn append(&mut self, entries: impl IntoIterator<Item = (Timestamp, Vec<u8>)>) -> io::Result<()> {
        let (mut bytes, file_size) = (Vec::new(), (self.max_size / 8).min(LARGEST_FILE));
        for (at, entry) in entries {
            let at = at.as_millisecond();
            let has_room = |open: &Open| open.size + (bytes.len() as u64) < file_size && at - open.first < DAY_MS;
            if !self.open.as_ref().is_some_and(has_room) {
                self.write(&std::mem::take(&mut bytes))?;
                self.begin_file(at, file_size)?;
            }
            bytes.extend(entry);
        }
        self.write(&bytes)
    }

    /// After a failure the next entry starts a new file, so that it is not joined to half of one.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.file.write_all(bytes)?;
        open.size += bytes.len() as u64;
        self.open = Some(open);
        Ok(())
    }

    fn begin_file(&mut self, at: i64, room: u64) -> io::Result<()> {
        self.sync();
        // Names must rise even if the clock does not.
        let first = list(&self.dir)?.last().map_or(at, |(newest, _)| at.max(newest + 1));
        let path = self.dir.join(format!("{first:013}.{EXTENSION}"));
        self.open =
            Some(Open { file: File::options().append(true).create(true).mode(0o600).open(path)?, first, size: 0 });
        self.trim(room)
    }

    /// Removes the oldest files, until the rest are young enough and leave this much room.
    pub fn trim(&mut self, room: u64) -> io::Result<()> {
        let files = list(&self.dir)?;
        let size = |path: &Path| fs::metadata(path).map_or(0, |metadata| metadata.len());
        let mut total = files.iter().map(|(_, path)| size(path)).sum::<u64>() + room;
        let oldest_kept = Timestamp::now().as_millisecond().saturating_sub_unsigned(self.keep.as_millis() as u64);
        for ((first, path), (next, _)) in files.iter().zip(files.iter().skip(1)) {
            if total <= self.max_size && (*next).min(first + DAY_MS) >= oldest_kept {
                break;
            }
            total = total.saturating_sub(size(path));
            fs::remove_file(path)?;
            self.kept_since = Timestamp::from_millisecond(*next).ok();
        }
        Ok(())
    }

    pub fn sync(&self) {
        if let Some(Err(error)) = self.open.as_ref().map(|open| open.file.sync_data()) {
            tracing::warn!(%error, "what was received may not be on the disk");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entries_make_way_and_that_is_known() {
        let dir = tempfile::tempdir().unwrap();
        let mut segments = Segments::new(dir.path(), 1 << 16, Duration::from_secs(3600)).unwrap();
        segments.append(vec![(Timestamp::now(), vec![b'x'; 60]); 5000]).unwrap();
        let kept: u64 = list(dir.path()).unwrap().iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
        assert!((1 << 15..=1 << 16).contains(&kept) && segments.kept_since.is_some(), "{kept}");
    }

    #[test]
    fn entries_that_are_too_old_go() {
        let dir = tempfile::tempdir().unwrap();
        let mut segments = Segments::new(dir.path(), 1 << 20, Duration::from_secs(30 * 86_400)).unwrap();
        let times = [32, 29, 0].map(|days| Timestamp::now() - Duration::from_secs(days * 86_400));
        segments.append(times.map(|at| (at, vec![b'x']))).unwrap();
        assert_eq!(list(dir.path()).unwrap().len(), 2);
        assert_eq!(segments.kept_since.unwrap().as_millisecond(), times[1].as_millisecond());
    }
}
