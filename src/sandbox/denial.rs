//! Reads a failed command's output for signs that the sandbox was in its way.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::paths::{abbreviate, is_named_as_a_file};
use super::{Access, Confinement, credentials, expand};
use crate::text::regex;

static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)permission denied|read-only file system|operation not permitted|\b(EACCES|EROFS|EPERM)\b")
});
/// An absolute path, which ends at a quote, a colon or a bracket.
static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:^|[\s'"`‘(=]|unix://)(/[^'"`’:(),]+)"#));

/// What programs say when they lack a credential, and the store that they would have read.
const MISSING_CREDENTIALS: [(&str, &str); 9] = [
    (r"\(publickey|Host key verification failed", "~/.ssh"),
    (r"\b(E40[134]|ENEEDAUTH|ERR_PNPM_FETCH_40[134])\b", credentials::NPMRC),
    (r"no token found for", "${CARGO_HOME:-~/.cargo}/credentials.toml"),
    (r"Unable to locate credentials|Could not load credentials", "~/.aws"),
    (r"default credentials", "${CLOUDSDK_CONFIG:-~/.config/gcloud}"),
    (r"pull access denied|no basic auth credentials", "${DOCKER_CONFIG:-~/.docker}/config.json"),
    (r"could not read Username", "~/.git-credentials"),
    (r"gh auth login", "${XDG_CONFIG_HOME:-~/.config}/gh"),
    (r"\b401 (Unauthorized|Error|Client Error)|could not read Username", credentials::NETRC),
];

#[derive(Debug, PartialEq)]
pub enum Denial {
    Read(PathBuf),
    Write(PathBuf),
    Socket(PathBuf),
    Variable(String),
    /// The path is in the user's checkout or its git folder.
    Repository(PathBuf),
    /// A folder such as `~/.local`, which is the place of credentials too.
    SharedFolder(PathBuf),
}

impl Denial {
    /// Names what was denied, and the line of `settings_file` that grants it.
    pub fn describe(&self, settings_file: &Path) -> String {
        let (what, key, value) = match self {
            Self::Read(path) => ("hides", "read", abbreviate(path)),
            Self::Write(path) => ("does not let commands write", "write", abbreviate(path)),
            Self::Socket(path) => ("does not let commands connect to", "write", abbreviate(path)),
            Self::Variable(name) => ("removes the variable", "env", name.clone()),
            Self::SharedFolder(path) => {
                let path = abbreviate(path);
                return format!(
                    "the sandbox does not let commands write {path}; create it, and grant a folder within it"
                );
            }
            Self::Repository(path) => {
                let path = abbreviate(path);
                return format!(
                    "the sandbox does not let commands write {path}, in your own checkout; use a relative path"
                );
            }
        };
        let (quoted, file) = (toml::Value::from(value.as_str()), abbreviate(settings_file));
        let must_be_created = matches!(self, Self::Write(path) if !path.exists() && is_named_as_a_file(path));
        let create = if must_be_created { "create it and " } else { "" };
        format!("the sandbox {what} {value}; to grant it, {create}add `{key} = [{quoted}]` under [sandbox] in {file}")
    }
}

/// `hidden` holds the paths that the sandbox would hide, as they are spelled before links are resolved.
pub(super) fn find(confinement: &Confinement, hidden: &[&Path], repository: &[&Path], output: &str) -> Option<Denial> {
    let is_named = |path: &Path| output.contains(&*path.to_string_lossy());
    if let Some(path) = hidden.iter().find(|path| is_named(path) && confinement.hides(path)) {
        return Some(if is_socket(path) { Denial::Socket(path.into()) } else { Denial::Read(path.into()) });
    }
    for (sign, store) in MISSING_CREDENTIALS {
        if let Some(store) = expand(store).filter(|store| confinement.hides(store))
            && regex(sign).is_match(output)
        {
            return Some(Denial::Read(store));
        }
    }
    let mut refusals = output.lines().filter(|line| REFUSAL.is_match(line));
    if let Some(denial) = refusals.find_map(|line| refused_path(confinement, hidden, repository, line)) {
        return Some(denial);
    }
    let is_missed = |name: &&String| name.contains("TOKEN") && output.contains(*name);
    confinement.removed_variables.iter().find(is_missed).cloned().map(Denial::Variable)
}

/// Programs put their own name first, so the last path on the line is the one that was refused.
fn refused_path(confinement: &Confinement, hidden: &[&Path], repository: &[&Path], line: &str) -> Option<Denial> {
    let path = Path::new(PATH.captures_iter(line).last()?.get(1)?.as_str().trim_end_matches([' ', '.']));
    let existing = path.ancestors().find(|ancestor| ancestor.exists())?;
    let real = existing.canonicalize().ok()?;
    let is_writable_outside = rustix::fs::access(&real, rustix::fs::Access::WRITE_OK).is_ok();
    if confinement.access_to(&real) == Access::Write || !is_writable_outside {
        return None;
    }
    if repository.iter().any(|folder| real.starts_with(folder)) {
        return Some(Denial::Repository(path.into()));
    }
    if is_socket(path) {
        return Some(Denial::Socket(path.into()));
    }
    // The home, `~/.config` and the like hold credentials, so the grant is for the path within such a folder.
    let is_too_wide = |folder: &Path| {
        expand("~").is_some_and(|home| home.starts_with(folder)) || hidden.iter().any(|path| path.starts_with(folder))
    };
    let folder = if existing.is_dir() { existing } else { existing.parent()? };
    let inner_to_outer: Vec<&Path> = path.ancestors().take_while(|ancestor| ancestor.starts_with(folder)).collect();
    let narrow = inner_to_outer.into_iter().rev().find(|ancestor| !is_too_wide(ancestor));
    Some(narrow.map_or_else(|| Denial::SharedFolder(path.into()), |grant| Denial::Write(grant.into())))
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::{Backend, Rule};

    #[test]
    fn the_refused_path_is_found_in_the_words_of_each_language() {
        let scratch = tempfile::tempdir().unwrap();
        let [cache, worktree] = ["a cache", "worktree"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&cache, &worktree].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let confinement =
            Confinement::new(Backend::Mounts, vec![Rule { path: worktree.clone(), access: Access::Write }]);
        let lines = [
            "/bin/sh: 1: cannot create PATH/x: Read-only file system",
            "PermissionError: [Errno 13] Permission denied: 'PATH/x'",
            "Error: EACCES: permission denied, mkdir 'PATH/x/y'",
            "mkdir: cannot create directory ‘PATH/x’: Permission denied",
            "open PATH/x: read-only file system",
            "java.io.FileNotFoundException: PATH/x (Permission denied)",
        ];
        for line in lines {
            let denial = |folder: &Path| find(&confinement, &[], &[], &line.replace("PATH", folder.to_str().unwrap()));
            assert_eq!(denial(&cache), Some(Denial::Write(cache.clone())), "{line}");
            assert_eq!(denial(&worktree), None, "{line}");
        }
        MISSING_CREDENTIALS.iter().for_each(|(sign, _)| assert!(!regex(sign).is_match("3 tests failed")));
    }
}
