//! Matches a request against all families and shapes at once, word by word, and never backtracks.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::argument::{Argument, is_plain};
use super::notation::{Pattern, Slot};

#[derive(Debug, Default)]
pub struct Grammar {
    abbreviations: bool,
    extra_characters: String,
    /// Each state with the number of the rule that it is part of.
    states: Vec<(State, usize)>,
    starts: Vec<usize>,
    /// The states within the optional parts of shapes.
    optional: BTreeSet<usize>,
}

#[derive(Debug)]
enum State {
    Word {
        slot: Slot,
        next: usize,
    },
    Fork(Vec<usize>),
    /// The end of a family: plain words may follow.
    Open,
    /// The end of a shape.
    Closed,
}

#[derive(Debug, Clone)]
pub struct Word {
    pub text: String,
    /// It is spelled as a rule spells it, so it is short for nothing else.
    pub declared: bool,
}

pub struct Match {
    pub words: Vec<Word>,
    pub rule: usize,
    /// The addresses that the rule requires. An optional one, such as a probe's source, is not among them.
    pub addresses: Vec<RequiredAddress>,
    /// The words that any rule took for a `<hostname>`.
    pub names: Vec<String>,
}

pub struct RequiredAddress {
    pub address: IpAddr,
    /// Its shape has `<unicast>` there.
    pub is_unicast: bool,
    rule: usize,
}

/// Where matching stopped.
pub struct Miss {
    pub understood: Vec<Word>,
    /// The rules that the understood words could still have become.
    pub rules: BTreeSet<usize>,
    pub kind: MissKind,
}

pub enum MissKind {
    Ambiguous(Vec<String>),
    NotPlain,
    Expected(Vec<String>),
}

impl Grammar {
    pub fn new(abbreviations: bool, extra_characters: &str) -> Self {
        Self { abbreviations, extra_characters: extra_characters.to_owned(), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.states.len()
    }

    pub fn add_family(&mut self, keywords: &[String], rule: usize) {
        let end = self.push(State::Open, rule);
        let start = keywords.iter().rev().fold(end, |next, keyword| {
            self.push(State::Word { slot: Slot { literal: keyword.clone(), argument: None }, next }, rule)
        });
        self.starts.push(start);
    }

    pub fn add_shape(&mut self, shape: &Pattern, rule: usize) {
        let end = self.push(State::Closed, rule);
        let start = self.compile(shape, end, rule);
        self.starts.push(start);
    }

    pub fn read(&self, typed: &[&str]) -> Result<Match, Miss> {
        let mut live = self.settle(self.starts.clone());
        let (mut words, mut addresses, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for typed in typed {
            let takes_name = self.slots(&live).filter(|slot| slot.argument == Some(Argument::Hostname));
            let written = takes_name.filter_map(|slot| typed.strip_prefix(slot.literal.as_str()));
            names.extend(written.filter(|name| Argument::Hostname.accepts(name)).map(str::to_owned));
            addresses.extend(live.iter().filter_map(|&at| self.required_address(at, typed)));
            match self.step(&live, typed) {
                Ok((word, next)) => {
                    words.push(word);
                    live = self.settle(next);
                }
                Err(kind) => return Err(self.miss(words, &live, kind)),
            }
        }
        match live.iter().map(|&at| &self.states[at]).find(|(state, _)| matches!(state, State::Open | State::Closed)) {
            Some(&(_, rule)) => {
                addresses.retain(|address| address.rule == rule);
                addresses.dedup_by_key(|required| required.address);
                Ok(Match { words, rule, addresses, names })
            }
            None => Err(self.miss(words, &live, self.expected(&live))),
        }
    }

    fn required_address(&self, at: usize, typed: &str) -> Option<RequiredAddress> {
        let (State::Word { slot: Slot { literal, argument: Some(argument) }, .. }, rule) = &self.states[at] else {
            return None;
        };
        if !matches!(argument, Argument::Unicast | Argument::Address) || self.optional.contains(&at) {
            return None;
        }
        let address = typed.strip_prefix(literal.as_str())?.parse().ok()?;
        Some(RequiredAddress { address, is_unicast: *argument == Argument::Unicast, rule: *rule })
    }

    fn step(&self, live: &[usize], typed: &str) -> Result<(Word, Vec<usize>), MissKind> {
        let plain = is_plain(typed, &self.extra_characters);
        let (mut keyword, mut free, mut open) = (None, false, false);
        let mut next_states = Vec::new();
        for &at in live {
            match &self.states[at].0 {
                State::Word { slot: Slot { literal, argument: None }, next } => {
                    if literal == typed || self.abbreviations && literal.eq_ignore_ascii_case(typed) {
                        keyword = Some(literal.as_str());
                        next_states.push(*next);
                    }
                }
                State::Word { slot: Slot { literal, argument: Some(argument) }, next } => {
                    if typed.strip_prefix(literal.as_str()).is_some_and(|value| argument.accepts(value)) {
                        free = true;
                        next_states.push(*next);
                    }
                }
                State::Open if plain => {
                    free = true;
                    next_states.push(at);
                }
                State::Open => open = true,
                State::Fork(_) | State::Closed => {}
            }
        }
        if !next_states.is_empty() {
            let text = keyword.filter(|_| !free).unwrap_or(typed).to_owned();
            return Ok((Word { text, declared: keyword.is_some() }, next_states));
        }
        if open {
            return Err(MissKind::NotPlain);
        }
        match self.completions(live, typed).as_slice() {
            [] => Err(self.expected(live)),
            [shortest, others @ ..] if others.iter().all(|other| other.starts_with(shortest.as_str())) => {
                self.step(live, shortest)
            }
            several => Err(MissKind::Ambiguous(several.to_vec())),
        }
    }

    /// The keywords that `typed` is short for, in order.
    fn completions(&self, live: &[usize], typed: &str) -> Vec<String> {
        let typed = typed.to_ascii_lowercase();
        let keywords = self.slots(live).filter(|slot| self.abbreviations && slot.argument.is_none());
        // `ip` is a word of its own. Reading it as `ipv6` would answer another question.
        let completes =
            |word: &&String| word.to_ascii_lowercase().strip_prefix(&typed).is_some_and(|rest| rest != "v6");
        let longer = keywords.map(|slot| &slot.literal).filter(completes);
        longer.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    fn expected(&self, live: &[usize]) -> MissKind {
        MissKind::Expected(self.slots(live).map(Slot::to_string).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn slots<'a>(&'a self, live: &'a [usize]) -> impl Iterator<Item = &'a Slot> {
        live.iter().filter_map(|&at| match &self.states[at].0 {
            State::Word { slot, .. } => Some(slot),
            _ => None,
        })
    }

    fn miss(&self, understood: Vec<Word>, live: &[usize], kind: MissKind) -> Miss {
        Miss { understood, rules: live.iter().map(|&at| self.states[at].1).collect(), kind }
    }

    /// The states that can be reached without reading a word.
    fn settle(&self, mut pending: Vec<usize>) -> Vec<usize> {
        let mut seen = vec![false; self.states.len()];
        let mut live = Vec::new();
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut seen[at], true) {
                continue;
            }
            match &self.states[at].0 {
                State::Fork(branches) => pending.extend(branches),
                _ => live.push(at),
            }
        }
        live.sort_unstable();
        live
    }

    fn compile(&mut self, pattern: &Pattern, next: usize, rule: usize) -> usize {
        match pattern {
            Pattern::Word(slot) => self.push(State::Word { slot: slot.clone(), next }, rule),
            Pattern::Sequence(parts) => parts.iter().rev().fold(next, |next, part| self.compile(part, next, rule)),
            Pattern::Choice(options) => {
                let first = self.states.len();
                let branches: Vec<usize> = options.iter().map(|option| self.compile(option, next, rule)).collect();
                if branches.contains(&next) {
                    self.optional.extend(first..self.states.len());
                }
                self.push(State::Fork(branches), rule)
            }
            Pattern::Repeat(inner) => {
                let again = self.push(State::Fork(Vec::new()), rule);
                let start = self.compile(inner, again, rule);
                self.states[again].0 = State::Fork(vec![start, next]);
                start
            }
        }
    }

    fn push(&mut self, state: State, rule: usize) -> usize {
        self.states.push((state, rule));
        self.states.len() - 1
    }
}
