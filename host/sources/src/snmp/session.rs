//! Reading an agent's tables. Nothing here can send a SET.

use std::collections::BTreeMap;

use linesman_core::{Device, Outcome};
use linesman_site::SecretSource;
use linesman_site::config::{Snmp, SnmpAuth, SnmpPrivacy};
use secrecy::ExposeSecret;
use snmp2::v3::{Auth, AuthProtocol, Cipher, KeyExtension, Security};
use snmp2::{AsyncSession, Error, Oid, Value};
use tokio::time::timeout;

use crate::answer::Failure;
use crate::hub::Asked;

const REPETITIONS: u32 = 25;
const MOST_ROWS: usize = 20_000;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Cell {
    Number(i128),
    Bytes(Vec<u8>),
}

/// One column, by each row's index.
pub(super) type Column = BTreeMap<Vec<u64>, Cell>;

/// The values that one answer holds, each with its OID.
type Page = Vec<(Vec<u64>, Option<Cell>)>;

pub(super) struct Session<'a> {
    asked: &'a Asked<'a>,
    agent: &'a Snmp,
    device: &'a Device,
    /// Absent until the first request, and after one that got no answer.
    socket: Option<AsyncSession>,
    /// The ways to lengthen a key that are still to be tried, the present one last. Cisco's is Reeder's.
    extensions: Vec<KeyExtension>,
}

impl<'a> Session<'a> {
    pub fn open(asked: &'a Asked<'a>, agent: &'a Snmp, device: &'a Device) -> Result<Self, Failure> {
        if asked.hub.site.settings_for(device).jump.is_some() {
            return Err(Failure::refused(format!("{} is behind a jump host, which SNMP cannot pass", device.name)));
        }
        let is_long =
            agent.privacy_password.is_some() && matches!(agent.privacy, SnmpPrivacy::Aes192 | SnmpPrivacy::Aes256);
        let extensions =
            is_long.then_some(KeyExtension::Blumenthal).into_iter().chain([KeyExtension::Reeder]).collect();
        Ok(Self { asked, agent, device, socket: None, extensions })
    }

    async fn connect(&self) -> Result<AsyncSession, Failure> {
        let Self { asked, agent, device, .. } = *self;
        let secret = async |source: &Option<SecretSource>| match source {
            Some(source) => Ok::<_, Failure>(Some(asked.hub.secret(source).await?.expose_secret().as_bytes().to_vec())),
            None => Ok(None),
        };
        let (address, first_id) = ((device.host.as_str(), agent.port.get()), fastrand::i32(1..1 << 30));
        let socket = match (&agent.username, secret(&agent.community).await?) {
            (Some(username), _) => {
                let password = secret(&agent.auth_password).await?.unwrap_or_default();
                let security = security(agent, username, &password, secret(&agent.privacy_password).await?);
                let extension = self.extensions.last().copied().unwrap_or(KeyExtension::Reeder);
                AsyncSession::new_v3(address, first_id, security.with_key_extension_method(extension)).await
            }
            (None, community) => AsyncSession::new_v2c(address, &community.unwrap_or_default(), first_id).await,
        };
        let mut socket =
            socket.map_err(|error| Failure::unreachable(format!("cannot reach {}: {error}", device.host)))?;
        if agent.username.is_some() {
            let greeted = asked.reader.paced(device, timeout(agent.timeout, socket.init())).await;
            greeted.map_err(Failure::refused)?.map_err(|_| silence(agent))?.map_err(|error| failure(&error))?;
        }
        Ok(socket)
    }

    /// Every value below an OID. A table that the agent lacks or hides is empty.
    pub async fn walk(&mut self, root: &[u64]) -> Result<Column, Failure> {
        let (mut column, mut after) = (Column::new(), root.to_vec());
        loop {
            let page = self.next_after(&after).await?;
            if page.is_empty() {
                return Ok(column);
            }
            for (oid, cell) in page {
                let Some(index) = oid.strip_prefix(root) else { return Ok(column) };
                if oid <= after || column.len() >= MOST_ROWS {
                    let why = format!("the agent's table does not end, or has over {MOST_ROWS} rows");
                    return Err(Failure::new(Outcome::Truncated, why));
                }
                column.extend(cell.map(|cell| (index.to_vec(), cell)));
                after = oid;
            }
        }
    }

    async fn next_after(&mut self, after: &[u64]) -> Result<Page, Failure> {
        loop {
            let answer = match self.ask(after).await {
                Err(failure) if failure.outcome == Outcome::Timeout => self.ask(after).await,
                answer => answer,
            };
            match &answer {
                Ok(_) => drop(self.extensions.drain(..self.extensions.len() - 1)),
                // An agent is silent to what it cannot decrypt, or reports it.
                Err(failure) if self.extensions.len() > 1 && failure.outcome != Outcome::Refused => {
                    self.extensions.pop();
                    continue;
                }
                Err(_) => {}
            }
            return answer;
        }
    }

    /// A socket is not used after a failure, so a late answer cannot be taken for that to the next request.
    async fn ask(&mut self, after: &[u64]) -> Result<Page, Failure> {
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => self.connect().await?,
        };
        let mut has_learnt_the_clock = false;
        loop {
            let request = async {
                let oid = Oid::from(after).map_err(|_| Error::ValueOutOfRange)?;
                let reply = socket.getbulk(&[&oid], 0, REPETITIONS).await?;
                let bindings = reply.varbinds.take_while(|(_, value)| !matches!(value, Value::EndOfMibView));
                let bindings = bindings.map(|(oid, value)| (oid.iter().into_iter().flatten().collect(), cell(&value)));
                Ok::<_, Error>((reply.error_status, bindings.collect()))
            };
            let answer = self.asked.reader.paced(self.device, timeout(self.agent.timeout, request)).await;
            match answer.map_err(Failure::refused)?.map_err(|_| silence(self.agent))? {
                Ok((0, bindings)) => {
                    self.socket = Some(socket);
                    return Ok(bindings);
                }
                Ok((status, _)) => {
                    return Err(Failure::new(Outcome::Rejected, format!("the agent gave error {status}")));
                }
                Err(Error::AuthUpdated) if !has_learnt_the_clock => has_learnt_the_clock = true,
                Err(error) => return Err(failure(&error)),
            }
        }
    }
}

fn cell(value: &Value) -> Option<Cell> {
    match value {
        Value::Integer(number) => Some(Cell::Number((*number).into())),
        Value::Counter32(number) | Value::Unsigned32(number) | Value::Timeticks(number) => {
            Some(Cell::Number((*number).into()))
        }
        Value::Counter64(number) => Some(Cell::Number((*number).into())),
        Value::OctetString(bytes) => Some(Cell::Bytes(bytes.to_vec())),
        _ => None,
    }
}

impl Cell {
    pub fn number(&self) -> Option<i128> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn mac(&self) -> Option<String> {
        let Self::Bytes(bytes) = self else { return None };
        (bytes.len() == 6).then(|| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
    }

    pub fn is_text(&self) -> bool {
        !self.text().contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
    }

    pub fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned(),
        }
    }
}

fn security(agent: &Snmp, username: &str, password: &[u8], privacy_password: Option<Vec<u8>>) -> Security {
    let protocol = match agent.auth {
        SnmpAuth::Md5 => AuthProtocol::Md5,
        SnmpAuth::Sha => AuthProtocol::Sha1,
        SnmpAuth::Sha224 => AuthProtocol::Sha224,
        SnmpAuth::Sha256 => AuthProtocol::Sha256,
        SnmpAuth::Sha384 => AuthProtocol::Sha384,
        SnmpAuth::Sha512 => AuthProtocol::Sha512,
    };
    let cipher = match agent.privacy {
        SnmpPrivacy::Des => Cipher::Des,
        SnmpPrivacy::Aes => Cipher::Aes128,
        SnmpPrivacy::Aes192 => Cipher::Aes192,
        SnmpPrivacy::Aes256 => Cipher::Aes256,
    };
    let auth =
        privacy_password.map_or(Auth::AuthNoPriv, |privacy_password| Auth::AuthPriv { cipher, privacy_password });
    Security::new(username.as_bytes(), password)
        .with_auth_protocol(protocol)
        .with_auth(auth)
        .with_context_name(agent.context.as_deref().unwrap_or_default())
}

fn silence(agent: &Snmp) -> Failure {
    let why = format!("the agent did not answer within {:?}; it is as silent to a wrong community", agent.timeout);
    Failure::new(Outcome::Timeout, why)
}

fn failure(error: &Error) -> Failure {
    match error {
        Error::Send | Error::Receive => Failure::unreachable("no SNMP agent listens there"),
        // A refusal comes as a report in place of a response.
        Error::AuthFailure(_) | Error::AuthUpdated | Error::Crypto(_) | Error::AsnWrongType => {
            Failure::new(Outcome::AuthFailed, "the agent did not accept the user, its passwords or their algorithms")
        }
        _ => Failure::unclear(format!("the agent's answer cannot be read: {error}")),
    }
}
