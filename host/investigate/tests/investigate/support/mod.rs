mod model;
mod network;

use std::sync::Arc;

use linesman_core::report::FindingStatus;
use linesman_core::{CaseId, Report};
use linesman_investigate::{Cases, Event, NewCase, Planner, Setup};
use linesman_model::Models;
use linesman_site::Config;
use linesman_store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::model::{Asked, Says, Scripted, call, calls};
pub use self::network::{Devices, PORTS};

pub struct Site {
    pub cases: Cases,
    pub devices: Arc<Devices>,
    pub store: Store,
    pub dir: TempDir,
    has_model: bool,
}

impl Site {
    pub fn new(settings: &str) -> Self {
        Self::with_devices(6, settings)
    }

    pub fn with_devices(count: u8, settings: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let devices = Arc::new(Devices::new(store.clone(), count));
        Self {
            cases: cases(settings, &dir, &store, &devices),
            devices,
            store,
            dir,
            has_model: settings.contains("[model"),
        }
    }

    /// Keeps nothing of the cases but what is stored.
    pub fn restart(&mut self, settings: &str) {
        self.cases = cases(settings, &self.dir, &self.store, &self.devices);
        self.has_model = settings.contains("[model");
    }

    /// For the site's model alone, if it has one.
    pub async fn open(&self, question: &str) -> CaseId {
        let planner = self.has_model.then_some(Planner::Model);
        self.cases.open(NewCase { question: question.into(), planner, ..NewCase::default() }, "tester").await.unwrap()
    }

    /// As an operator who names no planner.
    pub async fn ask(&self, question: &str) -> Report {
        let id = self.cases.open(NewCase { question: question.into(), ..NewCase::default() }, "tester").await.unwrap();
        self.cases.run(id, None).await.unwrap()
    }

    pub async fn investigate(&self, question: &str) -> Report {
        self.cases.run(self.open(question).await, None).await.unwrap()
    }

    pub async fn outside(&self, question: &str) -> Outside<'_> {
        let new = NewCase { question: question.into(), planner: Some(Planner::Outside), ..NewCase::default() };
        Outside { site: self, id: self.cases.open(new, "tester").await.unwrap() }
    }

    /// What each tool call got back, in order.
    pub fn results(&self, id: CaseId) -> Vec<String> {
        let result = |event| if let Event::Tool { result, .. } = event { Some(result) } else { None };
        self.cases.trace(id).unwrap().into_iter().filter_map(|entry| result(entry.event)).collect()
    }
}

fn cases(settings: &str, dir: &TempDir, store: &Store, devices: &Arc<Devices>) -> Cases {
    let (config, devices) = (Config::parse(settings, dir.path()).unwrap(), devices.clone());
    let (network, redact) = (Box::new(move || devices.clone() as _), linesman_core::Redact::new(str::to_owned));
    Cases::new(Setup { config: &config, store: store.clone(), models: Models::new(&config), network, redact }).unwrap()
}

/// A case that the test plans.
pub struct Outside<'a> {
    site: &'a Site,
    pub id: CaseId,
}

impl Outside<'_> {
    pub async fn call(&self, tool: &str, arguments: Value) -> String {
        self.site.cases.call(self.id, tool, &arguments.to_string()).await.unwrap().text
    }

    /// Takes a fresh sample, and returns its evidence id.
    pub async fn run(&self, device: &str, command: &str) -> String {
        let result = self.call("run_command", with(run(device, command), json!({"fresh": true}))).await;
        result.lines().next().unwrap().strip_prefix("evidence: ").unwrap().to_owned()
    }

    /// Reads the device's ports, and records one's status.
    pub async fn see(&self, device: &str, port: &str, status: &str) {
        let evidence = self.run(device, "show ports").await;
        has(&self.call("record_finding", finding(&evidence, port, status)).await, ": verified");
    }

    pub fn report(&self) -> Report {
        self.site.cases.report(self.id).unwrap()
    }
}

pub fn run(device: &str, command: &str) -> Value {
    json!({"device": device, "command": command, "reason": "to see"})
}

/// Quotes only the value.
pub fn finding(evidence: &str, subject: &str, value: &str) -> Value {
    json!({"statement": format!("{subject} is {value}"), "evidence": evidence, "quote": value, "subject": subject, "value": value})
}

pub fn with(mut arguments: Value, more: Value) -> Value {
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

pub fn fault(device: &str, kind: &str, findings: &[&str]) -> Value {
    let cause = json!({"device": device, "kind": kind, "confidence": "high", "summary": "A port is shut.", "findings": findings});
    json!({"verdict": "fault", "symptom": findings, "explanation": "No traffic crosses a shut port.", "causes": [cause]})
}

pub fn ruled_out(finding: &str) -> Value {
    json!({"statement": "The other port is down", "status": "contradicted", "conflicting": [finding]})
}

pub fn give_up() -> Says {
    call("conclude", json!({"verdict": "unresolved"}))
}

/// The steps of a sound diagnosis. It reads what it has done from the conversation, so it can be resumed anywhere.
pub fn sound(asked: &Asked) -> (&'static str, Value) {
    let text = asked.text();
    let done = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    if done(&["H1 contradicted"]) {
        ("conclude", fault("r1", "interface-shutdown", &["F1"]))
    } else if done(&["F2: verified", "F2 verified"]) {
        ("update_hypothesis", ruled_out("F2"))
    } else if !done(&["evidence: ev-"]) {
        ("run_command", run("r1", "show ports"))
    } else if done(&["F1: verified", "F1 verified"]) {
        ("record_finding", finding(&asked.evidence(), "Gi0/1", "up"))
    } else {
        ("record_finding", finding(&asked.evidence(), "Gi0/2", "disabled"))
    }
}

pub fn sound_call(asked: &Asked) -> Says {
    let (tool, arguments) = sound(asked);
    call(tool, arguments)
}

pub fn verified(report: &Report) -> Vec<&str> {
    let findings = report.findings.iter().filter(|finding| finding.status == FindingStatus::Verified);
    findings.map(|finding| finding.statement.as_str()).collect()
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
