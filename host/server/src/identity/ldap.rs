//! Asking an LDAP directory who someone is, and which groups they are in.

use std::sync::Arc;
use std::time::Duration;

use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry, SearchResult, ldap_escape};
use linesman_core::text::{one_line, root_cause};
use linesman_site::config::Ldap as Settings;
use linesman_site::tls;
use secrecy::ExposeSecret;
use url::Url;

use super::directory::{Person, Refusal, plain_name, secret};

const PATIENCE: Duration = Duration::from_secs(5);
const NO_SUCH_OBJECT: u32 = 32;
const INVALID_CREDENTIALS: u32 = 49;
/// Active Directory's flags of an account, and the one that disables it.
const ACCOUNT_FLAGS: &str = "userAccountControl";
const DISABLED: u32 = 2;
/// Active Directory's rule for membership through other groups. Other servers pass over it.
const IN_CHAIN: &str = "1.2.840.113556.1.4.1941";

impl From<LdapError> for Refusal {
    fn from(error: LdapError) -> Self {
        Self::Unavailable(one_line(&error.to_string()).into_owned())
    }
}

pub(super) async fn log_in(settings: &Settings, name: &str, password: &str) -> Result<Person, Refusal> {
    // A server takes an empty password for an anonymous bind, and lets it succeed.
    if password.is_empty() {
        return Err(Refusal::Unknown("the password is empty".into()));
    }
    let mut ldap = connect(settings).await?;
    let person = find(&mut ldap, settings, name).await?;
    match ldap.with_timeout(PATIENCE).simple_bind(&person.id, password).await?.rc {
        0 => Ok(person),
        code => Err(Refusal::Unknown(format!("the directory refused the password of {} with code {code}", person.id))),
    }
}

pub(super) async fn recheck(settings: &Settings, person: &mut Person) -> Result<(), Refusal> {
    let now = find(&mut connect(settings).await?, settings, &person.name).await?;
    if now.id != person.id {
        return Err(Refusal::Unknown(format!("their name is now that of {}", now.id)));
    }
    *person = now;
    Ok(())
}

/// To the first server that answers, as the account that looks people up.
async fn connect(settings: &Settings) -> Result<Ldap, Refusal> {
    let (password, mut failures) = (secret(&settings.bind_password).await?, Vec::new());
    for url in &settings.servers {
        let bound = async {
            let mut ldap = open(settings, url).await?;
            let bound = ldap.simple_bind(&settings.bind_dn, password.expose_secret()).await;
            Ok::<_, String>((bound.map_err(|error| root_cause(&error))?.rc, ldap))
        };
        match tokio::time::timeout(PATIENCE, bound).await.unwrap_or_else(|_| Err("it does not answer".into())) {
            Ok((0, ldap)) => return Ok(ldap),
            // Each further server would count one more failure against the account.
            Ok((INVALID_CREDENTIALS, _)) => {
                return Err(Refusal::Unavailable(format!("{url} refuses bind_dn and bind_password")));
            }
            Ok((code, _)) => failures.push(format!("{url} answers the bind with code {code}")),
            Err(why) => failures.push(format!("{url}: {why}")),
        }
    }
    Err(Refusal::Unavailable(failures.join("; ")))
}

/// Always under TLS, since passwords follow.
async fn open(settings: &Settings, url: &Url) -> Result<Ldap, String> {
    tls::install_cryptography();
    let mut how = LdapConnSettings::new().set_starttls(url.scheme() == "ldap");
    if let Some(path) = &settings.ca_file {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(tls::certificates(path).map_err(|why| format!("ca_file: {why}"))?);
        let builder = rustls::ClientConfig::builder_with_provider(tls::cryptography());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
        how = how.set_config(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()));
    }
    let (connection, ldap) = LdapConnAsync::from_url_with_settings(how, url).await.map_err(|it| root_cause(&it))?;
    tokio::spawn(connection.drive());
    Ok(ldap)
}

async fn find(ldap: &mut Ldap, settings: &Settings, name: &str) -> Result<Person, Refusal> {
    let attribute = settings.name_attribute.as_str();
    let filter = format!("({attribute}={})", ldap_escape(name));
    let search =
        ldap.with_timeout(PATIENCE).search(&settings.base, Scope::Subtree, &filter, [attribute, ACCOUNT_FLAGS]);
    let entry = match <[_; 1]>::try_from(search.await?.success()?.0) {
        Ok([entry]) => SearchEntry::construct(entry),
        Err(found) => return Err(Refusal::Unknown(format!("{} entries have that {attribute}", found.len()))),
    };
    // Of several names always the same one, or one person could approve their own change.
    let value = |wanted: &str| entry.attrs.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.iter().min();
    if value(ACCOUNT_FLAGS).and_then(|flags| flags.parse::<u32>().ok()).is_some_and(|flags| flags & DISABLED != 0) {
        return Err(Refusal::Unknown(format!("{} is disabled", entry.dn)));
    }
    let unnamed = || Refusal::Unavailable(format!("bind_dn may not read {attribute}"));
    let name = plain_name(value(attribute).ok_or_else(unnamed)?)?;
    let (dn, mut member_of) = (ldap_escape(&entry.dn), Vec::new());
    let filter =
        format!("(|(member={dn})(uniqueMember={dn})(memberUid={})(member:{IN_CHAIN}:={dn}))", ldap_escape(&name));
    for group in settings.roles.iter().map(|rule| &rule.members_of) {
        let SearchResult(found, result) =
            ldap.with_timeout(PATIENCE).search(group, Scope::Base, &filter, ["1.1"]).await?;
        match result.rc {
            NO_SUCH_OBJECT => tracing::warn!("sign_in.ldap: the directory has no group {group}"),
            _ => drop(result.success()?),
        }
        member_of.extend((!found.is_empty()).then(|| group.clone()));
    }
    Ok(Person { name, id: entry.dn.clone(), member_of, grant: None })
}
