//! The gate for writes. A line is issued only if the plugin declared it, the operator granted that, the host's own
//! rules allow it, and it stands in a plan whose approvals the site's key has signed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use linesman_core::change::{Approval, Edit, Kind, Plan, Script, Stage};
use linesman_core::description::ChangeRules;
use linesman_core::text::{counted, one_line, shorten};
use linesman_core::{ChangeId, Device, Operation};
use linesman_platforms::Platform;
use linesman_store::Store;
use regex::Regex;

use super::write_template::Template;
use super::{GateError, LONGEST_LINE};

pub struct WriteGate {
    rules: ChangeRules,
    templates: BTreeMap<&'static str, Vec<Template>>,
    accepted: Vec<Regex>,
    succeeded: Vec<Regex>,
    failed: Vec<Regex>,
}

/// One line of an approved plan.
#[derive(Debug)]
pub struct AuthorizedWrite(String);

impl AuthorizedWrite {
    pub fn line(&self) -> &str {
        &self.0
    }
}

/// What is shown to the gate for a write.
pub(crate) struct Mandate<'a> {
    pub plan: &'a Plan,
    pub approvals: &'a [Approval],
    pub stage: Stage,
    pub device: &'a Device,
}

/// A script, as the transport will take it.
pub(crate) struct Issued {
    pub script: Script,
    pub lines: Vec<AuthorizedWrite>,
    pub abandon: Vec<AuthorizedWrite>,
}

impl WriteGate {
    pub fn new(rules: &ChangeRules) -> Result<Self, GateError> {
        let mut templates = BTreeMap::new();
        for (place, lines) in rules.lines() {
            let wrong = |text: &str, why: String| GateError::new(&format!("changes.{place}"), text, why);
            let name = place.strip_prefix("operations.");
            let kind = name.map(|name| Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or(name));
            let kind = kind.transpose().map_err(|name| wrong(name, "this release has no such change".into()))?;
            let takes = |name: &str| match kind {
                Some(kind) => kind.takes(name),
                None => place.starts_with("timer.") && matches!(name, "minutes" | "clock" | "session"),
            };
            let parse = |line: &String| Template::parse(line, &takes).map_err(|why| wrong(line, why));
            let parsed = lines.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
            templates.extend(kind.map(|kind| (kind.name(), parsed)));
        }
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|_| GateError::new("changes", pattern, "it is not a regular expression"))
        };
        if let Some(timer) = &rules.timer {
            let needs = timer.needs.iter().map(|needs| &needs.pattern);
            needs.chain([&timer.status.running, &timer.status.idle]).try_for_each(|it| compile(it).map(drop))?;
        }
        let all = |patterns: &[String]| patterns.iter().map(compile).collect::<Result<Vec<_>, _>>();
        let (accepted, succeeded, failed) = (all(&rules.accepted)?, all(&rules.succeeded)?, all(&rules.failed)?);
        Ok(Self { rules: rules.clone(), templates, accepted, succeeded, failed })
    }

    /// The gate for a platform's granted changes, or why there is none.
    pub fn of(platform: &Platform) -> Result<Self, String> {
        Self::new(platform.changes()?).map_err(|error| error.to_string())
    }

    /// The first line of a reply that is not known to mean that the device took the write.
    pub fn objection<'a>(&self, reply: &'a str) -> Option<&'a str> {
        let mut lines = reply.lines().map(str::trim).filter(|line| !line.is_empty());
        let first = |patterns: &[Regex]| lines.clone().find(|line| patterns.iter().any(|it| it.is_match(line)));
        if let Some(failure) = first(&self.failed) {
            return Some(failure);
        } else if first(&self.succeeded).is_some() {
            return None;
        }
        // A lone caret only points at what the next line objects to.
        let objects = |line: &&str| !self.accepted.iter().any(|pattern| pattern.is_match(line));
        lines.clone().filter(objects).find(|line| *line != "^").or_else(|| lines.find(objects))
    }

    /// Every script that a plan for this edit may send. They are only text, which the transport does not take.
    pub async fn scripts(
        &self,
        platform: &Platform,
        release: Option<&str>,
        change: ChangeId,
        edit: &Edit,
    ) -> Result<Vec<Script>, String> {
        let rules = &self.rules;
        let render = async |operation: Option<&Operation>| match operation {
            Some(operation) => self.lines_of(platform, release, operation).await,
            None => Ok(Vec::new()),
        };
        let (apply, afterwards) = (render(Some(&edit.apply)).await?, render(edit.afterwards.as_ref()).await?);
        let undo = render(edit.undo.as_ref()).await.map_err(|why| format!("it could not be undone: {why}"))?;
        let bare = |stage, lines: Vec<String>| Script { stage, lines, abandon: Vec::new(), configuring: 0..0 };
        if !Kind::named(&edit.apply.name)?.configures() {
            return Ok(vec![bare(Stage::Apply, apply)]);
        }
        let framed = |stage, [begin, lines, finish, abandon]: [&[String]; 4]| Script {
            stage,
            lines: [begin, lines, finish, &afterwards].concat(),
            abandon: abandon.to_vec(),
            configuring: begin.len()..begin.len() + lines.len() + finish.len(),
        };
        let mut scripts = Vec::new();
        match rules.timer.as_ref().zip(edit.timer_minutes) {
            None => scripts.push(framed(Stage::Apply, [&rules.begin, &apply, &rules.finish, &rules.abandon])),
            Some((timer, minutes)) => {
                let fill = |lines: &[String]| -> Vec<String> {
                    let clock = format!("{:02}:{:02}:00", minutes / 60, minutes % 60);
                    let timed =
                        |line: &String| line.replace("{minutes}", &minutes.to_string()).replace("{clock}", &clock);
                    lines.iter().map(|line| timed(line).replace("{session}", &format!("linesman-{change}"))).collect()
                };
                let (begin, finish, abandon) = (fill(&timer.begin), fill(&timer.finish), fill(&timer.abandon));
                scripts.push(framed(Stage::Apply, [&begin, &apply, &finish, &abandon]));
                scripts.push(bare(Stage::Confirm, fill(&timer.confirm)));
                if !timer.revert.is_empty() {
                    scripts.push(bare(Stage::Revert, [fill(&timer.revert), afterwards.clone()].concat()));
                }
            }
        }
        scripts.push(framed(Stage::Undo, [&rules.begin, &undo, &rules.finish, &rules.abandon]));
        if edit.save {
            scripts.push(bare(Stage::Save, rules.save.clone()));
        }
        Ok(scripts)
    }

    /// The only maker of an [`AuthorizedWrite`].
    pub(crate) async fn issue(
        &self,
        platform: &Platform,
        store: &Store,
        mandate: &Mandate<'_>,
    ) -> Result<Issued, String> {
        let Mandate { plan, stage, device, .. } = *mandate;
        mandate.check(store, Timestamp::now())?;
        let scripts = self.scripts(platform, device.version.as_deref(), plan.change, &plan.edit).await?;
        // An upgrade must not stand in the way of undoing, so long as it gives the same lines.
        if scripts != plan.scripts || (stage == Stage::Apply && platform.digest() != plan.plugin) {
            return Err("the platform's plugin is not the one that the plan was made with".into());
        }
        let script = plan.script(stage).ok_or_else(|| format!("the plan has no lines to {stage}"))?.clone();
        let authorized = |lines: &[String]| lines.iter().cloned().map(AuthorizedWrite).collect();
        Ok(Issued { lines: authorized(&script.lines), abandon: authorized(&script.abandon), script })
    }

    async fn lines_of(
        &self,
        platform: &Platform,
        release: Option<&str>,
        asked: &Operation,
    ) -> Result<Vec<String>, String> {
        let (kind, operation) = Kind::completed(asked)?;
        if operation != *asked {
            return Err(format!("`{}` would not be written as it stands", one_line(&asked.to_string())));
        }
        let lines = platform.render_change(&operation, release).await.map_err(|error| error.to_string())?;
        lines.iter().try_for_each(|line| self.check_line(kind, &operation, line))?;
        Ok(lines)
    }

    fn check_line(&self, kind: Kind, operation: &Operation, line: &str) -> Result<(), String> {
        let mut declared = self.templates.get(kind.name()).into_iter().flatten();
        if (1..=LONGEST_LINE).contains(&line.len()) && declared.any(|template| template.gives(line, operation)) {
            return Ok(());
        }
        let line = one_line(&shorten(line, 100)).into_owned();
        Err(format!("the plugin gave the line `{line}`, which it did not declare for {}", kind.name()))
    }
}

impl Mandate<'_> {
    fn check(&self, store: &Store, now: Timestamp) -> Result<(), String> {
        let Self { plan, approvals, stage, device } = *self;
        if plan.device != device.name || plan.address != Plan::address_of(device) {
            return Err(format!(
                "the plan is for {} at {}, which the inventory no longer has",
                plan.device, plan.address
            ));
        }
        let bound = (plan.change, &plan.device, plan.digest(), plan.state_digest());
        let mut approvers: Vec<&str> = Vec::new();
        for approval in approvals {
            let approver = &approval.approver;
            if !store.verifies_statement(Approval::PURPOSE, &approval.statement(), &approval.signature) {
                return Err(format!("the approval of {approver} does not bear this site's signature"));
            }
            if (approval.change, &approval.device, approval.plan, approval.state) != bound {
                return Err(format!("{approver} approved another plan"));
            }
            // What was begun in time may always be finished or undone.
            if stage == Stage::Apply && approval.expires_at <= now {
                return Err(format!("the approval of {approver} expired at {:.0}", approval.expires_at));
            }
            if !approvers.iter().any(|other| Approval::same_person(other, approver)) {
                approvers.push(approver);
            }
        }
        let needed = approvals.iter().map(|approval| approval.needed).fold(1, usize::max);
        if approvers.len() < needed {
            return Err(format!("it needs {}, and has {}", counted(needed, "approver"), approvers.len()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declaring(line: &str) -> Result<WriteGate, GateError> {
        let operations = [("interface-description".to_owned(), vec![line.to_owned()])].into();
        WriteGate::new(&ChangeRules { operations, ..ChangeRules::default() })
    }

    #[test]
    fn a_declaration_cannot_hold_what_the_host_forbids() {
        for line in [
            "reload",
            "relo in 5",
            "write erase",
            "do sh run",
            "username {interface} privilege 15",
            "interface {interface} ; x",
            "interface {interface}\nshutdown",
            "{description}",
            "[{description}]",
            "interface {interface=x}",
            "interface {prefix}",
            "/system reboot",
        ] {
            assert!(declaring(line).is_err(), "{line}");
        }
        assert!(WriteGate::new(&ChangeRules { save: vec!["copy a b".into()], ..ChangeRules::default() }).is_err());
    }

    #[test]
    fn a_line_must_be_a_declared_one_with_the_arguments_that_were_asked_for() {
        let gate = declaring("set port {interface:port} [label \"{description}\"] on {interface}").unwrap();
        let kind = Kind::InterfaceDescription;
        let operation = kind.operation().with("interface", "e1.0").with("description", "to r2");
        assert_eq!(gate.check_line(kind, &operation, "set port e1 label \"to r2\" on e1.0"), Ok(()));
        for line in [
            "set port e1 label \"to r2\" on e2.0",
            "set port e1 on e1.0",
            "set port e1;x label \"to r2\" on e1.0",
            "set port e1\nreload label \"to r2\" on e1.0",
            "set port e1 label \"to r2\" on e1.0 shutdown",
            "",
        ] {
            assert!(gate.check_line(kind, &operation, line).is_err(), "{line}");
        }
        assert!(gate.check_line(Kind::InterfaceEnable, &operation, "set port e1 label \"to r2\" on e1.0").is_err());
    }
}

#[tokio::test]
async fn a_note_on_a_line_that_was_applied_is_no_objection() {
    let frr = linesman_platforms::Platforms::open(None, None).unwrap().catalog().load("frr").await.unwrap();
    let gate = WriteGate::of(&frr).unwrap();
    assert_eq!(gate.objection("% Configuration applied with notes\nThe route is not yet active"), None);
    assert_eq!(gate.objection("% Unknown command: x"), Some("% Unknown command: x"));
}
