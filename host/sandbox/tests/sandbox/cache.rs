use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use linesman_sandbox::{Limits, Sandbox};

use crate::{HOSTILE, parse};

async fn load_and_call(folders: &[&Path], data: &str) {
    let sandbox = Sandbox::new(folders.iter().map(PathBuf::from).collect(), Limits::default()).unwrap();
    parse(&sandbox.load(HOSTILE.into(), data.as_bytes().into()).await.unwrap()).await.unwrap();
}

fn only_entry(folder: &Path) -> (PathBuf, u64) {
    let entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1, "{entries:?}");
    (entries[0].clone(), fs::metadata(&entries[0]).unwrap().ino())
}

#[tokio::test]
async fn only_a_whole_entry_that_nobody_else_could_write_is_used() {
    let root = tempfile::tempdir().unwrap();
    let (open, private) = (root.path().join("open"), root.path().join("private"));
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    let folders = [open.as_path(), private.as_path()];

    tokio::join!(load_and_call(&folders, "no misdeed"), load_and_call(&folders, "other data"));
    assert_eq!(fs::read_dir(&open).unwrap().count(), 0);
    let (entry, first) = only_entry(&private);
    load_and_call(&folders, "third data").await;
    assert_eq!(only_entry(&private).1, first, "the entry is keyed on the code alone");

    let mut bytes = fs::read(&entry).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&entry, bytes).unwrap();
    load_and_call(&folders, "no misdeed").await;
    let (_, second) = only_entry(&private);
    assert_ne!(second, first, "a damaged entry is compiled again");

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    load_and_call(&folders, "no misdeed").await;
    assert_ne!(only_entry(&private).1, second, "an entry that others can write is compiled again");
}
