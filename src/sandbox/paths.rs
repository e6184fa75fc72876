//! Turns the paths that settings and manifests spell into real ones.

use std::io;
use std::path::{Path, PathBuf};

use crate::dirs;

/// Expands `~`, `$NAME` and `${NAME:-default}`. Returns `None` if a variable is not set, or the result is relative.
pub fn expand(written: &str) -> Option<PathBuf> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty()).map(Some).ok_or(());
    let with_variables = shellexpand::env_with_context(written, variable).ok()?;
    let path = PathBuf::from(&*shellexpand::tilde(&with_variables));
    path.is_absolute().then_some(path)
}

/// Spells a path as a person would in a settings file.
pub(super) fn abbreviate(path: &Path) -> String {
    match expand("~").and_then(|home| path.strip_prefix(home).ok()) {
        Some(inside_home) => format!("~/{}", inside_home.display()),
        None => path.display().to_string(),
    }
}

/// A missing path with such a name may be meant as a file or a socket, whose place a folder must not take.
pub(super) fn is_named_as_a_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.extension().is_some() || (name.starts_with('.') && (name.ends_with("rc") || name.ends_with("history")))
}

/// One command's temporary folder, which goes when this is dropped.
pub struct TempFolder(PathBuf);

impl TempFolder {
    /// The command holds the lock on its port, so no other has this folder, and what a crash left there can go.
    pub fn for_port(port: u16) -> io::Result<Self> {
        let path = dirs::sockets()?.canonicalize()?.join(format!("tmp-{port}"));
        dirs::remove(&path)?;
        fs_err::create_dir(&path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Err(error) = dirs::remove(&self.0) {
            tracing::warn!("{error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_may_lie_in_the_home_and_an_unset_variable_names_no_path() {
        let home = expand("~").unwrap();
        assert_eq!(expand("${LANEWAY_UNSET:-~/.config}/gh"), Some(home.join(".config/gh")));
        assert_eq!(expand("$LANEWAY_UNSET/bus"), None);
        assert_eq!(expand("relative"), None);
    }
}
