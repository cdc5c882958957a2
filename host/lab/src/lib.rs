//! The live FRR lab, scenarios and scoring. Internal to Linesman, with no stable API.
