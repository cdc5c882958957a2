//! A cause that a procedure proposes, and how blame is shared when two ends disagree.

use linesman_core::{Confidence, FaultKind, Operation};

use linesman_core::location::{Direction, Stage};

use crate::Observation;
use crate::confidence::Grounds;
use crate::map::Link;

#[derive(Debug, Clone)]
pub struct Cause {
    pub node: String,
    pub kind: FaultKind,
    pub grounds: Grounds,
    /// A second fault behind the first, and so no rival of it.
    pub is_hidden: bool,
    pub interface: Option<String>,
    pub stage: Option<Stage>,
    pub direction: Option<Direction>,
    pub summary: String,
    pub evidence: Vec<Observation>,
    pub next_step: String,
    /// For each node that may turn out to hold the fault, the change that would mend it there.
    pub fixes: Vec<(String, Operation)>,
}

impl Cause {
    pub fn new(node: &str, kind: FaultKind, summary: String, next_step: String) -> Self {
        let (evidence, fixes, grounds, is_hidden, interface, stage, direction) = Default::default();
        Self {
            node: node.to_owned(),
            kind,
            grounds,
            is_hidden,
            interface,
            stage,
            direction,
            summary,
            evidence,
            next_step,
            fixes,
        }
    }

    #[must_use]
    pub fn fixed_by(self, fix: impl Into<Option<Operation>>) -> Self {
        let node = self.node.clone();
        self.fixed_on(&node, fix)
    }

    #[must_use]
    pub fn fixed_on(mut self, node: &str, fix: impl Into<Option<Operation>>) -> Self {
        self.fixes.extend(fix.into().map(|fix| (node.to_owned(), fix)));
        self
    }

    /// A session's routes pass a changed list only once they are asked for again.
    #[must_use]
    pub fn refreshing(mut self, neighbor: &str) -> Self {
        for (_, fix) in &mut self.fixes {
            fix.arguments.insert("neighbor".to_owned(), neighbor.into());
        }
        self
    }

    #[must_use]
    pub fn shown_by(mut self, evidence: impl IntoIterator<Item = Observation>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn confidence(&self) -> Confidence {
        self.grounds.confidence()
    }

    #[must_use]
    pub fn at(self, stage: Stage) -> Self {
        Self { stage: Some(stage), ..self }
    }

    #[must_use]
    pub fn on(self, interface: &str) -> Self {
        Self { interface: Some(interface.to_owned()), ..self }
    }

    /// The device itself states the fault, it accounts for the symptom, and nothing else on the way is unknown.
    #[must_use]
    pub fn stated_if(mut self, stated: bool) -> Self {
        self.grounds.stated = stated;
        self
    }

    /// It accounts for the symptom, and a probe or a counter agrees.
    #[must_use]
    pub fn measured_if(mut self, agrees: bool) -> Self {
        (self.grounds.explains, self.grounds.measured) = (true, agrees);
        self
    }

    #[must_use]
    pub fn doubted_if(mut self, doubted: bool) -> Self {
        self.grounds.doubted |= doubted;
        self
    }

    #[must_use]
    pub fn hidden(mut self) -> Self {
        (self.grounds.doubted, self.is_hidden) = (true, true);
        self
    }

    #[must_use]
    pub fn unlikely(mut self) -> Self {
        self.grounds.unlikely = true;
        self
    }

    /// Where it is and what happens there, as a sentence.
    pub fn location(&self) -> String {
        let stage = self.stage.map(|stage| format!(", at the {}", stage.name())).unwrap_or_default();
        let way = if self.direction == Some(Direction::Reverse) { ", on the way back" } else { "" };
        format!(
            "{}{stage}{way}: {}",
            [Some(&self.node), self.interface.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join(" "),
            self.summary
        )
    }

    /// A measurement put the loss here, and nothing explains it. It may be the work of a filter that could not be read.
    pub fn is_only_located(&self) -> bool {
        self.kind == FaultKind::Other && self.stage.is_none()
    }

    /// Whether a sound network may well be set up so, to keep some traffic apart.
    pub fn may_be_intended(&self) -> bool {
        use FaultKind::*;
        matches!(
            self.kind,
            PrefixList
                | RouteMap
                | BgpMissingAdvertisement
                | OspfAreaRange
                | OspfNotEnabled
                | IsisNotEnabled
                | FilterTraffic
                | FilterIcmp
                | WrongStaticRoute
        )
    }

    /// The same fault, which either end of a link may hold. `self` names the near one.
    pub fn across(self, link: &Link, blame: Blame) -> Vec<Self> {
        self.on(&link.near.interface).shared_across(&link.far, blame)
    }

    /// The same fault, which either of two nodes may hold. `self` names the first.
    pub fn shared_with(self, second: &str, blame: Blame) -> Vec<Self> {
        let other = Self { node: second.to_owned(), interface: None, ..self.clone() };
        let (mut wrong, right, why) = match blame {
            Blame::Either => return vec![self.doubted_if(true), other.doubted_if(true)],
            Blame::Likely(End::First, why) => (self.doubted_if(true), Some(other), why),
            Blame::Likely(End::Second, why) => (other.doubted_if(true), Some(self), why),
            Blame::Sure(End::First, why) => (self, None, why),
            Blame::Sure(End::Second, why) => (other, None, why),
        };
        wrong.summary = format!("{} {why}", wrong.summary).trim_end().to_owned();
        let right = right.map(|right| Self {
            summary: format!("The other end, if the setting on {} is the intended one.", wrong.node),
            ..right.unlikely()
        });
        [wrong].into_iter().chain(right).collect()
    }
}

/// Which of two ends is wrong, with a sentence that says how that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Blame {
    Either,
    Likely(End, String),
    Sure(End, String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    First,
    Second,
}

impl End {
    pub fn of<T>(self, first: T, second: T) -> T {
        if self == Self::First { first } else { second }
    }

    /// The end whose value no witness shares, if the other's has some.
    pub fn odd_one<T: PartialEq>(first: &T, second: &T, witnesses: &[T]) -> Option<Self> {
        Self::lacking(witnesses.contains(first), witnesses.contains(second))
    }

    /// The end that lacks what only the other has.
    pub fn lacking(first_has: bool, second_has: bool) -> Option<Self> {
        match (first_has, second_has) {
            (false, true) => Some(Self::First),
            (true, false) => Some(Self::Second),
            _ => None,
        }
    }
}

/// Keeps one cause for each node and kind, the surest, and puts the surest first.
pub fn ranked(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.confidence()));
    let mut kept: Vec<Cause> = Vec::new();
    for cause in causes {
        if !kept.iter().any(|other| other.node == cause.node && other.kind == cause.kind) {
            kept.push(cause);
        }
    }
    kept
}

pub fn doubted(causes: Vec<Cause>) -> Vec<Cause> {
    causes.into_iter().map(|cause| cause.doubted_if(true)).collect()
}

/// Explanations of one failure. Where they name more than one node, none of them is sure.
pub fn rivals(causes: Vec<Cause>) -> Vec<Cause> {
    let mut likely =
        causes.iter().filter(|cause| !cause.grounds.unlikely && !cause.is_hidden && !cause.evidence.is_empty());
    let first = likely.next().map(|cause| &cause.node);
    if likely.any(|cause| Some(&cause.node) != first) { doubted(causes) } else { causes }
}

pub fn all_shown_by(causes: Vec<Cause>, evidence: Option<Observation>) -> Vec<Cause> {
    causes.into_iter().map(|cause| cause.shown_by(evidence.clone())).collect()
}

/// For causes of a symptom that the devices themselves state, as they do a session that is down.
pub fn stated(causes: Vec<Cause>) -> Vec<Cause> {
    causes.into_iter().map(|cause| cause.stated_if(true)).collect()
}
