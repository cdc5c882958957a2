//! A hub, its NATS servers and its sites, set up with the commands that an operator would use.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use linesman_sim::Running;
use serde_json::Value;
use tokio::process::{Child, Command};

use crate::support::servers::eventually;
use crate::support::service::Service;
use crate::support::{FAST, TestSite};

pub struct Nats {
    pub address: String,
    pub folder: PathBuf,
    process: Option<Child>,
}

impl Nats {
    pub async fn start(&mut self) {
        let log = std::fs::File::create(self.folder.join("output")).unwrap();
        let mut command = Command::new("nats-server");
        command.args(["-c", "nats.conf"]).current_dir(&self.folder).stdin(Stdio::null()).stderr(log);
        self.process = Some(command.kill_on_drop(true).spawn().expect("nats-server"));
        self.logs("Listening for client connections").await;
    }

    pub async fn logs(&mut self, words: &str) {
        eventually(words, async || {
            let output = std::fs::read_to_string(self.folder.join("output")).unwrap();
            assert!(self.process.as_mut().unwrap().try_wait().unwrap().is_none(), "{output}");
            output.contains(words).then_some(())
        })
        .await;
    }

    pub async fn reload(&mut self) {
        let pid = rustix::process::Pid::from_raw(self.process.as_ref().unwrap().id().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::HUP).unwrap();
        self.logs("Reloaded server configuration").await;
    }

    pub async fn kill(&mut self) {
        self.process.take().unwrap().kill().await.unwrap();
    }
}

/// On a loopback address of its own, so that no other test takes its ports while it is down.
fn free_address() -> String {
    loop {
        let (ip, port) =
            (Ipv4Addr::new(127, 77, fastrand::u8(..), fastrand::u8(1..255)), fastrand::u16(20_000..28_000));
        if [port, port + 2000].iter().all(|port| TcpListener::bind((ip, *port)).is_ok()) {
            return format!("{ip}:{port}");
        }
    }
}

pub fn empty_site() -> TestSite {
    TestSite::unpinned("name,host,platform\n", "")
}

pub struct Rig {
    pub nats: Vec<Nats>,
    pub service: Option<Service>,
    pub hub: TestSite,
}

impl Rig {
    /// With nothing started.
    pub async fn stopped(servers: usize) -> Self {
        let (hub, addresses) = (empty_site(), (0..servers).map(|_| free_address()).collect::<Vec<_>>());
        let made = hub.run(&["fleet", "init", "--seats", "5", &addresses.join(",")]).await.expect(0);
        let nats = addresses.into_iter().zip(made.stdout.lines());
        let nats = nats.map(|(address, folder)| Nats { address, folder: folder.into(), process: None }).collect();
        Self { nats, service: None, hub }
    }

    pub async fn start(servers: usize) -> Self {
        let mut rig = Self::stopped(servers).await;
        for nats in &mut rig.nats {
            nats.start().await;
        }
        rig.start_hub().await;
        rig
    }

    pub async fn start_hub(&mut self) {
        self.service = Some(self.hub.serve().await);
    }

    pub async fn stop_hub(&mut self) {
        self.service.take().unwrap().terminate().await;
    }

    pub async fn invite(&self, name: &str) -> String {
        self.hub.run(&["fleet", "enrol", name]).await.expect(0);
        self.hub.dir().join(format!("{name}.invitation")).display().to_string()
    }

    /// A site that has joined. `settings` end its [fleet].
    pub async fn site(&self, name: &str, devices: &[(&str, &str, &Running)], settings: &str) -> TestSite {
        let site = if devices.is_empty() { empty_site() } else { TestSite::of(devices, FAST).await };
        join(&site, &self.invite(name).await, settings).await;
        site
    }

    pub async fn listed(&self, name: &str) -> Value {
        self.hub.run(&["fleet", "list", "--json"]).await.json().into_iter().find(|site| site["name"] == name).unwrap()
    }

    pub async fn until(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || Some(self.listed(name).await).filter(&holds)).await
    }

    pub async fn online(&self, name: &str) {
        self.until(name, "the site is online", |site| site["state"] == "online" && site["checkpoint"].is_object())
            .await;
    }

    /// The questions of the reports that the hub has, oldest first, once it has `count` and the site has no more.
    pub async fn delivered(&self, name: &str, site: &TestSite, count: u64) -> Vec<String> {
        self.until(name, "the reports arrive", |site| site["reports"].as_u64() >= Some(count)).await;
        link_until(site, "the outbox empties", |link| link["queued"] == 0).await;
        let cases = self.hub.run(&["fleet", "cases", name, "--json"]).await.expect(0);
        cases.column("question").into_iter().rev().collect()
    }
}

pub async fn join(site: &TestSite, invitation: &str, settings: &str) {
    site.run(&["fleet", "join", invitation]).await.expect(0);
    let text = std::fs::read_to_string(site.dir().join("site.toml")).unwrap();
    site.write("site.toml", format!("{text}heartbeat = \"1s\"\n{settings}"));
}

pub async fn link_until(site: &TestSite, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(what, async || {
        Some(site.run(&["fleet", "status", "--json"]).await.json()[0]["link"].clone()).filter(&holds)
    })
    .await
}

/// Ends a case with a report, and asks no device.
pub async fn close_a_case(site: &TestSite, question: &str) {
    let id = site.run(&["case", "open", question, "--json"]).await.expect(0).column("id").remove(0);
    site.run(&["case", "cancel", &id]).await.expect(0);
}

pub async fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-aT").args([from, to]).status().await.unwrap().success());
}

/// The site's store, as a backup would hold it.
pub struct Snapshot(tempfile::TempDir);

impl Snapshot {
    pub async fn of(site: &TestSite) -> Self {
        let kept = tempfile::TempDir::new().unwrap();
        copy(&site.dir().join("state"), kept.path()).await;
        Self(kept)
    }

    pub async fn restore(&self, site: &TestSite) {
        std::fs::remove_dir_all(site.dir().join("state")).unwrap();
        copy(self.0.path(), &site.dir().join("state")).await;
    }
}
