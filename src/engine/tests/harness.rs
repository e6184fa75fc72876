//! A run whose jobs the test plays by hand.
//!
//! An event reads `TASK: Variant` or `Variant(details)`, and an effect reads `Variant(job)`. Batches and check runs
//! share one series of numbers, and 1 is the check of the base, so a run's first batch is 2.

use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::*;
use crate::model::plan::Task;
use crate::model::*;

/// Returns settings with one agent, one check, one check slot and no head starts.
pub fn settings() -> Settings {
    Settings {
        agent: vec!["coder".into()],
        checks: [("test".to_owned(), Check::running("test"))].into(),
        check_jobs: 1,
        head_start: false,
        ..Settings::default()
    }
}

pub fn spec(tasks: impl IntoIterator<Item = Task>, settings: Settings) -> RunSpec {
    RunSpec {
        id: "run".into(),
        base: "base".into(),
        tasks: tasks.into_iter().map(Arc::new).collect(),
        settings: Arc::new(settings),
        ..RunSpec::default()
    }
}

pub fn failed_check(blame: Blame) -> CheckResult {
    let failure = Failure {
        command: "test".into(),
        cause: "failed".into(),
        excerpt: String::new(),
        log: String::new(),
        blame,
        kind: FailureKind::Check,
    };
    CheckResult { failure: Some(failure), ..CheckResult::new("test", CheckOutcome::Failed) }
}

pub struct Run {
    pub state: State,
    now: Timestamp,
}

impl Run {
    /// Returns a run in which nothing has started yet.
    pub fn new(spec: RunSpec) -> Self {
        let (state, _) = start(spec);
        Self { state, now: Timestamp::UNIX_EPOCH }
    }

    /// Returns a run whose first agents are at work, and whose base has passed its check.
    pub fn started(tasks: impl IntoIterator<Item = Task>, settings: Settings) -> Self {
        let mut run = Self::new(spec(tasks, settings));
        run.advance();
        run.pass(1);
        run
    }

    pub fn input(&mut self, input: Input) -> Decided {
        Decided(decide(&mut self.state, input, self.now))
    }

    pub fn advance(&mut self) -> Decided {
        self.input(Input::Advance)
    }

    /// Lets time pass until the engine has asked to be woken.
    pub fn wait(&mut self) -> Decided {
        self.now = self.state.next_wake(self.now).expect("the run waits for nothing");
        self.advance()
    }

    /// Gives the run a new runner, as after a pause or a crash.
    pub fn resume(&mut self) -> Decided {
        self.input(Input::Resume { then: None })
    }

    /// Gives a command that must be accepted. A run that is going on then advances, as it does under a runner.
    #[track_caller]
    pub fn command(&mut self, command: Command) -> Decided {
        let mut decision = handle_command(&mut self.state, command).expect("the command is refused");
        if !self.state.is_over() {
            let Decided(next) = self.advance();
            decision.events.extend(next.events);
            decision.effects.extend(next.effects);
        }
        Decided(decision)
    }

    /// Gives a command that must be refused, and must change nothing.
    #[track_caller]
    pub fn refusal(&mut self, command: Command) -> Refusal {
        let before = self.state.clone();
        let refusal = handle_command(&mut self.state, command).expect_err("the command is accepted");
        assert!(self.state == before, "a refused command changed the state");
        refusal
    }

    pub fn integrate(&mut self) -> Decided {
        self.command(Command::Integrate { destination: Destination::Branch, allow_unverified: false })
    }

    /// Ends the task's assignment. Its work is saved under the ref `TASK/NUMBER`.
    pub fn finish(&mut self, task: &str, outcome: Outcome) -> Decided {
        let assignment = self.assignment(task);
        let reference = format!("{task}/{}", assignment.number);
        let work = Work::new(reference.clone(), reference, assignment.base.clone());
        let result = AttemptResult { outcome, work: Some(work), ..AttemptResult::default() };
        self.input(Input::Attempted(task.into(), Box::new(result)))
    }

    pub fn complete(&mut self, task: &str) -> Decided {
        self.finish(task, Outcome::Completed)
    }

    /// Reports all the tokens that the task's agent has used so far.
    pub fn use_tokens(&mut self, task: &str, tokens: u64) -> Decided {
        self.input(Input::Used(task.into(), Usage::new(tokens, 0, None)))
    }

    /// Merges a batch without conflicts. Each task's commit is `TASK@BATCH`.
    pub fn merge(&mut self, batch: CheckRunId) -> Decided {
        let commits = self.tasks_of(batch).iter().map(|task| Merged::Commit(format!("{task}@{batch}"))).collect();
        self.input(Input::Merged(batch, Ok(commits)))
    }

    /// Reports that every task of the batch conflicts in this file.
    pub fn conflict(&mut self, batch: CheckRunId, path: &str) -> Decided {
        let conflicts = vec![Merged::Conflict(vec![path.into()]); self.tasks_of(batch).len()];
        self.input(Input::Merged(batch, Ok(conflicts)))
    }

    pub fn pass(&mut self, check_run: CheckRunId) -> Decided {
        self.input(Input::Checked(check_run, Ok(vec![CheckResult::new("test", CheckOutcome::Passed)])))
    }

    pub fn fail(&mut self, check_run: CheckRunId, blame: Blame) -> Decided {
        self.input(Input::Checked(check_run, Ok(vec![failed_check(blame)])))
    }

    pub fn land(&mut self, batch: CheckRunId) -> Decided {
        self.input(Input::Landed(batch, Ok(())))
    }

    /// Takes a batch through its merge, its check and its landing. Returns what the landing led to.
    pub fn merge_and_land(&mut self, batch: CheckRunId) -> Decided {
        self.merge(batch);
        self.pass(batch);
        self.land(batch)
    }

    pub fn task(&self, task: &str) -> &TaskState {
        self.state.task(task).expect("the run has no such task")
    }

    pub fn assignment(&self, task: &str) -> &Assignment {
        &self.task(task).attempts.running.as_ref().expect("the task has no assignment").assignment
    }

    pub fn integration_failure(&self) -> Option<crate::model::Cause> {
        match &self.state.last_integration {
            Some(crate::engine::IntegrationOutcome::Failed(cause)) => Some(cause.clone()),
            _ => None,
        }
    }

    /// Returns how the run stands, once it has ended.
    pub fn standing(&self) -> End {
        assert!(self.state.is_over(), "the run has not ended");
        self.state.standing_at_rest()
    }

    fn tasks_of(&self, batch: CheckRunId) -> Vec<String> {
        let (_, batch) = self.state.batch(batch).expect("the queue has no such batch");
        self.state.ids(&batch.tasks)
    }
}

/// What the engine decided on one input.
pub struct Decided(pub Decision);

impl Decided {
    /// Asserts that these are all the events, in order.
    #[track_caller]
    pub fn emits(self, expected: &[&str]) -> Self {
        let events: Vec<String> = self.0.events.iter().map(describe_event).collect();
        assert_eq!(events, expected);
        self
    }

    /// Asserts that these are all the effects, in order.
    #[track_caller]
    pub fn requests(self, expected: &[&str]) -> Self {
        let effects: Vec<String> = self.0.effects.iter().map(describe_effect).collect();
        assert_eq!(effects, expected);
        self
    }
}

fn describe_event(event: &Event) -> String {
    match event {
        Event::Task(task, TaskEvent::Started(assignment)) if assignment.ahead.is_empty() => {
            format!("{task}: Started({})", assignment.role)
        }
        Event::Task(task, TaskEvent::Started(assignment)) => {
            format!("{task}: Started({} on {})", assignment.role, assignment.ahead.join(" "))
        }
        Event::Task(task, event) => format!("{task}: {}", variant_name(event)),
        Event::Run(event) => describe_run_event(event),
    }
}

fn describe_run_event(event: &RunEvent) -> String {
    let name = variant_name(event);
    match event {
        RunEvent::BatchFormed { batch, tasks, .. } => format!("{name}({batch}, {})", tasks.join(" ")),
        RunEvent::BatchMerged { batch, .. }
        | RunEvent::BatchDropped { batch }
        | RunEvent::BatchLanding { batch }
        | RunEvent::BatchLanded { batch, .. } => format!("{name}({batch})"),
        RunEvent::CheckStarted { id, .. } | RunEvent::CheckFinished { id, .. } => format!("{name}({id})"),
        RunEvent::Finished { state, .. } => format!("{name}({state})"),
        _ => name,
    }
}

fn describe_effect(effect: &Effect) -> String {
    let name = variant_name(effect);
    match effect {
        Effect::Attempt(request) | Effect::Recover(request) => format!("{name}({})", request.task.id),
        Effect::Merge(id, _) | Effect::Check(id, _) | Effect::Land(id, _) => format!("{name}({id})"),
        Effect::Steer(task, _) => format!("{name}({task})"),
        Effect::Cancel(JobId::Attempt(task)) => format!("{name}(Attempt({task}))"),
        Effect::Cancel(job) => format!("{name}({job:?})"),
        _ => name,
    }
}

fn variant_name(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}
