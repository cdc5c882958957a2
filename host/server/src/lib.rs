//! The owner of a site and its HTTP API. Internal to Linesman, with no stable API.
