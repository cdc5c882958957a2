//! Who is calling, and which devices, cases and records that lets them see.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use linesman_alerts::{Alert, Source};
use linesman_core::{Device, Inventory, Request};
use linesman_investigate::CaseSummary;
use linesman_site::Site;
use linesman_site::config::Group;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Permission, Role};
use crate::Problem;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// As it appears in records: `unix:noc`, `user:noc`, `token:grafana`, `ldap:ana`, `oidc:ana` or `fleet:…`.
    pub name: String,
    pub role: Role,
    /// With none, the whole site.
    pub groups: Vec<String>,
    /// For someone who signed in through a directory: their DN, or their issuer and subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory_id: Option<String>,
}

impl Caller {
    pub(crate) fn new(name: String, role: Role, groups: Vec<String>) -> Self {
        Self { name, role, groups, directory_id: None }
    }

    /// Whoever runs this process.
    pub fn this_user() -> Self {
        Self::unix(rustix::process::geteuid().as_raw())
    }

    /// Only the site's own user and root can open its socket, and either can edit its files.
    pub(crate) fn unix(uid: u32) -> Self {
        Self::new(format!("unix:{}", user_name(uid)), Role::Admin, Vec::new())
    }

    pub fn request(&self, reason: impl Into<String>) -> Request {
        Request { requester: self.name.clone(), reason: reason.into(), ..Request::default() }
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.role.may(permission)
    }

    pub(crate) fn has_whole_site(&self) -> bool {
        self.groups.is_empty()
    }

    /// To this caller, no other device exists.
    pub(crate) fn inventory(&self, site: &Site) -> Arc<Inventory> {
        match self.has_whole_site() {
            true => site.inventory.clone(),
            false => Arc::new(site.inventory.only(|device| self.has(site, device))),
        }
    }

    /// By the name of a row, or of a node whose every row is the caller's.
    pub(crate) fn sees(&self, site: &Site, name: &str) -> bool {
        let mut rows = site.inventory.rows_of(name).peekable();
        self.has_whole_site()
            || match site.inventory.get(name) {
                Some(row) => self.has(site, row),
                None => rows.peek().is_some() && rows.all(|row| self.has(site, row)),
            }
    }

    /// Whether the case can reach no device that the caller cannot, which is what acting on it needs.
    pub(crate) fn contains(&self, case: &CaseSummary) -> bool {
        self.has_whole_site()
            || (!case.groups.is_empty() && case.groups.iter().all(|group| self.groups.contains(group)))
    }

    /// Whether the case has asked only the caller's devices, which is what reading its report needs.
    pub(crate) fn sees_case(&self, site: &Site, case: &CaseSummary) -> bool {
        let is_theirs =
            |node: &String| self.sees(site, node) && site.inventory.rows_of(node).all(|row| self.has(site, row));
        self.contains(case) || (!case.scope.is_empty() && case.scope.iter().all(is_theirs))
    }

    /// An assertion's alert is filed under one device, and its name and summary may speak of any.
    pub(crate) fn sees_alert(&self, site: &Site, alert: &Alert) -> bool {
        let is_theirs = || alert.device.as_ref().is_some_and(|node| self.sees(site, node));
        self.has_whole_site() || (alert.source != Source::Assertion && is_theirs())
    }

    fn has(&self, site: &Site, device: &Device) -> bool {
        let device = site.inventory.login_of(device);
        Group::any_holds(&site.config.groups, &self.groups, device)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::unauthorized("the caller is not known"))
    }
}

/// A user from a directory service keeps its number: the directory may be behind the very outage at hand.
fn user_name(uid: u32) -> String {
    let (uid, users) = (uid.to_string(), std::fs::read_to_string("/etc/passwd").unwrap_or_default());
    let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(&uid));
    entry.and_then(|entry| entry.split(':').next()).map_or(uid, str::to_owned)
}
