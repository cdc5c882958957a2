//! Takes a reply's bytes as they come, and folds a stream into the body that the service would have sent whole.

mod anthropic;
mod completions;
mod ollama;
mod responses;

use std::num::NonZeroUsize;

use serde_json::{Map, Value};
use sse_core::{SseDecoder, SseEvent};

use super::{Wire, malformed};
use crate::error::Failure;

/// One format's way from events to a body.
trait Fold: Send {
    /// Returns what the model wrote in this event, be it text, reasoning or a call.
    fn add(&mut self, event: &Value) -> String;
    fn stage(&self) -> Stage;
    fn body(&self) -> Value;
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unfinished,
    /// The model has stopped, and the counts may follow.
    Finished,
    Closed,
}

/// Told from the first bytes, since gateways ignore `stream` and mislabel what they send.
enum Framing {
    Undecided,
    Whole,
    Lines,
    Events(Box<SseDecoder>),
}

pub(crate) struct Receiver {
    wire: Wire,
    max_size: usize,
    framing: Framing,
    pending: Vec<u8>,
    fold: Box<dyn Fold>,
    error: Option<Value>,
    saw_done: bool,
    written_size: usize,
    /// The size of the events since the body was last measured.
    unmeasured_size: usize,
}

/// What some bytes added to the reply. Keep-alives add nothing.
pub(crate) enum Piece<'a> {
    Written(&'a str),
    OfWholeBody,
}

impl Receiver {
    pub(crate) fn new(wire: Wire, max_size: usize) -> Self {
        let fold: Box<dyn Fold> = match wire {
            Wire::Anthropic => Box::<anthropic::Message>::default(),
            Wire::Completions => Box::<completions::Completion>::default(),
            Wire::Ollama => Box::<ollama::Chat>::default(),
            Wire::Responses => Box::<responses::Response>::default(),
        };
        Self {
            wire,
            max_size,
            framing: Framing::Undecided,
            pending: Vec::new(),
            fold,
            error: None,
            saw_done: false,
            written_size: 0,
            unmeasured_size: 0,
        }
    }

    /// Whether the stream has said its last, so that nothing more need be read.
    pub(crate) fn is_closed(&self) -> bool {
        self.saw_done || self.error.is_some() || self.fold.stage() == Stage::Closed
    }

    pub(crate) fn take(&mut self, bytes: &[u8], mut heard: impl FnMut(Piece)) -> Result<(), Failure> {
        self.pending.extend_from_slice(bytes);
        let is_blank = bytes.trim_ascii().is_empty();
        let ends_a_line = bytes.contains(&b'\n');
        if matches!(self.framing, Framing::Undecided) && ends_a_line {
            self.framing = self.framing_by_first_line();
        }
        for event in self.whole_events(ends_a_line)? {
            if !self.is_closed() {
                self.add(event.trim(), &mut heard)?;
            }
        }
        if matches!(self.framing, Framing::Undecided | Framing::Whole) && !is_blank {
            heard(Piece::OfWholeBody);
        }
        self.check_size(self.pending.len())
    }

    /// The body so far, and whether it is all there.
    pub(crate) fn finish(mut self) -> (String, Result<(), Failure>) {
        if matches!(self.framing, Framing::Undecided | Framing::Whole) {
            return (String::from_utf8_lossy(&self.pending).into_owned(), Ok(()));
        }
        // Some servers leave out the line ends after their last event.
        let last_was_read = self.take(b"\n\n", |_| {}).is_ok();
        let body = self.error.as_ref().map_or_else(|| self.fold.body().to_string(), Value::to_string);
        let ended = self.error.is_some() || (last_was_read && self.fold.stage() != Stage::Unfinished);
        let outcome = match ended {
            true => self.check_size(body.len()),
            false => Err(Failure::passing("the reply broke off before its end")),
        };
        (body, outcome)
    }

    fn framing_by_first_line(&self) -> Framing {
        let start = self.pending.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.pending).trim_ascii_start();
        let Some(end) = start.iter().position(|&byte| byte == b'\n') else { return Framing::Undecided };
        let line = &start[..end];
        let is_field = ["data:", "event:", "id:", "retry:", ":"].iter().any(|name| line.starts_with(name.as_bytes()));
        match self.wire {
            Wire::Ollama if serde_json::from_slice::<Value>(line).is_ok_and(|it| it["done"] == false) => Framing::Lines,
            Wire::Anthropic | Wire::Completions | Wire::Responses if is_field => {
                let limit = NonZeroUsize::new(self.max_size).unwrap_or(NonZeroUsize::MIN);
                Framing::Events(Box::new(SseDecoder::with_limit(limit)))
            }
            _ => Framing::Whole,
        }
    }

    /// Takes the events that have come whole out of `pending`.
    fn whole_events(&mut self, ends_a_line: bool) -> Result<Vec<String>, Failure> {
        let mut events = Vec::new();
        match &mut self.framing {
            Framing::Lines if ends_a_line => {
                let end = self.pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
                events.extend(String::from_utf8_lossy(self.pending.drain(..end).as_slice()).lines().map(str::to_owned));
            }
            Framing::Events(decoder) => {
                let mut rest = self.pending.as_slice();
                while let Some(event) = decoder.next(&mut rest) {
                    if let SseEvent::Message(message) = event.map_err(|_| Failure::too_large(self.max_size))? {
                        events.push(message.data);
                    }
                }
                self.pending.clear();
            }
            _ => {}
        }
        Ok(events)
    }

    fn add(&mut self, data: &str, heard: &mut impl FnMut(Piece)) -> Result<(), Failure> {
        self.saw_done = data == "[DONE]";
        if self.saw_done || data.is_empty() {
            return Ok(());
        }
        let event: Value = serde_json::from_str(data)
            .map_err(|error| malformed(&format!("holds an event that is not JSON ({error})")))?;
        if !event["error"].is_null() {
            self.error = Some(event);
            return Ok(());
        }
        let written = self.fold.add(&event);
        if !written.is_empty() {
            heard(Piece::Written(&written));
        }
        self.written_size += written.len();
        self.unmeasured_size += data.len();
        // Most of an event is framing, so it is the body that counts. Measuring it at each would take quadratic time.
        if self.unmeasured_size > self.max_size / 4 {
            self.unmeasured_size = 0;
            self.check_size(self.fold.body().to_string().len())?;
        }
        self.check_size(self.written_size)
    }

    fn check_size(&self, size: usize) -> Result<(), Failure> {
        if size > self.max_size { Err(Failure::too_large(self.max_size)) } else { Ok(()) }
    }
}

type Object = Map<String, Value>;

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Adds `piece` to the text in `field`, and returns it.
fn append<'a>(object: &mut Object, field: &str, piece: &'a Value) -> &'a str {
    let Some(piece) = piece.as_str() else { return "" };
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => drop(object.insert(field.to_owned(), piece.into())),
    }
    piece
}

/// Copies the members of `newer` but those named. Later events repeat a member as null or empty, which changes nothing.
fn update(object: &mut Object, newer: &Value, except: &[&str]) {
    for (field, value) in members(newer).filter(|(field, _)| !except.contains(&field.as_str())) {
        if !(is_blank(value) && object.contains_key(field)) {
            object.insert(field.clone(), value.clone());
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}
