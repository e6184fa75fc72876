use crate::support::*;

const KEEP_BOTH: &str = "grep -v '^[<=>]' README.md > kept; mv kept README.md";

/// `a` lands first, and `b` was begun before that.
fn clash(project: &Project, resolve: &str) -> Live {
    project.agent(&format!(r#"note $LANEWAY_ROLE $T; if [ $LANEWAY_ROLE = implement ]; then hold $T; echo $T > README.md; else {resolve}; fi"#));
    let mut run = project.tasks(&["a", "b"]).start("run");
    project.stage.release("a");
    run.until("task.landed a");
    project.stage.release("b");
    run
}

#[test]
fn edits_to_different_lines_of_one_file_merge_with_no_agent() {
    let project = Project::new();
    project.write("list", "a\n1\n2\n3\nb\n").agent(r#"note $LANEWAY_ROLE; sed "s/$T/$T$T/" list > new; mv new list"#);
    project.tasks(&["a", "b"]).laneway("run").exits(0);
    assert_eq!((project.landed("list"), project.notes()), ("aa\n1\n2\n3\nbb".into(), vec!["implement".into(); 2]));
}

#[test]
fn a_conflict_goes_to_its_agent_with_the_markers_and_both_intents() {
    let project = Project::new();
    clash(&project, &format!(r#"cat - README.md > "$OUT/seen"; {KEEP_BOTH}"#)).exits(0);
    for part in ["Do a", "Do b", "- README.md", "\na\n=======\nb\n"] {
        has(project.saved("seen"), part);
    }
    assert_eq!((project.landed("README.md"), project.outcomes()), ("a\nb".into(), "a landed 1, b landed 1".into()));
}

#[test]
fn a_conflict_is_unmerged_in_the_index_so_that_git_can_show_and_take_either_side() {
    let project = Project::new();
    let resolve =
        r#"(git status --short; git show :1:README.md :2:README.md) > "$OUT/seen"; git checkout -q --theirs README.md"#;
    clash(&project, resolve).exits(0);
    assert_eq!(project.saved("seen"), "UU README.md\nA project\na\n");
    assert_eq!(project.landed("README.md"), "b");
}

#[test]
fn a_resolution_passes_the_checks_like_any_other_work() {
    let project = Project::new();
    project.check("! grep broken README.md");
    clash(&project, "if [ $LANEWAY_ROLE = resolve ]; then echo broken; else echo mended; fi > README.md").exits(0);
    assert_eq!((project.landed("README.md"), project.outcomes()), ("mended".into(), "a landed 1, b landed 2".into()));
}

#[test]
fn five_tasks_that_edit_one_line_need_four_resolutions() {
    let project = Project::new();
    project
        .agent(&format!("if [ $LANEWAY_ROLE = resolve ]; then note $T; {KEEP_BOTH}; else echo $T > README.md; fi"))
        .check("true");
    project.tasks(&["a", "b", "c", "d", "e"]).laneway("run --jobs 5").exits(0);
    assert_eq!((project.notes().len(), project.landed("README.md").lines().count()), (4, 5));
}

#[test]
fn leftover_markers_never_land_and_retry_picks_up_a_resolution_by_hand() {
    let project = Project::new();
    clash(&project, "echo $$ > effort").exits(1);
    assert_eq!((project.outcomes(), project.landed("README.md")), ("a landed 1, b failed 1".into(), "a".into()));
    has(&project.task("b")["reason"], "conflict markers remain in README.md");
    assert_eq!(project.task("b")["cause"], serde_json::json!({"kind": "conflict", "paths": ["README.md"]}));
    assert_eq!(project.task("b")["actions"][1]["method"], "task/checkout");

    let asked = project.notes();
    project.sh(r#"cd "$(laneway checkout b)"; grep -q '^<<<<<<<' README.md; echo by hand > README.md"#);
    project.laneway("retry b").exits(0);
    project.laneway("resume").exits(0);
    assert_eq!((project.landed("README.md"), project.notes()), ("by hand".into(), asked));
}

#[test]
fn a_lock_file_is_regenerated_with_no_agent() {
    let project = Project::new();
    project
        .install("lock", "ls *.dep > deps.lock")
        .agent("note $LANEWAY_ROLE; touch $T.dep; lock")
        .write("deps.lock", "");
    project.settings("[regenerate]\n'*.lock' = 'lock'\n[checks.test]\nrun = 'ls | grep dep$ | diff - deps.lock'");
    project.tasks(&["a", "b"]).laneway("run").exits(0);
    assert_eq!((project.landed("deps.lock"), project.notes()), ("a.dep\nb.dep".into(), vec!["implement".into(); 2]));
}

#[test]
fn a_command_that_conflicts_is_run_again_on_the_tip() {
    let project = Project::new();
    project.tasks(&["a run = 'echo a >> README.md'", "b run = 'echo b >> README.md'"]).laneway("run").exits(0);
    assert_eq!((project.landed("README.md").lines().count(), project.outcomes()), (3, "a landed 1, b landed 1".into()));
}

#[test]
fn markers_do_not_land_in_a_file_that_was_moved() {
    let project = Project::new();
    clash(&project, "mv README.md moved; true").exits(1);
    has(&project.task("b")["reason"], "markers remain in moved");
}

#[test]
fn a_lock_file_is_still_regenerated_after_an_interrupted_resolution() {
    let project = Project::new();
    project.install("lock", "ls *.dep > deps.lock").write("deps.lock", "").settings("[regenerate]\n'*.lock' = 'lock'");
    project.agent(&format!("if [ $LANEWAY_ROLE = resolve ]; then once outage && exit 75; {KEEP_BOTH}; else echo $T > README.md; touch $T.dep; lock; fi"));
    project.tasks(&["a", "b"]).laneway("run").exits(0);
    assert_eq!(project.landed("deps.lock"), "a.dep\nb.dep");
}

#[test]
fn a_conflict_with_no_markers_that_was_left_alone_is_reported() {
    let project = Project::new();
    project.agent(r"test $LANEWAY_ROLE = resolve || { printf '\0%s' $T > image; touch $T; }").tasks(&["a", "b"]);
    project.laneway("run").exits(0).says("the conflict in image was left as git had it");
}
