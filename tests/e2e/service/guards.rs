//! Logins, other sites' pages, and clients that send too much or too slowly.

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::service::{Reply, Service};
use crate::support::{Ran, TestSite, linesman};

const PASSWORD: &str = "correct horse battery";

async fn log_in(service: &Service, password: &str) -> Reply {
    let request = service.request(Method::POST, "/api/v1/session", "").header("x-linesman-request", "1");
    Reply::to(request.json(&json!({"name": "noc", "password": password}))).await
}

#[tokio::test]
async fn a_session_needs_a_password_and_our_own_page_and_guesses_are_slowed() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    let add = ["user", "add", "noc", "--role", "operator"];
    Ran::fed(&mut site.command(&add), "short").await.expect(2);
    Ran::fed(&mut site.command(&add), &format!("\u{feff}{PASSWORD}\r\n")).await.expect(0);
    let service = site.serve().await;
    let cookie = log_in(&service, PASSWORD).await.expect(200).headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"), "{cookie}");
    let start =
        || service.request(Method::POST, "/api/v1/start", "").header("cookie", cookie.split(';').next().unwrap());
    Reply::to(start()).await.expect(403);
    let own = || start().header("x-linesman-request", "1");
    Reply::to(own().header("origin", "https://other.example")).await.expect(403);
    Reply::to(own().header("host", "other.example")).await.expect(403);
    Reply::to(own().header("origin", &service.url)).await.expect(200);

    for _ in 0..5 {
        log_in(&service, "a wrong guess").await.expect(401);
    }
    assert!(log_in(&service, PASSWORD).await.expect(429).headers.contains_key("retry-after"));
    Ran::fed(&mut site.command(&["user", "set", "noc", "--password"]), "another long phrase").await.expect(0);
    Reply::to(own()).await.expect(401);
    assert!(!service.log().contains("a wrong guess"));
}

#[tokio::test]
async fn size_rate_and_slowness_are_bounded() {
    let site =
        TestSite::unpinned("name,host,platform\n", "[service]\nrequests_per_second = 0.5\nclient_timeout = '2s'\n");
    let (token, service) = (site.token("operator").await, site.serve().await);
    let large = service.post("/api/v1/cases", &token, json!({"question": "x".repeat(2 << 20)})).await.expect(413);
    assert_eq!(large.headers["content-type"], "application/problem+json");
    let deep = service.request(Method::POST, "/api/v1/cases", &token).header("content-type", "application/json");
    assert_eq!(Reply::to(deep.body("[".repeat(100_000))).await.expect(400).json()["status"], 400);

    let slow_body =
        format!("POST /api/v1/cases HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: 9\r\n\r\n{{");
    for (sent, expected) in [("GET /healthz HTTP/1.1\r\nHo", ""), (&slow_body, "HTTP/1.1 408")] {
        let (mut stream, mut answer) =
            (TcpStream::connect(&service.url["http://".len()..]).await.unwrap(), String::new());
        stream.write_all(sent.as_bytes()).await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(expected), "{answer}");
    }
    let statuses = futures::future::join_all((0..40).map(|_| service.get("/api/v1/cases", &token))).await;
    assert!(statuses.iter().any(|reply| reply.status == 429));
    service.get("/healthz", "").await.expect(200);
}

#[tokio::test]
async fn the_command_line_works_over_tls_with_a_generated_certificate() {
    let r1 = crate::support::ios("r1").await;
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], "[service]\ntls = true\n").await;
    let (token, service) = (site.token("operator").await, site.serve().await);
    assert!(service.url.starts_with("https://"));
    let remote = async |certificate: &str, arguments: &[&str]| {
        let mut command = linesman(arguments);
        command.env("LINESMAN_URL", &service.url).env("LINESMAN_TOKEN", &token);
        Ran::of(command.env("LINESMAN_CA_FILE", site.dir().join(certificate))).await
    };
    site.write("other.crt", rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem());
    assert!(remote("other.crt", &["case", "list"]).await.expect(1).stderr.contains("--ca-file"));
    let own = "keys/service.crt";
    assert_eq!(remote(own, &["device", "list", "--json"]).await.expect(0).column("name"), ["r1"]);
    assert_eq!(remote(own, &["investigate", "Is r1 well?", "--json"]).await.expect(0).column("id"), ["case-1"]);
    remote(own, &["stop"]).await.expect(0);
    assert_eq!(remote(own, &["run", "r1", "show clock", "--json"]).await.expect(1).column("outcome"), ["refused"]);
    assert!(remote(own, &["doctor"]).await.expect(2).stderr.contains("on the box"));
}
