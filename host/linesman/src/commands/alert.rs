//! `linesman alert`, `outbox` and `channel`.

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use linesman_alerts::{self as alerts, AlertFilter, Delivery, Message, State, Status};
use linesman_core::text::{one_line, shorten};
use linesman_core::{AlertId, CaseId};
use linesman_server::routes::Items;
use linesman_server::routes::alerts::{ALERTS, MaintenanceWindow, MessageFilter, OUTBOX, WINDOWS};
use linesman_server::{Client, segment};

use super::word;
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if};
use crate::output::{json_line, print_fields, table};

#[derive(Subcommand)]
pub enum Alert {
    /// List alerts, newest first
    List {
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        #[arg(long, value_name = "DEV")]
        device: Option<String>,
        /// firing, resolved or event
        #[arg(long, value_parser = word::<Status>)]
        status: Option<Status>,
        /// grouped, maintenance, unmatched or ignored
        #[arg(long, value_parser = word::<State>)]
        state: Option<State>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print one alert, with its labels
    Show {
        id: AlertId,
        #[arg(long)]
        json: bool,
    },
    /// List the maintenance windows
    Windows {
        #[arg(long)]
        json: bool,
    },
}

#[derive(Subcommand)]
pub enum Outbox {
    /// List messages, newest first
    List {
        /// pending, delivered or failed
        #[arg(long, value_parser = word::<Delivery>)]
        state: Option<Delivery>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Put a message that failed back in line
    Retry { id: String },
}

#[derive(Subcommand)]
pub enum Channel {
    /// Send a test message now
    Test {
        name: String,
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Listing {
    /// Only the newest N [default: 50, and all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[arg(long)]
    json: bool,
}

impl Listing {
    fn count(&self) -> usize {
        self.limit.unwrap_or(if self.json { usize::MAX } else { 50 })
    }
}

fn minute(at: Option<Timestamp>) -> String {
    at.map(|at| at.strftime("%F %H:%M").to_string()).unwrap_or_default()
}

impl Alert {
    pub async fn run(self, context: &Context) -> Exit {
        context.with_client(async |client| self.run_as(client).await).await.and(DONE)
    }

    async fn run_as(self, client: &Client) -> Result<()> {
        match self {
            Self::List { case, device, status, state, listing } => {
                let found: Vec<alerts::Alert> =
                    client.first(listing.count(), ALERTS, &AlertFilter { case, device, status, state }).await?;
                if listing.json {
                    return found.iter().try_for_each(json_line);
                }
                let row = |it: &alerts::Alert| {
                    let became = it.case.map_or(it.state.as_str().to_owned(), String::from);
                    let became = if it.unexamined { became + ", not looked at yet" } else { became };
                    let (device, name) = (it.device.clone().unwrap_or_default(), shorten(&it.name, 50).into_owned());
                    [
                        it.id.to_string(),
                        minute(Some(it.received_at)),
                        it.status.as_str().to_owned(),
                        device,
                        name,
                        became,
                    ]
                };
                table(["ID", "RECEIVED (UTC)", "STATUS", "DEVICE", "NAME", "CASE"], found.iter().map(row))
            }
            Self::Show { id, json } => {
                let alert: alerts::Alert = client.get(&format!("{ALERTS}/{id}")).await?;
                if json { json_line(&alert) } else { print_fields(&alert) }
            }
            Self::Windows { json } => {
                let Items::<MaintenanceWindow> { items } = client.get(WINDOWS).await?;
                if json {
                    return items.iter().try_for_each(json_line);
                }
                let row = |it: MaintenanceWindow| {
                    [
                        it.name,
                        it.devices.map_or("all".into(), |all| all.join(", ")),
                        minute(it.open_until),
                        minute(it.opens_at),
                    ]
                };
                table(["WINDOW", "DEVICES", "OPEN UNTIL (UTC)", "NEXT OPENS (UTC)"], items.into_iter().map(row))
            }
        }
    }
}

impl Outbox {
    pub async fn run(self, context: &Context) -> Exit {
        let work = async |client: &Client| match self {
            Self::List { state, listing } => {
                print_messages(&client.first(listing.count(), OUTBOX, &MessageFilter { state }).await?, listing.json)
            }
            Self::Retry { id } => {
                print_messages(&[client.post(&format!("{OUTBOX}/{}/retry", segment(&id)), &()).await?], false)
            }
        };
        context.with_client(work).await.and(DONE)
    }
}

impl Channel {
    pub async fn run(self, context: &Context) -> Exit {
        let Self::Test { name, json } = self;
        let path = format!("/channels/{}/test", segment(&name));
        let message: Message = context.with_client(async |client| Ok(client.post(&path, &()).await?)).await?;
        match &message.error {
            _ if json => json_line(&message)?,
            Some(why) => say!("{name} did not take the test: {}", one_line(why))?,
            None => say!("{name} took the test.")?,
        }
        done_if(message.state == Delivery::Delivered)
    }
}

fn print_messages(messages: &[Message], json: bool) -> Result<()> {
    if json {
        return messages.iter().try_for_each(json_line);
    }
    let row = |it: &Message| {
        let (title, error) = (shorten(&it.title, 50).into_owned(), it.error.clone().unwrap_or_default());
        [
            it.id.clone(),
            minute(Some(it.created_at)),
            it.channel.clone(),
            it.state.as_str().into(),
            it.attempts.to_string(),
            title,
            error,
        ]
    };
    table(["ID", "MADE (UTC)", "CHANNEL", "STATE", "TRIES", "TITLE", "LAST ERROR"], messages.iter().map(row))
}
