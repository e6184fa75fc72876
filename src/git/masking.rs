//! Rewrites saved work with placeholders for its secrets, since `git push --mirror` publishes every ref.

use std::collections::HashMap;

use git2::{Commit, ObjectType, Oid, Repository, Sort, Tree};

use super::{Repo, Result, if_found, oid, tree};
use crate::model::CommitId;
use crate::secrets::{Occurrence, Secrets, with_placeholders};

/// Finds the secrets that work would bring into a repository. A value that a trusted commit holds is no leak.
pub struct LeakFinder<'a> {
    repo: &'a Repo,
    secrets: &'a Secrets,
    trusted_commits: Vec<CommitId>,
    /// Whether each value that has been looked up is a leak.
    verdicts: HashMap<String, bool>,
}

impl<'a> LeakFinder<'a> {
    pub fn new(repo: &'a Repo, secrets: &'a Secrets, mut trusted_commits: Vec<CommitId>) -> Self {
        trusted_commits.dedup();
        Self { repo, secrets, trusted_commits, verdicts: HashMap::new() }
    }

    /// Returns the leaks in `bytes`. `earlier_blob` is what the base has in their place.
    pub fn find(&mut self, bytes: &[u8], earlier_blob: Option<&str>) -> Result<Vec<Occurrence>> {
        let occurrences = self.secrets.occurrences_in(bytes);
        // Most values that are no leak were in the same file before, which saves a search of the whole tree for each.
        if !occurrences.is_empty()
            && let Some(id) = earlier_blob
            && let Ok(earlier) = self.repo.read_blob(id)
        {
            self.verdicts.extend(self.secrets.found_in(&earlier).into_iter().map(|(text, _)| (text, false)));
        }
        let mut leaks = Vec::new();
        for found in occurrences {
            if self.is_leak(&found.text)? {
                leaks.push(found);
            }
        }
        Ok(leaks)
    }

    fn is_leak(&mut self, text: &str) -> Result<bool> {
        if let Some(&verdict) = self.verdicts.get(text) {
            return Ok(verdict);
        }
        let mut is_trusted = false;
        for commit in &self.trusted_commits {
            is_trusted = is_trusted || self.repo.contains_text(commit, text)?;
        }
        self.verdicts.insert(text.to_owned(), !is_trusted);
        Ok(!is_trusted)
    }

    /// Returns a commit like `saved` that holds no leak, and nor do the commits between it and the trusted ones or
    /// `base`, on which the work began. With no leak to mask, the result is `saved` itself.
    pub fn mask_commit(self, saved: &str, base: &str) -> Result<CommitId> {
        // A handle of its own keeps other jobs from waiting while large files are searched.
        let handle = Repository::open(self.repo.git_dir())?;
        let base = base.to_owned();
        let mut walk = handle.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        let saved_id = oid(&handle, saved)?;
        walk.push(saved_id)?;
        for commit in self.trusted_commits.iter().chain([&base]) {
            walk.hide(oid(&handle, commit)?)?;
        }
        let mut rewriter = Rewriter { finder: self, handle: &handle, base, rewritten: HashMap::new() };
        for id in walk {
            rewriter.rewrite_commit(&handle.find_commit(id?)?)?;
        }
        Ok(rewriter.new_id(saved_id).to_string())
    }
}

struct Rewriter<'a, 'r> {
    finder: LeakFinder<'a>,
    handle: &'r Repository,
    base: CommitId,
    /// The new id of each object that has been searched. It equals the old one if the object holds no leak.
    rewritten: HashMap<Oid, Oid>,
}

impl Rewriter<'_, '_> {
    fn new_id(&self, old: Oid) -> Oid {
        self.rewritten.get(&old).copied().unwrap_or(old)
    }

    /// Returns `None` if there is nothing to mask.
    fn mask(&mut self, bytes: &[u8], earlier_blob: Option<&str>) -> Result<Option<Vec<u8>>> {
        let mut leaks = self.finder.find(bytes, earlier_blob)?;
        leaks.retain(|leak| !leak.is_placeholder());
        Ok(if leaks.is_empty() { None } else { Some(with_placeholders(bytes, &leaks, &self.base)) })
    }

    /// The commit's parents must have been rewritten already.
    fn rewrite_commit(&mut self, commit: &Commit) -> Result<()> {
        let base_tree = tree(self.handle, &self.base)?;
        let new_tree = self.rewrite_tree(commit.tree_id(), Some(&base_tree))?;
        let parents: Vec<Oid> = commit.parent_ids().map(|parent| self.new_id(parent)).collect();

        // A signature would no longer fit, so only the headers that describe the commit are kept.
        let mut description = Vec::new();
        for line in commit.raw_header_bytes().split_inclusive(|&byte| byte == b'\n') {
            if ["author ", "committer ", "encoding "].iter().any(|header| line.starts_with(header.as_bytes())) {
                description.extend_from_slice(line);
            }
        }
        description.push(b'\n');
        description.extend_from_slice(commit.message_raw_bytes());
        let masked = self.mask(&description, None)?;
        // The merge of a signed tag holds the tag's message in a header.
        let has_leak = masked.is_some() || self.mask(commit.raw_header_bytes(), None)?.is_some();
        if !has_leak && new_tree == commit.tree_id() && parents.iter().copied().eq(commit.parent_ids()) {
            return Ok(());
        }

        let mut object = format!("tree {new_tree}\n").into_bytes();
        for parent in parents {
            object.extend_from_slice(format!("parent {parent}\n").as_bytes());
        }
        object.extend(masked.unwrap_or(description));
        let new_id = self.handle.odb()?.write(ObjectType::Commit, &object)?;
        self.rewritten.insert(commit.id(), new_id);
        Ok(())
    }

    /// `in_base` is the base's folder at the same path. What it holds too is left alone.
    fn rewrite_tree(&mut self, id: Oid, in_base: Option<&Tree>) -> Result<Oid> {
        if let Some(&new_id) = self.rewritten.get(&id) {
            return Ok(new_id);
        }
        let handle = self.handle;
        // An object that a partial clone lacks came from the remote, and not from the agent.
        let Some(folder) = if_found(handle.find_tree(id))? else { return Ok(id) };
        let mut builder = handle.treebuilder(Some(&folder))?;
        let mut is_changed = false;
        for entry in folder.iter() {
            let name = entry.name_bytes();
            let earlier = in_base.and_then(|base| base.get_name_bytes(name)).map(|earlier| earlier.id());
            if earlier == Some(entry.id()) {
                continue;
            }
            let new_id = match entry.kind() {
                Some(ObjectType::Tree) => {
                    let earlier_folder = earlier.and_then(|earlier| handle.find_tree(earlier).ok());
                    self.rewrite_tree(entry.id(), earlier_folder.as_ref())?
                }
                Some(ObjectType::Blob) => self.rewrite_blob(entry.id(), earlier)?,
                _ => entry.id(),
            };
            let new_name = if earlier.is_none() { self.mask(name, None)? } else { None };
            if new_name.is_none() && new_id == entry.id() {
                continue;
            }
            builder.remove(name)?;
            let mut new_name = new_name.unwrap_or_else(|| name.to_vec());
            // Two names that differed only in their secrets are now alike.
            while builder.get(new_name.as_slice())?.is_some() {
                new_name.push(b'_');
            }
            builder.insert(new_name, new_id, entry.filemode())?;
            is_changed = true;
        }
        let new_id = if is_changed { builder.write()? } else { id };
        self.rewritten.insert(id, new_id);
        Ok(new_id)
    }

    /// Rewrites a file's contents or a link's target.
    fn rewrite_blob(&mut self, id: Oid, earlier: Option<Oid>) -> Result<Oid> {
        if let Some(&new_id) = self.rewritten.get(&id) {
            return Ok(new_id);
        }
        let handle = self.handle;
        let Some(blob) = if_found(handle.find_blob(id))? else { return Ok(id) };
        let earlier = earlier.map(|earlier| earlier.to_string());
        let new_id = match self.mask(blob.content(), earlier.as_deref())? {
            Some(masked) => handle.blob(&masked)?,
            None => id,
        };
        self.rewritten.insert(id, new_id);
        Ok(new_id)
    }
}
