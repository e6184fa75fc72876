//! Converts between a source plugin's types and the plan's own.

use std::collections::HashSet;

use crate::model::plan::{Attachment, Changes, Instruction, Marking, Origin, Source, Standing, Task, TaskKind};
use crate::model::{Diagnostic, Enforcement, Severity, Size, Unit};
use crate::plugin::source_api as api;

pub fn request(source: &Source) -> api::Request {
    let unit = if source.unit == Unit::Section { api::Unit::Section } else { api::Unit::Leaf };
    api::Request { path: source.path.clone(), unit, goal: source.goal.clone() }
}

pub fn task(mut raw: api::Task, source: &Source) -> Task {
    let origin = Origin {
        source: source.clone(),
        id: raw.id.clone(),
        path: raw.path,
        line: raw.line,
        mark: raw.mark,
        marking: Marking::Checkout,
    };
    let stated: HashSet<&String> = raw.needs.iter().collect();
    raw.inferred_needs.retain(|need| !stated.contains(need));
    Task {
        id: raw.id,
        title: raw.title,
        instruction: match raw.action {
            api::Action::Prompt(prompt) => Instruction::Prompt(prompt),
            api::Action::Run(command) => Instruction::Run(command),
        },
        needs: [&raw.needs[..], &raw.inferred_needs].concat(),
        inferred_needs: raw.inferred_needs,
        scope: raw.scope,
        enforcement: raw.enforcement.map(|enforcement| match enforcement {
            api::Enforcement::Strict => Enforcement::Strict,
            api::Enforcement::Warn => Enforcement::Warn,
            api::Enforcement::Off => Enforcement::Off,
        }),
        mutex: raw.mutex,
        checks: raw.checks,
        size: match raw.size {
            api::Size::Small => Size::S,
            api::Size::Medium => Size::M,
            api::Size::Large => Size::L,
        },
        agent: raw.agent,
        repo: raw.repo,
        changes: match raw.changes {
            api::Changes::Required => Changes::Required,
            api::Changes::Allowed => Changes::Allowed,
            api::Changes::Forbidden => Changes::Forbidden,
        },
        standing: match raw.state {
            api::State::Open => Standing::Open,
            api::State::Done => Standing::Done,
            api::State::Optional => Standing::Optional,
        },
        context: raw.context,
        attachments: raw.attachments.into_iter().map(Attachment::of).collect(),
        approval: raw.approval,
        kind: TaskKind::Work,
        occasion: None,
        superseded_by: raw.parts,
        plan_error: None,
        origin: Some(origin),
    }
}

pub fn diagnostic(raw: api::Diagnostic) -> Diagnostic {
    let severity = match raw.severity {
        api::Severity::Error => Severity::Error,
        api::Severity::Warning => Severity::Warning,
    };
    Diagnostic { severity, code: raw.code, message: raw.message, path: raw.path, line: raw.line, task: raw.task }
}
