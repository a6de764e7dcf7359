//! Serves the live page's files, which are part of the program.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// The browser itself then refuses anything from outside, and any script that a row could smuggle in.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($kind:literal: $($name:literal)*) => {
        [$((concat!("/page/", $name), $kind, include_str!(concat!("page/", $name)))),*]
    };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = [("/", "text/html; charset=utf-8", include_str!("page/index.html"))]
        .into_iter()
        .chain(files!("text/css; charset=utf-8": "style.css"))
        .chain(files!("image/svg+xml": "icon.svg"))
        .chain(files!("text/javascript; charset=utf-8":
            "api.js" "dom.js" "format.js" "graph.js" "headline.js" "lists.js" "main.js" "plot.js" "plots.js" "sql.js"));
    files.fold(Router::new(), |routes, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get(async move || (headers, text)))
    })
}
