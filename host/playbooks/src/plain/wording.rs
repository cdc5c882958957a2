//! Telling a plain question from a complaint.

use std::net::IpAddr;

use linesman_core::Inventory;
use linesman_core::text::parse_mac;

use super::Plain;
use crate::scene::distinct;

const ASKS_WHERE: &str = "locate|where|where's|find|trace";
const ASKS_WHICH: &str = "which|what|what's|show";
const PLACES: &str = "port|switchport|switch|interface|plugged|connected|attached";
const WAYS: &str = "path|paths|hops|way";
const TROUBLE: &str = "why|cannot|can't|not|no|down|loss|lost|lose|loses|losing|lossy|slow|fail|fails|failing|failed|\
    broken|break|breaks|wrong|fault|faulty|problem|trouble|cause|drop|drops|dropped|dropping|unreachable|flap|flaps|\
    flapping|errors|blocked|blocking|filtered|missing|stop|stops|duplicate|healthy|mtu|was|yesterday";

impl Plain {
    /// The plain question that a sentence asks, if it asks nothing more.
    pub fn recognise(text: &str, inventory: &Inventory) -> Option<Self> {
        Self::place_or_path(text, inventory)
            .or_else(|| super::facts::recognise(text, inventory))
            .filter(|_| !crate::understand::is_an_order(text, inventory))
    }

    fn place_or_path(text: &str, inventory: &Inventory) -> Option<Self> {
        let trimmed = text.split_whitespace().map(|word| word.trim_matches(|c| "?!.,;\"'`()".contains(c)));
        let tokens: Vec<&str> = trimmed.filter(|word| !word.is_empty()).collect();
        let has = |cues: &str| tokens.iter().any(|word| cues.split('|').any(|cue| word.eq_ignore_ascii_case(cue)));
        let after = |cue: &str| tokens.windows(2).find(|pair| pair[0].eq_ignore_ascii_case(cue)).map(|pair| pair[1]);
        if has(TROUBLE) || tokens.iter().any(|word| word.ends_with("n't")) {
            return None;
        }
        let vrf = after("vrf").map(str::to_owned);
        let is_address = |word: &&str| word.parse::<IpAddr>().is_ok();
        let is_device = |word: &&str| inventory.get(word).is_some() || inventory.rows_of(word).next().is_some();
        let ends = distinct(tokens.iter().copied().filter(|word| is_address(word) || is_device(word)));
        let asks_what_is_crossed = has("which|what") && has("through|thru") && has("boxes|routers|devices|switches");
        let asks_the_way = asks_what_is_crossed || (has(WAYS) && (has(ASKS_WHICH) || has(ASKS_WHERE)));
        if let ([first, second], true) = (&ends[..], asks_the_way) {
            let (source, destination) = if after("from") == Some(second) { (second, first) } else { (first, second) };
            return Some(Self::Path {
                source: (*source).to_owned(),
                destination: (*destination).to_owned(),
                vrf,
                protocol: None,
                port: None,
                size: None,
            });
        }
        let macs: Vec<String> = tokens.iter().filter_map(|word| parse_mac(word)).collect();
        let asks = has(ASKS_WHERE) || (has(ASKS_WHICH) && has(PLACES));
        let target = match (&macs[..], &ends[..]) {
            ([mac], _) if asks || tokens.len() == 1 => mac.clone(),
            ([], [address]) if asks && is_address(address) && !has(WAYS) && !has("route|routes|routed") => {
                (*address).to_owned()
            }
            _ => return None,
        };
        Some(Self::Locate { target, vrf })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: &str = "00:1b:2c:0d:ee:ff";

    #[test]
    fn a_mac_is_read_in_any_notation() {
        for text in [
            "00:1B:2C:0D:EE:FF",
            "00-1b-2c-0d-ee-ff",
            "001b.2c0d.eeff",
            "001b-2c0d-eeff",
            "001b2c-0deeff",
            "001B2C0DEEFF",
            "0:1b:2c:d:ee:ff",
            " 00 1b 2c 0d ee ff ",
        ] {
            assert_eq!(parse_mac(text).as_deref(), Some(MAC), "{text}");
        }
        for text in ["", "10.1.2.3", "001b.2c0d.eef", "00:1b:2c:0d:ee:fg", "1::2:3:4:5", "ééé.2c0d.eeff"] {
            assert_eq!(parse_mac(text), None, "{text}");
        }
    }

    #[test]
    fn a_complaint_is_not_a_plain_question() {
        let recognise = |text| Plain::recognise(text, &Inventory::default());
        let locate = |target: &str| Some(Plain::Locate { target: target.into(), vrf: None });
        assert_eq!(recognise("Which port is 001b.2c0d.eeff on?"), locate(MAC));
        assert_eq!(recognise("where is 10.0.0.9?"), locate("10.0.0.9"));
        let path = Plain::Path {
            source: "10.0.0.1".into(),
            destination: "10.0.0.2".into(),
            vrf: Some("Red".into()),
            protocol: None,
            port: None,
            size: None,
        };
        assert_eq!(recognise("What is the path to 10.0.0.2 from 10.0.0.1 in VRF Red?"), Some(path));
        for complaint in ["Find why 10.0.0.9 is slow", "Where is the loss on the path from 10.0.0.1 to 10.0.0.2?"] {
            assert_eq!(recognise(complaint), None, "{complaint}");
        }
    }
}
