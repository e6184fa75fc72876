//! Dispatches each call to the service function that the protocol's method table names.

use jsonrpc_core::{Error, ErrorCode, Id, MetaIoHandler, MethodCall, Output, Params, Version};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::message::{error, error_from_problem};
use crate::protocol::{self, Problem, with_methods};
use crate::service::{Caller, Service};

#[derive(Clone)]
pub struct Context {
    pub service: Service,
    pub caller: Caller,
}

impl jsonrpc_core::Metadata for Context {}

pub struct Methods(MetaIoHandler<Context>);

impl Methods {
    pub fn new() -> Self {
        let mut handler = MetaIoHandler::default();
        macro_rules! register {
            ($($name:literal $function:ident($params:ty) -> $result:ty, $access:ident, $summary:literal;)*) => {{
                use crate::protocol::*;
                $(handler.add_method_with_meta($name, |params, context| invoke::<$params, $result>(Service::$function, params, context));)*
            }};
        }
        with_methods!(register);
        handler.add_sync_method("rpc.discover", |_| Ok(protocol::openrpc()));
        Self(handler)
    }

    pub async fn call(&self, method: String, params: Map<String, Value>, context: Context) -> Result<Value, Error> {
        // The real id stays with the server, which echoes it just as it came.
        let call = MethodCall { jsonrpc: Some(Version::V2), method, params: Params::Map(params), id: Id::Null };
        match self.0.handle_call(call.into(), context).await {
            Some(Output::Success(success)) => Ok(success.result),
            Some(Output::Failure(failure)) => Err(failure.error),
            None => Err(Error::internal_error()),
        }
    }
}

/// Parses the parameters, and runs a service function on a thread that may block.
async fn invoke<P: DeserializeOwned + Send + 'static, R: Serialize + Send + 'static>(
    function: fn(&Service, P, &Caller) -> Result<R, Problem>,
    params: Params,
    Context { service, caller }: Context,
) -> Result<Value, Error> {
    let params = serde_path_to_error::deserialize(Value::from(params))
        .map_err(|cause| Error::invalid_params(cause.to_string()))?;
    match tokio::task::spawn_blocking(move || function(&service, params, &caller)).await {
        Ok(Ok(result)) => Ok(json!(result)),
        Ok(Err(problem)) => Err(error_from_problem(problem)),
        Err(panic) => Err(error(ErrorCode::InternalError, panic)),
    }
}
