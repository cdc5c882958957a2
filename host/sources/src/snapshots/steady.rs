//! What of a table holds still on a network that nobody touches.

use linesman_core::table::{Role, schema_of_kind};
use linesman_core::{CitedRow, Row};

/// A client's port, which a program takes and gives up as it pleases.
const FIRST_EPHEMERAL_PORT: i64 = 32768;

/// The rows without timers, counters and passing connections.
pub(super) fn steady(rows: &[CitedRow]) -> Vec<CitedRow> {
    let strip = |CitedRow { evidence, row }: &CitedRow| {
        let (schema, mut values) = (schema_of_kind(&row.kind)?, row.values.clone());
        values.retain(|name, _| schema.column(name).is_none_or(|column| column.role != Role::Moving));
        match (row.kind.as_str(), row.text("state")) {
            ("arp", Some("reachable" | "stale")) => _ = values.remove("state"),
            ("socket", Some(state)) if !state.starts_with("listen") && !state.starts_with("unconn") => return None,
            _ => {}
        }
        let row = Row { kind: row.kind.clone(), values, span: 0..0, value_spans: Default::default() };
        Some(CitedRow { evidence: *evidence, row })
    };
    rows.iter().filter_map(strip).collect()
}

/// Whether the row comes and goes with traffic.
pub(super) fn ages(row: &Row) -> bool {
    match row.kind.as_str() {
        "arp" => row.text("state") != Some("static"),
        "mac" => row.boolean("local") != Some(true),
        "socket" => row.text("protocol") == Some("udp") && row.integer("port") >= Some(FIRST_EPHEMERAL_PORT),
        _ => false,
    }
}

/// Whether two values of a column mean the same, though they differ.
pub(super) fn is_alike(column: &str, before: &Row, after: &Row) -> bool {
    let both = |test: fn(&Row) -> bool| test(before) && test(after);
    match (before.kind.as_str(), column) {
        // A session that is down goes round these states as it tries again.
        ("bgp_peer", "state") => both(|row| row.text("state") != Some("established")),
        // A neighbour that was not needed for a while is asked for again.
        ("arp", "state" | "mac") => both(ages) && !both(|row| row.text("mac").is_some() && row.text("state").is_none()),
        ("filter_set", "members") => both(|row| row.boolean("dynamic") == Some(true)),
        _ => false,
    }
}
