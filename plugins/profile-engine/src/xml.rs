//! XML as the tree that paths are followed in.

use linesman_plugin::Reply;
use roxmltree::Document;

use crate::json::{DEEPEST, Node, Shape};
use crate::values::Found;

/// The document that begins at byte `start` and ends with the last end tag of its root.
pub fn read(reply: Reply<'_>, start: usize) -> Option<Node<'_>> {
    let start = start + reply.text[start..].find('<')?;
    let text = &reply.text[start..];
    let root = text.split('<').skip(1).find(|tag| !tag.starts_with(['?', '!']))?;
    let name = root.split(|c: char| c.is_whitespace() || c == '>' || c == '/').next()?;
    let closing = format!("</{name}>");
    let end = text.rfind(&closing).map(|at| at + closing.len()).or_else(|| Some(text.find("/>")? + 2))?;
    // The parser recurses, and a stack that overflows ends the whole call.
    is_shallow(&text[..end]).then_some(())?;
    let document = Document::parse(&text[..end]).ok()?;
    let root = Tree { text, start }.member(document.root_element());
    Some(Node { span: start..start + end, shape: Shape::Object(vec![root]), text: None })
}

fn is_shallow(text: &str) -> bool {
    let mut depth = 0_usize;
    text.split('<').skip(1).all(|rest| {
        match rest.split('>').next().unwrap_or_default() {
            tag if tag.starts_with('/') => depth = depth.saturating_sub(1),
            tag if tag.starts_with(['?', '!']) || tag.ends_with('/') => {}
            _ => depth += 1,
        }
        depth < DEEPEST
    })
}

#[derive(Clone, Copy)]
struct Tree<'a> {
    text: &'a str,
    /// Where `text` stands in the reply.
    start: usize,
}

impl<'a> Tree<'a> {
    fn member(self, element: roxmltree::Node<'_, '_>) -> (Found<'a>, Node<'a>) {
        let span = self.start + element.range().start..self.start + element.range().end;
        let attributes = element.attributes().map(|attribute| {
            let value = self.found(attribute.value(), attribute.range_value());
            let node = Node { span: span.clone(), shape: Shape::Scalar(value), text: None };
            (Found::derived(format!("@{}", attribute.name()), None), node)
        });
        let children = element.children().filter(roxmltree::Node::is_element).map(|child| self.member(child));
        let members: Vec<_> = attributes.chain(children).collect();
        let text = element.children().filter(roxmltree::Node::is_text).find_map(|child| {
            child.text().filter(|text| !text.trim().is_empty()).map(|text| self.found(text, child.range()))
        });
        let name = Found::derived(element.tag_name().name().into(), Some(span.clone()));
        match text {
            Some(text) if members.is_empty() => (name, Node { span, shape: Shape::Scalar(text), text: None }),
            text => (name, Node { span, shape: Shape::Object(members), text }),
        }
    }

    fn found(self, value: &str, range: std::ops::Range<usize>) -> Found<'a> {
        match &self.text[range.clone()] {
            written if written == value => Found::verbatim(written, self.start + range.start),
            _ => Found::derived(value.trim().into(), Some(self.start + range.start..self.start + range.end)),
        }
    }
}
