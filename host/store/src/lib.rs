//! The signed evidence log and durable state. Internal to Linesman, with no stable API.
