//! A virtualenv for each worktree that stands in for the user's Python environment.
//!
//! It has no packages of its own. It lists the user's `site-packages` as a plain folder, so Python imports from there
//! but runs none of the path files there, and it holds copies of those that lead to the worktree instead. Whatever a
//! command installs goes into the overlay, and leaves the user's environment alone.
//!
//! Where some of the user's packages must be hidden, it lists a folder of links to all the others instead.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Commands;
use super::checkout::Checkout;
use super::declarations::Declarations;
use super::installs::{self, Hook, InstallKind};
use super::packages::Packages;
use super::python::{Python, virtualenv_in_use};
use crate::git::Repo;
use crate::model::{Problem, ProblemKind};
use crate::text::regex;

const MANIFESTS: [&str; 3] = [":(glob)**/pyproject.toml", ":(glob)**/setup.py", ":(glob)**/setup.cfg"];
/// Path files are read in the order of their names, and the others may import from the user's packages.
const USER_PACKAGES: &str = "!user-packages.pth";

/// A command that installs the project, or builds it in place.
static INSTALLS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(pip[\d.]* install|uv (sync|run)|(poetry|pdm|pipenv) (install|sync)|maturin develop|build_ext|tox|nox)\b")
});

/// These tools install the project in virtualenvs of their own, and may themselves need the user's copy of it.
const SEPARATE_INSTALLERS: [&str; 2] = ["nox", "tox"];

#[derive(Debug)]
pub struct Overlay {
    python: Python,
    hooks: Vec<Hook>,
    scripts: Vec<PathBuf>,
    pub packages: Packages,
    /// The user's packages that a command installs anew from the worktree.
    replaced: BTreeSet<String>,
}

impl Overlay {
    /// Returns `None` where no command could import the checkout, or install a worktree where another would import it.
    pub fn plan(repo: &Repo, checkout: &Checkout, commands: &Commands) -> Result<Option<Self>, Problem> {
        let all_commands: Vec<&String> = commands.setup.iter().chain(&commands.checks).collect();
        let virtualenv = virtualenv_in_use(&all_commands);
        let is_python_project = !repo.git(&["ls-files", "--"]).args(MANIFESTS).run()?.is_empty();
        if !is_python_project && virtualenv.is_none() && std::env::var_os("CONDA_PREFIX").is_none() {
            return Ok(None);
        }
        let Some(python) = Python::find(virtualenv.as_deref()) else { return Ok(None) };
        let hooks = python.site_folders.iter().flat_map(|site| installs::hooks(site, checkout)).collect();
        let declared = Declarations::read(repo, &|arguments: &[&str]| repo.git(arguments))?;
        let packages = Packages::read(&python.site_folders, checkout.root(), &declared);
        let installs_here = all_commands
            .iter()
            .any(|command| INSTALLS.find_iter(command).any(|found| !SEPARATE_INSTALLERS.contains(&found.as_str())));
        let replaced = if installs_here { packages.copied_projects() } else { BTreeSet::new() };
        let mut overlay = Self { python, hooks, scripts: Vec::new(), packages, replaced };

        let installs_itself = all_commands.iter().any(|command| INSTALLS.is_match(command));
        if !installs_itself
            && !commands.checks.is_empty()
            && let Some(obstacle) = overlay.obstacle(checkout)
        {
            return Err(overlay.refusal(checkout, &obstacle));
        }
        let imports_checkout = overlay.hooks.iter().any(|hook| checkout.is_named_in(&hook.text));
        let may_be_installed_into = is_python_project && (installs_itself || virtualenv.is_some());
        let may_lose_dependency = virtualenv.is_some() && overlay.packages.has_declared_dependencies();
        if !imports_checkout && !may_be_installed_into && !may_lose_dependency {
            return Ok(None);
        }
        overlay.scripts = overlay.python.scripts();
        Ok(Some(overlay))
    }

    /// Why the environment's install of the checkout cannot be pointed at a worktree, if it cannot.
    fn obstacle(&self, checkout: &Checkout) -> Option<String> {
        let mut sources = Vec::new();
        for site in &self.python.site_folders {
            for distribution in installs::distributions(site, checkout.root()) {
                let name = distribution.name;
                match distribution.kind {
                    InstallKind::Editable => sources.push(distribution.source),
                    InstallKind::Copied => return Some(format!("holds a copy of `{name}` from your checkout")),
                    InstallKind::Compiled => return Some(format!("has `{name}` compiled from your checkout")),
                }
            }
        }
        for folder in self.hooks.iter().flat_map(Hook::folders) {
            match checkout.relative(folder) {
                Some(relative) if checkout.is_tracked(&relative) => sources.push(folder.into()),
                Some(relative) if folder.exists() && !folder.starts_with(&self.python.prefix) => {
                    return Some(format!(
                        "imports from {} in your checkout, which is not committed",
                        relative.display()
                    ));
                }
                _ => {}
            }
        }
        let extension = sources.iter().find_map(|folder| installs::untracked_extension(folder, checkout))?;
        Some(format!("imports the compiled extension {} from your checkout", extension.display()))
    }

    fn refusal(&self, checkout: &Checkout, obstacle: &str) -> Problem {
        let prefix = self.python.prefix.display();
        let cause = format!("the Python environment {prefix} {obstacle}, so checks could not test an agent's work");
        let setup = toml::Value::from(crate::config::python_setup(checkout.root()));
        let hint = format!(
            "give each worktree an environment of its own, with this in {}:\n[worktree]\nsetup = {setup}",
            crate::config::FILE
        );
        Problem::new(ProblemKind::Settings, cause).hint(hint)
    }

    pub fn redirect_command(&self, command: &str, folder: &Path) -> String {
        if !super::is_virtualenv(&self.python.prefix) {
            return command.into();
        }
        let own_bin = format!("{}/bin/", self.python.prefix.display());
        let names = ["python".as_ref(), "activate".as_ref()];
        let names = names.into_iter().chain(self.scripts.iter().filter_map(|script| script.file_name()));
        let mut command = command.to_owned();
        for name in names {
            let name = name.to_string_lossy();
            command = command.replace(&format!("{own_bin}{name}"), &format!("{}/bin/{name}", folder.display()));
        }
        command
    }

    /// `dropped` names the user's packages that the worktree no longer depends on.
    pub fn write(
        &self,
        checkout: &Checkout,
        worktree: &Path,
        folder: &Path,
        dropped: &BTreeSet<String>,
    ) -> io::Result<()> {
        let site = folder.join(&self.python.site_layout);
        fs_err::create_dir_all(&site)?;
        let hidden_names: BTreeSet<String> = self.replaced.union(dropped).cloned().collect();
        let hidden = self.packages.files_of(&hidden_names);
        let mut user_packages = String::new();
        for (number, user_site) in self.python.site_folders.iter().enumerate() {
            let mut visible = user_site.clone();
            if has_any_in(&hidden, user_site) {
                // The links lie outside the virtualenv, or pip would uninstall the user's files through them.
                visible = folder.with_file_name(format!("user-packages-{number}"));
                link_all_but(&hidden, user_site, &visible)?;
            }
            user_packages.push_str(&format!("{}\n", visible.display()));
        }
        fs_err::write(site.join(USER_PACKAGES), user_packages)?;
        // Of two hooks with one name, the first on `sys.path` is written last.
        for hook in self.hooks.iter().rev() {
            if self.python.site_folders.iter().any(|user_site| hidden.contains(&user_site.join(&hook.name))) {
                continue;
            }
            fs_err::write(site.join(&hook.name), self.redirect_hook(hook, checkout, worktree))?;
        }

        let home = self.python.base_interpreter.parent().unwrap_or(Path::new("/")).display();
        let version = &self.python.version;
        let settings = format!("home = {home}\ninclude-system-site-packages = false\nversion = {version}\n");
        fs_err::write(folder.join("pyvenv.cfg"), settings)?;
        self.write_programs(folder)
    }

    /// The user's virtualenv often lies in the checkout, and paths into that must stay.
    fn redirect_hook(&self, hook: &Hook, checkout: &Checkout, worktree: &Path) -> String {
        let prefix = self.python.prefix.display().to_string();
        let prefix_is_inside = checkout.relative(&self.python.prefix).is_some();
        let redirect = |line: &str| {
            if prefix_is_inside && line.contains(&prefix) { line.into() } else { checkout.redirect_all(line, worktree) }
        };
        hook.text.split_inclusive('\n').map(redirect).collect()
    }

    fn write_programs(&self, folder: &Path) -> io::Result<()> {
        let bin = folder.join("bin");
        fs_err::create_dir_all(&bin)?;
        let minor_version = self.python.version.rsplit_once('.').map_or("3", |(minor, _)| minor);
        for name in ["python".into(), "python3".into(), format!("python{minor_version}")] {
            fs_err::os::unix::fs::symlink(&self.python.base_interpreter, bin.join(name))?;
        }
        let python = quote(&bin.join("python"))?;
        for script in &self.scripts {
            let wrapper = bin.join(script.file_name().unwrap_or_default());
            if !wrapper.is_symlink() {
                fs_err::write(&wrapper, format!("#!/bin/sh\nexec {python} {} \"$@\"\n", quote(script)?))?;
                fs_err::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;
            }
        }
        let user_bin = quote(&self.python.prefix.join("bin"))?;
        let activate = format!("export VIRTUAL_ENV={} PATH={}:{user_bin}:\"$PATH\"\n", quote(folder)?, quote(&bin)?);
        fs_err::write(bin.join("activate"), activate)
    }
}

/// Fills `links` with a link to each thing in `folder` that is not hidden. A folder that is partly hidden, as a
/// namespace package may be, is filled in the same way. None is left empty, since Python would import that.
fn link_all_but(hidden: &BTreeSet<PathBuf>, folder: &Path, links: &Path) -> io::Result<()> {
    for entry in fs_err::read_dir(folder)? {
        let name = entry?.file_name();
        let path = folder.join(&name);
        if hidden.contains(&path) || name == "__pycache__" {
            continue;
        }
        if has_any_in(hidden, &path) {
            link_all_but(hidden, &path, &links.join(&name))?;
        } else {
            fs_err::create_dir_all(links)?;
            fs_err::os::unix::fs::symlink(&path, links.join(&name))?;
        }
    }
    Ok(())
}

/// Paths are sorted by their components, so those in a folder come straight after it.
fn has_any_in(paths: &BTreeSet<PathBuf>, folder: &Path) -> bool {
    paths.range(folder.to_path_buf()..).next().is_some_and(|path| path.starts_with(folder))
}

fn quote(path: &Path) -> io::Result<String> {
    shlex::try_quote(&path.to_string_lossy()).map(String::from).map_err(io::Error::other)
}
