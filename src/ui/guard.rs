//! Controls access to the dashboard, because whoever reaches it can run commands as the user.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const SECURITY_HEADERS: [(header::HeaderName, &str); 4] = [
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

    /// The `Host` check keeps out a site whose name resolves to loopback. The `Origin` check keeps out the scripts of
    /// any other site.
    fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        let Some(host) = headers.get(header::HOST) else { return false };
        let origin = headers.get(header::ORIGIN);
        for name in ["127.0.0.1", "localhost"] {
            let own_host = format!("{name}:{}", self.port);
            let own_origin = format!("http://{own_host}");
            if *host == own_host && origin.is_none_or(|origin| *origin == own_origin) {
                return true;
            }
        }
        false
    }
}

/// Refuses requests from other sites, and adds the security headers to every response.
pub async fn require_own_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let is_own = guard.is_own_origin(request.headers());
    let mut response = if is_own { next.run(request).await } else { forbidden() };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_token(
    State(guard): State<Arc<Guard>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
    next: Next,
) -> Response {
    let is_valid = query.get("token").is_some_and(|given| given.as_bytes().ct_eq(guard.token.as_bytes()).into());
    if is_valid { next.run(request).await } else { forbidden() }
}

fn forbidden() -> Response {
    (StatusCode::FORBIDDEN, "Open the link that `laneway ui` printed.\n").into_response()
}
