//! A property test that damages a plan in every format at random, and reads it through the real plugins.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{ReadRequest, Sources};
use crate::git::Repo;
use crate::model::plan::{Plan, Standing, Task};
use crate::model::{ProblemKind, Unit};
use crate::plugin::Plugins;

const FRAGMENTS: [&str; 16] =
    ["é", "界", "\u{feff}", "\r", "\t", "\n", "- [ ] ", "[", "]", "```", "---\n", "## ", "\"", "{", ":", "T1-T9"];

fn damage(text: &str, random: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(at + random.usize(..12));
        match random.u8(..4) {
            0 => text.insert_str(at, text[at..end].to_owned().as_str()),
            1 => text.replace_range(at..end, ""),
            _ => text.insert_str(at, random.choice(FRAGMENTS).unwrap()),
        }
    }
    text
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().strip_prefix(folder).unwrap().into())
        .collect()
}

/// Drops what marking another task may change: line numbers, and which earlier tasks are implied.
fn comparable(task: &Task) -> Task {
    let stated = task.needs.iter().filter(|need| !task.inferred_needs.contains(need)).cloned().collect();
    Task { needs: stated, inferred_needs: Vec::new(), origin: None, plan_error: None, ..task.clone() }
}

/// Replaces the files in `root` with those of a fixture, and damages about half of them.
fn write_damaged_copy(fixture: &Path, root: &Path, random: &mut Rng) {
    for path in files_in(root) {
        if !path.starts_with(".git") {
            std::fs::remove_file(root.join(path)).unwrap();
        }
    }
    for path in files_in(fixture) {
        let mut text = std::fs::read_to_string(fixture.join(&path)).unwrap();
        if random.bool() {
            text = damage(&text, random);
        }
        let copy = root.join(&path);
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::write(&copy, text).unwrap();
    }
}

#[test]
fn no_input_panics_a_source_and_marking_one_task_changes_no_other() {
    let plugins = Plugins::built_in().unwrap();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/plans");
    let mut marked = 0;
    for entry in std::fs::read_dir(fixtures).unwrap() {
        let fixture = entry.unwrap().path();
        let scratch = tempfile::tempdir().unwrap();
        git2::Repository::init(scratch.path()).unwrap();
        let repo = Repo::discover(scratch.path()).unwrap();
        let sources = Sources::new(&repo, &plugins);
        let named = if fixture.ends_with("markdown") { vec!["TODO.md".to_owned()] } else { Vec::new() };
        for seed in 0..80 {
            let mut random = Rng::with_seed(seed);
            write_damaged_copy(&fixture, repo.root(), &mut random);
            let unit = if random.bool() { Unit::Leaf } else { Unit::Section };
            let read = || {
                let located = sources.locate(repo.root(), &named, unit, None)?;
                sources.read(ReadRequest { sources: &located, ..ReadRequest::default() })?.require_valid()
            };
            let before: Plan = match read() {
                Err(problem) => {
                    assert_eq!(problem.kind, ProblemKind::Plan, "{fixture:?}, seed {seed}: {problem}");
                    continue;
                }
                Ok(plan) => plan,
            };
            let can_land = |task: &&Task| {
                task.standing == Standing::Open
                    && task.plan_error.is_none()
                    && task.origin.as_ref().is_some_and(|origin| origin.mark.is_some())
            };
            let Some(chosen) = random.choice(before.tasks.iter().filter(can_land).collect::<Vec<_>>()) else {
                continue;
            };
            sources
                .mark_in_checkout([chosen].into_iter())
                .unwrap_or_else(|problem| panic!("{fixture:?}, seed {seed}: {problem}"));
            for (old, new) in before.tasks.iter().zip(&read().unwrap().tasks) {
                if old.id == chosen.id {
                    assert_eq!((&new.id, new.standing), (&old.id, Standing::Done), "{fixture:?}, seed {seed}");
                } else {
                    assert_eq!(comparable(old), comparable(new), "{fixture:?}, seed {seed}");
                }
            }
            marked += 1;
        }
    }
    assert!(marked > 400, "only {marked} plans survived to be marked");
}
