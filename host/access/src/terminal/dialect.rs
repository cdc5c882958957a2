//! A platform's terminal rules, compiled, together with the forms that are common to all platforms.

use std::borrow::Cow;
use std::sync::LazyLock;

use linesman_core::description::TerminalRules;
use linesman_core::description::terminal::{Keystroke, LoginFailureReason, Pager};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// Longer lines match no pattern, which keeps the cost of a reply linear in its size.
pub(super) const LONGEST_MATCH: usize = 2048;

const PAGERS: [&str; 1] = [r"<?-{2,4} ?\(?(?i:more)( \d+%)?\)? ?-{2,4}>?( ?\(\d+%\)| or \(q\)uit)?"];
const LOG_LINES: [&str; 2] = [
    // A tag such as %LINK-3-UPDOWN, perhaps after a counter, a host name and a time.
    r"(\d+: )?(\S+: )?([*.]?(\d{4} )?[A-Z][a-z]{2} +\d+ (\d{4} )?\d\d:\d\d:\d\d[^%]{0,80}|[*.]?\d[\dwdh:.TZ+ -]*: ?)?%[A-Z][A-Z0-9_-]*-\d-[A-Z0-9_]+ ?:.*",
    r"Message from syslogd@.*",
];
const BROADCASTS: [&str; 2] = [r"Broadcast [Mm]essage from .*", r"(\*{3} *)?Message from \S+ (to|at|on) .*"];
const LOG_COMMANDS: [&str; 1] = [
    r"(?i)(.*[ /-])?(\w*log(s|g\w*|buffer|file)?|journalctl|dmesg|events?|trace|debug\w*|alarms?|history|messages|trapbuffer|tech\S*|more|file|cat|tail)([ /.-].*)?",
];
const SECRET_QUESTION: &str = r"(?i).{0,60}(password|passwd|secret)( for \S+)? ?:";
const QUESTIONS: [&str; 3] = [
    SECRET_QUESTION,
    r"(?i).*(\[confirm\]|[\[(] ?y(es)? ?[/,|] ?\[?no?\]? ?[\])]).{0,12}",
    r"(?i)(\S+ )?(login|user ?name) ?:|.*\[[^\]]*\]\?",
];
const NAME_QUESTION: &str = r"(?i)(please enter )?(login( name)?|user ?name) ?:";
/// On Telnet and serial lines. The group is the host's name, where it is shown.
const LOGIN_QUESTION: &str = r"(?i)(?:please enter |(\S+) )?(?:login|login name|user ?name|user) ?:";
/// What a console says when nobody is logged in, and Enter only brings the login.
const START_GATE: &str = r"(?i)(please )?press \W?(enter|return)\W?( to (get started|activate this console))?[.!]*";
const BOOT_LOADERS: [&str; 2] = [
    r"(?i)(rommon \d+ ?>|loader ?>|switch:|=>|grub( rescue)?>|aboot#|db>|u-?boot ?[>#]|boot ?[>:]).*",
    r"(?i).*\b(press|hit|type|use)\b.*\b(autoboot|boot ?(menu|loader|rom)?|aboot|interrupt|abort)\b.*",
];
/// Only those that do nothing but go on.
const KEY_GATES: [(&str, Keystroke); 2] = [
    (
        r"(?i)(.*\W)?(press|hit|strike|type) (any key|a key|(the )?\W?space ?(bar)?\W?)( when ready| to (continue|proceed|begin|start|go on))?\W*",
        Keystroke::Space,
    ),
    (
        r"(?i)(.*\W)?(press|hit) (the )?\W?(enter|return)\W?( key)? to (continue|proceed|begin|start|get started)\W*",
        Keystroke::Enter,
    ),
];
const NEW_PASSWORD_QUESTION: &str =
    r"(?i).*\b(new|old|current|retype|re-enter|confirm)\)? (\w+ )?password\b.{0,30}[:>]";
const LOGIN_FAILURES: [(&str, LoginFailureReason); 3] = [
    (
        r"(?i).*(password (has |is )?(expired|aged)|(must|required to) change (your|the) password).*",
        LoginFailureReason::PasswordExpired,
    ),
    (
        r"(?i).*((too many|max(imum|\.)?( number of)?( \w+)?) (\w+ )?(sessions|logins|users|connections)|(session|login|connection|user)s? limit|no (more |free )(\w+ )?(sessions?|lines?|vtys?|connections?)|all (\w+ )?(lines|vtys?|sessions) .*(busy|in use)).*",
        LoginFailureReason::NoFreeSession,
    ),
    (
        r"(?i)%? ?(login (incorrect|invalid|failed)|authentication failed|access denied|bad (secrets?|passwords?)|invalid password)\W*",
        LoginFailureReason::Refused,
    ),
];

/// The host's own patterns, compiled once for all platforms.
static COMMON: LazyLock<Common> = LazyLock::new(|| {
    let set = |patterns: &[&str]| Lines::compile("host", patterns).expect("a test compiles these constants");
    Common {
        pagers: set(&PAGERS),
        log_lines: set(&LOG_LINES),
        broadcasts: set(&BROADCASTS),
        log_commands: set(&LOG_COMMANDS),
        questions: set(&QUESTIONS),
        secret_question: set(&[SECRET_QUESTION]),
        name_question: set(&[NAME_QUESTION]),
        login_question: Regex::new(&format!("^(?:{LOGIN_QUESTION})$")).expect("a test compiles these constants"),
        start_gate: set(&[START_GATE]),
        boot_loaders: set(&BOOT_LOADERS),
        key_gates: set(&KEY_GATES.map(|(pattern, _)| pattern)),
        new_password_question: set(&[NEW_PASSWORD_QUESTION]),
        login_failures: set(&LOGIN_FAILURES.map(|(pattern, _)| pattern)),
    }
});
static COMMON_PAGER: Pager = Pager { pattern: String::new(), answer: Keystroke::Space, leaves_blank_line: false };

struct Common {
    pagers: Lines,
    log_lines: Lines,
    broadcasts: Lines,
    log_commands: Lines,
    questions: Lines,
    secret_question: Lines,
    name_question: Lines,
    login_question: Regex,
    start_gate: Lines,
    boot_loaders: Lines,
    key_gates: Lines,
    new_password_question: Lines,
    login_failures: Lines,
}

/// Compiled terminal rules. Build one for a platform and share it among its sessions.
#[derive(Debug)]
pub struct Dialect {
    rules: TerminalRules,
    prompts: Lines,
    variable_parts: Vec<Regex>,
    headers: Lines,
    config_prompts: Lines,
    shell_prompts: Lines,
    login_questions: Lines,
    ssh_consents: Lines,
    login_failures: Lines,
    username_question: Lines,
    password_question: Lines,
    unprivileged_prompt: Lines,
    secret_question: Lines,
    pagers: Lines,
    command_questions: Lines,
    log_lines: Lines,
    broadcasts: Lines,
    log_commands: Lines,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("terminal.{field}: {pattern:?}: {problem}")]
pub struct DialectError {
    pub field: &'static str,
    pub pattern: String,
    pub problem: String,
}

impl DialectError {
    fn new(field: &'static str, pattern: &str, error: &regex::Error) -> Self {
        // The lines before the last draw the pattern.
        let problem = error.to_string().lines().next_back().unwrap_or_default().trim_start_matches("error: ").into();
        Self { field, pattern: pattern.into(), problem }
    }
}

/// What a prompt leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PromptKind {
    Command,
    Configuration,
    Shell,
}

impl Dialect {
    pub fn compile(rules: &TerminalRules) -> Result<Self, DialectError> {
        let (login, enable) = (rules.terminal_login.as_ref(), rules.enable.as_ref());
        let variable_part = |pattern: &String| {
            let built = RegexBuilder::new(pattern).unicode(false).build();
            built.map_err(|error| DialectError::new("prompt_variable_parts", pattern, &error))
        };
        Ok(Self {
            prompts: Lines::compile("prompts", &rules.prompts)?,
            variable_parts: rules.prompt_variable_parts.iter().map(variable_part).collect::<Result<_, _>>()?,
            headers: Lines::compile("prompt_headers", &rules.prompt_headers)?,
            config_prompts: Lines::compile("config_prompts", &rules.config_prompts)?,
            shell_prompts: Lines::compile("shell_prompts", &rules.shell_prompts)?,
            login_questions: Lines::compile("login_questions", rules.login_questions.iter().map(|q| &q.pattern))?,
            ssh_consents: Lines::compile("ssh_consents", &rules.ssh_consents)?,
            login_failures: Lines::compile("login_failures", rules.login_failures.iter().map(|f| &f.pattern))?,
            username_question: Lines::compile("terminal_login", login.map(|login| &login.username_question))?,
            password_question: Lines::compile("terminal_login", login.map(|login| &login.password_question))?,
            unprivileged_prompt: Lines::compile("enable", enable.map(|enable| &enable.unprivileged_prompt))?,
            secret_question: Lines::compile("enable", enable.and_then(|enable| enable.secret_question.as_ref()))?,
            pagers: Lines::compile("pagers", rules.pagers.iter().map(|pager| &pager.pattern))?,
            command_questions: Lines::compile("command_questions", rules.command_questions.iter().map(|q| &q.pattern))?,
            log_lines: Lines::compile("log_lines", &rules.log_lines)?,
            broadcasts: Lines::compile("broadcasts", &rules.broadcasts)?,
            log_commands: Lines::compile("log_commands", &rules.log_commands)?,
            rules: rules.clone(),
        })
    }

    pub fn rules(&self) -> &TerminalRules {
        &self.rules
    }

    /// What kind of prompt a rendered line could be on this platform.
    pub fn prompt_kind(&self, line: &str) -> Option<PromptKind> {
        // Patterns have ASCII classes, and a host name may have other letters.
        let line = &line.replace(|c: char| !c.is_ascii() && c.is_alphabetic(), "x");
        if self.config_prompts.matches(line) {
            Some(PromptKind::Configuration)
        } else if self.shell_prompts.matches(line) {
            Some(PromptKind::Shell)
        } else {
            self.prompts.matches(line).then_some(PromptKind::Command)
        }
    }

    pub(super) fn has_variable_parts(&self) -> bool {
        !self.variable_parts.is_empty()
    }

    /// A prompt without the parts that may change.
    pub(super) fn stem(&self, prompt: &str) -> Vec<u8> {
        self.variable_parts.iter().fold(prompt.into(), |stem, part| match part.replace_all(&stem, b"") {
            Cow::Owned(shorter) => shorter,
            Cow::Borrowed(_) => stem,
        })
    }

    pub(super) fn is_header(&self, line: &str) -> bool {
        self.headers.matches(line)
    }

    pub(super) fn is_unprivileged(&self, prompt: &str) -> bool {
        self.unprivileged_prompt.matches(prompt)
    }

    pub(super) fn pager(&self, line: impl AsRef<[u8]>) -> Option<&Pager> {
        let declared = self.pagers.first(&line).and_then(|index| self.rules.pagers.get(index));
        declared.or_else(|| COMMON.pagers.matches(line).then_some(&COMMON_PAGER))
    }

    pub(super) fn command_answer(&self, line: impl AsRef<[u8]>) -> Option<Keystroke> {
        Some(self.rules.command_questions.get(self.command_questions.first(line)?)?.answer)
    }

    pub(super) fn login_answer(&self, line: &str) -> Option<Keystroke> {
        let declared = self.login_questions.first(line).and_then(|index| self.rules.login_questions.get(index));
        declared.map(|question| question.answer).or_else(|| Some(KEY_GATES.get(COMMON.key_gates.first(line)?)?.1))
    }

    pub(crate) fn asks_consent(&self, line: &str) -> bool {
        self.ssh_consents.matches(line)
    }

    pub(super) fn asks_for_a_name(line: &str) -> bool {
        COMMON.name_question.matches(line)
    }

    /// Whether a Telnet or serial line asks who is there, and the host's name if it gives that.
    pub(super) fn asks_to_log_in<'a>(&self, line: &'a str) -> Option<Option<&'a str>> {
        let line = line.trim();
        if self.asks_username(line) || Self::asks_for_a_name(line) {
            return Some(None);
        }
        let host = COMMON.login_question.captures(line.as_bytes())?.get(1).and_then(|host| line.get(host.range()));
        // The start of "Last login: ...", or of a question in someone's session.
        let is_a_word = |host: &str| ["last", "remote", "source", "destination"].contains(&&*host.to_lowercase());
        (!host.is_some_and(is_a_word)).then_some(host)
    }

    pub(super) fn asks_for_a_secret(line: &str) -> bool {
        COMMON.secret_question.matches(line)
    }

    pub(super) fn waits_to_be_started(line: &str) -> bool {
        COMMON.start_gate.matches(line)
    }

    pub(super) fn is_boot_loader(line: &str) -> bool {
        COMMON.boot_loaders.matches(line)
    }

    /// The line without a log line that is all of it, or that ran into a question.
    pub(super) fn without_log_line<'a>(&self, line: &'a str) -> &'a str {
        let (question, rest) = line.split_at(line.find(':').map_or(0, |colon| colon + 1));
        match () {
            () if Self::looks_like_question(question) && self.is_log_line(rest) => question.trim(),
            () if self.is_log_line(line) => "",
            () => line.trim(),
        }
    }

    pub(super) fn login_failure(&self, line: &str) -> Option<LoginFailureReason> {
        let declared = self.login_failures.first(line).and_then(|index| self.rules.login_failures.get(index));
        let common = || Some(LOGIN_FAILURES.get(COMMON.login_failures.first(line)?)?.1);
        declared.map(|failure| failure.reason).or_else(common)
    }

    pub(super) fn asks_username(&self, line: &str) -> bool {
        self.username_question.matches(line)
    }

    pub(super) fn asks_password(&self, line: &str) -> bool {
        self.password_question.matches(line)
    }

    pub(super) fn asks_enable_secret(&self, line: &str) -> bool {
        self.secret_question.matches(line) || COMMON.secret_question.matches(line)
    }

    pub(crate) fn asks_new_password(line: &str) -> bool {
        COMMON.new_password_question.matches(line)
    }

    pub(crate) fn common_login_failure(text: &str) -> Option<LoginFailureReason> {
        text.lines().find_map(|line| Some(LOGIN_FAILURES.get(COMMON.login_failures.first(line)?)?.1))
    }

    pub(super) fn looks_like_question(line: &str) -> bool {
        COMMON.questions.matches(line)
    }

    pub(super) fn is_log_line(&self, line: &str) -> bool {
        COMMON.log_lines.matches(line) || self.log_lines.matches(line)
    }

    pub(super) fn starts_broadcast(&self, line: &str) -> bool {
        COMMON.broadcasts.matches(line) || self.broadcasts.matches(line)
    }

    /// Whether a log line in this command's reply may be part of the answer.
    pub(super) fn reads_logs(&self, command: &str) -> bool {
        COMMON.log_commands.matches(command) || self.log_commands.matches(command)
    }
}

/// Patterns that each match a whole line.
#[derive(Debug)]
struct Lines(Option<RegexSet>);

impl Lines {
    fn compile(field: &'static str, patterns: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, DialectError> {
        let patterns: Vec<_> = patterns.into_iter().collect();
        let build = |patterns: &[_]| {
            let whole = patterns.iter().map(|pattern| format!("^(?:{})$", AsRef::<str>::as_ref(pattern)));
            RegexSetBuilder::new(whole).unicode(false).size_limit(1 << 20).build()
        };
        if patterns.is_empty() {
            return Ok(Self(None));
        }
        build(&patterns).map(|set| Self(Some(set))).map_err(|error| {
            let culprit = patterns.iter().find(|pattern| build(std::slice::from_ref(pattern)).is_err());
            DialectError::new(field, culprit.map_or("", AsRef::as_ref), &error)
        })
    }

    fn matches(&self, line: impl AsRef<[u8]>) -> bool {
        let line = line.as_ref();
        let fit = |set: &RegexSet| !line.trim_ascii().is_empty() && set.is_match(line.trim_ascii());
        line.len() <= LONGEST_MATCH && self.0.as_ref().is_some_and(fit)
    }

    fn first(&self, line: impl AsRef<[u8]>) -> Option<usize> {
        let set = self.0.as_ref().filter(|_| self.matches(&line))?;
        set.matches(line.as_ref().trim_ascii()).into_iter().next()
    }
}
