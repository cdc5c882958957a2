//! The tool that asks the site's other sources.

use jiff::Zoned;
use linesman_core::{Coverage, Query, StateKind, Topic, Window};

use super::answer::{Answer, Refusal, Said};
use super::call::Call;

const MOST_TERMS: usize = 10;

fn bad(why: impl Into<String>) -> Refusal {
    Refusal::Told("bad arguments", why.into())
}

pub(super) async fn query(call: &Call<'_>) -> Answer {
    let (query, reason) = (asked(call)?, call.reason());
    let about = query.about;
    let answers = call.case.query(query, call.asking(&reason)).await?;
    let mut said = Said::default();
    for answer in &answers {
        let is_from_device = |evidence| call.case.state().check(evidence).is_some_and(|check| check.source.is_none());
        if about == Topic::Now && answer.checks.iter().all(|check| is_from_device(check.evidence)) {
            call.add_collection(answer, false, call.room, &mut said).await?;
            continue;
        }
        for check in &answer.checks {
            said.text += &call.heading(check, false);
            let summary = call.case.state().check(check.evidence).cloned();
            if let Some(summary) = summary.filter(|_| check.outcome.succeeded()) {
                let bears = match summary.state {
                    StateKind::Current => "It is current",
                    StateKind::Historical | StateKind::Aggregated => "It is of the past: cite it with tense=past",
                    StateKind::Intended => "It is what should be: cite it with tense=intended",
                    StateKind::Guidance => "It is guidance, and cannot be cited",
                };
                said.text += &format!("\nsource: {}. {bears}.", summary.source.as_deref().unwrap_or("the device"));
            }
            call.add_reply(check, call.room / answer.checks.len(), &mut said).await?;
            said.text.push('\n');
        }
        match &answer.coverage {
            Coverage::Partial(_) => said.text += "Part of the answer is missing, and the report lists that as a gap.",
            Coverage::Unsupported(_) => said.text += "This device's platform has no command that shows its log.",
            _ => {}
        }
    }
    said.text.truncate(said.text.trim_end().len());
    let answered = answers.iter().flat_map(|answer| &answer.checks).any(|check| check.outcome.succeeded());
    said.failure = (!answered).then(|| format!("no answer about {about}"));
    Ok(said)
}

fn asked(call: &Call) -> Result<Query, Refusal> {
    let arguments = &call.arguments;
    let about = Topic::from_word(arguments.text("about")).ok_or_else(|| bad("`about` is not one of its words"))?;
    let device = match arguments.get("device") {
        Some(name) => match call.selected(&[name.trim().to_owned()])?[..] {
            [first, ref others @ ..] if others.iter().all(|other| other.node() == first.node()) => Some(first),
            _ => return Err(bad("`device` names one device; make a query for each")),
        },
        None if call.seat.devices.is_some() || !matches!(about, Topic::Metrics | Topic::Knowledge | Topic::Tool) => {
            return Err(bad("`device` is missing"));
        }
        None => None,
    };
    let mut query = Query::new(about, device.map(|device| device.name.as_str()));
    (query.name, query.source, query.terms) =
        (arguments.prose("name"), arguments.prose("source"), arguments.texts("terms"));
    if query.terms.len() > MOST_TERMS {
        return Err(bad(format!("give at most {MOST_TERMS} `terms`")));
    }
    for argument in arguments.texts("arguments") {
        let pair = argument.split_once('=').ok_or_else(|| bad("each of `arguments` is name=value"))?;
        query.arguments.insert(pair.0.trim().to_owned(), pair.1.trim().to_owned());
    }
    // Every time that a planner is shown is in UTC.
    let now = Zoned::now().with_time_zone(jiff::tz::TimeZone::UTC);
    query.window = match (arguments.get("since"), arguments.get("until")) {
        (Some(since), until) => Some(Window::between(since, until, &now).map_err(bad)?),
        (None, Some(_)) => return Err(bad("`until` needs `since`")),
        (None, None) => None,
    };
    Ok(query)
}
