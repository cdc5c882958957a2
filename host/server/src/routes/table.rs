//! One route: its handler, who may call it, and what the OpenAPI document says of it.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::guard::Terms;
use crate::{Owner, Permission, Problem};

pub(super) const API: &str = "/api/v1";
const USUAL_BODY_BYTES: usize = 1 << 20;

type Shape = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    pub(super) method: Method,
    pub(super) terms: Terms,
    pub(super) handler: MethodRouter<Arc<Owner>>,
    summary: &'static str,
    queries: Vec<Shape>,
    body: Option<Shape>,
    answer: (&'static str, Option<Shape>),
}

macro_rules! constructors {
    ($($name:ident: $method:ident),*) => {$(
        /// `path` is below /api/v1.
        pub fn $name<H: Handler<T, Arc<Owner>>, T: 'static>(path: &str, permission: Permission, summary: &'static str, handler: H) -> Self {
            Self::new(Method::$method, path, permission, summary, on(MethodFilter::$method, handler))
        }
    )*};
}

impl Route {
    constructors!(get: GET, post: POST, patch: PATCH, delete: DELETE);

    fn new(
        method: Method,
        path: &str,
        permission: Permission,
        summary: &'static str,
        handler: MethodRouter<Arc<Owner>>,
    ) -> Self {
        let (path, body_limit) = (format!("{API}{path}"), USUAL_BODY_BYTES);
        let terms = Terms { path, permission, checks_groups: false, body_limit, holds_secret: false, is_local: false };
        Self { method, terms, handler, summary, queries: Vec::new(), body: None, answer: ("application/json", None) }
    }

    pub fn outside_the_api(mut self) -> Self {
        self.terms.path.drain(..API.len());
        self
    }

    /// Its handler shows a caller who is limited to groups only what is theirs. Any other route refuses such a caller.
    pub fn within_groups(mut self) -> Self {
        self.terms.checks_groups = true;
        self
    }

    pub fn with_a_secret(mut self) -> Self {
        self.terms.holds_secret = true;
        self
    }

    pub fn on_the_socket_only(mut self) -> Self {
        self.terms.is_local = true;
        self
    }

    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.terms.body_limit = bytes;
        self
    }

    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.queries.push(T::json_schema);
        self
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn answers<T: JsonSchema>(self) -> Self {
        Self { answer: ("application/json", Some(SchemaGenerator::subschema_for::<T>)), ..self }
    }

    pub fn pages<T: JsonSchema>(self) -> Self {
        self.query::<super::Paging>().answers::<super::Page<T>>()
    }

    pub fn streams<T: JsonSchema>(self) -> Self {
        Self {
            answer: (crate::lines::MEDIA_TYPE, Some(SchemaGenerator::subschema_for::<crate::lines::Line<T>>)),
            ..self
        }
    }

    pub fn answers_in(self, media_type: &'static str) -> Self {
        Self { answer: (media_type, None), ..self }
    }

    fn operation(&self, generator: &mut SchemaGenerator) -> Value {
        let Terms { path, permission, checks_groups, holds_secret, is_local, .. } = &self.terms;
        let named = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let mut parameters: Vec<Value> = named.map(in_path).collect();
        for query in self.queries.iter().map(|shape| shape(generator)) {
            let fields = query.get("properties").and_then(Value::as_object).into_iter().flatten();
            parameters.extend(fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})));
        }
        if !self.method.is_safe() && !holds_secret {
            parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}));
        }
        let mut content = |media_type: &str, shape: Option<Shape>| json!({media_type: {"schema": shape.map_or(json!({}), |it| it(generator).into())}});
        let name = path.trim_start_matches(API).replace(['{', '}'], "").replace(['/', '-', '.'], "_");
        let mut operation = json!({
            "operationId": format!("{}{name}", self.method.as_str().to_lowercase()),
            "summary": self.summary,
            "parameters": parameters,
            "responses": {
                "200": {"description": "Done", "content": content(self.answer.0, self.answer.1)},
                "default": {"description": "Why not", "content": content("application/problem+json", Some(SchemaGenerator::subschema_for::<Problem>))},
            },
            "security": if *permission == Permission::Public { json!([]) } else { json!([{"token": []}]) },
            "x-roles": permission.roles(),
            "x-within-groups": checks_groups,
            "x-socket-only": is_local,
        });
        if self.body.is_some() {
            operation["requestBody"] = json!({"required": true, "content": content("application/json", self.body)});
        }
        operation
    }
}

pub(super) fn openapi(routes: &[Route]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), Map::new());
    for route in routes {
        paths.entry(&route.terms.path).or_insert(json!({}))[route.method.as_str().to_lowercase()] =
            route.operation(&mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Linesman", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {"schemas": generator.take_definitions(true), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
