//! Finds plans, reads them through their plugins, and marks their tasks done.

mod convert;
mod files;
mod locate;
mod mark;
#[cfg(test)]
mod properties;
mod read;

pub use convert::inline;
pub use read::Reading;

use crate::git::Repo;
use crate::plugin::Plugins;

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub repo: &'a Repo,
    pub plugins: &'a Plugins,
}
