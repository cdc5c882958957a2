//! The site's pinned host keys, in a file that OpenSSH reads too.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::lock::locked;
use crate::ssh::HostKey;
use crate::ssh::known_hosts::{self, KnownHosts};

pub(crate) struct Pins {
    path: PathBuf,
    /// The file as it was at that time and length. People may edit it while an owner runs.
    loaded: Mutex<Option<((SystemTime, u64), KnownHosts)>>,
}

pub(crate) struct Pin {
    pub host: String,
    pub port: u16,
    pub key: HostKey,
}

impl Pins {
    pub fn of(site: &Path) -> Self {
        Self { path: site.join("state/known_hosts"), loaded: Mutex::default() }
    }

    pub fn keys_for(&self, host: &str, port: u16) -> Result<Vec<HostKey>, String> {
        let mut loaded = locked(&self.loaded);
        let mut read = || -> io::Result<_> {
            let file = fs::metadata(&self.path)?;
            let version = (file.modified()?, file.len());
            if loaded.as_ref().is_none_or(|(known, _)| *known != version) {
                *loaded = Some((version, KnownHosts::parse(&linesman_site::text::read(&self.path)?)));
            }
            Ok(loaded.iter().flat_map(|(_, known)| known.keys_for(host, port)).collect())
        };
        match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            keys => keys.map_err(|error| format!("{} cannot be read: {error}", self.path.display())),
        }
    }

    /// With `replace`, each host's other keys are dropped. Fails if one would live on in a line shared with others.
    pub fn add(&self, pins: &[Pin], replace: bool) -> Result<(), String> {
        let mut loaded = locked(&self.loaded);
        let failed = |error: io::Error| format!("{} cannot be written: {error}", self.path.display());
        let old = match linesman_site::text::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(failed)?,
        };
        let replaced: Vec<_> =
            pins.iter().filter(|_| replace).map(|pin| known_hosts::name(&pin.host, pin.port)).collect();
        let is_replaced =
            |line: &str| line.split_whitespace().next().is_some_and(|name| replaced.iter().any(|it| it == name));
        let mut text: String = old.lines().filter(|line| !is_replaced(line)).flat_map(|line| [line, "\n"]).collect();
        let kept = KnownHosts::parse(&text);
        for Pin { host, port, key } in pins {
            let others = kept.keys_for(host, *port);
            if replace && others.iter().any(|other| other != key) {
                let file = self.path.display();
                return Err(format!(
                    "an old key of {host} is on a hashed or shared line of {file}; remove that line first"
                ));
            }
            if !others.contains(key) {
                text += &(known_hosts::line(host, *port, key) + "\n");
            }
        }
        *loaded = None;
        let draft = self.path.with_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &self.path)
        };
        write().map_err(failed)
    }
}
