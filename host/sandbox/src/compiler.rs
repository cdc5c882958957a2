//! Compiling in a process of its own, since the compiler cannot be interrupted or given a budget of memory.

use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use wasmtime::Engine;

use crate::limits::MIB;
use crate::{Limits, LoadError};

/// Set for the child alone: its milliseconds and its bytes.
const ORDER: &str = "LINESMAN_COMPILE_WITHIN";
const INVALID: u8 = 3;
const OUT_OF_TIME: u8 = 4;
/// Each thread's stack counts against the limit of memory.
const MOST_THREADS: usize = 8;

/// Whether this program calls [`serve_as_compiler`]. Test programs do not, and compile in their own process.
static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// Call it first in `main`. Gives an exit code if this process was started to compile, and has done so.
pub fn serve_as_compiler() -> Option<ExitCode> {
    CAN_SERVE.store(true, Ordering::Relaxed);
    let order = std::env::var(ORDER).ok()?;
    let (time, memory) = order.split_once(' ')?;
    let (time, memory) = (Duration::from_millis(time.parse().ok()?), memory.parse().ok()?);
    Some(compile_input(time, memory).map_or_else(
        |why| {
            eprint!("{why:#}");
            INVALID.into()
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn compile_input(time: Duration, memory: u64) -> wasmtime::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    for (resource, most) in [(Resource::Data, memory), (Resource::Core, 0)] {
        let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    std::thread::spawn(move || {
        std::thread::sleep(time);
        std::process::exit(OUT_OF_TIME.into());
    });
    let mut code = Vec::new();
    io::stdin().read_to_end(&mut code)?;
    let mut output = io::stdout();
    output.write_all(&crate::engine()?.precompile_component(&code)?)?;
    Ok(output.flush()?)
}

/// Native code, as the cache keeps it.
pub(crate) fn compile(engine: &Engine, code: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadError> {
    if !CAN_SERVE.load(Ordering::Relaxed) {
        return engine.precompile_component(code).map_err(|error| LoadError::Invalid(format!("{error:#}")));
    }
    let (time, memory) = limits.for_compiling(code);
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    // By this name the program can be run even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command
        .env_clear()
        .env(ORDER, format!("{} {memory}", time.as_millis()))
        .env("RAYON_NUM_THREADS", threads.to_string());
    let run =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().and_then(|mut child| {
            // A child that has died takes no more, and its status says why.
            let _ = child.stdin.take().map(|mut input| input.write_all(code));
            child.wait_with_output()
        });
    let output = run.map_err(|error| LoadError::Runtime(format!("its compiler could not be run: {error}")))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.code().and_then(|code| u8::try_from(code).ok()) {
        Some(0) => Ok(output.stdout),
        Some(OUT_OF_TIME) => Err(LoadError::Compiling(time)),
        _ if complaint.contains("alloc") && complaint.contains("memory") => {
            Err(LoadError::CompilerMemory(memory / MIB))
        }
        Some(INVALID) => Err(LoadError::Invalid(complaint.into_owned())),
        _ => Err(LoadError::Invalid(format!("its compiler ended with {}", output.status))),
    }
}
