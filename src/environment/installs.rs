//! Reads a Python environment's `site-packages` to learn what was installed there from a project's folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::checkout::Checkout;
use super::is_virtualenv;

/// Folders that hold other projects' extensions, or copies that nothing imports.
const NOT_IMPORTED: [&str; 4] = ["build", "dist", "node_modules", "target"];

/// A file that Python reads at start-up to find more packages: a path file, or the finder that one imports.
#[derive(Debug)]
pub struct Hook {
    pub name: String,
    pub text: String,
}

/// What a distribution's `direct_url.json` records.
pub struct LocalSource {
    pub folder: PathBuf,
    pub is_editable: bool,
}

/// A distribution that was installed from a local folder.
pub struct Distribution {
    pub name: String,
    pub source: PathBuf,
    pub kind: InstallKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InstallKind {
    /// Imports read the source folder.
    Editable,
    /// Imports read a copy that was made at installation.
    Copied,
    /// Part of what is imported was compiled at installation.
    Compiled,
}

/// Every path file, with its folders made absolute, and each finder that names the checkout.
pub fn hooks(site: &Path, checkout: &Checkout) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for (name, path) in entries(site) {
        // A namespace package's path file works only from its own folder, and Python 3 finds the package without it.
        let is_path_file = name.ends_with(".pth") && !name.ends_with("-nspkg.pth");
        let may_be_finder = name.starts_with('_') && name.ends_with(".py");
        if !is_path_file && !may_be_finder {
            continue;
        }
        let Ok(text) = crate::text::read(&path) else { continue };
        if is_path_file {
            let absolute = |line: &str| match folder_in(line) {
                Some(folder) => {
                    let folder = site.join(folder);
                    format!("{}\n", folder.canonicalize().unwrap_or(folder).display())
                }
                None => format!("{line}\n"),
            };
            hooks.push(Hook { name, text: text.lines().map(absolute).collect() });
        } else if checkout.is_named_in(&text) {
            hooks.push(Hook { name, text });
        }
    }
    hooks
}

impl Hook {
    /// The folders that a path file puts on `sys.path`.
    pub fn folders(&self) -> Vec<&Path> {
        if self.name.ends_with(".pth") { self.text.lines().filter_map(folder_in).collect() } else { Vec::new() }
    }
}

/// A line of a path file is a folder unless it is blank, a comment or an import.
pub fn folder_in(line: &str) -> Option<&Path> {
    let is_folder =
        !line.trim().is_empty() && !["#", "import ", "import\t"].iter().any(|start| line.starts_with(start));
    is_folder.then(|| Path::new(line.trim_end()))
}

/// The name of each distribution, and its `.dist-info` folder.
pub fn metadata_folders(site: &Path) -> Vec<(String, PathBuf)> {
    let mut folders = Vec::new();
    for (folder_name, folder) in entries(site) {
        if let Some((name, _)) = folder_name.strip_suffix(".dist-info").and_then(|stem| stem.split_once('-')) {
            folders.push((name.to_owned(), folder));
        }
    }
    folders
}

/// The folder that a distribution was installed from, if it came from one.
pub fn local_source(metadata: &Path) -> Option<LocalSource> {
    let origin: Value = serde_json::from_str(&crate::text::read(&metadata.join("direct_url.json")).ok()?).ok()?;
    let is_editable = origin.get("dir_info")?["editable"] == true;
    let folder = url::Url::parse(origin["url"].as_str()?).ok()?.to_file_path().ok()?.canonicalize().ok()?;
    Some(LocalSource { folder, is_editable })
}

/// The distributions that were installed from `root` or a folder in it.
pub fn distributions(site: &Path, root: &Path) -> Vec<Distribution> {
    let mut distributions = Vec::new();
    for (name, metadata) in metadata_folders(site) {
        let Some(source) = local_source(&metadata).filter(|source| source.folder.starts_with(root)) else { continue };
        let wheel = crate::text::read(&metadata.join("WHEEL")).unwrap_or_default();
        let kind = if wheel.contains("Root-Is-Purelib: false") {
            InstallKind::Compiled
        } else if source.is_editable {
            InstallKind::Editable
        } else {
            InstallKind::Copied
        };
        distributions.push(Distribution { name, source: source.folder, kind });
    }
    distributions
}

/// An extension module in this folder of the checkout that git does not track, and so no worktree has.
pub fn untracked_extension(folder: &Path, checkout: &Checkout) -> Option<PathBuf> {
    let is_imported = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_apart = name.starts_with('.') || NOT_IMPORTED.contains(&&*name) || is_virtualenv(entry.path());
        entry.depth() == 0 || !entry.file_type().is_dir() || !is_apart
    };
    let files = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_imported).flatten();
    let mut extensions = files
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "so"))
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with("lib"))
        .filter_map(|entry| checkout.relative(entry.path()));
    extensions.find(|relative| !checkout.is_tracked(relative))
}

/// Whether a virtualenv holds a copy or a compiled form of the code in `root`, which goes stale when that changes.
pub fn has_build_of(virtualenv: &Path, root: &Path) -> bool {
    let mut installed = site_folders(virtualenv).into_iter().flat_map(|site| distributions(&site, root));
    installed.any(|distribution| distribution.kind != InstallKind::Editable)
}

/// Whether a virtualenv imports any of the code in `root`.
pub fn has_install_of(virtualenv: &Path, root: &Path) -> bool {
    let leads_to_root = |path: &Path| {
        let text = crate::text::read(path).unwrap_or_default();
        text.lines().filter_map(folder_in).any(|folder| folder.starts_with(root))
    };
    site_folders(virtualenv).iter().any(|site| {
        let has_path_file = entries(site).iter().any(|(name, path)| name.ends_with(".pth") && leads_to_root(path));
        has_path_file || !distributions(site, root).is_empty()
    })
}

fn site_folders(virtualenv: &Path) -> Vec<PathBuf> {
    entries(&virtualenv.join("lib")).into_iter().map(|(_, version)| version.join("site-packages")).collect()
}

/// Each name and path in a folder, in the order in which Python reads path files.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        found.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect();
    entries.sort();
    entries
}
