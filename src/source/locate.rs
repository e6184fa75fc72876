//! Finds the plans in a folder, and works out the format of a plan that the user named.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::Sources;
use super::files::Checkout;
use crate::model::plan::Source;
use crate::model::{Problem, ProblemKind, Unit};
use crate::plugin::{self, Plugin, SourceManifest};
use crate::text::list;

/// A source plugin with its manifest.
type Format<'a> = (&'a Plugin, &'a SourceManifest);

impl Sources<'_> {
    /// Returns the sources that the user named, relative to `folder`. If none is named, returns those of the one format
    /// that is found in `folder` or at the root.
    pub fn locate(
        &self,
        folder: &Path,
        named: &[String],
        unit: Unit,
        goal: Option<&String>,
    ) -> Result<Vec<Source>, Problem> {
        self.plugins.require_loaded()?;
        let mut sources: Vec<Source> = Vec::new();
        for name in named {
            let mut found = self.recognise(folder, name)?;
            found.retain(|source| !sources.contains(source));
            sources.extend(found);
        }
        if sources.is_empty() {
            sources = self.find_in(folder)?;
        }
        if sources.is_empty() {
            sources = self.find_in(self.repo.root())?;
        }
        if sources.is_empty() {
            return Err(no_plan(folder));
        }
        Ok(sources.into_iter().map(|source| Source { unit, goal: goal.cloned(), ..source }).collect())
    }

    /// Returns the sources that a name stands for. The name may be a file's, a folder's or a built-in workflow's.
    fn recognise(&self, folder: &Path, name: &str) -> Result<Vec<Source>, Problem> {
        let path = super::real_path(&folder.join(name));
        if !path.exists()
            && let Some(workflow) = super::workflows::named(name)
        {
            return Ok(vec![workflow]);
        }
        if !self.buffers.contains_key(&path) {
            path.metadata().map_err(|error| Problem::new(ProblemKind::Plan, format!("cannot read {name}: {error}")))?;
        }
        if path.is_dir() {
            return self.recognise_folder(&path);
        }
        let Some(source) = self.recognise_file(&path)? else {
            let formats = list(self.plugins.sources().map(|(plugin, _)| &plugin.manifest.name));
            let problem = Problem::new(ProblemKind::Plan, format!("{name} is in no task format that Laneway reads"));
            return Err(problem.hint(format!("it reads {formats}")));
        };
        Ok(vec![source])
    }

    /// Tries the folder as a plan itself, then as a project that holds plans, and then looks for a file with a
    /// format's usual name.
    fn recognise_folder(&self, folder: &Path) -> Result<Vec<Source>, Problem> {
        let folder_formats = self.plugins.sources().filter(|(_, manifest)| manifest.folders);
        if let Some(source) = self.first_to_recognise(folder_formats, folder)? {
            return Ok(vec![source]);
        }
        let found = self.find_in(folder)?;
        if !found.is_empty() {
            return Ok(found);
        }
        let patterns = self.plugins.sources().flat_map(|(_, manifest)| &manifest.accepts);
        let usual_names = patterns.filter(|name| !name.contains('*'));
        let usual_file = usual_names.map(|name| folder.join(name)).find(|file| file.is_file());
        if let Some(file) = usual_file
            && let Some(source) = self.recognise_file(&file)?
        {
            return Ok(vec![source]);
        }
        Err(no_plan(folder))
    }

    /// Asks the plugins that accept the file's name first, so that most files load only one plugin.
    fn recognise_file(&self, file: &Path) -> Result<Option<Source>, Problem> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut by_name: Vec<Format> = Vec::new();
        let mut others: Vec<Format> = Vec::new();
        for (plugin, manifest) in self.plugins.sources() {
            if manifest.accepts.iter().any(|pattern| matches_pattern(pattern, &name)) {
                by_name.push((plugin, manifest));
            } else if !manifest.whole_folder {
                others.push((plugin, manifest));
            }
        }
        if let Some(source) = self.first_to_recognise(by_name.iter().copied().chain(others), file)? {
            return Ok(Some(source));
        }

        // No plugin knows the content, so one is chosen by the file's name, to report what is wrong with the file.
        let mut fallback = by_name
            .iter()
            .find(|(_, manifest)| manifest.accepts.iter().any(|pattern| pattern.eq_ignore_ascii_case(&name)));
        if fallback.is_none() && crate::text::read(file).is_err() {
            fallback = by_name.last();
        }
        Ok(fallback.map(|format| self.source(*format, file)))
    }

    fn first_to_recognise<'a>(
        &self,
        formats: impl Iterator<Item = Format<'a>>,
        path: &Path,
    ) -> Result<Option<Source>, Problem> {
        for format in formats {
            let source = self.source(format, path);
            let mut instance = plugin::Source::new(self.plugins, &source.format, self.checkout(&source))?;
            if instance.recognises(&source.path)? {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    /// Returns the plans in a folder, or fails if the user has to choose among them.
    fn find_in(&self, folder: &Path) -> Result<Vec<Source>, Problem> {
        let mut plans: Vec<Source> = Vec::new();
        let mut is_ambiguous = false;
        for (plugin, manifest) in self.plugins.sources() {
            let found = self.find_format((plugin, manifest), folder)?;
            if found.is_empty() {
                continue;
            }
            if manifest.native {
                return Ok(found);
            }
            let is_second_format = !plans.is_empty();
            if is_second_format || (manifest.alternatives && found.len() > 1) {
                is_ambiguous = true;
            }
            plans.extend(found);
        }
        if is_ambiguous {
            let names = list(plans.iter().map(|source| format!("{} ({})", source.path, source.format)));
            let problem = Problem::new(ProblemKind::Plan, format!("there are several plans: {names}"));
            return Err(problem.hint("name the one to use"));
        }
        Ok(plans)
    }

    /// Returns the sources that match the first of the format's patterns that matches any.
    fn find_format(&self, format: Format, folder: &Path) -> Result<Vec<Source>, Problem> {
        let (plugin, manifest) = format;
        for pattern in &manifest.finds {
            let mut found = Vec::new();
            for matched in self.expand(folder, pattern) {
                let path = match matched.canonicalize() {
                    // A repository's link may lead to another of its files, but never out of it.
                    Ok(target) if self.repo.is_project_file(&target) => target,
                    _ if plugin.is_built_in() => matched,
                    // A plugin that the repository supplies must not reach an ignored file by calling it a plan.
                    _ => continue,
                };
                if !path.is_dir() {
                    found.push(self.source(format, &path));
                } else if let Some(source) = self.first_to_recognise([format].into_iter(), &path)? {
                    found.push(source);
                }
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    /// Returns the paths in `folder` that match a pattern, in order. A pattern with `..` in it matches nothing.
    fn expand(&self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let mut paths = vec![folder.to_owned()];
        for part in pattern.split('/') {
            if part == ".." {
                return Vec::new();
            }
            paths = paths.iter().flat_map(|parent| expand_part(parent, part)).collect();
            paths.retain(|path| path.exists() || self.buffers.contains_key(path));
        }
        paths.sort();
        paths
    }

    fn source(&self, (plugin, manifest): Format, path: &Path) -> Source {
        let stands_for_folder = manifest.whole_folder && path.is_file();
        let path = if stands_for_folder { path.parent().unwrap_or(path) } else { path };
        let path = path.strip_prefix(self.repo.root()).unwrap_or(path).to_string_lossy().into_owned();
        Source { format: plugin.manifest.name.clone(), path, unit: Unit::default(), goal: None }
    }

    pub(super) fn checkout(&self, source: &Source) -> Checkout {
        Checkout { repo: self.repo.clone(), source: self.repo.root().join(&source.path), buffers: self.buffers.clone() }
    }
}

/// Returns the paths in `parent` that one component of a pattern stands for.
fn expand_part(parent: &Path, part: &str) -> Vec<PathBuf> {
    if !part.contains('*') {
        return vec![parent.join(part)];
    }
    let Ok(entries) = std::fs::read_dir(parent) else { return Vec::new() };
    let mut paths = Vec::new();
    for entry in entries.flatten() {
        if matches_pattern(part, &entry.file_name().to_string_lossy()) {
            paths.push(entry.path());
        }
    }
    paths
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    GlobBuilder::new(pattern).case_insensitive(true).build().is_ok_and(|glob| glob.compile_matcher().is_match(name))
}

fn no_plan(folder: &Path) -> Problem {
    Problem::new(ProblemKind::Plan, format!("there is no tasks.toml or other plan in {}", folder.display())).hint(
        "draft one with `laneway plan GOAL`, name a Markdown checklist, or write tasks.toml with a [[task]] table, an `id` and a `prompt` for each task",
    )
}
