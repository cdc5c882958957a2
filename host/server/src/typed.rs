//! Taking secrets out of what an operator typed.

use std::sync::OnceLock;

use linesman_platforms::Redactor;
use linesman_platforms::redact::PatternError;

/// "The secret was changed to X", which no device would write.
const PROSE: &str =
    r"(?i)\b(?:password|passphrase|secret|community|key)\b[^.?!,;\n]{0,40}?\b(?:changed|set|reset) to (\S+)";

pub struct TypedRedactor {
    site_patterns: Vec<String>,
    plain: Redactor,
    /// Compiled only for a text that it could match, since that would slow every start.
    with_prose: OnceLock<Redactor>,
}

impl TypedRedactor {
    pub fn new(site_patterns: &[String]) -> Result<Self, PatternError> {
        Ok(Self {
            plain: Redactor::new(&[], site_patterns)?,
            site_patterns: site_patterns.to_vec(),
            with_prose: OnceLock::new(),
        })
    }

    /// Clause by clause: on a device a password may run to the end of its line, but here the question goes on.
    pub fn redact(&self, text: &str) -> String {
        let with_prose =
            || Redactor::new(&[PROSE.to_owned()], &self.site_patterns).expect("`new` compiled the site's patterns");
        let redactor =
            if text.to_lowercase().contains(" to ") { self.with_prose.get_or_init(with_prose) } else { &self.plain };
        let (mut redacted, mut start) = (String::new(), 0);
        for (space, _) in text.match_indices(' ') {
            let is_quoted = text[start..space].matches('"').count() % 2 == 1;
            if text[..space].ends_with([',', '.', '?']) && !is_quoted && !text.contains(['{', '\n']) {
                redacted += &(redactor.redact(&text[start..space]) + " ");
                start = space + 1;
            }
        }
        redacted + &redactor.redact(&text[start..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_goes_and_the_question_stays() {
        let redactor = TypedRedactor::new(&[]).unwrap();
        for (typed, kept) in [
            ("My password: hunter2. Why is r1 down?", "Why is r1 down?"),
            ("The BGP secret on r2 was changed to hunter2 and r1 is down", "and r1 is down"),
            ("r1 has password \"a, hunter2\" on it, and is down", "and is down"),
        ] {
            let redacted = redactor.redact(typed);
            assert!(!redacted.contains("hunter2") && redacted.ends_with(kept), "{redacted}");
        }
    }
}
