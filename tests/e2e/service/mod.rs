//! `linesman serve`: its API, its guards, alerts and the console.

mod alerts;
mod api;
mod backups;
mod console;
mod console_faults;
mod console_pages;
mod console_truth;
mod directories;
mod guards;
mod lifecycle;
mod roles;
mod tickets;
