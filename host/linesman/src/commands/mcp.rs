//! `linesman mcp`.

use crate::context::Context;
use crate::exit::{DONE, Exit};

pub async fn run(context: &Context) -> Exit {
    context.with_client(async |client| Ok(linesman_server::mcp::serve_stdio(client.clone()).await?)).await?;
    DONE
}
