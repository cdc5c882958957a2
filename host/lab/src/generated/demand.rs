//! What a user asks of a network beyond its flows: a lease, a name or speed. A real client judges it.

use super::question::Question;
use super::{Health, Network};
use crate::draw::Draw;

#[derive(Debug, Clone)]
pub(crate) struct Demand {
    pub description: String,
    pub client: usize,
    /// What the client does once another node has changed, such as ask for a new lease.
    pub renewal: String,
    /// Runs on the client, and prints the word of one of the outcomes.
    pub trial: String,
    /// The first is the one in which all is well.
    pub outcomes: &'static [Outcome],
    /// What the wordings' `{words}` stand for.
    pub words: Vec<(&'static str, String)>,
}

/// What a user may see, and how they would ask about it.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub word: &'static str,
    pub health: Health,
    pub wordings: &'static [&'static str],
}

impl Demand {
    /// Where all is well, any question may be asked, with a complaint or without.
    pub fn ask(&self, network: &Network, outcome: &Outcome) -> Question {
        let mut draw = Draw::new(network.seed ^ 0x6465_6d61_6e64);
        let imagined = draw.pick(self.outcomes);
        let wording = *draw.pick(if outcome.health.is_broken() { outcome } else { imagined }.wordings);
        let text = self.words.iter().fold(wording.to_owned(), |text, (word, value)| text.replace(word, value));
        Question { flow: 0, health: outcome.health, text }
    }
}
