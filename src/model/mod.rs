//! Plain data: plans, settings, the requests and results of jobs, and causes. Nothing here does I/O.

mod cause;
mod cluster;
mod integration;
pub mod plan;
mod problem;
mod request;
mod result;
mod run;
mod settings;
pub mod values;

pub use cause::*;
pub use cluster::*;
pub use integration::*;
pub use problem::*;
pub use request::*;
pub use result::*;
pub use run::*;
pub use settings::*;
pub use values::*;
