//! `laneway mcp`: offers a few of the methods as tools, for an agent that supervises a run.

mod compact;
mod next;
mod tools;

use std::io;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::protocol::Status;
use crate::rpc::{self, Context, Methods};
use crate::service::{Caller, Service};

/// Clients give up on a call after a minute.
const MAX_WAIT_MS: u64 = 44_000;

struct ToolServer {
    service: Service,
    methods: Methods,
}

pub fn serve(service: Service) -> io::Result<()> {
    let runtime = rpc::runtime()?;
    let served = runtime.block_on(async {
        match (ToolServer { service, methods: Methods::new() }).serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    });
    // A wait in flight has nobody left to answer.
    runtime.shutdown_background();
    served
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("laneway", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_cached = context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        Ok(ListToolsResult {
            ttl_ms: is_cached.then_some(0),
            cache_scope: is_cached.then_some(CacheScope::Public),
            ..ListToolsResult::with_all_items(tools::all())
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let method = tools::method(&request.name).ok_or_else(unknown)?;
        let mut params = request.arguments.unwrap_or_default();
        rpc::drop_nulls(&mut params);
        if method == "run/wait" {
            limit_wait(&mut params);
        }
        let called = rpc::run_until(context.ct.cancelled(), async |cancel| {
            let context = Context { service: self.service.clone(), caller: Caller::new(cancel, Default::default()) };
            self.methods.call(method.into(), params, context).await
        });
        let outcome = called.await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let result = match outcome {
            Ok(result) => success(method, result),
            Err(error) => {
                let problem = error.data.unwrap_or(json!({"message": error.message}));
                CallToolResult::structured_error(compact::compact(problem))
            }
        };
        Ok(result.into())
    }
}

fn success(method: &str, mut result: Value) -> CallToolResult {
    if method == "run/wait"
        && let Ok(status) = Status::deserialize(&result)
    {
        result["next"] = json!(next::next_steps(&status));
    }
    CallToolResult::structured(compact::compact(result))
}

/// Makes `run/wait` return before the client gives up and, by default, as soon as a decision is needed.
fn limit_wait(params: &mut Map<String, Value>) {
    let asked = params.get("timeoutMs").and_then(Value::as_u64);
    params.insert("timeoutMs".into(), asked.unwrap_or(MAX_WAIT_MS).min(MAX_WAIT_MS).into());
    params.entry("until").or_insert("decision".into());
}
