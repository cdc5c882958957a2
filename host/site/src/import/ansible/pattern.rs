//! Host patterns: `leaf[01:08:2]`, `sw-[a:c]`, `r1:2222`.

use crate::inventory::address;

/// For all the ranges of an import together, since a short file can hold many.
const MAX_HOSTS: usize = 100_000;
/// Longer than any host's name, and each host of a range gets a copy.
const LONGEST_PATTERN: usize = 300;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The names that a pattern stands for, and its port. `expanded` counts the names that ranges have given.
pub(super) fn expand(pattern: &str, expanded: &mut usize) -> Result<(Vec<String>, Option<u16>), String> {
    let is_ipv6 = |text: &str| text.parse::<std::net::Ipv6Addr>().is_ok();
    let (mut rest, port) = match pattern.rsplit_once(':') {
        Some((host, port)) if !is_ipv6(pattern) && !port.contains(']') => (host, Some(address::parse_port(port)?)),
        _ => (pattern, None),
    };
    if let Some(ip) = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|ip| is_ipv6(ip)) {
        return Ok((vec![ip.to_owned()], port));
    }
    let (mut ranges, mut count) = (Vec::new(), 1_usize);
    while let Some((head, tail)) = rest.split_once('[') {
        if pattern.len() > LONGEST_PATTERN {
            return Err(format!("a name with a range may have {LONGEST_PATTERN} characters at most"));
        }
        let read = tail.split_once(']').and_then(|(inside, tail)| Some((range(inside)?, tail)));
        let (values, tail) = read.ok_or("a range is written [01:20], [1:9:2] or [a:f]")?;
        count = count.saturating_mul(values.len());
        if count > MAX_HOSTS - *expanded {
            return Err(format!("the ranges of one import may hold {MAX_HOSTS} hosts at most"));
        }
        ranges.push((head, values));
        rest = tail;
    }
    *expanded += if ranges.is_empty() { 0 } else { count };
    let mut names = vec![String::new()];
    for (head, values) in ranges {
        let values: Vec<String> = values.collect();
        names = names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}{head}{value}"))).collect();
    }
    let names: Vec<String> = names.into_iter().map(|name| name + rest).collect();
    // Such a line may be another tool's, with a password among its fields, and must not become a name.
    if names.iter().any(|name| name.contains(':') && !is_ipv6(name)) {
        return Err("a host is written NAME or NAME:PORT".into());
    }
    Ok((names, port))
}

/// Lazy, so that a range is counted before it is spelt out.
fn range(inside: &str) -> Option<Box<dyn ExactSizeIterator<Item = String>>> {
    let (first, last, stride) = match inside.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, stride] => (first, last, stride.parse().ok().filter(|&stride| stride > 0)?),
        _ => return None,
    };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let values: Box<dyn ExactSizeIterator<Item = String>> = match (letter(first), letter(last)) {
        (Some(first), Some(last)) => {
            Box::new(LETTERS.get(first..=last)?.bytes().step_by(stride).map(|letter| char::from(letter).into()))
        }
        _ => {
            let width = if first.starts_with('0') { first.len().min(20) } else { 0 };
            let first = if first.is_empty() { 0 } else { first.parse::<u32>().ok()? };
            let numbers = first..last.parse::<u32>().ok()?.checked_add(1)?;
            Box::new(numbers.step_by(stride).map(move |number| format!("{number:0width$}")))
        }
    };
    (values.len() > 0).then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_inclusive_padded_and_strided() {
        let names = |pattern| expand(pattern, &mut 0).map(|(names, port)| (names.join(" "), port));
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
            assert!(expand(wrong, &mut 0).is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_ranges_of_an_import_share_one_limit() {
        let mut expanded = 0;
        let mut count = |pattern: &str| expand(pattern, &mut expanded).map(|(names, _)| names.len());
        assert!(count(&format!("{}[1:2]", "r".repeat(LONGEST_PATTERN))).unwrap_err().contains("300 characters"));
        assert_eq!(count("a[1:60000]"), Ok(60_000));
        assert!(count("b[0:40000]").unwrap_err().contains("100000 hosts"));
        assert_eq!((count("b[1:40000]"), count("c")), (Ok(40_000), Ok(1)));
        assert!(count("d[1:1]").is_err());
    }
}
