//! Which agent a task gets, and which agents are resting.

use super::Step;
use super::event::RunEvent;
use super::state::{Rest, State};
use crate::model::{Outage, OutageCause, Reach};

impl State {
    /// A rest is shared by all agents of one program, or of one of its models.
    pub(super) fn rest_key(&self, agent: &str, reach: Reach) -> String {
        let Some(agent) = self.settings.agents.get(agent) else { return agent.into() };
        let model = agent.model.as_ref().filter(|_| reach == Reach::Model);
        format!("{reach:?} {} {:?} {:?} {:?} {model:?}", agent.harness, agent.program, agent.command, agent.args)
    }

    pub(super) fn rest_keys(&self, agent: &str) -> [String; 2] {
        [Reach::Model, Reach::Program].map(|reach| self.rest_key(agent, reach))
    }

    /// The agents that may work on a task, in order of preference, and the effort that overrides their own.
    pub(super) fn route(&self, at: usize) -> (&[String], Option<String>) {
        let (task, history, routing) = (&self.tasks[at].task, &self.tasks[at].history, &self.settings.routing);
        let usual = self.settings.agents_for(task);
        match routing.escalate_after {
            Some(failures) if history.spent - history.forgiven >= failures && !task.kind.is_advisory() => (
                if routing.escalate_to.is_empty() { usual } else { &routing.escalate_to },
                routing.escalate_effort.clone(),
            ),
            _ => (usual, None),
        }
    }

    fn agents_at_work(&self) -> impl Iterator<Item = &String> {
        self.busy.iter().filter_map(|&at| self.tasks[at].history.assignment.as_ref()?.agent.as_ref())
    }
}

impl Step<'_> {
    pub(super) fn first_available(&self, preferences: &[String]) -> Option<String> {
        let state = &*self.state;
        let has_room = |name: &&String| {
            let cap = state.settings.agents.get(*name).and_then(|agent| agent.max_jobs);
            cap.is_none_or(|cap| state.agents_at_work().filter(|working| working == name).count() < cap)
        };
        // After a rest, one task probes before the others follow.
        let is_resting = |key: &String| {
            let is_probed = || state.agents_at_work().any(|working| state.rest_keys(working).contains(key));
            state.rests.get(key).is_some_and(|rest| rest.holds_at(self.now) || is_probed())
        };
        let is_rested = |name: &&String| state.rests.is_empty() || !state.rest_keys(name).iter().any(is_resting);
        preferences.iter().filter(has_room).find(is_rested).cloned()
    }

    pub(super) fn rest_agent(&mut self, agent: String, outage: Outage) {
        let earlier: Option<&Rest> = self.state.rests.get(&self.state.rest_key(&agent, outage.reach));
        // Tasks that ran side by side report the same outage.
        if earlier.is_some_and(|rest| rest.holds_at(self.now)) {
            return;
        }
        let backoff = self.backoff(earlier.map_or(0, |rest| rest.strikes));
        let waits = outage.cause != OutageCause::Login && self.state.settings.wait_on_outage;
        let until = waits.then(|| outage.resets_at.map_or(backoff, |at| at.max(backoff)));
        let reason = format!("agent `{agent}` is unavailable: {}", outage.message);
        self.emit(RunEvent::AgentResting { agent, cause: outage.cause, reach: outage.reach, until, reason });
    }
}
