//! A Kiro spec's `tasks.md`: by its waves where it has them, and else in order but for neighbours marked `(P)`.

use std::collections::{BTreeMap, HashMap};

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect, parallel_steps};
use laneway_markdown::{Kind, Line};
use laneway_sdk::source::{Diagnostic, Json, Plan, read_optional};

pub struct Spec;

impl Dialect for Spec {
    const CONTEXT: &[&str] = &["requirements.md", "bugfix.md", "design.md"];

    fn recognises(path: &str, boxes: &[Checkbox]) -> bool {
        !boxes.is_empty()
            && (path.contains(".kiro/specs/")
                || read_optional(path).is_some_and(|text| text.contains("_Requirements:")))
    }

    fn steps(plan: &mut Plan, leaves: &[&Checkbox], lines: &[Line]) -> Vec<Vec<usize>> {
        let Some(waves) = waves(plan, lines) else { return parallel_steps(leaves, "(P)", |_, _| true) };
        // A task in no wave, as a checkpoint is, follows everything above it.
        let (mut steps, mut latest) = (BTreeMap::<_, Vec<usize>>::new(), 0);
        for (at, task) in plan.tasks.iter().enumerate() {
            let wave = waves.get(&task.id).copied();
            latest = latest.max(wave.unwrap_or(0));
            steps.entry(wave.map_or((latest, Some(at)), |wave| (wave, None))).or_default().push(at);
        }
        steps.into_values().collect()
    }
}

/// The wave of each task that is in one, counted from 1.
fn waves(plan: &mut Plan, lines: &[Line]) -> Option<HashMap<String, usize>> {
    let mut blocks = lines.chunk_by(|one, next| one.kind == next.kind).filter(|block| block[0].kind == Kind::Code);
    let block = blocks.find(|block| block.iter().any(|line| line.text.contains("\"waves\"")))?;
    let text = block
        .iter()
        .map(|line| line.text)
        .filter(|line| !line.trim_start().starts_with(['`', '~']))
        .collect::<Vec<_>>()
        .join("\n");
    let path = plan.tasks.first()?.path.clone();
    let mut warn =
        |message: String| plan.diagnostics.push(Diagnostic::warning("waves", message, &path, Some(block[0].number)));
    let json = Json::parse(&text, &path)
        .map_err(|error| warn(format!("the waves cannot be read, so the tasks run in order: {}", error.message)))
        .ok()?;
    let mut listed = json.get("waves").items();
    listed.sort_by_key(|wave| wave.word("id").parse::<i64>().ok());
    let waves: HashMap<String, usize> = listed
        .iter()
        .zip(1..)
        .flat_map(|(wave, number)| wave.texts("tasks").into_iter().map(move |id| (id, number)))
        .collect();
    let known: std::collections::HashSet<&String> = plan.tasks.iter().map(|task| &task.id).collect();
    let mut unknown: Vec<&String> = waves.keys().filter(|id| !known.contains(id)).collect();
    unknown.sort();
    unknown.into_iter().for_each(|id| warn(format!("a wave names `{id}`, which is no leaf task")));
    Some(waves)
}

pub type Kiro = Checklist<Spec>;
laneway_sdk::export_source!(Kiro);
