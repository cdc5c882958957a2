//! `linesman model check`. It needs site.toml alone, and sends nothing of the site's.

use anyhow::Context as _;
use clap::Subcommand;
use linesman_core::text::{did_you_mean, one_line};
use linesman_investigate::Rollout;
use linesman_investigate::jobs::{Abilities, try_jobs};
use linesman_model::{CheckResult, CheckStatus, Models, Role};
use linesman_site::Config;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, paint};

#[derive(Subcommand)]
pub enum Model {
    /// Test and time each model, say what to change, and give it the jobs that it can do
    Check {
        /// A model's name in site.toml; that of [model] is "default" [default: every model]
        name: Option<String>,
        /// Also send a prompt that fills the context, which is slow or costs its tokens
        #[arg(long)]
        fill: bool,
        /// Print a JSON object for each check
        #[arg(long)]
        json: bool,
    },
}

impl Model {
    pub async fn run(self, context: &Context) -> Exit {
        let Self::Check { name, fill, json } = self;
        let config = Config::load(context.local_site_dir()?)?;
        let (models, settings) = (Models::new(&config), &config.investigation);
        let rollout = settings.rollout.as_deref().map(Rollout::load).transpose()?;
        let harness = rollout.unwrap_or_default().serving(settings.harness.as_deref())?;
        let chosen: Vec<_> =
            models.all().iter().filter(|it| name.as_ref().is_none_or(|name| it.id() == name)).collect();
        if models.all().is_empty() {
            return Err(usage("site.toml has no [model] section, so playbooks investigate; add one to use a model"));
        } else if let Some(name) = name.filter(|_| chosen.is_empty()) {
            let hint = did_you_mean(&name, models.all().iter().map(|model| model.id()));
            return Err(usage(format!("site.toml has no model named {name:?}{hint}")));
        }
        let (mut failed, mut printed) = (false, Ok(()));
        for model in chosen {
            if !json {
                heading(model, &models).await?;
            }
            let mut report = |result: CheckResult| {
                failed |= result.status == CheckStatus::Failed;
                let CheckResult { check, status, detail } = &result;
                let line = json!({"model": model.id(), "check": check, "status": status, "detail": detail});
                printed = if json { json_line(&line) } else { show(&result) };
            };
            let mut failures = Vec::new();
            let noted = |result: CheckResult| {
                failures.extend((result.status == CheckStatus::Failed).then_some(result.check));
                report(result);
            };
            model.check(fill, noted).await;
            // What an earlier check found outlasts a server that is down.
            if failures.contains(&"reach") {
                continue;
            }
            let calls_tools = !failures.contains(&"tools") && !failures.contains(&"schemas");
            let checked = try_jobs(model, &harness, (calls_tools, config.budgets.case.time), report).await;
            if let Some(path) = &settings.model_checks {
                let kept = Abilities::of(settings).keep(model, checked, path);
                kept.with_context(|| format!("cannot write {}, so cases will not follow this check", path.display()))?;
            }
        }
        printed.and(done_if(!failed))
    }
}

async fn heading(model: &linesman_model::Model, models: &Models) -> anyhow::Result<()> {
    let roles = Role::ALL.into_iter().filter_map(|role| {
        let place = models.for_role(role).iter().position(|it| it.id() == model.id())?;
        Some(if place == 0 { role.to_string() } else { format!("fallback {role}") })
    });
    let roles =
        Some(roles.collect::<Vec<_>>().join(", ")).filter(|roles| !roles.is_empty()).unwrap_or("no role".into());
    let place = match (!model.is_local().await, model.may_see_configuration().await) {
        (false, _) => "local",
        (true, false) => "remote, never shown configuration",
        (true, true) => "remote, shown redacted configuration",
    };
    say!("{}: {} at {} ({place}; {roles})", paint(STRONG, one_line(model.id())), model.name(), model.endpoint().url)
}

fn show(result: &CheckResult) -> anyhow::Result<()> {
    let (style, status) = match result.status {
        CheckStatus::Passed => (GOOD, "passed "),
        CheckStatus::Warning => (DOUBTFUL, "warning"),
        CheckStatus::Failed => (BAD, "failed "),
        CheckStatus::Skipped => (FAINT, "skipped"),
    };
    say!("  {:<8}  {}  {}", result.check, paint(style, status), one_line(&result.detail))
}
