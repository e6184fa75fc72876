//! Redirects the variables that lead into the user's checkout, directly or through links.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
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

/// These variables say where the user's own state is, such as a login, even if that lies in the checkout.
const USER_STATE: [&str; 6] = ["_", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "OLDPWD", "PWD"];
const USER_STATE_PREFIXES: [&str; 4] = ["GIT_", "LANEWAY_", "SSH_", "XDG_"];

/// The system's package manager fills these folders, and following their many links would delay every run.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// The folder of programs that stand in for those that a worktree lacks, and the text of each.
const STUBS: &str = "missing-programs";
const STUB: &str = "#!/bin/sh\necho \"${0##*/}: not found in this worktree\" >&2\nexit 127\n";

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
    kind: LinkKind,
}

#[derive(Debug, PartialEq)]
enum LinkKind {
    ToCode,
    ToTool,
}

impl Link {
    /// A shell passes over a link whose target the worktree lacks, and would go on to find the checkout's program.
    fn needs_stub(&self) -> bool {
        self.variable == "PATH" && self.kind == LinkKind::ToCode
    }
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
            if link.needs_stub() {
                let stub = folder.join(STUBS).join(&link.name);
                stub.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                fs_err::write(&stub, STUB)?;
                fs_err::set_permissions(&stub, PermissionsExt::from_mode(0o755))?;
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
            if name == "PATH" && self.links.iter().any(Link::needs_stub) {
                entries.push(link_folder.join(STUBS).display().to_string());
            }
            for entry in value.split(':') {
                entries.extend(redirect_entry(checkout, name, entry, worktree));
            }
            redirected.insert(name.clone(), entries.join(":"));
        }
        redirected
    }
}

/// What takes the place of one of a variable's colon-separated entries.
fn redirect_entry(checkout: &Checkout, variable: &str, entry: &str, worktree: &Path) -> Vec<String> {
    let rewritten = checkout.redirect_code(entry, worktree);
    if rewritten != entry {
        return vec![rewritten];
    }
    // The entry may still lead into the checkout, through a link or a name with a space.
    let Some(relative) = checkout.relative(Path::new(entry)) else { return vec![rewritten] };
    let in_worktree: PathBuf = worktree.join(&relative).components().collect();
    let in_worktree = in_worktree.display().to_string();
    if checkout.is_code(&relative) {
        vec![in_worktree]
    } else if SEARCH_PATHS.contains(&variable) {
        // What the set-up installed comes first. Tools that only the checkout has installed are still found.
        vec![in_worktree, rewritten]
    } else {
        vec![rewritten]
    }
}

fn links_in(checkout: &Checkout, variable: &str, folder: &Path) -> Vec<Link> {
    let place = checkout.relative(folder);
    let is_redirected = place.as_ref().is_some_and(|relative| checkout.is_code(relative));
    if is_redirected || !folder.is_absolute() || SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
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
            let kind = if checkout.is_code(&target) { LinkKind::ToCode } else { LinkKind::ToTool };
            links.push(Link { variable: variable.into(), name: name.into(), target, kind });
        }
    }
    links.sort_by(|one, other| one.name.cmp(&other.name));
    links
}
