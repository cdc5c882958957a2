//! `linesman credential`.

use clap::Subcommand;
use linesman_access::CredentialStatus;
use linesman_core::text::one_line;
use linesman_server::routes::Items;
use linesman_server::routes::devices::{CREDENTIALS, RESET, Reset};

use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{json_line, table};

#[derive(Subcommand)]
pub enum Credential {
    /// Show whether each credential is proven or blocked, and who refused it
    List {
        #[arg(long)]
        json: bool,
    },
    /// Let a blocked credential be tried again, on one device first
    Reset { name: String },
}

impl Credential {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List { json } => {
                let Items { items } = context.with_client(async |client| Ok(client.get(CREDENTIALS).await?)).await?;
                if json {
                    items.iter().try_for_each(json_line)?;
                } else {
                    table(["NAME", "USER", "STATE", "NOTE"], items.into_iter().map(row))?;
                }
            }
            Self::Reset { name } => {
                let reset = Reset { name };
                context.with_client(async |client| Ok(client.post::<()>(RESET, &reset).await?)).await?;
                say!("Credential {} will be tried again, on one device first.", one_line(&reset.name))?;
            }
        }
        DONE
    }
}

fn row(status: CredentialStatus) -> [String; 4] {
    let note = status.problem.clone().or_else(|| status.standing.refusals()).unwrap_or_default();
    [status.name, status.username, status.standing.state.as_str().to_owned(), note]
}
