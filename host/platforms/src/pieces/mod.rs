//! Gives a parser a long table in pieces, so that no call nears the sandbox's limits.

mod json;

use std::collections::HashSet;
use std::ops::Range;

use linesman_core::Row;
use linesman_sandbox::Parsed;

use crate::CallError;

const PIECE_BYTES: usize = 128 << 10;
/// The operations whose tables grow with the network, and whose rows stand each by itself.
const TABLES: [&str; 5] = ["routes", "bgp_routes", "bgp_advertised", "mac", "arp"];
/// The kind of the row by which a parser says that it can go on.
const RESUME: &str = "linesman:resume";

/// Parts of the reply, joined.
#[derive(Default, Clone)]
struct Piece {
    text: String,
    /// Where each part stands in `text`, and where it starts in the reply.
    parts: Vec<(Range<usize>, usize)>,
}

impl Piece {
    fn push(&mut self, reply: &str, part: Range<usize>) {
        self.parts.push((self.text.len()..self.text.len() + part.len(), part.start));
        self.text.push_str(&reply[part]);
    }

    fn place_in_reply(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let after = |place: usize| self.parts.partition_point(|(part, _)| part.start <= place);
        let place = |at: usize, inside: usize| {
            let (part, start) = self.parts[..after(inside)].last().filter(|(part, _)| at <= part.end)?;
            Some(start + at - part.start)
        };
        Some(place(span.start, span.start)?..place(span.end, span.end.saturating_sub(1).max(span.start))?)
    }

    fn restore(&self, mut row: Row) -> Option<Row> {
        row.span = self.place_in_reply(&row.span)?;
        row.value_spans.retain(|_, span| self.place_in_reply(span).map(|place| *span = place).is_some());
        Some(row)
    }
}

/// `None` if the reply must be parsed whole: it is short, or the parser does not take pieces.
pub(crate) async fn parse<F>(operation: &str, reply: &str, parse: impl Fn(String) -> F) -> Option<Parsed>
where
    F: Future<Output = Result<Parsed, CallError>>,
{
    if reply.len() <= 2 * PIECE_BYTES || !TABLES.contains(&operation) {
        return None;
    }
    match json::split(reply) {
        Some(plans) => by_members(reply, plans, parse).await,
        None => by_lines(reply, parse).await,
    }
}

async fn by_lines<F>(reply: &str, parse: impl Fn(String) -> F) -> Option<Parsed>
where
    F: Future<Output = Result<Parsed, CallError>>,
{
    let (mut whole, mut piece, mut start) = (Parsed::default(), Piece::default(), 0);
    while start < reply.len() {
        let far = reply.ceil_char_boundary(start + PIECE_BYTES);
        let end = reply[far..].find('\n').map_or(reply.len(), |length| far + length + 1);
        let fresh = piece.text.len();
        piece.push(reply, start..end);
        let mut parsed = parse(piece.text.clone()).await.ok()?;
        let resume = parsed.rows.pop().filter(|row| row.kind == RESUME && row.boolean("json").is_none())?;
        let new = fresh..if end == reply.len() { piece.text.len() } else { resume.span.start };
        // A parser that gains little from each piece would be called without end.
        (end == reply.len() || new.len() > PIECE_BYTES / 4).then_some(())?;
        for row in parsed.rows.into_iter().filter(|row| new.contains(&row.span.start)) {
            whole.rows.push(piece.restore(row)?);
        }
        let unknown = parsed.not_understood.iter().filter(|line| new.contains(&line.start));
        whole.not_understood.extend(unknown.map(|line| piece.place_in_reply(line).unwrap_or(start..start)));
        whole.incomplete = whole.incomplete.or(parsed.incomplete);
        (start, piece) = (start + new.len(), headings(reply, &piece, resume.list("keep"))?);
    }
    Some(whole)
}

/// The start of the next piece: the lines that the parser asked to see again.
fn headings(reply: &str, last: &Piece, keep: &[String]) -> Option<Piece> {
    let line = |text: &String| {
        let (start, end) = text.split_once('-')?;
        let line = start.parse().ok()?..end.parse().ok()?;
        last.text.get(line.clone()).and(last.place_in_reply(&line))
    };
    let (mut lines, mut next) = (keep.iter().map(line).collect::<Option<Vec<_>>>()?, Piece::default());
    lines.sort_by_key(|line| line.start);
    lines.dedup();
    for line in lines {
        (next.text.len() + line.len() < PIECE_BYTES / 4).then_some(())?;
        next.push(reply, line);
        next.text.push('\n');
    }
    Some(next)
}

async fn by_members<F>(reply: &str, plans: Vec<json::Plan>, parse: impl Fn(String) -> F) -> Option<Parsed>
where
    F: Future<Output = Result<Parsed, CallError>>,
{
    let (mut whole, mut repeated) = (Parsed::default(), HashSet::new());
    for plan in plans {
        let (piece, own) = (plan.piece(reply), plan.own.clone());
        let mut parsed = parse(piece.text.clone()).await.ok()?;
        parsed.rows.pop().filter(|row| row.kind == RESUME && row.boolean("json") == Some(true))?;
        // What stands beside a long list is in each of its pieces, and counts in the first.
        let mut seen_now = HashSet::new();
        for row in parsed.rows {
            let length = row.span.len();
            let row = piece.restore(row).filter(|row| row.span.len() == length)?;
            let is_own = own.contains(&row.span.start);
            seen_now.extend((!is_own).then_some(row.span.start));
            whole.rows.extend((is_own || !repeated.contains(&row.span.start)).then_some(row));
        }
        repeated.extend(seen_now);
        let unknown = parsed.not_understood.iter().map(|line| piece.place_in_reply(line).unwrap_or(own.clone()));
        whole.not_understood.extend(unknown);
        whole.incomplete = whole.incomplete.or(parsed.incomplete);
    }
    whole.rows.sort_by_key(|row| row.span.start);
    whole.not_understood.sort_by_key(|line| line.start);
    whole.not_understood.dedup();
    Some(whole)
}
