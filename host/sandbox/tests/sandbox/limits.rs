use std::time::Duration;

use linesman_core::Operation;
use linesman_sandbox::{Context, Failure, Fault, Limits, LoadError, Sandbox, Verdict};

use crate::{HOSTILE, hostile, parse};

const BRIEF: Duration = Duration::from_millis(50);

#[tokio::test]
async fn each_limit_is_named_and_the_next_call_gets_a_new_instance() {
    let usual = Limits::default();
    for (misdeed, limits, fault) in [
        ("spin", Limits { running: BRIEF * 4, ..usual }, Fault::Running(BRIEF * 4)),
        ("sleep", Limits { waiting: BRIEF, ..usual }, Fault::Waiting(BRIEF)),
        ("doze", Limits { waiting: BRIEF, ..usual }, Fault::Waiting(BRIEF)),
        ("hog", usual, Fault::Memory(usual.memory)),
        ("huge", usual, Fault::ResultSize(usual.result)),
    ] {
        let plugin = hostile(&format!("parse {misdeed}"), limits).await;
        assert_eq!(parse(&plugin).await, Err(fault), "{misdeed}");
        assert_eq!(plugin.classify("show clock", "", Context::default()).await, Ok(Verdict::Unclear), "{misdeed}");
    }
}

#[tokio::test]
async fn crashes_and_malformed_rows_are_faults() {
    for (misdeed, expected) in [
        ("trap", "it crashed: wasm trap: wasm `unreachable`"),
        ("recurse", "it crashed: wasm trap: call stack exhausted"),
        ("handles", "it crashed: resource table"),
        ("span", "its answer is malformed: bytes 0..6"),
        ("split", "its answer is malformed: bytes 0..1"),
        ("nan", "its answer is malformed: NaN"),
        ("name", "its answer is malformed: \"\\u{1b}[2J\""),
    ] {
        let fault = parse(&hostile(&format!("parse {misdeed}"), Limits::default()).await).await.unwrap_err();
        assert!(fault.to_string().starts_with(expected), "{misdeed}: {fault}");
    }
}

#[tokio::test]
async fn the_limits_cover_every_call() {
    let limits = Limits { running: BRIEF * 4, ..Limits::default() };
    let spinning = Fault::Running(limits.running);
    let (clock, context) = (Operation::new("clock"), Context::default());
    assert_eq!(hostile("configure spin", limits).await.check().await.unwrap_err(), spinning);
    assert_eq!(hostile("describe spin", limits).await.describe().await.unwrap_err(), spinning);
    assert_eq!(hostile("render spin", limits).await.render(&clock, context).await.unwrap_err(), spinning);
    assert_eq!(hostile("classify spin", limits).await.classify("", "", context).await.unwrap_err(), spinning);

    let limits = Limits::default();
    assert_eq!(hostile("describe huge", limits).await.describe().await, Err(Fault::ResultSize(1 << 20)));
    assert!(matches!(hostile("render flood", limits).await.render(&clock, context).await, Err(Fault::Malformed(_))));
    let long = hostile(&format!("render {}", "x".repeat(1025)), limits).await.render(&clock, context).await;
    assert!(long.unwrap_err().to_string().contains("limit of 1024 bytes"));
}

#[tokio::test]
async fn compiling_is_given_up_at_its_limit() {
    let sandbox = Sandbox::new(Vec::new(), Limits { compiling: Duration::ZERO, ..Limits::default() }).unwrap();
    assert_eq!(sandbox.load(HOSTILE.into(), [].into()).await.err(), Some(LoadError::Compiling(Duration::ZERO)));
}

#[tokio::test]
async fn a_plugin_has_no_sockets_files_or_environment() {
    assert!(std::env::vars_os().next().is_some());
    let row = parse(&hostile("parse reach", Limits::default()).await).await.unwrap();
    assert_eq!(
        (row.boolean("socket"), row.integer("folders"), row.integer("variables")),
        (Some(false), Some(0), Some(0))
    );
}

#[tokio::test]
async fn a_plugins_words_become_one_short_line() {
    let plugin = hostile("render escapes", Limits::default()).await;
    let Ok(Err(Failure::Invalid(why))) = plugin.render(&Operation::new("clock"), Context::default()).await else {
        panic!("expected a refusal");
    };
    assert!(why.len() < 1000 && !why.contains(char::is_control), "{why}");
}

#[tokio::test]
async fn instances_stay_warm_and_a_cancelled_call_gives_its_turn_back() {
    let plugin = hostile("classify sleep", Limits { waiting: Duration::from_secs(3600), ..Limits::default() }).await;
    assert_eq!(parse(&plugin).await.unwrap().integer("calls"), Some(2));
    assert_eq!(parse(&plugin).await.unwrap().integer("calls"), Some(3));
    for _ in 0..5 {
        assert!(tokio::time::timeout(BRIEF, plugin.classify("", "", Context::default())).await.is_err());
    }
    assert_eq!(parse(&plugin).await.unwrap().integer("calls"), Some(2));
}

#[tokio::test]
async fn what_is_no_plugin_does_not_load() {
    let sandbox = Sandbox::new(Vec::new(), Limits::default()).unwrap();
    let load = async |code: &[u8]| sandbox.load(code.into(), [].into()).await.err();
    let empty_component = b"\0asm\x0d\x00\x01\x00";
    // A type section with `func()`, and an import section that asks for one named "dial".
    let imports = [&empty_component[..], b"\x07\x05\x01\x40\x00\x01\x00", b"\x0a\x09\x01\x00\x04dial\x01\x00"].concat();
    assert!(matches!(load(b"text").await, Some(LoadError::Invalid(_))));
    assert!(matches!(load(empty_component).await, Some(LoadError::Exports(_))));
    assert!(matches!(load(&imports).await, Some(LoadError::Imports(why)) if why.contains("dial")));
}
