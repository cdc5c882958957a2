//! From a question to a diagnosis.

use linesman_core::Verdict;
use linesman_core::report::Gap;

use crate::{Bench, Diagnosis};

/// Investigates the question. `named_devices` are inventory names or selectors that the operator gave besides it.
pub async fn diagnose(_bench: &dyn Bench, _question: &str, _named_devices: &[String]) -> Diagnosis {
    Diagnosis {
        verdict: Verdict::Unresolved,
        answer: None,
        observations: Vec::new(),
        symptom: Vec::new(),
        suspects: Vec::new(),
        theories: Vec::new(),
        gaps: vec![Gap { summary: "No playbook covers this question.".into(), ..Gap::default() }],
        examined: Vec::new(),
        next_step: None,
    }
}
