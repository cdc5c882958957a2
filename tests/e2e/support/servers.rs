//! Real servers on loopback ports, which end with the test.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

pub struct Server {
    pub port: u16,
    process: Child,
    dir: TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// Sends bytes over TCP to a port of loopback, and hangs up.
pub async fn send(port: u16, bytes: &[u8]) {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap().write_all(bytes).await.unwrap();
}

/// Serves a mock until the test ends, and returns its URL.
pub async fn mock(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub async fn eventually<T>(what: &str, found: impl AsyncFnMut() -> Option<T>) -> T {
    within_patience(found).await.unwrap_or_else(|| panic!("never happened: {what}"))
}

/// Polls until `found` gives something. Only a hang takes two minutes.
pub async fn within_patience<T>(mut found: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let polling = async {
        loop {
            if let Some(value) = found().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.ok()
}

impl Server {
    /// Runs `program` in a folder that holds `files`. `{port}` and `{dir}` are filled in, in those and the arguments.
    pub fn spawn(program: &str, files: &[(&str, &str)], arguments: &[&str]) -> Self {
        let (port, dir) = (free_port(), TempDir::new().unwrap());
        let filled =
            |text: &str| text.replace("{port}", &port.to_string()).replace("{dir}", dir.path().to_str().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), filled(text)).unwrap());
        let log = std::fs::File::create(dir.path().join("output")).unwrap();
        let mut command = Command::new(program);
        command.args(arguments.iter().map(|argument| filled(argument))).current_dir(dir.path()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { port, process: command.spawn().unwrap_or_else(|error| panic!("{program}: {error}")), dir }
    }

    /// Returns once `path` answers 200.
    pub async fn ready(mut self, path: &str) -> Self {
        eventually("the server is ready", async || {
            assert!(self.process.try_wait().unwrap().is_none(), "the server ended:\n{}", self.output());
            self.get(path).await
        })
        .await;
        self
    }

    /// Returns once it takes connections.
    pub async fn listening(mut self) -> Self {
        eventually("the server listens", async || {
            assert!(self.process.try_wait().unwrap().is_none(), "the server ended:\n{}", self.output());
            TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.ok()
        })
        .await;
        self
    }

    /// Returns once its port is bound, without connecting to it.
    pub async fn bound(mut self) -> Self {
        let local = format!(" 0100007F:{:04X} 00000000:0000 ", self.port);
        eventually("the server binds its port", async || {
            assert!(self.process.try_wait().unwrap().is_none(), "the server ended:\n{}", self.output());
            let has = |table| std::fs::read_to_string(table).unwrap().contains(&local);
            (has("/proc/net/tcp") || has("/proc/net/udp")).then_some(())
        })
        .await;
        self
    }

    /// Lets it write what it holds.
    pub async fn terminate(&mut self) {
        super::service::signal(&self.process, rustix::process::Signal::TERM);
        self.process.wait().await.unwrap();
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// `files` are written beside prometheus.yml, such as rules.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub async fn prometheus(config: &str, files: &[(&str, &str)]) -> Self {
        let arguments =
            ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:{port}"];
        Self::spawn("prometheus", &[&[("prometheus.yml", config)], files].concat(), &arguments).ready("/-/ready").await
    }

    /// Exports the interfaces of the network namespace whose /sys is mounted at `sysfs`.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub async fn node_exporter(sysfs: &Path) -> Self {
        let sysfs = format!("--path.sysfs={}", sysfs.display());
        let arguments =
            ["--collector.disable-defaults", "--collector.netclass", &sysfs, "--web.listen-address=127.0.0.1:{port}"];
        Self::spawn("prometheus-node-exporter", &[], &arguments).ready("/metrics").await
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// What it has printed.
    pub fn output(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("output")).unwrap_or_default()
    }

    /// The body, if the answer is 200.
    pub async fn get(&self, path: &str) -> Option<String> {
        let response = super::service::http().get(format!("{}{path}", self.url())).send().await.ok()?;
        response.error_for_status().ok()?.text().await.ok()
    }

    pub async fn stop(&mut self) {
        self.process.kill().await.unwrap();
    }
}
