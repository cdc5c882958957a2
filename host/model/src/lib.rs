//! Model providers. Internal to Linesman, with no stable API.
