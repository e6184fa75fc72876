//! A forge plan directory: `tasks.tsv`, and a folder under `tasks/` for each row.

use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::*;

const TABLE: &str = "tasks.tsv";

pub struct Forge;

impl Source for Forge {
    fn recognises(path: String) -> bool {
        read_optional(&join(&path, TABLE)).is_some()
    }

    fn read(Request { path: folder, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let table = join(&folder, TABLE);
            let text = read(&table)?;
            plan.goal = read_optional(&join(&folder, "goal.txt"));
            plan.checks = checks(&folder);
            let rows = text
                .trim_start_matches('\u{feff}')
                .lines()
                .zip(1..)
                .filter(|(row, _)| !row.trim().is_empty() && !row.starts_with('#'));
            for (row, line) in rows.filter(|(row, _)| !row.to_lowercase().starts_with("id\tdeps\t")) {
                match row.split('\t').map(str::trim).collect::<Vec<_>>()[..] {
                    [id, ..] if !is_safe(id) => plan.add_unreadable(
                        &format!("line-{line}"),
                        "its id cannot name a folder, or its fields are not split by tabs",
                        &table,
                        Some(line),
                    ),
                    [id, needs, difficulty, files, worker, _, title, ..] => {
                        add(plan, &folder, line, [id, needs, difficulty, files, worker, title])
                    }
                    ref fields => plan.add_unreadable(
                        fields[0],
                        &format!("it has {} fields, not 7", fields.len()),
                        &table,
                        Some(line),
                    ),
                }
            }
            Ok(())
        })
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        Ok(Edit { path: join(&path, &format!("tasks/{task}/merged")), text: String::new() })
    }
}

fn is_safe(id: &str) -> bool {
    !id.is_empty() && !id.starts_with('.') && !id.contains(['/', ' '])
}

fn add(plan: &mut Plan, folder: &str, line: u32, [id, needs, difficulty, files, worker, title]: [&str; 6]) {
    let file = |name: &str| join(folder, &format!("tasks/{id}/{name}"));
    let list =
        |field: &str| field.split([',', ' ']).filter(|item| !matches!(*item, "" | "-")).map(String::from).collect();
    let (asked, approach) =
        (read_optional(&file("prompt.md")), read_optional(&file("approach.md")).unwrap_or_default());
    let merged = read_optional(&file("merged")).is_some()
        || read_optional(&file("status")).is_some_and(|status| status.trim() == "MERGED");
    let mut task = Task {
        needs: list(needs),
        scope: list(files),
        enforcement: Some(Enforcement::Warn),
        state: if merged { State::Done } else { State::Open },
        context: context(folder, &["request.md"]),
        mark: Some(file("merged")),
        ..Task::new(
            id,
            title,
            prompt(&[("", asked.clone().unwrap_or_default()), ("Approach", approach)]),
            &join(folder, TABLE),
            Some(line),
        )
    };
    match difficulty.to_lowercase().as_str() {
        "low" => task.size = Size::Small,
        "medium" => {}
        "high" => task.size = Size::Large,
        other => plan
            .diagnostics
            .push(task.remark("unknown-difficulty", &format!("has the difficulty `{other}`, which is read as medium"))),
    }
    if worker == "script" {
        task.action =
            Action::Run(format!("{}{}", if folder.starts_with('/') { "" } else { "./" }, quoted(&file("run"))));
    } else if asked.is_none() {
        plan.diagnostics.push(task.flaw("no-prompt", &format!("has no readable {}", file("prompt.md"))));
    } else if !matches!(worker, "" | "-" | "UNASSIGNED")
        && plan.diagnostics.iter().all(|earlier| earlier.code != "forge-agents")
    {
        plan.diagnostics.push(
            task.remark(
                "forge-agents",
                &format!("names the model `{worker}`; Laneway's own agents are used throughout"),
            ),
        );
    }
    plan.tasks.push(task);
}

/// The plan's lanes, or else its command. The host reads a script with a `#forge:` header as a lane.
fn checks(folder: &str) -> Vec<(String, String)> {
    let lane = |name: &str, path: &str| {
        let script = read_optional(&join(folder, path)).filter(|script| !script.trim().is_empty())?;
        Some((name.into(), if script.starts_with("#forge:") { script } else { format!("#forge: retries=1\n{script}") }))
    };
    let names = names_in(&join(folder, "verify.d"), EntryKind::File)
        .into_iter()
        .filter(|name| !name.starts_with('.') && !name.ends_with('~'));
    let lanes: Vec<_> = names.filter_map(|name| lane(&name, &format!("verify.d/{name}"))).collect();
    if lanes.is_empty() { Vec::from_iter(lane("verify", "verify_cmd")) } else { lanes }
}

laneway_sdk::export_source!(Forge);
