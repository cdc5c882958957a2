//! Files and pipes that are endless, deeply nested, or short and stand for much.

use linesman_core::{Redacted, Request};
use linesman_store::{Entry, Header, RecordKind, Store};

use super::{capped, confined, refused, site};
use crate::support::Ran;

#[tokio::test]
async fn endless_and_deeply_nested_input_is_refused_in_bounded_memory() {
    let (site, deep) = (site(""), "[".repeat(100_000));
    let profile = |name: &str, more: &str| {
        std::fs::create_dir(site.dir().join(name)).unwrap();
        site.write(&format!("{name}/profile.toml"), format!("format = 1\nplatform = '{name}'\nversion = '1'\n{more}"));
    };
    profile("deep", &format!("a = {deep}"));
    profile("nested", &format!("a = {}{}", "[".repeat(33), "]".repeat(33)));
    (0..9).for_each(|link| profile(&format!("p{link}"), &format!("extends = '../p{}'", link + 1)));
    profile("p9", "");
    site.write("deep.bundle", format!("{{\"key\": {deep}\n"));
    site.write("deep.yml", format!("a: {}{}", "[".repeat(200), "]".repeat(200)));
    let aliases = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    site.write("aliases.yml", format!("a0: &a0 [x]\n{}", aliases.collect::<String>()));
    site.write("commas.csv", format!("name,host,platform\n{}", ",".repeat(30 << 20)));
    site.write("bare.wasm", b"\0asm\x0d\x00\x01\x00");
    for (arguments, words) in [
        (&["device", "import", "--from", "ansible", "/dev/zero"][..], "64 MiB"),
        (&["device", "import", "--from", "ansible", "deep.yml"], "too deeply nested"),
        (&["device", "import", "--from", "ansible", "aliases.yml"], "too large"),
        (&["plugin", "test", "deep"], "profile.toml"),
        (&["plugin", "test", "nested"], "over 32 deep"),
        (&["plugin", "test", "p0"], "over 8 deep"),
        (&["plugin", "inspect", "/dev/zero"], "64 MiB"),
        (&["plugin", "pack", "bare.wasm", "--data", "/dev/zero"], "64 MiB"),
        (&["evidence", "verify", "deep.bundle"], "bundle"),
        (&["evidence", "verify", "/dev/zero"], "not a Linesman bundle"),
        (&["investigate", &"x".repeat(8001)], "8000"),
    ] {
        refused(confined(&site, arguments).await, words);
    }
    for (settings, words) in [
        ("inventory = '/dev/zero'", "64 MiB"),
        ("inventory = 'commas.csv'", "2000000 cells"),
        (&format!("a = {deep}"), "site.toml"),
        ("[limits]\nmax_reply_size = '2 GiB'", "at most 1 GiB"),
        ("[hub]\nservers = '127.0.0.1:1'\nseats = 100001", "at most 100000"),
    ] {
        site.write("site.toml", settings);
        refused(confined(&site, &["device", "list"]).await.expect(2), words);
    }
    site.write("site.toml", "[credentials.default]\nusername = 'noc'\npassword = { file = '/dev/zero' }");
    refused(confined(&site, &["run", "r1", "show clock"]).await, "over 1 MiB");
}

#[tokio::test]
async fn a_pipe_without_end_is_refused() {
    let (site, letters) = (site(""), r"tr '\0' x < /dev/zero |");
    for (feed, arguments, words) in [
        (letters, &["plugin", "redact", "--jsonl"][..], "line 1 of the input is over the limit of 64 MiB"),
        ("cat /dev/zero |", &["plugin", "redact", "--jsonl"], "64 MiB"),
        (letters, &["case", "call", "case-1", "find_devices", "-"], "64 MiB"),
        (letters, &["user", "add", "noc", "--role", "viewer"], "1024 characters"),
    ] {
        refused(Ran::of(&mut capped(&site, feed, arguments)).await, words);
    }
}

#[tokio::test]
async fn a_bundle_may_hold_a_long_record_but_not_go_on_for_ever() {
    let site = site("");
    let text = format!("{}\n", "x".repeat(1 << 20)).repeat(65);
    let entry = Entry::of_text(Header::now(RecordKind::Check, "ssh", &Request::default()), Redacted::composed(text));
    let (store, mut bundle) = (Store::open(site.dir()).unwrap(), Vec::new());
    store.append_one(entry).await.unwrap();
    store.export(None, &mut bundle).unwrap();
    site.write("bundle", bundle);
    confined(&site, &["evidence", "verify", "bundle"]).await.expect(0);
    for (start, rest, words) in [
        ("head -n 1", "cat /dev/zero", "line 2 is missing or damaged"),
        ("head -n 1", r"tr '\0' '[' < /dev/zero", "line 2 is missing or damaged"),
        ("head -c 5000", "cat /dev/zero", "line 2 is missing or damaged"),
        ("head -c 5000", r"tr '\0' x < /dev/zero", "line 2 is over the limit of 1 GiB"),
        ("head -n 2", "cat /dev/zero", "closing signature"),
    ] {
        let feed = format!("({start} bundle; {rest}) |");
        refused(Ran::of(&mut capped(&site, &feed, &["evidence", "verify", "/dev/stdin"])).await, words);
    }
}
