//! Telling which port a row or a cause is about.

use linesman_core::FaultKind;
use linesman_core::interface::same_switchport;

use crate::cause::{Blame, Cause};
use crate::map::Side;
use crate::reading::Fact;

impl Side {
    pub fn new(node: &str, interface: &str) -> Self {
        Self { node: node.to_owned(), interface: interface.to_owned() }
    }

    pub fn of(fact: &Fact) -> Self {
        Self::new(&fact.node, &fact.word("interface"))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.node == other.node && same_switchport(&self.interface, &other.interface)
    }

    pub fn has(&self, row: &Fact) -> bool {
        self.is(&Self::of(row))
    }
}

impl Cause {
    pub fn of_port(port: &Side, kind: FaultKind, summary: String, next_step: String) -> Self {
        Self::new(&port.node, kind, summary, next_step).on(&port.interface)
    }

    pub fn is_on(&self, port: &Side) -> bool {
        self.interface.as_ref().is_some_and(|interface| port.is(&Side::new(&self.node, interface)))
    }

    /// [`Self::shared_with`] the far end of a link, if it has one. Each cause names its own node's port.
    pub fn shared_across<'a>(self, far: impl Into<Option<&'a Side>>, blame: Blame) -> Vec<Self> {
        let Some(far) = far.into() else { return vec![self] };
        let causes = self.shared_with(&far.node, blame).into_iter();
        causes.map(|cause| if cause.node == far.node { cause.on(&far.interface) } else { cause }).collect()
    }
}
