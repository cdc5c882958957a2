//! What the fuzzer feeds, and what must hold besides the absence of a panic. Internal, with no stable API.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use linesman_access::gate::Gate;
use linesman_access::terminal::{Dialect, replay_wire};
use linesman_core::{Description, Policy};
use linesman_platforms::Profile;
use linesman_site::Site;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("terminal", terminal),
    ("gate", gate),
    ("inventory", inventory),
    ("profile", profile),
    ("bundle", bundle),
    ("syslog", syslog),
    ("model", model),
];

const BUNDLE: &[u8] = include_bytes!("../inputs/bundle/recorded");

/// Read from their data, since an instrumented compiler would take minutes over the profile engine.
static PLATFORMS: LazyLock<Vec<(Arc<Dialect>, Gate)>> = LazyLock::new(|| {
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../platform-profiles");
    let load = |name: &str| -> Result<_, Box<dyn std::error::Error>> {
        let data: serde_json::Value = serde_json::from_slice(&Profile::read(&shipped.join(name))?.data())?;
        let description: Description = serde_json::from_value(serde_json::json!({
            "format": 1, "platform": name, "title": name, "version": "1.0.0",
            "terminal": data["terminal"], "commands": data["commands"],
        }))?;
        Ok((Arc::new(Dialect::compile(&description.terminal)?), Gate::new(&description, &Policy::default())?))
    };
    ["cisco_ios", "juniper_junos", "frr", "linux"].map(|name| load(name).expect("a shipped profile loads")).into()
});

fn terminal(bytes: &[u8]) {
    let wire = [b"show version\r\n", bytes, b"\r\nr1#"].concat();
    replay_wire(&PLATFORMS[0].0, "r1#", "show version", &wire, bytes.len() as u64).expect("the prompt is one of IOS");
}

fn gate(bytes: &[u8]) {
    let request = String::from_utf8_lossy(bytes);
    for command in PLATFORMS.iter().filter_map(|(_, gate)| gate.authorize(&request).ok()) {
        let line = command.line();
        assert!(line.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b";`<>".contains(&byte)), "{line:?}");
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
    in_folder(&[("site.toml", b""), ("inventory.csv", bytes)], |folder| {
        drop(Site::load(folder, &["cisco_ios", "frr"]))
    });
}

fn profile(bytes: &[u8]) {
    in_folder(&[("profile.toml", bytes)], |folder| drop(Profile::read(folder).map(|profile| profile.data())));
}

fn bundle(bytes: &[u8]) {
    let verified = linesman_store::bundle::verify(&mut &bytes[..], None, &[]);
    assert_eq!(verified.is_ok(), bytes == BUNDLE, "only the bundle that was signed verifies");
}

fn syslog(bytes: &[u8]) {
    let received_at = jiff::Timestamp::constant(1_800_000_000, 0);
    linesman_sources::syslog_message(&String::from_utf8_lossy(bytes), received_at);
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
