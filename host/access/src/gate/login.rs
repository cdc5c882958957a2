//! Login steps face the host's own rules, as commands do.

use std::sync::Arc;

use linesman_core::description::TerminalRules;

use super::argument::is_plain;
use super::{AuthorizedContexts, GateError, LONGEST_LINE, host_rules};
use crate::terminal::Dialect;

const MOST_STEPS: usize = 16;

/// Terminal rules in which every step was found to leave the device as it is.
#[derive(Debug, Clone)]
pub struct AuthorizedLogin {
    dialect: Arc<Dialect>,
    contexts: Option<AuthorizedContexts>,
}

impl AuthorizedLogin {
    /// A session cannot do without one of its steps, so one bad step makes the whole platform unusable.
    pub(super) fn check(rules: &TerminalRules) -> Result<Self, GateError> {
        for (number, command) in rules.login_commands().enumerate() {
            let place =
                if rules.setup.iter().any(|step| step == command) { "terminal.setup" } else { "terminal.enable" };
            check_step(place, number, command)?;
        }
        let suffix = &rules.username_suffix;
        let options = suffix.strip_prefix('+').filter(|options| options.chars().all(|c| c.is_ascii_alphanumeric()));
        if !suffix.is_empty() && options.is_none_or(|options| options.len() > 32) {
            return Err(GateError::new("terminal.username_suffix", suffix, "it must be + and a few letters or digits"));
        }
        let dialect = Dialect::compile(rules)
            .map_err(|error| GateError::new(&format!("terminal.{}", error.field), &error.pattern, error.problem))?;
        let contexts = rules.contexts.as_ref().map(AuthorizedContexts::check).transpose()?;
        Ok(Self { dialect: Arc::new(dialect), contexts })
    }

    pub fn rules(&self) -> &TerminalRules {
        self.dialect.rules()
    }

    pub fn contexts(&self) -> Option<&AuthorizedContexts> {
        self.contexts.as_ref()
    }

    pub fn dialect(&self) -> &Arc<Dialect> {
        &self.dialect
    }
}

/// `number` counts the steps before it.
pub(super) fn check_step(place: &str, number: usize, command: &str) -> Result<(), GateError> {
    let words: Vec<&str> = command.split(' ').collect();
    let plain = |word: &&str| is_plain(word.trim_start_matches(['-', '/']), "");
    if number >= MOST_STEPS {
        return Err(GateError::new(place, command, format!("a login may have {MOST_STEPS} steps at most")));
    }
    if command.len() > LONGEST_LINE || !words.iter().all(plain) {
        return Err(GateError::new(place, command, "a login step is one short line of plain words"));
    }
    if let Some(verb) = host_rules::write_in_login(&words) {
        return Err(GateError::new(place, command, format!("`{verb}` looks like a write, so it is never sent")));
    }
    Ok(())
}
