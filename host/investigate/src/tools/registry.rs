//! Every tool, with the terms on which it runs. What a model reads about each is in harness.toml.

use std::time::Duration;

use futures::future::BoxFuture;
use linesman_core::Topic;
use linesman_playbooks::SWEEPS;

use super::answer::Answer;
use super::arguments::Kind::{Choice, Count, Flag, Objects, Text, Texts};
use super::arguments::Need::{Expected, Optional, Rare, Required};
use super::arguments::{Kind, Need, Parameter, fault_kinds};
use super::call::Call;
use super::{Part, change, delegate, devices, evidence, query, reasoning, sweeps, verdict};

pub(crate) const PROPOSE_CHANGE: &str = "propose_change";
pub(super) const RUN_PLAYBOOKS: &str = "run_playbooks";

pub(crate) struct Tool {
    pub name: &'static str,
    /// Rises when its arguments or its meaning change.
    pub version: u32,
    pub parameters: &'static [Parameter],
    pub risk: Risk,
    /// The case's own deadline comes first if it is nearer.
    pub timeout: Duration,
    /// How often the very same call may fail before the host no longer runs it.
    pub attempts: Option<u32>,
    /// Who may call it.
    pub parts: &'static [Part],
    pub in_small_context: bool,
    pub run: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Answer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    ReadsCase,
    ChangesCase,
    ReadsDevices,
    /// It also reads the device.
    ProposesChange,
}

const fn parameter(name: &'static str, kind: Kind, need: Need) -> Parameter {
    Parameter { name, kind, need }
}

const EVERYONE: &[Part] = &[Part::Planner, Part::Lead, Part::Worker];
const READERS: &[Part] = &[Part::Planner, Part::Worker];
const DECIDERS: &[Part] = &[Part::Planner, Part::Lead];
const MINUTE: Duration = Duration::from_secs(60);

const CAUSE: &[Parameter] = &[
    parameter("device", Text, Required),
    parameter("kind", Choice(fault_kinds), Required),
    parameter("confidence", Choice(|| vec!["low", "medium", "high"]), Required),
    parameter("summary", Text, Expected),
    parameter("findings", Texts, Expected),
];

const TASK: &[Parameter] = &[parameter("objective", Text, Required), parameter("devices", Texts, Required)];

pub(crate) static TOOLS: &[Tool] = &[
    Tool {
        name: "find_devices",
        version: 1,
        parameters: &[parameter("query", Text, Expected)],
        risk: Risk::ReadsCase,
        timeout: Duration::from_secs(120),
        attempts: None,
        parts: EVERYONE,
        in_small_context: true,
        run: |call| Box::pin(evidence::find_devices(call)),
    },
    Tool {
        name: "run_command",
        version: 1,
        parameters: &[
            parameter("device", Text, Required),
            parameter("command", Text, Required),
            parameter("reason", Text, Expected),
            parameter("fresh", Flag, Optional),
            parameter("hypothesis", Text, Rare),
            parameter("look_for", Texts, Rare),
        ],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(600),
        attempts: Some(3),
        parts: READERS,
        in_small_context: true,
        run: |call| Box::pin(devices::run_command(call)),
    },
    Tool {
        name: "collect",
        version: 2,
        parameters: &[
            parameter("devices", Texts, Required),
            parameter("operation", Text, Required),
            parameter("arguments", Texts, Optional),
            parameter("reason", Text, Expected),
            parameter("fresh", Flag, Optional),
            parameter("hypothesis", Text, Rare),
        ],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(600),
        attempts: Some(3),
        parts: READERS,
        in_small_context: true,
        run: |call| Box::pin(devices::collect(call)),
    },
    Tool {
        name: "sweep",
        version: 4,
        parameters: &[
            parameter("name", Choice(|| SWEEPS.iter().map(|sweep| sweep.name).collect()), Required),
            parameter("devices", Texts, Optional),
            parameter("source", Text, Optional),
            parameter("destination", Text, Optional),
            parameter("port", Count, Optional),
            parameter("protocol", Choice(|| vec!["icmp", "tcp", "udp"]), Rare),
            parameter("size", Count, Rare),
        ],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(900),
        attempts: Some(2),
        parts: READERS,
        in_small_context: true,
        run: |call| Box::pin(sweeps::sweep(call)),
    },
    Tool {
        name: "query",
        version: 1,
        parameters: &[
            parameter("about", Choice(|| Topic::ALL.map(Topic::as_str).into()), Required),
            parameter("device", Text, Optional),
            parameter("name", Text, Optional),
            parameter("terms", Texts, Optional),
            parameter("arguments", Texts, Optional),
            parameter("since", Text, Optional),
            parameter("until", Text, Rare),
            parameter("source", Text, Rare),
            parameter("reason", Text, Expected),
        ],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(600),
        attempts: Some(3),
        parts: READERS,
        in_small_context: false,
        run: |call| Box::pin(query::query(call)),
    },
    Tool {
        name: "search_evidence",
        version: 1,
        parameters: &[
            parameter("terms", Texts, Expected),
            parameter("evidence", Text, Optional),
            parameter("device", Text, Rare),
            parameter("from_line", Count, Optional),
        ],
        risk: Risk::ReadsCase,
        timeout: MINUTE,
        attempts: None,
        parts: EVERYONE,
        in_small_context: true,
        run: |call| Box::pin(evidence::search(call)),
    },
    Tool {
        name: "record_finding",
        version: 3,
        parameters: &[
            parameter("row", Text, Optional),
            parameter("statement", Text, Expected),
            parameter("evidence", Text, Optional),
            parameter("quote", Text, Optional),
            parameter("subject", Text, Optional),
            parameter("value", Text, Optional),
            parameter("kind", Choice(|| vec!["quoted", "absent", "delta"]), Optional),
            parameter("since", Text, Optional),
            parameter("tense", Choice(|| vec!["now", "past", "intended"]), Optional),
            parameter("attribute", Text, Rare),
            parameter("devices", Texts, Rare),
            parameter("vrfs", Texts, Rare),
            parameter("withdraw", Text, Rare),
        ],
        risk: Risk::ChangesCase,
        timeout: MINUTE,
        attempts: None,
        parts: EVERYONE,
        in_small_context: true,
        run: |call| Box::pin(async { reasoning::record_finding(call) }),
    },
    Tool {
        name: "update_hypothesis",
        version: 1,
        parameters: &[
            parameter("id", Text, Optional),
            parameter("statement", Text, Optional),
            parameter("status", Choice(|| vec!["open", "supported", "contradicted", "uncheckable"]), Expected),
            parameter("supporting", Texts, Optional),
            parameter("conflicting", Texts, Optional),
            parameter("missing", Texts, Optional),
            parameter("why", Text, Rare),
            parameter("device", Text, Rare),
            parameter("kind", Text, Rare),
        ],
        risk: Risk::ChangesCase,
        timeout: MINUTE,
        attempts: None,
        parts: DECIDERS,
        in_small_context: true,
        run: |call| Box::pin(async { reasoning::update_hypothesis(call) }),
    },
    Tool {
        name: "delegate",
        version: 1,
        parameters: &[parameter("tasks", Objects(TASK), Required)],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(1800),
        attempts: Some(2),
        parts: &[Part::Lead],
        in_small_context: true,
        run: |call| Box::pin(delegate::delegate(call)),
    },
    Tool {
        name: "ask_operator",
        version: 1,
        parameters: &[parameter("question", Text, Required)],
        risk: Risk::ChangesCase,
        timeout: MINUTE,
        attempts: None,
        parts: DECIDERS,
        in_small_context: false,
        run: |call| Box::pin(async { verdict::ask_operator(call) }),
    },
    Tool {
        name: super::PROPOSE_CHANGE,
        version: 1,
        parameters: &[
            parameter("device", Text, Required),
            parameter("operation", Text, Required),
            parameter("arguments", Texts, Required),
            parameter("reason", Text, Required),
            parameter("findings", Texts, Required),
            parameter("symptom", Texts, Optional),
            parameter("checks", Texts, Rare),
            parameter("save", Flag, Rare),
        ],
        risk: Risk::ProposesChange,
        timeout: Duration::from_secs(600),
        attempts: Some(2),
        parts: DECIDERS,
        in_small_context: false,
        run: |call| Box::pin(change::propose_change(call)),
    },
    Tool {
        name: "conclude",
        version: 2,
        parameters: &[
            parameter("verdict", Choice(|| vec!["unresolved", "fault", "healthy", "answered"]), Required),
            parameter("symptom", Texts, Optional),
            parameter("causes", Objects(CAUSE), Optional),
            parameter("explanation", Text, Optional),
            parameter("answer", Text, Optional),
            parameter("contradictions", Text, Rare),
            parameter("missing", Texts, Optional),
            parameter("next_step", Text, Optional),
        ],
        risk: Risk::ChangesCase,
        timeout: MINUTE,
        attempts: None,
        parts: DECIDERS,
        in_small_context: true,
        run: |call| Box::pin(async { verdict::conclude(call) }),
    },
    Tool {
        name: "finish",
        version: 1,
        parameters: &[parameter("summary", Text, Required)],
        risk: Risk::ChangesCase,
        timeout: MINUTE,
        attempts: None,
        parts: &[Part::Worker],
        in_small_context: true,
        run: |call| Box::pin(async { delegate::finish(call) }),
    },
    Tool {
        name: super::RUN_PLAYBOOKS,
        version: 1,
        parameters: &[],
        risk: Risk::ReadsDevices,
        timeout: Duration::from_secs(900),
        attempts: Some(1),
        parts: &[Part::Planner],
        in_small_context: false,
        run: |call| Box::pin(sweeps::run_playbooks(call)),
    },
];
