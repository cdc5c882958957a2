//! Errors of the API, as RFC 9457 problem documents.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use linesman_core::Halt;
use linesman_core::device::UnknownDevice;
use linesman_investigate::CaseError;
use linesman_store::StoreError;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub detail: String,
    /// In seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self { title, status: status.as_u16(), detail: detail.to_string(), retry_after: None }
    }

    pub fn unauthorized(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn too_many(what: impl std::fmt::Display, wait: std::time::Duration) -> Self {
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        let problem = Self::new(StatusCode::TOO_MANY_REQUESTS, format!("{what}; try again in {seconds} s"));
        Self { retry_after: Some(seconds), ..problem }
    }

    /// The caller asked for something that makes no sense.
    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// The request was sound, but the state of things does not allow it.
    pub fn conflict(detail: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn internal(detail: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = self.retry_after.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, [(header::CONTENT_TYPE, "application/problem+json")], retry_after, challenge, Json(self))
            .into_response()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::from(&error)
    }
}
impl From<&StoreError> for Problem {
    fn from(error: &StoreError) -> Self {
        match error {
            StoreError::NoSuchRecord(_) => Self::not_found(error),
            StoreError::Invalid(_) | StoreError::Refused(_) | StoreError::NewerFormat { .. } => Self::conflict(error),
            StoreError::NoRoom { .. } => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            _ => Self::internal(error),
        }
    }
}

impl From<UnknownDevice> for Problem {
    fn from(error: UnknownDevice) -> Self {
        Self::bad_request(error)
    }
}

impl From<Halt> for Problem {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::UnknownDevice(error) => error.into(),
            Halt::Stopped(_) => Self::conflict(halt),
            Halt::Log(_) | Halt::Plugin(_) => Self::internal(halt),
        }
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}
impl From<CaseError> for Problem {
    fn from(error: CaseError) -> Self {
        Self::from(&error)
    }
}
impl From<&CaseError> for Problem {
    fn from(error: &CaseError) -> Self {
        match error {
            CaseError::Unknown(_) | CaseError::Missing(_) => Self::not_found(error),
            CaseError::UnknownDevice(_) | CaseError::Invalid(_) => Self::bad_request(error),
            CaseError::Conflict(_) => Self::conflict(error),
            CaseError::Parked(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            CaseError::Damaged(_) | CaseError::BrokeOff(_) => Self::internal(error),
            CaseError::Store(error) => error.into(),
        }
    }
}
