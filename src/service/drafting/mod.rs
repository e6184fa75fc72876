//! `laneway plan`: a run of one read-only task, whose draft becomes a `tasks.toml`.

mod file;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::start::{ids_at, new_run_id, new_spec};
use super::{Caller, Hosting, Project, Result, Run, RunHandle, Service, retry_while_locked};
use crate::engine::Command;
use crate::model::plan::{self, Changes, Graph, Instruction, Standing, Task, TaskId, TaskKind};
use crate::model::{Problem, ProblemKind, RunKind, RunOptions, RunSpec, Settings};
use crate::protocol::{DraftPlan, Drafted};
use crate::runner::StartRequest;
use crate::{config, dirs, present, text};

const DEFAULT_FILE: &str = "tasks.toml";

/// What [`Service::finish_draft`] needs once the planner is done.
pub struct PendingDraft {
    run: String,
    path: PathBuf,
    /// The file's text when the planner started, if the file existed.
    before: Option<String>,
    params: DraftPlan,
}

impl Service {
    pub fn draft_plan(&self, params: DraftPlan, caller: &Caller) -> Result<Drafted> {
        let (handle, pending) = self.begin_draft(params, Hosting::Detached)?;
        let run = self.run(Some(&handle.run))?;
        run.wait_for_exit(&caller.cancel, None)?;
        // Once the request is cancelled, nobody is left to take the draft.
        if caller.cancel.is_cancelled() {
            run.send(Command::Stop)?;
        }
        self.finish_draft(pending)
    }

    pub fn begin_draft(&self, params: DraftPlan, hosting: Hosting) -> Result<(RunHandle, PendingDraft)> {
        let project = self.project()?;
        let folder = self.folder()?;
        let path = match &params.out {
            Some(out) => folder.join(out),
            None => project.repo.root().join(DEFAULT_FILE),
        };
        let before = read_if_present(&path)?;
        let prompt = planner_prompt(&params, &path, before.as_deref())?;
        let settings = drafting_settings(&project, &params)?;
        let _attachments = project.protect_attachments()?;
        let task = Task {
            kind: TaskKind::Draft,
            changes: Changes::Forbidden,
            attachments: project.pin_named_files(&folder, &params.attach)?,
            ..Task::new("plan", Instruction::Prompt(prompt))
        };
        project.supported_agents_for(&settings, [&task])?;
        let spec = RunSpec {
            id: format!("plan-{}", new_run_id()),
            kind: RunKind::Drafting,
            repos: project.other_repos(&settings)?,
            tasks: vec![Arc::new(task)],
            ..new_spec(project.repo.start(None)?, settings)
        };
        let request = StartRequest::Start { spec: Box::new(spec), first: Vec::new() };
        let handle = retry_while_locked(request.run(), || project.start_runner(&request, hosting))?;
        Ok((handle, PendingDraft { run: request.run().into(), path, before, params }))
    }

    pub fn finish_draft(&self, pending: PendingDraft) -> Result<Drafted> {
        let PendingDraft { run, path, before, params } = pending;
        let run = self.run(Some(&run))?;
        let state = run.state()?;
        let status = run.status()?;
        let planner = state.tasks.first();
        let Some(draft) = planner.and_then(|entry| entry.output.draft.as_ref()) else {
            let reason = planner.and_then(present::task_reason).or(status.reason);
            let cause = format!("no plan was written: {}", reason.as_deref().unwrap_or("it was cut short"));
            let hint = format!("`laneway logs plan {}` shows what the planner did", run.id);
            return Err(Problem::new(ProblemKind::NotAccepted, cause).hint(hint));
        };
        let attached: Vec<&String> =
            state.tasks.iter().flat_map(|entry| &entry.task.attachments).map(|file| &file.path).collect();
        let refined = if params.refine.is_some() { before.as_deref() } else { None };
        let after = file::render(refined.unwrap_or_default(), params.goal.as_deref(), &attached, &draft.tasks)?;
        let previous = run.replace_plan_file(&path, before.as_deref(), &after)?;

        let mut tasks = plan::inline(draft.tasks.clone()).tasks;
        tasks.retain(|task| task.standing == Standing::Open);
        let graph = Graph::new(tasks.iter());
        Ok(Drafted {
            path: path.display().to_string(),
            order: ids_at(&tasks, graph.order()),
            critical_path: ids_at(&tasks, graph.critical_path()),
            parallelism: graph.width(),
            overlaps: overlapping_pairs(&tasks, &graph),
            diff: refined.map(|old| {
                similar::TextDiff::from_lines(old, &after).unified_diff().header("before", "after").to_string()
            }),
            previous,
            usage: status.usage,
            tasks: tasks.into_iter().map(Into::into).collect(),
        })
    }
}

impl Run {
    /// Writes the plan, unless the file has changed since it held `before`. Returns the path of a copy of the old file.
    fn replace_plan_file(&self, path: &Path, before: Option<&str>, after: &str) -> Result<Option<String>> {
        if read_if_present(path)?.as_deref() != before {
            let cause = format!("{} changed while the planner worked, so it was left alone", path.display());
            let hint = format!("the draft is in {}", self.save_copy("draft.toml", after)?);
            return Err(Problem::new(ProblemKind::Refused, cause).hint(hint));
        }
        let previous = match before {
            Some(text) => Some(self.save_copy("previous.toml", text)?),
            None => None,
        };
        if let Some(folder) = path.parent() {
            fs_err::create_dir_all(folder)?;
        }
        fs_err::write(path, after)?;
        Ok(previous)
    }

    /// Saves a file in the run's folder, and returns its path.
    fn save_copy(&self, name: &str, text: &str) -> Result<String> {
        let path = dirs::run(self.common_dir(), &self.id).join(name);
        dirs::replace(&path, text)?;
        Ok(path.display().to_string())
    }
}

fn read_if_present(path: &Path) -> Result<Option<String>> {
    dirs::if_found(text::read(path))
        .map_err(|error| Problem::new(ProblemKind::Plan, format!("cannot read {}: {error}", path.display())))
}

/// The planner only reads, on this machine, while the user waits. So it needs no set-up, cluster or notification.
fn drafting_settings(project: &Project, params: &DraftPlan) -> Result<Settings> {
    let options = RunOptions { agent: params.agent.clone(), model: params.model.clone(), ..RunOptions::default() };
    let mut settings = config::load(project.repo.root(), &project.plugins, &options)?;
    settings.notify = None;
    settings.worktree.setup = None;
    settings.cluster = None;
    if options.agent.is_some() || options.model.is_some() {
        settings.planner.clear();
    }
    Ok(settings)
}

/// Returns what the planner is asked to do. Fails if the request does not fit the file at `path`.
fn planner_prompt(params: &DraftPlan, path: &Path, before: Option<&str>) -> Result<String> {
    let refusal =
        |cause: &str, hint: &str| Problem::new(ProblemKind::Refused, format!("{} {cause}", path.display())).hint(hint);
    if path.extension().is_none_or(|extension| extension != "toml") {
        return Err(refusal("is no name for a plan in TOML", "give --out a name that ends in .toml"));
    }
    let goal = non_blank(params.goal.as_deref()).map(|goal| format!("Plan the work for this goal: {goal}\n\n"));
    if let Some(request) = non_blank(params.refine.as_deref()) {
        let Some(plan) = before else {
            return Err(refusal("does not exist, so there is no plan to refine", "name the plan with --out"));
        };
        file::parse(plan)?;
        return Ok(format!(
            "{}Revise the plan below as the user asks: {request}\n\nGive the whole plan again. Keep the id and every \
             field of a task that need not change, `done` included.\n\n````toml\n{plan}\n````",
            goal.unwrap_or_default()
        ));
    }
    if before.is_some() && !params.force {
        let hint = "revise it with --refine, replace it with --force, or name another with --out";
        return Err(refusal("exists already", hint));
    }
    goal.ok_or_else(|| {
        Problem::new(ProblemKind::Refused, "there is no goal to plan for").hint("say what is to be done")
    })
}

fn non_blank(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

/// Returns the pairs of tasks that could run together but for their scopes.
fn overlapping_pairs(tasks: &[Task], graph: &Graph) -> Vec<Vec<TaskId>> {
    let claims: Vec<_> = tasks.iter().map(Task::claim).collect();
    let ancestors: Vec<_> = (0..tasks.len()).map(|at| graph.with_prerequisites([at])).collect();
    let mut pairs = Vec::new();
    for (first, first_claim) in claims.iter().enumerate() {
        for (second, second_claim) in claims.iter().enumerate().skip(first + 1) {
            let is_ordered = ancestors[first].contains(&second) || ancestors[second].contains(&first);
            if !is_ordered && first_claim.overlaps(second_claim) {
                pairs.push(ids_at(tasks, vec![first, second]));
            }
        }
    }
    pairs
}
