//! Sending requests to sites, and waiting for what they answer.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use linesman_core::EvidenceId;
use linesman_core::text::counted;
use linesman_fleet::Call;
use linesman_fleet::hub::{FleetRequest, NewRequest, Reply, ReplyState};
use linesman_server::Client;
use linesman_server::routes::fleet;

use super::super::evidence::print_record;
use super::super::flow::FlowFlags;
use super::super::investigate::ReportOutput;
use super::super::run::selectors;
use super::show::{print_report, result, warn_if_deaf};
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if};
use crate::output::{FAINT, json_line, paint, table};

const RECORD_WAIT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Ask {
    /// Names or patterns with commas between, or `all`
    #[arg(value_name = "SITE[,SITE...]")]
    sites: String,
    /// The symptom or the question, in quotes
    #[arg(required_unless_present_any = ["from", "to"])]
    question: Option<String>,
    /// A device to start at, besides those that the question names
    #[arg(long = "device", value_name = "DEV")]
    devices: Vec<String>,
    /// How long a site that is out of reach may still take the request; a day at most
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    expires: Duration,
    /// How long to wait for reports. Sites go on regardless
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// Print a line of JSON for each site
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flow: FlowFlags,
}

impl Ask {
    pub async fn run(self, context: &Context) -> Exit {
        let call = Call::Ask {
            question: self.question.unwrap_or_default(),
            devices: selectors(&self.devices),
            flow: self.flow.into(),
        };
        let new = new_request(selectors(&[self.sites]), call, self.expires);
        let ask = async |client: &Client| {
            let request = send(client, &new, self.wait).await?;
            match &request.replies[..] {
                [Reply { site, report: Some(row), .. }] if !self.json => {
                    print_report(client, site, row.brief.id, &ReportOutput::default()).await
                }
                _ => print_replies(&request, self.json),
            }
        };
        context.with_client(ask).await
    }
}

pub async fn evidence(context: &Context, site: String, id: EvidenceId, json: bool) -> Exit {
    let new = new_request(vec![site], Call::Evidence { id }, RECORD_WAIT);
    let request = context.with_client(async |client| send(client, &new, RECORD_WAIT * 2).await).await?;
    for reply in request.replies {
        let Some(record) = reply.record else { bail!("{}: {}: {}", reply.site, reply.state.as_str(), detail(&reply)) };
        if json {
            json_line(&record)?;
        } else {
            print_record(
                &serde_json::from_value(record).context("the record may be from a newer release; use --json")?,
            )?;
        }
    }
    DONE
}

pub async fn earlier(context: &Context, id: &str, json: bool) -> Exit {
    let request = context.with_client(async |client| Ok(client.get(&fleet::request_path(id)).await?)).await?;
    print_replies(&request, json)
}

fn new_request(sites: Vec<String>, call: Call, expires: Duration) -> NewRequest {
    NewRequest { sites, call, expires_in_seconds: Some(expires.as_secs().try_into().unwrap_or(u32::MAX)) }
}

async fn send(client: &Client, new: &NewRequest, wait: Duration) -> Result<FleetRequest> {
    let (mut request, started): (FleetRequest, _) = (client.post(fleet::REQUESTS, new).await?, Instant::now());
    let (total, mut shown) = (request.replies.len(), request.replies.len());
    note!("{}", paint(FAINT, format_args!("{}: sent to {}", request.id, counted(total, "site"))));
    warn_if_deaf(client).await?;
    while shown > 0 && started.elapsed() < wait {
        // The answer of a large fleet is large too.
        tokio::time::sleep(Duration::from_millis(500 + total as u64)).await;
        request = client.get(&fleet::request_path(&request.id)).await?;
        let open = request.replies.iter().filter(|reply| reply.state.is_open()).count();
        if std::mem::replace(&mut shown, open) != open && open > 0 {
            note!("{}", paint(FAINT, format_args!("  waiting for {open} of {total}")));
        }
    }
    Ok(request)
}

fn print_replies(request: &FleetRequest, json: bool) -> Exit {
    let replies = &request.replies;
    if json {
        for reply in replies {
            let mut line = serde_json::to_value(reply)?;
            line["request"] = request.id.clone().into();
            json_line(&line)?;
        }
    } else {
        let case = |reply: &Reply| reply.case.map_or_else(|| "-".into(), |case| case.to_string());
        let cells = |reply: &Reply| [reply.site.clone(), reply.state.as_str().into(), case(reply), detail(reply)];
        table(["SITE", "STATE", "CASE", "RESULT"], replies.iter().map(cells))?;
    }
    if replies.iter().any(|reply| reply.state.is_open()) {
        note!("Not every site has finished. To look again: linesman fleet request {}", request.id);
    }
    done_if(replies.iter().all(|reply| reply.state == ReplyState::Done))
}

fn detail(reply: &Reply) -> String {
    reply.report.as_ref().map(|row| result(&row.brief)).or(reply.detail.clone()).unwrap_or_default()
}
