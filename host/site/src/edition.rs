//! The state that a site's files were in when they were read, to tell when one has been edited since.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Edition(Vec<(PathBuf, Option<Stamp>)>);

/// The inode, the length and the time of the last write.
type Stamp = (u64, u64, SystemTime);

impl Edition {
    /// Call it before reading the file, so that an edit in between counts as a later one. The file may be absent.
    pub(crate) fn note(&mut self, path: &Path) {
        self.0.push((path.to_owned(), stamp(path)));
    }

    /// The first file that is no longer as it was.
    pub fn edited(&self) -> Option<&Path> {
        self.0.iter().find(|(path, then)| stamp(path) != *then).map(|(path, _)| path.as_path())
    }

    /// The same files, as they are now.
    pub fn now(&self) -> Self {
        Self(self.0.iter().map(|(path, _)| (path.clone(), stamp(path))).collect())
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.len(), file.modified().ok()?))
}
