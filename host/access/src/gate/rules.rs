//! Compiles a profile's command rules and a site's policy.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use linesman_core::description::commands::{Bound, CommandRules};
use linesman_core::{Description, Policy};
use serde::Serialize;

use super::exception::{Beginnings, Exception};
use super::grammar::Grammar;
use super::notation::{Pattern, Slot};
use super::{GateError, host_rules};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);
const MOST_STATES: usize = 100_000;
/// How many of a shape's commands are examined for a warning. Each real command is examined when it is asked for.
const SAMPLES: usize = 200;

/// One thing that the gate allows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Rule {
    pub kind: RuleKind,
    /// As it was written, with a shape's terms by name.
    #[serde(skip)]
    pub text: String,
    /// With its terms spelled out.
    pub pattern: String,
    /// The ways in which it begins, as far as an AAA server needs to know. An argument is `None`.
    #[serde(skip)]
    pub beginnings: BTreeSet<Vec<Option<String>>>,
    /// The operator's reason, when the site added the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site_reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleKind {
    /// Plain words may follow.
    Family,
    Shape,
    /// A family of another CLI, sent in quotes after a program's name.
    Wrapped,
}

pub struct Wrapper {
    pub outer: Grammar,
    pub inner: Grammar,
}

pub struct Rules {
    pub abbreviations: bool,
    pub filters: linesman_core::description::commands::FilterDialect,
    pub menu_paths: bool,
    pub name_keywords: Vec<String>,
    pub terms: BTreeMap<String, String>,
    pub listed: Vec<Rule>,
    pub grammar: Grammar,
    pub wrappers: Vec<Wrapper>,
    pub exceptions: Vec<Exception>,
    /// Each as its stages: `| display xml | no-more` has two.
    pub suffixes: Vec<Vec<String>>,
    pub bounds: Vec<(Beginnings, Bound)>,
    pub timeouts: Vec<(Beginnings, Duration)>,
    pub configuration: Beginnings,
    pub overruled: Vec<String>,
}

impl Rule {
    fn family(keywords: &[String]) -> Self {
        let beginnings = [keywords.iter().cloned().map(Some).collect()].into();
        Self {
            kind: RuleKind::Family,
            text: keywords.join(" "),
            pattern: keywords.join(" "),
            beginnings,
            site_reason: None,
        }
    }

    fn shape(text: &str, shape: &Pattern) -> Self {
        let (text, pattern) = (single_spaced(text), shape.to_string());
        Self { kind: RuleKind::Shape, text, pattern, beginnings: shape.beginnings(2), site_reason: None }
    }
}

impl Rules {
    pub fn compile(description: &Description, policy: &Policy) -> Result<Self, GateError> {
        let declared = &description.commands;
        if !declared.extra_characters.chars().all(|c| "*^$@".contains(c)) {
            let why = "only *, ^, $ and @ can be added";
            return Err(GateError::new("commands.extra_characters", &declared.extra_characters, why));
        }
        let mut rules = Self {
            abbreviations: declared.abbreviations,
            filters: declared.filters,
            menu_paths: declared.menu_paths,
            name_keywords: declared.name_keywords.clone(),
            terms: declared.terms.iter().map(|(name, term)| (name.clone(), single_spaced(term))).collect(),
            listed: Vec::new(),
            grammar: Grammar::new(declared.abbreviations, &declared.extra_characters),
            wrappers: Vec::new(),
            exceptions: Vec::new(),
            suffixes: Vec::new(),
            bounds: Vec::new(),
            timeouts: Vec::new(),
            configuration: Beginnings::parse(&declared.configuration, "commands.configuration")?,
            overruled: Vec::new(),
        };
        rules.add_reads(&declared.terms, &declared.families, &declared.shapes, None)?;
        rules.add_wrappers(declared)?;
        rules.add_details(declared)?;
        for allowance in &policy.allow {
            rules.add_reads(&BTreeMap::new(), &allowance.families, &allowance.shapes, Some(&allowance.reason))?;
        }
        for denial in &policy.deny {
            rules.add_denial(&denial.families, &denial.reason)?;
        }
        Ok(rules)
    }

    fn add_reads(
        &mut self,
        terms: &BTreeMap<String, String>,
        families: &[String],
        shapes: &[String],
        site_reason: Option<&String>,
    ) -> Result<(), GateError> {
        let section = if site_reason.is_some() { "policy.allow" } else { "commands" };
        let place = format!("{section}.families");
        for keywords in Beginnings::parse(families, &place)?.0 {
            let text = keywords.join(" ");
            match objection_to_family(&keywords) {
                Some(why) => self.overrule(&place, &text, why, site_reason.is_some())?,
                None => {
                    let rule = self.list(Rule::family(&keywords), site_reason)?;
                    self.grammar.add_family(&keywords, rule);
                }
            }
        }
        let place = format!("{section}.shapes");
        for text in shapes {
            let shape = Pattern::parse(text, terms).map_err(|why| GateError::new(&place, text, why))?;
            match shape.expansions(SAMPLES).iter().find_map(|slots| objection_to_shape(slots)) {
                Some(why) => self.overrule(&place, text, why, site_reason.is_some())?,
                None => {
                    let rule = self.list(Rule::shape(text, &shape), site_reason)?;
                    self.grammar.add_shape(&shape, rule);
                }
            }
        }
        Ok(())
    }

    fn add_wrappers(&mut self, declared: &CommandRules) -> Result<(), GateError> {
        const PLACE: &str = "commands.wrappers";
        for wrapper in &declared.wrappers {
            let shape = Pattern::parse(&wrapper.shape, &declared.terms)
                .map_err(|why| GateError::new(PLACE, &wrapper.shape, why))?;
            if let Some(why) = shape.expansions(SAMPLES).iter().find_map(|slots| objection_to_shape(slots)) {
                self.overrule(PLACE, &wrapper.shape, why, false)?;
                continue;
            }
            let (mut outer, mut inner) = (Grammar::new(false, ""), Grammar::new(true, ""));
            outer.add_shape(&shape, 0);
            for keywords in Beginnings::parse(&wrapper.families, PLACE)?.0 {
                let text = format!("{} '{}'", wrapper.shape, keywords.join(" "));
                match objection_to_family(&keywords) {
                    Some(why) => self.overrule(PLACE, &text, why, false)?,
                    None => {
                        let (pattern, kind) = (text.clone(), RuleKind::Wrapped);
                        let rule = Rule { kind, pattern, ..Rule::shape(&text, &shape) };
                        inner.add_family(&keywords, self.list(rule, None)?);
                    }
                }
            }
            self.wrappers.push(Wrapper { outer, inner });
        }
        Ok(())
    }

    fn add_details(&mut self, declared: &CommandRules) -> Result<(), GateError> {
        for refused in &declared.refused {
            let commands = Beginnings::parse(&refused.commands, "commands.refused")?;
            let (words, reason) = (refused.words.clone(), refused.reason.clone());
            self.exceptions.push(Exception { commands, words, reason, from_site: false });
        }
        for suffix in &declared.suffixes {
            match stages_of(suffix) {
                Ok(stages) => self.suffixes.push(stages),
                Err(why) => self.overrule("commands.suffixes", suffix, why, false)?,
            }
        }
        for bound in &declared.bounds {
            self.bounds.push((Beginnings::parse(&bound.commands, "commands.bounds")?, bound.clone()));
        }
        for slow in &declared.timeouts {
            let commands = Beginnings::parse(&slow.commands, "commands.timeouts")?;
            self.timeouts.push((commands, slow.timeout.min(LONGEST_TIMEOUT)));
        }
        Ok(())
    }

    /// An operator may write `sh run`, which has to catch the full spelling too.
    fn add_denial(&mut self, families: &[String], reason: &str) -> Result<(), GateError> {
        let mut commands = Beginnings::parse(families, "policy.deny.families")?;
        for keywords in &mut commands.0 {
            let typed: Vec<&str> = keywords.iter().map(String::as_str).collect();
            let understood = self.grammar.read(&typed).map_or_else(|miss| miss.understood, |found| found.words);
            keywords.iter_mut().zip(understood).for_each(|(keyword, word)| *keyword = word.text);
        }
        if !commands.0.is_empty() {
            let denial = Exception { commands, words: Vec::new(), reason: reason.to_owned(), from_site: true };
            self.exceptions.push(denial);
        }
        Ok(())
    }

    fn list(&mut self, rule: Rule, site_reason: Option<&String>) -> Result<usize, GateError> {
        if self.grammar.size() + self.listed.len() > MOST_STATES {
            return Err(GateError::new("commands", &rule.text, "there are too many families and shapes"));
        }
        self.listed.push(Rule { site_reason: site_reason.cloned(), ..rule });
        Ok(self.listed.len() - 1)
    }

    /// A plugin loses only the rule in question. An operator is told at once, since they can mend it.
    fn overrule(&mut self, place: &str, text: &str, why: String, from_site: bool) -> Result<(), GateError> {
        let error = GateError::new(place, text, why);
        if from_site {
            return Err(error);
        }
        self.overruled.push(error.to_string());
        Ok(())
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn objection_to_write<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    host_rules::write_in(words).map(|verb| format!("`{verb}` looks like a write, so it is never sent"))
}

fn objection_to_family(keywords: &[String]) -> Option<String> {
    let bare = || "a family needs a read verb and at least one keyword".to_owned();
    objection_to_write(keywords.iter().map(String::as_str)).or_else(|| (keywords.len() < 2).then(bare))
}

fn objection_to_shape(slots: &[&Slot]) -> Option<String> {
    if slots.first().is_none_or(|first| first.argument.is_some()) {
        return Some("a shape must begin with a keyword".into());
    }
    let words: Vec<String> = slots.iter().map(ToString::to_string).collect();
    objection_to_write(words.iter().map(String::as_str))
}

fn stages_of(suffix: &str) -> Result<Vec<String>, String> {
    let stages = suffix.trim().strip_prefix('|').ok_or("a suffix begins with |")?.split('|');
    let checked = stages.map(|stage| {
        let words: Vec<&str> = stage.split_whitespace().collect();
        let first = words.first().ok_or("it has an empty stage")?;
        if !words
            .iter()
            .all(|word| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !word.starts_with('-'))
        {
            return Err("a suffix holds only keywords".to_owned());
        }
        let acting = host_rules::acting_stage(first);
        acting.map_or_else(
            || Ok(words.join(" ")),
            |verb| Err(format!("`| {verb}` looks like a write, so it is never sent")),
        )
    });
    checked.collect()
}
