//! What clients send and receive. Doc comments here become descriptions in `protocol/openrpc.json`.

mod methods;
mod params;
mod problem;
mod results;
mod values;

pub(crate) use methods::with_methods;
pub use methods::{Access, access, openrpc, params_schema};
pub use params::*;
pub use problem::*;
pub use results::*;
pub use values::*;
