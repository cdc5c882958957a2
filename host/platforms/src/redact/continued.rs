//! Statements that go on over several lines, each but the last ending in a backslash, as RouterOS exports them.

use super::Spans;

/// Has `find` read the text with such lines joined, and says where its spans are in the text as it stands.
pub fn find(text: &str, find: impl Fn(&str) -> Spans) -> Spans {
    if !text.contains("\\\n") && !text.contains("\\\r\n") {
        return Spans::new();
    }
    // Where each piece begins in the joined text, and where it is in the original.
    let (mut joined, mut pieces, mut start, mut is_continued) = (String::new(), Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        let indent = if is_continued { line.len() - line.trim_start_matches(' ').len() } else { 0 };
        let cut = line[indent..].trim_end_matches(['\r', '\n']).strip_suffix('\\');
        let piece = cut.unwrap_or(&line[indent..]);
        pieces.push((joined.len(), start + indent..start + indent + piece.len()));
        joined += piece;
        (start, is_continued) = (start + line.len(), cut.is_some());
    }
    let mut spans = Spans::new();
    for span in find(&joined) {
        let first = pieces.partition_point(|(at, piece)| at + piece.len() <= span.start);
        for (at, piece) in pieces[first..].iter().take_while(|(at, _)| *at < span.end) {
            spans.push(piece.start + span.start.saturating_sub(*at)..piece.end.min(piece.start + span.end - at));
        }
    }
    spans
}

/// Whether a line ends here in a backslash, which is then no part of a value.
pub fn ends_at(text: &str, at: usize) -> bool {
    matches!(text.as_bytes().get(at.saturating_sub(1)..), Some([b'\\', b'\r' | b'\n', ..]))
}
