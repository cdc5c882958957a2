//! The connection to NATS, and what is known of its health.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use linesman_site::config::NatsServer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FleetError;
use crate::identity::KeyFolder;

/// Keeps a firewall's state alive, and shows a server that vanished within a minute.
const PING: Duration = Duration::from_secs(20);
const LONGEST_PAUSE_MS: u64 = 30_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Connection {
    pub connected: bool,
    /// What is wrong at present.
    pub trouble: Option<String>,
}

#[derive(Clone)]
pub struct Health {
    whose: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_running: bool,
    connected: bool,
    connections: u64,
    trouble: Option<String>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Health {
    pub fn new(whose: &'static str) -> Self {
        Self { whose, state: Arc::default() }
    }

    pub fn connection(&self) -> Connection {
        let state = lock(&self.state);
        if !state.is_running {
            return Connection { connected: false, trouble: Some("`linesman serve` is not running".into()) };
        }
        Connection { connected: state.connected, trouble: state.trouble.clone() }
    }

    /// While connected, a number that differs from one connection to the next.
    pub fn present_connection(&self) -> Option<u64> {
        let state = lock(&self.state);
        state.connected.then_some(state.connections)
    }

    pub fn set_running(&self, is_running: bool) {
        *lock(&self.state) = State { is_running, ..State::default() };
    }

    /// Logs only a change, so that a long outage does not fill the journal.
    pub fn fail(&self, trouble: impl ToString) {
        let trouble = trouble.to_string();
        if lock(&self.state).trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            tracing::warn!("{}: {trouble}", self.whose);
        }
    }

    pub fn recover(&self) {
        if lock(&self.state).trouble.take().is_some() {
            tracing::info!("{}: working again", self.whose);
        }
    }

    pub fn set_connected(&self, connected: bool) {
        let mut state = lock(&self.state);
        state.connected = connected;
        state.connections += 1;
    }
}

pub struct Bus {
    pub servers: Vec<NatsServer>,
    pub keys: KeyFolder,
    pub inbox: String,
    pub health: Health,
}

impl Bus {
    /// Tries until a server answers. The client then reconnects by itself.
    pub async fn connect(&self) -> Client {
        let mut attempts = 0;
        loop {
            match self.connect_once().await {
                Ok(client) => return client,
                Err(error) => self.health.fail(error),
            }
            attempts += 1;
            tokio::time::sleep(pause(attempts * self.servers.len(), self.servers.len())).await;
        }
    }

    pub async fn connect_once(&self) -> Result<Client, FleetError> {
        let addresses = self.servers.iter().map(|server| format!("tls://{server}").parse::<ServerAddr>());
        let addresses = addresses.collect::<Result<Vec<_>, _>>().map_err(FleetError::nats)?;
        let (health, count) = (self.health.clone(), self.servers.len());
        let options = ConnectOptions::new()
            .require_tls(true)
            .add_root_certificates(self.keys.authority())
            .add_client_certificate(self.keys.certificate(), self.keys.key())
            // Nothing is dialled that site.toml does not name.
            .ignore_discovered_servers()
            .custom_inbox_prefix(&self.inbox)
            .ping_interval(PING)
            .connection_timeout(Duration::from_secs(15))
            .reconnect_delay_callback(move |attempts| pause(attempts.saturating_sub(1), count))
            .event_callback(move |event| {
                match event {
                    Event::Connected => health.set_connected(true),
                    Event::Disconnected => {
                        health.set_connected(false);
                        health.fail("the connection to NATS was lost");
                    }
                    Event::ServerError(error) => health.fail(FleetError::nats(error)),
                    _ => {}
                }
                std::future::ready(())
            });
        options.connect(addresses).await.map_err(|error| {
            let servers = self.servers.iter().map(NatsServer::to_string).collect::<Vec<_>>().join(", ");
            let hint = match error.kind() {
                ConnectErrorKind::AuthorizationViolation => "; its seats.conf does not hold this enrolment",
                _ => "",
            };
            FleetError::Nats(format!("cannot connect to {servers}: {error}{hint}"))
        })
    }
}

/// Each server is tried at once. Later rounds wait, each site for a different time, so that they do not return together.
fn pause(failures: usize, servers: usize) -> Duration {
    if failures == 0 || !failures.is_multiple_of(servers) {
        return Duration::ZERO;
    }
    let longest = (250 << (failures / servers).min(10)).min(LONGEST_PAUSE_MS);
    Duration::from_millis(fastrand::u64(longest / 2..=longest))
}
