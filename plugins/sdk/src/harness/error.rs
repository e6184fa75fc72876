//! Classifies an agent program's error as an outage or as failed work, by its HTTP status or else by its message.

use super::{Outage, OutageKind, Outcome, Reach};

const CONTEXT_FULL_PHRASES: [&str; 6] = [
    "context window",
    "context_length",
    "context length",
    "prompt is too long",
    "input token count",
    "contextoverflow",
];
const QUOTA_PHRASES: [&str; 7] = [
    "usage limit",
    "usage_limit",
    "insufficient_quota",
    "quota exceeded",
    "daily quota",
    "credit balance",
    "billing details",
];
const LOGIN_PHRASES: [&str; 10] = [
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
const RATE_LIMIT_PHRASES: [&str; 4] = ["rate limit", "rate_limit", "too many requests", "exceeded your current quota"];
const OVERLOAD_PHRASES: [&str; 5] =
    ["overloaded", "at capacity", "high demand", "service unavailable", "internal server error"];
const NETWORK_PHRASES: [&str; 9] = [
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

/// An error that an agent program reported.
#[derive(Clone, Default)]
pub struct AgentError {
    /// The HTTP status of the failed request to the model's provider.
    pub status: Option<u16>,
    pub message: String,
    /// The time at which the provider will serve again, in seconds since the Unix epoch.
    pub resets_at: Option<i64>,
}

impl AgentError {
    pub fn new(status: Option<u16>, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), resets_at: None }
    }

    /// Returns `None` if the error is not an outage.
    pub fn outage_kind(&self) -> Option<OutageKind> {
        match self.status {
            Some(401 | 403) => Some(OutageKind::Login),
            Some(402) => Some(OutageKind::Quota),
            Some(500..) => Some(OutageKind::Overload),
            _ if self.mentions(&CONTEXT_FULL_PHRASES) && self.status != Some(429) => None,
            // The message outranks the status here: providers send a spent quota as 429 or 400, and a bad key as 400.
            _ if self.mentions(&QUOTA_PHRASES) => Some(OutageKind::Quota),
            Some(429) => Some(OutageKind::RateLimit),
            _ if self.mentions(&LOGIN_PHRASES) => Some(OutageKind::Login),
            Some(408) => Some(OutageKind::Network),
            Some(_) => None,
            None if self.mentions(&RATE_LIMIT_PHRASES) => Some(OutageKind::RateLimit),
            None if self.mentions(&OVERLOAD_PHRASES) => Some(OutageKind::Overload),
            None if self.mentions(&NETWORK_PHRASES) => Some(OutageKind::Network),
            None => None,
        }
    }

    /// Classifies the error. `login_hint` tells the user how to log in to the program.
    pub fn into_outcome(self, login_hint: &str) -> Outcome {
        match self.outage_kind() {
            Some(kind) => self.into_outage(kind, login_hint),
            None if self.mentions(&CONTEXT_FULL_PHRASES) => Outcome::ContextFull,
            None => Outcome::Failed(format!("reported an error: {}", self.message)),
        }
    }

    /// Turns the error into an outage whose kind the caller already knows.
    pub fn into_outage(self, kind: OutageKind, login_hint: &str) -> Outcome {
        let affects_one_model =
            matches!(kind, OutageKind::RateLimit | OutageKind::Overload) || self.mentions(&["on this model"]);
        let reach = if affects_one_model { Reach::Model } else { Reach::Program };
        let message = if kind == OutageKind::Login { format!("{} ({login_hint})", self.message) } else { self.message };
        Outcome::Outage(Outage { kind, reach, message, resets_at: self.resets_at })
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }
}
