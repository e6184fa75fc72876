//! Reads the `tasks.md` of a Kiro spec.
//!
//! If the file lists waves, the tasks run wave by wave. Otherwise they run in order, except that neighbours marked
//! `(P)` run together.

use std::collections::{BTreeMap, HashMap, HashSet};

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect, parallel_steps};
use laneway_markdown::{Line, LineKind};
use laneway_sdk::source::{Diagnostic, Json, Plan, Step, Task, read_optional};

pub struct KiroDialect;

impl Dialect for KiroDialect {
    const CONTEXT_FILES: &[&str] = &["requirements.md", "bugfix.md", "design.md"];

    fn recognises(path: &str, checkboxes: &[Checkbox]) -> bool {
        if checkboxes.is_empty() {
            return false;
        }
        path.contains(".kiro/specs/") || read_optional(path).is_some_and(|text| text.contains("_Requirements:"))
    }

    fn steps(plan: &mut Plan, leaves: &[&Checkbox], lines: &[Line]) -> Vec<Step> {
        match read_waves(plan, lines) {
            Some(wave_by_id) => steps_by_wave(&plan.tasks, &wave_by_id),
            None => parallel_steps(leaves, "(P)", |_, _| true),
        }
    }
}

/// Makes a step of each wave. A task in no wave, such as a checkpoint, gets its own step after everything above it.
fn steps_by_wave(tasks: &[Task], wave_by_id: &HashMap<String, usize>) -> Vec<Step> {
    // The key is a wave and, for a task in no wave, its index. `None` sorts first, so such a task follows the wave.
    let mut steps: BTreeMap<(usize, Option<usize>), Step> = BTreeMap::new();
    let mut latest_wave: usize = 0;
    for (index, task) in tasks.iter().enumerate() {
        let key = match wave_by_id.get(&task.id) {
            Some(&wave) => {
                latest_wave = latest_wave.max(wave);
                (wave, None)
            }
            None => (latest_wave, Some(index)),
        };
        steps.entry(key).or_default().push(index);
    }
    steps.into_values().collect()
}

/// Returns the wave of each task that is in one, counted from 1, or `None` if the file has no readable waves.
fn read_waves(plan: &mut Plan, lines: &[Line]) -> Option<HashMap<String, usize>> {
    let block = lines.chunk_by(|one, next| one.kind == next.kind).find(|block| is_waves_block(block))?;
    let path = plan.tasks.first()?.path.clone();
    let warning = |message: String| Diagnostic::warning("waves", message, &path, Some(block[0].number));

    let code: Vec<&str> = block.iter().filter(|line| !line.looks_like_fence()).map(|line| line.text).collect();
    let code = code.join("\n");
    let json = match Json::parse(&code, &path) {
        Ok(json) => json,
        Err(error) => {
            let message = format!("the waves cannot be read, so the tasks run in order: {}", error.message);
            plan.diagnostics.push(warning(message));
            return None;
        }
    };

    let mut waves = json.get("waves").items();
    waves.sort_by_key(|wave| wave.keyword("id").parse::<i64>().ok());
    let mut wave_by_id: HashMap<String, usize> = HashMap::new();
    for (index, wave) in waves.iter().enumerate() {
        for id in wave.texts("tasks") {
            wave_by_id.insert(id, index + 1);
        }
    }

    let task_ids: HashSet<&String> = plan.tasks.iter().map(|task| &task.id).collect();
    let mut unknown_ids: Vec<&String> = wave_by_id.keys().filter(|id| !task_ids.contains(id)).collect();
    unknown_ids.sort();
    for id in unknown_ids {
        plan.diagnostics.push(warning(format!("a wave names `{id}`, which is no leaf task")));
    }
    Some(wave_by_id)
}

fn is_waves_block(block: &[Line]) -> bool {
    block[0].kind == LineKind::Code && block.iter().any(|line| line.text.contains("\"waves\""))
}

pub type Kiro = Checklist<KiroDialect>;
laneway_sdk::export_source!(Kiro);
