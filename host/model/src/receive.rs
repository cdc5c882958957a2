//! Sends one prompt, and receives its reply under a vigil.

use linesman_site::config::{ModelEndpoint, Provider};
use url::Url;

use crate::error::Failure;
use crate::http::Http;
use crate::vigil::{Vigil, Watch};
use crate::wire::{Piece, Receiver, Wire, ollama, under};

/// The reply's body, folded if it was streamed.
pub(crate) async fn receive(
    http: &Http,
    endpoint: &ModelEndpoint,
    sent: String,
    watch: Watch<'_>,
) -> Result<String, Failure> {
    let vigil = Vigil::new(endpoint.timeout, watch);
    let route = cheap_route(endpoint);
    tokio::select! {
        biased;
        body = read(http, endpoint, sent, &vigil) => body,
        failure = vigil.give_up(route.as_ref().map(|url| || http.answers(url))) => Err(failure),
    }
}

async fn read(http: &Http, endpoint: &ModelEndpoint, sent: String, vigil: &Vigil<'_>) -> Result<String, Failure> {
    let wire = Wire::of(endpoint);
    let mut incoming = http.open(wire.url(endpoint), sent).await?;
    vigil.saw_life();
    let mut receiver = Receiver::new(wire, endpoint.max_reply_size);
    while !receiver.is_closed()
        && let Some(bytes) = incoming.next().await?
    {
        receiver.take(&bytes, |piece| match piece {
            Piece::Written(text) => vigil.saw_written(text),
            Piece::OfWholeBody => vigil.saw_growth(),
        })?;
        vigil.saw_life();
    }
    let (body, outcome) = receiver.finish();
    // Only now, since a key may be split between events.
    let body = incoming.without_key(body);
    match outcome {
        Ok(()) => Ok(body),
        Err(failure) => Err(failure.with_raw(&body)),
    }
}

/// A local server may send nothing, not even headers, for the minutes that it takes to read a prompt.
fn cheap_route(endpoint: &ModelEndpoint) -> Option<Url> {
    match endpoint.provider {
        _ if endpoint.is_remote() => None,
        Provider::Ollama => Some(ollama::url(endpoint, "version")),
        Provider::OpenaiCompatible => Some(under(&endpoint.url, &["/chat/completions", "/v1"], "/health")),
        Provider::Anthropic | Provider::Azure | Provider::Openai | Provider::OpenaiChat => None,
    }
}
