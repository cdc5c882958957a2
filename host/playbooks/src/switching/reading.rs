//! Reading tables that not every platform has.

use crate::reading::Fact;
use crate::scene::Scene;

impl Scene<'_> {
    /// The nodes whose platform gives rows for the operation. Sends nothing.
    pub async fn offering(&self, nodes: &[String], operation: &str) -> Vec<String> {
        let mut offering = Vec::new();
        for node in nodes {
            if self.offers(node, operation).await {
                offering.push(node.clone());
            }
        }
        offering
    }

    /// The rows of every VRF. A reply that is only partly understood is a gap; a feature that is off has no rows.
    pub async fn table(&mut self, node: &str, operation: &str) -> Vec<Fact> {
        let subject = operation.replace('_', " ");
        let reading = self.read(node, operation, &format!("to see its {subject}")).await;
        if reading.is_switched_off() {
            self.unread.remove(&(node.to_owned(), operation.to_owned()));
        } else if reading.is_partly_understood() {
            let summary = format!("Part of what {node} said of its {subject} was not understood.");
            let remedy = format!("Read the reply with `linesman evidence show`, or look at {node} by hand.");
            self.gap(Some(node), summary, Some(remedy));
        }
        reading.rows()
    }

    /// One table of several nodes, as one.
    pub async fn tables(&mut self, nodes: &[String], operation: &str) -> Vec<Fact> {
        let mut rows = Vec::new();
        for node in nodes {
            rows.extend(self.table(node, operation).await);
        }
        rows
    }
}
