//! The console's files. They hold no data, so they need no identity.

use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;

use super::Route;
use crate::Permission::Public;
use crate::Problem;

static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/console.rs"));

/// Nothing inline runs, nothing is fetched from elsewhere, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::get("/", Public, "The console", async || file("index.html")),
        Route::get("/console/{file}", Public, "A file of the console", async |Path(name): Path<String>| file(&name)),
        Route::get(
            "/console/{folder}/{file}",
            Public,
            "A file of the console",
            async |Path(parts): Path<(String, String)>| file(&format!("{}/{}", parts.0, parts.1)),
        ),
    ];
    routes.map(|route| route.outside_the_api().answers_in("*/*")).into()
}

fn file(name: &str) -> Result<impl IntoResponse + use<>, Problem> {
    let found = FILES.iter().find(|(path, _)| path.strip_prefix("/console/") == Some(name));
    let (_, text) = found.ok_or_else(|| Problem::not_found("the console has no such file"))?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, POLICY)], *text))
}
