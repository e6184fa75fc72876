//! Confines agents, checks and set-up to their worktree.
//!
//! The runner turns the settings and a command's [`Needs`] into a [`Confinement`], which is plain data. The command's
//! supervisor then enforces that with the operating system's own means.

mod backend;
mod caches;
mod confinement;
mod credentials;
mod denial;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
mod paths;
mod policy;

pub use backend::Backend;
pub use confinement::{Access, Confinement, Rule};
#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use macos as platform;
pub use paths::{TempFolder, expand};
pub use platform::{backends, enter_user_namespace};
pub use policy::{Needs, Sandbox};
