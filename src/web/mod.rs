//! Health, metrics and status over HTTP. It does not know how verdicts are reached.

mod api;
mod auth;
mod pages;
mod settings;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::auth::TokenDigest;
pub use self::settings::WebSettings;
use crate::model::WindowBucket;
use crate::report::Activity;
use crate::store::{Store, StoreError};
use crate::telemetry::Telemetry;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WebError(String);

/// What the server shows of a running pipeline.
#[derive(Clone)]
pub struct View {
    pub telemetry: Arc<Telemetry>,
    pub ready: watch::Receiver<bool>,
    /// A classifier has none.
    pub fleet: Option<Fleet>,
}

#[derive(Clone)]
pub struct Fleet {
    pub store: Arc<dyn Store>,
    pub figures: Arc<dyn Figures>,
}

/// What is known beside the incidents. Both calls block.
pub trait Figures: Send + Sync {
    /// The buckets of the last hour.
    fn windows(&self) -> Result<Vec<WindowBucket>, StoreError>;

    fn activity(&self) -> Result<Activity, StoreError>;
}

impl View {
    fn fleet(&self) -> Result<&Fleet, Refusal> {
        let advice = "this is a classifier, which knows no incidents: ask a correlator";
        self.fleet.as_ref().ok_or_else(|| Refusal::not_found(advice))
    }
}

/// Binds, and serves in the background until `stop`. Returns the address that it got.
pub async fn start(
    settings: &WebSettings,
    view: View,
    stop: CancellationToken,
) -> Result<SocketAddr, WebError> {
    let token = settings.read_token()?;
    let wanted = settings.address(std::env::var("PORT").ok().as_deref());
    let cannot_listen = |error| {
        WebError(format!(
            "cannot listen on {wanted}: {error}. Set [web] listen to a free HOST:PORT"
        ))
    };
    let listener = TcpListener::bind(&wanted).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    if token.is_none() && !address.ip().is_loopback() {
        tracing::warn!("anyone who reaches {address} can read the incidents: set [web] token");
    }

    let server = axum::serve(listener, router(view, token.as_deref()));
    tokio::spawn(server.with_graceful_shutdown(stop.cancelled_owned()).into_future());
    Ok(address)
}

fn router(view: View, token: Option<&str>) -> Router {
    let mut router = Router::new()
        .route("/", get(pages::overview))
        .route("/incidents/{id}", get(pages::incident))
        .route("/api/v1/incidents", get(api::incidents))
        .route("/api/v1/incidents/{id}", get(api::incident))
        .route("/api/v1/windows", get(api::windows))
        .route("/metrics", get(metrics))
        .fallback(async || Refusal::not_found("there is no such route"))
        .layer(middleware::map_response(keep_private));
    if let Some(token) = token {
        router =
            router.layer(middleware::from_fn_with_state(TokenDigest::of(token), auth::require));
    }
    router.route("/livez", get("ok\n")).route("/readyz", get(readiness)).with_state(view)
}

/// Incidents name people, and change by the minute.
async fn keep_private(response: Response) -> impl IntoResponse {
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (headers, response)
}

async fn readiness(State(view): State<View>) -> (StatusCode, &'static str) {
    if *view.ready.borrow() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn metrics(State(view): State<View>) -> Result<Response, Refusal> {
    let text = blocking(move || view.telemetry.exposition().map_err(Refusal::unavailable)).await?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

/// Why a request was not answered.
struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    fn bad_request(error: impl ToString) -> Self {
        Self { status: StatusCode::BAD_REQUEST, message: error.to_string() }
    }

    fn not_found(error: impl ToString) -> Self {
        Self { status: StatusCode::NOT_FOUND, message: error.to_string() }
    }

    fn unavailable(error: impl ToString) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, message: error.to_string() }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error)
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(serde_json::json!({ "error": self.message }))).into_response()
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::unavailable)?
}
