//! The terminal and SSH against simulated devices and real servers.
#![cfg(test)]

mod cancelling;
mod connecting;
mod landing;
mod real_servers;
mod rendering;
mod replies;
mod splits;
mod support;
