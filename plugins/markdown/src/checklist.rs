//! Checklists as plans. A format supplies a [`Dialect`], and this does the rest.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use laneway_sdk::source::*;

use crate::{Kind, Line, item, lines};

const MAX_ID_CHARS: usize = 40;
const MAX_ID_BYTES: usize = 60;
const MAX_PROSE_BYTES: usize = 3000;

pub trait Dialect {
    /// Files beside the list that the agent should read.
    const CONTEXT: &[&str];
    /// Headings below this level do not open a section of their own.
    const SECTION_LEVEL: usize = 6;

    fn recognises(path: &str, boxes: &[Checkbox]) -> bool;

    /// Splits the format's own id from the front of a box's text.
    fn id(text: &str) -> Option<(&str, &str)> {
        dotted_number(text)
    }

    /// The positions of the tasks, one for each leaf, in groups that may overlap.
    fn steps(plan: &mut Plan, _leaves: &[&Checkbox], _lines: &[Line]) -> Vec<Vec<usize>> {
        (0..plan.tasks.len()).map(|at| vec![at]).collect()
    }
}

pub struct Checkbox<'a> {
    pub line: Line<'a>,
    /// What follows the box.
    pub text: &'a str,
    /// The line of the nearest heading.
    pub heading: u32,
    headings: Vec<Line<'a>>,
    /// What stands between the brackets.
    mark: &'a str,
    optional: bool,
    indent: usize,
    body: Vec<Line<'a>>,
    parent: Option<usize>,
    is_leaf: bool,
}

impl Checkbox<'_> {
    fn state(&self) -> State {
        match (self.mark.trim(), self.optional) {
            ("x" | "X", _) => State::Done,
            (_, true) => State::Optional,
            _ => State::Open,
        }
    }

    fn with_body(&self) -> String {
        let body = self.body.iter().map(|line| line.text);
        [self.text].into_iter().chain(body).collect::<Vec<_>>().join("\n").trim_end().into()
    }
}

/// `3.`, `3.2` or `6.1+6.2` at the front of a text.
pub fn dotted_number(text: &str) -> Option<(&str, &str)> {
    let (number, rest) = text.trim_start_matches('*').split_once(char::is_whitespace)?;
    let is_number = number.starts_with(|c: char| c.is_ascii_digit()) && number.contains('.') && number.len() <= 20;
    (is_number && number.chars().all(|c| c.is_ascii_alphanumeric() || ".+*:".contains(c)))
        .then(|| (number.trim_end_matches(['.', '*', ':']), rest))
}

/// Neighbours under one heading share a step if both are marked as parallel and `may_join` agrees.
pub fn parallel_steps(
    leaves: &[&Checkbox],
    marker: &str,
    mut may_join: impl FnMut(&[usize], usize) -> bool,
) -> Vec<Vec<usize>> {
    let mut steps: Vec<Vec<usize>> = Vec::new();
    for (at, leaf) in leaves.iter().enumerate() {
        let runs_beside = |first: &Checkbox| {
            first.text.contains(marker)
                && leaf.text.contains(marker)
                && (first.heading, first.parent) == (leaf.heading, leaf.parent)
        };
        match steps.last_mut().filter(|step| runs_beside(leaves[step[0]]) && may_join(step, at)) {
            Some(step) => step.push(at),
            None => steps.push(vec![at]),
        }
    }
    steps
}

fn boxes<'a, D: Dialect>(lines: &[Line<'a>]) -> Vec<Checkbox<'a>> {
    let (mut boxes, mut headings, mut open) = (Vec::<Checkbox>::new(), Vec::<Line>::new(), Vec::<usize>::new());
    let (mut numbered, mut after_blank) = (HashMap::new(), false);
    for line in lines.iter().filter(|line| line.kind != Kind::Hidden) {
        let indent = line.text.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
        if let Kind::Heading(level) = line.kind {
            headings.retain(|above| matches!(above.kind, Kind::Heading(other) if other < level));
            headings.push(*line);
            open.clear();
            numbered.clear();
        } else if let Some((mark, rest)) = item(line.text).filter(|_| line.kind == Kind::Text).and_then(split_box) {
            open.retain(|&above| boxes[above].indent < indent);
            let text = rest.strip_prefix("* ").or(rest.strip_prefix("\\* ")).unwrap_or(rest).trim();
            // `3.2` is a child of `3.` even where it is not indented.
            let number = D::id(text).map(|(id, _)| id);
            let parent = open.last().or_else(|| numbered.get(number?.rsplit_once('.')?.0)).copied();
            numbered.extend(number.map(|number| (number, boxes.len())));
            let optional = rest.starts_with("* ")
                || rest.starts_with("\\* ")
                || parent.is_some_and(|parent| boxes[parent].optional);
            parent.into_iter().for_each(|parent| boxes[parent].is_leaf = false);
            open.push(boxes.len());
            let heading = headings.last().map_or(0, |heading| heading.number);
            boxes.push(Checkbox {
                line: *line,
                text,
                heading,
                headings: headings.clone(),
                mark,
                optional,
                indent,
                body: Vec::new(),
                parent,
                is_leaf: true,
            });
        } else {
            if after_blank && !line.text.trim().is_empty() {
                open.retain(|&above| boxes[above].indent < indent);
            }
            open.last().into_iter().for_each(|&owner| boxes[owner].body.push(*line));
        }
        after_blank = line.text.trim().is_empty();
    }
    boxes
}

/// Neither `[P] means parallel` nor `[x](link)` is a box.
fn split_box(item: &str) -> Option<(&str, &str)> {
    let (mark, rest) = item.strip_prefix('[')?.split_once(']')?;
    let is_mark = matches!(mark.trim(), "" | "x" | "X")
        || (mark.chars().count() == 1 && !mark.starts_with(char::is_alphanumeric));
    (is_mark && !rest.starts_with(['(', '[', ':']) && !rest.trim().is_empty()).then_some((mark, rest))
}

/// By the line of each heading, the text under it that belongs to no box. Every task of the section gets a copy.
fn prose(plan: &mut Plan, path: &str, lines: &[Line], boxes: &[Checkbox]) -> HashMap<u32, String> {
    let owned: HashSet<u32> =
        boxes.iter().flat_map(|found| found.body.iter().chain([&found.line])).map(|line| line.number).collect();
    let mut prose: HashMap<u32, String> = boxes.iter().map(|found| (found.heading, String::new())).collect();
    let (mut heading, mut is_cut) = (0, false);
    for line in lines.iter().filter(|line| line.kind != Kind::Hidden && !owned.contains(&line.number)) {
        if matches!(line.kind, Kind::Heading(_)) {
            (heading, is_cut) = (line.number, false);
        } else if let Some(text) = prose.get_mut(&heading).filter(|_| !is_cut) {
            is_cut = text.len() + line.text.len() >= MAX_PROSE_BYTES && !line.text.trim().is_empty();
            if is_cut {
                *text += &format!("[The rest is in {path}, from line {}.]", line.number);
                let message = "the section's text is long, so from here on its tasks' prompts only point to it";
                plan.diagnostics.push(Diagnostic::warning("long-section", message, path, Some(line.number)));
            } else if !(line.text.trim().is_empty() && text.ends_with("\n\n")) {
                *text += &format!("{}\n", line.text);
            }
        }
    }
    prose
}

/// Says where the author may have meant a task that is not read as one.
fn report_doubts(plan: &mut Plan, path: &str, lines: &[Line], boxes: &[Checkbox]) {
    let mut warn = |code, message: &str, line: &Line| {
        plan.diagnostics.push(Diagnostic::warning(code, message, path, Some(line.number)))
    };
    let read: HashSet<u32> = boxes.iter().map(|found| found.line.number).collect();
    let is_fence = |line: &&Line| line.kind == Kind::Code && line.text.trim_start().starts_with(['`', '~']);
    if let Some(last) = lines.iter().rfind(is_fence).filter(|_| lines.iter().filter(is_fence).count() % 2 == 1) {
        warn("unclosed-fence", "a code fence is not closed, so boxes after it may not be read", last);
    }
    for line in lines.iter().filter(|line| line.kind == Kind::Text && !read.contains(&line.number)) {
        if line.text.trim_start_matches(['>', '-', '*', '+', ' ', '\t']).starts_with("[ ]") {
            warn("unread-box", "this is not read as a task, which is written `- [ ] text`", line);
        }
    }
    let with_open_child: HashSet<usize> =
        boxes.iter().filter(|child| child.state() == State::Open).filter_map(|child| child.parent).collect();
    for (at, parent) in boxes.iter().enumerate().filter(|(_, found)| !found.is_leaf) {
        match (parent.state(), with_open_child.contains(&at)) {
            (State::Open, false) => warn(
                "parent-mark",
                "this box is open, but only the boxes under it are tasks, and none is open",
                &parent.line,
            ),
            (State::Done, true) => {
                warn("parent-mark", "this box is ticked, but open boxes under it will run", &parent.line)
            }
            _ => {}
        }
    }
}

fn slug(text: &str) -> String {
    let words = text
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let slug: String = words.chars().take(MAX_ID_CHARS).collect();
    Some(slug[..slug.floor_char_boundary(MAX_ID_BYTES)].trim_end_matches('-'))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("task")
        .into()
}

/// One task: a leaf, or all the leaves of a section.
struct Piece<'a, 'b> {
    id: String,
    title: String,
    leaves: Vec<&'b Checkbox<'a>>,
}

/// Ids come from the text and its place among equals, never from a line number, so that they survive other edits.
fn pieces<'a, 'b, D: Dialect>(boxes: &'b [Checkbox<'a>], unit: Unit) -> Vec<Piece<'a, 'b>> {
    let section = |leaf: &Checkbox<'a>| -> Vec<Line<'a>> {
        leaf.headings
            .iter()
            .filter(|heading| matches!(heading.kind, Kind::Heading(level) if level <= D::SECTION_LEVEL))
            .copied()
            .collect()
    };
    let opening = |leaf: &Checkbox<'a>| section(leaf).last().map(|heading| heading.number);
    let leaves: Vec<&Checkbox> = boxes.iter().filter(|found| found.is_leaf).collect();
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let piece = |leaves: &[&'b Checkbox<'a>]| {
        let (id, title) = match (unit, D::id(leaves[0].text)) {
            (Unit::Leaf, Some((id, rest))) => (id.to_owned(), rest.trim().to_owned()),
            (Unit::Leaf, None) => (slug(leaves[0].text), leaves[0].text.into()),
            (Unit::Section, _) => {
                let path = section(leaves[0]);
                let below_title = path.iter().skip(usize::from(path.len() > 1 && path[0].kind == Kind::Heading(1)));
                let title = below_title.map(Line::title).collect::<Vec<_>>().join(": ");
                (slug(&title), title)
            }
        };
        let (count, mut unique) = (repeats.entry(id.clone()).or_insert(1), id.clone());
        while !taken.insert(unique.clone()) {
            *count += 1;
            unique = format!("{id}-{count}");
        }
        Piece { id: unique, title, leaves: leaves.into() }
    };
    leaves.chunk_by(|one, next| unit == Unit::Section && opening(one) == opening(next)).map(piece).collect()
}

impl Piece<'_, '_> {
    fn state(&self) -> State {
        let has = |state: &State| self.leaves.iter().any(|leaf| leaf.state() == *state);
        [State::Open, State::Done].into_iter().find(has).unwrap_or(State::Optional)
    }

    fn task(&self, boxes: &[Checkbox], prose: &str, path: &str) -> Task {
        let (first, state) = (self.leaves[0], self.state());
        let work = self.leaves.iter().filter(|leaf| leaf.state() == state).map(|leaf| leaf.with_body());
        let mut parents: Vec<usize> = self
            .leaves
            .iter()
            .flat_map(|leaf| std::iter::successors(leaf.parent, |&above| boxes[above].parent))
            .collect();
        parents.sort_unstable();
        parents.dedup();
        let place = first
            .headings
            .iter()
            .map(|heading| heading.title().to_owned())
            .chain(parents.iter().map(|&above| boxes[above].with_body()));
        let work = if self.leaves.len() == 1 { work.collect() } else { bullets(work) };
        let text = prompt(&[
            ("", work),
            (&format!("Where this stands in {path}"), bullets(place)),
            ("What that section says", prose.into()),
        ]);
        // A checkpoint only asks that the tests pass.
        let changes =
            if self.title.to_lowercase().contains("checkpoint") { Changes::Allowed } else { Changes::Required };
        Task { state, changes, ..Task::new(&self.id, &self.title, text, path, Some(first.line.number)) }
    }
}

/// The source for a dialect.
pub struct Checklist<D>(PhantomData<D>);

impl<D: Dialect> Source for Checklist<D> {
    fn recognises(path: String) -> bool {
        files::read(&path).is_ok_and(|text| D::recognises(&path, &boxes::<D>(&lines(&text))))
    }

    fn read(Request { path, unit, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let text = read(&path)?;
            let lines = lines(&text);
            let (boxes, context) = (boxes::<D>(&lines), context(parent(&path), D::CONTEXT));
            let pieces = pieces::<D>(&boxes, unit);
            let prose = prose(plan, &path, &lines, &boxes);
            report_doubts(plan, &path, &lines, &boxes);
            if pieces.is_empty() {
                return Err(Diagnostic::error(
                    "no-tasks",
                    "no tasks found: a task is a list item that starts with `[ ]`",
                    &path,
                    None,
                ));
            }
            for piece in &pieces {
                let task = Task {
                    context: context.clone(),
                    ..piece.task(&boxes, prose.get(&piece.leaves[0].heading).map_or("", String::as_str), &path)
                };
                if let Some((id, _)) =
                    D::id(piece.leaves[0].text).filter(|(id, _)| unit == Unit::Leaf && *id != piece.id)
                {
                    plan.diagnostics
                        .push(task.remark("duplicate-id", &format!("is named so because the id `{id}` is repeated")));
                }
                for odd in piece.leaves.iter().filter(|leaf| !matches!(leaf.mark.trim(), "" | "x" | "X")) {
                    let message = format!("the mark [{}] is read as not done", odd.mark);
                    plan.diagnostics.push(Diagnostic::warning("unknown-mark", message, &path, Some(odd.line.number)));
                }
                plan.tasks.push(task);
            }
            let steps = match unit {
                Unit::Leaf => D::steps(plan, &pieces.iter().map(|piece| piece.leaves[0]).collect::<Vec<_>>(), &lines),
                Unit::Section => (0..pieces.len()).map(|at| vec![at]).collect(),
            };
            plan.chain(steps);
            Ok(())
        })
    }

    fn mark_done(Request { path, unit, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let boxes = boxes::<D>(&lines(&text));
        let piece = pieces::<D>(&boxes, unit)
            .into_iter()
            .find(|piece| piece.id == task)
            .ok_or(format!("there is no task `{task}`"))?;
        let (state, mut marked) = (piece.state(), text.clone());
        for leaf in piece.leaves.iter().rev().filter(|leaf| leaf.state() == state && state != State::Done) {
            let at = leaf.mark.as_ptr() as usize - text.as_ptr() as usize;
            marked.replace_range(at..at + leaf.mark.len(), "x");
        }
        Ok(Edit { path, text: marked })
    }
}
