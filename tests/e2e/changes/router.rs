//! A simulated router with one shut port, which takes the lines that enable it, and a site that may change it.
//!
//! Its replies to writes are synthetic, written from each vendor's guide.

use std::sync::{Arc, Mutex};

use linesman_sim::network::{Fault, Network, Vendor};
use linesman_sim::{Answer, Device, Running, Step, USERNAME};
use serde_json::Value;

use crate::support::{FAST, Ran, TestSite};

pub const NAME: &str = "core-a";

#[derive(Default)]
pub struct State {
    pub is_enabled: bool,
    pub has_timer: bool,
    pub is_timer_running: bool,
    /// Enabling the port does not bring its link up.
    pub is_unplugged: bool,
    /// The next of this line gets this answer, after taking its effect or not.
    pub trap: Option<(Trigger, bool, Answer)>,
    pub received: Vec<String>,
    candidate: Option<bool>,
}

pub enum Trigger {
    Line(&'static str),
    /// By its place in `received`.
    Number(usize),
}

pub struct Bench {
    pub site: TestSite,
    pub device: Running,
    pub approver: String,
    pub port: &'static str,
    state: Arc<Mutex<State>>,
}

impl State {
    /// `None` for a line that the simulated network answers.
    fn take(&mut self, vendor: Vendor, line: &str) -> Option<Answer> {
        let top = prompt(vendor);
        let within = if vendor == Vendor::Junos { format!("{USERNAME}@{NAME}# ") } else { format!("{NAME}(config)#") };
        let to = |prompt: &str, text: &str| {
            Some(Answer(
                [Step::text(text)]
                    .into_iter()
                    .filter(|_| !text.is_empty())
                    .chain([Step::SetPrompt(prompt.into())])
                    .collect(),
            ))
        };
        let words: Vec<&str> = line.split(' ').collect();
        match words[..] {
            ["show", "archive"] if self.has_timer => to(&top, "The next archive file will be named flash:archive-1"),
            ["show", "archive", "config", ..] if self.is_timer_running => {
                to(&top, "Timer type: absolute\nTimer value: 5 min")
            }
            ["show", "archive", "config", ..] => to(&top, "%No Rollback Confirmed Change pending"),
            ["show", "configuration", "sessions"] if self.is_timer_running => {
                to(&top, "  Name  State\n  linesman  pendingCommitTimer")
            }
            ["show", "configuration", "sessions"] => to(&top, "Maximum number of completed sessions: 1"),
            ["show", "system", "commit"] => to(
                &top,
                &format!(
                    "0   2026-01-05 10:00:00 UTC by noc via cli{}",
                    if self.is_timer_running { "\n    rollback pending" } else { "" }
                ),
            ),
            ["configure", "confirm"] | ["configure", "session", _, "commit"] => {
                self.is_timer_running = false;
                to(&top, "")
            }
            ["configure", "revert", "now"] | ["configure", "session", _, "abort"] => {
                (self.is_timer_running, self.is_enabled) = (false, false);
                to(&top, "")
            }
            ["configure", ..] => {
                self.is_timer_running |= line.contains("revert timer");
                to(&within, if vendor == Vendor::Junos { "Entering configuration mode" } else { "" })
            }
            ["interface", _] => to(&within, ""),
            ["no", "shutdown"] | ["shutdown"] | [_, "interfaces", _, "disable"] => {
                self.candidate = Some(["no", "delete"].contains(&words[0]));
                self.is_enabled = self.candidate.take_if(|_| vendor == Vendor::Ios).unwrap_or(self.is_enabled);
                to(&within, "")
            }
            ["commit", ..] | ["end"] => {
                self.is_enabled = self.candidate.take().unwrap_or(self.is_enabled);
                self.is_timer_running = if line == "end" { self.is_timer_running } else { line != "commit and-quit" };
                to(&top, if vendor == Vendor::Junos { "commit complete\nExiting configuration mode" } else { "" })
            }
            ["write", "memory"] => to(
                &top,
                if vendor == Vendor::Ios { "Building configuration...\n[OK]" } else { "Copy completed successfully." },
            ),
            _ => None,
        }
    }
}

fn prompt(vendor: Vendor) -> String {
    if vendor == Vendor::Junos { format!("{USERNAME}@{NAME}> ") } else { format!("{NAME}#") }
}

impl Bench {
    /// `settings` end its [changes].
    pub async fn of(vendor: Vendor, settings: &str) -> Self {
        let (healthy, state) = (Network::two_sites([vendor; 3]), Arc::new(Mutex::new(State::default())));
        let [shut, unplugged] = [Fault::ShutPort { router: NAME, port: 2 }, Fault::CutCable { router: NAME, port: 2 }]
            .map(|fault| healthy.clone().with(&fault).unwrap());
        let its = state.clone();
        let cli = move |line: &str| {
            let mut state = its.lock().unwrap();
            let number = state.received.len();
            state.received.push(line.to_owned());
            let trap = state.trap.take_if(|(trigger, ..)| match trigger {
                Trigger::Line(wanted) => line == *wanted,
                Trigger::Number(wanted) => number == *wanted,
            });
            let own = trap
                .as_ref()
                .is_none_or(|(_, takes_effect, _)| *takes_effect)
                .then(|| state.take(vendor, line))
                .flatten();
            let network = if !state.is_enabled {
                &shut
            } else if state.is_unplugged {
                &unplugged
            } else {
                &healthy
            };
            trap.map(|(.., answer)| answer).or(own).unwrap_or_else(|| {
                // A real router takes the short name too.
                Answer::text(network.reply(NAME, &line.replace(" Gi0/", " GigabitEthernet0/")).unwrap())
            })
        };
        let device = Device::new(prompt(vendor), cli).start().await.unwrap();
        let site = TestSite::of(&[(NAME, vendor.platform(), &device)], "").await;
        let port = match vendor {
            Vendor::Junos => "ge-0/0/2",
            Vendor::Eos => "Ethernet2",
            _ => "Gi0/2",
        };
        site.write("write-password", linesman_sim::PASSWORD);
        let bench = Self { approver: site.token("approver").await, site, device, port, state };
        bench.configure(settings);
        bench
    }

    pub fn configure(&self, settings: &str) {
        let credential =
            format!("[credentials.writer]\nusername = {USERNAME:?}\npassword = {{ file = 'write-password' }}");
        let changes = "[changes]\nenabled = true\ncredential = 'writer'\nsettle = '1s'\nper_hour = 999";
        self.site.configure(&format!("{FAST}{credential}\n{changes}\n{settings}"));
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// All that it received but reads.
    pub fn writes(&self) -> Vec<String> {
        self.state().received.iter().filter(|line| !line.starts_with("show ")).cloned().collect()
    }

    pub async fn propose(&self, more: &[&str]) -> Value {
        let interface = format!("interface={}", self.port);
        let arguments = ["change", "propose", NAME, "interface-enable", &interface, "--reason", "a test", "--json"];
        self.site.run(&[&arguments, more].concat()).await.expect(0).json().remove(0)
    }

    pub async fn approve(&self, id: &str) -> Ran {
        self.site.run_as(&self.approver, &["change", "approve", id, "--yes"]).await
    }

    pub async fn approved(&self, more: &[&str]) -> String {
        let id = self.propose(more).await["id"].as_str().unwrap().to_owned();
        self.approve(&id).await.expect(0);
        id
    }

    pub async fn change(&self, action: &str, id: &str) -> Ran {
        self.site.run(&["change", action, id, "--json"]).await
    }
}
