//! The commands of docs/tutorial.md, as the page has them, against the live lab.

use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use crate::support::live::ONE_LAB;
use crate::support::service::first_line;
use crate::support::{Ran, TestSite};

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// Words of a command, its exit code, and phrases that both the page and the command show. Any other command exits 0.
const EXPECTED: &[(&str, i32, &[&str])] = &[
    ("init mysite", 0, &["keep it private"]),
    ("device list", 0, &["PLATFORM", "waw-edge4-shell"]),
    ("device trust", 0, &["12 pinned now"]),
    ("device check", 0, &["12 devices ready"]),
    ("show ip bgp summary", 0, &["show ip bgp summary  data", "10.119.206.162"]),
    ("clear ip bgp", 1, &["refused", "Linesman only reads"]),
    ("baseline take", 0, &["of 7 devices"]),
    ("investigate", 0, &["FAULT  sea-edge26: bgp-as-mismatch, high confidence", CITED, "Ruled out", "chg-1"]),
    ("evidence show", 0, &["sea-edge26", "show bgp vrf all neighbors json"]),
    ("evidence verify", 0, &["Verified: "]),
    ("baseline diff", 1, &["prefix 10.30.25.0/24", "+   neighbor 10.119.206.161 remote-as 65000"]),
];

/// The check that the page looks up. Its id differs from run to run.
const CITED: &str = "sea-edge26: show bgp vrf all neighbors json";

/// Each command in the page's `console` blocks, with the output shown below it.
fn steps() -> impl Iterator<Item = (&'static str, &'static str)> {
    let blocks = PAGE.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|step| step.split_once('\n').unwrap_or((step, "")))
}

fn shell(dir: &Path, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(dir).env_remove("LINESMAN_SITE").env_remove("LINESMAN_LOG");
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    shell
}

#[test]
fn the_page_shows_what_is_expected_of_its_commands() {
    for (words, _, phrases) in EXPECTED {
        let (_, shown) = steps().find(|(command, _)| command.contains(words)).expect(words);
        assert!(phrases.iter().all(|phrase| shown.contains(phrase)), "{words}: {phrases:?} in\n{shown}");
    }
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn the_tutorial_leads_to_a_diagnosis() {
    let (_turn, folder) = (ONE_LAB.lock().await, TestSite::empty());
    let installed = Path::new(env!("CARGO_BIN_EXE_linesman")).parent().unwrap();
    let mut exports = format!("export PATH='{}':\"$PATH\"\n", installed.display());
    let (mut labs, mut cited) = (Vec::new(), String::new());

    for (command, _) in steps() {
        let command = match command.split(' ').collect::<Vec<_>>()[..] {
            ["cargo", "install", ..] | ["sudo", "apt-get", ..] => continue,
            ["export", ..] => {
                exports += &format!("{command}\n");
                continue;
            }
            [.., "lab", "up", _] => {
                let mut lab = shell(folder.dir(), &format!("{exports}exec {command}")).spawn().unwrap();
                if !first_line(&mut lab).await.starts_with("ready") {
                    panic!("{}", Ran::ended(lab).await.stderr);
                }
                labs.push(lab);
                continue;
            }
            // There is no terminal to answer on.
            [_, "device", "trust", ..] => format!("{command} --yes"),
            [_, "evidence", "show", _] => format!("linesman evidence show {cited}"),
            _ => command.to_owned(),
        };
        let expected = EXPECTED.iter().find(|(words, ..)| command.contains(words));
        let (_, code, phrases) = expected.copied().unwrap_or(("", 0, &[]));
        let ran = Ran::of(&mut shell(folder.dir(), &format!("{exports}{command} 2>&1"))).await.expect(code);
        assert!(phrases.iter().all(|phrase| ran.stdout.contains(phrase)), "{command}: {phrases:?} in\n{}", ran.stdout);
        if let Some(id) = ran.stdout.lines().find_map(|line| line.strip_suffix(CITED)) {
            cited = id.trim().to_owned();
        }
    }
}
