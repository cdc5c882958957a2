//! When the whole table stands in for a look-up, and when it is too large to.

use std::sync::atomic::Ordering;

use linesman_core::{Check, CitedRow, Collection, Coverage, Halt, Operation, Outcome, Request};

use crate::Reader;

const MOST_ROUTES: i64 = 50_000;
/// About a minute and a half of JSON at 9,600 baud.
const MOST_ROUTES_ON_A_CONSOLE: i64 = 200;

impl Reader {
    pub(crate) async fn collect_operation(
        &self,
        device: &str,
        operation: &Operation,
        request: &Request,
    ) -> Result<Collection, Halt> {
        let target = self.shared.target(device)?;
        let (is_captured, whole) = (target.device.capture().is_some(), operation.widened());
        let is_of_routes = !is_captured && matches!(operation.name.as_str(), "routes" | "bgp_routes");
        let may_be_huge = whole.is_some() && is_of_routes;
        let unasked = |why: String| {
            let (device, operation, checks, rows) = (target.device.name.clone(), operation.clone(), vec![], vec![]);
            Ok(Collection { device, operation, checks, rows, coverage: Coverage::Failed(why) })
        };
        if is_of_routes
            && whole.is_none()
            && self.is_on_a_console(device)?
            && let Some(why) = self.why_too_large(device, request).await?
        {
            return unasked(format!("{why} on a console; ask for one prefix or address"));
        }
        let commands = async |operation: &Operation| {
            let steps = self.steps(device, operation).await?.unwrap_or_default();
            Ok::<_, Halt>(Vec::from_iter(steps.into_iter().map(|step| step.command)))
        };
        if let Some(whole) = whole.as_ref().filter(|_| may_be_huge)
            && let own = commands(operation).await?
            && !own.is_empty()
            && own == commands(whole).await?
            && let Some(why) = self.why_too_large(device, request).await?
        {
            return unasked(format!("its platform cannot look up one route, and {why}"));
        }

        let first = self.collect_once(device, operation, request).await?;
        let is_answered = |check: &Check| match check.outcome {
            Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Unclear => true,
            outcome => is_captured && outcome == Outcome::Refused,
        };
        if first.checks.is_empty()
            || !first.rows.is_empty()
            || first.is_whole()
            || !first.checks.iter().all(is_answered)
        {
            return Ok(first);
        }
        let is_tried = |command: &String| first.checks.iter().any(|check| check.command == *command);
        if let Some(whole) = &whole
            && !commands(whole).await?.iter().all(is_tried)
            && !(may_be_huge && self.why_too_large(device, request).await?.is_some())
            && let second = self.collect_once(device, whole, request).await?
            && matches!(second.coverage, Coverage::Complete | Coverage::Partial(_))
        {
            return Ok(Collection { operation: operation.clone(), ..second });
        }
        // A saved table that names the VRF in its rows covers that VRF.
        let mut of_all = whole.unwrap_or_else(|| operation.clone());
        if let Some(vrf) = of_all.arguments.remove("vrf").filter(|_| is_captured)
            && let mut third = self.collect_once(device, &of_all, request).await?
            && third.rows.iter().any(|cited| cited.row.values.get("vrf") == Some(&vrf))
        {
            third.rows.retain(|cited| cited.row.values.get("vrf") == Some(&vrf));
            return Ok(Collection { operation: operation.clone(), ..third });
        }
        Ok(first)
    }

    fn is_on_a_console(&self, device: &str) -> Result<bool, Halt> {
        let inventory = &self.shared.site.inventory;
        Ok(self.shared.target(&inventory.login_of(inventory.require(device)?).name)?.is_slow.load(Ordering::Relaxed))
    }

    /// A full Internet table is never read for the sake of one address.
    async fn why_too_large(&self, device: &str, request: &Request) -> Result<Option<String>, Halt> {
        let sizes = self.collect_once(device, &Operation::new("table_sizes"), request).await?;
        let most = if self.is_on_a_console(device)? { MOST_ROUTES_ON_A_CONSOLE } else { MOST_ROUTES };
        let of_routes = sizes.rows.iter().filter(|cited| cited.row.text("table") == Some("routes"));
        Ok(match of_routes.filter_map(|cited| cited.row.integer("rows")).reduce(i64::saturating_add) {
            Some(routes) => (routes > most).then(|| format!("its {routes} routes are too many to read")),
            // Only BGP brings that many.
            None => {
                let peers = self.collect_once(device, &Operation::new("bgp"), request).await?;
                let is_many = |peer: &CitedRow| match peer.row.integer("prefixes_received") {
                    Some(prefixes) => prefixes > most,
                    None => peer.row.text("state") == Some("established"),
                };
                peers.rows.iter().any(is_many).then(|| "BGP may have given it too many routes to read".to_owned())
            }
        })
    }
}
