//! Whether a datagram is a notification from an account, and the answer that it is due (RFC 3414, section 3.2).

use std::collections::HashMap;
use std::net::IpAddr;

use async_snmp::ber::Decoder;
use async_snmp::message::{
    CommunityMessage, CommunityPdu, MsgFlags, MsgGlobalData, RawMsgData, RawV3Message, ScopedPdu, V3Message,
};
use async_snmp::v3::auth::{authenticate_message, verify_message};
use async_snmp::v3::{
    DesSaltState, LocalizedKey, MasterKeys, PersistedDesSaltState, PrivKey, SaltCounter, UsmSecurityParams, report_oids,
};
use async_snmp::{DecodeConfig, Oid, Pdu, PduType, PrivProtocol, ResponsePdu, SecurityLevel, Value, VarBind, Version};
use bytes::Bytes;
use jiff::Timestamp;

use super::accounts::Accounts;
use crate::received::LossKind;

/// The seconds by which a version 3 message may be late.
pub(super) const TIME_WINDOW: u32 = 150;
/// Our engine is taken to have run since 2020, so that its clock rises across restarts with nothing stored.
const BOOTED_AT: i64 = 1_577_836_800;
const BOOTS: u32 = 1;
const MOST_CLOCKS: usize = 65_536;

pub(super) enum Opened {
    Notification {
        pdu: Pdu,
        /// Those whose secret it came with.
        accounts: Vec<usize>,
        answer: Option<Vec<u8>>,
    },
    /// A report that tells the sender of an inform our engine's ID or its clock.
    Handshake(Vec<u8>),
}

pub(super) struct Engine {
    id: Bytes,
    /// The latest boots and time that each sender's engine has shown.
    clocks: HashMap<(IpAddr, Bytes), (u32, u32)>,
    aes_salts: SaltCounter,
    des_salts: DesSaltState,
}

/// A version 3 message, with its security parameters read.
struct Request {
    message: RawV3Message,
    security: UsmSecurityParams,
    /// Our engine's time at its arrival.
    now: u32,
}

type Keys = (LocalizedKey, Option<PrivKey>);

fn engine_time(at: Timestamp) -> u32 {
    (at.as_second() - BOOTED_AT).clamp(1, i32::MAX.into()) as u32
}

fn malformed<E>(_: E) -> LossKind {
    LossKind::Malformed
}

impl Engine {
    pub fn new(id: Vec<u8>) -> Result<Self, String> {
        // The time stands for the count of starts, which keeps a salt from being used twice.
        let starts = PersistedDesSaltState::new(engine_time(Timestamp::now())).map_err(|it| it.to_string())?;
        let des_salts = DesSaltState::restart(starts, |_| Ok::<_, std::io::Error>(())).map_err(|it| it.to_string())?;
        let aes_salts = SaltCounter::new().map_err(|it| it.to_string())?;
        Ok(Self { id: id.into(), clocks: HashMap::new(), aes_salts, des_salts })
    }

    pub fn open(&mut self, bytes: &[u8], from: IpAddr, accounts: &Accounts, at: Timestamp) -> Result<Opened, LossKind> {
        let (bytes, config) = (Bytes::copy_from_slice(bytes), DecodeConfig::default());
        if let Ok(message) = CommunityMessage::decode(bytes.clone(), config) {
            return by_community(message.value, accounts);
        }
        let message = RawV3Message::decode(bytes.clone(), config).map_err(malformed)?.value;
        let security = UsmSecurityParams::decode(message.security_params().clone(), config).map_err(malformed)?.value;
        let request = Request { message, security, now: engine_time(at) };
        let is_to_us = *request.security.engine_id() == self.id;
        if request.security.engine_id().is_empty() {
            return self.report(&request, report_oids::unknown_engine_ids(), None);
        }
        let mut proven = accounts.keys_of(request.security.username()).filter_map(|(account, keys)| {
            let (pdu, keys) = request.unsealed(&bytes, keys)?;
            Some((account, pdu, keys))
        });
        let (account, scoped, keys) = proven.next().ok_or(LossKind::Unauthorised)?;
        let accounts = [account].into_iter().chain(proven.map(|(account, ..)| account)).collect();
        let (boots, time) = (request.security.engine_boots(), request.security.engine_time());
        let answer = match scoped.pdu.pdu_type() {
            PduType::InformRequest if !is_to_us => {
                return self.report(&request, report_oids::unknown_engine_ids(), None);
            }
            PduType::InformRequest if boots != BOOTS || time.abs_diff(request.now) > TIME_WINDOW => {
                return self.report(&request, report_oids::not_in_time_windows(), Some(&(keys.0, None)));
            }
            PduType::InformRequest => {
                let response = response_to(&scoped.pdu, Version::V3)?;
                let response = ScopedPdu::new(scoped.context_engine_id, scoped.context_name, response);
                Some(self.sealed(&request, response, Some(&keys)).ok_or(LossKind::Malformed)?)
            }
            PduType::TrapV2 if self.is_timely((from, request.security.engine_id()), (boots, time)) => None,
            PduType::TrapV2 => return Err(LossKind::Replayed),
            _ => return Err(LossKind::Malformed),
        };
        Ok(Opened::Notification { pdu: scoped.pdu, accounts, answer })
    }

    fn is_timely(&mut self, (from, engine): (IpAddr, &Bytes), (boots, time): (u32, u32)) -> bool {
        if self.clocks.len() >= MOST_CLOCKS {
            self.clocks.clear();
        }
        let latest = self.clocks.entry((from, Bytes::copy_from_slice(engine))).or_default();
        *latest = (boots, time).max(*latest);
        boots == latest.0 && latest.1 - time <= TIME_WINDOW
    }

    fn report(&self, request: &Request, counter: Oid, keys: Option<&Keys>) -> Result<Opened, LossKind> {
        if !request.message.global_data().msg_flags().reportable {
            return Err(LossKind::Malformed);
        }
        let request_id = request.unencrypted().map_or(0, |scoped| scoped.pdu.request_id());
        let report =
            ResponsePdu::report(request_id, vec![VarBind::new(counter, Value::Counter32(1))]).map_err(malformed)?;
        let report = ScopedPdu::new(self.id.clone(), Bytes::new(), report);
        self.sealed(request, report, keys).map(Opened::Handshake).ok_or(LossKind::Malformed)
    }

    /// The answer to a request, signed and encrypted as far as there are keys.
    fn sealed(&self, request: &Request, pdu: ScopedPdu, keys: Option<&Keys>) -> Option<Vec<u8>> {
        let level = match keys {
            None => SecurityLevel::NoAuthNoPriv,
            Some((_, None)) => SecurityLevel::AuthNoPriv,
            Some((_, Some(_))) => SecurityLevel::AuthPriv,
        };
        let asked = request.message.global_data();
        let header = MsgGlobalData::new(asked.msg_id(), asked.msg_max_size(), MsgFlags::new(level, false)).ok()?;
        let user = request.security.username().clone();
        let security = UsmSecurityParams::new(self.id.clone(), BOOTS, request.now, user).ok()?;
        let Some((signing, privacy)) = keys else {
            return Some(V3Message::new(header, security.encode().ok()?, pdu).ok()?.encode().ok()?.to_vec());
        };
        let security = security.with_auth_placeholder(signing.mac_len()).ok()?;
        let message = match privacy {
            None => V3Message::new(header, security.encode().ok()?, pdu),
            Some(key) => {
                let plain = pdu.encode_to_bytes().ok()?;
                let (cipher, salt) = match key.protocol() {
                    PrivProtocol::Des => key.encrypt_des_family(&plain, &self.des_salts).ok()?,
                    _ => key.encrypt_aes(&plain, BOOTS, request.now, &self.aes_salts).ok()?,
                };
                let security = security.with_priv_params(salt).ok()?.encode().ok()?;
                V3Message::new_with_opaque_encrypted_scoped_pdu(header, security, cipher)
            }
        };
        let mut bytes = message.ok()?.encode().ok()?.to_vec();
        let (offset, length) = UsmSecurityParams::find_auth_params_offset(&bytes)?;
        authenticate_message(signing, &mut bytes, offset, length).ok().map(|()| bytes)
    }
}

impl Request {
    fn unencrypted(&self) -> Option<ScopedPdu> {
        let RawMsgData::Plaintext { data, .. } = self.message.msg_data() else { return None };
        ScopedPdu::decode(&mut Decoder::new(data.clone())).ok()
    }

    /// Its content, if these keys signed it, and encrypted it if they can.
    fn unsealed(&self, whole: &[u8], keys: &MasterKeys) -> Option<(ScopedPdu, Keys)> {
        let (Self { message, security, .. }, (offset, length)) =
            (self, UsmSecurityParams::find_auth_params_offset(whole)?);
        let keys = keys.localize(security.engine_id()).ok()?;
        if !message.security_level().requires_auth() || !verify_message(&keys.0, whole, offset, length).ok()? {
            return None;
        }
        let pdu = match (message.msg_data(), &keys.1) {
            (RawMsgData::Encrypted(cipher), Some(key)) => {
                let plain =
                    key.decrypt(cipher, security.engine_boots(), security.engine_time(), security.priv_params());
                ScopedPdu::decode(&mut Decoder::new(plain.ok()?)).ok()?
            }
            (_, None) => self.unencrypted()?,
            _ => return None,
        };
        Some((pdu, keys))
    }
}

fn by_community(message: CommunityMessage, accounts: &Accounts) -> Result<Opened, LossKind> {
    let (version, community, pdu) = message.into_parts();
    let accounts = accounts.with_community(&community);
    if accounts.is_empty() {
        return Err(LossKind::Unauthorised);
    }
    let pdu = match pdu {
        CommunityPdu::TrapV1(trap) => {
            let (id, body, mut bindings) = trap.to_v2_pdu().map_err(malformed)?.into_raw().into_raw_parts();
            // As a proxy would translate it (RFC 3584).
            let address =
                VarBind::new(Oid::from_slice(super::wording::TRAP_ADDRESS), Value::IpAddress(trap.agent_addr()));
            bindings.extend((trap.agent_addr() != [0; 4]).then_some(address));
            Pdu::from_raw_parts(id, body, bindings)
        }
        CommunityPdu::Standard(pdu) => pdu,
    };
    let answer = match pdu.pdu_type() {
        PduType::TrapV2 => None,
        PduType::InformRequest => {
            let answer = CommunityMessage::v2c(community, response_to(&pdu, version)?).and_then(|it| it.encode());
            Some(answer.map_err(malformed)?.to_vec())
        }
        _ => return Err(LossKind::Malformed),
    };
    Ok(Opened::Notification { pdu, accounts, answer })
}

fn response_to(inform: &Pdu, version: Version) -> Result<ResponsePdu, LossKind> {
    ResponsePdu::success(version, inform.request_id(), inform.varbinds().to_vec()).map_err(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trap_from_before_the_window_or_an_earlier_boot_is_a_replay() {
        let (mut engine, id) = (Engine::new(vec![0x80, 0, 0, 0, 5, 1]).unwrap(), Bytes::from_static(b"engine"));
        let clocks = [(3, 1000), (3, 850), (3, 849), (4, 5), (3, 2000)];
        let timely = clocks.map(|clock| engine.is_timely(([127, 0, 0, 1].into(), &id), clock));
        assert_eq!(timely, [true, true, false, true, false]);
    }
}
