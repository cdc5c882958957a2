//! A stored line is tab-separated: milliseconds, shape, node, severity, flags, the device's time, and the message.

use jiff::Timestamp;

use super::LogLine;

pub(super) const TIME: std::ops::Range<usize> = 0..13;
pub(super) const SHAPE: std::ops::Range<usize> = 14..30;
pub(super) const NODE_AT: usize = 31;

pub(super) fn encode(LogLine { received_at, device, severity, message, device_time, flags }: &LogLine) -> Vec<u8> {
    let (at, severity) = (received_at.as_millisecond(), severity.map_or('-', |severity| char::from(b'0' + severity)));
    let (flags, time) = (flags.join(","), device_time.as_deref().unwrap_or_default());
    format!("{at:013}\t{:016x}\t{device}\t{severity}\t{flags}\t{time}\t{message}\n", shape(message)).into_bytes()
}

pub(super) fn decode(line: &[u8]) -> Option<LogLine> {
    let line = String::from_utf8_lossy(line);
    let [at, _, node, severity, flags, time, message] = line.splitn(7, '\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(LogLine {
        received_at: Timestamp::from_millisecond(at.parse().ok()?).ok()?,
        device: node.to_owned(),
        severity: severity.parse().ok(),
        message: message.trim_end().to_owned(),
        device_time: Some(time.to_owned()).filter(|time| !time.is_empty()),
        flags: flags.split_terminator(',').map(str::to_owned).collect(),
    })
}

/// Lines are alike when they differ only in times, process ids and numbers that name nothing.
fn shape(message: &str) -> u64 {
    const NAMING: [&str; 10] = ["vlan", "port", "interface", "as", "group", "slot", "unit", "vni", "area", "module"];
    let (mut hash, mut previous) = (0xcbf2_9ce4_8422_2325_u64, "");
    for word in message.split([' ', '[', ']', '(', ')', '=', ',']) {
        let count = |mark: u8| word.bytes().filter(|byte| *byte == mark).count();
        let is_numeric = word.bytes().all(|byte| byte.is_ascii_digit() || b":./-TZ".contains(&byte));
        let is_date =
            word.len() >= 10 && word.starts_with("20") && word.get(4..5).is_some_and(|it| it == "/" || it == "-");
        let is_figure = count(b'.') <= 1 && count(b':') <= 2 && count(b'/') + count(b'-') == 0;
        let is_named = || NAMING.iter().any(|name| name.eq_ignore_ascii_case(previous));
        let kept = if is_numeric && (is_date || is_figure && !is_named()) { "" } else { word };
        // FNV-1a, since the value is stored and must not change with the compiler.
        hash =
            kept.bytes().chain([b' ']).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        previous = if word.is_empty() { previous } else { word };
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_about_different_things_are_not_alike() {
        assert_eq!(
            shape("bgpd[12]: 2026/01/05 10:00:01 sent 5 bytes"),
            shape("bgpd[345]: 2026/01/06 11:00:02.5 sent 61 bytes")
        );
        for (first, second) in
            [("eth1", "eth2"), ("VLAN 10", "VLAN 20"), ("10.0.0.1", "10.0.0.2"), ("port 1/1", "port 1/2")]
        {
            assert_ne!(shape(&format!("{first} down")), shape(&format!("{second} down")));
        }
    }

    #[test]
    fn the_first_format_is_read_and_written() {
        let stored = b"1767607200000\t0000000000000000\tr1\t3\tcut\tMar  1 00:00:01\tx\n";
        let line = decode(stored).unwrap();
        assert_eq!((line.device.as_str(), line.severity, line.message.as_str()), ("r1", Some(3), "x"));
        assert_eq!((&encode(&line)[TIME], &encode(&line)[NODE_AT..]), (&stored[TIME], &stored[NODE_AT..]));
    }
}
