//! `simulated-routers COUNT ROUND_TRIP_MS`: IOS routers on loopback, where `show ip route N` lists N routes.
//!
//! It prints their known_hosts lines and an empty line. Each empty line of input is then answered with what they saw
//! since the last, and the line `misbehave` makes one reply in fifty end in a hang-up or never.

use std::error::Error;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use linesman_sim::{Answer, Device, EventKind, Fleet, Step};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

static MISBEHAVES: AtomicBool = AtomicBool::new(false);

fn answer(line: &str) -> Answer {
    let count = line.strip_prefix("show ip route ").and_then(|count| count.parse().ok()).unwrap_or(3);
    let mut text = String::new();
    for [_, a, b, c] in (0..count).map(u32::to_be_bytes) {
        let _ = writeln!(text, "O IA     {}.{b}.{c}.0/24 [110/20] via 10.0.0.2, 2w3d, GigabitEthernet0/0/1", a + 10);
    }
    match MISBEHAVES.load(Ordering::Relaxed).then(|| fastrand::u8(..100)) {
        Some(0) => [Step::Text(text), Step::HangUp].into(),
        Some(1) => [Step::Text(text), Step::Stall].into(),
        _ => format!("{text}Total number of routes: {count}").into(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|it| it.parse()).collect::<Result<Vec<u64>, _>>()?;
    let [count, round_trip] = numbers[..] else { return Err("usage: simulated-routers COUNT ROUND_TRIP_MS".into()) };
    let (fleet, mut routers) = (Fleet::new(), Vec::new());
    for number in 0..count {
        let mut device =
            Device { round_trip: Duration::from_millis(round_trip), ..Device::new(format!("r{number}#"), answer) };
        // netmiko knows this key exchange only by its older name.
        device.algorithms.key_exchange = vec!["curve25519-sha256", "curve25519-sha256@libssh.org"];
        let router = fleet.start(device).await?;
        println!("{}", router.known_hosts_line().trim_end());
        routers.push(router);
    }
    println!();

    let (mut input, mut since) = (BufReader::new(tokio::io::stdin()).lines(), Instant::now());
    while let Some(line) = input.next_line().await? {
        if line == "misbehave" {
            MISBEHAVES.store(true, Ordering::Relaxed);
            continue;
        }
        let events = fleet.log().take();
        let first =
            |is: fn(&EventKind) -> bool| events.iter().find(|it| is(&it.kind)).map(|it| (it.at - since).as_secs_f64());
        let open = events.iter().scan(0, |open, event| {
            *open += i32::from(matches!(event.kind, EventKind::Connected))
                - i32::from(matches!(event.kind, EventKind::Disconnected));
            Some(*open)
        });
        let first_byte = first(|kind| matches!(kind, EventKind::Connected));
        let first_command = first(|kind| matches!(kind, EventKind::Command(_)));
        println!("{}", json!({ "peak": open.max(), "first_byte": first_byte, "first_command": first_command }));
        since = Instant::now();
    }
    Ok(())
}
