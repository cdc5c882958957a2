//! Reads site.toml, the inventory and secrets. Internal to Linesman, with no stable API.

pub mod captures;
pub mod config;
mod coverage;
mod edition;
pub mod egress;
mod error;
pub mod http;
pub mod import;
pub mod inventory;
mod platform;
mod recipients;
mod secret;
mod site;
pub mod text;
pub mod tls;

pub use config::Config;
pub use edition::Edition;
pub use error::SiteError;
pub use platform::{DoubleName, PlatformIndex, PlatformName, PlatformNames};
pub use recipients::Recipients;
pub use secret::{SecretError, SecretSource};
pub use site::{DeviceSettings, SITE_FILE, Site};
