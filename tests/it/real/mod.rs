//! Tests with outside programs, which `tests/real.sh` installs. Only the model is mocked.

mod agents;
mod claude;
mod forges;
mod git;
mod model;
mod plugins;
mod python;
mod reports;
#[cfg(target_os = "linux")]
mod sandbox;
