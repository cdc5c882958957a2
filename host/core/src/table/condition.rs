//! A test of a row, such as `state!=established` or `rx_errors>0 or tx_errors>0`.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use wildmatch::WildMatch;

use super::{COMMON, Column, Form, column, no_such, schemas_of, usual_value};
use crate::Value;
use crate::interface::same_interface;
use crate::text::{nearest, parse_mac, shorten};

/// Longer signs come first, so that `<=` is not read as `<`.
const SIGNS: [(&str, Sign, bool); 13] = [
    (" not contains ", Sign::Contains, true),
    (" contains ", Sign::Contains, false),
    (" not in ", Sign::In, true),
    (" in ", Sign::In, false),
    ("!=", Sign::Is, true),
    ("!~", Sign::Like, true),
    ("==", Sign::Is, false),
    ("<=", Sign::Above, true),
    (">=", Sign::Below, true),
    ("=", Sign::Is, false),
    ("~", Sign::Like, false),
    ("<", Sign::Below, false),
    (">", Sign::Above, false),
];

/// Holds if any of its tests does.
#[derive(Debug, Clone, PartialEq)]
pub struct Condition {
    written: String,
    tests: Vec<Test>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// The row lacks the value.
    Unknown,
    Yes,
}

#[derive(Debug, Clone, PartialEq)]
struct Test {
    column: String,
    sign: Sign,
    is_negated: bool,
    wanted: Vec<Wanted>,
    /// What stands in for a value that the row leaves out.
    usual: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sign {
    Is,
    Like,
    Below,
    Above,
    Contains,
    In,
}

#[derive(Debug, Clone, PartialEq)]
struct Wanted {
    text: String,
    number: Option<f64>,
    net: Option<IpNet>,
}

impl Condition {
    /// The columns of a plugin's own operation are not known, and so not checked.
    pub fn parse(written: &str, operation: &str) -> Result<Self, String> {
        let written = written.trim();
        let mut parts: Vec<String> = Vec::new();
        for part in written.split(" or ") {
            match parts.last_mut() {
                // The word is part of the text that is looked for.
                Some(last) if split(part).is_none() && last.contains('~') => *last += &format!(" or {part}"),
                _ => parts.push(part.to_owned()),
            }
        }
        let tests = parts.iter().map(|part| Test::parse(part.trim(), operation)).collect::<Result<_, _>>()?;
        Ok(Self { written: written.to_owned(), tests })
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().map(|test| test.column.as_str())
    }

    pub fn truth<'a>(&self, value_of: impl Fn(&str) -> Option<&'a Value>) -> Truth {
        self.tests.iter().map(|test| test.truth(value_of(&test.column))).max().unwrap_or(Truth::No)
    }

    /// A row that lacks the value is kept by `!=`, since it may be what is looked for.
    pub fn keeps<'a>(&self, value_of: impl Fn(&str) -> Option<&'a Value>) -> bool {
        self.tests.iter().any(|test| match test.truth(value_of(&test.column)) {
            Truth::Unknown => test.is_negated && !matches!(test.sign, Sign::Below | Sign::Above),
            truth => truth == Truth::Yes,
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

fn split(written: &str) -> Option<(&str, (Sign, bool), &str)> {
    let found = SIGNS.iter().filter_map(|&(text, sign, not)| Some((written.find(text)?, text.len(), (sign, not))));
    let (at, length, sign) = found.min_by_key(|(at, ..)| *at)?;
    Some((written[..at].trim(), sign, written[at + length..].trim()))
}

impl Test {
    fn parse(written: &str, operation: &str) -> Result<Self, String> {
        let Some((name, (sign, is_negated), value)) = split(written).filter(|(name, ..)| !name.is_empty()) else {
            return Err(format!(
                "{:?} is no condition; write a column, one of = != < <= > >= ~ !~ in contains, and a value, as in \
                 state!=established",
                shorten(written, 60)
            ));
        };
        let name = name.to_lowercase();
        check_column(operation, &name)?;
        let value = value.trim_matches(['"', '\'']);
        if sign != Sign::Like && (value.starts_with(['=', '<', '>', '~', '!']) || value.contains(" and ")) {
            return Err(format!("{:?} is not one condition; give each by itself", shorten(written, 60)));
        }
        let items = if sign == Sign::Like { vec![value] } else { value.split(',').map(str::trim).collect() };
        let column = column(operation, &name);
        let wanted = items.iter().map(|item| Wanted::parse(item, &name, sign, column)).collect::<Result<_, _>>()?;
        let is_flag = column.is_some_and(|column| column.form == Form::Flag);
        let usual = if is_flag { Some(false.into()) } else { usual_value(&name).map(Value::from) };
        Ok(Self { column: name, sign, is_negated, wanted, usual })
    }

    fn truth(&self, value: Option<&Value>) -> Truth {
        let is_about_presence = self.sign == Sign::Is && self.wanted[0].text.is_empty();
        let holds = match value.or(self.usual.as_ref()) {
            value if is_about_presence => value.is_none_or(|value| value.to_string().is_empty()),
            None => return Truth::Unknown,
            Some(Value::List(items)) => items.iter().any(|item| self.fits(item)),
            Some(Value::Text(text)) => self.fits(text),
            Some(other) => self.fits(&other.to_string()),
        };
        if holds == self.is_negated { Truth::No } else { Truth::Yes }
    }

    fn fits(&self, text: &str) -> bool {
        self.wanted.iter().any(|wanted| {
            let numbers = || wanted.number.and_then(|it| Some((text.parse::<f64>().ok()?, it)));
            let nets = || wanted.net.and_then(|it| Some((net(text)?, it)));
            match self.sign {
                Sign::Below => numbers().is_some_and(|(own, it)| own < it),
                Sign::Above => numbers().is_some_and(|(own, it)| own > it),
                Sign::Like if wanted.text.contains('*') => WildMatch::new_case_insensitive(&wanted.text).matches(text),
                Sign::Like => text.to_lowercase().contains(&wanted.text),
                Sign::Contains if wanted.net.is_some() => nets().is_some_and(|(own, it)| own.contains(&it)),
                Sign::In if wanted.net.is_some() => nets().is_some_and(|(own, it)| it.contains(&own)),
                Sign::Contains if wanted.number.is_none() => text.to_lowercase().contains(&wanted.text),
                _ if wanted.net.is_some() => nets().is_some_and(|(own, it)| own == it),
                _ => {
                    text.eq_ignore_ascii_case(&wanted.text)
                        || wanted.number.is_some_and(|number| is_in_range(number, text))
                        || (names_interface(&self.column) && same_interface(text, &wanted.text))
                }
            }
        })
    }
}

pub(super) fn check_column(operation: &str, name: &str) -> Result<(), String> {
    let schemas = schemas_of(operation);
    if schemas.is_empty() || COMMON.contains(&name) || column(operation, name).is_some() {
        return Ok(());
    }
    let mut names = Vec::from_iter(schemas.iter().flat_map(|schema| &schema.columns).map(|column| column.name));
    names.insert(0, "device");
    Err(no_such(&format!("`{operation}` has no column"), name, names))
}

impl Wanted {
    fn parse(item: &str, name: &str, sign: Sign, column: Option<&Column>) -> Result<Self, String> {
        let mut text = item.to_lowercase();
        let (form, number) = (column.map(|column| column.form), number(&text));
        let is_exact = matches!(sign, Sign::Is | Sign::In) && !text.is_empty();
        let wrong = |what: &str| Err(format!("{:?} is not {what}, which `{name}` needs here", shorten(item, 60)));
        let is_order = matches!(sign, Sign::Below | Sign::Above);
        if is_order && form.is_some_and(|form| form != Form::Number) && !name.ends_with("port") {
            return Err(format!("`{name}` is not a number, so it cannot be compared with < or >"));
        }
        if number.is_none() && (is_order || (is_exact && form == Some(Form::Number))) {
            return wrong("a number");
        }
        if is_exact && matches!(form, Some(Form::Boolean | Form::Flag)) {
            text = match text.as_str() {
                "true" | "yes" => "true".to_owned(),
                "false" | "no" => "false".to_owned(),
                _ => return wrong("true or false"),
            };
        }
        if is_exact && name.ends_with("mac") {
            let Some(mac) = parse_mac(&text) else { return wrong("a MAC address") };
            text = mac;
        }
        let is_of_addresses = ["prefix", "address", "next_hop"].iter().any(|end| name.ends_with(end));
        let is_numeric = text.contains('.') && text.chars().all(|c| c.is_ascii_digit() || "./".contains(c));
        if sign != Sign::Like && is_of_addresses && is_numeric && net(&text).is_none() {
            return wrong("an address or a prefix");
        }
        if let Some(Column { words, is_open, .. }) = column.filter(|it| is_exact && !it.words.contains(&text.as_str()))
        {
            let is_slip = nearest(&text, words.iter().copied())
                .is_some_and(|word| word.len() > 4 && strsim::osa_distance(word, &text) < 3 && !text.contains(word));
            if !is_open || is_slip {
                return Err(no_such(&format!("`{name}` is never"), item, words.iter().copied()));
            }
        }
        Ok(Self { number, net: net(&text), text })
    }
}

/// `80%`, `10k`, `1.5G`.
fn number(text: &str) -> Option<f64> {
    let units = [("%", 1.0), ("k", 1e3), ("m", 1e6), ("g", 1e9), ("", 1.0)];
    let scaled = |(unit, scale): (&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
    units.into_iter().find_map(scaled).filter(|number| number.is_finite())
}

pub(super) fn net(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// Lists of VLANs and of ports hold ranges.
fn is_in_range(number: f64, text: &str) -> bool {
    let (low, high) = text.split_once('-').filter(|(low, _)| !low.is_empty()).unwrap_or((text, text));
    low.parse().is_ok_and(|low: f64| low <= number) && high.parse().is_ok_and(|high: f64| number <= high)
}

fn names_interface(column: &str) -> bool {
    column.contains("interface") || matches!(column, "name" | "lag" | "master" | "parent" | "root_port")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn truth(operation: &str, condition: &str, value: Option<Value>) -> Truth {
        Condition::parse(condition, operation).unwrap().truth(|_| value.as_ref())
    }

    #[test]
    fn values_are_compared_by_what_they_mean() {
        let list = |items: &[&str]| Value::List(items.iter().map(|item| (*item).to_owned()).collect());
        for (operation, condition, value, holds) in [
            ("bgp", "state != Established", "idle".into(), true),
            ("bgp", "state=idle,active", "active".into(), true),
            ("bgp", "prefixes_received>=1k", 1000.into(), true),
            ("bgp", "prefixes_received<9", 10.into(), false),
            ("bgp", "neighbor=2001:DB8:0::1", "2001:db8::1".into(), true),
            ("routes", "prefix contains 192.0.2.9", "192.0.2.0/24".into(), true),
            ("routes", "prefix in 192.0.2.0/25", "192.0.2.0/24".into(), false),
            ("arp", "address=192.0.2.1", "192.0.2.11".into(), false),
            ("arp", "mac=0200.0000.00AB", "02:00:00:00:00:ab".into(), true),
            ("interfaces", "name=gi0/1", "GigabitEthernet0/1".into(), true),
            ("interfaces", "name~swp*", "xswp1".into(), false),
            ("trunks", "allowed_vlans contains 25", list(&["1", "20-30"]), true),
            ("trunks", "allowed_vlans=2", list(&["1", "20-30"]), false),
            ("optics", "rx_dbm<-20", Value::Number(-23.5), true),
            ("configuration", "line~this or that", "banner this or that".into(), true),
        ] {
            assert_eq!(truth(operation, condition, Some(value)) == Truth::Yes, holds, "{condition}");
        }
    }

    #[test]
    fn a_missing_value_is_unknown_unless_its_absence_means_something() {
        assert_eq!(truth("counters", "rx_errors<=0", None), Truth::Unknown);
        assert_eq!(truth("ntp", "synchronized=true", None), Truth::Unknown);
        assert_eq!(truth("bgp", "shutdown=no", None), Truth::Yes);
        assert_eq!(truth("bgp", "vrf=default", None), Truth::Yes);
        assert_eq!(truth("interfaces", "description=", None), Truth::Yes);
    }

    #[test]
    fn a_mistake_names_the_word_and_the_nearest() {
        for (condition, told) in [
            ("stat=idle", "\"stat\"; did you mean \"state\"?"),
            ("state!=establised", "\"establised\"; did you mean \"established\"?"),
            ("state=down", "`state` is never \"down\""),
            ("remote_as>many", "\"many\" is not a number"),
            ("state", "is no condition"),
            ("remote_as=>5", "is not one condition"),
        ] {
            let mistake = Condition::parse(condition, "bgp").unwrap_err();
            assert!(mistake.contains(told), "{mistake}");
        }
    }
}
