//! How well a command that someone else typed fits a template.

use std::collections::BTreeSet;

use crate::arguments;
use crate::template::{Template, Word};

/// A long command against many optional parts must not take long.
const MOST_WORDS: usize = 40;

/// Compares the words of commands.
pub struct Speller {
    /// The words of the profile's own commands. One of them is no abbreviation of another, as `ip` is not of `ipv6`.
    pub whole_words: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Fit {
    agreeing: usize,
    /// The words that only one of the two has.
    stray: usize,
    pub arguments: Vec<(String, String)>,
}

impl Fit {
    pub fn is_exact(&self) -> bool {
        self.stray == 0
    }

    pub fn rank(&self) -> (bool, isize) {
        (self.is_exact(), 2 * self.agreeing as isize - self.stray as isize)
    }

    fn astray(&self) -> Self {
        Self { stray: self.stray + 1, ..self.clone() }
    }
}

impl Speller {
    pub fn is_same(&self, typed: &str, line: &str) -> bool {
        let (typed, line) = (words(typed), words(line));
        typed.len() == line.len() && typed.iter().zip(line).all(|(typed, word)| self.stands_for(typed, word))
    }

    fn stands_for(&self, typed: &str, word: &str) -> bool {
        let is_plural = |long: &str, short: &str| long.strip_suffix('s') == Some(short);
        let is_keyword = self.whole_words.contains(word) && !word.contains(|c: char| c.is_ascii_digit());
        typed == word
            || is_keyword && (is_plural(word, typed) || is_plural(typed, word))
            || is_keyword && typed.len() > 1 && word.starts_with(typed) && !self.whole_words.contains(typed)
    }

    pub fn fit(&self, typed: &str, template: &Template) -> Fit {
        let mut typed = words(typed);
        typed.truncate(MOST_WORDS);
        // For each number of typed words, the best fit of the template so far to that many.
        let mut best: Vec<Fit> = (0..=typed.len()).map(|stray| Fit { stray, ..Fit::default() }).collect();
        for (is_optional, part) in template.words() {
            let with = part.iter().fold(best.clone(), |before, word| self.advance(&before, word, &typed));
            let pairs = with.into_iter().zip(best);
            best = pairs.map(|(with, without)| if is_optional { better(without, with) } else { with }).collect();
        }
        best.pop().unwrap_or_default()
    }

    fn advance(&self, before: &[Fit], word: &Word, typed: &[&str]) -> Vec<Fit> {
        let mut after = vec![before[0].astray()];
        for (position, typed) in typed.iter().enumerate() {
            let skipping = better(before[position + 1].astray(), after[position].astray());
            let mut taking = before[position].clone();
            let fits = match word {
                Word::Text(text) => {
                    taking.agreeing += 1;
                    self.stands_for(typed, text)
                }
                Word::Argument { before, name, after } => {
                    let value = typed.strip_prefix(before.as_str()).and_then(|it| it.strip_suffix(after.as_str()));
                    taking.arguments.extend(value.map(|value| (name.clone(), value.to_owned())));
                    value.is_some_and(|value| arguments::may_be_written(name, value))
                }
            };
            after.push(if fits { better(skipping, taking) } else { skipping });
        }
        after
    }
}

fn better(first: Fit, second: Fit) -> Fit {
    if second.rank() > first.rank() { second } else { first }
}

fn words(command: &str) -> Vec<&str> {
    command
        .split_inclusive('|')
        .flat_map(|part| {
            let before = part.trim_end_matches('|');
            before.split_whitespace().chain((before.len() < part.len()).then_some("|"))
        })
        .collect()
}
