use serde_json::Value;

use crate::support::*;

/// The planner's Nth reply is the Nth draft, and its prompts are saved as `prompt-N`. Other roles run `rest`.
fn with_planner(drafts: &[Value], rest: &str) -> Project {
    let project = Project::new();
    for (draft, number) in drafts.iter().zip(1..) {
        project.write(&format!("../out/draft-{number}"), format!("Here it is.\n```json\n{draft}\n```\n"));
    }
    project.agent(&format!(
        r#"if [ "$LANEWAY_ROLE" = plan ]; then
            for n in 1 2 3 4 5 6; do once "plan-$n" && break; done; cat > "$OUT/prompt-$n"; touch stray; cat "$OUT/draft-$n"
        else {rest}
        fi"#
    ));
    project
}

const WORK: &str = r#"test "$T" != bad && echo "$T" > "$T.txt""#;

fn task(id: &str, needs: &[&str]) -> Value {
    json!({"id": id, "prompt": format!("Do {id}\nWith \"care\"."), "needs": needs})
}

#[test]
fn an_invalid_draft_goes_back_and_the_mended_one_becomes_a_plan_that_runs() {
    let scoped = |id, scope| json!({"id": id, "title": id, "scope": [scope], "size": "l"});
    let good = json!({"tasks": [scoped("a", "*.txt"), scoped("b", "b.*"), task("c", &["a"])]});
    let project = with_planner(&[json!({"tasks": [task("a", &["ghost"])]}), good], WORK);
    project.write("sketch.png", [0x89, 0, 0xff]);

    let plan = project.json("plan 'Add things' --attach sketch.png");
    assert_eq!(
        (&plan["criticalPath"], &plan["parallelism"], &plan["overlaps"]),
        (&json!(["a", "c"]), &json!(2), &json!([["a", "b"]]))
    );
    has(project.saved("prompt-1"), "/sketch.png");
    has(project.saved("prompt-2"), "needs `ghost`, and no task has that id");
    assert_eq!(
        (project.sh("git branch --list 'laneway/*'; ls stray || true"), project.json("runs")),
        ("".into(), json!({"runs": []}))
    );

    project.laneway("run").exits(0);
    assert_eq!(
        (project.outcomes(), &project.status()["goal"]),
        ("a landed 1, b landed 1, c landed 1".into(), &json!("Add things"))
    );
}

#[test]
fn a_planner_that_never_gets_it_right_writes_nothing() {
    let project = with_planner(&vec![json!({"tasks": [{"id": "a", "promt": "x"}]}); 4], WORK);
    project.laneway("plan Goal").exits(1).complains("unknown field `promt`").complains("after 3 attempts");
    assert!(!project.root.join("tasks.toml").exists() && !project.out.join("prompt-4").exists());
}

#[test]
fn a_plan_is_replaced_only_when_asked_and_refining_keeps_what_did_not_change() {
    let revised = json!({"tasks": [{"id": "a", "prompt": "Do a"}, task("new", &["a"]), {"id": "b", "prompt": "Do b", "needs": ["new"]}]});
    let project = with_planner(&[revised.clone(), revised], WORK);
    let before = "# Ours\n[[task]]\nid = 'a'\nprompt = 'Do a' # why\ndone = true\n\n[[task]]\nid = 'b'\nprompt = 'Do b'\n\n[[task]]\nid = 'c'\ntitle = 'C'\n";
    project.write("tasks.toml", before).laneway("plan Goal").exits(2).complains("exists already");
    assert_eq!(project.read("tasks.toml"), before);

    project.laneway("plan --refine 'Put a step between'").exits(0).says("+id = \"new\"").says("-id = 'c'");
    has(project.saved("prompt-1"), "prompt = 'Do b'");
    assert!(project.read("tasks.toml").starts_with("# Ours\n[[task]]\nid = 'a'\nprompt = 'Do a' # why\ndone = true\n"));
    assert_eq!(project.json("run --dry-run")["order"], json!(["new", "b"]));

    let refined = project.read("tasks.toml");
    assert_eq!(project.read(text(&project.json("plan Goal --force")["previous"])), refined);
}

fn split_of_bad() -> Value {
    json!({"tasks": [task("one", &[]), task("two", &["one"])], "supersede": {"bad": ["two"]}, "reason": "Too large."})
}

#[test]
fn a_suggestion_is_stored_until_someone_decides_and_a_superseded_task_lands_its_mark() {
    let project = with_planner(&[split_of_bad()], WORK);
    project.settings("replan = 'suggest'\nattempts = 1").tasks(&["bad", "after needs = ['bad']"]);
    project.laneway("run").exits(3).says("suggestion 1: Too large.");
    has(project.saved("prompt-1"), "Task `bad` has failed for good");
    assert_eq!(project.outcomes(), "bad failed 1, after blocked 0");

    let approved = Server::start(&project).call("suggestion/approve", json!({"suggestion": 1}));
    assert_eq!(approved.get("suggestions"), None);
    project.laneway("resume").exits(0);
    assert_eq!(
        (project.trailers(), &project.task("bad")["supersededBy"]),
        ("one two bad after".into(), &json!(["two"]))
    );
    assert_eq!(project.landed("tasks.toml").matches("done = true").count(), 2);
}

#[test]
fn replanning_is_off_by_default_and_a_declined_suggestion_changes_nothing() {
    let project = with_planner(&[split_of_bad()], WORK);
    project.settings("attempts = 1").tasks(&["bad"]).laneway("run").exits(1);
    assert!(!project.out.join("prompt-1").exists());
    project.settings("replan = 'suggest'\nattempts = 1").laneway("run").exits(3);
    project.laneway("decline 1").exits(0);
    project.laneway("resume").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1");
}

#[test]
fn follow_up_work_is_planned_but_what_has_landed_cannot_be_superseded() {
    let drafts = [json!({"tasks": [], "supersede": {"a": []}}), json!({"tasks": [task("docs", &["a"])]})];
    let project =
        with_planner(&drafts, r#"echo x > "$T.txt"; test $T = docs || echo 'LANEWAY_FOLLOW_UP: write the docs'"#);
    project.settings("replan = 'apply'").tasks(&["a"]).laneway("run").exits(0);
    has(project.saved("prompt-1"), "- write the docs");
    has(project.saved("prompt-2"), "`a` cannot be superseded");
    assert_eq!(project.outcomes(), "a landed 1, docs landed 1");
}

#[test]
fn until_plans_runs_and_judges_within_its_limit() {
    let judge = r#"if [ "$LANEWAY_ROLE" != judge ]; then echo x > "$T.txt"
        elif [ -e b.txt ]; then echo '{"findings":[]}'; else echo '{"findings":[{"severity":"P1","message":"no b"}]}'; fi"#;
    let project = with_planner(&[json!({"tasks": [task("a", &[])]}), json!({"tasks": [task("b", &["a"])]})], judge);
    project.check("true").laneway("run --until 'Have b'").exits(2).complains("--max-rounds");

    project
        .laneway("run --until 'Have b' --max-rounds 1")
        .exits(1)
        .says("the goal is not met after 1 round: [P1] no b");
    project.laneway("resume --max-rounds 2").exits(0);
    has(project.saved("prompt-2"), "[P1] no b");
    assert_eq!(project.outcomes(), "a landed 1, b landed 1");
    project.write("moved", "").commit().laneway("sync").exits(0);
    assert_eq!(project.status()["state"], "completed");
}

#[test]
fn a_satisfied_judge_is_not_enough_while_a_check_fails() {
    let project = with_planner(&[json!({"tasks": []})], r#"echo '{"findings":[]}'"#);
    project.check("false").laneway("run --until Goal --max-rounds 1").exits(1).says("check `test` fails");
}

#[test]
fn a_planner_can_neither_get_round_an_approval_nor_have_a_task_marked_done_without_work() {
    let ship = json!({"id": "ship", "run": "touch shipped"});
    let drafts = [
        json!({"tasks": [ship], "supersede": {"deploy": ["ship"]}}),
        json!({"tasks": [{"id": "one", "title": "One", "done": true}], "supersede": {"bad": ["one"]}}),
        json!({"tasks": [task("one", &[])], "supersede": {"bad": ["one"]}}),
    ];
    let project = with_planner(&drafts, WORK);
    project
        .settings("replan = 'apply'")
        .tasks(&["bad approval = true", "deploy approval = true"])
        .laneway("run")
        .exits(3);
    project.sh("laneway approve bad; laneway resume || true");
    has(project.saved("prompt-2"), "`deploy` cannot be superseded");
    has(project.saved("prompt-3"), "cannot be done");
    assert_eq!(project.outcomes(), "bad pending 3, deploy approval 0, one approval 0");

    project.sh("laneway skip one; laneway skip deploy; laneway resume");
    assert_eq!((project.task("bad")["state"].clone(), project.trailers()), (json!("skipped"), "".into()));
}

#[test]
fn a_superseded_task_stays_so_through_a_revert_of_its_heir() {
    let project = with_planner(&[split_of_bad()], WORK);
    project.settings("replan = 'apply'").tasks(&["bad"]).sh("laneway run; laneway revert two; laneway resume");
    assert_eq!(project.trailers(), "one two bad revert-1 two bad");
}

#[test]
fn reverting_a_superseded_task_takes_out_what_was_done_in_its_place() {
    let project = with_planner(&[split_of_bad()], WORK);
    project.settings("replan = 'apply'").tasks(&["bad"]).sh("laneway run; laneway revert bad");
    lacks(project.landed_files(), "two.txt");
}

#[test]
fn only_a_person_lets_a_planner_drop_a_task() {
    let project = with_planner(&[json!({"tasks": [], "supersede": {"bad": []}})], WORK);
    project.settings("replan = 'apply'").tasks(&["bad"]).laneway("run").exits(3).says("suggestion 1");
}

#[test]
fn a_goal_whose_check_is_red_is_not_met_by_resuming() {
    let project = with_planner(&[json!({"tasks": []})], r#"echo '{"findings":[]}'"#);
    project.check("false").laneway("run --until Goal --max-rounds 1").exits(1);
    project.laneway("resume").exits(1).says("check `test` fails");
    project.check("true").laneway("resume --reload").exits(0);
}

#[test]
fn a_goal_is_pursued_past_work_that_only_partly_mends_a_red_base() {
    let judge = r#"if [ "$LANEWAY_ROLE" = implement ]; then touch "$T"; else echo '{"findings":[]}'; fi"#;
    let project = with_planner(&[json!({"tasks": [task("a", &[])]}), json!({"tasks": [task("b", &[])]})], judge);
    project.check("test -e a -a -e b").laneway("run --until Green --max-rounds 3").exits(0);
}

#[test]
fn a_drafted_plan_is_no_workflow_by_accident_and_refining_keeps_what_is_settled() {
    let draft = json!({"tasks": [{"id": "a", "run": "echo /goals/{goal} > a"}, task("look", &[])]});
    let project = with_planner(&[draft], "true");
    project.tasks(&["old done = true", "look read_only = true"]).sh("laneway plan --refine More; laneway run");
    assert_eq!((project.landed("a"), project.outcomes()), ("/goals/{goal}".into(), "a landed 1, look landed 1".into()));
    has(project.read("tasks.toml"), "old");
}
