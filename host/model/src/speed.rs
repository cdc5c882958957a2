//! How fast a server reads and writes, measured with a prompt that holds nothing of the site's.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use linesman_core::Redacted;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use crate::{ChatRequest, Message, Model, ModelError, Priority, Progress};

const LINE: &str = "The link from the first router to the second router is up and carries traffic.\n";
/// About 300 tokens.
const LINES: usize = 17;
const OUTPUT_TOKENS: usize = 40;
/// The least that every service takes.
const FEW_OUTPUT_TOKENS: usize = 16;

/// In tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    pub prompt_per_second: f64,
    pub output_per_second: f64,
}

impl Speed {
    /// For a prompt that no cache holds. Servers slow down as a prompt grows, so a long one takes longer than this.
    pub fn time_for(&self, prompt_tokens: u64, output_tokens: u64) -> Duration {
        let seconds = prompt_tokens as f64 / self.prompt_per_second + output_tokens as f64 / self.output_per_second;
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }
}

impl Model {
    /// Takes one call if the server gives its own timings, and otherwise two or three. Loading is left out.
    pub async fn measure_speed(&self) -> Result<Speed, ModelError> {
        // This call also loads the model, so its own times are not used.
        if let Some(speed) = self.trial(OUTPUT_TOKENS).await?.stated {
            return Ok(speed);
        }
        let long = self.trial(OUTPUT_TOKENS).await?;
        match long.by_first_token() {
            Some(speed) => Ok(speed),
            None => Ok(long.by_difference(&self.trial(FEW_OUTPUT_TOKENS).await?)),
        }
    }

    async fn trial(&self, max_tokens: usize) -> Result<Trial, ModelError> {
        let writes = Mutex::new(Vec::new());
        let watch = |progress| {
            if matches!(progress, Progress::Writing { .. }) {
                writes.lock().unwrap_or_else(PoisonError::into_inner).push(Instant::now());
            }
        };
        let reply = self.chat_watched(&uncached(max_tokens), Priority::Person, Duration::MAX, &watch).await?;
        let writes = writes.into_inner().unwrap_or_else(PoisonError::into_inner);
        // Older ones are of an attempt that failed.
        let writing = writes.iter().map(Instant::elapsed).find(|&since| since <= reply.latency).unwrap_or_default();
        Ok(Trial {
            prompt_tokens: reply.usage.input as f64,
            output_tokens: reply.usage.output as f64,
            seconds: reply.latency.as_secs_f64(),
            writing_seconds: writing.as_secs_f64(),
            stated: stated(&serde_json::from_str(&reply.raw).unwrap_or_default()),
        })
    }
}

/// Caches match the start of a prompt, so it starts with a random word.
fn uncached(max_tokens: usize) -> ChatRequest {
    let word: String = std::iter::repeat_with(fastrand::lowercase).take(10).collect();
    let question = format!("{}Explain at length how a router forwards a packet.", LINE.repeat(LINES));
    ChatRequest {
        system: format!("{word} is the name of this exercise."),
        messages: vec![Message::User(Redacted::composed(question))],
        max_tokens: Some(max_tokens),
        ..ChatRequest::default()
    }
}

/// By the timings that Ollama gives in nanoseconds, and llama.cpp in milliseconds.
fn stated(body: &Value) -> Option<Speed> {
    let of = |tokens: &Value, time: &Value, units_a_second: f64| {
        let positive = |number: &Value| number.as_f64().filter(|&number| number > 0.0);
        Some(rate(positive(tokens)?, positive(time)? / units_a_second))
    };
    let timings = &body["timings"];
    Some(Speed {
        prompt_per_second: of(&body["prompt_eval_count"], &body["prompt_eval_duration"], 1e9).or(of(
            &timings["prompt_n"],
            &timings["prompt_ms"],
            1e3,
        ))?,
        output_per_second: of(&body["eval_count"], &body["eval_duration"], 1e9).or(of(
            &timings["predicted_n"],
            &timings["predicted_ms"],
            1e3,
        ))?,
    })
}

struct Trial {
    prompt_tokens: f64,
    output_tokens: f64,
    seconds: f64,
    /// From the first token to the end. Zero if the reply was not streamed.
    writing_seconds: f64,
    stated: Option<Speed>,
}

impl Trial {
    /// None also for a stream that a gateway held back and sent in one burst.
    fn by_first_token(&self) -> Option<Speed> {
        (self.writing_seconds > self.seconds / 100.0).then(|| Speed {
            prompt_per_second: rate(self.prompt_tokens, self.seconds - self.writing_seconds),
            output_per_second: rate(self.output_tokens - 1.0, self.writing_seconds),
        })
    }

    /// The prompts are alike, so the longer reply's extra time went on its extra tokens.
    fn by_difference(&self, short: &Self) -> Speed {
        let (tokens, seconds) = (self.output_tokens - short.output_tokens, self.seconds - short.seconds);
        let writing = self.output_tokens * seconds / tokens;
        // Noise can swamp the difference. Each part is then given the whole time, which errs on the slow side.
        let is_sound = tokens > 0.0 && seconds > 0.0 && writing < self.seconds;
        let (reading, writing) =
            if is_sound { (self.seconds - writing, writing) } else { (self.seconds, self.seconds) };
        Speed {
            prompt_per_second: rate(self.prompt_tokens, reading),
            output_per_second: rate(self.output_tokens, writing),
        }
    }
}

/// Always finite and above zero.
fn rate(tokens: f64, seconds: f64) -> f64 {
    tokens.clamp(1.0, 1e9) / seconds.max(1e-3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trial(output_tokens: f64, seconds: f64, writing_seconds: f64) -> Trial {
        Trial { prompt_tokens: 300.0, output_tokens, seconds, writing_seconds, stated: None }
    }

    fn speed(prompt_per_second: f64, output_per_second: f64) -> Speed {
        Speed { prompt_per_second, output_per_second }
    }

    #[test]
    fn a_stream_is_split_at_its_first_token_unless_it_came_in_a_burst() {
        assert_eq!(trial(41.0, 23.0, 8.0).by_first_token(), Some(speed(20.0, 5.0)));
        assert_eq!(trial(41.0, 23.0, 0.01).by_first_token(), None);
    }

    #[test]
    fn whole_replies_are_compared_and_noise_errs_on_the_slow_side() {
        let long = trial(40.0, 20.0, 0.0);
        assert_eq!(long.by_difference(&trial(16.0, 17.0, 0.0)), speed(20.0, 8.0));
        for short in [trial(16.0, 21.0, 0.0), trial(40.0, 19.0, 0.0), trial(16.0, 1.0, 0.0)] {
            assert_eq!(long.by_difference(&short), speed(15.0, 2.0));
        }
    }

    #[test]
    fn a_time_is_reading_and_writing_and_no_stored_speed_can_panic() {
        assert_eq!(speed(20.0, 5.0).time_for(2000, 100), Duration::from_secs(120));
        assert_eq!(speed(0.0, -1.0).time_for(1, 1), Duration::MAX);
    }
}
