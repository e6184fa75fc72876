//! Decides which of the files that an ignore rule hides are part of the work.
//!
//! A source file that the scope names in full always is, and so is any file that the agent names. The agent is asked
//! about others that may be source. If it gives no answer, source in the scope and files that the work refers to are
//! part of it, and the rest are saved beside it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::agent::{AgentContext, Logs, Reply};
use super::{Attempt, message, scope};
use crate::job::Result;
use crate::model::plan::Scope;
use crate::model::{Outcome, Role};
use crate::present::task_text;
use crate::text::render;
use crate::worktree::{IgnoredFiles, IgnoredSearch, Lease, has_source_extension, is_in_build_folder};

const QUESTION: &str = include_str!("../prompts/ignored.md");
const ADD: &str = "LANEWAY_ADD:";

pub struct IgnoredChoice {
    pub chosen: Vec<PathBuf>,
    /// The search stays on unless the agent has ruled out the other files.
    pub search: IgnoredSearch,
}

impl Attempt<'_> {
    pub(super) fn ignored_files(&self) -> IgnoredFiles {
        let task = &self.request.task;
        if !self.may_write() {
            return IgnoredFiles::default();
        }
        let named = task.scope.iter().filter(|pattern| !pattern.contains('*'));
        IgnoredFiles {
            named: named.map(|pattern| Path::new(pattern.trim_start_matches("./")).components().collect()).collect(),
            chosen: Vec::new(),
            // What a command writes into an ignored folder is its output.
            search: if task.uses_agent() { IgnoredSearch::On } else { IgnoredSearch::Off },
        }
    }

    fn may_write(&self) -> bool {
        let only_reads = matches!(self.request.assignment.role, Role::Review | Role::Judge | Role::Plan);
        !only_reads && !self.request.task.is_read_only()
    }

    /// Gives the agent back the ignored files of which the last attempt did not say whether they are source.
    pub(super) fn restore_undecided_files(&self, lease: &Lease) -> Result<()> {
        if !self.may_write() {
            return Ok(());
        }
        let Some(start) = &self.progress.start else { return Ok(()) };
        for number in (1..self.request.assignment.number).rev() {
            let reference = self.reference(number);
            if let Some(commit) = self.context.repo.resolve(&IgnoredFiles::undecided_ref(&reference))? {
                return Ok(lease.restore_undecided_files(&commit, start)?);
            }
            if self.context.repo.resolve(&reference)?.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Makes the files that an agent names in its last message part of the work, although it was not asked.
    pub(super) fn take_named_files(&mut self, lease: &Lease, reply: &str) {
        if self.ignored_files().search == IgnoredSearch::On {
            let chosen = answers_in(reply).into_iter().flat_map(|answer| lease.new_files_named(answer)).collect();
            self.ignored_choice = Some(IgnoredChoice { chosen, search: IgnoredSearch::On });
        }
    }

    /// Asks an agent that has finished about the ignored files that may be source, if there are any.
    pub(super) fn settle_ignored_files(&mut self, agent_context: &AgentContext, logs: &mut Logs) -> Result<Outcome> {
        let lease = agent_context.lease;
        let taken = self.ignored_choice.as_ref().map(|choice| choice.chosen.clone()).unwrap_or_default();
        let mut files = lease.undecided_files()?;
        let mut needed = needed_among(lease, &files);
        files.retain(|path| !taken.contains(path));
        needed.retain(|path| !taken.contains(path));
        // Most files in a folder such as `build` are output, so they alone are not worth a turn. They are still saved.
        let is_worth_asking = |path: &PathBuf| {
            lease.usual_output_folder(path).is_none_or(|folder| scope::names_folder(&self.request.task, folder))
        };
        if needed.is_empty() && !files.iter().any(is_worth_asking) {
            return Ok(Outcome::Completed);
        }
        let earlier_steers = self.steers.len();
        let prompt = |attempt: &Self| -> Result<String> {
            let names: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
            let steers: Vec<&String> = attempt.steers.iter().skip(earlier_steers).collect();
            let task = task_text(&attempt.request.task);
            Ok(render(QUESTION, json!({"task": task, "files": names, "steers": steers}))?)
        };
        let session = self.progress.result.session.clone();
        let reply = match self.ask(agent_context, prompt, session, logs)? {
            Reply::Message(reply) => reply,
            // The work itself is finished, so a failure to answer does not count against it.
            Reply::None(Outcome::Rejected { .. }) => String::new(),
            Reply::None(outcome) => return Ok(outcome),
        };
        if let Some(question) = message::read(&reply).question {
            return Ok(Outcome::Asked { question });
        }
        let mut choice = self.choose(lease, files, &needed, &reply);
        choice.chosen.extend(taken);
        self.ignored_choice = Some(choice);
        Ok(Outcome::Completed)
    }

    fn choose(&self, lease: &Lease, mut files: Vec<PathBuf>, needed: &[PathBuf], reply: &str) -> IgnoredChoice {
        let answers = answers_in(reply);
        if answers.is_empty() {
            let scope = Scope::new(&self.request.task.scope).and_then(|scope| scope.matcher()).unwrap_or_default();
            let named = self.ignored_files().named;
            let is_source_in_scope = |path: &PathBuf| {
                scope.is_match(path)
                    && !is_in_build_folder(path)
                    && (has_source_extension(path) || named.contains(path))
            };
            files.retain(|path| is_source_in_scope(path) || needed.contains(path));
            return IgnoredChoice { chosen: files, search: IgnoredSearch::On };
        }
        files.retain(|path| answers.iter().any(|answer| path.starts_with(answer)));
        files.extend(answers.iter().flat_map(|answer| lease.new_files_named(answer)));
        files.sort();
        files.dedup();
        let is_understood =
            |answer: &&Path| *answer == Path::new("none") || files.iter().any(|path| path.starts_with(answer));
        // The agent may be wrong to leave out a file that the work refers to, so that file is still saved.
        let is_settled = answers.iter().all(is_understood) && needed.iter().all(|path| files.contains(path));
        IgnoredChoice { chosen: files, search: if is_settled { IgnoredSearch::Off } else { IgnoredSearch::On } }
    }
}

fn answers_in(reply: &str) -> Vec<&Path> {
    reply
        .lines()
        .filter_map(|line| message::after_mark(line, ADD))
        .map(|answer| answer.trim_matches('`').trim_start_matches("./"))
        .filter(|answer| !answer.is_empty())
        .map(Path::new)
        .collect()
}

/// The files are saved beside the work in any case, so a failed search must not fail the task.
fn needed_among(lease: &Lease, files: &[PathBuf]) -> Vec<PathBuf> {
    if files.is_empty() {
        return Vec::new();
    }
    lease.files_that_the_work_needs(files).unwrap_or_else(|error| {
        tracing::warn!("could not tell which ignored files the work refers to: {error}");
        Vec::new()
    })
}
