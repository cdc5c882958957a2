//! The steps into and out of a device's contexts, such as a firewall's virtual domains.

use linesman_core::description::terminal::Contexts;
use linesman_core::text::did_you_mean;
use regex::{Regex, RegexBuilder};

use super::login::check_step;
use super::{GateError, host_rules};

/// Context steps in which each one was found to leave the device as it is.
#[derive(Debug, Clone)]
pub struct AuthorizedContexts {
    steps: Contexts,
    listed: Regex,
}

/// One line of a context's steps. Unlike a command, it may change the prompt.
#[derive(Debug, Clone)]
pub struct AuthorizedStep(String);

impl AuthorizedStep {
    pub fn line(&self) -> &str {
        &self.0
    }
}

impl AuthorizedContexts {
    pub(super) fn check(steps: &Contexts) -> Result<Self, GateError> {
        for (key, lines) in [("list", &steps.list), ("enter", &steps.enter), ("leave", &steps.leave)] {
            let place = format!("terminal.contexts.{key}");
            for (number, line) in lines.iter().enumerate() {
                if key != "enter" && line.contains(Contexts::NAME) {
                    return Err(GateError::new(&place, line, "only a step that enters can hold the context's name"));
                }
                if line.starts_with(Contexts::NAME) {
                    return Err(GateError::new(&place, line, "the context's name cannot be a step's first word"));
                }
                if !host_rules::selects_context(&lines[..=number]) {
                    check_step(&place, number, &line.replace(Contexts::NAME, "name"))?;
                }
            }
        }
        let listed = RegexBuilder::new(&steps.listed).multi_line(true).build().ok();
        let listed = listed.filter(|pattern| pattern.captures_len() == 2).ok_or_else(|| {
            GateError::new("terminal.contexts.listed", &steps.listed, "it must be a pattern with one group, the name")
        })?;
        Ok(Self { steps: steps.clone(), listed })
    }

    pub fn list(&self) -> Vec<AuthorizedStep> {
        self.steps.list.iter().cloned().map(AuthorizedStep).collect()
    }

    /// Only a name in `listing`, the device's replies to [`Self::list`], is issued: some devices create any other.
    pub fn enter(&self, name: &str, listing: &str) -> Result<Vec<AuthorizedStep>, String> {
        let is_one_word = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.len() <= 64
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let found = self.listed.captures_iter(listing).filter_map(|found| found.get(1));
        let names: Vec<&str> = found.map(|name| name.as_str()).filter(is_one_word).collect();
        if names.is_empty() {
            return Err("the device listed no contexts; it may have none, or the account may not see them".to_owned());
        }
        if !names.contains(&name) {
            return Err(format!("the device does not list the context {name:?}{}", did_you_mean(name, names)));
        }
        Ok(self.steps.enter.iter().map(|line| AuthorizedStep(line.replace(Contexts::NAME, name))).collect())
    }

    pub fn leave(&self) -> Vec<AuthorizedStep> {
        self.steps.leave.iter().cloned().map(AuthorizedStep).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entering(steps: &[&str]) -> Result<AuthorizedContexts, GateError> {
        let enter = steps.iter().map(|&step| step.to_owned()).collect();
        AuthorizedContexts::check(&Contexts {
            list: Vec::new(),
            listed: r"^name: (.+)$".into(),
            enter,
            leave: Vec::new(),
        })
    }

    #[test]
    fn a_step_cannot_be_a_write_or_open_the_configuration() {
        assert!(entering(&["config vdom", "edit {context}"]).is_ok());
        for steps in [
            &["edit {context}"][..],
            &["config terminal"],
            &["config vdom", "edit new"],
            &["config vdom", "delete {context}"],
            &["config global", "edit {context}"],
            &["changeto context {context} ; reload"],
            &["{context}"],
        ] {
            assert!(entering(steps).is_err(), "{steps:?}");
        }
    }

    #[test]
    fn only_a_plain_name_that_the_device_listed_is_sent() {
        let contexts = entering(&["changeto context {context}"]).unwrap();
        let listing = "name: dmz\nname: a ; reload\n";
        assert_eq!(contexts.enter("dmz", listing).unwrap()[0].line(), "changeto context dmz");
        assert!(contexts.enter("DMZ", listing).unwrap_err().contains(r#"did you mean "dmz""#));
        assert!(contexts.enter("a ; reload", listing).is_err());
    }
}
