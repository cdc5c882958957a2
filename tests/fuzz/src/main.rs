//! One program for every target, since each would take long to link. `FUZZ_TARGET` chooses.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<linesman_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    linesman_fuzz::TARGETS.iter().find(|(its, _)| *its == name).expect("FUZZ_TARGET names a folder of inputs/").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
