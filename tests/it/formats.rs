//! Plans in other tools' formats.

use serde_json::Value;

use crate::support::*;

/// Each format, the arguments that it needs, and its tasks as `id[!done|?optional]<stated~inferred`.
const PLANS: [(&str, &str, &str); 12] = [
    ("spec-kit", "", "T001! T002~T001 T003~T002 T004~T002 T005~T003~T004 T006!~T005 T007<T002<T003~T006~T005"),
    ("kiro", "", "1.1! 1.2~1.1 1.3?~1.1 2.1~1.2~2.2 2.2~1.1 3~2.1"),
    ("openspec", "", "1.1 1.2!~1.1 2.1~1.2~1.1"),
    (
        "markdown",
        "TODO.md",
        "count-them! refuse-the-excess~count-them write-tests~refuse-the-excess write-tests-2~write-tests 重试~write-tests-2",
    ),
    ("taskmaster", "", "1! 2<1 3<2 4?"),
    ("ralph", "", "US-001 US-002!~US-001 US-003~US-002~US-001"),
    ("beads", "", "lim-a lim-e.1<lim-a lim-b<lim-e.1 lim-c!"),
    ("backlog-md", "", "task-2<task-1 task-10<task-2 task-1!"),
    ("taskplane", "", "WEB-2 WEB-3<WEB-1<WEB-2 WEB-1!"),
    ("alysis", "", "T01 T02<T01 T03 T04!"),
    ("forge", "", "bucket headers<bucket"),
    ("pi-crew", "--goal limits", "explore build<explore verify<build<explore"),
];

fn with_plan(format: &str) -> Project {
    let project = Project::new();
    project.sh(&format!("cp -R '{}/.' .", in_source_tree(&format!("tests/fixtures/plans/{format}")).display()));
    project.agent(r#"cat >> "$OUT/prompts"; echo x > "$T.txt""#);
    project
}

fn outline(listed: &Value) -> String {
    let describe = |task: &Value| {
        let mark = if task["done"] == true {
            "!"
        } else if task["optional"] == true {
            "?"
        } else {
            ""
        };
        let is_inferred = |need| task["inferredNeeds"].as_array().is_some_and(|inferred| inferred.contains(need));
        let needs = task["needs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|need| format!("{}{}", if is_inferred(need) { '~' } else { '<' }, text(need)));
        format!("{}{mark}{}", text(&task["id"]), needs.collect::<String>())
    };
    listed["tasks"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_format_is_read_as_its_author_meant_however_it_was_saved() {
    let resave = |change: &str| {
        format!(
            r"find . -name .git -prune -o -type f ! -name laneway.toml -size +0 -exec perl -0777 -pi -e '{change}' {{}} +"
        )
    };
    for (format, arguments, expected) in PLANS {
        let project = with_plan(format);
        for change in ["", r"s/\n\z//", r"s/\A/\n\n/", r"s/\n/\r\n/g", r"s/\A/\xef\xbb\xbf/"] {
            project.sh(&resave(change));
            let listed = project.json(&format!("tasks {arguments}"));
            assert_eq!((&*outline(&listed), &listed["diagnostics"]), (expected, &json!([])), "{format} after {change}");
            assert_eq!(listed["tasks"][0]["source"]["format"], format);
        }
    }
}

fn runs_to_the_end_and_reads_back_as_done(commit: impl Fn(&Project)) {
    for (format, arguments, _) in PLANS {
        let project = with_plan(format);
        commit(&project);
        project.laneway(&format!("run {arguments} --integrate --check true")).exits(0);
        let listed = project.json(&format!("tasks {arguments}"));
        assert!(
            listed["tasks"].as_array().unwrap().iter().all(|task| task["done"] == true || task["optional"] == true),
            "{listed}"
        );
        project.laneway(&format!("run {arguments}")).exits(0).says("no open tasks");
        if ["spec-kit", "kiro", "openspec", "taskplane", "pi-crew"].contains(&format) {
            has(project.saved("prompts"), "sixty requests a minute");
        }
    }
}

#[test]
fn each_committed_plan_runs_to_the_end_and_reads_back_as_done() {
    runs_to_the_end_and_reads_back_as_done(|project| _ = project.commit());
}

#[test]
fn each_uncommitted_plan_runs_to_the_end_and_reads_back_as_done() {
    runs_to_the_end_and_reads_back_as_done(|_| {});
}

#[test]
fn a_mark_is_the_smallest_edit_and_rides_in_the_tasks_own_commit() {
    for (format, task, edit) in [
        ("spec-kit", "T002", "- [x] T002 Add settings to src/config.py"),
        (
            "ralph",
            "US-001",
            r#"    {"id": "US-001", "title": "Bucket", "acceptanceCriteria": ["Sixty a minute"], "priority": 1, "passes": true},"#,
        ),
        (
            "taskmaster",
            "2",
            r#"      {"id": "2", "title": "Bucket", "details": "Sixty a minute.", "status": "done", "dependencies": [1],"#,
        ),
        ("backlog-md", "task-2", "status: Shipped"),
        ("taskplane", "WEB-2", "Task: WEB-2"),
    ] {
        let project = with_plan(format);
        project.commit().laneway(&format!("run --only {task}")).exits(0);
        assert_eq!(
            project.sh(&format!("git show {} -- . ':!*.txt' | sed -n '/^+++/d; s/^+//p'", project.branch())),
            edit
        );
    }
}

#[test]
fn with_unit_section_a_heading_is_one_task() {
    let project = with_plan("spec-kit");
    assert_eq!(outline(&project.json("tasks --unit section")), "phase-1-setup phase-2-user-story-1~phase-1-setup");
    project.commit().laneway("run --unit section --integrate --check true").exits(0);
    assert_eq!(project.read("specs/001-limits/tasks.md").matches("[ ]").count(), 1);
    has(project.saved("prompts"), "- T007 Write the bucket");
}

#[test]
fn an_optional_task_and_what_needs_it_run_only_when_asked_for() {
    let project = Project::new();
    project.write(
        "tasks/tasks.json",
        r#"{"tasks": [{"id": 1, "status": "deferred"}, {"id": 2, "dependencies": [1]}, {"id": 3}]}"#,
    );
    project
        .laneway("run --dry-run")
        .exits(0)
        .says("Order: 3\n")
        .says("left out, since they need a task that is deferred or optional: 2");
    assert_eq!(project.json("run --dry-run --only 2")["order"], json!(["1", "2"]));
}

#[test]
fn one_bad_task_stops_only_itself_and_its_dependents() {
    let project = Project::new();
    let stories = [
        "\"a\", \"dependsOn\": [\"nobody\"]",
        "\"b\", \"dependsOn\": [\"a\"]",
        "\"c\", \"passes\": \"maybe\"",
        "\"d\", \"dependsOn\": [\"d\"]",
        "\"fine\"",
    ];
    project.write(
        "prd.json",
        format!("{{\"userStories\": [\n{}]}}", stories.map(|story| format!("{{\"id\": {story}}}")).join(",\n")),
    );
    project
        .laneway("tasks")
        .exits(0)
        .complains("prd.json:2: task `a` needs `nobody`")
        .complains("prd.json:4:")
        .complains("cycle: d -> d");
    project.laneway("run").exits(1).says("failed a: prd.json:2:");
    assert_eq!(project.outcomes(), "a failed 0, b blocked 0, c failed 0, d failed 0, fine landed 1");
    project.laneway("retry a").exits(2).complains("mend the plan");
}

#[test]
fn a_plan_that_cannot_be_read_at_all_is_named() {
    let project = Project::new();
    project.write("prd.json", "{\n\"userStories\": [,]}").laneway("run").exits(2).complains("prd.json:2:");
    project.write("PLAN.md", "# Phases\n").laneway("run PLAN.md").exits(2).complains("PLAN.md: no tasks found");
    project.write("x.bin", "?").laneway("run x.bin").exits(2).complains("no task format");
    project.write("wide.md", b"\xff\xfe-\0").laneway("run wide.md").exits(2).complains("not UTF-8");
}

#[test]
fn several_formats_are_an_error_that_lists_them_unless_there_is_a_tasks_toml() {
    let project = with_plan("kiro");
    project
        .write("prd.json", r#"{"userStories": []}"#)
        .laneway("tasks")
        .exits(2)
        .complains("prd.json (ralph)")
        .complains("tasks.md (kiro)");
    assert_eq!(project.json("tasks .kiro/specs/limits")["tasks"][0]["source"]["format"], "kiro");
    assert_eq!(outline(&project.tasks(&["own"]).json("tasks")), "own");
}

#[test]
fn a_named_file_is_recognised_by_its_content() {
    for (format, path) in [
        ("ralph", "scripts/ralph/prd.json"),
        ("spec-kit", "specs/001-limits/tasks.md"),
        ("kiro", ".kiro/specs/limits/tasks.md"),
        ("beads", ".beads/issues.jsonl"),
        ("alysis", ".alysis/runs/001-oak/plan/plan.json"),
    ] {
        let project = with_plan(format);
        project.sh(&format!("cp {path} ../out/plan"));
        assert_eq!(project.json("tasks ../out/plan")["tasks"][0]["source"]["format"], format);
    }
}

#[test]
fn features_with_the_same_ids_are_told_apart_by_their_folders() {
    let project = with_plan("openspec");
    project.write("openspec/changes/other/tasks.md", "- [ ] 1.1 Also first\n- [ ] 7.1 Unique\n");
    assert_eq!(
        outline(&project.json("tasks")),
        "add-limits:1.1 1.2!~add-limits:1.1 2.1~1.2~add-limits:1.1 other:1.1 7.1~other:1.1"
    );
}

#[test]
fn taskplanes_scope_is_advice_and_its_testing_commands_are_the_checks() {
    let project = with_plan("taskplane");
    assert_eq!(project.json("tasks")["tasks"][0]["scope"], json!(["src/bucket.rs", "src/a.rs", "src/b.rs", "**/*.md"]));
    project
        .commit()
        .agent("mkdir -p far; echo x > far/$T.txt; touch work/web/WEB-3-headers/.DONE")
        .laneway("run")
        .exits(0)
        .says("outside its scope: far/WEB-2.txt");
    assert_eq!(project.task("WEB-2")["checks"], json!([{"name": "unit", "outcome": "passed"}]));
    assert_eq!(project.sh(&format!("git ls-tree -r --name-only {}~ | grep -c DONE", project.branch())), "2");
}

#[test]
fn tasks_in_one_parallel_group_never_run_together() {
    let project = with_plan("alysis");
    let mut run = project.agent("case $T in T03) hold T03;; esac; echo x > $T.txt").start("run");
    run.until("task.landed T01");
    assert_eq!(project.task("T02")["state"], "pending");
    project.stage.release("T03");
    run.exits(0);
}

#[test]
fn beads_are_closed_through_bd_or_the_command_is_printed() {
    let project = with_plan("beads");
    let export = project.read(".beads/issues.jsonl");
    project.laneway("run --check true").exits(0);
    project.laneway("integrate").exits(0).says("bd close lim-a lim-e.1 lim-b");
    lacks(project.install("bd", r#"note "$*""#).laneway("integrate").exits(0).stdout, "bd close");
    assert_eq!(
        (project.notes(), project.read(".beads/issues.jsonl")),
        (vec!["close lim-a lim-e.1 lim-b".into()], export)
    );
}

#[test]
fn a_forge_plan_outside_the_repository_brings_its_checks() {
    let project = with_plan("forge");
    project.sh("mv forge-limits ../out");
    project.laneway("run ../out/forge-limits/tasks.tsv --integrate").exits(0);
    assert!(project.out.join("forge-limits/tasks/headers/merged").exists() && project.status()["verified"] == true);
}

#[test]
fn a_workflow_needs_a_goal_and_runs_again_for_another() {
    let project = with_plan("pi-crew");
    project.laneway("run").exits(2).complains("--goal");
    project.laneway("run --goal first --integrate --check true").exits(0);
    has(project.saved("prompts"), "Note: find what first touches.\n\n## Things to mind");
    assert_eq!(project.json("run --goal second --dry-run")["order"], json!(["explore", "build", "verify"]));
}

#[test]
fn a_checklist_that_was_edited_after_the_run_gets_no_wrong_tick() {
    let project = Project::new();
    project.write("t.md", "- [ ] Login\n- [ ] Logout\n").laneway("run t.md --check true").exits(0);
    project.write("t.md", "- [ ] Signup\n- [ ] Login\n- [ ] Log out twice\n");
    project.laneway("integrate").exits(0).says("has changed in t.md");
    assert_eq!(project.read("t.md"), "- [ ] Signup\n- [x] Login\n- [ ] Log out twice\n");
}

#[test]
fn a_task_that_was_renumbered_after_the_run_is_left_for_the_user_to_tick() {
    let project = Project::new();
    project.write("t.md", "- [ ] 1. Login\n").laneway("run t.md --check true").exits(0);
    project.write("t.md", "- [ ] 1. Signup\n- [ ] 2. Login\n");
    project.laneway("integrate").exits(0).says("`1` has changed in t.md");
    assert_eq!(project.read("t.md"), "- [ ] 1. Signup\n- [ ] 2. Login\n");
}

#[test]
fn only_the_tag_that_ran_is_marked() {
    let project = with_plan("taskmaster");
    project.write(".taskmaster/state.json", r#"{"currentTag": "master"}"#).commit();
    project
        .write(".taskmaster/state.json", r#"{"currentTag": "limits"}"#)
        .laneway("run --integrate --check true")
        .exits(0);
    assert_eq!(outline(&project.json("tasks")), "1! 2!<1 3!<2 4?");
}

#[test]
fn what_may_have_been_meant_as_a_task_is_reported_and_a_sections_prose_reaches_the_agent() {
    let project = with_plan("markdown");
    project.write("t.md", "## A\n\nUse Postgres only.\n\n- [ ] Schema\n-[ ] Typo\n- [ ] Parent\n  - [x] Child\n");
    project.laneway("run t.md").exits(0).says("t.md:6: this is not read as a task").says("t.md:7: this box is open");
    has(project.saved("prompts"), "Use Postgres only.");
}

#[test]
fn taskplanes_lists_are_read_in_the_ways_that_people_write_them() {
    let project = with_plan("taskplane");
    let dependencies = "## Dependencies (blocking)\n- None of this can start before:\n- **Task:** WEB-1 — a; **Task:** WEB-2 — b\n### Blocks\n- WEB-3\n";
    let scope =
        "## File Scope\n- `a.rs` (new), b.rs and Makefile\n- **c.rs**: add `foo()`\n- `app/[...slug]/page.tsx`\n";
    let listed =
        project.write("work/web/WEB-4-x/PROMPT.md", format!("# Task: WEB-4 - X\n{dependencies}{scope}")).json("tasks");
    assert_eq!((&listed["tasks"][2]["needs"], &listed["diagnostics"]), (&json!(["WEB-1", "WEB-2"]), &json!([])));
    assert_eq!(listed["tasks"][2]["scope"], json!(["a.rs", "b.rs", "Makefile", "c.rs", "app/[...slug]/page.tsx"]));
}

#[test]
fn bare_carriage_returns_are_named_rather_than_read_as_one_line() {
    for (format, source, file) in [
        ("forge", "", "forge-limits/tasks.tsv"),
        ("markdown", "TODO.md", "TODO.md"),
        ("taskplane", "", "work/web/WEB-3-headers/PROMPT.md"),
    ] {
        let project = with_plan(format);
        project.write(file, project.read(file).replace('\n', "\r"));
        let ran = project.laneway(&format!("run {source} --dry-run --check true"));
        has(format!("{}{}", ran.stdout, ran.stderr), "bare carriage return");
    }
}

#[test]
fn a_task_with_an_empty_prompt_is_not_given_to_an_agent() {
    let project = with_plan("taskplane");
    project.write("work/web/WEB-2-bucket/PROMPT.md", "\n");
    project.laneway("run --check true").exits(1).says("has an empty PROMPT.md");
    assert!(!project.out.join("prompts").exists());
}

#[test]
fn what_is_not_understood_is_named() {
    for (format, source, file, text, words) in [
        ("markdown", "TODO.md", "TODO.md", "- [ ] One\n\n```\n- [ ] Two\n", "a code fence is not closed"),
        ("taskmaster", "", ".taskmaster/state.json", r#"{"currentTag": "gone"}"#, "the current tag `gone`"),
        ("backlog-md", "", "backlog/tasks/task-3 - X.md", "---\nid: task-3\nStatus: Odd\n---\n", "is not among those"),
        ("taskplane", "", "work/web/WEB-4-x/PROMPT.md", "# X\n## File Scope\n- some of the code\n", "names no path"),
        (
            "taskplane",
            "",
            ".pi/taskplane-config.json",
            r#"{"taskRunner": {"taskAreas": {"web": {"path": "work/web"}, "api": {"path": "gone"}}}}"#,
            "the task area gone cannot be read",
        ),
    ] {
        let project = with_plan(format);
        let ran = project.write(file, text).laneway(&format!("run {source} --dry-run --check true"));
        has(format!("{}{}", ran.stdout, ran.stderr), words);
    }
}
