//! A site in a temporary folder, and running the binary on it.

pub mod browser;
#[cfg(feature = "lab")]
pub mod live;
pub mod servers;
pub mod service;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use linesman_sim::{Answers, Device, Fleet, PASSWORD, Running, USERNAME};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Only a hang takes this long, however loaded the machine is.
const HANG: Duration = Duration::from_secs(600);

/// Limits that hold no test back.
pub const FAST: &str = "[limits]\nlogins_per_second = 1000\ncommands_per_second = 10000\n\
                        commands_per_second_per_device = 1000\nconnect_timeout = \"60s\"\ncommand_timeout = \"60s\"\n";

pub const VERSION: &str = "Cisco IOS Software, Version 15.9(3)M\nr1 uptime is 3 weeks, 2 days";

/// The answers of a plain IOS router.
pub fn ios_answers() -> Answers {
    Answers::new().with("show version", VERSION).with("show clock", "10:15:02.123 UTC Fri Dec 25 2026")
}

pub async fn ios(name: &str) -> Running {
    Device::new(format!("{name}#"), ios_answers()).start().await.unwrap()
}

/// The binary, with no site.
pub fn linesman(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_linesman"));
    command.args(arguments).env_remove("LINESMAN_SITE").env_remove("LINESMAN_LOG").kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The path of a script beside these tests.
pub fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/e2e").join(name)
}

pub fn python(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(script(name)).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub struct TestSite {
    dir: TempDir,
}

impl TestSite {
    /// A site of (name, platform, device), with their keys pinned. `settings` ends its site.toml.
    pub async fn of(devices: &[(&str, &str, &Running)], settings: &str) -> Self {
        let rows =
            devices.iter().map(|(name, platform, device)| format!("{name},127.0.0.1,{},{platform}\n", device.port()));
        let site = Self::unpinned(&format!("name,host,port,platform\n{}", rows.collect::<String>()), settings);
        site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
        site
    }

    /// A folder with nothing in it yet.
    pub fn empty() -> Self {
        Self { dir: TempDir::new().unwrap() }
    }

    /// Its default credential is the simulator's, with the password in `NOC_PASSWORD`.
    pub fn unpinned(inventory: &str, settings: &str) -> Self {
        let site = Self::empty();
        site.write("inventory.csv", inventory);
        site.configure(settings);
        site
    }

    pub fn configure(&self, settings: &str) {
        let credential =
            format!("[credentials.default]\nusername = {USERNAME:?}\npassword = {{ env = \"NOC_PASSWORD\" }}");
        self.write("site.toml", format!("{credential}\n\n{settings}"));
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = linesman(arguments);
        command.env("LINESMAN_SITE", self.dir()).env("NOC_PASSWORD", PASSWORD).current_dir(self.dir());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments)).await
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn of(command: &mut Command) -> Self {
        Self::fed(command, "").await
    }

    /// Runs the command with `input` on its standard input.
    pub async fn fed(command: &mut Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        // A command that fails early need not read its input.
        let (_, ran) = tokio::join!(feed, Self::ended(child));
        ran
    }

    pub async fn ended(child: tokio::process::Child) -> Self {
        let output = tokio::time::timeout(HANG, child.wait_with_output()).await.expect("the command hung").unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Each line of standard output, as JSON.
    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One text field of each line.
    pub fn column(&self, field: &str) -> Vec<String> {
        self.json().iter().map(|line| line[field].as_str().unwrap_or_default().to_owned()).collect()
    }
}

/// `count` devices named r0, r1, ... that share one log, and a site for them.
pub async fn fleet(count: usize, settings: &str, device: impl Fn(usize) -> Device) -> (TestSite, Fleet, Vec<Running>) {
    let (fleet, mut running) = (Fleet::new(), Vec::new());
    for number in 0..count {
        running.push(fleet.start(device(number)).await.unwrap());
    }
    let row = |(number, device): (usize, &Running)| format!("r{number},127.0.0.1,{},cisco_ios\n", device.port());
    let rows: String = running.iter().enumerate().map(row).collect();
    let site = TestSite::unpinned(&format!("name,host,port,platform\n{rows}"), settings);
    // Pinned without a connection, so that the log holds only what the test does.
    std::fs::create_dir(site.dir().join("state")).unwrap();
    site.write("state/known_hosts", running.iter().map(|device| device.known_hosts_line() + "\n").collect::<String>());
    (site, fleet, running)
}

pub fn plain_ios(number: usize) -> Device {
    Device::new(format!("r{number}#"), ios_answers())
}
