//! A component with its data, and the calls that it answers.

use std::sync::Arc;

use linesman_core::Operation;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::clock::Ticking;
use crate::contract::{self, wit};
use crate::instance::{Instance, Linked, Meter};
use crate::warm::Warm;
use crate::{Context, Failure, Fault, Parsed, Problem, Sandbox, Verdict};

/// Calls at once, and so instances, for one plugin. With the memory limit, this bounds what a plugin can take.
const MAX_INSTANCES: usize = 2;
const MAX_PROBLEMS: usize = 50;

pub struct Plugin {
    sandbox: Sandbox,
    linked: Arc<Linked>,
    data: Arc<[u8]>,
    warm: Warm<Instance>,
    turns: Semaphore,
}

/// Which of the contract's optional interfaces a component exports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Interfaces {
    pub cli: bool,
    pub rows: bool,
    pub outcomes: bool,
    pub changes: bool,
}

impl Plugin {
    pub(crate) fn new(sandbox: Sandbox, linked: Arc<Linked>, data: Arc<[u8]>) -> Self {
        Self { sandbox, linked, data, warm: Warm::new(), turns: Semaphore::new(MAX_INSTANCES) }
    }

    pub fn interfaces(&self) -> Interfaces {
        self.linked.interfaces()
    }

    /// Frees its instances now, when no call is expected soon.
    pub fn rest(&self) {
        while self.warm.take().is_some() {}
    }

    /// The mistakes that the plugin finds in its own data.
    pub async fn check(&self) -> Result<Vec<Problem>, Fault> {
        let (mut instance, meter, turn) = match self.take().await {
            Err(Fault::Data(problem)) => return Ok(vec![problem]),
            taken => taken?,
        };
        let problems = meter.run(instance.setup.call_check(&mut instance.store)).await?;
        turn.end(instance);
        Ok(problems.into_iter().take(MAX_PROBLEMS).map(Problem::from).collect())
    }

    /// The description document, as JSON.
    pub async fn describe(&self) -> Result<String, Fault> {
        let (mut instance, meter, turn) = self.take().await?;
        let cli = instance.cli.as_ref().ok_or(Fault::Missing("cli"))?;
        let description = contract::document(meter.run(cli.call_describe(&mut instance.store)).await?)?;
        turn.end(instance);
        Ok(description)
    }

    pub async fn render(
        &self,
        operation: &Operation,
        context: Context<'_>,
    ) -> Result<Result<Vec<String>, Failure>, Fault> {
        let (operation, context) = (operation.into(), context.into());
        let (mut instance, meter, turn) = self.take().await?;
        let cli = instance.cli.as_ref().ok_or(Fault::Missing("cli"))?;
        let answer = contract::rendered(meter.run(cli.call_render(&mut instance.store, &operation, &context)).await?)?;
        turn.end(instance);
        Ok(answer)
    }

    /// The declaration of its changes, as JSON.
    pub async fn describe_changes(&self) -> Result<String, Fault> {
        let (mut instance, meter, turn) = self.take().await?;
        let changes = instance.changes.as_ref().ok_or(Fault::Missing("changes"))?;
        let declaration = contract::document(meter.run(changes.call_describe_changes(&mut instance.store)).await?)?;
        turn.end(instance);
        Ok(declaration)
    }

    pub async fn render_change(
        &self,
        operation: &Operation,
        context: Context<'_>,
    ) -> Result<Result<Vec<String>, Failure>, Fault> {
        let (operation, context) = (operation.into(), context.into());
        let (mut instance, meter, turn) = self.take().await?;
        let changes = instance.changes.as_ref().ok_or(Fault::Missing("changes"))?;
        let answer = contract::rendered(
            meter.run(changes.call_render_change(&mut instance.store, &operation, &context)).await?,
        )?;
        turn.end(instance);
        Ok(answer)
    }

    pub async fn parse(
        &self,
        operation: Option<&Operation>,
        command: &str,
        text: &str,
        context: Context<'_>,
    ) -> Result<Result<Parsed, Failure>, Fault> {
        let (mut instance, meter, turn) = self.take().await?;
        let (operation, reply, context) = (operation.map(Into::into), reply(command, text), context.into());
        let rows = instance.rows.as_ref().ok_or(Fault::Missing("rows"))?;
        let answer = match meter.run(rows.call_parse(&mut instance.store, operation.as_ref(), &reply, &context)).await?
        {
            Ok(parsed) => Ok(contract::parsed(parsed, text)?),
            Err(failure) => Err(failure.into()),
        };
        turn.end(instance);
        Ok(answer)
    }

    pub async fn classify(&self, command: &str, text: &str, context: Context<'_>) -> Result<Verdict, Fault> {
        let (mut instance, meter, turn) = self.take().await?;
        let (reply, context) = (reply(command, text), context.into());
        let outcomes = instance.outcomes.as_ref().ok_or(Fault::Missing("outcomes"))?;
        let verdict = meter.run(outcomes.call_classify(&mut instance.store, &reply, &context)).await?;
        turn.end(instance);
        Ok(verdict.into())
    }

    /// The instance comes back only through `Turn::end`, so one that fails or is cancelled is never used again.
    async fn take(&self) -> Result<(Instance, Meter, Turn<'_>), Fault> {
        let permit = self.turns.acquire().await.expect("the semaphore is never closed");
        let turn = Turn { plugin: self, _permit: permit, _ticking: self.sandbox.0.clock.run() };
        let mut instance = match self.warm.take() {
            Some(instance) => instance,
            None => Box::pin(Instance::start(&self.linked, &self.data, self.sandbox.0.limits)).await?,
        };
        let meter = Meter::start(&mut instance.store);
        Ok((instance, meter, turn))
    }
}

struct Turn<'a> {
    plugin: &'a Plugin,
    _permit: SemaphorePermit<'a>,
    _ticking: Ticking,
}

impl Turn<'_> {
    fn end(self, instance: Instance) {
        if instance.is_worth_keeping() {
            self.plugin.warm.keep(instance);
        }
    }
}

fn reply(command: &str, text: &str) -> wit::Reply {
    wit::Reply { command: command.to_owned(), text: text.to_owned() }
}
