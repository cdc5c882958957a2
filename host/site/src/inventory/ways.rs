//! The `ways` column: how a device is reached, in order.

use linesman_core::{Device, Way};

use super::address::{self, SSH_PORT, TELNET_PORT};
use crate::config::{Config, OWN_ACCOUNT, unknown_name};

/// How the `host` of a device begins that has only Telnet.
pub(crate) const TELNET_SCHEME: &str = "telnet://";
const MOST_WAYS: usize = 4;
const FORMS: &str = "a way is ssh, telnet, ssh://HOST:PORT, telnet://HOST:PORT or console:SERVER:LINE";

/// The row with its ways. Its port is for SSH, or for Telnet if that is the only way to its host.
pub(super) fn with_ways(mut device: Device, cell: &str, config: &Config) -> Result<Device, String> {
    let words = super::split_tags(cell);
    let has = |wanted: &str| words.iter().any(|word| word.eq_ignore_ascii_case(wanted));
    if has("telnet") && !has("ssh") && device.port == SSH_PORT {
        device.port = TELNET_PORT;
    }
    for word in &words {
        let way =
            match word.split_once(':').map_or((word.to_lowercase(), None), |(by, to)| (by.to_lowercase(), Some(to))) {
                (by, None) if by == "ssh" => device.own_ssh(),
                (by, None) if by == "telnet" => {
                    Way::Telnet { host: device.host.clone(), port: if has("ssh") { TELNET_PORT } else { device.port } }
                }
                (by, Some(to)) if by == "console" => console(to, config)?,
                (by, Some(to)) if by == "ssh" || by == "telnet" => {
                    let (host, port) = address::parse(to.strip_prefix("//").ok_or(FORMS)?.trim_end_matches('/'), None)?;
                    match by == "ssh" {
                        true => Way::Ssh { host, port: port.unwrap_or(SSH_PORT) },
                        false => Way::Telnet { host, port: port.unwrap_or(TELNET_PORT) },
                    }
                }
                _ => return Err(FORMS.to_owned()),
            };
        if device.ways.contains(&way) || device.ways.len() == MOST_WAYS {
            return Err(format!("a device has up to {MOST_WAYS} ways, and each of them once"));
        }
        device.ways.push(way);
    }
    if device.ways == [device.own_ssh()] {
        device.ways.clear();
    }
    if device.capture().is_some() && !device.ways.is_empty() {
        return Err("a capture is never dialled; empty its `ways`".to_owned());
    }

    match device.credential.as_ref().filter(|name| config.uses_by_telnet(name)) {
        Some(name) if !device.ways_in().iter().all(|way| config.is_in_clear(way)) => Err(format!(
            "{name:?} is a group's `telnet_credential`, and this device would use it by SSH; {OWN_ACCOUNT}"
        )),
        _ => Ok(device),
    }
}

/// `SERVER:LINE`, perhaps with `=HOSTNAME` after it.
fn console(text: &str, config: &Config) -> Result<Way, String> {
    let (text, hostname) = text.split_once('=').map_or((text, None), |(text, name)| (text, Some(name.to_owned())));
    let (typed, line) = text.split_once(':').ok_or(FORMS)?;
    let found = config.consoles.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed));
    let (server, settings) = found.ok_or_else(|| unknown_name("console server", typed, config.consoles.keys()))?;
    let is_plain = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if !is_plain(line) || !hostname.as_deref().is_none_or(is_plain) {
        return Err("a console's line and host name have only letters, digits and - _ . /".to_owned());
    }
    settings
        .port_of(line)
        .ok_or_else(|| format!("a line of {server} is a TCP port, since it has no `username_suffix`"))?;
    Ok(Way::Console { server: server.clone(), line: line.to_owned(), hostname })
}
