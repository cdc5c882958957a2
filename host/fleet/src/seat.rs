//! Seats, and the NATS subjects that belong to each.
//!
//! The servers know seats and not sites, so that enrolling a site changes nothing on them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Held by one enrolment, and never given to another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat(pub u32);

pub const LETTERS: &str = "linesman.letter.*";
pub const HELLOS: &str = "linesman.hello.*";
pub const TO_ANY_SITE: &str = "linesman.site.*.hub";
pub const HUB_INBOX: &str = "linesman.hub";
pub const HUB_USER: &str = "hub.linesman.invalid";

impl Seat {
    /// The seat that a letter or a hello came from, if its subject is to be believed.
    pub fn of_subject(subject: &str) -> Option<Self> {
        subject.rsplit('.').next()?.parse().ok().map(Self)
    }

    /// The name in its certificate, which the servers map to its permissions.
    pub fn user(self) -> String {
        format!("seat-{self}.linesman.invalid")
    }

    pub fn letters(self) -> String {
        format!("linesman.letter.{self}")
    }

    pub fn hellos(self) -> String {
        format!("linesman.hello.{self}")
    }

    /// The prefix of all that it may read.
    pub fn inbox(self) -> String {
        format!("linesman.site.{self}")
    }

    pub fn receipts(self) -> String {
        format!("{}.hub", self.inbox())
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
