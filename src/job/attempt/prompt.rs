//! Fills in the templates in `prompts/`.
//!
//! Projects write templates of their own, so the names of the values are fixed. `docs/prompts.md` lists them.

use serde_json::{Value, json};

use super::{Attempt, learnings};
use crate::git::Binaries;
use crate::job::Result;
use crate::memory::Memory;
use crate::model::plan::{ExistingTask, PlanOutline, Task, TaskKind};
use crate::model::{
    AttemptRequest, LandedTask, OtherTask, PrerequisiteReport, Problem, ProblemKind, Rejection, Replan, Role,
};
use crate::present::{outline_state, prerequisite_message, task_text, task_title};
use crate::text::{abridge, one_line, render_with};

/// The sections on attachments and other repositories, which any template can include as "exhibits".
const INPUTS_SECTIONS: &str = include_str!("../prompts/exhibits.md");
/// What an agent that may not write is told of the sandbox, which any template can include as "read_only".
const READ_ONLY_SECTION: &str = include_str!("../prompts/read_only.md");
/// A reviewer of a larger change gets only file names and line counts, and reads the files itself.
const MAX_DIFF_BYTES: usize = 100 << 10;
/// Context files past this total are only named, so that a change with many specifications still fits in a prompt.
const MAX_CONTEXT_BYTES: usize = 200 << 10;
const MAX_TITLE_BYTES: usize = 200;
const MAX_CLASHING_TASKS: usize = 10;
/// The final reviewer is shown this much of each landed task's text.
const MAX_LANDED_TEXT_BYTES: usize = 2000;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Template {
    Task,
    Steer,
    Review,
    Plan,
    Judge,
}

impl Template {
    fn built_in_text(self) -> &'static str {
        match self {
            Self::Task => include_str!("../prompts/task.md"),
            Self::Steer => include_str!("../prompts/steer.md"),
            Self::Review => include_str!("../prompts/review.md"),
            Self::Plan => include_str!("../prompts/plan.md"),
            Self::Judge => include_str!("../prompts/judge.md"),
        }
    }
}

impl Attempt<'_> {
    /// Returns the prompt for work on the task, which is empty if the task is a command.
    pub(super) fn task_prompt(&self) -> Result<String> {
        let AttemptRequest { task, briefing, work, .. } = self.request;
        if !task.uses_agent() {
            return Ok(String::new());
        }
        let clashing_tasks: Vec<Value> = self.clashing_tasks()?.into_iter().map(clashing_task_value).collect();
        let recalled_work = if briefing.recalled { work.as_ref() } else { None };
        let values = json!({
            "continues": self.progress.continues,
            "conflicts": self.progress.conflicts,
            "rivals": clashing_tasks,
            "recalled": recalled_work,
            "left_out": self.progress.left_out,
        });
        self.render(Template::Task, values)
    }

    pub(super) fn plan_prompt(&self) -> Result<String> {
        self.render(Template::Plan, json!({}))
    }

    /// Returns the prompt for a reviewer or a judge. `complaint` says what was wrong with its first reply.
    pub(super) fn review_prompt(&self, complaint: Option<&str>) -> Result<String> {
        let AttemptRequest { assignment, briefing, work, .. } = self.request;
        if assignment.role == Role::Judge {
            return self.render(Template::Judge, json!({"complaint": complaint}));
        }
        let Some(work) = work else {
            return Err(Problem::new(ProblemKind::System, "there is no work to review").into());
        };
        let repo = self.context.repo;
        let change = work.change(repo)?;
        let patch = repo.patch(&work.base, &change, Binaries::Named, MAX_DIFF_BYTES)?;
        let diff = if patch.truncated { repo.diff_summary(&work.base, &change)? } else { patch.text() };
        let values = json!({
            "base": work.base,
            "diff": abridge(&diff, MAX_DIFF_BYTES),
            "huge": patch.truncated,
            "results": in_words(&briefing.checks),
            "complaint": complaint,
        });
        self.render(Template::Review, values)
    }

    /// A broken template must not keep the user's message from the agent, which then gets the bare message.
    pub(super) fn steer_prompt(&self, message: &str) -> String {
        let prompt = self.render(Template::Steer, json!({"message": message})).unwrap_or_else(|_| message.to_owned());
        self.context.secrets.mask(&prompt)
    }

    /// Returns the tasks that landed after the earlier work began, and that the work may have run into.
    fn clashing_tasks(&self) -> Result<Vec<&Task>> {
        let mut tasks: Vec<&Task> = Vec::new();
        for landed in &self.request.briefing.landed_since {
            if tasks.len() < MAX_CLASHING_TASKS && self.may_clash_with(landed)? {
                tasks.push(&landed.task);
            }
        }
        Ok(tasks)
    }

    fn may_clash_with(&self, landed: &LandedTask) -> Result<bool> {
        let conflicts = &self.progress.conflicts;
        if conflicts.is_empty() {
            // A check may fail only with both changes in place, and nothing shows which landed task is the other.
            return Ok(matches!(self.request.briefing.rejection, Some(Rejection::Checks { .. })));
        }
        let repo = self.context.repo;
        let parent = repo.first_parent(&landed.commit)?;
        let changes = repo.changes(&parent, &landed.commit)?;
        Ok(changes.iter().any(|(path, _)| conflicts.contains(path)))
    }

    /// Fills in the project's own template if it has one, which can include the built-in one as "default".
    fn render(&self, template: Template, mut values: Value) -> Result<String> {
        self.add_common_values(&mut values)?;
        let name = template.to_string();
        let built_in = template.built_in_text();
        let text = self.context.settings.prompts.get(&name).map_or(built_in, String::as_str);
        let includes = [("exhibits", INPUTS_SECTIONS), ("read_only", READ_ONLY_SECTION), ("default", built_in)];
        match render_with(text, &includes, values) {
            Ok(prompt) => Ok(prompt),
            Err(error) => {
                let message = format!(".laneway/prompts/{name}.md cannot be filled in: {error}");
                let hint = "mend it, and resume with the settings reloaded";
                Err(Problem::new(ProblemKind::Settings, message).hint(hint).into())
            }
        }
    }

    /// Adds the values that every template gets.
    fn add_common_values(&self, values: &mut Value) -> Result<()> {
        let AttemptRequest { task, briefing, .. } = self.request;
        let run = &self.context.run_context.run;
        let mut context_files: Vec<(&String, &String)> = Vec::new();
        let mut unquoted_files: Vec<&String> = Vec::new();
        let mut quoted_bytes = 0;
        for (path, text) in task.context.iter().filter_map(|path| run.context.get_key_value(path)) {
            if quoted_bytes + text.len() <= MAX_CONTEXT_BYTES {
                quoted_bytes += text.len();
                context_files.push((path, text));
            } else {
                unquoted_files.push(path);
            }
        }
        let other_tasks: Vec<Value> = briefing.other_tasks.iter().map(other_task_value).collect();
        let other_repos: Vec<_> = self.inputs.repos().collect();
        let prerequisites: Vec<Value> = briefing.prerequisites.iter().map(prerequisite_value).collect();
        let learnings = learnings::choose(Memory::of(self.context.home.common_dir()).list()?, task);

        values["task"] = self.task_value();
        values["goal"] = json!(run.goal);
        values["checks"] = json!(self.check_commands());
        values["plans"] = json!(self.done_mark_files());
        values["context"] = json!(context_files);
        values["more_context"] = json!(unquoted_files);
        values["other_tasks"] = json!(other_tasks);
        values["sandboxed"] = json!(self.context.settings.sandbox.enabled);
        values["attachments"] = json!(self.inputs.files);
        values["repos"] = json!(other_repos);
        values["prerequisites"] = json!(prerequisites);
        values["setback"] = json!(briefing.rejection);
        values["last_message"] = json!(briefing.last_message);
        values["findings"] = json!(in_words(&briefing.findings));
        values["concerns"] = json!(in_words(&briefing.concerns));
        values["note"] = json!(briefing.note);
        values["steers"] = json!(self.steers);
        values["answers"] = json!(briefing.answers);
        values["learnings"] = json!(learnings);
        values["replans"] = json!(self.context.settings.replan != Replan::Off);
        values["frame"] = json!(briefing.outline.as_ref().map(outline_value));
        Ok(())
    }

    fn task_value(&self) -> Value {
        let AttemptRequest { task, briefing, .. } = self.request;
        // A final review holds the run's work against all that the landed tasks asked for.
        let text: String = if task.kind == TaskKind::FinalReview {
            briefing.landed_since.iter().map(landed_task_section).collect()
        } else {
            task_text(task).into_owned()
        };
        json!({
            "id": task.id,
            "title": task_title(task),
            "text": text,
            "scope": task.scope,
            "read_only": task.is_read_only(),
        })
    }

    /// Returns the files in this worktree that hold the task's done mark. Only the plan's own repository has any.
    fn done_mark_files(&self) -> &[String] {
        match &self.request.task.origin {
            Some(origin) if self.context.name.is_none() => origin.mark.as_slice(),
            _ => &[],
        }
    }
}

fn clashing_task_value(task: &Task) -> Value {
    json!({"id": task.id, "title": task_title(task), "text": task_text(task)})
}

fn other_task_value(task: &OtherTask) -> Value {
    json!({"id": task.id, "title": one_line(&abridge(&task.title, MAX_TITLE_BYTES)), "state": task.state.to_string()})
}

fn prerequisite_value(report: &PrerequisiteReport) -> Value {
    json!({"id": report.id, "title": report.title, "message": prerequisite_message(&report.outcome)})
}

fn outline_value(outline: &PlanOutline) -> Value {
    let present: Vec<Value> = outline.present.iter().map(existing_task_value).collect();
    json!({"present": present, "agents": outline.agents, "repos": outline.repos})
}

fn existing_task_value(task: &ExistingTask) -> Value {
    json!({"id": task.id, "title": task.title, "needs": task.needs, "state": outline_state(task)})
}

fn landed_task_section(landed: &LandedTask) -> String {
    let task = &landed.task;
    let text = task_text(task);
    format!("### {}: {}\n\n{}\n\n", task.id, task_title(task), abridge(&text, MAX_LANDED_TEXT_BYTES))
}

fn in_words<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}
