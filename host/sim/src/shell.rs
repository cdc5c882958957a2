//! The terminal side of a device. Throughout, `None` means that the session is over.

use std::sync::Arc;

use russh::ChannelWriteHalf;
use russh::server::Msg;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{Device, Echo, EventKind, Log, Split, Step};

/// How the commands that set up a terminal begin, on the platforms that Linesman ships.
const SETUP: [&str; 5] = ["terminal ", "set cli ", "environment ", "no page", "screen-length "];
const FLUSH_AT: usize = 32 * 1024;

pub(crate) struct Shell {
    device: Arc<Device>,
    log: Log,
    keyboard: UnboundedReceiver<u8>,
    screen: ChannelWriteHalf<Msg>,
    unread: Option<u8>,
    after_carriage_return: bool,
    unsent: Vec<u8>,
    prompt: String,
    after_prompt: Vec<u8>,
    lines_entered: usize,
    paging: bool,
    lines_on_page: usize,
    random: fastrand::Rng,
}

impl Shell {
    pub fn new(device: Arc<Device>, log: Log, keyboard: UnboundedReceiver<u8>, screen: ChannelWriteHalf<Msg>) -> Self {
        Self {
            prompt: device.prompt.clone(),
            random: fastrand::Rng::with_seed(if let Split::Random(seed) = device.split { seed } else { 0 }),
            device,
            log,
            keyboard,
            screen,
            unread: None,
            after_carriage_return: false,
            unsent: Vec::new(),
            after_prompt: Vec::new(),
            lines_entered: 0,
            paging: false,
            lines_on_page: 0,
        }
    }

    pub async fn converse(mut self) {
        self.answer_lines().await;
        self.flush().await;
        let _ = self.screen.close().await;
    }

    pub async fn execute(mut self, line: String) {
        self.log.record(EventKind::Command(line.clone()));
        let finished = self.perform(self.device.cli.answer(&line).0).await;
        self.flush().await;
        if finished.is_some() {
            let _ = self.screen.exit_status(0).await;
            let _ = self.screen.eof().await;
        }
        let _ = self.screen.close().await;
    }

    async fn answer_lines(&mut self) -> Option<()> {
        self.perform(self.device.greeting.clone()).await?;
        self.paging = true;
        loop {
            self.write(self.drawn_prompt());
            self.unsent.append(&mut self.after_prompt);
            let line = self.read_command().await?;
            self.lines_on_page = 0;
            if !line.trim().is_empty() {
                self.lines_entered += 1;
                self.obey(line.trim()).await?;
            }
            if self.device.discards_typeahead {
                self.unread = None;
                while self.keyboard.try_recv().is_ok() {}
            }
        }
    }

    async fn obey(&mut self, line: &str) -> Option<()> {
        let device = self.device.clone();
        if let Some(enable) = device.enable.as_ref().filter(|_| line == "enable") {
            self.log.record(EventKind::Setup(line.into()));
            let (before, question) = enable.question.rsplit_once('\n').unwrap_or(("", &enable.question));
            for earlier in before.lines() {
                self.ask(earlier).await?;
            }
            while self.ask(question).await? != enable.secret {}
            self.prompt = enable.prompt.clone();
        } else if SETUP.iter().any(|start| line.starts_with(start)) {
            self.log.record(EventKind::Setup(line.into()));
            match &device.setup_rejection {
                Some(rejection) => self.write_lines(rejection).await?,
                None => self.paging = device.pager.as_ref().is_some_and(|pager| pager.stuck),
            }
        } else {
            self.log.record(EventKind::Command(line.into()));
            self.perform(device.cli.answer(line).0).await?;
        }
        Some(())
    }

    async fn perform(&mut self, steps: Vec<Step>) -> Option<()> {
        for step in steps {
            match step {
                Step::Text(text) => self.write_lines(&text).await?,
                Step::Raw(bytes) => self.write(bytes),
                Step::Pause(pause) => {
                    self.flush().await?;
                    tokio::time::sleep(pause).await;
                }
                Step::AwaitInput => self.unread = Some(self.read_key().await?),
                Step::Ask(question) => drop(self.ask(&question).await?),
                Step::AskKey(message) => {
                    self.write(message);
                    let key = self.read_key().await?;
                    self.log.record(EventKind::Reply(char::from(key).into()));
                    self.write(self.device.line_end);
                }
                Step::SetPrompt(prompt) => self.prompt = prompt,
                Step::AfterPrompt(bytes) => self.after_prompt = bytes,
                Step::Endless(text) => loop {
                    self.write_lines(&text).await?;
                    tokio::task::consume_budget().await;
                },
                Step::Stall => loop {
                    self.read_key().await?;
                },
                Step::HangUp => return None,
            }
        }
        Some(())
    }

    async fn ask(&mut self, question: &str) -> Option<String> {
        self.write(question);
        let mut reply = String::new();
        while let Some(key) = Some(self.read_key().await?).filter(|key| *key != b'\n') {
            reply.push(key.into());
        }
        self.log.record(EventKind::Reply(reply.clone()));
        self.write(self.device.line_end);
        Some(reply)
    }

    async fn read_command(&mut self) -> Option<String> {
        let device = self.device.clone();
        let mut line = String::new();
        let mut keys = 0;
        loop {
            let key = self.read_key().await?;
            if key == b'\n' {
                self.write(device.line_end);
                return Some(line);
            }
            let faulty = |index: usize| keys == index && line.starts_with("show");
            match &device.echo {
                Echo::Loses(index) if faulty(*index) => {
                    keys += 1;
                    continue;
                }
                Echo::Interrupted(text) if faulty(7) => self.write(text),
                Echo::Delayed(delay) if faulty(4) => {
                    self.flush().await?;
                    tokio::time::sleep(*delay).await;
                }
                _ => {}
            }
            keys += 1;
            line.push(if key.is_ascii() { key.into() } else { '?' });
            match device.echo {
                Echo::Silent => {}
                Echo::Repainted => self.write(format!("\r{}{line}\x1b[K", self.drawn_prompt())),
                Echo::Scrolled(width) if line.len() > width => {
                    self.write(format!("{}${}", "\x08".repeat(width), &line[line.len() + 1 - width..]));
                }
                Echo::Wrapped { columns, with } if line.len().is_multiple_of(columns) => {
                    self.write([key]);
                    self.write(with);
                }
                _ => self.write([key]),
            }
        }
    }

    /// The next key, with each kind of Enter as a line feed.
    async fn read_key(&mut self) -> Option<u8> {
        if let Some(key) = self.unread.take() {
            return Some(key);
        }
        loop {
            if self.keyboard.is_empty() {
                self.flush().await?;
            }
            let key = self.keyboard.recv().await?;
            let second_half = std::mem::replace(&mut self.after_carriage_return, key == b'\r') && key == b'\n';
            if !second_half {
                return Some(if key == b'\r' { b'\n' } else { key });
            }
        }
    }

    async fn write_lines(&mut self, text: &str) -> Option<()> {
        let device = self.device.clone();
        for line in text.lines() {
            if let Some(pager) = device.pager.as_ref().filter(|pager| self.paging && self.lines_on_page >= pager.lines)
            {
                self.write(&pager.marker);
                let key = self.read_key().await?;
                self.write(&pager.erase);
                match key {
                    b' ' => self.lines_on_page = 0,
                    b'\n' => self.lines_on_page -= 1,
                    _ => break,
                }
            }
            self.lines_on_page += 1;
            self.write(line);
            self.write(device.line_end);
            if self.unsent.len() >= FLUSH_AT {
                self.flush().await?;
            }
        }
        Some(())
    }

    fn drawn_prompt(&self) -> String {
        self.prompt.replace("{n}", &self.lines_entered.to_string()).replace('\n', self.device.line_end)
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.unsent.extend_from_slice(bytes.as_ref());
    }

    async fn flush(&mut self) -> Option<()> {
        let unsent = std::mem::take(&mut self.unsent);
        let mut rest = unsent.as_slice();
        while !rest.is_empty() {
            let size = match self.device.split {
                Split::Whole => rest.len(),
                Split::Every(size) => size,
                Split::Random(_) => self.random.usize(1..=40),
            };
            let (piece, after) = rest.split_at(size.clamp(1, rest.len()));
            self.screen.data_bytes(piece.to_vec()).await.ok()?;
            rest = after;
        }
        Some(())
    }
}
