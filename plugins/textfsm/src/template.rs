//! Reads a template. The path of each problem is its line number.

use std::collections::BTreeMap;

use linesman_plugin::Problem;

use crate::pattern::Pattern;

pub struct Template {
    pub columns: Vec<Column>,
    pub states: BTreeMap<String, Vec<Rule>>,
}

/// What a template calls a value.
#[derive(Default)]
pub struct Column {
    name: String,
    /// The name in lower case, as rows have it.
    pub key: String,
    pattern: String,
    pub fill_down: bool,
    pub fill_up: bool,
    pub is_key: bool,
    pub is_list: bool,
    pub is_required: bool,
}

pub struct Rule {
    pub line: usize,
    pub pattern: Pattern,
    /// The position and group name of each column that the pattern sets.
    pub columns: Vec<(usize, String)>,
    pub then: Then,
    pub record: Record,
}

#[derive(PartialEq)]
pub enum Then {
    NextRule,
    NextLine(Option<String>),
    Error(String),
}

#[derive(Clone, Copy)]
pub enum Record {
    Keep,
    Save,
    Clear,
    ClearAll,
}

impl Template {
    pub fn read(text: &str) -> Result<Self, Problem> {
        let mut template = Self { columns: Vec::new(), states: BTreeMap::new() };
        let mut lines = (1..).zip(text.lines().map(str::trim_end)).filter(|(_, line)| !line.trim().starts_with('#'));
        for (number, line) in lines.by_ref().take_while(|(_, line)| !line.is_empty()) {
            let column = Column::read(line).map_err(|why| Problem::new(why).under(number))?;
            if template.columns.iter().any(|other| other.key == column.key) {
                return Err(Problem::new(format!("the value {} is declared twice", column.name)).under(number));
            }
            template.columns.push(column);
        }
        while let Some((number, name)) = lines.find(|(_, line)| !line.is_empty()) {
            if !is_name(name) || template.states.contains_key(name) {
                return Err(Problem::new("expected the name of a new state").under(number));
            }
            let rules = lines.by_ref().take_while(|(_, line)| !line.is_empty()).map(|(number, line)| {
                Rule::read(number, line, &template.columns).map_err(|why| Problem::new(why).under(number))
            });
            let rules = rules.collect::<Result<_, _>>()?;
            template.states.insert(name.to_owned(), rules);
        }
        template.check_states().map(|()| template)
    }

    pub fn check(&self) -> Result<(), Problem> {
        let mut rules = self.states.values().flatten();
        rules.try_for_each(|rule| rule.pattern.check().map_err(|why| Problem::new(why).under(rule.line)))
    }

    pub fn keys(&self) -> Vec<&str> {
        self.columns.iter().filter(|column| column.is_key).map(|column| column.key.as_str()).collect()
    }

    fn check_states(&self) -> Result<(), Problem> {
        if !self.states.contains_key("Start") {
            return Err(Problem::new("there is no Start state").under(1));
        }
        for rule in self.states.values().flatten() {
            if let Then::NextLine(Some(state)) = &rule.then
                && !(self.states.contains_key(state) || state == "End" || state == "EOF")
            {
                return Err(Problem::new(format!("there is no state named {state}")).under(rule.line));
            }
        }
        Ok(())
    }
}

impl Column {
    fn read(line: &str) -> Result<Self, String> {
        let expected =
            || "expected `Value [OPTIONS] NAME (PATTERN)`, or a blank line before the first state".to_owned();
        let (words, pattern) =
            line.strip_prefix("Value ").and_then(|rest| rest.split_once(" (")).ok_or_else(expected)?;
        let (options, name) = words.trim().rsplit_once(' ').unwrap_or(("", words.trim()));
        if !is_name(name) || !pattern.ends_with(')') {
            return Err(expected());
        }
        let pattern = format!("(?P<{name}>{pattern}");
        let mut column = Self { name: name.to_owned(), key: name.to_lowercase(), pattern, ..Self::default() };
        for option in options.split(',').map(str::trim).filter(|option| !option.is_empty()) {
            *match option {
                "Filldown" => &mut column.fill_down,
                "Fillup" => &mut column.fill_up,
                "Key" => &mut column.is_key,
                "List" => &mut column.is_list,
                "Required" => &mut column.is_required,
                _ => return Err(format!("unknown option {option:?}; use Filldown, Fillup, Key, List or Required")),
            } = true;
        }
        Ok(column)
    }
}

impl Rule {
    fn read(line: usize, text: &str, columns: &[Column]) -> Result<Self, String> {
        if !(text.starts_with([' ', '\t']) && text.trim().starts_with('^')) {
            return Err("a rule is indented and starts with ^".into());
        }
        let text = text.trim();
        let arrow = text.rmatch_indices("->").map(|(at, _)| at).find(|at| text[..*at].ends_with([' ', '\t']));
        let (pattern, action) = arrow.map_or((text, ""), |at| (&text[..at - 1], text[at + 2..].trim()));
        let pattern = Pattern::new(substitute(pattern, columns)?);
        let is_set = |column: &Column| pattern.source().contains(&format!("(?P<{}>", column.name));
        let columns = columns.iter().enumerate().filter(|(_, column)| is_set(column));
        let columns = columns.map(|(position, column)| (position, column.name.clone())).collect();
        let (then, record) = read_action(action).ok_or_else(|| format!("{action:?} is not an action"))?;
        Ok(Self { line, pattern, columns, then, record })
    }
}

/// `[Next|Continue|Error][.][Record|NoRecord|Clear|Clearall] [STATE]`
fn read_action(action: &str) -> Option<(Then, Record)> {
    let record = |word| match word {
        "Record" => Some(Record::Save),
        "NoRecord" => Some(Record::Keep),
        "Clear" => Some(Record::Clear),
        "Clearall" => Some(Record::ClearAll),
        _ => None,
    };
    let (first, rest) = action.split_once([' ', '\t']).map_or((action, ""), |(first, rest)| (first, rest.trim()));
    let (step, record, state) = match (first.split_once('.'), record(first)) {
        (Some((step, word)), _) => (step, record(word)?, rest),
        (None, Some(record)) => ("Next", record, rest),
        _ if matches!(first, "Next" | "Continue" | "Error") => (first, Record::Keep, rest),
        _ => ("Next", Record::Keep, action),
    };
    let then = match step {
        "Next" if state.is_empty() => Then::NextLine(None),
        "Next" if is_name(state) => Then::NextLine(Some(state.to_owned())),
        "Continue" if state.is_empty() => Then::NextRule,
        "Error" => Then::Error(state.trim_matches('"').to_owned()),
        _ => return None,
    };
    Some((then, record))
}

/// Puts each value's pattern in place of `${NAME}` or `$NAME`. `$$` is the end of the line.
fn substitute(rule: &str, columns: &[Column]) -> Result<String, String> {
    let mut pattern = String::new();
    let mut rest = rule;
    while let Some((before, after)) = rest.split_once('$') {
        pattern += before;
        let bare = after.split_at(after.find(|c: char| !is_name_character(c)).unwrap_or(after.len()));
        let (name, after) = after.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or(bare);
        if name.is_empty() {
            pattern.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        }
        let column = columns.iter().find(|column| column.name == name);
        pattern += &column.ok_or_else(|| format!("no value is named {name}"))?.pattern;
        rest = after;
    }
    Ok(pattern + rest)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
