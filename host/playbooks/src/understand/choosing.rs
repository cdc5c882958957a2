//! Checking a model's choice among the readings of a question. A small model translates better than it chooses, so
//! the parser reads its English, and a choice counts only where the words bear it out.

use std::mem::discriminant;

use linesman_core::Inventory;
use linesman_core::symptom::{Complaint, Service, Subject, Symptom};

use super::names::Names;
use super::readings::{Meaning, OFF_TOPIC, Readings, TABLES};
use super::tokens::{Token, tokens_of};
use super::vocabulary::*;
use super::{distinct, ends, is_unclear, tagging, understand};
use crate::plain::Plain;

const OF_TRAFFIC: &str = "reach reachable unreachable ping connect connection access traffic packet loss slow latency respond \
    open send talk communicate timeout port ssh http https work";

impl Readings {
    /// What the question means, if the choice at `index` and the chooser's own `english` for the question show that.
    pub fn checked(&self, index: usize, english: &str, inventory: &Inventory) -> Option<Meaning> {
        let (is_faithful, names) = (self.keeps_the_names(english), Names::of(inventory));
        let english = self.unmasked(english);
        let mut translated = tokens_of(&english, &names);
        tagging::tag(&mut translated, &names);
        let says = |words: &str| self.tokens.iter().chain(&translated).any(|token| token.is_spelt(words));
        let listed = || self.choices.iter().filter_map(|(_, meaning)| meaning.as_ref());
        let parsed = Plain::recognise(&english, inventory).map(Meaning::Plain);
        let parsed = parsed
            .or_else(|| understand(&english, &[], inventory).ok().filter(|it| !is_unclear(it)).map(Meaning::Symptom));
        let parsed = parsed.and_then(|parsed| listed().find(|listed| is_alike(listed, &parsed)));
        let chosen = match self.choices.get(index)? {
            (_, Some(chosen)) => chosen,
            // A small model takes this way out even when its own English is plain.
            (words, None) if words == OFF_TOPIC => parsed?,
            _ => return None,
        };
        let table = || {
            let (_, wanted, _) = TABLES
                .into_iter()
                .find(|(_, name, words)| says(words) && listed().any(|it| table_of(it) == Some(name)))?;
            listed().find(|it| table_of(it) == Some(wanted))
        };
        let meaning = match (parsed, chosen) {
            (Some(parsed), chosen) if is_turned_round(parsed, chosen) && !says("between") => return None,
            (Some(parsed), _) if table_of(parsed).is_none() && !is_broad(parsed) && cues(parsed).is_none_or(says) => {
                parsed
            }
            (_, chosen) if table_of(chosen).is_some() => table()?,
            (Some(parsed), chosen)
                if cues(parsed).is_none_or(says) && (is_broad(chosen) || !cues(chosen).is_none_or(says)) =>
            {
                parsed
            }
            (_, chosen) if is_broad(chosen) && (says(REACHING) || says(SLOW)) => return None,
            (_, chosen) if is_broad(chosen) => table().unwrap_or(chosen),
            (_, chosen) if cues(chosen).is_none_or(says) => chosen,
            _ => listed().find(|it| is_broad(it)).filter(|_| says(WORKING) || says("health problem wrong check"))?,
        };
        // A complaint is not answered by a table.
        if table_of(meaning).is_some() && says("problem wrong broken fail why") {
            return listed().find(|it| is_broad(it)).filter(|_| is_faithful).cloned();
        }
        let is_invented = translated
            .iter()
            .any(|token| ["DEV1", "DEV2", "SITE1", "IP1"].contains(&&*token.text) && token.place().is_none());
        if is_invented || (!is_faithful && table_of(meaning).is_none()) {
            return None;
        }
        let Meaning::Symptom(mut symptom) = meaning.clone() else { return Some(meaning.clone()) };
        if symptom.flow().is_some() && says(SLOW) != (symptom.complaint == Complaint::Slow) {
            symptom.complaint = if says(SLOW) { Complaint::Slow } else { Complaint::Down };
        }
        symptom.unplaced = distinct(symptom.unplaced.iter().cloned().chain(left_over(&symptom, &translated)));
        Some(Meaning::Symptom(symptom))
    }
}

/// What the English names beyond the reading, such as "the printer". The report says that it was not examined.
fn left_over(symptom: &Symptom, translated: &[Token]) -> Vec<String> {
    let lacks_an_end = symptom.flow().is_none_or(|flow| flow.from.is_none() || flow.to.is_none());
    let boxes = ends::unnamed_boxes(translated).filter(|_| lacks_an_end && symptom.subject != Subject::Device);
    boxes.chain(ends::further_things(translated)).take(5).map(|token| token.text.clone()).collect()
}

/// The words of which the question or its English must hold one.
fn cues(meaning: &Meaning) -> Option<&'static str> {
    match meaning {
        Meaning::Plain(Plain::Locate { .. }) => Some("plug where switchport port locate connect attach find"),
        Meaning::Plain(Plain::Path { .. }) => Some("path way route hop through"),
        Meaning::Symptom(symptom) => match symptom.subject {
            Subject::Flow(_) => Some(OF_TRAFFIC),
            Subject::Session { .. } => Some(SESSIONS),
            Subject::Service { service: Service::Dhcp, .. } => Some("dhcp lease address ip"),
            Subject::Service { service: Service::Dns, .. } => Some(DNS),
            _ => None,
        },
        Meaning::Plain(Plain::Collect { .. }) => None,
    }
}

fn table_of(meaning: &Meaning) -> Option<&str> {
    if let Meaning::Plain(Plain::Collect { operation, .. }) = meaning { Some(&operation.name) } else { None }
}

/// Such a reading is what is left when no other was seen.
fn is_broad(meaning: &Meaning) -> bool {
    matches!(meaning, Meaning::Symptom(Symptom { subject: Subject::Device | Subject::Audit, .. }))
}

fn is_alike(listed: &Meaning, parsed: &Meaning) -> bool {
    match (listed, parsed) {
        (Meaning::Plain(Plain::Path { source, .. }), Meaning::Plain(Plain::Path { source: other, .. })) => {
            source.eq_ignore_ascii_case(other)
        }
        (Meaning::Plain(first), Meaning::Plain(second)) => {
            discriminant(first) == discriminant(second) && table_of(listed) == table_of(parsed)
        }
        (Meaning::Symptom(first), Meaning::Symptom(second)) => match (&first.subject, &second.subject) {
            (Subject::Flow(one), Subject::Flow(other)) => {
                (&one.from, &one.to, first.complaint) == (&other.from, &other.to, second.complaint)
                    && (other.port.is_none() || one.port == other.port)
            }
            (Subject::Service { service, .. }, Subject::Service { service: other, .. }) => service == other,
            (one, other) => discriminant(one) == discriminant(other),
        },
        _ => false,
    }
}

fn is_turned_round(first: &Meaning, second: &Meaning) -> bool {
    let (Meaning::Symptom(first), Meaning::Symptom(second)) = (first, second) else { return false };
    first.flow().zip(second.flow()).is_some_and(|(one, other)| one.from != other.from)
}
