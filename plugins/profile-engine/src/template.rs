//! Command templates, such as `show ip route [vrf {vrf}] {prefix:address}`.

use linesman_plugin::Problem;

use crate::arguments::{self, Arguments, DEFAULT_VRF, NOTATIONS, Notation};
use crate::document::{self, Read};

#[derive(Clone)]
pub struct Template {
    pub source: String,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    optional: bool,
    pieces: Vec<Piece>,
}

#[derive(Clone)]
enum Piece {
    Text(String),
    Argument(Placeholder),
}

/// One word of a template.
pub enum Word {
    Text(String),
    Argument { before: String, name: String, after: String },
}

#[derive(Clone)]
struct Placeholder {
    name: String,
    notation: Option<Notation>,
    default: Option<String>,
}

impl Template {
    pub fn read(source: &str) -> Read<Self> {
        let mut parts = Vec::new();
        let mut part = Part { optional: false, pieces: Vec::new() };
        let mut chars = source.chars();
        while let Some(c) = chars.next() {
            match c {
                '[' | ']' if part.optional == (c == ']') => {
                    if part.optional && part.placeholders().next().is_none() {
                        return Err(Problem::new(r"a part in [ ] needs an {argument}; write \[ for a plain bracket"));
                    }
                    parts.push(std::mem::replace(&mut part, Part { optional: c == '[', pieces: Vec::new() }));
                }
                '[' | ']' | '}' => {
                    return Err(Problem::new(format!(r"{c} is out of place; write \{c} for a plain one")));
                }
                '{' => {
                    let (inner, rest) =
                        chars.as_str().split_once('}').ok_or_else(|| Problem::new("{ is not closed"))?;
                    part.pieces.push(Piece::Argument(Placeholder::read(inner)?));
                    chars = rest.chars();
                }
                '\\' => part.push(chars.next().unwrap_or('\\')),
                _ => part.push(c),
            }
        }
        if part.optional {
            return Err(Problem::new("[ is not closed"));
        }
        if source.trim().is_empty() || !source.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(Problem::new("a command is one line of printable ASCII"));
        }
        parts.push(part);
        Ok(Self { source: source.into(), parts })
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.parts.iter().flat_map(Part::placeholders).any(|placeholder| placeholder.name == name)
    }

    pub fn default_of(&self, name: &str) -> Option<&str> {
        self.parts.iter().flat_map(Part::placeholders).find(|placeholder| placeholder.name == name)?.default.as_deref()
    }

    /// The words of each part, and whether it may be left out.
    pub fn words(&self) -> impl Iterator<Item = (bool, Vec<Word>)> {
        self.parts.iter().map(|part| (part.optional, part.words()))
    }

    /// The command, or why these arguments do not fit. Adds to `used` the arguments that it wrote.
    pub fn fill<'a>(&'a self, arguments: &Arguments, used: &mut Vec<&'a str>) -> Result<String, String> {
        let mut line = String::new();
        for part in self.parts.iter().filter(|part| !part.is_left_out(arguments)) {
            for piece in &part.pieces {
                match piece {
                    Piece::Text(text) => line.push_str(text),
                    Piece::Argument(placeholder) => {
                        line.push_str(&placeholder.fill(arguments)?);
                        used.push(&placeholder.name);
                    }
                }
            }
        }
        Ok(line.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl Part {
    fn push(&mut self, c: char) {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(c),
            _ => self.pieces.push(Piece::Text(c.into())),
        }
    }

    fn words(&self) -> Vec<Word> {
        // A template is printable, so this marks an argument's name.
        const MARK: char = '\0';
        let text = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.replace('|', " | "),
            Piece::Argument(placeholder) if arguments::is_flag(&placeholder.name) => String::new(),
            Piece::Argument(placeholder) => format!("{MARK}{}{MARK}", placeholder.name),
        });
        let word = |word: &str| match word.split(MARK).collect::<Vec<_>>()[..] {
            [before, name, .., after] => {
                Word::Argument { before: before.into(), name: name.into(), after: after.into() }
            }
            _ => Word::Text(word.into()),
        };
        text.collect::<String>().split_whitespace().map(word).collect()
    }

    fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Argument(placeholder) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    fn is_left_out(&self, arguments: &Arguments) -> bool {
        let is_absent = |placeholder: &Placeholder| match arguments.get(&placeholder.name) {
            // Most platforms have no name for the default VRF: one asks for it by naming none.
            Some(word) => placeholder.name == "vrf" && word == DEFAULT_VRF,
            None => placeholder.default.is_none(),
        };
        self.optional && self.placeholders().any(is_absent)
    }
}

impl Placeholder {
    fn read(inner: &str) -> Read<Self> {
        let (rest, default) = inner.split_once('=').map_or((inner, None), |(rest, word)| (rest, Some(word.into())));
        let (name, notation) = rest.split_once(':').map_or((rest, None), |(name, notation)| (name, Some(notation)));
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
            return Err(Problem::new(format!("{{{inner}}} does not start with the name of an argument")));
        }
        let notation = notation.map(|word| document::choice(word, "notation", NOTATIONS)).transpose()?;
        Ok(Self { name: name.into(), notation, default })
    }

    fn fill(&self, arguments: &Arguments) -> Result<String, String> {
        let name = &self.name;
        match (arguments.get(name), self.notation) {
            (None, _) => self.default.clone().ok_or_else(|| format!("needs the argument {name}")),
            (Some(word), None) => Ok(word.into()),
            (Some(word), Some(how)) => arguments.write(word, how).ok_or_else(|| format!("cannot take {name}={word}")),
        }
    }
}
