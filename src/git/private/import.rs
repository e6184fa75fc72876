//! Reads a private git folder that commands have used, and copies what they made into the real repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use git2::{ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags};
use sha2::{Digest, Sha256};

use super::{PrivateFolder, config};
use crate::git::{Repo, Result, if_found, oid, settings, untrusted};
use crate::model::CommitId;

/// Through these, a git folder can make git run a program or read another folder.
const DANGEROUS_FILES: [&str; 4] = ["commondir", "config.worktree", "hooks", "info/grafts"];
const STASH: &str = "refs/stash";

pub enum Head {
    At(CommitId),
    /// HEAD is on a branch that has no commit yet.
    Unborn,
    Unreadable,
}

pub struct PrivateRepo {
    path: PathBuf,
    private: Repository,
    /// A handle of its own keeps other jobs from waiting while objects are copied.
    real: Repository,
}

enum CopyStep {
    Visit(Oid),
    Write(Oid),
}

impl PrivateFolder {
    /// Removes links, FIFOs, hooks and config from the folder, and from those of submodules inside it. No command may
    /// be running. A folder that is kept afterwards is safe for the user's own git too.
    pub fn disarm(&self, real: &Repo) -> Result<()> {
        untrusted::remove_special_files(&self.path)?;
        if !self.path.is_dir() {
            return Ok(());
        }
        let mut git_dirs = vec![self.path.clone()];
        for entry in walkdir::WalkDir::new(self.path.join("modules")).into_iter().flatten() {
            if entry.path().join("HEAD").is_file() && entry.path().join("objects").is_dir() {
                git_dirs.push(entry.path().to_owned());
            }
        }
        let format = config::format_of(real)?;
        // The innermost folders go first, since one may lie among the files that are removed from another.
        for git_dir in git_dirs.iter().rev() {
            for name in DANGEROUS_FILES {
                untrusted::remove(&git_dir.join(name))?;
            }
            let mut config = format.clone();
            if git_dir.join("reftable/tables.list").is_file() {
                config.push(settings::Setting::new("extensions.refstorage", "reftable"));
            }
            untrusted::write(&git_dir.join("config"), settings::render(&config))?;
        }
        Ok(())
    }

    /// The folder must have been disarmed. Returns `None` if it is too damaged to read.
    pub fn open(&self, real: &Repo) -> Result<Option<PrivateRepo>> {
        let real_handle = Repository::open(real.git_dir())?;
        if !self.path.join("objects").is_dir() {
            return Ok(None);
        }
        // The repository may have moved, and a command may have named other folders to borrow from.
        untrusted::remove(&self.path.join("objects/info"))?;
        fs_err::create_dir(self.path.join("objects/info"))?;
        self.borrow_objects(real)?;
        if !self.path.join("HEAD").is_file() {
            untrusted::write(&self.path.join("HEAD"), "")?;
        }
        let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT | RepositoryOpenFlags::BARE;
        match Repository::open_ext(&self.path, flags, std::iter::empty::<&OsStr>()) {
            Ok(private) => Ok(Some(PrivateRepo { path: self.path.clone(), private, real: real_handle })),
            Err(error) => {
                tracing::info!("cannot read {}: {error}", self.path.display());
                Ok(None)
            }
        }
    }
}

impl PrivateRepo {
    /// If HEAD itself is damaged, its reflog may still tell where it was.
    pub fn head(&self) -> Head {
        match self.private.head().and_then(|head| head.peel_to_commit()) {
            Ok(commit) => Head::At(commit.id().to_string()),
            Err(error) if error.code() == ErrorCode::UnbornBranch => Head::Unborn,
            Err(_) => self.visited().into_iter().next().map_or(Head::Unreadable, Head::At),
        }
    }

    /// Returns the commits that HEAD has been at, the latest first.
    pub fn visited(&self) -> Vec<CommitId> {
        self.logged_commits("HEAD")
    }

    pub fn stashes(&self) -> Vec<CommitId> {
        self.logged_commits(STASH)
    }

    /// Returns the tips of the branches that commands made or moved. Only those have a reflog.
    pub fn moved_branches(&self) -> Vec<CommitId> {
        let mut branches = self.refs("refs/heads/*");
        branches.retain(|(name, _)| self.private.reference_has_log(name).unwrap_or(false));
        branches.iter().map(|(_, target)| target.to_string()).collect()
    }

    /// Returns the commit on which commands built `head`: the latest of its first parents that `base`, a ref of the
    /// real repository or a remote already had. Returns `None` if there is none, or the history is damaged.
    pub fn foundation(&self, head: &str, base: &str) -> Result<Option<CommitId>> {
        let head = oid(&self.private, head)?;
        let mut known = vec![oid(&self.private, base)?];
        known.extend(self.refs("refs/remotes/*").into_iter().map(|(_, target)| target));
        for reference in self.real.references()? {
            known.extend(reference?.target());
        }
        let mut walk = self.private.revwalk()?;
        walk.push(head)?;
        for id in known {
            // A ref may name something other than a commit.
            let _ = walk.hide(id);
        }
        let Ok(own) = walk.collect::<Result<HashSet<Oid>, git2::Error>>() else { return Ok(None) };
        let mut commit = head;
        while own.contains(&commit) {
            let Ok(parent) = self.private.find_commit(commit)?.parent_id(0) else { return Ok(None) };
            commit = parent;
        }
        Ok(Some(commit.to_string()))
    }

    /// Copies a commit, and all that it needs, into the real repository.
    pub fn import(&self, commit: &str) -> Result<()> {
        oid(&self.private, commit).map_or(Ok(()), |id| self.import_object(id))
    }

    /// Gives the real repository the branches, tags and stash that it lacks. Only the clone of a submodule that belongs
    /// to one worktree may be treated so.
    pub fn import_refs(&self) -> Result<()> {
        for pattern in ["refs/heads/*", "refs/remotes/*", "refs/tags/*", STASH] {
            for (name, target) in self.refs(pattern) {
                if self.real.refname_to_id(&name).ok() != Some(target) {
                    self.import_object(target)?;
                    self.real.reference(&name, target, true, "laneway: import")?;
                }
            }
        }
        Ok(())
    }

    /// Copies the files that Git LFS stored, since imported commits may point to them.
    pub fn import_lfs_files(&self) -> Result<()> {
        let storage = if_found(self.real.config()?.get_path("lfs.storage"))?.unwrap_or_else(|| "lfs".into());
        let store = self.real.commondir().join(storage).join("objects");
        let walk = walkdir::WalkDir::new(self.path.join("lfs/objects")).min_depth(3).max_depth(3);
        for entry in walk.into_iter().flatten() {
            let Some(hash) = entry.file_name().to_str() else { continue };
            let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_hash && entry.file_type().is_file() {
                let target = store.join(&hash[..2]).join(&hash[2..4]).join(hash);
                if !target.exists() {
                    copy_if_hash_matches(entry.path(), &target, hash, &store)?;
                }
            }
        }
        Ok(())
    }

    /// libgit2 checks each object's hash as it reads. A damaged one is left out, so the caller must check the result.
    fn import_object(&self, id: Oid) -> Result<()> {
        let source = self.private.odb()?;
        let target = self.real.odb()?;
        let mut seen = HashSet::new();
        // An object is written after its parts, so that one that is present after a crash is also whole.
        let mut steps = vec![CopyStep::Visit(id)];
        while let Some(step) = steps.pop() {
            match step {
                CopyStep::Visit(id) => {
                    if seen.insert(id) && !target.exists(id) {
                        steps.push(CopyStep::Write(id));
                        steps.extend(self.parts_of(id).unwrap_or_default().into_iter().map(CopyStep::Visit));
                    }
                }
                CopyStep::Write(id) => {
                    if let Ok(object) = source.read(id) {
                        target.write(object.kind(), object.data())?;
                    }
                }
            }
        }
        Ok(())
    }

    fn parts_of(&self, id: Oid) -> Result<Vec<Oid>> {
        let (_, kind) = self.private.odb()?.read_header(id)?;
        let mut parts = Vec::new();
        match kind {
            ObjectType::Commit => {
                let commit = self.private.find_commit(id)?;
                parts.push(commit.tree_id());
                parts.extend(commit.parent_ids());
            }
            ObjectType::Tree => {
                let tree = self.private.find_tree(id)?;
                // The commit of a submodule is in another repository.
                let entries = tree.iter().filter(|entry| entry.kind() != Some(ObjectType::Commit));
                parts.extend(entries.map(|entry| entry.id()));
            }
            ObjectType::Tag => parts.push(self.private.find_tag(id)?.target_id()),
            _ => {}
        }
        Ok(parts)
    }

    fn logged_commits(&self, reference: &str) -> Vec<CommitId> {
        // Reading a reflog that is missing would create it.
        if !self.private.reference_has_log(reference).unwrap_or(false) {
            return Vec::new();
        }
        let Ok(reflog) = self.private.reflog(reference) else { return Vec::new() };
        let ids = reflog.iter().map(|entry| entry.id_new());
        ids.filter(|id| self.private.find_commit(*id).is_ok()).map(|id| id.to_string()).collect()
    }

    /// Leaves out symbolic refs, and those that cannot be read.
    fn refs(&self, pattern: &str) -> Vec<(String, Oid)> {
        let Ok(references) = self.private.references_glob(pattern) else { return Vec::new() };
        let readable = references.map_while(|reference| reference.ok());
        readable.filter_map(|reference| Some((reference.name().ok()?.to_owned(), reference.target()?))).collect()
    }
}

/// Git LFS names a file after its SHA-256, and trusts that name.
fn copy_if_hash_matches(source: &Path, target: &Path, hash: &str, store: &Path) -> io::Result<()> {
    let Ok(mut source) = fs_err::File::open(source) else { return Ok(()) };
    fs_err::create_dir_all(store)?;
    let mut copy = tempfile::NamedTempFile::new_in(store)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        hasher.update(&buffer[..length]);
        copy.write_all(&buffer[..length])?;
    }
    let found: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    if found == hash {
        copy.as_file().sync_all()?;
        target.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        copy.persist(target)?;
    }
    Ok(())
}
