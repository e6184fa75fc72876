//! Resumes a run, and retries its tasks with whatever the user has changed since.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Caller, Hosting, Result, Run, RunHandle, Service, retry_while_locked, task_in};
use crate::config;
use crate::engine::{Command, Phase, Retry, State};
use crate::model::Settings;
use crate::model::plan::{Task, TaskId, TaskKind};
use crate::protocol::{ResumeRun, Resumed, RetryTask, Status};
use crate::runner::client::{self, Submission};
use crate::runner::{Opened, StartRequest};
use crate::text::list;

impl Service {
    pub fn resume(&self, params: ResumeRun, _: &Caller) -> Result<Resumed> {
        let RunHandle { run, opened, .. } = self.begin_resume(params, Hosting::Detached)?;
        Ok(Resumed { run, tasks: opened.open_tasks })
    }

    /// A run that still has a runner keeps it.
    pub fn begin_resume(&self, params: ResumeRun, hosting: Hosting) -> Result<RunHandle> {
        let run = self.run_to_change(params.run.as_deref())?;
        let commands: Vec<Submission> =
            run.commands_before_resuming(&params)?.into_iter().map(Submission::from).collect();
        let request = StartRequest::Resume { run: run.id.clone(), first: commands.clone(), then: None };
        let for_live_runner = [vec![Submission::from(Command::Continue)], commands].concat();
        retry_while_locked(&run.id, || {
            let after = run.store.last_seq(&run.id)?;
            let Some(reply) = client::send(run.common_dir(), &run.id, &for_live_runner)? else {
                return run.project.start_runner(&request, hosting);
            };
            let state = run.state()?;
            match reply {
                Ok(()) => {
                    let opened = Opened { after, open_tasks: state.count_open() };
                    Ok(Some(RunHandle { run: run.id.clone(), opened, runner: None }))
                }
                // A runner that is stopping cannot go on, so a new one takes over once it has left.
                Err(_) if state.is_stopping() || state.is_over() => Ok(None),
                Err(problem) => Err(problem),
            }
        })
    }

    pub fn retry(&self, params: RetryTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.recover(Command::Stop)?;
        let state = run.state()?;
        let retry = run.retry_command(&state, &state.settings, &run.edited_tasks(&state)?, &params)?;
        run.update_sandbox(&state)?;
        run.send(retry)
    }
}

impl Run {
    /// Gives the run the `[sandbox]` settings that the files now have, so that a new grant needs no reload.
    pub(super) fn update_sandbox(&self, state: &State) -> Result<()> {
        let mut settings = Settings::clone(&state.settings);
        if let Some(warning) = self.read_sandbox_into(&mut settings) {
            self.send(warning)?;
        }
        if settings.sandbox != state.settings.sandbox {
            self.send(Command::Reconfigure(Arc::new(settings)))?;
        }
        Ok(())
    }

    /// Returns a warning if the files cannot be read. That stops nothing, since the run has settings of its own.
    fn read_sandbox_into(&self, settings: &mut Settings) -> Option<Command> {
        match config::sandbox_settings(self.project.repo.root()) {
            Ok(sandbox) => {
                settings.sandbox = sandbox;
                None
            }
            Err(problem) => Some(Command::Warn(format!("the run keeps its earlier [sandbox] settings: {problem}"))),
        }
    }

    fn commands_before_resuming(&self, params: &ResumeRun) -> Result<Vec<Command>> {
        let state = self.state()?;
        let mut settings = self.settings_for_resuming(&state, params)?;
        let warning = self.read_sandbox_into(&mut settings);
        let mut commands = vec![Command::Reconfigure(Arc::new(settings.clone()))];
        commands.extend(warning);

        let mut edited = match self.edited_tasks(&state) {
            Ok(edited) => edited,
            Err(problem) if params.retry_failed => return Err(problem),
            // The run has its own copy of the plan, so one that cannot be read stops only a retry.
            Err(problem) => {
                commands.push(Command::Warn(format!("the plan can no longer be read: {problem}")));
                HashMap::new()
            }
        };
        if params.retry_failed {
            for task in state.retryable_failures().map(|at| state.id(at)) {
                let retry = RetryTask { task, ..RetryTask::default() };
                commands.push(self.retry_command(&state, &settings, &edited, &retry)?);
                edited.remove(&retry.task);
            }
        }
        for entry in &state.tasks {
            if matches!(entry.phase, Phase::Ready | Phase::Waiting { .. } | Phase::Asking { .. })
                && let Some(work) = self.work_by_hand(entry)?
            {
                commands.push(Command::Retry(entry.task.id.clone(), Retry { work: Some(work), ..Retry::default() }));
            }
        }
        if !edited.is_empty() {
            let ids = list(state.tasks.iter().map(|entry| &entry.task.id).filter(|id| edited.contains_key(*id)));
            let hint = "they run as they were pinned; `laneway retry TASK` takes the new text";
            commands.push(Command::Warn(format!("these tasks were edited since the run began: {ids}; {hint}")));
        }
        Ok(commands)
    }

    fn settings_for_resuming(&self, state: &State, params: &ResumeRun) -> Result<Settings> {
        let project = &self.project;
        let mut settings = if params.reload {
            config::reload(project.repo.root(), &project.plugins, &state.spec.options, &state.spec.written)?
        } else {
            Settings::clone(&state.settings)
        };
        settings.jobs = params.jobs.unwrap_or(settings.jobs);
        settings.max_rounds = params.max_rounds.or(settings.max_rounds);
        settings.budget = settings.budget.with(params.budget, params.task_budget);
        settings.validate(&project.plugins)?;
        let open = state.tasks.iter().filter(|entry| !entry.phase.is_final() && entry.task.kind == TaskKind::Work);
        project.supported_agents_for(&settings, open.map(|entry| &*entry.task))?;
        Ok(settings)
    }

    fn retry_command(
        &self,
        state: &State,
        settings: &Settings,
        edited: &HashMap<TaskId, Task>,
        params: &RetryTask,
    ) -> Result<Command> {
        let entry = task_in(state, &params.task)?;
        let mut task = edited.get(&params.task).unwrap_or(&entry.task).clone();
        task.agent = params.agent.clone().or(task.agent);
        self.project.supported_agents_for(settings, [&task])?;
        let note = match &params.note {
            Some(note) => Some(self.redact(note)?),
            None => None,
        };
        let retry = Retry {
            note,
            work: self.work_by_hand(entry)?,
            reworded: if task == *entry.task { None } else { Some(Arc::new(task)) },
        };
        Ok(Command::Retry(params.task.clone(), retry))
    }

    /// Returns the unlanded tasks whose source now words them differently, in their new words.
    fn edited_tasks(&self, state: &State) -> Result<HashMap<TaskId, Task>> {
        let unlanded = || state.tasks.iter().filter(|entry| entry.phase != Phase::Landed).map(|entry| &entry.task);
        let mut sources: Vec<_> = unlanded().filter_map(|task| Some(task.origin.as_ref()?.source.clone())).collect();
        sources.sort();
        sources.dedup();
        sources.retain(|source| self.project.repo.root().join(&source.path).exists());
        let present = self.project.sources().read_each(&sources)?;

        let mut edited = HashMap::new();
        for task in unlanded() {
            let Some(origin) = &task.origin else { continue };
            let Some(as_written) = present.get(&(origin.source.clone(), origin.id.clone())) else { continue };
            let reworded = task.reworded(as_written);
            if reworded != **task {
                edited.insert(task.id.clone(), reworded);
            }
        }
        Ok(edited)
    }
}
