//! Fills in the templates in `prompts/`.

use serde_json::{Value, json};

use super::Attempt;
use crate::git::Binaries;
use crate::job::{AttemptRequest, Result, Setback};
use crate::memory::Memory;
use crate::protocol::{Problem, ProblemKind};

const TASK: &str = include_str!("../prompts/task.md");
const STEER: &str = include_str!("../prompts/steer.md");
const REVIEW: &str = include_str!("../prompts/review.md");
/// Past this a reviewer gets names and figures, and reads the files itself.
const MAX_DIFF_BYTES: usize = 100 << 10;
const MAX_RIVALS: usize = 10;

impl Attempt<'_> {
    /// Empty for a task that is a command.
    pub(super) fn task_prompt(&self) -> Result<String> {
        let (repo, AttemptRequest { task, briefing, .. }) = (&self.jobs.repo, self.request);
        if !task.uses_agent() {
            return Ok(String::new());
        }
        // The tasks that this one ran into: by a conflict, or perhaps by failing a check only together.
        let mut rivals = Vec::new();
        for landed in &briefing.landed_since {
            let conflicts = &self.progress.conflicts;
            let is_rival = match (&conflicts[..], &briefing.setback) {
                ([], setback) => matches!(setback, Some(Setback::Checks { .. })),
                _ => repo
                    .changes(&repo.first_parent(&landed.commit)?, &landed.commit)?
                    .iter()
                    .any(|(path, _)| conflicts.contains(path)),
            };
            if is_rival && rivals.len() < MAX_RIVALS {
                rivals
                    .push(json!({"id": landed.task.id, "title": landed.task.title, "text": landed.task.action.text()}));
            }
        }
        let super::Progress { continues, conflicts, left_out, .. } = &self.progress;
        let recalled = self.request.work.as_ref().filter(|_| briefing.recalled);
        self.render(
            TASK,
            json!({"continues": continues, "conflicts": conflicts, "rivals": rivals, "recalled": recalled, "left_out": left_out}),
        )
    }

    pub(super) fn review_prompt(&self, complaint: Option<&str>) -> Result<String> {
        let repo = &self.jobs.repo;
        let work = self
            .request
            .work
            .as_ref()
            .ok_or_else(|| Problem::new(ProblemKind::System, "there is no work to review"))?;
        let change = work.change(repo)?;
        let patch = repo.patch(&work.base, &change, Binaries::Named, MAX_DIFF_BYTES)?;
        let diff = if patch.truncated { repo.diff_summary(&work.base, &change)? } else { patch.text() };
        let results: Vec<String> = self.request.briefing.checks.iter().map(ToString::to_string).collect();
        let diff = crate::text::abridge(&diff, MAX_DIFF_BYTES);
        self.render(REVIEW, json!({"base": work.base, "diff": diff, "huge": patch.truncated, "results": results, "complaint": complaint}))
    }

    pub(super) fn steer_prompt(&self, message: &str) -> String {
        self.jobs.secrets.mask(&crate::text::render(STEER, json!({"message": message})).unwrap_or(message.into()))
    }

    fn render(&self, template: &str, mut values: Value) -> Result<String> {
        let AttemptRequest { task, briefing, .. } = self.request;
        values["goal"] = json!(self.jobs.goal);
        values["task"] = json!({"id": task.id, "title": task.title, "text": task.action.text(), "scope": task.scope, "read_only": task.is_read_only()});
        values["checks"] = json!(self.check_commands());
        values["plans"] = json!(task.origin.iter().flat_map(|origin| &origin.mark).collect::<Vec<_>>());
        values["context"] =
            json!(task.context.iter().filter_map(|path| self.jobs.context.get_key_value(path)).collect::<Vec<_>>());
        values["prerequisites"] = json!(briefing.prerequisites);
        values["setback"] = json!(briefing.setback);
        values["steers"] = json!(self.steers);
        values["answers"] = json!(briefing.answers);
        values["learnings"] = json!(Memory::of(self.jobs.repo.common_dir()).list()?);
        values["note"] = json!(briefing.note);
        values["last_message"] = json!(briefing.last_message);
        values["findings"] = json!(briefing.findings.iter().map(ToString::to_string).collect::<Vec<_>>());
        values["concerns"] = json!(briefing.concerns);
        Ok(crate::text::render(template, values)?)
    }
}
