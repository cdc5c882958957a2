//! Loads and calls plugin components. Internal to Linesman, with no stable API.
