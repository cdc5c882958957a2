//! Embeds every file of console/.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=console");
    let (mut folders, mut entries) = (vec![Path::new("console").to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let is_served =
                path.extension().is_some_and(|it| ["html", "css", "js", "svg"].iter().any(|kind| it == *kind));
            if path.is_dir() {
                folders.push(path);
            } else if is_served {
                let path = format!("/{}", path.display());
                entries.push(format!("({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n"));
            }
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo did not set OUT_DIR"))?;
    fs::write(Path::new(&out).join("console.rs"), format!("&[{}]", entries.concat()))
}
