//! A device's bytes as text that can be read, edited and shared.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Dialect, Screen};

/// Line feeds and printable ASCII stay. The rest becomes `\r`, `\\` or `\xNN`.
pub fn encode(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            b'\r' => text.push_str("\\r"),
            b'\\' => text.push_str("\\\\"),
            b'\n' | 0x20..=0x7e => text.push(byte.into()),
            _ => write!(text, "\\x{byte:02x}").expect("a String takes any text"),
        }
    }
    text
}

/// `None` if a backslash starts none of the forms that [`encode`] writes.
pub fn decode(mut text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = text.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let (byte, length) = match escaped.as_bytes().first()? {
            b'r' => (b'\r', 1),
            b'\\' => (b'\\', 1),
            b'x' => (u8::from_str_radix(escaped.get(1..3)?, 16).ok()?, 3),
            _ => return None,
        };
        bytes.push(byte);
        text = &escaped[length..];
    }
    bytes.extend_from_slice(text.as_bytes());
    Some(bytes)
}

/// The bytes without their secrets. `reply` is the text that the terminal made of them.
///
/// An escape sequence or a pager may split a secret, and the lines around one may be what marks it. So redaction judges
/// the rendered reply, and a line that it changes is replaced whole by its redacted text. `None` if that cannot be done
/// line for line.
pub(crate) fn redact(wire: &[u8], reply: &str, dialect: &Dialect, redact: impl Fn(&str) -> String) -> Option<Vec<u8>> {
    let redacted = redact(reply);
    if reply.lines().count() != redacted.lines().count() {
        return None;
    }
    let changed: HashMap<_, _> = reply.lines().zip(redacted.lines()).filter(|(plain, safe)| plain != safe).collect();
    let mut safe = Vec::new();
    for piece in wire.split_inclusive(|byte| *byte == b'\n') {
        let (mut screen, mut lines) = (Screen::default(), Vec::new());
        screen.feed(piece, dialect, &mut Vec::new(), &mut |line| lines.push(line.to_owned()));
        lines.push(screen.take_current());
        let hidden = |line: &String| changed.get(line.as_str()).map_or_else(|| redact(line), ToString::to_string);
        let safe_lines: Vec<_> = lines.iter().map(hidden).collect();
        // Text that was drawn and then erased is in no line.
        let drawn = String::from_utf8_lossy(piece).replace(char::is_control, " ");
        if safe_lines == lines && redact(&drawn) == drawn {
            safe.extend_from_slice(piece);
        } else {
            safe.extend_from_slice(safe_lines.join("\r\n").as_bytes());
        }
    }
    Some(safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_and_a_bad_escape_is_refused() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(decode(&encode(&bytes)), Some(bytes));
        assert_eq!(["\\", "\\q", "\\x1", "\\xé1"].map(decode), [None, None, None, None]);
    }

    #[test]
    fn a_secret_that_is_split_or_erased_is_hidden() {
        let dialect = Dialect::compile(&Default::default()).unwrap();
        let wire = b"\x1b[1mup\x1b[m\r\nkey hun\x1b[mter2\r\nhunter2\r\x1b[Kok\r\nr1#";
        let safe = redact(wire, "up\nkey hunter2\nok", &dialect, |text| text.replace("hunter2", "*"));
        assert_eq!(safe.unwrap(), b"\x1b[1mup\x1b[m\r\nkey *\r\nok\r\nr1#");
    }
}
