//! Fetching host keys, and pinning the ones that the operator accepts.

use std::collections::HashSet;
use std::sync::Arc;

use futures::stream::{BoxStream, FuturesUnordered, StreamExt};
use linesman_core::{Device, Halt, Outcome, Redacted, Request, Way};
use linesman_store::{Entry, Header, RecordKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reader;
use crate::failure::{Failure, Stage};
use crate::limits::spend;
use crate::pins::Pin;
use crate::reader::log_failed;
use crate::ssh::known_hosts::{self, KnownHosts};
use crate::ssh::{Endpoint, HostKey, scan_host_key};

/// A host by its name in the site's files. No call takes an address.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    Device(String),
    Jump(String),
    /// A device's name and one of its further ways, with a space between.
    Way(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sighting {
    #[serde(flatten)]
    pub host: Host,
    pub address: String,
    pub status: KeyStatus,
    pub keys: Vec<SeenKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SeenKey {
    /// As `ssh-ed25519 AAAA...`.
    pub key: String,
    pub fingerprint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeyStatus {
    /// The host has no pin yet.
    New,
    Pinned,
    /// The host has pins, and this key is none of them.
    Changed,
    /// Its jump host must be pinned first.
    Waiting,
    Failed,
}

impl Reader {
    /// The keys of the devices and of their jump hosts: from `known_hosts` if given, and otherwise from the hosts.
    pub async fn sight_keys(
        self,
        devices: &[&Device],
        skip_pinned: bool,
        known_hosts: Option<&str>,
        request: &Request,
    ) -> Result<BoxStream<'static, Sighting>, Halt> {
        let site = &self.shared.site;
        let (mut hosts, mut seen) = (Vec::new(), HashSet::new());
        for device in devices.iter().filter(|device| device.capture().is_none()) {
            let target = self.shared.target(&device.name)?;
            for way in target.ways.iter().filter(|way| !site.config.is_in_clear(way)) {
                let jump = match way {
                    Way::Console { server, .. } => &site.config.consoles[server].jump,
                    _ => &target.settings.jump,
                };
                let jumps = jump.iter().flat_map(|last| site.config.jump_chain(last));
                let jumps = jumps.map(|(name, _)| Host::Jump(name.to_owned()));
                let host = match *way == device.own_ssh() {
                    true => Host::Device(device.name.clone()),
                    false => Host::Way(format!("{} {way}", site.inventory.login_of(device).name)),
                };
                hosts.extend(jumps.chain([host]).filter(|host| seen.insert(host.clone())));
            }
        }
        if known_hosts.is_none() {
            let dialled = hosts.iter().filter(|host| !skip_pinned || !self.is_pinned(host));
            let plan = dialled.map(|host| format!("To {host}, a key exchange and no login\n")).collect();
            self.announce(None, plan, request).await?;
        }
        let known_hosts = Arc::new(known_hosts.map(KnownHosts::parse));
        let sight = |host| {
            let (reader, known_hosts) = (self.clone(), known_hosts.clone());
            async move { reader.sight(host, skip_pinned, (*known_hosts).as_ref()).await }
        };
        Ok(hosts.into_iter().map(sight).collect::<FuturesUnordered<_>>().boxed())
    }

    /// The outer error is the log's, the inner one says what else went wrong. Nothing is pinned unrecorded.
    pub async fn pin_keys(
        &self,
        keys: &[(Host, String)],
        replace: bool,
        request: &Request,
    ) -> Result<Result<(), String>, Halt> {
        let (mut pins, mut account) = (Vec::new(), String::new());
        for (host, key) in keys {
            let (Endpoint { host: address, port, .. }, key) = match (self.way_to(host), key.parse::<HostKey>()) {
                (Ok((endpoint, _)), Ok(key)) => (endpoint, key),
                (Err(failure), _) => return Ok(Err(failure.detail)),
                (_, Err(error)) => return Ok(Err(error.to_string())),
            };
            let how = if replace { "in place of any other" } else { "beside any other" };
            account +=
                &format!("Pin {} for {host} at {}, {how}\n", key.fingerprint(), known_hosts::name(&address, port));
            pins.push(Pin { host: address, port, key });
        }
        let event = Entry::of_text(Header::now(RecordKind::Event, "host", request), Redacted::composed(account));
        self.shared.store.append_one(event).await.map_err(log_failed)?;
        Ok(self.shared.pins.add(&pins, replace))
    }

    pub fn is_pinned(&self, host: &Host) -> bool {
        self.way_to(host).is_ok_and(|(endpoint, _)| !endpoint.pins.is_empty())
    }

    async fn sight(&self, host: Host, skip_pinned: bool, known_hosts: Option<&KnownHosts>) -> Sighting {
        let mut sighting =
            Sighting { host, address: String::new(), status: KeyStatus::Failed, keys: Vec::new(), detail: None };
        let (endpoint, jump) = match self.way_to(&sighting.host) {
            Ok(way) => way,
            Err(failure) => return Sighting { detail: Some(failure.detail), ..sighting },
        };
        sighting.address = known_hosts::name(&endpoint.host, endpoint.port);
        let chain = jump.as_ref().map(|last| self.shared.site.config.jump_chain(last)).unwrap_or_default();
        let keys = match known_hosts {
            _ if skip_pinned && !endpoint.pins.is_empty() => Ok(endpoint.pins.clone()),
            Some(known) => Some(known.keys_for(&endpoint.host, endpoint.port))
                .filter(|keys| !keys.is_empty())
                .ok_or_else(|| "the file has no key for it".to_owned()),
            None if chain.iter().any(|(name, _)| !self.is_pinned(&Host::Jump((*name).to_owned()))) => {
                let detail = Some("its jump host is not pinned".to_owned());
                return Sighting { status: KeyStatus::Waiting, detail, ..sighting };
            }
            None => match Box::pin(self.scan(&sighting.host, &endpoint, jump.as_deref())).await {
                Ok(key) => Ok(vec![key]),
                Err(failure) => Err(failure.detail),
            },
        };
        let keys = match keys {
            Ok(keys) => keys,
            Err(why) => return Sighting { detail: Some(why), ..sighting },
        };
        let status = match keys.iter().any(|key| endpoint.pins.contains(key)) {
            true => KeyStatus::Pinned,
            false if endpoint.pins.is_empty() => KeyStatus::New,
            false => KeyStatus::Changed,
        };
        let keys = keys.iter().map(|key| SeenKey { key: key.to_string(), fingerprint: key.fingerprint() }).collect();
        Sighting { status, keys, ..sighting }
    }

    /// A key exchange takes a line on the device, so it counts as a connection and a login.
    async fn scan(&self, host: &Host, endpoint: &Endpoint, jump: Option<&str>) -> Result<HostKey, Failure> {
        let traffic = self.shared.traffic().map_err(|why| Failure::new(Outcome::Refused, why))?;
        let target = if let Host::Device(name) = host { self.shared.target(name).ok() } else { None };
        let of_site = self.shared.limits.of_site();
        let limits = target.as_ref().map_or(&of_site, |target| &target.limits);
        let scan = async {
            let _room = limits.connection(self.flow).await;
            let via = self.through(jump).await?;
            let (_, passes) = limits.login(self.flow).await;
            let key =
                spend(passes, std::pin::pin!(scan_host_key(endpoint, via.as_ref().map(|hop| &hop.connection)))).await;
            key.map_err(|error| Failure::of_opening(&error, Stage::Reach, ""))
        };
        traffic.run_until_cancelled(scan).await.unwrap_or_else(|| Err(Failure::cancelled(&self.shared)))
    }

    /// The host's endpoint, and the jump host that reaches it.
    fn way_to(&self, host: &Host) -> Result<(Endpoint, Option<String>), Failure> {
        let unknown = || Failure::new(Outcome::Refused, format!("the site has no {host}"));
        match host {
            Host::Device(name) => {
                let target = self.shared.target(name).map_err(|_| unknown())?;
                self.shared.endpoint_of_way(&target, &target.device.own_ssh())
            }
            Host::Way(text) => {
                let (name, written) = text.rsplit_once(' ').ok_or_else(unknown)?;
                let target = self.shared.target(name).map_err(|_| unknown())?;
                let way = target.ways.iter().find(|way| way.to_string() == written).ok_or_else(unknown)?;
                self.shared.endpoint_of_way(&target, way)
            }
            Host::Jump(name) => {
                let jump = self.shared.site.config.jumps.get(name).ok_or_else(unknown)?;
                Ok((self.endpoint_of_jump(jump)?, jump.via.clone()))
            }
        }
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Device(name) | Self::Way(name) => f.write_str(name),
            Self::Jump(name) => write!(f, "jump host {name}"),
        }
    }
}
