//! The stored tables as a bench for the playbooks: those of a past moment, or the latest, renewed as they are needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use linesman_core::table::{Condition, kept_operations, schemas_of};
use linesman_core::{Collection, Coverage, Device, Halt, Inventory, Network, Operation, Probing, Request};
use linesman_playbooks::assertions::FORWARDING_TABLES;
use linesman_playbooks::topology::Topology;
use linesman_playbooks::{Bench, Freshness};
use linesman_sources::{Moment, Recalled, Sources, Taken};
use tokio::sync::{OnceCell, Semaphore};

/// Devices read at a time. It leaves most of the site's sessions to cases.
const AT_ONCE: usize = 16;

type Renewal = Arc<OnceCell<Result<Arc<Taken>, Halt>>>;
type Stored = Arc<Result<Recalled, String>>;

pub(crate) struct Shelf {
    sources: Sources,
    network: Arc<dyn Network>,
    inventory: Arc<Inventory>,
    moment: Moment,
    pub topology: Option<Topology>,
    pub renewing: Option<Renewing>,
    renewed: Mutex<HashMap<(String, String), Renewal>>,
    stored: Mutex<HashMap<(String, String), Stored>>,
    turns: Semaphore,
}

/// How devices are read.
pub(crate) struct Renewing {
    pub request: Request,
    /// The only node to read, if the others' latest snapshots are to do.
    pub only: Option<String>,
    /// Whether a node's tables for the forwarding model are wanted together.
    pub follows_flows: bool,
    /// Tables whose timers and counters are asked about, so that no snapshot will do.
    pub as_they_are: Vec<String>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shelf {
    pub async fn open(sources: &Sources, inventory: Arc<Inventory>, moment: Moment) -> Result<Self, Halt> {
        sources.open_snapshots().await?;
        let (renewed, stored, network) = (Mutex::default(), Mutex::default(), sources.network());
        let (sources, turns) = (sources.clone(), Semaphore::new(AT_ONCE));
        Ok(Self { sources, network, inventory, moment, topology: None, renewing: None, renewed, stored, turns })
    }

    /// When the oldest and the newest of the tables that were used were last found to hold.
    pub fn seen(&self) -> Option<[Timestamp; 2]> {
        let times =
            Vec::from_iter(locked(&self.stored).values().filter_map(|it| Some(it.as_ref().as_ref().ok()?.seen_at)));
        Some([*times.iter().min()?, *times.iter().max()?])
    }

    async fn renew(&self, row: &Device, tables: &[&str], live: &[Operation], how: &Renewing) -> Result<Taken, Halt> {
        let _turn = self.turns.acquire().await;
        self.sources.renew(row, tables, live, &Request { probing: Probing::Forbidden, ..how.request.clone() }).await
    }

    async fn read(&self, device: &str, operation: &Operation, conditions: &[Condition]) -> Result<Collection, Halt> {
        let (row, name) = (self.inventory.require(device)?, operation.name.as_str());
        let lacking = |coverage| Collection {
            device: row.name.clone(),
            operation: operation.clone(),
            checks: Vec::new(),
            rows: Vec::new(),
            coverage,
        };
        let platform = self.network.platform(&row.name).await?;
        let is_probe = schemas_of(name).first().is_some_and(|it| it.arguments.contains(&"destination"));
        if is_probe || !platform.operations.iter().any(|it| it == name) {
            return Ok(lacking(Coverage::Unsupported(format!(
                "the platform {} has no operation {name:?}",
                platform.name
            ))));
        }
        let how = self.renewing.as_ref().filter(|it| it.only.as_ref().is_none_or(|node| node == row.node()));
        let live = async |how| {
            let Taken { mut live, failure, .. } = self.renew(row, &[], std::slice::from_ref(operation), how).await?;
            Ok(live.pop().unwrap_or_else(|| lacking(Coverage::Failed(failure.unwrap_or_default()))))
        };
        let mut taken = None;
        if let Some(how) = how {
            if !kept_operations().contains(&name) || how.as_they_are.iter().any(|it| it == name) {
                return live(how).await;
            }
            let tables =
                if how.follows_flows && FORWARDING_TABLES.contains(&name) { &FORWARDING_TABLES[..] } else { &[name] };
            let renewal = locked(&self.renewed).entry((row.name.clone(), tables[0].to_owned())).or_default().clone();
            taken = Some(
                renewal.get_or_init(async || self.renew(row, tables, &[], how).await.map(Arc::new)).await.clone()?,
            );
        }
        let (parts, mut why) = (parts_for(operation), format!("its platform has no parser for {name}"));
        for (part, must_show_ipv6) in
            parts.iter().filter(|(part, _)| taken.as_ref().is_none_or(|taken| taken.has(part)))
        {
            match (&*self.recall(&row.name, part)?, how) {
                // Too large to keep, and a part of it can still be asked for.
                (Ok(table), Some(how))
                    if table.evidence().is_empty() && operation.arguments.contains_key("address") =>
                {
                    return live(how).await;
                }
                (Ok(table), _)
                    if (part.contains("vrf=") || table.may_cover(operation))
                        && (!must_show_ipv6 || table.has_ipv6()) =>
                {
                    return Ok(table.collection(operation, conditions));
                }
                (Ok(_), Some(how))
                    if parts.last().is_some_and(|(last, _)| last == part)
                        && operation.arguments.contains_key("vrf") =>
                {
                    return live(how).await;
                }
                (Ok(_), _) => why = format!("no snapshot holds its {operation}"),
                (Err(missing), _) => why.clone_from(missing),
            }
        }
        Ok(lacking(Coverage::Failed(taken.and_then(|it| it.failure.clone()).unwrap_or(why))))
    }

    fn recall(&self, row: &str, part: &str) -> Result<Stored, Halt> {
        let key = (row.to_owned(), part.to_owned());
        if let Some(stored) = locked(&self.stored).get(&key) {
            return Ok(stored.clone());
        }
        let stored = Arc::new(self.sources.recall(row, part, &self.moment)?);
        locked(&self.stored).insert(key, stored.clone());
        Ok(stored)
    }
}

/// The parts of a snapshot that may hold an operation's rows, the narrowest first. The flag marks one that covers
/// the IPv6 that is asked for only if it has some.
fn parts_for(operation: &Operation) -> Vec<(String, bool)> {
    let argument = |name: &str| operation.arguments.get(name).map(ToString::to_string);
    let is_ipv6 = argument("family").is_some_and(|it| it == "ipv6")
        || ["address", "prefix"].into_iter().filter_map(argument).any(|it| it.contains(':'));
    let whole = Operation::new(&operation.name);
    let is_by_family = is_ipv6 && linesman_sources::BY_FAMILY.contains(&operation.name.as_str());
    let wholes = Vec::from_iter(is_by_family.then(|| whole.clone().with("family", "ipv6")).into_iter().chain([whole]));
    let of_vrf = wholes.iter().filter_map(|whole| Some(whole.clone().with("vrf", argument("vrf")?)));
    of_vrf
        .chain(wholes.clone())
        .map(|part| (part.to_string(), is_by_family && !part.arguments.contains_key("family")))
        .collect()
}

#[async_trait]
impl Bench for Shelf {
    fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    fn topology(&self) -> Option<&Topology> {
        self.topology.as_ref()
    }

    async fn has_rows(&self, device: &str, operation: &str) -> bool {
        let is_at_hand = || self.renewing.is_some() || kept_operations().contains(&operation);
        let is_probe = || schemas_of(operation).first().is_some_and(|it| it.arguments.contains(&"destination"));
        self.network.platform(device).await.is_ok_and(|it| it.parsed_operations.iter().any(|name| name == operation))
            && is_at_hand()
            && !is_probe()
    }

    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        _: &str,
        _: Freshness,
    ) -> Result<Arc<Collection>, Halt> {
        self.read(device, operation, &[]).await.map(Arc::new)
    }

    async fn collect_where(
        &self,
        device: &str,
        operation: &Operation,
        conditions: &[Condition],
    ) -> Result<Arc<Collection>, Halt> {
        self.read(device, operation, conditions).await.map(Arc::new)
    }

    async fn pause(&self, duration: Duration) {
        if self.renewing.is_some() {
            tokio::time::sleep(duration).await;
        }
    }
}
