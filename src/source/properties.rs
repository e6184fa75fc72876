//! Seeded damage to a plan in every format, read through the real plugins.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{Reading, Sources};
use crate::git::Repo;
use crate::plan::{Plan, Standing, Task};
use crate::plugin::Plugins;
use crate::protocol::{ProblemKind, Unit};

const SPLINTERS: [&str; 16] =
    ["é", "界", "\u{feff}", "\r", "\t", "\n", "- [ ] ", "[", "]", "```", "---\n", "## ", "\"", "{", ":", "T1-T9"];

fn damage(text: &str, random: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(at + random.usize(..12));
        match random.u8(..4) {
            0 => text.insert_str(at, text[at..end].to_owned().as_str()),
            1 => text.replace_range(at..end, ""),
            _ => text.insert_str(at, random.choice(SPLINTERS).unwrap()),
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

/// Marking may add a line, and changes which earlier tasks are implied.
fn essence(task: &Task) -> Task {
    let stated = task.needs.iter().filter(|need| !task.inferred_needs.contains(need)).cloned().collect();
    Task { needs: stated, inferred_needs: Vec::new(), origin: None, flaw: None, ..task.clone() }
}

#[test]
fn no_input_panics_a_source_and_marking_one_task_changes_no_other() {
    let (plugins, fixtures) =
        (Plugins::built_in().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/plans"));
    let mut marked = 0;
    for fixture in std::fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()) {
        let (scratch, files) = (tempfile::tempdir().unwrap(), files_in(&fixture));
        git2::Repository::init(scratch.path()).unwrap();
        let repo = Repo::discover(scratch.path()).unwrap();
        let sources = Sources::new(&repo, &plugins);
        let named = Vec::from_iter(fixture.ends_with("markdown").then(|| "TODO.md".to_owned()));
        for seed in 0..80 {
            let mut random = Rng::with_seed(seed);
            files_in(repo.root())
                .iter()
                .filter(|path| !path.starts_with(".git"))
                .for_each(|path| std::fs::remove_file(repo.root().join(path)).unwrap());
            for path in &files {
                let text = std::fs::read_to_string(fixture.join(path)).unwrap();
                std::fs::create_dir_all(repo.root().join(path).parent().unwrap()).unwrap();
                std::fs::write(repo.root().join(path), if random.bool() { damage(&text, &mut random) } else { text })
                    .unwrap();
            }
            let unit = if random.bool() { Unit::Leaf } else { Unit::Section };
            let read = || {
                sources
                    .read(Reading { sources: &sources.locate(repo.root(), &named, unit, None)?, ..Reading::default() })?
                    .sound()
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
                    && task.flaw.is_none()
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
                    assert_eq!(essence(old), essence(new), "{fixture:?}, seed {seed}");
                }
            }
            marked += 1;
        }
    }
    assert!(marked > 400, "only {marked} plans survived to be marked");
}
