//! Two configurations, line beside line.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use linesman_core::table::{CONFIGURATION, Selection, Values, same_secret};
use linesman_core::{EvidenceId, Inventory, Operation, Request, Value};
use linesman_playbooks::assertions;
use linesman_playbooks::plain::{Findings, Plain};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, DiffTag};

use crate::{State, StateError};

const DIFF_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigurationAt {
    pub device: String,
    /// A baseline or a time. Without it the device is read.
    pub at: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SideBySide {
    /// When each was last found to hold.
    pub seen: [Timestamp; 2],
    pub evidence: [Vec<EvidenceId>; 2],
    pub lines: Vec<Pair>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pair {
    pub left: Option<String>,
    pub right: Option<String>,
    /// Two lines may read alike and still differ, in a secret.
    pub differs: bool,
}

struct Side {
    seen: Timestamp,
    evidence: Vec<EvidenceId>,
    lines: Vec<Values>,
}

impl State {
    pub async fn side_by_side(
        &self,
        [left, right]: [&ConfigurationAt; 2],
        visible: Arc<Inventory>,
        request: &Request,
    ) -> Result<SideBySide, StateError> {
        let (left, right) =
            (self.side(left, visible.clone(), request).await?, self.side(right, visible, request).await?);
        let lines = pairs(&left.lines, &right.lines);
        Ok(SideBySide { seen: [left.seen, right.seen], evidence: [left.evidence, right.evidence], lines })
    }

    async fn side(
        &self,
        wanted: &ConfigurationAt,
        visible: Arc<Inventory>,
        request: &Request,
    ) -> Result<Side, StateError> {
        let node =
            visible.row_or_node(wanted.device.trim()).map_err(|error| StateError::Invalid(error.to_string()))?.node();
        let devices = visible.rows_of(node).map(|row| row.name.clone()).collect();
        let (operation, selection) = (Operation::new(CONFIGURATION), Selection::default());
        let plain = Plain::Collect { operation, devices, selection, otherwise: Vec::new() };
        // Both go through a snapshot, which leaves out the lines that change by themselves.
        let shelf = match &wanted.at {
            Some(at) => self.shelf_at(at, visible.clone()).await?,
            None => self.live_shelf(visible.clone(), &[], None, request).await?,
        };
        match (plain.answer(&shelf, &assertions::settings()).await.1, shelf.seen()) {
            // Against a part of one, every missing line would look like a change.
            (Findings::Table(table), Some([_, seen])) if table.incomplete.is_empty() && !table.rows.is_empty() => {
                let mut evidence = Vec::from_iter(table.rows.iter().map(|row| row.evidence));
                evidence.dedup();
                Ok(Side { seen, evidence, lines: table.rows.into_iter().map(|row| row.values).collect() })
            }
            (found, _) => {
                let unread = if let Findings::Table(table) = found { table.incomplete } else { Vec::new() };
                let why = unread.into_iter().next().map_or("it has none that can be read".to_owned(), |it| it.why);
                Err(StateError::Invalid(format!("the configuration of {node} is not to be had whole: {why}")))
            }
        }
    }
}

fn pairs(left: &[Values], right: &[Values]) -> Vec<Pair> {
    let word = |line: &Values, name: &str| line.get(name).map(ToString::to_string);
    let [old, new] =
        [left, right].map(|lines| Vec::from_iter(lines.iter().map(|it| (word(it, "under"), word(it, "line")))));
    let text = |(under, line): &(Option<String>, Option<String>)| {
        "  ".repeat(under.as_ref().map_or(0, |it| it.split(" > ").count())) + line.as_deref().unwrap_or_default()
    };
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIME));
    let mut pairs = Vec::new();
    for (tag, before, after) in steps.iter().map(DiffOp::as_tag_tuple) {
        for at in 0..before.len().max(after.len()) {
            let (was, is) = (before.clone().nth(at), after.clone().nth(at));
            let secrets = was.zip(is).map(|(was, is)| (left[was].get("secrets"), right[is].get("secrets")));
            let has_new_secret = matches!(secrets, Some((Some(Value::List(a)), Some(Value::List(b)))) if same_secret(a, b) == Some(false));
            let differs = tag != DiffTag::Equal || has_new_secret;
            pairs.push(Pair { left: was.map(|at| text(&old[at])), right: is.map(|at| text(&new[at])), differs });
        }
    }
    pairs
}
