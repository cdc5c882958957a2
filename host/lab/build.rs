//! Embeds every file of fixtures/recordings.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = Path::new("../../fixtures/recordings").canonicalize()?;
    println!("cargo::rerun-if-changed=../../fixtures/recordings");
    let mut entries = Vec::new();
    for file in fs::read_dir(folder)? {
        if let Some(name) = file?.file_name().to_str().and_then(|name| name.strip_suffix(".json.gz")) {
            let path = format!("/../../fixtures/recordings/{name}.json.gz");
            entries.push(format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo did not set OUT_DIR"))?;
    fs::write(Path::new(&out).join("recordings.rs"), format!("&[{}]", entries.concat()))
}
