//! One program for every target, since each would take long to link. `FUZZ_TARGET` chooses.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<linesman_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    linesman_fuzz::TARGETS.iter().find(|(its, _)| *its == name).expect("FUZZ_TARGET names a folder of inputs/").1
});

// The first call loads the profiles, which is too slow to count against an input's time.
libfuzzer_sys::fuzz_target!(init: TARGET(b""), |bytes: &[u8]| TARGET(bytes));
