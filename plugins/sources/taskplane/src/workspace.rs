//! Assigns tasks to repositories in workspace mode, and splits a task that works in several into segments.

use std::collections::BTreeMap;

use laneway_sdk::source::{Action, Changes, Diagnostic, State, Task, join, parent, read_optional};
use serde::Deserialize;

use crate::config::parse_yaml;

pub const WORKSPACE_FILE: &str = ".pi/taskplane-workspace.yaml";

#[derive(Deserialize)]
pub struct Workspace {
    repos: BTreeMap<String, Repo>,
    routing: Routing,
    /// The folder that holds `.pi`. This is empty at the repository's root, and absolute outside the repository.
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
    /// The repository that holds the task folders, if it is not the default one.
    task_packet_repo: Option<String>,
    #[serde(default)]
    strict: bool,
}

/// What a task's `PROMPT.md` and its area say about repositories, besides the task's execution target.
pub struct RepoHints {
    pub area_repo: Option<String>,
    /// The task's `Segment DAG` section, which is empty if the task has none.
    pub dag: SegmentDag,
    /// The repositories that the task's `Segment:` headings name.
    pub segment_repos: Vec<String>,
}

/// The repositories that a task works in, and the order among them.
#[derive(Default)]
pub struct SegmentDag {
    repos: Vec<String>,
    /// An edge `(from, to)` makes the segment in `to` wait for the segment in `from`.
    pub edges: Vec<(String, String)>,
}

impl SegmentDag {
    /// Creates a graph in which each repository waits for the one before it.
    fn in_sequence(repos: Vec<String>) -> Self {
        let mut dag = Self::default();
        for repo in repos {
            dag.add_repo(repo);
        }
        dag.edges = dag.repos.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
        dag
    }

    pub fn add_repo(&mut self, repo: String) {
        if !self.repos.contains(&repo) {
            self.repos.push(repo);
        }
    }
}

impl Workspace {
    /// Reads the workspace file that `source` names, or else the repository's own. Returns `None` if there is none.
    pub fn find(source: &str) -> Result<Option<Self>, Diagnostic> {
        let path = if source.ends_with(WORKSPACE_FILE) { source } else { WORKSPACE_FILE };
        let Some(text) = read_optional(path) else { return Ok(None) };
        let mut workspace: Self = parse_yaml(&text, path)?;
        workspace.root = parent(parent(path)).into();
        workspace.repos = workspace.repos.into_iter().map(|(name, repo)| (name.to_lowercase(), repo)).collect();
        Ok(Some(workspace))
    }

    /// Returns the name and path of each repository.
    pub fn repo_paths(&self) -> Vec<(String, String)> {
        self.repos.iter().map(|(name, repo)| (name.clone(), self.resolve(&repo.path))).collect()
    }

    /// Returns the folder that holds the areas, as seen from the repository that holds the tasks.
    pub fn tasks_root(&self) -> String {
        let tasks_root = self.resolve(&self.routing.tasks_root);
        let repo_name = self.routing.task_packet_repo.as_ref().unwrap_or(&self.routing.default_repo);
        if !self.root.is_empty()
            && let Some(repo) = self.repos.get(&repo_name.to_lowercase())
            && let Some(relative) = tasks_root.strip_prefix(self.resolve(&repo.path).as_str())
        {
            return relative.trim_start_matches('/').to_owned();
        }
        tasks_root
    }

    /// Resolves a path in the workspace file against the workspace's root.
    fn resolve(&self, path: &str) -> String {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        if path.starts_with('/') { path.into() } else { join(&self.root, path) }
    }

    /// Assigns the task to its repository or, if it works in several, returns its segments followed by the task.
    pub fn route(&self, mut task: Task, hints: RepoHints, diagnostics: &mut Vec<Diagnostic>) -> Vec<Task> {
        if self.routing.strict && task.repo.is_none() {
            diagnostics.push(task.error("no-repository", "names no repository, and the workspace's routing is strict"));
        }
        let scope_repos = self.repos_in_scope(&task.scope);
        let preferred_repo = task.repo.take().or(hints.area_repo).or_else(|| most_common(&scope_repos));
        let main_repo = preferred_repo.as_ref().unwrap_or(&self.routing.default_repo).to_lowercase();

        let mut dag = hints.dag;
        if dag.repos.is_empty() {
            let mut repos = scope_repos;
            repos.extend(hints.segment_repos);
            repos.push(main_repo.clone());
            dag = SegmentDag::in_sequence(repos);
        }
        if let Some(unknown) = self.find_unknown_repo(&dag) {
            let cause = format!("names `{unknown}`, which is not among its repositories");
            diagnostics.push(task.error("unknown-repository", &cause));
            return vec![task];
        }

        if dag.repos.len() == 1 || task.state == State::Done {
            let repo = &dag.repos[0];
            task.scope = self.scope_in_repo(&task.scope, repo, &main_repo);
            task.repo = Some(repo.clone());
            return vec![task];
        }
        self.split_into_segments(task, &dag, &main_repo)
    }

    /// Returns a repository that the workspace lacks, or that an edge names and the graph does not list.
    fn find_unknown_repo<'a>(&self, dag: &'a SegmentDag) -> Option<&'a String> {
        let mut named: Vec<&String> = dag.repos.iter().collect();
        for (from, to) in &dag.edges {
            named.push(from);
            named.push(to);
        }
        named.into_iter().find(|&repo| !self.repos.contains_key(repo) || !dag.repos.contains(repo))
    }

    /// Returns a task for each repository, and then the task itself, which needs them all and lands only its mark.
    fn split_into_segments(&self, task: Task, dag: &SegmentDag, main_repo: &str) -> Vec<Task> {
        let (Action::Prompt(text) | Action::Run(text)) = &task.action;
        let mut tasks: Vec<Task> = Vec::new();
        for repo in &dag.repos {
            let mut needs = Vec::new();
            for (from, to) in &dag.edges {
                if to == repo {
                    needs.push(segment_id(&task.id, from));
                }
            }
            needs.extend_from_slice(&task.needs);

            let prompt = format!("Do only the part of this task that lies in the repository `{repo}`.\n\n{text}");
            tasks.push(Task {
                id: segment_id(&task.id, repo),
                title: format!("{} ({repo})", task.title),
                action: Action::Prompt(prompt),
                needs,
                scope: self.scope_in_repo(&task.scope, repo, main_repo),
                repo: Some(repo.clone()),
                mark: None,
                ..task.clone()
            });
        }

        let segment_ids: Vec<String> = tasks.iter().map(|segment| segment.id.clone()).collect();
        tasks.push(Task {
            action: Action::Run("true".into()),
            changes: Changes::Allowed,
            needs: segment_ids.clone(),
            parts: segment_ids,
            scope: Vec::new(),
            ..task
        });
        tasks
    }

    /// Returns the repository of each scope entry that opens with one.
    fn repos_in_scope(&self, scope: &[String]) -> Vec<String> {
        let mut repos = Vec::new();
        for entry in scope {
            if let Some((repo, _)) = self.split_repo(entry) {
                repos.push(repo.to_owned());
            }
        }
        repos
    }

    /// Returns the scope entries in `repo`, relative to it. An entry that names no repository is in `main_repo`.
    fn scope_in_repo(&self, scope: &[String], repo: &str, main_repo: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for entry in scope {
            let (entry_repo, path) = self.split_repo(entry).unwrap_or((main_repo, entry.as_str()));
            if entry_repo == repo {
                let path = if path.is_empty() { "." } else { path };
                paths.push(path.to_owned());
            }
        }
        paths
    }

    /// Splits a scope entry into a repository and a path, or returns `None` if it does not open with a repository.
    fn split_repo<'a>(&self, entry: &'a str) -> Option<(&'a str, &'a str)> {
        entry.split_once('/').filter(|(repo, _)| self.repos.contains_key(*repo))
    }
}

fn segment_id(task_id: &str, repo: &str) -> String {
    format!("{task_id}::{repo}")
}

/// Returns the name that occurs most often. Of several such names, the first wins.
fn most_common(names: &[String]) -> Option<String> {
    let mut best = None;
    let mut best_count = 0;
    for name in names {
        let count = names.iter().filter(|other| *other == name).count();
        if count > best_count {
            best = Some(name.clone());
            best_count = count;
        }
    }
    best
}
