//! What a question is about, whether it came as English, as fields, as a plain question or as a symptom.

mod further;

use jiff::Zoned;
use linesman_core::symptom::{Flow, Place, Protocol, Subject, Symptom};
use linesman_core::{FlowFields, Inventory, Window};
use linesman_playbooks::plain::Plain;
use linesman_playbooks::understand;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Understanding {
    /// Absent when the question gave none.
    pub symptom: Option<Symptom>,
    /// The symptom does not come from the question's words, which are then only its title.
    pub is_given: bool,
    /// The earlier question whose symptom this one takes up.
    pub continues: Option<String>,
    /// The model that said what the question means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_by: Option<String>,
}

impl Understanding {
    pub fn given(symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), is_given: true, ..Self::default() }
    }

    /// `named` are the selectors that came with the question.
    pub fn of_words(question: &str, named: &[String], inventory: &Inventory) -> Self {
        let symptom = match plain_in(question, inventory) {
            Some(plain) => Some(symptom_of(&plain, inventory)),
            None => understand(question, named, inventory).ok(),
        };
        Self { symptom, ..Self::default() }
    }

    /// The fields come before the question, which may be empty.
    pub fn of_fields(
        fields: &FlowFields,
        question: &str,
        named: &[String],
        inventory: &Inventory,
    ) -> Result<Self, String> {
        let said = if question.is_empty() { None } else { Self::of_words(question, named, inventory).symptom };
        if said.is_none() && !fields.names_traffic() {
            return Ok(Self::default());
        }
        let said = said.unwrap_or_else(|| Symptom { devices: nodes_of(named, inventory), ..Symptom::default() });
        fields.over(said, inventory).map(Self::given)
    }

    /// For a report. `plain` is the question's exact form, if it asks for facts.
    pub fn in_words(&self, plain: Option<&Plain>) -> Option<String> {
        let words = self.symptom.as_ref()?.in_words();
        let Some(model) = &self.read_by else { return Some(words) };
        Some(format!("{} (as the model {model} read it)", plain.map_or(words, Plain::to_string)))
    }

    /// The question, led by the flow that stands in for its words.
    pub fn title(&self, question: &str) -> String {
        let Some(symptom) = &self.symptom else { return question.to_owned() };
        let mut title = Symptom { unplaced: Vec::new(), aspects: Vec::new(), ..symptom.clone() }.in_words();
        if let Some(first) = title.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        if question.is_empty() { title } else { format!("{title}: {question}") }
    }

    /// Selectors of the devices and sites that the symptom names.
    pub fn selectors(&self) -> Vec<String> {
        let selector = |place: Place| match place {
            Place::Site(_) => Some(String::from(place)),
            place => place.node().map(str::to_owned),
        };
        self.symptom.iter().flat_map(Symptom::places).filter_map(selector).collect()
    }
}

pub(crate) fn window_in(question: &str) -> Option<Window> {
    Window::in_question(question, &Zoned::now())
}

/// The plain question that the words ask, with the packet that they name if it is a path.
pub(crate) fn plain_in(question: &str, inventory: &Inventory) -> Option<Plain> {
    let mut plain = Plain::recognise(question, inventory)?;
    if let Plain::Path { protocol, port, size, .. } = &mut plain
        && let Ok(Symptom { subject: Subject::Flow(flow), .. }) = understand(question, &[], inventory)
    {
        (*protocol, *port, *size) = (protocol.or(flow.protocol), port.or(flow.port), size.or(flow.size));
    }
    Some(plain)
}

pub(crate) fn symptom_of(plain: &Plain, inventory: &Inventory) -> Symptom {
    let query = Symptom { subject: Subject::Query, ..Symptom::default() };
    match plain {
        Plain::Path { source, destination, vrf, protocol, port, size } => {
            let [from, to] = [source, destination].map(|end| Place::within(end, inventory).ok());
            let protocol = protocol.or(port.map(|_| Protocol::Tcp));
            let flow = Flow { from, to, protocol, port: *port, size: *size, ipv6: false };
            Symptom { subject: Subject::Flow(flow), vrf: vrf.clone(), ..Symptom::default() }
        }
        Plain::Locate { vrf, .. } => Symptom { vrf: vrf.clone(), ..query },
        Plain::Collect { .. } => query,
    }
}

fn nodes_of(selectors: &[String], inventory: &Inventory) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let rows = inventory.select(selectors).unwrap_or_default();
    rows.into_iter().map(|row| row.node()).filter(|node| seen.insert(*node)).map(str::to_owned).collect()
}
