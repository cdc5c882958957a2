//! The components and profiles that are part of the binary. They come granted.

use std::sync::{Arc, LazyLock};

// One copy serves every platform.
pub(crate) static CLASSIFIER: LazyLock<Arc<[u8]>> =
    LazyLock::new(|| include_bytes!("../../../plugins/dist/classifier.wasm")[..].into());
pub(crate) static PROFILE_ENGINE: LazyLock<Arc<[u8]>> =
    LazyLock::new(|| include_bytes!("../../../plugins/dist/profile-engine.wasm")[..].into());
pub(crate) const TEMPLATE_ENGINE: &[u8] = include_bytes!("../../../plugins/dist/template-engine.wasm");
pub(crate) const TEXTFSM: &[u8] = include_bytes!("../../../plugins/dist/textfsm.wasm");

/// Platform, file name and text.
const FILES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

pub(crate) fn platforms() -> impl Iterator<Item = &'static str> {
    FILES.iter().filter(|(_, name, _)| *name == crate::profile::MAIN_FILE).map(|(platform, ..)| *platform)
}

pub(crate) fn file(platform: &str, name: &str) -> Option<&'static str> {
    FILES.iter().find(|file| (file.0, file.1) == (platform, name)).map(|(.., text)| *text)
}
