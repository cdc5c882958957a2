//! A scripted model behind a chat-completions URL on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub enum Says {
    /// Names, and arguments as JSON text.
    Calls(Vec<(String, String)>),
    Text(String),
    /// A call in a reply that reached its token limit.
    CutOff(&'static str, Value),
    Status(u16, Value),
    /// It never answers.
    Nothing,
}

pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Says {
    Says::Calls(calls.map(|(name, arguments)| (name.to_owned(), arguments.to_string())).to_vec())
}

pub fn call(name: &str, arguments: Value) -> Says {
    calls([(name, arguments)])
}

/// A request as the server got it.
#[derive(Clone)]
pub struct Asked {
    /// Counted from zero.
    pub step: usize,
    pub body: Value,
}

impl Asked {
    pub fn contents(&self) -> Vec<&str> {
        self.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|message| message["content"].as_str().unwrap_or(""))
            .collect()
    }

    pub fn text(&self) -> String {
        self.contents().join("\n")
    }

    pub fn last(&self) -> &str {
        self.contents().pop().unwrap()
    }

    pub fn starts_a_pass(&self) -> bool {
        self.contents().len() == 2
    }

    /// The id of the latest check that the conversation shows.
    pub fn evidence(&self) -> String {
        self.text().rsplit_once("evidence: ").unwrap().1.lines().next().unwrap().to_owned()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }
}

pub struct Scripted {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    _server: AbortOnDropHandle<()>,
}

impl Scripted {
    pub async fn start(script: impl FnMut(&Asked) -> Says + Send + 'static) -> Self {
        let (asked, script) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(script)));
        let log = asked.clone();
        let answer = move |Json(body): Json<Value>| {
            let mut log = log.lock().unwrap();
            let asked = Asked { step: log.len(), body };
            log.push(asked.clone());
            drop(log);
            respond(script.lock().unwrap()(&asked))
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        // It is llama.cpp, and under /gateway a server that says nothing of itself.
        let chat = Router::new().route("/v1/chat/completions", post(answer));
        let properties = axum::routing::get(async || Json(json!({"default_generation_settings": {}})));
        let router = chat.clone().nest("/gateway", chat).route("/props", properties);
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, asked, _server: AbortOnDropHandle::new(server) }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    /// The keys of a section of site.toml. More may follow.
    pub fn keys(&self) -> String {
        format!("provider = 'openai-compatible'\nurl = '{}'\nname = 'scripted'\nretries = 1\n", self.url)
    }

    pub fn section(&self) -> String {
        format!("[model]\n{}", self.keys())
    }
}

async fn respond(says: Says) -> Response {
    let with_calls = |calls: Vec<(String, String)>| {
        let call = |(n, (name, arguments))| json!({"id": format!("c{n}"), "type": "function", "function": {"name": name, "arguments": arguments}});
        json!({"role": "assistant", "content": null, "tool_calls": calls.into_iter().enumerate().map(call).collect::<Vec<_>>()})
    };
    let (message, finish_reason) = match says {
        Says::Calls(calls) => (with_calls(calls), "tool_calls"),
        Says::CutOff(name, arguments) => (with_calls(vec![(name.into(), arguments.to_string())]), "length"),
        Says::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Says::Status(code, body) => {
            return (StatusCode::from_u16(code).unwrap(), [(header::RETRY_AFTER, "0")], Json(body)).into_response();
        }
        Says::Nothing => std::future::pending().await,
    };
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    Json(json!({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}], "usage": usage}))
        .into_response()
}
