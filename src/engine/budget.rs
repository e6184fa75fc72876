//! Limits on money, tokens and time, for the run and for each task.

use std::time::Duration;

use jiff::Timestamp;

use super::{Effect, JobId, RunEvent, Shutdown, ShutdownMode, State, Step};
use crate::model::{Cause, Limit, Limits, Note, RunState, Usage};

const WARNING_SHARE: f64 = 0.8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    /// The part of the cost that was reported or estimated.
    pub usd: f64,
    pub tokens: u64,
    pub time: Duration,
}

impl Spend {
    pub fn plus(self, usage: Option<Usage>) -> Self {
        let Some(usage) = usage else { return self };
        let usd = self.usd + usage.counted_usd().unwrap_or(0.0);
        Self { usd, tokens: self.tokens.saturating_add(usage.tokens()), time: self.time }
    }
}

/// The model is part of the key, since reloaded settings may give an agent one with other prices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PriceKey {
    agent: String,
    model: Option<String>,
}

/// The budget of one task, or of the whole run, and what has been used of it.
struct Account {
    task: Option<usize>,
    spend: Spend,
    limits: Limits,
}

impl Account {
    /// Returns the limits of which at least this share is used.
    fn limits_used_to(&self, share: f64) -> impl Iterator<Item = Limit> {
        let usd = self.limits.usd.map(|amount| Limit::Usd { amount });
        let tokens = self.limits.tokens.map(|amount| Limit::Tokens { amount });
        let time = self.limits.time.map(|amount| Limit::Time { amount });
        [usd, tokens, time].into_iter().flatten().filter(move |limit| self.share_used(*limit) >= share)
    }

    fn share_used(&self, limit: Limit) -> f64 {
        match limit {
            Limit::Usd { amount } => self.spend.usd / amount,
            Limit::Tokens { amount } => self.spend.tokens as f64 / amount as f64,
            Limit::Time { amount } => self.spend.time.div_duration_f64(amount),
        }
    }

    fn usd_left(&self) -> Option<f64> {
        Some(self.limits.usd? - self.spend.usd)
    }
}

impl State {
    /// Returns what all of the run's agents have used, advisers included.
    pub fn total_usage(&self) -> Option<Usage> {
        let total =
            self.tasks.iter().filter_map(|entry| entry.attempts.total_usage()).reduce(|sum, more| sum + more)?;
        Some(Usage { partial: self.tasks.iter().any(|entry| entry.attempts.has_unreported_usage), ..total })
    }

    /// Returns the usage for which this agent, with its present model, has reported a cost.
    pub(super) fn priced_usage_of(&self, agent: &str) -> Option<Usage> {
        self.priced_usage.get(&self.price_key(agent)).copied()
    }

    pub(super) fn record_priced_usage(&mut self, agent: &str, usage: Usage) {
        if usage.cost_usd.is_some() && usage.tokens() > 0 {
            let total = self.priced_usage_of(agent).map_or(usage, |earlier| earlier + usage);
            let key = self.price_key(agent);
            self.priced_usage.insert(key, total);
        }
    }

    fn price_key(&self, agent: &str) -> PriceKey {
        let model = self.settings.agents.get(agent).and_then(|agent| agent.model.clone());
        PriceKey { agent: agent.to_owned(), model }
    }

    fn account_of_run(&self) -> Account {
        let running = self.index.busy.iter().map(|&at| self.tasks[at].attempts.running_usage());
        Account { task: None, spend: running.fold(self.spend, Spend::plus), limits: self.settings.budget.of_run() }
    }

    fn account_of(&self, at: usize) -> Account {
        let attempts = &self.tasks[at].attempts;
        Account {
            task: Some(at),
            spend: attempts.spend.plus(attempts.running_usage()),
            limits: self.settings.budget.task,
        }
    }

    /// The accounts that are being spent from now.
    fn active_accounts(&self) -> Vec<Account> {
        self.index.busy.iter().map(|&at| self.account_of(at)).chain([self.account_of_run()]).collect()
    }

    /// The budget that keeps this task from working on, if there is one.
    pub(super) fn spent_budget(&self, at: usize) -> Option<Cause> {
        [self.account_of_run(), self.account_of(at)].iter().find_map(|account| {
            let limit = account.limits_used_to(1.0).next()?;
            Some(Cause::BudgetSpent { task: account.task.map(|at| self.id(at)), limit })
        })
    }

    /// Returns a limit that leaves as much again as has been used, for the run or for one task.
    pub(super) fn raised(&self, limit: Limit, task: Option<usize>) -> Limit {
        let account = task.map_or_else(|| self.account_of_run(), |at| self.account_of(at));
        let factor = account.share_used(limit).max(1.0).round() * 2.0;
        match limit {
            Limit::Usd { amount } => Limit::Usd { amount: amount * factor },
            Limit::Tokens { amount } => Limit::Tokens { amount: amount.saturating_mul(factor as u64) },
            Limit::Time { amount } => Limit::Time { amount: amount.saturating_mul(factor as u32) },
        }
    }

    /// What one agent may spend. The run's remainder is shared among all that may be at work.
    pub(super) fn usd_left(&self, at: usize) -> Option<f64> {
        let spenders = self.settings.jobs.min(self.count_open()).max(1);
        let share = self.account_of_run().usd_left().map(|left| left / spenders as f64);
        share.into_iter().chain(self.account_of(at).usd_left()).reduce(f64::min)
    }

    /// When a time budget next calls for a warning or a stop.
    pub(super) fn next_budget_alarm(&self) -> Option<Timestamp> {
        let clock = self.clock?;
        let mut waits = Vec::new();
        for account in self.active_accounts() {
            for mark in account.limits.time.into_iter().flat_map(|limit| [limit.mul_f64(WARNING_SHARE), limit]) {
                // The alarm is a little past the mark, so that rounding cannot leave the share just short of it.
                let wait = mark.saturating_add(Duration::from_millis(1)).saturating_sub(account.spend.time);
                if !wait.is_zero() {
                    waits.push(wait);
                }
            }
        }
        clock.checked_add(waits.into_iter().min()?).ok()
    }
}

impl Step<'_> {
    /// Time is counted only under a time budget, and only while the run has a runner.
    pub(super) fn count_time(&mut self) {
        if self.state.settings.budget.limits_time() && !self.state.is_over() && self.state.clock != Some(self.now) {
            self.emit(RunEvent::Clocked { at: self.now });
        }
    }

    pub(super) fn enforce_budgets(&mut self) {
        for account in self.state.active_accounts() {
            for limit in account.limits_used_to(WARNING_SHARE) {
                let note = Note::BudgetNearlySpent { task: account.task.map(|at| self.state.id(at)), limit };
                if !self.state.warnings.contains(&note) {
                    self.emit(RunEvent::BudgetWarning { note });
                }
            }
        }
        for at in self.state.index.busy.clone() {
            if let Some(cause) = self.state.spent_budget(at) {
                self.effect(Effect::Cancel(JobId::Attempt(self.state.id(at))));
                self.pause_for_budget(cause);
            }
        }
    }

    /// An agent has stopped itself at what it was allowed. If that was only its share, it goes on with a new one.
    pub(super) fn on_share_of_budget_spent(&mut self, at: usize, has_spent: bool) {
        let budget = &self.state.settings.budget;
        // An agent that stopped without spending anything would only do so again.
        let too_little_left = match (budget.usd, budget.task.usd) {
            _ if has_spent => None,
            (Some(amount), _) => Some(Cause::BudgetSpent { task: None, limit: Limit::Usd { amount } }),
            (None, Some(amount)) => {
                Some(Cause::BudgetSpent { task: Some(self.state.id(at)), limit: Limit::Usd { amount } })
            }
            (None, None) => Some(Cause::AgentOverBudget { task: self.state.id(at) }),
        };
        if let Some(cause) = self.state.spent_budget(at).or(too_little_left) {
            self.pause_for_budget(cause);
        }
    }

    /// Work that is finished already costs nothing more, so it still lands.
    fn pause_for_budget(&mut self, cause: Cause) {
        self.shut_down(Shutdown { mode: ShutdownMode::Drain, state: RunState::Paused, cause });
    }
}
