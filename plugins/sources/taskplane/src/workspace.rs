//! Workspace mode: which repository each task works in, and the segments of a task that works in several.

use std::collections::BTreeMap;

use laneway_sdk::source::*;
use serde::Deserialize;

pub const FILE: &str = ".pi/taskplane-workspace.yaml";

#[derive(Deserialize)]
pub struct Workspace {
    repos: BTreeMap<String, Repo>,
    routing: Routing,
    /// Where `.pi` lies, which is outside the repository if the file was named from within one.
    #[serde(skip)]
    root: String,
}

#[derive(Deserialize)]
struct Repo {
    path: String,
}

#[derive(Deserialize)]
struct Routing {
    tasks_root: String,
    default_repo: String,
    task_packet_repo: Option<String>,
    #[serde(default)]
    strict: bool,
}

/// What a task's `PROMPT.md` and its area say of repositories, besides its target.
pub struct Hints {
    pub area_repo: Option<String>,
    /// The repositories and the edges of its `Segment DAG`.
    pub dag: (Vec<String>, Vec<(String, String)>),
    /// The repositories of its `Segment:` headings.
    pub marked: Vec<String>,
}

impl Workspace {
    pub fn find(source: &str) -> Result<Option<Self>, Diagnostic> {
        let path = if source.ends_with(FILE) { source } else { FILE };
        let Some(text) = read_optional(path) else { return Ok(None) };
        let mut workspace: Self = crate::from_yaml(&text, path)?;
        workspace.root = parent(parent(path)).into();
        workspace.repos = workspace.repos.into_iter().map(|(name, repo)| (name.to_lowercase(), repo)).collect();
        Ok(Some(workspace))
    }

    pub fn repos(&self) -> Vec<(String, String)> {
        self.repos.iter().map(|(name, repo)| (name.clone(), self.locate(&repo.path))).collect()
    }

    /// As seen from the repository that holds the tasks.
    pub fn tasks_root(&self) -> String {
        let (routing, whole) = (&self.routing, self.locate(&self.routing.tasks_root));
        let packet = self.repos.get(&routing.task_packet_repo.as_ref().unwrap_or(&routing.default_repo).to_lowercase());
        let inner =
            packet.filter(|_| !self.root.is_empty()).and_then(|repo| whole.strip_prefix(&self.locate(&repo.path)));
        inner.map_or(whole.clone(), |inner| inner.trim_start_matches('/').into())
    }

    fn locate(&self, path: &str) -> String {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        if path.starts_with('/') { path.into() } else { join(&self.root, path) }
    }

    /// The task, after a task for each of its segments if it has several. It then needs those, and lands only its mark.
    pub fn route(&self, mut task: Task, hints: Hints, diagnostics: &mut Vec<Diagnostic>) -> Vec<Task> {
        if self.routing.strict && task.repo.is_none() {
            diagnostics.push(task.flaw("no-repository", "names no repository, and the workspace's routing is strict"));
        }
        let owners: Vec<&str> = task.scope.iter().filter_map(|entry| Some(self.split(entry)?.0)).collect();
        let commonest = owners.iter().rev().max_by_key(|owner| owners.iter().filter(|other| other == owner).count());
        let stated = task.repo.take().or(hints.area_repo).or(commonest.map(|owner| owner.to_string()));
        let own = stated.unwrap_or(self.routing.default_repo.clone()).to_lowercase();
        let (mut repos, mut edges) = hints.dag;
        if repos.is_empty() {
            for repo in owners.iter().map(|owner| owner.to_string()).chain(hints.marked).chain([own.clone()]) {
                repos.extend((!repos.contains(&repo)).then_some(repo));
            }
            edges = repos.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
        }
        let ends = edges.iter().flat_map(|(from, to)| [from, to]);
        if let Some(unknown) =
            repos.iter().chain(ends).find(|repo| !self.repos.contains_key(*repo) || !repos.contains(repo))
        {
            diagnostics.push(
                task.flaw("unknown-repository", &format!("names `{unknown}`, which is not among its repositories")),
            );
            return vec![task];
        }
        let scope_in = |repo: &str| {
            let entries = task.scope.iter().map(|entry| self.split(entry).unwrap_or((&own, entry)));
            entries
                .filter(|(owner, _)| *owner == repo)
                .map(|(_, path)| if path.is_empty() { "." } else { path }.into())
                .collect()
        };
        if repos.len() == 1 || task.state == State::Done {
            return vec![Task { scope: scope_in(&repos[0]), repo: repos.into_iter().next(), ..task }];
        }
        let id = |repo: &String| format!("{}::{repo}", task.id);
        let (Action::Prompt(text) | Action::Run(text)) = &task.action;
        let segment = |repo: &String| Task {
            id: id(repo),
            title: format!("{} ({repo})", task.title),
            action: Action::Prompt(format!(
                "Do only the part of this task that lies in the repository `{repo}`.\n\n{text}"
            )),
            needs: edges
                .iter()
                .filter(|(_, to)| to == repo)
                .map(|(from, _)| id(from))
                .chain(task.needs.clone())
                .collect(),
            scope: scope_in(repo),
            repo: Some(repo.clone()),
            mark: None,
            ..task.clone()
        };
        let segments: Vec<Task> = repos.iter().map(segment).collect();
        let parts: Vec<String> = repos.iter().map(id).collect();
        let whole = Task {
            action: Action::Run("true".into()),
            changes: Changes::Allowed,
            needs: parts.clone(),
            parts,
            scope: Vec::new(),
            ..task
        };
        segments.into_iter().chain([whole]).collect()
    }

    /// The repository that a scope entry opens with, and the rest.
    fn split<'a>(&self, entry: &'a str) -> Option<(&'a str, &'a str)> {
        entry.split_once('/').filter(|(repo, _)| self.repos.contains_key(*repo))
    }
}
