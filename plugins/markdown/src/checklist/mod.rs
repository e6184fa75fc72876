//! A source for plans that are Markdown checklists. Each format supplies a [`Dialect`] with what is special to it.

mod checkbox;
mod group;
mod prose;
mod warnings;

use std::marker::PhantomData;

use laneway_sdk::source::{
    Diagnostic, Edit, Plan, Request, Source, State, Step, Unit, files, find_files, parent, read_required,
    sequential_steps,
};

use crate::{Line, parse_lines};
pub use checkbox::Checkbox;
use checkbox::parse_checkboxes;
use group::group_leaves;

const MAX_DOTTED_NUMBER_BYTES: usize = 20;

/// The ways in which one checklist format differs from the others.
pub trait Dialect {
    /// The names of files beside the checklist that the agent should read.
    const CONTEXT_FILES: &[&str];
    /// Headings deeper than this level do not open a section of their own.
    const SECTION_LEVEL: usize = 6;

    fn recognises(path: &str, checkboxes: &[Checkbox]) -> bool;

    /// Returns the paths of more files that the agent should read, given the checklist's folder.
    fn more_context(_folder: &str) -> Vec<String> {
        Vec::new()
    }

    /// Splits a checkbox's text into the format's own id and the rest. Returns `None` if the text has no id.
    fn split_id(text: &str) -> Option<(&str, &str)> {
        split_dotted_number(text)
    }

    /// Orders the tasks into steps. The plan has one task for each leaf, at the same index.
    fn steps(plan: &mut Plan, _leaves: &[&Checkbox], _lines: &[Line]) -> Vec<Step> {
        sequential_steps(plan.tasks.len())
    }
}

/// Splits a number such as `3.`, `3.2` or `6.1+6.2` from the front of a text.
fn split_dotted_number(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.trim_start_matches('*').split_once(char::is_whitespace)?;
    let is_number = word.starts_with(|c: char| c.is_ascii_digit())
        && word.contains('.')
        && word.len() <= MAX_DOTTED_NUMBER_BYTES
        && word.chars().all(|c| c.is_ascii_alphanumeric() || ".+*:".contains(c));
    if !is_number {
        return None;
    }
    Some((word.trim_end_matches(['.', '*', ':']), rest))
}

/// Orders the leaves from top to bottom, and lets neighbouring siblings that contain `marker` share a step.
///
/// `may_join` is given the step so far and the index of the next leaf, and can refuse to put them together.
pub fn parallel_steps(
    leaves: &[&Checkbox],
    marker: &str,
    mut may_join: impl FnMut(&[usize], usize) -> bool,
) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (index, leaf) in leaves.iter().enumerate() {
        if let Some(step) = steps.last_mut()
            && are_parallel_siblings(leaves[step[0]], leaf, marker)
            && may_join(step.as_slice(), index)
        {
            step.push(index);
        } else {
            steps.push(vec![index]);
        }
    }
    steps
}

fn are_parallel_siblings(first: &Checkbox, second: &Checkbox, marker: &str) -> bool {
    let are_siblings = first.heading_line() == second.heading_line() && first.parent == second.parent;
    are_siblings && first.text.contains(marker) && second.text.contains(marker)
}

/// The source for the dialect `D`.
pub struct Checklist<D>(PhantomData<D>);

impl<D: Dialect> Source for Checklist<D> {
    fn recognises(path: String) -> bool {
        let Ok(text) = files::read(&path) else { return false };
        let lines = parse_lines(&text);
        let checkboxes = parse_checkboxes::<D>(&lines);
        D::recognises(&path, &checkboxes)
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan::<D>(plan, &request.path, request.unit))
    }

    fn mark_done(Request { path, unit, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let lines = parse_lines(&text);
        let checkboxes = parse_checkboxes::<D>(&lines);
        let groups = group_leaves::<D>(&checkboxes, unit);
        let Some(group) = groups.iter().find(|group| group.id == task) else {
            return Err(format!("there is no task `{task}`"));
        };

        let mut marked = text.clone();
        if group.state() != State::Done {
            // The last mark is replaced first, so that a change of length does not move the others.
            for leaf in group.leaves_to_do().into_iter().rev() {
                marked.replace_range(leaf.mark_offset..leaf.mark_offset + leaf.mark.len(), "x");
            }
        }
        Ok(Edit { path, text: marked })
    }
}

fn read_plan<D: Dialect>(plan: &mut Plan, path: &str, unit: Unit) -> Result<(), Diagnostic> {
    let text = read_required(path)?;
    let lines = parse_lines(&text);
    let checkboxes = parse_checkboxes::<D>(&lines);
    let mut context = find_files(parent(path), D::CONTEXT_FILES);
    context.extend(D::more_context(parent(path)));
    let groups = group_leaves::<D>(&checkboxes, unit);
    let prose_by_heading = prose::by_heading(plan, path, &lines, &checkboxes);
    warnings::unclosed_fence(plan, path, &lines);
    warnings::unread_checkboxes(plan, path, &lines, &checkboxes);
    warnings::inconsistent_parents(plan, path, &checkboxes);
    if groups.is_empty() {
        let message = "no tasks found: a task is a list item that starts with `[ ]`";
        return Err(Diagnostic::error("no-tasks", message, path, None));
    }

    for group in &groups {
        let first_leaf = group.leaves[0];
        let prose = prose_by_heading.get(&first_leaf.heading_line()).map_or("", String::as_str);
        let mut task = group.to_task(&checkboxes, prose, path);
        task.context = context.clone();
        if unit == Unit::Leaf
            && let Some((stated_id, _)) = D::split_id(first_leaf.text)
            && stated_id != group.id
        {
            let cause = format!("is named so because the id `{stated_id}` is repeated");
            plan.diagnostics.push(task.warning("duplicate-id", &cause));
        }
        warnings::unknown_marks(plan, path, &group.leaves);
        plan.tasks.push(task);
    }

    let steps = match unit {
        Unit::Leaf => {
            let leaves: Vec<&Checkbox> = groups.iter().map(|group| group.leaves[0]).collect();
            D::steps(plan, &leaves, &lines)
        }
        Unit::Section => sequential_steps(groups.len()),
    };
    plan.infer_needs(steps);
    Ok(())
}
