//! Who is enrolled, and how each is doing.

use jiff::{SignedDuration, Timestamp};
use linesman_core::text::{counted, did_you_mean, shorten};
use linesman_store::{Batch, Table, number_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{Alarm, CaseRow, Hub, Witnessed, event};
use crate::bus::lock;
use crate::identity::{FORMAT, Seed, random};
use crate::seat::Seat;
use crate::wire::About;
use crate::{FleetError, Invitation};

const MEMBERS: Table<Member> = Table::new("hub-sites", 1);
const SEATS: Table<String> = Table::new("hub-seats", 1);
const HEARD: Table<Heard> = Table::new("hub-heard", 1);
/// Selects every site.
const ALL: &str = "all";

/// One that was removed stays, so that its seat is not given again and its checkpoint is not forgotten.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Member {
    pub name: String,
    pub seat: Seat,
    #[serde(with = "hex")]
    pub key: [u8; 32],
    pub enrolled_at: Timestamp,
    pub removed_at: Option<Timestamp>,
    pub machine: Option<String>,
    /// The last letter that was stored.
    pub received: u64,
    pub reports: u64,
    pub witnessed: Option<Witnessed>,
    pub alarm: Option<Alarm>,
    pub trouble: Option<String>,
}

impl Member {
    pub fn save(&self, batch: Batch) -> Batch {
        batch.put(MEMBERS, &self.name, self)
    }

    pub fn is_from_another(&self, machine: &str) -> bool {
        self.machine.as_ref().is_some_and(|known| known != machine)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Heard {
    pub at: Timestamp,
    pub about: About,
}

impl Heard {
    fn is_recent(&self) -> bool {
        let three_beats = SignedDuration::from_secs(3 * i64::from(self.about.heartbeat_seconds) + 10);
        Timestamp::now().duration_since(self.at) < three_beats
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SiteState {
    /// Enrolled, and never heard.
    Invited,
    Online,
    /// It has missed three heartbeats.
    Silent,
    /// The hub itself is not listening.
    Unknown,
    Removed,
}

impl SiteState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invited => "invited",
            Self::Online => "online",
            Self::Silent => "silent",
            Self::Unknown => "unknown",
            Self::Removed => "removed",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SiteStatus {
    pub name: String,
    pub state: SiteState,
    pub seat: u32,
    pub enrolled_at: Timestamp,
    pub heard_at: Option<Timestamp>,
    pub version: Option<String>,
    pub devices: Option<usize>,
    /// The role that it gives to requests. Absent: it only reports.
    pub requests: Option<String>,
    /// Letters that waited at the site when it was last heard.
    pub queued: Option<u64>,
    /// How many reports it has delivered, those since deleted included.
    pub reports: u64,
    pub last_case: Option<CaseRow>,
    /// The latest checkpoint of its evidence log.
    pub checkpoint: Option<Witnessed>,
    /// Set when a checkpoint did not extend the one before it, and until an administrator accepts that.
    pub alarm: Option<Alarm>,
    pub trouble: Option<String>,
}

impl Hub {
    /// Gives each name a seat and keys. With `replace`, one that is enrolled loses those that it had.
    pub async fn enrol(&self, names: &[String], replace: bool, by: &str) -> Result<Vec<Invitation>, FleetError> {
        let names = names.iter().map(|name| site_name(name)).collect::<Result<Vec<_>, _>>()?;
        let turn = self.take_turn().await;
        let given = self.store.page(SEATS, "", None, true, 1)?.pop().and_then(|(seat, _)| seat.parse().ok());
        let given: u32 = given.unwrap_or(0);
        let free = self.settings.seats.saturating_sub(given as usize);
        if names.len() > free {
            return Err(FleetError::Conflict(format!(
                "the NATS servers have {} free; raise `seats` under [hub] in site.toml, reload the service, \
                 and run `linesman fleet nats`",
                counted(free, "seat")
            )));
        }
        let (mut batch, mut invitations) = (Batch::default(), Vec::<Invitation>::new());
        for (name, seat) in names.into_iter().zip((given + 1..).map(Seat)) {
            let before = self.find_member(&name)?;
            if invitations.iter().any(|invitation| invitation.site == name) {
                return Err(FleetError::Invalid(format!("{name} is named twice")));
            }
            if before.as_ref().is_some_and(|member| member.removed_at.is_none()) && !replace {
                return Err(FleetError::Conflict(format!(
                    "{name} is enrolled already; --replace gives it new keys and ends those that it has"
                )));
            }
            let site_key = Seed(random()?);
            let Member { received, reports, witnessed, alarm, .. } = before.unwrap_or_default();
            let history = Member { received, reports, witnessed, alarm, ..Member::default() };
            let member =
                Member { name: name.clone(), seat, key: site_key.public()?, enrolled_at: Timestamp::now(), ..history };
            batch = self.withdraw_requests(&name, member.save(batch).remove(HEARD, &name))?;
            batch = batch.put(SEATS, &number_key(seat.0.into()), &name);
            batch = batch.append(event(by, "fleet enrol", format!("Enrolled {name} in seat {seat}.")));
            lock(&self.heard).remove(&name);
            invitations.push(Invitation {
                format: FORMAT,
                site: name,
                servers: self.settings.servers.iter().map(ToString::to_string).collect(),
                seat,
                hub_key: self.authority.hub_key.public()?,
                site_key,
                tls: self.authority.client(&seat.user())?,
            });
            // Ten thousand keys take seconds.
            tokio::task::yield_now().await;
        }
        self.commit(turn, batch).await?;
        Ok(invitations)
    }

    /// From now on the hub takes nothing from the site, and tells it to leave. What it reported stays.
    pub async fn remove(&self, name: &str, by: &str) -> Result<SiteStatus, FleetError> {
        let turn = self.take_turn().await;
        let mut member = self.member(name)?;
        if member.removed_at.is_none() {
            member.removed_at = Some(Timestamp::now());
            let removed = event(by, "fleet remove", format!("Removed {} from seat {}.", member.name, member.seat));
            self.commit(turn, self.withdraw_requests(&member.name, member.save(Batch::default().append(removed)))?)
                .await?;
            lock(&self.retired).push(member.seat);
            self.new_requests.notify_one();
        }
        self.status_of(member)
    }

    /// Ends a site's alarm: its log is taken as it now is.
    pub async fn accept(&self, name: &str, reason: &str, by: &str) -> Result<SiteStatus, FleetError> {
        let turn = self.take_turn().await;
        let mut member = self.member(name)?;
        let Some(alarm) = member.alarm.take() else {
            return Err(FleetError::Conflict(format!("{} has no alarm to accept", member.name)));
        };
        let note = member.witnessed.as_ref().map_or("", |witnessed| &witnessed.note);
        let text =
            format!("Accepted the evidence log of {} as it now is, although {}.\n\n{note}", member.name, alarm.why);
        self.commit(turn, member.save(Batch::default().append(event(by, reason, text)))).await?;
        self.status_of(member)
    }

    /// The enrolled sites whose names follow `after`, in order.
    pub fn sites(&self, after: Option<&str>, limit: usize) -> Result<Vec<SiteStatus>, FleetError> {
        let (mut found, mut after) = (Vec::new(), after.map(str::to_owned));
        while found.len() < limit {
            let page = self.store.page(MEMBERS, "", after.as_deref(), false, limit - found.len())?;
            let Some((last, _)) = page.last() else { break };
            after = Some(last.clone());
            for (_, member) in page {
                found.extend(member.removed_at.is_none().then(|| self.status_of(member)).transpose()?);
            }
        }
        Ok(found)
    }

    pub fn site(&self, name: &str) -> Result<SiteStatus, FleetError> {
        self.status_of(self.member(name)?)
    }

    fn status_of(&self, member: Member) -> Result<SiteStatus, FleetError> {
        let heard = self.last_heard(&member.name)?;
        let state = match &heard {
            _ if member.removed_at.is_some() => SiteState::Removed,
            None if member.machine.is_none() => SiteState::Invited,
            _ if !self.bus.health.connection().connected => SiteState::Unknown,
            Some(heard) if heard.is_recent() => SiteState::Online,
            _ => SiteState::Silent,
        };
        let Member { name, seat, enrolled_at, reports, witnessed, alarm, trouble, .. } = member;
        let last_case = self.last_case_of(&name)?;
        let about = heard.as_ref().map(|heard| &heard.about);
        Ok(SiteStatus {
            name,
            state,
            seat: seat.0,
            enrolled_at,
            heard_at: heard.as_ref().map(|heard| heard.at),
            version: about.map(|about| about.version.clone()),
            devices: about.map(|about| about.devices),
            requests: about.and_then(|about| about.requests.clone()),
            queued: about.map(|about| about.queued),
            reports,
            last_case,
            checkpoint: witnessed,
            alarm,
            trouble,
        })
    }

    fn last_heard(&self, name: &str) -> Result<Option<Heard>, FleetError> {
        let recent = lock(&self.heard).get(name).cloned();
        recent.map_or_else(|| Ok(self.store.load(HEARD, name)?), |heard| Ok(Some(heard)))
    }

    /// Heartbeats are too many to write one by one.
    pub(super) async fn store_heartbeats(&self) -> Result<(), FleetError> {
        let turn = self.take_turn().await;
        let heard = lock(&self.heard).clone();
        let put = |batch: Batch, (name, heard): (&String, &Heard)| batch.put(HEARD, name, heard);
        if !heard.is_empty() {
            self.commit(turn, heard.iter().fold(Batch::default(), put)).await?;
            lock(&self.heard).retain(|name, now| heard.get(name).is_none_or(|stored| stored.at != now.at));
        }
        Ok(())
    }

    pub(super) fn members(&self) -> Result<Vec<Member>, FleetError> {
        Ok(self.store.values(MEMBERS, "")?)
    }

    pub(super) fn find_member(&self, name: &str) -> Result<Option<Member>, FleetError> {
        Ok(self.store.load(MEMBERS, &name.trim().to_lowercase())?)
    }

    pub(super) fn member(&self, name: &str) -> Result<Member, FleetError> {
        self.find_member(name)?.map_or_else(|| Err(unknown_site(name, &self.members()?)), Ok)
    }

    /// Whoever holds the seat that `subject` names.
    pub(super) fn member_at(&self, subject: &str) -> Result<Option<Member>, FleetError> {
        let Some(seat) = Seat::of_subject(subject) else { return Ok(None) };
        let Some(name) = self.store.load(SEATS, &number_key(seat.0.into()))? else {
            return Ok(None);
        };
        Ok(self.find_member(&name)?.filter(|member| member.seat == seat && member.removed_at.is_none()))
    }

    /// The seat that `subject` names, if it was ever given.
    pub(super) fn given_seat(&self, subject: &str) -> Result<Option<Seat>, FleetError> {
        let Some(seat) = Seat::of_subject(subject) else { return Ok(None) };
        Ok(self.store.has(SEATS, &number_key(seat.0.into()))?.then_some(seat))
    }

    /// The enrolled sites that names, patterns or `all` select. Each must select one at least.
    pub(super) fn select(&self, selectors: &[String]) -> Result<Vec<Member>, FleetError> {
        let mut members = self.members()?;
        members.retain(|member| member.removed_at.is_none());
        let mut patterns = Vec::new();
        for selector in selectors {
            let pattern = selector.trim().to_lowercase();
            let pattern = WildMatch::new(if pattern == ALL { "*" } else { &pattern });
            if !members.iter().any(|member| pattern.matches(&member.name)) {
                return Err(FleetError::Invalid(unknown_site(selector, &members).to_string()));
            }
            patterns.push(pattern);
        }
        members.retain(|member| patterns.iter().any(|pattern| pattern.matches(&member.name)));
        Ok(members)
    }
}

fn unknown_site(name: &str, members: &[Member]) -> FleetError {
    let hint = did_you_mean(name, members.iter().map(|member| member.name.as_str()));
    FleetError::Unknown(format!("no site of this fleet matches {:?}{hint}", shorten(name, 80)))
}

fn site_name(typed: &str) -> Result<String, FleetError> {
    let name = typed.trim().to_lowercase();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || name.len() > 63 || name == ALL {
        return Err(FleetError::Invalid(format!(
            "{:?} cannot name a site; use up to 63 ASCII letters, digits, dots, hyphens and underscores, \
             starting with a letter or digit, and not {ALL:?}",
            shorten(typed, 80)
        )));
    }
    Ok(name)
}
