//! Moves bytes between an SSH channel and the terminal's state machines.

use std::sync::Arc;

use linesman_core::description::terminal::SessionMode;
use russh::ChannelWriteHalf;
use russh::client::Msg;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::client::{ChannelMail, IDLE_ROOM};
use super::{Connection, Login, OpenError};
use crate::gate::{AuthorizedCommand, AuthorizedLogin, AuthorizedStep, AuthorizedWrite};
use crate::terminal::{
    Caps, Dialect, Dialogue, End, Exchange, Exec, Interruption, Landing, LoginDialogue, LoginError, Reply, Terminal,
    TerminalSecrets,
};

/// A device's CLI, at its prompt.
pub struct Session {
    connection: Connection,
    dialect: Arc<Dialect>,
    terminal: Terminal,
    /// In exec mode there is one only while a command runs.
    channel: Option<ChannelWriteHalf<Msg>>,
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
        let dialect = platform.dialect().clone();
        let terminal = Terminal::new(dialect.clone());
        let mut session =
            Self { connection, dialect, terminal, channel: None, landing: Landing::default(), usable: true };
        if !session.is_exec()
            && let Err(error) = session.log_in(login).await
        {
            session.close().await;
            return Err(error);
        }
        Ok(session)
    }

    /// Whatever happens, the reply holds what arrived. If it is not whole, or if this future is dropped, the connection
    /// is closed.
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
        if !session.0.usable {
            Box::pin(session.0.connection.close()).await;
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
        let mail = self.connection.inbox.mail();
        let channel_ended = !self.is_exec() && (mail.channel.closed || mail.channel.at_end_of_file);
        self.usable && !mail.disconnected && !channel_ended
    }

    /// Closes the connection with no logout command, since one may ask whether to save. See [`Connection::close`].
    pub async fn close(self) {
        self.connection.close().await;
    }

    fn is_exec(&self) -> bool {
        self.dialect.rules().mode == SessionMode::Exec
    }

    fn make_room(&self, bytes: usize) {
        self.connection.inbox.mail().channel.room = bytes;
    }

    async fn log_in(&mut self, login: &Login) -> Result<(), OpenError> {
        let limit = self.connection.login_timeout;
        let started = Instant::now();
        timeout(limit, self.open_shell()).await.map_err(|_| LoginError::TimedOut { said: String::new() })??;
        // A line end within a secret would make its rest a command.
        let typeable = |secret: &SecretString| !secret.expose_secret().contains(char::is_control);
        let secrets = TerminalSecrets {
            username: login.username.clone(),
            password: login.password.clone().filter(typeable),
            enable: login.enable.clone().filter(typeable),
            ssh_checked_credential: self.connection.checked_credential,
        };
        let dialogue = LoginDialogue::new(secrets, limit, started.into_std());
        self.landing = self.drive(dialogue, &CancellationToken::new()).await?;
        Ok(())
    }

    async fn open_channel(&mut self, room: usize) -> Option<&ChannelWriteHalf<Msg>> {
        let (_, channel) = self.connection.handle.channel_open_session().await.ok()?.split();
        self.connection.inbox.mail().channel = ChannelMail { id: Some(channel.id()), room, ..ChannelMail::default() };
        Some(self.channel.insert(channel))
    }

    async fn open_shell(&mut self) -> Result<(), OpenError> {
        let dialect = self.dialect.clone();
        let rules = dialect.rules();
        let channel = self.open_channel(IDLE_ROOM).await.ok_or(OpenError::NoTerminal)?;
        let (kind, columns, rows) = (rules.terminal_type.as_str(), rules.columns.into(), rules.rows.into());
        // A device that gives a shell but no pseudo-terminal is judged by what it then shows.
        let _ = channel.request_pty(true, kind, columns, rows, 0, 0, &[]).await;
        let _ = channel.request_shell(true).await;
        if self.granted(1).await { Ok(()) } else { Err(OpenError::NoTerminal) }
    }

    /// Waits for the answer to the channel's request of this index. Output is as good as a yes.
    async fn granted(&self, index: usize) -> bool {
        loop {
            {
                let mail = self.connection.inbox.mail();
                match mail.channel.granted.get(index) {
                    _ if !mail.channel.bytes.is_empty() => return true,
                    Some(granted) => return *granted,
                    None if mail.disconnected || mail.channel.closed => return false,
                    None => {}
                }
            }
            self.connection.inbox.changed.notified().await;
        }
    }

    async fn execute(&mut self, line: &str, caps: Caps, cancel: &CancellationToken) -> Reply {
        let started = Instant::now();
        let mut entered = false;
        let request = async {
            let channel = self.open_channel(caps.bytes).await?;
            entered = true;
            channel.exec(true, line).await.ok()?;
            self.granted(0).await.then_some(())
        };
        let end = match cancel.run_until_cancelled(timeout(caps.total, request)).await {
            Some(Ok(Some(()))) => {
                let reply = self.drive(Exec::new(caps, started.into_std()), cancel).await;
                self.channel = None;
                return reply;
            }
            Some(Ok(None)) => End::Disconnected,
            Some(Err(_)) => End::TooSlow { after: caps.total },
            None => End::Cancelled,
        };
        Reply { entered, ..Reply::unsent(end) }
    }

    async fn drive<D: Dialogue>(&mut self, mut dialogue: D, cancel: &CancellationToken) -> D::Outcome {
        let inbox = self.connection.inbox.clone();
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
            if let Some(channel) = self.channel.as_ref().filter(|_| !outgoing.is_empty()) {
                // Keys that cannot be sent in time are lost, and with them the session.
                let patience = deadline.max(Instant::now() + std::time::Duration::from_secs(10));
                match cancel.run_until_cancelled(timeout_at(patience, channel.data_bytes(outgoing))).await {
                    Some(Ok(Ok(()))) => {}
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
        if !self.0.usable {
            self.0.connection.wire.take();
        }
    }
}
