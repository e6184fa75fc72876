//! Tells a run's own commits from the user's, and finds which of them a branch has already.
//!
//! Ancestry is not enough for that, because the user may amend, reset or rebase their branch. The commits that the run
//! started from are then no longer wanted, and those of the run may be there only as copies. A copy is recognised by
//! its `Laneway-Task` and `Laneway-Run` trailers. Commits that have been integrated need no trailers: they count as
//! delivered whatever the user has made of them, unless the integration was wholly undone.

use std::collections::{HashMap, HashSet};

use crate::git::{CommitInfo, GitError, Repo};
use crate::model::{CommitId, Problem, ProblemKind, is_sync_id};
use crate::text::short;

type Result<T, E = GitError> = std::result::Result<T, E>;

/// The task that a commit lands.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trailers {
    pub task: String,
    pub run: String,
}

impl Trailers {
    /// A message has several pairs if commits were squashed into it.
    fn all_in(message: &str) -> Vec<Self> {
        let mut found = Vec::new();
        let mut task = None;
        for line in message.lines().map(str::trim) {
            if let Some(id) = line.strip_prefix("Laneway-Task: ") {
                task = Some(id);
            } else if let Some(run) = line.strip_prefix("Laneway-Run: ")
                && let Some(task) = task.take()
            {
                found.push(Self { task: task.into(), run: run.into() });
            }
        }
        found
    }
}

impl std::fmt::Display for Trailers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "Laneway-Task: {}\nLaneway-Run: {}", self.task, self.run)
    }
}

pub struct RunCommit {
    pub info: CommitInfo,
    pub trailers: Trailers,
}

impl RunCommit {
    pub fn is_merge(&self) -> bool {
        self.info.parents.len() > 1
    }

    /// Returns the commit of the user's that this one merges, if it is a `sync`.
    fn synced_commit(&self) -> Option<&CommitId> {
        if is_sync_id(&self.trailers.task) { self.info.parents.get(1) } else { None }
    }

    /// Returns the parents that are, or once were, the tip of a run's branch.
    fn run_parents(&self) -> impl DoubleEndedIterator<Item = &CommitId> {
        let count = if self.synced_commit().is_some() { 1 } else { self.info.parents.len() };
        self.info.parents.iter().take(count)
    }
}

/// The history of a run's branch in one repository.
pub struct RunHistory<'a> {
    repo: &'a Repo,
    tip: CommitId,
    /// The commits of the run and of those that it includes. Each comes after its parents.
    commits: Vec<RunCommit>,
    positions: HashMap<CommitId, usize>,
    /// The user's commits that those runs started from.
    starts: Vec<CommitId>,
    /// The last of these commits that each integration delivered.
    integrated_tips: HashSet<CommitId>,
}

impl<'a> RunHistory<'a> {
    /// `runs` are the run and all that it includes, and `integrated_tips` their tips at each integration.
    pub fn read(repo: &'a Repo, runs: &[String], tip: &str, integrated_tips: &[CommitId]) -> Result<Self> {
        enum Step {
            Visit(CommitId),
            Add(RunCommit),
        }
        let mut history = Self {
            repo,
            tip: tip.into(),
            commits: Vec::new(),
            positions: HashMap::new(),
            starts: Vec::new(),
            integrated_tips: HashSet::new(),
        };
        let mut visited = HashSet::new();
        let mut steps = vec![Step::Visit(tip.into())];
        while let Some(step) = steps.pop() {
            match step {
                Step::Add(commit) => {
                    history.positions.insert(commit.info.id.clone(), history.commits.len());
                    history.commits.push(commit);
                }
                Step::Visit(id) => {
                    if !visited.insert(id.clone()) {
                        continue;
                    }
                    let info = repo.commit_info(&id)?;
                    let own = Trailers::all_in(&info.message).into_iter().find(|found| runs.contains(&found.run));
                    let Some(trailers) = own else {
                        history.starts.push(id);
                        continue;
                    };
                    let commit = RunCommit { info, trailers };
                    let parents: Vec<Step> = commit.run_parents().rev().cloned().map(Step::Visit).collect();
                    steps.push(Step::Add(commit));
                    steps.extend(parents);
                }
            }
        }
        for integrated in integrated_tips {
            // An included run may have gone on before it was integrated, and git may have pruned that tip since.
            if let Ok(Some(shared)) = repo.common_ancestor(integrated, tip)
                && history.is_own(&shared)
            {
                history.integrated_tips.insert(shared);
            }
        }
        Ok(history)
    }

    pub fn is_own(&self, commit: &str) -> bool {
        self.positions.contains_key(commit)
    }

    /// Returns the user's commit that the branch's first parents lead back to.
    pub fn start(&self) -> &CommitId {
        self.starts.first().unwrap_or(&self.tip)
    }

    /// Returns whether the history of `head` has every change of the run, or a copy of it.
    pub fn is_in(&self, head: &str) -> Result<bool> {
        Ok(self.repo.contains(head, &self.tip)? || self.missing_from(head)?.iter().all(|commit| commit.is_merge()))
    }

    /// Returns the run's commits that the history of `head` lacks, and has no copy of.
    pub fn missing_from(&self, head: &str) -> Result<Vec<&RunCommit>> {
        let held = self.held_by(head)?;
        Ok(self.commits.iter().filter(|commit| !held.contains(&commit.info.id)).collect())
    }

    /// Returns whether an ordinary merge with `head` would bring back a commit that the user has dropped, or repeat one.
    pub fn is_rewritten_in(&self, head: &str) -> Result<bool> {
        let latest = self.first_parents().find_map(RunCommit::synced_commit).unwrap_or(self.start());
        if !self.repo.contains(head, latest)? {
            return Ok(true);
        }
        for earlier in self.starts.iter().chain(self.commits.iter().filter_map(RunCommit::synced_commit)) {
            if !self.repo.contains(latest, earlier)? {
                return Ok(true);
            }
        }
        let (_, copied) = self.originals_and_copies_in(head)?;
        Ok(!copied.is_empty())
    }

    /// Returns the commit to merge the tip and `head` from: the tip differs from it by just the work that `head` lacks,
    /// but for what [`Self::with_lost_work`] adds.
    pub fn merge_base(&self, head: &str) -> Result<CommitId> {
        if !self.is_rewritten_in(head)? {
            return self.repo.merge_base(&self.tip, head);
        }
        let held = self.held_by(head)?;
        // The user may have cherry-picked a commit without the earlier ones. A rebase leaves merges out.
        let mut incomplete: HashSet<&CommitId> = HashSet::new();
        for commit in &self.commits {
            let is_missing = !commit.is_merge() && !held.contains(&commit.info.id);
            if is_missing || commit.run_parents().any(|parent| incomplete.contains(parent)) {
                incomplete.insert(&commit.info.id);
            }
        }
        for commit in self.first_parents() {
            if held.contains(&commit.info.id) && !incomplete.contains(&commit.info.id) {
                return Ok(commit.info.id.clone());
            }
            if let Some(synced) = commit.synced_commit() {
                return Ok(synced.clone());
            }
        }
        Ok(self.start().clone())
    }

    /// Returns a commit with the files of `head`, and the work of the run that `base` has and `head` has lost. That
    /// happens when the user resets an integration away after a `sync`.
    pub fn with_lost_work(&self, head: &str, base: &str) -> Result<CommitId, Problem> {
        let in_base = self.held_by(base)?;
        let mut restored = head.to_owned();
        for commit in self.missing_from(head)? {
            let id = &commit.info.id;
            if commit.is_merge() || !in_base.contains(id) {
                continue;
            }
            let merge = self.repo.apply_change(&self.repo.first_parent(id)?, id, &restored)?;
            if !merge.conflicts.is_empty() {
                let cause = format!("your branch has lost `{}`, which now conflicts with it", commit.trailers.task);
                let hint = format!("bring it back with `git cherry-pick {}`", short(id));
                return Err(Problem::new(ProblemKind::Refused, cause).hint(hint));
            }
            restored = self.repo.commit_internal(&merge.tree, &[restored.as_str()], "Lost work of the run")?;
        }
        Ok(restored)
    }

    /// Returns the run's commits from the tip back, by first parents.
    fn first_parents(&self) -> impl Iterator<Item = &RunCommit> {
        std::iter::successors(self.find(&self.tip), |commit| self.find(commit.info.parents.first()?))
    }

    fn find(&self, id: &str) -> Option<&RunCommit> {
        self.commits.get(*self.positions.get(id)?)
    }

    fn held_by(&self, head: &str) -> Result<HashSet<CommitId>> {
        let (mut held, copied) = self.originals_and_copies_in(head)?;
        held.extend(copied);
        Ok(held)
    }

    /// Returns the run's commits that are in the history of `head`, and those that it has only in another form.
    fn originals_and_copies_in(&self, head: &str) -> Result<(HashSet<CommitId>, HashSet<CommitId>)> {
        let mut originals = HashSet::new();
        let mut dates_of_copies: HashMap<Trailers, Vec<i64>> = HashMap::new();
        let users_commits = self.repo.history_since(head, self.before_every_start()?.as_deref())?;
        for commit in &users_commits {
            if self.is_own(&commit.id) {
                originals.insert(commit.id.clone());
                continue;
            }
            for trailers in Trailers::all_in(&commit.message) {
                dates_of_copies.entry(trailers).or_default().push(commit.authored_at);
            }
        }

        // A task lands again after a repair or a revert. So each copy counts once, and never for a later commit.
        let mut copied = HashSet::new();
        for commit in self.commits.iter().filter(|commit| !originals.contains(&commit.info.id)) {
            let Some(dates) = dates_of_copies.get_mut(&commit.trailers) else { continue };
            dates.sort_unstable();
            if let Some(at) = dates.iter().position(|&date| date >= commit.info.authored_at) {
                dates.remove(at);
                copied.insert(commit.info.id.clone());
            }
        }

        // The latest integration comes first, since it answers for those before it.
        for tip in self.commits.iter().rev().filter(|commit| self.integrated_tips.contains(&commit.info.id)) {
            let is_held = |id: &CommitId| originals.contains(id) || copied.contains(id);
            let brought = self.ancestors(tip, &self.integrated_tips);
            if brought.into_iter().any(is_held) || self.is_any_change_made_by(tip, &users_commits)? {
                let delivered = self.ancestors(tip, &HashSet::new());
                copied.extend(delivered.into_iter().filter(|id| !originals.contains(*id)).cloned());
            }
        }
        Ok((originals, copied))
    }

    /// Returns `tip` and the run's commits before it. The search stops short of each of `limits`.
    fn ancestors<'s>(&'s self, tip: &'s RunCommit, limits: &HashSet<CommitId>) -> HashSet<&'s CommitId> {
        let mut found = HashSet::new();
        let mut unvisited = vec![tip];
        while let Some(commit) = unvisited.pop() {
            if found.insert(&commit.info.id) {
                let parents = commit.run_parents().filter(|parent| !limits.contains(*parent));
                unvisited.extend(parents.filter_map(|parent| self.find(parent)));
            }
        }
        found
    }

    /// Returns whether one of `commits` makes a change that the integration of `tip` brought, as a squash does.
    fn is_any_change_made_by(&self, tip: &RunCommit, commits: &[CommitInfo]) -> Result<bool> {
        let before = self.before_integration_of(tip);
        let brought = self.changed_paths(&before, &tip.info.id)?;
        for commit in commits {
            let parent = match commit.parents.first() {
                Some(parent) => parent.clone(),
                None => self.repo.empty_tree()?,
            };
            let mut paths = self.changed_paths(&parent, &commit.id)?;
            paths.retain(|path| brought.contains(path));
            if paths.is_empty() {
                continue;
            }
            // A file has a change if undoing that change alters it. A conflict may be the user's own work instead.
            let undone = self.repo.apply_change(&tip.info.id, &before, &commit.id)?;
            let altered = self.changed_paths(&commit.id, &undone.tree)?;
            if paths.iter().any(|path| altered.contains(path) && !undone.conflicts.contains(path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the commit from which `tip` differs by just the work that its integration brought.
    fn before_integration_of(&self, tip: &RunCommit) -> CommitId {
        let mut commit = tip;
        loop {
            if let Some(synced) = commit.synced_commit() {
                return synced.clone();
            }
            let Some(parent) = commit.info.parents.first() else { return self.start().clone() };
            match self.find(parent) {
                Some(earlier) if !self.integrated_tips.contains(parent) => commit = earlier,
                _ => return parent.clone(),
            }
        }
    }

    fn changed_paths(&self, from: &str, to: &str) -> Result<HashSet<String>> {
        Ok(self.repo.changes(from, to)?.into_iter().map(|(path, _)| path).collect())
    }

    /// Returns a commit whose history is too old to hold any of the run's work, so that searches can end there.
    fn before_every_start(&self) -> Result<Option<CommitId>> {
        let mut oldest = self.start().clone();
        for start in self.starts.iter().skip(1) {
            let Some(ancestor) = self.repo.common_ancestor(&oldest, start)? else { return Ok(None) };
            oldest = ancestor;
        }
        Ok(Some(oldest))
    }
}
