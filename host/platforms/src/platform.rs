//! A platform that is ready for use.

use std::sync::{Arc, Mutex, PoisonError};

use linesman_core::description::ChangeRules;
use linesman_core::{Description, Digest, Operation, Outcome, PlatformFacts, Rejection};
use linesman_sandbox::{Context, Parsed, Sandbox, Verdict};
use regex::RegexBuilder;

use crate::catalog::Helper;
use crate::redact::PatternError;
use crate::supervisor::Supervisor;
use crate::{CallError, Redactor, Step, abridge, pieces, shipped};

pub struct Platform {
    description: Description,
    changes: Result<ChangeRules, String>,
    digest: Digest,
    code: Arc<Supervisor>,
    has_own_classifier: bool,
    sandbox: Sandbox,
    /// The shipped classifier with this platform's rules, and the site's patterns that it was given.
    rules: Mutex<Option<(Vec<String>, Arc<Supervisor>)>>,
    helpers: Vec<Helper>,
}

/// What a whole reply is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Classified {
    /// `Data`, `Empty`, `Rejected` or `Unclear`.
    pub outcome: Outcome,
    /// Why it counts as rejected, or how the classifier failed.
    pub detail: Option<String>,
}

impl Platform {
    pub(crate) fn new(
        description: Description,
        changes: Result<ChangeRules, String>,
        own: Helper,
        helpers: Vec<Helper>,
        sandbox: Sandbox,
    ) -> Self {
        let Helper { code, digest, classifies, .. } = own;
        Self {
            description,
            changes,
            digest,
            code,
            has_own_classifier: classifies,
            sandbox,
            rules: Mutex::default(),
            helpers,
        }
    }

    pub fn name(&self) -> &str {
        &self.description.platform
    }

    /// For an installed plugin, this is what the operator granted.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Of the plugin's whole file.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// `families` is what the site's gate makes of the description.
    pub fn facts(&self, families: Vec<String>) -> PlatformFacts {
        let Description { platform: name, operations, parsed_operations, notes, .. } = self.description.clone();
        PlatformFacts { name, operations, parsed_operations, families, notes }
    }

    /// Whether the text holds what only this platform says of itself.
    pub fn is_identified_by(&self, text: &str) -> bool {
        let patterns = self.description.identity.iter();
        patterns.filter_map(|it| RegexBuilder::new(it).multi_line(true).build().ok()).any(|it| it.is_match(text))
    }

    /// Compiles the patterns, so keep the result.
    pub fn redactor(&self, site_secrets: &[String]) -> Result<Redactor, PatternError> {
        Redactor::new(&self.description.secrets, site_secrets)
    }

    /// The plugin's own code decides first, then the description's rules with the site's, then installed classifiers.
    pub async fn classify(&self, command: &str, text: &str, site_denials: &[String]) -> Classified {
        if let Some(withheld) = self.description.commands.withheld.iter().find(|it| it.fits(command, text)) {
            return Classified { outcome: Outcome::Rejected, detail: Some(Rejection::Denied.detail(&withheld.reason)) };
        }
        let rules = self.rules(site_denials);
        let own = self.has_own_classifier.then_some(&self.code);
        let installed = self.helpers.iter().filter(|helper| helper.classifies).map(|helper| &helper.code);
        let classifiers: Vec<_> = own.into_iter().chain([&rules]).chain(installed).collect();
        let mut decided = None;
        for classifier in classifiers {
            let (text, context) = match Arc::ptr_eq(classifier, &rules) {
                // It has its platform's rules, and each name in a context costs a call into the sandbox.
                true => (abridge::both_ends(text), Context::default()),
                false => (text.into(), self.context(None)),
            };
            match classifier.classify(command, &text, context).await {
                Err(error) => return Classified { outcome: Outcome::Unclear, detail: Some(error.to_string()) },
                Ok(Verdict::Rejected(why)) => return Classified { outcome: Outcome::Rejected, detail: Some(why) },
                Ok(Verdict::Data) => decided = decided.or(Some(Outcome::Data)),
                Ok(Verdict::Empty) => decided = decided.or(Some(Outcome::Empty)),
                Ok(Verdict::Unclear) => {}
            }
            // A plugin's code cannot know how this site words a denial, so the rules always get their turn.
            if decided.is_some() && !Arc::ptr_eq(classifier, &self.code) {
                break;
            }
        }
        Classified { outcome: decided.unwrap_or(Outcome::Unclear), detail: None }
    }

    /// The commands are proposals: each still has to pass the gate.
    pub async fn render(&self, operation: &Operation, release: Option<&str>) -> Result<Vec<String>, CallError> {
        self.require(&self.description.operations, "commands", operation)?;
        self.code.render(operation, self.context(release)).await
    }

    /// The same, with what to send when a command fails or a reply calls for more.
    pub async fn steps(&self, operation: &Operation, release: Option<&str>) -> Result<Vec<Step>, CallError> {
        self.steps_among(operation, release, &[]).await
    }

    /// The same, where the replies to these commands were saved, and no other can be had.
    pub async fn steps_among(
        &self,
        operation: &Operation,
        release: Option<&str>,
        saved: &[String],
    ) -> Result<Vec<Step>, CallError> {
        self.require(&self.description.operations, "commands", operation)?;
        let rendered = self.code.render(operation, Context { steps: true, saved, ..self.context(release) }).await?;
        let unreadable = |why| CallError::Failed(format!("plugin {} gave a step that is wrong: {why}", self.name()));
        rendered.into_iter().map(|step| Step::read(step).map_err(unreadable)).collect()
    }

    /// The changes that it was granted, or why it has none.
    pub fn changes(&self) -> Result<&ChangeRules, &str> {
        self.changes.as_ref().map_err(String::as_str)
    }

    /// The lines are proposals: each still has to pass the gate.
    pub async fn render_change(&self, operation: &Operation, release: Option<&str>) -> Result<Vec<String>, CallError> {
        let changes = self.changes().map_err(|why| CallError::Unsupported(why.to_owned()))?;
        if !changes.operations.contains_key(&operation.name) {
            return Err(CallError::Unsupported(format!("{} has no lines for {}", self.name(), operation.name)));
        }
        self.code.render_change(operation, self.context(release)).await
    }

    /// Vendor-neutral rows from the reply to one of an operation's commands.
    pub async fn parse(
        &self,
        operation: &Operation,
        command: &str,
        text: &str,
        release: Option<&str>,
    ) -> Result<Parsed, CallError> {
        self.require(&self.description.parsed_operations, "parser", operation)?;
        let context = self.context(release);
        let parse_piece = |piece: String| async move {
            self.code.parse(Some(operation), command, &piece, Context { piece: true, ..context }).await
        };
        match pieces::parse(&operation.name, text, parse_piece).await {
            Some(parsed) => Ok(parsed),
            None => self.code.parse(Some(operation), command, text, context).await,
        }
    }

    /// Rows from the first installed parser plugin that knows the command. Their kinds and names are that parser's own.
    pub async fn parse_command(&self, command: &str, text: &str, release: Option<&str>) -> Result<Parsed, CallError> {
        let mut error = CallError::Unsupported("no parser plugin is installed".into());
        for parser in self.helpers.iter().filter(|helper| helper.parses) {
            match parser.code.parse(None, command, text, self.context(release)).await {
                Ok(parsed) => return Ok(parsed),
                Err(next) if matches!(error, CallError::Unsupported(_)) => error = next,
                Err(_) => {}
            }
        }
        Err(error)
    }

    fn require(&self, declared: &[String], what: &str, operation: &Operation) -> Result<(), CallError> {
        if declared.contains(&operation.name) {
            return Ok(());
        }
        Err(CallError::Unsupported(format!("{} has no {what} for the operation {:?}", self.name(), operation.name)))
    }

    fn context<'a>(&'a self, release: Option<&'a str>) -> Context<'a> {
        Context { platform: self.name(), aliases: &self.description.aliases, release, ..Context::default() }
    }

    fn rules(&self, site_denials: &[String]) -> Arc<Supervisor> {
        let mut kept = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, rules)) = kept.as_ref().filter(|(given, _)| given == site_denials) {
            return Arc::clone(rules);
        }
        let rules = Arc::new(rule_classifier(&self.description, site_denials, &self.sandbox));
        *kept = Some((site_denials.to_vec(), Arc::clone(&rules)));
        rules
    }
}

pub(crate) fn rule_classifier(description: &Description, site_denials: &[String], sandbox: &Sandbox) -> Supervisor {
    let data = serde_json::json!({ "replies": description.replies, "site": site_denials }).to_string();
    Supervisor::new("classifier", sandbox, (Arc::clone(&shipped::CLASSIFIER), data.into_bytes().into()))
}
