//! Reads site.toml, the inventory and secrets. Internal to Linesman, with no stable API.
