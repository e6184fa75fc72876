//! `laneway plan`: a run of one read-only task, whose draft becomes a `tasks.toml`.

mod file;

use std::path::PathBuf;
use std::sync::Arc;

use super::start::{new_spec, run_id};
use super::{Caller, Hosting, Result, Service, Session, retry_while_locked};
use crate::engine::Command;
use crate::model::plan::{self, Changes, Graph, Instruction, Standing, Task, TaskKind};
use crate::model::{Problem, ProblemKind, RunKind, RunOptions, RunSpec};
use crate::protocol::{DraftPlan, Drafted};
use crate::runner::StartRequest;
use crate::{config, dirs, text};

const USUAL_FILE: &str = "tasks.toml";

/// What is needed once the planner is done.
pub struct PendingDraft {
    run: String,
    path: PathBuf,
    /// The file as it was.
    before: Option<String>,
    params: DraftPlan,
}

impl Service {
    pub fn draft_plan(&self, params: DraftPlan, caller: &Caller) -> Result<Drafted> {
        let (session, pending) = self.begin_draft(params, Hosting::Detached)?;
        let run = self.run(Some(&session.run))?;
        run.wait_for_exit(&caller.cancel, None)?;
        // Nobody is left to take the draft.
        if caller.cancel.is_cancelled() {
            run.send(Command::Stop)?;
        }
        self.finish_draft(pending)
    }

    pub fn begin_draft(&self, params: DraftPlan, hosting: Hosting) -> Result<(Session, PendingDraft)> {
        let (project, folder) = (self.project()?, self.folder()?);
        let path = params.out.as_ref().map_or(project.repo.root().join(USUAL_FILE), |out| folder.join(out));
        let before = read(&path)?;
        let occasion = occasion(&params, &path, before.as_deref())?;
        let options = RunOptions { agent: params.agent.clone(), model: params.model.clone(), ..RunOptions::default() };
        let mut settings = config::load(project.repo.root(), &project.plugins, &options)?;
        (settings.notify, settings.worktree.setup, settings.cluster) = (None, None, None);
        if options.agent.is_some() || options.model.is_some() {
            settings.planner.clear();
        }
        let task = Task {
            kind: TaskKind::Draft,
            changes: Changes::Forbidden,
            attachments: project.attach(&folder, &params.attach)?,
            ..Task::new("plan", Instruction::Prompt(occasion))
        };
        project.agents_for(&settings, [&task])?;
        let spec = RunSpec {
            id: format!("plan-{}", run_id()),
            kind: RunKind::Drafting,
            repos: project.sites(&settings)?,
            tasks: vec![Arc::new(task)],
            ..new_spec(project.repo.start(None)?, settings)
        };
        let request = StartRequest::Start { spec: Box::new(spec), first: Vec::new() };
        let session = retry_while_locked(request.run(), || project.host(&request, hosting))?;
        Ok((session, PendingDraft { run: request.run().into(), path, before, params }))
    }

    pub fn finish_draft(&self, PendingDraft { run, path, before, params }: PendingDraft) -> Result<Drafted> {
        let run = self.run(Some(&run))?;
        let (state, status) = (run.state()?, run.status()?);
        let Some(draft) = state.tasks.first().and_then(|entry| entry.output.draft.as_ref()) else {
            let reason = state.tasks.first().and_then(crate::present::task_reason).or(status.reason);
            return Err(Problem::new(
                ProblemKind::NotAccepted,
                format!("no plan was written: {}", reason.unwrap_or("it was cut short".into())),
            )
            .hint(format!("`laneway logs plan {}` shows what the planner did", run.id)));
        };
        let attached: Vec<&String> =
            state.tasks.iter().flat_map(|entry| &entry.task.attachments).map(|file| &file.path).collect();
        let revised = before.as_deref().filter(|_| params.refine.is_some());
        let after = file::write(revised.unwrap_or_default(), params.goal.as_deref(), &attached, &draft.tasks)?;
        let keep = |name: &str, text: &str| {
            let kept = dirs::run(run.common_dir(), &run.id).join(name);
            dirs::replace(&kept, text).map(|()| kept.display().to_string())
        };
        if read(&path)? != before {
            let cause = format!("{} changed while the planner worked, so it was left alone", path.display());
            return Err(Problem::new(ProblemKind::Refused, cause)
                .hint(format!("the draft is in {}", keep("draft.toml", &after)?)));
        }
        let previous = before.as_deref().map(|text| keep("previous.toml", text)).transpose()?;
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        fs_err::write(&path, &after)?;

        let mut tasks = plan::inline(draft.tasks.clone()).tasks;
        tasks.retain(|task| task.standing == Standing::Open);
        let graph = Graph::new(tasks.iter());
        let ids = |positions: Vec<usize>| positions.into_iter().map(|at| tasks[at].id.clone()).collect();
        Ok(Drafted {
            path: path.display().to_string(),
            order: ids(graph.order()),
            critical_path: ids(graph.critical_path()),
            parallelism: graph.width(),
            overlaps: overlaps(&tasks, &graph).map(ids).collect(),
            diff: revised.map(|old| {
                similar::TextDiff::from_lines(old, &after).unified_diff().header("before", "after").to_string()
            }),
            previous,
            usage: status.usage,
            tasks: tasks.into_iter().map(Into::into).collect(),
        })
    }
}

fn read(path: &std::path::Path) -> Result<Option<String>> {
    dirs::if_found(text::read(path))
        .map_err(|error| Problem::new(ProblemKind::Plan, format!("cannot read {}: {error}", path.display())))
}

fn occasion(params: &DraftPlan, path: &std::path::Path, before: Option<&str>) -> Result<String> {
    let refuse = |cause: &str, hint: &str| {
        Err(Problem::new(ProblemKind::Refused, format!("{} {cause}", path.display())).hint(hint))
    };
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let goal = given(&params.goal).map(|goal| format!("Plan the work for this goal: {goal}\n\n"));
    match (given(&params.refine), before) {
        _ if path.extension().is_none_or(|extension| extension != "toml") => refuse("is no name for a plan in TOML", "give --out a name that ends in .toml"),
        (Some(_), None) => refuse("does not exist, so there is no plan to refine", "name the plan with --out"),
        (Some(wish), Some(plan)) => file::parse(plan).map(|_| {
            format!(
                "{}Revise the plan below as the user asks: {wish}\n\nGive the whole plan again. Keep the id and every field \
                 of a task that need not change, `done` included.\n\n````toml\n{plan}\n````",
                goal.unwrap_or_default()
            )
        }),
        (None, Some(_)) if !params.force => refuse("exists already", "revise it with --refine, replace it with --force, or name another with --out"),
        (None, _) => goal.ok_or_else(|| Problem::new(ProblemKind::Refused, "there is no goal to plan for").hint("say what is to be done")),
    }
}

/// Pairs that could run together but for their scopes.
fn overlaps(tasks: &[Task], graph: &Graph) -> impl Iterator<Item = Vec<usize>> {
    let claims: Vec<_> = tasks.iter().map(Task::claim).collect();
    let ancestors: Vec<_> = (0..tasks.len()).map(|at| graph.with_prerequisites([at])).collect();
    let pairs = (0..tasks.len()).flat_map(|one| (one + 1..tasks.len()).map(move |other| (one, other)));
    let clash = move |&(one, other): &(usize, usize)| {
        let is_ordered = ancestors[one].contains(&other) || ancestors[other].contains(&one);
        !is_ordered && claims[one].overlaps(&claims[other])
    };
    pairs.filter(clash).map(|(one, other)| vec![one, other])
}
