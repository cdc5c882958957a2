//! A bar on the terminal for long work, which names the limit that the work waits for.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use linesman_access::{LimitUse, Load};
use linesman_core::text::one_line;
use linesman_server::Client;
use linesman_server::routes::site::LIMITS;

/// Work that is over sooner shows nothing.
const TICK: Duration = Duration::from_secs(1);
const DONE_BEFORE_A_GUESS: u64 = 10;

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
    let began = Instant::now();
    tokio::time::sleep(TICK).await;
    let total = total().map(|total| total as u64);
    total.into_iter().for_each(|total| BAR.set_length(total));
    let template = if total.is_some() { "{bar:10} {pos}/{len} {wide_msg}" } else { "{spinner} {elapsed} {wide_msg}" };
    BAR.set_style(ProgressStyle::with_template(template).expect("the templates are valid constants"));
    BAR.set_draw_target(ProgressDrawTarget::stderr());
    loop {
        let limits = client.get::<InUse>(LIMITS).await.map(|in_use| in_use.limits).unwrap_or_default();
        let (done, (awaited, seconds_queued)) = (BAR.position(), awaited(&limits));
        let by_pace = total
            .filter(|_| done >= DONE_BEFORE_A_GUESS)
            .map(|total| began.elapsed().as_secs_f64() * total.saturating_sub(done) as f64 / done as f64);
        let left = by_pace.or(seconds_queued).map(|seconds| format!("~{seconds:.0} s left, "));
        BAR.set_message(format!("{}waiting for {awaited}", left.unwrap_or_default()));
        tokio::time::sleep(TICK).await;
    }
}

/// What holds the work up, and the seconds that its queue needs at that rate.
fn awaited(limits: &[LimitUse]) -> (String, Option<f64>) {
    let loads = limits.iter().flat_map(|it| {
        let loads = [
            ("sessions", it.sessions),
            ("logins_per_second", it.logins_per_second),
            ("commands_per_second", it.commands_per_second),
        ];
        loads.into_iter().filter_map(move |(key, load)| Some((&it.scope, key, load?)))
    });
    let queued: usize = loads.clone().map(|(.., load)| load.waiting).sum();
    // A rate that is used up keeps sessions busy too, so it is named before them.
    let full = loads.filter(|(_, key, load)| load.waiting > 0 || (*key != "sessions" && load.used >= load.limit));
    let Some((scope, key, Load { limit, .. })) = full.max_by_key(|(_, key, load)| (*key != "sessions", load.waiting))
    else {
        return ("the devices to answer".to_owned(), None);
    };
    let per_device = if scope.starts_with("device:") { "_per_device" } else { "" };
    let seconds = (key != "sessions" && queued > 0).then(|| queued as f64 / limit);
    (format!("{key}{per_device} = {limit} ({})", one_line(scope)), seconds)
}

#[test]
fn the_rate_behind_a_queue_of_sessions_is_named() {
    let load = |limit, used, waiting| Some(Load { limit, used, waiting });
    let site = |logins_per_second| LimitUse {
        scope: "site".into(),
        sessions: load(32.0, 32.0, 468),
        logins_per_second,
        commands_per_second: load(50.0, 10.0, 0),
    };
    assert_eq!(awaited(&[site(load(4.0, 4.0, 0))]), ("logins_per_second = 4 (site)".to_owned(), Some(117.0)));
    assert_eq!(awaited(&[site(load(4.0, 1.0, 0))]), ("sessions = 32 (site)".to_owned(), None));
    assert_eq!(awaited(&[]).0, "the devices to answer");
}
