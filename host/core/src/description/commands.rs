//! The commands that a platform declares as reads. docs/reference/gate.md explains the notation.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CommandRules {
    /// The CLI ignores case and takes shortened keywords, so the gate expands them and refuses shortened writes.
    pub abbreviations: bool,
    /// Commands are menu paths: `/ip/route/print` and `ip route print` both mean `/ip route print`.
    pub menu_paths: bool,
    /// A read verb and at least one keyword each, such as `show ip` or `show (arp | vlan)`. Plain words may follow.
    pub families: Vec<String>,
    /// Whole commands with typed arguments, such as `ping <unicast> [count <1..20>]`. Nothing may follow.
    pub shapes: Vec<String>,
    /// Named parts of shapes. A shape uses one as `<name>`.
    pub terms: BTreeMap<String, String>,
    /// Which of `*`, `^`, `$` and `@` may stand in the words after a family.
    pub extra_characters: String,
    /// Keywords that a name follows, such as `vrf`. That name is not taken for a shortened refused word.
    pub name_keywords: Vec<String>,
    /// Exceptions to the families and shapes.
    pub refused: Vec<Refused>,
    /// Endings that are sent to the device when a request has them, such as `| json`.
    pub suffixes: Vec<String>,
    /// Options that are added to a command that would otherwise not end.
    pub bounds: Vec<Bound>,
    /// Programs that take another CLI's command as one quoted argument.
    pub wrappers: Vec<Wrapper>,
    /// Commands that need longer than the site's command timeout.
    pub timeouts: Vec<Timeout>,
    /// How the commands that show configuration begin.
    pub configuration: Vec<String>,
    /// How the platform reads the pattern of a filter such as `| include`.
    pub filters: FilterDialect,
    /// Replies that look whole, and leave out what the account may not see.
    pub withheld: Vec<Withheld>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FilterDialect {
    /// Absent: it is not known, so a `_` that is not inside a word is refused.
    pub underscore: Option<Underscore>,
    pub ignore_case: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Underscore {
    Literal,
    /// Either end of the line, a space, a comma, a brace, a bracket, or itself.
    Delimiter,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    /// Commands as they are sent. One that ends in a space stands for all that begin so.
    pub commands: Vec<String>,
    /// The beginning of a line that such a reply has.
    pub with: String,
    /// The beginning of a line that only a whole reply has.
    pub without: String,
    /// Completes "denied: ...".
    pub reason: String,
}

impl Withheld {
    pub fn fits(&self, command: &str, reply: &str) -> bool {
        let has = |beginning: &str| reply.lines().any(|line| line.starts_with(beginning));
        let is_it = |own: &String| own == command || own.ends_with(' ') && command.starts_with(own);
        self.commands.iter().any(is_it) && has(&self.with) && !has(&self.without)
    }
}

/// With only `commands`, those are refused. With `words`, the words are refused in those commands, or in all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refused {
    /// How the commands begin.
    #[serde(default)]
    pub commands: Vec<String>,
    #[serde(default)]
    pub words: Vec<String>,
    /// Completes "refused: ...".
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    /// How the commands begin.
    pub commands: Vec<String>,
    /// The option and its value, such as `count 5`. It is added unless the command has its first word.
    pub add: String,
    /// Other words that make it needless.
    #[serde(default)]
    pub unless: Vec<String>,
    /// Add it straight after the beginning, not at the end.
    #[serde(default)]
    pub first: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    /// What stands before the quoted command, such as `vtysh -c`.
    pub shape: String,
    /// The families that the quoted command may belong to. Its keywords may be shortened.
    pub families: Vec<String>,
    /// The platform whose command line the program is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerPlatform>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InnerPlatform {
    pub platform: String,
    /// The names of the outer platform by which an inventory says that a device has the program.
    pub aliases: Vec<String>,
    /// What to write before a quoted command. The first is the program alone.
    pub ways: Vec<String>,
    /// Patterns for a line which says that the program did not run the command.
    #[serde(default)]
    pub failures: Vec<String>,
    /// Patterns for lines that the program prints before a good reply.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What to do when every way fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl InnerPlatform {
    /// The one command that a saved line gave the program, whatever stood before the program's name.
    pub fn command_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (outer, inner) = crate::text::split_quoted(line)?;
        outer.ends_with(self.ways.first()?).then_some(inner)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timeout {
    /// How the commands begin.
    pub commands: Vec<String>,
    /// Such as `2m`. The host allows ten minutes at most.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
}
