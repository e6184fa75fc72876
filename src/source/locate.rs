//! Which plans a folder holds, and which format a named one is in.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::Sources;
use super::files::Checkout;
use crate::plan::Source;
use crate::plugin::{self, Plugin, SourceManifest};
use crate::protocol::{Problem, ProblemKind, Unit};
use crate::text::list;

type Format<'a> = (&'a Plugin, &'a SourceManifest);

impl Sources<'_> {
    /// The sources that the user named, relative to `folder`, or else those of the one format that is found there or
    /// at the root.
    pub fn locate(
        &self,
        folder: &Path,
        named: &[String],
        unit: Unit,
        goal: Option<&String>,
    ) -> Result<Vec<Source>, Problem> {
        self.plugins.require_sound()?;
        let mut sources = Vec::new();
        for name in named {
            sources.extend(
                self.recognise(folder, name)?
                    .into_iter()
                    .filter(|source| !sources.contains(source))
                    .collect::<Vec<_>>(),
            );
        }
        for folder in [folder, self.repo.root()] {
            if sources.is_empty() {
                sources = self.find_in(folder)?;
            }
        }
        if sources.is_empty() {
            return Err(no_plan(folder));
        }
        Ok(sources.into_iter().map(|source| Source { unit, goal: goal.cloned(), ..source }).collect())
    }

    fn recognise(&self, folder: &Path, name: &str) -> Result<Vec<Source>, Problem> {
        let path = super::real_path(&folder.join(name));
        if let Some(shipped) = super::workflows::named(name).filter(|_| !path.exists()) {
            return Ok(vec![shipped]);
        }
        if !self.buffers.contains_key(&path) {
            path.metadata().map_err(|error| Problem::new(ProblemKind::Plan, format!("cannot read {name}: {error}")))?;
        }
        if !path.is_dir() {
            return self.by_content(&path)?.map(|source| vec![source]).ok_or_else(|| {
                let formats = list(self.plugins.sources().map(|(plugin, _)| &plugin.manifest.name));
                Problem::new(ProblemKind::Plan, format!("{name} is in no task format that Laneway reads"))
                    .hint(format!("it reads {formats}"))
            });
        }
        if let Some(source) =
            self.first_to_recognise(self.plugins.sources().filter(|(_, manifest)| manifest.folders), &path)?
        {
            return Ok(vec![source]);
        }
        let mut found = self.find_in(&path)?;
        let usual_names =
            self.plugins.sources().flat_map(|(_, manifest)| &manifest.accepts).filter(|name| !name.contains('*'));
        if let Some(file) = usual_names.map(|name| path.join(name)).find(|file| found.is_empty() && file.is_file()) {
            found.extend(self.by_content(&file)?);
        }
        if found.is_empty() { Err(no_plan(&path)) } else { Ok(found) }
    }

    /// Plugins that take its name are asked first, so that most files load only one. If none knows the content, the
    /// one that goes by exactly this name says what is wrong with it.
    fn by_content(&self, file: &Path) -> Result<Option<Source>, Problem> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let takes_name = |(_, manifest): &Format| manifest.accepts.iter().any(|pattern| fits(pattern, &name));
        let (by_name, others): (Vec<_>, Vec<_>) = self.plugins.sources().partition(takes_name);
        let owner = by_name
            .iter()
            .find(|(_, manifest)| manifest.accepts.iter().any(|pattern| pattern.eq_ignore_ascii_case(&name)));
        let fallback = owner
            .or(by_name.last().filter(|_| crate::text::read(file).is_err()))
            .map(|format| self.source(*format, file));
        let others = others.into_iter().filter(|(_, manifest)| !manifest.whole_folder);
        Ok(self.first_to_recognise(by_name.into_iter().chain(others), file)?.or(fallback))
    }

    fn first_to_recognise<'a>(
        &self,
        formats: impl Iterator<Item = Format<'a>>,
        path: &Path,
    ) -> Result<Option<Source>, Problem> {
        for source in formats.map(|format| self.source(format, path)) {
            if plugin::Source::new(self.plugins, &source.format, self.checkout(&source))?.recognises(&source.path)? {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    fn find_in(&self, folder: &Path) -> Result<Vec<Source>, Problem> {
        let mut formats: Vec<(Format, Vec<Source>)> = Vec::new();
        for format in self.plugins.sources() {
            match self.find_format(format, folder)? {
                found if found.is_empty() => {}
                found if format.1.native => return Ok(found),
                found => formats.push((format, found)),
            }
        }
        match &formats[..] {
            [] => Ok(Vec::new()),
            [((_, manifest), found)] if !manifest.alternatives || found.len() == 1 => Ok(found.clone()),
            several => {
                let plans = several
                    .iter()
                    .flat_map(|(_, found)| found)
                    .map(|source| format!("{} ({})", source.path, source.format));
                Err(Problem::new(ProblemKind::Plan, format!("there are several plans: {}", list(plans)))
                    .hint("name the one to use"))
            }
        }
    }

    /// Those of the first pattern that finds any.
    fn find_format(&self, format: Format, folder: &Path) -> Result<Vec<Source>, Problem> {
        for pattern in &format.1.finds {
            let mut found = Vec::new();
            for path in self.expand(folder, pattern) {
                // A repository's link may lead to another of its files, and never out of it.
                let visible = path.canonicalize().ok().filter(|target| self.repo.shows(target));
                // A plugin that the repository supplies must not reach an ignored file by calling it a plan.
                let Some(path) = visible.or(format.0.is_built_in().then_some(path)) else { continue };
                found.extend(if path.is_dir() {
                    self.first_to_recognise([format].into_iter(), &path)?
                } else {
                    Some(self.source(format, &path))
                });
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    fn expand(&self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let step = |paths: Vec<PathBuf>, part: &str| {
            let matches = |path: &PathBuf| match part.contains('*') {
                false => vec![path.join(part)],
                true => std::fs::read_dir(path)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter(|entry| fits(part, &entry.file_name().to_string_lossy()))
                    .map(|entry| entry.path())
                    .collect(),
            };
            paths
                .iter()
                .flat_map(matches)
                .filter(|path| part != ".." && (path.exists() || self.buffers.contains_key(path)))
                .collect()
        };
        let mut paths = pattern.split('/').fold(vec![folder.to_owned()], step);
        paths.sort();
        paths
    }

    fn source(&self, (plugin, manifest): Format, path: &Path) -> Source {
        let path = path.parent().filter(|_| manifest.whole_folder && path.is_file()).unwrap_or(path);
        let path = path.strip_prefix(self.repo.root()).unwrap_or(path).to_string_lossy().into_owned();
        Source { format: plugin.manifest.name.clone(), path, unit: Unit::default(), goal: None }
    }

    pub(super) fn checkout(&self, source: &Source) -> Checkout {
        Checkout { repo: self.repo.clone(), source: self.repo.root().join(&source.path), buffers: self.buffers.clone() }
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    GlobBuilder::new(pattern).case_insensitive(true).build().is_ok_and(|glob| glob.compile_matcher().is_match(name))
}

fn no_plan(folder: &Path) -> Problem {
    Problem::new(ProblemKind::Plan, format!("there is no tasks.toml or other plan in {}", folder.display())).hint(
        "draft one with `laneway plan GOAL`, name a Markdown checklist, or write tasks.toml with a [[task]] table, an `id` and a `prompt` for each task",
    )
}
