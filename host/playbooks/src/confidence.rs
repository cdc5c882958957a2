//! The one place where a cause's confidence is decided.

use linesman_core::Confidence;

/// What speaks for a cause, and against it. With nothing set it is `medium`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Grounds {
    /// With this one fact mended, the packet or the route gets further.
    pub explains: bool,
    /// A probe or a counter agrees.
    pub measured: bool,
    /// The device itself states the fault, and no other stage on the way is unknown.
    pub stated: bool,
    /// Another node may hold the fault, or the cause rests on something that could not be judged.
    pub doubted: bool,
    /// It is the less likely end of a disagreement, or a guess.
    pub unlikely: bool,
}

impl Grounds {
    pub fn confidence(self) -> Confidence {
        if self.unlikely {
            Confidence::Low
        } else if !self.doubted && (self.stated || (self.explains && self.measured)) {
            Confidence::High
        } else {
            Confidence::Medium
        }
    }
}
