//! Write a Linesman plugin in Rust.
//!
//! Implement [`Plugin`] and one of [`Platform`], [`Classifier`] and [`Parser`], then name your type in the matching
//! export macro. The macros do nothing outside WebAssembly, so `cargo test` runs a plugin as ordinary Rust.
//!
//! ```
//! use linesman_plugin::{Context, Failure, Parsed, Parser, Plugin, Problem, Reply, Row, export_parser};
//!
//! struct Lines;
//!
//! impl Plugin for Lines {
//!     fn new(_data: &[u8]) -> Result<Self, Problem> {
//!         Ok(Self)
//!     }
//! }
//!
//! impl Parser for Lines {
//!     fn parse(&self, reply: Reply<'_>, _context: &Context) -> Result<Parsed, Failure> {
//!         let rows = reply.lines().map(|(span, line)| Row::new("line", span.clone()).with_at("text", line, span));
//!         Ok(Parsed { rows: rows.collect(), ..Parsed::default() })
//!     }
//! }
//!
//! export_parser!(Lines);
//!
//! let parsed = Lines.parse(Reply::new("show clock", "a\nbc\n"), &Context::default()).unwrap();
//! assert_eq!(parsed.rows[1].span, 2..4);
//! ```

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod exports;
mod types;

pub use types::{Context, Failure, Operation, Parsed, Problem, Reply, Row, Span, Value, Verdict};

/// What every plugin has. An instance serves many calls on one thread, so it may keep caches in cells.
pub trait Plugin: Sized + 'static {
    /// `data` is what `linesman plugin pack` embedded, or empty. Be quick: prepare patterns when they are first used.
    fn new(data: &[u8]) -> Result<Self, Problem>;

    /// Every mistake in the data. Called when an author packs or tests the plugin.
    fn check(&self) -> Vec<Problem> {
        Vec::new()
    }
}

/// Teaches Linesman a platform.
pub trait Platform: Plugin {
    /// The description document, as JSON that follows `wit/description.schema.json`.
    fn describe(&self) -> String;

    /// The commands that answer an operation. Each still has to pass the host's gate.
    fn render(&self, operation: &Operation, context: &Context) -> Result<Vec<String>, Failure>;

    /// The rows in the reply to one of the commands that `render` gave for this operation.
    fn parse(&self, operation: &Operation, reply: Reply<'_>, context: &Context) -> Result<Parsed, Failure>;
}

/// Renders typed changes for a platform. An operator grants this apart from its reads.
pub trait Changes: Platform {
    /// Every line that a change can send, as JSON that follows `wit/changes.schema.json`. `null` declares none.
    fn describe_changes(&self) -> String;

    /// The lines of one change. Each must be one that `describe_changes` declares for the operation.
    fn render_change(&self, operation: &Operation, context: &Context) -> Result<Vec<String>, Failure>;
}

/// Tells data from an empty result and from a rejection.
pub trait Classifier: Plugin {
    fn classify(&self, reply: Reply<'_>, context: &Context) -> Verdict;
}

/// Turns replies into rows, for any platform.
pub trait Parser: Plugin {
    /// Answers [`Failure::Unsupported`] for a platform or a command that it does not know.
    fn parse(&self, reply: Reply<'_>, context: &Context) -> Result<Parsed, Failure>;
}

/// Exports a [`Platform`].
#[macro_export]
macro_rules! export_platform {
    ($plugin:ty) => {
        $crate::export_world!($plugin, platform, export_platform_world);
    };
}

/// Exports a type that is both a [`Platform`] and a [`Classifier`].
#[macro_export]
macro_rules! export_classifying_platform {
    ($plugin:ty) => {
        $crate::export_world!($plugin, classifying_platform, export_classifying_platform_world);
    };
}

/// Exports a [`Platform`] that also implements [`Changes`].
#[macro_export]
macro_rules! export_changing_platform {
    ($plugin:ty) => {
        $crate::export_world!($plugin, changing_platform, export_changing_platform_world);
    };
}

/// Exports a [`Classifier`].
#[macro_export]
macro_rules! export_classifier {
    ($plugin:ty) => {
        $crate::export_world!($plugin, classifier, export_classifier_world);
    };
}

/// Exports a [`Parser`].
#[macro_export]
macro_rules! export_parser {
    ($plugin:ty) => {
        $crate::export_world!($plugin, parser, export_parser_world);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($plugin:ty, $world:ident, $export:ident) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the generated glue exports raw functions")]
        const _: () = {
            type LinesmanExports = $crate::exports::Exports<$plugin>;
    $crate::exports::$world::$export!(LinesmanExports with_types_in $crate::exports::$world);
        };
    };
}
