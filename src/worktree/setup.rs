//! Runs the set-up command in a worktree, and again only when its result could differ.
//!
//! Installed dependencies follow from manifests and lock files. Anything else that the set-up makes, such as a build or
//! generated code, is a *product*, which may follow from any file that the set-up read.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::provision::pathspecs;
use super::reads::ReadTrace;
use super::staging::with_paths;
use super::{Lease, ProvisionedFiles, Provisioning, Result, WorktreeError};
use crate::dirs;
use crate::environment::{self, Environment, has_build_of, has_install_of, is_virtualenv};
use crate::git::{GitError, paths};
use crate::process::{Cancel, Exit, Log};
use crate::text::{abridge, printable};

const USUAL_INPUTS: [&str; 17] = [
    "**/*.lock",
    "**/*.lockb",
    "**/*-lock.*",
    "**/*.lockfile",
    "**/package.json",
    "**/pnpm-workspace.yaml",
    "**/Cargo.toml",
    "**/pyproject.toml",
    "**/*requirements*.txt",
    "**/requirements/*.txt",
    "**/setup.py",
    "**/setup.cfg",
    "**/go.mod",
    "**/go.sum",
    "**/pom.xml",
    "**/Gemfile",
    "patches/*.patch",
];

/// The names of the files and folders in which package managers install, besides virtualenvs.
const DEPENDENCIES: [&str; 9] = [
    ".bundle",
    ".pdm-python",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".yarn",
    "__pycache__",
    "_version.py",
    "node_modules",
    "vendor",
];

/// What it takes to set a worktree up.
pub struct SetupRun<'a> {
    pub provisioning: &'a Provisioning,
    pub environment: &'a Environment,
    pub log: &'a Path,
    pub cancel: &'a Cancel,
    /// Runs a shell command in the worktree.
    pub launch: &'a dyn Fn(&Lease, &str, &mut Log) -> io::Result<Exit>,
}

impl Lease {
    /// Runs the set-up command, unless it has been run here on the inputs that the index now holds.
    pub fn set_up(&mut self, setup: &SetupRun, provisioned: &mut ProvisionedFiles) -> Result<()> {
        let dropped = setup.environment.dropped_dependencies(&|arguments: &[&str]| self.git(arguments))?;
        let environment = Some(setup.environment.digest(&dropped));
        let inputs = self.setup_digest(setup.provisioning)?;
        let is_whole = self.record.installed.iter().all(|path| self.path.join(path).symlink_metadata().is_ok());
        if self.record.setup != inputs || self.record.environment != environment || !is_whole {
            self.record.setup = None;
            self.save_record()?;
            self.undo_setup(setup.provisioning)?;
            if !std::mem::take(&mut self.record.git_customisation).is_empty() {
                self.create_private_git()?;
            }
            setup.environment.install(&self.path, &dropped)?;
            self.record.environment = environment;
            if let Some(command) = &setup.provisioning.settings.setup {
                self.run_setup(command, setup, provisioned)?;
            }
        }
        self.require_own_virtualenvs()
    }

    /// An agent that changed a manifest may have changed what is installed, too.
    pub fn review_setup(&mut self, provisioning: &Provisioning) -> Result<()> {
        if self.record.setup.is_some() && self.record.setup != self.setup_digest(provisioning)? {
            self.record.setup = None;
        }
        Ok(())
    }

    /// The virtualenv that the set-up made at the worktree's root, which commands then run in.
    pub fn own_virtualenv(&self) -> Option<PathBuf> {
        let mut folders = self.record.installed.iter().filter_map(|path| Some(self.path.join(path.iter().next()?)));
        folders.find(|folder| is_virtualenv(folder))
    }

    /// Installing again would not remove a package that the project no longer names.
    fn undo_setup(&mut self, provisioning: &Provisioning) -> Result<()> {
        if self.record.installed.is_empty() {
            return Ok(());
        }
        let is_kept =
            |path: &Path| self.record.copies.iter().any(|copy| copy == path) || self.is_cache(path, provisioning);
        for path in &self.record.installed {
            if self.is_dependency(path) && !is_kept(path) {
                self.remove_inside(path)?;
            } else if !path.ancestors().skip(1).any(|folder| self.is_cache(folder, provisioning)) {
                self.prune(path, &is_kept)?;
            }
        }
        self.record.installed.retain(|path| self.path.join(path).exists());
        // This tree may track a path that an earlier set-up made.
        self.carry(&self.index_tree()?)
    }

    fn run_setup(&mut self, command: &str, setup: &SetupRun, provisioned: &mut ProvisionedFiles) -> Result<()> {
        let tree = self.index_tree()?;
        let ignored_before = self.ignored_paths()?;
        let tracked = paths(&self.git(&["ls-files", "-z"]).run()?);
        let trace = ReadTrace::begin(&self.path, tracked, &self.path.join(".git"));
        let mut log = Log::create(setup.log)?;
        let git_before = self.private_folder().customisation();
        let exit = (setup.launch)(self, command, &mut log)?;
        let reads = trace.finish();

        self.record.git_customisation = self.private_folder().customisation().since(&git_before);
        let has_new_refs = self.private_folder().has_new_refs();
        self.import_submodules()?;
        // What the set-up did to tracked files belongs to no task.
        self.refresh_index()?;
        self.reset_files_to(&tree)?;
        self.reset_private_git()?;
        let mut installed = self.ignored_paths()?;
        installed.retain(|path| !ignored_before.contains(path) || self.record.installed.contains(path));
        provisioned.from_setup.clear();
        for path in paths(&self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).run()?) {
            match self.dependency_folder(&path) {
                Some(folder) if installed.iter().any(|known| known == folder) => {}
                Some(folder) if !self.repo.has_path(&tree, folder)? => installed.push(folder.into()),
                _ if provisioned.copies.contains(&path) => {}
                _ => provisioned.from_setup.push(path),
            }
        }
        self.record.installed = installed;
        if self.has_products() {
            // An incremental build reads only what has changed, so what earlier ones read still counts.
            self.record.reads.files.extend(reads.files);
            self.record.reads.folders.extend(reads.folders);
        } else {
            self.record.reads = Default::default();
        }
        self.record.products = self.digest_of_products(setup.provisioning);

        match exit {
            Exit::Code(0) => {
                // Refs, and output that is not ignored, will be cleaned away, and the set-up with them.
                if !has_new_refs && provisioned.from_setup.is_empty() && self.work_in_submodules().is_empty() {
                    self.record.setup = self.setup_digest(setup.provisioning)?;
                }
                Ok(())
            }
            Exit::Cancelled => Err(GitError::Cancelled.into()),
            exit => {
                let output = printable(&log.tail());
                Err(WorktreeError::Setup(format!("`{command}` {exit}\n{}", abridge(&output, 2000)).trim_end().into()))
            }
        }
    }

    /// Keeps git from rewriting the files whose contents, as git would store them, have not changed.
    fn refresh_index(&self) -> Result<()> {
        self.git(&["update-index", "-q", "--refresh"]).run_allowing(&[1])?;
        // A refresh takes a new size for a change, although `git lfs pull` changes only how a file is checked out.
        let modified = paths(&self.git(&["ls-files", "-z", "--modified"]).run()?);
        if !modified.is_empty() {
            let update = self.git(&["update-index", "--info-only", "--remove", "-z", "--stdin"]);
            // Git exits with 128 if a file has become a folder, and every modified file is then written again.
            with_paths(update, &modified).run_allowing(&[128])?;
        }
        Ok(())
    }

    /// A virtualenv that was copied or linked from the checkout would go on importing the checkout's code.
    fn require_own_virtualenvs(&self) -> Result<()> {
        let copied = self.record.copies.iter().filter(|path| path.ends_with("pyvenv.cfg"));
        let copied = copied.filter_map(|path| Some(self.path.join(path.parent()?)));
        let is_borrowed =
            |folder: &PathBuf| !self.path.starts_with(self.repo.root()) && has_install_of(folder, self.repo.root());
        let Some(borrowed) = copied.chain(self.own_virtualenv()).find(is_borrowed) else { return Ok(()) };
        Err(WorktreeError::Setup(format!(
            "the virtualenv {} imports the code in your checkout. Neither copy nor link it; make one with worktree.setup = {}",
            borrowed.strip_prefix(&self.path).unwrap_or(&borrowed).display(),
            toml::Value::from(crate::config::python_setup(self.repo.root()))
        )))
    }

    fn index_tree(&self) -> Result<String> {
        Ok(self.git(&["write-tree"]).text()?)
    }

    /// The folder of installed dependencies that this path is, or lies in.
    fn dependency_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let holds_dependencies = |folder: &&Path| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            DEPENDENCIES.contains(&&*name) || name.ends_with(".egg-info") || is_virtualenv(&self.path.join(folder))
        };
        path.ancestors().filter(|folder| !folder.as_os_str().is_empty()).filter(holds_dependencies).last()
    }

    pub(super) fn is_dependency(&self, path: &Path) -> bool {
        self.dependency_folder(path).is_some()
    }

    fn has_products(&self) -> bool {
        let mut virtualenvs = self.own_virtualenv().into_iter().chain([environment::overlay_of(&self.path)]);
        self.record.installed.iter().any(|path| !self.is_dependency(path))
            || virtualenvs.any(|virtualenv| has_build_of(&virtualenv, &self.path))
    }

    /// Changes when a file among the products is added, removed or rewritten. Caches may change freely.
    pub(super) fn digest_of_products(&self, provisioning: &Provisioning) -> String {
        let is_product = |path: &Path| !self.is_dependency(path) && !self.is_cache(path, provisioning);
        let mut listing = String::new();
        for product in self.record.installed.iter().filter(|path| is_product(path)) {
            let files = walkdir::WalkDir::new(self.path.join(product)).follow_root_links(false).sort_by_file_name();
            let is_listed = |entry: &walkdir::DirEntry| {
                !entry.file_type().is_dir() || entry.path().strip_prefix(&self.path).is_ok_and(is_product)
            };
            for entry in files.into_iter().filter_entry(is_listed).flatten() {
                if let Ok(file) = std::fs::symlink_metadata(entry.path())
                    && !file.is_dir()
                {
                    listing += &format!("{:?} {} {} {}\n", entry.path(), file.len(), file.mtime(), file.mtime_nsec());
                }
            }
        }
        dirs::digest([listing.as_bytes()])
    }

    /// A digest of the set-up command and all that its result depends on. Returns `None` if there is no command.
    fn setup_digest(&self, provisioning: &Provisioning) -> Result<Option<String>> {
        let settings = &provisioning.settings;
        let Some(command) = &settings.setup else { return Ok(None) };
        let list = |pathspecs: Vec<String>| self.git(&["ls-files", "-z", "--stage", "--"]).args(pathspecs).run();
        if !settings.setup_inputs.is_empty() {
            return Ok(Some(dirs::digest([command.as_bytes(), &list(pathspecs(&settings.setup_inputs))?])));
        }
        // Files that the command names, such as its script, are inputs too.
        let named =
            command.split_whitespace().filter(|word| !word.starts_with('/') && !word.contains("..") && *word != ".");
        let mut inputs =
            list(pathspecs(&USUAL_INPUTS).into_iter().chain(named.map(|word| format!(":(literal){word}"))).collect())?;
        let reads = &self.record.reads;
        if !reads.files.is_empty() || !reads.folders.is_empty() {
            for entry in paths(&list(Vec::new())?) {
                let entry = entry.to_string_lossy();
                let Some((_, name)) = entry.split_once('\t') else { continue };
                let path = Path::new(name);
                if reads.files.contains(path) {
                    inputs.extend(entry.as_bytes());
                } else if let Some(listed) =
                    path.ancestors().find(|item| item.parent().is_some_and(|folder| reads.folders.contains(folder)))
                {
                    inputs.extend(listed.as_os_str().as_encoded_bytes());
                }
            }
        }
        Ok(Some(dirs::digest([command.as_bytes(), &inputs])))
    }
}
