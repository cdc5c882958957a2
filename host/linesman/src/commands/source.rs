//! `linesman source` and `linesman changes`.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use clap::{Args, Subcommand};
use futures::{StreamExt, stream};
use jiff::Zoned;
use linesman_core::text::{one_line, printable};
use linesman_core::{Check, Collection, Device, Query, Topic, Window};
use linesman_server::Client;
use linesman_server::routes::devices::{DEVICES, Selection};
use linesman_server::routes::{Items, sources};
use linesman_site::Config;
use linesman_site::config::Sources;
use linesman_sources::{Snapshot, SourceCheck};
use serde_json::json;

use super::run::{print, selectors};
use super::word;
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, paint, table};

/// Each takes a fresh snapshot.
const DEVICES_AT_ONCE: usize = 4;

#[derive(Subcommand)]
pub enum Source {
    /// Test each source that site.toml names
    Check {
        #[arg(long)]
        json: bool,
    },
    /// Ask the sources what a planner could, and record the answer
    Query(Ask),
    /// Take snapshots now
    Snapshot {
        /// Names, globs or selectors [default: all that the site keeps snapshots of]
        #[arg(value_name = "DEV")]
        devices: Vec<String>,
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Ask {
    /// now, logs, traps, flows, metrics, intent, changes, knowledge or tool
    #[arg(value_parser = word::<Topic>)]
    about: Topic,
    /// For logs, traps and knowledge, terms. Otherwise a name, and then arguments as KEY=VALUE
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    #[arg(long, value_name = "DEV")]
    device: Option<String>,
    /// For logs, only lines at least this severe
    #[arg(long)]
    severity: Option<String>,
    /// Ask this source in place of the usual one
    #[arg(long)]
    source: Option<String>,
    #[command(flatten)]
    when: When,
    /// Print a line of JSON for each source that was asked
    #[arg(long)]
    json: bool,
}

#[derive(Args, Default)]
pub struct When {
    /// Look back to this time, such as 2h, 14:30 or 2026-03-01T14:30Z
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Its end [default: now]
    #[arg(long, value_name = "TIME", requires = "since")]
    until: Option<String>,
}

impl When {
    pub fn window(&self) -> Result<Option<Window>> {
        self.since
            .as_deref()
            .map(|since| Window::between(since, self.until.as_deref(), &Zoned::now()).map_err(usage))
            .transpose()
    }
}

#[derive(Args)]
#[command(after_help = "Without --since, the last day. For making changes, see `linesman change`.")]
pub struct Changes {
    /// Names, globs or selectors [default: all]
    #[arg(value_name = "DEV")]
    devices: Vec<String>,
    #[command(flatten)]
    when: When,
    /// Print a line of JSON for each device
    #[arg(long)]
    json: bool,
}

impl Source {
    pub async fn run(self, context: &Context) -> Exit {
        let work = async |client: &Client| match self {
            Self::Check { json } => check(client, json).await,
            Self::Query(ask) => ask.run(client).await,
            Self::Snapshot { devices, json } => snapshot(client, &devices, json).await,
        };
        context.with_progress(work).await
    }
}

async fn check(client: &Client, json: bool) -> Exit {
    let Items::<SourceCheck> { items } = client.post(sources::CHECK, &()).await?;
    match &items[..] {
        _ if json => items.iter().try_for_each(json_line)?,
        [] => note!("This site has no source but its devices. Add one under [sources] in site.toml."),
        _ => {
            let row =
                |it: &SourceCheck| [it.source.clone(), if it.ok { "ok" } else { "FAILED" }.into(), it.detail.clone()];
            table(["SOURCE", "RESULT", "DETAIL"], items.iter().map(row))?;
        }
    }
    done_if(items.iter().all(|it| it.ok))
}

async fn snapshot(client: &Client, devices: &[String], json: bool) -> Exit {
    let mut snapshots =
        client.stream::<Snapshot>(sources::SNAPSHOTS, &Selection { devices: selectors(devices) }).await?;
    let mut all_whole = true;
    while let Some(it) = snapshots.next().await? {
        all_whole &= it.failed.is_empty();
        let part = |label: &str, parts: &[String]| (!parts.is_empty()).then(|| format!("{label} {}", parts.join(", ")));
        let parts = [part("read", &it.read), part("changed:", &it.changed), part("FAILED", &it.failed)];
        let line = format!("{}: {}", it.device, parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        if json { json_line(&it)? } else { say!("{}", one_line(&line))? }
    }
    done_if(all_whole)
}

impl Ask {
    async fn run(self, client: &Client) -> Exit {
        let mut query = Query {
            window: self.when.window()?,
            source: self.source,
            ..Query::new(self.about, self.device.as_deref())
        };
        query.arguments.extend(self.severity.map(|severity| ("severity".to_owned(), severity)));
        for word in self.words {
            match word.split_once('=') {
                _ if matches!(self.about, Topic::Logs | Topic::Traps | Topic::Knowledge) => query.terms.push(word),
                Some((name, value)) => drop(query.arguments.insert(name.to_owned(), value.to_owned())),
                None if query.name.is_none() => query.name = Some(word),
                None => return Err(usage(format!("{word:?} is not KEY=VALUE"))),
            }
        }
        let Items::<Collection> { items } = client.post(sources::QUERY, &query).await?;
        let checks = || items.iter().flat_map(|answer| &answer.checks);
        checks().try_for_each(|check| if self.json { json_line(check) } else { print(check, &mut HashMap::new()) })?;
        if checks().next().is_none() {
            let reasons = items.iter().filter_map(|answer| answer.coverage.shortfall());
            reasons.for_each(|why| note!("Nothing was asked: {}", one_line(why)));
        }
        done_if(checks().any(|check| check.outcome.succeeded()))
    }
}

impl Changes {
    pub async fn run(self, context: &Context) -> Exit {
        if !context.is_remote() {
            let sources = Config::load(context.local_site_dir()?)?.sources;
            if !Sources::of_topic(Topic::Changes).iter().any(|source| sources.is_configured(source)) {
                return Err(usage("snapshots are not configured; add [sources.snapshots] to site.toml"));
            }
        }
        context.with_progress(async |client| self.run_as(client).await).await
    }

    async fn run_as(self, client: &Client) -> Exit {
        let matching = Some(selectors(&self.devices).join(",")).filter(|list| !list.is_empty());
        let (window, mut nodes) = (self.when.window()?, BTreeSet::new());
        let mut devices: Vec<Device> = client.first(usize::MAX, DEVICES, &[("matching", matching)]).await?;
        devices.retain(|device| nodes.insert(device.node().to_owned()));
        if devices.is_empty() {
            return Err(usage("the inventory has no devices, so there is nothing to compare"));
        }
        let ask = async |device: &Device| {
            let query = Query { window, ..Query::new(Topic::Changes, Some(&device.name)) };
            (device.node().to_owned(), client.post::<Items<Collection>>(sources::QUERY, &query).await)
        };
        let (mut answers, mut all_answered) = (stream::iter(&devices).map(ask).buffered(DEVICES_AT_ONCE), true);
        while let Some((node, answer)) = answers.next().await {
            let Some(answer) = answer?.items.pop() else { continue };
            let Some(Check { outcome, evidence, detail, .. }) = answer.checks.first() else { continue };
            all_answered &= outcome.succeeded();
            let changes: Vec<_> = answer.rows.iter().map(|cited| &cited.row.values).collect();
            if self.json {
                json_line(
                    &json!({"device": node, "outcome": outcome, "evidence": evidence, "detail": detail, "changes": changes}),
                )?;
                continue;
            }
            let verdict = if !outcome.succeeded() {
                "not known"
            } else if changes.is_empty() {
                "no change"
            } else {
                "changed"
            };
            say!("{}  {verdict}  {}", paint(STRONG, one_line(&node)), paint(FAINT, evidence))?;
            detail.iter().try_for_each(|why| say!("  {}", paint(DOUBTFUL, one_line(why))))?;
            print_changes(&answer)?;
        }
        done_if(all_answered)
    }
}

fn print_changes(answer: &Collection) -> Result<()> {
    let (mut heading, mut stanza) = (String::new(), "");
    for row in answer.rows.iter().map(|cited| &cited.row) {
        let text = |name| row.text(name).unwrap_or_default();
        let this = format!("{}, between {} and {}", text("part"), text("after"), text("time"));
        if this != heading {
            say!("  {}", one_line(&this))?;
            (heading, stanza) = (this, "");
        }
        if std::mem::replace(&mut stanza, text("under")) != stanza && !stanza.is_empty() {
            say!("      {}", paint(FAINT, printable(stanza)))?;
        }
        let (style, sign) = if text("action") == "added" { (GOOD, '+') } else { (BAD, '-') };
        let indent = if stanza.is_empty() { "" } else { "  " };
        say!("    {}", paint(style, format_args!("{sign} {indent}{}", one_line(text("line")))))?;
    }
    Ok(())
}
