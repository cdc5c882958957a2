//! Another platform's commands, sent as the quoted argument of a program of this one. Both gates must allow them.

use linesman_core::description::commands::InnerPlatform;
use linesman_core::{Description, Rejection};
use regex::RegexSet;

use super::{AuthorizedCommand, Gate, GateError, Refusal};

/// A program that cannot start says so at once. Later lines are the reply, which may quote anything.
const FAILURE_LINES: usize = 4;

pub struct Wrapping {
    declared: InnerPlatform,
    failures: RegexSet,
    warnings: RegexSet,
}

impl Wrapping {
    pub(super) fn all_of(description: &Description) -> Result<Vec<Self>, GateError> {
        const PLACE: &str = "commands.wrappers.inner";
        let compile = |declared: &InnerPlatform| {
            let set = |patterns: &[String]| {
                RegexSet::new(patterns).map_err(|error| GateError::new(PLACE, &patterns.join(", "), error.to_string()))
            };
            if declared.ways.is_empty() {
                return Err(GateError::new(PLACE, &declared.platform, "`ways` must name the program"));
            }
            Ok(Self {
                failures: set(&declared.failures)?,
                warnings: set(&declared.warnings)?,
                declared: declared.clone(),
            })
        };
        description.commands.wrappers.iter().filter_map(|wrapper| wrapper.inner.as_ref()).map(compile).collect()
    }

    pub fn declared(&self) -> &InnerPlatform {
        &self.declared
    }

    /// Takes the program's own remarks off the beginning of a reply.
    pub fn take_warnings(&self, reply: &mut String) -> Vec<String> {
        let warnings = reply.split_inclusive('\n').take_while(|line| self.warnings.is_match(line.trim_end()));
        let length: usize = warnings.map(str::len).sum();
        reply.drain(..length).as_str().lines().map(str::to_owned).collect()
    }

    /// Why the program did not run the command. The other platform might take that for a feature that is off.
    pub fn failure(&self, reply: &str) -> Option<String> {
        let said = reply.lines().take(FAILURE_LINES).find(|line| self.failures.is_match(line))?;
        let remedy = String::from_iter(self.declared.remedy.iter().map(|remedy| format!("; {remedy}")));
        Some(Rejection::Denied.detail(&format!("{}{remedy}", said.trim())))
    }
}

impl Gate {
    pub fn wrapping(&self, platform: &str) -> Option<&Wrapping> {
        self.wrappings.iter().find(|wrapping| wrapping.declared.platform == platform)
    }

    /// A line for each allowed way to run what that platform's gate issued. There is at least one.
    pub fn wrap(&self, platform: &str, inner: &AuthorizedCommand) -> Result<Vec<AuthorizedCommand>, Refusal> {
        let unreached = || Refusal::because(format!("the platform of its login has no way to {platform}"));
        let (mut lines, mut refusal) = (Vec::new(), None);
        for way in &self.wrapping(platform).ok_or_else(unreached)?.declared.ways {
            match self.authorize(&format!("{way} '{}'", inner.line)) {
                Ok(line) => lines.push(AuthorizedCommand { timeout: line.timeout.max(inner.timeout), ..line }),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        refusal.filter(|_| lines.is_empty()).map_or(Ok(lines), Err)
    }
}
