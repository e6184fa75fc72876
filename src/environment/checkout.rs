//! Recognises paths into the user's checkout, and rewrites them to lead into a worktree.

use std::path::{Path, PathBuf};

use super::build_output::is_build_output;
use crate::git::Repo;

/// The characters that end a path inside a longer value, such as `-I/repo/include -O2`.
const PATH_ENDS: &[char] = &[':', ';', ',', ' ', '\t', '\n', '"', '\'', '(', ')', '&', '|'];

pub struct Checkout {
    repo: Repo,
    base: String,
    /// The root as the system names it and, if a link led there, as the user's shell does.
    spellings: Vec<String>,
}

impl Checkout {
    pub fn new(repo: &Repo, base: &str) -> Self {
        let mut spellings = vec![repo.root().display().to_string()];
        let working_folder = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        for folder in working_folder.ancestors() {
            if folder != repo.root() && folder.canonicalize().is_ok_and(|real| real == repo.root()) {
                spellings.push(folder.display().to_string());
            }
        }
        Self { repo: repo.clone(), base: base.into(), spellings }
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    /// Returns the place of an absolute path in the checkout, or `None` if it lies outside.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        real.strip_prefix(self.root()).ok().map(PathBuf::from)
    }

    pub fn is_tracked(&self, relative: &Path) -> bool {
        let relative: PathBuf = relative.components().collect();
        relative.as_os_str().is_empty() || self.repo.has_path(&self.base, &relative).unwrap_or(false)
    }

    /// A pattern such as `build/` also ignores a folder that does not exist yet.
    pub fn ignores(&self, relative: &Path) -> bool {
        let is_ignored = |path: &Path| self.repo.ignores(path).unwrap_or(false);
        let relative: PathBuf = relative.components().collect();
        is_ignored(&relative) || (!self.root().join(&relative).exists() && is_ignored(&relative.join("file")))
    }

    /// Whether a path holds the checkout's code or a build of it, of which each worktree has its own.
    pub fn is_code(&self, relative: &Path) -> bool {
        self.is_tracked(relative) || is_build_output(self, relative)
    }

    /// Rewrites the paths of tracked files and of build output.
    pub fn redirect_code(&self, text: &str, worktree: &Path) -> String {
        self.redirect_if(text, worktree, |relative| self.is_code(relative))
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        self.redirect_all(text, Path::new("")) != text
    }

    /// Rewrites the paths of tracked files and folders. Others, such as `.env`, exist only in the checkout.
    pub fn redirect_tracked(&self, text: &str, worktree: &Path) -> String {
        self.redirect_if(text, worktree, |relative| self.is_tracked(relative))
    }

    pub fn redirect_all(&self, text: &str, worktree: &Path) -> String {
        self.redirect_if(text, worktree, |_| true)
    }

    fn redirect_if(&self, text: &str, worktree: &Path, applies: impl Fn(&Path) -> bool) -> String {
        let mut text = text.to_owned();
        for root in &self.spellings {
            let mut pieces = text.split(root.as_str());
            let mut rewritten = pieces.next().unwrap_or_default().to_owned();
            for after_root in pieces {
                let rest = after_root.split(PATH_ENDS).next().unwrap_or_default();
                let is_inside = (rest.is_empty() || rest.starts_with('/'))
                    && !ends_inside_a_path(&rewritten)
                    && !names_a_sibling(root, after_root);
                if is_inside && applies(Path::new(rest.trim_start_matches('/'))) {
                    rewritten.push_str(&worktree.to_string_lossy());
                } else {
                    rewritten.push_str(root);
                }
                rewritten.push_str(after_root);
            }
            text = rewritten;
        }
        text
    }
}

/// Whether a root that follows this text is only the end of a longer path, as in `/backup/home/me/project`.
fn ends_inside_a_path(text: &str) -> bool {
    let last_word = text.rsplit(|c: char| c == '=' || PATH_ENDS.contains(&c)).next().unwrap_or_default();
    last_word.contains('/') && !last_word.ends_with('/')
}

/// Whether the root is only the start of a neighbour's name, such as `project data` or `project (copy)`.
fn names_a_sibling(root: &str, after_root: &str) -> bool {
    let longest_ending = after_root.split('/').next().unwrap_or_default();
    let mut endings = vec![longest_ending];
    for (at, _) in longest_ending.match_indices(PATH_ENDS) {
        endings.push(&longest_ending[..at]);
    }
    endings.iter().any(|ending| !ending.is_empty() && Path::new(&format!("{root}{ending}")).exists())
}
