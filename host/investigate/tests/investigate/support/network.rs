//! Devices in memory. As the real network does, it records each check before anyone sees it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use linesman_core::{
    Check, CitedRow, Collection, Coverage, Device, Halt, Inventory, Link, LinkEnd, Network, Operation, Outcome,
    PlatformFacts, Request, Row, Value,
};
use linesman_store::{Entry, Header, RecordKind, Store};

pub const PORTS: &str = "Port    Status    MTU\nGi0/1   up        1500\nGi0/2   disabled  9000\n";

/// r1, r2 and so on in a chain. Each answers `show ports`; r6 cannot be reached.
pub struct Devices {
    inventory: Arc<Inventory>,
    store: Store,
    /// The last reply to a command is repeated.
    replies: Mutex<HashMap<String, Vec<(Outcome, String)>>>,
    sent: Mutex<Vec<String>>,
}

impl Devices {
    pub fn new(store: Store, count: u8) -> Self {
        let device = |n| Device {
            name: format!("r{n}"),
            host: format!("192.0.2.{n}"),
            platform: "test".into(),
            ..Device::default()
        };
        let end = |n| LinkEnd { device: format!("r{n}"), interface: None };
        let inventory = Inventory::new(
            (1..=count).map(device).collect(),
            (1..count).map(|n| Link { a: end(n), b: end(n + 1) }).collect(),
        );
        Self { inventory: Arc::new(inventory), store, replies: Mutex::default(), sent: Mutex::default() }
    }

    pub fn reply(&self, device: &str, command: &str, text: impl Into<String>) {
        self.reply_as(device, command, Outcome::Data, text);
    }

    pub fn reply_as(&self, device: &str, command: &str, outcome: Outcome, text: impl Into<String>) {
        self.replies.lock().unwrap().entry(format!("{device} {command}")).or_default().push((outcome, text.into()));
    }

    /// `DEVICE COMMAND` for each that was sent.
    pub fn sent(&self) -> Vec<String> {
        self.sent.lock().unwrap().clone()
    }

    fn answer(&self, device: &str, command: &str) -> (Outcome, String) {
        if !command.starts_with("show ") {
            return (Outcome::Refused, String::new());
        }
        if device == "r6" {
            return (Outcome::Unreachable, String::new());
        }
        let key = format!("{device} {command}");
        self.sent.lock().unwrap().push(key.clone());
        match self.replies.lock().unwrap().get_mut(&key) {
            Some(replies) if replies.len() > 1 => replies.remove(0),
            Some(replies) => replies[0].clone(),
            None if command == "show ports" => (Outcome::Data, PORTS.into()),
            None => (Outcome::Rejected, "% Invalid input".into()),
        }
    }
}

#[async_trait]
impl Network for Devices {
    fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt> {
        let mut operations = ["interfaces", "addresses", "neighbors", "counters"].map(String::from).to_vec();
        let is_scripted = |name: &&str| self.replies.lock().unwrap().contains_key(&format!("{device} show {name}"));
        operations.extend(
            ["filters", "stack_settings", "routes", "sockets"].into_iter().filter(is_scripted).map(String::from),
        );
        let families = vec!["show ports".into()];
        Ok(Arc::new(PlatformFacts {
            parsed_operations: operations.clone(),
            operations,
            families,
            ..PlatformFacts::default()
        }))
    }

    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt> {
        let (outcome, output) = self.answer(device, command);
        let (device, command) = (device.to_owned(), command.to_owned());
        let header = Header {
            device: Some(device.clone()),
            command: Some(command.clone()),
            outcome: Some(outcome),
            ..Header::now(RecordKind::Check, "ssh", request)
        };
        let collected_at = header.collected_at;
        let evidence =
            self.store.append_one(Entry::of_text(header, linesman_core::Redacted::composed(output.to_string()))).await;
        let evidence = evidence.map_err(|error| Halt::Log(error.to_string()))?;
        Ok(Check { output, elapsed_ms: 1, ..Check::bare(device, command, outcome, evidence, collected_at) })
    }

    /// Sends `show OPERATION`, and reads each line of the reply as `KIND name=value ...`.
    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt> {
        let check = self.run(device, &format!("show {operation}"), request).await?;
        let span = |part: &str| {
            let start = part.as_ptr() as usize - check.output.as_ptr() as usize;
            start..start + part.len()
        };
        let row = |line: &str| {
            let (kind, fields) = line.split_once(' ')?;
            let fields = || fields.split(' ').filter_map(|field| field.split_once('='));
            let values = fields()
                .map(|(name, value)| (name.into(), value.parse().map_or(value.into(), Value::Integer)))
                .collect();
            let value_spans = fields().map(|(name, value)| (name.into(), span(value))).collect();
            Some(CitedRow {
                evidence: check.evidence,
                row: Row { kind: kind.into(), values, span: span(line), value_spans },
            })
        };
        let (rows, coverage) = match check.outcome.succeeded() {
            true => (check.output.lines().filter_map(row).collect(), Coverage::Complete),
            false => (Vec::new(), Coverage::Failed(check.outcome.to_string())),
        };
        Ok(Collection { device: device.into(), operation: operation.clone(), checks: vec![check], rows, coverage })
    }
}
