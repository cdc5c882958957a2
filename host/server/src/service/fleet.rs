//! Running a site's link or its hub. A request from the hub is a call to the site's own API.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::{Request, header};
use futures::FutureExt;
use linesman_alerts::Notice;
use linesman_core::Redacted;
use linesman_fleet::{Call, Outcome};
use linesman_site::config::{Event, Priority, RequestRole};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::guard::Peer;
use crate::{Caller, Owner, Problem, Role};

const LARGEST_ANSWER: usize = 64 << 20;

pub(super) fn start(owner: &Arc<Owner>, router: &Router) {
    if let Some(hub) = owner.fleet().ok().and_then(|fleet| fleet.hub.clone()) {
        let ((alarms, mut raised), outbox) = (tokio::sync::mpsc::unbounded_channel(), owner.alerts.outbox().clone());
        owner.tasks.spawn(hub.serve(alarms, owner.stopping.clone()));
        owner.tasks.spawn(owner.stopping.clone().run_until_cancelled_owned(async move {
            while let Some((site, alarm)) = raised.recv().await {
                let (key, title) =
                    (format!("fleet/{site}/{}", alarm.at), format!("The evidence log of {site} is in doubt"));
                let notice = Notice {
                    key,
                    event: Event::Fleet,
                    title: Redacted::composed(title),
                    lines: vec![Redacted::composed(alarm.why)],
                    priority: Priority::High,
                    ..Notice::default()
                };
                if let Err(error) = outbox.post(notice).await {
                    tracing::error!("no message could be made of the alarm about {site}: {error}");
                }
            }
        }));
    }
    let Some(settings) = owner.site.config.fleet.clone() else { return };
    let role = if settings.requests == Some(RequestRole::Operator) { Role::Operator } else { Role::Viewer };
    let (its, router) = (owner.clone(), router.clone());
    let api = move |name, call| {
        let made = make(router.clone(), Caller::new(name, role, settings.groups.clone()), call);
        made.map(|outcome| outcome.unwrap_or_else(|problem| Outcome::Refused { why: problem.detail })).boxed()
    };
    owner.tasks.spawn(async move {
        if let Some(link) = its.fleet().ok().and_then(|fleet| fleet.link.as_ref()) {
            link.serve(&api, its.stopping.clone()).await;
        }
    });
}

async fn make(router: Router, caller: Caller, call: Call) -> Result<Outcome, Problem> {
    let (request, body) = match &call {
        Call::Ask { question, devices, flow } => {
            let mut body = json!(flow);
            (body["question"], body["devices"]) = (json!(question), json!(devices));
            (Request::post("/api/v1/cases"), body)
        }
        Call::Evidence { id } => (Request::get(format!("/api/v1/evidence/{id}")), Value::Null),
        Call::Unknown => return Err(Problem::bad_request("this site does not know that kind of request")),
    };
    let request =
        request.header(header::CONTENT_TYPE, "application/json").extension(ConnectInfo(Peer::Local(Some(caller))));
    let Ok(response) = router.oneshot(request.body(Body::from(body.to_string())).map_err(Problem::internal)?).await;
    let status = response.status();
    let bytes = to_bytes(response.into_body(), LARGEST_ANSWER).await.map_err(Problem::internal)?;
    let mut answer: Value = serde_json::from_slice(&bytes).map_err(Problem::internal)?;
    match call {
        _ if !status.is_success() => Err(Problem::new(status, answer["detail"].as_str().unwrap_or_default())),
        Call::Ask { .. } => {
            Ok(Outcome::Opened { case: serde_json::from_value(answer["id"].take()).map_err(Problem::internal)? })
        }
        _ => Ok(Outcome::Record { record: answer }),
    }
}
