//! What a driver shows of itself: its status, its progress, its metrics and its live page, and the HTTP API that serves them.

mod events;
pub mod history;
mod metrics;
mod monitor;
mod overview;
mod page;
pub mod sql;
mod summary;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use rillway_core::{Error, Result};
use rillway_crds::driver::DriverPhase;
use rillway_telemetry::metrics::TEXT_FORMAT;

use crate::net::Token;
pub use monitor::Monitor;
pub use summary::{BatchSummary, LatencyPercentile, Phases, StageLoad, TaskLoad, Unread};

type Shared = State<Arc<Monitor>>;

/// Serves for the life of the process. With a `token`, a route that shows rows needs it.
pub(crate) async fn serve(address: SocketAddr, monitor: Arc<Monitor>, token: Option<Token>) -> Result<()> {
    let cannot_listen = |error| Error::unavailable(format!("cannot listen on {address}: {error}"));
    let listener = tokio::net::TcpListener::bind(address).await.map_err(cannot_listen)?;
    tracing::info!(
        "the live page and the API are at http://{}",
        listener.local_addr().map_err(cannot_listen)?
    );
    let for_overview = token.clone();
    let overview = async move |State(monitor): Shared, headers: HeaderMap| {
        let shown = Json(overview::overview(&monitor, is_trusted(for_overview.as_ref(), &headers)));
        ([(header::CACHE_CONTROL, "no-store")], shown)
    };
    let routes = page::routes()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route(
            "/metrics",
            get(async || ([(header::CONTENT_TYPE, TEXT_FORMAT)], rillway_telemetry::metrics::text())),
        )
        .route("/v1/status", get(async |State(monitor): Shared| Json(monitor.status())))
        .route("/v1/progress", get(async |State(monitor): Shared| Json(monitor.recent_progress())))
        .route("/v1/overview", get(overview))
        .route("/v1/events", get(events))
        .route("/v1/sql", post(move |monitor, headers, body| run_sql(monitor, token.clone(), headers, body)))
        .with_state(monitor);
    tokio::spawn(async move {
        if let Err(error) = axum::serve(listener, routes).await {
            tracing::error!("the API stopped: {error}");
        }
    });
    Ok(())
}

async fn ready(State(monitor): Shared) -> impl IntoResponse {
    let status = monitor.status();
    let code =
        if status.phase == DriverPhase::Running { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (code, status.message + "\n")
}

/// A line of JSON for each, or server-sent events for a client that asks for those.
async fn events(State(monitor): Shared, headers: HeaderMap) -> Response {
    const SERVER_SENT: &str = "text/event-stream";
    let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let (kind, before, after) = match accepted.is_some_and(|accepted| accepted.contains(SERVER_SENT)) {
        true => (SERVER_SENT, "data: ", "\n\n"),
        false => ("application/x-ndjson", "", "\n"),
    };
    let lines = futures::stream::unfold(monitor.events.subscribe(), move |mut subscription| async move {
        let Some(event) = subscription.events.recv().await else {
            // The process ends next, and the last line may not have left yet.
            tokio::time::sleep(Duration::from_millis(20)).await;
            return None;
        };
        Some((Ok::<_, Infallible>(format!("{before}{event}{after}")), subscription))
    });
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache")], Body::from_stream(lines))
        .into_response()
}

/// The body is the SQL, or `{"sql": "..."}`.
async fn run_sql(State(monitor): Shared, token: Option<Token>, headers: HeaderMap, body: String) -> Response {
    let refuse = |code: StatusCode, error: &dyn std::fmt::Display| {
        (code, Json(serde_json::json!({"error": error.to_string()}))).into_response()
    };
    if !is_trusted(token.as_ref(), &headers) {
        return refuse(StatusCode::UNAUTHORIZED, &"send the query's token as `Authorization: Bearer TOKEN`.");
    }
    let Some(query) = monitor.query() else {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, &"the query is not planned yet.");
    };
    let sql = serde_json::from_str::<serde_json::Value>(&body)
        .ok()
        .and_then(|json| Some(json["sql"].as_str()?.to_owned()))
        .unwrap_or(body);
    match tokio::task::spawn_blocking(move || sql::as_json(&query, &sql::run(&query, &sql)?)).await {
        Ok(Ok(text)) => ([(header::CONTENT_TYPE, "application/json")], text).into_response(),
        Ok(Err(error)) => refuse(StatusCode::BAD_REQUEST, &error),
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &error),
    }
}

fn is_trusted(token: Option<&Token>, headers: &HeaderMap) -> bool {
    let shown =
        headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    token.is_none_or(|token| shown.is_some_and(|shown| token.is(shown)))
}
