//! The morning after: brings a moved base in, takes bad work out, and splits runs.

use std::sync::Arc;

use super::start::run_id;
use super::{Caller, Hosting, Result, Run, Service, retry_while_locked, task_in};
use crate::engine::{Command, HOME, ImportedChange, Phase, State};
use crate::git::{Edit, Repo, short_name};
use crate::job::work_ref;
use crate::model::plan::{Changes, Instruction, Marking, Task, TaskKind};
use crate::model::{RunSpec, Work};
use crate::protocol::*;
use crate::runner::{StartRequest, client};
use crate::text::list;

impl Service {
    pub fn sync(&self, params: OfRun, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let (state, mut grafts) = (run.state()?, Vec::new());
        if state.queues.iter().all(|queue| queue.base_branch.is_none()) {
            return Err(run.refusal("did not start from a branch", "there is nothing for it to follow"));
        }
        for (at, queue) in state.queues.iter().enumerate().filter(|(at, queue)| *at == HOME || queue.is_used) {
            let (repo, Some(branch)) = (run.repo(&state, at)?, &queue.base_branch) else { continue };
            let head = repo.start(Some(branch))?.commit;
            if !repo.contains(&queue.tip, &head)? {
                let is_overtaken = |task: &Task| {
                    task.repo == queue.repo
                        && matches!(&task.kind, TaskKind::Merge(older) if repo.contains(&head, older).unwrap_or(false))
                };
                for (_, held) in
                    state.tasks.iter().enumerate().filter(|(at, held)| {
                        !held.phase.is_met() && !state.is_past_recall(*at) && is_overtaken(&held.task)
                    })
                {
                    run.order(Command::Skip(held.task.id.clone()))?;
                }
                let id = state.fresh_id(&queue.repo.as_ref().map_or("sync".into(), |name| format!("sync-{name}")));
                grafts.push(merging(&repo, &run.id, &id, queue.repo.clone(), short_name(branch), &queue.tip, head)?);
            }
        }
        run.see_through(&grafts, Command::ImportedChange(grafts.clone()), caller)
    }

    pub fn revert(&self, params: RevertTask, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let state = run.state()?;
        let held = task_in(&state, &params.task)?;
        let Some(at) =
            state.position(&params.task).filter(|_| held.phase == Phase::Landed && held.task.kind == TaskKind::Work)
        else {
            let cause = format!("`{}` is not a task of the plan that has landed", params.task);
            return Err(Problem::new(ProblemKind::Refused, cause).hint("`laneway skip` drops a task that has not"));
        };
        let landed = state.landed_among(&state.undone_with(vec![at]));
        let grafts: Vec<ImportedChange> = state
            .repos()
            .rev()
            .filter_map(|repo| run.undoing(&state, repo, &landed).transpose())
            .collect::<Result<_>>()?;
        let why = params.reason.map(|reason| run.redact(&reason)).transpose()?.map(|reason| format!(": {reason}"));
        let note = format!(
            "An earlier version of `{}` landed, and was taken out with its dependents{}",
            params.task,
            why.unwrap_or(".".into())
        );
        let was_marked = |at: &&usize| {
            state.tasks[**at]
                .task
                .origin
                .as_ref()
                .is_some_and(|origin| origin.marking == Marking::Checkout && origin.mark.is_some())
        };
        let marked: Vec<usize> = state.landed[..state.integrated]
            .iter()
            .filter(|at| landed.contains(at))
            .filter(was_marked)
            .copied()
            .collect();
        if !marked.is_empty() {
            let tasks = list(state.ids(&marked));
            run.order(Command::Warn(format!(
                "your own copy of the plan still has {tasks} as done; `laneway resume` does them again all the same"
            )))?;
        }
        run.see_through(&grafts, Command::Revert { tasks: state.ids(&landed), grafts: grafts.clone(), note }, caller)
    }

    /// The new run is made first, so that a crash in between leaves the tasks in both runs rather than in neither.
    pub fn split(&self, params: SplitRun, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.recover(Command::Stop)?;
        let (mut journal, mut state) = run.claim_at_rest()?;
        params.tasks.iter().try_for_each(|id| task_in(&state, id).map(drop))?;
        let is_chosen = |&at: &usize| params.tasks.is_empty() || params.tasks.contains(&state.tasks[at].task.id);
        let moved = state.unfinished_around((0..state.tasks.len()).filter(is_chosen).collect());
        if moved.is_empty() || moved.iter().any(|&at| state.is_past_recall(at)) {
            return Err(run.refusal("has no such unfinished tasks", "`laneway status` lists its tasks"));
        }
        let seed = |&at: &usize| {
            let held = &state.tasks[at];
            Some(Command::Seed {
                task: held.task.id.clone(),
                work: held.history.work.clone()?,
                recalled_by: state.unsound_footing(at),
            })
        };
        let first = moved.iter().filter_map(seed).chain([Command::Pause]).collect();
        let moved: Vec<_> = moved.into_iter().map(|at| state.tasks[at].clone()).collect();
        let mut spec = RunSpec {
            id: run_id(),
            base: state.home().tip.clone(),
            tasks: moved.iter().map(|held| held.task.clone()).collect(),
            settings: state.settings.clone(),
            includes: vec![run.id.clone()],
            ..state.spec.clone()
        };
        spec.done.extend(state.ids(&state.landed));
        (spec.options.until, spec.options.integrate) = (None, false);
        spec.repos
            .iter_mut()
            .for_each(|(name, site)| site.base = state.queues[state.repo_named(&Some(name.clone()))].tip.clone());
        let new = self.launch(spec, first, caller)?;
        journal.obey(
            &mut state,
            Command::HandOver { tasks: moved.iter().map(|held| held.task.id.clone()).collect(), to: new.run.clone() },
        )?;
        Ok(new)
    }

    /// Starts a run, and waits for it.
    pub(super) fn launch(&self, spec: RunSpec, first: Vec<Command>, caller: &Caller) -> Result<Status> {
        let (project, opening) = (self.project()?, StartRequest::Start { spec: Box::new(spec), first });
        let session = retry_while_locked(opening.run(), || project.host(&opening, Hosting::Detached))?;
        self.wait(WaitForRun { run: Some(session.run), ..WaitForRun::default() }, caller)
    }
}

impl Run {
    /// Gives the command to the runner or, with none, hosts one for just these tasks. Then waits for them.
    fn see_through(&self, grafts: &[ImportedChange], command: Command, caller: &Caller) -> Result<Status> {
        let ids: Vec<String> = grafts.iter().map(|graft| graft.task.id.clone()).collect();
        if ids.is_empty() {
            return self.status();
        }
        let (after, then) = (self.store.last_seq(&self.id)?, Some(Box::new(Command::Focus(ids.clone()))));
        let opening = StartRequest::Resume { run: self.id.clone(), first: vec![command.clone()], then };
        let is_own_runner = retry_while_locked(&self.id, || {
            match client::send(self.common_dir(), &self.id, std::slice::from_ref(&command))? {
                Some(answer) => answer.map(|()| Some(false)),
                None => Ok(self.project.host(&opening, Hosting::Detached)?.map(|_| true)),
            }
        })?;
        let is_ours = |event: &Event| !is_own_runner && event.task.as_ref().is_some_and(|task| ids.contains(task));
        let are_settled = |state: &State| ids.iter().filter_map(|id| state.task(id)).all(|held| held.phase.is_final());
        self.wait_for(after, is_ours, are_settled, &caller.cancel, None)?;
        let status = self.status()?;
        let Some(task) = status.tasks.iter().find(|task| ids.contains(&task.id) && task.state != TaskState::Landed)
        else {
            return Ok(status);
        };
        let reason = task.reason.as_ref().or(status.reason.as_ref()).map_or("it is still under way", String::as_str);
        Err(Problem::new(ProblemKind::NotAccepted, format!("`{}` has not landed: {reason}", task.id))
            .hint(format!("see `laneway logs {0}`; then retry or skip `{0}`, and resume", task.id)))
    }

    /// The undoing of what these tasks landed in one repository, if they landed anything there.
    fn undoing(&self, state: &State, at: usize, landed: &[usize]) -> Result<Option<ImportedChange>> {
        let (repo, queue) = (self.repo(state, at)?, &state.queues[at]);
        let commit_of = |task: usize| state.tasks[task].commit_in(at);
        let (mut tree, mut conflicts) = (queue.tip.clone(), Vec::new());
        if landed.iter().all(|&task| commit_of(task).is_none()) {
            return Ok(None);
        }
        for commit in landed.iter().rev().filter_map(|&task| commit_of(task)) {
            let merge = repo.apply_change(commit, &repo.first_parent(commit)?, &tree)?;
            tree = merge.tree;
            conflicts.extend(merge.conflicts);
        }
        conflicts.sort();
        conflicts.dedup();
        // Marks on neighbouring lines conflict. Such a file is taken as it was, and given the marks that stay.
        let marks = |task: usize, path: &String| {
            let origin = state.tasks[task].task.origin.as_ref();
            origin
                .filter(|origin| at == HOME && origin.marking == Marking::Commit && origin.mark.as_ref() == Some(path))
        };
        for path in
            conflicts.extract_if(.., |path| landed.iter().any(|&task| marks(task, path).is_some())).collect::<Vec<_>>()
        {
            let since = || state.landed.iter().copied().skip_while(|task| !landed.contains(task));
            let Some(first) = since().find_map(commit_of) else { continue };
            tree = repo.edit_tree(&tree, [Edit::Restore { path: &path, from: &repo.first_parent(first)? }])?;
            for origin in since().filter(|task| !landed.contains(task)).filter_map(|task| marks(task, &path)) {
                tree = self.project.sources().mark_in_tree(&tree, origin)?;
            }
        }
        let (names, stem) =
            (list(state.ids(landed)), queue.repo.as_ref().map_or("revert".into(), |name| format!("revert-{name}")));
        let clash = (!conflicts.is_empty())
            .then(|| format!(" Later work has changed these files, so finish it there: {}.", conflicts.join(", ")));
        let prompt = format!(
            "Take out all that the tasks {names} did, and keep all other work. The undoing has been applied.{}",
            clash.unwrap_or_default()
        );
        let task = Task {
            title: format!("Revert {names}"),
            kind: TaskKind::Revert,
            ..Task::new(&state.fresh_id(&stem), Instruction::Prompt(prompt))
        };
        let commit = repo.commit_internal(&tree, &[&queue.tip], &task.title)?;
        let mut graft = graft(&repo, &self.id, Task { repo: queue.repo.clone(), ..task }, queue.tip.clone(), commit)?;
        graft.paths.extend(conflicts.clone());
        graft.work.unresolved = conflicts;
        Ok(Some(graft))
    }
}

/// A task that brings the commit `head`, which `name` stands for, onto the branch at `tip`.
pub(super) fn merging(
    repo: &Repo,
    run: &str,
    id: &str,
    place: Option<String>,
    name: &str,
    tip: &str,
    head: CommitId,
) -> Result<ImportedChange> {
    let prompt = format!(
        "Bring the changes of `{name}` into this branch, so that the work of both sides is kept and the checks pass."
    );
    let task = Task {
        title: format!("Merge {name}"),
        repo: place,
        kind: TaskKind::Merge(head.clone()),
        ..Task::new(id, Instruction::Prompt(prompt))
    };
    graft(repo, run, task, repo.merge_base(tip, &head)?, head)
}

fn graft(repo: &Repo, run: &str, task: Task, base: CommitId, commit: CommitId) -> Result<ImportedChange> {
    let reference = work_ref(run, &task.id, crate::text::short(&commit));
    repo.ensure_ref(&reference, &commit)?;
    let paths = repo.changes(&base, &commit)?.into_iter().map(|(path, _)| path).collect();
    Ok(ImportedChange {
        task: Arc::new(Task { changes: Changes::Allowed, ..task }),
        work: Work::new(reference, commit, base),
        paths,
    })
}
