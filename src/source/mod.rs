//! Finds plans, reads them through their plugins, and marks their tasks done.

mod convert;
mod files;
mod locate;
mod mark;
#[cfg(test)]
mod properties;
mod read;
mod unmark;
mod workflows;

pub use read::ReadRequest;
pub use unmark::MarkMerge;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::git::Repo;
use crate::plugin::Plugins;
use crate::protocol::Buffer;

/// An editor's unsaved text, by the real path of the file that it stands in for.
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
        let mut by_path = HashMap::new();
        for Buffer { path, text } in buffers {
            by_path.insert(real_path(&folder.join(path)), text);
        }
        Self { buffers: Arc::new(by_path), ..self }
    }
}

/// Resolves the links in a path, as far as possible. The file need not exist.
fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    if let Some(folder) = path.parent()
        && let Some(name) = path.file_name()
        && let Ok(real_folder) = folder.canonicalize()
    {
        return real_folder.join(name);
    }
    path.to_owned()
}
