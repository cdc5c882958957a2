//! Bounded views of a stored reply. What they show is literal, so it can be quoted, and each cut is marked.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use linesman_core::token::{Term, tokens};
use linesman_model::estimate_tokens;

use crate::verify::json::Documents;
use crate::verify::layout::Layout;

/// A longer line, such as compact JSON, is shown in parts.
const PART_BYTES: usize = 500;
/// What the mark of one cut may cost.
const MARK_TOKENS: usize = 20;

pub(crate) struct View<'a> {
    text: &'a str,
    lower: String,
    layout: Layout<'a>,
    json: Documents<'a>,
    /// The start and end of each part that is shown. They do not overlap.
    shown: BTreeMap<usize, usize>,
    tokens_left: usize,
}

/// The reply whole if it fits. Otherwise its head, what the terms point at, its oddest lines and its tail.
/// The second value says whether anything was cut.
pub(crate) fn relevant(text: &str, terms: &[String], budget: usize) -> (String, bool) {
    if text.len() < budget * 10 && estimate_tokens(text) <= budget {
        return (text.to_owned(), false);
    }
    let mut view = View::of(text, budget);
    let lines = view.layout.lines.len();
    view.within(budget / 6, |view| (0..lines.min(4)).all(|line| view.add_line(line)));
    view.within(budget / 10, |view| (lines.saturating_sub(2)..lines).rev().all(|line| view.add_line(line)));
    let mut hits: Vec<Vec<usize>> = terms.iter().map(|term| view.find(term)).filter(|hits| !hits.is_empty()).collect();
    // The rarest term says the most, and one that is everywhere says nothing.
    hits.sort_by_key(Vec::len);
    hits.retain(|hits| hits.len() <= 20 || hits.len() * 500 < text.len());
    view.within(budget / 2, |view| view.add_hits(&hits) > 0);
    let odd = view.odd_lines();
    view.within(budget / 4, |view| odd.iter().all(|&start| view.add_hit(start)));
    view.read_from(0);
    (view.render(), true)
}

impl<'a> View<'a> {
    pub fn of(text: &'a str, budget: usize) -> Self {
        let (layout, json) = (Layout::of(text), Documents::of(text));
        Self { text, lower: text.to_ascii_lowercase(), layout, json, shown: BTreeMap::new(), tokens_left: budget }
    }

    pub fn tokens_left(&self) -> usize {
        self.tokens_left
    }

    /// Where a line starts, counted from one.
    pub fn start_of(&self, line: usize) -> usize {
        self.layout.lines.get(line.saturating_sub(1)).map_or(self.text.len(), |line| line.start)
    }

    /// Where a term stands. An address, MAC or interface is matched whole and in any notation, if it is there at all.
    pub fn find(&self, term: &str) -> Vec<usize> {
        let lower = term.trim().to_ascii_lowercase();
        let identifier = Term::new(term).filter(|term| term.forms().iter().any(|form| form.class().is_identifier()));
        let mut found = Vec::new();
        if let Some(identifier) = identifier {
            for line in self.layout.lines.iter().filter(|line| identifier.may_be_in(line.text)) {
                found.extend(identifier.find_in(&tokens(line.text)).into_iter().map(|at| line.start + at.start));
            }
        }
        if found.is_empty() && !lower.is_empty() {
            found.extend(self.lower.match_indices(&lower).map(|(at, _)| at));
        }
        found
    }

    /// Takes the terms' hits in turn, so that a common term does not crowd out a rare one. Returns how many it shows.
    pub fn add_hits(&mut self, hits: &[Vec<usize>]) -> usize {
        let rounds = hits.iter().map(Vec::len).max().unwrap_or(0);
        let in_turn = (0..rounds).flat_map(|round| hits.iter().filter_map(move |hits| hits.get(round)));
        in_turn.take_while(|&&byte| self.add_hit(byte)).count()
    }

    /// Shows as much as fits from a byte onward.
    pub fn read_from(&mut self, mut byte: usize) {
        while byte < self.text.len() {
            let line_end = self.text[byte..].find('\n').map_or(self.text.len(), |length| byte + length + 1);
            let end = self.text.floor_char_boundary(line_end.min(byte + PART_BYTES / 2));
            if !self.add(byte..end) {
                return;
            }
            byte = end;
        }
    }

    pub fn render(&self) -> String {
        let (mut page, mut end) = (String::new(), 0);
        for (&from, &to) in self.shown.iter().chain([(&self.text.len(), &self.text.len())]) {
            let cut = &self.text[end..from];
            if cut.trim().is_empty() {
                page += cut;
            } else {
                let (first, last) = (self.layout.line_at(end) + 1, self.layout.line_at(from - 1) + 1);
                let what = if first == last {
                    format!("{} bytes of line {first}", cut.len())
                } else {
                    format!("lines {first}-{last}")
                };
                let keys = self.json.enclosing(from).map(|(_, keys)| keys.join(" > ")).filter(|keys| !keys.is_empty());
                let within = keys.map(|keys| format!("; next is within {}", linesman_core::text::shorten(&keys, 120)));
                let new_line = if page.is_empty() || page.ends_with('\n') { "" } else { "\n" };
                page += &format!("{new_line}[… {what} not shown{}]\n", within.unwrap_or_default());
            }
            page += &self.text[from..to];
            end = to;
        }
        page
    }

    /// A hit with its JSON object, or with its table header, its headings and the lines under it.
    fn add_hit(&mut self, byte: usize) -> bool {
        let index = self.layout.line_at(byte);
        let line = &self.layout.lines[index];
        if let Some((object, _)) = self.json.enclosing(byte) {
            let whole = object.len() <= 2 * PART_BYTES && self.add(object);
            return whole || self.add(self.around(byte, 0..self.text.len()));
        }
        if line.text.len() > PART_BYTES {
            return self.add(self.around(byte, line.span()));
        }
        let above: Vec<usize> = line.header.into_iter().chain(self.layout.ancestors(index)).collect();
        let under = |&next: &usize| self.layout.ancestors(next).any(|up| up == index);
        let below: Vec<usize> = (index + 1..self.layout.lines.len()).take(12).take_while(under).collect();
        let added = self.add_line(index);
        if added {
            above.into_iter().chain(below).all(|line| self.add_line(line));
        }
        added
    }

    fn around(&self, byte: usize, bounds: Range<usize>) -> Range<usize> {
        let start = byte.saturating_sub(PART_BYTES / 5).max(bounds.start);
        self.text.floor_char_boundary(start)..self.text.floor_char_boundary((byte + PART_BYTES / 2).min(bounds.end))
    }

    fn add_line(&mut self, index: usize) -> bool {
        let (start, end) = (self.start_of(index + 1), self.start_of(index + 2));
        self.add(start..self.text.floor_char_boundary(end.min(start + PART_BYTES)))
    }

    fn add(&mut self, mut part: Range<usize>) -> bool {
        let touching = self.shown.range(..=part.end).rev().take_while(|&(_, &end)| end >= part.start);
        let touching: Vec<(usize, usize)> = touching.map(|(&start, &end)| (start, end)).collect();
        let is_shown = touching.iter().any(|&(start, end)| start <= part.start && part.end <= end);
        let mark = match (touching.is_empty(), self.json.enclosing(part.start)) {
            (false, _) => 0,
            (true, None) => MARK_TOKENS,
            (true, Some(_)) => 3 * MARK_TOKENS,
        };
        let cost = if is_shown { 0 } else { estimate_tokens(&self.text[part.clone()]) + mark };
        let Some(left) = self.tokens_left.checked_sub(cost) else { return false };
        self.tokens_left = left;
        for (start, end) in touching {
            self.shown.remove(&start);
            part = part.start.min(start)..part.end.max(end);
        }
        self.shown.insert(part.start, part.end);
        true
    }

    /// Lets one kind of part take only its share.
    fn within(&mut self, share: usize, add: impl FnOnce(&mut Self) -> bool) {
        let kept = self.tokens_left.saturating_sub(share);
        self.tokens_left -= kept;
        add(self);
        self.tokens_left += kept;
    }

    /// Where the lines start whose words, numbers aside, few others share: the one port that is down among thousands.
    fn odd_lines(&self) -> Vec<usize> {
        let mut by_shape: HashMap<String, (usize, usize)> = HashMap::new();
        for line in self.layout.lines.iter().filter(|line| !line.text.is_empty() && line.text.len() <= PART_BYTES) {
            let words =
                line.text.split_ascii_whitespace().filter(|word| !word.bytes().any(|byte| byte.is_ascii_digit()));
            by_shape.entry(words.collect()).or_insert((0, line.start)).0 += 1;
        }
        let mut rare: Vec<_> =
            by_shape.into_values().filter(|(count, _)| count * 20 < self.layout.lines.len()).collect();
        rare.sort_unstable();
        rare.into_iter().take(30).map(|(_, start)| start).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(odd: &str) -> String {
        let row = |n| format!("Gi1/{}/{:<4}  {}   {n}\n", n / 48, n % 48, if n == 1000 { odd } else { "connected" });
        format!("Port      Status      Vlan\n{}Total: 2000\n", (0..2000).map(row).collect::<String>())
    }

    #[test]
    fn a_view_keeps_the_relevant_middle_within_its_budget() {
        let (shown, cut) = relevant(&ports("connected"), &["GigabitEthernet1/20/41".into(), "connected".into()], 600);
        assert!(cut && estimate_tokens(&shown) <= 600, "{shown}");
        for expected in ["Port      Status", "Gi1/20/41 ", "Total: 2000", "not shown]"] {
            assert!(shown.contains(expected), "{expected} in {shown}");
        }
    }

    #[test]
    fn the_odd_line_is_kept_unasked() {
        assert!(relevant(&ports("err-disabled"), &[], 600).0.contains("err-disabled   1000"));
    }

    #[test]
    fn one_long_line_of_json_is_shown_by_objects() {
        let peer = |n| {
            format!(r#""10.0.{}.{}":{{"é":"é","state":"{}"}}"#, n / 250, n % 250, if n == 700 { "Idle" } else { "Up" })
        };
        let text = format!(r#"{{"peers":{{{}}}}}"#, (0..2000).map(peer).collect::<Vec<_>>().join(","));
        let (shown, _) = relevant(&text, &["idle".into()], 600);
        assert!(shown.contains("within \"peers\" > \"10.0.2.200\"]\n{\"é\":\"é\",\"state\":\"Idle\"}"), "{shown}");
        assert!(estimate_tokens(&shown) <= 600);
    }

    #[test]
    fn a_hit_comes_with_its_stanza() {
        let text = "interface A\n mtu 1500\ninterface B\n description x\n mtu 9000\ninterface C\n mtu 1500\n";
        let mut view = View::of(text, 500);
        let hits = [view.find("MTU 9000")];
        assert_eq!(view.add_hits(&hits), 1);
        let shown = view.render();
        assert!(shown.contains("interface B\n") && shown.contains(" mtu 9000\n") && !shown.contains("1500"), "{shown}");
    }
}
