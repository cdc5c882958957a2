//! Answers that arrive piece by piece, as lines of JSON.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::Problem;

pub const MEDIA_TYPE: &str = "application/x-ndjson";

/// A stream says that it has ended, so that a cut one cannot pass as whole.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "LineOf{T}")]
#[serde(rename_all = "kebab-case")]
pub enum Line<T> {
    Item(T),
    Error(Problem),
    End {},
}

/// Ends at the first error. When the caller leaves, the stream is dropped.
pub fn respond<T: Serialize + 'static>(items: impl Stream<Item = Result<T, Problem>> + Send + 'static) -> Response {
    let lines = stream::unfold(Some(items.boxed()), async |items| {
        let mut items = items?;
        let (line, rest) = match items.next().await {
            Some(Ok(item)) => (Line::Item(item), Some(items)),
            Some(Err(problem)) => (Line::Error(problem), None),
            None => (Line::End {}, None),
        };
        let bytes = serde_json::to_vec(&line).map(|mut bytes| {
            bytes.push(b'\n');
            bytes
        });
        Some((bytes, rest))
    });
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], Body::from_stream(lines)).into_response()
}
