//! Profiles, packages and a site's plugins, with real components.

#![cfg(test)]

mod catalog;
mod changes;
mod generated;
mod packages;
mod profiles;

use std::fs;
use std::path::{Path, PathBuf};

use linesman_platforms::{Draft, Error, Packing, Platforms, Source};
use tempfile::TempDir;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

async fn draft(source: &Path) -> Result<Draft, Error> {
    Source::read(source)?.draft(&Platforms::open(None, None)?, &Packing::default()).await
}

/// The first four lines of a profile.
fn identity(platform: &str, version: &str) -> String {
    format!("format = 1\nplatform = {platform:?}\ntitle = \"Acme\"\nversion = {version:?}\n")
}
