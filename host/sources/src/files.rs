//! Reading a folder of files that people keep.

use std::path::{Path, PathBuf};

const MOST_FILES: usize = 100_000;
const DEEPEST: usize = 8;

/// The files below a folder, by their paths within it, and a note if some lie too deep to be among them.
/// Hidden ones and editors' copies are left out.
pub(crate) fn below(folder: &Path) -> Result<(Vec<PathBuf>, Option<String>), String> {
    let (mut files, mut folders, mut seen, mut note) = (Vec::new(), vec![PathBuf::new()], 0, None);
    while let Some(inner) = folders.pop() {
        let unreadable = |error| format!("{} cannot be read: {error}", folder.join(&inner).display());
        for entry in std::fs::read_dir(folder.join(&inner)).map_err(unreadable)? {
            let name = entry.map_err(unreadable)?.file_name();
            let (path, name) = (inner.join(&name), name.to_string_lossy());
            if name.starts_with(['.', '~']) || ["~", ".bak", ".orig"].iter().any(|end| name.ends_with(end)) {
                continue;
            }
            // Folders count too, since a few links that lead back make millions of them.
            seen += 1;
            if seen > MOST_FILES {
                return Err(format!("{} holds over {MOST_FILES} files and folders", folder.display()));
            }
            match folder.join(&path).is_dir() {
                true if path.components().count() < DEEPEST => folders.push(path),
                true => note = Some(format!("folders {DEEPEST} deep are left out, such as {}", path.display())),
                false => files.push(path),
            }
        }
    }
    files.sort();
    Ok((files, note))
}

/// The error reads on from the file's name.
pub(crate) fn read(path: &Path, most_bytes: u64) -> Result<String, String> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err("is not a plain file".to_owned()),
        Ok(metadata) if metadata.len() > most_bytes => Err(format!("is over {} MiB", most_bytes >> 20)),
        _ => linesman_site::text::read(path).map_err(|error| format!("cannot be read: {error}")),
    }
}
