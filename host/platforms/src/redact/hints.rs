//! Passes quickly over text in which nothing is called a secret, as most is.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

const HINTS: &str =
    "pass secret pwd psk phash key communit snmp cipher auth token cak ascii-text secname md5 pmk com2sec read-access=";
/// The text is put in lower case a piece at a time, since a search that ignores case is several times slower.
const PIECE: usize = 4096;
/// Pieces overlap by more than the longest hint.
const OVERLAP: usize = 16;

static ANY_HINT: LazyLock<AhoCorasick> = LazyLock::new(|| any_of(HINTS.split(' ')));

pub fn any_of<'a>(words: impl Iterator<Item = &'a str>) -> AhoCorasick {
    // The crate uses vector instructions only for a leftmost search.
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words).expect("a few short words fit")
}

pub fn may_name_secret(text: &str) -> bool {
    let piece = |start: usize| text.as_bytes()[start..text.len().min(start + PIECE + OVERLAP)].to_ascii_lowercase();
    (0..text.len()).step_by(PIECE).any(|start| ANY_HINT.is_match(&piece(start)))
}

#[test]
fn a_hint_is_found_in_any_case_and_across_two_pieces() {
    assert!(!may_name_secret(&"route ".repeat(PIECE)));
    for (hint, before) in HINTS.split(' ').flat_map(|hint| (PIECE - OVERLAP..=PIECE).map(move |at| (hint, at))) {
        assert!(may_name_secret(&(" ".repeat(before) + &hint.to_uppercase())), "{hint} after {before}");
    }
}
