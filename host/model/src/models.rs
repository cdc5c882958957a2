//! The site's models, by role.

use std::collections::HashMap;
use std::sync::Arc;

use linesman_site::Config;
use linesman_site::config::ModelEndpoint;

use crate::queue::Queue;
use crate::{ChatReply, ChatRequest, Model, ModelError, Priority, Role};

/// Make one for the process: clones share the queues.
#[derive(Debug, Clone, Default)]
pub struct Models {
    all: Vec<Arc<Model>>,
    roles: HashMap<Role, Vec<Arc<Model>>>,
}

impl Models {
    /// Reads no key and no certificate yet, so that a broken model stops nothing but its own calls.
    pub fn new(config: &Config) -> Self {
        let mut queues = HashMap::new();
        let mut all = Vec::new();
        for (id, endpoint) in config.all_models() {
            let origin = endpoint.url.origin();
            let queue = queues.entry(origin).or_insert_with(|| Queue::new(parallel_calls(config, endpoint)));
            all.push(Arc::new(Model::new(id, endpoint, &config.model_policy, queue.clone())));
        }
        let named = |id: &str| all.iter().find(|model| model.id() == id).cloned();
        let roles = Role::ALL.map(|role| (role, config.models_for(role).into_iter().filter_map(named).collect()));
        Self { roles: roles.into(), all }
    }

    pub fn all(&self) -> &[Arc<Model>] {
        &self.all
    }

    /// The one that site.toml calls `id`, for every role. It keeps its queue.
    pub fn only(&self, id: &str) -> Result<Self, String> {
        let ids = || self.all.iter().map(|model| model.id());
        let unknown = || format!("site.toml has no model {id:?}{}", linesman_core::text::did_you_mean(id, ids()));
        let chosen = vec![self.all.iter().find(|model| model.id() == id).ok_or_else(unknown)?.clone()];
        Ok(Self { roles: Role::ALL.map(|role| (role, chosen.clone())).into(), all: chosen })
    }

    /// The first choice, then the fallbacks. Empty when the role has no model.
    pub fn for_role(&self, role: Role) -> &[Arc<Model>] {
        self.roles.get(&role).map_or(&[], Vec::as_slice)
    }

    /// Asks each of the role's models in turn, for a request that any of them can take. The errors are those of
    /// the models tried before the one that replied, or of them all.
    pub async fn chat(
        &self,
        role: Role,
        request: &ChatRequest,
        priority: Priority,
    ) -> (Option<ChatReply>, Vec<ModelError>) {
        let mut errors = Vec::new();
        for model in self.for_role(role) {
            match model.chat(request, priority).await {
                Ok(reply) => return (Some(reply), errors),
                Err(error) => errors.push(error),
            }
        }
        (None, errors)
    }
}

/// Models on one server share its limit: the lowest that any of them sets.
fn parallel_calls(config: &Config, endpoint: &ModelEndpoint) -> usize {
    let on_server = || config.all_models().map(|(_, it)| it).filter(|it| it.url.origin() == endpoint.url.origin());
    let default = if on_server().all(ModelEndpoint::is_remote) { 4 } else { 1 };
    on_server().filter_map(|it| it.parallel).min().unwrap_or(default)
}
