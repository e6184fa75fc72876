//! Puts everything that a tenant wrote under a ref, whatever state it left git in.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::lease::Aside;
use super::tenant::{OWN_INDEX, Tenant, link_own_index};
use super::{Lease, Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo, TreeId, paths, short_name};
use crate::model::CommitId;
use crate::text::list;

const MAX_EXTRA_PARENTS: usize = 64;
/// Where git parks uncommitted work during a rebase or a merge.
const AUTOSTASHES: [&str; 3] = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

#[derive(Default)]
pub struct Snapshot {
    pub findings: Vec<String>,
    /// Why the worktree is kept, if the ref does not hold all of the work.
    pub kept: Option<String>,
}

impl Lease {
    /// Nothing, if there is no tenant.
    pub fn save(&mut self) -> Result<Option<Snapshot>> {
        let Some(tenant) = &self.record.tenant else { return Ok(None) };
        let snapshot = self
            .snapshot(tenant)
            .map_err(|cause| WorktreeError::Unsaved { path: self.path.clone(), cause: Box::new(cause) })?;
        self.record.aside =
            snapshot.kept.clone().map(|reason| Aside::Precious { reference: tenant.reference.clone(), reason });
        self.record.tenant = None;
        self.remember()?;
        Ok(Some(snapshot))
    }

    /// What the tenant has written so far. It leaves the worktree and both its indexes alone.
    pub fn glimpse(&self) -> Result<TreeId> {
        let (index, tenant) = (self.git_dir().join("laneway-glimpse"), self.record.tenant.as_ref());
        dirs::remove(&index)?;
        dirs::remove(&index.with_extension("lock"))?;
        fs_err::hard_link(self.git_dir().join(OWN_INDEX), &index)?;
        let git = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", &index);
        let (mut changed, is_provisioned) = (changed_paths(git)?, tenant.map(|tenant| tenant.provisioned(&self.path)));
        changed.retain(|path| {
            !is_folder(path) && !is_provisioned.as_ref().is_some_and(|is_provisioned| is_provisioned(path))
        });
        Ok(write_tree(git, &changed)?)
    }

    fn snapshot(&self, tenant: &Tenant) -> Result<Snapshot> {
        let (mut snapshot, has_files) = (Snapshot::default(), self.path.exists());
        if !has_files && !self.git_dir().exists() {
            return Ok(snapshot);
        }
        // Its commits outlive its folder, and git needs a folder to read them from.
        fs_err::create_dir_all(&self.path)?;
        let submodules = self.work_in_submodules();
        let mut unsaveable: BTreeSet<String> =
            (submodules.lines().filter(|line| !tenant.submodules.lines().any(|before| before == *line)))
                .filter_map(|line| Some(line.split('\t').next()?.to_owned()))
                .collect();
        if self.repo.resolve(&tenant.reference)?.is_none() {
            let parents = self.parents(tenant, &mut snapshot.findings);
            let parents: Vec<&str> = parents.iter().map(String::as_str).collect();
            let tree = match has_files {
                true => self.write_files(tenant, &mut snapshot.findings, &mut unsaveable)?,
                false => self.repo.tree_of(parents.get(1).unwrap_or(&parents[0]))?,
            };
            let commit = self.repo.commit_internal(&tree, &parents, &format!("Work saved as {}", tenant.reference))?;
            self.repo.unlock_ref(&tenant.reference)?;
            self.repo.create_ref(&tenant.reference, &commit)?;

            // The next checkout starts from an index that tells the truth, and no branch stays checked out here.
            fs_err::rename(self.git_dir().join(OWN_INDEX), self.git_dir().join("index"))?;
            if let Err(error) = Repo::discover(&self.git_dir()).and_then(|worktree| worktree.detach_head(&tenant.base))
            {
                tracing::debug!("the next checkout will have to move HEAD: {error}");
            }
        }
        snapshot.kept = (!unsaveable.is_empty()).then(|| {
            format!(
                "work inside the submodule {} cannot land from here; it is kept in {}",
                list(unsaveable),
                self.path.display()
            )
        });
        Ok(snapshot)
    }

    fn write_files(
        &self,
        tenant: &Tenant,
        findings: &mut Vec<String>,
        unsaveable: &mut BTreeSet<String>,
    ) -> Result<TreeId> {
        let own_index = self.git_dir().join(OWN_INDEX);
        dirs::remove(&own_index.with_extension("lock"))?;
        let (forced, hidden) = self.tenants_choices(&own_index)?;
        // While the checkout counts as sparse, git notices a file that has appeared outside its patterns.
        let git = |arguments: &[&str]| {
            self.git(arguments)
                .env("GIT_INDEX_FILE", &own_index)
                .config(format!("core.sparseCheckout={}", tenant.sparse))
        };
        let is_provisioned = tenant.provisioned(&self.path);
        let mut changed = loop {
            let mut changed = changed_paths(git)?;
            let is_hidden = |path: &PathBuf| hidden.contains(path) && self.path.join(path).symlink_metadata().is_err();
            changed.retain(|path| !is_provisioned(path) && !is_hidden(path));
            let above: HashSet<&Path> =
                changed.iter().flat_map(|path| path.ancestors().skip(usize::from(!is_folder(path)))).collect();
            let repositories = above
                .into_iter()
                .filter(|folder| folder.file_name().is_some() && self.path.join(folder).join(".git").exists());
            let (nested, linked): (Vec<&Path>, Vec<_>) =
                repositories.partition(|folder| self.path.join(folder).join(".git").is_dir());
            unsaveable.extend(linked.iter().map(|folder| folder.display().to_string()));
            if nested.is_empty() {
                break changed;
            }
            for folder in nested {
                findings.push(self.unnest(folder)?);
            }
        };
        changed.retain(|path| !is_folder(path));
        changed.extend(forced.into_iter().filter(|path| !is_provisioned(path)));
        Ok(write_tree(git, &changed)?)
    }

    /// From the live index: the ignored files that the tenant chose to track, and the files that it made sparse.
    fn tenants_choices(&self, own_index: &Path) -> Result<(Vec<PathBuf>, HashSet<PathBuf>)> {
        let inode = |path: &Path| std::fs::metadata(path).map(|found| found.ino()).ok();
        if inode(&self.git_dir().join("index")) == inode(own_index) {
            return Ok(Default::default());
        }
        // An index that the tenant has ruined names none.
        let listed = |options: &[&str]| {
            Ok::<_, GitError>(paths(&self.git(&["ls-files", "-z"]).args(options).run_allowing(&[128])?.1))
        };
        let mut forced = listed(&["--cached", "--ignored", "--exclude-standard"])?;
        forced.retain(|path| self.path.join(path).is_file());
        let skipped = |entry: PathBuf| {
            Some(std::ffi::OsStr::from_bytes(entry.as_os_str().as_bytes().strip_prefix(b"S ")?).into())
        };
        Ok((forced, listed(&["-t"])?.into_iter().filter_map(skipped).collect()))
    }

    /// Git would save a nested repository as a pointer to a commit that nobody has. Its files are saved as files.
    fn unnest(&self, folder: &Path) -> Result<String> {
        let shelf = self.path.with_file_name("nested");
        fs_err::create_dir_all(&shelf)?;
        let kept = shelf.join(format!("{:012x}.git", fastrand::u64(..1 << 48)));
        fs_err::rename(self.path.join(folder).join(".git"), &kept)?;
        let folder = folder.components().as_path().display();
        Ok(format!(
            "{folder}/ was a nested repository; its files are saved as plain files, and its history is in {}",
            kept.display()
        ))
    }

    /// The base, and any commit or stash that the tenant made, so that none becomes unreachable.
    fn parents(&self, tenant: &Tenant, findings: &mut Vec<String>) -> Vec<CommitId> {
        let mut parents = vec![tenant.base.clone()];
        // With HEAD ruined, the files are still worth saving.
        let Ok(worktree) = Repo::discover(&self.git_dir()) else { return parents };
        let head = worktree.start(None).ok();
        if let Some(branch) = head.as_ref().and_then(|head| head.branch.as_ref()) {
            findings.push(format!(
                "the agent switched to the branch {}, so any commit that it made is on that branch too",
                short_name(branch)
            ));
        }
        let mut visited = worktree.head_history().unwrap_or_default();
        visited.truncate(visited.len().saturating_sub(tenant.earlier_heads));
        let in_file = |name: &&str| Some(std::fs::read_to_string(self.git_dir().join(name)).ok()?.trim().to_owned());
        let parked: Vec<CommitId> = AUTOSTASHES.iter().filter_map(in_file).collect();
        findings.extend(parked.iter().map(|stash| {
            format!("an unfinished rebase or merge had put edits aside; they do not land, and are saved as {stash}")
        }));
        let stashed =
            self.repo.resolve("refs/stash").ok().flatten().filter(|stash| Some(stash) != tenant.stash.as_ref());
        for commit in head.map(|head| head.commit).into_iter().chain(parked).chain(stashed).chain(visited) {
            // What cannot be looked up cannot be kept either.
            if parents.len() <= MAX_EXTRA_PARENTS
                && !parents.iter().any(|parent| self.repo.contains(parent, &commit).unwrap_or(true))
            {
                parents.push(commit);
            }
        }
        parents
    }

    /// A line of `SUBMODULE<tab>DETAIL` for each changed file, and each commit that exists only here.
    pub(super) fn work_in_submodules(&self) -> String {
        const REPORT: &str = r#"{ git status --porcelain -unormal; git rev-list --all --not --remotes --tags "$sha1"; } |
            while read -r line; do printf '%s\t%s\n' "$displaypath" "$line"; done"#;
        if !self.has_submodules() {
            return String::new();
        }
        let report = self.git(&["submodule", "--quiet", "foreach", "--recursive", REPORT]).config("submodule.active=.");
        let index =
            Some(self.git_dir().join(OWN_INDEX)).filter(|own| own.exists()).unwrap_or(self.git_dir().join("index"));
        report.env("GIT_INDEX_FILE", index).text().unwrap_or_else(|error| format!("({error})"))
    }
}

/// What a working tree holds now, leaving its index alone.
pub fn tree_of_folder(worktree: &Repo) -> std::result::Result<TreeId, GitError> {
    let own_index = link_own_index(worktree.git_dir())?;
    let git = |arguments: &[&str]| worktree.git(arguments).env("GIT_INDEX_FILE", &own_index);
    let changed = changed_paths(git)?;
    match changed.iter().find(|path| is_folder(path)) {
        Some(nested) => Err(std::io::Error::other(format!(
            "{} is a repository of its own; remove its .git first",
            worktree.root().join(nested).display()
        ))
        .into()),
        None => write_tree(git, &changed),
    }
}

/// How git lists a repository that lies inside the working tree.
fn is_folder(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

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
