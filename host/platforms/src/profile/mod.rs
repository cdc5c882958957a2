//! A profile's folder, merged into the one document that the profile engine reads.

pub(crate) mod tree;

use std::path::{Path, PathBuf};

use linesman_core::text::did_you_mean;
use linesman_sandbox::Problem;

use crate::{Error, Mistake, shipped};
use tree::{Content, Node};

pub const MAIN_FILE: &str = "profile.toml";

/// The key of a parser that names a file of TextFSM.
const TEMPLATE: &str = "textfsm";

/// Longer than any honest chain of `extends`, and what ends a circle of them.
const MAX_ANCESTORS: usize = 8;

/// What a profile says about itself is not inherited.
const IDENTITY: [&str; 3] = ["platform", "title", "version"];

/// Two definitions of one operation or parser make no sense when mixed, so the later one stands alone.
const REPLACED_WHOLE: [&str; 4] = ["operations", "ways", "saved", "parsers"];

#[derive(Debug, Clone)]
pub struct Profile {
    root: Node,
}

impl Profile {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        Ok(Self { root: Folder::Disk(folder.to_owned()).merged(0)? })
    }

    pub(crate) fn shipped(platform: &'static str) -> Result<Self, Error> {
        Ok(Self { root: Folder::Shipped(platform).merged(0)? })
    }

    /// Every start asks this of every platform. Aliases are neither included nor inherited under another name, so only
    /// what stands above the first table of profile.toml is read.
    pub(crate) fn shipped_aliases(platform: &'static str) -> Result<Vec<String>, Error> {
        let head = shipped::file(platform, MAIN_FILE).and_then(|text| text.split("\n[").next());
        let aliases = texts(Node::parse(platform, head.unwrap_or_default())?.remove(&["aliases"]))?;
        Ok(aliases.into_iter().map(|(alias, _)| alias).collect())
    }

    /// Every start asks this too, so only a profile.toml that declares an inner platform is read, and nothing it includes.
    pub(crate) fn shipped_with_inner(platform: &'static str) -> Option<serde_json::Value> {
        let text = shipped::file(platform, MAIN_FILE).filter(|text| text.contains("[commands.wrappers.inner]"))?;
        Some(Node::parse(platform, text).ok()?.to_json())
    }

    /// The document as JSON, which is the profile engine's data.
    pub fn data(&self) -> Vec<u8> {
        self.root.to_json().to_string().into_bytes()
    }

    pub(crate) fn has_templates(&self) -> bool {
        self.root.child("parsers").iter().flat_map(|it| it.children()).any(|parser| parser.child(TEMPLATE).is_some())
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str, Mistake> {
        let node = self.root.child(key).ok_or_else(|| self.root.mistake(format!("`{key}` is missing")))?;
        node.text().ok_or_else(|| node.mistake(format!("`{key}` must be text in quotes")))
    }

    /// A problem with no path is placed at the value that its message quotes.
    pub fn locate(&self, problem: &Problem) -> Mistake {
        let within = self.root.nearest(&problem.path);
        let quoted = problem.path.is_empty().then(|| longest_quoted(within, &problem.message)).flatten();
        quoted.unwrap_or(within).mistake(problem.to_string())
    }
}

fn longest_quoted<'a>(node: &'a Node, message: &str) -> Option<&'a Node> {
    let Some(text) = node.text() else {
        let found = node.children().into_iter().filter_map(|child| longest_quoted(child, message));
        return found.max_by_key(|node| node.text().map(str::len));
    };
    let quotations = [format!("{text:?}"), format!("`{text}`"), format!("\"{text}\""), format!("'{text}'")];
    quotations.iter().any(|quotation| message.contains(quotation)).then_some(node)
}

enum Folder {
    Shipped(&'static str),
    Disk(PathBuf),
}

impl Folder {
    fn merged(&self, descendants: usize) -> Result<Node, Error> {
        let mut main = self.parse(MAIN_FILE)?;
        let [extends, replace, include] = ["extends", "replace", "include"].map(|key| main.remove(&[key]));
        let mut layers = Vec::new();
        if let Some(extends) = extends {
            if descendants == MAX_ANCESTORS {
                let why = format!("profiles extend each other in a circle, or over {MAX_ANCESTORS} deep");
                return Err(extends.mistake(why).into());
            }
            let parent = self.parent(&extends)?.merged(descendants + 1)?;
            layers.push(inheritance(parent, &main, replace)?);
        } else if let Some(replace) = replace {
            return Err(replace.mistake("`replace` drops what is inherited, so it needs `extends`").into());
        }
        for (name, node) in texts(include)? {
            layers.push(self.included(&name, &node)?);
        }
        layers.push(main);
        Ok(layers.into_iter().reduce(overlay).expect("the main file is a layer"))
    }

    fn parent(&self, extends: &Node) -> Result<Self, Mistake> {
        let name = extends.text().ok_or_else(|| extends.mistake("`extends` must be one name in quotes"))?;
        if let Some(platform) = shipped::platforms().find(|platform| *platform == name) {
            return Ok(Self::Shipped(platform));
        }
        match self {
            Self::Disk(folder) if folder.join(name).join(MAIN_FILE).is_file() => Ok(Self::Disk(folder.join(name))),
            _ => Err(extends.mistake(format!(
                "{name:?} is neither a shipped platform nor the path of a profile's folder{}",
                did_you_mean(name, shipped::platforms().collect::<Vec<&str>>())
            ))),
        }
    }

    fn included(&self, name: &str, named_at: &Node) -> Result<Node, Error> {
        let node = self.parse(name).map_err(|error| match error {
            Error::File { why, .. } => named_at.mistake(format!("cannot include {name:?}: {why}")).into(),
            other => other,
        })?;
        let mut misplaced = IDENTITY.into_iter().chain(["aliases", "extends", "replace", "include"]);
        match misplaced.find_map(|key| Some((key, node.child(key)?))) {
            Some((key, child)) => Err(child.mistake(format!("`{key}` belongs in {MAIN_FILE}")).into()),
            None => Ok(node),
        }
    }

    fn parse(&self, name: &str) -> Result<Node, Error> {
        match self {
            Self::Shipped(platform) => {
                let path = format!("(shipped) {platform}/{name}");
                let text = shipped::file(platform, name).ok_or_else(|| Error::file(path.as_ref(), "no such file"))?;
                Ok(Node::parse(&path, text)?)
            }
            Self::Disk(folder) => with_templates(folder, read_toml(&folder.join(name))?),
        }
    }
}

/// Puts each template's text in place of its file's name.
fn with_templates(folder: &Path, mut root: Node) -> Result<Node, Error> {
    let parsers = root.entries_mut().iter_mut().filter(|(key, _)| key == "parsers").flat_map(|it| it.1.entries_mut());
    for (_, node) in parsers.flat_map(|(_, parser)| parser.entries_mut()).filter(|(key, _)| key == TEMPLATE) {
        let name = node.text().ok_or_else(|| node.mistake("`textfsm` must be a file's name in quotes"))?;
        let text = crate::files::read_text(&folder.join(name)).map_err(|error| node.mistake(error.to_string()))?;
        node.content = Content::Plain(text.into());
    }
    Ok(root)
}

pub(crate) fn read_toml(path: &Path) -> Result<Node, Error> {
    Ok(Node::parse(&path.display().to_string(), &crate::files::read_text(path)?)?)
}

/// What a child takes from its parent.
fn inheritance(mut parent: Node, child: &Node, replace: Option<Node>) -> Result<Node, Mistake> {
    let name = |profile: &Node| profile.child("platform").and_then(Node::text).map(str::to_owned);
    if name(&parent) != name(child) {
        parent.remove(&["aliases"]);
    }
    for key in IDENTITY {
        parent.remove(&[key]);
    }
    for (path, node) in texts(replace)? {
        if parent.remove(&path.split('.').collect::<Vec<_>>()).is_none() {
            return Err(node.mistake(format!("the extended profile has no {path:?} to replace")));
        }
    }
    Ok(parent)
}

fn overlay(mut older: Node, newer: Node) -> Node {
    for section in REPLACED_WHOLE {
        if let Some(Content::Table(entries)) = newer.child(section).map(|node| &node.content) {
            for (name, _) in entries {
                older.remove(&[section, name]);
            }
        }
    }
    older.merge(newer);
    older
}

fn texts(list: Option<Node>) -> Result<Vec<(String, Node)>, Mistake> {
    let Some(list) = list else { return Ok(Vec::new()) };
    let wrong = list.mistake("expected a list of texts in quotes, such as [\"a\", \"b\"]");
    let Content::List(items) = list.content else { return Err(wrong) };
    items.into_iter().map(|item| Ok((item.text().ok_or_else(|| wrong.clone())?.to_owned(), item))).collect()
}

#[test]
fn the_head_of_each_shipped_profile_has_all_its_aliases() {
    for platform in shipped::platforms() {
        let whole = texts(Profile::shipped(platform).unwrap().root.remove(&["aliases"])).unwrap();
        assert_eq!(Profile::shipped_aliases(platform).unwrap(), Vec::from_iter(whole.into_iter().map(|it| it.0)));
    }
}
