//! Calls a plugin's code, compiling it when it is first needed, and sets aside a plugin that keeps failing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use linesman_core::{Digest, Operation};
use linesman_sandbox::{Context, Fault, LoadError, Parsed, Plugin, Sandbox, Verdict};
use tokio::sync::{OnceCell, watch};

use crate::{CallError, Grant, Registry};

/// This many faults within the window set an installed plugin aside.
const MAX_FAULTS: usize = 3;
const WINDOW: Duration = Duration::from_secs(600);

pub(crate) struct Supervisor {
    name: String,
    sandbox: Sandbox,
    code: Arc<[u8]>,
    data: Arc<[u8]>,
    plugin: OnceCell<Result<Plugin, LoadError>>,
    /// Shipped code has none: one device's oversized replies must not switch a platform off for all the others.
    conduct: Option<Conduct>,
}

struct Conduct {
    registry: Registry,
    digest: Digest,
    faults: Mutex<VecDeque<Instant>>,
    set_aside: watch::Sender<Option<String>>,
}

impl Supervisor {
    pub(crate) fn new(name: &str, sandbox: &Sandbox, (code, data): (Arc<[u8]>, Arc<[u8]>)) -> Self {
        Self { name: name.to_owned(), sandbox: sandbox.clone(), code, data, plugin: OnceCell::new(), conduct: None }
    }

    pub(crate) fn under_grant(self, grant: &Grant, registry: Registry) -> Self {
        let set_aside = watch::Sender::new(grant.set_aside.clone());
        Self { conduct: Some(Conduct { registry, digest: grant.digest, faults: Mutex::default(), set_aside }), ..self }
    }

    pub(crate) async fn render(&self, operation: &Operation, context: Context<'_>) -> Result<Vec<String>, CallError> {
        Ok(self.call(|plugin| plugin.render(operation, context)).await??)
    }

    pub(crate) async fn render_change(
        &self,
        operation: &Operation,
        context: Context<'_>,
    ) -> Result<Vec<String>, CallError> {
        Ok(self.call(|plugin| plugin.render_change(operation, context)).await??)
    }

    pub(crate) async fn parse(
        &self,
        operation: Option<&Operation>,
        command: &str,
        text: &str,
        context: Context<'_>,
    ) -> Result<Parsed, CallError> {
        Ok(self.call(|plugin| plugin.parse(operation, command, text, context)).await??)
    }

    pub(crate) async fn classify(&self, command: &str, text: &str, context: Context<'_>) -> Result<Verdict, CallError> {
        self.call(|plugin| plugin.classify(command, text, context)).await
    }

    pub(crate) async fn plugin(&self) -> Result<&Plugin, CallError> {
        let name = &self.name;
        let loaded = self.plugin.get_or_init(|| self.sandbox.load(Arc::clone(&self.code), Arc::clone(&self.data)));
        loaded.await.as_ref().map_err(|error| CallError::Failed(format!("plugin {name} cannot be loaded: {error}")))
    }

    async fn call<'a, T, F>(&'a self, call: impl FnOnce(&'a Plugin) -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let name = &self.name;
        let answer = async {
            call(self.plugin().await?).await.map_err(|fault| {
                self.conduct.iter().for_each(|conduct| conduct.record(name, &fault));
                CallError::Failed(format!("plugin {name} failed: {fault}"))
            })
        };
        let Some(conduct) = &self.conduct else { return answer.await };
        // Calls that are waiting their turn end too, or each device of a fleet would wait out the same limit.
        tokio::select! {
            biased;
            why = conduct.until_set_aside() => {
                Err(CallError::Failed(format!("plugin {name} is set aside ({why}); install it again, or roll it back")))
            }
            answer = answer => answer,
        }
    }
}

impl Conduct {
    async fn until_set_aside(&self) -> String {
        let mut watching = self.set_aside.subscribe();
        watching.wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    fn record(&self, name: &str, fault: &Fault) {
        let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
        faults.retain(|earlier| earlier.elapsed() < WINDOW);
        faults.push_back(Instant::now());
        let why = format!("it failed {MAX_FAULTS} times, last because {fault}");
        if faults.len() < MAX_FAULTS || self.set_aside.send_replace(Some(why.clone())).is_some() {
            return;
        }
        tracing::warn!("plugin {name} is set aside: {why}");
        if let Err(error) = self.registry.set_aside(self.digest, &why) {
            tracing::warn!("plugin {name} will be tried again after a restart: {error}");
        }
    }
}
