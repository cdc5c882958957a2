//! Finds the saved replies in a file or a folder that someone brings.

use std::path::{Path, PathBuf};

use super::{SavedReply, date_by_file, read_lines, transcript};
use crate::{SiteError, text};

/// A folder of sites, each with a folder of devices, is as deep as anyone files them.
const DEEPEST: usize = 4;
const ENDINGS: [&str; 6] = ["txt", "log", "raw", "out", "json", "xml"];

#[derive(Default)]
pub struct Gathered {
    pub replies: Vec<SavedReply>,
    /// The files that gave nothing, and why.
    pub passed_over: Vec<SiteError>,
}

pub fn gather(path: &Path) -> Result<Gathered, SiteError> {
    let mut gathered = Gathered::default();
    match path.is_dir() {
        true => gathered.folder(path, 0)?,
        false => gathered.replies = replies_in(path, None)?,
    }
    match gathered.replies.is_empty() {
        true => Err(gathered.passed_over.pop().unwrap_or_else(|| SiteError::new(path, "it holds no saved replies"))),
        false => Ok(gathered),
    }
}

impl Gathered {
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<(), SiteError> {
        let unreadable = |error| SiteError::new(folder, format!("cannot be read: {error}"));
        let entries = std::fs::read_dir(folder).map_err(unreadable)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<PathBuf>, _>>().map_err(unreadable)?;
        paths.retain(|path| !name_of(path).starts_with('.') && name_of(path) != "__MACOSX");
        paths.sort();
        let device = name_of(&folder.canonicalize().map_err(unreadable)?);
        for path in paths {
            match path.is_dir() {
                true if depth < DEEPEST => self.folder(&path, depth + 1)?,
                true => self.passed_over.push(SiteError::new(&path, "this folder lies too deep")),
                false => match replies_in(&path, Some(&device)) {
                    Ok(replies) => self.replies.extend(replies),
                    // Half of a file of JSON lines would pass for the whole network.
                    Err(error) if path.extension().is_some_and(|it| it == "jsonl") => return Err(error),
                    Err(error) => self.passed_over.push(error),
                },
            }
        }
        Ok(())
    }
}

/// `folder` names the device of a file that is named after its command.
fn replies_in(file: &Path, folder: Option<&str>) -> Result<Vec<SavedReply>, SiteError> {
    let text = text::read_site_file(file)?;
    let name = name_of(file);
    let stem = name.rsplit_once('.').filter(|(_, ending)| ENDINGS.contains(&&*ending.to_lowercase()));
    let stem = stem.map_or(&*name, |(stem, _)| stem);
    let command = if stem.contains(' ') { stem.to_owned() } else { stem.replace('_', " ") };
    let device = folder.filter(|_| transcript::is_read(&command));
    let mut replies = match device {
        None if text.trim_start().starts_with('{') => read_lines(file, &text)?,
        _ => transcript::replies(&text, device.unwrap_or(stem)),
    };
    if let Some(device) = device {
        replies.iter_mut().for_each(|reply| reply.device = device.to_owned());
        if replies.is_empty() {
            replies.push(transcript::whole_reply(device, &command, &text));
        }
    }
    if replies.is_empty() {
        let forms = "it is not JSON lines, a terminal log or a support dump, nor named after a command, as \
                     r1/show_version.txt is";
        return Err(SiteError::new(file, forms));
    }
    date_by_file(file, &mut replies);
    Ok(replies)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
