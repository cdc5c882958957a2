//! Oxidized's router.db. Its columns are whatever Oxidized's configuration says, and are never guessed: a wrong
//! guess would read a password as a name.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{Found, Row, yaml};
use crate::config::anchored;
use crate::{SiteError, text};

const FIELDS: [&str; 7] = ["name", "ip", "model", "group", "ssh_port", "input", "telnet_port"];

pub(super) fn recognises(document: &Value) -> bool {
    document["source"].get("default").or(document["source"].get("csv")).is_some()
}

/// `path` is the configuration, the router.db with the configuration beside it, or their folder.
pub(super) fn read(path: &Path, columns: &[String]) -> Result<Found, SiteError> {
    let (database, config_file, config) = locate(path, columns)?;
    let wrong = |message: &str| SiteError::new(&config_file, message);
    let csv = &config["source"]["csv"];
    if csv["map"]["name"].as_u64().is_none() {
        return Err(wrong("no column is the name; set source.csv.map in Oxidized's configuration, or use --columns"));
    }
    let delimiter = pattern(csv["delimiter"].as_str().unwrap_or(":")).filter(|delimiter| !delimiter.is_match(""));
    let delimiter = delimiter.ok_or_else(|| wrong("source.csv.delimiter is not a pattern that can be read here"))?;
    if csv["gpg"] == true || database.extension().is_some_and(|extension| extension == "gpg") {
        return Err(SiteError::new(&database, "it is encrypted; import a decrypted copy with --columns"));
    }
    let text = text::read_site_file(&database)?;
    let lines =
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let rows = lines
        .map(|(number, line)| row(number, &delimiter.split(line.trim_end_matches(' ')).collect::<Vec<_>>(), &config));
    Ok(Found { rows: rows.collect(), notes: Vec::new() })
}

/// The database, the file that says how to read it, and what that says.
fn locate(path: &Path, columns: &[String]) -> Result<(PathBuf, PathBuf, Value), SiteError> {
    let path = if path.is_dir() { path.join("router.db") } else { path.to_owned() };
    if !columns.is_empty() {
        let map: Map<_, _> =
            columns.iter().zip(0..).map(|(name, index)| (column_key(name, index), index.into())).collect();
        return Ok((path.clone(), path, json!({"source": {"csv": {"map": map}}})));
    }
    let dir = path.parent().unwrap_or(Path::new("."));
    if let Some(config) = yaml::read(&path).ok().filter(recognises) {
        let named = config["source"]["csv"]["file"].as_str().map(|file| anchored(Path::new(file), dir));
        // The configuration may come from another machine, with its database copied beside it.
        let copied = named.as_deref().and_then(Path::file_name).map(|name| dir.join(name));
        let database = named.filter(|file| file.exists()).or(copied).unwrap_or_else(|| dir.join("router.db"));
        return Ok((database, path, config));
    }
    let config_file = dir.join("config");
    if path.exists() && !config_file.is_file() {
        let remedy = "its columns are set in Oxidized's `config`, which is not beside it; name that file instead, \
                      or give them, as in --columns name,ip,model,username,password";
        return Err(SiteError::new(&path, remedy));
    }
    text::read_site_file(&path)?;
    Ok((path, config_file.clone(), yaml::read(&config_file)?))
}

fn column_key(name: &str, index: u64) -> String {
    match name.trim() {
        "host" => "ip".into(),
        "platform" => "model".into(),
        "port" => "ssh_port".into(),
        name if FIELDS.contains(&name) => name.into(),
        _ => format!("unused {index}"),
    }
}

/// Ruby's `/regexp/`, or literal text.
fn pattern(text: &str) -> Option<Regex> {
    match text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')) {
        Some((body, flags)) => Regex::new(&format!("{}{body}", if flags.contains('i') { "(?i)" } else { "" })).ok(),
        None if text == " " => Regex::new(r"\s+").ok(),
        None => Regex::new(&regex::escape(text)).ok(),
    }
}

fn row(line: usize, cells: &[&str], config: &Value) -> Row {
    let csv = &config["source"]["csv"];
    let columns: Vec<(&str, usize)> = yaml::members(&csv["map"])
        .chain(yaml::members(&csv["vars_map"]))
        .filter_map(|(name, index)| Some((name.as_str(), usize::try_from(index.as_u64()?).ok()?)))
        .collect();
    let field = |name: &str| {
        let (_, index) = columns.iter().find(|(column, _)| *column == name)?;
        cells.get(*index).map(|cell| cell.trim()).filter(|cell| !["", "nil", "true", "false"].contains(cell))
    };
    let group = field("group").map(|group| renamed(&config["group_map"], group));
    let group_settings = group.as_ref().map_or(&Value::Null, |group| &config["groups"][group]);
    let model = field("model").map(|model| renamed(&config["model_map"], model));
    let model = model.or_else(|| yaml::scalar(&group_settings["model"])).or_else(|| yaml::scalar(&config["model"]));
    let name_of_model = model.as_deref().unwrap_or_default();
    let layers = [&group_settings["models"][name_of_model], group_settings, &config["models"][name_of_model], config];
    let variable =
        |name| field(name).map(str::to_owned).or_else(|| layers.iter().find_map(|it| yaml::scalar(&it["vars"][name])));
    let inputs = field("input").map(str::to_owned).or_else(|| {
        layers.iter().find_map(|it| yaml::scalar(&it["input"]["default"]).or_else(|| yaml::scalar(&it["input"])))
    });
    // With both, Oxidized tries SSH first, and nothing says which the device has.
    let by_telnet = inputs.is_some_and(|inputs| inputs.trim().eq_ignore_ascii_case("telnet"));
    Row {
        line: Some(line),
        name: field("name").unwrap_or_default().to_owned(),
        host: field("ip").map(str::to_owned),
        port: variable(if by_telnet { "telnet_port" } else { "ssh_port" }),
        by_telnet,
        through_proxy: variable("ssh_proxy").is_some(),
        problem: may_have_shifted(cells.len(), &columns).then(|| {
            "it has more fields than are mapped, so the delimiter may be inside one of them; add it by hand".to_owned()
        }),
        platforms: model.into_iter().collect(),
        tags: group.into_iter().collect(),
        ..Row::default()
    }
}

/// There is no quoting, so a delimiter in a password pushes part of it into the fields after.
fn may_have_shifted(cells: usize, columns: &[(&str, usize)]) -> bool {
    let read: Vec<usize> = columns.iter().filter(|(name, _)| FIELDS.contains(name)).map(|(_, index)| *index).collect();
    let read_fields_come_first = read.iter().all(|&index| index < read.len());
    !read_fields_come_first && columns.iter().all(|(_, index)| index.saturating_add(1) < cells)
}

fn renamed(map: &Value, name: &str) -> String {
    let matches = |key: &str| key == name || (key.starts_with('/') && pattern(key).is_some_and(|it| it.is_match(name)));
    yaml::members(map).find(|(key, _)| matches(key)).and_then(|(_, new)| yaml::scalar(new)).unwrap_or(name.to_owned())
}
