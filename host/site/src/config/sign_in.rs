//! `[sign_in]`: the directories through which people sign in, and the roles that their groups give.

use std::path::{Path, PathBuf};
use std::time::Duration;

use linesman_core::role::{Permission, Role};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

use super::{Config, Mistake, anchored, channels, unknown_name, values};
use crate::SecretSource;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignIn {
    /// How often the directory is asked again about each person who is signed in.
    #[serde(deserialize_with = "values::duration")]
    pub recheck: Duration,
    /// How long a session outlasts a directory that does not answer.
    #[serde(deserialize_with = "values::duration")]
    pub grace: Duration,
    pub ldap: Option<Ldap>,
    pub oidc: Option<Oidc>,
}

impl Default for SignIn {
    fn default() -> Self {
        Self { recheck: Duration::from_secs(60), grace: Duration::from_secs(3600), ldap: None, oidc: None }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ldap {
    /// Tried in order. Each has its port.
    #[serde(deserialize_with = "servers")]
    pub servers: Vec<Url>,
    pub ca_file: Option<PathBuf>,
    /// The account that looks people up.
    #[serde(deserialize_with = "values::line")]
    pub bind_dn: String,
    pub bind_password: SecretSource,
    #[serde(deserialize_with = "values::line")]
    pub base: String,
    #[serde(default = "account_name", deserialize_with = "values::line")]
    pub name_attribute: String,
    pub roles: Vec<RoleRule>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    #[serde(deserialize_with = "issuer")]
    pub issuer: Url,
    #[serde(deserialize_with = "values::line")]
    pub client_id: String,
    /// Absent for a public client.
    pub client_secret: Option<SecretSource>,
    /// Asked for beside `openid`.
    #[serde(default = "profile", deserialize_with = "values::lines")]
    pub scopes: Vec<String>,
    #[serde(default = "preferred_username", deserialize_with = "values::line")]
    pub name_claim: String,
    #[serde(default = "groups", deserialize_with = "values::line")]
    pub groups_claim: String,
    pub ca_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "channels::proxy")]
    pub proxy: Option<Url>,
    pub roles: Vec<RoleRule>,
}

/// What the members of one of a directory's groups may do.
#[derive(Debug, Clone, PartialEq, Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleRule {
    /// A DN, or a value of the groups claim.
    #[serde(deserialize_with = "values::line")]
    pub members_of: String,
    pub role: Role,
    /// Names of `[[groups]]`. With none, the whole site.
    #[serde(default, deserialize_with = "values::lines")]
    pub groups: Vec<String>,
}

impl RoleRule {
    /// The role of the first rule that fits, over the devices of every fitting rule with that role.
    pub fn rights(rules: &[Self], member_of: &[String]) -> Option<(Role, Vec<String>)> {
        let fitting = rules.iter().filter(|rule| member_of.contains(&rule.members_of));
        let role = fitting.clone().next()?.role;
        let mut alike = fitting.filter(|rule| rule.role == role);
        let groups = std::collections::BTreeSet::from_iter(alike.clone().flat_map(|rule| rule.groups.clone()));
        Some((role, if alike.any(|rule| rule.groups.is_empty()) { Vec::new() } else { Vec::from_iter(groups) }))
    }
}

fn account_name() -> String {
    "sAMAccountName".into()
}

fn preferred_username() -> String {
    "preferred_username".into()
}

fn groups() -> String {
    "groups".into()
}

fn profile() -> Vec<String> {
    vec!["profile".into()]
}

fn servers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Url>, D::Error> {
    let server = |text: &String| {
        let mut url = Url::parse(text).ok().filter(|url| url.has_host() && url.username().is_empty())?;
        let usual_port = match url.scheme() {
            "ldap" => 389,
            "ldaps" => 636,
            _ => return None,
        };
        url.set_port(url.port().or(Some(usual_port))).ok().map(|()| url)
    };
    let all: Option<Vec<Url>> = values::lines::<_, Vec<String>>(deserializer)?.iter().map(server).collect();
    all.filter(|all| !all.is_empty())
        .ok_or_else(|| D::Error::custom(r#"must be URLs such as "ldaps://dc1.example.net""#))
}

fn issuer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let url = Url::parse(&values::line::<_, String>(deserializer)?).ok().filter(Oidc::is_private);
    url.ok_or_else(|| D::Error::custom("must be the provider's issuer URL, which starts with https://"))
}

impl Oidc {
    /// Whether nobody on the way can read what is sent there.
    pub fn is_private(url: &Url) -> bool {
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
    }
}

pub(super) fn settle(config: &mut Config, dir: &Path) -> Result<(), Mistake> {
    let SignIn { ldap, oidc, .. } = &mut config.sign_in;
    let known = Vec::from_iter(config.groups.iter().map(|group| group.name.clone()));
    if let Some(ldap) = ldap {
        ldap.bind_password.anchor(dir);
        ldap.ca_file = ldap.ca_file.as_deref().map(|path| anchored(path, dir));
        if !ldap.name_attribute.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Mistake::new(
                &["sign_in", "ldap", "name_attribute"],
                "must be an attribute's name, such as uid",
            ));
        }
        check_rules("ldap", &ldap.roles, &known)?;
    }
    if let Some(oidc) = oidc {
        oidc.client_secret.iter_mut().for_each(|secret| secret.anchor(dir));
        oidc.ca_file = oidc.ca_file.as_deref().map(|path| anchored(path, dir));
        if config.service.url.is_none() {
            let why = "the provider sends people back to `url` under [service], so set that too";
            return Err(Mistake::new(&["sign_in", "oidc", "issuer"], why));
        }
        check_rules("oidc", &oidc.roles, &known)?;
    }
    Ok(())
}

fn check_rules(directory: &str, rules: &[RoleRule], known: &[String]) -> Result<(), Mistake> {
    if rules.is_empty() {
        return Err(Mistake::new(&["sign_in", directory, "roles"], "with no role, nobody could sign in"));
    }
    for (index, rule) in rules.iter().enumerate() {
        let wrong =
            |key, why: String| Err(Mistake::new(&["sign_in", directory, "roles", &index.to_string(), key], why));
        if !rule.role.may(Permission::Read) {
            return wrong("role", format!("the role {} is for tokens, since it cannot read", rule.role));
        }
        if rule.role == Role::Admin && !rule.groups.is_empty() {
            return wrong("groups", "an admin can make any identity, so it cannot be limited to groups".into());
        }
        if let Some(name) = rule.groups.iter().find(|name| !known.contains(name)) {
            return wrong("groups", unknown_name("group", name, known.iter()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_gives_the_role_and_only_its_like_add_devices() {
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let rule = |name: &str, role, groups| RoleRule { members_of: name.into(), role, groups: words(groups) };
        let rules = [
            rule("east", Role::Operator, "east"),
            rule("west", Role::Operator, "west"),
            rule("noc", Role::Operator, ""),
            rule("staff", Role::Viewer, ""),
        ];
        let rights = |groups| RoleRule::rights(&rules, &words(groups));
        assert_eq!(rights("staff east"), Some((Role::Operator, words("east"))));
        assert_eq!(rights("west east"), Some((Role::Operator, words("east west"))));
        assert_eq!(rights("east noc"), Some((Role::Operator, Vec::new())));
        assert_eq!(rights("guests"), None);
    }
}
