//! Cases, tools, planners, the verifier and reports. Internal to Linesman, with no stable API.
