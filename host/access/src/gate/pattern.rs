//! The pattern of a filter, read as the platform would read it.

use linesman_core::description::commands::{FilterDialect, Underscore};
use regex::{Regex, RegexBuilder};

use super::host_rules;

const DELIMITER: &str = "(?:^|$|[ ,{}()_])";
/// What some platform takes for an option wherever it stands, and what it takes for one if a number follows.
const OPTIONS: [&str; 8] =
    ["ignore-case", "invert-match", "word-exp", "line-exp", "line-number", "pre-lines", "post-lines", "expression"];
const COUNTED_OPTIONS: [&str; 5] = ["next", "prev", "context", "before", "after"];

pub fn read(text: &str, dialect: FilterDialect) -> Result<Regex, String> {
    compile(&translated(pattern_text(text)?, dialect)?, dialect.ignore_case)
}

/// A valid expression that means what the text means on the platform.
pub fn translated(text: &str, dialect: FilterDialect) -> Result<String, String> {
    let text = valid(text);
    let (mut read, mut in_class, mut characters) = (String::new(), false, text.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' => read.extend(Some(character).into_iter().chain(characters.next())),
            '_' if !in_class && dialect.underscore == Some(Underscore::Delimiter) => read += DELIMITER,
            '_' if !in_class
                && dialect.underscore.is_none()
                && !(read.ends_with(char::is_alphanumeric)
                    && characters.peek().is_some_and(|it| it.is_alphanumeric())) =>
            {
                return Err(
                    r"`_` may mean a word's edge on this platform; write \b for that, or [_] for an underscore".into(),
                );
            }
            _ => {
                in_class = character == '[' || in_class && character != ']';
                read.push(character);
            }
        }
    }
    Ok(read)
}

/// In plain grep these marks are letters, and a backslash gives them their meaning. A bare `|` shows that the writer
/// had the other syntax in mind.
pub fn of_basic(text: &str) -> String {
    const MARKS: &str = "+?(){}|";
    if text.replace(r"\|", "").contains('|') {
        return text.replace(r"\|", "|");
    }
    let (mut read, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.peek().is_some_and(|next| MARKS.contains(*next)) => read.extend(characters.next()),
            '\\' => read.extend(Some(character).into_iter().chain(characters.next())),
            _ if MARKS.contains(character) => read.extend(['\\', character]),
            _ => read.push(character),
        }
    }
    read
}

fn option_in(text: &str) -> Option<&str> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_option = |(at, word): &(usize, &&str)| {
        let is_counted = words.get(at + 1).is_some_and(|next| next.parse::<u16>().is_ok() || *next == "all");
        let is_switch = *at == 0 && word.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_alphabetic));
        words.len() > 1 && (is_switch || OPTIONS.contains(word) || is_counted && COUNTED_OPTIONS.contains(word))
    };
    words.iter().enumerate().find(is_option).map(|(_, word)| *word)
}

/// A pattern is harmless here. One that reads as a second command is refused all the same, so that nobody
/// believes that it ran.
pub fn pattern_text(text: &str) -> Result<&str, String> {
    let quoted = |mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|inner: &&str| !inner.contains(mark));
    let substitutes = text.contains('`') || text.contains("$(");
    if let Some(inner) = quoted('"').or_else(|| quoted('\'')).filter(|inner| !inner.is_empty() && !substitutes) {
        return Ok(inner);
    }
    if text.is_empty() {
        return Err("a filter needs a pattern".into());
    }
    if let Some(option) = option_in(text) {
        return Err(format!(
            "`{option}` reads as an option, which this filter lacks; use `| grep` with -i, -v, -A or -B, or quote the pattern"
        ));
    }
    let acts = |alternative: &str| {
        let (name, rest) = first_word(alternative);
        name.len() > 1 && !rest.is_empty() && host_rules::acting_stage(name).is_some()
    };
    if substitutes
        || text.replace("*>", "").contains([';', '&', '>', '<', '"', '\''])
        || text.split('|').skip(1).any(acts)
    {
        return Err(format!(
            "the pattern {text:?} reads as a redirection or a second command; put a real one in quotes"
        ));
    }
    Ok(text)
}

/// People filter for `*>` or `(config`, which are no regular expressions; those are taken letter for letter.
fn valid(text: &str) -> String {
    match Regex::new(text) {
        Err(regex::Error::Syntax(_)) => text.split('|').map(regex::escape).collect::<Vec<_>>().join("|"),
        _ => text.to_owned(),
    }
}

pub fn compile(text: &str, ignore_case: bool) -> Result<Regex, String> {
    let built = RegexBuilder::new(text).case_insensitive(ignore_case).size_limit(1 << 20).build();
    built.map_err(|_| format!("the pattern {text:?} is too complex"))
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
