//! The credentials that a sandbox withholds unless the settings grant them.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::expand;
use crate::text::regex;

/// Files and folders that hold credentials.
const STORES: [&str; 46] = [
    "~/.aws",
    "~/.azure",
    "~/.gem/credentials",
    "~/.git-credentials",
    "~/.mozilla",
    "~/.oci",
    "~/.password-store",
    "~/.pgpass",
    "~/.pypirc",
    "~/.ssh",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.vault-token",
    "~/Library/Application Support/Firefox",
    "~/Library/Application Support/Google/Chrome",
    "~/Library/Cookies",
    "~/Library/Keychains",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    "${CARGO_HOME:-~/.cargo}/credentials",
    "${CARGO_HOME:-~/.cargo}/credentials.toml",
    "${CLOUDSDK_CONFIG:-~/.config/gcloud}",
    "${DOCKER_CONFIG:-~/.docker}/config.json",
    "${GNUPGHOME:-~/.gnupg}",
    "$GH_CONFIG_DIR",
    "$GLAB_CONFIG_DIR",
    "$KUBECONFIG",
    "~/.kube",
    "${XDG_CONFIG_HOME:-~/.config}/chromium",
    "${XDG_CONFIG_HOME:-~/.config}/gh",
    "${XDG_CONFIG_HOME:-~/.config}/git/credentials",
    "${XDG_CONFIG_HOME:-~/.config}/glab-cli",
    "${XDG_CONFIG_HOME:-~/.config}/google-chrome",
    "${XDG_CONFIG_HOME:-~/.config}/hub",
    "${XDG_CONFIG_HOME:-~/.config}/laneway/laneway.toml",
    "${XDG_CONFIG_HOME:-~/.config}/op",
    "${XDG_CONFIG_HOME:-~/.config}/tea",
    "${XDG_CONFIG_HOME:-~/.config}/temporalio",
    "${XDG_DATA_HOME:-~/.local/share}/keyrings",
    "${XDG_CONFIG_HOME:-~/.config}/composer/auth.json",
    "${XDG_CONFIG_HOME:-~/.config}/containers/auth.json",
    "${XDG_CONFIG_HOME:-~/.config}/github-copilot",
    "${XDG_CONFIG_HOME:-~/.config}/pnpm/auth.ini",
    "${XDG_CONFIG_HOME:-~/.config}/pypoetry/auth.toml",
    "${XDG_CONFIG_HOME:-~/.config}/sops",
    "${XDG_DATA_HOME:-~/.local/share}/uv/credentials",
    "${HF_HOME:-~/.cache/huggingface}/token",
    NETRC,
];
/// Settings files, which are hidden only if they hold a credential.
const MIXED_FILES: [&str; 6] = [
    "~/.bundle/config",
    "~/.m2/settings.xml",
    "~/.yarnrc.yml",
    "${GRADLE_USER_HOME:-~/.gradle}/gradle.properties",
    "${XDG_CONFIG_HOME:-~/.config}/pnpm/rc",
    NPMRC,
];
pub(super) const NETRC: &str = "${NETRC:-~/.netrc}";
pub(super) const NPMRC: &str = "${NPM_CONFIG_USERCONFIG:-~/.npmrc}";
pub(super) const SSH_AGENT: &str = "$SSH_AUTH_SOCK";

/// The sockets of services that would hand out credentials, or run a command outside the sandbox.
const SOCKETS: [&str; 12] = [
    "/var/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
    "/run/podman",
    "~/.docker/run/docker.sock",
    "$XDG_RUNTIME_DIR/bus",
    "$XDG_RUNTIME_DIR/docker.sock",
    "$XDG_RUNTIME_DIR/gnupg",
    "$XDG_RUNTIME_DIR/keyring",
    "$XDG_RUNTIME_DIR/podman",
    "$XDG_RUNTIME_DIR/systemd",
    SSH_AGENT,
];

/// Tokens that do not name their forge, and the addresses of programs that would supply one or run a command outside.
const VARIABLES: [&str; 11] = [
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "CI_JOB_TOKEN",
    "GIT_ASKPASS",
    "NVIM",
    "OAUTH_TOKEN",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "TMUX",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
];
const FORGE_WORDS: [&str; 8] = ["BITBUCKET", "FORGEJO", "GH", "GITEA", "GITHUB", "GITLAB", "GL", "GLAB"];
const TOKEN_WORDS: [&str; 3] = ["PASSWORD", "PAT", "TOKEN"];

/// A key that names a credential, with a value that does not come from a variable, or Maven's list of headers.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)(_auth|authident|password|token|^BUNDLE_\w+__(COM|IO|ORG))\s*[=:>]\s*["']?[^\s"'$<]|<httpHeaders>"#)
});

/// Returns the variables of this process that are removed by default.
pub(super) fn withheld_variables() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| {
        let has_one_of = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        VARIABLES.contains(&name.as_str()) || (has_one_of(&FORGE_WORDS) && has_one_of(&TOKEN_WORDS))
    })
}

/// Returns the paths that are hidden by default. Many of them do not exist.
pub(super) fn hidden_paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = STORES.into_iter().chain(SOCKETS).filter_map(expand).collect();
    let holds_login = |file: &PathBuf| crate::text::read(file).is_ok_and(|text| text.lines().any(is_login));
    paths.extend(MIXED_FILES.into_iter().filter_map(expand).filter(holds_login));
    paths
}

/// Returns variables that keep tools from tripping over the files for which `is_hidden` holds.
pub(super) fn stand_ins(is_hidden: impl Fn(&Path) -> bool, temp: &Path) -> io::Result<Vec<(OsString, OsString)>> {
    let mut variables = Vec::new();
    if expand(NETRC).is_some_and(|netrc| is_hidden(&netrc)) {
        variables.push(("NETRC".into(), "/dev/null".into()));
    }
    // Without the file's other lines, npm would look for a private package's name in the public registry.
    if let Some(npmrc) = expand(NPMRC).filter(|npmrc| is_hidden(npmrc)) {
        let text = crate::text::read(&npmrc)?;
        let copy = temp.join(".npmrc");
        fs_err::write(&copy, text.split_inclusive('\n').filter(|line| !is_login(line)).collect::<String>())?;
        variables.push(("NPM_CONFIG_USERCONFIG".into(), copy.into()));
    }
    Ok(variables)
}

fn is_login(line: &str) -> bool {
    LOGIN.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_a_login_only_if_it_holds_the_secret_itself() {
        let logins = ["//host/:_authToken=abc", "_auth = abc", "npmAuthToken: \"abc\"", "<password>abc</password>"];
        let others = ["//host/:_authToken=${NPM_TOKEN}", "always-auth=true", "<password>${env.P}</password>"];
        assert!(logins.into_iter().all(is_login) && is_login("  <httpHeaders>"));
        assert!(!others.into_iter().any(is_login));
    }
}
