//! Input beyond a limit is refused by name, by a process that has little memory and processor time.

mod cases;
mod devices;
mod files;
mod requests;
mod sources;

use std::process::Stdio;

use tokio::process::Command;

use crate::support::{Ran, TestSite};

/// The binary under both caps. `feed` is what a shell's command line has before it, such as a pipe.
fn capped(site: &TestSite, feed: &str, arguments: &[&str]) -> Command {
    let script = format!(r#"ulimit -d 600000 && ulimit -t 60 && {feed} exec "$@""#);
    let mut command = Command::new("sh");
    command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_linesman")]).args(arguments).current_dir(site.dir());
    command.env("LINESMAN_SITE", site.dir()).env("NOC_PASSWORD", linesman_sim::PASSWORD);
    command.env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2");
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

async fn confined(site: &TestSite, arguments: &[&str]) -> Ran {
    Ran::of(&mut capped(site, "", arguments)).await
}

/// Checks that a command ended by itself, as a failure, with these words.
#[track_caller]
fn refused(Ran { code, stdout, stderr }: Ran, words: &str) {
    let is_named = stderr.contains(words) || stdout.contains(words);
    assert!(matches!(code, Some(1 | 2)) && is_named, "{words}: {code:?}\n{stderr:.600}\n{stdout:.600}");
}

/// Its one device is on loopback, with nothing listening for SSH.
fn site(settings: &str) -> TestSite {
    TestSite::unpinned("name,host,port,platform\nr1,127.0.0.1,1,cisco_ios\n", settings)
}
