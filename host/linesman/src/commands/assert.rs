//! `linesman assert`.

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use linesman_core::assertion::{Judgement, Standing};
use linesman_core::text::{counted, one_line};
use linesman_server::routes::state;
use linesman_state::{Checked, Checking, Draft};

use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, json_line, paint};

const SHOWN_EVIDENCE: usize = 4;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, after_help = "With no assertions.toml, it runs the built-in audit.")]
pub struct Assert {
    #[command(subcommand)]
    suggest: Option<Suggest>,
    /// Check only these [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Run the built-in audit too
    #[arg(long)]
    audit: bool,
    /// Judge the snapshots of that time or baseline, and contact no device
    #[arg(long, value_name = "TIME|BASELINE")]
    at: Option<String>,
    #[arg(long, default_value = "table")]
    format: Format,
    /// The same as --format json: a line for each assertion
    #[arg(long, conflicts_with_all = ["format", "junit"])]
    json: bool,
    /// The same as --format junit
    #[arg(long, conflicts_with = "format")]
    junit: bool,
}

#[derive(Subcommand)]
enum Suggest {
    /// Print a draft of assertions.toml, from the flows that work now
    Suggest,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Junit,
}

impl Assert {
    pub async fn run(self, context: &Context) -> Exit {
        if self.suggest.is_some() {
            return suggest(context).await;
        }
        let asked = Checking { names: self.names, audit: self.audit, at: self.at };
        let Checked { items, .. } =
            context.with_progress(async |client| Ok(client.post(state::CHECK, &asked).await?)).await?;
        match self.format {
            _ if self.json || self.format == Format::Json => items.iter().try_for_each(json_line)?,
            _ if self.junit || self.format == Format::Junit => say!("{}", junit(&items))?,
            _ => print(&items)?,
        }
        done_if(items.iter().all(|it| it.result == Standing::Pass))
    }
}

async fn suggest(context: &Context) -> Exit {
    let draft: Draft = context.with_progress(async |client| Ok(client.post(state::SUGGEST, &()).await?)).await?;
    say!("{}", draft.text.trim_end())?;
    note!("Drafted {}. Save them as assertions.toml in the site's folder.", counted(draft.assertions, "assertion"));
    if draft.left_out > 0 {
        note!("{} {} more were not tried.", paint(DOUBTFUL, "Note:"), counted(draft.left_out, "pair"));
    }
    if !draft.unread.is_empty() {
        note!("{} {} gave no addresses.", paint(DOUBTFUL, "incomplete:"), one_line(&draft.unread.join(", ")));
    }
    done_if(draft.assertions > 0 && draft.unread.is_empty())
}

fn count(items: &[Judgement], result: Standing) -> usize {
    items.iter().filter(|it| it.result == result).count()
}

fn cited(judgement: &Judgement, most: usize) -> String {
    let ids = Vec::from_iter(judgement.evidence.iter().take(most).map(ToString::to_string)).join(" ");
    if judgement.evidence.len() > most { format!("{ids} and {} more", judgement.evidence.len() - most) } else { ids }
}

fn print(items: &[Judgement]) -> Result<()> {
    let width = items.iter().map(|it| it.name.chars().count()).max().unwrap_or(0);
    for item in items {
        let style = match item.result {
            Standing::Pass => GOOD,
            Standing::Fail => BAD,
            Standing::Unknown => DOUBTFUL,
        };
        let result = paint(style, format_args!("{:<7}", item.result));
        say!("{result}  {:<width$}  {}", one_line(&item.name), paint(FAINT, cited(item, SHOWN_EVIDENCE)))?;
        if item.result != Standing::Pass || items.len() <= 20 {
            let options = textwrap::Options::new(100).initial_indent("         ").subsequent_indent("         ");
            let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
            say!("{}", textwrap::fill(&one_line(&item.summary), options))?;
        }
    }
    let [pass, fail, unknown] = [Standing::Pass, Standing::Fail, Standing::Unknown].map(|result| count(items, result));
    say!("\n{pass} passed, {fail} failed, and {unknown} could not be judged.")
}

/// What could not be judged is an error, since CI takes a skipped test for a passed one.
fn junit(items: &[Judgement]) -> String {
    let escaped = |text: &str| {
        one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let case = |item: &Judgement| {
        let trouble = match item.result {
            Standing::Pass => String::new(),
            Standing::Fail => format!("<failure message=\"{}\"/>", escaped(&item.summary)),
            Standing::Unknown => format!("<error type=\"unknown\" message=\"{}\"/>", escaped(&item.summary)),
        };
        let (name, evidence) = (escaped(&item.name), cited(item, usize::MAX));
        format!(
            "  <testcase classname=\"linesman\" name=\"{name}\">{trouble}<system-out>{evidence}</system-out></testcase>\n"
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"linesman\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuite>",
        items.len(),
        count(items, Standing::Fail),
        count(items, Standing::Unknown),
        String::from_iter(items.iter().map(case))
    )
}
