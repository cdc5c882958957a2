//! The tool that proposes a change. There is none that approves or applies one.

use linesman_core::change::{Expectation, from_words};

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use crate::case::proposals::Wish;
use crate::context::untrusted;

pub(super) async fn propose_change(call: &Call<'_>) -> Answer {
    let Call { case, arguments, .. } = call;
    let wrong = |why: String| Refusal::Told("bad arguments", why);
    call.node(arguments.text("device"))?;
    let checks = arguments.texts("checks").iter().map(|text| text.parse()).collect::<Result<Vec<Expectation>, _>>();
    let wish = Wish {
        device: arguments.text("device").trim().to_owned(),
        operation: from_words(arguments.text("operation"), &arguments.texts("arguments")).map_err(wrong)?,
        reason: arguments.prose("reason").unwrap_or_default(),
        support: arguments.words("findings")?,
        symptom: arguments.words("symptom")?,
        checks: checks.map_err(wrong)?,
        save: arguments.flag("save"),
    };
    let change = case.propose(wish).await?;
    let account = untrusted(&[vec![change.detail], change.lines].concat().join("\n"));
    Ok(Said {
        text: format!(
            "{} has the status {}. No write was sent, and only a person can approve one.\n{account}",
            change.id, change.status
        ),
        failure: (!change.status.is_open()).then(|| change.status.to_string()),
        ..Said::default()
    })
}
