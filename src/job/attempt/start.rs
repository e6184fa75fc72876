//! Works out what an attempt finds in its worktree: a base, and any earlier work merged on top of it.

use super::{Attempt, AttemptProgress};
use crate::dirs::{self, SideFile};
use crate::git::{Edit, Merge};
use crate::job::Result;
use crate::model::plan::Scope;
use crate::model::{AttemptRequest, CommitId, Role, Work};
use crate::text::list;

pub struct Start {
    pub commit: CommitId,
    /// The earlier work, merged onto `commit`.
    pub carried: Option<Merge>,
}

impl Attempt<'_> {
    /// Returns the work to go on from: what the engine knows of, unless a later assignment was slow to be saved.
    pub(super) fn earlier_work(&self) -> Result<Option<Work>> {
        if self.request.assignment.role != Role::Review
            && let Some(work) = self.reclaim_unsaved_work()?
        {
            return Ok(Some(work));
        }
        Ok(self.request.work.clone())
    }

    /// Saves and returns the work of the last assignment that ran on this machine, if saving it failed at the time.
    fn reclaim_unsaved_work(&self) -> Result<Option<Work>> {
        for number in (1..self.request.assignment.number).rev() {
            if self.request_has_work_of(number) {
                break;
            }
            let progress = match dirs::read_json::<AttemptProgress>(&self.numbered_file(number, "json"))? {
                SideFile::Intact(progress) => progress,
                // In a cluster, this assignment may have been another worker's.
                SideFile::Missing => continue,
                SideFile::Damaged => {
                    let holder = self.context.pool.holder_of(&self.reference(number))?;
                    dirs::set_aside(&self.numbered_file(number, "json"))?;
                    let Some(worktree) = holder else { break };
                    AttemptProgress { worktree, unsaved: true, ..Default::default() }
                }
            };
            if !progress.unsaved {
                break;
            }
            self.context.pool.reclaim(&progress.worktree, &self.reference(number))?;
            self.context.mask_saved_work(&self.request.task, &self.reference(number))?;
            if let Some(work) = self.saved_work(number, &progress)? {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    fn request_has_work_of(&self, number: u32) -> bool {
        let Some(work) = &self.request.work else { return false };
        let Some(suffix) = work.reference.strip_prefix(&self.reference(number)) else { return false };
        suffix.is_empty() || suffix.starts_with('-')
    }

    /// Returns `None` if the prerequisites of a head start conflict with each other.
    pub(super) fn starting_point(&mut self, earlier: Option<&Work>) -> Result<Option<Start>> {
        let repo = self.context.repo;
        let AttemptRequest { task, assignment, .. } = self.request;
        // A task's command starts clean, unless the earlier work is the user's.
        let earlier = earlier.filter(|work| (task.uses_agent() || work.is_by_hand()) && !task.is_read_only());
        if let Some(work) = earlier
            && assignment.role == Role::Review
        {
            return Ok(Some(Start { commit: work.change(repo)?, carried: None }));
        }
        let Some(commit) = self.base()? else { return Ok(None) };
        let Some(work) = earlier else { return Ok(Some(Start { commit, carried: None })) };
        let mut merge = repo.apply_change(&work.base, &work.change(repo)?, &commit)?;
        self.progress.regenerate = work.regenerate.clone();
        self.resolve_generated_files(&mut merge, &commit)?;
        // Recalled work's side of a conflict holds the code that it was built on, which has been withdrawn.
        if self.request.briefing.recalled && !merge.conflicts.is_empty() {
            self.progress.left_out = std::mem::take(&mut merge.conflicts);
            merge.tree = self.restore(&merge.tree, &self.progress.left_out, &commit)?;
            let paths = list(&self.progress.left_out);
            self.warn(format!("its early edits to {paths} no longer fitted, and stay in {}", work.reference));
        }
        Ok(Some(Start { commit, carried: Some(merge) }))
    }

    /// Returns the tip plus the work of any prerequisites that have yet to land, or `None` if those conflict.
    fn base(&self) -> Result<Option<CommitId>> {
        let repo = self.context.repo;
        let AttemptRequest { assignment, ahead, .. } = self.request;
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

    /// Takes the base's side of conflicts in files that a command can regenerate, and notes those commands.
    fn resolve_generated_files(&mut self, merge: &mut Merge, base: &str) -> Result<()> {
        for (pattern, command) in &self.context.settings.regenerate {
            let Ok(matcher) = Scope::new(&[pattern]).and_then(|scope| scope.matcher()) else { continue };
            let generated: Vec<String> = merge.conflicts.extract_if(.., |path| matcher.is_match(path)).collect();
            if !generated.is_empty() {
                merge.tree = self.restore(&merge.tree, &generated, base)?;
                self.progress.regenerate.retain(|pending| pending != command);
                self.progress.regenerate.push(command.clone());
            }
        }
        Ok(())
    }

    fn restore(&self, tree: &str, paths: &[String], from: &str) -> Result<String> {
        Ok(self.context.repo.edit_tree(tree, paths.iter().map(|path| Edit::Restore { path, from }))?)
    }
}
