//! The report as one file that loads nothing and runs nothing.

use linesman_core::Report;
use linesman_core::text::printable;
use minijinja::{Environment, Value};

use super::outline::{Detail, Outline};

pub fn html(report: &Report) -> String {
    let mut environment = Environment::new();
    // The name's ending turns on escaping. Control characters and changes of direction are shown, not obeyed.
    environment.add_filter("text", |text: &str| printable(text).into_owned());
    let outline = Value::from_serialize(Outline::of(report, Detail::Full));
    let page = environment.render_named_str("report.html", include_str!("report.html"), outline);
    page.expect("the template is a constant that tests render, and every value in it is a string")
}
