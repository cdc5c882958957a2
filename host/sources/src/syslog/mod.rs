//! The syslog receiver.

mod intake;
mod parse;
mod receiver;

pub use self::parse::syslog_message;
pub(crate) use self::receiver::start;
