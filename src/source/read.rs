//! Reads sources into one plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files::Tree;
use super::{Sources, convert};
use crate::plan::{self, Marking, Origin, Plan, Scope, Source, Task};
use crate::plugin::{self, Files};
use crate::protocol::{Diagnostic, Problem, ProblemKind};
use crate::text::abridge;

const MAX_CONTEXT_BYTES: usize = 48 << 10;
const MAX_QUALIFIER_BYTES: usize = 40;

#[derive(Default)]
pub struct Reading<'a> {
    pub sources: &'a [Source],
    /// Tasks that were given inline.
    pub extra: Plan,
    /// Tasks whose plan is as this commit has it are marked in their own commits.
    pub base: Option<&'a str>,
}

impl Sources<'_> {
    /// The tasks as the user's files now have them.
    pub fn read(&self, Reading { sources, extra, base }: Reading) -> Result<Plan, Problem> {
        let read_one = |source| {
            let mut part = self.read_from(source, self.checkout(source))?;
            base.map_or(Ok(()), |base| self.choose_markings(source, &mut part.tasks, base))?;
            Ok::<_, Problem>(part)
        };
        let mut plan = combine(sources, sources.iter().map(read_one).collect::<Result<_, _>>()?);
        plan.tasks.extend(extra.tasks);
        plan.diagnostics.extend(extra.diagnostics);
        // Tasks that could not be read would be reported again as unknown prerequisites.
        if !plan.diagnostics.iter().any(Diagnostic::is_fatal) {
            plan::validate_leniently(&mut plan, |task| {
                task.origin.as_ref().is_some_and(|origin| !self.is_native(&origin.source))
            });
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

    /// The text of these tasks' context files, which the run pins since they may not be committed.
    pub fn context(&self, tasks: &[Task]) -> BTreeMap<String, String> {
        let files: BTreeSet<_> = tasks
            .iter()
            .flat_map(|task| {
                task.origin.iter().flat_map(|origin| task.context.iter().map(move |path| (path, &origin.source)))
            })
            .collect();
        let read = |(path, source): (&String, &Source)| {
            Some((path.clone(), abridge(&self.checkout(source).read(path).ok()?, MAX_CONTEXT_BYTES).into_owned()))
        };
        files.into_iter().filter_map(read).collect()
    }

    /// Where an attached file is. Only what the user wrote may name one that a plugin could not read itself.
    pub fn attachment(&self, origin: Option<&Origin>, path: &str) -> Result<PathBuf, Problem> {
        match origin.filter(|origin| !self.is_native(&origin.source)) {
            Some(origin) => {
                self.checkout(&origin.source).resolve(path).map_err(|cause| Problem::new(ProblemKind::Plan, cause))
            }
            None => Ok(self.repo.root().join(path)),
        }
    }

    pub(super) fn read_from(&self, source: &Source, files: impl Files) -> Result<Plan, Problem> {
        let read = plugin::Source::new(self.plugins, &source.format, files)?.read(&convert::request(source))?;
        let marks = self
            .plugins
            .source(&source.format)
            .and_then(|(_, manifest)| Scope::new(&manifest.marks).and_then(|scope| scope.matcher()).ok())
            .unwrap_or_default();
        let is_foreign = |mark: &&String| {
            !(Path::new(mark).starts_with(&source.path) || marks.is_match(mark))
                || mark.split('/').any(|part| part == ".." || part.eq_ignore_ascii_case(".git"))
        };
        if let Some(mark) = read.tasks.iter().filter_map(|task| task.mark.as_ref()).find(is_foreign) {
            return Err(Problem::new(
                ProblemKind::Plan,
                format!("plugin `{}` would edit {mark}, which is not part of its plan", source.format),
            ));
        }
        let source = &Source { goal: source.goal.clone().filter(|_| read.workflow), ..source.clone() };
        Ok(Plan {
            goal: read.goal,
            repos: read.repos.into_iter().collect(),
            workflow: read.workflow.then(|| source.path.clone()),
            tasks: read.tasks.into_iter().map(|read| convert::task(read, source)).collect(),
            checks: read.checks.into_iter().collect(),
            diagnostics: read.diagnostics.into_iter().map(convert::diagnostic).collect(),
        })
    }

    pub(super) fn tree(&self, tree: &str) -> Tree {
        Tree { repo: self.repo.clone(), tree: tree.into() }
    }

    pub(super) fn is_native(&self, source: &Source) -> bool {
        self.plugins.source(&source.format).is_some_and(|(plugin, manifest)| manifest.native && plugin.is_built_in())
    }

    /// Another file, such as the one that names Task Master's tag, can make the same plan file read differently.
    fn choose_markings(&self, source: &Source, tasks: &mut [Task], base: &str) -> Result<(), Problem> {
        if !source.path.is_empty() && !self.repo.has_path(base, source.path.as_ref()).unwrap_or(false) {
            return Ok(());
        }
        let committed = self.read_from(source, self.tree(base))?.tasks;
        let committed: HashMap<&String, &Task> = committed.iter().map(|task| (&task.id, task)).collect();
        let (tree, checkout, mut compared) = (self.tree(base), self.checkout(source), HashMap::new());
        // Thousands of tasks may share one file.
        let mut likeness =
            |path: &String| *compared.entry(path.clone()).or_insert_with(|| Likeness::of(path, &tree, &checkout));
        for Task { id, title, action, origin, .. } in tasks {
            if let Some(origin) = origin
                .as_mut()
                .filter(|_| committed.get(id).is_some_and(|same| same.title == *title && same.action == *action))
            {
                let is_committed = origin.mark.as_ref().is_some_and(|mark| likeness(mark) != Likeness::Different)
                    && likeness(&origin.path) == Likeness::Same;
                origin.marking = if is_committed { Marking::Commit } else { Marking::Checkout };
            }
        }
        Ok(())
    }
}

/// How a file of the checkout compares with the committed one.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Same,
    MissingFromBoth,
    Different,
}

impl Likeness {
    fn of(path: &str, committed: &impl Files, present: &impl Files) -> Self {
        match (committed.read(path), present.read(path)) {
            // Git may have converted the line ends.
            (Ok(committed), Ok(present)) if committed.lines().eq(present.lines()) => Self::Same,
            (Err(_), Err(_)) => Self::MissingFromBoth,
            _ => Self::Different,
        }
    }
}

/// An id that two sources use becomes `source:id`, wherever its own source mentions it.
fn combine(sources: &[Source], parts: Vec<Plan>) -> Plan {
    let mut owners: HashMap<String, HashSet<usize>> = HashMap::new();
    for (at, part) in parts.iter().enumerate() {
        part.tasks.iter().for_each(|task| _ = owners.entry(task.id.clone()).or_default().insert(at));
    }
    let mut plan = Plan::default();
    for (at, mut part) in parts.into_iter().enumerate() {
        let qualifier = qualifier(sources, at);
        let in_tasks = part.tasks.iter_mut().flat_map(|Task { id, needs, inferred_needs, heirs, .. }| {
            needs.iter_mut().chain(inferred_needs).chain(heirs).chain([id])
        });
        for id in in_tasks.chain(part.diagnostics.iter_mut().flat_map(|diagnostic| &mut diagnostic.task)) {
            if owners.get(id).is_some_and(|owners| owners.len() > 1 && owners.contains(&at)) {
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

/// The last part of a source's path that no other source has in the same place.
fn qualifier(sources: &[Source], at: usize) -> String {
    let part = |source: &Source, depth| source.path.rsplit('/').nth(depth).map(String::from);
    let is_unique = |&(depth, name): &(usize, &str)| {
        sources.iter().filter(|other| part(other, depth).as_deref() == Some(name)).count() == 1
    };
    let name = sources[at].path.rsplit('/').enumerate().find(is_unique).map(|(_, name)| name);
    name.filter(|name| name.len() <= MAX_QUALIFIER_BYTES)
        .map_or((at + 1).to_string(), |name| name.replace(char::is_whitespace, "-"))
}
