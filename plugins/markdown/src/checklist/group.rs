//! Groups leaf checkboxes into tasks, and gives each task its id, title and prompt.

use std::collections::{BTreeSet, HashMap, HashSet};

use laneway_sdk::source::{Changes, State, Task, Unit, bullets, join_sections};

use super::{Checkbox, Dialect};
use crate::{Line, LineKind};

const MAX_ID_CHARS: usize = 40;
const MAX_ID_BYTES: usize = 60;

/// The checkboxes of one task: a single leaf, or all the leaves of a section.
pub(super) struct LeafGroup<'a> {
    pub(super) id: String,
    title: String,
    /// A group has at least one leaf.
    pub(super) leaves: Vec<&'a Checkbox<'a>>,
}

/// Makes one group for each leaf or for each section, as `unit` says.
///
/// A group's id comes from its text and never from a line number, so that the id survives edits elsewhere in the file.
pub(super) fn group_leaves<'a, D: Dialect>(checkboxes: &'a [Checkbox<'a>], unit: Unit) -> Vec<LeafGroup<'a>> {
    let leaves: Vec<&Checkbox> = checkboxes.iter().filter(|checkbox| checkbox.is_leaf).collect();
    let mut ids = UniqueIds::default();
    let mut groups = Vec::new();
    for chunk in leaves.chunk_by(|one, next| unit == Unit::Section && in_same_section::<D>(one, next)) {
        let (id, title) = match unit {
            Unit::Leaf => leaf_id_and_title::<D>(chunk[0]),
            Unit::Section => section_id_and_title::<D>(chunk[0]),
        };
        groups.push(LeafGroup { id: ids.claim(&id), title, leaves: chunk.to_vec() });
    }
    groups
}

/// Returns the headings above a leaf that open sections, outermost first.
fn section_headings<'a, D: Dialect>(leaf: &Checkbox<'a>) -> Vec<Line<'a>> {
    let mut headings = leaf.headings.clone();
    headings.retain(|heading| matches!(heading.kind, LineKind::Heading(level) if level <= D::SECTION_LEVEL));
    headings
}

fn in_same_section<D: Dialect>(one: &Checkbox, other: &Checkbox) -> bool {
    let section_line = |leaf: &Checkbox| section_headings::<D>(leaf).last().map(|heading| heading.number);
    section_line(one) == section_line(other)
}

fn leaf_id_and_title<D: Dialect>(leaf: &Checkbox) -> (String, String) {
    match D::split_id(leaf.text) {
        Some((id, rest)) => (id.to_owned(), rest.trim().to_owned()),
        None => (slug(leaf.text), leaf.text.to_owned()),
    }
}

fn section_id_and_title<D: Dialect>(leaf: &Checkbox) -> (String, String) {
    let mut headings = section_headings::<D>(leaf);
    // The document's title is left out, because every section would repeat it.
    if headings.len() > 1 && headings[0].kind == LineKind::Heading(1) {
        headings.remove(0);
    }
    let titles: Vec<&str> = headings.iter().map(Line::title).collect();
    let title = titles.join(": ");
    (slug(&title), title)
}

/// Makes an id from the first words of a text.
fn slug(text: &str) -> String {
    let lowercase = text.to_lowercase();
    let words: Vec<&str> = lowercase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug: String = words.join("-").chars().take(MAX_ID_CHARS).collect();
    let end = slug.floor_char_boundary(MAX_ID_BYTES);
    slug.truncate(end);
    let slug = slug.trim_end_matches('-');
    if slug.is_empty() { "task".to_owned() } else { slug.to_owned() }
}

#[derive(Default)]
struct UniqueIds {
    taken: HashSet<String>,
    /// The last suffix tried for each id, so that many repeats do not take quadratic time.
    last_suffix: HashMap<String, u32>,
}

impl UniqueIds {
    /// Returns `id` if it is free, and otherwise the first free one of `id-2`, `id-3` and so on.
    fn claim(&mut self, id: &str) -> String {
        let suffix = self.last_suffix.entry(id.to_owned()).or_insert(1);
        let mut candidate = id.to_owned();
        while !self.taken.insert(candidate.clone()) {
            *suffix += 1;
            candidate = format!("{id}-{suffix}");
        }
        candidate
    }
}

impl<'a> LeafGroup<'a> {
    pub(super) fn state(&self) -> State {
        if self.leaves.iter().any(|leaf| leaf.state() == State::Open) {
            State::Open
        } else if self.leaves.iter().any(|leaf| leaf.state() == State::Done) {
            State::Done
        } else {
            State::Optional
        }
    }

    /// Returns the leaves that share the group's state, so that an open section omits its done and optional leaves.
    pub(super) fn leaves_to_do(&self) -> Vec<&'a Checkbox<'a>> {
        let state = self.state();
        self.leaves.iter().copied().filter(|leaf| leaf.state() == state).collect()
    }

    /// Creates the group's task. `prose` is the text of its section that belongs to no checkbox.
    pub(super) fn to_task(&self, checkboxes: &[Checkbox], prose: &str, path: &str) -> Task {
        let items: Vec<String> = self.leaves_to_do().iter().map(|leaf| leaf.text_with_body()).collect();
        let work = if self.leaves.len() == 1 { items.concat() } else { bullets(items) };
        let outline_heading = format!("Where this stands in {path}");
        let prompt = join_sections(&[
            ("", work),
            (outline_heading.as_str(), bullets(self.outline(checkboxes))),
            ("What that section says", prose.to_owned()),
        ]);

        let mut task = Task::new(&self.id, &self.title, prompt, path, Some(self.leaves[0].line.number));
        task.state = self.state();
        // A checkpoint only asks that the tests pass, so it need not change anything.
        if self.title.to_lowercase().contains("checkpoint") {
            task.changes = Changes::Allowed;
        }
        task
    }

    /// Returns the headings and then the checkboxes that the group is nested in, in the order of the file.
    fn outline(&self, checkboxes: &[Checkbox]) -> Vec<String> {
        let mut ancestors: BTreeSet<usize> = BTreeSet::new();
        for leaf in &self.leaves {
            let mut parent = leaf.parent;
            while let Some(index) = parent {
                ancestors.insert(index);
                parent = checkboxes[index].parent;
            }
        }

        let mut outline = Vec::new();
        for heading in &self.leaves[0].headings {
            outline.push(heading.title().to_owned());
        }
        for index in ancestors {
            outline.push(checkboxes[index].text_with_body());
        }
        outline
    }
}
