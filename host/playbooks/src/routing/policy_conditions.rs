//! The conditions of a route map's entry other than its prefix list, against what is known of a route.

use ipnet::IpNet;
use regex::RegexBuilder;

use super::bgp_route::bgp_paths;
use super::policy::is_within;
use crate::reading::Fact;
use crate::scene::Scene;

/// Whether the entry's other conditions all hold. `None` if that cannot be told. `holder` has the route with the
/// attributes that the entry sees.
pub(super) async fn hold(scene: &mut Scene<'_>, entry: &Fact, prefix: IpNet, holder: Option<&str>) -> Option<bool> {
    let mut results =
        vec![(entry.list("match_other").is_empty() && entry.list("match_protocols").is_empty()).then_some(true)];
    if !entry.list("match_prefixes").is_empty() {
        let each: Option<Vec<bool>> = entry.list("match_prefixes").iter().map(|item| covers(item, prefix)).collect();
        results.push(each.map(|each| each.contains(&true)));
    }
    for (condition, lists) in [("match_as_path", "as_path_lists"), ("match_community", "community_lists")] {
        let Some(name) = entry.text(condition).filter(|_| !results.contains(&Some(false))) else { continue };
        let Some(holder) = holder else {
            results.push(None);
            continue;
        };
        let paths = bgp_paths(scene, holder, prefix.addr()).await.facts();
        let path = paths.into_iter().find(|path| path.prefix("prefix") == Some(prefix) && path.flag("best"));
        let lists = scene.read(&entry.node, lists, "to see which routes a route map matches").await;
        let mut entries = lists.facts();
        entries.retain(|entry| entry.is("name", name));
        entries.sort_by_key(|entry| entry.integer("sequence"));
        // Vendors differ on what a list that does not exist matches.
        let path = path.filter(|_| lists.is_complete() && !entries.is_empty());
        results.push(path.and_then(|path| permits(&entries, &path)));
    }
    if results.contains(&Some(false)) { Some(false) } else { results.into_iter().min()? }
}

/// Such as `10.0.0.0/8 ge 16 le 24`.
fn covers(item: &str, prefix: IpNet) -> Option<bool> {
    let words: Vec<&str> = item.split_whitespace().collect();
    let (mut ge, mut le) = (None, None);
    for bound in words.get(1..)?.chunks(2) {
        match bound {
            ["ge", length] => ge = Some(length.parse().ok()?),
            ["le", length] => le = Some(length.parse().ok()?),
            _ => return None,
        }
    }
    Some(is_within(words[0].parse().ok()?, (ge, le), prefix))
}

fn permits(entries: &[Fact], path: &Fact) -> Option<bool> {
    for entry in entries {
        // A reply in the form of a table leaves communities out, so none may mean unknown.
        let communities = Some(path.list("communities")).filter(|all| !all.is_empty());
        let matches = match (entry.kind.as_str(), entry.text("pattern"), entry.list("communities")) {
            ("as_path_entry", pattern, _) => is_match(pattern?, &path.word("as_path"))?,
            (_, Some(pattern), _) => is_match(pattern, &communities?.join(" "))?,
            (_, None, []) => return None,
            (_, None, wanted) => {
                let communities = communities?;
                let is_numbered = |it: &String| it.starts_with(|c: char| c.is_ascii_digit());
                let has_all = wanted.iter().all(|it| communities.iter().any(|own| own.eq_ignore_ascii_case(it)));
                // A well-known community has several spellings.
                (has_all || wanted.iter().chain(communities).all(is_numbered)).then_some(has_all)?
            }
        };
        if matches {
            return Some(entry.is("action", "permit"));
        }
    }
    Some(false)
}

fn is_match(pattern: &str, text: &str) -> Option<bool> {
    let pattern = pattern.replace('_', r"(?:^|$|[ ,{}()])");
    Some(RegexBuilder::new(&pattern).size_limit(1 << 20).build().ok()?.is_match(text))
}

#[test]
fn patterns_and_bounds_read_as_routers_read_them() {
    assert_eq!(
        [("_65001_", "65001"), ("_6500_", "65001 65002"), ("^$", "")].map(|(p, t)| is_match(p, t)),
        [Some(true), Some(false), Some(true)]
    );
    let asked = |item| covers(item, "10.1.0.0/16".parse().unwrap());
    assert_eq!(
        ["10.0.0.0/8", "10.0.0.0/8 le 16", "10.0.0.0/8 through 10.1.0.0/16"].map(asked),
        [Some(false), Some(true), None]
    );
}
