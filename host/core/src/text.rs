//! Helpers for text that came from outside.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// The candidate most like `typed`, if any is near enough to be what was meant.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::normalized_damerau_levenshtein(&typed, &candidate);
        let contained = typed.len() > 2 && (candidate.contains(&typed) || typed.contains(&candidate));
        if contained { 0.5 + edits / 2.0 } else { edits }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// `; did you mean "x"?`, or nothing, to end an error with.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}

/// Text that is safe to print on a terminal. Line ends and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| acts_on_terminal(c) && !matches!(c, '\n' | '\t'))
}

/// Text that is safe to print within one line, so that it cannot pose as a line of ours.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape_where(text, acts_on_terminal)
}

/// At most `limit` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return text.into();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect::<String>().into()
}

/// A line for the headings and for each row, with the cells escaped and in columns.
pub fn aligned(headings: &[String], rows: &[Vec<String>]) -> Vec<String> {
    let all = Vec::from_iter([headings].into_iter().chain(rows.iter().map(Vec::as_slice)));
    let all = Vec::from_iter(all.into_iter().map(|row| Vec::from_iter(row.iter().map(|cell| one_line(cell)))));
    let width = |column: usize| all.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0);
    let widths = Vec::from_iter((0..headings.len()).map(width));
    let padded = |(cell, width): (&Cow<'_, str>, &usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    all.iter().map(|row| String::from_iter(row.iter().zip(&widths).map(padded)).trim_end().to_owned()).collect()
}

/// `1 device`, `2 devices`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The innermost cause of an error, which is the one that says what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// A MAC address as `aa:bb:cc:dd:ee:ff`, from groups of any size with any of the usual separators.
pub fn parse_mac(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let text = text.strip_prefix("0x").unwrap_or(&text);
    let groups: Vec<&str> = text.split([':', '-', '.', ' ']).collect();
    let width = [1, 2, 3, 6].contains(&groups.len()).then(|| 12 / groups.len())?;
    // Some tools drop a byte's leading zero.
    let fits = |group: &&str| group.len() == width || (width == 2 && group.len() == 1);
    if !groups.iter().all(|group| fits(group) && group.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return None;
    }
    let digits: String = groups.iter().map(|group| format!("{group:0>width$}")).collect();
    Some((0..6).map(|byte| &digits[2 * byte..2 * byte + 2]).collect::<Vec<_>>().join(":"))
}

fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_where(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&needs_escape) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// What stands before the one quoted argument that ends a command, and that argument.
pub fn split_quoted(command: &str) -> Option<(&str, &str)> {
    const QUOTES: [char; 2] = ['\'', '"'];
    let (outer, inner) = command.strip_suffix(QUOTES)?.split_once(QUOTES)?;
    (!inner.contains(QUOTES)).then_some((outer.trim_end(), inner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        let names = ["core-1", "core-2", "edge-london"];
        assert_eq!(nearest("cor-2", names), Some("core-2"));
        assert_eq!(nearest("London", names), Some("edge-london"));
        assert_eq!(nearest("firewall", names), None);
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2Jb\n\u{202e}é"), "a\\u{1b}[2Jb\n\\u{202e}é");
        assert_eq!(one_line("a\nb"), "a\\nb");
    }

    #[test]
    fn shortens_on_character_boundaries() {
        assert_eq!(shorten("ééé", 3), "ééé");
        assert_eq!(shorten("éééé", 3), "éé…");
    }
}
