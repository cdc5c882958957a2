//! What a service's refusals have taught about its model, whose name alone does not tell.

use linesman_site::config::ModelEndpoint;

use super::Wire;
use crate::ErrorKind;
use crate::error::Failure;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Quirks {
    pub wants_max_completion_tokens: bool,
    pub tools_need_reasoning_off: bool,
    pub has_no_reasoning: bool,
    pub refuses_streaming: bool,
    pub refuses_stream_options: bool,
    pub refuses_temperature: bool,
}

const REFUSING: &[&str] =
    &["support", "verified", "cannot use", "permitted", "allowed", "unrecognized", "unknown", "disabled", "false"];

impl Quirks {
    pub(crate) fn learn(&mut self, endpoint: &ModelEndpoint, failure: &Failure) {
        if failure.kind != ErrorKind::Misconfigured {
            return;
        }
        // The service's own words follow the URL, which may hold any word.
        let said = failure.message.split_once(" (").map_or("", |(_, said)| said).to_lowercase();
        let says = |phrase: &str| said.contains(phrase);
        // Whole words, since gateways say "upstream" of anything.
        let names = |name| said.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let of_options = names("stream_options") || names("include_usage");
        self.refuses_streaming |=
            !of_options && (names("stream") || names("streaming")) && REFUSING.iter().copied().any(says);
        match Wire::of(endpoint) {
            Wire::Completions => {
                self.wants_max_completion_tokens |= says("'max_completion_tokens' instead");
                self.tools_need_reasoning_off |=
                    says("reasoning_effort") && says("tools") && endpoint.reasoning_effort.is_none();
                self.refuses_stream_options |= of_options;
                self.refuses_temperature |= names("temperature");
            }
            Wire::Responses => self.has_no_reasoning |= says("encrypted content is not supported"),
            Wire::Anthropic | Wire::Ollama => {}
        }
    }
}
