//! `linesman policy export`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_access::gate::{Exception, Gate, RuleKind, WriteGate};
use linesman_change::rules_in_force;
use linesman_core::description::ChangeRules;
use linesman_core::description::terminal::{Contexts, Keystroke};
use linesman_core::text::{counted, one_line};
use linesman_platforms::Platform;
use linesman_site::Config;
use linesman_site::config::Ruling;
use serde_json::json;

use super::Gates;
use crate::exit::{DONE, Exit};
use crate::output::{STRONG, json_line, paint};

#[derive(Args)]
pub struct Export {
    /// Devices of the site, or platforms [default: the inventory's platforms, or else all]
    #[arg(value_name = "DEVICE|PLATFORM")]
    targets: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Print a line of JSON for each platform
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// A group for tac_plus, which permits what the gate can send and denies the rest
    Tacacs,
}

impl Export {
    pub(super) async fn run(self, gates: &Gates) -> Exit {
        let mut names = BTreeSet::new();
        for target in &self.targets {
            let name = gates.platform_of(target)?;
            names.insert(gates.catalog.resolve(name).unwrap_or(name));
        }
        if names.is_empty() {
            names.extend(gates.site.iter().flat_map(|site| site.inventory.devices()).map(|it| it.platform.as_str()));
        }
        if names.is_empty() {
            names.extend(gates.catalog.names());
        }
        let enabled = gates.site.as_ref().is_some_and(|site| site.config.changes.enabled);
        for name in names {
            let (platform, gate) = gates.load(name).await?;
            match self.format {
                _ if self.json => print_json(&platform, &gate, enabled),
                Format::Text => print_text(&platform, &gate, enabled),
                Format::Tacacs => print_tacacs(&platform, &gate, enabled),
            }?;
        }
        if let (Some(site), Format::Text, false) = (&gates.site, self.format, self.json) {
            print_risk_rules(&site.config)?;
        }
        DONE
    }
}

/// The lines of the changes that the gate for writes accepts, by what they are for.
fn writes(platform: &Platform) -> Vec<(String, &[String])> {
    platform.changes().ok().filter(|rules| WriteGate::new(rules).is_ok()).map(ChangeRules::lines).unwrap_or_default()
}

fn print_json(platform: &Platform, gate: &Gate, enabled: bool) -> Result<()> {
    json_line(&json!({
        "platform": platform.name(),
        "plugin": platform.digest(),
        "policy": gate.digest(),
        "login": gate.login().rules().login_commands().collect::<Vec<_>>(),
        "contexts": gate.login().rules().context_commands().collect::<Vec<_>>(),
        "keys": keys(gate),
        "rules": gate.rules().collect::<Vec<_>>(),
        "suffixes": gate.suffixes(),
        "exceptions": gate.exceptions(),
        "changes": { "enabled": enabled, "lines": writes(platform).into_iter().collect::<BTreeMap<_, _>>() },
    }))
}

fn print_text(platform: &Platform, gate: &Gate, enabled: bool) -> Result<()> {
    let digests = format!("plugin {}, policy {}", platform.digest().short(), gate.digest().short());
    say!("{} ({digests})", paint(STRONG, platform.name()))?;
    let rules = |wanted: fn(RuleKind) -> bool| {
        let listed = gate.rules().filter(move |rule| wanted(rule.kind)).map(|rule| match &rule.site_reason {
            Some(reason) => format!("{}  (added by this site: {reason})", rule.pattern),
            None => rule.pattern.clone(),
        });
        listed.collect::<Vec<_>>()
    };
    for (heading, lines) in [
        ("At login", gate.login().rules().login_commands().map(str::to_owned).collect()),
        ("For a row that names a context", gate.login().rules().context_commands().map(str::to_owned).collect()),
        ("Keys, for pagers and declared questions", vec![keys(gate).join(", ")]),
        ("Families, which plain words may follow", rules(|kind| kind != RuleKind::Shape)),
        ("Whole commands", rules(|kind| kind == RuleKind::Shape)),
        ("Endings", gate.suffixes()),
        ("Never sent, whatever stands above", gate.exceptions().iter().map(describe).collect()),
    ] {
        if !lines.is_empty() {
            say!("  {heading}:")?;
            lines.iter().try_for_each(|line| say!("    {}", one_line(line)))?;
        }
    }
    let writes = writes(platform);
    if !writes.is_empty() {
        say!(
            "  Only in an approved change, under its own credential{}:",
            if enabled { "" } else { " (changes are off)" }
        )?;
    }
    for (purpose, lines) in writes {
        say!("    {}:", purpose.trim_start_matches("operations."))?;
        lines.iter().try_for_each(|line| say!("      {}", one_line(line)))?;
    }
    say!()
}

fn print_risk_rules(config: &Config) -> Result<()> {
    say!("{}", paint(STRONG, "Risk rules for changes, of which the first that matches decides"))?;
    say!("  unbounded, or cuts the management path: refuse")?;
    for rule in rules_in_force(config) {
        let lists = [("devices", &rule.devices), ("operations", &rule.operations)].into_iter();
        let lists =
            lists.filter(|(_, list)| !list.is_empty()).map(|(name, list)| format!("{name} {}", list.join(" or ")));
        let flags = [("in_window", rule.in_window), ("out_of_band", rule.out_of_band)].into_iter();
        let flags = flags.filter_map(|(name, flag)| Some(format!("{name} {}", flag?)));
        let conditions: Vec<String> =
            lists.chain(rule.radius.map(|radius| format!("radius {radius}"))).chain(flags).collect();
        let conditions = if conditions.is_empty() { "any other".to_owned() } else { conditions.join(", ") };
        let ruling = match rule.decision {
            Ruling::Refuse => "refuse".to_owned(),
            Ruling::Hold => format!("hold, {}", counted(rule.approvers, "approver")),
            Ruling::Allow => counted(rule.approvers, "approver"),
        };
        say!("  {}: {ruling} ({})", one_line(&conditions), one_line(&rule.reason))?;
    }
    Ok(())
}

/// Enter confirms each prompt, and Space turns the pager that the host knows by itself.
fn keys(gate: &Gate) -> Vec<String> {
    let rules = gate.login().rules();
    let answers = rules.login_questions.iter().chain(&rules.command_questions).map(|question| question.answer);
    let all = [Keystroke::Enter, Keystroke::Space].into_iter().chain(rules.pagers.iter().map(|pager| pager.answer));
    let names = all.chain(answers).filter_map(|key| json!(key).as_str().map(str::to_owned));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn describe(exception: &Exception) -> String {
    let commands = exception.commands.0.iter().map(|keywords| keywords.join(" ")).collect::<Vec<_>>().join(", ");
    let subject = match (exception.words.join(" or "), commands) {
        (words, commands) if words.is_empty() => commands,
        (words, commands) if commands.is_empty() => format!("the word {words}"),
        (words, commands) => format!("the word {words} in {commands}"),
    };
    format!("{subject}: {}{}", exception.reason, if exception.from_site { " (this site)" } else { "" })
}

/// A device reports a command to its AAA server spelled out in full, so a keyword matches by its beginning.
fn print_tacacs(platform: &Platform, gate: &Gate, enabled: bool) -> Result<()> {
    let login = gate.login().rules().login_commands().chain(gate.login().rules().context_commands());
    let keyword = |word: &str| (word != Contexts::NAME).then(|| word.to_owned());
    let login: Vec<Vec<_>> = login.map(|line| line.split(' ').map(keyword).collect()).collect();
    let mut commands: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for words in gate.rules().flat_map(|rule| &rule.beginnings).chain(&login) {
        let Some((Some(verb), rest)) = words.split_first() else { continue };
        let pattern = if rest.is_empty() { "^(<cr>)?$".into() } else { opening(rest.iter().map_while(Option::as_ref)) };
        commands.entry(verb).or_default().insert(format!("permit \"{pattern}\""));
    }
    let whole = gate.exceptions().iter().filter(|exception| exception.words.is_empty());
    for (verb, rest) in whole.flat_map(|exception| &exception.commands.0).filter_map(|words| words.split_first()) {
        let (Some(lines), false) = (commands.get_mut(verb.as_str()), rest.is_empty()) else { continue };
        // The first match decides, and "deny" sorts first.
        lines.insert(format!("deny \"{}( |$)\"", opening(rest.iter())));
    }
    say!("# Linesman on {}, policy {}", platform.name(), gate.digest().short())?;
    say!("group = linesman_{} {{\n    default service = deny", platform.name())?;
    for (verb, lines) in commands {
        say!("    cmd = {verb} {{")?;
        lines.iter().try_for_each(|line| say!("        {line}"))?;
        say!("    }}")?;
    }
    say!("}}\n")?;
    if enabled { print_tacacs_for_changes(platform, &login) } else { Ok(()) }
}

/// A second group, for the account that applies changes. It reads nothing.
fn print_tacacs_for_changes(platform: &Platform, login: &[Vec<Option<String>>]) -> Result<()> {
    let writes = writes(platform);
    if writes.is_empty() {
        return Ok(());
    }
    let keywords = |line: &String| -> Vec<String> {
        let words = line.trim_start_matches('[').split(' ');
        words.take_while(|word| !word.contains(['{', '[', '"'])).map(str::to_owned).collect()
    };
    let login = login.iter().map(|words| words.iter().map_while(Clone::clone).collect());
    let mut commands: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for words in writes.iter().flat_map(|(_, lines)| *lines).map(keywords).chain(login) {
        let Some((verb, rest)) = words.split_first() else { continue };
        commands.entry(verb.clone()).or_default().insert(opening(rest.iter()));
    }
    say!("group = linesman_{}_changes {{\n    default service = deny", platform.name())?;
    for (verb, patterns) in commands {
        say!("    cmd = {verb} {{")?;
        patterns.iter().try_for_each(|pattern| say!("        permit \"{pattern}\""))?;
        say!("    }}")?;
    }
    say!("}}\n")
}

fn opening<'a>(keywords: impl Iterator<Item = &'a String>) -> String {
    let text = keywords.map(|keyword| keyword.replace('.', "[.]").replace('+', "[+]")).collect::<Vec<_>>().join(" ");
    if text.is_empty() { ".*".into() } else { format!("^{text}") }
}
