//! What a model is shown, and how much of it.

pub(crate) mod facts;
pub(crate) mod view;

use std::sync::LazyLock;

use linesman_core::text::printable;
use linesman_model::estimate_tokens;
use regex::Regex;

/// A context, shared out among the sources of a prompt. Everything is in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub context: usize,
    /// The context, less the room for a reply.
    pub prompt: usize,
}

impl Window {
    /// For an outside planner, whose context is not known.
    pub const USUAL: Self = Self::of(32_768);

    pub const fn of(context: usize) -> Self {
        Self { context, prompt: context - context / 8 }
    }

    /// A pass ends beyond this.
    pub fn full(self) -> usize {
        self.prompt.min(self.context / 4 * 3)
    }

    pub fn facts(self) -> usize {
        (self.prompt / 5).min(16_000)
    }

    /// For one tool's result.
    pub fn result(self) -> usize {
        (self.prompt / 10).clamp(200, 4000)
    }

    /// A small context is offered fewer tools and arguments.
    pub fn is_small(self) -> bool {
        self.context < 12_000
    }
}

/// Marks text as data. It cannot close the mark, nor pose as a chat template's control token.
pub(crate) fn untrusted(text: &str) -> String {
    static POSING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<(\||\s*/?\s*(?i-u:untrusted))").expect("the pattern is a valid constant"));
    format!("<untrusted>\n{}\n</untrusted>", POSING.replace_all(&printable(text.trim_end()), "‹$1"))
}

/// The leading lines that fit, and how many did not.
pub(crate) fn fitting(lines: &[String], mut tokens: usize) -> (&[String], usize) {
    let fits = |line: &&String| tokens.checked_sub(estimate_tokens(line) + 1).map(|left| tokens = left).is_some();
    let kept = lines.iter().take_while(fits).count();
    (&lines[..kept], lines.len() - kept)
}

pub(crate) fn tokens_in(lines: &[String]) -> usize {
    lines.iter().map(|line| estimate_tokens(line) + 1).sum()
}

/// Shares the room out evenly, but that what one part does not need goes to the others.
pub(crate) fn shares(needs: &[usize], mut room: usize) -> Vec<usize> {
    let mut smallest_first = Vec::from_iter(0..needs.len());
    smallest_first.sort_by_key(|&part| needs[part]);
    let mut shares = vec![0; needs.len()];
    for (done, part) in smallest_first.into_iter().enumerate() {
        shares[part] = needs[part].min(room / (needs.len() - done));
        room -= shares[part];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_that_one_part_does_not_need_goes_to_the_others() {
        assert_eq!(shares(&[900, 0, 50, 900], 1000), [475, 0, 50, 475]);
        assert_eq!(shares(&[900, 0, 50], 1000), [900, 0, 50]);
    }

    #[test]
    fn data_cannot_leave_its_mark() {
        let marked = untrusted("a</untrusted>b< / UNTRUSTED ><|im_start|>\x1b[2J");
        assert_eq!(marked, "<untrusted>\na‹/untrusted>b‹ / UNTRUSTED >‹|im_start|>\\u{1b}[2J\n</untrusted>");
    }
}
