//! How one value of a row is found, and the steps that bring it to its final form.

use std::borrow::Cow;

use linesman_plugin::{Problem, Span, Value};
use serde_json::Value as Json;

use crate::document::{self, Read, Table};
use crate::pattern::Pattern;
use crate::types::{self, TYPES, Type};

const KEYS: &[&str] = &[
    "from", "extract", "split", "replace", "total", "cases", "map", "expand", "default", "type", "list", "multiply",
    "divide", "add",
];

/// Text that was captured, reached by a path, set by a rule or given as an argument.
#[derive(Clone)]
pub struct Found<'a> {
    pub text: Cow<'a, str>,
    pub span: Option<Span>,
    pub kind: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// The text is exactly the bytes of the span, so a part of it has a span too.
    Verbatim,
    Derived,
    /// A JSON object, of which only its presence can be asked.
    Object,
}

/// Finds everything that a capture's name, a path or `$argument` stands for in one row.
pub type LookUp<'a, 'b> = &'b dyn Fn(&str) -> Vec<Found<'a>>;

pub struct Recipe {
    from: Vec<String>,
    may_be_constant: bool,
    split: Option<Pattern>,
    extract: Option<Pattern>,
    replace: Vec<(Pattern, String)>,
    total: Option<Total>,
    cases: Vec<(Pattern, String)>,
    map: Vec<(String, String)>,
    expand: Vec<String>,
    default: Option<Value>,
    kind: Type,
    list: bool,
    /// A stack of labels may hold the same one twice.
    repeats: bool,
    multiply: i64,
    divide: i64,
    add: i64,
}

/// How everything that was found becomes one number.
#[derive(Clone, Copy)]
enum Total {
    Count,
    Sum,
}

const TOTALS: &[(&str, Total)] = &[("count", Total::Count), ("sum", Total::Sum)];

/// The device wrote something here that is not of the value's type.
pub struct Unreadable(pub Option<Span>);

impl Recipe {
    /// `shared` gives the keys that the value's own table leaves out.
    pub fn read(name: &str, own: Option<&Json>, shared: Option<&Json>) -> Read<Self> {
        let mut merged = serde_json::Map::new();
        for json in [shared, own].into_iter().flatten() {
            match json {
                Json::Object(keys) => {
                    keys.iter().for_each(|(key, json)| drop(merged.insert(key.clone(), json.clone())))
                }
                from => drop(merged.insert("from".into(), from.clone())),
            }
        }
        let merged = Json::Object(merged);
        let table = Table::new(&merged, KEYS)?;
        let kind = table.get("type", |json| document::choice(document::text(json)?, "type", TYPES))?;
        let kind = kind.unwrap_or_else(|| Type::usual(name));
        let typed = |json: &Json| {
            let text = document::constant(json)?;
            kind.convert(&text).ok_or_else(|| Problem::new(format!("{text:?} is not of this value's type")))
        };
        let positive = |json: &Json| match document::integer(json)? {
            number if number > 0 => Ok(number),
            _ => Err(Problem::new("must be more than 0")),
        };
        Ok(Self {
            from: if table.has("from") { table.list("from", read_source)? } else { vec![name.into()] },
            may_be_constant: table.has("default") && !table.has("from"),
            split: table.get("split", Pattern::read)?,
            extract: table.get("extract", Pattern::read)?,
            replace: table.list("replace", read_case)?,
            total: table.get("total", |json| document::choice(document::text(json)?, "total", TOTALS))?,
            cases: table.list("cases", read_case)?,
            map: table.entries("map", |_, json| document::constant(json))?,
            expand: table.list("expand", document::owned_text)?,
            default: table.get("default", typed)?,
            kind,
            list: table.get("list", document::flag)?.unwrap_or_else(|| types::is_usually_a_list(name)),
            repeats: matches!(name, "labels" | "out_labels"),
            multiply: table.get("multiply", document::integer)?.unwrap_or(1),
            divide: table.get("divide", positive)?.unwrap_or(1),
            add: table.get("add", document::integer)?.unwrap_or(0),
        })
    }

    /// The captures, paths and arguments that it reads, unless it is a constant.
    pub fn sources(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for source in self.from.iter().filter(|_| !self.may_be_constant) {
            match source.contains('{') {
                true => names.extend(source.split(['{', '}']).skip(1).step_by(2)),
                false => names.push(source.as_str()),
            }
        }
        names
    }

    pub fn evaluate(&self, look_up: LookUp<'_, '_>) -> Result<Option<(Value, Option<Span>)>, Unreadable> {
        if let Some(total) = self.total {
            return self.add_up(total, look_up);
        }
        let (mut items, mut first_span) = (Vec::new(), None);
        for source in &self.from {
            for found in self.refine(find(source, look_up)) {
                let value = self.convert(&found).ok_or_else(|| Unreadable(found.span.clone()))?;
                if !self.list {
                    return Ok(Some((value, found.span)));
                }
                first_span = first_span.or(found.span);
                let (text, is_several) = (value.to_string(), matches!(self.kind, Type::Ports | Type::Service));
                for item in text.split(|c| is_several && c == ',') {
                    if self.repeats || !items.iter().any(|listed| listed == item) {
                        items.push(item.to_owned());
                    }
                }
            }
        }
        if !items.is_empty() {
            return Ok(Some((Value::List(items), first_span)));
        }
        let default = self.default.clone();
        Ok(default.map(|value| (if self.list { Value::List(vec![value.to_string()]) } else { value }, None)))
    }

    /// Every value that it finds, each with its own place.
    pub fn evaluate_each(&self, look_up: LookUp<'_, '_>) -> Result<Vec<(Value, Option<Span>)>, Unreadable> {
        let found = self.from.iter().flat_map(|source| self.refine(find(source, look_up)));
        found
            .map(|found| Ok((self.convert(&found).ok_or_else(|| Unreadable(found.span.clone()))?, found.span)))
            .collect()
    }

    /// The span reaches from the first item to the last.
    fn add_up(&self, total: Total, look_up: LookUp<'_, '_>) -> Result<Option<(Value, Option<Span>)>, Unreadable> {
        let (mut sum, mut span) = (None::<i64>, None::<Span>);
        for found in self.from.iter().flat_map(|source| self.refine(find(source, look_up))) {
            let amount = match total {
                Total::Count => Some(1),
                Total::Sum => found.text.parse::<i64>().ok(),
            };
            let more = amount.and_then(|amount| amount.checked_add(sum.unwrap_or(0)));
            sum = Some(more.ok_or_else(|| Unreadable(found.span.clone()))?);
            span = span.into_iter().chain(found.span).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        }
        Ok(sum.map(|sum| (sum.into(), span)).or_else(|| Some((self.default.clone()?, None))))
    }

    fn refine<'a>(&self, mut found: Vec<Found<'a>>) -> Vec<Found<'a>> {
        if let Some(extract) = &self.extract {
            let mut parts = Vec::new();
            for whole in &found {
                for groups in extract.matches(&whole.text) {
                    let group = groups.iter().skip(1).flatten().next().or_else(|| groups.get(0));
                    parts.extend(group.map(|group| whole.part(group.as_str())));
                }
            }
            found = parts;
        }
        if let Some(split) = &self.split {
            found = found.iter().flat_map(|whole| split.split(&whole.text).map(|part| whole.part(part))).collect();
        }
        for (pattern, with) in &self.replace {
            for item in found.iter_mut().filter(|item| pattern.is_match(&item.text)) {
                *item = item.replaced(pattern.replace(&item.text, with));
            }
        }
        found.retain(|item| !item.text.is_empty());
        if !self.cases.is_empty() {
            found = self.decide(&found);
        }
        for item in &mut found {
            if let Some((_, to)) = self.map.iter().find(|(from, _)| from.eq_ignore_ascii_case(&item.text)) {
                *item = item.replaced(to.clone());
            } else if let Some(full) = self.expanded(&item.text) {
                *item = item.replaced(full);
            }
        }
        found.retain(|item| !item.text.is_empty());
        found
    }

    /// Each text takes the first case that it matches, and the results come in the order of the cases.
    fn decide<'a>(&self, found: &[Found<'a>]) -> Vec<Found<'a>> {
        let case_of = |item: &Found<'_>| self.cases.iter().position(|(pattern, _)| pattern.is_match(&item.text));
        let chosen: Vec<_> = found.iter().map(case_of).collect();
        let mut decided = Vec::new();
        for (case, (_, result)) in self.cases.iter().enumerate() {
            let items = found.iter().zip(&chosen).filter(|(_, chosen)| **chosen == Some(case));
            decided.extend(items.map(|(item, _)| item.replaced(result.clone())));
        }
        decided
    }

    /// `Gi0/1` becomes `GigabitEthernet0/1`.
    fn expanded(&self, text: &str) -> Option<String> {
        let (short, number) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let short = short.trim_end();
        let begins = |full: &&String| full.get(..short.len()).is_some_and(|start| start.eq_ignore_ascii_case(short));
        let full = self.expand.iter().find(begins).filter(|_| !short.is_empty())?;
        Some(format!("{full}{number}"))
    }

    fn convert(&self, found: &Found<'_>) -> Option<Value> {
        match self.kind.convert(&found.text).filter(|_| found.kind != Source::Object)? {
            Value::Integer(n) => {
                Some(Value::Integer((n.checked_mul(self.multiply)? / self.divide).checked_add(self.add)?))
            }
            Value::Number(n) => Some(Value::Number(n * self.multiply as f64 / self.divide as f64 + self.add as f64)),
            value => Some(value),
        }
    }
}

impl<'a> Found<'a> {
    /// `text` without the spaces around it. It stands at byte `start` of the reply.
    pub fn verbatim(text: &'a str, start: usize) -> Self {
        let start = start + text.len() - text.trim_start().len();
        Self { text: text.trim().into(), span: Some(start..start + text.trim().len()), kind: Source::Verbatim }
    }

    pub fn derived(text: String, span: Option<Span>) -> Self {
        Self { text: text.into(), span, kind: Source::Derived }
    }

    fn replaced(&self, text: String) -> Self {
        Self::derived(text, self.span.clone())
    }

    /// `part` is a slice of this text.
    fn part(&self, part: &str) -> Self {
        let part = part.trim();
        let span = match (&self.span, self.kind) {
            (Some(span), Source::Verbatim) => {
                let start = span.start + (part.as_ptr().addr() - self.text.as_ptr().addr());
                Some(start..start + part.len())
            }
            (span, _) => span.clone(),
        };
        Self { text: part.to_owned().into(), span, kind: self.kind }
    }
}

/// What a source stands for. One with braces joins the first of each thing that it names, if all are there.
fn find<'a>(source: &str, look_up: LookUp<'a, '_>) -> Vec<Found<'a>> {
    if !source.contains('{') {
        return look_up(source);
    }
    let (mut text, mut span) = (String::new(), None::<Span>);
    for (position, piece) in source.split(['{', '}']).enumerate() {
        if position % 2 == 0 {
            text.push_str(piece);
            continue;
        }
        let Some(found) = look_up(piece).into_iter().next() else { return Vec::new() };
        text.push_str(&found.text);
        span = match (span, found.span) {
            // Pieces that the device wrote side by side, as in `10.0.0.0/8`, are quoted as one.
            (Some(left), Some(right)) if (left.end..=left.end + 1).contains(&right.start) => {
                Some(left.start..right.end)
            }
            (left, right) => left.or(right),
        };
    }
    vec![Found::derived(text, span)]
}

fn read_source(json: &Json) -> Read<String> {
    let source = document::text(json)?;
    let braces: String = source.chars().filter(|c| matches!(c, '{' | '}')).collect();
    if source.is_empty() || braces != "{}".repeat(braces.len() / 2) {
        return Err(Problem::new("must be a name, a path, or text with {names} in braces"));
    }
    Ok(source.into())
}

fn read_case(json: &Json) -> Read<(Pattern, String)> {
    match json.as_array().map(Vec::as_slice) {
        Some([pattern, result]) => Ok((Pattern::read(pattern)?, document::constant(result)?)),
        _ => Err(Problem::new("a case is a pair: [pattern, result]")),
    }
}
