//! Who may reach the dashboard. Whoever does can run commands as the user.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const PROTECTIONS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    port: u16,
    token: String,
}

impl Guard {
    pub fn new(port: u16) -> io::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { port, token: format!("{:032x}", u128::from_ne_bytes(secret)) })
    }

    pub fn link(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }
}

/// The host keeps out a site whose name resolves to loopback, and the origin keeps out any other site's scripts.
pub async fn require_own_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (host, origin) = (request.headers().get(header::HOST), request.headers().get(header::ORIGIN));
    let is_own = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{}", guard.port)).iter().any(|own| {
        host.is_some_and(|host| host == own) && origin.is_none_or(|origin| *origin == format!("http://{own}"))
    });
    let mut response = if is_own { next.run(request).await } else { refusal() };
    response.headers_mut().extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub async fn require_token(
    State(guard): State<Arc<Guard>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
    next: Next,
) -> Response {
    let is_right = query.get("token").is_some_and(|given| given.as_bytes().ct_eq(guard.token.as_bytes()).into());
    if is_right { next.run(request).await } else { refusal() }
}

fn refusal() -> Response {
    (StatusCode::FORBIDDEN, "Open the link that `laneway ui` printed.\n").into_response()
}
