//! The report for a terminal.

use anstyle::{AnsiColor, Style};
use linesman_core::text::one_line;
use linesman_core::{Report, Verdict};

use super::outline::{Detail, Item, Mark, Outline};
use super::ticket::Entry;

const WIDTH: usize = 100;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();

/// With colours, which `anstream` strips where they are not wanted. No outside text can begin a line.
pub fn text(report: &Report, detail: Detail) -> String {
    let outline = Outline::of(report, detail);
    let mut page = Page::default();
    page.wrapped(&format!("{}  ", outline.id), &outline.question, PLAIN);
    outline.understood.iter().for_each(|line| page.wrapped("  ", line, DIM));
    let colour = match outline.verdict {
        Verdict::Fault => AnsiColor::Red,
        Verdict::Unresolved => AnsiColor::Yellow,
        Verdict::Healthy | Verdict::Answered => AnsiColor::Green,
    };
    let verdict = colour.on_default().bold();
    for headline in &outline.headlines {
        page.0 += &format!("\n{verdict}{}{verdict:#}  {BOLD}{}{BOLD:#}\n", headline.label, one_line(&headline.title));
        headline.lines.iter().for_each(|line| page.wrapped("  ", line, PLAIN));
    }
    for Entry { label, lines } in &outline.ticket {
        page.wrapped(&format!("  {:<13}", format!("{label}:")), &lines[0], PLAIN);
        lines[1..].iter().for_each(|line| page.wrapped(&" ".repeat(15), line, PLAIN));
    }
    for (position, line) in outline.table.iter().enumerate() {
        page.0 += &if position == 0 { format!("\n  {BOLD}{line}{BOLD:#}\n") } else { format!("  {line}\n") };
    }
    for note in &outline.notes {
        page.0.push('\n');
        page.wrapped("Note: ", note, AnsiColor::Yellow.on_default());
    }
    for section in &outline.sections {
        let remark = section.remark.map(|remark| format!(" {DIM}({remark}){DIM:#}")).unwrap_or_default();
        page.0 += &format!("\n{BOLD}{}{BOLD:#}{remark}\n", section.title);
        section.items.iter().for_each(|item| page.item(item));
    }
    page.0.push('\n');
    page.wrapped("", &outline.account, DIM);
    let mut checkpoint = outline.checkpoint.lines();
    match (detail, checkpoint.nth(1), checkpoint.next()) {
        (Detail::Brief, Some(size), Some(root)) => {
            let records = if size == "1" { "record" } else { "records" };
            page.wrapped("", &format!("Log checkpoint: {size} {records}, root {root}"), DIM)
        }
        _ => page.0 += &format!("{DIM}Log checkpoint:\n{}{DIM:#}", outline.checkpoint),
    }
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn item(&mut self, item: &Item) {
        let mark = match item.mark {
            Mark::Plain => "  - ",
            Mark::Verified => "  * ",
            Mark::Unverified => "  ? ",
        };
        self.wrapped(mark, &item.text, PLAIN);
        item.source.iter().for_each(|source| self.wrapped("      ", source, DIM));
        // Never wrapped or respaced: a quote is the device's own text.
        let quoted = AnsiColor::Cyan.on_default();
        item.quotes.iter().for_each(|quote| {
            self.0 += &format!("      {quoted}| {}{quoted:#}\n", one_line(&quote.replace('\t', " ")))
        });
        item.finding.iter().for_each(|finding| self.wrapped("      ", finding, quoted));
    }

    fn wrapped(&mut self, lead: &str, text: &str, style: Style) {
        let margin = " ".repeat(lead.chars().count());
        let flat = text.trim().replace(['\n', '\t'], " ");
        let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&margin).break_words(false);
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&one_line(&flat), options) {
            self.0 += &format!("{style}{line}{style:#}\n");
        }
    }
}
