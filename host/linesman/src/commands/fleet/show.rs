//! Reading what the hub knows.

use anyhow::{Context as _, Result, anyhow};
use jiff::Timestamp;
use linesman_core::CaseId;
use linesman_core::text::{counted, one_line, printable, shorten};
use linesman_fleet::hub::{CaseRow, FleetReport, SiteStatus};
use linesman_fleet::{Brief, Connection};
use linesman_server::Client;
use linesman_server::routes::Page;
use linesman_server::routes::fleet::{self, FleetStatus};

use super::super::investigate::ReportOutput;
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, GOOD, json_line, paint, table};

const LISTED_FOR_PEOPLE: usize = 50;
const PAGE: usize = 500;

pub async fn list(context: &Context, json: bool) -> Exit {
    let read = async |client: &Client| {
        let sites = client.all::<SiteStatus>(fleet::SITES).await?;
        warn_if_deaf(client).await?;
        Ok(sites)
    };
    let sites = context.with_client(read).await?;
    if json {
        sites.iter().try_for_each(json_line)?;
    } else if sites.is_empty() {
        say!("No sites. `linesman fleet enrol SITE` adds one.")?;
    } else {
        table(
            ["SITE", "STATE", "HEARD", "DEVICES", "REQUESTS", "QUEUED", "LOG", "LAST CASE"],
            sites.iter().map(site_row),
        )?;
    }
    for SiteStatus { name, alarm, trouble, .. } in &sites {
        if let Some(alarm) = alarm {
            note!("{} {name}, at {}: {}.", paint(BAD, "in doubt:"), time(alarm.at), one_line(&alarm.why));
            note!("  If you know why: linesman fleet accept {name} --reason TEXT");
        }
        trouble.iter().for_each(|trouble| note!("{} {name}: {}", paint(DOUBTFUL, "warning:"), one_line(trouble)));
    }
    done_if(sites.iter().all(|site| site.alarm.is_none()))
}

fn site_row(site: &SiteStatus) -> [String; 8] {
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".into());
    let log = match (&site.alarm, &site.checkpoint) {
        (Some(_), _) => Some("IN DOUBT".to_owned()),
        (None, checkpoint) => checkpoint.as_ref().map(|it| counted(it.records as usize, "record")),
    };
    [
        site.name.clone(),
        site.state.as_str().into(),
        or_dash(site.heard_at.map(ago)),
        or_dash(site.devices.map(|count| count.to_string())),
        or_dash(site.heard_at.map(|_| site.requests.clone().unwrap_or_else(|| "none".into()))),
        or_dash(site.queued.map(|count| count.to_string())),
        or_dash(log),
        or_dash(site.last_case.as_ref().map(|case| format!("{} {}", case.brief.id, result(&case.brief)))),
    ]
}

pub async fn warn_if_deaf(client: &Client) -> Result<()> {
    let FleetStatus { hub, .. } = client.get(fleet::FLEET).await?;
    if let Some(hub) = hub.filter(|hub| !is_working(hub)) {
        note!("{} the hub may not be hearing its sites: {}", paint(DOUBTFUL, "warning:"), trouble(&hub));
    }
    Ok(())
}

pub async fn cases(context: &Context, site: Option<String>, limit: Option<usize>, json: bool) -> Exit {
    let limit = limit.unwrap_or(if json { usize::MAX } else { LISTED_FOR_PEOPLE });
    let read = async |client: &Client| {
        let (mut rows, mut left, mut cursor) = (Vec::new(), limit, None);
        while left > 0 {
            let query = [("site", site.clone()), ("cursor", cursor), ("limit", Some(left.min(PAGE).to_string()))];
            let Page::<CaseRow> { items, next } = client.query(fleet::CASES, &query).await?;
            left = left.saturating_sub(items.len());
            if json {
                items.iter().try_for_each(json_line)?
            } else {
                rows.extend(items)
            }
            cursor = next;
            if cursor.is_none() {
                return Ok((rows, false));
            }
        }
        Ok((rows, true))
    };
    let (rows, has_more) = context.with_client(read).await?;
    let cells = |CaseRow { site, brief, ended_at, .. }: &CaseRow| {
        [site.clone(), brief.id.to_string(), time(*ended_at), result(brief), shorten(&brief.question, 60).into()]
    };
    match json {
        true => {}
        false if rows.is_empty() => say!("No reports.")?,
        false => table(["SITE", "CASE", "ENDED", "RESULT", "QUESTION"], rows.iter().map(cells))?,
    }
    if has_more {
        note!("There are older reports; raise --limit to see them.");
    }
    DONE
}

pub async fn report(context: &Context, site: &str, case: CaseId, output: &ReportOutput) -> Exit {
    context.with_client(async |client| print_report(client, site, case, output).await).await
}

pub async fn print_report(client: &Client, site: &str, id: CaseId, output: &ReportOutput) -> Exit {
    let FleetReport { case, report } = client.get(&format!("{}/cases/{id}", fleet::site_path(site))).await?;
    let too_large = || anyhow!("{id} ({}) was too large to send; read it at {}", result(&case.brief), case.site);
    let report = report.ok_or_else(too_large)?;
    if output.json {
        json_line(&report)?;
        return DONE;
    }
    let report: linesman_core::Report =
        serde_json::from_value(report).context("the report may be from a newer release; --json prints it")?;
    output.print(&report)?;
    if !report.changes.is_empty() {
        note!("Its changes are as they stood when the site sent this report.");
    }
    note!("Its evidence is at the site: linesman fleet evidence {} ID", case.site);
    DONE
}

pub async fn checkpoint(context: &Context, name: &str) -> Exit {
    let site: SiteStatus = context.with_client(async |client| Ok(client.get(&fleet::site_path(name)).await?)).await?;
    let good = site.alarm.map_or(site.checkpoint, |alarm| alarm.last_good);
    say!("{}", printable(good.with_context(|| format!("{} has sent no checkpoint", site.name))?.note.trim_end()))?;
    DONE
}

pub async fn status(context: &Context, json: bool) -> Exit {
    let status: FleetStatus = context.with_client(async |client| Ok(client.get(fleet::FLEET).await?)).await?;
    let FleetStatus { hub, link } = &status;
    if hub.is_none() && link.is_none() {
        return Err(usage("this site is in no fleet; see `linesman fleet join` and `linesman fleet init`"));
    }
    let state = |it: &Connection| if is_working(it) { paint(GOOD, "connected") } else { paint(BAD, trouble(it)) };
    if json {
        json_line(&status)?;
    }
    if let Some(hub) = hub.as_ref().filter(|_| !json) {
        say!("Hub:       {}", state(hub))?;
    }
    if let Some(link) = link.as_ref().filter(|_| !json) {
        say!("Site:      {}", one_line(&link.site))?;
        say!("Link:      {}", state(&link.connection))?;
        say!("Hub heard: {}", link.hub_heard_at.map_or_else(|| "not since the service started".into(), ago))?;
        say!("Queued:    {}", link.queued)?;
        say!("Requests:  {}", link.requests.as_deref().unwrap_or("none; this site only reports"))?;
    }
    done_if(hub.iter().chain(link.as_ref().map(|link| &link.connection)).all(is_working))
}

fn is_working(connection: &Connection) -> bool {
    connection.connected && connection.trouble.is_none()
}

fn trouble(connection: &Connection) -> String {
    one_line(connection.trouble.as_deref().unwrap_or("it is still connecting")).into_owned()
}

/// A report in a few words.
pub fn result(brief: &Brief) -> String {
    let causes = brief.causes.iter().map(|cause| format!("{} on {} ({})", cause.kind, cause.device, cause.confidence));
    let detail = brief.answer.clone().unwrap_or_else(|| causes.collect::<Vec<_>>().join(", "));
    let verdict = if brief.status == "completed" { &brief.verdict } else { &brief.status };
    if detail.is_empty() { verdict.clone() } else { format!("{verdict}: {}", shorten(&detail, 90)) }
}

fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%SZ").to_string()
}

fn ago(at: Timestamp) -> String {
    match Timestamp::now().duration_since(at).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}
