//! Opening a session by the first of a device's ways that reaches it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::description::terminal::SessionMode;
use linesman_core::text::one_line;
use linesman_core::{Outcome, Way};
use linesman_site::DoubleName;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::carrier::Carrier;
use crate::dial::Dial;
use crate::exchange::Exchange;
use crate::failure::{Failure, Stage};
use crate::pool::{Open, SETTLE};
use crate::session::Session;
use crate::shared::Target;
use crate::ssh::{Connection, Endpoint};
use crate::telnet::Telnet;
use crate::terminal::Line;
use crate::{Reader, contexts};

/// The pause before each retry of a connection, which jitter moves by up to half either way.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];

impl Exchange<'_> {
    pub(crate) async fn open_any(&self, traffic: &CancellationToken, dialling: &AtomicBool) -> Result<Open, Failure> {
        let (name, mut failures) = (&self.target.device.name, Vec::<(&Way, Failure)>::new());
        for way in self.ways {
            match self.open_patiently(way, traffic, dialling).await {
                Ok(open) => {
                    let line = |(way, failure): &(&Way, Failure)| {
                        let why = one_line(&self.reader.redact(self.rules, &failure.detail)).into_owned();
                        format!("{:.0} {name} {way} unreachable | {why}", Timestamp::now())
                    };
                    self.target.is_slow.store(way.is_console(), Ordering::Relaxed);
                    return Ok(Open { passed_over: failures.iter().map(line).collect(), ..open });
                }
                Err(failure) if failure.is_passable => failures.push((way, failure)),
                Err(failure) => {
                    failures.push((way, failure));
                    break;
                }
            }
        }
        let each = Vec::from_iter(failures.iter().map(|(way, failure)| format!("by {way}, {}", failure.detail)));
        let (_, last) = failures.pop().expect("a device has a way");
        Err(if failures.is_empty() { last } else { Failure { detail: each.join("; then "), ..last } })
    }

    async fn open_patiently(
        &self,
        way: &Way,
        traffic: &CancellationToken,
        dialling: &AtomicBool,
    ) -> Result<Open, Failure> {
        let Reader { shared, failed_logins, .. } = self.reader;
        let not_allowed = |why| Failure { is_passable: true, ..Failure::new(Outcome::Unreachable, why) };
        let credential = shared.site.credential_on(way, &self.target.settings).map_err(not_allowed)?;
        let host = self.host_by(way);
        failed_logins.check(&host)?;
        let mut pauses = BACKOFF.iter().map(|pause| pause.mul_f64(0.5 + fastrand::f64()));
        loop {
            // Boxed, since a login's state is large and thousands of commands may be waiting here.
            let failure = match Box::pin(self.open(way, credential, traffic, dialling)).await {
                Ok(open) => return Ok(open),
                Err(failure) => failure,
            };
            match pauses.next().filter(|pause| failure.transient && self.time_left() > *pause) {
                Some(pause) => sleep(pause).await,
                None => {
                    failed_logins.remember(&host, &failure);
                    return Err(failure);
                }
            }
        }
    }

    /// What failures and breakers call the device on a way. A console often has other accounts than SSH has.
    fn host_by(&self, way: &Way) -> String {
        let name = &self.target.device.name;
        if *way == self.target.ways[0] { name.clone() } else { format!("{name} at {way}") }
    }

    pub(crate) async fn open(
        &self,
        way: &Way,
        credential: &str,
        traffic: &CancellationToken,
        dialling: &AtomicBool,
    ) -> Result<Open, Failure> {
        let (Reader { shared, flow, .. }, Target { device, limits, .. }) = (self.reader, self.target);
        let login = self.rules.gate.login();
        let (endpoint, jump) = shared.endpoint_of_way(self.target, way)?;
        let endpoint = Endpoint { keepalive: login.rules().keepalive, ..endpoint };
        // One account that is refused at one address of a device is refused at its others.
        let host = if way.is_ssh() { device.name.clone() } else { self.host_by(way) };
        let dial = Dial::prepare(shared, (&host, self.trust()), endpoint.clone(), credential, limits, *flow).await?;
        self.check_fitness(way, &dial).await?;
        let room = limits.connection(*flow).await;
        let jump = self.reader.through(jump.as_deref()).await?;
        let (via, note_dialling) =
            (jump.as_ref().map(|hop| &hop.connection), || dialling.store(true, Ordering::Relaxed));
        let session = match way {
            Way::Ssh { .. } => dial.device(login, via, &note_dialling).await,
            _ => Box::pin(self.open_terminal(way, &dial, &endpoint, via, &note_dialling)).await,
        };
        match session {
            Ok(session) => {
                let (plugin, traffic, way) = (self.rules.platform.digest(), traffic.clone(), way.clone());
                let (opened_at, passed_over) = (Instant::now(), Vec::new());
                let open =
                    Open { session, way, passed_over, plugin, opened_at, traffic, leave: None, _jump: jump, room };
                self.enter_context(open).await
            }
            Err(mut failure) => {
                if failure.landed_in_shell
                    && let Some(DoubleName { alias, .. }) = self.reader.catalog.spellings().double_for(&device.platform)
                {
                    failure.detail += &format!(": write `{alias}` there, which reaches both");
                }
                let dialled = dialling.load(Ordering::Relaxed);
                if dialled {
                    sleep(SETTLE).await;
                }
                Err(Failure { dialled, ..failure })
            }
        }
    }

    fn trust(&self) -> String {
        format!("linesman device trust {}", self.target.device.name)
    }

    async fn check_fitness(&self, way: &Way, dial: &Dial<'_>) -> Result<(), Failure> {
        let (shared, rules, platform) =
            (&self.reader.shared, self.rules.gate.login().rules(), self.rules.platform.name());
        if !way.is_ssh() && (rules.mode == SessionMode::Exec || (way.is_console() && rules.console.is_none())) {
            let why = format!(
                "the {platform} plugin does not say how to use {}",
                if way.is_console() { "a serial line" } else { "a terminal" }
            );
            return Err(Failure { is_passable: true, ..Failure::new(Outcome::Unreachable, why) });
        }
        // Whoever can block port 22 could otherwise read the SSH password off the wire.
        let (config, devices) = (&shared.site.config, shared.site.inventory.devices());
        let has_ssh = || devices.iter().any(|row| row.ways_in().iter().any(|way| !config.is_in_clear(way)));
        if !config.is_in_clear(way) || !has_ssh() {
            return Ok(());
        }
        for name in config.credentials.keys().filter(|name| !config.uses_by_telnet(name)) {
            if let Ok(account) = shared.credentials.account(name).await
                && account.login.password.is_some_and(|it| Some(it.expose_secret()) == dial.password())
            {
                let why = format!(
                    "its Telnet credential has the same password as {name:?}, which is for SSH, so it was not sent in \
                     clear; give Telnet a password of its own"
                );
                return Err(Failure::new(Outcome::AuthFailed, why));
            }
        }
        Ok(())
    }

    async fn open_terminal(
        &self,
        way: &Way,
        dial: &Dial<'_>,
        endpoint: &Endpoint,
        via: Option<&Connection>,
        dialling: &(dyn Fn() + Sync),
    ) -> Result<Session, Failure> {
        let (Reader { shared, flow, .. }, Target { device, limits, .. }) = (self.reader, self.target);
        let (platform, tasks) = (self.rules.gate.login(), &shared.tasks);
        let by_telnet = async { Telnet::open(endpoint, via, platform.rules()).await.map(Carrier::Telnet) };
        let Way::Console { server, line, hostname } = way else {
            return dial.terminal(by_telnet, (Line::Telnet, Vec::new()), platform, tasks, dialling).await;
        };
        let own = [&device.name, device.node(), &device.host].map(str::to_owned);
        let serial = (Line::Serial, hostname.clone().map_or(own.into(), |name| vec![name]));
        let settings = &shared.site.config.consoles[server];
        let Some(credential) = &settings.credential else {
            return dial.terminal(by_telnet, serial, platform, tasks, dialling).await;
        };
        let label = format!("console server {server}");
        let to_server =
            Dial::prepare(shared, (&label, self.trust()), endpoint.clone(), credential, limits, *flow).await?;
        dialling();
        let connection = to_server.with_username_suffix(&settings.suffix_for(line)).jump_host(via).await?;
        dial.terminal(async { Ok(connection.into()) }, serial, platform, tasks, dialling).await
    }

    async fn enter_context(&self, mut open: Open) -> Result<Open, Failure> {
        let Some(name) = &self.target.device.context else { return Ok(open) };
        let timeout = self.target.settings.limits.time_for_command(None);
        match contexts::enter(&mut open.session, self.rules.gate.login(), name, timeout).await {
            Ok(steps) => Ok(Open { leave: Some((steps, self.reader.shared.stop.clone())), ..open }),
            Err(why) => {
                open.close().await;
                Err(Failure { stage: Stage::Prompt, dialled: true, ..Failure::new(Outcome::Unreachable, why) })
            }
        }
    }
}
