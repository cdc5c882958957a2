//! Files in the repository that are made from the code and the profiles. `LINESMAN_UPDATE=1` rewrites them.

use std::{env, fs};

use linesman_core::Description;
use linesman_core::ability::lacks;
use linesman_core::description::ChangeRules;
use linesman_platforms::Platforms;
use linesman_platforms::cases::{CaseFile, Source};

use crate::repository;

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
async fn the_table_of_platforms_claims_what_the_profiles_give() {
    let (catalog, page) = (Platforms::open(None, None).unwrap().catalog(), repository("docs/reference/platforms.md"));
    let page = fs::read_to_string(page).unwrap();
    for name in catalog.names() {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).expect(name);
        let files = CaseFile::read_all(&repository(&format!("platform-profiles/{name}/cases"))).unwrap();
        let is_live = files.iter().any(|file| file.source == Source::Live);
        let platform = catalog.load(name).await.unwrap();
        let cells = Vec::from_iter(row.split('|').skip(2).map(str::trim));
        for ((ability, lacking), cell) in lacks(&platform.description().parsed_operations).zip(cells) {
            assert_eq!(cell.is_empty(), !lacking.is_empty(), "{name}: {ability} lacks {lacking:?}");
            assert!(is_live || cell != "live", "{name} has no live cases");
        }
    }
}
