//! Limits on money, tokens and time, for the run and for each task.

use std::time::Duration;

use jiff::Timestamp;

use super::event::{Ending, Manner, RunEvent};
use super::state::{Life, State};
use super::{Effect, JobId, Step};
use crate::model::{Limits, RunState, Usage};

const WARNING_SHARE: f64 = 0.8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    /// The part of the cost that is known.
    pub usd: f64,
    pub tokens: u64,
    pub time: Duration,
}

impl Spend {
    pub fn plus(self, usage: Option<Usage>) -> Self {
        let Some(usage) = usage else { return self };
        let tokens = self.tokens.saturating_add(usage.input_tokens).saturating_add(usage.output_tokens);
        Self { usd: self.usd + usage.cost_usd.unwrap_or(0.0), tokens, time: self.time }
    }

    /// For each limit, the share of it that is used, and the limit in words.
    fn shares(self, limits: &Limits) -> impl Iterator<Item = (f64, String)> {
        let usd = limits.usd.map(|limit| (self.usd / limit, format!("${limit}")));
        let tokens = limits.tokens.map(|limit| (self.tokens as f64 / limit as f64, format!("{limit} tokens")));
        let time =
            limits.time.map(|limit| (self.time.div_duration_f64(limit), humantime::format_duration(limit).to_string()));
        [usd, tokens, time].into_iter().flatten()
    }
}

impl State {
    /// For one task, or with none for the run.
    fn account(&self, task: Option<usize>) -> (Spend, Limits) {
        let live = |at: usize| self.tasks[at].history.live_usage;
        match task {
            Some(at) => (self.tasks[at].history.spend.plus(live(at)), self.settings.budget.task),
            None => {
                (self.busy.iter().fold(self.spend, |spend, &at| spend.plus(live(at))), self.settings.budget.of_run())
            }
        }
    }

    fn payer(&self, task: Option<usize>) -> String {
        task.map_or("the run".into(), |at| format!("task `{}`", self.id(at)))
    }

    /// Why this task may not work on, if a budget is the reason.
    pub(super) fn spent_budget(&self, at: usize) -> Option<String> {
        [None, Some(at)].into_iter().find_map(|task| {
            let (spend, limits) = self.account(task);
            let (_, limit) = spend.shares(&limits).find(|(share, _)| *share >= 1.0)?;
            let options = if task.is_some() {
                "raise it in laneway.toml and resume with --reload"
            } else {
                "resume with a higher --budget-usd, --budget-tokens or --budget-time"
            };
            Some(format!("{} has reached its budget of {limit}; to go on, {options}", self.payer(task)))
        })
    }

    /// What one agent may spend: the run's remainder is shared among all that may be at work.
    pub(super) fn usd_left(&self, at: usize) -> Option<f64> {
        let left = |task| {
            let (spend, limits) = self.account(task);
            Some(limits.usd? - spend.usd)
        };
        let share = left(None).map(|left| left / self.settings.jobs.min(self.open()).max(1) as f64);
        share.into_iter().chain(left(Some(at))).reduce(f64::min)
    }

    /// When a time budget next calls for a warning or a stop.
    pub(super) fn next_budget_alarm(&self) -> Option<Timestamp> {
        let payers = self.busy.iter().map(|&at| Some(at)).chain([None]);
        let waits = payers.map(|task| self.account(task)).flat_map(|(spend, limits)| {
            // A little past each mark, so that rounding cannot leave the share just short of it.
            let marks = limits.time.into_iter().flat_map(|limit| [limit.mul_f64(WARNING_SHARE), limit]);
            marks
                .filter_map(move |mark| mark.saturating_add(Duration::from_millis(1)).checked_sub(spend.time))
                .filter(|wait| !wait.is_zero())
        });
        self.clock?.checked_add(waits.min()?).ok()
    }
}

impl Step<'_> {
    /// Time is counted only under a time budget, and only while the run has a runner.
    pub(super) fn count_time(&mut self) {
        let budget = &self.state.settings.budget;
        let is_counted = budget.time.or(budget.task.time).is_some() && !matches!(self.state.life, Life::Over { .. });
        if is_counted && self.state.clock != Some(self.now) {
            self.emit(RunEvent::Clocked { at: self.now });
        }
    }

    pub(super) fn enforce_budgets(&mut self) {
        let busy: Vec<usize> = self.state.busy.iter().copied().collect();
        for task in busy.iter().map(|&at| Some(at)).chain([None]) {
            let (spend, limits) = self.state.account(task);
            for (_, limit) in spend.shares(&limits).filter(|(share, _)| *share >= WARNING_SHARE) {
                let message = format!("{} has used 80% of its budget of {limit}", self.state.payer(task));
                if !self.state.warnings.contains(&message) {
                    self.emit(RunEvent::BudgetWarning { message });
                }
            }
        }
        for at in busy {
            if let Some(reason) = self.state.spent_budget(at) {
                self.effect(Effect::Cancel(JobId::Attempt(self.state.id(at))));
                self.pause_for_budget(reason);
            }
        }
    }

    /// Work that is finished already costs nothing more, so it still lands.
    pub(super) fn pause_for_budget(&mut self, reason: String) {
        self.begin_ending(Ending { manner: Manner::Drain, state: RunState::Paused, reason });
    }
}
