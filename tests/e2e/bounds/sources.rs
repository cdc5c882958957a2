//! Sources that hold, or send, more than an answer takes.

use std::collections::HashMap;
use std::fs::{File, create_dir_all};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::extract::Query;
use axum::{Form, Json, Router};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::Command;

use super::{capped, confined, site};
use crate::support::servers::{Server, eventually, free_port, mock, send};
use crate::support::{FAST, Ran, TestSite};

/// All that a query about r1 prints.
async fn ask(site: &TestSite, query: &[&str]) -> String {
    let ran = confined(site, &[&["source", "query"], query, &["--device", "r1", "--json"]].concat()).await;
    assert!(matches!(ran.code, Some(0 | 1)), "{ran:?}");
    ran.stdout
}

#[track_caller]
fn has(answer: &str, words: &str) {
    assert!(answer.contains(words), "{words}: {answer:.2000}");
}

#[tokio::test]
async fn a_large_file_and_a_deep_or_endless_folder_are_gaps() {
    let site = site("[sources.knowledge]\nfolders = 'runbooks'\n[sources.intent]\nconfigurations = 'golden'\n");
    for (file, bytes) in
        [("runbooks/large.md", 1 << 20), ("golden/r1.cfg", 32 << 20), ("runbooks/1/2/3/4/5/6/7/8/a", 0)]
    {
        let path = site.dir().join(file);
        create_dir_all(path.parent().unwrap()).unwrap();
        File::create(path).unwrap().set_len(bytes + 1).unwrap();
    }
    let answer = ask(&site, &["knowledge", "links"]).await;
    has(&answer, "large.md is left out, since it is over 1 MiB");
    has(&answer, "folders 8 deep are left out");
    has(&ask(&site, &["intent", "configuration"]).await, "r1.cfg is over 32 MiB");

    create_dir_all(site.dir().join("golden/a/2/3/4/5/6/7/8")).unwrap();
    std::fs::rename(site.dir().join("golden/r1.cfg"), site.dir().join("golden/a/2/3/4/5/6/7/8/r1.cfg")).unwrap();
    has(&ask(&site, &["intent", "configuration"]).await, "named for r1; folders 8 deep are left out");

    (0..10).for_each(|n| std::os::unix::fs::symlink(".", site.dir().join(format!("golden/{n}"))).unwrap());
    has(&ask(&site, &["intent", "configuration"]).await, "over 100000 files");
}

#[tokio::test]
async fn pages_and_series_beyond_their_limits_are_told_of() {
    type Fields = HashMap<String, String>;
    let netbox = async |Query(query): Query<Fields>| {
        let page = query.get("page").map_or(1, |page| page.parse::<u32>().unwrap());
        Json(json!({"next": format!("http://127.0.0.1/?page={}", page + 1), "results": []}))
    };
    let prometheus = async |Form(form): Form<Fields>| {
        let values = json!([[form["start"].parse::<f64>().unwrap(), "1"]]);
        let series =
            (0..65).map(|n| json!({"metric": {"instance": "r1", "ifName": format!("e{n}")}, "values": values}));
        Json(json!({"status": "success", "data": {"result": Vec::from_iter(series)}}))
    };
    let url = mock(Router::new().route("/api/v1/query_range", axum::routing::post(prometheus)).fallback(netbox)).await;
    let site = site(&format!(
        "{FAST}[sources.netbox]\nurl = '{url}'\ntoken = {{ env = 'NOC_PASSWORD' }}\n[sources.prometheus]\nurl = '{url}'\n"
    ));
    has(&ask(&site, &["intent"]).await, "within 2000 pages");
    has(&ask(&site, &["metrics", "traffic_in"]).await, "5 more series never change, and are left out");
}

#[tokio::test]
async fn a_syslog_sender_loses_its_oldest_connection_and_an_answer_its_commonest_lines() {
    let port = free_port();
    let site = site(&format!("[sources.syslog]\ntcp = '127.0.0.1:{port}'\n"));
    let _service = site.serve_with(capped(&site, "", &["serve", "--listen", "127.0.0.1:0"])).await;
    let mut streams = Vec::new();
    for _ in 0..65 {
        streams.push(TcpStream::connect(("127.0.0.1", port)).await.unwrap());
    }
    assert_eq!(streams[0].read(&mut [0]).await.unwrap(), 0);

    // Lines that differ only in their numbers would be one group.
    let word = |n: u16| String::from_iter([n / 26, n % 26].map(|letter| char::from(b'a' + letter as u8)));
    send(port, (0..305).map(|n| format!("<13>app: said x{}\n", word(n))).collect::<String>().as_bytes()).await;
    let all = async || Some(ask(&site, &["logs"]).await).filter(|answer| answer.contains("305 lines matched"));
    has(&eventually("the lines arrive", all).await, "5 of 305 lines of r1 are left out");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_long_history_is_cut_and_a_large_answer_of_git_is_a_gap() {
    let site = site("[sources.intent]\ngit = 'backups'\n");
    create_dir_all(site.dir().join("backups")).unwrap();
    let commit = async |times: u32, write: &str| {
        let commit = "git add . && git -c user.name=oxidized -c user.email=o@example.net commit -qm update";
        let script = format!("git init -q && for n in $(seq {times}); do {write} && {commit}; done");
        Ran::of(Command::new("sh").args(["-c", &script]).current_dir(site.dir().join("backups"))).await.expect(0);
    };
    commit(52, "echo hostname r$n > r1").await;
    has(&ask(&site, &["changes"]).await, "only the last 50 of 51 commits");
    commit(1, "truncate -s 33M r1").await;
    has(&ask(&site, &["intent", "configuration"]).await, "git's answer is over 32 MiB");
}

#[tokio::test]
async fn netbox_is_left_after_a_million_results() {
    let pages = Arc::new(AtomicU32::new(0));
    let served = pages.clone();
    let netbox = move || {
        let next = served.fetch_add(1, Ordering::Relaxed) + 1;
        std::future::ready(format!(
            r#"{{"next": "http://127.0.0.1/?page={next}", "results": [{}{{}}]}}"#,
            "{},".repeat(100_000)
        ))
    };
    let url = mock(Router::new().fallback(netbox)).await;
    let site = site(&format!("{FAST}[sources.netbox]\nurl = '{url}'\ntoken = {{ env = 'NOC_PASSWORD' }}\n"));
    has(&ask(&site, &["intent"]).await, "1000000 results");
    assert_eq!(pages.load(Ordering::Relaxed), 10);
}

#[tokio::test]
#[ignore = "needs snmpd"]
async fn an_agents_table_without_end_is_a_gap() {
    let table = r#"while read -r verb; do
        [ "$verb" = PING ] && echo PONG && continue
        read -r oid && printf '%s.%s\nstring\nx\n' "${column:=$oid}" $((row += 1))
    done"#;
    let settings =
        "agentaddress udp:127.0.0.1:{port}\nrocommunity public 127.0.0.1\npass_persist .1.0.8802 /bin/sh {dir}/table\n";
    let arguments = ["-f", "-C", "-c", "{dir}/conf", "-Le", "-I", "-smux", "--persistentDir={dir}"];
    let agent = Server::spawn("snmpd", &[("conf", settings), ("table", table)], &arguments);
    eventually("the agent runs", async || agent.output().contains("NET-SNMP version").then_some(())).await;
    let site = site(&format!("{FAST}[[sources.snmp]]\nport = {}\ncommunity = {{ file = 'secret' }}\n", agent.port));
    site.write("secret", "public");
    has(&ask(&site, &["now", "neighbors", "--source", "snmp"]).await, "over 20000 rows");
}
