//! A model of the user, who gets a stuck run going by its offers alone, and who meddles at any other time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::coverage::Feature;
use super::driver::Simulation;
use super::generator::{MAX_TASKS, random_task};
use crate::engine::{Command, End, Input, Offer, Phase, PhaseKind, Retry};
use crate::model::plan::{Instruction, Task, TaskId, TaskKind};
use crate::model::{Cause, Destination, Settings};

/// The user skips a task that has failed again after this many tries.
const MAX_TRIES: u32 = 2;

/// The user leaves a complete run after this many requests, integrated or not.
const MAX_REQUESTS_WHEN_COMPLETE: u32 = 4;

pub struct User {
    /// The chance in 100, at each step, of an uncalled-for command and of a crash.
    pub meddling: u8,
    tries: BTreeMap<TaskId, u32>,
    requests_when_complete: u32,
}

impl User {
    pub fn new(meddling: u8) -> Self {
        Self { meddling, tries: BTreeMap::new(), requests_when_complete: 0 }
    }
}

/// Whether the user will come back to the run.
#[derive(PartialEq)]
pub enum Interest {
    Continues,
    Done,
}

impl Simulation {
    pub fn run_offers(&self) -> Vec<Offer> {
        if self.has_runner {
            self.state.offers_while_running()
        } else {
            self.state.offers_at_rest(&self.state.standing_at_rest())
        }
    }

    pub fn task_offers(&self) -> Vec<Offer> {
        (0..self.state.tasks.len()).flat_map(|at| self.state.offers_for(at)).collect()
    }

    pub fn visit_run_at_rest(&mut self) -> Interest {
        self.assert_every_offer_is_accepted();
        self.assert_last_resumption_moved_the_run();
        let is_stuck = !self.state.is_over() || !self.state.is_complete();
        let standing = self.state.standing_at_rest();
        assert!(!is_stuck || standing.cause.is_some(), "the run is stuck with no cause: {standing:?}");

        if self.user.meddling > 0 && self.world.chance(30) {
            self.meddle();
        } else if is_stuck {
            self.get_going(standing);
        } else {
            return self.wrap_up();
        }
        Interest::Continues
    }

    fn get_going(&mut self, standing: End) {
        if let Some(offer) = self.decision_to_make() {
            return self.take(offer);
        }
        let offers = self.run_offers();
        let remedy = find(&offers, |offer| match offer {
            Offer::RaiseRunBudget(_) | Offer::RaiseTaskBudget(_) => true,
            Offer::RaiseRounds(_) => !offers.contains(&Offer::Resume),
            // A tip that is red by an outage needs only another try, so the checks are not always corrected.
            Offer::Reload => matches!(standing.cause, Some(Cause::RedBranch { .. })) && self.world.chance(50),
            _ => false,
        });
        let Some(offer) = remedy.or_else(|| find(&offers, |offer| *offer == Offer::Resume)) else {
            panic!("no offer moves a run that stands like this: {standing:?}; there are only {offers:?}");
        };
        if self.user.meddling == 0 && self.world.trouble == 0 {
            self.ledger.note_resumption(standing, self.journal.len());
        }
        self.take(offer);
    }

    /// Returns the answer to a suggestion, a question, a request for approval or a failure, if one is waiting.
    fn decision_to_make(&mut self) -> Option<Offer> {
        let mut decisions = self.run_offers();
        decisions.extend(self.task_offers());
        decisions.retain(|offer| matches!(offer, Offer::Decide { .. } | Offer::Answer { .. } | Offer::Approve { .. }));
        if !decisions.is_empty() {
            return self.world.random.choice(decisions);
        }

        let at = self.state.in_phase(PhaseKind::Failed).next()?;
        let offers = self.state.offers_for(at);
        let tries = self.user.tries.entry(self.state.id(at)).or_default();
        *tries += 1;
        let has_patience = *tries <= MAX_TRIES;
        let skip = find(&offers, |offer| matches!(offer, Offer::Skip(_)));
        let mut ways_on = offers;
        ways_on.retain(|offer| matches!(offer, Offer::Retry(_) | Offer::Accept { .. } | Offer::CheckOut(_)));
        let way_on = self.world.random.choice(ways_on);
        if has_patience { way_on.or(skip) } else { skip.or(way_on) }
    }

    /// Integrates a complete run, removes what stands in the way of that, or has second thoughts about a task.
    fn wrap_up(&mut self) -> Interest {
        self.user.requests_when_complete += 1;
        if self.user.requests_when_complete > MAX_REQUESTS_WHEN_COMPLETE {
            return Interest::Done;
        }
        let offers = self.run_offers();
        let is_remedy =
            |offer: &Offer| matches!(offer, Offer::Sync | Offer::RaiseRunBudget(_) | Offer::RaiseTaskBudget(_));
        if let Some(remedy) = find(&offers, is_remedy) {
            self.take(remedy);
        } else if self.world.chance(10) {
            self.take_any(|offer| matches!(offer, Offer::Revert(_)));
        } else if let Some(integrate) = find(&offers, |offer| matches!(offer, Offer::Integrate { .. })) {
            if self.world.chance(15) {
                self.try_command(Command::Integrate { destination: Destination::PullRequest, allow_unverified: true });
                self.decide(Input::Advance);
            } else {
                self.take(integrate);
            }
        } else {
            return Interest::Done;
        }
        Interest::Continues
    }

    /// Does something that the run has not asked for.
    pub fn meddle(&mut self) {
        let has_room = self.state.tasks.len() < MAX_TASKS;
        match self.world.random.u8(..13) {
            0..=2 => {
                let offers = self.run_offers();
                if let Some(offer) = self.world.random.choice(offers) {
                    self.take(offer);
                }
            }
            3 => self.take_any(|_| true),
            4 => self.take_any(|offer| matches!(offer, Offer::Steer(_))),
            5 => self.take_any(|offer| !matches!(offer, Offer::Steer(_) | Offer::Skip(_))),
            6 if has_room => self.add_task(),
            7 => self.reconfigure(),
            8 if has_room => {
                self.world.commit_on_users_branch();
                self.take(Offer::Sync);
            }
            9 | 10 if !self.has_runner => self.split(),
            9 => self.try_command(Command::Continue),
            _ => self.command_blindly(),
        }
    }

    fn take_any(&mut self, is_wanted: impl Fn(&Offer) -> bool) {
        let mut offers = self.task_offers();
        offers.retain(is_wanted);
        if let Some(offer) = self.world.random.choice(offers) {
            self.take(offer);
        }
    }

    fn add_task(&mut self) {
        let of_the_plan = self.state.tasks.iter().filter(|entry| entry.task.kind == TaskKind::Work);
        let earlier: Vec<TaskId> = of_the_plan.map(|entry| entry.task.id.clone()).collect();
        let task = random_task(&mut self.world, &earlier, &self.state.settings);
        self.try_command(Command::Add(vec![Arc::new(task)]));
    }

    fn reconfigure(&mut self) {
        let mut settings =
            if self.world.chance(50) { self.with_other_checks() } else { Settings::clone(&self.state.settings) };
        settings.jobs = self.world.random.usize(1..6);
        self.try_command(Command::Reconfigure(Arc::new(settings)));
    }

    /// Gives a command for any task, without a look at what is offered.
    fn command_blindly(&mut self) {
        let Some(entry) = self.world.random.choice(&self.state.tasks) else { return };
        let task = entry.task.id.clone();
        let mut retry = Retry::default();
        if entry.task.approval && entry.task.uses_agent() && entry.phase != Phase::Landed {
            let instruction = Instruction::Prompt(format!("Wording {}", self.journal.len()));
            retry.reworded = Some(Arc::new(Task { instruction, ..Task::clone(&entry.task) }));
        }
        let command = match self.world.random.u8(..6) {
            0 => Command::Skip(task),
            1 => Command::Accept { task, reason: "It is fine".into(), work: None },
            2 => Command::Approve { task, revision: None },
            3 => Command::Answer { task, answer: "That one".into(), question: None },
            _ => Command::Retry(task, retry),
        };
        self.try_command(command);
    }

    fn try_command(&mut self, command: Command) {
        let before = self.state.clone();
        if self.command(command).is_err() {
            self.coverage.count(Feature::Refusal);
            assert!(self.state == before, "a refused command changed the state");
        } else if self.has_runner {
            self.decide(Input::Advance);
        }
    }
}

fn find(offers: &[Offer], mut is_wanted: impl FnMut(&Offer) -> bool) -> Option<Offer> {
    offers.iter().find(|offer| is_wanted(offer)).cloned()
}
