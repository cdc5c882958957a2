//! What the fuzzer feeds, and what must hold besides the absence of a panic. Internal, with no stable API.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use linesman_access::gate::Gate;
use linesman_access::terminal::{Dialect, replay_wire};
use linesman_core::{Description, Policy};
use linesman_platforms::{Profile, Redactor};
use linesman_site::{Config, PlatformIndex, Site, import};
use serde_json::{Value, json};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 12] = [
    ("redaction", redaction),
    ("settings", settings),
    ("terminal", terminal),
    ("gate", gate),
    ("inventory", inventory),
    ("profile", profile),
    ("bundle", bundle),
    ("syslog", syslog),
    ("model", model),
    ("telnet", telnet),
    ("traps", traps),
    ("flows", flows),
];

const BUNDLE: &[u8] = include_bytes!("../inputs/bundle/recorded");

/// Read from their data, since an instrumented compiler would take minutes over the profile engine.
static PLATFORMS: LazyLock<Vec<(Arc<Dialect>, Gate)>> = LazyLock::new(|| {
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../platform-profiles");
    let load = |name: &str| compile(&Profile::read(&shipped.join(name))?);
    ["cisco_ios", "juniper_junos", "frr", "linux"].map(|name| load(name).expect("a shipped profile loads")).into()
});

/// What the host makes of a profile's rules, which a plugin's author chooses freely.
fn compile(profile: &Profile) -> Result<(Arc<Dialect>, Gate), Box<dyn Error>> {
    let data: Value = serde_json::from_slice(&profile.data())?;
    let part = |name| data.get(name).cloned().unwrap_or(json!({}));
    let description: Description = serde_json::from_value(json!({
        "format": 1, "platform": "any", "title": "any", "version": "1.0.0",
        "terminal": part("terminal"), "commands": part("commands"),
    }))?;
    Ok((Arc::new(Dialect::compile(&description.terminal)?), Gate::new(&description, &Policy::default())?))
}

fn terminal(bytes: &[u8]) {
    for ((dialect, _), prompt) in PLATFORMS.iter().zip(["r1#", "noc@r1> "]) {
        let wire = [b"show version\r\n", bytes, b"\r\n", prompt.as_bytes()].concat();
        let reply =
            replay_wire(dialect, prompt, "show version", &wire, bytes.len() as u64).expect("it knows the prompt");
        assert!(!reply.text.contains(['\x1b', '\r', '\0']), "{:?}", reply.text);
    }
}

fn gate(bytes: &[u8]) {
    let request = String::from_utf8_lossy(bytes);
    for (_, gate) in PLATFORMS.iter() {
        let Ok(command) = gate.authorize(request.trim_end_matches('\n')) else { continue };
        let line = command.line();
        assert!(line.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b";`<>".contains(&byte)), "{line:?}");
        assert_eq!(
            gate.authorize(line).as_ref().map(|again| again.line()).ok(),
            Some(line),
            "what is sent passes as it is"
        );
    }
}

fn in_folder(files: &[(&str, &[u8])], read: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).expect("room for a small file");
    }
    read(folder.path());
}

fn inventory(bytes: &[u8]) {
    const NAMES: [&str; 2] = ["cisco_ios", "frr"];
    let files = [
        ("site.toml", &b""[..]),
        ("inventory.csv", bytes),
        ("hosts", bytes),
        ("hosts.yaml", bytes),
        ("router.db", bytes),
    ];
    in_folder(&files, |folder| {
        drop(Site::load(folder, &NAMES));
        for (name, _) in &files[2..] {
            drop(import::read(&folder.join(name), &import::Options::default(), &PlatformIndex::new(&NAMES)));
        }
    });
}

fn settings(bytes: &[u8]) {
    in_folder(&[("site.toml", bytes)], |folder| drop(Config::load(folder)));
}

fn profile(bytes: &[u8]) {
    in_folder(&[("profile.toml", bytes)], |folder| {
        if let Ok(Ok((_, gate))) = Profile::read(folder).as_ref().map(compile) {
            gate.families().iter().take(20).for_each(|family| drop(gate.authorize(family)));
        }
    });
}

fn redaction(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let redacted = Redactor::default().redact(&text);
    let is_object = |text: &str| serde_json::from_str(text).is_ok_and(|json: Value| json.is_object());
    assert!(is_object(&redacted) || !is_object(&text), "JSON stays JSON: {redacted}");
}

fn bundle(bytes: &[u8]) {
    let verified = linesman_store::bundle::verify(&mut &bytes[..], None, &[]);
    assert_eq!(verified.is_ok(), bytes == BUNDLE, "only the bundle that was signed verifies");
}

fn syslog(bytes: &[u8]) {
    let received_at = jiff::Timestamp::constant(1_800_000_000, 0);
    linesman_sources::syslog_message(&String::from_utf8_lossy(bytes), received_at);
}

fn telnet(bytes: &[u8]) {
    let read = |size: usize| {
        let (mut protocol, mut text) = (linesman_access::telnet::Protocol::new(PLATFORMS[0].0.rules()), Vec::new());
        (Vec::from_iter(bytes.chunks(size).flat_map(|part| protocol.read(part, &mut text))), text)
    };
    let (answers, text) = read(usize::MAX);
    assert_eq!(read(1), (answers.clone(), text), "it does not matter how the bytes are split");
    assert!(answers.first().is_none_or(|first| *first == 255), "only commands are sent");
}

fn traps(bytes: &[u8]) {
    linesman_sources::trap_message(bytes).as_deref().map(linesman_sources::TrapEvent::of);
}

/// Several datagrams, since a template changes how the next is read.
fn flows(bytes: &[u8]) {
    let mut rest = bytes;
    linesman_sources::flow_records_in(std::iter::from_fn(|| {
        let (length, after) = rest.split_first_chunk()?;
        let datagram;
        (datagram, rest) = after.split_at(after.len().min(u16::from_be_bytes(*length).into()));
        Some(datagram)
    }));
}

fn model(bytes: &[u8]) {
    for call in linesman_model::calls_in(&String::from_utf8_lossy(bytes)) {
        drop(call.parsed_arguments());
    }
}

#[test]
fn every_kept_input_passes() {
    for (name, target) in TARGETS {
        let inputs = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs").join(name)).unwrap();
        assert!(inputs.map(|input| target(&std::fs::read(input.unwrap().path()).unwrap())).count() > 0, "{name}");
    }
}
