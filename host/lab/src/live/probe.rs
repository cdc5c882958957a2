//! Proves with real traffic that the network works, or shows a symptom.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::spaces::Spaces;
use crate::scenario::{Probe, Shows};
use crate::{LabError, Topology};

/// Generous, since a loaded machine may take a minute over what an idle one does in seconds.
const DEADLINE: Duration = Duration::from_secs(180);
const CONNECTIONS: u32 = 8;
const PINGS_A_SECOND: u32 = 20;

/// Waits until the probe shows what it should twice running, so that a passing moment does not count.
pub(super) async fn wait_for(spaces: &Spaces, topology: &Topology, probe: &Probe) -> Result<(), LabError> {
    let from = topology.node(probe.from.as_ref().unwrap_or(&topology.path[0]))?;
    let to = topology.node(probe.to.as_ref().unwrap_or(&topology.path[1]))?;
    let address = to.address.ok_or_else(|| LabError::data(&to.handle, "it has no address to probe"))?;
    let script = match &probe.port {
        Some(port) => format!(
            "for _ in $(seq {CONNECTIONS}); do\n\
             timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/{} && printf \"%{}s\\n\" >&3 && head -n 1 <&3' &\n\
             done | echo {CONNECTIONS} packets transmitted, $(grep -c ok) received",
            topology.render(port, None)?,
            probe.size.unwrap_or(1)
        ),
        None => {
            let size = probe.size.map(|size| format!("-M do -s {}", size.saturating_sub(28))).unwrap_or_default();
            let count = probe.seconds.unwrap_or(1) * PINGS_A_SECOND;
            format!("ping -nq -W 1 -i {} -c {count} {size} {address}", 1.0 / f64::from(PINGS_A_SECOND))
        }
    };

    let needed = if probe.seconds.is_some() { 1 } else { 2 };
    let (deadline, mut streak) = (Instant::now() + DEADLINE, 0);
    loop {
        let seen = shown(&String::from_utf8_lossy(&spaces.output(Some(&from.name), &script).await?.stdout));
        let suffers = probe.shows == Shows::Suffers && seen != Shows::Passes;
        streak = if seen == probe.shows || suffers { streak + 1 } else { 0 };
        if streak == needed {
            return Ok(());
        }
        if Instant::now() > deadline {
            let wrong = format!(
                "traffic from {} to {} {seen:?}, where the scenario says it {:?}",
                from.name, to.name, probe.shows
            );
            return Err(LabError::Failed(wrong.to_lowercase()));
        }
        sleep(Duration::from_millis(500)).await;
    }
}

/// Reads ping's summary. There is none when the sender has no route.
fn shown(output: &str) -> Shows {
    let count = |unit: &str| {
        let before = output.split_once(unit)?.0;
        before.split_whitespace().next_back()?.parse::<u32>().ok()
    };
    match (count(" packets transmitted"), count(" received")) {
        (_, None | Some(0)) => Shows::Fails,
        (sent, received) if sent == received => Shows::Passes,
        _ => Shows::Loses,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_summary_of_ping() {
        assert_eq!(shown("--- x ---\n20 packets transmitted, 20 received, 0% packet loss"), Shows::Passes);
        assert_eq!(shown("20 packets transmitted, 2 received, 90% packet loss"), Shows::Loses);
        assert_eq!(shown("20 packets transmitted, 0 received, +20 errors, 100% packet loss"), Shows::Fails);
        assert_eq!(shown(""), Shows::Fails);
    }
}
