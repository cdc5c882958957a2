//! Scores how questions are understood, by the parser alone and with a model. No device is asked.

use std::collections::BTreeSet;
use std::path::Path;

use linesman_core::symptom::{Complaint, Place, Service, Subject, Symptom};
use linesman_core::text::parse_mac;
use linesman_core::{Device, Inventory};
use linesman_investigate::jobs::{Meaning, understand_question};
use linesman_investigate::plain::Plain;
use linesman_model::Role;
use serde::{Deserialize, Serialize};

use super::Evaluator;
use crate::LabError;

/// A file of JSON lines: first the inventory, then one labelled question on each.
pub struct Questions {
    inventory: Inventory,
    pub list: Vec<Labelled>,
}

#[derive(Deserialize)]
struct Header {
    devices: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    site: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Labelled {
    pub question: String,
    #[serde(default)]
    pub language: String,
    pub means: Gist,
}

/// What decides which checks are made. Whether traffic is down or only lossy is left out, as are a table's conditions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gist {
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    either_way: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u16>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    slow: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    devices: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    interfaces: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Flow,
    Session,
    Interface,
    Device,
    Audit,
    Dhcp,
    Dns,
    Table,
    Locate,
    Path,
    /// Nothing is investigated.
    #[default]
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    Understood,
    Declined,
    Misunderstood,
}

/// A line of `eval --questions --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Scored {
    #[serde(flatten)]
    pub labelled: Labelled,
    pub read_as: Gist,
    pub result: Grade,
    pub parser_read_as: Gist,
    pub parser_result: Grade,
    /// The model's reply, if it was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u128>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    pub understood: usize,
    pub declined: usize,
    pub misunderstood: usize,
}

impl Counts {
    pub fn of(grades: impl Iterator<Item = Grade> + Clone) -> Self {
        let count = |wanted| grades.clone().filter(|grade| *grade == wanted).count();
        Self {
            understood: count(Grade::Understood),
            declined: count(Grade::Declined),
            misunderstood: count(Grade::Misunderstood),
        }
    }
}

impl Questions {
    pub fn read(path: &Path) -> Result<Self, LabError> {
        let wrong = |why: String| LabError::Usage(format!("{}: {why}", path.display()));
        let text = linesman_site::text::read(path).map_err(|error| wrong(error.to_string()))?;
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let (_, header) = lines.next().ok_or_else(|| wrong("it is empty".into()))?;
        let header: Header = serde_json::from_str(header)
            .map_err(|error| wrong(format!("the first line must list `devices`: {error}")))?;
        let devices = header.devices.into_iter().map(|Named { name, site }| Device { name, site, ..Device::default() });
        let list = lines
            .map(|(number, line)| serde_json::from_str(line).map_err(|error| wrong(format!("line {number}: {error}"))));
        Ok(Self { inventory: Inventory::new(devices.collect(), Vec::new()), list: list.collect::<Result<_, _>>()? })
    }
}

impl Evaluator {
    /// The classifier's model is asked whether or not `model check` gave it this job, since this is how to judge that.
    pub async fn question(&self, questions: &Questions, labelled: &Labelled) -> Result<Scored, LabError> {
        let model = self.models.for_role(Role::Classifier).first().map(|model| &**model);
        let understood = understand_question(&self.harness, model, &labelled.question, &questions.inventory).await;
        let understood = understood.map_err(LabError::failed)?;
        let [parser_read_as, read_as] =
            [understood.by_parser, understood.meaning].map(|it| it.map(Gist::from).unwrap_or_default());
        Ok(Scored {
            result: labelled.means.grade(&read_as),
            parser_result: labelled.means.grade(&parser_read_as),
            labelled: labelled.clone(),
            read_as,
            parser_read_as,
            latency_ms: understood.reply.as_ref().map(|reply| reply.latency.as_millis()),
            reply: understood.reply.map(|reply| reply.text),
        })
    }
}

impl Gist {
    fn grade(&self, read: &Self) -> Grade {
        let (label, mut read) = (self.compared(), read.compared());
        // With no protocol, the sessions of each are examined.
        read.protocol = read.protocol.or(label.protocol.clone().filter(|_| read.kind == Kind::Session));
        let turned = Self { from: read.to.clone(), to: read.from.clone(), ..read.clone() };
        match read.kind {
            _ if label == read || (self.either_way && label == turned) => Grade::Understood,
            Kind::None => Grade::Declined,
            _ => Grade::Misunderstood,
        }
    }

    /// Without what may be written in more than one way.
    fn compared(&self) -> Self {
        Self {
            either_way: false,
            interfaces: self.interfaces.iter().map(|name| name.to_lowercase().replace(' ', "")).collect(),
            target: self.target.as_ref().map(|target| parse_mac(target).unwrap_or_else(|| target.clone())),
            ..self.clone()
        }
    }
}

impl From<Meaning> for Gist {
    fn from(meaning: Meaning) -> Self {
        let of = |kind| Self { kind, ..Self::default() };
        match meaning {
            Meaning::Symptom(symptom) => symptom.into(),
            Meaning::Plain(Plain::Locate { target, .. }) => Self { target: Some(target), ..of(Kind::Locate) },
            Meaning::Plain(Plain::Path { source, destination, port, .. }) => {
                Self { from: Some(source), to: Some(destination), port, ..of(Kind::Path) }
            }
            Meaning::Plain(Plain::Collect { operation, devices, .. }) => {
                let devices = devices.into_iter().filter(|selector| selector != "*").collect();
                Self { table: Some(operation.name), devices, ..of(Kind::Table) }
            }
        }
    }
}

impl From<Symptom> for Gist {
    fn from(Symptom { subject, complaint, devices, interfaces, .. }: Symptom) -> Self {
        let (of, text) = (|kind| Self { kind, ..Self::default() }, |place: Option<Place>| place.map(String::from));
        let devices = BTreeSet::from_iter(devices);
        match subject {
            Subject::Flow(flow) => Self {
                from: text(flow.from),
                to: text(flow.to),
                port: flow.port,
                slow: complaint == Complaint::Slow,
                ..of(Kind::Flow)
            },
            Subject::Session { protocol, peer } => Self {
                devices,
                protocol: protocol.map(|it| it.as_str().to_owned()),
                peer: peer.map(|it| it.to_string()),
                ..of(Kind::Session)
            },
            Subject::Service { service, at, name } => {
                Self { at: text(at), name, ..of(if service == Service::Dhcp { Kind::Dhcp } else { Kind::Dns }) }
            }
            Subject::Interface => Self { devices, interfaces: interfaces.into_iter().collect(), ..of(Kind::Interface) },
            Subject::Device => Self { devices, ..of(Kind::Device) },
            Subject::Audit => of(Kind::Audit),
            // The playbooks say that they cannot answer it.
            Subject::Query => of(Kind::None),
        }
    }
}
