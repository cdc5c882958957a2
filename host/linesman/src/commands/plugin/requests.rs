//! Showing an operator what a plugin asks for.

use anyhow::Result;
use linesman_core::Description;
use linesman_core::ability::lacks;
use linesman_core::text::one_line;
use linesman_platforms::requests::{Requested, of_reads, settings};
use linesman_platforms::{Draft, Kind};

use crate::output::{BAD, GOOD, STRONG, paint};

pub fn print_heading(draft: &Draft) -> Result<()> {
    let title = draft.description.as_ref().map(|it| format!(": {}", one_line(&it.title))).unwrap_or_default();
    let name = paint(STRONG, format_args!("{} {}", draft.name(), draft.package.manifest().version));
    say!("{name}, a {} plugin{title}", draft.declaration.kind().as_str())?;
    say!("SHA-256: {}", draft.package.digest())
}

pub fn print_all(draft: &Draft) -> Result<()> {
    let Some(description) = &draft.description else {
        return say!("\nIt sends no commands. It will read redacted replies from every platform.");
    };
    for Requested { heading, lines } in of_reads(description) {
        say!("\n{}", paint(STRONG, format_args!("{heading}:")))?;
        lines.iter().try_for_each(|line| say!("  {line}"))?;
    }
    say!()?;
    print_abilities(description)?;
    print_own_judgement(draft)
}

pub fn print_abilities(description: &Description) -> Result<()> {
    let (able, mut unable): (Vec<_>, Vec<_>) = lacks(&description.parsed_operations).partition(|it| it.1.is_empty());
    let able = Vec::from_iter(able.into_iter().map(|(name, _)| name)).join(", ");
    say!(
        "{} {}",
        paint(STRONG, "Linesman can use it for:"),
        if able.is_empty() { "raw commands only" } else { &able }
    )?;
    unable.sort_by_key(|(_, lacking)| lacking.len());
    unable.iter().try_for_each(|(name, lacking)| say!("  {name} needs parsers for {}", lacking.join(", ")))
}

/// Every setting that differs, since a changed prompt or a dropped secret pattern matters as much as a new command.
pub fn print_changes(before: &Description, draft: &Draft) -> Result<()> {
    let (before, after) = (settings(before), draft.description.as_ref().map(settings).unwrap_or_default());
    let gone = before.iter().filter(|line| !after.contains(line)).map(|line| (line, paint(BAD, '-')));
    let added = after.iter().filter(|line| !before.contains(line)).map(|line| (line, paint(GOOD, '+')));
    let mut changes: Vec<_> = gone.chain(added).filter(|((setting, _), _)| setting != "version").collect();
    changes.sort_by_key(|((setting, _), _)| setting);
    if changes.is_empty() {
        say!("  nothing in what it asks for; its code or parsers may differ")?;
    }
    changes.iter().try_for_each(|((setting, value), sign)| say!("  {sign} {setting}: {value}"))?;
    print_own_judgement(draft)
}

fn print_own_judgement(draft: &Draft) -> Result<()> {
    if draft.declaration.kind() == Kind::Platform && draft.declaration.classifies {
        say!("\nIts own code helps to decide whether a reply is data, empty or a rejection.")?;
    }
    Ok(())
}
