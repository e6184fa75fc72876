//! Fills in the templates in `prompts/`.

use serde_json::{Value, json};

use super::Attempt;
use crate::git::Binaries;
use crate::job::Result;
use crate::memory::Memory;
use crate::model::{AttemptRequest, Problem, ProblemKind, Rejection, Replan, Role};

const TEMPLATES: [(&str, &str); 5] = [
    ("task", include_str!("../prompts/task.md")),
    ("steer", include_str!("../prompts/steer.md")),
    ("review", include_str!("../prompts/review.md")),
    ("plan", include_str!("../prompts/plan.md")),
    ("judge", include_str!("../prompts/judge.md")),
];
const EXHIBITS: &str = include_str!("../prompts/exhibits.md");
/// Past this a reviewer gets names and figures, and reads the files itself.
const MAX_DIFF_BYTES: usize = 100 << 10;
const MAX_RIVALS: usize = 10;

impl Attempt<'_> {
    /// Empty for a task that is a command.
    pub(super) fn task_prompt(&self) -> Result<String> {
        let (repo, AttemptRequest { task, briefing, .. }) = (self.jobs.repo, self.request);
        if !task.uses_agent() {
            return Ok(String::new());
        }
        // The tasks that this one ran into: by a conflict, or perhaps by failing a check only together.
        let mut rivals = Vec::new();
        for landed in &briefing.landed_since {
            let conflicts = &self.progress.conflicts;
            let is_rival = match (&conflicts[..], &briefing.setback) {
                ([], setback) => matches!(setback, Some(Rejection::Checks { .. })),
                _ => repo
                    .changes(&repo.first_parent(&landed.commit)?, &landed.commit)?
                    .iter()
                    .any(|(path, _)| conflicts.contains(path)),
            };
            if is_rival && rivals.len() < MAX_RIVALS {
                rivals.push(
                    json!({"id": landed.task.id, "title": landed.task.title, "text": landed.task.instruction.text()}),
                );
            }
        }
        let super::Progress { continues, conflicts, left_out, .. } = &self.progress;
        let recalled = self.request.work.as_ref().filter(|_| briefing.recalled);
        self.render(
            "task",
            json!({"continues": continues, "conflicts": conflicts, "rivals": rivals, "recalled": recalled, "left_out": left_out}),
        )
    }

    pub(super) fn plan_prompt(&self) -> Result<String> {
        self.render("plan", json!({}))
    }

    pub(super) fn review_prompt(&self, complaint: Option<&str>) -> Result<String> {
        if self.request.assignment.role == Role::Judge {
            return self.render("judge", json!({"complaint": complaint}));
        }
        let repo = self.jobs.repo;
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
        self.render("review", json!({"base": work.base, "diff": diff, "huge": patch.truncated, "results": results, "complaint": complaint}))
    }

    pub(super) fn steer_prompt(&self, message: &str) -> String {
        self.jobs.secrets.mask(&self.render("steer", json!({"message": message})).unwrap_or(message.into()))
    }

    /// A project's own template can include Laneway's as "default".
    fn render(&self, name: &str, mut values: Value) -> Result<String> {
        let AttemptRequest { task, briefing, .. } = self.request;
        values["goal"] = json!(self.jobs.run_context.run.goal);
        values["task"] = json!({"id": task.id, "title": task.title, "text": task.instruction.text(), "scope": task.scope, "read_only": task.is_read_only()});
        values["checks"] = json!(self.check_commands());
        values["plans"] = json!(
            task.origin.iter().filter(|_| self.jobs.name.is_none()).flat_map(|origin| &origin.mark).collect::<Vec<_>>()
        );
        values["context"] = json!(
            task.context
                .iter()
                .filter_map(|path| self.jobs.run_context.run.context.get_key_value(path))
                .collect::<Vec<_>>()
        );
        values["prerequisites"] = json!(briefing.prerequisites);
        values["setback"] = json!(briefing.setback);
        values["steers"] = json!(self.steers);
        values["answers"] = json!(briefing.answers);
        values["learnings"] = json!(Memory::of(self.jobs.home.common_dir()).list()?);
        values["note"] = json!(briefing.note);
        values["last_message"] = json!(briefing.last_message);
        values["findings"] = json!(briefing.findings.iter().map(ToString::to_string).collect::<Vec<_>>());
        values["concerns"] = json!(briefing.concerns);
        values["frame"] = json!(briefing.frame);
        values["attachments"] = json!(self.exhibits.files);
        values["repos"] = json!(self.exhibits.repos().collect::<Vec<_>>());
        values["replans"] = json!(self.jobs.settings.replan != Replan::Off);
        let default = TEMPLATES.iter().find(|(known, _)| *known == name).map_or("", |(_, text)| text);
        let template = self.jobs.settings.prompts.get(name).map_or(default, String::as_str);
        let rendered = crate::text::render_with(template, &[("exhibits", EXHIBITS), ("default", default)], values);
        Ok(rendered.map_err(|error| {
            Problem::new(ProblemKind::Settings, format!(".laneway/prompts/{name}.md cannot be filled in: {error}"))
                .hint("mend it, and resume with --reload")
        })?)
    }
}
