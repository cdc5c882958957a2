//! Host patterns: `leaf[01:08:2]`, `sw-[a:c]`, `r1:2222`.

use crate::inventory::address;

const MAX_HOSTS: usize = 100_000;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The names that a pattern stands for, and its port.
pub(super) fn expand(pattern: &str) -> Result<(Vec<String>, Option<u16>), String> {
    let is_ipv6 = |text: &str| text.parse::<std::net::Ipv6Addr>().is_ok();
    let (mut rest, port) = match pattern.rsplit_once(':') {
        Some((host, port)) if !is_ipv6(pattern) && !port.contains(']') => (host, Some(address::parse_port(port)?)),
        _ => (pattern, None),
    };
    if let Some(ip) = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|ip| is_ipv6(ip)) {
        return Ok((vec![ip.to_owned()], port));
    }
    let mut names = vec![String::new()];
    while let Some((head, tail)) = rest.split_once('[') {
        let read = tail.split_once(']').and_then(|(inside, tail)| Some((range(inside)?, tail)));
        let (values, tail) = read.ok_or("a range is written [01:20], [1:9:2] or [a:f]")?;
        if names.len().saturating_mul(values.len()) > MAX_HOSTS {
            return Err(format!("the range holds over {MAX_HOSTS} hosts"));
        }
        names = names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}{head}{value}"))).collect();
        rest = tail;
    }
    let names: Vec<String> = names.into_iter().map(|name| name + rest).collect();
    // Such a line may be another tool's, with a password among its fields, and must not become a name.
    if names.iter().any(|name| name.contains(':') && !is_ipv6(name)) {
        return Err("a host is written NAME or NAME:PORT".into());
    }
    Ok((names, port))
}

fn range(inside: &str) -> Option<Vec<String>> {
    let (first, last, stride) = match inside.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, stride] => (first, last, stride.parse().ok().filter(|&stride| stride > 0)?),
        _ => return None,
    };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let values: Vec<String> = match (letter(first), letter(last)) {
        (Some(first), Some(last)) => LETTERS.get(first..=last)?.chars().step_by(stride).map(String::from).collect(),
        _ => {
            let width = if first.starts_with('0') { first.len().min(20) } else { 0 };
            let numbers = (if first.is_empty() { 0 } else { first.parse::<u32>().ok()? })..=last.parse().ok()?;
            numbers.step_by(stride).take(MAX_HOSTS + 1).map(|number| format!("{number:0width$}")).collect()
        }
    };
    (!values.is_empty()).then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_inclusive_padded_and_strided() {
        let names = |pattern| expand(pattern).map(|(names, port)| (names.join(" "), port));
        assert_eq!(names("l[08:12:2]"), Ok(("l08 l10 l12".into(), None)));
        assert_eq!(names("[a:b]-[9:10].net:2222"), Ok(("a-9.net a-10.net b-9.net b-10.net".into(), Some(2222))));
        assert_eq!(names("2001:db8::1"), Ok(("2001:db8::1".into(), None)));
        assert_eq!(names("[2001:db8::1]:830"), Ok(("2001:db8::1".into(), Some(830))));
        for wrong in [
            "r[5:1]",
            "r[1:5:0]",
            "r[1-5]",
            "r[c:a]",
            "r[1:4000000000]",
            "r[1:999][1:999]",
            "r[1",
            "r1:ios:noc:secret:22",
        ] {
            assert!(expand(wrong).is_err(), "{wrong}");
        }
    }
}
