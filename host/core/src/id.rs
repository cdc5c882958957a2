//! The numbered ids that people see and type.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {noun}; one looks like {prefix}1042")]
pub struct BadId {
    text: String,
    noun: &'static str,
    prefix: &'static str,
}

macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $noun:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                let lower = text.trim().to_ascii_lowercase();
                lower
                    .strip_prefix($prefix)
                    .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
                    .and_then(|digits| digits.parse().ok())
                    .map(Self)
                    .ok_or_else(|| BadId { text: text.chars().take(40).collect(), noun: $noun, prefix: $prefix })
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadId;

            fn try_from(text: String) -> Result<Self, BadId> {
                text.parse()
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    };
}

numbered_id!(
    /// An alert, counted from one.
    AlertId, "alert-", "an alert id"
);
numbered_id!(
    /// A record's place in the evidence log, counted from one.
    EvidenceId, "ev-", "an evidence id"
);
numbered_id!(
    /// A case, counted from one.
    CaseId, "case-", "a case id"
);
numbered_id!(
    /// A proposed change, counted from one.
    ChangeId, "chg-", "a change id"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_as_people_type_them() {
        assert_eq!(" EV-1042 ".parse(), Ok(EvidenceId(1042)));
        assert_eq!(CaseId(7).to_string(), "case-7");
        for bad in ["ev-", "ev-+1", "case-1", "ev-99999999999999999999"] {
            assert!(bad.parse::<EvidenceId>().unwrap_err().to_string().contains("looks like ev-1042"), "{bad}");
        }
    }
}
