//! Sources that hold, or send, more than an answer takes.

use std::collections::HashMap;
use std::fs::{File, create_dir_all};

use axum::extract::Query;
use axum::{Form, Json, Router};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::{capped, confined, site};
use crate::support::servers::{eventually, free_port, mock, send};
use crate::support::{FAST, TestSite};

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
