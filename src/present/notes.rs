//! Warnings, and concerns for a reviewer, in words.

use std::fmt;

use super::causes::budget_owner;
use crate::model::Note;
use crate::text::list;

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text { text } => f.write_str(text),
            Self::BudgetNearlySpent { task, limit } => {
                write!(f, "{} has used 80% of its budget of {limit}", budget_owner(task.as_deref()))
            }
            Self::UnknownCost => f.write_str("its cost is not known, so the budget in money does not count it"),
            Self::NoAdvice { cause } => write!(f, "the planner gave no advice: {cause}"),
            Self::PlannerNotAsked { max_replans } => {
                write!(f, "the planner was not asked, since max_replans is {max_replans}")
            }
            Self::OutdatedDraft { problems } => {
                write!(f, "the planner's changes no longer fit the run: {}", list(problems))
            }
            Self::Accepted { reason } => write!(f, "accepted by the user: {reason}"),
            Self::ChangedTests { change } => write!(f, "{change}"),
            Self::FlakyCheck { result } => write!(f, "{result}"),
            Self::FinalFinding { finding } => write!(f, "the final review found: {finding}"),
        }
    }
}
