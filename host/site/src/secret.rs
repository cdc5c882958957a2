//! Where a secret is kept. site.toml holds only the way to it.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use crate::text;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, PartialEq, Eq)]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    /// A credential that systemd gives the service, by its name.
    Systemd(String),
    /// A program and its arguments, run with no shell in the site's folder. The secret is what it prints.
    Command {
        words: Vec<String>,
        dir: PathBuf,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{source_name} {problem}")]
pub struct SecretError {
    source_name: String,
    problem: String,
}

impl SecretSource {
    /// Reads the secret afresh, without its last line end. This blocks, for a command up to a minute.
    pub fn read(&self) -> Result<SecretString, SecretError> {
        let fail = |problem: String| SecretError { source_name: self.to_string(), problem };
        let secret = Zeroizing::new(match self {
            Self::Env(name) => std::env::var(name).map_err(|error| match error {
                std::env::VarError::NotPresent => fail("is not set; export it before starting Linesman".into()),
                std::env::VarError::NotUnicode(_) => fail("is not UTF-8 text".into()),
            })?,
            Self::File(path) => {
                let bytes = std::fs::File::open(path).and_then(read_capped);
                text::decode(&bytes.map_err(|error| fail(format!("cannot be read: {error}")))?)
            }
            Self::Systemd(name) => {
                let absent = || fail("is given only to a service with LoadCredential= or ImportCredential=".into());
                let folder = std::env::var_os("CREDENTIALS_DIRECTORY").ok_or_else(absent)?;
                return Self::File(Path::new(&folder).join(name)).read();
            }
            Self::Command { words, dir } => text::decode(&run(words, dir, COMMAND_TIMEOUT).map_err(fail)?),
        });
        match secret.trim_end_matches(['\r', '\n']) {
            "" => Err(fail("gives an empty secret".into())),
            secret => Ok(secret.into()),
        }
    }

    /// Like [`Self::read`], for a password. A password manager may print notes after it, and sending those would
    /// count as a failed login.
    pub fn read_line(&self) -> Result<SecretString, SecretError> {
        let secret = self.read()?;
        if secret.expose_secret().contains('\n') {
            let problem = "gives several lines; make it give the password alone".into();
            return Err(SecretError { source_name: self.to_string(), problem });
        }
        Ok(secret)
    }

    pub(crate) fn anchor(&mut self, site_dir: &Path) {
        match self {
            Self::Env(_) | Self::Systemd(_) => {}
            Self::File(path) => *path = crate::config::anchored(path, site_dir),
            Self::Command { dir, .. } => *dir = site_dir.to_owned(),
        }
    }
}

fn read_capped(source: impl Read) -> std::io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::new());
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(std::io::Error::other("it is over 1 MiB"));
    }
    Ok(bytes)
}

/// The command's error output is dropped, since a failing vault client may print the secret there.
fn run(words: &[String], dir: &Path, timeout: Duration) -> Result<Zeroizing<Vec<u8>>, String> {
    let (program, arguments) = words.split_first().ok_or("is empty")?;
    let program = if program.contains('/') { crate::config::anchored(Path::new(program), dir) } else { program.into() };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| format!("cannot be started: {error}"))?;
    let deadline = Instant::now() + timeout;
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        std::thread::spawn(move || sender.send(read_capped(stdout)));
    }
    let output = receiver.recv_timeout(timeout);
    while Instant::now() < deadline {
        match (child.try_wait(), &output) {
            (Ok(Some(status)), Ok(Ok(bytes))) if status.success() => return Ok(bytes.clone()),
            (Ok(Some(status)), _) => return Err(format!("failed ({status}); run it yourself to see why")),
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    let _ = child.kill();
    let _ = child.wait();
    Err(format!("did not finish within {}; it must not ask for input", humantime::format_duration(timeout)))
}

/// Names the source. A command's arguments are left out, as they may hold a token.
impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::Systemd(name) => write!(f, "the systemd credential {name}"),
            Self::Command { words, .. } => write!(f, "the command {}", words.first().map_or("", String::as_str)),
        }
    }
}

impl fmt::Debug for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'de> Deserialize<'de> for SecretSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(SourceVisitor)
    }
}

struct SourceVisitor;

const FORMS: &str =
    r#"one of { env = "NAME" }, { file = "PATH" }, { systemd = "NAME" } or { command = ["program", "argument"] }"#;

impl<'de> Visitor<'de> for SourceVisitor {
    type Value = SecretSource;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FORMS}; a secret itself is never written in site.toml")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<SecretSource, A::Error> {
        let wrong = |what: &str| Err(de::Error::custom(what));
        let source = match map.next_key::<String>()?.as_deref() {
            Some("env") => SecretSource::Env(map.next_value()?),
            Some("file") => SecretSource::File(map.next_value()?),
            Some("systemd") => SecretSource::Systemd(map.next_value()?),
            Some("command") => SecretSource::Command { words: map.next_value()?, dir: ".".into() },
            _ => return wrong(&format!("write {FORMS}")),
        };
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match &source {
            _ if map.next_key::<String>()?.is_some() => wrong(&format!("write only {FORMS}")),
            SecretSource::Env(name) if !is_variable(name) => {
                wrong("env takes the name of a variable, such as NOC_PASSWORD, with no $ and not its value")
            }
            SecretSource::Command { words, .. } if words.is_empty() => wrong("the command is empty; name a program"),
            _ => Ok(source),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Vec<String> {
        ["sh", "-c", script].map(String::from).to_vec()
    }

    #[test]
    fn a_file_loses_its_mark_and_line_end_but_not_its_spaces() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("secret"), "\u{feff} pass word \r\n").unwrap();
        let from_file = SecretSource::File(dir.path().join("secret"));
        let from_command = SecretSource::Command { words: shell("cat secret"), dir: dir.path().into() };
        assert_eq!(from_file.read().unwrap().expose_secret(), " pass word ");
        assert_eq!(from_command.read().unwrap().expose_secret(), " pass word ");
    }

    #[test]
    fn a_failing_command_leaks_neither_output_nor_arguments() {
        let source = SecretSource::Command { words: shell("echo hunter2; echo hunter2 >&2; exit 3"), dir: ".".into() };
        let error = source.read().unwrap_err().to_string();
        assert_eq!(error, "the command sh failed (exit status: 3); run it yourself to see why");
        assert!(!format!("{source:?}").contains("hunter2"));
    }

    #[test]
    fn a_password_followed_by_notes_is_not_a_password() {
        let source = SecretSource::Command { words: shell("echo hunter2; echo user: noc"), dir: ".".into() };
        assert!(source.read_line().unwrap_err().to_string().starts_with("the command sh gives several lines"));
    }

    #[test]
    fn a_command_that_hangs_is_ended() {
        let error = run(&shell("exec sleep 600"), Path::new("."), Duration::from_millis(50)).unwrap_err();
        assert!(error.starts_with("did not finish within 50ms"), "{error}");
    }

    #[test]
    fn an_unset_variable_and_an_empty_file_are_errors() {
        let error = SecretSource::Env("LINESMAN_TEST_UNSET".into()).read().unwrap_err().to_string();
        assert!(error.starts_with("the environment variable LINESMAN_TEST_UNSET is not set"), "{error}");
        assert!(SecretSource::File("/dev/null".into()).read().unwrap_err().to_string().contains("empty"));
    }
}
