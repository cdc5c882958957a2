//! Joins the SDK's traits to the generated bindings. Only the export macros use this.

use std::any::Any;
use std::cell::OnceCell;
use std::marker::PhantomData;

pub use linesman_world_changing_platform as changing_platform;
pub use linesman_world_classifier as classifier;
pub use linesman_world_classifying_platform as classifying_platform;
pub use linesman_world_parser as parser;
pub use linesman_world_platform as platform;

use self::platform::linesman::plugin::types as wit;
use crate::{Changes, Span, Value, Verdict};
use crate::{Classifier, Context, Failure, Operation, Parsed, Parser, Platform, Plugin, Problem, Reply, Row};

pub struct Exports<T>(PhantomData<T>);

thread_local! {
    static PLUGIN: OnceCell<Box<dyn Any>> = const { OnceCell::new() };
}

fn with<T: Plugin, R>(call: impl FnOnce(&T) -> R) -> R {
    PLUGIN.with(|cell| call(cell.get().and_then(|any| any.downcast_ref()).expect("the host configures first")))
}

macro_rules! setup {
    ($world:ident) => {
        impl<T: Plugin> $world::exports::linesman::plugin::setup::Guest for Exports<T> {
            fn configure(data: Vec<u8>) -> Result<(), wit::Problem> {
                let plugin = T::new(&data).map_err(problem)?;
                PLUGIN.with(|cell| cell.set(Box::new(plugin))).map_err(|_| problem(Problem::new("configured twice")))
            }

            fn check() -> Vec<wit::Problem> {
                with(T::check).into_iter().map(problem).collect()
            }
        }
    };
}

macro_rules! cli_and_rows {
    ($world:ident) => {
        impl<T: Platform> $world::exports::linesman::plugin::cli::Guest for Exports<T> {
            fn describe() -> String {
                with(T::describe)
            }

            fn render(asked: wit::Operation, known: wit::Context) -> Result<Vec<String>, wit::Failure> {
                with(|plugin: &T| plugin.render(&operation(asked), &context(known))).map_err(failure)
            }
        }

        impl<T: Platform> $world::exports::linesman::plugin::rows::Guest for Exports<T> {
            fn parse(
                asked: Option<wit::Operation>,
                reply: wit::Reply,
                known: wit::Context,
            ) -> Result<wit::Parsed, wit::Failure> {
                let asked = asked.ok_or_else(|| wit::Failure::Unsupported("it parses only operations".into()))?;
                let reply = Reply::new(&reply.command, &reply.text);
                with(|plugin: &T| plugin.parse(&operation(asked), reply, &context(known))).map(parsed).map_err(failure)
            }
        }
    };
}

macro_rules! rows {
    ($world:ident) => {
        impl<T: Parser> $world::exports::linesman::plugin::rows::Guest for Exports<T> {
            fn parse(
                _: Option<wit::Operation>,
                reply: wit::Reply,
                known: wit::Context,
            ) -> Result<wit::Parsed, wit::Failure> {
                let reply = Reply::new(&reply.command, &reply.text);
                with(|plugin: &T| plugin.parse(reply, &context(known))).map(parsed).map_err(failure)
            }
        }
    };
}

macro_rules! outcomes {
    ($world:ident) => {
        impl<T: Classifier> $world::exports::linesman::plugin::outcomes::Guest for Exports<T> {
            fn classify(reply: wit::Reply, known: wit::Context) -> wit::Verdict {
                match with(|plugin: &T| plugin.classify(Reply::new(&reply.command, &reply.text), &context(known))) {
                    Verdict::Data => wit::Verdict::Data,
                    Verdict::Empty => wit::Verdict::Empty,
                    Verdict::Rejected(reason) => wit::Verdict::Rejected(reason),
                    Verdict::Unclear => wit::Verdict::Unclear,
                }
            }
        }
    };
}

setup!(platform);
cli_and_rows!(platform);

setup!(classifier);
outcomes!(classifier);

setup!(parser);
rows!(parser);

setup!(classifying_platform);
cli_and_rows!(classifying_platform);
outcomes!(classifying_platform);

setup!(changing_platform);
cli_and_rows!(changing_platform);

impl<T: Changes> changing_platform::exports::linesman::plugin::changes::Guest for Exports<T> {
    fn describe_changes() -> String {
        with(T::describe_changes)
    }

    fn render_change(asked: wit::Operation, known: wit::Context) -> Result<Vec<String>, wit::Failure> {
        with(|plugin: &T| plugin.render_change(&operation(asked), &context(known))).map_err(failure)
    }
}

fn operation(operation: wit::Operation) -> Operation {
    Operation { name: operation.name, arguments: context(operation.arguments).0 }
}

fn context(values: Vec<wit::Named>) -> Context {
    let mut context = Context::default();
    for wit::Named { name, value } in values {
        let value = match value {
            wit::Value::Boolean(value) => Value::Boolean(value),
            wit::Value::Integer(value) => Value::Integer(value),
            wit::Value::Number(value) => Value::Number(value),
            wit::Value::Text(value) => Value::Text(value),
            wit::Value::Texts(value) => Value::List(value),
        };
        context.0.insert(name, value);
    }
    context
}

fn parsed(parsed: Parsed) -> wit::Parsed {
    wit::Parsed {
        rows: parsed.rows.into_iter().map(row).collect(),
        not_understood: parsed.not_understood.into_iter().map(span).collect(),
        incomplete: parsed.incomplete,
    }
}

fn row(row: Row) -> wit::Row {
    let cells = row.values.into_iter().map(|(name, value)| wit::Cell {
        span: row.value_spans.get(&name).cloned().map(span),
        name,
        value: match value {
            Value::Boolean(value) => wit::Value::Boolean(value),
            Value::Integer(value) => wit::Value::Integer(value),
            Value::Number(value) => wit::Value::Number(value),
            Value::Text(value) => wit::Value::Text(value),
            Value::List(value) => wit::Value::Texts(value),
        },
    });
    wit::Row { kind: row.kind, cells: cells.collect(), span: span(row.span) }
}

fn span(span: Span) -> wit::Span {
    // Nothing is lost: usize has 32 bits here.
    wit::Span { start: span.start as u32, end: span.end as u32 }
}

fn failure(failure: Failure) -> wit::Failure {
    match failure {
        Failure::Unsupported(why) => wit::Failure::Unsupported(why),
        Failure::Invalid(why) => wit::Failure::Invalid(why),
    }
}

fn problem(problem: Problem) -> wit::Problem {
    wit::Problem { path: problem.path, message: problem.message }
}
