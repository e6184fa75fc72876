//! What clients send and receive. Doc comments here become descriptions in `protocol/openrpc.json`.

mod convert;
mod methods;
mod params;
mod results;
mod values;

pub use crate::model::values::*;
pub use crate::model::{Action, Problem, ProblemKind};
pub(crate) use methods::with_methods;
pub use methods::{Access, access, openrpc, params_schema};
pub use params::*;
pub use results::*;
pub use values::*;
