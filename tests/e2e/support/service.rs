//! `linesman serve` on a loopback port, and calls to its API.

use std::path::PathBuf;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::servers::eventually;
use super::{Ran, TestSite};

pub struct Service {
    pub url: String,
    pub process: Child,
    pub http: reqwest::Client,
    log: PathBuf,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub fn http() -> reqwest::Client {
    linesman_site::tls::install_cryptography();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// The first line that a process prints.
pub async fn first_line(process: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    line.trim_end().to_owned()
}

pub fn signal(process: &Child, signal: Signal) {
    kill_process(Pid::from_raw(process.id().unwrap() as i32).unwrap(), signal).unwrap();
}

impl TestSite {
    pub async fn serve(&self) -> Service {
        self.serve_with(self.command(&["serve", "--listen", "127.0.0.1:0"])).await
    }

    pub async fn serve_with(&self, mut command: Command) -> Service {
        let log = self.dir().join("service.log");
        let mut process = command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
        let line = first_line(&mut process).await;
        let url =
            line.strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", std::fs::read_to_string(&log).unwrap()));
        Service { url: url.to_owned(), process, http: http(), log }
    }

    /// A token that is named for its role.
    pub async fn token(&self, role: &str) -> String {
        self.run(&["token", "create", role, "--role", role]).await.expect(0).stdout.trim().to_owned()
    }

    pub async fn run_as(&self, token: &str, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments).env("LINESMAN_TOKEN", token)).await
    }
}

impl Service {
    pub fn request(&self, method: Method, path: &str, token: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if token.is_empty() { request } else { request.bearer_auth(token) }
    }

    pub async fn get(&self, path: &str, token: &str) -> Reply {
        Reply::to(self.request(Method::GET, path, token)).await
    }

    pub async fn post(&self, path: &str, token: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path, token).json(&body)).await
    }

    pub async fn items(&self, path: &str, token: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path, token).await.expect(200).json()["items"].take()).unwrap()
    }

    /// The report of a case, once it exists and has ended.
    pub async fn report(&self, id: &str, token: &str) -> Value {
        let path = format!("/api/v1/cases/{id}/report");
        let ended = async || Some(self.get(&path, token).await.json()).filter(|report| report["status"] == "completed");
        eventually("the case ends", ended).await
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    pub async fn terminate(self) {
        signal(&self.process, Signal::TERM);
        Ran::ended(self.process).await.expect(0);
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{}", self.text))
    }
}
