//! The map as a picture. Names come from devices, so each is escaped, and none becomes an identifier.

use std::collections::BTreeMap;

use linesman_core::text::{one_line, shorten};
use linesman_investigate::topology::{CableEnd, Topology};

const LABEL_CHARS: usize = 28;
const BOX_WIDTH: usize = 220;
const BOX_HEIGHT: usize = 28;
const COLUMN: usize = 400;
const ROW: usize = 40;
const MARGIN: usize = 20;
const HEADER: usize = 56;

#[derive(Default)]
struct Graph<'a> {
    /// Each name, and whether it is in the inventory.
    nodes: Vec<(&'a str, bool)>,
    /// The cables between two nodes, as one edge.
    edges: BTreeMap<(usize, usize), Vec<(&'a CableEnd, &'a CableEnd)>>,
}

impl<'a> Graph<'a> {
    fn of(map: &'a Topology) -> Self {
        let (mut graph, mut places) = (Self::default(), BTreeMap::new());
        let mut place = |nodes: &mut Vec<_>, node: (&'a str, bool)| {
            *places.entry(node).or_insert_with(|| {
                nodes.push(node);
                nodes.len() - 1
            })
        };
        for device in map.core_first() {
            place(&mut graph.nodes, (&device.name, true));
        }
        let cables = map.links.iter().map(|it| (it, true)).chain(map.unknown_neighbors.iter().map(|it| (it, false)));
        for (cable, is_known) in cables {
            let a = place(&mut graph.nodes, (&cable.a.device, true));
            let b = place(&mut graph.nodes, (&cable.b.device, is_known));
            let ends = if a <= b { (&cable.a, &cable.b) } else { (&cable.b, &cable.a) };
            graph.edges.entry((a.min(b), a.max(b))).or_default().push(ends);
        }
        graph
    }

    /// The column and row of each node: a tree from the core, with each parent beside its first child.
    fn layout(&self, map: &Topology) -> Vec<(usize, usize)> {
        let mut beside = vec![Vec::new(); self.nodes.len()];
        for &(a, b) in self.edges.keys() {
            beside[a].push(b);
            beside[b].push(a);
        }
        let subnets = |node: usize| map.device(self.nodes[node].0).map_or(0, |device| device.subnets());
        let (mut columns, mut children) = (vec![None; self.nodes.len()], vec![Vec::new(); self.nodes.len()]);
        let mut roots = Vec::new();
        for first in 0..self.nodes.len() {
            if columns[first].is_some() {
                continue;
            }
            let twins = beside[first].iter().copied().filter(|&it| subnets(it) > 1 && subnets(it) == subnets(first));
            let mut queue: Vec<usize> = [first].into_iter().chain(twins.filter(|&it| it != first)).collect();
            queue.iter().for_each(|&root| columns[root] = Some(0));
            roots.extend(queue.iter().copied());
            let mut next = 0;
            while let Some(&node) = queue.get(next) {
                for &far in &beside[node] {
                    if columns[far].is_none() {
                        columns[far] = columns[node].map(|column: usize| column + 1);
                        children[node].push(far);
                        queue.push(far);
                    }
                }
                next += 1;
            }
        }
        let (mut places, mut row) = (vec![(0, 0); self.nodes.len()], 0);
        roots.reverse();
        while let Some(node) = roots.pop() {
            places[node] = (columns[node].unwrap_or(0), row);
            row += usize::from(children[node].is_empty());
            roots.extend(children[node].iter().rev());
        }
        places
    }
}

/// The ports at one end of an edge, with a LAG in place of its members.
fn ports<'a>(ends: impl Iterator<Item = &'a CableEnd>) -> String {
    let mut names: Vec<&str> = ends.filter_map(|end| end.lag.as_deref().or(end.interface.as_deref())).collect();
    names.dedup();
    names.join(", ")
}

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
