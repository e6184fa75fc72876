//! Puts everything that a tenant wrote under a ref, whatever state it left git in.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::furnish::Furniture;
use super::lease::Aside;
use super::{Lease, Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo, TreeId, paths};
use crate::protocol::CommitId;
use crate::text::one_line;

/// The index as the tenant found it. Saving works from this, so no lock, flag or conflict in the live one matters.
const OWN_INDEX: &str = "laneway-index";
const MAX_EXTRA_PARENTS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Tenant {
    pub reference: String,
    base: CommitId,
    /// How long HEAD's reflog was before the tenant came.
    earlier_heads: usize,
    copies: Vec<PathBuf>,
    from_setup: Vec<(PathBuf, Option<SystemTime>)>,
}

#[derive(Default)]
pub struct Snapshot {
    pub findings: Vec<String>,
    /// Why the worktree is kept, if the ref does not hold all of the work.
    pub kept: Option<String>,
}

impl Lease {
    /// Puts earlier work in the worktree, as changes that are staged but not committed.
    pub fn carry(&self, tree: &str) -> Result<()> {
        self.git(&["read-tree", "--reset", "-u", tree]).run()?;
        Ok(())
    }

    /// From now until it is saved, whatever is written here belongs under `reference`.
    pub fn admit(&mut self, reference: &str, base: &str, furniture: Furniture) -> Result<()> {
        let own_index = self.git_dir().join(OWN_INDEX);
        dirs::remove(&own_index)?;
        // Git replaces an index rather than writing to it. A link, unlike a copy, keeps the time by which it knows
        // which files it must read again.
        fs_err::hard_link(self.git_dir().join("index"), own_index)?;
        self.record.tenant = Some(Tenant {
            reference: reference.into(),
            base: base.into(),
            earlier_heads: Repo::discover(self.git_dir())?.head_history()?.len(),
            copies: furniture.copies,
            from_setup: furniture
                .from_setup
                .into_iter()
                .map(|path| (path.clone(), modified(&self.path.join(path))))
                .collect(),
        });
        Ok(self.remember()?)
    }

    /// Nothing, if there is no tenant.
    pub fn save(&mut self) -> Result<Option<Snapshot>> {
        let Some(tenant) = &self.record.tenant else { return Ok(None) };
        let snapshot = self
            .snapshot(tenant)
            .map_err(|cause| WorktreeError::Unsaved { path: self.path.clone(), cause: Box::new(cause) })?;
        self.record.tenant = None;
        self.record.aside = snapshot.kept.clone().map(Aside::Precious);
        self.remember()?;
        Ok(Some(snapshot))
    }

    fn snapshot(&self, tenant: &Tenant) -> Result<Snapshot> {
        if !self.path.exists() {
            return Ok(Snapshot::default());
        }
        let mut snapshot = Snapshot { findings: Vec::new(), kept: self.unsaved_submodules()? };
        if self.repo.resolve(&tenant.reference)?.is_some() {
            return Ok(snapshot);
        }
        let (index, own_index) = (self.git_dir().join("index"), self.git_dir().join(OWN_INDEX));
        dirs::remove(&own_index.with_extension("lock"))?;
        let mut changed = self.force_added(&index, &own_index)?;
        let with_own_index = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", &own_index);
        let furniture: HashSet<&PathBuf> = (tenant.from_setup.iter())
            .filter_map(|(path, before)| (modified(&self.path.join(path)) == *before).then_some(path))
            .chain(&tenant.copies)
            .collect();
        loop {
            let (nested, files): (Vec<_>, _) = (changed_paths(with_own_index)?.into_iter())
                .filter(|path| !furniture.contains(path))
                .partition(|path| path.as_os_str().as_bytes().ends_with(b"/"));
            if nested.is_empty() {
                changed.extend(files);
                break;
            }
            for folder in nested {
                snapshot.findings.push(self.unnest(&folder)?);
            }
        }
        changed.retain(|path| !furniture.contains(path));
        let tree = write_tree(with_own_index, &changed)?;

        let parents = self.parents(tenant)?;
        let parents: Vec<&str> = parents.iter().map(String::as_str).collect();
        let commit = self.repo.hold_tree(&tree, &parents, &format!("Work saved as {}", tenant.reference))?;
        self.repo.unlock_ref(&tenant.reference)?;
        self.repo.create_ref(&tenant.reference, &commit)?;

        // The next checkout starts from an index that tells the truth, and no branch stays checked out here.
        fs_err::rename(&own_index, &index)?;
        if let Err(error) = Repo::discover(self.git_dir()).and_then(|worktree| worktree.detach_head(&tenant.base)) {
            tracing::debug!("the next checkout will have to move HEAD: {error}");
        }
        Ok(snapshot)
    }

    /// Ignored files that the tenant chose to track.
    fn force_added(&self, index: &Path, own_index: &Path) -> Result<Vec<PathBuf>> {
        let inode = |path| std::fs::metadata(path).map(|found| found.ino()).ok();
        if inode(index) == inode(own_index) {
            return Ok(Vec::new());
        }
        // An index that the tenant has ruined names none.
        let listing =
            self.git(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]).run_allowing(&[128])?.1;
        Ok(paths(&listing).into_iter().filter(|path| self.path.join(path).is_file()).collect())
    }

    /// Git would save a nested repository as a pointer to a commit that nobody has. Its files are saved as files.
    fn unnest(&self, folder: &Path) -> Result<String> {
        let shelf = self.path.with_file_name("nested");
        fs_err::create_dir_all(&shelf)?;
        let kept = shelf.join(format!("{:012x}.git", fastrand::u64(..1 << 48)));
        fs_err::rename(self.path.join(folder).join(".git"), &kept)?;
        Ok(format!(
            "{} was a nested repository; its files are saved as plain files, and its history is in {}",
            folder.display(),
            kept.display()
        ))
    }

    /// The base, and any commit that the tenant made, so that none becomes unreachable.
    fn parents(&self, tenant: &Tenant) -> Result<Vec<CommitId>> {
        let mut parents = vec![tenant.base.clone()];
        // With HEAD ruined, the files are still worth saving.
        let Ok(worktree) = Repo::discover(self.git_dir()) else { return Ok(parents) };
        let mut visited = worktree.head_history().unwrap_or_default();
        visited.truncate(visited.len().saturating_sub(tenant.earlier_heads));
        for commit in worktree.start(None).map(|head| head.commit).into_iter().chain(visited) {
            // What cannot be looked up cannot be kept either.
            if parents.len() <= MAX_EXTRA_PARENTS
                && !parents.iter().any(|parent| self.repo.contains(parent, &commit).unwrap_or(true))
            {
                parents.push(commit);
            }
        }
        Ok(parents)
    }

    fn unsaved_submodules(&self) -> Result<Option<String>> {
        const REPORT: &str = r#"test -z "$(git status --porcelain -unormal; git rev-list -1 HEAD --not --remotes --tags "$sha1")" || echo "$displaypath""#;
        if !self.has_submodules() {
            return Ok(None);
        }
        let report = self.git(&["submodule", "--quiet", "foreach", "--recursive", REPORT]).config("submodule.active=.");
        let dirty = report
            .env("GIT_INDEX_FILE", self.git_dir().join(OWN_INDEX))
            .text()
            .unwrap_or_else(|error| format!("({error})"));
        Ok((!dirty.is_empty()).then(|| {
            format!(
                "work inside the submodule {} cannot land from here; it is kept in {}",
                one_line(&dirty),
                self.path.display()
            )
        }))
    }
}

/// What a working tree holds now, leaving its index alone.
pub fn tree_of_folder(worktree: &Repo) -> std::result::Result<TreeId, GitError> {
    let own_index = worktree.git_dir().join(OWN_INDEX);
    dirs::remove(&own_index)?;
    fs_err::hard_link(worktree.git_dir().join("index"), &own_index)?;
    let git = |arguments: &[&str]| worktree.git(arguments).env("GIT_INDEX_FILE", &own_index);
    write_tree(git, &changed_paths(git)?)
}

/// A nested repository is listed as its folder, with a final slash.
fn changed_paths(git: impl Fn(&[&str]) -> Git) -> std::result::Result<Vec<PathBuf>, GitError> {
    let mut changed = paths(&git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).run()?);
    // Git lists new files first. One may lie where a tracked file or folder was, which must leave the index before.
    changed.reverse();
    Ok(changed)
}

fn write_tree(git: impl Fn(&[&str]) -> Git, changed: &[PathBuf]) -> std::result::Result<TreeId, GitError> {
    if !changed.is_empty() {
        let input: Vec<u8> =
            changed.iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect();
        let update =
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).config("core.safecrlf=false");
        update.map(|process| process.stdin(input)).run()?;
    }
    // A partial clone lacks the blobs outside its sparse patterns.
    git(&["write-tree", "--missing-ok"]).text()
}

fn modified(path: &Path) -> Option<SystemTime> {
    std::fs::symlink_metadata(path).and_then(|found| found.modified()).ok()
}
