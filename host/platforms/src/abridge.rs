//! The shipped classifier reads only the two ends of a long reply, so its middle is not copied into the sandbox.

use std::borrow::Cow;

/// Each is well beyond what plugins/classifier reads: lines of text, or the bytes of JSON.
const LINES_AT_EACH_END: usize = 500;
const BYTES_AT_EACH_END: usize = 64 << 10;

pub(crate) fn both_ends(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * BYTES_AT_EACH_END {
        return text.into();
    }
    let (head, tail) = (enough(text.split_inclusive('\n')), enough(text.split_inclusive('\n').rev()));
    if head + tail < text.len() { [&text[..head], &text[text.len() - tail..]].concat().into() } else { text.into() }
}

/// How many bytes of these lines are kept.
fn enough<'a>(mut lines: impl Iterator<Item = &'a str>) -> usize {
    let (mut bytes, mut filled) = (0, 0);
    while (bytes < BYTES_AT_EACH_END || filled < LINES_AT_EACH_END)
        && let Some(line) = lines.next()
    {
        (bytes, filled) = (bytes + line.len(), filled + usize::from(!line.trim().is_empty()));
    }
    bytes
}

#[test]
fn only_whole_lines_far_from_both_ends_are_left_out() {
    let long = format!("first\n{}% last", "é route\n".repeat(100_000));
    let kept = both_ends(&long);
    assert!(kept.len() < 3 * BYTES_AT_EACH_END && kept.starts_with("first\n") && kept.ends_with("\n% last"));
    assert_eq!(kept.lines().filter(|line| *line != "é route").count(), 2);
    for whole in ["x".repeat(1 << 20), format!("{0}% Invalid input{0}", "\n".repeat(1 << 20))] {
        assert!(both_ends(&whole) == whole);
    }
}
