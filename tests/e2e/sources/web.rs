//! NetBox as a strict mock of its documented API, and servers that answer what no source would.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::{Json, Router};
use futures::StreamExt;
use serde_json::{Value, json};

use super::{ask, expect, site};
use crate::support::servers::mock;

const TOKEN: &str = "nbt_key123.token4567890";

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Well,
    NamesAnotherHost,
    Loops,
    BehindBrokenProxy,
    Endless,
    Throttled,
}

/// Its pages hold two results, as if MAX_PAGE_SIZE were 2, and it lists the interfaces of other devices too.
async fn netbox(
    State(mood): State<Arc<Mutex<Mood>>>,
    uri: Uri,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let mood = *mood.lock().unwrap();
    match mood {
        Mood::BehindBrokenProxy => {
            return (StatusCode::BAD_GATEWAY, Html("<html><title>502 Bad Gateway</title></html>")).into_response();
        }
        Mood::Throttled => return StatusCode::TOO_MANY_REQUESTS.into_response(),
        Mood::Endless => {
            return Body::from_stream(futures::stream::repeat("[".repeat(4096)).map(Ok::<_, std::io::Error>))
                .into_response();
        }
        _ if headers.get("authorization").is_none_or(|it| it != &format!("Bearer {TOKEN}")) => {
            return (StatusCode::FORBIDDEN, Json(json!({"detail": "Invalid token"}))).into_response();
        }
        _ => {}
    }
    let interface = |device: &str, id: u32, name: &str, enabled: bool| {
        let peer = json!([{"name": "Gi0/9", "device": {"id": 9, "name": "sw9"}}]);
        json!({"device": {"id": id, "name": device}, "name": name, "enabled": enabled, "mtu": null, "description": "",
               "untagged_vlan": null, "connected_endpoints": enabled.then_some(peer)})
    };
    let device = |name: Value, address: Option<&str>, slug: &str, status: &str| {
        json!({"name": name, "primary_ip": address.map(|_| json!({"address": "2001:db8::1/64"})), "primary_ip4": address.map(|it| json!({"address": it})),
               "platform": {"slug": slug}, "site": {"slug": "lon"}, "role": {"slug": "core"}, "tags": [], "status": {"value": status}})
    };
    let all = match uri.path() {
        "/api/dcim/interfaces/" if query.get("device").is_some_and(|name| name != "R1") => {
            return (StatusCode::BAD_REQUEST, Json(json!({"device": ["Select a valid choice."]}))).into_response();
        }
        "/api/dcim/interfaces/" => vec![
            interface("R1", 1, "Gi0/1", true),
            interface("r2", 2, "Gi0/7", true),
            interface("R1", 1, "Gi0/2", false),
        ],
        "/api/dcim/devices/" if query.contains_key("name__ie") => vec![json!({"name": "R1"})],
        "/api/dcim/devices/" => vec![
            device("r5".into(), Some("192.0.2.5/24"), "our-ios", "active"),
            device("r6".into(), None, "our-ios", "active"),
            device(Value::Null, Some("192.0.2.7/24"), "our-ios", "active"),
            device("r8".into(), Some("192.0.2.8/24"), "our-ios", "planned"),
        ],
        _ => return StatusCode::MOVED_PERMANENTLY.into_response(),
    };
    let offset: usize = query.get("offset").filter(|_| mood != Mood::Loops).map_or(0, |offset| offset.parse().unwrap());
    let host = if mood == Mood::NamesAnotherHost { "netbox.invalid" } else { headers["host"].to_str().unwrap() };
    let next = (offset + 2 < all.len()).then(|| format!("http://{host}{}?limit=2&offset={}", uri.path(), offset + 2));
    Json(json!({"count": all.len(), "next": next, "previous": null, "results": all.iter().skip(offset).take(2).collect::<Vec<_>>()})).into_response()
}

#[tokio::test]
async fn netbox_is_paged_and_its_copy_answers_with_its_age_while_it_is_down() {
    let mood = Arc::new(Mutex::new(Mood::Well));
    let url = mock(Router::new().fallback(netbox).with_state(mood.clone())).await;
    let site = site(&format!(
        "[sources.netbox]\nurl = '{url}'\ntoken = {{ file = 'token' }}\nplatforms.our-ios = 'cisco_ios'\n"
    ));
    site.write("token", "nbt_wrong.token");
    expect(ask(&site, &["intent"]).await, "auth-failed", &["check the token"]);
    site.write("token", TOKEN);
    for (bad, outcome, phrase) in [
        (Mood::NamesAnotherHost, "truncated", "another host (netbox.invalid)"),
        (Mood::Loops, "truncated", "pages do not end"),
        (Mood::BehindBrokenProxy, "unreachable", "an HTML page titled"),
        (Mood::Endless, "truncated", "max_reply_size"),
    ] {
        *mood.lock().unwrap() = bad;
        expect(ask(&site, &["intent"]).await, outcome, &[phrase]);
    }
    *mood.lock().unwrap() = Mood::Well;
    let lines = ["interface=Gi0/1 admin=up peer_device=sw9 peer_interface=Gi0/9", "interface=Gi0/2 admin=down"];
    assert!(!expect(ask(&site, &["intent"]).await, "data", &lines).contains("Gi0/7"));
    let imported = site.run(&["device", "import", "--from", "netbox", "--dry-run", "--json"]).await.expect(0);
    assert_eq!(imported.column("result"), ["added", "skipped", "skipped", "skipped"]);
    assert_eq!(imported.json()[0]["device"]["host"], "192.0.2.5");

    *mood.lock().unwrap() = Mood::Throttled;
    expect(ask(&site, &["intent"]).await, "data", &[lines[0], "this is a copy from", "429"]);
    *mood.lock().unwrap() = Mood::BehindBrokenProxy;
    expect(ask(&site, &["intent"]).await, "data", &[lines[0], "this is a copy from", "502"]);
    site.run(&["source", "check"]).await.expect(1);
}

#[tokio::test]
async fn a_partial_or_stalled_answer_of_prometheus_is_never_taken_for_a_whole_one() {
    let answer = async |axum::Form(form): axum::Form<HashMap<String, String>>| match &form["query"] {
        query if query.starts_with("up{") => {
            let series =
                json!({"metric": {"instance": "r1"}, "values": [[form["start"].parse::<f64>().unwrap() + 0.5, "NaN"]]});
            Json(json!({"status": "success", "warnings": ["results truncated"], "data": {"result": [series]}}))
                .into_response()
        }
        _ => Body::from_stream(futures::stream::pending::<std::io::Result<String>>()).into_response(),
    };
    let url = mock(Router::new().route("/api/v1/query_range", axum::routing::post(answer))).await;
    let site = site(&format!("[sources.prometheus]\nurl = '{url}'\ntimeout = '3s'\n"));
    expect(ask(&site, &["metrics", "up"]).await, "data", &["last=NaN", "results truncated", "no sample after"]);
    expect(ask(&site, &["metrics", "traffic_in"]).await, "timeout", &["no whole reply"]);
    expect(ask(&site, &["metrics", "trafic_in"]).await, "refused", &["did you mean \"traffic_in\""]);
    expect(ask(&super::site(""), &["metrics", "up"]).await, "refused", &["not configured"]);
}
