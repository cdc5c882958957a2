//! Input beyond a limit is refused by name, by a process that has little memory and processor time.

use std::process::Stdio;

use tokio::process::Command;

use crate::support::{Ran, TestSite};

async fn confined(site: &TestSite, arguments: &[&str]) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 600000 && ulimit -t 60 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_linesman")]);
    command.args(arguments).env("LINESMAN_SITE", site.dir()).env("TOKIO_WORKER_THREADS", "2").current_dir(site.dir());
    Ran::of(command.stdout(Stdio::piped()).stderr(Stdio::piped())).await
}

#[tokio::test]
async fn endless_and_deeply_nested_input_is_refused_in_bounded_memory() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    let deep = "[".repeat(100_000);
    std::fs::create_dir(site.dir().join("deep")).unwrap();
    site.write("deep/profile.toml", format!("a = {deep}"));
    site.write("deep.bundle", format!("{{\"key\": {deep}\n"));
    for (arguments, words) in [
        (&["device", "import", "--from", "ansible", "/dev/zero"][..], "64 MiB"),
        (&["plugin", "test", "deep"], "profile.toml"),
        (&["evidence", "verify", "deep.bundle"], "bundle"),
        (&["investigate", &"x".repeat(8001)], "8000"),
    ] {
        let ran = confined(&site, arguments).await;
        assert!(matches!(ran.code, Some(1 | 2)) && ran.stderr.contains(words), "{words}: {:.300}", ran.stderr);
    }
    for (settings, words) in [("inventory = '/dev/zero'".to_owned(), "64 MiB"), (format!("a = {deep}"), "site.toml")] {
        site.write("site.toml", settings);
        assert!(confined(&site, &["device", "list"]).await.expect(2).stderr.contains(words));
    }
}
