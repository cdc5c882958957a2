//! IPFIX records that have a field of variable length.
//!
//! The parser drops a record, and all after it, where such a field is empty. RFC 7011 allows that, and Open vSwitch
//! sends it for each port without a description, so these records are cut into their fields here.

use std::collections::HashMap;

use netflow_parser::FieldValue;
use netflow_parser::variable_versions::ipfix::lookup::IPFixField;
use netflow_parser::variable_versions::ipfix::{FlowSetBody, TemplateField};

const VARIABLE: u16 = u16::MAX;
/// A length of this is followed by the true one, in two bytes.
const LONG: u8 = 255;

pub(super) type Fields = Vec<(IPFixField, FieldValue)>;

#[derive(Default)]
pub(super) struct Layouts(HashMap<u16, Vec<TemplateField>>);

impl Layouts {
    pub fn learn(&mut self, body: &FlowSetBody, most: usize) {
        let templates: Vec<(u16, &Vec<TemplateField>)> = match body {
            FlowSetBody::Template(it) => vec![(it.template_id, &it.fields)],
            FlowSetBody::Templates(all) => all.iter().map(|it| (it.template_id, &it.fields)).collect(),
            FlowSetBody::OptionsTemplate(it) => vec![(it.template_id, &it.fields)],
            FlowSetBody::OptionsTemplates(all) => all.iter().map(|it| (it.template_id, &it.fields)).collect(),
            _ => return,
        };
        for (id, fields) in templates {
            self.0.remove(&id);
            if self.0.len() < most && fields.iter().any(|field| field.field_length == VARIABLE) {
                self.0.insert(id, fields.clone());
            }
        }
    }

    /// Absent if the set's template has no such field.
    pub fn records(&self, set: u16, mut bytes: &[u8]) -> Option<Vec<Fields>> {
        let layout = self.0.get(&set)?;
        Some(std::iter::from_fn(|| layout.iter().map(|field| next_field(&mut bytes, field)).collect()).collect())
    }
}

fn next_field(bytes: &mut &[u8], field: &TemplateField) -> Option<(IPFixField, FieldValue)> {
    let length = match field.field_length {
        VARIABLE => match *bytes.split_off_first()? {
            LONG => u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?),
            short => short.into(),
        },
        fixed => fixed,
    };
    let content = bytes.split_off(..usize::from(length))?;
    let value = FieldValue::from_field_type(content, field.field_type.into(), length);
    Some((field.field_type, value.map_or(FieldValue::Vec(Vec::new()), |(_, value)| value)))
}
