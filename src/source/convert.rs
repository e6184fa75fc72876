//! From what plugins and clients give, to the plan's own types.

use std::collections::HashSet;

use crate::plan::{Action, Changes, Marking, Origin, Plan, Source, Standing, Task};
use crate::plugin::source_api as api;
use crate::protocol::{Diagnostic, Enforcement, InlineTask, Severity, Size, Unit};

pub fn inline(tasks: Vec<InlineTask>) -> Plan {
    let mut plan = Plan::default();
    for task in tasks {
        let mut error =
            |code, cause| plan.diagnostics.push(Diagnostic::error(code, format!("task `{}` {cause}", task.id)));
        if !task.id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
            error("invalid-id", "needs an id made of letters, digits, `.`, `_` and `-`");
        }
        if task.prompt.is_some() && task.run.is_some() {
            error("two-actions", "has both `prompt` and `run`; keep one");
        }
        let InlineTask { id, title, prompt, run, needs, scope, enforcement, checks, size, agent, read_only, done } =
            task;
        let action = run.map_or(Action::Prompt(prompt.or(title.clone()).unwrap_or_default()), Action::Run);
        let changes = if read_only { Changes::Forbidden } else { Changes::Required };
        let standing = if done { Standing::Done } else { Standing::Open };
        let title = title.unwrap_or(id.clone());
        plan.tasks.push(Task {
            title,
            needs,
            scope,
            enforcement,
            checks,
            size,
            agent,
            changes,
            standing,
            ..Task::new(&id, action)
        });
    }
    plan
}

pub fn request(source: &Source) -> api::Request {
    let unit = if source.unit == Unit::Section { api::Unit::Section } else { api::Unit::Leaf };
    api::Request { path: source.path.clone(), unit, goal: source.goal.clone() }
}

pub fn task(mut read: api::Task, source: &Source) -> Task {
    let origin = Origin {
        source: source.clone(),
        id: read.id.clone(),
        path: read.path,
        line: read.line,
        mark: read.mark,
        marking: Marking::Checkout,
    };
    let stated: HashSet<&String> = read.needs.iter().collect();
    read.inferred_needs.retain(|need| !stated.contains(need));
    Task {
        id: read.id,
        title: read.title,
        action: match read.action {
            api::Action::Prompt(prompt) => Action::Prompt(prompt),
            api::Action::Run(command) => Action::Run(command),
        },
        needs: [&read.needs[..], &read.inferred_needs].concat(),
        inferred_needs: read.inferred_needs,
        scope: read.scope,
        enforcement: read.enforcement.map(|enforcement| match enforcement {
            api::Enforcement::Strict => Enforcement::Strict,
            api::Enforcement::Warn => Enforcement::Warn,
            api::Enforcement::Off => Enforcement::Off,
        }),
        mutex: read.mutex,
        checks: read.checks,
        size: match read.size {
            api::Size::Small => Size::S,
            api::Size::Medium => Size::M,
            api::Size::Large => Size::L,
        },
        agent: read.agent,
        repo: read.repo,
        changes: match read.changes {
            api::Changes::Required => Changes::Required,
            api::Changes::Allowed => Changes::Allowed,
            api::Changes::Forbidden => Changes::Forbidden,
        },
        standing: match read.state {
            api::State::Open => Standing::Open,
            api::State::Done => Standing::Done,
            api::State::Optional => Standing::Optional,
        },
        context: read.context,
        flaw: None,
        origin: Some(origin),
    }
}

pub fn diagnostic(read: api::Diagnostic) -> Diagnostic {
    let severity = match read.severity {
        api::Severity::Error => Severity::Error,
        api::Severity::Warning => Severity::Warning,
    };
    Diagnostic { severity, code: read.code, message: read.message, path: read.path, line: read.line, task: read.task }
}
