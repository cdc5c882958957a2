//! The tools that read devices.

use futures::future::join_all;
use linesman_core::text::{one_line, shorten};
use linesman_core::token::tokens;
use linesman_core::{Check, Collection, Coverage, Device, Halt, Operation, Outcome, Value};

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use crate::case::checks::{Asking, age};
use crate::case::reads::Sample;
use crate::case::rows::row_line;
use crate::context::{fitting, shares, tokens_in, untrusted, view};
use crate::lock::lock;
use crate::planner::aides;

/// With more, no device's rows would get room enough to be read.
const DEVICES_AT_ONCE: usize = 32;
const HEADING_TOKENS: usize = 60;
/// More than any result has room for.
const ROWS_AT_ONCE: usize = 1000;
const WITHHELD: &str =
    "This is configuration, which this site keeps from remote models. Read the device's state instead.";

pub(super) async fn run_command(call: &Call<'_>) -> Answer {
    let device = call.own(call.case.inventory().require(call.arguments.text("device")).map_err(Halt::from)?)?;
    let reason = call.reason();
    let check = &call.case.run(&device.name, call.arguments.text("command"), call.asking(&reason)).await?;
    let mut said = Said::from(call.heading(check, check.reused));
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
    let devices = call.rows_that_give(devices, &operation.name).await;
    let samples = devices.iter().map(|device| call.rows_or_covering(&device.name, &operation, &reason));
    let samples = join_all(samples).await;
    let need = |sample: &Result<Sample, Halt>| sample.as_ref().map_or(0, |it| needs(&it.value).iter().sum());
    let rooms =
        shares(&Vec::from_iter(samples.iter().map(need)), call.room.saturating_sub(HEADING_TOKENS * devices.len()));
    let (mut said, mut answered) = (Said::default(), false);
    for ((device, sample), room) in devices.iter().zip(samples).zip(rooms) {
        match sample.map_err(Refusal::from) {
            Ok(sample) => {
                answered |= sample.value.checks.iter().any(|check| check.outcome.succeeded());
                if sample.value.operation != operation {
                    said.text +=
                        &format!("{} has no row for exactly that prefix. These cover its address:\n", device.name);
                }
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

fn operation(call: &Call) -> Result<Operation, Refusal> {
    let mut operation = Operation::new(shorten(call.arguments.text("operation").trim(), 60));
    for argument in call.arguments.words("arguments")? {
        let Some((name, value)) = argument.split_once('=') else {
            return Err(Refusal::Told("bad arguments", "each of `arguments` is name=value, such as vrf=red".into()));
        };
        let typed = value.parse().map(Value::Integer).or_else(|_| value.parse().map(Value::Boolean));
        operation = operation.with(name, typed.unwrap_or_else(|_| value.into()));
    }
    Ok(operation.as_meant())
}

/// The tokens that each reply's rows would take, or the reply itself if it has none.
fn needs(collection: &Collection) -> Vec<usize> {
    let need = |check: &Check| {
        let rows = collection.rows.iter().filter(|cited| cited.evidence == check.evidence).take(ROWS_AT_ONCE);
        let lines = Vec::from_iter(rows.map(|cited| format!("R000 {}", row_line(&cited.row, &check.output))));
        if lines.is_empty() { check.output.len() + HEADING_TOKENS } else { tokens_in(&lines) }
    };
    collection.checks.iter().map(need).collect()
}

impl Said {
    /// Adds the lines that fit, as data, and says how many did not.
    pub(super) fn add_lines(&mut self, title: &str, lines: &[String], room: usize, remedy: &str) {
        self.add_first_lines(title, lines, fitting(lines, room).0.len(), remedy);
    }

    fn add_first_lines(&mut self, title: &str, lines: &[String], count: usize, remedy: &str) {
        let (kept, dropped) = (&lines[..count], lines.len() - count);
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

    /// In place of an inventory row that lacks the operation, the row of the same box that has it.
    async fn rows_that_give(&self, named: Vec<&'a Device>, operation: &str) -> Vec<&'a Device> {
        let mut rows: Vec<&Device> = Vec::new();
        for device in named {
            let others = self.case.inventory().rows_of(device.node()).filter(|row| self.seat.may_ask(&row.name));
            let mut chosen = device;
            for row in Vec::from_iter([device].into_iter().chain(others)) {
                let platform = self.case.network.platform(&row.name).await;
                if platform.is_ok_and(|platform| platform.operations.iter().any(|it| it == operation)) {
                    chosen = row;
                    break;
                }
            }
            if !rows.iter().any(|known| known.name == chosen.name) {
                rows.push(chosen);
            }
        }
        rows
    }

    /// "No rows" for a prefix would be taken to mean that no route leads there.
    async fn rows_or_covering(&self, device: &str, operation: &Operation, reason: &str) -> Result<Sample, Halt> {
        let sample = self.case.collect(device, operation, self.asking(reason)).await?;
        let prefix = operation.arguments.get("prefix").and_then(|it| it.to_string().parse::<ipnet::IpNet>().ok());
        let is_empty = sample.value.rows.is_empty() && sample.value.coverage == Coverage::Complete;
        let Some(prefix) = prefix.filter(|_| is_empty) else { return Ok(sample) };
        let covering = operation.clone().with("prefix", prefix.addr().to_string()).as_meant();
        let wider = self.case.collect(device, &covering, self.asking(reason)).await.ok();
        Ok(wider.filter(|wider| !wider.value.rows.is_empty()).unwrap_or(sample))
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
        for (check, room) in collection.checks.iter().zip(shares(&needs(collection), room)) {
            said.text += &self.heading(check, reused);
            let rows = collection.rows.iter().filter(|cited| cited.evidence == check.evidence);
            let rows = Vec::from_iter(rows.map(|cited| &cited.row));
            if rows.is_empty() || !self.may_read(check.evidence) {
                self.add_reply(check, room, said).await?;
            } else {
                let mut lines = Vec::from_iter(rows.iter().map(|row| format!("R000 {}", row_line(row, &check.output))));
                let shown = fitting(&lines, room).0.len();
                for (line, row) in lines.iter_mut().zip(rows).take(shown) {
                    line.replace_range(..4, &self.case.show_row(check.evidence, row));
                }
                said.add_first_lines("", &lines, shown, "narrow it with `arguments`, or use search_evidence");
            }
            said.text.push('\n');
        }
        said.text += &match &collection.coverage {
            Coverage::Complete => {
                format!("coverage: complete, {} rows on {}", collection.rows.len(), collection.device)
            }
            Coverage::Unsupported(why) => {
                format!(
                    "{}: nothing was sent: {}. find_devices lists its operations",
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
