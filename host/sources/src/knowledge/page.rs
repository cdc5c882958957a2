//! A runbook or a note: Markdown, after front matter that says whom and when it is for.

use std::collections::BTreeMap;

use jiff::civil::Date;
use linesman_core::Digest;
use linesman_core::text::{did_you_mean, shorten};

const KEYS: [&str; 6] = ["title", "scope", "author", "version", "effective", "expires"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Page {
    pub name: String,
    /// Selectors. None: every device.
    pub scope: Vec<String>,
    pub author: Option<String>,
    /// As the page gives it, or else the start of its digest.
    pub version: String,
    pub effective: Option<Date>,
    /// The last day on which it holds.
    pub expires: Option<Date>,
    /// Each begins with its heading.
    pub sections: Vec<String>,
    /// The case that it is the closure of.
    pub case: Option<linesman_core::CaseId>,
}

impl Page {
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let (fields, body) = front_matter(text)?;
        // A slip in `expires` would otherwise keep a note alive for good.
        let is_slip = |key: &&String| {
            !KEYS.contains(&key.as_str()) && key.get(..3).is_some_and(|it| ["exp", "eff", "sco"].contains(&it))
        };
        if let Some(key) = fields.keys().find(is_slip) {
            return Err(format!("has the key {key:?}{}", did_you_mean(key, KEYS)));
        }
        let one = |key: &str| fields.get(key).map(|values| values.join(", ")).filter(|value| !value.is_empty());
        let date = |key: &str| {
            let wrong = |text: &str| format!("has {key}: {:?}; write a date such as 2026-03-31", shorten(text, 40));
            one(key).map(|text| text.parse::<Date>().map_err(|_| wrong(&text))).transpose()
        };
        let (mut sections, mut in_code) = (vec![one("title").map(|title| title + "\n").unwrap_or_default()], false);
        for line in body.lines() {
            in_code ^= line.starts_with("```");
            let has_prose =
                sections.last().is_some_and(|it| it.lines().any(|line| !line.is_empty() && !line.starts_with('#')));
            if line.starts_with('#') && !in_code && has_prose {
                sections.push(String::new());
            }
            sections.last_mut().into_iter().for_each(|section| section.extend([line, "\n"]));
        }
        let scope = fields.get("scope").into_iter().flatten().flat_map(|list| list.split(',')).map(str::trim);
        Ok(Self {
            name: name.to_owned(),
            scope: scope.filter(|selector| !selector.is_empty()).map(str::to_owned).collect(),
            case: None,
            author: one("author"),
            version: one("version").unwrap_or_else(|| Digest::of(text).short()),
            effective: date("effective")?,
            expires: date("expires")?,
            sections,
        })
    }

    /// Why it does not hold on this day.
    pub fn lapse(&self, today: Date) -> Option<String> {
        let expired = self.expires.filter(|last| *last < today).map(|last| format!("expired on {last}"));
        expired.or(self.effective.filter(|first| *first > today).map(|first| format!("holds only from {first}")))
    }
}

type Fields = BTreeMap<String, Vec<String>>;

fn front_matter(text: &str) -> Result<(Fields, &str), String> {
    /// Every scalar is read as it was written, so that version 1.10 does not become 1.1.
    #[derive(serde::Deserialize)]
    struct Scalars {
        version: Option<String>,
    }
    let Some(rest) =
        text.trim_start().strip_prefix("---").filter(|rest| rest.trim_start_matches(' ').starts_with('\n'))
    else {
        return Ok((Fields::new(), text));
    };
    let (head, body) = rest.split_once("\n---").ok_or("has front matter that does not end with ---")?;
    let wrong = |error: serde_saphyr::Error| {
        format!("has front matter that is not YAML: {}", error.to_string().lines().next().unwrap_or_default())
    };
    let values: Option<BTreeMap<String, serde_json::Value>> = serde_saphyr::from_str(head).map_err(wrong)?;
    let scalar = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let field = |(key, value): (String, serde_json::Value)| {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        (key.to_lowercase(), values.iter().filter(|value| !value.is_null()).map(scalar).collect())
    };
    let mut fields: Fields = values.into_iter().flatten().map(field).collect();
    let written = serde_saphyr::from_str::<Scalars>(head).ok().and_then(|scalars| scalars.version);
    fields.extend(written.map(|version| ("version".to_owned(), vec![version])));
    Ok((fields, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_says_when_a_page_holds() {
        let text = "---\nscope: [site:a, r1]\nversion: 1.10\nExpires: 2026-03-31\n---\n# A\ntext\n```\n# code\n```\n## B\nmore\n";
        let page = Page::parse("a.md", text).unwrap();
        assert_eq!((page.version.as_str(), page.scope.len(), page.sections.len()), ("1.10", 2, 2));
        assert_eq!(page.lapse(Date::constant(2026, 3, 31)), None);
        assert_eq!(page.lapse(Date::constant(2026, 4, 1)).unwrap(), "expired on 2026-03-31");
        for (head, expected) in
            [("expires: 31/03/2026", "write a date"), ("expiry: 2026-03-31", "did you mean \"expires\"")]
        {
            assert!(Page::parse("a.md", &format!("---\n{head}\n---\n")).unwrap_err().contains(expected), "{head}");
        }
    }
}
