//! Runbooks, notes and past cases, ranked by BM25. They guide, and verify nothing.

mod page;

use std::path::PathBuf;

use bm25::{Document, SearchEngineBuilder, Tokenizer};
use jiff::Zoned;
use linesman_core::source::{CLOSURES, Closure};
use linesman_core::text::{counted, shorten};
use linesman_core::{Device, StateKind};
use linesman_site::config::Sources;
use linesman_store::{Origin, Sealed, Store, Table};
use rust_stemmers::{Algorithm, Stemmer};

use self::page::Page;
use crate::answer::{Failure, Line, Sheet};
use crate::files;
use crate::hub::Asked;

const PAST_CASES: Table<Closure, Sealed> = Table::new(CLOSURES, Closure::FORMAT as u8);
const LARGEST_PAGE: u64 = 1 << 20;
const PAGES_SHOWN: usize = 5;
const SECTION_CHARS: usize = 1500;
const COMMON_WORDS: &str = "a an and any are as at be between by can cannot do does for from has have how i if in is it \
                            not of on or that the there this to was we what when where which why with";

pub(crate) fn has_past_cases(store: &Store) -> bool {
    store.page(PAST_CASES, "", None, false, 1).is_ok_and(|closures| !closures.is_empty())
}

struct Words(Stemmer);

impl Tokenizer for Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let (text, mut tokens) = (text.to_lowercase(), Vec::new());
        for word in text.split(|c: char| !c.is_alphanumeric() && !"./:-".contains(c)) {
            let word = word.trim_matches(|c: char| !c.is_alphanumeric());
            // A name or an address is one token; `prefix-list` is two words.
            if word.contains(|c: char| c.is_ascii_digit()) {
                tokens.push(word.to_owned());
                continue;
            }
            let is_telling = |part: &&str| part.len() > 1 && !COMMON_WORDS.split(' ').any(|common| common == *part);
            tokens
                .extend(word.split(['.', '/', ':', '-']).filter(is_telling).map(|part| self.0.stem(part).into_owned()));
        }
        tokens
    }
}

/// Every page, and what is wrong with those that cannot be read.
fn read_all(folders: &[PathBuf], store: &Store) -> Result<(Vec<Page>, Vec<String>), Failure> {
    let (mut pages, mut faults) = (Vec::new(), Vec::new());
    let is_text = |file: &PathBuf| {
        ["md", "markdown", "txt"].iter().any(|it| file.extension().is_some_and(|its| its.eq_ignore_ascii_case(it)))
    };
    for folder in folders {
        let (found, too_deep) = files::below(folder).map_err(Failure::unreachable)?;
        faults.extend(too_deep);
        for file in found.into_iter().filter(is_text) {
            let name = file.display().to_string();
            match files::read(&folder.join(file), LARGEST_PAGE).and_then(|text| Page::parse(&name, &text)) {
                Ok(page) => pages.push(page),
                Err(why) => faults.push(format!("{name} is left out, since it {why}")),
            }
        }
    }
    let closures = store.values(PAST_CASES, "")?.into_iter();
    pages.extend(closures.map(|Closure { case, question, cause, device, kind, closed_by, closed_at, .. }| {
        let found: Vec<String> = kind.map(|kind| kind.word().to_owned()).into_iter().chain(device).collect();
        Page {
            name: case.to_string(),
            case: Some(case),
            author: Some(closed_by),
            version: closed_at.strftime("%F").to_string(),
            sections: vec![format!("Question: {question}\nConfirmed cause: {cause} {}", found.join(" on "))],
            ..Page::default()
        }
    }));
    Ok((pages, faults))
}

/// Each page that fits, best first, with its best section.
fn rank<'a>(pages: &'a [Page], words: &str) -> Vec<(&'a Page, &'a str)> {
    let sections: Vec<(&Page, &str)> =
        pages.iter().flat_map(|page| page.sections.iter().map(move |it| (page, it.as_str()))).collect();
    let documents =
        sections.iter().enumerate().map(|(index, (page, text))| Document::new(index, format!("{} {text}", page.name)));
    let engine = SearchEngineBuilder::<usize, u32, Words>::with_tokenizer_and_documents(
        Words(Stemmer::create(Algorithm::English)),
        documents,
    );
    let mut results = engine.build().search(words, None);
    results.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.document.id.cmp(&b.document.id)));
    let floor = results.first().map_or(0.0, |best| best.score / 4.0);
    let mut found: Vec<(&Page, &str)> = Vec::new();
    for (page, text) in results.iter().filter(|result| result.score >= floor).map(|result| sections[result.document.id])
    {
        if !found.iter().any(|(known, _)| std::ptr::eq(*known, page)) {
            found.push((page, text));
        }
    }
    found
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    asked.only_arguments(&[])?;
    let (hub, words) = (asked.hub.clone(), asked.query.terms.join(" "));
    if !hub.has(linesman_core::Topic::Knowledge, None) {
        return Err(Failure::refused("not configured; add [sources.knowledge] to site.toml"));
    }
    let (mut pages, faults) =
        tokio::task::spawn_blocking(move || read_all(&hub.settings().knowledge.folders, &hub.store)).await??;
    let nodes = asked
        .device
        .map_or_else(|| asked.query.scope.iter().map(String::as_str).collect(), |device| vec![device.node()]);
    let devices: Vec<&Device> = nodes.into_iter().flat_map(|node| asked.hub.site.inventory.rows_of(node)).collect();
    pages.retain(|page| devices.is_empty() || devices.iter().any(|device| Sources::holds(&page.scope, device)));
    let today = Zoned::now().date();
    let lapsed: Vec<Page> = pages.extract_if(.., |page| page.lapse(today).is_some()).collect();

    let mut sheet = Sheet { shortfalls: faults, ..asked.sheet(StateKind::Guidance) };
    let mut found = rank(&pages, &words);
    // A note on one of these very devices matters whatever its words.
    let own = pages.iter().filter(|page| !devices.is_empty() && !page.scope.is_empty());
    let own: Vec<_> = own.filter(|page| !found.iter().any(|(known, _)| std::ptr::eq(*known, *page))).collect();
    found.extend(own.into_iter().filter_map(|page| Some((page, page.sections.first()?.as_str()))));
    for (page, section) in found.into_iter().take(PAGES_SHOWN) {
        sheet.derived_from.extend(page.case.map(Origin::Case));
        sheet.notes.push(format!("gave {}, version {}", page.name, page.version));
        let line = Line::new("guidance").field("name", &page.name).field("version", &page.version);
        let line = line.optional("author", page.author.as_ref()).optional("effective", page.effective);
        sheet.add(line.optional("expires", page.expires).optional("scope", Some(page.scope.join(","))));
        let section = asked.redact.part(section.trim());
        sheet.add_text(&shorten(&section, SECTION_CHARS).lines().map(|line| format!("  {line}\n")).collect::<String>());
    }
    for (page, _) in rank(&lapsed, &words).into_iter().take(PAGES_SHOWN) {
        sheet.notes.extend(page.lapse(today).map(|why| format!("left out {}, which {why}", page.name)));
    }
    Ok(sheet)
}

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let hub = asked.hub.clone();
    let (pages, faults) =
        tokio::task::spawn_blocking(move || read_all(&hub.settings().knowledge.folders, &hub.store)).await??;
    if !faults.is_empty() {
        return Err(Failure::unclear(faults.join("; ")));
    }
    let lapsed = pages.iter().filter(|page| page.lapse(Zoned::now().date()).is_some()).count();
    Ok(format!("{} and past cases, of which {lapsed} do not hold today", counted(pages.len(), "page")))
}
