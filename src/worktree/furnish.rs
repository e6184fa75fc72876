//! Makes a checkout usable: submodules, copies of untracked files, and the set-up command.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Lease, Result, WorktreeError};
use crate::config::Worktree;
use crate::dirs;
use crate::git::{GitError, Repo, paths};
use crate::process::{Cancel, Exit, Log, Process};
use crate::text::{abridge, printable};

const INCLUDE_FILE: &str = ".worktreeinclude";
const USUAL_INPUTS: [&str; 13] = [
    "**/*.lock",
    "**/*.lockb",
    "**/*-lock.*",
    "**/*.lockfile",
    "**/package.json",
    "**/Cargo.toml",
    "**/pyproject.toml",
    "**/requirements*.txt",
    "**/setup.py",
    "**/go.mod",
    "**/go.sum",
    "**/pom.xml",
    "**/Gemfile",
];

/// What every worktree of a run is given.
pub struct Furnishing {
    settings: Worktree,
    /// Relative to the user's checkout.
    copies: Vec<PathBuf>,
}

impl Furnishing {
    pub fn new(repo: &Repo, settings: &Worktree) -> std::result::Result<Self, GitError> {
        let untracked = || repo.git(&["ls-files", "-z", "--others"]);
        let mut copies = Vec::new();
        if !settings.copy.is_empty() {
            copies.extend(paths(&untracked().args(["--"]).args(pathspecs(&settings.copy)).run()?));
        }
        if repo.root().join(INCLUDE_FILE).is_file() {
            copies.extend(paths(&untracked().args(["--ignored", "--exclude-from", INCLUDE_FILE]).run()?));
        }
        Ok(Self { settings: settings.clone(), copies })
    }

    pub fn copies(&self) -> &[PathBuf] {
        &self.copies
    }

    /// Files that the command names, such as its script, are inputs too.
    fn setup_inputs(&self, command: &str) -> Vec<String> {
        if !self.settings.setup_inputs.is_empty() {
            return pathspecs(&self.settings.setup_inputs);
        }
        let words =
            command.split_whitespace().filter(|word| !word.starts_with('/') && !word.contains("..") && *word != ".");
        pathspecs(&USUAL_INPUTS).into_iter().chain(words.map(|word| format!(":(literal){word}"))).collect()
    }
}

fn pathspecs(patterns: &[impl AsRef<str>]) -> Vec<String> {
    patterns.iter().map(|pattern| format!(":(glob){}", pattern.as_ref())).collect()
}

/// Untracked files that were there before the tenant, and so are not its work.
#[derive(Default)]
pub struct Furniture {
    pub copies: Vec<PathBuf>,
    pub from_setup: Vec<PathBuf>,
}

impl Lease {
    /// Checks out `commit`, ready to build. `environment` is for the set-up command.
    pub fn prepare(
        &mut self,
        commit: &str,
        furnishing: &Furnishing,
        environment: impl FnOnce(Process) -> Process,
        log: &Path,
        cancel: &Cancel,
    ) -> Result<Furniture> {
        self.check_out(commit, cancel)?;
        self.update_submodules(cancel).map_err(|error| match error {
            GitError::Command { .. } => WorktreeError::Setup(error.to_string()),
            other => other.into(),
        })?;
        let mut furniture = Furniture::default();
        for stale in std::mem::replace(&mut self.record.copies, furnishing.copies.clone()) {
            let is_inside = self
                .path
                .join(&stale)
                .parent()
                .and_then(|folder| folder.canonicalize().ok())
                .is_some_and(|folder| folder.starts_with(&self.path));
            if is_inside && !furnishing.copies.contains(&stale) && !self.repo.has_path(commit, &stale)? {
                dirs::remove(&self.path.join(stale))?;
            }
        }
        for path in &furnishing.copies {
            if !self.repo.has_path(commit, path)? {
                self.copy_in(path).map_err(|error| WorktreeError::Setup(error.to_string()))?;
                furniture.copies.push(path.clone());
            }
        }
        self.set_up(furnishing, &mut furniture, environment, log, cancel)?;
        Ok(furniture)
    }

    /// Runs the set-up command, unless it has been run here on the inputs that the index now holds.
    pub fn set_up(
        &mut self,
        furnishing: &Furnishing,
        furniture: &mut Furniture,
        environment: impl FnOnce(Process) -> Process,
        log: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let Some(command) = &furnishing.settings.setup else { return Ok(()) };
        let inputs = self.setup_digest(furnishing)?;
        if self.record.setup == inputs
            && self.record.installed.iter().all(|path| self.path.join(path).symlink_metadata().is_ok())
        {
            return Ok(());
        }
        self.record.setup = None;
        self.remember()?;
        let untracked = |options: &[&str]| {
            Ok::<_, GitError>(paths(
                &self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).args(options).run()?,
            ))
        };
        let (tree, ignored_before) =
            (self.git(&["write-tree", "--missing-ok"]).text()?, untracked(&["--ignored", "--directory"])?);
        let mut log = Log::create(log)?;
        let setup = environment(self.host(Process::shell(command, &self.path, furnishing.settings.setup_timeout)));
        let exit = setup.run_logged(cancel, &mut log)?.exit;

        // What it did to tracked files belongs to no task.
        self.carry(&tree)?;
        furniture.from_setup = untracked(&[])?;
        furniture.from_setup.retain(|path| !furniture.copies.contains(path));
        let mut installed = untracked(&["--ignored", "--directory"])?;
        // Git also lists a folder that is not ignored itself, but holds nothing else.
        let listed = installed.clone();
        installed.retain(|path| !listed.iter().any(|inner| inner != path && inner.starts_with(path)));
        installed.retain(|path| !ignored_before.contains(path) || self.record.installed.contains(path));
        self.record.installed = installed;
        match exit {
            // Output that is not ignored will be cleaned away, and the set-up with it.
            Exit::Code(0) => {
                self.record.setup =
                    inputs.filter(|_| furniture.from_setup.is_empty() && self.work_in_submodules().is_empty())
            }
            Exit::Cancelled => return Err(GitError::Cancelled.into()),
            exit => {
                return Err(WorktreeError::Setup(
                    format!("`{command}` {exit}\n{}", abridge(&printable(&log.tail()), 2000)).trim_end().into(),
                ));
            }
        }
        Ok(())
    }

    /// A tenant that changed a manifest may have changed what is installed, too.
    pub fn review_setup(&mut self, furnishing: &Furnishing) -> Result<()> {
        if self.record.setup.is_some() && self.record.setup != self.setup_digest(furnishing)? {
            self.record.setup = None;
        }
        Ok(())
    }

    fn setup_digest(&self, furnishing: &Furnishing) -> Result<Option<String>> {
        let Some(command) = &furnishing.settings.setup else { return Ok(None) };
        let listing = self.git(&["ls-files", "-z", "--stage", "--"]).args(furnishing.setup_inputs(command)).run()?;
        Ok(Some(dirs::digest([command.as_bytes(), &listing])))
    }

    fn copy_in(&self, path: &Path) -> std::io::Result<()> {
        let (from, to) = (self.repo.root().join(path), self.path.join(path));
        let Some(original) = dirs::if_found(fs_err::symlink_metadata(&from))?.filter(|found| !found.is_dir()) else {
            return Ok(());
        };
        // A folder that has become a link could lead out of the worktree.
        if let Some(link) =
            to.ancestors().skip(1).take_while(|folder| *folder != self.path).find(|folder| folder.is_symlink())
        {
            return Err(std::io::Error::other(format!(
                "cannot copy {} through the link {}",
                path.display(),
                link.display()
            )));
        }
        let stamp = |file: &std::fs::Metadata| (file.len(), file.mtime(), file.mtime_nsec(), file.mode());
        if std::fs::symlink_metadata(&to).is_ok_and(|copy| stamp(&copy) == stamp(&original)) {
            return Ok(());
        }
        dirs::remove(&to)?;
        to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        if original.is_symlink() {
            return fs_err::os::unix::fs::symlink(fs_err::read_link(&from)?, &to);
        }
        fs_err::copy(&from, &to)?;
        fs_err::File::open(&to)?.file().set_modified(original.modified()?)
    }

    /// Without `--init`, which would write to the shared config, and from the user's own clones where there are any.
    fn update_submodules(&self, cancel: &Cancel) -> std::result::Result<(), GitError> {
        if !self.has_submodules() {
            return Ok(());
        }
        let keys = self.git(&[
            "config",
            "--file",
            ".gitmodules",
            "-z",
            "--name-only",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ]);
        let mut update = self.git(&["submodule", "--quiet", "update", "--checkout", "--recursive", "--force"]);
        for key in paths(&keys.run_allowing(&[1])?.1) {
            let key = key.to_string_lossy();
            let Some(name) = key.strip_prefix("submodule.").and_then(|rest| rest.strip_suffix(".path")) else {
                continue;
            };
            let clone = self.repo.git_dir().join("modules").join(name);
            if clone.is_dir() {
                update = update
                    .config(format!("submodule.{name}.url={}", clone.display()))
                    .config("protocol.file.allow=always");
            }
        }
        update.config("submodule.active=.").until(cancel).run()?;
        self.git(&["submodule", "--quiet", "foreach", "--recursive", "git clean -ffdq"])
            .config("submodule.active=.")
            .until(cancel)
            .run()
            .map(drop)
    }

    pub(super) fn has_submodules(&self) -> bool {
        self.path.join(".gitmodules").is_file()
    }
}
