//! Configurations as files, one for each device: in a folder, or in a git repository such as Oxidized keeps.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::table::CONFIGURATION;
use linesman_core::text::{counted, shorten};
use linesman_core::{Collection, Device, Network, Operation, Outcome, StateKind};
use tokio::io::AsyncReadExt;

use crate::answer::{Failure, Line, Sheet, stamp};
use crate::diff::edits;
use crate::files::below;
use crate::hub::{Asked, Hub, configured};

const LARGEST_FILE: u64 = 32 << 20;
const GIT_TIME: Duration = Duration::from_secs(60);
const MOST_COMMITS: usize = 50;

pub(super) async fn answer(asked: &Asked<'_>, source: &str) -> Result<Sheet, Failure> {
    asked.only_arguments(&[])?;
    let (hub, device) = (asked.hub, asked.device()?);
    let mut sheet = Sheet { is_configuration: true, ..asked.sheet(StateKind::Intended) };
    let intended = if source == "git" {
        let repository = Git::of(hub)?;
        let file = file_of(hub, device, &repository.files().await?)?;
        let newest = repository.commits(&file).await?.into_iter().next();
        sheet.notes.extend(newest.iter().map(|commit| format!("{} at commit {:.12}", file.display(), commit.id)));
        sheet.observed_at = newest.map(|commit| commit.at);
        repository.text("HEAD", &file).await?
    } else {
        let folder = configured(hub.settings().intent.configurations.as_ref(), "intent")?;
        let (files, too_deep) = below(folder).map_err(Failure::unreachable)?;
        let file = file_of(hub, device, &files).map_err(|failure| failure.adding(too_deep))?;
        let (path, name) = (folder.join(&file), file.display());
        sheet.notes.push(format!("from {name}"));
        sheet.observed_at = super::modified(&path);
        crate::files::read(&path, LARGEST_FILE).map_err(|why| Failure::unclear(format!("{name} {why}")))?
    };
    if asked.query.name.as_deref() != Some("drift") {
        sheet.add_text(&intended);
        return Ok(sheet);
    }
    let running = running_configuration(asked, device).await?.checks;
    if let Some(failed) = running.iter().find(|check| !check.outcome.succeeded()) {
        return Err(Failure::new(
            failed.outcome,
            format!("the running configuration was not read ({})", failed.evidence),
        ));
    }
    sheet.notes.extend(running.iter().map(|check| format!("compared with {}", check.evidence)));
    let running = running.iter().map(|check| check.output.as_str()).collect::<Vec<_>>().join("\n");
    let differences = edits(&hub.ignored.strip(&asked.redact.part(&intended)), &hub.ignored.strip(&running));
    sheet.add_edits(&differences, ["unintended", "missing"], || Line::new("drift").word("device", device.node()));
    Ok(sheet)
}

/// From the first of the node's rows whose platform can give it.
async fn running_configuration(asked: &Asked<'_>, device: &Device) -> Result<Collection, Failure> {
    for row in asked.hub.site.inventory.rows_of(device.node()) {
        let facts = asked.reader.platform(&row.name).await.map_err(Failure::refused)?;
        if facts.operations.iter().any(|name| name == CONFIGURATION) {
            let operation = Operation::new(CONFIGURATION);
            return asked.reader.collect(&row.name, &operation, asked.request).await.map_err(Failure::refused);
        }
    }
    Err(Failure::refused("its platform has no command that shows the configuration"))
}

pub(crate) async fn changes(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    asked.only_arguments(&[])?;
    let (hub, device, repository) = (asked.hub, asked.device()?, Git::of(asked.hub)?);
    let file = file_of(hub, device, &repository.files().await?)?;
    let commits = repository.commits(&file).await?;
    let mut sheet = Sheet { is_configuration: true, ..asked.sheet(StateKind::Historical) };
    sheet.observed_at = commits.first().map(|commit| commit.at);
    sheet.notes.push("each time is that of a commit; what changed after the last backup is not here".to_owned());
    if let Some(oldest) = commits.last().filter(|oldest| oldest.at > asked.window.since) {
        sheet.shortfalls.push(format!("the history of {} reaches back only to {}", file.display(), stamp(oldest.at)));
    }
    let is_within = |(after, _): &(&Commit, &Commit)| (asked.window.since..=asked.window.end()).contains(&after.at);
    let pairs: Vec<_> = commits.iter().zip(commits.iter().skip(1)).filter(is_within).collect();
    if pairs.len() > MOST_COMMITS {
        sheet.shortfalls.push(format!("only the last {MOST_COMMITS} of {} commits are compared", pairs.len()));
    }
    for (after, before) in pairs.into_iter().take(MOST_COMMITS).rev() {
        let (old, new) = (repository.text(&before.id, &file).await?, repository.text(&after.id, &file).await?);
        let [old, new] = [old, new].map(|text| hub.ignored.strip(&asked.redact.part(&text)));
        sheet.add_edits(&edits(&old, &new), ["added", "removed"], || {
            let line =
                Line::new("change").time(after.at).word("device", device.node()).field("after", stamp(before.at));
            line.field("part", CONFIGURATION)
                .field("commit", format!("{:.12}", after.id))
                .field("author", &after.author)
        });
    }
    Ok(sheet)
}

/// The file that is named for the device or its address, with or without an extension or a domain.
fn file_of(hub: &Hub, device: &Device, files: &[PathBuf]) -> Result<PathBuf, Failure> {
    let rows = hub.site.inventory.rows_of(device.node());
    let names: BTreeSet<String> =
        rows.flat_map(|row| [&row.name, row.node(), &row.host].map(str::to_lowercase)).collect();
    let is_its = |file: &&PathBuf| {
        let file = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_suffix = |rest: &str| {
            rest.is_empty() || rest.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic))
        };
        names.iter().any(|name| file.strip_prefix(name.as_str()).is_some_and(is_suffix))
    };
    match files.iter().filter(is_its).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Failure::refused(format!("no file there is named for {}", device.node()))),
        [first, second, ..] => Err(Failure::unclear(format!(
            "both {} and {} are named for it; keep one",
            first.display(),
            second.display()
        ))),
    }
}

fn coverage(hub: &Hub, files: &[PathBuf]) -> Result<String, Failure> {
    let covered = hub.site.inventory.devices().iter().filter(|device| file_of(hub, device, files).is_ok());
    match covered.map(Device::node).collect::<BTreeSet<_>>().len() {
        0 => Err(Failure::unclear(format!("none of its {} is named for a device", counted(files.len(), "file")))),
        count => Ok(format!("configurations of {}", counted(count, "device"))),
    }
}

pub(super) fn check_folder(hub: &Hub, folder: &Path) -> Result<String, Failure> {
    let (files, too_deep) = below(folder).map_err(Failure::unreachable)?;
    let covered = coverage(hub, &files).map_err(|failure| failure.adding(too_deep.clone()))?;
    Ok(Vec::from_iter([covered].into_iter().chain(too_deep)).join("; "))
}

pub(crate) async fn check_git(asked: &Asked<'_>) -> Result<String, Failure> {
    coverage(asked.hub, &Git::of(asked.hub)?.files().await?)
}

struct Git<'a>(&'a Path);

struct Commit {
    id: String,
    at: Timestamp,
    author: String,
}

impl<'a> Git<'a> {
    fn of(hub: &'a Hub) -> Result<Self, Failure> {
        configured(hub.settings().intent.git.as_ref(), "intent").map(|path| Self(path))
    }

    async fn files(&self) -> Result<Vec<PathBuf>, Failure> {
        let listed = self.run(&["ls-tree", "-r", "-z", "--full-tree", "--name-only", "HEAD"]).await?;
        Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Newest first.
    async fn commits(&self, file: &Path) -> Result<Vec<Commit>, Failure> {
        let path = format!(":(top,literal){}", file.display());
        // Some releases of git list nothing at all for the shorter `--diff-filter=d`.
        let log = self
            .run(&["log", "--no-show-signature", "--diff-filter=ACMRT", "--format=%H %ct %an", "--", &path])
            .await?;
        let commit = |line: &str| {
            let [id, at, author] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(Commit {
                id: id.to_owned(),
                at: Timestamp::from_second(at.parse().ok()?).ok()?,
                author: author.to_owned(),
            })
        };
        let commits: Option<Vec<Commit>> = String::from_utf8_lossy(&log).lines().map(commit).collect();
        let unread = || Failure::unclear(format!("git gave no readable history of {}", file.display()));
        commits.filter(|commits| !commits.is_empty()).ok_or_else(unread)
    }

    async fn text(&self, commit: &str, file: &Path) -> Result<String, Failure> {
        Ok(linesman_site::text::decode(
            &self.run(&["cat-file", "blob", &format!("{commit}:{}", file.display())]).await?,
        ))
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, Failure> {
        // Named outright, git trusts a repository that another user owns, and looks in no folder above it.
        let directory = Some(self.0.join(".git")).filter(|inner| inner.exists()).unwrap_or_else(|| self.0.to_owned());
        let mut command = tokio::process::Command::new("git");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_DIR", directory);
        command.args(["-c", "protocol.allow=never"]).args(arguments).kill_on_drop(true);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            child.map_err(|error| Failure::unreachable(format!("git cannot be run: {error}; install it")))?;
        let ended = async {
            let mut output = Vec::new();
            if let Some(stdout) = child.stdout.take() {
                stdout.take(LARGEST_FILE + 1).read_to_end(&mut output).await?;
            }
            child.wait_with_output().await.map(|ended| (output, ended))
        };
        let late = |_| Failure::new(Outcome::Timeout, format!("git did not finish within {GIT_TIME:?}"));
        match tokio::time::timeout(GIT_TIME, ended).await.map_err(late)?.map_err(Failure::unclear)? {
            (output, _) if output.len() as u64 > LARGEST_FILE => {
                Err(Failure::new(Outcome::Truncated, "git's answer is over 32 MiB"))
            }
            (output, ended) if ended.status.success() => Ok(output),
            (_, ended) => Err(Failure::unreachable(format!(
                "git: {}",
                shorten(String::from_utf8_lossy(&ended.stderr).trim(), 200)
            ))),
        }
    }
}
