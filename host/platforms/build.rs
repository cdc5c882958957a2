//! Lists the files of the shipped profiles, so that a new folder in platform-profiles/ needs no change to any code.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let profiles = Path::new("../../platform-profiles");
    println!("cargo::rerun-if-changed={}", profiles.display());
    let mut table = String::from("&[\n");
    for folder in sorted(profiles)?.iter().filter(|folder| folder.join("profile.toml").is_file()) {
        for file in sorted(folder)?.iter().filter(|file| file.extension().is_some_and(|ending| ending == "toml")) {
            let (platform, name) = (folder.file_name().unwrap_or_default(), file.file_name().unwrap_or_default());
            let path = format!("/{}", file.display());
            table +=
                &format!("({platform:?}, {name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n");
        }
    }
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("profiles.rs"), table + "]")
}

fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
