//! Backups on a schedule.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use linesman_alerts::Notice;
use linesman_core::{Digest, Redacted};
use linesman_site::config::{Backups, Event, Priority};
use tokio::task::spawn_blocking;

use crate::{Caller, Owner, Role, backup, locked};

const STAMP: &str = "%Y%m%dT%H%M%SZ.tar.age";
const AFTER_A_FAILURE: Duration = Duration::from_secs(900);

/// For the process, since a backup goes on through a reload.
static WRITING: Mutex<()> = Mutex::new(());

pub(super) async fn keep_up(owner: Arc<Owner>) {
    let Some(settings) = owner.site.config.backups.clone() else { return };
    loop {
        let (its, its_settings) = (owner.clone(), settings.clone());
        let made = spawn_blocking(move || make_if_due(&its, &its_settings).map_err(|error| error.to_string())).await;
        let made = made.unwrap_or_else(|error| Err(error.to_string()));
        *locked(&owner.backed_up) = Some(made.as_ref().map(|round| round.latest).map_err(String::clone));
        let pause = match made {
            Ok(Round { made: Some(path), next_in, .. }) => {
                let by = Caller::new("service".into(), Role::Admin, Vec::new());
                if let Err(problem) = owner.record(&by, "back up the site", &format!("Wrote {}", path.display())).await
                {
                    tracing::error!("the backup is not in the log: {problem}");
                }
                next_in
            }
            Ok(Round { next_in, .. }) => next_in,
            Err(why) => {
                tell(&owner, why).await;
                AFTER_A_FAILURE.min(settings.every)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

struct Round {
    made: Option<PathBuf>,
    latest: Timestamp,
    next_in: Duration,
}

fn make_if_due(owner: &Owner, settings: &Backups) -> Result<Round, Box<dyn Error>> {
    let (_turn, folder, prefix) = (locked(&WRITING), &settings.folder, prefix(owner));
    let in_folder = |error: std::io::Error| format!("{} cannot be used: {error}", folder.display());
    std::fs::create_dir_all(folder).map_err(in_folder)?;
    let (earlier, now) = (earlier_in(folder, &prefix).map_err(in_folder)?, Timestamp::now());
    // One that is dated ahead, by a clock that was wrong, holds nothing up.
    let latest = earlier.iter().map(|(at, _)| *at).filter(|at| *at <= now).max();
    let left = |latest| settings.every.checked_sub(now.duration_since(latest).unsigned_abs());
    if let Some((latest, next_in)) = latest.and_then(|latest| Some((latest, left(latest)?))) {
        return Ok(Round { made: None, latest, next_in });
    }
    let draft_name = format!(".{prefix}draft");
    // What a process that died was writing.
    let _ = std::fs::remove_file(folder.join(&draft_name));
    let draft = tempfile::Builder::new().prefix(&draft_name).rand_bytes(0).tempfile_in(folder).map_err(in_folder)?;
    backup::write((&owner.site.dir, owner.copy_store()?), &draft, &[folder], Some(&settings.recipients))?;
    let path = folder.join(format!("{prefix}{}", now.strftime(STAMP)));
    draft.persist(&path).map_err(|error| in_folder(error.error))?;
    std::fs::File::open(folder)?.sync_all()?;
    for (_, old) in earlier.iter().rev().skip(settings.keep - 1).filter(|(_, old)| *old != path) {
        std::fs::remove_file(old).map_err(in_folder)?;
    }
    Ok(Round { made: Some(path), latest: now, next_in: settings.every })
}

/// By the site's key, so that sites which share a folder never remove each other's.
fn prefix(owner: &Owner) -> String {
    format!("linesman-{}-", Digest::of(owner.store.public_key().to_string()).short())
}

/// Oldest first.
fn earlier_in(folder: &Path, prefix: &str) -> std::io::Result<Vec<(Timestamp, PathBuf)>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let stamp = path.file_name().and_then(|name| name.to_str()?.strip_prefix(prefix));
        let at =
            stamp.and_then(|stamp| jiff::tz::Offset::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok());
        found.extend(at.map(|at| (at, path)));
    }
    found.sort();
    Ok(found)
}

/// Its key lets one through in each day.
async fn tell(owner: &Owner, why: String) {
    tracing::error!("the scheduled backup failed: {why}");
    let notice = Notice {
        key: format!("backup/{}", Timestamp::now().strftime("%Y-%m-%d")),
        event: Event::Backup,
        title: "The scheduled backup failed".into(),
        lines: vec![Redacted::composed(why)],
        priority: Priority::High,
        ..Notice::default()
    };
    if let Err(error) = owner.alerts.outbox().post(notice).await {
        tracing::error!("no message could be made of that: {error}");
    }
}
