//! What every reader of a site shares: its limits, credentials and pins, and each device's sessions.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use linesman_core::{Device, Halt, PlatformFacts, Way};
use linesman_platforms::{Catalog, Platform, Platforms, Redactor};
use linesman_site::{DeviceSettings, Site};
use linesman_store::Store;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::StopSwitch;
use crate::credentials::Credentials;
use crate::gate::Gate;
use crate::hop::Jumps;
use crate::limits::{Applying, Flow, Limits, Slots};
use crate::lock::locked;
use crate::pins::Pins;
use crate::pool::Pool;
use crate::working_ways::WorkingWays;

pub(crate) struct Shared {
    pub site: Arc<Site>,
    pub store: Store,
    pub platforms: Arc<Platforms>,
    pub limits: Limits,
    pub credentials: Credentials,
    pub pins: Pins,
    pub jumps: Jumps,
    pub stop: StopSwitch,
    /// Every task that may hold a connection or owe a record.
    pub tasks: TaskTracker,
    pub closing: CancellationToken,
    /// Cancelled when the stop switch goes on, and replaced once it is off.
    traffic: Mutex<CancellationToken>,
    targets: Mutex<HashMap<String, Arc<Target>>>,
    rules: Mutex<Vec<Arc<Rules>>>,
    flows: AtomicU64,
}

/// One device, with all that governs reaching it.
pub(crate) struct Target {
    pub device: Device,
    pub ways: Vec<Way>,
    /// Its latest session was on a serial line, or its first will be.
    pub is_slow: AtomicBool,
    pub settings: DeviceSettings,
    pub limits: Applying,
    /// The right to use one of its sessions.
    pub turns: Slots,
    pub pool: Pool,
    pub capture: tokio::sync::OnceCell<Arc<linesman_site::captures::Capture>>,
    pub writing: tokio::sync::Mutex<()>,
    pub working_ways: WorkingWays,
    /// For an implied row, the way of its wrapper that worked last.
    pub working_wrapper: AtomicUsize,
}

/// One version of a platform's plugin, under this site's policy.
pub(crate) struct Rules {
    pub platform: Arc<Platform>,
    pub gate: Gate,
    pub redactor: Redactor,
    pub facts: Arc<PlatformFacts>,
}

impl Target {
    pub fn ways_for(&self, request: &linesman_core::Request) -> &[Way] {
        if request.first_way_only { &self.ways[..1] } else { &self.ways }
    }
}

impl Shared {
    pub fn start(site: Arc<Site>, store: Store, platforms: Arc<Platforms>) -> Arc<Self> {
        let closing = CancellationToken::new();
        let shared = Arc::new(Self {
            limits: Limits::new(site.clone()),
            credentials: Credentials::new(site.clone(), store.clone()),
            pins: Pins::of(&site.dir),
            jumps: Jumps::default(),
            stop: StopSwitch::of(&site.dir),
            tasks: TaskTracker::new(),
            traffic: Mutex::new(closing.child_token()),
            closing,
            targets: Mutex::default(),
            rules: Mutex::default(),
            flows: AtomicU64::new(0),
            site,
            store,
            platforms,
        });
        shared.tasks.spawn(shared.closing.clone().run_until_cancelled_owned(shared.clone().watch_stop_switch()));
        shared
    }

    /// A token that is cancelled when traffic must end, or why none may start.
    pub fn traffic(&self) -> Result<CancellationToken, String> {
        if let Some(note) = self.stop.engaged() {
            return Err(format!("device traffic is halted ({note}); `linesman start` allows it again"));
        }
        if self.closing.is_cancelled() {
            return Err("Linesman is exiting".to_owned());
        }
        let mut traffic = locked(&self.traffic);
        if traffic.is_cancelled() {
            *traffic = self.closing.child_token();
        }
        Ok(traffic.clone())
    }

    pub fn new_flow(&self) -> Flow {
        Flow(self.flows.fetch_add(1, Ordering::Relaxed))
    }

    pub fn target(&self, name: &str) -> Result<Arc<Target>, Halt> {
        let device = self.site.inventory.require(name)?;
        let new = || {
            let settings = self.site.settings_for(device);
            let (limits, turns) = (self.limits.of_device(device, &settings), Slots::new(settings.limits.sessions));
            let ways = device.ways_in();
            Arc::new(Target {
                is_slow: ways[0].is_console().into(),
                ways,
                device: device.clone(),
                settings,
                limits,
                turns,
                pool: Pool::default(),
                capture: Default::default(),
                writing: Default::default(),
                working_ways: Default::default(),
                working_wrapper: Default::default(),
            })
        };
        Ok(locked(&self.targets).entry(device.name.clone()).or_insert_with(new).clone())
    }

    pub async fn rules(&self, catalog: &Catalog, platform: &str) -> Result<Arc<Rules>, Halt> {
        let unusable = |why: &dyn ToString| Halt::Plugin(why.to_string());
        let platform = catalog.load(platform).await.map_err(|error| unusable(&error))?;
        let mut known = locked(&self.rules);
        // Not by digest: the same file in a newer catalog may have other parsers beside it, or a renewed grant.
        if let Some(rules) = known.iter().find(|rules| Arc::ptr_eq(&rules.platform, &platform)) {
            return Ok(rules.clone());
        }
        let policy = &self.site.config.policy;
        let gate = Gate::new(platform.description(), policy).map_err(|error| unusable(&error))?;
        let redactor = platform.redactor(&policy.secrets).map_err(|error| unusable(&error))?;
        let facts = Arc::new(platform.facts(gate.families()));
        let rules = Arc::new(Rules { platform, gate, redactor, facts });
        // A platform that only these rules still hold was in a catalog that no case uses any more.
        known.retain(|rules| Arc::strong_count(&rules.platform) > 1);
        known.push(rules.clone());
        Ok(rules)
    }

    async fn watch_stop_switch(self: Arc<Self>) {
        loop {
            self.stop.until(true).await;
            locked(&self.traffic).cancel();
            self.stop.until(false).await;
        }
    }
}
