//! Model providers. Internal to Linesman, with no stable API.
//!
//! One conversation format goes in and one kind of reply comes out, whichever service answers. Nothing here
//! knows a device or a device's credential, and no request goes anywhere but to the configured URL.

mod chat;
mod check;
mod error;
mod http;
mod locality;
mod model;
mod models;
mod queue;
mod receive;
mod reply;
mod schema;
mod speed;
mod vigil;
mod wire;

pub use chat::{ChatRequest, Message, Replay, ToolCall, ToolResult, ToolSpec, Turn, estimate_tokens};
pub use check::{CheckResult, CheckStatus};
pub use error::{ErrorKind, ModelError};
pub use linesman_site::config::{Role, ToolCalls};
pub use model::Model;
pub use models::Models;
pub use queue::Priority;
pub use reply::{ChatReply, Stop, Usage};
pub use speed::Speed;
pub use vigil::Progress;
pub use wire::calls_in;
