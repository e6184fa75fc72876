//! Counts how often the random runs exercise each feature, since an invariant proves nothing of what never happens.

use std::collections::BTreeMap;

use strum::VariantArray;

use crate::engine::{Event, Offer, RunEvent, TaskEvent};
use crate::model::plan::TaskKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Feature {
    RunTask,
    Review,
    HeadStart,
    Recall,
    Blocked,
    AgentBackoff,

    BatchSplit,
    Conflict,
    RedBase,
    WaitForGreen,
    QueueBackoff,
    OtherRepository,
    Crash,
    CrashAfterLanding,

    Approval,
    Answer,
    Steer,
    Accept,
    WorkByHand,
    Refusal,
    BudgetWarning,
    BudgetRaised,

    Replan,
    Suggestion,
    Superseded,
    Round,
    Judge,

    Sync,
    Revert,
    HandOver,
    Inherit,

    SentBack,
    MergeRepaired,
    FinalReview,
    IntegrationFailed,
    Integrated,
    VerifiedForPullRequest,
}

#[derive(Debug, Default)]
pub struct Coverage {
    counts: BTreeMap<Feature, usize>,
}

impl Coverage {
    pub fn count(&mut self, feature: Feature) {
        *self.counts.entry(feature).or_default() += 1;
    }

    pub fn add(&mut self, other: &Self) {
        for (&feature, &count) in &other.counts {
            *self.counts.entry(feature).or_default() += count;
        }
    }

    pub fn missing(&self) -> Vec<Feature> {
        Feature::VARIANTS.iter().copied().filter(|feature| !self.counts.contains_key(feature)).collect()
    }

    pub fn observe(&mut self, event: &Event) {
        let feature = match event {
            Event::Run(event) => feature_of_run_event(event),
            Event::Task(_, event) => feature_of_task_event(event),
        };
        if let Some(feature) = feature {
            self.count(feature);
        }
    }

    pub fn observe_offer(&mut self, offer: &Offer) {
        match offer {
            Offer::RaiseRunBudget(_) | Offer::RaiseTaskBudget(_) => self.count(Feature::BudgetRaised),
            Offer::Sync => self.count(Feature::Sync),
            _ => {}
        }
    }
}

fn feature_of_run_event(event: &RunEvent) -> Option<Feature> {
    Some(match event {
        RunEvent::AgentBackedOff { .. } => Feature::AgentBackoff,
        RunEvent::BatchSplit { .. } => Feature::BatchSplit,
        RunEvent::BaseRed { .. } => Feature::RedBase,
        RunEvent::QueueBackedOff { .. } => Feature::QueueBackoff,
        RunEvent::BudgetWarning { .. } => Feature::BudgetWarning,
        RunEvent::SuggestionDecided { approved: true, .. } => Feature::Suggestion,
        RunEvent::IntegrationPostponed { is_merged: true, .. } => Feature::MergeRepaired,
        RunEvent::IntegrationFailed { .. } => Feature::IntegrationFailed,
        RunEvent::Integrated(_) => Feature::Integrated,
        RunEvent::Verified { .. } => Feature::VerifiedForPullRequest,
        _ => return None,
    })
}

fn feature_of_task_event(event: &TaskEvent) -> Option<Feature> {
    Some(match event {
        TaskEvent::Added { task } => match task.kind {
            TaskKind::Replan => Feature::Replan,
            TaskKind::Round => Feature::Round,
            TaskKind::Judge => Feature::Judge,
            TaskKind::FinalReview => Feature::FinalReview,
            _ => return None,
        },
        TaskEvent::Started(assignment) if assignment.agent.is_none() => Feature::RunTask,
        TaskEvent::Started(assignment) if !assignment.ahead.is_empty() => Feature::HeadStart,
        TaskEvent::ReviewStarted(_) => Feature::Review,
        TaskEvent::Recalled { .. } => Feature::Recall,
        TaskEvent::Blocked { .. } => Feature::Blocked,
        TaskEvent::Conflicted { .. } => Feature::Conflict,
        TaskEvent::Waiting { .. } => Feature::WaitForGreen,
        TaskEvent::Arrived { .. } => Feature::OtherRepository,
        TaskEvent::Approved {} => Feature::Approval,
        TaskEvent::Answered { .. } => Feature::Answer,
        TaskEvent::SteerDelivered { .. } => Feature::Steer,
        TaskEvent::Accepted { .. } => Feature::Accept,
        TaskEvent::Retried(retry) if retry.work.is_some() => Feature::WorkByHand,
        TaskEvent::Superseded { .. } => Feature::Superseded,
        TaskEvent::Reopened { .. } => Feature::Revert,
        TaskEvent::Moved { .. } => Feature::HandOver,
        TaskEvent::SentBack { .. } => Feature::SentBack,
        _ => return None,
    })
}
