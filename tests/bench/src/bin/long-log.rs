//! Measures a store as its log grows, for the benchmarks. Each use prints its figures as JSON.
//!
//! - `long-log SITE grow RECORDS` appends until the log holds that many, times single appends and look-ups, and exits
//!   without closing the store, as a crash would.
//! - `long-log SITE open` times opening it, and the first look-up.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use linesman_core::{EvidenceId, Outcome, Redacted, Request};
use linesman_store::{Entry, Header, RecordKind, Store};
use serde_json::json;

const BATCH: u64 = 500;
const SAMPLES: u64 = 1000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let started = Instant::now();
    let figures = match &arguments[..] {
        [site, verb, records] if verb == "grow" => grow(Path::new(site), records.parse()?).await?,
        [site, verb] if verb == "open" => {
            let store = Store::open(Path::new(site))?;
            let opened = started.elapsed();
            store.get(EvidenceId(fastrand::u64(1..=store.record_count()?)))?;
            let looked_up = started.elapsed() - opened;
            std::mem::forget(store);
            json!({ "open": opened.as_secs_f64(), "first_lookup": looked_up.as_secs_f64() })
        }
        _ => return Err("usage: long-log SITE grow RECORDS | long-log SITE open".into()),
    };
    println!("{figures}");
    Ok(())
}

async fn grow(site: &Path, records: u64) -> Result<serde_json::Value, Box<dyn Error>> {
    let store = Store::open(site)?;
    let mut last = store.append_one(reply(0)).await?.0;
    while last + SAMPLES < records {
        let batch = (last..(last + BATCH).min(records - SAMPLES)).map(reply).collect();
        last = store.append(batch).await?.last().map_or(last, |id| id.0);
    }
    let (mut appends, mut lookups) = (Vec::new(), Vec::new());
    for number in last..records {
        let started = Instant::now();
        store.append_one(reply(number)).await?;
        appends.push(started.elapsed().as_secs_f64());
    }
    for sample in 0..SAMPLES {
        // A large prime scatters the look-ups over the whole log.
        let (id, started) = (EvidenceId(1 + sample * 2_654_435_761 % records), Instant::now());
        store.get(id)?;
        lookups.push(started.elapsed().as_secs_f64());
    }
    std::mem::forget(store);
    Ok(json!({ "append": median(appends), "lookup": median(lookups) }))
}

fn reply(number: u64) -> Entry {
    let request = Request { requester: "benchmark".into(), reason: "a long log".into(), ..Request::default() };
    let header = Header {
        device: Some(format!("r{}", number % 500)),
        command: Some("show interfaces".into()),
        outcome: Some(Outcome::Data),
        ..Header::now(RecordKind::Check, "ssh", &request)
    };
    let line = |port| format!("Ethernet{port} is up, line protocol is up, {} packets input\n", number * port);
    let text: String = (1..=10).map(line).collect();
    Entry { header, raw: text.replace('\n', "\r\n").into_bytes(), text: Redacted::composed(text) }
}

fn median(mut seconds: Vec<f64>) -> Option<f64> {
    seconds.sort_by(f64::total_cmp);
    seconds.get(seconds.len() / 2).copied()
}
