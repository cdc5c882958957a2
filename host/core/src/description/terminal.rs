//! How a platform's terminal behaves: prompts, pagers and login steps.
//!
//! The only free text that these rules can send is `setup`, `enable.command`, `contexts` and `username_suffix`, which
//! the gate checks. Every other answer is a [`Keystroke`] from a closed list, and none of those says yes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to hold a conversation with a platform's CLI.
///
/// A pattern is a regular expression that must match a whole line as a terminal would show it, without the white
/// space at either end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalRules {
    /// How commands reach the device.
    pub mode: SessionMode,
    /// Patterns for a prompt that waits for a command. They find the prompt at login; after that only the prompt that
    /// was found ends a reply.
    pub prompts: Vec<String>,
    /// Patterns for the parts of a prompt that may change within a session, such as a counter or a failover role.
    /// These match anywhere in the prompt.
    pub prompt_variable_parts: Vec<String>,
    /// Patterns for lines that stand above the prompt and belong to it.
    pub prompt_headers: Vec<String>,
    /// Patterns for a prompt, or a header of one, in configuration mode. Nothing is typed there.
    pub config_prompts: Vec<String>,
    /// Patterns for the prompt of an operating system's shell. Nothing is typed there. The default knows the usual
    /// Unix prompts, so a platform whose CLI is a shell sets an empty list.
    pub shell_prompts: Vec<String>,
    /// Questions and key-press gates that are answered before the first prompt, and never after it.
    pub login_questions: Vec<Question>,
    /// Keyboard-interactive questions that ask for consent to the login banner, and are answered `yes`.
    pub ssh_consents: Vec<String>,
    /// Messages that end a login, on top of the host's own.
    pub login_failures: Vec<LoginFailure>,
    /// For a device that asks for the name and password as terminal text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal_login: Option<TerminalLogin>,
    /// How to use a serial line. Without it, the platform is not reached through a console server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub console: Option<Console>,
    /// How to gain privilege when the credential has an enable secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable: Option<Enable>,
    /// Commands to run after login. They must affect this session alone. The device may reject them.
    pub setup: Vec<String>,
    /// For a device that holds several virtual ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contexts: Option<Contexts>,
    /// Pagers, on top of the host's own `--More--`.
    pub pagers: Vec<Pager>,
    /// A reply with more pages than this is cut short.
    pub max_pages: u32,
    /// Questions that a read command may ask. Any other question ends the session.
    pub command_questions: Vec<Question>,
    /// Patterns for a log line that the device prints unasked, on top of the host's own.
    pub log_lines: Vec<String>,
    /// Patterns for the first line of a message to all terminals, on top of the host's own.
    pub broadcasts: Vec<String>,
    /// Patterns for commands whose replies hold log lines as data, on top of the host's own.
    pub log_commands: Vec<String>,
    /// What the Enter key sends.
    pub enter: Enter,
    /// What is sent to confirm that a prompt is the end of a reply.
    pub probe: Probe,
    /// Whether the device shows what is typed. If it does, Enter is sent only once the echo is right.
    pub echo: bool,
    /// How long the device must be silent before a line may be its first prompt.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub login_quiet: Duration,
    /// The terminal's queries that get a fixed reply. Others get none.
    pub answer_queries: Vec<TerminalQuery>,
    /// The terminal type to ask for.
    pub terminal_type: TerminalType,
    /// The terminal's width in characters.
    pub columns: u16,
    /// The terminal's height in lines.
    pub rows: u16,
    /// Added to the user's name, for a device that takes terminal options there.
    pub username_suffix: String,
    /// Whether the device can bear SSH keepalives.
    pub keepalive: bool,
}

impl Default for TerminalRules {
    fn default() -> Self {
        let shell_prompts = [
            r"(\(\S+\) )?\[?[\w.-]+@[\w.-]+(:[\w-]*)*[: ] ?[~/].*[#$%]",
            r"\[[\w.-]+@[\w.-]+ [^\]]+\] ?[#$%]",
            r"[\w.-]+@\S*[$%]",
            r"-?(ba|z|k|a)?sh-[\d.]+[#$]",
            r"([\w.-]+:)?[~/]\S* ?[#$%]",
            r"[#$%]",
        ];
        Self {
            mode: SessionMode::default(),
            prompts: Vec::new(),
            prompt_variable_parts: Vec::new(),
            prompt_headers: Vec::new(),
            config_prompts: Vec::new(),
            shell_prompts: shell_prompts.map(String::from).into(),
            login_questions: Vec::new(),
            ssh_consents: Vec::new(),
            login_failures: Vec::new(),
            terminal_login: None,
            console: None,
            enable: None,
            setup: Vec::new(),
            contexts: None,
            pagers: Vec::new(),
            max_pages: 10_000,
            command_questions: Vec::new(),
            log_lines: Vec::new(),
            broadcasts: Vec::new(),
            log_commands: Vec::new(),
            enter: Enter::default(),
            probe: Probe::default(),
            echo: true,
            login_quiet: Duration::from_millis(20),
            answer_queries: Vec::new(),
            terminal_type: TerminalType::default(),
            columns: 511,
            rows: 1000,
            username_suffix: String::new(),
            keepalive: true,
        }
    }
}

impl TerminalRules {
    /// Every command line that logging in can send.
    pub fn login_commands(&self) -> impl Iterator<Item = &str> {
        self.enable.iter().map(|enable| &enable.command).chain(&self.setup).map(String::as_str)
    }

    /// Every line that entering and leaving a context can send, with a placeholder for its name.
    pub fn context_commands(&self) -> impl Iterator<Item = &str> {
        self.contexts.iter().flat_map(|steps| [&steps.list, &steps.enter, &steps.leave]).flatten().map(String::as_str)
    }
}

/// Fixed steps into and out of a context. They are taken only for an inventory row that names one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contexts {
    /// Steps whose replies list the contexts.
    pub list: Vec<String>,
    /// A pattern that is searched for in those replies. Its one group is a context's name.
    pub listed: String,
    /// Steps that enter one, with `{context}` for a name that was listed. The prompt must then show the name.
    pub enter: Vec<String>,
    /// Steps that are taken before the connection is closed.
    #[serde(default)]
    pub leave: Vec<String>,
}

impl Contexts {
    pub const NAME: &str = "{context}";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SessionMode {
    /// One terminal for all commands.
    #[default]
    Shell,
    /// An SSH exec channel for each command, with no terminal, prompts or login steps.
    Exec,
}

/// Something that the device asks, and its fixed answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub pattern: String,
    pub answer: Keystroke,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pager {
    pub pattern: String,
    /// The key that shows the next page.
    #[serde(default)]
    pub answer: Keystroke,
    /// Whether the device starts a new line after it has erased the marker.
    #[serde(default)]
    pub leaves_blank_line: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Keystroke {
    #[default]
    Space,
    Enter,
    CtrlY,
    /// The letter alone, which accepts a banner.
    A,
    /// The letter alone, which continues.
    C,
    /// The letter alone, which declines.
    N,
    /// The letter alone, which leaves a pager at its last page.
    Q,
    /// `n`, then Enter.
    NEnter,
    /// `no`, then Enter.
    NoEnter,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginFailure {
    pub pattern: String,
    pub reason: LoginFailureReason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoginFailureReason {
    /// The device does not accept the credential.
    Refused,
    /// The device insists on a new password.
    PasswordExpired,
    /// All of the device's terminal lines are in use.
    NoFreeSession,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Console {
    /// The key that shows the prompt and what is typed at it again, and does nothing else.
    pub redraw: Redraw,
    /// The command that ends a session, and asks no question.
    pub logout: Logout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Redraw {
    CtrlL,
    CtrlR,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Logout {
    Exit,
    Logout,
    Quit,
}

impl Logout {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exit => "exit",
            Self::Logout => "logout",
            Self::Quit => "quit",
        }
    }
}

/// Each question is answered once, and only before the first prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalLogin {
    /// The pattern for the question that asks for the user's name.
    pub username_question: String,
    /// The pattern for the question that asks for the password.
    pub password_question: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enable {
    pub command: String,
    /// The pattern for a prompt that lacks privilege.
    pub unprivileged_prompt: String,
    /// The pattern for the question that asks for the secret, on top of the host's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_question: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Enter {
    Cr,
    #[default]
    Lf,
    Crlf,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    #[default]
    Enter,
    /// For a CLI that repeats its last command on a bare Enter.
    SpaceEnter,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TerminalQuery {
    /// `ESC [ 6 n`, answered with the terminal's last row and column.
    CursorPosition,
    /// `ESC [ c` or `ESC Z`, answered as a VT100.
    DeviceAttributes,
    /// `ESC [ 5 n`, answered with "ready".
    DeviceStatus,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TerminalType {
    #[default]
    Vt100,
    /// Makes most Unix programs leave out colours and pagers.
    Dumb,
    Xterm,
}

impl TerminalType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Vt100 => "vt100",
            Self::Dumb => "dumb",
            Self::Xterm => "xterm",
        }
    }
}
