//! Decides what a command may reach, from the defaults, the settings and the command's own needs.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::paths::is_named_as_a_file;
use super::{Access, Backend, Confinement, Rule, caches, credentials, denial, expand};
use crate::model;

/// Programs write to these whatever `TMPDIR` says.
const TEMP: &str = "/tmp";
const SHARED_MEMORY: &str = "/dev/shm";

/// The sandbox of one run.
pub struct Sandbox {
    backend: Backend,
    write: Vec<PathBuf>,
    read: Vec<PathBuf>,
    hide: Vec<PathBuf>,
    kept_variables: Vec<String>,
    /// Credential stores, and the state of every agent program.
    hidden_by_default: Vec<PathBuf>,
}

/// What one command needs, besides what every command gets.
#[derive(Clone, Default)]
pub struct Needs {
    /// A missing path is created as a folder, unless it is named as a file is.
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    /// Paths within `write` that the command must not change.
    pub protect: Vec<PathBuf>,
    /// Variables to keep.
    pub variables: Vec<String>,
    /// Texts, such as arguments, that may name a folder in `/tmp` which the command reads.
    pub named: Vec<OsString>,
}

impl Sandbox {
    pub fn new(backend: Backend, settings: &model::Sandbox, programs_paths: Vec<PathBuf>) -> Self {
        let expand_all = |paths: &[String]| paths.iter().filter_map(|path| expand(path)).collect();
        Self {
            backend,
            write: expand_all(&settings.write),
            read: expand_all(&settings.read),
            hide: expand_all(&settings.hide),
            kept_variables: settings.env.clone(),
            hidden_by_default: [credentials::hidden_paths(), programs_paths].concat(),
        }
    }

    pub fn backend(&self) -> Backend {
        self.backend
    }

    pub fn confine(&self, needs: &Needs, worktree: &Path, caches: &Path, temp: &Path) -> io::Result<Confinement> {
        caches::prepare(caches)?;
        let granted = [&self.write[..], &needs.write].concat();
        // A command could replace the inner of two nested grants with a link, and so have its target granted next time.
        let is_outermost = |path: &&PathBuf| !granted.iter().any(|outer| outer != *path && path.starts_with(outer));
        granted.iter().for_each(|path| create_if_missing(path));
        let mut write: Vec<PathBuf> = granted.iter().filter(is_outermost).cloned().collect();
        write.extend([caches.into(), temp.into()]);
        let write = real_paths(&write);
        let mut read = real_paths(self.read.iter().chain(&needs.read));
        let hidden_by_user = real_paths(&self.hide);
        read.retain(|path| !is_within(path, &write) && !hidden_by_user.contains(path));

        // The needs include the checkout, which may be the home, so they show only the very path that they name.
        let shown = real_paths(&self.read);
        let mut hidden = real_paths(&self.hidden_by_default);
        hidden.retain(|path| !is_within(path, &write) && !is_within(path, &shown));
        hidden.extend(hidden_by_user);

        let mut rules = Vec::new();
        let mut add = |paths: Vec<PathBuf>, access| rules.extend(paths.into_iter().map(|path| Rule { path, access }));
        let removed_variables = self.removed_variables(needs, &write);
        if self.backend.has_mounts() {
            let mut private = real_paths([TEMP, SHARED_MEMORY]);
            private.retain(|path| !is_within(path, &write) && !is_within(path, &shown));
            let mut named = named_temp_folders(&private, &read, &needs.named, &removed_variables);
            named.retain(|path| !is_within(path, &hidden));
            add(named, Access::Read);
            add(private, Access::Private);
        } else if !read.iter().any(|path| path.starts_with(SHARED_MEMORY)) {
            add(real_paths([SHARED_MEMORY]), Access::Write);
        }
        let mut protected = real_paths(&needs.protect);
        protected.retain(|path| is_within(path, &write));
        add(protected, Access::Read);
        add(hidden, Access::Hidden);
        add(read, Access::Read);
        add(write, Access::Write);

        let mut confinement = Confinement::new(self.backend, rules);
        let mut variables = credentials::stand_ins(|path| confinement.hides(path), temp)?;
        variables.extend(caches::variables(caches, worktree, &self.write));
        variables.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), temp.into())));
        // Zsh ignores `TMPDIR` for its here-documents.
        variables.push(("TMPPREFIX".into(), temp.join("zsh").into()));
        let has_runtime_grant = expand("$XDG_RUNTIME_DIR").is_some_and(|folder| {
            self.write.iter().any(|grant| grant.starts_with(&folder) || folder.starts_with(grant))
        });
        if !has_runtime_grant {
            variables.push(("XDG_RUNTIME_DIR".into(), temp.into()));
        }
        confinement.variables = variables;
        confinement.removed_variables = removed_variables;
        Ok(confinement)
    }

    /// Says which grant would help, if a failed command's output shows that the sandbox was in its way.
    /// No grant is suggested for the `repository`, since the sandbox exists to protect it.
    pub fn explain(&self, confinement: &Confinement, output: &str, repository: &[&Path]) -> Option<denial::Denial> {
        let hidden: Vec<&Path> = self.hidden_by_default.iter().chain(&self.hide).map(PathBuf::as_path).collect();
        denial::find(confinement, &hidden, repository, output)
    }

    /// Returns the credential stores that a grant of a folder further out lays open, perhaps by oversight.
    pub fn exposed_by_wider_grants(&self) -> Vec<&Path> {
        let grants = [&self.write[..], &self.read].concat();
        let is_exposed = |path: &&PathBuf| path.exists() && is_within(path, &grants) && !grants.contains(path);
        self.hidden_by_default.iter().filter(is_exposed).map(PathBuf::as_path).collect()
    }

    fn removed_variables(&self, needs: &Needs, writable: &[PathBuf]) -> Vec<String> {
        let mut kept: Vec<&str> = self.kept_variables.iter().chain(&needs.variables).map(String::as_str).collect();
        // A socket that is granted is of no use without its address.
        if real_paths(expand(credentials::SSH_AGENT)).iter().any(|socket| is_within(socket, writable)) {
            kept.push("SSH_AUTH_SOCK");
        }
        credentials::withheld_variables().filter(|name| !kept.contains(&name.as_str())).collect()
    }
}

/// Returns the folders directly inside the `private` ones that the command seems to use, so that they stay visible.
fn named_temp_folders(
    private: &[PathBuf],
    readable: &[PathBuf],
    words: &[OsString],
    removed_variables: &[String],
) -> Vec<PathBuf> {
    let is_inherited = |name: &OsString| !removed_variables.iter().any(|removed| name == removed.as_str());
    let inherited = std::env::vars_os().filter(|(name, _)| is_inherited(name)).map(|(_, value)| value);
    let readable = readable.iter().map(OsString::from);
    let mut folders = Vec::new();
    for text in inherited.chain(words.iter().cloned()).chain(readable) {
        let text = text.to_string_lossy();
        for parent in private {
            for rest in text.split(&format!("{}/", parent.display())).skip(1) {
                // A name ends at a space in a command, and need not in a variable.
                let names = [rest.split(['/', ':']).next(), rest.split(['/', ':', ' ', '"', '\'', ';', '\n']).next()];
                folders.extend(names.into_iter().flatten().map(|name| parent.join(name)));
            }
        }
    }
    folders.sort();
    folders.dedup();
    let is_plain_child = |folder: &PathBuf| folder.file_name().is_some() && !private.contains(folder);
    folders.retain(|folder| is_plain_child(folder) && folder.symlink_metadata().is_ok_and(|found| found.is_dir()));
    folders
}

fn create_if_missing(path: &Path) {
    if !is_named_as_a_file(path)
        && !path.exists()
        && let Err(error) = crate::dirs::create_private(path)
    {
        tracing::debug!("{error}");
    }
}

/// Resolves links, and leaves out the paths that do not exist.
fn real_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let existing = paths.into_iter().filter(|path| path.as_ref().exists());
    existing.filter_map(|path| path.as_ref().canonicalize().ok()).collect()
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
