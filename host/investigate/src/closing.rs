//! Recording what an operator found to be the true cause, for later cases to search.

use jiff::Timestamp;
use linesman_core::source::{CLOSURES, Closure};
use linesman_core::{CaseId, FaultKind, Redacted, Request};
use linesman_store::{Entry, Header, RecordKind, Table, number_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::case::HOST;
use crate::{CaseError, Cases, Event};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Closing {
    /// In the operator's words.
    pub cause: String,
    #[serde(default)]
    pub device: Option<String>,
    #[serde(default)]
    pub kind: Option<FaultKind>,
}

impl Cases {
    /// The signed report stays as it is. Closing a case again replaces what is searched, and both are in the log.
    pub async fn close(&self, id: CaseId, closing: Closing, requester: &str) -> Result<Closure, CaseError> {
        let cause = self.typed("cause", &closing.cause)?;
        let (_turn, case) = self.take(id)?;
        if !case.state().status.is_finished() {
            return Err(CaseError::Conflict(format!("{id} has not ended; resume, answer or cancel it first")));
        }
        let inventory = case.inventory();
        let device = closing.device.as_deref().map(|name| inventory.row_or_node(name)).transpose()?;
        let device = device.map(|device| device.node().to_owned());
        let closure = Closure {
            format: Closure::FORMAT,
            case: id,
            question: case.state().question.clone(),
            cause,
            device,
            kind: closing.kind,
            closed_by: requester.to_owned(),
            closed_at: Timestamp::now(),
        };
        let request = Request { requester: requester.to_owned(), ..case.request("to record the true cause") };
        let (store, text) = (&self.0.archive.0, serde_json::to_string(&closure)?);
        let evidence = store
            .append_one(Entry::of_text(
                Header::now(RecordKind::Event, HOST, &request),
                Redacted::composed(text.clone()),
            ))
            .await?;
        store.seal(Table::new(CLOSURES, Closure::FORMAT as u8), &number_key(id.0), &closure, &[id.into()]).await?;
        let text = format!("{requester} closed the case ({evidence}). The true cause: {}", closure.cause);
        case.trace(HOST, Event::Note { text }).await?;
        Ok(closure)
    }
}
