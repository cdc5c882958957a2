//! Moves bytes between a carrier and the terminal's state machines.

use std::sync::Arc;
use std::time::Duration;

use linesman_core::description::terminal::SessionMode;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::carrier::Carrier;
use crate::gate::{AuthorizedCommand, AuthorizedLogin, AuthorizedStep, AuthorizedWrite};
use crate::ssh::{Connection, IDLE_ROOM, Login, OpenError};
use crate::terminal::{
    Caps, Dialect, Dialogue, End, Exchange, Exec, Interruption, Landing, Line, LoginDialogue, LoginError, Parting,
    Reply, Terminal, TerminalSecrets,
};

/// A device's CLI, at its prompt.
pub struct Session {
    carrier: Carrier,
    dialect: Arc<Dialect>,
    terminal: Terminal,
    landing: Landing,
    usable: bool,
}

/// To which other prompt a line may lead.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leads {
    Nowhere,
    ToCommandPrompt,
    IntoConfiguration,
}

impl Session {
    /// Opens a terminal, finds the prompt and takes the platform's login steps, within the endpoint's login timeout.
    pub async fn start(connection: Connection, platform: &AuthorizedLogin, login: &Login) -> Result<Self, OpenError> {
        let limit = connection.login_timeout;
        let mut session = Self::on(connection.into(), Line::Ssh, platform);
        if let Err(error) = session.log_in(login, Vec::new(), limit).await {
            session.close().await;
            return Err(error);
        }
        Ok(session)
    }

    /// Sends nothing. It is of no use before [`Self::log_in`].
    pub(crate) fn on(carrier: Carrier, line: Line, platform: &AuthorizedLogin) -> Self {
        let dialect = platform.dialect().clone();
        let terminal = Terminal::on(line, dialect.clone());
        Self { carrier, dialect, terminal, landing: Landing::default(), usable: false }
    }

    /// Whatever happens, the reply holds what arrived. If it is not whole, or if this future is dropped, the connection
    /// is closed, or on a serial line must be.
    pub async fn run(&mut self, command: &AuthorizedCommand, caps: Caps, cancel: &CancellationToken) -> Reply {
        self.send(command.line(), Leads::Nowhere, caps, cancel).await
    }

    /// Like [`Self::run`], but the session goes on at whatever command prompt the step leads to.
    pub async fn step(&mut self, step: &AuthorizedStep, caps: Caps, cancel: &CancellationToken) -> Reply {
        self.send(step.line(), Leads::ToCommandPrompt, caps, cancel).await
    }

    /// Like [`Self::step`], but the line may also lead into configuration mode.
    pub async fn write(&mut self, write: &AuthorizedWrite, caps: Caps, cancel: &CancellationToken) -> Reply {
        self.send(write.line(), Leads::IntoConfiguration, caps, cancel).await
    }

    async fn send(&mut self, line: &str, leads: Leads, caps: Caps, cancel: &CancellationToken) -> Reply {
        if cancel.is_cancelled() {
            return Reply::unsent(End::Cancelled);
        }
        if !self.is_usable() {
            return Reply::unsent(End::Disconnected);
        }
        self.usable = false;
        let session = CloseUnlessUsable(self);
        let reply = if session.0.is_exec() {
            Box::pin(session.0.execute(line, caps, cancel)).await
        } else {
            session.0.make_room(caps.bytes);
            let exchange = Exchange::new(line, caps, Instant::now().into_std());
            session.0.drive(exchange.configuring(leads == Leads::IntoConfiguration), cancel).await
        };
        session.0.make_room(IDLE_ROOM);
        session.0.usable = reply.end == End::Complete && (leads != Leads::Nowhere || reply.new_prompt.is_none());
        if !session.0.usable && !session.0.terminal.is_serial() {
            Box::pin(session.0.carrier.close()).await;
        }
        reply
    }

    /// The prompt as it was learned. Empty in exec mode.
    pub fn prompt(&self) -> &str {
        self.terminal.prompt()
    }

    pub fn landing(&self) -> &Landing {
        &self.landing
    }

    pub fn is_usable(&self) -> bool {
        let mail = self.carrier.inbox().mail();
        let channel_ended = !self.is_exec() && (mail.channel.closed || mail.channel.at_end_of_file);
        self.usable && !mail.disconnected && !channel_ended
    }

    /// Only a serial line gets a logout command, since one may ask whether to save.
    pub async fn close(mut self) {
        if self.terminal.is_serial() && self.terminal.is_ours {
            let parting = Parting::new(self.usable, &self.terminal, Instant::now().into_std());
            if !Box::pin(self.drive(parting, &CancellationToken::new())).await {
                tracing::warn!(
                    prompt = self.prompt(),
                    "a console gave no empty prompt to log out at, and may be logged in"
                );
            }
        }
        self.carrier.close().await;
    }

    fn is_exec(&self) -> bool {
        self.dialect.rules().mode == SessionMode::Exec
    }

    fn make_room(&self, bytes: usize) {
        self.carrier.inbox().mail().channel.room = bytes;
    }

    /// `host_names` are those of which a serial line's prompt must show one.
    pub(crate) async fn log_in(
        &mut self,
        login: &Login,
        host_names: Vec<String>,
        limit: Duration,
    ) -> Result<(), OpenError> {
        let (started, mut ssh_checked_credential) = (Instant::now(), false);
        if self.is_exec() {
            self.usable = true;
            return Ok(());
        }
        if let Carrier::Ssh(shell) = &mut self.carrier {
            let opened = timeout(limit, shell.open_terminal(self.dialect.rules())).await;
            opened.map_err(|_| LoginError::TimedOut { said: String::new() })??;
            ssh_checked_credential = shell.connection.checked_credential();
        }
        // A line end within a secret would make its rest a command.
        let typeable = |secret: &SecretString| !secret.expose_secret().contains(char::is_control);
        let secrets = TerminalSecrets {
            username: login.username.clone(),
            password: login.password.clone().filter(typeable),
            enable: login.enable.clone().filter(typeable),
            ssh_checked_credential,
            host_names,
        };
        let dialogue = LoginDialogue::new(secrets, limit, &self.terminal, started.into_std());
        self.landing = self.drive(dialogue, &CancellationToken::new()).await?;
        self.usable = true;
        Ok(())
    }

    async fn execute(&mut self, line: &str, caps: Caps, cancel: &CancellationToken) -> Reply {
        let started = Instant::now();
        let mut entered = false;
        let Carrier::Ssh(shell) = &mut self.carrier else { return Reply::unsent(End::Disconnected) };
        let request = shell.start_command(line, caps.bytes, &mut entered);
        let end = match cancel.run_until_cancelled(timeout(caps.total, request)).await {
            Some(Ok(Some(()))) => {
                let reply = self.drive(Exec::new(caps, started.into_std()), cancel).await;
                if let Carrier::Ssh(shell) = &mut self.carrier {
                    shell.channel = None;
                }
                return reply;
            }
            Some(Ok(None)) => End::Disconnected,
            Some(Err(_)) => End::TooSlow { after: caps.total },
            None => End::Cancelled,
        };
        Reply { entered, ..Reply::unsent(end) }
    }

    async fn drive<D: Dialogue>(&mut self, mut dialogue: D, cancel: &CancellationToken) -> D::Outcome {
        let inbox = self.carrier.inbox().clone();
        loop {
            // Read before the clock is, so that a busy host never takes its own delay for the device's silence.
            let (bytes, ended) = {
                let mut mail = inbox.mail();
                let ended = mail.disconnected || mail.channel.closed || mail.channel.at_end_of_file && !self.is_exec();
                // An exit status vouches for the output only once all of that has come.
                let exit_status = mail.channel.exit_status.filter(|_| mail.channel.at_end_of_file);
                (std::mem::take(&mut mail.channel.bytes), ended.then_some(Interruption::Closed { exit_status }))
            };
            if let Some(outcome) = dialogue.advance(&mut self.terminal, &bytes, Instant::now().into_std()) {
                return outcome;
            }
            let outgoing = self.terminal.take_outgoing();
            if let Some(why) = ended.or(cancel.is_cancelled().then_some(Interruption::Cancelled)) {
                return dialogue.interrupt(&mut self.terminal, why);
            }
            let deadline = Instant::from_std(dialogue.deadline());
            if !outgoing.is_empty() {
                // Keys that cannot be sent in time are lost, and with them the session.
                let patience = deadline.max(Instant::now() + Duration::from_secs(10));
                match cancel.run_until_cancelled(timeout_at(patience, self.carrier.send(outgoing))).await {
                    Some(Ok(true)) => {}
                    Some(_) => inbox.mail().channel.closed = true,
                    None => return dialogue.interrupt(&mut self.terminal, Interruption::Cancelled),
                }
                if inbox.mail().channel.closed {
                    continue;
                }
            }
            tokio::select! {
                () = inbox.changed.notified() => {}
                () = sleep_until(deadline) => {}
                () = cancel.cancelled() => {}
            }
        }
    }
}

/// A device must not be left printing for a caller who has gone.
struct CloseUnlessUsable<'a>(&'a mut Session);

impl Drop for CloseUnlessUsable<'_> {
    fn drop(&mut self) {
        if !self.0.usable && !self.0.terminal.is_serial() {
            self.0.carrier.cut();
        }
    }
}
