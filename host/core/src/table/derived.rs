//! Columns and rows that the host works out from what a device said.

use super::Values;
use crate::{Row, Value};

/// Adds the sums and shares that the row's own values give.
pub fn derive(kind: &str, values: &mut Values) {
    let number = |name: &str| match values.get(name)? {
        Value::Integer(number) => Some(*number as f64),
        Value::Number(number) => Some(*number),
        _ => None,
    };
    let combined = |names: [&str; 2], by: fn(f64, f64) -> f64| names.into_iter().filter_map(number).reduce(by);
    let share = |part: f64, whole: f64| (whole > 0.0).then(|| 100.0 * part / whole);
    let derived = match kind {
        "counter" => vec![
            (
                "errors",
                combined(["rx_errors", "tx_errors"], |a, b| a + b)
                    .into_iter()
                    .chain(number("crc_errors"))
                    .reduce(f64::max),
            ),
            ("drops", combined(["rx_drops", "tx_drops"], |a, b| a + b)),
        ],
        "rate" => {
            let busier = combined(["rx_bps", "tx_bps"], f64::max);
            vec![("bps", busier), ("percent", busier.zip(number("speed_bps")).and_then(|(bps, all)| share(bps, all)))]
        }
        "health" => {
            let used = number("used").or_else(|| Some(number("total")? - number("free")?));
            let total = number("total").or_else(|| Some(number("used")? + number("free")?));
            vec![("percent", number("idle_percent").map(|idle| 100.0 - idle).or_else(|| share(used?, total?)))]
        }
        _ => Vec::new(),
    };
    for (name, number) in derived.into_iter().filter_map(|(name, number)| Some((name, (number? * 10.0).round() / 10.0)))
    {
        let value = if number.fract() == 0.0 { Value::Integer(number as i64) } else { Value::Number(number) };
        values.entry(name.to_owned()).or_insert(value);
    }
}

/// A row for each line of a configuration, with the less indented lines that it stands under.
pub fn config_lines(text: &str) -> Vec<Row> {
    let (mut rows, mut above, mut end) = (Vec::new(), Vec::<(usize, &str)>::new(), 0);
    for whole in text.split_inclusive('\n') {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        let start = end + indent;
        end += whole.len();
        if line.chars().all(|c| "!#{}".contains(c)) {
            continue;
        }
        above.retain(|(depth, _)| *depth < indent);
        let mut values = Values::from([("line".to_owned(), line.into())]);
        if !above.is_empty() {
            let under = Vec::from_iter(above.iter().map(|(_, heading)| heading.trim_end_matches(" {")));
            values.insert("under".to_owned(), under.join(" > ").into());
        }
        above.push((indent, line));
        let (kind, span) = ("config_line".to_owned(), start..start + line.len());
        rows.push(Row { kind, values, span, value_spans: Default::default() });
    }
    rows
}

/// Whether two lines' `secrets` are the same. Unknown where a salt differs.
pub fn same_secret(first: &[String], second: &[String]) -> Option<bool> {
    let salt = |mark: &str| Some(mark.strip_prefix("salted:")?.split(':').next()?.to_owned());
    let each = first.iter().zip(second).map(|(a, b)| (a == b || salt(a) == salt(b)).then_some(a == b));
    let each = Vec::from_iter(each);
    if each.contains(&Some(false)) {
        return Some(false);
    }
    (first.len() == second.len() && !each.contains(&None)).then_some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_come_from_whatever_the_device_gives() {
        for (kind, given, percent) in [
            ("health", &[("used", 1), ("free", 3)][..], Some(25)),
            ("health", &[("total", 10), ("free", 1)], Some(90)),
            ("health", &[("idle_percent", 97)], Some(3)),
            ("rate", &[("rx_bps", 10), ("tx_bps", 80), ("speed_bps", 100)], Some(80)),
            ("rate", &[("rx_bps", 10), ("speed_bps", 0)], None),
        ] {
            let mut values = given.iter().map(|(name, number)| ((*name).to_owned(), Value::Integer(*number))).collect();
            derive(kind, &mut values);
            assert_eq!(values.get("percent"), percent.map(Value::Integer).as_ref(), "{given:?}");
        }
    }

    #[test]
    fn a_line_knows_its_section_and_its_place() {
        let text = "system {\n  services {\n    telnet;\n  }\n}\nline vty 0 4\n transport input ssh\n";
        let rows = config_lines(text);
        assert_eq!((rows[2].text("under"), &text[rows[2].span.clone()]), (Some("system > services"), "telnet;"));
        assert_eq!((rows[3].text("under"), rows[4].text("under")), (None, Some("line vty 0 4")));
    }
}
