//! Which agent a task gets, and which agents are being left alone after an outage.

use super::{RunEvent, State, Step};
use crate::model::{Cause, Outage, OutageCause, Reach};

/// What an outage strikes. All agents of one program, or of one of its models, share a backoff.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackoffKey {
    Model { program: Program, model: Option<String> },
    Program(Program),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    harness: String,
    program: Option<String>,
    command: Vec<String>,
    args: Vec<String>,
}

/// The agents that may work on a task, in order of preference.
pub(super) struct Route<'a> {
    pub agents: &'a [String],
    /// The effort that overrides the agents' own.
    pub effort: Option<String>,
}

impl State {
    pub(super) fn backoff_key(&self, name: &str, reach: Reach) -> BackoffKey {
        let Some(agent) = self.settings.agents.get(name) else {
            return BackoffKey::Program(Program { harness: name.into(), ..Program::default() });
        };
        let program = Program {
            harness: agent.harness.clone(),
            program: agent.program.clone(),
            command: agent.command.clone(),
            args: agent.args.clone(),
        };
        match reach {
            Reach::Model => BackoffKey::Model { program, model: agent.model.clone() },
            Reach::Program => BackoffKey::Program(program),
        }
    }

    pub(super) fn backoff_keys(&self, agent: &str) -> [BackoffKey; 2] {
        [Reach::Model, Reach::Program].map(|reach| self.backoff_key(agent, reach))
    }

    pub(super) fn route(&self, at: usize) -> Route<'_> {
        let entry = &self.tasks[at];
        let routing = &self.settings.routing;
        let usual = self.settings.agents_for(&entry.task);
        let has_failed_enough = routing.escalate_after.is_some_and(|failures| entry.attempts.since_retry() >= failures);
        if !has_failed_enough || entry.task.kind.is_advisory() {
            return Route { agents: usual, effort: None };
        }
        let agents = if routing.escalate_to.is_empty() { usual } else { &routing.escalate_to };
        Route { agents, effort: routing.escalate_effort.clone() }
    }

    fn agents_at_work(&self) -> impl Iterator<Item = &String> {
        self.index.busy.iter().filter_map(|&at| self.tasks[at].attempts.running.as_ref()?.assignment.agent.as_ref())
    }
}

impl Step<'_> {
    pub(super) fn first_available(&self, preferences: &[String]) -> Option<String> {
        let state = &*self.state;
        let has_room = |name: &&String| {
            let max_jobs = state.settings.agents.get(*name).and_then(|agent| agent.max_jobs);
            max_jobs.is_none_or(|max_jobs| state.agents_at_work().filter(|working| working == name).count() < max_jobs)
        };
        // After a backoff, one task probes the agent before the others follow.
        let is_held_back = |key: &BackoffKey| {
            let is_being_probed = || state.agents_at_work().any(|working| state.backoff_keys(working).contains(key));
            state.agent_backoffs.get(key).is_some_and(|backoff| backoff.holds_at(self.now) || is_being_probed())
        };
        let is_in_service =
            |name: &&String| state.agent_backoffs.is_empty() || !state.backoff_keys(name).iter().any(is_held_back);
        preferences.iter().filter(has_room).find(is_in_service).cloned()
    }

    pub(super) fn back_off_agent(&mut self, agent: String, outage: Outage) {
        let earlier = self.state.agent_backoffs.get(&self.state.backoff_key(&agent, outage.reach));
        // Tasks that ran side by side report the same outage.
        if earlier.is_some_and(|backoff| backoff.holds_at(self.now)) {
            return;
        }
        let retry_time = self.retry_time(earlier.map_or(0, |backoff| backoff.outages));
        let ends_by_itself = outage.cause != OutageCause::Login && self.state.settings.wait_on_outage;
        let until = ends_by_itself.then(|| outage.resets_at.map_or(retry_time, |reset| reset.max(retry_time)));
        let cause = Cause::AgentUnavailable { agent: agent.clone(), message: outage.message };
        self.emit(RunEvent::AgentBackedOff { agent, outage: outage.cause, reach: outage.reach, until, cause });
    }
}
