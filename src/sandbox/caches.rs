//! Points package managers and compilers at Laneway's caches, since they cannot write the user's own.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::expand;

/// Each variable, and its folder among the caches. Tools that follow `XDG_CACHE_HOME` are here if a user may have
/// pointed them elsewhere, or if they do not follow it on macOS.
const FOLDERS: [(&str, &str); 27] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("BUNDLE_USER_CACHE", "bundler"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("DENO_DIR", "deno"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("HATCH_DATA_DIR", "hatch"),
    ("HEX_HOME", "hex"),
    ("MAVEN_USER_HOME", "maven"),
    ("NUGET_HTTP_CACHE_PATH", "nuget-http"),
    ("NUGET_PACKAGES", "nuget"),
    ("PDM_CACHE_DIR", "pdm"),
    ("PDM_LOG_DIR", "pdm-log"),
    ("PIP_CACHE_DIR", "pip"),
    ("PNPM_HOME", "pnpm"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("UV_CACHE_DIR", "uv"),
    ("UV_TOOL_DIR", "uv-tools"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", PNPM_STORE),
];
const PNPM_STORE: &str = "pnpm/store";

/// Settings and programs that a tool keeps beside its cache, and where it looks for them once that has moved.
const LINKS: [(&str, &str); 7] = [
    ("${CARGO_HOME:-~/.cargo}/bin", "cargo/bin"),
    ("${CARGO_HOME:-~/.cargo}/config", "cargo/config"),
    ("${CARGO_HOME:-~/.cargo}/config.toml", "cargo/config.toml"),
    ("${CARGO_HOME:-~/.cargo}/credentials.toml", "cargo/credentials.toml"),
    ("${GRADLE_USER_HOME:-~/.gradle}/gradle.properties", "gradle/gradle.properties"),
    ("${GRADLE_USER_HOME:-~/.gradle}/init.d", "gradle/init.d"),
    ("${GRADLE_USER_HOME:-~/.gradle}/init.gradle", "gradle/init.gradle"),
];

/// Browsers that the user has installed into their own cache, which tests only read.
const INSTALLED: [(&str, &str); 2] = [
    ("CYPRESS_CACHE_FOLDER", "${XDG_CACHE_HOME:-~/.cache}/Cypress"),
    ("PLAYWRIGHT_BROWSERS_PATH", "${XDG_CACHE_HOME:-~/.cache}/ms-playwright"),
];

/// Creates the folder of the caches, with links to the user's settings.
pub(super) fn prepare(caches: &Path) -> io::Result<()> {
    fs_err::create_dir_all(caches)?;
    for (written, name) in LINKS {
        let Some(target) = expand(written).filter(|target| target.exists()) else { continue };
        let link = caches.join(name);
        // A command may have made the folder a link, to have Laneway write somewhere else.
        let Some(folder) = link.parent().filter(|folder| !folder.is_symlink()) else { continue };
        fs_err::create_dir_all(folder)?;
        match fs_err::os::unix::fs::symlink(target, link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Returns the variables to set. One that already leads into a `granted` folder is left as it is.
pub(super) fn variables(caches: &Path, worktree: &Path, granted: &[PathBuf]) -> Vec<(OsString, OsString)> {
    let is_granted = |name: &str| {
        std::env::var_os(name).is_some_and(|value| granted.iter().any(|grant| Path::new(&value).starts_with(grant)))
    };
    let mut folders = FOLDERS.to_vec();
    // Before version 11 pnpm reads only this name, of which npm warns.
    if worktree.join("pnpm-lock.yaml").exists() {
        folders.push(("npm_config_store_dir", PNPM_STORE));
    }
    folders.retain(|(name, _)| !is_granted(name));
    let mut variables: Vec<(OsString, OsString)> =
        folders.into_iter().map(|(name, folder)| (name.into(), caches.join(folder).into())).collect();

    for (name, written) in INSTALLED {
        if std::env::var_os(name).is_none()
            && let Some(folder) = expand(written).filter(|folder| folder.exists())
        {
            variables.push((name.into(), folder.into()));
        }
    }
    // Through a hard link, an edit to an installed package would reach the cache and every later install.
    variables.push(("UV_LINK_MODE".into(), "copy".into()));
    // Maven splits its options at spaces, and knows no quotes.
    let maven = caches.join("maven/repository").display().to_string();
    if !maven.contains(' ') {
        let users_options = std::env::var("MAVEN_OPTS").unwrap_or_default();
        variables.push(("MAVEN_OPTS".into(), format!("-Dmaven.repo.local={maven} {users_options}").into()));
    }
    variables
}
