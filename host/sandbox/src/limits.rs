//! What a plugin may use, and how a call fails.

use std::time::Duration;

pub(crate) const MIB: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// For each 4 MiB of code or part of it. It counts by the clock, so it leaves room for a small and busy host.
    pub compiling: Duration,
    /// Bytes that the compiler may take for the first 4 MiB of code. Each further 4 MiB adds a quarter.
    pub compiler_memory: usize,
    /// For one call. It counts the processor's time, so a busy host does not fail a sound plugin.
    pub running: Duration,
    /// For what is left of a call once the plugin has first slept or waited, which a sound one never does.
    pub waiting: Duration,
    /// Bytes of memory for one instance: room for an interpreter, or for the rows of a reply of several megabytes.
    pub memory: usize,
    /// Bytes that one call may hand to the host.
    pub result: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            compiling: Duration::from_secs(120),
            compiler_memory: 768 * MIB,
            running: Duration::from_secs(5),
            waiting: Duration::from_secs(1),
            memory: 256 * MIB,
            result: 64 * MIB,
        }
    }
}

impl Limits {
    pub(crate) fn for_compiling(&self, code: &[u8]) -> (Duration, usize) {
        let parts = 1 + code.len() / (4 * MIB);
        // Memory is given back between functions, so a large plugin needs much less for each part than for its first.
        (self.compiling.saturating_mul(parts as u32), self.compiler_memory + (parts - 1) * self.compiler_memory / 4)
    }
}

/// Why a call gave no answer. The instance that it ran on is discarded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it ran past the time limit of {0:?}")]
    Running(Duration),
    #[error("it slept or waited past the time limit of {0:?}")]
    Waiting(Duration),
    #[error("it went over the memory limit of {} MiB", .0 / MIB)]
    Memory(usize),
    #[error("its answer is over the size limit of {} MiB", .0 / MIB)]
    ResultSize(usize),
    #[error("it crashed: {0}")]
    Trap(String),
    #[error("its answer is malformed: {0}")]
    Malformed(String),
    #[error("it refused its own data: {0}")]
    Data(crate::Problem),
    #[error("it does not export the {0} interface")]
    Missing(&'static str),
}
