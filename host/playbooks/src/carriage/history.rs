//! Faults that are not there when one looks: links that flapped, and sessions that keep resetting.

use linesman_core::FaultKind;

use super::link::carrier_count;
use crate::cause::{Blame, Cause};
use crate::flow::Path;
use crate::map::Link;
use crate::scene::{Scene, distinct};

impl Scene<'_> {
    pub async fn examine_history(&mut self, path: &Path) -> Vec<Cause> {
        let routers: Vec<String> = path.nodes().into_iter().filter(|node| self.map.is_router(node)).collect();
        let mut causes = Vec::new();
        for cable in distinct(path.links.iter().flat_map(|link| self.cables_under(link))) {
            causes.extend(self.past_flaps(&cable).await);
        }
        if causes.is_empty() {
            causes = self.resetting_sessions(&routers, |peer| routers.iter().any(|router| router == peer)).await;
        }
        // Such traces outlast their faults, so they explain only a symptom that came and went.
        if self.question.is_past_or_recurring() || path.trial.fails() {
            return causes;
        }
        self.asides.extend(causes.into_iter().take(1));
        Vec::new()
    }

    pub async fn past_flaps(&mut self, cable: &Link) -> Vec<Cause> {
        let ends = [self.interface(&cable.near).await, self.interface(&cable.far).await];
        let changes = ends.iter().flatten().filter_map(|end| end.integer("carrier_changes")).max().unwrap_or(0);
        if changes < self.settings.carrier_changes {
            return Vec::new();
        }
        let summary =
            format!("The link between {cable} went down and came back ({changes} carrier changes). It is steady now.");
        let next = format!(
            "Match the logs of {} and {} with the time of the trouble; if they agree, check the cable and optics.",
            cable.near.node, cable.far.node
        );
        let mut cause = Cause::new(&cable.near.node, FaultKind::LinkFlapping, summary, next)
            .shown_by(ends.iter().flatten().filter_map(carrier_count));
        if self.question.is_past_or_recurring() {
            let side = if self.map.is_router(&cable.near.node) { &cable.near } else { &cable.far };
            let log = self.read(&side.node, "logs", "to see when the link went down").await;
            let last = log
                .facts()
                .into_iter()
                .rfind(|entry| entry.is("event", "link-down") && entry.is("interface", &side.interface));
            cause =
                cause.shown_by(last.and_then(|entry| {
                    entry.shows(&["time"], format!("{side} last went down at {}.", entry.word("time")))
                }));
        }
        cause.shared_with(&cable.far.node, Blame::Either)
    }
}
