use std::sync::Arc;
use std::time::Duration;

use linesman_model::ErrorKind;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::completions::said;
use crate::mock::{Answer, KEY, Mock, ask, rules};
use crate::question;

/// Serves the mock over TLS under a new CA, which it saves as `ca.pem`, and returns the port.
async fn behind_tls(mock: &Mock) -> u16 {
    let authority = |name: &str| {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, name);
        let authority = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        std::fs::write(mock.dir.path().join(name), format!("\u{feff}{}", authority.pem().replace('\n', "\r\n")))
            .unwrap();
        authority
    };
    authority("other.pem");
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority("ca.pem")).unwrap();
    #[expect(deprecated, reason = "the builder that picks ring by itself")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config =
        config.with_single_cert(vec![leaf.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let (listener, behind) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), mock.address.clone());
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let Ok(mut outer) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
            let mut inner = TcpStream::connect(&behind).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await });
        }
    });
    port
}

fn over_tls(port: u16, more: &str) -> String {
    format!(
        "[model]\nprovider = 'vllm'\nurl = 'https://127.0.0.1:{port}'\nname = 'm'\napi_key = {{ file = 'key' }}\n{more}"
    )
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_named() {
    let mock = Mock::start(rules::anything, [said("Yes.")]).await;
    let port = behind_tls(&mock).await;
    for setting in ["", "ca_file = 'other.pem'", "ca_file = 'key'", "ca_file = 'gone'"] {
        let error = ask(&mock.models(&over_tls(port, setting)).all()[0], &question()).await.unwrap_err();
        assert!(error.kind == ErrorKind::Misconfigured && error.message.contains("ca_file"), "{error}");
    }
    assert!(mock.requests().is_empty());
    assert!(ask(&mock.models(&over_tls(port, "ca_file = 'ca.pem'")).all()[0], &question()).await.is_ok());
}

#[tokio::test]
async fn a_configured_proxy_gets_its_own_password_and_not_the_key() {
    let mock = Mock::start(rules::anything, [said("Yes.")]).await;
    let port = behind_tls(&mock).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    std::fs::write(mock.dir.path().join("password"), "pw").unwrap();
    let settings = format!(
        "ca_file = 'ca.pem'\nproxy = 'http://{}'\nproxy_username = 'noc'\nproxy_password = {{ file = 'password' }}",
        proxy.local_addr().unwrap()
    );
    let tunnel = tokio::spawn(async move {
        let (mut client, mut head) = (proxy.accept().await.unwrap().0, String::new());
        while !head.ends_with("\r\n\r\n") {
            head.push(client.read_u8().await.unwrap().into());
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        head
    });
    ask(&mock.models(&over_tls(port, &settings)).all()[0], &question()).await.unwrap();
    let head = tokio::time::timeout(Duration::from_secs(60), tunnel).await.unwrap().unwrap();
    assert!(head.starts_with(&format!("CONNECT 127.0.0.1:{port} ")) && head.contains("Basic bm9jOnB3"), "{head}");
    assert!(!head.contains(KEY) && mock.requests()[0].headers.get("proxy-authorization").is_none());
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Mock::start(rules::anything, [said("Yes.")]).await;
    let moved = Answer::new(307, "").header("location", &format!("http://{}/v1/chat/completions", elsewhere.address));
    let mock = Mock::start(rules::anything, [moved]).await;
    let error = ask(&mock.model("vllm", "", ""), &question()).await.unwrap_err();
    assert!(error.message.contains("redirects are never followed") && elsewhere.requests().is_empty(), "{error}");
}

#[tokio::test]
async fn a_refused_key_is_not_echoed_and_is_read_again() {
    let mock = Mock::start(rules::openai_chat, [said("Yes.")]).await;
    let (model, file) = (mock.model("openai-chat", "", ""), mock.dir.path().join("key"));
    std::fs::write(&file, "sk-old-hunter2").unwrap();
    let error = ask(&model, &question()).await.unwrap_err();
    assert!(
        error.message.contains("check api_key") && !format!("{error:?} {model:?}").contains("hunter2"),
        "{error:?}"
    );
    std::fs::write(&file, KEY).unwrap();
    assert!(!format!("{:?} {model:?}", ask(&model, &question()).await.unwrap()).contains(KEY));
}

#[tokio::test]
async fn a_long_wait_is_left_to_the_caller_in_whichever_form_it_comes() {
    let limited = || Answer::error(429, "rate_limit_exceeded", "slow down");
    let date = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
    for answer in [
        limited().header("retry-after-ms", "7200000").header("retry-after", "0"),
        limited().header("retry-after", "7200"),
        limited().header("retry-after", &date),
    ] {
        let mock = Mock::start(rules::anything, [answer]).await;
        let error = ask(&mock.model("vllm", "", ""), &question()).await.unwrap_err();
        let ErrorKind::RateLimited { retry_after: Some(wait) } = error.kind else { panic!("{error:?}") };
        assert!((6600..=7200).contains(&wait.as_secs()), "{wait:?}");
    }
    let mock = Mock::start(rules::anything, [limited().header("retry-after-ms", "300"), said("Yes.")]).await;
    assert!(ask(&mock.model("vllm", "", ""), &question()).await.unwrap().waited >= Duration::from_millis(300));
}

#[tokio::test]
async fn nonsense_is_retried_a_bounded_number_of_times_and_cannot_reach_a_terminal() {
    let nonsense = ["", "<html>", r#"{"choices": [{"mess"#, r#"{"choices": []}"#, "[1]", "null", &"[".repeat(9000)];
    for provider in ["vllm", "openai", "anthropic", "ollama"] {
        let mock = Mock::start(rules::anything, nonsense.map(Answer::ok)).await;
        for body in nonsense {
            let error = ask(&mock.model(provider, "", "retries = 0\nremote = true"), &question()).await.unwrap_err();
            assert_eq!((error.kind, error.raw.as_deref()), (ErrorKind::Unavailable, Some(body)));
        }
    }
    let mock =
        Mock::start(rules::anything, vec![Answer::error(502, "e", "a\n\x1b[2J").header("retry-after", "0"); 9]).await;
    let error = ask(&mock.model("vllm", "", ""), &question()).await.unwrap_err();
    assert!(mock.requests().len() == 4 && !error.message.contains(char::is_control), "{error}");
}

#[tokio::test]
async fn a_huge_reply_ends_the_call() {
    let mock = Mock::start(rules::anything, [said(&"x".repeat(20_000))]).await;
    let error = ask(&mock.model("vllm", "", "max_reply_size = '10 kB'"), &question()).await.unwrap_err();
    assert!(error.message.contains("over max_reply_size"), "{error}");
}
