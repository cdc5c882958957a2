//! The report for a ticket or a chat.

use linesman_core::Report;
use linesman_core::text::{one_line, shorten};

use super::outline::{Detail, Mark, Outline};

const TITLE_CHARS: usize = 120;

pub fn markdown(report: &Report, detail: Detail) -> String {
    let outline = Outline::of(report, detail);
    let title = shorten(&outline.question, TITLE_CHARS);
    let mut page = format!("# {}: {}\n", outline.id, escaped(&title));
    page.extend((title != outline.question).then(|| format!("\n{}\n", escaped(&outline.question))));
    outline.understood.iter().for_each(|line| page += &format!("\n{}\n", escaped(line)));
    for headline in &outline.headlines {
        page += &format!("\n**{}: {}**\n", headline.label, escaped(&headline.title));
        headline.lines.iter().for_each(|line| page += &format!("\n{}\n", escaped(line)));
    }
    page.extend((!outline.ticket.is_empty()).then_some('\n'));
    for entry in &outline.ticket {
        page += &format!("- **{}:** {}\n", entry.label, escaped(&entry.lines.join(" ")));
    }
    if !outline.table.is_empty() {
        // Indented, so that no cell can end the block.
        page += &format!("\n    {}\n", outline.table.join("\n    "));
    }
    outline.notes.iter().for_each(|note| page += &format!("\n> {}\n", escaped(note)));
    for section in &outline.sections {
        page += &format!("\n## {}\n\n", section.title);
        section.remark.iter().for_each(|remark| page += &format!("*({remark})*\n\n"));
        for item in &section.items {
            let mark = if item.mark == Mark::Unverified { "**Not verified:** " } else { "" };
            page += &format!("- {mark}{}\n", escaped(&item.text));
            item.source.iter().for_each(|source| page += &format!("  - {}\n", escaped(source)));
            item.quotes.iter().for_each(|quote| page += &format!("  - {}\n", code(quote)));
            item.finding.iter().for_each(|finding| page += &format!("  - {}\n", escaped(finding)));
        }
    }
    page + &format!("\n{} Log checkpoint:\n\n```\n{}```\n", escaped(&outline.account), outline.checkpoint)
}

/// Text that makes no markup, link or mention.
fn escaped(text: &str) -> String {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut safe = String::new();
    for c in one_line(&flat).chars() {
        let starts_list = safe.bytes().all(|byte| byte.is_ascii_digit()) && "-+.)=".contains(c);
        if starts_list || "\\`*_[]<>#|~&!@$".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe.replace("://", "\\://").replace("www.", "www\\.")
}

fn code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {} {fence}", one_line(text))
}
