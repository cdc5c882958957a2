//! XML as objects and cells: an element with children is an object, and one with text, or an attribute, is a cell.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Documents, Object};

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*<[\w:.-]+[^<>]*>\s*<[\w!]").expect("the pattern is a valid constant"));
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<(?<ends>/)?(?<name>[\w:.-]+)(?<attributes>[^<>]*)>").expect("the pattern is a valid constant")
});
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w:.-]+)=["']([^"']*)"#).expect("the pattern is a valid constant"));

impl Documents<'_> {
    /// Like the scanner of JSON it never fails. Returns where the document ends, which is 0 if there is none.
    pub(super) fn scan_xml(&mut self) -> usize {
        let text = self.text;
        let Some(start) = OPENING.find(text).filter(|_| text.contains("</")).map(|it| it.start()) else { return 0 };
        let (mut open, mut at) = (Vec::<usize>::new(), start);
        while let Some(tag) = TAG.captures_at(text, at) {
            let place = |name: &str| tag.name(name).map(|found| found.range());
            let (whole, attributes) = (tag.get_match().range(), place("attributes").unwrap_or_default());
            let inner = whole.end..text[whole.end..].find('<').map_or(text.len(), |length| whole.end + length);
            let is_empty = tag["attributes"].ends_with('/');
            at = whole.end;
            match open.last().copied() {
                _ if place("ends").is_some() => open.pop().into_iter().for_each(|it| self.objects[it].span.end = at),
                Some(object) if !is_empty && text[inner.end..].starts_with("</") => {
                    self.add_cells(object, place("name"), inner.clone());
                    self.add_attributes(object, attributes);
                    at = inner.end + 2;
                }
                parent => {
                    let span = whole.start..if is_empty { at } else { text.len() };
                    self.objects.push(Object { span, parent, key: place("name"), cells: Vec::new() });
                    self.add_attributes(self.objects.len() - 1, attributes);
                    open.extend((!is_empty).then_some(self.objects.len() - 1));
                }
            }
            if open.is_empty() {
                break;
            }
        }
        let end = if open.is_empty() { at } else { text.len() };
        self.spans.push(start..end);
        end
    }

    fn add_attributes(&mut self, object: usize, within: Range<usize>) {
        for attribute in ATTRIBUTE.captures_iter(&self.text[within.clone()]) {
            let place = |group| attribute.get(group).map(|it| within.start + it.start()..within.start + it.end());
            place(2).into_iter().for_each(|value| self.add_cells(object, place(1), value));
        }
    }
}
