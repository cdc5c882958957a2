//! OpenSSH's known_hosts format.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use wildmatch::WildMatch;

use super::HostKey;

/// A known_hosts file, with plain, wildcard and hashed names.
#[derive(Debug, Clone, Default)]
pub struct KnownHosts {
    plain: HashMap<String, Vec<HostKey>>,
    others: Vec<(Names, HostKey)>,
    revoked: Vec<HostKey>,
    /// The lines that were not used: each one's number, and why.
    pub skipped: Vec<(usize, String)>,
}

#[derive(Debug, Clone)]
enum Names {
    Hashed { salt: hmac::Key, hash: Vec<u8> },
    Patterns { allowed: Vec<WildMatch>, negated: Vec<WildMatch> },
}

/// How the format names a host: `host`, or `[host]:port` off the usual port.
pub fn name(host: &str, port: u16) -> String {
    let host = host.to_ascii_lowercase();
    if port == 22 { host } else { format!("[{host}]:{port}") }
}

/// The line that pins a key, without its line end.
pub fn line(host: &str, port: u16, key: &HostKey) -> String {
    format!("{} {key}", name(host, port))
}

impl KnownHosts {
    pub fn parse(text: &str) -> Self {
        let mut known = Self::default();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if !line.is_empty()
                && !line.starts_with('#')
                && let Err(why) = known.add(line)
            {
                known.skipped.push((index + 1, why));
            }
        }
        known
    }

    /// The keys listed for a host, less any that the file revokes.
    pub fn keys_for(&self, host: &str, port: u16) -> Vec<HostKey> {
        let name = name(host, port);
        let others = self.others.iter().filter(|(names, _)| names.include(&name)).map(|(_, key)| key);
        let mut keys = Vec::new();
        for key in self.plain.get(&name).into_iter().flatten().chain(others) {
            if !keys.contains(key) && !self.revoked.contains(key) {
                keys.push(key.clone());
            }
        }
        keys
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let mut fields = line.split_whitespace().peekable();
        let marker = fields.next_if(|field| field.starts_with('@'));
        let (Some(names), Some(kind), Some(data)) = (fields.next(), fields.next(), fields.next()) else {
            return Err("it lacks a host, a key type or a key".into());
        };
        let key = format!("{kind} {data}").parse::<HostKey>().map_err(|error| error.to_string())?;
        match marker {
            Some("@revoked") => self.revoked.push(key),
            Some("@cert-authority") => return Err("Linesman pins host keys, not certificate authorities".into()),
            Some(_) => return Err("its marker is unknown".into()),
            None if names.contains(['|', '*', '?', '!']) => {
                self.others.push((Names::parse(names).ok_or("its hashed name is damaged")?, key));
            }
            None => {
                for name in names.split(',') {
                    self.plain.entry(name.to_ascii_lowercase()).or_default().push(key.clone());
                }
            }
        }
        Ok(())
    }
}

impl Names {
    fn parse(field: &str) -> Option<Self> {
        if field.starts_with('|') {
            let (salt, hash) = field.strip_prefix("|1|")?.split_once('|')?;
            let salt = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &STANDARD.decode(salt).ok()?);
            return Some(Self::Hashed { salt, hash: STANDARD.decode(hash).ok()? });
        }
        let field = field.to_ascii_lowercase();
        let allowed = field.split(',').filter(|name| !name.starts_with('!')).map(WildMatch::new).collect();
        let negated = field.split(',').filter_map(|name| name.strip_prefix('!')).map(WildMatch::new).collect();
        Some(Self::Patterns { allowed, negated })
    }

    fn include(&self, name: &str) -> bool {
        match self {
            Self::Hashed { salt, hash } => hmac::verify(salt, name.as_bytes(), hash).is_ok(),
            Self::Patterns { allowed, negated } => {
                allowed.iter().any(|it| it.matches(name)) && !negated.iter().any(|it| it.matches(name))
            }
        }
    }
}
