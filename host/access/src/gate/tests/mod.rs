mod filters;
mod plugins;
mod policy;
mod probes;
mod shipped;

use linesman_core::{Description, Policy};

use super::{Gate, GateError};

/// A platform with these settings, written as in a profile.
fn described(settings: &str) -> Description {
    let head = "format = 1\nplatform = 'acme'\ntitle = 'Acme'\nversion = '1'\naliases = ['acme-os']\n";
    let mut document: toml::Table = toml::from_str(&format!("{head}{settings}")).unwrap();
    for section in ["terminal", "commands"] {
        document.entry(section).or_insert(toml::Table::new().into());
    }
    document.try_into().unwrap()
}

fn gate_of(settings: &str, policy: &str) -> Result<Gate, GateError> {
    Gate::new(&described(settings), &toml::from_str::<Policy>(policy).unwrap())
}

/// The line that would be sent, or the refusal.
fn decision(gate: &Gate, request: &str) -> String {
    gate.authorize(request).map_or_else(|refusal| format!("refused: {refusal}"), |command| command.line().to_owned())
}
