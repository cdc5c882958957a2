//! A platform plugin in Rust, for a made-up switch whose port table gives state as bits, which a profile cannot read.

use linesman_plugin::{
    Context, Failure, Operation, Parsed, Platform, Plugin, Problem, Reply, Row, Span, export_platform,
};

const ENABLED: u8 = 0b01;
const CARRIER: u8 = 0b10;

pub struct Bitswitch;

export_platform!(Bitswitch);

impl Plugin for Bitswitch {
    fn new(_data: &[u8]) -> Result<Self, Problem> {
        Ok(Self)
    }
}

impl Platform for Bitswitch {
    fn describe(&self) -> String {
        include_str!("../description.json").to_owned()
    }

    fn render(&self, operation: &Operation, _context: &Context) -> Result<Vec<String>, Failure> {
        match (operation.name.as_str(), operation.arguments.get("interface")) {
            ("interfaces", Some(name)) => Ok(vec![format!("show ports {name}")]),
            ("interfaces", None) => Ok(vec!["show ports".into()]),
            (other, _) => Err(Failure::Unsupported(format!("no commands for {other}"))),
        }
    }

    fn parse(&self, _operation: &Operation, reply: Reply<'_>, _context: &Context) -> Result<Parsed, Failure> {
        let mut parsed = Parsed::default();
        for (span, line) in reply.lines() {
            match port(reply, line, span.clone()) {
                Some(row) => parsed.rows.push(row),
                None if line.trim().is_empty() || line.starts_with("Port ") => {}
                // Never drop a line in silence: a shorter table would pass for the whole.
                None => parsed.not_understood.push(span),
            }
        }
        Ok(parsed)
    }
}

fn port(reply: Reply<'_>, line: &str, span: Span) -> Option<Row> {
    let [name, flags] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let bits = u8::from_str_radix(flags.strip_prefix("0x")?, 16).ok()?;
    let state = |bit| if bits & bit == 0 { "down" } else { "up" };
    let row = Row::new("interface", span)
        .with_at("name", name, reply.span_of(name)?)
        .with_at("admin", state(ENABLED), reply.span_of(flags)?)
        .with_at("oper", state(CARRIER), reply.span_of(flags)?);
    Some(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_without_carrier_is_down() {
        let reply = Reply::new("show ports", "Port  Flags\np1    0x01\n");
        let parsed = Bitswitch.parse(&Operation::new("interfaces"), reply, &Context::default()).unwrap();
        assert_eq!(parsed.rows[0].values["admin"], "up".into());
        assert_eq!(parsed.rows[0].values["oper"], "down".into());
    }
}
