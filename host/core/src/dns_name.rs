//! Names in the DNS.

/// Longer names are legal, and no host needs one. The bound keeps a look-up from carrying much.
const LONGEST: usize = 100;

/// Whether it is two labels or more of letters, digits and hyphens, the last of which is letters.
pub fn is_well_formed(name: &str) -> bool {
    let is_label = |label: &str| {
        label.len() < 64
            && label.starts_with(|c: char| c.is_ascii_alphanumeric())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let ends_well = |(_, last): (&str, &str)| last.len() > 1 && last.chars().all(|c| c.is_ascii_alphabetic());
    name.len() <= LONGEST && name.split('.').all(is_label) && name.rsplit_once('.').is_some_and(ends_well)
}

/// Whether it is the domain itself, or below it.
pub fn is_within(name: &str, domain: &str) -> bool {
    let (name, domain) = (name.to_ascii_lowercase(), domain.trim_matches('.').to_ascii_lowercase());
    name.strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
