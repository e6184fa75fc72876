//! Opens a task's work in a worktree for the user, and reads back the edits that they make there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Caller, Result, Run, Service, task_in};
use crate::dirs::{self, SideFile};
use crate::engine::{Command, Phase, State, TaskState};
use crate::git::{Repo, TreeId};
use crate::job::{task_folder, work_ref};
use crate::model::{Author, CommitId, Problem, ProblemKind, Work};
use crate::protocol::{OfTask, TaskCheckout};
use crate::text::short;
use crate::worktree::{Pool, tree_of_folder};

/// The record of a worktree that the user was given. It is saved in the task's folder.
#[derive(Serialize, Deserialize)]
struct ManualCheckout {
    /// The commit of the work that was checked out.
    #[serde(rename = "of")]
    work_commit: CommitId,
    path: PathBuf,
    base: CommitId,
    /// The tree that the worktree held before the user edited it.
    tree: TreeId,
    conflicts: Vec<String>,
}

impl Service {
    /// The work lies on its base as uncommitted changes or, if it conflicts, on the tip with its markers.
    pub fn checkout(&self, params: OfTask, _: &Caller) -> Result<TaskCheckout> {
        let run = self.run(params.run.as_deref())?;
        run.recover(Command::Stop)?;
        let state = run.state()?;
        let entry = task_in(&state, &params.task)?;
        let repo = run.repo(&state, entry.repo)?;
        let Some(work) = &entry.output.work else {
            return Err(Problem::new(ProblemKind::NotFound, format!("task `{}` has no saved work", params.task)));
        };
        let checkout = match run.current_checkout(entry)? {
            Some(checkout) => checkout,
            None => {
                let checkout = create_checkout(&repo, &state, entry, work)?;
                dirs::save_json(&run.checkout_record_path(entry), &checkout)?;
                checkout
            }
        };
        Ok(TaskCheckout { task: params.task, path: checkout.path.display().to_string(), conflicts: checkout.conflicts })
    }
}

impl ManualCheckout {
    /// Describes the work as it lies on its own base, or as it is merged `onto` another commit.
    fn new(repo: &Repo, work: &Work, path: PathBuf, onto: Option<&CommitId>) -> Result<Self> {
        let (base, tree, mut conflicts) = match onto {
            Some(tip) => {
                let merge = repo.apply_change(&work.base, &work.change(repo)?, tip)?;
                (tip.clone(), merge.tree, merge.conflicts)
            }
            None => (work.base.clone(), repo.tree_of(&work.commit)?, Vec::new()),
        };
        conflicts.extend(work.unresolved.iter().cloned());
        Ok(Self { work_commit: work.commit.clone(), path, base, tree, conflicts })
    }
}

fn checkout_name(entry: &TaskState, work: &Work) -> String {
    format!("{}-{}", dirs::escape(&entry.task.id), short(&work.commit))
}

fn create_checkout(repo: &Repo, state: &State, entry: &TaskState, work: &Work) -> Result<ManualCheckout> {
    let is_conflicted = entry.phase != Phase::Landed && entry.output.merging.needs_resolving();
    let onto = is_conflicted.then_some(&state.queues[entry.repo].tip);
    let path = Pool::open(repo)?.checkout_path(&checkout_name(entry, work));
    let checkout = ManualCheckout::new(repo, work, path, onto)?;
    let worktree = repo.add_worktree(&checkout.path, &checkout.base, |git| git)?;
    worktree.git(&["read-tree", "--reset", "-u", checkout.tree.as_str()]).run()?;
    Ok(checkout)
}

impl Run {
    /// Saves the task's checkout as new work, if the user has edited it.
    pub(super) fn work_by_hand(&self, entry: &TaskState) -> Result<Option<Work>> {
        let Some(checkout) = self.current_checkout(entry)? else { return Ok(None) };
        let repo = Repo::discover(&checkout.path)?;
        let tree = tree_of_folder(&repo)?;
        if tree == checkout.tree {
            return Ok(None);
        }
        let commit = repo.commit_internal(&tree, &[&checkout.base], "Work done by hand")?;
        let commit = self.context(&self.state()?)?.at(&entry.task.repo)?.without_secrets(&entry.task, &commit)?;
        let reference = work_ref(&self.id, &entry.task.id, format!("by-hand-{}", short(&commit)));
        repo.ensure_ref(&reference, &commit)?;
        Ok(Some(Work {
            author: Author::User,
            unresolved: checkout.conflicts,
            ..Work::new(reference, commit, checkout.base)
        }))
    }

    /// Returns the task's checkout, if that still exists and is of the task's latest work.
    fn current_checkout(&self, entry: &TaskState) -> Result<Option<ManualCheckout>> {
        let Some(work) = &entry.output.work else { return Ok(None) };
        let record_path = self.checkout_record_path(entry);
        let recorded = match dirs::read_json::<ManualCheckout>(&record_path)? {
            SideFile::Intact(checkout) if checkout.work_commit == work.commit => Some(checkout),
            SideFile::Damaged => None,
            SideFile::Intact(_) | SideFile::Missing => return Ok(None),
        };
        let repo = self.repo(&self.state()?, entry.repo)?;
        let Some(path) = Pool::open(&repo)?.find_checkout(&checkout_name(entry, work))? else {
            return Ok(recorded.filter(|checkout| checkout.path.join(".git").exists()));
        };
        if let Some(checkout) = recorded {
            return Ok(Some(ManualCheckout { path, ..checkout }));
        }
        // A damaged record is rebuilt from the commit at which the worktree began, so that the user's edits stay.
        let worktree = Repo::discover(&path)?;
        let base = worktree.head_history()?.pop().unwrap_or(worktree.start(None)?.commit);
        let checkout = ManualCheckout::new(&repo, work, path, Some(&base).filter(|base| **base != work.base))?;
        dirs::save_json(&record_path, &checkout)?;
        Ok(Some(checkout))
    }

    fn checkout_record_path(&self, entry: &TaskState) -> PathBuf {
        task_folder(&dirs::run(self.common_dir(), &self.id), &entry.task.id).join("checkout.json")
    }
}
