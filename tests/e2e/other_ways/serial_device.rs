//! A synthetic IOS terminal line, which keeps its state between connections and remembers every byte typed at it.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::VERSION;

const LOGIN: &str = "Username: ";
const PASSWORD: &str = "Password: ";
const LOG_LINE: &str =
    "\r\n*Mar  1 00:10:02.113: %LINK-3-UPDOWN: Interface GigabitEthernet0/1, changed state to down\r\n";

#[derive(Default)]
pub struct Line {
    pub host: String,
    pub password: String,
    pub prompt: String,
    pub typed: String,
    pub received: Vec<u8>,
    pub commands: Vec<String>,
    /// A terminal of Telnet starts afresh, and greets.
    pub greets: bool,
    /// What someone else types as soon as a reply has ended.
    pub intruder: String,
}

pub struct SerialDevice {
    pub port: u16,
    pub line: Arc<Mutex<Line>>,
}

impl SerialDevice {
    pub async fn start(host: &str, password: &str) -> Self {
        let line = Line { host: host.into(), password: password.into(), prompt: LOGIN.into(), ..Line::default() };
        let (listener, line) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(line)));
        let device = Self { port: listener.local_addr().unwrap().port(), line: line.clone() };
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut said = line.lock().unwrap().greeting();
                while stream.write_all(said.as_bytes()).await.is_ok() {
                    let Ok(byte) = stream.read_u8().await else { break };
                    said = line.lock().unwrap().key(byte);
                }
            }
        });
        device
    }

    pub fn address(&self) -> String {
        format!("TCP:127.0.0.1:{},nodelay", self.port)
    }

    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.line.lock().unwrap().received).into_owned()
    }

    pub fn is_logged_out(&self) -> bool {
        self.line.lock().unwrap().prompt == LOGIN
    }
}

impl Line {
    fn greeting(&mut self) -> String {
        if !self.greets {
            return String::new();
        }
        self.prompt = LOGIN.into();
        format!("\r\nUser Access Verification\r\n\r\n{LOGIN}")
    }

    fn key(&mut self, byte: u8) -> String {
        let follows_return = self.received.last() == Some(&b'\r');
        self.received.push(byte);
        match byte {
            0x0c => format!("{LOG_LINE}{}{}", self.prompt, self.typed),
            b'\n' | 0 if follows_return => String::new(),
            b'\r' | b'\n' => format!("\r\n{}{}{}", self.enter(), self.prompt, self.typed),
            b' '..=b'~' => {
                self.typed.push(byte.into());
                if self.prompt == PASSWORD { String::new() } else { char::from(byte).into() }
            }
            _ => String::new(),
        }
    }

    fn enter(&mut self) -> String {
        let typed = std::mem::take(&mut self.typed);
        let (prompt, said) = match (self.prompt.as_str(), typed.as_str()) {
            (LOGIN | PASSWORD, "") => (LOGIN.to_owned(), ""),
            (LOGIN, _) => (PASSWORD.to_owned(), ""),
            (PASSWORD, given) if given == self.password => (format!("{}#", self.host), ""),
            (PASSWORD, _) => (LOGIN.to_owned(), "% Login invalid\n\n"),
            (prompt, command) => {
                self.commands.extend((!command.is_empty()).then(|| command.to_owned()));
                match command {
                    "exit" => (LOGIN.to_owned(), "\n"),
                    "show version" => {
                        self.typed = std::mem::take(&mut self.intruder);
                        return format!("{VERSION}\n").replace('\n', "\r\n");
                    }
                    _ => (prompt.to_owned(), ""),
                }
            }
        };
        self.prompt = prompt;
        said.replace('\n', "\r\n")
    }
}
