//! The gate: the only maker of what the transport will send.
//!
//! A command passes only where the platform's declaration, the site's policy and the host's own rules all agree.

mod argument;
mod context;
mod exception;
pub mod export;
mod filter;
mod grammar;
mod host_rules;
mod login;
mod lookup;
mod notation;
mod pattern;
mod probe;
mod refusal;
mod rules;
#[cfg(test)]
mod tests;
mod wrapping;
mod write;
mod write_template;

use std::time::Duration;

use linesman_core::text::{one_line, shorten};
use linesman_core::{Description, Digest, Policy};

pub use context::{AuthorizedContexts, AuthorizedStep};
pub use exception::Exception;
pub use filter::{FILTERS, Filter};
use grammar::{Grammar, Match, Word};
pub use login::AuthorizedLogin;
use probe::Probe;
pub use refusal::Refusal;
use rules::Rules;
pub use rules::{Rule, RuleKind};
pub use wrapping::Wrapping;
pub(crate) use write::Mandate;
pub use write::{AuthorizedWrite, WriteGate};

/// Longer lines scroll or wrap on many devices, so that their echo cannot be checked.
const LONGEST_LINE: usize = 240;
const LONGEST_REQUEST: usize = 1_000;

pub struct Gate {
    rules: Rules,
    policy: Policy,
    login: AuthorizedLogin,
    wrappings: Vec<Wrapping>,
    digest: Digest,
}

/// One line of printable ASCII that the gate found to be a read.
#[derive(Debug, Clone)]
pub struct AuthorizedCommand {
    line: String,
    rule: Rule,
    rewrite: Option<String>,
    timeout: Option<Duration>,
    filter: Option<Filter>,
    shows_configuration: bool,
    probe: Option<Probe>,
}

/// A profile or a policy from which no gate can be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: \"{}\": {why}", one_line(&shorten(.text, 100)))]
pub struct GateError {
    /// The setting, such as `commands.shapes` or `policy.allow.families`.
    pub place: String,
    pub text: String,
    pub why: String,
}

impl GateError {
    fn new(place: &str, text: &str, why: impl Into<String>) -> Self {
        Self { place: place.to_owned(), text: text.to_owned(), why: why.into() }
    }
}

impl AuthorizedCommand {
    pub fn line(&self) -> &str {
        &self.line
    }

    /// The rule that allowed it.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// What was added to bound the command, as a sentence for the record.
    pub fn rewrite(&self) -> Option<&str> {
        self.rewrite.as_deref()
    }

    /// How long the profile says that this command needs.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// To be applied to the stored reply.
    pub fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    pub fn shows_configuration(&self) -> bool {
        self.shows_configuration
    }

    /// Where it sends packets. Empty unless it is a probe.
    pub fn probe_targets(&self) -> Vec<String> {
        self.probe.iter().flat_map(Probe::targets).collect()
    }
}

impl Gate {
    pub fn new(description: &Description, policy: &Policy) -> Result<Self, GateError> {
        let policy = policy.for_platform(description);
        let rules = Rules::compile(description, &policy)?;
        let login = AuthorizedLogin::check(&description.terminal)?;
        let inputs = serde_json::json!([description.commands, description.terminal, policy]);
        Ok(Self {
            rules,
            policy,
            login,
            wrappings: Wrapping::all_of(description)?,
            digest: Digest::of(inputs.to_string()),
        })
    }

    /// Finds the mistakes in a site's policy without loading any platform.
    pub fn check_policy(policy: &Policy) -> Result<(), GateError> {
        Rules::compile(&Description::default(), policy).map(drop)
    }

    pub fn authorize(&self, request: &str) -> Result<AuthorizedCommand, Refusal> {
        let parts = filter::split_pipes(one_printable_line(request)?);
        let (command, stages) = parts.split_first().unwrap_or((&"", &[]));
        let mut authorized = match command.find(['\'', '"']) {
            Some(quote) => self.wrapped(command, quote)?,
            None => self.direct(command)?,
        };
        authorized.probe.iter().try_for_each(|probe| probe.check(&self.policy))?;
        let bare = authorized.line.clone();
        let offer_bare = |reason| Refusal { reason, nearest: vec![bare] };
        let suffix = self.suffix(stages);
        authorized.filter = Filter::parse(&stages[suffix.len()..], self.rules.filters).map_err(offer_bare)?;
        suffix.iter().for_each(|stage| authorized.line.push_str(&format!(" | {stage}")));
        if authorized.line.len() > LONGEST_LINE {
            return Err(Refusal::because(format!("a command may have {LONGEST_LINE} characters at most")));
        }
        Ok(authorized)
    }

    /// For reading a reply that someone saved, whose pipes the device has applied. Nothing is sent, so only what the
    /// site denies is refused. A command that the platform does not know may show its configuration.
    pub(crate) fn authorize_saved(&self, saved: &str) -> Result<AuthorizedCommand, Refusal> {
        let bare = saved.split('|').next().unwrap_or_default();
        let words = Vec::from_iter(bare.split([' ', '\'', '"']).map(|text| Word { text: text.into(), declared: true }));
        let of_site = self.rules.exceptions.iter().filter(|exception| exception.from_site);
        if let Some(reason) = { of_site }.find_map(|exception| exception.refuses(&words, true, &[])) {
            return Err(Refusal::because(reason));
        }
        let known = self.authorize(saved).or_else(|_| self.authorize(bare)).ok();
        let (text, pattern, beginnings, site_reason) = Default::default();
        let rule = Rule { kind: RuleKind::Shape, text, pattern, beginnings, site_reason };
        let shows_configuration = known.is_none_or(|known| known.shows_configuration);
        let (rewrite, timeout, filter, probe) = Default::default();
        Ok(AuthorizedCommand { line: saved.to_owned(), rule, rewrite, timeout, filter, shows_configuration, probe })
    }

    pub fn login(&self) -> &AuthorizedLogin {
        &self.login
    }

    /// Changes whenever the platform's declaration or the site's policy for it does.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Everything that is allowed and not wholly denied again.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.listed.iter().filter(|rule| self.is_offered(rule))
    }

    pub fn exceptions(&self) -> &[Exception] {
        &self.rules.exceptions
    }

    /// The endings that are sent to the device, such as `| json`.
    pub fn suffixes(&self) -> Vec<String> {
        self.rules.suffixes.iter().map(|stages| format!("| {}", stages.join(" | "))).collect()
    }

    /// The rules in few words, for people and models: `show (arp|ip|vlan) ...`.
    pub fn families(&self) -> Vec<String> {
        let mut groups: Vec<(&str, Vec<&str>, RuleKind)> = Vec::new();
        for rule in self.rules() {
            let text = rule.text.trim_end_matches('\'');
            let (head, last) = text.rsplit_once(' ').filter(|_| rule.kind != RuleKind::Shape).unwrap_or((text, ""));
            match groups.iter_mut().find(|group| (group.0, group.2) == (head, rule.kind)) {
                Some(group) => group.1.push(last),
                None => groups.push((head, vec![last], rule.kind)),
            }
        }
        let written = groups.into_iter().map(|(head, lasts, kind)| {
            let last = if lasts.len() > 1 { format!("({})", lasts.join("|")) } else { lasts.concat() };
            match kind {
                RuleKind::Shape => head.to_owned(),
                RuleKind::Family => format!("{head} {last} ..."),
                RuleKind::Wrapped => format!("{head} {last} ...'"),
            }
        });
        let terms = self.rules.terms.iter().map(|(name, term)| format!("where <{name}> is {term}"));
        written.chain(terms).collect()
    }

    /// What the plugin declared as reads and the host's own rules struck out, each with the reason.
    pub fn overruled(&self) -> &[String] {
        &self.rules.overruled
    }

    fn direct(&self, command: &str) -> Result<AuthorizedCommand, Refusal> {
        let spelled = if self.rules.menu_paths { spell_menu_path(command) } else { command.to_owned() };
        let typed: Vec<&str> = spelled.split_whitespace().collect();
        let mut found = self.read(&self.rules.grammar, &typed, self.rules.abbreviations)?;
        let mut added = Vec::new();
        for (commands, bound) in &self.rules.bounds {
            let Some(length) = commands.matched(&found.words, false) else { continue };
            let option: Vec<&str> = bound.add.split_whitespace().collect();
            let mut words: Vec<&str> = found.words.iter().map(|word| word.text.as_str()).collect();
            let mut names = option.iter().take(1).copied().chain(bound.unless.iter().map(String::as_str));
            if names.any(|name| found.words.iter().any(|word| is_option(word, name))) {
                continue;
            }
            let at = if bound.first { length } else { words.len() };
            words.splice(at..at, option);
            found = self.read(&self.rules.grammar, &words, self.rules.abbreviations)?;
            added.push(bound.add.as_str());
        }
        let mut authorized = self.issue(&found, join(&found.words), self.rules.abbreviations);
        authorized.rewrite = (!added.is_empty()).then(|| format!("added `{}` to bound the command", added.join(" ")));
        Ok(authorized)
    }

    /// A command such as `vtysh -c 'show ip route'`. Its quotes are the gate's own, around plain words only.
    fn wrapped(&self, command: &str, quote: usize) -> Result<AuthorizedCommand, Refusal> {
        let (outer, quoted) = command.split_at(quote);
        let typed: Vec<&str> = outer.split_whitespace().collect();
        let Some(wrapper) = self.rules.wrappers.iter().find(|wrapper| wrapper.outer.read(&typed).is_ok()) else {
            let program =
                |rule: &&Rule| typed.iter().any(|word| word.len() > 2 && rule.text.contains(&format!("{word} -")));
            let wrapped = self.rules().filter(|rule| rule.kind == RuleKind::Wrapped).find(program);
            let reason = "quotes are never sent in this command; write its words plainly".to_owned();
            return Err(wrapped.map_or(Refusal::because(reason), |rule| Refusal {
                reason: "the words before the quotes fit no allowed command".into(),
                nearest: vec![rule.text.clone()],
            }));
        };
        let (mark, rest) = quoted.split_at(1);
        let inner = rest.strip_suffix(mark).filter(|inner| !inner.contains(['\'', '"']));
        let inner = inner.ok_or_else(|| Refusal::because("one quoted command must end the line"))?;
        let outer = self.read(&wrapper.outer, &typed, false)?;
        let inner = self.read(&wrapper.inner, &inner.split_whitespace().collect::<Vec<_>>(), true)?;
        Ok(self.issue(&inner, format!("{} '{}'", join(&outer.words), join(&inner.words)), true))
    }

    fn read(&self, grammar: &Grammar, typed: &[&str], abbreviations: bool) -> Result<Match, Refusal> {
        if typed.is_empty() {
            return Err(Refusal::because("the command is empty"));
        }
        if let Some(mark) = typed.iter().flat_map(|word| word.chars()).find(|c| ";&<>`\\".contains(*c)) {
            return Err(Refusal::because(format!(
                "`{mark}` can chain commands or redirect output; send one plain read"
            )));
        }
        let result = grammar.read(typed);
        let words = match &result {
            Ok(found) => found.words.clone(),
            Err(miss) => {
                let rest = typed.iter().skip(miss.understood.len());
                let rest = rest.map(|word| Word { text: (*word).to_owned(), declared: word.len() < 3 });
                miss.understood.iter().cloned().chain(rest).collect()
            }
        };
        if let Some(verb) = host_rules::write_in(words.iter().map(|word| word.text.as_str())) {
            let reason = format!("`{verb}` can change the device or run something on it, and Linesman only reads");
            return Err(Refusal { reason, nearest: refusal::nearest(typed, self.rules(), 0.79) });
        }
        // A profile may refuse a spelling that would be expanded to something that nobody means by it.
        let unexpanded = words.iter().take(1).map(|verb| verb.text.as_str()).chain(typed.iter().skip(1).copied());
        let unexpanded: Vec<Word> = unexpanded.map(|text| Word { text: text.to_owned(), declared: true }).collect();
        let refuses = |exception: &Exception| {
            let reason = |words: &[Word]| exception.refuses(words, abbreviations, &self.rules.name_keywords);
            reason(&words).or_else(|| reason(&unexpanded))
        };
        if let Some(reason) = self.rules.exceptions.iter().find_map(refuses) {
            return Err(Refusal::because(reason));
        }
        result.map_err(|miss| Refusal::of_miss(&miss, typed, &self.rules.listed, |rule| self.is_offered(rule)))
    }

    fn is_offered(&self, rule: &Rule) -> bool {
        let text = rule.text.split('\'').nth(1).unwrap_or(&rule.text);
        let words: Vec<Word> = text.split(' ').map(|word| Word { text: word.to_owned(), declared: true }).collect();
        let mut whole = self.rules.exceptions.iter().filter(|exception| exception.words.is_empty());
        !whole.any(|exception| exception.commands.matched(&words, false).is_some())
    }

    /// The longest declared suffix that the request's stages begin with.
    fn suffix(&self, stages: &[&str]) -> &[String] {
        let same = |declared: &String, typed: &&str| declared.split(' ').eq(typed.split_whitespace());
        let asked = self.rules.suffixes.iter().filter(|suffix| {
            suffix.len() <= stages.len() && suffix.iter().zip(stages).all(|(declared, typed)| same(declared, typed))
        });
        asked.max_by_key(|suffix| suffix.len()).map_or(&[], Vec::as_slice)
    }

    fn issue(&self, found: &Match, line: String, abbreviations: bool) -> AuthorizedCommand {
        let timeouts = self.rules.timeouts.iter().filter_map(|(commands, timeout)| {
            commands.matched(&found.words, abbreviations).map(|length| (length, *timeout))
        });
        AuthorizedCommand {
            line,
            rule: self.rules.listed[found.rule].clone(),
            rewrite: None,
            timeout: timeouts.max().map(|(_, timeout)| timeout),
            filter: None,
            shows_configuration: self.rules.configuration.matched(&found.words, abbreviations).is_some(),
            probe: Probe::of(found),
        }
    }
}

fn one_printable_line(request: &str) -> Result<&str, Refusal> {
    if request.len() > LONGEST_REQUEST {
        return Err(Refusal::because(format!("a request may have {LONGEST_REQUEST} characters at most")));
    }
    match request.chars().find(|c| !matches!(c, ' '..='~')) {
        Some(c) => Err(Refusal::because(format!(
            "it holds the character U+{:04X}, and a command is one line of printable ASCII",
            u32::from(c)
        ))),
        None => Ok(request.trim()),
    }
}

/// `/ip/route/print` and `ip route print` become `/ip route print`.
fn spell_menu_path(command: &str) -> String {
    let (path, rest) = command.split_once(' ').unwrap_or((command, ""));
    if path.is_empty() {
        return String::new();
    }
    format!("/{} {rest}", path.trim_start_matches('/').replace('/', " "))
}

/// Whether `word` is the option `name`, alone or joined to its value as in `-c5` and `count=5`.
fn is_option(word: &Word, name: &str) -> bool {
    let name = name.split('=').next().unwrap_or(name);
    word.text.strip_prefix(name).is_some_and(|value| {
        value.is_empty() && word.declared
            || value.starts_with('=')
            || name.starts_with('-') && value.starts_with(|c: char| c.is_ascii_digit())
    })
}

fn join(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}
