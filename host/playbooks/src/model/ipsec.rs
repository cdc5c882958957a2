//! IPsec that policies ask for, with no interface of its own.

use super::node::{Stop, Visit};
use super::packet::Packet;
use super::tunnel::{ESP, ESP_HEADERS, TunnelMistake};
use super::{Depth, Fate, Position};
use crate::tables::Ipsec;

impl Visit<'_> {
    /// Absent unless a policy takes the packet.
    pub(super) fn cross_ipsec(&mut self) -> Result<Option<Vec<Position>>, Stop> {
        let (model, node, inner) = (self.model, self.step.at.node.clone(), self.step.left);
        let leaves_subnet = self.step.exit.as_ref().is_some_and(|exit| exit.gateway.is_some());
        if model.depth < Depth::All || inner.kind == ESP || !leaves_subnet || !model.map.joins_subnets(&node) {
            return Ok(None);
        }
        let own = model.tables.ipsec(&node)?;
        let Some(policy) = own.iter().find(|it| it.selects("out", inner.source, inner.destination)) else {
            return Ok(None);
        };
        let (source, peer) = policy.ends;
        let is_for_it = |it: &&Ipsec| it.is_association() && it.ends == policy.ends;
        let sent: Vec<&Ipsec> = own.iter().filter(is_for_it).collect();
        if sent.is_empty() && own.is_whole() {
            return Err(self.tunnel_drop(TunnelMistake::NoAssociation, &policy.fact, None));
        }
        let outer = Packet::new(ESP, source, peer);
        let carriage = self.carry(
            format!("the IPsec tunnel to {peer}"),
            Position::sender(&node),
            Some(source),
            outer,
            ESP_HEADERS,
        )?;
        let Some(far) = carriage.receivers().pop() else { return Err(Stop::End(Fate::Leaves)) };
        let theirs = model.tables.ipsec(&far)?;
        let last = carriage.branches.iter().filter_map(|it| it.steps.last()).find(|it| it.at.node == far);
        if theirs.is_whole() && last.is_some_and(|it| it.left == carriage.course.packet) {
            let taken: Vec<&Ipsec> = theirs.iter().filter(is_for_it).collect();
            let direction = if model.map.owns(&far, inner.destination) { "in" } else { "forward" };
            let Some(any) = theirs.first() else {
                return Err(self.tunnel_drop(TunnelMistake::PeerAddress, &policy.fact, None));
            };
            let agrees = |it: &&Ipsec| sent.iter().any(|own| own.fact.word("spi") == it.fact.word("spi"));
            let nearest = theirs.iter().find(|it| it.ends == policy.ends).unwrap_or(any);
            match (sent.first(), taken.first()) {
                (_, None) => return Err(self.tunnel_drop(TunnelMistake::NoAssociation, &nearest.fact, None)),
                (Some(own), Some(other)) if !taken.iter().any(agrees) => {
                    return Err(self.tunnel_drop(TunnelMistake::Differs("spi", "spi"), &own.fact, Some(&other.fact)));
                }
                _ if !theirs.iter().any(|it| it.selects(direction, inner.source, inner.destination)) => {
                    return Err(self.tunnel_drop(TunnelMistake::Unselected(inner.source), &nearest.fact, None));
                }
                _ => {}
            }
        }
        Ok(Some(Vec::from_iter(last.map(|step| step.at.clone()))))
    }
}
