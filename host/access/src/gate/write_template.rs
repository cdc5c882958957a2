//! A declared line of a change, such as `router bgp {local_as} [vrf {vrf}]`, and whether a line is that one filled in.

use linesman_core::{Operation, Value};

use super::argument::is_plain;
use super::host_rules;

/// Stands for an argument in a notation that only the plugin knows, such as a mask.
const ANY_WORD: &str = "\0";

#[derive(Debug)]
pub(super) struct Template(Vec<Part>);

#[derive(Debug, Default)]
struct Part {
    optional: bool,
    pieces: Vec<Piece>,
}

#[derive(Debug)]
enum Piece {
    Text(String),
    Argument { name: String, has_notation: bool },
}

impl Template {
    /// `takes` says which names may stand in it.
    pub fn parse(source: &str, takes: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let (mut parts, mut part, mut rest) = (Vec::new(), Part::default(), source);
        while !rest.is_empty() {
            let (text, after) = rest.split_at(rest.find(['[', ']', '{']).unwrap_or(rest.len()));
            check_words(text)?;
            part.pieces.push(Piece::Text(text.to_owned()));
            rest = match after.split_at_checked(1) {
                None => "",
                Some(("{", after)) => {
                    let (inner, after) = after.split_once('}').ok_or("{ is not closed")?;
                    let name = inner.split(':').next().unwrap_or(inner);
                    if !takes(name) {
                        return Err(format!("{{{inner}}} is no argument here, and none may have a default"));
                    }
                    part.pieces.push(Piece::Argument { name: name.to_owned(), has_notation: name != inner });
                    after
                }
                Some((mark, after)) if part.optional == (mark == "]") => {
                    parts.push(std::mem::replace(&mut part, Part { optional: mark == "[", pieces: Vec::new() }));
                    after
                }
                Some((mark, _)) => return Err(format!("{mark} is out of place")),
            };
        }
        if part.optional {
            return Err("[ is not closed".into());
        }
        if source.trim_start_matches([' ', '[', '"']).starts_with('{') {
            return Err("an argument cannot be a line's first word".into());
        }
        parts.push(part);
        Ok(Self(parts))
    }

    /// `None` if an argument is missing.
    pub fn fill(&self, operation: &Operation) -> Option<String> {
        let written = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Argument { name, has_notation } => Some(match operation.arguments.get(name)? {
                _ if *has_notation => ANY_WORD.to_owned(),
                Value::Boolean(_) => String::new(),
                value => value.to_string(),
            }),
        };
        let mut line = String::new();
        for part in &self.0 {
            let whole: Option<String> = part.pieces.iter().map(written).collect();
            line += &whole.or_else(|| part.optional.then(String::new))?;
        }
        Some(line.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn gives(&self, line: &str, operation: &Operation) -> bool {
        let fits = |(wanted, word): (&str, &str)| match wanted {
            ANY_WORD => is_plain(word, "") && host_rules::never_in_a_change(word).is_none(),
            _ => wanted == word && !wanted.contains(ANY_WORD),
        };
        self.fill(operation).is_some_and(|filled| {
            filled.split(' ').count() == line.split(' ').count() && filled.split(' ').zip(line.split(' ')).all(fits)
        })
    }
}

fn check_words(text: &str) -> Result<(), String> {
    if let Some(mark) = text.chars().find(|c| !c.is_ascii_alphanumeric() && !" _-./:\"".contains(*c)) {
        return Err(format!("{mark:?} is never sent in a change"));
    }
    match text.split([' ', '/', '"']).find_map(host_rules::never_in_a_change) {
        Some(word) => Err(format!("no change may hold `{word}`, or a word that is short for it")),
        None => Ok(()),
    }
}
