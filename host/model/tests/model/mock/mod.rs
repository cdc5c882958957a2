//! A model's server on loopback. A request that breaks the service's rules gets its refusal; any other gets the
//! next scripted answer.

pub mod rules;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use linesman_model::{ChatReply, ChatRequest, Model, ModelError, Models, Priority};
use linesman_site::Config;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

pub const KEY: &str = "sk-test-0123456789";

#[derive(Clone)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

pub type Rules = fn(&Request, &State) -> Result<(), Answer>;

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: String,
    ending: Ending,
}

/// What becomes of the connection after the body.
#[derive(Clone, Copy)]
pub enum Ending {
    Clean,
    Broken,
    Never,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string(), ending: Ending::Clean }
    }

    pub fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(status, json!({"error": {"type": code, "code": code, "message": message}}))
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

#[derive(Default)]
pub struct State {
    script: VecDeque<Answer>,
    /// Routes besides the chat.
    pages: HashMap<String, Value>,
    pub requests: Vec<Request>,
    /// The routes that were asked for a sign of life.
    probes: Vec<String>,
    probes_hang: bool,
    /// Each accepted request, with the body that answered it.
    pub accepted: Vec<(Value, Value)>,
}

pub struct Mock {
    pub address: String,
    pub dir: TempDir,
    /// Each answer takes a permit, so a test can hold answers back.
    pub permits: Arc<Semaphore>,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub async fn start(rules: Rules, script: impl IntoIterator<Item = Answer>) -> Self {
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let permits = Arc::new(Semaphore::new(1000));
        let (shared, held) = (state.clone(), permits.clone());
        let router = Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            if method == Method::HEAD {
                shared.lock().unwrap().probes.push(uri.path().into());
                if shared.lock().unwrap().probes_hang {
                    std::future::pending::<()>().await;
                }
                return StatusCode::METHOD_NOT_ALLOWED.into_response();
            }
            let request = Request { uri, headers, body: serde_json::from_str(&body).unwrap_or_default() };
            let answer = shared.lock().unwrap().answer(rules, request);
            held.acquire().await.unwrap().forget();
            respond(answer)
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(axum::serve(listener, router).into_future());
        let dir = TempDir::new().unwrap();
        std::fs::write(dir.path().join("key"), format!("{KEY}\n")).unwrap();
        Self { address, dir, permits, state }
    }

    pub fn page(self, path: &str, body: Value) -> Self {
        self.state.lock().unwrap().pages.insert(path.into(), body);
        self
    }

    /// The keys of a model at `path` on this server.
    pub fn keys(&self, provider: &str, path: &str) -> String {
        format!(
            "provider = '{provider}'\nurl = 'http://{}{path}'\nname = 'm'\napi_key = {{ file = 'key' }}\n",
            self.address
        )
    }

    pub fn models(&self, toml: &str) -> Models {
        Models::new(&Config::parse(toml, self.dir.path()).unwrap())
    }

    pub fn model(&self, provider: &str, path: &str, more: &str) -> Arc<Model> {
        self.models(&format!("[model]\n{}{more}", self.keys(provider, path))).all()[0].clone()
    }

    /// The requests to the chat route, refused ones too.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn probes(&self) -> Vec<String> {
        self.state.lock().unwrap().probes.clone()
    }

    pub fn freeze_probes(&self) {
        self.state.lock().unwrap().probes_hang = true;
    }

    pub fn last_body(&self) -> Value {
        self.requests().pop().unwrap().body
    }

    pub async fn until_requests(&self, count: usize) {
        let arrived = async {
            while self.requests().len() < count {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), arrived).await.unwrap();
    }
}

impl State {
    fn answer(&mut self, rules: Rules, request: Request) -> Answer {
        if let Some(page) = self.pages.get(request.uri.path()) {
            return Answer::ok(page);
        } else if request.body.is_null() {
            return Answer::error(404, "not_found", "no such route");
        }
        self.requests.push(request.clone());
        if let Err(refusal) = rules(&request, self) {
            return refusal;
        }
        let answer = self.script.pop_front().unwrap_or_else(|| Answer::error(418, "test", "the script has ended"));
        self.accepted.push((request.body, serde_json::from_str(&answer.body).unwrap_or_default()));
        answer
    }
}

fn respond(answer: Answer) -> Response {
    let headers: HeaderMap =
        answer.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let start = stream::iter([Ok(answer.body.clone())]);
    let body = match answer.ending {
        Ending::Clean => Body::from(answer.body),
        Ending::Broken => Body::from_stream(start.chain(stream::iter([Err(std::io::Error::other("broken"))]))),
        Ending::Never => Body::from_stream(start.chain(stream::pending())),
    };
    (StatusCode::from_u16(answer.status).unwrap(), headers, body).into_response()
}

pub async fn ask(model: &Model, request: &ChatRequest) -> Result<ChatReply, ModelError> {
    model.chat(request, Priority::Person).await
}
