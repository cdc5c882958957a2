//! Whether selectors pick any device, without trying each of a thousand groups on each of 20,000 devices.

use std::collections::BTreeMap;

use linesman_core::Device;

use crate::config::picks;

/// The devices by each value that a selector can name, as `KEY:value` in lower case. Names have no key.
pub(crate) struct Coverage<'a>(BTreeMap<String, Vec<&'a Device>>);

impl<'a> Coverage<'a> {
    pub fn of(devices: &'a [Device]) -> Self {
        let mut index = BTreeMap::<String, Vec<&Device>>::new();
        for device in devices {
            let names = [Some(&device.name), device.node.as_ref(), device.through.as_ref()].map(|name| ("", name));
            let labels =
                [("site", device.site.as_ref()), ("role", device.role.as_ref()), ("platform", Some(&device.platform))];
            for (key, value) in names.into_iter().chain(labels).chain(device.tags.iter().map(|tag| ("tag", Some(tag))))
            {
                value
                    .into_iter()
                    .for_each(|value| index.entry(format!("{key}:{}", value.to_lowercase())).or_default().push(device));
            }
        }
        Self(index)
    }

    pub fn any_is_picked_by(&self, selectors: &[String]) -> bool {
        selectors.iter().any(|selector| {
            // The longest literal start is taken for the narrowest.
            let start =
                selector.split('+').map(literal_start).max_by_key(|start| start.split_once(':').map(|it| it.1.len()));
            let starts = [start.unwrap_or_default(), format!(":{}", selector.to_lowercase())];
            let below = |start: &'_ String| {
                let start = start.clone();
                self.0
                    .range(start.clone()..)
                    .take_while(move |(value, _)| value.starts_with(&start))
                    .flat_map(|(_, all)| all)
            };
            starts.iter().flat_map(below).any(|device| picks(std::slice::from_ref(selector), device))
        })
    }
}

fn literal_start(part: &str) -> String {
    let (key, pattern) = match part.trim().split_once([':', '=']) {
        Some((key @ ("site" | "role" | "tag" | "platform"), pattern)) => (key, pattern),
        _ => ("", part.trim()),
    };
    format!("{key}:{}", pattern.split(['*', '?']).next().unwrap_or_default().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_trying_every_device() {
        let device = |name: &str, site: &str| Device {
            name: name.into(),
            site: Some(site.into()),
            tags: vec!["Old".into()],
            ..Device::default()
        };
        let devices = [device("Core-1", "London"), device("a+b", "Lyon"), device("x:y", "Zürich")];
        let selectors = "core-1 CORE-* *-1 core-2 site:lon* site=LYON site:l*+tag:old site:lyon+core-? tag:new a+b x:y site:ZÜRICH role:* *";
        for selector in selectors.split(' ').map(|selector| [selector.to_owned()]) {
            let expected = devices.iter().any(|device| picks(&selector, device));
            assert_eq!(Coverage::of(&devices).any_is_picked_by(&selector), expected, "{selector:?}");
        }
    }
}
