//! Roles, and what each permits.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Viewer,
    Operator,
    Approver,
    Auditor,
    Admin,
    Alerts,
}

/// What a route asks of its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Permission {
    /// Needs no identity.
    Public,
    Read,
    /// Whatever contacts a device or a model, or changes a case.
    Operate,
    /// Planning a change, which reads its device.
    Propose,
    Approve,
    /// Reading unredacted bytes.
    Audit,
    Administer,
    Alert,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Viewer, Self::Operator, Self::Approver, Self::Auditor, Self::Admin, Self::Alerts];

    /// An admin neither approves nor audits: either takes an identity of its own, whose making is on record.
    pub fn permissions(self) -> &'static [Permission] {
        use Permission::*;
        match self {
            Self::Viewer => &[Read],
            Self::Operator => &[Read, Operate, Propose],
            Self::Approver => &[Read, Propose, Approve],
            Self::Auditor => &[Read, Audit],
            Self::Admin => &[Read, Operate, Propose, Administer, Alert],
            Self::Alerts => &[Alert],
        }
    }

    pub fn may(self, permission: Permission) -> bool {
        permission == Permission::Public || self.permissions().contains(&permission)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
            Self::Admin => "admin",
            Self::Alerts => "alerts",
        }
    }
}

impl Permission {
    pub fn roles(self) -> Vec<&'static str> {
        Role::ALL.into_iter().filter(|role| role.may(self)).map(Role::as_str).collect()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|role| role.as_str().eq_ignore_ascii_case(text.trim()));
        named.ok_or_else(|| format!("the roles are {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}
