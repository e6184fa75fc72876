//! Reads sources into one plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use globset::GlobSet;

use super::files::Tree;
use super::{Sources, convert};
use crate::model::plan::{self, Marking, Origin, Plan, Scope, Source, Task};
use crate::model::{Diagnostic, Problem, ProblemKind};
use crate::plugin::{self, Files, source_api as api};
use crate::text::abridge;

const MAX_CONTEXT_BYTES: usize = 48 << 10;
const MAX_QUALIFIER_BYTES: usize = 40;

#[derive(Default)]
pub struct ReadRequest<'a> {
    pub sources: &'a [Source],
    /// Tasks that were given inline.
    pub extra: Plan,
    /// If this commit holds the same plan as the checkout, a task is marked done in the commit that lands it.
    pub base: Option<&'a str>,
}

impl Sources<'_> {
    /// Reads the tasks as the user's files now have them, and validates them.
    pub fn read(&self, ReadRequest { sources, extra, base }: ReadRequest) -> Result<Plan, Problem> {
        let mut parts = Vec::new();
        for source in sources {
            let mut part = self.read_from(source, self.checkout(source))?;
            if let Some(base) = base {
                self.choose_markings(source, &mut part.tasks, base)?;
            }
            parts.push(part);
        }
        let mut plan = combine(sources, parts);
        plan.tasks.extend(extra.tasks);
        plan.diagnostics.extend(extra.diagnostics);
        // After a fatal error, validation would report the tasks that could not be read as unknown prerequisites.
        if !plan.diagnostics.iter().any(Diagnostic::is_fatal) {
            plan::validate_leniently(&mut plan, |task| {
                task.origin.as_ref().is_some_and(|origin| !self.is_native(&origin.source))
            });
        }
        Ok(plan)
    }

    /// Returns each task by its source and its own id, without checking how the tasks fit together.
    pub fn read_each(&self, sources: &[Source]) -> Result<BTreeMap<(Source, String), Task>, Problem> {
        let mut tasks = BTreeMap::new();
        for source in sources {
            let plan = self.read_from(source, self.checkout(source))?.require_valid()?;
            for task in plan.tasks {
                tasks.insert((source.clone(), task.id.clone()), task);
            }
        }
        Ok(tasks)
    }

    /// Returns the text of these tasks' context files, by path. The run pins the text, since it may not be committed.
    pub fn context(&self, tasks: &[Task]) -> BTreeMap<String, String> {
        let mut files: BTreeSet<(&String, &Source)> = BTreeSet::new();
        for task in tasks {
            let Some(origin) = &task.origin else { continue };
            for path in &task.context {
                files.insert((path, &origin.source));
            }
        }
        let mut texts = BTreeMap::new();
        for (path, source) in files {
            if let Ok(text) = self.checkout(source).read(path) {
                texts.insert(path.clone(), abridge(&text, MAX_CONTEXT_BYTES).into_owned());
            }
        }
        texts
    }

    /// Returns where an attached file is. Only a native plan or an inline task may attach a file that is hidden from
    /// plugins, because only there is the path certain to be the user's own.
    pub fn attachment(&self, origin: Option<&Origin>, path: &str) -> Result<PathBuf, Problem> {
        if let Some(origin) = origin
            && !self.is_native(&origin.source)
        {
            return self.checkout(&origin.source).resolve(path).map_err(|cause| Problem::new(ProblemKind::Plan, cause));
        }
        Ok(self.repo.root().join(path))
    }

    pub(super) fn read_from(&self, source: &Source, files: impl Files) -> Result<Plan, Problem> {
        let raw = plugin::Source::new(self.plugins, &source.format, files)?.read(&convert::request(source))?;
        self.check_mark_paths(source, &raw.tasks)?;
        let goal = if raw.workflow { source.goal.clone() } else { None };
        let workflow = if raw.workflow { Some(source.path.clone()) } else { None };
        let source = Source { goal, ..source.clone() };
        Ok(Plan {
            goal: raw.goal,
            repos: raw.repos.into_iter().collect(),
            workflow,
            tasks: raw.tasks.into_iter().map(|task| convert::task(task, &source)).collect(),
            checks: raw.checks.into_iter().collect(),
            diagnostics: raw.diagnostics.into_iter().map(convert::diagnostic).collect(),
        })
    }

    /// Fails if marking a task would write a file that is neither in the source nor allowed by the plugin's manifest.
    fn check_mark_paths(&self, source: &Source, tasks: &[api::Task]) -> Result<(), Problem> {
        let allowed = self.allowed_mark_paths(source).unwrap_or_default();
        for task in tasks {
            let Some(mark) = &task.mark else { continue };
            let is_in_plan = Path::new(mark).starts_with(&source.path) || allowed.is_match(mark);
            let escapes = mark.split('/').any(|part| part == ".." || part.eq_ignore_ascii_case(".git"));
            if !is_in_plan || escapes {
                let message = format!("plugin `{}` would edit {mark}, which is not part of its plan", source.format);
                return Err(Problem::new(ProblemKind::Plan, message));
            }
        }
        Ok(())
    }

    fn allowed_mark_paths(&self, source: &Source) -> Option<GlobSet> {
        let (_, manifest) = self.plugins.source(&source.format)?;
        let scope = Scope::new(&manifest.marks).ok()?;
        scope.matcher().ok()
    }

    pub(super) fn tree(&self, tree: &str) -> Tree {
        Tree { repo: self.repo.clone(), tree: tree.into() }
    }

    pub(super) fn is_native(&self, source: &Source) -> bool {
        self.plugins.source(&source.format).is_some_and(|(plugin, manifest)| manifest.native && plugin.is_built_in())
    }

    /// Decides for each task whether it is marked done in its commit or in the checkout. Tasks are compared as well as
    /// files, because another file, such as the one that names Task Master's tag, can make the same plan file read
    /// differently.
    fn choose_markings(&self, source: &Source, tasks: &mut [Task], base: &str) -> Result<(), Problem> {
        if !source.path.is_empty() && !self.repo.has_path(base, source.path.as_ref()).unwrap_or(false) {
            return Ok(());
        }
        let committed = self.read_from(source, self.tree(base))?.tasks;
        let committed: HashMap<&String, &Task> = committed.iter().map(|task| (&task.id, task)).collect();
        let tree = self.tree(base);
        let checkout = self.checkout(source);
        // Comparisons are cached, because thousands of tasks may share one file.
        let mut compared: HashMap<String, Comparison> = HashMap::new();
        let mut compare =
            |path: &String| *compared.entry(path.clone()).or_insert_with(|| Comparison::of(path, &tree, &checkout));
        for task in tasks {
            let Some(in_base) = committed.get(&task.id) else { continue };
            if in_base.title != task.title || in_base.instruction != task.instruction {
                continue;
            }
            let Some(origin) = &mut task.origin else { continue };
            let is_committed = origin.mark.as_ref().is_some_and(|mark| compare(mark) != Comparison::Different)
                && compare(&origin.path) == Comparison::Same;
            origin.marking = if is_committed { Marking::Commit } else { Marking::Checkout };
        }
        Ok(())
    }
}

/// How a file of the checkout compares with the committed one.
#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Same,
    MissingFromBoth,
    Different,
}

impl Comparison {
    fn of(path: &str, committed: &impl Files, current: &impl Files) -> Self {
        match (committed.read(path), current.read(path)) {
            // Git may have converted the line ends.
            (Ok(committed), Ok(current)) if committed.lines().eq(current.lines()) => Self::Same,
            (Err(_), Err(_)) => Self::MissingFromBoth,
            _ => Self::Different,
        }
    }
}

/// Joins the plans of several sources. An id that two sources use becomes `qualifier:id` in each of them.
fn combine(sources: &[Source], parts: Vec<Plan>) -> Plan {
    let mut owners: HashMap<String, HashSet<usize>> = HashMap::new();
    for (index, part) in parts.iter().enumerate() {
        for task in &part.tasks {
            owners.entry(task.id.clone()).or_default().insert(index);
        }
    }
    let mut plan = Plan::default();
    for (index, mut part) in parts.into_iter().enumerate() {
        let qualifier = qualifier(sources, index);
        for id in mentioned_ids(&mut part) {
            let is_shared = owners.get(id.as_str()).is_some_and(|owners| owners.len() > 1 && owners.contains(&index));
            if is_shared {
                *id = format!("{qualifier}:{id}");
            }
        }
        plan.goal = plan.goal.or(part.goal);
        plan.tasks.extend(part.tasks);
        plan.checks.extend(part.checks);
        plan.repos.extend(part.repos);
        plan.workflow = plan.workflow.or(part.workflow);
        plan.diagnostics.extend(part.diagnostics);
    }
    plan
}

/// Returns every place where a plan holds a task's id.
fn mentioned_ids(plan: &mut Plan) -> Vec<&mut String> {
    let mut ids: Vec<&mut String> = Vec::new();
    for task in &mut plan.tasks {
        ids.push(&mut task.id);
        ids.extend(&mut task.needs);
        ids.extend(&mut task.inferred_needs);
        ids.extend(&mut task.superseded_by);
    }
    for diagnostic in &mut plan.diagnostics {
        ids.extend(&mut diagnostic.task);
    }
    ids
}

/// Returns the last component of a source's path that no other source has at the same depth. If there is none, or it
/// is too long, returns the source's number.
fn qualifier(sources: &[Source], index: usize) -> String {
    let is_unique = |&(depth, name): &(usize, &str)| {
        sources.iter().filter(|other| other.path.rsplit('/').nth(depth) == Some(name)).count() == 1
    };
    match sources[index].path.rsplit('/').enumerate().find(is_unique) {
        Some((_, name)) if name.len() <= MAX_QUALIFIER_BYTES => name.replace(char::is_whitespace, "-"),
        _ => (index + 1).to_string(),
    }
}
