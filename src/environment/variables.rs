//! Redirects the variables that lead into the user's checkout, directly or through links.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;

/// Lists of folders in which programs look for code.
const SEARCH_PATHS: [&str; 15] = [
    "CLASSPATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "MYPYPATH",
    "NODE_PATH",
    "PATH",
    "PERL5LIB",
    "PKG_CONFIG_PATH",
    "PYTHONPATH",
    "RUBYLIB",
];

/// These say where the user's own state is, such as a login, even if that lies in the checkout.
const USER_STATE: [&str; 6] = ["_", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "OLDPWD", "PWD"];
const USER_STATE_PREFIXES: [&str; 4] = ["GIT_", "LANEWAY_", "SSH_", "XDG_"];

/// The system's package manager fills these, and following their many links would delay every run.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

pub struct Variables {
    /// The user's variables that may need redirecting.
    inherited: BTreeMap<String, String>,
    pub links: Vec<Link>,
}

/// A link on a search path that leads into the checkout, as `npm link` makes.
#[derive(Debug)]
pub struct Link {
    variable: String,
    name: PathBuf,
    /// Relative to the checkout.
    target: PathBuf,
}

impl Variables {
    pub fn inspect(checkout: &Checkout) -> Self {
        let mut inherited = BTreeMap::new();
        let mut links = Vec::new();
        for (name, value) in std::env::vars_os() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
            if USER_STATE.contains(&name) || USER_STATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            let links_before = links.len();
            if SEARCH_PATHS.contains(&name) {
                for folder in value.split(':') {
                    links.extend(links_in(checkout, name, Path::new(folder)));
                }
            }
            let is_inside = |entry: &str| checkout.relative(Path::new(entry)).is_some();
            if links.len() > links_before || checkout.is_named_in(value) || value.split(':').any(is_inside) {
                inherited.insert(name.into(), value.into());
            }
        }
        Self { inherited, links }
    }

    pub fn write_links(&self, worktree: &Path, folder: &Path) -> io::Result<()> {
        for link in &self.links {
            let path = folder.join(&link.variable).join(&link.name);
            path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            // Of two links with one name, the search would have found the first.
            if !path.is_symlink() {
                fs_err::os::unix::fs::symlink(worktree.join(&link.target), path)?;
            }
        }
        Ok(())
    }

    /// `link_folder` is where [`Self::write_links`] wrote.
    pub fn redirected(&self, checkout: &Checkout, worktree: &Path, link_folder: &Path) -> BTreeMap<String, String> {
        let mut redirected = BTreeMap::new();
        for (name, value) in &self.inherited {
            let mut entries = Vec::new();
            if self.links.iter().any(|link| link.variable == *name) {
                entries.push(link_folder.join(name).display().to_string());
            }
            for entry in value.split(':') {
                let Some(relative) = checkout.relative(Path::new(entry)) else {
                    entries.push(checkout.redirect_tracked(entry, worktree));
                    continue;
                };
                let in_worktree: PathBuf = worktree.join(&relative).components().collect();
                if checkout.is_tracked(&relative) {
                    entries.push(in_worktree.display().to_string());
                } else if SEARCH_PATHS.contains(&name.as_str()) {
                    // The worktree's own build comes first. Tools that only the checkout has installed are still found.
                    entries.push(in_worktree.display().to_string());
                    entries.push(entry.into());
                } else {
                    entries.push(checkout.redirect_tracked(entry, worktree));
                }
            }
            redirected.insert(name.clone(), entries.join(":"));
        }
        redirected
    }
}

fn links_in(checkout: &Checkout, variable: &str, folder: &Path) -> Vec<Link> {
    let place = checkout.relative(folder);
    let is_tracked = place.as_ref().is_some_and(|relative| checkout.is_tracked(relative));
    if is_tracked || !folder.is_absolute() || SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
        return Vec::new();
    }
    // Node keeps scoped packages one level down, as in `@scope/name`.
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_type().is_dir() || entry.file_name().to_string_lossy().starts_with('@')
    };
    let mut links = Vec::new();
    for entry in walkdir::WalkDir::new(folder).max_depth(2).into_iter().filter_entry(is_searched).flatten() {
        if entry.depth() == 0 || !entry.path_is_symlink() {
            continue;
        }
        let (Some(target), Ok(name)) = (checkout.relative(entry.path()), entry.path().strip_prefix(folder)) else {
            continue;
        };
        // Inside the checkout, a link to an untracked file is one installed package pointing at another.
        if place.is_none() || checkout.is_tracked(&target) {
            links.push(Link { variable: variable.into(), name: name.into(), target });
        }
    }
    links.sort_by(|one, other| one.name.cmp(&other.name));
    links
}
