//! Moves a run's unfinished tasks, with their saved work, to a new run.

use super::start::new_run_id;
use super::{Caller, Hosting, Result, Service, retry_while_locked, task_in};
use crate::engine::{Command, State};
use crate::model::RunSpec;
use crate::protocol::{SplitRun, Status, WaitForRun};
use crate::runner::StartRequest;

impl Service {
    pub fn split(&self, params: SplitRun, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let (journal, state) = run.claim_at_rest()?;
        for id in &params.tasks {
            task_in(&state, id)?;
        }
        let is_chosen = |&at: &usize| params.tasks.is_empty() || params.tasks.contains(&state.tasks[at].task.id);
        let moved = Vec::from_iter(state.unfinished_around((0..state.tasks.len()).filter(is_chosen).collect()));
        if moved.is_empty() || moved.iter().any(|&at| state.is_landed_or_landing(at)) {
            return Err(run.refusal("has no such unfinished tasks", "`laneway status` lists its tasks"));
        }

        let mut commands = Vec::new();
        for &at in &moved {
            if let Some(work) = state.tasks[at].output.work.clone() {
                commands.push(Command::Inherit {
                    task: state.id(at),
                    work,
                    recalled_by: state.unlanded_foundation(at),
                });
            }
        }
        let spec = spec_of_split(&state, &moved);
        let new_run = spec.id.clone();
        journal.split(state, spec, commands)?;

        // The new run has yet to have a runner, which makes its branches.
        let new_run = self.run(Some(&new_run))?;
        new_run.recover(Command::Pause)?;
        new_run.status()
    }

    pub(super) fn start_and_wait(&self, spec: RunSpec, first: Vec<Command>, caller: &Caller) -> Result<Status> {
        let project = self.project()?;
        let request = StartRequest::Start { spec: Box::new(spec), first };
        let handle = retry_while_locked(request.run(), || project.start_runner(&request, Hosting::Detached))?;
        self.wait(WaitForRun { run: Some(handle.run), ..WaitForRun::default() }, caller)
    }
}

/// The new run starts from the old run's tips, and so includes its landed work.
fn spec_of_split(old: &State, moved: &[usize]) -> RunSpec {
    let mut spec = RunSpec {
        id: new_run_id(),
        base: old.home().tip.clone(),
        tasks: moved.iter().map(|&at| old.tasks[at].task.clone()).collect(),
        settings: old.settings.clone(),
        includes: std::iter::once(&old.spec.id).chain(&old.spec.includes).cloned().collect(),
        ..old.spec.clone()
    };
    spec.done.extend(old.ids(&old.landed));
    spec.options.until = None;
    spec.options.integrate = false;
    for (name, repo) in &mut spec.repos {
        repo.base = old.queues[old.repo_named(&Some(name.clone()))].tip.clone();
    }
    spec
}
