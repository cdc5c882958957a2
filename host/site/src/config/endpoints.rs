//! Everything that a site's configuration lets Linesman dial or listen on.

use std::net::SocketAddr;

use linesman_core::{Device, Way};
use secrecy::ExposeSecret;
use serde::Serialize;
use url::Url;

use super::{ChannelKind, ChannelUrl, SignIn, Sources, fleet};
use crate::{SecretError, SecretSource, Site};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Endpoint {
    pub reach: Reach,
    pub purpose: String,
    /// `tcp` or `udp`. Empty for a program.
    pub protocol: &'static str,
    /// For a program, its name.
    pub host: String,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    Dial,
    Listen,
    /// Linesman starts it, and cannot know what it dials.
    Run,
}

impl Endpoint {
    pub fn dial(purpose: impl Into<String>, host: &str, port: u16) -> Self {
        let host = host.trim_matches(['[', ']']).to_owned();
        Self { reach: Reach::Dial, purpose: purpose.into(), protocol: "tcp", host, port: Some(port) }
    }

    #[must_use]
    pub fn by_udp(self) -> Self {
        Self { protocol: "udp", ..self }
    }

    fn of_url(purpose: impl Into<String>, url: &Url) -> Self {
        let endpoint =
            Self::dial(purpose, url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
        if url.scheme() == "udp" { endpoint.by_udp() } else { endpoint }
    }

    fn listen(purpose: &str, address: SocketAddr) -> Self {
        Self { reach: Reach::Listen, ..Self::dial(purpose, &address.ip().to_string(), address.port()) }
    }

    fn run(purpose: String, words: &[String]) -> Option<Self> {
        Some(Self { reach: Reach::Run, purpose, protocol: "", host: words.first()?.clone(), port: None })
    }
}

impl Site {
    /// Where there is a proxy or a jump host, only that is dialled. It reads the channels' URLs that are secrets.
    pub fn endpoints(&self) -> Result<Vec<Endpoint>, SecretError> {
        let (config, sources, mut all) = (&self.config, &self.config.sources, Vec::new());
        let dialled = self.inventory.devices().iter().filter(|device| device.capture().is_none());
        for device in dialled {
            let settings = self.settings_for(device);
            let allowed = device.ways_in().into_iter().filter(|way| self.credential_on(way, &settings).is_ok());
            all.extend(allowed.filter_map(|way| self.endpoint_of(device, &way, settings.jump.is_some())));
            let agent = sources.snmp.iter().rfind(|it| settings.jump.is_none() && Sources::holds(&it.devices, device));
            all.extend(
                agent.map(|it| Endpoint::dial(format!("SNMP {}", device.name), &device.host, it.port.get()).by_udp()),
            );
        }
        let first_hops = config.jumps.iter().filter(|(_, jump)| jump.via.is_none());
        all.extend(first_hops.map(|(name, jump)| Endpoint::dial(format!("jump host {name}"), &jump.host, jump.port)));
        let models = config.all_models().filter(|(_, model)| config.model_policy.allow_remote || !model.is_remote());
        all.extend(
            models.map(|(name, it)| Endpoint::of_url(format!("model {name}"), it.proxy.as_ref().unwrap_or(&it.url))),
        );
        all.extend(sources.prometheus.iter().map(|it| Endpoint::of_url("Prometheus", &it.url)));
        all.extend(sources.netbox.iter().map(|it| Endpoint::of_url("NetBox", &it.url)));
        for (name, server) in &sources.mcp {
            all.extend(server.url.iter().map(|url| Endpoint::of_url(format!("MCP server {name}"), url)));
            all.extend(Endpoint::run(format!("MCP server {name}"), &server.command));
        }
        for (name, channel) in &config.channels {
            let purpose = format!("channel {name}");
            all.extend(match (&channel.proxy, &channel.url) {
                _ if channel.kind == ChannelKind::Email => {
                    channel.host.as_ref().map(|host| Endpoint::dial(purpose, host, channel.port.unwrap_or_default()))
                }
                (Some(url), _) | (_, Some(ChannelUrl::Plain(url))) => Some(Endpoint::of_url(purpose, url)),
                (_, Some(ChannelUrl::Secret(source))) => {
                    source.read_line()?.expose_secret().trim().parse().ok().map(|url| Endpoint::of_url(purpose, &url))
                }
                (None, None) => None,
            });
        }
        all.extend(config.evidence.checkpoint_syslog.iter().map(|url| Endpoint::of_url("checkpoints", url)));
        let SignIn { ldap, oidc, .. } = &config.sign_in;
        all.extend(ldap.iter().flat_map(|it| &it.servers).map(|url| Endpoint::of_url("LDAP", url)));
        all.extend(oidc.iter().map(|it| Endpoint::of_url("OIDC", it.proxy.as_ref().unwrap_or(&it.issuer))));
        all.extend(fleet::endpoints(config));
        all.push(Endpoint::listen("the service", config.service.listen));
        if let Some(syslog) = &sources.syslog {
            all.extend(syslog.udp.map(|address| Endpoint::listen("syslog", address).by_udp()));
            all.extend(syslog.tcp.into_iter().chain(syslog.tls).map(|address| Endpoint::listen("syslog", address)));
        }
        let traps = sources.traps.iter().flat_map(|it| &it.udp).map(|address| Endpoint::listen("SNMP traps", *address));
        let flows =
            sources.flows.iter().flat_map(|it| &it.udp).map(|address| Endpoint::listen("flow records", *address));
        all.extend(traps.chain(flows).map(Endpoint::by_udp));
        all.extend(self.secrets().into_iter().filter_map(|source| match source {
            SecretSource::Command { words, .. } => Endpoint::run("a secret".to_owned(), words),
            _ => None,
        }));
        all.sort();
        all.dedup();
        Ok(all)
    }

    fn endpoint_of(&self, device: &Device, way: &Way, is_behind_jump: bool) -> Option<Endpoint> {
        let how = if self.config.is_in_clear(way) { ", by Telnet, in clear" } else { "" };
        match way {
            Way::Ssh { host, port } | Way::Telnet { host, port } => {
                (!is_behind_jump).then(|| Endpoint::dial(format!("device {}{how}", device.name), host, *port))
            }
            Way::Console { server, line, .. } => {
                let server = Some(&self.config.consoles[server]).filter(|server| server.jump.is_none())?;
                Some(Endpoint::dial(format!("console of {}{how}", device.name), &server.host, server.port_of(line)?))
            }
        }
    }

    fn secrets(&self) -> Vec<&SecretSource> {
        let (config, sources) = (&self.config, &self.config.sources);
        let credentials =
            config.credentials.values().flat_map(|it| [&it.password, &it.enable, &it.key, &it.passphrase]);
        let of_traps = sources.traps.iter().flat_map(|traps| &traps.accounts);
        let optional = credentials
            .chain(config.all_models().flat_map(|(_, it)| [&it.api_key, &it.proxy_password]))
            .chain(config.channels.values().flat_map(|it| [&it.token, &it.signing_key, &it.password]))
            .chain(sources.prometheus.iter().flat_map(|it| [&it.token, &it.password]))
            .chain(sources.snmp.iter().flat_map(|it| [&it.community, &it.auth_password, &it.privacy_password]))
            .chain(of_traps.flat_map(|it| [&it.community, &it.auth_password, &it.privacy_password]))
            .chain(config.sign_in.oidc.iter().map(|it| &it.client_secret))
            .chain(sources.mcp.values().map(|it| &it.token));
        let urls = config.channels.values().filter_map(|channel| match &channel.url {
            Some(ChannelUrl::Secret(source)) => Some(source),
            _ => None,
        });
        let others =
            sources.netbox.iter().map(|it| &it.token).chain(sources.mcp.values().flat_map(|it| it.env.values()));
        let of_templates = config.channels.values().flat_map(|it| it.secrets.values());
        let of_directory = config.sign_in.ldap.iter().map(|it| &it.bind_password);
        optional.flatten().chain(urls).chain(others).chain(of_templates).chain(of_directory).collect()
    }
}
