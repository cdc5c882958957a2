//! Statements that the site's key signs outside the log, such as approvals.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Store;

impl Store {
    /// An Ed25519 signature in base64. `purpose` keeps it from passing for a signature on anything else.
    pub fn sign_statement(&self, purpose: &str, text: &str) -> String {
        BASE64_STANDARD.encode(self.keys().signing.sign(&message(purpose, text)))
    }

    /// Under the current key only.
    pub fn verifies_statement(&self, purpose: &str, text: &str, signature: &str) -> bool {
        let signature = BASE64_STANDARD.decode(signature);
        signature.is_ok_and(|signature| self.public_key().verifies(&message(purpose, text), &signature))
    }
}

fn message(purpose: &str, text: &str) -> Vec<u8> {
    format!("linesman statement {purpose}\n{text}").into_bytes()
}
