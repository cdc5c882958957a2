//! Interface rates from two samples of the byte counters, for a device that keeps no averages.

use std::time::Duration;

use linesman_core::{CitedRow, Collection, Coverage, Device, Operation, Row, Value};

use crate::measure::bits_per_second;
use crate::{Bench, Freshness};

const BETWEEN_SAMPLES: Duration = Duration::from_secs(1);
const REASON: &str = "to see how fast its byte counters rise";

/// None if no way in counts bytes.
pub(super) async fn sample(bench: &dyn Bench, rows: &[&Device], operation: &Operation) -> Option<Collection> {
    let (counters, interfaces) = (Operation::new("counters"), Operation::new("interfaces"));
    for row in rows.iter().filter(|row| row.capture().is_none()) {
        let first = bench.collect(&row.name, &counters, REASON, Freshness::Resample).await.ok()?;
        if first.coverage == Coverage::Complete && first.rows.iter().all(|it| it.row.integer("rx_bytes").is_none()) {
            continue;
        }
        bench.pause(BETWEEN_SAMPLES).await;
        let second = bench.collect(&row.name, &counters, REASON, Freshness::Resample).await.ok()?;
        let mut rates = Vec::from_iter(second.rows.iter().filter_map(|later| rate(&first, &second, later)));
        for way_in in bench.inventory().rows_of(row.node()) {
            let Ok(ports) = bench.collect(&way_in.name, &interfaces, "to learn their speeds", Freshness::Reuse).await
            else {
                continue;
            };
            for CitedRow { row: rate, .. } in &mut rates {
                let port = ports.rows.iter().find(|port| port.row.text("name") == rate.text("interface"));
                let speed = port.and_then(|port| port.row.values.get_key_value("speed_bps"));
                rate.values.extend(speed.map(|(name, speed)| (name.clone(), speed.clone())));
            }
        }
        let coverage = if first.coverage == Coverage::Complete { &second.coverage } else { &first.coverage };
        return Some(Collection {
            device: row.name.clone(),
            operation: operation.clone(),
            checks: [first.checks.clone(), second.checks.clone()].concat(),
            rows: rates,
            coverage: coverage.clone(),
        });
    }
    None
}

fn rate(first: &Collection, second: &Collection, later: &CitedRow) -> Option<CitedRow> {
    let name = later.row.text("interface")?;
    let earlier = first.rows.iter().find(|it| it.row.text("interface") == Some(name))?;
    let elapsed =
        second.check(later.evidence)?.collected_at.duration_since(first.check(earlier.evidence)?.collected_at);
    let mut row =
        Row { kind: "rate".to_owned(), values: [("interface".to_owned(), name.into())].into(), ..later.row.clone() };
    row.value_spans.retain(|name, _| name == "interface");
    for (counter, rate) in [("rx_bytes", "rx_bps"), ("tx_bytes", "tx_bps")] {
        let bps = bits_per_second(later.row.integer(counter)? - earlier.row.integer(counter)?, elapsed);
        row.values.extend(bps.map(|bps| (rate.to_owned(), Value::Integer(bps))));
    }
    Some(CitedRow { evidence: later.evidence, row })
}
