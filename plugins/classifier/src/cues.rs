//! Finds in a pattern the words that every match must hold.

use std::iter::Peekable;
use std::str::Chars;

pub enum Cues {
    /// In lower case.
    Word(String),
    /// The rarest comes first. An empty list holds for every line.
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Cues {
    pub fn hold(&self, has: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Word(word) => has(word),
            Self::All(parts) => parts.iter().all(|part| part.hold(has)),
            Self::Any(parts) => parts.iter().any(|part| part.hold(has)),
        }
    }

    /// Words of which one is sure to be there. One of them is empty if nothing is sure.
    pub fn rarest(&self) -> Vec<&str> {
        match self {
            Self::Word(word) => vec![word],
            Self::All(parts) => parts.first().map_or(vec![""], Self::rarest),
            Self::Any(parts) => parts.iter().flat_map(Self::rarest).collect(),
        }
    }

    fn rarity(&self) -> usize {
        self.rarest().into_iter().map(str::len).min().unwrap_or(0)
    }

    fn joined(mut parts: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }
}

type Syntax<'a> = Peekable<Chars<'a>>;

/// The pattern must be valid. What is not understood gives no cues, which costs only time.
pub fn of(pattern: &str) -> Cues {
    // Spaces are not letters under `x`, and a repeat after flags applies to what stands before them.
    let is_unusual = |group: &str| {
        let (flags, rest) = group.split_at(group.find([':', ')', '<']).unwrap_or(0));
        flags.contains('x') || rest.strip_prefix(')').is_some_and(|rest| rest.starts_with(['?', '*', '+', '{']))
    };
    if pattern.split("(?").skip(1).any(is_unusual) {
        return Cues::All(Vec::new());
    }
    alternatives(&mut pattern.chars().peekable())
}

/// Reads up to and with the bracket that closes the group.
fn alternatives(syntax: &mut Syntax) -> Cues {
    let mut branches = vec![sequence(syntax)];
    while syntax.next() == Some('|') {
        branches.push(sequence(syntax));
    }
    Cues::joined(branches, Cues::Any)
}

fn sequence(syntax: &mut Syntax) -> Cues {
    let (mut parts, mut word) = (Vec::new(), String::new());
    while let Some(first) = syntax.next_if(|c| !"|)".contains(*c)) {
        let (atom, repeat) = (atom(first, syntax), repeat(syntax));
        let ends_word = !matches!((&atom, repeat), (Atom::Letter(_), Repeat::Once));
        match (atom, repeat) {
            (Atom::Other, _) | (_, Repeat::PerhapsNever) => {}
            (Atom::Letter(letter), _) => word.push(letter.to_ascii_lowercase()),
            (Atom::Group(cues), _) => parts.push(cues),
        }
        if ends_word {
            parts.push(Cues::Word(std::mem::take(&mut word)));
        }
    }
    parts.push(Cues::Word(word));
    parts.retain(|part| part.rarity() > 0);
    parts.sort_by_cached_key(|part| std::cmp::Reverse(part.rarity()));
    Cues::joined(parts, Cues::All)
}

enum Atom {
    Letter(char),
    Group(Cues),
    Other,
}

fn atom(first: char, syntax: &mut Syntax) -> Atom {
    match first {
        '(' => {
            // Flags or a name. Flags alone are a whole group.
            let is_flags = syntax.next_if_eq(&'?').is_some() && syntax.find(|c| ":>)".contains(*c)) == Some(')');
            if is_flags { Atom::Other } else { Atom::Group(alternatives(syntax)) }
        }
        '[' => {
            skip_class(syntax);
            Atom::Other
        }
        '\\' => escape(syntax),
        '.' | '^' | '$' => Atom::Other,
        letter => Atom::Letter(letter),
    }
}

fn escape(syntax: &mut Syntax) -> Atom {
    let digits = match syntax.next() {
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        Some(mark) if mark.is_ascii_punctuation() && !"<>".contains(mark) => return Atom::Letter(mark),
        _ => return Atom::Other,
    };
    match syntax.next_if_eq(&'{') {
        Some(_) => syntax.find(|c| *c == '}'),
        None => syntax.nth(digits - 1),
    };
    Atom::Other
}

fn skip_class(syntax: &mut Syntax) {
    syntax.next_if_eq(&'^');
    syntax.next_if_eq(&']');
    while let Some(c) = syntax.next_if(|c| *c != ']') {
        match c {
            '\\' => syntax.next(),
            // A name such as [:alpha:], since classes do not nest.
            '[' if syntax.peek() == Some(&':') => syntax.find(|c| *c == ']'),
            _ => None,
        };
    }
    syntax.next();
}

#[derive(Clone, Copy)]
enum Repeat {
    Once,
    AtLeastOnce,
    PerhapsNever,
}

fn repeat(syntax: &mut Syntax) -> Repeat {
    let mut repeat = Repeat::Once;
    while let Some(mark) = syntax.next_if(|c| "?*+{".contains(*c)) {
        if mark == '{' {
            syntax.find(|c| *c == '}');
        }
        repeat = if matches!((repeat, mark), (Repeat::Once, '+')) { Repeat::AtLeastOnce } else { Repeat::PerhapsNever };
    }
    repeat
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::{Cues, of};
    use crate::cued::{Cued, Searched};

    fn written(cues: &Cues) -> String {
        let each = |parts: &[Cues]| parts.iter().map(written).collect::<Vec<_>>();
        match cues {
            Cues::Word(word) => word.clone(),
            Cues::All(parts) => each(parts).join("&"),
            Cues::Any(parts) => format!("({})", each(parts).join("|")),
        }
    }

    #[test]
    fn the_words_that_must_be_there_are_found() {
        for (pattern, cues) in [
            (r"^% Invalid input\b", "% invalid input"),
            (r"(?i)^\S+(denied|refused) by", "(denied|refused)& by"),
            (r"no routes?$|^empty", "(no route|empty)"),
            (r"(?P<what>ab)+[]x-z[:alpha:]\]]\x22c", "ab&c"),
            (r"(failed)?\d", ""),
            (r"(?x) a b", ""),
            (r"a(?i)*", ""),
        ] {
            assert_eq!(written(&of(pattern)), cues, "{pattern}");
        }
    }

    #[test]
    fn no_match_of_a_random_pattern_lacks_a_cue() {
        let pieces: Vec<_> = r"a b ab B . | ( ( ) ) (?: (?i) (?i: (?<n> ? * + {0,2} {2} [ [^ ] [:alpha:] [A-[] \] \. \x61 \x{62} \b \b{end} \< \w ^ $ - é"
            .split(' ')
            .collect();
        let mut seed = 1u32;
        let mut draw = |from: &[&str], most: u32| {
            let mut next = || {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                seed >> 16
            };
            (0..=next() % most).map(|_| from[next() as usize % from.len()]).collect::<String>()
        };
        let mut matches = 0;
        for _ in 0..20_000 {
            let pattern = draw(&pieces, 7);
            let Ok(regex) = Regex::new(&pattern) else { continue };
            let cued = Cued::built_in(&pattern);
            for line in (0..10).map(|_| draw(&["a", "b", "B", ".", "]", "-", "é"], 6)).filter(|it| regex.is_match(it))
            {
                matches += 1;
                assert!(cued.is_match(&Searched::of(&line)), "{pattern} on {line}");
            }
        }
        assert!(matches > 1000, "{matches}");
    }
}
