//! The profile engine, built with TextFSM. Its exports are the engine's own.

pub use linesman_profile_engine::Engine;
