//! The credentials that a sandbox withholds unless the settings grant them.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::expand;

/// Files and folders that hold credentials.
const STORES: [&str; 38] = [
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
    NETRC,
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

/// Forges' tokens, and the addresses of programs that would supply one or run a command outside the sandbox.
pub(super) const VARIABLES: [&str; 20] = [
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "CI_JOB_TOKEN",
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
    "GIT_ASKPASS",
    "GLAB_TOKEN",
    "NVIM",
    "OAUTH_TOKEN",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "TMUX",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
];

/// Returns the paths that are hidden by default. Many of them do not exist.
pub(super) fn hidden_paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = STORES.into_iter().chain(SOCKETS).filter_map(expand).collect();
    paths.extend(expand(NPMRC).filter(|npmrc| crate::text::read(npmrc).is_ok_and(|text| text.lines().any(is_login))));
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

/// Returns whether a line of an `.npmrc` holds a credential, rather than naming a variable that does.
fn is_login(line: &str) -> bool {
    let Some((key, value)) = line.split_once('=') else { return false };
    let is_secret_key = ["_auth", "_authToken", "_password"].iter().any(|name| key.trim_end().ends_with(name));
    is_secret_key && !value.contains("${")
}
