//! What is refused although a family or a shape covers it.

use linesman_core::text::one_line;
use serde::Serialize;

use super::grammar::Word;
use super::notation::keyword_lists;
use super::{GateError, join};

/// With no `words`, the commands are refused. Otherwise the words are, in those commands or in all.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Exception {
    pub commands: Beginnings,
    pub words: Vec<String>,
    pub reason: String,
    pub from_site: bool,
}

/// The ways in which some commands begin, each as its keywords.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Beginnings(pub Vec<Vec<String>>);

impl Exception {
    /// The reason for refusing this command, if this exception does.
    pub(super) fn refuses(&self, words: &[Word], abbreviations: bool, name_keywords: &[String]) -> Option<String> {
        let reason = one_line(&self.reason);
        if self.from_site {
            let denied = self.commands.0.iter().find(|keywords| is_denied(keywords, words, abbreviations))?;
            return Some(format!("`{}` is denied by this site's policy: {reason}", denied.join(" ")));
        }
        let everywhere = self.commands.0.is_empty().then_some(1);
        let length = everywhere.or_else(|| self.commands.matched(words, abbreviations))?;
        if self.words.is_empty() {
            return Some(format!("`{}` is refused: {reason}", join(words.get(..length)?)));
        }
        words.windows(2).skip(length - 1).find_map(|pair| {
            let is_name = name_keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(&pair[0].text));
            let word = Word { declared: pair[1].declared || is_name, text: pair[1].text.clone() };
            let refused = self.words.iter().find(|refused| may_mean(&word, refused, abbreviations))?;
            let short = if word.text.len() < refused.len() { format!(" (as `{}`)", word.text) } else { String::new() };
            Some(format!("`{}`{short} is refused: {reason}", one_line(refused)))
        })
    }
}

impl Beginnings {
    pub(super) fn parse(texts: &[String], place: &str) -> Result<Self, GateError> {
        let lists = texts.iter().map(|text| keyword_lists(text).map_err(|why| GateError::new(place, text, why)));
        Ok(Self(lists.collect::<Result<Vec<_>, _>>()?.concat()))
    }

    /// How many words the longest matching beginning has.
    pub(super) fn matched(&self, words: &[Word], abbreviations: bool) -> Option<usize> {
        self.0.iter().filter(|keywords| begins(keywords, words, abbreviations)).map(Vec::len).max()
    }
}

fn begins(keywords: &[String], words: &[Word], abbreviations: bool) -> bool {
    keywords.len() <= words.len()
        && keywords.iter().zip(words).all(|(keyword, word)| may_mean(word, keyword, abbreviations))
}

/// A denial must hold however the command is spelled. An operator who denies `ip route` means `ip -j r` too, and one
/// who denies `show ip ro` means `show ip route`.
fn is_denied(keywords: &[String], words: &[Word], abbreviations: bool) -> bool {
    let alike = |keyword: &str, word: &Word| {
        let (keyword, text) = (keyword.to_ascii_lowercase(), word.text.to_ascii_lowercase());
        keyword == text
            || !(abbreviations && word.declared) && (keyword.starts_with(&text) || text.starts_with(&keyword))
    };
    if abbreviations {
        return keywords.len() <= words.len() && keywords.iter().zip(words).all(|(keyword, word)| alike(keyword, word));
    }
    let sudo = |text: &str| matches!(text, "sudo" | "-n") && keywords.first().is_some_and(|first| first != "sudo");
    let mut words = words.iter().skip_while(|word| sudo(&word.text));
    let mut keywords = keywords.iter();
    // A program is the same by its path.
    let name = |program: &String| program.rsplit('/').next().map(str::to_owned);
    keywords.next().map(name) == words.next().map(|program| name(&program.text))
        && keywords.all(|keyword| words.any(|word| alike(keyword, word)))
}

/// Whether the device could take `word` for `keyword`.
fn may_mean(word: &Word, keyword: &str, abbreviations: bool) -> bool {
    if !abbreviations {
        return word.text == keyword;
    }
    let compared = if word.declared { Some(keyword) } else { keyword.get(..word.text.len()) };
    compared.is_some_and(|keyword| keyword.eq_ignore_ascii_case(&word.text))
}
