//! The map as a file for Graphviz or a browser. Names come from devices, so each is escaped, and none becomes an identifier.

use linesman_core::text::{one_line, shorten};
use linesman_playbooks::topology::{CableEnd, Topology};

use super::graph::{Graph, ports};

const LABEL_CHARS: usize = 28;
const BOX_WIDTH: usize = 220;
const BOX_HEIGHT: usize = 28;
const COLUMN: usize = 400;
const ROW: usize = 40;
const MARGIN: usize = 20;
const HEADER: usize = 56;

pub fn dot(map: &Topology) -> String {
    // Graphviz reads both backslash escapes and HTML entities in a label.
    let quoted = |text: &str| one_line(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let graph = Graph::of(map);
    let mut lines = vec![format!("graph map {{\n  label=\"{}\"; rankdir=LR;\n  node [shape=box];", map.title())];
    for (index, (name, is_known)) in graph.nodes.iter().enumerate() {
        lines.push(format!(
            "  n{index} [label=\"{}\"{}];",
            quoted(name),
            if *is_known { "" } else { ", style=dashed" }
        ));
    }
    for ((a, b), cables) in &graph.edges {
        let (tail, head) = (ports(cables.iter().map(|it| it.0)), ports(cables.iter().map(|it| it.1)));
        let (label, width) = (quoted(&format!("{tail} - {head}")), cables.len().min(4));
        lines.push(format!("  n{a} -- n{b} [label=\"{label}\", penwidth={width}];"));
    }
    lines.join("\n") + "\n}"
}

pub fn svg(map: &Topology) -> String {
    let graph = Graph::of(map);
    let corner = |(column, row): (usize, usize)| (2 * MARGIN + column * COLUMN, HEADER + row * ROW);
    let corners: Vec<_> = graph.layout(map).into_iter().map(corner).collect();
    let width = (corners.iter().map(|it| it.0).max().unwrap_or(0) + BOX_WIDTH + MARGIN).max(720);
    let height = corners.iter().map(|it| it.1).max().unwrap_or(HEADER) + BOX_HEIGHT + MARGIN;
    let mut lines = vec![format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"monospace\" font-size=\"12\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n\
         <text x=\"{MARGIN}\" y=\"28\">This is {}. Thick: several cables. Dashed: not in the inventory.</text>",
        map.title()
    )];
    for (&(a, b), cables) in &graph.edges {
        let (left, right) = (corners[a].min(corners[b]), corners[a].max(corners[b]));
        let (from, to, x) = (left.1 + BOX_HEIGHT / 2, right.1 + BOX_HEIGHT / 2, right.0);
        let (start, bend) = if left.0 == x { (x, x - 30) } else { (left.0 + BOX_WIDTH, x - (COLUMN - BOX_WIDTH) / 2) };
        let end = |end: &CableEnd| format!("{} {}", end.device, end.interface.as_deref().unwrap_or_default());
        let title: Vec<String> = cables.iter().map(|(a, b)| xml(&format!("{} - {}", end(a), end(b)))).collect();
        lines.push(format!(
            "<path d=\"M{start},{from} C{bend},{from} {bend},{to} {x},{to}\" fill=\"none\" stroke=\"#64748b\" \
             stroke-width=\"{}\"><title>{}</title></path>",
            if cables.len() > 1 { 3 } else { 1 },
            title.join("\n")
        ));
    }
    for ((name, is_known), (x, y)) in graph.nodes.iter().zip(corners) {
        let style = if *is_known { "fill=\"#e0ecf8\"" } else { "fill=\"white\" stroke-dasharray=\"4 3\"" };
        lines.push(format!(
            "<g><title>{}</title><rect x=\"{x}\" y=\"{y}\" width=\"{BOX_WIDTH}\" height=\"{BOX_HEIGHT}\" rx=\"4\" \
             stroke=\"#334155\" {style}/><text x=\"{}\" y=\"{}\">{}</text></g>",
            xml(name),
            x + 8,
            y + 18,
            xml(&shorten(name, LABEL_CHARS - 1))
        ));
    }
    lines.join("\n") + "\n</svg>"
}

fn xml(text: &str) -> String {
    let text = one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
