//! Tells an outage from failed work, by the HTTP status where there is one and else by the words.

use super::{Outage, OutageKind, Outcome, Reach};

const CONTEXT: [&str; 6] = [
    "context window",
    "context_length",
    "context length",
    "prompt is too long",
    "input token count",
    "contextoverflow",
];
const QUOTA: [&str; 7] = [
    "usage limit",
    "usage_limit",
    "insufficient_quota",
    "quota exceeded",
    "daily quota",
    "credit balance",
    "billing details",
];
const LOGIN: [&str; 10] = [
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "no api key",
    "invalid_api_key",
    "invalid x-api-key",
    "unauthorized",
    "authentication required",
    "not logged in",
    "missing environment variable",
];
const RATE_LIMIT: [&str; 4] = ["rate limit", "rate_limit", "too many requests", "exceeded your current quota"];
const OVERLOAD: [&str; 5] =
    ["overloaded", "at capacity", "high demand", "service unavailable", "internal server error"];
const NETWORK: [&str; 9] = [
    "connection",
    "cannot connect",
    "econn",
    "enotfound",
    "fetch failed",
    "timed out",
    "network",
    "stream disconnected",
    "stream ended",
];

/// An error that a program reported.
#[derive(Clone, Default)]
pub struct Trouble {
    pub status: Option<u16>,
    pub message: String,
    pub resets_at: Option<i64>,
}

impl Trouble {
    pub fn new(status: Option<u16>, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), resets_at: None }
    }

    pub fn kind(&self) -> Option<OutageKind> {
        Some(match self.status {
            Some(401 | 403) => OutageKind::Login,
            Some(402) => OutageKind::Quota,
            Some(500..) => OutageKind::Overload,
            _ if self.says(&CONTEXT) && self.status != Some(429) => return None,
            // Providers send a spent quota as 429 or as 400, and a bad key as 400.
            _ if self.says(&QUOTA) => OutageKind::Quota,
            Some(429) => OutageKind::RateLimit,
            _ if self.says(&LOGIN) => OutageKind::Login,
            Some(408) => OutageKind::Network,
            Some(_) => return None,
            None if self.says(&RATE_LIMIT) => OutageKind::RateLimit,
            None if self.says(&OVERLOAD) => OutageKind::Overload,
            None if self.says(&NETWORK) => OutageKind::Network,
            None => return None,
        })
    }

    /// `login` says how to log in to this program.
    pub fn outcome(self, login: &str) -> Outcome {
        match self.kind() {
            Some(kind) => self.outage(kind, login),
            None if self.says(&CONTEXT) => Outcome::ContextFull,
            None => Outcome::Failed(format!("reported an error: {}", self.message)),
        }
    }

    pub fn outage(self, kind: OutageKind, login: &str) -> Outcome {
        let one_model = matches!(kind, OutageKind::RateLimit | OutageKind::Overload) || self.says(&["on this model"]);
        let message = if kind == OutageKind::Login { format!("{} ({login})", self.message) } else { self.message };
        let reach = if one_model { Reach::Model } else { Reach::Program };
        Outcome::Outage(Outage { kind, reach, message, resets_at: self.resets_at })
    }

    fn says(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }
}
