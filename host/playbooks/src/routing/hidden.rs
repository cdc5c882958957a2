//! A second fault, which the first hides from the walk.

use linesman_core::Confidence;

use crate::cause::{Cause, capped};
use crate::flow::{Flow, Path};
use crate::scene::Scene;

impl Scene<'_> {
    /// What would still stop the traffic on the shortest way, once the routes are back.
    pub async fn examine_hidden(&mut self, path: &Path) -> Vec<Cause> {
        let routers: Vec<String> = path.nodes().into_iter().filter(|node| self.map.is_router(node)).collect();
        let mut causes = Vec::new();
        for (flow, walk) in [(path.flow.clone(), &path.forward), (path.flow.reversed(), &path.back)] {
            for router in routers.iter().filter(|router| !walk.arrives() && !walk.nodes().contains(router)) {
                let onward = self.walk(router, &flow.to).await;
                for end in onward.breaks.iter().filter(|end| end.nodes().contains(router)) {
                    causes.extend(self.examine_routes_by_hand(&onward, end, &flow).await);
                }
            }
            if !walk.arrives() && !flow.to.guessed {
                causes.extend(self.policies_against(&routers, &flow).await);
            }
        }
        causes.retain(|cause| cause.confidence() == Confidence::High);
        for link in &path.intended {
            let narrow = self.examine_mtu(link, &[]).await;
            causes.extend(narrow.into_iter().filter(|cause| cause.confidence() == Confidence::High));
        }
        capped(causes, Confidence::Medium)
    }

    /// Policies between the routers that would drop the destination's prefix on its way to the source.
    async fn policies_against(&mut self, routers: &[String], flow: &Flow) -> Vec<Cause> {
        let distances = self.map.distances(&flow.to.homes(&self.map));
        let mut causes = Vec::new();
        self.read_all(routers, "daemons", "to see which routing protocols it runs").await;
        for router in routers {
            for peer in self.bgp_peers(router).await {
                let Some(far) = self.peer_node(&peer).filter(|far| routers.contains(far)) else { continue };
                let direction = match distances.get(&far).cmp(&distances.get(router)) {
                    std::cmp::Ordering::Less => "in",
                    std::cmp::Ordering::Greater => "out",
                    std::cmp::Ordering::Equal => continue,
                };
                causes.extend(self.apply_policy(&peer, direction, flow.to.prefix).await.dropped);
            }
        }
        causes
    }
}
