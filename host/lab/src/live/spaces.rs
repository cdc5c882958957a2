//! The namespaces of one lab, and running commands in them.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin};

use super::Isolation;
use crate::LabError;

const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/frr";
const PROGRAMS: &[&str] =
    &["bash", "unshare", "nsenter", "ip", "tc", "nft", "ping", "perl", "sshd", "ssh-keygen", "vtysh", "zebra"];
/// Names a program that runs its arguments on another kernel, with the same files. `tests/guest` sets it.
const GUEST: &str = "LINESMAN_LAB_GUEST";
const NOBODY: u32 = 65534;
const SCRIPT_DEADLINE: Duration = Duration::from_secs(300);

/// The pseudo-node that holds the middles of cables.
pub(crate) const WIRES: &str = "@wires";

/// Owns a lab's first process. The lab ends when this is dropped, or when our process ends in any way.
pub(crate) struct Keeper {
    process: Child,
    lifeline: Option<ChildStdin>,
    pub spaces: Spaces,
}

/// The way in to a running lab, which another process of the same user can take too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Spaces {
    pid: u32,
    /// Tells this lab from whatever has the same process id later.
    token: String,
    /// The user that the lab runs as, if not ours.
    #[serde(skip)]
    user: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guest: Option<PathBuf>,
}

impl Keeper {
    pub async fn start(isolation: Isolation) -> Result<Self, LabError> {
        require(PROGRAMS)?;
        let token = format!("{:032x}", fastrand::u128(..));
        let user =
            (isolation == Isolation::SealedAndNeverRoot && rustix::process::geteuid().is_root()).then_some(NOBODY);
        let guest = std::env::var_os(GUEST).map(PathBuf::from);
        if guest.is_some() && isolation == Isolation::SealedAndNeverRoot {
            return Err(LabError::Usage(
                "a lab in a guest runs as root, so a baseline cannot be scored there".to_owned(),
            ));
        }
        let mut command = tokio::process::Command::from(clean_command("sh", user, guest.as_deref()));
        // In a guest, the process that we start is not the keeper.
        command.args(["-c", r#"printf '%s ' $$; exec unshare "$@""#, "sh"]);
        command.args(["-Urnm", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-c"]);
        command.args([
            include_str!("keeper.sh"),
            "linesman-lab",
            &token,
            if isolation == Isolation::Open { "open" } else { "sealed" },
        ]);
        // In a group of its own, Ctrl-C reaches us alone, and we take the lab down in order.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().map_err(LabError::io("run unshare"))?;

        let mut greeting = String::new();
        if let Some(output) = process.stdout.take() {
            BufReader::new(output).read_line(&mut greeting).await.map_err(LabError::io("start the lab"))?;
        }
        if let Some(pid) = greeting.strip_suffix(" started\n").and_then(|pid| pid.parse().ok()) {
            return Ok(Self { lifeline: process.stdin.take(), process, spaces: Spaces { pid, token, user, guest } });
        }
        let mut complaint = String::new();
        if let Some(mut errors) = process.stderr.take() {
            errors.read_to_string(&mut complaint).await.map_err(LabError::io("start the lab"))?;
        }
        Err(LabError::NoNamespaces(complaint.trim().to_owned()))
    }

    /// Returns once every process of the lab has gone.
    pub async fn stop(mut self) {
        drop(self.lifeline.take());
        self.ended().await;
    }

    pub async fn ended(&mut self) {
        if let Err(error) = self.process.wait().await {
            tracing::warn!(%error, "cannot wait for the lab to end");
        }
    }
}

impl Spaces {
    pub async fn is_running(&self) -> bool {
        self.script(None, &format!("read -r token </run/lab/token; [ \"$token\" = {} ]", self.token)).await.is_ok()
    }

    pub fn is_in_a_guest(&self) -> bool {
        self.guest.is_some()
    }

    /// The routing software and its release.
    pub async fn software(&self) -> Result<String, LabError> {
        let output = self.output(None, "zebra --version | head -n 1").await?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().replace("zebra version", "FRR"))
    }

    /// A command to which a program and its arguments are yet to be added. With no node, it runs beside the keeper.
    pub fn command(&self, node: Option<&str>) -> Command {
        let mut command = clean_command("nsenter", self.user, self.guest.as_deref());
        command.args(["-t", &self.pid.to_string(), "--user", "--mount", "--net", "--preserve-credentials"]);
        command.arg(format!("--pid=/proc/{}/ns/pid_for_children", self.pid)).arg("--");
        if let Some(node) = node {
            command.args(["sh", "/run/lab/enter", node]);
        }
        command
    }

    /// Runs a script, whatever its exit status. It goes by a pipe, so no process list or file shows it.
    pub async fn output(&self, node: Option<&str>, script: &str) -> Result<Output, LabError> {
        let mut command = tokio::process::Command::from(self.command(node));
        command.args(["bash", "-s"]).process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let run = async {
            let mut process = command.spawn()?;
            if let Some(mut input) = process.stdin.take() {
                // A script that could not start says why on its standard error.
                input.write_all(format!("{{\n{script}\n}} </dev/null\n").as_bytes()).await.ok();
            }
            process.wait_with_output().await
        };
        let output = tokio::time::timeout(SCRIPT_DEADLINE, run).await.unwrap_or_else(|late| Err(late.into()));
        output.map_err(LabError::io("run a command in the lab"))
    }

    /// Runs a script in which every command must succeed.
    pub async fn script(&self, node: Option<&str>, script: &str) -> Result<(), LabError> {
        let output = self.output(node, &format!("set -eu\n{script}")).await?;
        if output.status.success() {
            return Ok(());
        }
        let said = [output.stdout, output.stderr].concat();
        let place = node.unwrap_or("the lab");
        Err(LabError::Failed(format!("setting up {place} failed: {}", String::from_utf8_lossy(&said).trim())))
    }
}

pub(super) fn require(programs: &[&str]) -> Result<(), LabError> {
    let installed = |program: &&str| SEARCH_PATH.split(':').any(|folder| Path::new(folder).join(program).exists());
    let missing: Vec<&str> = programs.iter().copied().filter(|program| !installed(program)).collect();
    if missing.is_empty() { Ok(()) } else { Err(LabError::Missing(missing.join(", "))) }
}

/// The caller's environment may hold secrets, and its language would change what devices print.
fn clean_command(program: &str, user: Option<u32>, guest: Option<&Path>) -> Command {
    let mut command = Command::new(guest.unwrap_or(Path::new(program)));
    command.args(guest.map(|_| program));
    command.env_clear().env("PATH", SEARCH_PATH).current_dir("/");
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    command
}

/// Shell text that gives `text` to a command as its standard input.
pub(crate) fn fed(command: &str, text: &str) -> String {
    format!("{command} <<'END_OF_INPUT'\n{}\nEND_OF_INPUT\n", text.trim_end())
}
