//! The environment of commands that run in a worktree.
//!
//! A command inherits the user's environment, which often leads back to the user's checkout: through a variable such as
//! `PYTHONPATH`, a link on `PATH`, or an editable install. Each such route is redirected to the worktree, so that tests
//! see the worktree's code and no other.

mod build_output;
mod checkout;
mod declarations;
mod installs;
mod overlay;
mod packages;
mod python;
mod variables;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

pub use crate::config::is_virtualenv;
use checkout::Checkout;
use declarations::Declarations;
pub use installs::{has_build_of, has_install_of};
use overlay::Overlay;
use variables::Variables;

use crate::dirs;
use crate::git::{Git, GitError, Repo};
use crate::model::Problem;

/// The simple commands that a repository's settings would run, with scripts expanded.
pub struct Commands {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
}

/// How the user's environment leads to one checkout.
pub struct Environment {
    checkout: Checkout,
    variables: Variables,
    overlay: Option<Overlay>,
}

impl Environment {
    /// Fails if the checks would test code of the checkout that cannot be redirected.
    pub fn inspect(repo: &Repo, base: &str, commands: &Commands) -> Result<Self, Problem> {
        let checkout = Checkout::new(repo, base);
        let variables = Variables::inspect(&checkout);
        let overlay = Overlay::plan(repo, &checkout, commands)?;
        Ok(Self { checkout, variables, overlay })
    }

    /// The user's Python packages that the checkout depends on and a worktree does not. `git` runs in that worktree.
    pub fn dropped_dependencies(&self, git: &dyn Fn(&[&str]) -> Git) -> Result<BTreeSet<String>, GitError> {
        let Some(overlay) = &self.overlay else { return Ok(BTreeSet::new()) };
        let declared = Declarations::read(self.checkout.repo(), git)?;
        Ok(overlay.packages.dropped_by(&declared))
    }

    /// Changes whenever [`Self::install`] would write something else.
    pub fn digest(&self, dropped: &BTreeSet<String>) -> String {
        dirs::digest([format!("{:?} {:?} {dropped:?}", self.variables.links, self.overlay).as_bytes()])
    }

    /// Writes the links and the virtualenv that a worktree's variables name, in place of any earlier ones.
    pub fn install(&self, worktree: &Path, dropped: &BTreeSet<String>) -> io::Result<()> {
        let folder = folder_of(worktree);
        dirs::remove(&folder)?;
        self.variables.write_links(worktree, &folder)?;
        match &self.overlay {
            Some(overlay) => overlay.write(&self.checkout, worktree, &overlay_of(worktree), dropped),
            None => Ok(()),
        }
    }

    /// The variables to override. `own_virtualenv` is the one that the set-up made in the worktree, if it made one.
    pub fn variables(&self, worktree: &Path, own_virtualenv: Option<&Path>) -> Vec<(OsString, OsString)> {
        let mut variables = self.variables.redirected(&self.checkout, worktree, &folder_of(worktree));
        let overlay = self.overlay.as_ref().map(|_| overlay_of(worktree));
        for virtualenv in overlay.as_deref().into_iter().chain(own_virtualenv) {
            let path = variables.remove("PATH").or_else(|| std::env::var("PATH").ok()).unwrap_or_default();
            variables.insert("PATH".into(), format!("{}:{path}", virtualenv.join("bin").display()));
            variables.insert("VIRTUAL_ENV".into(), virtualenv.display().to_string());
        }
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Rewrites a command that names the checkout's tracked files, or the user's virtualenv, by an absolute path.
    pub fn redirect_command(&self, command: &str, worktree: &Path) -> String {
        let command = match &self.overlay {
            Some(overlay) => overlay.redirect_command(command, &overlay_of(worktree)),
            None => command.to_owned(),
        };
        self.checkout.redirect_tracked(&command, worktree)
    }
}

/// The folder lies beside the worktree, so that neither git nor a test runner sees it.
pub fn folder_of(worktree: &Path) -> PathBuf {
    worktree.with_extension("env")
}

/// The virtualenv that stands in for the user's own in this worktree.
pub fn overlay_of(worktree: &Path) -> PathBuf {
    folder_of(worktree).join("python")
}
