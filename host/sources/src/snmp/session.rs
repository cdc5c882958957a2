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

pub(super) struct Session<'a> {
    asked: &'a Asked<'a>,
    agent: &'a Snmp,
    device: &'a Device,
    socket: AsyncSession,
}

impl<'a> Session<'a> {
    pub async fn open(asked: &'a Asked<'a>, agent: &'a Snmp, device: &'a Device) -> Result<Self, Failure> {
        if asked.hub.site.settings_for(device).jump.is_some() {
            return Err(Failure::refused(format!("{} is behind a jump host, which SNMP cannot pass", device.name)));
        }
        let secret = async |source: &Option<SecretSource>| match source {
            Some(source) => Ok::<_, Failure>(Some(asked.hub.secret(source).await?.expose_secret().as_bytes().to_vec())),
            None => Ok(None),
        };
        let (address, first_id) = ((device.host.as_str(), agent.port.get()), fastrand::i32(1..1 << 30));
        let socket = match (&agent.username, secret(&agent.community).await?) {
            (Some(username), _) => {
                let password = secret(&agent.auth_password).await?.unwrap_or_default();
                let security = security(agent, username, &password, secret(&agent.privacy_password).await?);
                AsyncSession::new_v3(address, first_id, security).await
            }
            (None, community) => AsyncSession::new_v2c(address, &community.unwrap_or_default(), first_id).await,
        };
        let socket = socket.map_err(|error| Failure::unreachable(format!("cannot reach {}: {error}", device.host)))?;
        let mut session = Self { asked, agent, device, socket };
        if agent.username.is_some() {
            let greeted = asked.reader.paced(device, timeout(agent.timeout, session.socket.init())).await;
            greeted.map_err(Failure::refused)?.map_err(|_| silence(agent))?.map_err(|error| failure(&error))?;
        }
        Ok(session)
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

    async fn next_after(&mut self, after: &[u64]) -> Result<Vec<(Vec<u64>, Option<Cell>)>, Failure> {
        let mut last = silence(self.agent);
        for _ in 0..2 {
            let (socket, limit) = (&mut self.socket, self.agent.timeout);
            let request = async move {
                let oid = Oid::from(after).map_err(|_| Error::ValueOutOfRange)?;
                let reply = socket.getbulk(&[&oid], 0, REPETITIONS).await?;
                let bindings = reply.varbinds.take_while(|(_, value)| !matches!(value, Value::EndOfMibView));
                let bindings = bindings.map(|(oid, value)| (oid.iter().into_iter().flatten().collect(), cell(&value)));
                Ok::<_, Error>((reply.error_status, bindings.collect()))
            };
            match self.asked.reader.paced(self.device, timeout(limit, request)).await.map_err(Failure::refused)? {
                Ok(Ok((0, bindings))) => return Ok(bindings),
                Ok(Ok((status, _))) => {
                    return Err(Failure::new(Outcome::Rejected, format!("the agent gave error {status}")));
                }
                // The agent's clock has been learnt, or this is the late answer to an earlier try.
                Ok(Err(error @ (Error::AuthUpdated | Error::RequestIdMismatch))) => last = failure(&error),
                Ok(Err(error)) => return Err(failure(&error)),
                Err(_) => {}
            }
        }
        Err(last)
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

    /// An LLDP port's id may be a MAC address in place of a name.
    pub fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Bytes(bytes) => (self.mac().filter(|_| !bytes.iter().all(u8::is_ascii_graphic)))
                .unwrap_or_else(|| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()),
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
        .with_key_extension_method(KeyExtension::Reeder)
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
