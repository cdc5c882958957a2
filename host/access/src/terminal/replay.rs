//! Plays a stored reply through the real terminal, in pieces of random size and with no I/O or waiting.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use linesman_core::description::terminal::SessionMode;

use super::greeting::Greeting;
use super::{Caps, Dialect, Dialogue, Exchange, Exec, Interruption, LoginError, Reply, Terminal, TerminalSecrets};

/// What the terminal makes of a device that shows `prompt`, echoes `command` and prints `output`.
///
/// The same seed gives the same pieces. It fails if a login would not accept the prompt.
pub fn replay(
    dialect: &Arc<Dialect>,
    prompt: &str,
    command: &str,
    output: &str,
    seed: u64,
) -> Result<Reply, LoginError> {
    let mut wire = String::new();
    let in_shell = dialect.rules().mode == SessionMode::Shell;
    for line in in_shell.then_some(command).into_iter().chain(output.lines()) {
        wire.extend([line, "\r\n"]);
    }
    if in_shell {
        wire.push_str(&prompt.replace('\n', "\r\n"));
    }
    replay_wire(dialect, prompt, command, wire.as_bytes(), seed)
}

/// As [`replay`], from the bytes that a device sent: the echo, the output and the prompt.
pub fn replay_wire(
    dialect: &Arc<Dialect>,
    prompt: &str,
    command: &str,
    wire: &[u8],
    seed: u64,
) -> Result<Reply, LoginError> {
    let mut terminal = Terminal::new(dialect.clone());
    let mut now = Instant::now();
    let fresh_prompt = format!("\r\n{}", prompt.replace('\n', "\r\n"));
    let mut pieces = Pieces { waiting: wire.to_vec().into(), random: fastrand::Rng::with_seed(seed) };
    if dialect.rules().mode == SessionMode::Exec {
        let mut exec = Exec::new(Caps::default(), now);
        let cut_short = exec.advance(&mut terminal, wire, now);
        return Ok(
            cut_short.unwrap_or_else(|| exec.interrupt(&mut terminal, Interruption::Closed { exit_status: Some(0) }))
        );
    }
    learn(&mut terminal, &fresh_prompt, &mut now)?;

    let mut exchange = Exchange::new(command, Caps::default(), now);
    let mut piece = Vec::new();
    loop {
        let probes = exchange.probes();
        if let Some(reply) = exchange.advance(&mut terminal, &piece, now) {
            return Ok(reply);
        }
        if exchange.probes() > probes {
            pieces.waiting.extend(fresh_prompt.bytes());
        }
        // A device cannot answer before it has Enter, so no piece may run from the echo into the output.
        piece = pieces.next(exchange.is_entered());
        if piece.is_empty() {
            now = exchange.deadline();
        }
    }
}

/// Logs in to a device that does nothing but show its prompt.
fn learn(terminal: &mut Terminal, fresh_prompt: &str, now: &mut Instant) -> Result<(), LoginError> {
    let mut greeting = Greeting::new(false, *now);
    let mut shown = fresh_prompt;
    for _ in 0..40 {
        if greeting.advance(terminal, shown.as_bytes(), *now, &TerminalSecrets::default())? {
            return Ok(());
        }
        shown = if terminal.take_outgoing().is_empty() { "" } else { fresh_prompt };
        if shown.is_empty() {
            *now = greeting.clock.wake;
        }
    }
    Err(LoginError::UnknownPrompt { line: fresh_prompt.into() })
}

struct Pieces {
    waiting: VecDeque<u8>,
    random: fastrand::Rng,
}

impl Pieces {
    fn next(&mut self, may_be_long: bool) -> Vec<u8> {
        let longest = if may_be_long { [1, 8, 64, 4096][self.random.usize(..4)] } else { 1 };
        let size = self.random.usize(1..=longest).min(self.waiting.len());
        self.waiting.drain(..size).collect()
    }
}
