//! Whether the two ends of a link agree on IS-IS, and why a route does not cross it if they do.

use linesman_core::{Confidence, FaultKind};

use super::{Findings, Settings};
use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::endpoint::Endpoint;
use crate::map::{Link, Side};
use crate::reading::{Fact, Reading};
use crate::scene::Scene;

/// One end of a link, with what its router says of IS-IS.
struct Speaker {
    side: Side,
    interface: Fact,
    interfaces: Reading,
    neighbors: Reading,
}

impl Speaker {
    fn adjacency(&self) -> Option<Fact> {
        self.neighbors
            .facts()
            .into_iter()
            .find(|neighbor| neighbor.is("interface", &self.side.interface) && neighbor.is("state", "up"))
    }

    fn has_other_adjacencies(&self) -> bool {
        self.neighbors
            .facts()
            .iter()
            .any(|neighbor| !neighbor.is("interface", &self.side.interface) && neighbor.is("state", "up"))
    }
}

impl Scene<'_> {
    /// With `to`, the near end lacks a route that the far end has.
    pub(super) async fn examine_isis(&mut self, link: &Link, to: Option<&Endpoint>) -> Findings {
        let (near, far) = match (self.isis_speaker(&link.near).await, self.isis_speaker(&link.far).await) {
            (Some(near), Some(far)) => (near, far),
            (Some(only), None) => return self.examine_one_isis_speaker(&only, &link.far).await.into(),
            (None, Some(only)) => return self.examine_one_isis_speaker(&only, &link.near).await.into(),
            (None, None) => return Findings::default(),
        };
        self.read_both(&link.near.node, &link.far.node, "routing_config", "to compare their IS-IS settings").await;
        let settings =
            [self.settings_of(&link.near.node, "isis").await, self.settings_of(&link.far.node, "isis").await];
        let (Some(adjacency), Some(_)) = (near.adjacency(), far.adjacency()) else {
            let lacks = near.neighbors.lacks(
                &link.near.interface,
                format!("{} has no IS-IS neighbour on {}.", link.near.node, link.near.interface),
            );
            let causes = self.examine_isis_adjacency(link, [&near, &far], &settings).await;
            return causes.into_iter().map(|cause| cause.shown_by(lacks.clone())).collect::<Vec<_>>().into();
        };
        let up = adjacency
            .shows(&["state"], format!("The IS-IS adjacency of {} with {} is up.", link.near.node, link.far.node));
        self.rule_out(format!("The IS-IS adjacency between {} and {}", link.near.node, link.far.node), up);
        let mut causes = self.compare_isis_databases(link, &settings).await;
        let Some(to) = to.filter(|_| causes.is_empty()) else { return causes.into() };

        let attached = self.map.ports_of(&link.far.node).find(|port| port.net.contains(&to.address)).cloned();
        let redistributes = settings[1].named("redistribute").any(|setting| setting.is("value", "connected"));
        if let Some(port) =
            attached.filter(|port| far.interfaces.find("interface", &port.interface).is_none() && !redistributes)
        {
            let summary =
                format!("{}, which has {}, is not in IS-IS, so that subnet is not announced.", port.side(), to.prefix);
            let cause = Cause::new(
                &port.node,
                FaultKind::IsisNotEnabled,
                summary,
                format!("Add {} to IS-IS, as a passive interface.", port.side()),
            );
            let lacks = far.interfaces.lacks(&port.interface, format!("{} is not in IS-IS.", port.side()));
            return Findings::omission(
                "isis",
                cause.shown_by(lacks).shown_by(port.observed()).sure_if(far.interfaces.is_complete()),
            );
        }
        causes.extend(self.examine_installation(&link.near.node, "isis", to).await);
        causes.into()
    }

    async fn isis_speaker(&mut self, side: &Side) -> Option<Speaker> {
        let interfaces = self.read_protocol(&side.node, "isis", "isis_interfaces").await;
        let interface = interfaces.find("interface", &side.interface).filter(|interface| !interface.flag("passive"))?;
        let neighbors = self.read_protocol(&side.node, "isis", "isis").await;
        Some(Speaker { side: side.clone(), interface, interfaces, neighbors })
    }

    async fn examine_one_isis_speaker(&mut self, only: &Speaker, mute: &Side) -> Vec<Cause> {
        let expects = only.interface.shows(&["passive", "level"], format!("{} runs IS-IS.", only.side));
        if let Some(cause) =
            self.daemon_down(&mute.node, "isis", format!("{} runs IS-IS towards it", only.side.node)).await
        {
            return vec![cause.shown_by(expects)];
        }
        let theirs = self.read_protocol(&mute.node, "isis", "isis_interfaces").await;
        if !theirs.is_complete() {
            self.admit_unread(&mute.node);
            return Vec::new();
        }
        let (state, shown) = match theirs.find("interface", &mute.interface) {
            Some(passive) => ("is passive in IS-IS", passive.shows(&["passive"], format!("{mute} is passive."))),
            None => ("does not run IS-IS", theirs.lacks(&mute.interface, format!("{mute} is not in IS-IS."))),
        };
        let summary = format!("{mute} {state}, so {} gets no neighbour there.", only.side.node);
        let cause = Cause::new(&mute.node, FaultKind::IsisNotEnabled, summary, format!("Make {mute} active in IS-IS."));
        vec![cause.shown_by(shown).shown_by(expects).sure_if(!theirs.facts().is_empty())]
    }

    async fn examine_isis_adjacency(
        &mut self,
        link: &Link,
        [near, far]: [&Speaker; 2],
        settings: &[Settings; 2],
    ) -> Vec<Cause> {
        // The end that has lost all its neighbours is the one that changed, if the other keeps some.
        let blame = || match End::lacking(near.has_other_adjacencies(), far.has_other_adjacencies()) {
            Some(end) => Blame::Likely(
                end,
                format!(
                    "{} has no neighbour left, and {} has.",
                    end.of(near, far).side.node,
                    end.of(far, near).side.node
                ),
            ),
            None => Blame::Either,
        };
        let differ = |value: &str, noun: &str, kind: FaultKind| {
            let (first, second) = (near.interface.word(value), far.interface.word(value));
            let shown = [near, far].map(|end| {
                end.interface
                    .shows(&[value], format!("The IS-IS {noun} of {} is {}.", end.side, end.interface.word(value)))
            });
            let summary = format!("The IS-IS {noun} is {first} on {} and {second} on {}.", link.near, link.far);
            Cause::new(&link.near.node, kind, summary, format!("Give {link} the same IS-IS {noun}."))
                .shown_by(shown.into_iter().flatten())
        };
        let levels = (near.interface.text("level"), far.interface.text("level"));
        if matches!(levels, (Some("1"), Some("2")) | (Some("2"), Some("1"))) {
            let blame = self.isis_outlier(link, "level").await.unwrap_or_else(blame);
            return differ("level", "level", FaultKind::IsisLevelMismatch).shared_with(&link.far.node, blame);
        }
        let passwords = [(near, &settings[0]), (far, &settings[1])].map(|(end, settings)| {
            let set = settings.named("password").find(|setting| setting.is("interface", &end.side.interface))?;
            set.shows(&["name"], format!("{} has an IS-IS password.", end.side))
        });
        let authentication = |summary: String| {
            let next = format!("Give {link} the same IS-IS password.");
            Cause::new(&link.near.node, FaultKind::IsisAuthMismatch, summary, next)
                .shown_by(passwords.clone().into_iter().flatten())
        };
        if let Some(end) = End::lacking(passwords[0].is_none(), passwords[1].is_none()) {
            let summary = format!(
                "{} has an IS-IS password, and {} has none.",
                end.of(&link.near, &link.far),
                end.of(&link.far, &link.near)
            );
            let blame = self.isis_outlier(link, "password").await.unwrap_or_else(blame);
            let active = end.of(far, near);
            let shown = active.interface.shows(&["level"], format!("{} runs IS-IS.", active.side));
            return authentication(summary).shown_by(shown).shared_with(&link.far.node, blame);
        }
        if near
            .interface
            .text("network_type")
            .zip(far.interface.text("network_type"))
            .is_some_and(|(first, second)| first != second)
        {
            return differ("network_type", "network type", FaultKind::Other).shared_with(&link.far.node, blame());
        }
        let mut causes = self.examine_mtu(link, &[]).await;
        if causes.is_empty() {
            causes = self.examine_carriage(link).await.0;
        }
        if causes.is_empty() && passwords.iter().all(Option::is_some) {
            causes =
                authentication(format!("The IS-IS passwords of {link} probably differ: all other settings agree."))
                    .shared_with(&link.far.node, blame());
        }
        if causes.is_empty() {
            let summary = format!("IS-IS does not come up between {link}, and nothing that could be read shows why.");
            let next = format!(
                "Compare the IS-IS areas and system ids of {} and {}, and read their logs.",
                link.near.node, link.far.node
            );
            self.in_doubt = true;
            self.asides.push(Cause::new(&link.near.node, FaultKind::Other, summary, next).at_most(Confidence::Low));
        }
        causes
    }

    /// Settings that let an adjacency form, and make each end ignore what the other floods.
    async fn compare_isis_databases(&mut self, link: &Link, settings: &[Settings; 2]) -> Vec<Cause> {
        let compared = [
            ("metric-style", FaultKind::IsisMetricStyleMismatch, "metric style"),
            ("area-password", FaultKind::IsisAuthMismatch, "area password"),
            ("domain-password", FaultKind::IsisAuthMismatch, "domain password"),
        ];
        for (name, kind, noun) in
            compared.into_iter().filter(|_| settings.iter().all(|settings| settings.reading.is_complete()))
        {
            let set = [settings[0].named(name).next(), settings[1].named(name).next()];
            let [first, second] =
                set.map(|setting| setting.map_or("the default".to_owned(), |setting| setting.word("value")));
            if first == second || [&first, &second].iter().any(|value| *value == "transition") {
                continue;
            }
            let shown = set.iter().zip(settings).filter_map(|(setting, own)| -> Option<Observation> {
                match setting {
                    Some(setting) => setting.shows(
                        &["value"],
                        format!("The IS-IS {noun} of {} is {}.", setting.node, setting.word("value")),
                    ),
                    None => own.reading.lacks(name, format!("{} sets no IS-IS {noun}.", own.reading.node)),
                }
            });
            let summary =
                format!("The IS-IS {noun} is {first} on {} and {second} on {}.", link.near.node, link.far.node);
            let cause = Cause::new(&link.near.node, kind, summary, format!("Use one IS-IS {noun} on every router."))
                .shown_by(shown);
            return cause.shared_with(&link.far.node, self.isis_outlier(link, name).await.unwrap_or(Blame::Either));
        }
        Vec::new()
    }

    /// The end whose setting none of the neighbouring routers shares.
    async fn isis_outlier(&mut self, link: &Link, name: &str) -> Option<Blame> {
        let ends = [link.near.node.clone(), link.far.node.clone()];
        let beside = ends.iter().flat_map(|node| self.map.links_of(node)).map(|link| link.far.node);
        let others = crate::scene::distinct(beside.filter(|node| self.map.is_router(node) && !ends.contains(node)));
        let routers: Vec<String> = ends.iter().chain(others.iter().take(3)).cloned().collect();
        let mut values = Vec::new();
        for reading in self.read_all(&routers, "routing_config", "to see which IS-IS setting is the usual one").await {
            let settings = self.settings_of(&reading.node, "isis").await;
            if !settings.facts.is_empty() || values.len() < 2 {
                values.push(settings.named(name).next().map(|setting| setting.word("value")));
            }
        }
        let [first, second, witnesses @ ..] = values.as_slice() else { return None };
        let end = End::odd_one(first, second, witnesses)?;
        let why = format!("The routers around them are set like {}.", end.of(&ends[1], &ends[0]));
        Some(if witnesses.len() > 1 { Blame::Sure(end, why) } else { Blame::Likely(end, why) })
    }
}
