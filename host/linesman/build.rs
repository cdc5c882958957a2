//! Lays out a release so that little of it has to be in memory. See "The binary's layout" in docs/reference/performance.md.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

const USED: &str = "used-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={USED}");
    if setting("PROFILE") != "release" {
        return Ok(());
    }
    let out = Path::new(&setting("OUT_DIR")).to_owned();
    let names = fs::read_to_string(USED)?;
    let names = names.lines().filter(|line| !line.starts_with('#'));
    let sections: String = names.map(|name| format!(".text._ZN{name}*\n")).collect();
    // The standard library's functions, and those marked as cold, have section names of other forms.
    let script =
        format!("SECTIONS {{ .text.used : {{ *(.text._R* .text.unlikely.*\n{sections}) }} }} INSERT BEFORE .text;");
    fs::write(out.join("layout.ld"), script)?;
    fs::write(out.join("probe.rs"), "fn main() {}")?;
    // The second shrinks the table of relocations, which every start reads whole, from 3 MB to almost nothing.
    for argument in [format!("-T{}", out.join("layout.ld").display()), "-Wl,-z,pack-relative-relocs".to_owned()] {
        if works_with(&argument, &out) {
            println!("cargo::rustc-link-arg-bins={argument}");
        } else {
            println!(
                "cargo::warning=linking without {argument}, so the binary will take a few more megabytes of memory"
            );
        }
    }
    Ok(())
}

/// Not every linker and C library knows every argument, and the binary works as well without.
fn works_with(argument: &str, out: &Path) -> bool {
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.current_dir(out).args(["probe.rs", "--target", &setting("TARGET"), &format!("-Clink-arg={argument}")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    succeeds(&mut rustc) && succeeds(&mut Command::new(out.join("probe")))
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
