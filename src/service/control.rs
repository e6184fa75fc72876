//! Changes a run, whether or not it has a runner.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Caller, Hosting, Result, Run, Service, Session, retry_while_locked, task_in};
use crate::config::{self};
use crate::engine::{self, Command, Phase, Refusal, Retry, State};
use crate::model::plan::{self, Instruction, Plan, Task, TaskId};
use crate::model::{Diagnostic, Problem, ProblemKind, Settings};
use crate::process::Cancel;
use crate::protocol::{
    AcceptTask, AddTasks, ConfigureRun, OfRun, OfSuggestion, OfTask, ResumeRun, Resumed, RetryTask, Status, TellTask,
};
use crate::runner::{Journal, Liveness, Opened, StartRequest, client};
use crate::text::list;

impl Service {
    pub fn pause(&self, params: OfRun, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.wind_down(Command::Pause)?;
        run.status()
    }

    pub fn stop(&self, params: OfRun, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.wind_down(Command::Stop)?;
        run.wait_for_exit(&caller.cancel, None)?;
        run.status()
    }

    pub fn resume(&self, params: ResumeRun, _: &Caller) -> Result<Resumed> {
        let Session { run, opened, .. } = self.go_on(params, Hosting::Detached)?;
        Ok(Resumed { run, tasks: opened.open_tasks })
    }

    /// A run that still has a runner keeps it.
    pub fn go_on(&self, params: ResumeRun, hosting: Hosting) -> Result<Session> {
        let run = self.run_to_change(params.run.as_deref())?;
        let first = run.before_resuming(&params)?;
        let opening = StartRequest::Resume { run: run.id.clone(), first: first.clone(), then: None };
        let for_live_runner = [vec![Command::Continue], first].concat();
        retry_while_locked(&run.id, || {
            let after = run.store.last_seq(&run.id)?;
            match client::send(run.common_dir(), &run.id, &for_live_runner)? {
                None => run.project.host(&opening, hosting),
                Some(Err(problem)) if problem == Refusal::Stopping.into() => Ok(None),
                Some(answer) => {
                    let opened = Opened { after, open_tasks: answer.and_then(|()| run.state())?.open() };
                    Ok(Some(Session { run: run.id.clone(), opened, runner: None }))
                }
            }
        })
    }

    pub fn configure(&self, params: ConfigureRun, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let settings = Settings { jobs: params.jobs, ..Settings::clone(&run.state()?.settings) };
        settings.validate(&run.project.plugins)?;
        run.order(Command::Reconfigure(Arc::new(settings)))
    }

    pub fn retry(&self, params: RetryTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.recover(Command::Stop)?;
        let state = run.state()?;
        let retry = run.retry_of(&state, &state.settings, &run.edits(&state)?, &params)?;
        run.order(retry)
    }

    pub fn skip(&self, params: OfTask, _: &Caller) -> Result<Status> {
        self.run_to_change(params.run.as_deref())?.order(Command::Skip(params.task))
    }

    pub fn accept(&self, params: AcceptTask, _: &Caller) -> Result<Status> {
        if params.reason.trim().is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "accepting a task takes a reason, for the record"));
        }
        self.run_to_change(params.run.as_deref())?.order(Command::Accept(params.task, params.reason))
    }

    pub fn steer(&self, params: TellTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.order(Command::Steer(params.task, run.redact(&params.text)?))
    }

    pub fn answer(&self, params: TellTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.order(Command::Answer(params.task, run.redact(&params.text)?))
    }

    pub fn add_tasks(&self, params: AddTasks, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let state = run.state()?;
        let Plan { tasks: mut added, mut diagnostics, .. } =
            plan::inline(params.task.into_iter().chain(params.tasks).collect());
        if added.is_empty() && diagnostics.is_empty() {
            diagnostics.push(Diagnostic::error("no-task", "there is no task to add: give `task` or `tasks`"));
        }
        // Only the ids of the present tasks matter: none of them can need a new one.
        let present = state.tasks.iter().map(|held| &held.task.id).chain(&state.spec.done);
        let stand_ins = present.map(|id| Task::new(id, Instruction::Run(id.clone())));
        diagnostics.extend(plan::validate(&stand_ins.chain(added.clone()).collect::<Vec<_>>()));
        if !diagnostics.is_empty() {
            return Err(Problem::diagnosed(ProblemKind::Plan, diagnostics));
        }
        run.project.agents_for(&state.settings, &added)?;
        run.project.place(&mut added, &state.settings, &state.spec.repos)?;
        run.project.pin(&mut added)?;
        added.iter_mut().for_each(|task| task.attachments.extend(state.spec.attachments.clone()));
        run.order(Command::Add(plan::open_in_order(&added)))
    }

    pub fn approve(&self, params: OfTask, _: &Caller) -> Result<Status> {
        self.run_to_change(params.run.as_deref())?.order(Command::Approve(params.task))
    }

    pub fn approve_suggestion(&self, OfSuggestion { run, suggestion }: OfSuggestion, _: &Caller) -> Result<Status> {
        self.run_to_change(run.as_deref())?.order(Command::Decide { suggestion, approved: true })
    }

    pub fn decline_suggestion(&self, OfSuggestion { run, suggestion }: OfSuggestion, _: &Caller) -> Result<Status> {
        self.run_to_change(run.as_deref())?.order(Command::Decide { suggestion, approved: false })
    }
}

impl Run {
    /// The user's words, as they may go on the record.
    pub(super) fn redact(&self, text: &str) -> Result<String> {
        if text.trim().is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "the text is empty"));
        }
        Ok(self.context(&self.state()?)?.secrets().mask(text))
    }

    /// Hands a command to the runner or, with none, applies it here.
    pub(super) fn order(&self, command: Command) -> Result<Status> {
        retry_while_locked(&self.id, || {
            if let Some(answer) = client::send(self.common_dir(), &self.id, std::slice::from_ref(&command))? {
                return answer.map(Some);
            }
            let Some(mut journal) = Journal::claim(self.common_dir(), &self.id)? else { return Ok(None) };
            journal.obey(&mut journal.replay()?, command.clone()).map(Some)
        })?;
        self.status()
    }

    fn wind_down(&self, command: Command) -> Result<()> {
        if !self.recover(command.clone())? {
            self.order(command)?;
        }
        Ok(())
    }

    /// Gives an interrupted run a runner for as long as it takes to save its work. Says whether it was one.
    pub(super) fn recover(&self, ending: Command) -> Result<bool> {
        if Liveness::of(self.common_dir(), &self.id)?.is_alive() || !self.state()?.has_loose_ends() {
            return Ok(false);
        }
        let opening = StartRequest::Resume { run: self.id.clone(), first: Vec::new(), then: Some(Box::new(ending)) };
        let hosted = self.project.host(&opening, Hosting::Detached)?.is_some();
        self.wait_for_exit(&Cancel::NEVER, None).map(|()| hosted)
    }

    fn before_resuming(&self, params: &ResumeRun) -> Result<Vec<Command>> {
        let (state, project) = (self.state()?, &self.project);
        let mut settings = match params.reload {
            true => config::reload(project.repo.root(), &project.plugins, &state.spec.options, &state.spec.written)?,
            false => Settings::clone(&state.settings),
        };
        settings.jobs = params.jobs.unwrap_or(settings.jobs);
        settings.max_rounds = params.max_rounds.or(settings.max_rounds);
        settings.budget = settings.budget.with(params.budget);
        settings.validate(&project.plugins)?;
        project.agents_for(
            &settings,
            state
                .tasks
                .iter()
                .filter(|held| !held.phase.is_final() && held.task.kind == plan::TaskKind::Work)
                .map(|held| &*held.task),
        )?;
        let mut commands = vec![Command::Reconfigure(Arc::new(settings.clone()))];

        // The run has its own copy of the plan, so one that cannot be read stops only a retry.
        let mut edits = match self.edits(&state) {
            Err(problem) if !params.retry_failed => {
                commands.push(Command::Warn(format!("the plan can no longer be read: {problem}")));
                HashMap::new()
            }
            edits => edits?,
        };
        for at in
            state.line(Phase::Failed).filter(|&at| params.retry_failed && state.tasks[at].task.plan_error.is_none())
        {
            let task = state.tasks[at].task.id.clone();
            commands.push(self.retry_of(
                &state,
                &settings,
                &edits,
                &RetryTask { task: task.clone(), ..RetryTask::default() },
            )?);
            edits.remove(&task);
        }
        for held in
            state.tasks.iter().filter(|held| matches!(held.phase, Phase::Ready | Phase::Waiting | Phase::Asking))
        {
            let by_hand = self.work_by_hand(held)?.map(|work| Retry { work: Some(work), ..Retry::default() });
            commands.extend(by_hand.map(|retry| Command::Retry(held.task.id.clone(), retry)));
        }
        if !edits.is_empty() {
            let edited = state.tasks.iter().map(|held| &held.task.id).filter(|id| edits.contains_key(*id));
            let advice = "they run as they were pinned; `laneway retry TASK` takes the new text";
            commands.push(Command::Warn(format!(
                "these tasks were edited since the run began: {}; {advice}",
                list(edited)
            )));
        }
        Ok(commands)
    }

    fn retry_of(
        &self,
        state: &State,
        settings: &Settings,
        edits: &HashMap<TaskId, Task>,
        params: &RetryTask,
    ) -> Result<Command> {
        let held = task_in(state, &params.task)?;
        let mut task = edits.get(&params.task).unwrap_or(&held.task).clone();
        task.agent = params.agent.clone().or(task.agent);
        self.project.agents_for(settings, [&task])?;
        let pinned = (task != *held.task).then(|| Arc::new(task));
        Ok(Command::Retry(
            params.task.clone(),
            Retry {
                note: params.note.as_deref().map(|note| self.redact(note)).transpose()?,
                work: self.work_by_hand(held)?,
                pinned,
            },
        ))
    }

    /// The unlanded tasks whose source now words them differently.
    fn edits(&self, state: &State) -> Result<HashMap<TaskId, Task>> {
        let unlanded = || state.tasks.iter().filter(|held| held.phase != Phase::Landed).map(|held| &held.task);
        let mut sources: Vec<_> = unlanded().filter_map(|task| Some(task.origin.as_ref()?.source.clone())).collect();
        sources.sort();
        sources.dedup();
        sources.retain(|source| self.project.repo.root().join(&source.path).exists());
        let present = self.project.sources().read_each(&sources)?;
        let edit = |task: &Arc<Task>| {
            let origin = task.origin.as_ref()?;
            let edited = task.reworded(present.get(&(origin.source.clone(), origin.id.clone()))?);
            (edited != **task).then(|| (task.id.clone(), edited))
        };
        Ok(unlanded().filter_map(edit).collect())
    }
}

impl Journal {
    pub(super) fn obey(&mut self, state: &mut State, command: Command) -> Result<()> {
        self.append(&engine::obey(state, command)?.events)?;
        Ok(self.announce()?)
    }
}
