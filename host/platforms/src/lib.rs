//! Installed plugins, grants, classification and redaction. Internal to Linesman, with no stable API.
