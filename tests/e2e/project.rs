//! What the project says of itself.

use std::fs;
use std::path::{Path, PathBuf};

use linesman_platforms::Platforms;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each file below `dir` with that extension, and its text.
fn files(dir: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|its| its == extension) {
            let text = fs::read_to_string(&path).unwrap();
            found.push((path, text));
        }
    }
    found
}

#[tokio::test]
async fn no_shipped_code_names_a_platform() {
    let catalog = Platforms::open(None, None).unwrap().catalog();
    let platforms: Vec<String> = catalog.names().map(|name| format!("\"{name}\"")).collect();
    assert!(platforms.len() >= 16);
    for name in
        ["core", "site", "store", "sandbox", "platforms", "access", "model", "playbooks", "investigate", "server"]
    {
        for (path, text) in files(&root().join("host").join(name).join("src"), "rs") {
            let is_test = path.strip_prefix(root()).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            // containerlab's own word for a container happens to be a platform's name.
            let code = code.replace(r#"ANY_CONTAINER: &str = "linux""#, "");
            let named = platforms.iter().find(|platform| code.contains(*platform));
            assert!(is_test || named.is_none(), "{} names {named:?}", path.display());
        }
    }
}

#[test]
fn the_tests_that_the_architecture_names_exist() {
    let code = ["host", "tests"].iter().flat_map(|dir| files(&root().join(dir), "rs"));
    let code: String = code.map(|(_, text)| text).collect();
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let named: Vec<&str> = page.split('`').skip(1).step_by(2).filter(|quoted| quoted.contains('_')).collect();
    assert!(named.len() >= 9);
    for test in named {
        assert!(code.contains(&format!("fn {test}(")), "there is no test {test}");
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    let top = ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"]
        .map(|name| (root().join(name), fs::read_to_string(root().join(name)).unwrap()));
    for (page, text) in files(&root().join("docs"), "md").into_iter().chain(top) {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| target.ends_with(".md") && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}
