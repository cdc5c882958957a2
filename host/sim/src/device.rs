//! A device's settings. The defaults behave well; each other value imitates something seen in the field.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::{Cli, Fleet, Running, Step};

/// The name that a device accepts unless told otherwise.
pub const USERNAME: &str = "noc";
/// The password that a device accepts unless told otherwise.
pub const PASSWORD: &str = "secret";

#[derive(Clone)]
pub struct Device {
    /// `{n}` stands for the number of lines entered so far, and a line feed starts a new line.
    pub prompt: String,
    pub cli: Arc<dyn Cli>,
    /// What comes before the first prompt.
    pub greeting: Vec<Step>,
    pub account: Account,
    pub enable: Option<Enable>,
    pub pager: Option<Pager>,
    /// The answer to commands that set up a terminal. With none they are accepted, and turn the pager off.
    pub setup_rejection: Option<String>,
    pub echo: Echo,
    pub line_end: &'static str,
    pub split: Split,
    /// Forgets what was typed while a command ran.
    pub discards_typeahead: bool,
    pub accepts_shell: bool,
    /// How many exec channels a connection may use before the device drops it.
    pub exec_channels: usize,
    /// Acts as a jump host, to loopback addresses only.
    pub forwards: bool,
    pub algorithms: Algorithms,
    /// The seed of the Ed25519 host key.
    pub host_key_seed: [u8; 32],
    /// How long a new connection waits for the SSH greeting.
    pub handshake_delay: Duration,
    /// Half of it delays each byte on its way in, and half on its way out.
    pub round_trip: Duration,
    /// Listens on `::1` in place of `127.0.0.1`.
    pub ipv6: bool,
    /// Zero takes any free port.
    pub port: u16,
}

impl Device {
    pub fn new(prompt: impl Into<String>, cli: impl Cli) -> Self {
        Self {
            prompt: prompt.into(),
            cli: Arc::new(cli),
            greeting: Vec::new(),
            account: Account::default(),
            enable: None,
            pager: None,
            setup_rejection: None,
            echo: Echo::Plain,
            line_end: "\r\n",
            split: Split::Whole,
            discards_typeahead: false,
            accepts_shell: true,
            exec_channels: usize::MAX,
            forwards: false,
            algorithms: Algorithms::default(),
            host_key_seed: std::array::from_fn(|_| fastrand::u8(..)),
            handshake_delay: Duration::ZERO,
            round_trip: Duration::ZERO,
            ipv6: false,
            port: 0,
        }
    }

    pub fn with_login(mut self, username: impl Into<String>, password: impl Into<String>) -> Self {
        self.account.username = username.into();
        self.account.password = password.into();
        self
    }

    /// Serves this device alone. To count across devices, start them in one [`Fleet`].
    pub async fn start(self) -> io::Result<Running> {
        Fleet::new().start(self).await
    }
}

#[derive(Debug, Clone)]
pub struct Account {
    pub username: String,
    pub password: String,
    /// With none, SSH lets anyone in, as on a device that asks in the terminal.
    pub methods: Vec<Method>,
    /// The questions of each keyboard-interactive round. The last answer given must be the password.
    pub challenges: Vec<Vec<String>>,
    /// Public keys in OpenSSH's format.
    pub authorized_keys: Vec<String>,
    /// How long checking a password takes.
    pub delay: Duration,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            username: USERNAME.into(),
            password: PASSWORD.into(),
            methods: vec![Method::PublicKey, Method::Password, Method::KeyboardInteractive],
            challenges: vec![vec!["Password: ".into()]],
            authorized_keys: Vec::new(),
            delay: Duration::ZERO,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Password,
    KeyboardInteractive,
    PublicKey,
}

/// What `enable` does. After a wrong secret the device asks again.
#[derive(Debug, Clone)]
pub struct Enable {
    /// One to a line. The last asks for the secret.
    pub question: String,
    pub secret: String,
    pub prompt: String,
}

#[derive(Debug, Clone)]
pub struct Pager {
    pub lines: usize,
    pub marker: String,
    /// What follows the key.
    pub erase: String,
    /// Stays on although the setup commands were accepted.
    pub stuck: bool,
}

impl Pager {
    /// A `--More--` that cannot be turned off, erased with backspaces.
    pub fn every(lines: usize) -> Self {
        let back = "\x08".repeat(10);
        Self { lines, marker: " --More-- ".into(), erase: format!("{back}          {back}"), stuck: true }
    }
}

/// How a device shows a command as it is typed. Setup commands are typed first, and get the same treatment, but for
/// the faults, which wait for a command that starts with `show`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Echo {
    Plain,
    /// No echo at all.
    Silent,
    /// Sends `with` after every `columns` characters.
    Wrapped {
        columns: usize,
        with: &'static str,
    },
    /// Shows only the last so many characters, after a `$`.
    Scrolled(usize),
    /// Draws the prompt and the line again for each character.
    Repainted,
    /// A fault: waits before each command's echo.
    Delayed(Duration),
    /// A fault: prints this in the middle of each command.
    Interrupted(String),
    /// A fault: loses the character at this index.
    Loses(usize),
}

/// How output is cut into SSH packets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Whole,
    Every(usize),
    /// Pieces of 1 to 40 bytes, from this seed.
    Random(u64),
}

/// The only algorithms on offer, by their SSH names. An empty list keeps the usual ones.
#[derive(Debug, Clone, Default)]
pub struct Algorithms {
    pub key_exchange: Vec<&'static str>,
    pub ciphers: Vec<&'static str>,
    pub macs: Vec<&'static str>,
}
