//! A plugin's file: a WebAssembly component, then custom sections for its manifest, its data and its signature.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use linesman_core::Digest;
use linesman_core::text::shorten;
use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::BinaryReader;

use crate::publisher::{PublicKey, SigningKey};
use crate::{Error, Profile, files, shipped};

const MANIFEST: &str = "linesman.manifest";
const DATA: &str = "linesman.data";
const SIGNATURE: &str = "linesman.signature";
const FORMAT: u32 = 1;

/// A component that holds a Python interpreter has about 20 MB.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub struct Package {
    manifest: Manifest,
    bytes: Vec<u8>,
    code: Arc<[u8]>,
    data: Arc<[u8]>,
    /// How many bytes stand before the signature, and who signed them.
    signed: Option<(usize, PublicKey)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub name: String,
    pub version: String,
}

impl Manifest {
    pub fn new(name: &str, version: &str) -> Result<Self, String> {
        check_name(name)?;
        check_version(version)?;
        Ok(Self { format: FORMAT, name: name.to_owned(), version: version.to_owned() })
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '_' | '-');
    if name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(allowed) {
        return Ok(());
    }
    Err(format!("{:?} is not a name: use a lower-case letter, then up to 63 of a-z, 0-9, _ and -", shorten(name, 80)))
}

fn check_version(version: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '+' | '_');
    if (1..=40).contains(&version.len()) && version.chars().all(allowed) {
        return Ok(());
    }
    Err(format!("{version:?} is not a version: use something like 1.0.0"))
}

impl Package {
    pub fn new(manifest: Manifest, code: Arc<[u8]>, data: Arc<[u8]>) -> Self {
        let mut bytes = Vec::with_capacity(code.len() + data.len() + 1024);
        bytes.extend_from_slice(&code);
        append(&mut bytes, MANIFEST, &serde_json::to_vec(&manifest).expect("a manifest is plain data"));
        append(&mut bytes, DATA, &data);
        Self { manifest, bytes, code, data, signed: None }
    }

    /// Joins a profile to the profile engine.
    pub fn of_profile(profile: &Profile) -> Result<Self, Error> {
        let (name, version) = (profile.text("platform")?, profile.text("version")?);
        let manifest = Manifest::new(name, version).map_err(|message| {
            let key = if check_name(name).is_err() { "platform" } else { "version" };
            profile.locate(&crate::Problem { path: vec![key.to_owned()], message })
        })?;
        let engine = if profile.has_templates() {
            shipped::TEMPLATE_ENGINE.into()
        } else {
            Arc::clone(&shipped::PROFILE_ENGINE)
        };
        Ok(Self::new(manifest, engine, profile.data().into()))
    }

    /// The shipped platforms, as the files that they would be.
    pub fn shipped() -> Result<Vec<Self>, Error> {
        shipped::platforms().map(|platform| Self::of_profile(&Profile::shipped(platform)?)).collect()
    }

    /// Fails if the file has a signature that does not hold. Whether the signer is trusted is the site's question.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::from_bytes(read_bounded(path)?).map_err(|why| Error::file(path, why))
    }

    /// The package in a file, or else its bare component.
    pub(crate) fn read_if_packed(path: &Path) -> Result<Result<Self, Arc<[u8]>>, Error> {
        let bytes = read_bounded(path)?;
        if our_sections(&bytes).is_ok_and(|sections| sections.is_empty()) {
            return Ok(Err(bytes.into()));
        }
        Self::from_bytes(bytes).map(Ok).map_err(|why| Error::file(path, why))
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self, String> {
        let sections = our_sections(&bytes)?;
        let [manifest, data, signature @ ..] = &sections[..] else {
            return Err("this component has not been packed; run `linesman plugin pack` on it".into());
        };
        let signed = match signature.first() {
            Some(found) => Some((found.start, PublicKey::verify(found.content, Digest::of(&bytes[..found.start]))?)),
            None => None,
        };
        let (code, data) = (bytes[..manifest.start].into(), data.content.into());
        let manifest = crate::stored::parse::<Manifest>(manifest.content, FORMAT)?;
        Ok(Self { manifest: Manifest::new(&manifest.name, &manifest.version)?, bytes, code, data, signed })
    }

    /// Replaces any earlier signature.
    #[must_use]
    pub fn signed_by(mut self, key: &SigningKey) -> Self {
        let length = self.signed.map_or(self.bytes.len(), |(length, _)| length);
        self.bytes.truncate(length);
        let signature = key.sign(Digest::of(&self.bytes));
        append(&mut self.bytes, SIGNATURE, &signature);
        Self { signed: Some((length, key.public())), ..self }
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        if self.bytes.len() as u64 > MAX_BYTES {
            return Err(too_large(path));
        }
        files::replace(path, &self.bytes)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Of the whole file.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The key whose signature holds over this file.
    pub fn signer(&self) -> Option<PublicKey> {
        self.signed.map(|(_, key)| key)
    }

    pub(crate) fn parts(&self) -> (Arc<[u8]>, Arc<[u8]>) {
        (Arc::clone(&self.code), Arc::clone(&self.data))
    }
}

fn append(bytes: &mut Vec<u8>, name: &str, content: &[u8]) {
    CustomSection { name: name.into(), data: content.into() }.append_to_component(bytes);
}

pub(crate) fn read_bounded(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::file(path, error))? as u64 > MAX_BYTES {
        return Err(too_large(path));
    }
    Ok(bytes)
}

fn too_large(path: &Path) -> Error {
    Error::file(path, format!("a plugin may have at most {} MiB", MAX_BYTES >> 20))
}

struct Section<'a> {
    start: usize,
    content: &'a [u8],
}

/// They must end the file, in order, so that nothing can be added behind a signature.
fn our_sections(bytes: &[u8]) -> Result<Vec<Section<'_>>, String> {
    if wasmparser::Parser::is_core_wasm(bytes) {
        return Err("this is a core WebAssembly module, not a component; build it for wasm32-wasip2".into());
    }
    if !wasmparser::Parser::is_component(bytes) {
        return Err("this is not a WebAssembly component".into());
    }
    let damaged = |error: wasmparser::BinaryReaderError| format!("the file is damaged or cut short: {error}");
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(8).map_err(damaged)?;
    let mut expected = [MANIFEST, DATA, SIGNATURE].into_iter();
    let mut sections = Vec::new();
    while !reader.eof() {
        let start = reader.current_position();
        let is_custom = reader.read_u8().map_err(damaged)? == 0;
        let mut body = reader.read_reader().map_err(damaged)?;
        let name = if is_custom { body.read_string().map_err(damaged)? } else { "" };
        if sections.is_empty() && !name.starts_with("linesman.") {
            continue;
        }
        if expected.next() != Some(name) {
            return Err("the file was changed after it was packed: it has a section out of place".into());
        }
        sections.push(Section { start, content: body.read_bytes(body.bytes_remaining()).map_err(damaged)? });
    }
    Ok(sections)
}
