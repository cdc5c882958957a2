//! Simulated and recorded devices over SSH. Internal to Linesman, with no stable API.
