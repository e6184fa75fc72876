//! The last word on a run's branch before it leaves the run: the checks in a new worktree, and the final review.

use std::sync::Arc;

use super::{JobChannel, RepoContext, Result};
use crate::model::plan::{Instruction, Task};
use crate::model::{
    Assignment, AttemptRequest, Briefing, CheckRequest, CheckResult, IntegrateRequest, Outcome, Problem, ProblemKind,
    Purpose, RepoBranch, Revision, Role, Work, branch_ref,
};
use crate::process::Cancel;
use crate::text::{abridge, list};

/// Not a valid id in a plan, so its logs and refs clash with no task's.
const WHOLE_RUN: &str = "whole run";

impl RepoContext<'_> {
    /// Gives what is worth a mention, though it stops nothing.
    pub(super) fn vet(
        &self,
        part: &RepoBranch,
        request: &IntegrateRequest,
        commit: &str,
        branch: &str,
        cancel: &Cancel,
    ) -> Result<Vec<String>, Problem> {
        let refuse = |cause: String| Err(Problem::new(ProblemKind::NotAccepted, cause));
        let ((channel, _steer_sender), mut results) = (JobChannel::open(|_| {})?, Vec::new());
        if !part.checks.is_empty() && (self.settings.fresh_check || commit != part.tip) {
            let revision = Revision::Commit(commit.into());
            let check = CheckRequest {
                repo: part.repo.clone(),
                label: self.named("integrate"),
                candidates: Vec::new(),
                revision,
                checks: part.checks.clone(),
                purpose: Purpose::Integration { branch: branch.into(), has_changed_tests: part.has_changed_tests },
                clean: true,
            };
            results = self.run_checks(&check, cancel, &channel)?;
        }
        if let Some((result, failure)) = results.iter().find_map(|result| Some((result, result.failure.as_ref()?))) {
            let place =
                if commit == part.tip { "in a fresh worktree" } else { "once merged with the branch's new commits" };
            return refuse(format!("{result} {place}\n{}\nThe whole output is in {}", failure.excerpt, failure.log));
        }
        let flaky: Vec<String> = results.iter().filter(|result| result.is_flaky()).map(ToString::to_string).collect();
        if !self.settings.review.whole_run {
            return Ok(flaky);
        }
        match self.attempt(&self.final_review(part, request, results)?, cancel, &channel).outcome {
            Outcome::Reviewed { findings }
                if findings.iter().all(|finding| finding.severity > self.settings.review.threshold) =>
            {
                Ok(flaky
                    .into_iter()
                    .chain(findings.iter().map(|finding| format!("the final review found: {finding}")))
                    .collect())
            }
            Outcome::Reviewed { findings } => {
                refuse(format!("the final review found: {}", list(findings))).map_err(|problem| {
                    problem.hint(
                        "mend that with `laneway add`, or turn review.final off and run `laneway resume --reload`",
                    )
                })
            }
            Outcome::Rejected { setback } => refuse(setback.to_string()),
            Outcome::Outage(outage) => refuse(format!("the reviewer is unavailable: {}", outage.message)),
            Outcome::Unworkable { cause } | Outcome::Fault { cause } => refuse(cause),
            _ => refuse("the final review was cut short".into()),
        }
    }

    fn named(&self, stem: &str) -> String {
        self.name.map_or(stem.into(), |name| format!("{stem} in {name}"))
    }

    fn final_review(
        &self,
        part: &RepoBranch,
        request: &IntegrateRequest,
        checks: Vec<CheckResult>,
    ) -> Result<AttemptRequest> {
        let (id, mut number) = (self.named(WHOLE_RUN), 1);
        while self.repo.resolve(&super::work_ref(self.run, &id, number))?.is_some() {
            number += 1;
        }
        let describe = |task: &Arc<Task>| {
            format!("### {}: {}\n\n{}\n\n", task.id, task.title, abridge(task.instruction.text(), 2000))
        };
        let (agent, base) = (self.settings.reviewer.first().cloned(), part.base.clone());
        Ok(AttemptRequest {
            task: Arc::new(Task::new(&id, Instruction::Prompt(request.tasks.iter().map(describe).collect()))),
            assignment: Assignment {
                number,
                attempt: 1,
                role: Role::Review,
                agent,
                effort: None,
                probe: false,
                base: base.clone(),
                ahead: Vec::new(),
            },
            ahead: Vec::new(),
            work: Some(Work::new(branch_ref(self.run), part.tip.clone(), base)),
            session: None,
            references: Vec::new(),
            accepted_paths: Vec::new(),
            budget_usd: None,
            briefing: Briefing {
                checks,
                findings: request.findings.clone(),
                concerns: request.concerns.clone(),
                ..Briefing::default()
            },
        })
    }
}
