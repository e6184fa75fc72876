//! Changes a run, whether or not it has a runner.

use std::sync::Arc;

use super::{Caller, Hosting, Result, Run, Service, retry_while_locked};
use crate::engine::{Command, Refusal, State};
use crate::model::plan::{self, Instruction, Plan, Task};
use crate::model::{Diagnostic, InlineTask, Problem, ProblemKind, Settings};
use crate::present;
use crate::process::Cancel;
use crate::protocol::{
    AcceptTask, AddTasks, AnswerTask, ApproveTask, ConfigureRun, OfRun, OfSuggestion, OfTask, Status, TellTask,
};
use crate::runner::client::{self, Submission};
use crate::runner::{Journal, StartRequest};

impl Service {
    pub fn pause(&self, params: OfRun, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.shut_down(Command::Pause)?;
        run.status()
    }

    pub fn stop(&self, params: OfRun, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.shut_down(Command::Stop)?;
        run.wait_for_exit(&caller.cancel, None)?;
        run.status()
    }

    pub fn configure(&self, params: ConfigureRun, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let settings = Settings { jobs: params.jobs, ..Settings::clone(&run.state()?.settings) };
        settings.validate(&run.project.plugins)?;
        run.send(Command::Reconfigure(Arc::new(settings)))
    }

    pub fn skip(&self, params: OfTask, _: &Caller) -> Result<Status> {
        self.run_to_change(params.run.as_deref())?.send(Command::Skip(params.task))
    }

    pub fn accept(&self, params: AcceptTask, _: &Caller) -> Result<Status> {
        if params.reason.trim().is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "accepting a task takes a reason, for the record"));
        }
        let run = self.run_to_change(params.run.as_deref())?;
        run.send(Command::Accept { task: params.task, reason: run.redact(&params.reason)?, work: params.work })
    }

    pub fn steer(&self, params: TellTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.send(Command::Steer { task: params.task, text: run.redact(&params.text)? })
    }

    pub fn answer(&self, params: AnswerTask, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.send(Command::Answer { task: params.task, answer: run.redact(&params.text)?, question: params.question })
    }

    pub fn add_tasks(&self, params: AddTasks, _: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        let state = run.state()?;
        let mut added = validate_added_tasks(&state, params.task.into_iter().chain(params.tasks).collect())?;
        run.project.supported_agents_for(&state.settings, &added)?;
        run.project.resolve_task_repos(&mut added, &state.settings, &state.spec.repos)?;
        let _attachments = run.project.protect_attachments()?;
        run.project.pin_attachments(&mut added)?;
        for task in &mut added {
            task.attachments.extend(state.spec.attachments.clone());
        }
        run.send(Command::Add(plan::open_in_order(&added)))
    }

    pub fn approve(&self, params: ApproveTask, _: &Caller) -> Result<Status> {
        self.run_to_change(params.run.as_deref())?
            .send(Command::Approve { task: params.task, revision: params.revision })
    }

    pub fn approve_suggestion(&self, OfSuggestion { run, suggestion }: OfSuggestion, _: &Caller) -> Result<Status> {
        self.run_to_change(run.as_deref())?.send(Command::Decide { suggestion, approved: true })
    }

    pub fn decline_suggestion(&self, OfSuggestion { run, suggestion }: OfSuggestion, _: &Caller) -> Result<Status> {
        self.run_to_change(run.as_deref())?.send(Command::Decide { suggestion, approved: false })
    }
}

/// Turns inline tasks into tasks. Fails unless they form a valid plan together with those that the run has.
fn validate_added_tasks(state: &State, inline_tasks: Vec<InlineTask>) -> Result<Vec<Task>> {
    let Plan { tasks: added, mut diagnostics, .. } = plan::inline(inline_tasks);
    if added.is_empty() && diagnostics.is_empty() {
        diagnostics.push(Diagnostic::error("no-task", "there is no task to add: give `task` or `tasks`"));
    }
    // Only the ids of the existing tasks matter, since none of them can need a new one.
    let existing_ids = state.tasks.iter().map(|entry| &entry.task.id).chain(&state.spec.done);
    let mut all_tasks: Vec<Task> = existing_ids.map(|id| Task::new(id, Instruction::Run(id.clone()))).collect();
    all_tasks.extend(added.iter().cloned());
    diagnostics.extend(plan::validate(&all_tasks));
    if !diagnostics.is_empty() {
        return Err(Problem::diagnosed(ProblemKind::Plan, diagnostics));
    }
    Ok(added)
}

impl Run {
    /// Returns the user's words with secrets masked, as they may go into the journal.
    pub(super) fn redact(&self, text: &str) -> Result<String> {
        if text.trim().is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "the text is empty"));
        }
        Ok(self.context(&self.state()?)?.secrets().mask(text))
    }

    /// Hands a command to the runner or, with none, applies it here.
    pub(super) fn send(&self, command: Command) -> Result<Status> {
        let submission = Submission::from(command);
        retry_while_locked(&self.id, || {
            if let Some(reply) = client::send(self.common_dir(), &self.id, std::slice::from_ref(&submission))? {
                return reply.map(Some);
            }
            let Some(mut journal) = Journal::claim(self.common_dir(), &self.id)? else { return Ok(None) };
            journal.handle_command(&submission).map(Some)
        })?;
        self.status()
    }

    fn shut_down(&self, command: Command) -> Result<()> {
        if !self.recover(command.clone())? {
            self.send(command)?;
        }
        Ok(())
    }

    /// Gives an interrupted run a runner that only saves its work and applies `shutdown`. Returns whether it did so.
    pub(super) fn recover(&self, shutdown: Command) -> Result<bool> {
        if self.liveness()?.is_alive() || !self.state()?.has_work_in_flight() {
            return Ok(false);
        }
        let request = StartRequest::Resume { run: self.id.clone(), first: Vec::new(), then: Some(Box::new(shutdown)) };
        let was_started = self.project.start_runner(&request, Hosting::Detached)?.is_some();
        self.wait_for_exit(&Cancel::NEVER, None)?;
        Ok(was_started)
    }

    /// Returns the journal and the state of a run that has no runner, and whose branches stand still.
    pub(super) fn claim_at_rest(&self) -> Result<(Journal, State)> {
        self.recover(Command::Stop)?;
        let journal = retry_while_locked(&self.id, || {
            self.require_no_runner()?;
            Journal::claim(self.common_dir(), &self.id)
        })?;
        let state = journal.replay()?;
        state.require_rest().map_err(|refusal| present::refusal_at_rest(&state, &refusal))?;
        Ok((journal, state))
    }

    /// Fails if the run has a runner. One whose run is over does not count, since it is about to exit.
    pub(super) fn require_no_runner(&self) -> Result<()> {
        if !self.liveness()?.is_alive() {
            return Ok(());
        }
        let state = self.state()?;
        if state.is_over() { Ok(()) } else { Err(self.explain(&state, &Refusal::Running)) }
    }

    /// Puts a refusal into words, with the actions that would be accepted.
    pub(super) fn explain(&self, state: &State, refusal: &Refusal) -> Problem {
        let is_suspended = self.liveness().is_ok_and(|liveness| liveness.suspended_pid().is_some());
        if is_suspended && matches!(refusal, Refusal::Running) {
            present::runner_suspended(&self.id)
        } else if !state.is_over() && self.liveness().is_ok_and(|liveness| liveness.is_alive()) {
            present::refusal(state, refusal, &state.offers_while_running())
        } else {
            present::refusal_at_rest(state, refusal)
        }
    }
}
