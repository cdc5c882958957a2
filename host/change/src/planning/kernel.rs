//! What differs where a change acts straight on a kernel, with no configuration that would put things back.

use std::net::Ipv6Addr;

use linesman_core::change::Expectation;
use linesman_core::{Operation, Row};

use super::{Asked, word};
use crate::survey::{Obstacle, Survey};

/// A platform that gives these rows is changed in its kernel.
pub(crate) const ROUTES: &str = "kernel_routes";
/// Below it, an interface has no IPv6.
pub(super) const LEAST_IPV6_MTU: i64 = 1280;

/// An address or a route that the kernel deletes, and that no undo brings back.
pub(super) struct Loss {
    pub name: String,
    pub is_ipv6: bool,
    /// A rollback that fails this has not left the device as it was.
    pub is_there: Expectation,
}

/// The interfaces that are stacked on one, such as its VLANs, whose names need not show that.
pub(super) async fn stacked_on(survey: &mut Survey, asked: &Asked<'_>, name: &str) -> Result<Vec<String>, Obstacle> {
    let mut others = survey.rows(asked.device, &Operation::new("interfaces")).await?;
    let mut stacked: Vec<String> = Vec::new();
    while let Some(at) = others.iter().position(|row| {
        let parent = word(row, "parent");
        parent == name || stacked.contains(&parent)
    }) {
        stacked.push(word(&others.remove(at), "name"));
    }
    Ok(stacked)
}

/// What goes when the interface goes down.
pub(super) async fn lost_with(survey: &mut Survey, asked: &Asked<'_>, name: &str) -> Result<Vec<Loss>, Obstacle> {
    let on_it = |operation: &str| Operation::new(operation).with("interface", name);
    let (addresses, routes) = (on_it("addresses"), on_it(ROUTES));
    let loss = |read: &Operation, row: &Row, key: &str, what: &str| Loss {
        name: format!("{what} {}", word(row, key)),
        is_ipv6: word(row, key).contains(':'),
        is_there: asked.expect(read).with(key, word(row, key)),
    };
    // IPv4 addresses stay, and a link-local one is made anew.
    let is_lost = |row: &&Row| word(row, "address").parse::<Ipv6Addr>().is_ok_and(|it| !it.is_unicast_link_local());
    let own = survey.rows(asked.device, &addresses).await?;
    let mut losses =
        Vec::from_iter(own.iter().filter(is_lost).map(|row| loss(&addresses, row, "address", "the address")));
    let by_it = survey.rows(asked.device, &routes).await?;
    losses.extend(by_it.iter().map(|row| loss(&routes, row, "prefix", "the route to")));
    Ok(losses)
}
