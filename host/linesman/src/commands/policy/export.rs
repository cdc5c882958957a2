//! `linesman policy export`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_access::gate::export::{keys, tacacs, writes};
use linesman_access::gate::{Exception, Gate, RuleKind};
use linesman_change::rules_in_force;
use linesman_core::text::{counted, one_line};
use linesman_platforms::Platform;
use linesman_site::Config;
use linesman_site::config::Ruling;
use serde_json::json;

use super::Gates;
use crate::exit::{DONE, Exit};
use crate::output::{STRONG, json_line, paint, write_bytes};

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
                Format::Tacacs => write_bytes(tacacs(&platform, &gate, enabled).as_bytes()),
            }?;
        }
        if let (Some(site), Format::Text, false) = (&gates.site, self.format, self.json) {
            print_risk_rules(&site.config)?;
        }
        DONE
    }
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
        ("For a device that names a context", gate.login().rules().context_commands().map(str::to_owned).collect()),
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

fn describe(exception: &Exception) -> String {
    let commands = exception.commands.0.iter().map(|keywords| keywords.join(" ")).collect::<Vec<_>>().join(", ");
    let subject = match (exception.words.join(" or "), commands) {
        (words, commands) if words.is_empty() => commands,
        (words, commands) if commands.is_empty() => format!("the word {words}"),
        (words, commands) => format!("the word {words} in {commands}"),
    };
    format!("{subject}: {}{}", exception.reason, if exception.from_site { " (this site)" } else { "" })
}
