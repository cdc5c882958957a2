//! Testing each source, as `source check` does.

use futures::FutureExt;
use futures::future::{BoxFuture, join_all, ready};
use linesman_core::text::one_line;
use linesman_core::{Halt, Query, Request, Topic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::answer::Failure;
use crate::{Sources, intent, knowledge, mcp, metrics, snapshots, snmp, traps};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceCheck {
    pub source: String,
    pub ok: bool,
    /// What it holds, or what is wrong and how to mend it.
    pub detail: String,
}

impl Sources {
    /// One for each source that is configured.
    pub async fn check(&self, request: &Request) -> Result<Vec<SourceCheck>, Halt> {
        let (reach, query, settings) = (self.reach(), Query::new(Topic::Now, None), self.0.settings());
        let asked = &reach.asked(&query, request).await?;
        let mut tests: Vec<(String, BoxFuture<Result<String, Failure>>)> = Vec::new();
        for (source, test) in [
            ("syslog", ready(self.0.syslog.inbox.summary()).boxed()),
            ("traps", ready(traps::check(&self.0)).boxed()),
            ("flows", ready(self.0.flows.summary()).boxed()),
            ("prometheus", metrics::check(asked).boxed()),
            ("netbox", intent::netbox::check(asked).boxed()),
            ("files", intent::check_files(asked).boxed()),
            ("git", intent::archive::check_git(asked).boxed()),
            ("snapshots", snapshots::check(asked).boxed()),
            ("knowledge", knowledge::check(asked).boxed()),
        ] {
            tests.extend(settings.is_configured(source).then(|| (source.to_owned(), test)));
        }
        for (index, agent) in settings.snmp.iter().enumerate() {
            let name = if settings.snmp.len() == 1 { "snmp".to_owned() } else { format!("snmp {}", index + 1) };
            tests.push((name, snmp::check(asked, agent).boxed()));
        }
        tests.extend(
            settings.mcp.iter().map(|(name, server)| (format!("mcp {name}"), mcp::check(asked, name, server).boxed())),
        );
        let (names, tests): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
        let checked = |(source, result): (String, Result<String, Failure>)| {
            let ok = result.is_ok();
            let detail = one_line(&asked.redact.part(&result.unwrap_or_else(|failure| failure.detail))).into_owned();
            SourceCheck { source, ok, detail }
        };
        Ok(names.into_iter().zip(join_all(tests).await).map(checked).collect())
    }
}
