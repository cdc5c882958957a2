//! Spanning-tree topology changes, followed from switch to switch to the port that causes them.

use linesman_core::{FaultKind, Operation};

use super::Reach;
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Scene};

impl Scene<'_> {
    pub(super) async fn examine_churn(&mut self, reach: &Reach) -> Vec<Cause> {
        let mut instances = Vec::new();
        for node in reach.sources() {
            instances.extend(self.table(node, "spanning_tree").await.into_iter().filter(|row| {
                row.integer("topology_changes").is_some() && row.integer("vlan").is_none_or(|it| reach.has_vlan(it))
            }));
        }
        let age = |instance: &Fact| instance.integer("last_change_seconds").unwrap_or(0);
        let changed =
            instances.iter().filter(|it| it.integer("topology_changes") >= Some(self.settings.carrier_changes));
        let Some(latest) = changed.min_by_key(|it| age(it)).filter(|it| age(it) < self.settings.recent_seconds) else {
            self.rule_out("Spanning tree keeps changing".to_owned(), instances.iter().filter_map(changes).take(2));
            return Vec::new();
        };
        let Some(rise) = self.watch(latest, "spanning_tree", "topology_changes", "instance").await else {
            let summary = format!("Spanning tree on {} changed lately, but not while it was watched.", latest.node);
            self.note(changes(latest));
            self.gap(
                Some(&latest.node),
                summary,
                Some("Ask again in a few minutes, and compare the counts.".to_owned()),
            );
            return Vec::new();
        };
        self.follow_changes(latest.clone(), rise).await
    }

    async fn follow_changes(&mut self, mut instance: Fact, rise: Observation) -> Vec<Cause> {
        let (mut evidence, mut trail) = (vec![rise], Vec::<Side>::new());
        while trail.len() < self.settings.max_hops {
            let node = instance.node.clone();
            let Some(interface) = instance.text("last_change_interface") else { break };
            let port = Side { node: node.clone(), interface: interface.to_owned() };
            let statement = format!("The last topology change on {node} came from {interface}.");
            evidence.extend(instance.shows(&["last_change_interface"], statement));
            let Some(beyond) = self.switch_beyond(&port).await else {
                return self.blame_port(&port, None, &instance, evidence).await;
            };
            // Two switches that each name the other have the unsteady link between them.
            if let Some(earlier) = trail.last().filter(|earlier| earlier.node == beyond) {
                return self.blame_port(&port, Some(earlier), &instance, evidence).await;
            }
            trail.push(port);
            let tree = self.table(&beyond, "spanning_tree").await;
            self.admit_unread(&beyond);
            let same = |row: &Fact| row.kind == instance.kind && row.integer("vlan") == instance.integer("vlan");
            let Some(next) = tree.into_iter().find(same) else { break };
            instance = next;
        }
        self.notes.extend(evidence);
        let summary = format!("Spanning tree keeps changing, and the trail of the changes ends at {}.", instance.node);
        self.gap(
            Some(&instance.node),
            summary,
            Some(format!("Read the logs of {} and its neighbours.", instance.node)),
        );
        Vec::new()
    }

    async fn switch_beyond(&mut self, port: &Side) -> Option<String> {
        for cable in self.cables_at(&port.node).await {
            let is_here = self.bundle_of(&cable.near).await.is(&port.node, &port.interface);
            if is_here && self.offers(&cable.far.node, "spanning_tree").await {
                return Some(cable.far.node);
            }
        }
        None
    }

    async fn blame_port(
        &mut self,
        port: &Side,
        far: Option<&Side>,
        tree: &Fact,
        trail: Vec<Observation>,
    ) -> Vec<Cause> {
        let is_own =
            |row: &Fact| port.is(&row.node, &row.word("interface")) && row.integer("vlan") == tree.integer("vlan");
        let mut unsteady = None;
        if let Some(row) = self.table(&port.node, "spanning_tree").await.into_iter().find(is_own) {
            unsteady = self.watch(&row, "spanning_tree", "forwarding_changes", "interface").await;
        }
        if let (None, Some(row)) = (&unsteady, self.row_at(port, "counters").await) {
            unsteady = self.watch(&row, "counters", "carrier_changes", "interface").await;
        }
        let (summary, next) = match unsteady {
            Some(_) => (
                format!("{port} keeps going down and up, and each time spanning tree changes."),
                format!("Check what is plugged into {port}. If it is a host, make the port an edge port."),
            ),
            None => (
                format!("Spanning tree keeps changing, and the changes come from {port} or from a switch behind it."),
                format!("Find out what is plugged into {port}."),
            ),
        };
        let cause = Cause::new(&port.node, FaultKind::SpanningTreeChurn, summary, next).sure_if(unsteady.is_some());
        let cause = cause.shown_by(trail).shown_by(unsteady);
        match far {
            Some(far) => cause.shared_with(&far.node, Blame::Either),
            None => vec![cause],
        }
    }

    /// Reads a row's counter again until it rises. `key` is the value that names the row.
    async fn watch(&mut self, before: &Fact, operation: &str, counter: &str, key: &str) -> Option<Observation> {
        let count = before.integer(counter)?;
        let same = |row: &Fact| {
            row.kind == before.kind && ["instance", key].iter().all(|name| row.text(name) == before.text(name))
        };
        for _ in 0..self.settings.watch_samples {
            self.bench.pause(self.settings.sample_gap()).await;
            let ask = Ask::new(&before.node, Operation::new(operation)).afresh();
            let after = self.ask(ask, "to see whether the count still rises").await.rows().into_iter().find(same)?;
            if after.integer(counter) > Some(count) {
                let what = counter.replace('_', " ");
                let statement = format!("The {what} of {} {} are rising.", before.node, before.word(key));
                return before.rose_to(&after, counter, statement);
            }
        }
        None
    }
}

fn changes(instance: &Fact) -> Option<Observation> {
    let ago =
        instance.integer("last_change_seconds").map(|it| format!(", the last {it} seconds ago")).unwrap_or_default();
    let (name, count) = (instance.word("instance"), instance.word("topology_changes"));
    instance.shows(&["topology_changes"], format!("{} {name} counts {count} topology changes{ago}.", instance.node))
}
