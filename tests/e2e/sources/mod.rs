//! Logs, metrics, intent, history, runbooks and outside tools.

mod exporters;
mod files;
mod flows;
#[cfg(feature = "lab")]
mod live;
#[cfg(feature = "lab")]
mod live_flows;
mod servers;
mod syslog;
mod traps;
mod web;

use serde_json::Value;

use crate::support::TestSite;
use crate::support::servers::within_patience;

/// A site whose one device is on loopback, with nothing listening for SSH.
fn site(settings: &str) -> TestSite {
    TestSite::unpinned("name,host,port,platform\nr1,127.0.0.1,1,cisco_ios\n", settings)
}

/// The last answer to a query about r1, as its outcome and all of its words.
async fn ask(site: &TestSite, query: &[&str]) -> (String, String) {
    let ran = site.run(&[&["source", "query"], query, &["--device", "r1", "--json"]].concat()).await;
    let answer = ran.json().pop().unwrap_or_else(|| panic!("{ran:?}"));
    let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
    (text(&answer["outcome"]), format!("{}\n{}\n{}", text(&answer["output"]), text(&answer["detail"]), answer["notes"]))
}

/// The answer to a query, once it holds a phrase.
async fn once_it_shows(site: &TestSite, query: &[&str], phrase: &str) -> String {
    let found = within_patience(async || Some(ask(site, query).await.1).filter(|words| words.contains(phrase))).await;
    match found {
        Some(words) => words,
        None => panic!("{phrase:?} never came: {:?}", ask(site, query).await),
    }
}

#[track_caller]
fn expect((outcome, words): (String, String), wanted: &str, phrases: &[&str]) -> String {
    assert!(outcome == wanted && phrases.iter().all(|phrase| words.contains(phrase)), "{outcome}: {words}");
    words
}
