//! Loads and calls plugin components. This is the only crate that names a wasmtime type.
//!
//! Internal to Linesman, with no stable API.

mod cache;
mod clock;
mod compiler;
mod contract;
mod instance;
mod limits;
mod plugin;
mod warm;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use linesman_core::Digest;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine};

pub use compiler::serve_as_compiler;
pub use contract::{Context, Failure, Parsed, Problem, Verdict};
pub use limits::{Fault, Limits};
pub use plugin::{Interfaces, Plugin};

use cache::Cache;
use clock::Clock;
use instance::{Guest, Linked};

/// Compiles components and hands out plugins. Cheap to clone.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    linker: Linker<Guest>,
    cache: Cache,
    clock: Clock,
    limits: Limits,
    /// Weak, so that the code of a replaced plugin is freed with its last user.
    linked: Mutex<HashMap<Digest, Arc<Mutex<Weak<Linked>>>>>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("the WebAssembly runtime cannot start: {0}")]
    Runtime(String),
    #[error("it is not a valid WebAssembly component: {0}")]
    Invalid(String),
    #[error("compiling it ran past the time limit of {0:?}")]
    Compiling(Duration),
    #[error("compiling it ran out of memory, of which it may take {0} MiB")]
    CompilerMemory(usize),
    #[error("it asks for something that plugins are not given: {0}")]
    Imports(String),
    #[error("it does not implement linesman:plugin@1: {0}")]
    Exports(String),
}

impl Sandbox {
    /// Compiled code is kept in the first of `cache_folders` that only this user can write, if there is one.
    pub fn new(cache_folders: Vec<PathBuf>, limits: Limits) -> Result<Self, LoadError> {
        let runtime = |error: wasmtime::Error| LoadError::Runtime(format!("{error:#}"));
        let engine = engine().map_err(runtime)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(runtime)?;
        let clock = Clock::start(&engine).map_err(|error| LoadError::Runtime(error.to_string()))?;
        let cache = Cache::new(cache_folders);
        Ok(Self(Arc::new(Shared { linker, cache, clock, limits, linked: Mutex::default() })))
    }

    /// Compiles `code` unless that has been done. None of it runs until the plugin is first called.
    pub async fn load(&self, code: Arc<[u8]>, data: Arc<[u8]>) -> Result<Plugin, LoadError> {
        let shared = Arc::clone(&self.0);
        let (limit, _) = shared.limits.for_compiling(&code);
        let linked = tokio::time::timeout(limit, tokio::task::spawn_blocking(move || shared.link(&code)))
            .await
            .map_err(|_| LoadError::Compiling(limit))?
            .map_err(|error| LoadError::Invalid(format!("compiling it failed: {error}")))??;
        Ok(Plugin::new(self.clone(), linked, data))
    }
}

fn engine() -> wasmtime::Result<Engine> {
    Engine::new(Config::new().epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false))
}

impl Shared {
    fn link(&self, code: &[u8]) -> Result<Arc<Linked>, LoadError> {
        let digest = Digest::of(code);
        let slot = Arc::clone(self.linked.lock().unwrap_or_else(PoisonError::into_inner).entry(digest).or_default());
        // Held while compiling, so that platforms which share an engine compile it once.
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(linked) = slot.upgrade() {
            return Ok(linked);
        }
        let component = self.cache.component(self.linker.engine(), digest, code, &self.limits)?;
        let linked = Arc::new(Linked::new(&self.linker, &component)?);
        *slot = Arc::downgrade(&linked);
        Ok(linked)
    }
}
