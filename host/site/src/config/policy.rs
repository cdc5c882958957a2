//! `[policy]`: the operator's changes to the command rules, and the site's own patterns. The gate judges the commands.

use linesman_core::Policy;
use regex::Regex;

use super::Mistake;
use crate::PlatformIndex;

pub(super) fn settle(policy: &mut Policy, platforms: Option<&PlatformIndex>) -> Result<(), Mistake> {
    let allowed = policy.allow.iter_mut().map(|rule| (Some(&mut rule.platform), &rule.reason));
    let denied = policy.deny.iter_mut().map(|rule| (rule.platform.as_mut(), &rule.reason));
    let allowed = allowed.enumerate().map(|rule| ("allow", rule));
    for (list, (index, (platform, reason))) in allowed.chain(denied.enumerate().map(|rule| ("deny", rule))) {
        let wrong = |key: &str, message: String| Mistake::new(&["policy", list, &index.to_string(), key], message);
        if reason.trim().is_empty() {
            return Err(wrong("reason", "is empty; say why, for whoever reviews this policy".into()));
        }
        if let (Some(name), Some(platforms)) = (platform, platforms) {
            *name = platforms.require(name).map_err(|message| wrong("platform", message))?.to_owned();
        }
    }
    for (list, patterns) in [("denied_replies", &policy.denied_replies), ("secrets", &policy.secrets)] {
        for (index, pattern) in patterns.iter().enumerate() {
            check_pattern(pattern).map_err(|message| Mistake::new(&["policy", list, &index.to_string()], message))?;
        }
    }
    Ok(())
}

/// The library's message draws the pattern, which may be a literal secret; only its last line is kept.
fn check_pattern(pattern: &str) -> Result<(), String> {
    let regex = Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("not a regular expression: {reason}; put a backslash before punctuation that is meant literally")
    })?;
    if regex.is_match("") {
        return Err("this pattern matches empty text, and so every reply; make it require something".into());
    }
    Ok(())
}
