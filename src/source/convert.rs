//! From what plugins give, to the plan's own types.

use std::collections::HashSet;

use crate::plan::{Action, Attachment, Changes, Duty, Marking, Origin, Source, Standing, Task};
use crate::plugin::source_api as api;
use crate::protocol::{Diagnostic, Enforcement, Severity, Size, Unit};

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
        attachments: read.attachments.into_iter().map(Attachment::of).collect(),
        approval: read.approval,
        duty: Duty::Work,
        heirs: read.parts,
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
