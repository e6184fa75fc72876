//! Tells the checkout's build output, which a worktree makes for itself, from the tools and files that only the user has.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;
use super::is_virtualenv;

/// The usual names of build folders. Any other name that begins with a dot is taken for a tool's, as `.direnv` is.
const BUILD_FOLDERS: [&str; 12] = [
    ".build",
    ".libs",
    ".next",
    ".nuxt",
    ".output",
    ".stack-work",
    ".svelte-kit",
    "_build",
    "build",
    "dist",
    "out",
    "target",
];
const PACKAGE_FOLDERS: [&str; 4] = ["__pypackages__", "node_modules", "site-packages", "vendor"];

/// Whether an untracked path, relative to the checkout, is ignored and may have been built from the checkout's code.
pub fn is_build_output(checkout: &Checkout, relative: &Path) -> bool {
    let mut in_build_folder = false;
    let mut place = PathBuf::new();
    for part in relative {
        place.push(part);
        if checkout.is_tracked(&place) {
            continue;
        }
        let name = part.to_string_lossy();
        in_build_folder |= BUILD_FOLDERS.contains(&&*name);
        let path = checkout.root().join(&place);
        let holds_packages =
            PACKAGE_FOLDERS.contains(&&*name) || is_virtualenv(&path) || path.join("conda-meta").is_dir();
        if holds_packages || (name.starts_with('.') && !in_build_folder) {
            return false;
        }
    }
    // Outside a build folder, a file that is no program is likely to hold settings or credentials.
    let found = std::fs::metadata(checkout.root().join(relative));
    let is_plain_file = found.is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 == 0);
    (in_build_folder || !is_plain_file) && checkout.ignores(relative)
}
