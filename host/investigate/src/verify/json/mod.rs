//! Finds a subject and a value in one object of a JSON or XML reply, however it is laid out.
//!
//! The scanner follows only brackets and strings and never fails: a document that redaction or a device has
//! damaged must not fall back to being one long line, in which everything would stand beside everything.

mod xml;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use linesman_core::token::{Token, tokens};
use regex::Regex;

use super::{Search, Sighting};

/// Keys whose value says which thing an object describes.
const NAMING_KEYS: &[&str] = &["name", "interface", "dev", "dst", "prefix", "network", "destination", "port"];

/// The JSON in a reply.
pub(crate) struct Documents<'a> {
    text: &'a str,
    pub spans: Vec<Range<usize>>,
    objects: Vec<Object>,
    cells: Vec<Cell>,
}

/// An object, or an array within an array.
struct Object {
    span: Range<usize>,
    parent: Option<usize>,
    /// The key that it stands under.
    key: Option<Range<usize>>,
    cells: Vec<usize>,
}

/// A scalar, or one line of a string, with the key that it stands under.
struct Cell {
    object: usize,
    key: Option<Range<usize>>,
    value: Range<usize>,
}

impl<'a> Documents<'a> {
    pub fn of(text: &'a str) -> Self {
        static OPENING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:\[\s*)*\{\s*"[^"\n]*"\s*:|(?m:^)\[\s*[\["]"#).expect("the pattern is a valid constant")
        });
        let mut documents = Self { text, spans: Vec::new(), objects: Vec::new(), cells: Vec::new() };
        let mut from = documents.scan_xml();
        while let Some(opening) = OPENING.find_at(text, from) {
            from = documents.scan(opening.start());
            documents.spans.push(opening.start()..from);
        }
        documents.unwrap_values();
        documents
    }

    /// JSON made from XML wraps each value: `"mtu": [{"data": "1500"}]`. Such a value belongs to the outer object.
    fn unwrap_values(&mut self) {
        let is_wrapped = |cell: &Cell| cell.key.clone().is_some_and(|key| &self.text[key] == "\"data\"");
        let wrappers = self.objects.iter().filter_map(|object| match object.cells[..] {
            [cell] if is_wrapped(&self.cells[cell]) => Some((cell, object.parent?, object.key.clone()?)),
            _ => None,
        });
        for (index, parent, key) in wrappers.collect::<Vec<_>>() {
            let cell = &mut self.cells[index];
            self.objects[cell.object].cells.clear();
            self.objects[parent].cells.push(index);
            (cell.object, cell.key) = (parent, Some(key));
        }
    }

    /// The reply with its JSON blanked out, byte for byte.
    pub fn rest(&self) -> String {
        let mut rest = String::with_capacity(self.text.len());
        for span in &self.spans {
            rest.push_str(&self.text[rest.len()..span.start]);
            rest.extend(std::iter::repeat_n(' ', span.len() - 1).chain(['\n']));
        }
        rest + &self.text[self.spans.last().map_or(0, |span| span.end)..]
    }

    /// The innermost object around a byte, and the keys that lead to it.
    pub fn enclosing(&self, byte: usize) -> Option<(Range<usize>, Vec<&'a str>)> {
        let last = self.objects.partition_point(|object| object.span.start <= byte).checked_sub(1)?;
        let object = self.chain(last).find(|&object| self.objects[object].span.contains(&byte))?;
        let mut keys: Vec<&str> = self.chain(object).filter_map(|up| self.key_text(up)).collect();
        keys.reverse();
        Some((self.objects[object].span.clone(), keys))
    }

    /// Returns where the document ends.
    fn scan(&mut self, start: usize) -> usize {
        /// An open bracket: its object, whether it made that object, and the key in force within it.
        struct Open(usize, bool, Option<Range<usize>>, u8);
        let bytes = self.text.as_bytes();
        let (mut open, mut at) = (Vec::<Open>::new(), start);
        while let Some(&byte) = bytes.get(at) {
            let mut next = at + 1;
            match (byte, open.last_mut()) {
                (b'[', Some(Open(object, _, key, b'{'))) => {
                    let list = Open(*object, false, key.clone(), byte);
                    open.push(list);
                }
                (b'{' | b'[', outer) => {
                    let (parent, key) = outer.map_or((None, None), |outer| (Some(outer.0), outer.2.clone()));
                    self.objects.push(Object { span: at..bytes.len(), parent, key, cells: Vec::new() });
                    open.push(Open(self.objects.len() - 1, true, None, byte));
                }
                (b'}' | b']', _) => {
                    if let Some(Open(object, true, ..)) = open.pop() {
                        self.objects[object].span.end = next;
                    }
                    if open.is_empty() {
                        return next;
                    }
                }
                (b',' | b':' | b' ' | b'\t' | b'\r' | b'\n', _) | (_, None) => {}
                (_, Some(Open(object, _, key, _))) => {
                    next = scalar_end(bytes, at);
                    if byte == b'"' && bytes[next..].trim_ascii_start().starts_with(b":") {
                        *key = Some(at..next);
                    } else {
                        self.add_cells(*object, key.clone(), at..next);
                    }
                }
            }
            at = next;
        }
        bytes.len()
    }

    fn add_cells(&mut self, object: usize, key: Option<Range<usize>>, scalar: Range<usize>) {
        let mut start = scalar.start;
        for line in self.text[scalar].split("\\n") {
            self.objects[object].cells.push(self.cells.len());
            self.cells.push(Cell { object, key: key.clone(), value: start..start + line.len() });
            start += line.len() + 2;
        }
    }

    pub(super) fn sightings(&self, search: &Search) -> Vec<Sighting> {
        let mut subjects: HashMap<usize, Vec<usize>> = HashMap::new();
        let mut values = Vec::new();
        for (index, cell) in self.cells.iter().enumerate() {
            let (words, key_words) = self.words(cell);
            if !search.subject.find_in(&words).is_empty() {
                subjects.entry(cell.object).or_default().push(index);
            }
            // `"shutdown": false` does not show a shutdown.
            // But `{"drop": null}`, alone in its object, is how a statement with no argument is written.
            let denied = match &self.text[cell.value.clone()] {
                "null" => self.objects[cell.object].cells.len() > 1 || self.objects[cell.object].parent.is_none(),
                written => matches!(written, "false" | "0"),
            };
            let key_end = words[..key_words].last().map_or(0, |token| token.span.end);
            if search.value.find_in(&words).iter().any(|at| at.end > key_end || !denied) {
                values.push(index);
            }
        }
        let stated = values.iter().filter_map(|&value| self.sight_value(value, &subjects, search));
        let mut found: Vec<Sighting> = stated.take(50).collect();
        if found.is_empty() {
            found.extend(self.sight_under_key(&subjects, &values, search));
        }
        found
    }

    /// The subject is beside the value, or is a key or a name above it.
    fn sight_value(&self, value: usize, subjects: &HashMap<usize, Vec<usize>>, search: &Search) -> Option<Sighting> {
        let cell = &self.cells[value];
        let subject = self.chain(cell.object).find_map(|object| {
            let mut members = subjects.get(&object).into_iter().flatten().copied();
            let member = members.find(|&subject| self.speaks_of(subject, value, search));
            let key = || self.objects[object].key.clone().filter(|key| search.subject.is_in(&self.text[key.clone()]));
            member.map(|subject| self.member(&self.cells[subject])).or_else(key)
        })?;
        let quoted = search.touches(&self.objects[cell.object].span) || search.touches(&subject);
        let keys = self.chain(cell.object).filter_map(|object| self.key_text(object));
        let keys: Vec<&str> = cell.key.iter().map(|key| &self.text[key.clone()]).chain(keys).collect();
        quoted.then(|| self.sighting(subject, self.member(cell), keys.join("<"), search))
    }

    fn speaks_of(&self, subject: usize, value: usize, search: &Search) -> bool {
        let (own, other) = (&self.cells[subject], &self.cells[value]);
        if subject == value {
            return true;
        }
        // A key speaks only of its own value, and one item of a list says nothing of the next.
        if !search.subject.is_in(&self.text[own.value.clone()]) || (own.key.is_some() && own.key == other.key) {
            return false;
        }
        if own.object == other.object {
            return true;
        }
        let has_rival =
            |span: &Range<usize>| tokens(&self.text[span.clone()]).iter().any(|t| search.subject.has_rival(t));
        let mut below = self.chain(other.object).take_while(|&object| object != own.object);
        self.is_name(own)
            || !below.any(|object| {
                let mut cells = self.objects[object].cells.iter().filter(|&&cell| cell != value);
                self.objects[object].key.as_ref().is_some_and(has_rival)
                    || cells.any(|&c| has_rival(&self.cells[c].value))
            })
    }

    /// The value is a key or a name above the subject (the VRF that a peer is in), or both are keys of one path.
    fn sight_under_key(
        &self,
        subjects: &HashMap<usize, Vec<usize>>,
        values: &[usize],
        search: &Search,
    ) -> Option<Sighting> {
        let key_of = |object: usize, term: &super::Term| {
            self.objects[object].key.clone().filter(|key| term.is_in(&self.text[key.clone()]))
        };
        let names: HashMap<usize, &Cell> = (values.iter().map(|&value| &self.cells[value]))
            .filter(|cell| self.is_name(cell))
            .map(|cell| (cell.object, cell))
            .collect();
        (0..self.objects.len()).filter(|&object| search.touches(&self.objects[object].span)).find_map(|object| {
            let member = subjects.get(&object).map(|cells| self.member(&self.cells[cells[0]]));
            let above = |up: usize| {
                key_of(up, &search.value)
                    .or_else(|| names.get(&up).filter(|_| up != object).map(|name| self.member(name)))
            };
            let (subject, value) = match member.or_else(|| key_of(object, &search.subject)) {
                Some(subject) => (subject, self.chain(object).find_map(above)?),
                None => {
                    let value = key_of(object, &search.value)?;
                    let named = |up: usize| {
                        let name = subjects.get(&up)?.iter().map(|&cell| &self.cells[cell]).find(|c| self.is_name(c));
                        name.map(|cell| self.member(cell))
                    };
                    (self.chain(object).find_map(|up| key_of(up, &search.subject).or_else(|| named(up)))?, value)
                }
            };
            Some(self.sighting(subject, value, String::new(), search))
        })
    }

    fn sighting(&self, subject: Range<usize>, value: Range<usize>, place: String, search: &Search) -> Sighting {
        let mut shown = vec![subject, value.clone()];
        shown.sort_by_key(|span| span.start);
        shown.dedup();
        let excerpt = shown.into_iter().map(|span| self.with_its_list(span).lines().map(str::trim).collect()).collect();
        Sighting { excerpt, place, value_quoted: search.touches(&value) }
    }

    /// What a list lacks can matter as much as what it holds.
    fn with_its_list(&self, member: Range<usize>) -> &str {
        let (text, rest) = (&self.text[member.clone()], &self.text.as_bytes()[member.end..]);
        let close =
            rest.iter().take(2000).position(|&byte| byte == b']').filter(|_| text.contains('[') && !text.contains(']'));
        close.map_or(text, |close| &self.text[member.start..=member.end + close])
    }

    fn is_name(&self, cell: &Cell) -> bool {
        let key = cell.key.clone().map(|key| self.text[key].trim_matches('"').to_lowercase());
        key.is_some_and(|key| NAMING_KEYS.iter().any(|name| key.ends_with(name)))
    }

    /// The tokens of a cell's key and value, and how many are the key's. Their spans only order them.
    fn words(&self, cell: &Cell) -> (Vec<Token>, usize) {
        let key = cell.key.clone().map_or("", |key| &self.text[key]);
        let member = format!("{key}  {}", &self.text[cell.value.clone()]).replace("\\/", "/");
        let words = tokens(&member);
        let key_words = words.iter().take_while(|token| token.span.end <= key.replace("\\/", "/").len()).count();
        (words, key_words)
    }

    /// From the key to the end of the value, unless other items of a list lie far between.
    fn member(&self, cell: &Cell) -> Range<usize> {
        let near = cell.key.as_ref().filter(|key| cell.value.start - key.end < 80);
        near.map_or(cell.value.start, |key| key.start)..cell.value.end
    }

    fn key_text(&self, object: usize) -> Option<&'a str> {
        self.objects[object].key.clone().map(|key| &self.text[key])
    }

    /// An object, then those around it.
    fn chain(&self, object: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(object), |&inner| self.objects[inner].parent).take(64)
    }
}

/// A string ends at its closing quote, or with its line if that is missing.
fn scalar_end(bytes: &[u8], start: usize) -> usize {
    if bytes[start] != b'"' {
        return bytes[start..]
            .iter()
            .position(|byte| b",]}[{\" \t\r\n".contains(byte))
            .map_or(bytes.len(), |n| start + n);
    }
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\n' => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}
