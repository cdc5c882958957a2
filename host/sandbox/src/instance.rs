//! One running copy of a component, and the limits around it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::Poll;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::component::{Component, InstancePre, Linker, ResourceTable};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::contract::{changes, cli, message, outcomes, rows, setup};
use crate::limits::MIB;
use crate::{Fault, Interfaces, Limits, LoadError};

/// An instance that grew past this is dropped after its call, since a guest's memory never shrinks.
const WARM_MEMORY: usize = 64 * MIB;
const MAX_HANDLES: usize = 1024;

/// A compiled component whose imports and exports have been checked.
pub(crate) struct Linked {
    pre: InstancePre<Guest>,
    setup: setup::GuestIndices,
    cli: Option<cli::GuestIndices>,
    rows: Option<rows::GuestIndices>,
    outcomes: Option<outcomes::GuestIndices>,
    changes: Option<changes::GuestIndices>,
}

impl Linked {
    pub(crate) fn new(linker: &Linker<Guest>, component: &Component) -> Result<Self, LoadError> {
        let explain = |error: wasmtime::Error| message(&format!("{error:#}"));
        let pre = linker.instantiate_pre(component).map_err(|error| LoadError::Imports(explain(error)))?;
        Ok(Self {
            setup: setup::GuestIndices::new(&pre).map_err(|error| LoadError::Exports(explain(error)))?,
            cli: cli::GuestIndices::new(&pre).ok(),
            rows: rows::GuestIndices::new(&pre).ok(),
            outcomes: outcomes::GuestIndices::new(&pre).ok(),
            changes: changes::GuestIndices::new(&pre).ok(),
            pre,
        })
    }

    pub(crate) fn interfaces(&self) -> Interfaces {
        Interfaces {
            cli: self.cli.is_some(),
            rows: self.rows.is_some(),
            outcomes: self.outcomes.is_some(),
            changes: self.changes.is_some(),
        }
    }
}

pub(crate) struct Instance {
    pub(crate) store: Store<Guest>,
    pub(crate) setup: setup::Guest,
    pub(crate) cli: Option<cli::Guest>,
    pub(crate) rows: Option<rows::Guest>,
    pub(crate) outcomes: Option<outcomes::Guest>,
    pub(crate) changes: Option<changes::Guest>,
}

impl Instance {
    pub(crate) async fn start(linked: &Linked, data: &[u8], limits: Limits) -> Result<Self, Fault> {
        let mut store = Guest::store(linked, limits);
        let meter = Meter::start(&mut store);
        let started = meter.run(async move {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            let setup = linked.setup.load(&mut store, &instance)?;
            let cli = linked.cli.as_ref().map(|found| found.load(&mut store, &instance)).transpose()?;
            let rows = linked.rows.as_ref().map(|found| found.load(&mut store, &instance)).transpose()?;
            let outcomes = linked.outcomes.as_ref().map(|found| found.load(&mut store, &instance)).transpose()?;
            let changes = linked.changes.as_ref().map(|found| found.load(&mut store, &instance)).transpose()?;
            let configured = setup.call_configure(&mut store, data).await?;
            Ok(configured.map(|()| Self { store, setup, cli, rows, outcomes, changes }))
        });
        started.await?.map_err(|problem| Fault::Data(problem.into()))
    }

    pub(crate) fn is_worth_keeping(&self) -> bool {
        self.store.data().memory <= WARM_MEMORY
    }
}

/// Holds one call to the time limits.
pub(crate) struct Meter {
    ticks: Arc<AtomicU32>,
    limits: Limits,
}

impl Meter {
    pub(crate) fn start(store: &mut Store<Guest>) -> Self {
        store.set_epoch_deadline(1);
        let guest = store.data();
        guest.ticks.store(0, Ordering::Relaxed);
        Self { ticks: Arc::clone(&guest.ticks), limits: guest.limits }
    }

    /// A guest gives way either at a tick, when its running time is added up, or to wait, which starts a timer.
    pub(crate) async fn run<T>(self, call: impl Future<Output = wasmtime::Result<T>>) -> Result<T, Fault> {
        let mut call = pin!(call);
        let (mut timer, mut running) = (None, Duration::ZERO);
        poll_fn(|cx| {
            let (ticks, before) = (self.ticks.load(Ordering::Relaxed), processor_time());
            if let Poll::Ready(result) = call.as_mut().poll(cx) {
                return Poll::Ready(result.map_err(|error| self.fault(&error)));
            }
            running += processor_time().saturating_sub(before);
            if running > self.limits.running {
                return Poll::Ready(Err(Fault::Running(self.limits.running)));
            }
            if timer.is_none() && ticks == self.ticks.load(Ordering::Relaxed) {
                timer = Some(Box::pin(tokio::time::sleep(self.limits.waiting)));
            }
            let expired = timer.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(cx));
            expired.map(|()| Err(Fault::Waiting(self.limits.waiting)))
        })
        .await
    }

    fn fault(&self, error: &wasmtime::Error) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        if let Some(trap) = error.downcast_ref::<Trap>() {
            return Fault::Trap(trap.to_string());
        }
        // wasmtime's type for this error is private.
        let cause = error.root_cause().to_string();
        if cause.contains("fuel allocated for hostcalls") {
            return Fault::ResultSize(self.limits.result);
        }
        Fault::Trap(message(&cause))
    }
}

/// This thread's, so that other work on a busy host does not count against a plugin.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The host's side of an instance.
pub(crate) struct Guest {
    wasi: WasiCtx,
    table: ResourceTable,
    limits: Limits,
    /// Bytes in all of its memories and tables together.
    memory: usize,
    ticks: Arc<AtomicU32>,
}

impl Guest {
    fn store(linked: &Linked, limits: Limits) -> Store<Self> {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MIB as u64);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Self { wasi: wasi.build(), table, limits, memory: 0, ticks: Arc::default() };

        let mut store = Store::new(linked.pre.engine(), guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(limits.result);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_callback(move |store| {
            store.data().ticks.fetch_add(1, Ordering::Relaxed);
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.limits.memory {
            return Err(Fault::Memory(self.limits.memory).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        32
    }

    /// Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        4
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
