//! A bar on the terminal for long work, which names the limit that the work waits for.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use linesman_access::{LimitUse, Load};
use linesman_core::text::one_line;
use linesman_server::Client;
use linesman_server::routes::site::LIMITS;

/// Work that is over sooner shows nothing.
const TICK: Duration = Duration::from_secs(1);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

#[derive(serde::Deserialize)]
struct InUse {
    limits: Vec<LimitUse>,
}

/// One more of the total is done.
pub fn advance() {
    BAR.inc(1);
}

/// Prints above the bar.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    if BAR.is_hidden() { print() } else { BAR.suspend(print) }
}

/// `total` is called only if the work turns out to be long.
pub async fn showing<T>(client: &Client, total: impl FnOnce() -> Option<usize>, work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let _cleared = Cleared;
    tokio::select! {
        done = work => done,
        never = draw(client, total) => never,
    }
}

/// Also when the work is interrupted.
struct Cleared;

impl Drop for Cleared {
    fn drop(&mut self) {
        BAR.finish_and_clear();
        BAR.set_draw_target(ProgressDrawTarget::hidden());
    }
}

async fn draw(client: &Client, total: impl FnOnce() -> Option<usize>) -> ! {
    tokio::time::sleep(TICK).await;
    let total = total();
    total.into_iter().for_each(|total| BAR.set_length(total as u64));
    let template =
        if total.is_some() { "{bar:20} {pos}/{len}, {eta} left {wide_msg}" } else { "{spinner} {elapsed} {wide_msg}" };
    BAR.set_style(ProgressStyle::with_template(template).expect("the templates are valid constants"));
    BAR.set_draw_target(ProgressDrawTarget::stderr());
    loop {
        let limits = client.get::<InUse>(LIMITS).await.map(|in_use| in_use.limits).unwrap_or_default();
        BAR.set_message(awaited(&limits, total.is_none()).unwrap_or_default());
        tokio::time::sleep(TICK).await;
    }
}

/// A rate with a queue holds sessions too, so it is named before them.
fn awaited(limits: &[LimitUse], tells_time: bool) -> Option<String> {
    let queues = limits.iter().flat_map(|it| {
        let loads = [
            ("sessions", it.sessions),
            ("logins_per_second", it.logins_per_second),
            ("commands_per_second", it.commands_per_second),
        ];
        loads.into_iter().filter_map(move |(key, load)| Some((&it.scope, key, load.filter(|load| load.waiting > 0)?)))
    });
    let (scope, key, Load { limit, .. }) =
        queues.clone().max_by_key(|(_, key, load)| (*key != "sessions", load.waiting))?;
    let queued: usize = queues.map(|(.., load)| load.waiting).sum();
    let left = (tells_time && key != "sessions").then(|| format!(", at least {:.0} s left", queued as f64 / limit));
    Some(format!("waiting for {key} = {limit} ({}){}", one_line(scope), left.unwrap_or_default()))
}

#[test]
fn the_rate_behind_a_queue_of_sessions_is_named() {
    let load = |limit, waiting| Some(Load { limit, used: limit, waiting });
    let site = LimitUse {
        scope: "site".into(),
        sessions: load(32.0, 468),
        logins_per_second: load(4.0, 28),
        commands_per_second: load(50.0, 0),
    };
    assert_eq!(awaited(&[site], true).unwrap(), "waiting for logins_per_second = 4 (site), at least 124 s left");
}
