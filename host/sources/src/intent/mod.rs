//! What should be: interfaces from NetBox or files, and configurations from a folder or git.

pub(crate) mod archive;
pub(crate) mod netbox;

use jiff::Timestamp;
use linesman_core::interface::same_interface;
use linesman_core::text::counted;
use linesman_core::{Device, Query, StateKind};
use linesman_site::inventory::{IntendedInterface, read_intent};

use crate::answer::{Failure, Line, Sheet};
use crate::hub::{Asked, Hub, configured};

pub(crate) fn wants_configuration(query: &Query) -> bool {
    matches!(query.name.as_deref(), Some("configuration" | "drift"))
}

pub(crate) async fn answer(asked: &Asked<'_>, source: &str) -> Result<Sheet, Failure> {
    if wants_configuration(asked.query) {
        return archive::answer(asked, source).await;
    }
    if asked.query.name.as_deref().is_some_and(|name| name != "interfaces") {
        return Err(Failure::refused("for intent, the name is interfaces, configuration or drift"));
    }
    asked.only_arguments(&["interface"])?;
    let (device, mut sheet) = (asked.device()?, asked.sheet(StateKind::Intended));
    let interfaces = match source {
        "netbox" => netbox::interfaces(asked, device, &mut sheet).await?,
        _ => from_files(asked.hub, device, &mut sheet)?,
    };
    let wanted = asked.query.arguments.get("interface");
    for it in interfaces.iter().filter(|it| wanted.is_none_or(|wanted| same_interface(wanted, &it.interface))) {
        let line = Line::new("intended_interface").word("device", device.node()).field("interface", &it.interface);
        let line = line.optional("admin", it.enabled.map(|enabled| if enabled { "up" } else { "down" }));
        let line = line.count("mtu", it.mtu).count("vlan", it.vlan).optional("peer_device", it.peer_device.as_ref());
        sheet.add(
            line.optional("peer_interface", it.peer_interface.as_ref())
                .optional("description", it.description.as_ref()),
        );
    }
    Ok(sheet)
}

fn is_about(hub: &Hub, row: &IntendedInterface, device: &Device) -> bool {
    hub.device(&row.device).is_some_and(|named| named.node() == device.node())
}

/// A file that cannot be read may list the device, and asking then records why it could not.
pub(crate) fn files_list(hub: &Hub, device: &Device) -> bool {
    let lists = |rows: Vec<IntendedInterface>| rows.iter().any(|row| is_about(hub, row, device));
    hub.settings().intent.files.iter().any(|file| read_intent(file).map_or(true, lists))
}

fn from_files(hub: &Hub, device: &Device, sheet: &mut Sheet) -> Result<Vec<IntendedInterface>, Failure> {
    let (files, mut found) = (&hub.settings().intent.files, Vec::new());
    configured(files.first(), "intent")?;
    for file in files {
        let mut rows = read_intent(file).map_err(Failure::unclear)?;
        rows.retain(|row| is_about(hub, row, device));
        if !rows.is_empty() {
            sheet.notes.push(format!("from {}", file.file_name().unwrap_or_default().display()));
            sheet.observed_at = sheet.observed_at.max(modified(file));
        }
        found.append(&mut rows);
    }
    if found.is_empty() {
        return Err(Failure::refused(format!("the intent files do not list {}", device.node())));
    }
    Ok(found)
}

pub(crate) fn modified(file: &std::path::Path) -> Option<Timestamp> {
    file.metadata().ok()?.modified().ok()?.try_into().ok()
}

pub(crate) async fn check_files(asked: &Asked<'_>) -> Result<String, Failure> {
    let (settings, mut parts) = (&asked.hub.settings().intent, Vec::new());
    for file in &settings.files {
        let rows = read_intent(file).map_err(Failure::unclear)?;
        let name = file.file_name().unwrap_or_default().display();
        if let Some(stray) = rows.iter().find(|row| asked.hub.device(&row.device).is_none()) {
            return Err(Failure::unclear(format!("{name} lists {:?}, which the inventory does not", stray.device)));
        }
        parts.push(format!("{name}: {}", counted(rows.len(), "interface")));
    }
    if let Some(folder) = &settings.configurations {
        parts.push(archive::check_folder(asked.hub, folder)?);
    }
    Ok(parts.join("; "))
}
