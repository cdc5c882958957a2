//! `[consoles.NAME]`: servers whose serial lines lead to devices.

use linesman_core::Way;
use serde::Deserialize;

use super::{Config, Mistake, unknown_name};
use crate::inventory::address::{self, SSH_PORT};

const LINE: &str = "{line}";

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConsoleServer {
    pub host: String,
    #[serde(default)]
    pub protocol: ConsoleProtocol,
    /// For the server itself, by SSH. Always named, so that the devices' password never goes to it by default.
    pub credential: Option<String>,
    /// Added to the user's name, for a server that chooses the line by that. Without it, a line is a TCP port.
    pub username_suffix: Option<String>,
    /// Only with `username_suffix`.
    pub port: Option<u16>,
    #[serde(default = "usual_baud")]
    pub baud: u32,
    pub jump: Option<String>,
    #[serde(default)]
    pub old_algorithms: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConsoleProtocol {
    #[default]
    Ssh,
    Telnet,
}

fn usual_baud() -> u32 {
    9600
}

impl ConsoleServer {
    pub fn is_in_clear(&self) -> bool {
        self.protocol == ConsoleProtocol::Telnet
    }

    /// The TCP port that leads to a line. It is there for every line of a checked inventory.
    pub fn port_of(&self, line: &str) -> Option<u16> {
        match self.username_suffix {
            Some(_) => Some(self.port.unwrap_or(SSH_PORT)),
            None => line.parse().ok().filter(|port| *port != 0),
        }
    }

    pub fn suffix_for(&self, line: &str) -> String {
        self.username_suffix.as_deref().unwrap_or_default().replace(LINE, line)
    }
}

impl Config {
    /// Whether what is typed on this way crosses the network in clear.
    pub fn is_in_clear(&self, way: &Way) -> bool {
        match way {
            Way::Console { server, .. } => self.consoles[server].is_in_clear(),
            other => !other.is_ssh(),
        }
    }
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, server) in &mut config.consoles {
        let wrong = |key: &str, message: &str| Mistake::new(&["consoles", name, key], message);
        (server.host, server.port) = address::parse(&server.host, server.port).map_err(|why| wrong("host", &why))?;
        let has_suffix = server.username_suffix.is_some();
        return Err(match (&server.credential, &server.jump) {
            _ if name.contains([':', ' ', '=', ',']) => {
                wrong("host", "a server's name has no colon, space, = or comma")
            }
            (Some(_), _) if server.is_in_clear() => wrong(
                "credential",
                "a server that is reached by Telnet must lead straight to the line; the device's own login is its \
                 group's `telnet_credential`",
            ),
            (None, _) if !server.is_in_clear() => {
                wrong("credential", "name the credential of the console server itself")
            }
            (Some(named), _) if !config.credentials.contains_key(named) => {
                wrong("credential", &unknown_name("credential", named, config.credentials.keys()))
            }
            (_, Some(jump)) if !config.jumps.contains_key(jump) => {
                wrong("jump", &unknown_name("jump host", jump, config.jumps.keys()))
            }
            _ if has_suffix && (server.is_in_clear() || server.suffix_for("") == server.suffix_for("1")) => {
                wrong("username_suffix", r#"it is for SSH, and must hold {line}, as in ":port{line}""#)
            }
            _ if server.port.is_some() && !has_suffix => {
                wrong("port", "without `username_suffix`, each line is a TCP port, which the inventory gives")
            }
            _ if server.baud < 1200 => wrong("baud", "must be at least 1200"),
            _ => continue,
        });
    }
    Ok(())
}
