//! Files in the repository that are made from the code and the profiles. `LINESMAN_UPDATE=1` rewrites them.

use std::collections::BTreeMap;
use std::{env, fs};

use linesman_core::Description;
use linesman_core::description::ChangeRules;
use linesman_platforms::Platforms;
use linesman_platforms::cases::{CaseFile, Source};

use crate::repository;

const INTRODUCTION: &str = "# Platforms

What each shipped platform supports, and what that was tested on. A test makes this page from the profiles and their
cases. [rows.md](rows.md) describes the operations, and `linesman plugin inspect NAME` lists a platform's commands.

| Tested | Means that the profile's cases hold replies |
|---|---|
| live | captured from a running system |
| on recordings | that others captured from real systems |
| on synthetic replies | that were written for the test, so no real system confirms them |
| not at all | of no kind, so nothing confirms the commands |
";

fn assert_current(path: &str, wanted: &str) {
    if env::var_os("LINESMAN_UPDATE").is_some() {
        fs::write(repository(path), wanted).unwrap();
    }
    let remedy = "LINESMAN_UPDATE=1 cargo test -p linesman-platforms generated";
    assert!(fs::read_to_string(repository(path)).unwrap() == wanted, "{path} is out of date; run {remedy}");
}

#[test]
fn the_published_schema_is_current() {
    assert_current("wit/description.schema.json", &format!("{:#}\n", schemars::schema_for!(Description).as_value()));
    assert_current("wit/changes.schema.json", &format!("{:#}\n", schemars::schema_for!(ChangeRules).as_value()));
}

#[tokio::test]
async fn the_table_of_platforms_is_current() {
    let catalog = Platforms::open(None, None).unwrap().catalog();
    let mut names = String::from("| Platform | For | Tested | Other names |\n|---|---|---|---|\n");
    let mut operations = String::from("| Platform | Gives | Tested | Operations |\n|---|---|---|---|\n");
    for name in catalog.names() {
        let description = catalog.load(name).await.unwrap().description().clone();
        let files = CaseFile::read_all(&repository(&format!("platform-profiles/{name}/cases"))).unwrap();
        let answered = files.iter().filter(|file| file.cases.iter().any(|case| case.outcome.succeeded()));
        let (best, aliases) = (tested(answered.map(|file| file.source).max()), description.aliases.join(", "));
        names += &format!("| `{name}` | {} | {best} | {aliases} |\n", description.title);

        let mut groups = BTreeMap::<_, Vec<&str>>::new();
        for operation in &description.operations {
            let has_rows = description.parsed_operations.contains(operation);
            let covers = |file: &&CaseFile| {
                let mut cases = file.cases.iter().filter(|case| case.operation.as_ref() == Some(operation));
                cases.any(|case| case.outcome.succeeded() && (case.rows.is_some() || !has_rows))
            };
            groups
                .entry((has_rows, files.iter().filter(covers).map(|file| file.source).max()))
                .or_default()
                .push(operation);
        }
        for ((has_rows, source), members) in groups.into_iter().rev() {
            let gives = if has_rows { "rows" } else { "text" };
            operations += &format!("| `{name}` | {gives} | {} | {} |\n", tested(source), members.join(", "));
        }
    }
    let between = "## Operations\n\nPlaybooks and sweeps need rows. A model or a person can use text too.\n";
    assert_current("docs/platforms.md", &format!("{INTRODUCTION}\n{names}\n{between}\n{operations}"));
}

fn tested(source: Option<Source>) -> &'static str {
    match source {
        Some(Source::Live) => "live",
        Some(Source::Recorded) => "on recordings",
        Some(Source::Synthetic) => "on synthetic replies",
        None => "not at all",
    }
}
