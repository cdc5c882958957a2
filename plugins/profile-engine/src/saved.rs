//! Replies that were saved by others: which of them answer an operation, and which parser reads one.

use std::collections::BTreeMap;

use linesman_plugin::Problem;
use serde_json::{Map, Value as Json};

use crate::arguments::{Arguments, DEFAULT_VRF};
use crate::document::{self, Read};
use crate::fitting::{Fit, Speller};
use crate::operations::{self, Command, Filled, Form, Leeway, Named};
use crate::pattern::Pattern;
use crate::template::Template;

const IGNORE: &str = "ignore";
/// What stands for a VRF's name in a command that covers them all.
const EVERY_VRF: [&str; 2] = ["all", "*"];

pub struct Saved {
    /// Each entry is a form with one command.
    pub entries: BTreeMap<String, Vec<Form>>,
    ignore: Vec<Pattern>,
}

/// The commands that may have given a saved reply.
pub struct Matcher<'a> {
    saved: &'a Saved,
    speller: Speller,
}

impl Saved {
    pub fn read(section: &Map<String, Json>, named: Named<'_>) -> Read<Self> {
        let (mut entries, mut ignore) = (BTreeMap::new(), Vec::new());
        for (name, json) in section {
            let read = match name.as_str() {
                IGNORE => document::list(json, Pattern::read).map(|patterns| ignore = patterns),
                _ => document::list(json, |entry| Form::read_saved(name, entry, named))
                    .map(|forms| drop(entries.insert(name.clone(), forms))),
            };
            read.map_err(|problem: Problem| problem.under(name))?;
        }
        Ok(Self { entries, ignore })
    }

    pub fn matcher<'a>(&'a self, operations: &BTreeMap<String, Vec<Form>>) -> Matcher<'a> {
        let forms = operations.values().chain(self.entries.values()).flatten();
        let sources = forms.flat_map(|form| &form.commands).flat_map(Command::ways).map(|way| &way.template.source);
        let whole_words = sources.flat_map(|source| source.split([' ', '[', ']'])).map(str::to_owned).collect();
        Matcher { saved: self, speller: Speller { whole_words } }
    }
}

impl<'a> Matcher<'a> {
    /// The commands for an operation, spelt as in `commands`. Where nothing there answers it, `None`.
    pub fn choose(
        &self,
        name: &str,
        forms: &[Form],
        arguments: &Arguments,
        release: Option<&str>,
        commands: &[String],
    ) -> Option<Vec<String>> {
        let leeway = Leeway::of_read(name);
        let widened = matches!(leeway, Leeway::Narrowing).then(|| arguments.widened());
        let (asked, mut in_part) = (|| std::iter::once(arguments).chain(&widened), None);
        let own = asked().filter_map(|it| Some((it, operations::choose(name, forms, it, release, leeway).ok()?)));
        let entries = self.saved.entries.get(name).into_iter().flatten();
        let others = entries.flat_map(|form| asked().filter_map(|it| Some((it, form.fill(it, leeway).ok()?))));
        for (arguments, filled) in own.chain(others) {
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for step in filled {
                let (is_needed, line) = (step.is_always_sent(), step.line.clone());
                let replies = self.replies_to(step, arguments, commands);
                missing.extend((is_needed && replies.is_empty()).then_some(line));
                found.extend(replies);
            }
            match (found.is_empty(), missing.is_empty()) {
                (true, _) => {}
                (false, true) => return Some(found),
                (false, false) => in_part = in_part.or(Some([found, missing].concat())),
            }
        }
        in_part
    }

    /// The saved commands that stand for the first of its ways that has any.
    fn replies_to(&self, step: Filled<'_>, arguments: &Arguments, commands: &[String]) -> Vec<String> {
        for (line, way) in step.into_ways().filter(|(_, way)| !way.parsers.is_empty()) {
            let (line, template) = (self.tidy(&line), self.tidy_template(&way.template));
            let same = commands.iter().find(|command| self.speller.is_same(&self.tidy(command), &line));
            let is_narrowed = arguments.names().any(|name| name != "vrf" && way.template.mentions(name));
            let mut by_vrf = BTreeMap::new();
            for command in commands.iter().filter(|_| !is_narrowed && way.template.mentions("vrf")) {
                let fit = self.speller.fit(&self.tidy(command), &template);
                if fit.is_exact() && fit.arguments.iter().all(|(name, _)| name == "vrf") {
                    let vrf = fit.arguments.into_iter().next().map_or(DEFAULT_VRF.into(), |(_, vrf)| vrf);
                    by_vrf.entry(vrf).or_insert(command);
                }
            }
            let of_all = EVERY_VRF.iter().find(|word| way.template.default_of("vrf") == Some(word));
            let of_all = of_all.and_then(|word| by_vrf.get(*word).copied());
            let found: Vec<&String> = match arguments.get("vrf") {
                Some(vrf) => same.or(by_vrf.get(vrf).copied()).or(of_all).into_iter().collect(),
                None if of_all.is_none() && by_vrf.contains_key(DEFAULT_VRF) => {
                    by_vrf.into_iter().filter(|(vrf, _)| !EVERY_VRF.contains(&vrf.as_str())).map(|it| it.1).collect()
                }
                None => same.or(of_all).into_iter().collect(),
            };
            if !found.is_empty() {
                return found.into_iter().cloned().collect();
            }
        }
        Vec::new()
    }

    /// The operation's commands that have parsers, the nearest to this one first.
    pub fn nearest(&self, name: &str, forms: &'a [Form], command: &str) -> Vec<(&'a Command, Fit)> {
        let (forms, command) =
            (forms.iter().chain(self.saved.entries.get(name).into_iter().flatten()), self.tidy(command));
        let ways = forms.flat_map(|form| &form.commands).flat_map(Command::ways).filter(|way| !way.parsers.is_empty());
        let mut fits: Vec<_> =
            ways.map(|way| (way, self.speller.fit(&command, &self.tidy_template(&way.template)))).collect();
        for (way, fit) in &mut fits {
            let is_its_default = |name: &str, word: &str| way.template.default_of(name) == Some(word);
            fit.arguments.retain(|(name, word)| !is_its_default(name, word) || name != "vrf");
        }
        fits.sort_by_key(|(_, fit)| std::cmp::Reverse(fit.rank()));
        fits
    }

    fn tidy(&self, command: &str) -> String {
        self.saved.ignore.iter().fold(command.trim().to_owned(), |command, pattern| pattern.replace(&command, ""))
    }

    fn tidy_template(&self, template: &Template) -> Template {
        Template::read(&self.tidy(&template.source)).unwrap_or_else(|_| template.clone())
    }
}
