//! `linesman serve`: its API, its guards, alerts and the console.

mod alerts;
mod api;
mod console;
mod console_faults;
mod guards;
mod lifecycle;
mod roles;
