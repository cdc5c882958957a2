//! The result does not depend on how the bytes are split.

use std::sync::Arc;

use linesman_access::terminal::{Dialect, End, replay_wire};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

/// Lines as they are sent, and as they must be read. A log line is not part of the reply.
const LINES: [(&[u8], Option<&str>); 14] = [
    (b"Gi0/1   up   up", Some("Gi0/1   up   up")),
    (b"\r\nafter a blank line", Some("\nafter a blank line")),
    (b"  trailing  ", Some("  trailing  ")),
    (b"r1#\r\nis the prompt", Some("r1#\nis the prompt")),
    (b"r1#show version", Some("r1#show version")),
    (b" name r1#", Some(" name r1#")),
    (b"r1(config)#", Some("r1(config)#")),
    (b"Password:", Some("Password:")),
    (b"--More-- or less", Some("--More-- or less")),
    (
        b" --More-- \x08\x08\x08\x08\x08\x08\x08\x08\x08\x08          \x08\x08\x08\x08\x08\x08\x08\x08\x08\x08ab",
        Some("ab"),
    ),
    (b"\x1b[7m--More--\x1b[m\r        \r c", Some(" c")),
    (b"\x1b[1;31mdown\x1b[0m\0\r", Some("down")),
    (b"caf\xc3\xa9 \xff", Some("café \u{fffd}")),
    (LOG_LINE.as_bytes(), None),
];

fn dialect() -> Arc<Dialect> {
    static DIALECT: std::sync::LazyLock<Arc<Dialect>> =
        std::sync::LazyLock::new(|| gate("cisco_ios").login().dialect().clone());
    DIALECT.clone()
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_reply_is_the_same_however_it_is_split(lines in prop::collection::vec(prop::sample::select(&LINES[..]), 0..12), seed: u64) {
        let mut wire = format!("{COMMAND}\r\n").into_bytes();
        for (sent, _) in &lines {
            wire.extend([sent, b"\r\n".as_slice()].concat());
        }
        wire.extend(b"end\r\nr1#");
        let expected: Vec<_> = lines.iter().filter_map(|(_, read)| *read).chain(["end"]).collect();
        let reply = replay_wire(&dialect(), "r1#", COMMAND, &wire, seed).unwrap();
        prop_assert_eq!((reply.end, reply.text), (End::Complete, expected.join("\n")));
        prop_assert_eq!(reply.unsolicited.len(), lines.len() + 1 - expected.len());
    }

    #[test]
    fn no_bytes_cause_a_panic_or_let_a_control_byte_through(
        noise in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(b"\x1b\x1b[[;19\r\n\x08 r1#KDCHP@".as_slice())], 0..300),
        echoes: bool,
        seed: u64,
    ) {
        let echo = if echoes { format!("{COMMAND}\r\n") } else { String::new() };
        let reply = replay_wire(&dialect(), "r1#", COMMAND, &[echo.as_bytes(), &noise].concat(), seed).unwrap();
        prop_assert!(!reply.text.bytes().any(|byte| byte.is_ascii_control() && !b"\n\t".contains(&byte)));
    }
}
