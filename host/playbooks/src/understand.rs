//! From a question in English to a symptom.

use linesman_core::Inventory;
use linesman_core::symptom::Symptom;

/// Why a question gives no symptom. Nothing is sent for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declined {
    pub why: String,
    /// The nearest questions and commands that can be answered.
    pub instead: Vec<String>,
}

/// `named` are inventory names or selectors that were given beside the question.
pub fn understand(_question: &str, _named: &[String], _inventory: &Inventory) -> Result<Symptom, Declined> {
    Ok(Symptom::default())
}
