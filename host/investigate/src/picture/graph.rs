//! A map as nodes and edges, and where each node goes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use linesman_playbooks::topology::{CableEnd, Topology};

/// A short path leaves this much width for what lies beside it.
const FEWEST_COLUMNS: i64 = 4;

/// A column and a row.
type Cell = (i64, i64);

#[derive(Default)]
pub(super) struct Graph<'a> {
    /// Each name, and whether it is in the inventory.
    pub nodes: Vec<(&'a str, bool)>,
    /// The cables between two nodes, as one edge.
    pub edges: BTreeMap<(usize, usize), Vec<(&'a CableEnd, &'a CableEnd)>>,
}

impl<'a> Graph<'a> {
    pub fn of(map: &'a Topology) -> Self {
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
    pub fn layout(&self, map: &Topology) -> Vec<(usize, usize)> {
        let beside = self.beside();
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

    /// The column and row of each node, with a path running left to right and the rest put near their neighbours.
    /// `steps` has each node of the path and its distance from the source. It is meant for a few dozen nodes.
    pub fn layout_along(&self, steps: &[(usize, usize)]) -> Vec<(usize, usize)> {
        let (beside, mut cells) = (self.beside(), vec![None::<Cell>; self.nodes.len()]);
        for &(node, step) in steps {
            let row = cells.iter().flatten().filter(|cell| cell.0 == step as i64).count();
            cells[node] = Some((step as i64, row as i64));
        }
        let columns = steps.iter().map(|&(_, step)| step as i64 + 1).max().unwrap_or(0).max(FEWEST_COLUMNS);
        let rows = self.nodes.len() as i64;
        loop {
            let placed_beside = |node: usize| beside[node].iter().filter_map(|&far| cells[far]).collect::<Vec<_>>();
            let unplaced = (0..self.nodes.len()).filter(|&node| cells[node].is_none());
            let Some(node) = unplaced.min_by_key(|&node| Reverse(placed_beside(node).len())) else { break };
            let (near, taken) = (placed_beside(node), cells.iter().flatten().copied().collect::<Vec<_>>());
            let drawn: Vec<_> = self.edges.keys().filter_map(|&(a, b)| cells[a].zip(cells[b])).collect();
            let cost = |&cell: &Cell| {
                let length: i64 = near.iter().map(|far| (far.0 - cell.0).pow(2) + (far.1 - cell.1).pow(2)).sum();
                let hidden = near.iter().flat_map(|&far| taken.iter().filter(move |&&it| lies_between(it, cell, far)));
                let hides = drawn.iter().filter(|&&(a, b)| lies_between(cell, a, b));
                (length + 100 * (hidden.count() + hides.count()) as i64, cell.1, cell.0)
            };
            let free = (1..=rows).flat_map(|row| (0..columns).map(move |column| (column, row)));
            cells[node] = Some(free.filter(|cell| !taken.contains(cell)).min_by_key(cost).unwrap_or((0, rows)));
        }
        cells.into_iter().flatten().map(|(column, row)| (column as usize, row as usize)).collect()
    }

    fn beside(&self) -> Vec<Vec<usize>> {
        let mut beside = vec![Vec::new(); self.nodes.len()];
        for &(a, b) in self.edges.keys() {
            beside[a].push(b);
            beside[b].push(a);
        }
        beside
    }
}

/// Whether a straight line between two cells passes through a third.
fn lies_between(cell: Cell, a: Cell, b: Cell) -> bool {
    let (along, to) = ((b.0 - a.0, b.1 - a.1), (cell.0 - a.0, cell.1 - a.1));
    let (length, gone) = (along.0.pow(2) + along.1.pow(2), along.0 * to.0 + along.1 * to.1);
    0 < gone && gone < length && 6 * (along.0 * to.1 - along.1 * to.0).pow(2) < length
}

/// The ports at one end of an edge, with a LAG in place of its members.
pub(super) fn ports<'a>(ends: impl Iterator<Item = &'a CableEnd>) -> String {
    let mut names: Vec<&str> = ends.filter_map(|end| end.lag.as_deref().or(end.interface.as_deref())).collect();
    names.dedup();
    names.join(", ")
}
