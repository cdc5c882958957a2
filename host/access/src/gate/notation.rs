//! Reads the notation of families and shapes: `ping <unicast> [count <1..20> | df-bit]...`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::argument::Argument;

const DEEPEST: usize = 16;
/// Terms may use terms, so a short text could otherwise grow without bound.
const MOST_WORDS: usize = 5_000;

#[derive(Debug, Clone)]
pub enum Pattern {
    Word(Slot),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    /// Once or more.
    Repeat(Box<Pattern>),
}

/// One word of a command: a keyword, an argument, or the two joined as in `count=<1..20>`.
#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    pub literal: String,
    pub argument: Option<Argument>,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.literal)?;
        self.argument.iter().try_for_each(|argument| argument.fmt(f))
    }
}

impl Pattern {
    pub fn parse(text: &str, terms: &BTreeMap<String, String>) -> Result<Self, String> {
        Parser { terms, words: 0 }.whole(text, 0)
    }

    /// The commands that it stands for, each repeat taken once, or the first `most` of them.
    pub fn expansions(&self, most: usize) -> Vec<Vec<&Slot>> {
        match self {
            Self::Word(slot) => vec![vec![slot]],
            Self::Repeat(inner) => inner.expansions(most),
            Self::Choice(options) => options.iter().flat_map(|option| option.expansions(most)).take(most).collect(),
            Self::Sequence(parts) => parts.iter().fold(vec![Vec::new()], |heads, part| {
                let tails = part.expansions(most);
                let joined = heads.iter().flat_map(|head| tails.iter().map(move |tail| [&head[..], tail].concat()));
                joined.take(most).collect()
            }),
        }
    }

    /// The first `length` words of its commands, with `None` for an argument.
    pub fn beginnings(&self, length: usize) -> BTreeSet<Vec<Option<String>>> {
        let followed = |heads: BTreeSet<Vec<Option<String>>>, part: &Self| {
            let tails = part.beginnings(length);
            let joined = heads.iter().flat_map(|head| {
                let tails = tails.iter().take(if head.len() < length { tails.len() } else { 1 });
                tails.map(move |tail| head.iter().chain(tail).take(length).cloned().collect())
            });
            joined.take(MOST_WORDS).collect::<BTreeSet<_>>()
        };
        match self {
            Self::Word(slot) => [vec![slot.argument.is_none().then(|| slot.literal.clone())]].into(),
            // What comes second may be the same again, which an argument stands for as well as anything.
            Self::Repeat(inner) => {
                let once = inner.beginnings(length);
                let again: Vec<_> =
                    once.iter().filter(|head| head.len() < length).map(|head| [&head[..], &[None]].concat()).collect();
                once.into_iter().chain(again).collect()
            }
            Self::Choice(options) => options.iter().flat_map(|option| option.beginnings(length)).collect(),
            Self::Sequence(parts) => parts.iter().fold([Vec::new()].into(), followed),
        }
    }

    /// Alternatives need brackets unless they fill the brackets around them.
    fn written(&self, enclosed: bool) -> String {
        match self {
            Self::Word(slot) => slot.to_string(),
            Self::Repeat(inner) => match inner.written(false) {
                text if text.contains(' ') && !text.ends_with([')', ']']) => format!("({text})..."),
                text => format!("{text}..."),
            },
            Self::Sequence(parts) => {
                parts.iter().map(|part| part.written(enclosed && parts.len() == 1)).collect::<Vec<_>>().join(" ")
            }
            Self::Choice(options) => match options.as_slice() {
                [only] => only.written(enclosed),
                [Self::Sequence(nothing), inner] if nothing.is_empty() => format!("[{}]", inner.written(true)),
                _ => {
                    let text = options.iter().map(|option| option.written(true)).collect::<Vec<_>>().join(" | ");
                    if enclosed { text } else { format!("({text})") }
                }
            },
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written(true))
    }
}

/// The keyword lists that a family, or the beginning of a command, stands for.
pub fn keyword_lists(text: &str) -> Result<Vec<Vec<String>>, String> {
    let pattern = Pattern::parse(text, &BTreeMap::new())?;
    let lists = pattern.expansions(MOST_WORDS);
    if lists.len() == MOST_WORDS {
        return Err("it stands for too many commands".into());
    }
    if lists.iter().any(Vec::is_empty) {
        return Err("it needs at least one keyword".into());
    }
    if lists.iter().flatten().any(|slot| slot.argument.is_some()) {
        return Err("only a shape can hold an <argument>".into());
    }
    Ok(lists.iter().map(|list| list.iter().map(|slot| slot.literal.clone()).collect()).collect())
}

struct Parser<'a> {
    terms: &'a BTreeMap<String, String>,
    words: usize,
}

type Tokens<'a> = std::iter::Peekable<std::str::SplitWhitespace<'a>>;

impl Parser<'_> {
    fn whole(&mut self, text: &str, depth: usize) -> Result<Pattern, String> {
        let spaced = ["(", ")", "[", "]", "|", "..."]
            .iter()
            .fold(text.to_owned(), |text, mark| text.replace(mark, &format!(" {mark} ")));
        self.choice(&mut spaced.split_whitespace().peekable(), None, depth)
    }

    fn choice(&mut self, tokens: &mut Tokens, closer: Option<&str>, depth: usize) -> Result<Pattern, String> {
        if depth > DEEPEST {
            return Err("it nests too deeply, or a term uses itself".into());
        }
        let mut options = Vec::new();
        let mut parts = Vec::new();
        loop {
            let token = tokens.next();
            let part = match token {
                Some("(") => self.choice(tokens, Some(")"), depth + 1)?,
                Some("[") => {
                    Pattern::Choice(vec![Pattern::Sequence(Vec::new()), self.choice(tokens, Some("]"), depth + 1)?])
                }
                Some("|" | ")" | "]") | None => {
                    if token != Some("|") && token != closer {
                        return Err("its brackets do not match".into());
                    }
                    if parts.is_empty() {
                        return Err("it has an empty alternative".into());
                    }
                    options.push(Pattern::Sequence(std::mem::take(&mut parts)));
                    if token == closer {
                        return Ok(Pattern::Choice(options));
                    }
                    continue;
                }
                Some(word) => self.word(word, depth)?,
            };
            parts.push(if tokens.next_if_eq(&"...").is_some() { Pattern::Repeat(Box::new(part)) } else { part });
        }
    }

    fn word(&mut self, word: &str, depth: usize) -> Result<Pattern, String> {
        self.words += 1;
        if self.words > MOST_WORDS {
            return Err("it is too long".into());
        }
        let (literal, name) = match word.strip_suffix('>').and_then(|open| open.split_once('<')) {
            Some((literal, name)) => (literal, Some(name)),
            None => (word, None),
        };
        let is_plain = literal.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+=%".contains(c));
        if literal == "..." || !(is_plain || word == "@<unicast>") {
            return Err(format!("{word:?} is neither a keyword nor an <argument>"));
        }
        let argument = match name.map(|name| (name, self.terms.get(name))) {
            None => None,
            Some((_, Some(term))) if literal.is_empty() => return self.whole(term, depth + 1),
            Some((name, _)) => Some(Argument::named(name).ok_or_else(|| {
                format!(
                    "<{name}> is not a term, a range or one of word, address, unicast, prefix, mac, hostname and number"
                )
            })?),
        };
        Ok(Pattern::Word(Slot { literal: literal.to_owned(), argument }))
    }
}
