//! Keeping other sites' pages from using a browser that can reach the service.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use linesman_core::text::shorten;
use linesman_site::config::Service;

use crate::Problem;

/// A page of another origin cannot send a header of its own making unless the service agrees, which it never does.
const OWN_REQUEST: &str = "x-linesman-request";

pub(super) fn check(headers: &HeaderMap, settings: &Service) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    let host = text(header::HOST);
    // No browser leaves it out, but a load balancer's health check may.
    if let Some(host) = host.as_ref().filter(|host| !is_ours(host, settings)) {
        return Err(Problem::forbidden(format!(
            "this service does not answer to the name {:?}; add it to `hosts` under [service] in site.toml",
            shorten(host, 80)
        )));
    }
    let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
    let is_same = origin.split_once("://").is_some_and(|(_, authority)| Some(authority) == host.as_deref());
    if is_same || settings.url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin) {
        return Ok(());
    }
    Err(Problem::forbidden(format!(
        "a page from {:?} may not call this service; behind a proxy, set `url` under [service] in site.toml",
        shorten(&origin, 80)
    )))
}

pub(crate) fn check_not_forged(headers: &HeaderMap) -> Result<(), Problem> {
    match headers.contains_key(OWN_REQUEST) {
        true => Ok(()),
        false => Err(Problem::forbidden("with a session's cookie, this needs the header `X-Linesman-Request: 1`")),
    }
}

/// A stranger can point a name of theirs at this box, but cannot serve a page from one of its addresses.
fn is_ours(host: &str, settings: &Service) -> bool {
    let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
    let name = authority.host().trim_end_matches('.');
    name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
        || name == "localhost"
        || name == box_name()
        || settings.hosts.iter().any(|own| own == name)
        || settings.url.as_ref().is_some_and(|url| url.host_str() == Some(name))
}

pub(crate) fn box_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_names_and_our_own_pages_pass() {
        let url = "https://noc.example.net".parse().ok();
        let settings = Service { hosts: vec!["box.example.net".into()], url, ..Service::default() };
        for (host, origin, passes) in [
            ("127.0.0.1:8470", None, true),
            ("[::1]:8470", Some("http://[::1]:8470"), true),
            ("BOX.example.net.:8470", None, true),
            ("127.0.0.1:8470", Some("https://noc.example.net"), true),
            ("other.example:8470", Some("http://other.example:8470"), false),
            ("localhost.other.example", None, false),
            ("other.example@localhost", None, false),
            ("localhost:8470", Some("http://localhost:3000"), false),
            ("localhost:8470", Some("null"), false),
            ("localhost:8470", Some("https://noc.example.net.other.example"), false),
        ] {
            let mut headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
            headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
            assert_eq!(check(&headers, &settings).is_ok(), passes, "{host} {origin:?}");
        }
    }
}
