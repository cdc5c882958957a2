//! The live lab.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{Ran, TestSite, linesman};

const NOBODY: u32 = 65534;

/// Runs the binary on one site, as an ordinary user even when the tests run as root.
struct Unprivileged {
    home: TempDir,
    binary: PathBuf,
}

impl Unprivileged {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        std::fs::set_permissions(home.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
        // The build folder may be closed to other users. Another process copies, since a file that this one had open
        // for writing while another test forked could not be run.
        let binary = home.path().join("linesman");
        let copied = std::process::Command::new("install").arg(env!("CARGO_BIN_EXE_linesman")).arg(&binary).status();
        assert!(copied.unwrap().success());
        Self { home, binary }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().env("HOME", self.home.path()).env("LINESMAN_SITE", self.home.path().join("site"));
        command.args(arguments).current_dir(self.home.path()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if std::os::unix::fs::MetadataExt::uid(&self.home.path().metadata().unwrap()) == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments)).await
    }
}

async fn ready(command: &mut Command) -> Child {
    let mut lab = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(lab.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    if !line.starts_with("ready") {
        panic!("{line}{}", Ran::ended(lab).await.stderr);
    }
    lab
}

/// A living process's parent and start time, which together with its id never recur.
fn parent_and_start(pid: u32) -> Option<(u32, String)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    (fields[0] != "Z").then(|| (fields[1].parse().unwrap(), fields[19].to_owned()))
}

fn descendants(ancestor: u32) -> Vec<(u32, String)> {
    let pids = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let all: Vec<(u32, (u32, String))> = pids.filter_map(|pid| Some((pid, parent_and_start(pid)?))).collect();
    let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
    while let Some(next) = parents.pop() {
        for (pid, (_, start)) in all.iter().filter(|(_, (parent, _))| *parent == next) {
            parents.push(*pid);
            found.push((*pid, start.clone()));
        }
    }
    found
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[tokio::test]
async fn lists_the_scenarios_with_no_site() {
    let scenarios = Ran::of(&mut linesman(&["lab", "list", "--json"])).await.expect(0).json();
    let fault_of = |name: &str| scenarios.iter().find(|it| it["name"] == name).unwrap()["fault"].clone();
    assert_eq!([fault_of("wan-healthy"), fault_of("wan-prefix-list")], [Value::Null, "prefix-list".into()]);
}

#[tokio::test]
async fn mistakes_exit_2_and_a_real_site_is_left_alone() {
    let inventory = "name,host,platform\nr1,127.0.0.1,frr\n";
    let site = TestSite::unpinned(inventory, "");
    for (arguments, advice) in [
        (&["lab", "up", "wan-helthy"][..], "did you mean \"wan-healthy\""),
        (&["lab", "up", "wan-healthy"], "a lab needs a site of its own"),
        (&["lab", "exec", "r1", "--", "true"], "no lab of yours is running"),
    ] {
        let ran = site.run(arguments).await.expect(2);
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }
    assert_eq!(std::fs::read_to_string(site.dir().join("inventory.csv")).unwrap(), inventory);
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn an_ordinary_user_breaks_a_lab_by_hand_and_kill_9_leaves_nothing() {
    let user = Unprivileged::new();
    let mut lab = ready(&mut user.command(&["lab", "up", "campus-healthy", "--seed", "3"])).await;
    let devices = user.run(&["device", "list", "--json"]).await.expect(0).json();
    let name = |role: &str| devices.iter().find(|it| it["role"] == role).unwrap()["name"].as_str().unwrap();
    let (core, pc, server) = (name("core"), name("pc"), name("server"));

    user.run(&["lab", "up", "wan-healthy"]).await.expect(2);
    user.run(&["lab", "exec", "nobody", "--", "true"]).await.expect(2);
    let identity = user.run(&["lab", "exec", core, "--", "sh", "-c", "id -u; hostname; exit 7"]).await.expect(7);
    assert_eq!(identity.stdout, format!("0\n{core}\n"));
    for file in files_under(&user.home.path().join("site")).iter().filter(|file| file.is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("campus-healthy"), "{file:?}");
    }

    // The filter drops everything, and the management traffic must still pass.
    let filter =
        "add table inet t; add chain inet t f { type filter hook forward priority 0; }; add rule inet t f counter drop";
    user.run(&["lab", "exec", core, "--", "nft", filter]).await.expect(0);
    let report = user.run(&["investigate", &format!("{pc} cannot reach {server}"), "--json"]).await.expect(0).json();
    let cause = &report[0]["causes"][0];
    assert_eq!([&cause["device"], &cause["kind"]], [core, "filter-traffic"], "{}", report[0]);

    let processes = descendants(lab.id().unwrap());
    assert!(processes.len() > 20, "{processes:?}");
    lab.kill().await.unwrap();
    let is_alive = |(pid, start): &(u32, String)| parent_and_start(*pid).is_some_and(|(_, now)| now == *start);
    let all_gone = async {
        while processes.iter().any(is_alive) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), all_gone).await.expect("a process outlived the lab");
    user.run(&["lab", "exec", core, "--", "true"]).await.expect(2);
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn a_lab_takes_over_a_new_site_and_keeps_its_settings() {
    let site = TestSite::unpinned("name,host,platform\n", "[budgets.case]\nsteps = 7\n");
    for scenario in ["campus-command-denied", "fabric-healthy"] {
        let lab = ready(&mut site.command(&["lab", "up", scenario])).await;
        let settings = std::fs::read_to_string(site.dir().join("site.toml")).unwrap();
        assert!(settings.contains("steps = 7"), "{settings}");
        assert_eq!(settings.contains("nft"), scenario == "campus-command-denied", "{settings}");
        site.run(&["run", "role:server", "ip route show"]).await.expect(0);
        Command::new("kill").args(["-INT", &lab.id().unwrap().to_string()]).status().await.unwrap();
        Ran::ended(lab).await.expect(0);
    }
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn a_generated_lab_tells_its_change_and_its_ordinary_user_can_ping_but_not_read_filters() {
    let user = Unprivileged::new();
    let mut command = user.command(&["lab", "up", "generated", "--seed", "3", "--inventory", "ordinary-user"]);
    let mut lab = command.spawn().unwrap();
    let (mut lines, mut told) = (BufReader::new(lab.stdout.take().unwrap()).lines(), String::new());
    while !told.contains("Ctrl-C") {
        let Some(line) = lines.next_line().await.unwrap() else { panic!("{}", Ran::ended(lab).await.stderr) };
        told += &format!("{line}\n");
    }
    assert!(told.starts_with("ready") && told.contains("<->"), "{told}");
    let (node, change) = told.lines().find_map(|line| line.strip_prefix("Changed on ")?.split_once(": ")).unwrap();
    assert_eq!(user.run(&["lab", "exec", node, "--", "hostname"]).await.expect(0).stdout.trim(), node);
    for file in files_under(&user.home.path().join("site")).iter().filter(|file| file.is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(change), "{file:?}");
    }

    let devices = user.run(&["device", "list", "--json"]).await.expect(0).json();
    let shell = devices.iter().find(|it| it["platform"] == "linux").unwrap()["name"].as_str().unwrap();
    let ping = user.run(&["run", shell, "ping -c 1 127.0.0.1"]).await.expect(0);
    assert!(ping.stdout.contains("1 received"), "{}", ping.stdout);
    let filters = user.run(&["run", shell, "nft list ruleset"]).await.expect(1);
    assert!(filters.stdout.contains("command not found"), "{}{}", filters.stdout, filters.stderr);
}
