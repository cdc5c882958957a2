//! How the box itself is.

use linesman_access::{CredentialState, CredentialStatus, StopSwitch};
use linesman_alerts::Delivery;
use linesman_core::text::counted;
use linesman_fleet::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::routes::plugins::troubled_plugins;
use crate::{Caller, Owner, Permission, Problem, Role, locked};

const LITTLE_ROOM: u64 = 1 << 30;
const MESSAGES_READ: usize = 200;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Vital {
    pub name: &'static str,
    pub level: Level,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Bad,
    Warn,
    Good,
}

type Reading = (Level, String);

/// The worst first.
pub(crate) async fn vitals(owner: &Owner, caller: &Caller) -> Result<Vec<Vital>, Problem> {
    let for_admins = |why: &str| if caller.may(Permission::Administer) { format!(": {why}") } else { String::new() };
    let rejected = owner.service.as_ref().and_then(|service| service.rejected.why());
    let asserted = owner
        .state
        .assertions()
        .err()
        .map(|it| it.to_string())
        .or(locked(&owner.asserted).clone().err().map(|it| it.detail));
    let mut all = vec![
        ("Device traffic", Some(traffic(owner))),
        ("Evidence", Some(room(owner))),
        ("Settings", rejected.map(|why| (Level::Bad, format!("An edit cannot be loaded{}", for_admins(&why))))),
        ("Assertions", asserted.map(|why| (Level::Bad, format!("They cannot be checked: {why}")))),
        ("Backups", Some(backups(owner))),
        ("Messages", messages(owner)?),
        ("Fleet", owner.fleet()?.hub.as_ref().map(|hub| fleet(hub.connection()))),
        ("Fleet", owner.fleet()?.link.as_ref().map(|link| link.status().map(|it| fleet(it.connection))).transpose()?),
    ];
    all.extend(owner.access.credentials().statuses().await.iter().map(|it| ("Credential", credential(it))));
    all.extend(
        troubled_plugins(owner)?
            .into_iter()
            .map(|(name, why)| ("Plugin", Some((Level::Bad, format!("{name}: {why}"))))),
    );
    let directories = owner.identities.directories();
    for status in &directories {
        let failed =
            |why: &String| format!("{} did not answer{}", status.directory.as_str().to_uppercase(), for_admins(why));
        all.push(("Signing in", status.trouble.as_ref().map(|why| (Level::Bad, failed(why)))));
    }
    if !directories.is_empty() && owner.identities.users()?.iter().all(|user| user.role != Role::Admin) {
        all.push(("Signing in", Some((Level::Warn, "There is no local admin for when the directory is down.".into()))));
    }
    let mut vitals = Vec::from_iter(
        all.into_iter().filter_map(|(name, it)| it.map(|(level, detail)| Vital { name, level, detail })),
    );
    vitals.sort_by_key(|vital| vital.level);
    Ok(vitals)
}

fn traffic(owner: &Owner) -> Reading {
    match StopSwitch::of(&owner.site.dir).engaged() {
        Some(note) => (Level::Bad, format!("It is halted, and alerts wait: {note}")),
        None => (Level::Good, "It is allowed.".into()),
    }
}

fn room(owner: &Owner) -> Reading {
    match owner.store.room() {
        Ok(free) if free < LITTLE_ROOM => (Level::Warn, format!("Its disk has only {} MiB free.", free >> 20)),
        Ok(free) => (Level::Good, format!("Its disk has {} GiB free.", free >> 30)),
        Err(error) => (Level::Bad, format!("Nothing is sent, since {error}.")),
    }
}

fn backups(owner: &Owner) -> Reading {
    let Some(settings) = &owner.site.config.backups else { return (Level::Warn, "None is scheduled.".into()) };
    match locked(&owner.backed_up).clone() {
        Some(Ok(at)) => {
            let is_late = jiff::Timestamp::now().duration_since(at).unsigned_abs() > 2 * settings.every;
            let made = at.strftime("%Y-%m-%d %H:%M UTC");
            (
                if is_late { Level::Warn } else { Level::Good },
                format!("The latest is of {made}, and restored in a test."),
            )
        }
        Some(Err(why)) => (Level::Bad, format!("The latest failed: {why}")),
        None => (Level::Warn, "One is being made.".into()),
    }
}

fn messages(owner: &Owner) -> Result<Option<Reading>, Problem> {
    let latest = owner.alerts.outbox().list(None, None, MESSAGES_READ)?;
    let failing = |state| latest.iter().filter(|it| it.state == state && it.error.is_some()).count();
    Ok(match (failing(Delivery::Failed), failing(Delivery::Pending)) {
        (0, 0) => (!owner.site.config.channels.is_empty()).then(|| (Level::Good, "None has failed lately.".into())),
        (0, late) => Some((Level::Warn, format!("{} could not be delivered yet.", counted(late, "message")))),
        (failed, _) => Some((Level::Bad, format!("{} failed.", counted(failed, "message")))),
    })
}

fn fleet(Connection { connected, trouble }: Connection) -> Reading {
    match (connected, trouble) {
        (true, None) => (Level::Good, "It is connected to NATS.".into()),
        (true, Some(why)) => (Level::Warn, why),
        (false, why) => (Level::Bad, format!("It is not connected to NATS. {}", why.unwrap_or_default())),
    }
}

fn credential(CredentialStatus { name, standing, problem, .. }: &CredentialStatus) -> Option<Reading> {
    let level = if standing.state == CredentialState::Blocked { Level::Bad } else { Level::Warn };
    let refused = || Some((level, format!("{name} is {}, and was {}.", standing.state.as_str(), standing.refusals()?)));
    problem.clone().map(|why| (Level::Bad, why)).or_else(refused)
}
