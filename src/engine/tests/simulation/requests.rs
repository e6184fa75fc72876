//! Turns what the user asks for into commands and runners, as the service does.

use std::sync::Arc;

use super::coverage::Feature;
use super::driver::Simulation;
use crate::engine::{Command, Input, Offer, Retry};
use crate::model::plan::{self, Changes, Task, TaskKind};
use crate::model::{Author, Check, Destination, ImportedChange, Limit, Limits, RunSpec, Settings, Work};

impl Simulation {
    pub fn take(&mut self, offer: Offer) {
        self.coverage.observe_offer(&offer);
        if matches!(offer, Offer::Reload | Offer::RaiseRounds(_)) {
            self.world.mend_checks();
        }
        let first_new_task = self.state.tasks.len();
        for command in self.commands_for(&offer) {
            if let Err(refusal) = self.command(command) {
                panic!("{offer:?} was offered, and is refused: {refusal:?}");
            }
        }
        if self.has_runner {
            return self.decide(Input::Advance);
        }
        match offer {
            Offer::Resume
            | Offer::Reload
            | Offer::RetryFailed
            | Offer::RaiseRunBudget(_)
            | Offer::RaiseTaskBudget(_)
            | Offer::RaiseRounds(_) => self.decide(Input::Resume { then: None }),
            Offer::Sync | Offer::Revert(_) => {
                let new_tasks = (first_new_task..self.state.tasks.len()).map(|at| self.state.id(at)).collect();
                self.decide(Input::Resume { then: Some(Box::new(Command::Focus(new_tasks))) });
            }
            Offer::Integrate { .. } => self.decide(Input::Advance),
            _ => {}
        }
    }

    pub fn commands_for(&mut self, offer: &Offer) -> Vec<Command> {
        let command = match offer.clone() {
            Offer::Resume if self.has_runner => Command::Continue,
            Offer::Resume | Offer::StartOver | Offer::ReadLog(_) => return Vec::new(),
            Offer::Pause => Command::Pause,
            Offer::Stop => Command::Stop,
            Offer::Reload => Command::Reconfigure(Arc::new(self.with_other_checks())),
            Offer::RetryFailed => {
                let retry = |at: usize| Command::Retry(self.state.id(at), Retry::default());
                return self.state.retryable_failures().map(retry).collect();
            }
            Offer::RaiseRunBudget(limit) => {
                let mut settings = Settings::clone(&self.state.settings);
                settings.budget = settings.budget.with(only(limit), Limits::default());
                Command::Reconfigure(Arc::new(settings))
            }
            Offer::RaiseTaskBudget(limit) => {
                let mut settings = Settings::clone(&self.state.settings);
                settings.budget = settings.budget.with(Limits::default(), only(limit));
                Command::Reconfigure(Arc::new(settings))
            }
            // No number of rounds would meet a goal whose checks cannot pass, so those are corrected too.
            Offer::RaiseRounds(rounds) => {
                Command::Reconfigure(Arc::new(Settings { max_rounds: Some(rounds), ..self.with_other_checks() }))
            }
            Offer::Sync => {
                let change = self.world.sync_change(&self.state.unused_id("sync"), &self.state.home().base);
                Command::Import(change.into_iter().collect())
            }
            Offer::Integrate { allow_unverified } => {
                Command::Integrate { destination: Destination::Branch, allow_unverified }
            }
            Offer::Decide { suggestion, approved } => Command::Decide { suggestion, approved },
            Offer::Answer { task, question } => {
                Command::Answer { task, answer: "That one".into(), question: Some(question) }
            }
            Offer::Approve { task, revision } => Command::Approve { task, revision: Some(revision) },
            Offer::Accept { task, work } => Command::Accept { task, reason: "It is fine".into(), work: Some(work) },
            Offer::CheckOut(task) => return self.retry_by_hand(&task).into_iter().collect(),
            Offer::Retry(task) => Command::Retry(task, Retry::default()),
            Offer::Steer(task) => Command::Steer { task, text: "Mind the tests".into() },
            Offer::Skip(task) => Command::Skip(task),
            Offer::Revert(task) => self.revert(&task),
        };
        vec![command]
    }

    /// Returns the run's settings with a new command for the check in each repository.
    pub fn with_other_checks(&self) -> Settings {
        let check = Check::running(format!("test --version {}", self.journal.len()));
        let mut settings = Settings::clone(&self.state.settings);
        for repository in settings.repos.values_mut() {
            repository.checks.insert("test".into(), check.clone());
        }
        settings.checks.insert("test".into(), check);
        settings
    }

    /// Checking work out takes no command. The user then edits it, and retries the task if that is offered.
    fn retry_by_hand(&mut self, task: &str) -> Option<Command> {
        let at = self.state.position(task)?;
        if !self.state.offers_for(at).contains(&Offer::Retry(task.into())) {
            return None;
        }
        let tip = &self.state.queues[self.state.tasks[at].repo].tip;
        let patch = self.world.new_patch(task, tip);
        let work = Work { author: Author::User, ..self.world.save(tip, patch) };
        Some(Command::Retry(task.into(), Retry { work: Some(work), ..Retry::default() }))
    }

    fn revert(&mut self, task: &str) -> Command {
        let state = &self.state;
        let landed = state.tasks_to_revert(state.position(task).unwrap());
        let mut reverting_changes = Vec::new();
        for repo in state.repos().rev() {
            if landed.iter().all(|&at| state.tasks[at].commit_in(repo).is_none()) {
                continue;
            }
            let queue = &state.queues[repo];
            let id = state.unused_id_in("revert", repo);
            let patch = self.world.new_patch(&id, &queue.tip);
            let mut work = self.world.save(&queue.tip, patch);
            if self.world.chance(30) {
                work.unresolved = vec!["0".into()];
            }
            let task = Task {
                kind: TaskKind::Revert,
                changes: Changes::Allowed,
                repo: queue.repo.clone(),
                ..plan::task(&id, &[])
            };
            reverting_changes.push(ImportedChange { task: Arc::new(task), work, paths: Vec::new() });
        }
        Command::Revert { tasks: state.ids(&landed), reverting_changes, note: "It was wrong".into() }
    }

    /// Moves some unfinished tasks to a second run, unless that has been done already.
    pub fn split(&mut self) {
        if self.state.has_work_in_flight() {
            // The work of a runner that died is saved first.
            return self.decide(Input::Resume { then: Some(Box::new(Command::Stop)) });
        }
        if self.split_off.is_some() || !self.state.spec.includes.is_empty() {
            return;
        }
        let state = &self.state;
        let chosen = (0..state.tasks.len()).filter(|_| self.world.chance(60)).collect();
        let moved: Vec<usize> = state.unfinished_around(chosen).into_iter().collect();
        if moved.is_empty() || moved.iter().any(|&at| state.is_landed_or_landing(at)) {
            return;
        }

        let mut first_commands = Vec::new();
        for &at in &moved {
            let task = state.id(at);
            let work = state.tasks[at].output.work.clone();
            assert_eq!(work.as_ref().map(|work| &work.commit), self.ledger.saved.get(&task), "a split loses work");
            if let Some(work) = work {
                self.coverage.count(Feature::Inherit);
                first_commands.push(Command::Inherit { task, work, recalled_by: state.unlanded_foundation(at) });
            }
        }
        first_commands.push(Command::Pause);

        let mut spec = RunSpec {
            id: "second".into(),
            base: state.home().tip.clone(),
            tasks: moved.iter().map(|&at| state.tasks[at].task.clone()).collect(),
            settings: state.settings.clone(),
            includes: vec![state.spec.id.clone()],
            ..state.spec.clone()
        };
        spec.done.extend(state.ids(&state.landed));
        spec.options.until = None;
        spec.options.integrate = false;
        for (name, repo) in &mut spec.repos {
            repo.base = state.queues[state.repo_named(&Some(name.clone()))].tip.clone();
        }
        let hand_over = Command::HandOver { tasks: state.ids(&moved), to: spec.id.clone() };
        self.command(hand_over).expect("unfinished tasks cannot be handed over");
        self.split_off = Some((spec, first_commands));
    }
}

fn only(limit: Limit) -> Limits {
    match limit {
        Limit::Usd { amount } => Limits { usd: Some(amount), ..Limits::default() },
        Limit::Tokens { amount } => Limits { tokens: Some(amount), ..Limits::default() },
        Limit::Time { amount } => Limits { time: Some(amount), ..Limits::default() },
    }
}
