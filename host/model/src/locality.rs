//! Whether a server at a private address runs its model itself, or may be a gateway to a hosted one.

use linesman_site::config::ModelEndpoint;
use serde_json::Value;

use crate::http::Http;
use crate::wire::{openai_url, under};

/// By what only llama.cpp, vLLM and Ollama say of a model that they hold.
pub(crate) async fn runs_its_model(http: &Http, endpoint: &ModelEndpoint) -> bool {
    let at_root = |path| under(&endpoint.url, &["/chat/completions", "/v1"], path);
    let lists = |list: &Value, is_own: &dyn Fn(&Value) -> bool| list.as_array().is_some_and(|it| it.iter().any(is_own));
    let names = [endpoint.name.clone(), format!("{}:latest", endpoint.name)];
    http.page(at_root("/props")).await["default_generation_settings"].is_object()
        || lists(&http.page(openai_url(&endpoint.url, "/models")).await["data"], &|model| {
            model["id"] == endpoint.name && model["owned_by"] == "vllm"
        })
        || lists(&http.page(at_root("/api/tags")).await["models"], &|model| {
            names.iter().any(|name| model["name"] == *name) && model["remote_host"].is_null()
        })
}
