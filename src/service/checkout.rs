//! Hands a task's work to the user, and takes back what they made of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Caller, Result, Run, Service, task_in};
use crate::dirs;
use crate::engine::{Command, Phase, TaskState};
use crate::git::{Repo, TreeId};
use crate::job::{task_folder, work_ref};
use crate::model::{Author, CommitId, Problem, ProblemKind, Work};
use crate::protocol::{OfTask, TaskCheckout};
use crate::text::short;
use crate::worktree::{Pool, tree_of_folder};

#[derive(Serialize, Deserialize)]
struct ManualCheckout {
    /// The work that was handed out.
    of: CommitId,
    path: PathBuf,
    base: CommitId,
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
        let (repo, tip) = (&run.repo(&state, entry.repo)?, &state.queues[entry.repo].tip);
        let work =
            entry.output.work.as_ref().ok_or_else(|| {
                Problem::new(ProblemKind::NotFound, format!("task `{}` has no saved work", params.task))
            })?;
        let handout = match run.handout(entry)? {
            Some(handout) => handout,
            None => {
                let (base, tree, conflicts) = if entry.phase != Phase::Landed && entry.output.merging.needs_resolving()
                {
                    let merge = repo.apply_change(&work.base, &work.change(repo)?, tip)?;
                    (tip.clone(), merge.tree, [merge.conflicts, work.unresolved.clone()].concat())
                } else {
                    (work.base.clone(), repo.tree_of(&work.commit)?, work.unresolved.clone())
                };
                let path = Pool::open(repo)?.folder().join("checkouts").join(format!(
                    "{}-{}",
                    dirs::escape(&params.task),
                    short(&work.commit)
                ));
                repo.add_worktree(&path, &base, |git| git)?.git(&["read-tree", "--reset", "-u", &tree]).run()?;
                let handout = ManualCheckout { of: work.commit.clone(), path, base, tree, conflicts };
                dirs::save_json(&run.handout_file(entry), &handout)?;
                handout
            }
        };
        Ok(TaskCheckout { task: params.task, path: handout.path.display().to_string(), conflicts: handout.conflicts })
    }
}

impl Run {
    /// What the user has made of the task's checkout, if they have changed it.
    pub(super) fn work_by_hand(&self, entry: &TaskState) -> Result<Option<Work>> {
        let Some(handout) = self.handout(entry)? else { return Ok(None) };
        let repo = Repo::discover(&handout.path)?;
        let tree = tree_of_folder(&repo)?;
        if tree == handout.tree {
            return Ok(None);
        }
        let commit = repo.commit_internal(&tree, &[&handout.base], "Work done by hand")?;
        let reference = work_ref(&self.id, &entry.task.id, format!("by-hand-{}", short(&commit)));
        repo.ensure_ref(&reference, &commit)?;
        Ok(Some(Work {
            author: Author::User,
            unresolved: handout.conflicts,
            ..Work::new(reference, commit, handout.base)
        }))
    }

    /// The checkout of the task's present work, if there is one.
    fn handout(&self, entry: &TaskState) -> Result<Option<ManualCheckout>> {
        let is_current =
            |handout: &ManualCheckout| entry.output.work.as_ref().is_some_and(|work| work.commit == handout.of);
        Ok(dirs::load_json(&self.handout_file(entry))?
            .filter(|handout| is_current(handout) && handout.path.join(".git").exists()))
    }

    fn handout_file(&self, entry: &TaskState) -> PathBuf {
        task_folder(&dirs::run(self.common_dir(), &self.id), &entry.task.id).join("checkout.json")
    }
}
