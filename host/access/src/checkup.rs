//! First contact with a device: each step from the network to its clock, with a remedy for what fails.

use std::sync::Arc;
use std::time::Duration;

use linesman_core::clock::{self, Offset};
use linesman_core::{Check, Collection, Coverage, Halt, Network, Operation, Outcome, Rejection, Request, Way};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reader;
use crate::exchange::Exchange;
use crate::failure::{Failure, Stage};
use crate::shared::{Rules, Target};
use crate::terminal::{Landing, SetupReply};

/// Beyond this, log lines of two devices can be read in the wrong order.
const TOLERATED_OFFSET_SECONDS: i64 = 5;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    pub device: String,
    /// No step failed.
    pub ok: bool,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub name: String,
    pub status: StepStatus,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StepStatus {
    Ok,
    Warning,
    Failed,
    /// It could not be checked.
    Unknown,
}

impl Step {
    pub fn new(name: &str, status: StepStatus, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), status, detail: detail.into(), remedy: None }
    }

    #[must_use]
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl Checkup {
    pub const STEPS: [&str; 7] = ["reach", "host-key", "login", "prompt", "privilege", "platform", "clock"];
}

impl Reader {
    pub async fn check_up(&self, device: &str, request: &Request) -> Result<Checkup, Halt> {
        let target = self.shared.target(device)?;
        let (device, rules) = (&target.device, self.rules_of(&target.device).await?);
        if device.capture().is_some() {
            let step = match self.capture_of(&target).await {
                Ok(capture) => {
                    Step::new("capture", StepStatus::Ok, capture.map(|it| it.describe()).unwrap_or_default())
                }
                Err(failure) => Step::new("capture", StepStatus::Failed, failure.detail),
            };
            return Ok(Checkup { device: device.name.clone(), ok: step.status == StepStatus::Ok, steps: vec![step] });
        }
        if let Some(outer) = &device.through {
            // The steps up to the prompt are the other row's.
            let facts = self.collect(&device.name, &Operation::new("facts"), request).await?;
            let ok = answered(&facts).next().is_some();
            let step = match ok {
                true => self.platform_match(&rules, &facts).await,
                false => Step::new("platform", StepStatus::Failed, why_not(&facts)),
            };
            let step = Step { detail: self.redact(&rules, &format!("through {outer}: {}", step.detail)), ..step };
            return Ok(Checkup {
                device: device.name.clone(),
                ok: step.status != StepStatus::Failed,
                steps: vec![step],
            });
        }
        // Each way is judged alone, so that a later one cannot hide that the first has failed.
        let request = &Request { first_way_only: true, ..request.clone() };
        let mut steps = match self.log_in(&target, &rules, &target.ways[..1], request).await? {
            Err(failure) => failed_opening(&failure),
            Ok((prompt, landing)) => {
                let facts = self.collect(&device.name, &Operation::new("facts"), request).await?;
                let clock = self.collect(&device.name, &Operation::new("clock"), request).await?;
                let reached = match &target.ways[0] {
                    Way::Ssh { host, port } => format!("{host} port {port}"),
                    other => other.to_string(),
                };
                let is_in_clear = self.shared.site.config.is_in_clear(&target.ways[0]);
                let passed = [reached.as_str(), if is_in_clear { "Telnet has none" } else { "pinned" }, "accepted"];
                let passed =
                    Checkup::STEPS.iter().zip(passed).map(|(name, seen)| Step::new(name, StepStatus::Ok, seen));
                let prompt = self.prompt_step(&rules, prompt, &landing).await;
                passed
                    .chain([
                        prompt,
                        self.privilege_step(&rules, &device.name, landing.privileged, request).await?,
                        self.platform_match(&rules, &facts).await,
                        clock_offset(&clock),
                    ])
                    .collect()
            }
        };
        for way in target.ways[1..].chunks(1) {
            steps.push(match self.log_in(&target, &rules, way, request).await? {
                Ok((prompt, _)) => Step::new("way", StepStatus::Ok, format!("{} leads to {prompt}", way[0])),
                Err(failure) => Step::new("way", StepStatus::Failed, format!("by {}, {}", way[0], failure.detail)),
            });
        }
        steps.iter_mut().for_each(|step: &mut Step| step.detail = self.redact(&rules, &step.detail));
        let ok = steps.iter().all(|step| step.status != StepStatus::Failed);
        Ok(Checkup { device: device.name.clone(), ok, steps })
    }

    /// On some platforms a privileged prompt does not mean that the configuration is shown.
    async fn privilege_step(
        &self,
        rules: &Rules,
        device: &str,
        privileged: Option<bool>,
        request: &Request,
    ) -> Result<Step, Halt> {
        let withheld = &rules.platform.description().commands.withheld;
        if privileged == Some(true) && !withheld.is_empty() {
            let read = self.collect(device, &Operation::new("configuration"), request).await?;
            let mut rejections = read.checks.iter().filter_map(|check| Rejection::parse(check.detail.as_deref()?));
            if let Some((_, why)) = rejections.find(|(rejection, _)| *rejection == Rejection::Denied) {
                return Ok(Step::new(
                    "privilege",
                    StepStatus::Warning,
                    format!("it may not read the configuration: {why}"),
                )
                .remedy("give the account a read-only role at the highest privilege level"));
            }
        }
        Ok(privilege(privileged))
    }

    /// The redacted prompt that the device shows after login, or why it showed none.
    pub async fn prompt(&self, device: &str, request: &Request) -> Result<Result<String, String>, Halt> {
        let (target, rules) = self.login_of(self.inventory().require(device)?).await?;
        Ok(match self.log_in(&target, &rules, target.ways_for(request), request).await? {
            Ok((prompt, _)) => Ok(self.redact(&rules, &prompt)),
            Err(failure) => Err(self.redact(&rules, &failure.detail)),
        })
    }

    /// The prompt, and what else the login showed.
    async fn log_in(
        &self,
        target: &Arc<Target>,
        rules: &Arc<Rules>,
        ways: &[Way],
        request: &Request,
    ) -> Result<Result<(String, Landing), Failure>, Halt> {
        let device = &target.device;
        self.announce(Some(device), format!("To {}, the platform's login steps\n", device.name), request).await?;
        let exchange = Exchange { reader: self, target, rules, ways, deadline: None };
        let reserve = Duration::from_secs(2);
        Ok(exchange.inspect(reserve, |open| (open.session.prompt().to_owned(), open.session.landing().clone())).await)
    }

    /// A profile may try the setup commands of several CLIs, so some rejections are to be expected.
    async fn prompt_step(&self, rules: &Rules, prompt: String, landing: &Landing) -> Step {
        let mut all_rejected = !landing.setup.is_empty();
        for SetupReply { command, text } in &landing.setup {
            let (text, denials) = (self.redact(rules, text), &self.shared.site.config.policy.denied_replies);
            all_rejected &= rules.platform.classify(command, &text, denials).await.outcome == Outcome::Rejected;
        }
        if !all_rejected {
            return Step::new("prompt", StepStatus::Ok, prompt);
        }
        Step::new("prompt", StepStatus::Warning, format!("{prompt}, but the setup commands were rejected"))
            .remedy("long replies will be read page by page; allow the login steps that `linesman policy export` lists")
    }

    async fn platform_match(&self, rules: &Rules, facts: &Collection) -> Step {
        let (name, identity) = (rules.platform.name(), &rules.platform.description().identity);
        let step = |status, detail: String| Step::new("platform", status, detail);
        let text: String = answered(facts).map(|check| format!("{}\n", check.output)).collect();
        if facts.checks.iter().any(|check| check.outcome == Outcome::Rejected) && text.is_empty() {
            return step(StepStatus::Failed, why_not(facts))
                .remedy(format!("check that it is a {name} device, and that the account may run read commands"));
        }
        if text.is_empty() {
            return step(StepStatus::Unknown, why_not(facts));
        }
        if identity.is_empty() {
            return step(
                StepStatus::Unknown,
                format!("it answers, but the {name} plugin cannot recognise its devices"),
            );
        }
        if rules.platform.is_identified_by(&text) {
            let version = facts.rows.iter().find_map(|cited| cited.row.text("version"));
            return step(
                StepStatus::Ok,
                version.map_or_else(|| name.to_owned(), |version| format!("{name} {version}")),
            );
        }
        let mut remedy = "correct its platform in the inventory".to_owned();
        for other in self.catalog.names().collect::<Vec<_>>() {
            if self.catalog.load(other).await.is_ok_and(|other| other.is_identified_by(&text)) {
                remedy = format!("it looks like {other}; {remedy}");
                break;
            }
        }
        step(StepStatus::Failed, format!("its reply does not look like {name}")).remedy(remedy)
    }
}

fn failed_opening(failure: &Failure) -> Vec<Step> {
    // A blocked credential or the stop switch ends the attempt before anything is learnt of the earlier steps.
    let earlier = if failure.dialled { StepStatus::Ok } else { StepStatus::Unknown };
    let step = |(index, name): (usize, &&str)| match index.cmp(&(failure.stage as usize)) {
        std::cmp::Ordering::Less => Step::new(name, earlier, ""),
        std::cmp::Ordering::Equal => Step::new(name, StepStatus::Failed, &failure.detail).remedy(remedy(failure)),
        std::cmp::Ordering::Greater => Step::new(name, StepStatus::Unknown, ""),
    };
    Checkup::STEPS.iter().enumerate().map(step).collect()
}

fn remedy(failure: &Failure) -> &'static str {
    match (failure.stage, failure.outcome) {
        (_, Outcome::Refused) => "see `linesman doctor`",
        (Stage::Reach, _) => {
            "check the address and TCP port in the inventory, the route to it, and the device's SSH access list"
        }
        (Stage::HostKey, _) => "compare the fingerprint with the one on the device's console before you pin it",
        (Stage::Login, Outcome::AuthFailed) => {
            "check the credential in site.toml; `linesman credential list` shows its standing"
        }
        (Stage::Login, _) => "check the device's AAA servers, or raise `login_timeout`",
        (Stage::Prompt, _) => {
            "check its platform in the inventory, and that the account lands in the CLI with a line free"
        }
    }
}

fn privilege(privileged: Option<bool>) -> Step {
    match privileged {
        Some(true) => Step::new("privilege", StepStatus::Ok, "privileged"),
        None => Step::new("privilege", StepStatus::Unknown, "this platform's prompt does not show it"),
        Some(false) => Step::new("privilege", StepStatus::Warning, "unprivileged, so some reads will be rejected")
            .remedy("give the credential an `enable` secret, or the account a read-only role"),
    }
}

fn clock_offset(clock: &Collection) -> Step {
    // The device read its clock shortly before the record was made; waiting for a turn comes before that.
    let Some(Offset { seconds, zone_known }) =
        answered(clock).find_map(|check| clock::offset(&check.output, check.collected_at))
    else {
        let why = if answered(clock).next().is_some() { "its reply holds no time".to_owned() } else { why_not(clock) };
        return Step::new("clock", StepStatus::Unknown, why);
    };
    let detail = format!("{seconds:+} s{}", if zone_known { "" } else { ", whole time zones aside" });
    if seconds.abs() <= TOLERATED_OFFSET_SECONDS {
        return Step::new("clock", StepStatus::Ok, detail);
    }
    Step::new("clock", StepStatus::Warning, detail).remedy("check NTP on the device and on this box")
}

fn answered(collection: &Collection) -> impl Iterator<Item = &Check> {
    collection.checks.iter().filter(|check| check.outcome == Outcome::Data)
}

fn why_not(collection: &Collection) -> String {
    match &collection.coverage {
        Coverage::Unsupported(why) | Coverage::Failed(why) => why.clone(),
        _ => "its reply was empty".to_owned(),
    }
}
