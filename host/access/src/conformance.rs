//! A plugin's test cases, each of which takes the way of a real command, from the gate to the rows.

use std::sync::Mutex;

use linesman_core::row_names;
use std::collections::BTreeMap;

use linesman_core::text::{counted, shorten};
use linesman_core::{Outcome, Policy, Row, Value};
use linesman_platforms::cases::{Case, CaseFile};
use linesman_platforms::{Platform, Redactor, Step};

use crate::gate::Gate;
use crate::lock::locked;
use crate::terminal::{End, replay, replay_wire, wire_text};

/// How many ways each reply is split into pieces.
const SPLITS: u64 = 4;

/// Tried in turn for cases that give no prompt.
const PLAIN_PROMPTS: [&str; 7] =
    ["router#", "router>", "user@router>", "<router>", "user@router:~$", "[user@router] >", "A:router#"];

pub struct Conformance<'a> {
    platform: &'a Platform,
    gate: Gate,
    redactor: Redactor,
    seed: u64,
    /// The names in parsed rows that miss a standard one by a keystroke, each with that one.
    slips: Mutex<BTreeMap<String, &'static str>>,
}

impl<'a> Conformance<'a> {
    /// `seed` decides how replies are split.
    pub fn new(platform: &'a Platform, seed: u64) -> Result<Self, String> {
        let gate = Gate::new(platform.description(), &Policy::default()).map_err(|error| error.to_string())?;
        let redactor = platform.redactor(&[]).map_err(|error| error.to_string())?;
        Ok(Self { redactor, platform, gate, seed, slips: Mutex::default() })
    }

    /// Of the cases that have run. A plugin may have names of its own, so these fail no case.
    pub fn slips(&self) -> BTreeMap<String, &'static str> {
        locked(&self.slips).clone()
    }

    /// The error says how the case fails.
    pub async fn run(&self, file: &CaseFile, case: &Case) -> Result<(), String> {
        let (operation, release) = (case.operation(), file.release.as_deref());
        if let Some(operation) = &operation {
            let steps = self.platform.steps(operation, release).await.map_err(|error| error.to_string())?;
            let commands: Vec<String> = steps.iter().flat_map(Step::commands).cloned().collect();
            let saved = self.platform.steps_among(operation, release, std::slice::from_ref(&case.command)).await;
            if !commands.contains(&case.command)
                && saved.is_ok_and(|it| it.iter().any(|step| step.command == case.command))
            {
                // It is never sent, so the gate and the terminal have no say.
                return self.judge(file, case, &case.command, &self.redactor.redact(case.output.trim_end())).await;
            }
            if !commands.contains(&case.command) {
                return Err(format!("`{operation}` is rendered as `{}`", commands.join("`, `")));
            }
        }
        let command = match (self.gate.authorize(&case.command), case.outcome) {
            (Err(_), Outcome::Refused) => return Ok(()),
            (Ok(_), Outcome::Refused) => return Err("the gate should refuse it, but allows it".into()),
            (authorized, _) => authorized.map_err(|refusal| format!("the gate refuses it: {refusal}"))?,
        };
        let (text, end) = self.through_terminal(file, command.line(), case)?;
        let text = self.redactor.redact(&text);
        if case.wire.is_some() {
            same_lines(&self.redactor.redact(&case.output), &text)?;
        }
        // Bytes hold neither the pauses nor the hang-up that tell one way of being cut short from another.
        match (end, matches!(case.outcome, Outcome::Timeout | Outcome::Disconnected | Outcome::Truncated)) {
            (End::Complete, false) => {}
            (End::Complete, true) => return Err(format!("the reply passes as whole, not as {}", case.outcome)),
            (_, true) => return Ok(()),
            (end, false) => return Err(format!("the terminal does not find the reply's end: {end}")),
        }
        self.judge(file, case, command.line(), &text).await
    }

    /// `text` is the redacted reply to `line`.
    async fn judge(&self, file: &CaseFile, case: &Case, line: &str, text: &str) -> Result<(), String> {
        let (operation, release) = (case.operation(), file.release.as_deref());
        if let Some(position) = case.secrets.iter().position(|secret| !case.output.contains(secret)) {
            return Err(format!("secret number {} is not in the output", position + 1));
        }
        if let Some(position) = case.secrets.iter().position(|secret| text.contains(secret)) {
            return Err(format!("redaction leaves secret number {} in the text", position + 1));
        }
        let classified = self.platform.classify(line, text, &[]).await;
        if classified.outcome != case.outcome {
            let detail = classified.detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
            return Err(format!("the outcome is {}{detail}, not {}", classified.outcome, case.outcome));
        }
        if case.rows.is_none() && !case.partial {
            return Ok(());
        }
        let parsed = match &operation {
            Some(operation) => self.platform.parse(operation, &case.command, text, release).await,
            None => self.platform.parse_command(line, text, release).await,
        };
        let parsed = parsed.map_err(|error| format!("it gives no rows: {error}"))?;
        let names = parsed.rows.iter().flat_map(|row| row.values.keys());
        locked(&self.slips).extend(names.filter_map(|name| Some((name.clone(), row_names::meant_by(name)?))));
        match parsed.shortfall(text).filter(|_| case.outcome != Outcome::Empty) {
            Some(why) if !case.partial => Err(format!("its rows are partial: {why}")),
            None if case.partial => Err("its rows should be partial, but pass as whole".into()),
            _ => case.rows.as_deref().map_or(Ok(()), |expected| compare(expected, &parsed.rows)),
        }
    }

    /// The text that the terminal takes for the reply, which must not depend on how the bytes arrive.
    fn through_terminal(&self, file: &CaseFile, line: &str, case: &Case) -> Result<(String, End), String> {
        let decode = |wire| wire_text::decode(wire).ok_or(r"in `wire`, a backslash must start \r, \\ or \xNN");
        let (dialect, wire) = (self.gate.login().dialect(), case.wire.as_deref().map(decode).transpose()?);
        let play = |prompt, seed| match &wire {
            Some(wire) => replay_wire(dialect, prompt, line, wire, seed),
            None => replay(dialect, prompt, line, &case.output, seed),
        };
        let plain = || PLAIN_PROMPTS.into_iter().find(|prompt| play(prompt, self.seed).is_ok());
        let prompt = file.prompt.as_deref().or_else(plain).ok_or("the file needs a `prompt` that the profile knows")?;
        let mut texts = Vec::new();
        for split in 0..SPLITS {
            let reply = play(prompt, self.seed.wrapping_add(split)).map_err(|error| format!("login fails: {error}"))?;
            texts.push((reply.text, reply.end));
        }
        texts.dedup();
        let [text] = texts.try_into().map_err(|_| "the terminal's text depends on how the reply is split")?;
        Ok(text)
    }
}

fn same_lines(expected: &str, found: &str) -> Result<(), String> {
    let (mut expected, mut found) = (expected.trim_end().lines(), found.trim_end().lines());
    let pairs = std::iter::repeat_with(|| (expected.next(), found.next())).take_while(|pair| *pair != (None, None));
    let Some((number, (expected, found))) = (1..).zip(pairs).find(|(_, (expected, found))| expected != found) else {
        return Ok(());
    };
    let shown = |line: Option<&str>| line.map_or("absent".into(), |line| format!("{:?}", shorten(line, 120)));
    Err(format!("line {number} of the reply is {}, not {}", shown(found), shown(expected)))
}

fn compare(expected: &[BTreeMap<String, Value>], rows: &[Row]) -> Result<(), String> {
    if expected.len() != rows.len() {
        return Err(format!("it gives {}, not {}", counted(rows.len(), "row"), expected.len()));
    }
    for (number, (expected, row)) in (1..).zip(expected.iter().zip(rows)) {
        let kind = Value::from(row.kind.as_str());
        for (name, wanted) in expected {
            let found = if name == "kind" { Some(&kind) } else { row.values.get(name) };
            if found != Some(wanted) {
                let found = found.map_or("absent".into(), written);
                return Err(format!("in row {number}, {name} is {found}, not {}", written(wanted)));
            }
        }
    }
    Ok(())
}

fn written(value: &Value) -> String {
    shorten(&serde_json::json!(value).to_string(), 120).into_owned()
}
