//! From what plugins and clients give, to one plan.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Sources;
use super::files::{Checkout, Tree};
use crate::plan::{self, Action, Marking, Origin, Plan, Source, Task};
use crate::plugin::{self, Files, source_api as api};
use crate::protocol::{Diagnostic, Enforcement, InlineTask, Problem, Severity, Size};

impl Sources<'_> {
    /// The tasks as the user's files now have them. With a `base`, those whose file is committed there are set to be
    /// marked in their own commits.
    pub fn read(&self, sources: &[Source], extra: Plan, base: Option<&str>) -> Result<Plan, Problem> {
        let mut plan = Plan::default();
        for source in sources {
            let read = self.read_from(source, self.checkout(source))?;
            plan.goal = plan.goal.or(read.goal);
            plan.diagnostics.extend(read.diagnostics);
            let mut markings = HashMap::new();
            for mut task in read.tasks {
                if let (Some(origin), Some(base)) = (&mut task.origin, base) {
                    origin.marking = *markings.entry(origin.path.clone()).or_insert_with(|| self.marking(origin, base));
                }
                plan.tasks.push(task);
            }
        }
        qualify_clashes(&mut plan.tasks);
        plan.tasks.extend(extra.tasks);
        plan.diagnostics.extend(extra.diagnostics);
        // Tasks that could not be read would be reported again as unknown prerequisites.
        if !plan.diagnostics.iter().any(Diagnostic::is_error) {
            plan.diagnostics.extend(plan::validate(&plan.tasks));
        }
        Ok(plan)
    }

    /// Each task by its source and its own id, with no regard to how they fit together.
    pub fn read_each(&self, sources: &[Source]) -> Result<BTreeMap<(Source, String), Task>, Problem> {
        let mut tasks = BTreeMap::new();
        for source in sources {
            let plan = self.read_from(source, self.checkout(source))?.sound()?;
            tasks.extend(plan.tasks.into_iter().map(|task| ((source.clone(), task.id.clone()), task)));
        }
        Ok(tasks)
    }

    pub(super) fn read_from(&self, source: &Source, files: impl Files) -> Result<Plan, Problem> {
        let read = plugin::Source::new(self.plugins, &source.format, files)?.read(&source.path)?;
        Ok(Plan {
            goal: read.goal,
            tasks: read.tasks.into_iter().map(|read| task(read, source)).collect(),
            diagnostics: read.diagnostics.into_iter().map(diagnostic).collect(),
        })
    }

    pub(super) fn checkout(&self, source: &Source) -> Checkout {
        Checkout { repo: self.repo.clone(), source: self.repo.root().join(&source.path) }
    }

    pub(super) fn tree(&self, tree: &str) -> Tree {
        Tree { repo: self.repo.clone(), tree: tree.into() }
    }

    fn marking(&self, origin: &Origin, base: &str) -> Marking {
        match (self.tree(base).read(&origin.path), self.checkout(&origin.source).read(&origin.path)) {
            // Git may have converted the line ends.
            (Ok(committed), Ok(present)) if committed.lines().eq(present.lines()) => Marking::Commit,
            _ => Marking::Checkout,
        }
    }
}

/// An id that two sources use becomes `source:id`, in its task and in its own source's `needs`.
fn qualify_clashes(tasks: &mut [Task]) {
    let mut owners: HashMap<String, HashSet<String>> = HashMap::new();
    for origin in tasks.iter().filter_map(|task| task.origin.as_ref()) {
        owners.entry(origin.id.clone()).or_default().insert(origin.source.path.clone());
    }
    for Task { id, needs, origin, .. } in tasks {
        let Some(Origin { source, .. }) = origin else { continue };
        for id in needs.iter_mut().chain([id]) {
            if owners.get(id).is_some_and(|owners| owners.len() > 1 && owners.contains(&source.path)) {
                *id = format!("{}:{id}", source.path.replace(char::is_whitespace, "-"));
            }
        }
    }
}

pub fn inline(tasks: Vec<InlineTask>) -> Plan {
    let mut plan = Plan::default();
    for task in tasks {
        if !task.id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
            plan.diagnostics.push(Diagnostic::error(
                "invalid-id",
                format!("task `{}` needs an id made of letters, digits, `.`, `_` and `-`", task.id),
            ));
        }
        let action = match (task.prompt, task.run) {
            (None, Some(command)) => Action::Run(command),
            (prompt, None) => Action::Prompt(prompt.or(task.title.clone()).unwrap_or_default()),
            (Some(_), Some(_)) => {
                plan.diagnostics.push(Diagnostic::error(
                    "two-actions",
                    format!("task `{}` has both `prompt` and `run`; keep one", task.id),
                ));
                continue;
            }
        };
        let InlineTask { id, title, needs, scope, enforcement, checks, size, agent, read_only, done, .. } = task;
        let title = title.unwrap_or(id.clone());
        plan.tasks.push(Task {
            id,
            title,
            action,
            needs,
            scope,
            enforcement,
            checks,
            size,
            agent,
            read_only,
            done,
            origin: None,
        });
    }
    plan
}

fn task(read: api::Task, source: &Source) -> Task {
    let origin = Origin {
        source: source.clone(),
        id: read.id.clone(),
        path: read.path,
        line: read.line,
        marking: Marking::Checkout,
    };
    Task {
        id: read.id,
        title: read.title,
        action: match read.action {
            api::Action::Prompt(prompt) => Action::Prompt(prompt),
            api::Action::Run(command) => Action::Run(command),
        },
        needs: read.needs,
        scope: read.scope,
        enforcement: read.enforcement.map(|enforcement| match enforcement {
            api::Enforcement::Strict => Enforcement::Strict,
            api::Enforcement::Warn => Enforcement::Warn,
            api::Enforcement::Off => Enforcement::Off,
        }),
        checks: read.checks,
        size: match read.size {
            api::Size::Small => Size::S,
            api::Size::Medium => Size::M,
            api::Size::Large => Size::L,
        },
        agent: read.agent,
        read_only: read.read_only,
        done: read.done,
        origin: Some(origin),
    }
}

fn diagnostic(read: api::Diagnostic) -> Diagnostic {
    let severity = match read.severity {
        api::Severity::Error => Severity::Error,
        api::Severity::Warning => Severity::Warning,
    };
    Diagnostic { severity, code: read.code, message: read.message, path: read.path, line: read.line }
}
