//! `[changes]`: the forms of each typed change. Its other keys are the host's.

use std::collections::BTreeMap;

use linesman_plugin::{Failure, Operation, Problem};
use serde_json::{Map, Value as Json};

use crate::arguments::Arguments;
use crate::document::Read;
use crate::operations::{self, Form, Leeway, Named};

/// The host adds these to say where a thing is configured, which not every platform needs. Leaving out any other
/// argument would make another change than the one that was asked for.
const PLACING: Leeway = Leeway::Only(&["group", "local_as", "only"]);

pub struct ChangeForms {
    others: Map<String, Json>,
    operations: BTreeMap<String, Vec<Form>>,
}

impl ChangeForms {
    pub fn read(json: Json) -> Read<Self> {
        let Json::Object(mut others) = json else { return Err(Problem::new("must be a table")) };
        let Some(Json::Object(definitions)) = others.remove("operations") else {
            return Err(Problem::new("needs a table [changes.operations]"));
        };
        let mut operations = BTreeMap::new();
        for (name, definition) in definitions {
            let forms = Form::read_all(&name, &definition, Named { parsers: &Map::new(), ways: &Map::new() });
            let forms = forms.map_err(|problem| problem.under(&name).under("operations"))?;
            operations.insert(name, forms);
        }
        Ok(Self { others, operations })
    }

    /// The templates themselves are the declaration, so that an author writes each line once.
    pub fn describe(&self) -> Json {
        let mut declared = Map::new();
        for (name, forms) in &self.operations {
            let mut lines: Vec<Json> = Vec::new();
            for command in forms.iter().flat_map(|form| &form.commands) {
                let line = Json::from(command.template.source.as_str());
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
            declared.insert(name.clone(), lines.into());
        }
        let mut document = self.others.clone();
        document.insert("operations".into(), declared.into());
        document.into()
    }

    pub fn render(&self, operation: &Operation, release: Option<&str>) -> Result<Vec<String>, Failure> {
        let name = &operation.name;
        let Some(forms) = self.operations.get(name) else {
            return Err(Failure::Unsupported(format!("this platform has no lines for {name}")));
        };
        let lines = operations::choose(name, forms, &Arguments::new(operation)?, release, PLACING)?;
        Ok(lines.into_iter().map(|filled| filled.line).filter(|line| !line.is_empty()).collect())
    }
}
