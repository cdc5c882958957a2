//! Cuts long JSON into documents of the same shape, each with a part of one long list or map.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{PIECE_BYTES, Piece};

const DEEPEST: usize = 32;
/// An object whose short members take more than this is a table, and not a record that holds one.
const LONGEST_RECORD: usize = PIECE_BYTES / 8;

/// What one piece is made of.
pub(super) struct Plan {
    parts: Vec<Part>,
    /// The part of the reply that no other piece has.
    pub own: Range<usize>,
}

#[derive(Clone)]
enum Part {
    Reply(Range<usize>),
    Mark(&'static str),
}

impl Plan {
    pub fn piece(&self, reply: &str) -> Piece {
        let mut piece = Piece::default();
        for part in &self.parts {
            match part {
                Part::Reply(range) => piece.push(reply, range.clone()),
                Part::Mark(text) => piece.text.push_str(text),
            }
        }
        piece
    }
}

/// `None` unless the reply is documents and nothing else, or one document and a few lines after it.
pub(super) fn split(reply: &str) -> Option<Vec<Plan>> {
    let (mut stream, mut plans) = (serde_json::Deserializer::from_str(reply).into_iter::<&RawValue>(), Vec::new());
    let mut end = 0;
    while let Some(Ok(document)) = stream.next() {
        let place = place(reply, document);
        reply[place.clone()].starts_with(['{', '[']).then_some(())?;
        end = place.end;
        plans.extend(plans_for(reply, place, 0)?);
    }
    (reply.len() - end < LONGEST_RECORD).then_some(())?;
    plans.last_mut()?.parts.push(Part::Reply(end..reply.len()));
    Some(plans)
}

fn plans_for(reply: &str, value: Range<usize>, depth: usize) -> Option<Vec<Plan>> {
    let text = &reply[value.clone()];
    if value.len() <= PIECE_BYTES || !text.starts_with(['{', '[']) {
        return Some(vec![Plan { parts: vec![Part::Reply(value.clone())], own: value }]);
    }
    let Members(members) = serde_json::from_str(text).ok().filter(|_| depth < DEEPEST)?;
    // Each member from its key to the end of its value, and that value.
    let spans = |(key, value): &(Option<&RawValue>, &RawValue)| {
        (place(reply, key.unwrap_or(value)).start..place(reply, value).end, place(reply, value))
    };
    let members: Vec<_> = members.iter().map(spans).collect();
    let (long, short): (Vec<_>, Vec<_>) = members.iter().partition(|(whole, _)| whole.len() > LONGEST_RECORD);
    let is_record = text.starts_with('{') && short.iter().map(|(whole, _)| whole.len()).sum::<usize>() < LONGEST_RECORD;
    let is_scalar = |value: &Range<usize>| !reply[value.clone()].starts_with(['{', '[']);
    let beside = short.iter().filter(|(_, value)| text.starts_with('{') && (is_record || is_scalar(value)));
    let mut around: Vec<Vec<Part>> = beside.map(|(whole, _)| vec![Part::Reply(whole.clone())]).collect();
    around.truncate(if is_record { usize::MAX } else { 32 });
    let wrap = |inner: Plan, absent: Vec<Vec<Part>>| {
        let members = around.iter().cloned().chain(absent).chain([inner.parts]).collect::<Vec<_>>();
        let brackets = [value.start..value.start + 1, value.end - 1..value.end].map(Part::Reply);
        let parts = [&brackets[..1], &members.join(&Part::Mark(",")), &brackets[1..]].concat();
        Plan { parts, own: inner.own }
    };

    let (mut plans, mut run) = (Vec::new(), None::<Range<usize>>);
    let of_run = |run: Range<usize>| wrap(Plan { parts: vec![Part::Reply(run.clone())], own: run }, Vec::new());
    for (whole, inner) in &members {
        if whole.len() <= LONGEST_RECORD {
            if !is_record {
                plans.extend(run.take_if(|run| run.len() > PIECE_BYTES).map(of_run));
                run = Some(run.map_or(whole.start, |run| run.start)..whole.end);
            }
            continue;
        }
        plans.extend(run.take().map(of_run));
        // A parser may insist on a key whose members are in other pieces.
        let others = long.iter().filter(|(other, _)| is_record && other != whole).take(32);
        let emptied = |(other, value): &&(Range<usize>, Range<usize>)| {
            vec![Part::Reply(other.start..value.start), Part::Mark("[]")]
        };
        for mut plan in plans_for(reply, inner.clone(), depth + 1)? {
            plan.parts.insert(0, Part::Reply(whole.start..inner.start));
            plans.push(wrap(plan, others.clone().map(emptied).collect()));
        }
    }
    plans.extend(run.map(of_run));
    Some(plans).filter(|plans| !plans.is_empty())
}

fn place(reply: &str, raw: &RawValue) -> Range<usize> {
    let start = raw.get().as_ptr().addr() - reply.as_ptr().addr();
    start..start + raw.get().len()
}

/// The items of an array, or the keys and values of an object, in the device's order.
struct Members<'a>(Vec<(Option<&'a RawValue>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry()? {
            self.0.push((Some(key), value));
        }
        Ok(self)
    }

    fn visit_seq<S: SeqAccess<'a>>(mut self, mut items: S) -> Result<Self, S::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push((None, item));
        }
        Ok(self)
    }
}
