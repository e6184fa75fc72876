//! What an attempt finds in its worktree: a base, and any earlier work merged on top of it.

use super::{Attempt, Progress};
use crate::dirs;
use crate::git::{Edit, Merge};
use crate::job::Result;
use crate::model::plan::Scope;
use crate::model::{AttemptRequest, CommitId, Role, Work};
use crate::text::list;

pub struct Start {
    pub commit: CommitId,
    pub carried: Option<Merge>,
}

impl Attempt<'_> {
    /// The work that the engine knows of, unless later work could not be saved in time for it to know.
    pub(super) fn earlier_work(&self) -> Result<Option<Work>> {
        if self.request.assignment.role != Role::Review {
            // In a cluster, the later assignments may have been another worker's.
            let is_known = |number: &u32| {
                let rest =
                    self.request.work.as_ref().and_then(|work| work.reference.strip_prefix(&self.reference(*number)));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            };
            for number in (1..self.request.assignment.number).rev().take_while(|number| !is_known(number)) {
                let Some(progress) = dirs::load_json::<Progress>(&self.numbered_file(number, "json"))? else {
                    continue;
                };
                if progress.unsaved {
                    self.jobs.pool.reclaim(&progress.worktree, &self.reference(number))?;
                    return Ok(self.saved_work(number, &progress)?.or(self.request.work.clone()));
                }
                break;
            }
        }
        Ok(self.request.work.clone())
    }

    /// Nothing, if the prerequisites of a head start do not fit together. A command starts clean.
    pub(super) fn starting_point(&mut self, earlier: Option<&Work>) -> Result<Option<Start>> {
        let (repo, AttemptRequest { task, assignment, .. }) = (self.jobs.repo, self.request);
        let earlier = earlier.filter(|work| (task.uses_agent() || work.is_by_hand()) && !task.is_read_only());
        if let Some(work) = earlier.filter(|_| assignment.role == Role::Review) {
            return Ok(Some(Start { commit: work.change(repo)?, carried: None }));
        }
        let Some(commit) = self.base()? else { return Ok(None) };
        let Some(work) = earlier else { return Ok(Some(Start { commit, carried: None })) };
        let mut merge = repo.apply_change(&work.base, &work.change(repo)?, &commit)?;
        self.progress.regenerate = work.regenerate.clone();
        self.set_aside_generated(&mut merge, &commit)?;
        // Its side of a conflict holds the code that it was built on, which has been withdrawn.
        if self.request.briefing.recalled && !merge.conflicts.is_empty() {
            self.progress.left_out = std::mem::take(&mut merge.conflicts);
            merge.tree = self.restore(&merge.tree, &self.progress.left_out, &commit)?;
            let paths = list(&self.progress.left_out);
            self.warn(format!("its early edits to {paths} no longer fitted, and stay in {}", work.reference));
        }
        Ok(Some(Start { commit, carried: Some(merge) }))
    }

    /// The tip, with the work of any prerequisites that have yet to land.
    fn base(&self) -> Result<Option<CommitId>> {
        let (repo, AttemptRequest { assignment, ahead, .. }) = (self.jobs.repo, self.request);
        if ahead.is_empty() {
            return Ok(Some(assignment.base.clone()));
        }
        let mut tree = assignment.base.clone();
        for work in ahead {
            let merge = repo.apply_change(&work.base, &work.change(repo)?, &tree)?;
            if !merge.conflicts.is_empty() {
                return Ok(None);
            }
            tree = merge.tree;
        }
        let message = format!("The work of {}, which has yet to land", list(&assignment.ahead));
        Ok(Some(repo.commit_internal(&tree, &[&assignment.base], &message)?))
    }

    /// Takes the base's side of conflicts in files that a command can write anew, and notes those commands.
    fn set_aside_generated(&mut self, merge: &mut Merge, base: &str) -> Result<()> {
        for (pattern, command) in &self.jobs.settings.regenerate {
            let Ok(matcher) = Scope::new(&[pattern]).and_then(|scope| scope.matcher()) else { continue };
            let generated: Vec<String> = merge.conflicts.extract_if(.., |path| matcher.is_match(path)).collect();
            if !generated.is_empty() {
                merge.tree = self.restore(&merge.tree, &generated, base)?;
                self.progress.regenerate.retain(|owed| owed != command);
                self.progress.regenerate.push(command.clone());
            }
        }
        Ok(())
    }

    fn restore(&self, tree: &str, paths: &[String], from: &str) -> Result<String> {
        Ok(self.jobs.repo.edit_tree(tree, paths.iter().map(|path| Edit::Restore { path, from }))?)
    }
}
