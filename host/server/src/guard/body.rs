//! Bodies: a request's is read within bounds, and every error's is a problem document.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;

use crate::Problem;

pub(super) async fn read(headers: &HeaderMap, body: Body, limit: usize, time: Duration) -> Result<Bytes, Problem> {
    let too_large = || {
        let why = format!("the request's body may have at most {limit} bytes; send less at once");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    };
    let declared = headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    // A body that is only somewhat too large is read to its end, or the client may see a reset in place of the answer.
    let read_at_most = limit.saturating_mul(4);
    if declared.is_some_and(|length| length > read_at_most) {
        return Err(too_large());
    }
    let whole = async {
        let (mut pieces, mut whole, mut length) = (body.into_data_stream(), Vec::new(), 0);
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|error| Problem::bad_request(format!("the body broke off: {error}")))?;
            length += piece.len();
            if length > read_at_most {
                break;
            } else if length <= limit {
                whole.extend_from_slice(&piece);
            }
        }
        if length > limit { Err(too_large()) } else { Ok(Bytes::from(whole)) }
    };
    let slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
    let whole = tokio::time::timeout(time, whole).await.map_err(slow)??;
    // Windows tools put a byte order mark before JSON that they save.
    Ok(if whole.starts_with(b"\xef\xbb\xbf") { whole.slice(3..) } else { whole })
}

/// The framework answers a body or a query that it cannot read in plain text.
pub(super) async fn as_problem(response: Response) -> Response {
    let status = match response.status() {
        status if status.as_u16() < 400 || !media_type(&response).starts_with("text/plain") => return response,
        StatusCode::UNPROCESSABLE_ENTITY => StatusCode::BAD_REQUEST,
        status => status,
    };
    let text = axum::body::to_bytes(response.into_body(), 1 << 24).await.unwrap_or_default();
    Problem::new(status, linesman_core::text::shorten(&String::from_utf8_lossy(&text), 500)).into_response()
}

pub(super) fn is_stream(response: &Response) -> bool {
    matches!(media_type(response), "text/event-stream" | crate::lines::MEDIA_TYPE)
}

pub(super) fn media_type(response: &Response) -> &str {
    response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
