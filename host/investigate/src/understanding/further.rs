//! A further question. It stands on its own, unless it only repeats or amends the one before.

use linesman_core::symptom::{Place, Protocol, Subject, Symptom};
use linesman_core::{FlowFields, Inventory, Words};
use linesman_playbooks::plain::Plain;

use super::{Understanding, nodes_of};

/// A question made of these alone has no subject of its own.
static CONNECTIVES: Words = Words::of(
    "
    a about after again ago all also an and any are back be been better broken but can cause caused check
    did do does done down else explain failing fine fix fixed for go going gone good has have help helped how i if in
    instead is isn't it it's its just look me mended more now of ok okay on once one only over packet packets please
    port problem re-check recheck repeat rerun resolved retest retry right run s same sent size so solved still tell test
    that that's the then there these they thing this time too traffic try up using was we well what what's why with
    work working works would wrong yet you",
);

impl Understanding {
    /// `earlier` is the question that `self` came from, and `plain` its exact form, which is kept in step.
    pub fn further(
        self,
        (earlier, plain): (&str, &mut Option<Plain>),
        question: &str,
        named: &[String],
        inventory: &Inventory,
    ) -> Self {
        let own = Self::of_words(question, named, inventory);
        let amendment = amendment_in(question, inventory).or_else(|| packet_alone(own.symptom.as_ref()?));
        let amended = amendment.zip(self.symptom).and_then(|(fields, symptom)| fields.over(symptom, inventory).ok());
        let Some(mut symptom) = amended else {
            *plain = None;
            return own;
        };
        let known = symptom.places();
        let added = nodes_of(named, inventory).into_iter();
        symptom.devices.extend(added.filter(|node| !known.iter().any(|place| place.node() == Some(node))));
        if let (Some(Plain::Path { source, destination, vrf, protocol, port, size }), Some(flow)) =
            (plain, symptom.flow())
        {
            for (end, place) in [(source, &flow.from), (destination, &flow.to)] {
                *end = place.clone().map(String::from).unwrap_or_default();
            }
            (*vrf, *protocol, *port, *size) = (symptom.vrf.clone(), flow.protocol, flow.port, flow.size);
        }
        Self { continues: self.continues.or(Some(earlier.to_owned())), ..Self::given(symptom) }
    }
}

/// What `and now?`, `what about UDP port 53?` or `and from h3?` changes. Any other word makes it a question of its own.
fn amendment_in(question: &str, inventory: &Inventory) -> Option<FlowFields> {
    let words = question.split_whitespace().map(|word| word.trim_matches(|c: char| "?!.,;\"'()".contains(c)));
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let mut fields = FlowFields::default();
    while let Some(word) = words.next() {
        let lower = word.to_lowercase();
        let mut place = || words.next().filter(|name| Place::within(name, inventory).is_ok()).map(str::to_owned);
        match lower.as_str() {
            _ if inventory.get(word).is_some() && word.len() > 1 => return None,
            "from" => fields.from = Some(place()?),
            "to" => fields.to = Some(place()?),
            "vrf" => fields.vrf = Some(words.next()?.to_owned()),
            "size" if words.peek().is_some_and(|next| next.parse::<u32>().is_ok()) => {
                fields.size = words.next()?.parse().ok();
                words.next_if(|unit| is_bytes(unit));
            }
            word if CONNECTIVES.has(word) => {}
            word if words.next_if(|unit| is_bytes(unit)).is_some() => fields.size = Some(word.parse().ok()?),
            word => {
                for part in word.split('/') {
                    match part {
                        "tcp" => fields.protocol = Some(Protocol::Tcp),
                        "udp" => fields.protocol = Some(Protocol::Udp),
                        "icmp" | "ping" | "pings" => fields.protocol = Some(Protocol::Icmp),
                        _ if fields.port.is_some() => return None,
                        number => fields.port = Some(number.parse().ok()?),
                    }
                }
            }
        }
    }
    // Two ends make a whole flow, which owes nothing to the last one.
    (fields.from.is_none() || fields.to.is_none()).then_some(fields)
}

fn is_bytes(word: &str) -> bool {
    word.eq_ignore_ascii_case("bytes") || word.eq_ignore_ascii_case("byte")
}

/// A service with no ends, as in `and SSH?`.
fn packet_alone(symptom: &Symptom) -> Option<FlowFields> {
    let Subject::Flow(flow) = &symptom.subject else { return None };
    let fields = FlowFields { protocol: flow.protocol, port: flow.port, size: flow.size, ..FlowFields::default() };
    let is_alone = symptom.places().is_empty() && symptom.unplaced.is_empty() && fields.names_traffic();
    is_alone.then(|| FlowFields { vrf: symptom.vrf.clone(), ..fields })
}
