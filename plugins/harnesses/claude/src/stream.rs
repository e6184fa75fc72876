//! The parts of Claude Code's `stream-json` output that the harness reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Line {
    System(SystemLine),
    Assistant {
        message: Message,
        error: Option<String>,
    },
    User {
        message: Message,
        #[serde(default, rename = "isReplay")]
        is_replay: bool,
    },
    RateLimitEvent {
        rate_limit_info: RateLimit,
    },
    Result(TurnResult),
    StreamEvent {
        event: StreamEvent,
    },
}

/// An event of the API's own stream.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    /// This ends a message, and is the only place that gives the size of its whole output.
    MessageDelta { usage: MessageUsage },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct SystemLine {
    pub subtype: String,
    pub session_id: Option<String>,
    pub tool_name: Option<String>,
    pub error_status: Option<u16>,
    pub error: Option<String>,
}

#[derive(Deserialize)]
pub struct Message {
    pub id: Option<String>,
    pub content: Content,
    pub usage: Option<MessageUsage>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Content {
    Blocks(Vec<Block>),
    Text(serde::de::IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MessageUsage {
    pub input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: Value,
    },
    ToolResult,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    pub status: String,
    pub resets_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct TurnResult {
    /// This flag is the only sign of an API error, because the result's `subtype` is then still "success".
    pub is_error: bool,
    pub subtype: Option<String>,
    #[serde(rename = "result")]
    pub text: Option<String>,
    #[serde(default)]
    pub errors: Vec<String>,
    pub terminal_reason: Option<String>,
    pub api_error: Option<String>,
    pub api_error_status: Option<u16>,
    pub startup_failure_reason: Option<String>,
    /// Only recent versions report this. It is the one total that never includes earlier runs of a resumed session.
    pub model_usage_since_last_result: Option<UsageByModel>,
    #[serde(default, rename = "modelUsage")]
    pub model_usage: UsageByModel,
}

pub type UsageByModel = BTreeMap<String, ModelUsage>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelUsage {
    pub input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub output_tokens: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: Option<f64>,
}
