//! Finds plans, reads them through their plugins, and marks their tasks done.

mod files;
mod mark;
mod read;

use std::path::Path;

use globset::Glob;
pub use read::inline;

use crate::git::Repo;
use crate::plan::Source;
use crate::plugin::{Plugins, SourceManifest};
use crate::protocol::{Problem, ProblemKind};
use crate::text::list;

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub repo: &'a Repo,
    pub plugins: &'a Plugins,
}

impl Sources<'_> {
    /// The sources that the user named, relative to `folder`, or else the one that is found there or at the root.
    pub fn locate(&self, folder: &Path, named: &[String]) -> Result<Vec<Source>, Problem> {
        if named.is_empty() {
            let found = [folder, self.repo.root()].iter().find_map(|folder| self.find_in(folder));
            return found.map(|source| vec![source]).ok_or_else(|| self.no_plan(folder));
        }
        let mut sources = Vec::new();
        for name in named {
            let source = self.recognise(folder, name)?;
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    fn recognise(&self, folder: &Path, name: &str) -> Result<Source, Problem> {
        let path = std::fs::canonicalize(folder.join(name))
            .map_err(|error| Problem::new(ProblemKind::Plan, format!("cannot read {name}: {error}")))?;
        if path.is_dir() {
            return self.find_in(&path).ok_or_else(|| self.no_plan(&path));
        }
        let file_name = path.file_name().unwrap_or_default().to_ascii_lowercase();
        let matches =
            |pattern: &String| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(&file_name));
        let reader = self.plugins.sources().find(|(_, manifest)| manifest.accepts.iter().any(matches));
        reader.map(|(plugin, _)| self.source(&plugin.manifest.name, &path)).ok_or_else(|| {
            Problem::new(ProblemKind::Plan, format!("{name} is in no task format that Laneway reads"))
                .hint(format!("name a file like {}", self.patterns(|manifest| &manifest.accepts)))
        })
    }

    fn find_in(&self, folder: &Path) -> Option<Source> {
        self.plugins.sources().find_map(|(plugin, manifest)| {
            let path = manifest.finds.iter().map(|name| folder.join(name)).find(|path| path.exists())?;
            // A repository's link may lead to another of its files, and never out of it.
            let target = path.canonicalize().ok().filter(|target| self.repo.shows(target));
            Some(self.source(&plugin.manifest.name, &target.unwrap_or(path)))
        })
    }

    fn source(&self, format: &str, path: &Path) -> Source {
        Source {
            format: format.into(),
            path: path.strip_prefix(self.repo.root()).unwrap_or(path).to_string_lossy().into_owned(),
        }
    }

    fn no_plan(&self, folder: &Path) -> Problem {
        Problem::new(
            ProblemKind::Plan,
            format!("there is no {} in {}", self.patterns(|manifest| &manifest.finds), folder.display()),
        )
        .hint("write one with a [[task]] table, an `id` and a `prompt` for each task; `laneway demo` makes an example")
    }

    fn patterns(&self, of: impl Fn(&SourceManifest) -> &Vec<String>) -> String {
        list(self.plugins.sources().flat_map(|(_, manifest)| of(manifest)))
    }
}
