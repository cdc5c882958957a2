//! NetBox's devices, interfaces and cables, and the copy that answers while it is down.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use linesman_core::text::{counted, shorten};
use linesman_core::{Device, Halt, Outcome, Query, Request, Topic};
use linesman_site::import::Listed;
use linesman_site::inventory::IntendedInterface;
use linesman_store::{Origin, Sealed, Table};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::Sources;
use crate::answer::{Failure, Sheet, age};
use crate::http::{Server, api_url, authorization};
use crate::hub::{Asked, configured};

const COPIES: Table<Saved, Sealed> = Table::new("netbox-copies", 1);
const MOST_PAGES: usize = 2000;
const MOST_RESULTS: usize = 1_000_000;
const INTERFACE_FIELDS: &str = "device,name,enabled,mtu,description,untagged_vlan,connected_endpoints";

#[derive(Serialize, Deserialize)]
struct Saved {
    at: Timestamp,
    interfaces: Vec<IntendedInterface>,
}

/// Follows every page, keeping only what `read` makes of each result.
async fn fetch<T>(
    asked: &Asked<'_>,
    path: &str,
    filters: &[(&str, &str)],
    read: fn(&Value) -> T,
) -> Result<Vec<T>, Failure> {
    let settings = configured(asked.hub.settings().netbox.as_ref(), "netbox")?;
    let server = Server::new(&settings.url, settings.ca_file.as_deref(), settings.timeout, settings.max_reply_size)?;
    let token = asked.hub.secret(&settings.token).await?;
    let scheme = if token.expose_secret().starts_with("nbt_") { "Bearer" } else { "Token" };
    let token = authorization(scheme, token.expose_secret())?;
    let mut url = api_url(&settings.url, path);
    url.query_pairs_mut().extend_pairs(filters).append_pair("limit", "250");
    asked.announce(&format!("To NetBox:\n  GET {url}, and its further pages\n")).await?;
    let (mut results, mut visited) = (Vec::new(), BTreeSet::new());
    while visited.insert(url.to_string()) && visited.len() <= MOST_PAGES && results.len() <= MOST_RESULTS {
        let reply = server.send(server.client.get(url.clone()).header("authorization", token.clone())).await?;
        let Some(page) = reply.json["results"].as_array().filter(|_| reply.status.is_success()) else {
            let outcome = match reply.status.as_u16() {
                408 | 429 => Outcome::RateLimited,
                400..500 => Outcome::Rejected,
                _ => Outcome::Unclear,
            };
            return Err(Failure::new(
                outcome,
                format!("NetBox answered {}: {}", reply.status, shorten(&reply.json.to_string(), 200)),
            ));
        };
        results.extend(page.iter().map(read));
        let Some(next) = reply.json["next"].as_str() else { return Ok(results) };
        // A proxy often changes the scheme or the port. Only the query is taken, so the token stays where it was.
        match Url::parse(next) {
            Ok(next) if next.host() == url.host() => url.set_query(next.query()),
            other => {
                let host = other.ok().and_then(|next| next.host_str().map(str::to_owned)).unwrap_or_default();
                return Err(Failure::new(
                    Outcome::Truncated,
                    format!(
                        "its next page is on another host ({host}), and was not fetched; have its proxy pass the Host header"
                    ),
                ));
            }
        }
    }
    let why = format!("its pages do not end within {MOST_PAGES} pages and {MOST_RESULTS} results");
    Err(Failure::new(Outcome::Truncated, why))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// With its device's id, since names are unique only within a site.
fn interface(result: &Value) -> (Option<u64>, IntendedInterface) {
    let (peer, number) = (&result["connected_endpoints"][0], |value: &Value| value.as_u64()?.try_into().ok());
    let interface = IntendedInterface {
        device: text(&result["device"]["name"]).unwrap_or_default(),
        interface: text(&result["name"]).unwrap_or_default(),
        enabled: result["enabled"].as_bool(),
        mtu: number(&result["mtu"]),
        vlan: number(&result["untagged_vlan"]["vid"]),
        peer_device: text(&peer["device"]["name"]),
        peer_interface: text(&peer["name"]).filter(|_| peer["device"].is_object()),
        description: text(&result["description"]),
    };
    (result["device"]["id"].as_u64(), interface)
}

/// Checks that they are one device's, and keeps a copy.
async fn keep(
    asked: &Asked<'_>,
    node: &str,
    found: Vec<(Option<u64>, IntendedInterface)>,
) -> Result<Vec<IntendedInterface>, Failure> {
    let (ids, mut interfaces): (BTreeSet<_>, Vec<IntendedInterface>) = found.into_iter().unzip();
    if ids.len() != 1 {
        let why =
            if ids.is_empty() { "no interface of a device, or hides them from this token," } else { "several devices" };
        return Err(Failure::new(Outcome::Rejected, format!("NetBox lists {why} named {node}")));
    }
    interfaces.iter_mut().for_each(|it| it.description = it.description.as_deref().map(|text| asked.redact.part(text)));
    let saved = Saved { at: Timestamp::now(), interfaces };
    asked.hub.store.seal(COPIES, node, &saved, &[Origin::Anything]).await?;
    Ok(saved.interfaces)
}

/// The filter `device` takes only a name that NetBox has, in its very spelling, so that is looked up first.
async fn interfaces_of(asked: &Asked<'_>, node: &str) -> Result<Vec<(Option<u64>, IntendedInterface)>, Failure> {
    let names =
        fetch(asked, "dcim/devices/", &[("name__ie", node), ("fields", "name")], |it| text(&it["name"])).await?;
    let mut found = Vec::new();
    for name in names.into_iter().flatten().filter(|name| name.eq_ignore_ascii_case(node)).collect::<BTreeSet<_>>() {
        let listed =
            fetch(asked, "dcim/interfaces/", &[("device", &name), ("fields", INTERFACE_FIELDS)], interface).await?;
        // NetBox ignores a filter that it does not know.
        found.extend(listed.into_iter().filter(|(_, interface)| interface.device == name));
    }
    Ok(found)
}

pub(super) async fn interfaces(
    asked: &Asked<'_>,
    device: &Device,
    sheet: &mut Sheet,
) -> Result<Vec<IntendedInterface>, Failure> {
    let node = device.node();
    let failure = match interfaces_of(asked, node).await {
        Ok(found) => return keep(asked, node, found).await,
        Err(failure) if matches!(failure.outcome, Outcome::Refused | Outcome::Rejected) => return Err(failure),
        Err(failure) => failure,
    };
    let Some(saved) = asked.hub.store.load(COPIES, node)? else { return Err(failure) };
    sheet.shortfalls.push(format!(
        "this is a copy from {} ago, since NetBox failed: {}",
        age(saved.at),
        failure.detail
    ));
    sheet.observed_at = Some(saved.at);
    Ok(saved.interfaces)
}

pub(crate) async fn copy_all(asked: &Asked<'_>) -> Result<(), Failure> {
    let mut by_node: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for found in fetch(asked, "dcim/interfaces/", &[("fields", INTERFACE_FIELDS)], interface).await? {
        by_node.entry(found.1.device.to_lowercase()).or_default().push(found);
    }
    for node in asked.hub.site.inventory.devices().iter().map(Device::node) {
        let Some(found) = by_node.remove(&node.to_lowercase()) else { continue };
        if let Err(failure) = keep(asked, node, found).await {
            tracing::warn!("{}", failure.detail);
        }
    }
    Ok(())
}

async fn devices(asked: &Asked<'_>) -> Result<Vec<Listed>, Failure> {
    let listed = |result: &Value| Listed {
        name: text(&result["name"]).unwrap_or_default(),
        // `primary_ip` prefers IPv6, which many management networks do not route.
        address: text(&result["primary_ip4"]["address"]).or_else(|| text(&result["primary_ip"]["address"])),
        platform: text(&result["platform"]["slug"]),
        site: text(&result["site"]["slug"]),
        role: text(&result["role"]["slug"]).or_else(|| text(&result["device_role"]["slug"])),
        tags: result["tags"].as_array().into_iter().flatten().filter_map(|tag| text(&tag["slug"])).collect(),
        status: text(&result["status"]["value"]),
    };
    fetch(asked, "dcim/devices/", &[("fields", "name,primary_ip,primary_ip4,platform,site,role,tags,status")], listed)
        .await
}

impl Sources {
    /// The inner error says why NetBox gave no list.
    pub async fn netbox_devices(&self, request: &Request) -> Result<Result<Vec<Listed>, String>, Halt> {
        let (reach, query) = (self.reach(), Query::new(Topic::Intent, None));
        let asked = reach.asked(&query, request).await?;
        Ok(devices(&asked).await.map_err(|failure| format!("NetBox: {}", asked.redact.part(&failure.detail))))
    }
}

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let devices = devices(asked).await?;
    let known = devices.iter().filter(|device| asked.hub.device(&device.name).is_some()).count();
    Ok(format!("{}, of which {known} are in the inventory", counted(devices.len(), "device")))
}
