//! Finds plans, reads them through their plugins, and marks their tasks done.

mod convert;
mod files;
mod locate;
mod mark;
#[cfg(test)]
mod properties;
mod read;
mod workflows;

pub use read::Reading;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::git::Repo;
use crate::plugin::Plugins;
use crate::protocol::Buffer;

/// Text by the real path of the file that it stands in for.
type Buffers = Arc<HashMap<PathBuf, String>>;

pub struct Sources<'a> {
    repo: &'a Repo,
    plugins: &'a Plugins,
    buffers: Buffers,
}

impl<'a> Sources<'a> {
    pub fn new(repo: &'a Repo, plugins: &'a Plugins) -> Self {
        Self { repo, plugins, buffers: Buffers::default() }
    }

    /// Reads an editor's unsaved text in place of the files. Paths are relative to `folder`.
    pub fn with_buffers(self, folder: &Path, buffers: Vec<Buffer>) -> Self {
        let entry = |Buffer { path, text }| (real_path(&folder.join(path)), text);
        Self { buffers: Arc::new(buffers.into_iter().map(entry).collect()), ..self }
    }
}

/// With no links in it. The file need not exist.
fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path.into())
}
