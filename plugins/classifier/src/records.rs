//! Lines that are plainly records, so that an error word in one is not the device's answer to the command.

use crate::Line;

/// What follows one of these was written by a person.
const FREE_TEXT: [&str; 5] = ["description", "remark", "comment", "alias", "banner"];
/// A sentence that ends in a number has one of these, and a counter's name has none.
const SENTENCE_WORDS: [&str; 11] = ["after", "at", "by", "code", "for", "in", "is", "line", "on", "to", "with"];
const LONGEST_COUNTER_NAME: usize = 5;
/// A sequence number, a weekday and a date may stand before a log entry's time.
const WORDS_BEFORE_TIME: usize = 5;

/// Whether no wording at all could make the line a message.
pub fn is_verbatim(command: &str, lines: &[Line], at: usize) -> bool {
    let Line { text, indent, .. } = lines[at];
    let first = text.split(' ').next().unwrap_or_default();
    let is_rule = matches!(first, "-A" | "-N" | "-P");
    let is_description = indent > 0 && opens_free_text(first.trim_end_matches(':'));
    is_rule || is_description || asks_for_log(command) && is_log_entry(text) || is_in_banner(lines, at)
}

/// Whether it is a statement of a configuration, or a counter. A CLI's own errors still count in such a line.
pub fn is_statement_or_counter(lines: &[Line], at: usize) -> bool {
    let line = lines[at];
    let parent = lines[..at].iter().rfind(|above| above.indent < line.indent);
    let is_nested = parent.is_some_and(|parent| parent.text.ends_with('{') || is_keyword_led(parent.text));
    let is_whole = line.text.ends_with(['{', ';']) || line.text.starts_with("set ");
    let mut neighbours = [at.checked_sub(1), Some(at + 1)].into_iter().flatten().filter_map(|at| lines.get(at));
    // Alone, a line with a comment's mark may be a decorated message.
    let is_comment = line.text.starts_with(['!', '#']) && lines.iter().any(|other| is_keyword_led(other.text));
    is_keyword_led(line.text) && (is_nested || is_whole)
        || is_comment
        || line.indent > 0 && opens_with_count(line.text)
        || is_counter(line.text) && neighbours.any(|line| is_counter(line.text))
}

/// A statement without the words that a person chose: quoted text, a description, and in a configuration the names.
pub fn keywords_of(command: &str, text: &str) -> Option<String> {
    let is_configuration = asks_for_configuration(command);
    let is_numbered = text.starts_with(|c: char| c.is_ascii_digit());
    if !(is_keyword_led(text) || is_configuration && is_numbered) {
        return None;
    }
    let unquoted = text.split('"').step_by(2).collect::<Vec<_>>().join("\"\"");
    let words: Vec<&str> = unquoted.split(' ').collect();
    let has_value = |words: &[&str]| words.iter().any(|word| word.contains(|c: char| c.is_ascii_digit()));
    let end = (0..words.len()).find(|&at| opens_free_text(words[at]) && (is_configuration || has_value(&words[..at])));
    let is_name = |word: &str| word.contains(['-', '_']) || !word.contains(char::is_lowercase);
    // The second word of `access DENIED` is no name, and that of `route-map DENIED` is.
    let first_name = if words[0].contains('-') { 1 } else { 2 };
    let kept = words[..end.map_or(words.len(), |at| at + 1)].iter().enumerate();
    let kept = kept.map(|(at, word)| if is_configuration && at >= first_name && is_name(word) { "_" } else { word });
    Some(kept.collect::<Vec<_>>().join(" "))
}

/// A message begins with a capital or a mark, or with a program's name and a colon.
fn is_keyword_led(text: &str) -> bool {
    let unquoted = text.split('"').next().unwrap_or_default();
    text.starts_with(char::is_lowercase) && !unquoted.contains(": ") && !text.ends_with(':')
}

fn opens_free_text(word: &str) -> bool {
    FREE_TEXT.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// A status code, as in `403 Forbidden`, is followed by a capital.
fn opens_with_count(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(count, name)| is_number(count) && name.starts_with(char::is_lowercase))
}

fn is_counter(text: &str) -> bool {
    let ends_with_count = text.rsplit_once([' ', ':', '=']).is_some_and(|(name, count)| {
        let words = || name.split_whitespace();
        is_number(count)
            && words().count() <= LONGEST_COUNTER_NAME
            && !words().any(|word| SENTENCE_WORDS.contains(&word))
    });
    ends_with_count || opens_with_count(text)
}

/// Elsewhere a line with a time may be the program's own complaint.
fn asks_for_log(command: &str) -> bool {
    let names_log = |word: &str| {
        word.starts_with("log") && !word.starts_with("login") || matches!(word, "journalctl" | "dmesg" | "syslog")
    };
    command.split([' ', '/']).any(names_log)
}

fn asks_for_configuration(command: &str) -> bool {
    let names_it = |word: &str| word.starts_with("conf") || matches!(word, "run" | "running" | "startup" | "export");
    command.split([' ', '/', '-', '.']).any(names_it)
}

fn is_log_entry(text: &str) -> bool {
    let is_uptime = |(seconds, _): (&str, &str)| seconds.contains('.') && seconds.trim().parse::<f64>().is_ok();
    let is_time = |word: &str| {
        let fits = |it: &[u8]| it.iter().zip(b"00:00:00").all(|(a, b)| a == b || *b == b'0' && a.is_ascii_digit());
        word.as_bytes().windows(8).any(fits)
    };
    let is_of_date =
        |word: &&str| word.trim_start_matches(['*', '.', '[', '%']).len() <= 3 || word.contains(char::is_numeric);
    text.strip_prefix('[').and_then(|rest| rest.split_once(']')).is_some_and(is_uptime)
        || text.split_whitespace().take(WORDS_BEFORE_TIME + 1).take_while(is_of_date).any(is_time)
}

/// A banner that is never closed may have been cut short by the very line.
fn is_in_banner(lines: &[Line], at: usize) -> bool {
    let Some(opening) = lines[..at].iter().rposition(|line| line.text.starts_with("banner ")) else { return false };
    let rest = lines[opening].text.splitn(3, ' ').nth(2).unwrap_or_default();
    let (mark, first_words) = match rest.chars().next() {
        None => ("EOF", ""),
        Some(_) if rest.starts_with("^C") => rest.split_at(2),
        Some(mark) => rest.split_at(mark.len_utf8()),
    };
    let closing = (opening + 1..lines.len()).find(|&below| lines[below].text.ends_with(mark));
    !first_words.contains(mark) && closing.is_some_and(|closing| closing >= at)
}
