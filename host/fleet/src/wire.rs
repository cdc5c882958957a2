//! What sites and the hub say to each other. Fields and kinds may be added, never renamed.
//!
//! A message is a format byte, an Ed25519 signature, and deflated JSON. The signature also covers the subject, so a
//! message means nothing under another seat or in the other direction.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use jiff::Timestamp;
use linesman_core::text::shorten;
use linesman_core::{CaseId, Digest, EvidenceId, FlowFields};
use ring::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FleetError;

const FORMAT: u8 = 1;
const SIGNATURE_BYTES: usize = 64;
/// Under the 1 MiB that a NATS server takes by default.
const MOST_BYTES: usize = 1_000_000;
const MOST_JSON_BYTES: usize = 16 << 20;

/// Something that a site keeps until the hub has stored it. It travels through JetStream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub machine: String,
    pub number: u64,
    /// The letter before it. The hub takes a letter only if that is the last one it took.
    pub after: u64,
    pub content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Content {
    Report {
        brief: Brief,
        /// When the case ended, by the site's clock.
        at: Timestamp,
        evidence: EvidenceId,
        /// The text of that record. Absent if it is too large to send.
        text: Option<String>,
    },
    Checkpoint(Claim),
    Answer {
        request: String,
        /// When the site took the request, by its own clock.
        at: Timestamp,
        outcome: Outcome,
    },
    /// Stands in for a report that was erased while it waited.
    Erased,
}

/// A checkpoint, and the proof that it extends the one sent before it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub note: String,
    pub key: String,
    pub successions: Vec<String>,
    pub proof: Vec<Digest>,
    /// The first and last of each run of records that was erased on request since the checkpoint before.
    #[serde(default)]
    pub erased: Vec<[EvidenceId; 2]>,
}

/// The head of a report. Its words are text, so that a hub can list what a newer site reports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub id: CaseId,
    pub question: String,
    pub status: String,
    pub verdict: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    pub causes: Vec<BriefCause>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BriefCause {
    pub device: String,
    pub kind: String,
    pub confidence: String,
}

impl Brief {
    /// Small enough for a list, whatever a site sent.
    pub(crate) fn bounded(mut self) -> Self {
        self.causes.truncate(20);
        let causes =
            self.causes.iter_mut().flat_map(|cause| [&mut cause.device, &mut cause.kind, &mut cause.confidence]);
        causes.chain([&mut self.status, &mut self.verdict]).for_each(|word| *word = shorten(word, 100).into_owned());
        self.answer.iter_mut().chain([&mut self.question]).for_each(|text| *text = shorten(text, 500).into_owned());
        self
    }
}

/// A site's heartbeat, which asks for a [`Receipt`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub machine: String,
    pub nonce: String,
    pub about: About,
    /// The public half of its TLS key, in hexadecimal, when it wants its certificate renewed.
    #[serde(default)]
    pub renew: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct About {
    pub version: String,
    pub devices: usize,
    pub queued: u64,
    /// The role that it gives to requests.
    pub requests: Option<String>,
    pub heartbeat_seconds: u32,
}

impl About {
    pub fn bounded(mut self) -> Self {
        self.requests.iter_mut().chain([&mut self.version]).for_each(|word| *word = shorten(word, 40).into_owned());
        self
    }
}

/// The hub's answer to one hello. It repeats the nonce, so an old one cannot be played again.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub nonce: String,
    /// By the hub's clock, which alone decides when a request expires.
    pub at: Timestamp,
    /// The last letter that the hub has stored.
    pub received: u64,
    /// The size of the last checkpoint that it has stored.
    pub witnessed: u64,
    /// It has read all that JetStream holds, so a letter that it lacks is lost and not merely late.
    pub caught_up: bool,
    pub requests: Vec<Request>,
    /// Why it takes nothing from this machine.
    pub refusal: Option<String>,
    /// The enrolment is over, so the site is to connect no more.
    #[serde(default)]
    pub removed: bool,
    /// The renewed one, in PEM.
    #[serde(default)]
    pub certificate: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    /// The caller at the hub.
    pub by: String,
    pub expires_at: Timestamp,
    pub call: Call,
}

/// All that a hub can ask of a site.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Call {
    /// Open a case and run it.
    Ask {
        /// It may be left out if `from` and `to` are given.
        #[serde(default)]
        question: String,
        #[serde(default)]
        devices: Vec<String>,
        #[serde(flatten)]
        flow: FlowFields,
    },
    /// Send one record, redacted.
    Evidence { id: EvidenceId },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Outcome {
    Opened {
        case: CaseId,
    },
    Record {
        record: serde_json::Value,
    },
    /// Nothing was done.
    Refused {
        why: String,
    },
    /// The site stopped while it was carrying the request out, and will not try again.
    Interrupted,
}

impl Outcome {
    /// The record whose text it holds.
    pub(crate) fn record(&self) -> Option<EvidenceId> {
        if let Self::Record { record } = self { record["id"].as_str()?.parse().ok() } else { None }
    }
}

/// None if it is too large to send.
pub fn seal(value: &impl Serialize, subject: &str, key: &Ed25519KeyPair) -> Result<Option<Vec<u8>>, FleetError> {
    let (json, mut body) = (serde_json::to_vec(value)?, Vec::new());
    if json.len() > MOST_JSON_BYTES {
        return Ok(None);
    }
    let deflated = DeflateEncoder::new(&json[..], Compression::default()).read_to_end(&mut body);
    deflated.map_err(|error| FleetError::Failed(error.to_string()))?;
    let message = [&[FORMAT], key.sign(&signed_part(subject, FORMAT, &body)).as_ref(), &body].concat();
    Ok(Some(message).filter(|message| message.len() <= MOST_BYTES))
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unopened {
    /// Anyone could have sent it.
    NotSigned,
    /// Its sender signed it, and may run a newer release.
    NotUnderstood,
}

pub fn open<T: DeserializeOwned>(message: &[u8], subject: &str, key: &[u8; 32]) -> Result<T, Unopened> {
    let (format, signature, body) = parts(message).ok_or(Unopened::NotSigned)?;
    let signed = UnparsedPublicKey::new(&ED25519, key).verify(&signed_part(subject, format, body), signature);
    signed.map_err(|_| Unopened::NotSigned)?;
    reopen(message).ok_or(Unopened::NotUnderstood)
}

/// Reads a message whose signature has been checked.
pub fn reopen<T: DeserializeOwned>(message: &[u8]) -> Option<T> {
    let (_, _, body) = parts(message).filter(|(format, ..)| *format == FORMAT)?;
    let mut json = Vec::new();
    DeflateDecoder::new(body).take(MOST_JSON_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

fn parts(message: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (format, rest) = message.split_first()?;
    let (signature, body) = rest.split_at_checked(SIGNATURE_BYTES)?;
    Some((*format, signature, body))
}

fn signed_part(subject: &str, format: u8, body: &[u8]) -> Vec<u8> {
    [b"linesman fleet\n", subject.as_bytes(), &[b'\n', format], body].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::identity::Seed;

    #[test]
    fn a_message_opens_only_unchanged_under_its_signer_and_subject() {
        let (ours, theirs) = (Seed([1; 32]), Seed([2; 32]));
        let message = seal(&"text", "a.1", &ours.pair().unwrap()).unwrap().unwrap();
        let opened = |message: &[u8], subject, seed: &Seed| open::<String>(message, subject, &seed.public().unwrap());
        assert_eq!(opened(&message, "a.1", &ours).unwrap(), "text");
        assert_eq!(opened(&message, "a.2", &ours), Err(Unopened::NotSigned));
        assert_eq!(opened(&message, "a.1", &theirs), Err(Unopened::NotSigned));
        for index in 0..message.len() {
            let mut changed = message.clone();
            changed[index] ^= 1;
            assert_eq!(opened(&changed, "a.1", &ours), Err(Unopened::NotSigned));
            assert_eq!(opened(&message[..index], "a.1", &ours), Err(Unopened::NotSigned));
        }
        assert_eq!(open::<u8>(&message, "a.1", &ours.public().unwrap()), Err(Unopened::NotUnderstood));
    }

    #[test]
    fn a_message_that_is_too_large_is_neither_sealed_nor_inflated() {
        let key = Seed([1; 32]).pair().unwrap();
        let noise: String = (0..40_000_u32).map(|n| linesman_core::Digest::of(n.to_be_bytes()).to_string()).collect();
        let spaces = " ".repeat(MOST_JSON_BYTES);
        for text in [&noise, &spaces] {
            assert!(seal(text, "a.1", &key).unwrap().is_none());
        }
        let mut message = vec![FORMAT; 1 + SIGNATURE_BYTES];
        DeflateEncoder::new(format!("\"{spaces}\"").as_bytes(), Compression::fast()).read_to_end(&mut message).unwrap();
        assert!(reopen::<String>(&message).is_none());
    }

    #[test]
    fn a_call_that_is_not_one_of_ours_reads_as_unknown() {
        assert_eq!(serde_json::from_value::<Call>(json!({"kind": "approve", "id": 3})).unwrap(), Call::Unknown);
    }
}
