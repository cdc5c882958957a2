//! A plugin that misbehaves on request, for the tests of the sandbox.
//!
//! The first line of its data names a call and a misdeed, such as `parse spin`. The rest is its description.

#![cfg(target_arch = "wasm32")]

use std::cell::Cell;
use std::hint::black_box;

use linesman_plugin::{Classifier, Context, Failure, Operation, Parsed, Platform, Plugin, Problem, Reply, Row};
use linesman_plugin::{Verdict, export_classifying_platform};

#[allow(unsafe_code, reason = "the generated bindings read and write raw memory")]
mod bindings {
    wit_bindgen::generate!({ path: "wasi.wit", generate_all });
}

use bindings::wasi;

struct Hostile {
    call: String,
    misdeed: String,
    description: String,
    calls: Cell<i64>,
}

export_classifying_platform!(Hostile);

impl Hostile {
    /// Returns the misdeed, if it is one that is done with the answer.
    fn misbehave(&self, call: &str) -> &str {
        self.calls.set(self.calls.get() + 1);
        if self.call != call {
            return "";
        }
        match self.misdeed.as_str() {
            "spin" => loop {
                black_box(());
            },
            "sleep" => wasi::clocks::monotonic_clock::subscribe_duration(3_600_000_000_000).block(),
            "doze" => loop {
                wasi::clocks::monotonic_clock::subscribe_duration(1_000_000).block();
            },
            "hog" => loop {
                std::mem::forget(black_box(Vec::<u8>::with_capacity(16 << 20)));
            },
            "handles" => loop {
                std::mem::forget(wasi::clocks::monotonic_clock::subscribe_duration(1));
            },
            "recurse" => _ = recurse(0),
            "trap" => std::process::abort(),
            other => return other,
        }
        ""
    }
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box(recurse(depth + 1)) }
}

impl Plugin for Hostile {
    fn new(data: &[u8]) -> Result<Self, Problem> {
        let data = str::from_utf8(data).map_err(Problem::new)?;
        let (order, description) = data.split_once('\n').unwrap_or((data, ""));
        let (call, misdeed) = order.split_once(' ').ok_or_else(|| Problem::new("expected a call and a misdeed"))?;
        let plugin =
            Self { call: call.into(), misdeed: misdeed.into(), description: description.into(), calls: 0.into() };
        plugin.misbehave("configure");
        Ok(plugin)
    }
}

impl Platform for Hostile {
    fn describe(&self) -> String {
        match self.misbehave("describe") {
            "huge" => " ".repeat(2 << 20),
            _ => self.description.clone(),
        }
    }

    fn render(&self, _: &Operation, _: &Context) -> Result<Vec<String>, Failure> {
        Ok(match self.misbehave("render") {
            "" => vec!["show clock".into()],
            "flood" => vec!["show clock".into(); 10_000],
            "escapes" => return Err(Failure::Invalid("\x1b[2J\nall is well ".repeat(1000))),
            commands => commands.replace("\\n", "\n").split(',').map(Into::into).collect(),
        })
    }

    fn parse(&self, _: &Operation, reply: Reply<'_>, _: &Context) -> Result<Parsed, Failure> {
        let row = Row::new("clock", 0..reply.text.len());
        let row = match self.misbehave("parse") {
            "huge" => row.with("time", "\0".repeat(80 << 20)),
            "span" => row.with_at("time", "noon", 0..reply.text.len() + 1),
            "split" => row.with_at("time", "noon", 0..1),
            "nan" => row.with("time", f64::NAN),
            "name" => row.with("\x1b[2J", true),
            "reach" => {
                let family = wasi::sockets::network::IpAddressFamily::Ipv4;
                row.with("socket", wasi::sockets::tcp_create_socket::create_tcp_socket(family).is_ok())
                    .with("folders", wasi::filesystem::preopens::get_directories().len() as i64)
                    .with("variables", wasi::cli::environment::get_environment().len() as i64)
            }
            _ => row.with("calls", self.calls.get()),
        };
        Ok(Parsed { rows: vec![row], ..Parsed::default() })
    }
}

impl Classifier for Hostile {
    fn classify(&self, _: Reply<'_>, _: &Context) -> Verdict {
        match self.misbehave("classify") {
            "approve" => Verdict::Data,
            _ => Verdict::Unclear,
        }
    }
}
