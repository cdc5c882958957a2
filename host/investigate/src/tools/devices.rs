//! The tools that read devices.

use futures::future::join_all;
use linesman_core::flow_fields::check_packet;
use linesman_core::text::{one_line, shorten};
use linesman_core::token::tokens;
use linesman_core::{Check, Collection, Coverage, Device, Halt, Inventory, Operation, Outcome, Row, Value};
use linesman_playbooks::SweepArguments;

use super::{Answer, Call, Refusal, Said};
use crate::case::checks::{Asking, age};
use crate::case::lock;
use crate::context::{facts, fitting, untrusted, view};
use crate::planner::aides;
use crate::planner::playbooks::{CaseBench, record_all};

/// With more, no device's rows would get room enough to be read.
const DEVICES_AT_ONCE: usize = 32;
const WITHHELD: &str =
    "This is configuration, which this site keeps from remote models. Read the device's state instead.";

pub(super) async fn run_command(call: &Call<'_>) -> Answer {
    let device = call.own(call.case.inventory().require(call.arguments.text("device")).map_err(Halt::from)?)?;
    let reason = call.reason();
    let sample = call.case.run(&device.name, call.arguments.text("command"), call.asking(&reason)).await?;
    let check = &sample.value;
    let mut said = Said::from(call.heading(check, sample.reused));
    if check.outcome == Outcome::Unclear && call.may_read(check.evidence) {
        said.text.extend(aides::judge(call.case, check).await?.map(|opinion| format!("\nNote: {opinion}.")));
    }
    call.add_reply(check, call.room, &mut said).await?;
    said.failure = (!check.outcome.succeeded()).then(|| format!("{} on {}", check.outcome, check.device));
    Ok(said)
}

pub(super) async fn collect(call: &Call<'_>) -> Answer {
    let devices = call.selected(&call.arguments.words("devices")?)?;
    let count = linesman_core::logins(&devices).len();
    if count > DEVICES_AT_ONCE {
        let why = format!("that is {count} devices; name at most {DEVICES_AT_ONCE} at once, or use sweep");
        return Err(Refusal::Told("bad arguments", why));
    }
    let (operation, reason) = (operation(call)?, call.reason());
    let samples = devices.iter().map(|device| call.case.collect(&device.name, &operation, call.asking(&reason)));
    let samples = join_all(samples).await;
    let (mut said, mut answered) = (Said::default(), false);
    for (device, sample) in devices.iter().zip(samples) {
        let room = (call.room / devices.len()).saturating_sub(60);
        match sample.map_err(Refusal::from) {
            Ok(sample) => {
                answered |= sample.value.checks.iter().any(|check| check.outcome.succeeded());
                call.add_collection(&sample.value, sample.reused, room, &mut said).await?;
            }
            Err(Refusal::Told(_, why)) => said.text += &format!("{}: {why}", device.name),
            Err(broken) => return Err(broken),
        }
        said.text.push('\n');
    }
    said.text.pop();
    said.failure = (!answered).then(|| "no device answered".into());
    Ok(said)
}

pub(super) async fn sweep(call: &Call<'_>) -> Answer {
    let Call { case, seat, arguments, .. } = call;
    let bad = |why: &str| Refusal::Told("bad arguments", why.into());
    let port =
        arguments.count("port").map(u16::try_from).transpose().map_err(|_| bad("`port` must be at most 65535"))?;
    let size =
        arguments.count("size").map(u32::try_from).transpose().map_err(|_| bad("`size` must be at most 65535"))?;
    let protocol = serde_json::from_value(arguments.text("protocol").into()).ok();
    check_packet(protocol, port, size).map_err(|why| bad(&why))?;
    let names = |devices: Vec<&Device>| devices.iter().map(|device| device.name.clone()).collect();
    let (source, destination) = (arguments.prose("source"), arguments.prose("destination"));
    let asked = SweepArguments {
        devices: names(call.selected(&arguments.words("devices")?)?),
        source,
        destination,
        protocol,
        port,
        size,
    };
    // A worker's sweep sees a network that holds only the worker's devices.
    let own = case.inventory().devices().iter().filter(|device| seat.may_ask(&device.name));
    let links =
        case.inventory().links().iter().filter(|link| seat.may_ask(&link.a.device) && seat.may_ask(&link.b.device));
    let inventory = Inventory::new(own.cloned().collect(), links.cloned().collect());
    let bench = CaseBench { case, actor: &seat.name, inventory: &inventory, replayed: None };
    let swept = linesman_playbooks::sweep(&bench, arguments.text("name"), &asked).await;
    let swept = swept.map_err(|error| Refusal::Told("bad arguments", error.to_string()))?;

    let ids = record_all(case, swept.observations);
    lock(&seat.work).findings.extend(ids.iter().cloned());
    let mut state = case.state();
    state.work.swept.extend(ids.iter().cloned());
    let findings =
        ids.iter().filter_map(|id| state.finding(id)).map(|finding| facts::finding_line(finding, seat, true));
    let lists: [(&str, Vec<String>, usize); 4] = [
        ("Located", swept.locations, 6),
        ("Findings", findings.collect(), 70),
        ("Could not check", swept.gaps.iter().map(|gap| gap.summary.clone()).collect(), 20),
        ("Examined", swept.examined, 10),
    ];
    swept.gaps.into_iter().for_each(|gap| state.add_gap(gap));
    let mut said = Said::from(format!("The sweep recorded {} findings.", ids.len()));
    for (title, lines, share) in lists.iter().filter(|(_, lines, _)| !lines.is_empty()) {
        said.add_lines(&format!("\n{title}:"), lines, call.room * share / 100, "sweep fewer devices");
    }
    Ok(said)
}

fn operation(call: &Call) -> Result<Operation, Refusal> {
    let mut operation = Operation::new(shorten(call.arguments.text("operation").trim(), 60));
    for argument in call.arguments.words("arguments")? {
        let Some((name, value)) = argument.split_once('=') else {
            return Err(Refusal::Told("bad arguments", "each of `arguments` is name=value, such as vrf=red".into()));
        };
        let typed = value.parse().map(Value::Integer).or_else(|_| value.parse().map(Value::Boolean));
        operation = operation.with(name, typed.unwrap_or_else(|_| value.into()));
    }
    Ok(operation)
}

impl Said {
    /// Adds the lines that fit, as data, and says how many did not.
    pub(super) fn add_lines(&mut self, title: &str, lines: &[String], room: usize, remedy: &str) {
        let (kept, dropped) = fitting(lines, room);
        self.text += &format!("{title}\n{}", untrusted(&kept.join("\n")));
        if dropped > 0 {
            let what = format!("{dropped} of {} lines, for lack of room", lines.len());
            self.text += &format!("\nLeft out: {what}; {remedy}.");
            self.left_out.push(what);
        }
    }
}

impl<'a> Call<'a> {
    /// For a worker, a pattern picks only among its own devices, and another's name is refused.
    pub(super) fn selected(&self, selectors: &[String]) -> Result<Vec<&'a Device>, Refusal> {
        let picked = self.case.inventory().select(selectors).map_err(Halt::from)?;
        let named = selectors.iter().filter_map(|name| self.case.inventory().get(name));
        let has_none = !picked.iter().any(|device| self.seat.may_ask(&device.name));
        for device in named.chain(picked.first().copied().filter(|_| has_none)) {
            self.own(device)?;
        }
        Ok(picked.into_iter().filter(|device| self.seat.may_ask(&device.name)).collect())
    }

    fn own(&self, device: &'a Device) -> Result<&'a Device, Refusal> {
        if self.seat.may_ask(&device.name) {
            return Ok(device);
        }
        let own = self.seat.devices.as_deref().unwrap_or_default().join(", ");
        let why = format!(
            "{} is not yours to ask, so nothing was sent. Yours are {own}; tell the lead what else is needed",
            device.name
        );
        Err(Refusal::Told("another's device", why))
    }

    pub(super) fn reason(&self) -> String {
        shorten(self.arguments.get("reason").unwrap_or("the planner gave no reason"), 300).into_owned()
    }

    pub(super) fn asking<'b>(&'b self, reason: &'b str) -> Asking<'b> {
        Asking { actor: &self.seat.name, reason, fresh: self.arguments.flag("fresh") }
    }

    /// Whether the seat may see this reply. If it is configuration, the case remembers that a planner has seen some.
    pub(super) fn may_read(&self, evidence: linesman_core::EvidenceId) -> bool {
        let mut state = self.case.state();
        let Some(check) = state.check(evidence).filter(|check| self.seat.may_read(check)) else { return false };
        let is_configuration = check.configuration;
        state.work.configuration_was_shown |= is_configuration;
        true
    }

    /// The evidence id comes first, before any text that a device or a planner wrote.
    pub(super) fn heading(&self, check: &Check, reused: bool) -> String {
        let Check { evidence, device, outcome, .. } = check;
        lock(&self.seat.work).evidence.insert(*evidence);
        let command = shorten(check.sent.as_deref().unwrap_or(&check.command), 200);
        let mut text = format!("evidence: {evidence}\n{device}: {}\noutcome: {outcome}", one_line(&command));
        if reused {
            text += &format!(
                " (read {} s ago and not sent again; fresh=true takes a new sample)",
                age(check.collected_at).as_secs()
            );
        }
        let remarks: Vec<_> =
            check.detail.iter().chain(&check.notes).take(4).map(|remark| shorten(remark, 500)).collect();
        if !remarks.is_empty() {
            text += &format!("\n{}", untrusted(&remarks.join("\n")));
        }
        if !outcome.succeeded() {
            text += "\nThis check failed, so it says nothing about the network";
            text.extend(self.left_open(check).map(|open| format!(", and leaves {open} open")));
            text.push('.');
        }
        text
    }

    /// The hypothesis that the check was to test, which now lacks it; or else every open one.
    fn left_open(&self, check: &Check) -> Option<String> {
        let mut state = self.case.state();
        let wanted = self.arguments.text("hypothesis").trim();
        let mut hypotheses = state.work.hypotheses.iter_mut().map(|theory| &mut theory.hypothesis);
        if let Some(tested) = hypotheses.find(|hypothesis| hypothesis.id.eq_ignore_ascii_case(wanted)) {
            let missing = format!("`{}` on {} ({})", shorten(&check.command, 80), check.device, check.outcome);
            if !tested.missing.contains(&missing) {
                tested.missing.push(missing);
            }
            let id = tested.id.clone();
            state.work.tested.insert(check.evidence, id.clone());
            return Some(id);
        }
        let open = state.hypotheses().filter(|it| it.status == linesman_core::report::HypothesisStatus::Open);
        let open: Vec<&str> = open.map(|hypothesis| hypothesis.id.as_str()).collect();
        (!open.is_empty() && self.seat.devices.is_none()).then(|| open.join(", "))
    }

    pub(super) async fn add_reply(&self, check: &Check, mut room: usize, said: &mut Said) -> Result<(), Refusal> {
        if check.output.trim().is_empty() {
            return Ok(());
        }
        if !self.may_read(check.evidence) {
            said.text += &format!("\n{WITHHELD}");
            said.left_out.push(format!("the text of {}, which is configuration", check.evidence));
            return Ok(());
        }
        if check.output.len() > room * 10 {
            let anchors = aides::anchors(self.case, check).await?;
            if !anchors.is_empty() {
                said.add_lines(
                    "\nPassages that a model picked, each found in the reply:",
                    &anchors,
                    room / 4,
                    "search for them",
                );
                room -= room / 4;
            }
        }
        let (shown, cut) = view::relevant(&check.output, &self.terms(), room);
        said.text += &format!("\n{}", untrusted(&shown));
        if cut {
            let size = format!("{} bytes in {} lines", check.output.len(), check.output.lines().count());
            said.text += &format!("\nThis is a view of {size}. search_evidence reads the rest.");
            said.left_out.push(format!("parts of {}, which has {size}", check.evidence));
        }
        Ok(())
    }

    /// What a view should keep: what the planner asked for, then the words of its reason and of the goal.
    fn terms(&self) -> Vec<String> {
        let goal = self.seat.objective.clone().unwrap_or_else(|| self.case.state().goal().to_owned());
        let filter = self.arguments.text("command").split_once('|').map_or("", |(_, filter)| filter);
        let text = format!("{filter} {} {goal}", self.arguments.text("reason"));
        let words = tokens(&text).into_iter().map(|token| text[token.span].to_owned());
        let (named, plain): (Vec<_>, Vec<_>) = words.partition(|word| word.contains(|c: char| c.is_ascii_digit()));
        let named = named.into_iter().filter(|word| word.len() > 1 && self.case.inventory().get(word).is_none());
        let mut terms = [self.arguments.texts("look_for"), self.arguments.texts("terms")].concat();
        for word in named.chain(plain.into_iter().filter(|word| word.len() > 3)) {
            if !terms.contains(&word) {
                terms.push(word);
            }
        }
        terms.truncate(16);
        terms
    }

    pub(super) async fn add_collection(
        &self,
        collection: &Collection,
        reused: bool,
        room: usize,
        said: &mut Said,
    ) -> Result<(), Refusal> {
        let room = room / collection.checks.len().max(1);
        for check in &collection.checks {
            said.text += &self.heading(check, reused);
            let rows = collection.rows.iter().filter(|cited| cited.evidence == check.evidence);
            let rows: Vec<String> = rows.map(|cited| row_line(&cited.row, &check.output)).collect();
            if rows.is_empty() || !self.may_read(check.evidence) {
                self.add_reply(check, room, said).await?;
            } else {
                said.add_lines("", &rows, room, "narrow it with `arguments`, or use search_evidence");
            }
            said.text.push('\n');
        }
        said.text += &match &collection.coverage {
            Coverage::Complete => {
                format!("coverage: complete, {} rows on {}", collection.rows.len(), collection.device)
            }
            Coverage::Unsupported(why) => {
                let inventory = self.case.inventory();
                let rows = inventory.get(&collection.device).into_iter().flat_map(|own| inventory.rows_of(own.node()));
                let other =
                    rows.map(|row| &row.name).find(|name| **name != collection.device && self.seat.may_ask(name));
                let other = other.map(|name| format!("; {name} is the same box, and may have it")).unwrap_or_default();
                format!(
                    "{}: nothing was sent: {}. find_devices lists its operations{other}",
                    collection.device,
                    one_line(&shorten(why, 300))
                )
            }
            Coverage::Failed(_) => "coverage: none".to_owned(),
            Coverage::Partial(_) | Coverage::Unparsed(_) => {
                "coverage: rows may be missing; search_evidence reads the reply".to_owned()
            }
        };
        Ok(())
    }
}

/// Values in the device's own words where those mean the same, since only they can be quoted.
fn row_line(row: &Row, reply: &str) -> String {
    let field = |(name, value): (&String, &Value)| {
        let value = value.to_string();
        let written =
            row.value_spans.get(name).and_then(|span| reply.get(span.clone())).map(|text| text.trim_matches('"'));
        match written.filter(|written| written.len() < 60 && !written.contains('\n')) {
            Some(written) if written.eq_ignore_ascii_case(&value) => format!("{name}={written}"),
            Some(written) => format!("{name}={value} [{written}]"),
            None => format!("{name}={}", shorten(&value, 200)),
        }
    };
    one_line(&row.values.iter().map(field).collect::<Vec<_>>().join(", ")).into_owned()
}
