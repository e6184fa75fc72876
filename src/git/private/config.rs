//! Works out the config of a private git folder.
//!
//! The repository's config is copied rather than included. Git replaces that file at each change, and a sandbox may not
//! let a running command read the new one.

use std::path::{Component, Path};

use git2::{Config, ConfigLevel, ObjectFormat, Repository};

use crate::git::settings::{self, Setting};
use crate::git::{Repo, Result};

/// Names that begin with one of these describe the real git folder, or name files whose settings are copied anyway.
const NOT_COPIED: [&str; 6] =
    ["core.bare", "core.repositoryformatversion", "core.worktree", "extensions.", "include.", "includeif."];

/// These settings keep git from asking for a key, from starting a daemon or maintenance, and from writing elsewhere.
/// Saving work relies on HEAD's reflog, and on an index that is one file.
const OVERRIDES: [(&str, &str); 11] = [
    ("core.fsmonitor", "false"),
    ("core.logallrefupdates", "true"),
    ("core.splitindex", "false"),
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("tag.forcesignannotated", "false"),
    ("push.gpgsign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.writecommitgraph", "false"),
    ("lfs.storage", "lfs"),
];

/// No repository can be at this path, and git shows it when a push fails.
const REFUSED_PUSH: &str = "/dev/null/a-task-may-not-push-to-a-repository-on-this-machine";

pub fn for_private_folder(real: &Repo, folder: &Path) -> Result<Vec<Setting>> {
    let (mut copied, hooks_path) = real.with(|repo| {
        let hooks_path = repo.config()?.get_string("core.hooksPath").ok();
        Ok((settings_of_repository(repo)?, hooks_path))
    })?;
    copied.retain(|setting| !NOT_COPIED.iter().any(|start| setting.name.starts_with(start)));
    refuse_local_pushes(&mut copied);

    let mut overrides: Vec<Setting> = OVERRIDES.iter().map(|(name, value)| Setting::new(*name, *value)).collect();
    if hooks_path.is_some_and(|path| !is_in_working_tree(&path)) {
        overrides.push(Setting::new("core.hookspath", folder.join("hooks").to_string_lossy()));
    }
    // `git config NAME VALUE` refuses to change a name that has two values.
    copied.retain(|setting| overrides.iter().all(|other| other.name != setting.name));
    Ok([format_of(real)?, copied, overrides].concat())
}

/// Returns the least config with which git can read a folder that borrows the objects of `real`.
pub fn format_of(real: &Repo) -> Result<Vec<Setting>> {
    let mut format = vec![Setting::new("core.repositoryformatversion", "1"), Setting::new("core.bare", "false")];
    if real.with(|repo| Ok(repo.object_format()))? == ObjectFormat::Sha256 {
        format.push(Setting::new("extensions.objectformat", "sha256"));
    }
    Ok(format)
}

/// Returns the settings that git would not find from another git folder: the repository's own, and those that the
/// user's config includes only for it, as with `includeIf "gitdir:~/work/"`.
fn settings_of_repository(repo: &Repository) -> Result<Vec<Setting>> {
    let unconditional = settings::list(&Config::open_default()?)?;
    let mut found: Vec<Setting> = Vec::new();
    // The entries come in the order in which git reads them, so a later one wins.
    repo.config()?.entries(None)?.for_each(|entry| {
        let setting = Setting::of(entry);
        let is_local = matches!(entry.level(), ConfigLevel::Local | ConfigLevel::Worktree);
        if is_local || (entry.include_depth() > 0 && !unconditional.contains(&setting)) {
            found.push(setting);
        } else {
            found.retain(|earlier| earlier.name != setting.name);
        }
    })?;
    Ok(found)
}

/// A remote on this machine may be the user's checkout, or another of theirs.
fn refuse_local_pushes(settings: &mut Vec<Setting>) {
    let mut names = Vec::new();
    for setting in settings.iter() {
        if let Some(remote) = setting.subsection("remote", "url").or(setting.subsection("remote", "pushurl"))
            && setting.value.as_deref().is_some_and(is_on_this_machine)
        {
            names.push(format!("remote.{remote}.pushurl"));
        }
    }
    for name in names {
        settings.retain(|setting| setting.name != name);
        settings.push(Setting::new(name, REFUSED_PUSH));
    }
}

/// Git takes an address for a path unless it has a colon before its first slash.
fn is_on_this_machine(url: &str) -> bool {
    url.starts_with("file://") || url.split_once(':').is_none_or(|(host, _)| host.contains('/'))
}

fn is_in_working_tree(path: &str) -> bool {
    let stays_inside = |part: Component| match part {
        Component::Normal(name) => name != ".git",
        other => other == Component::CurDir,
    };
    !path.starts_with('~') && Path::new(path).components().all(stays_inside)
}
