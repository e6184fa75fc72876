use crate::support::*;

/// `b` needs `a`, whose first candidate is held in its check and fails it if `a.txt` says "bug".
fn with_held_check(agent: &str, settings: &str, b: &str) -> Project {
    let project = Project::new();
    project.install("check", "test -e a.txt || exit 0; once held && hold check; ! grep -q bug a.txt");
    project
        .settings(&format!("{settings}\n[checks.test]\nrun = 'check'"))
        .agent(agent)
        .tasks(&["a", &format!("b needs = ['a']\n{b}")]);
    project
}

#[test]
fn a_dependent_works_on_its_prerequisites_candidate_and_lands_after_it() {
    let project = with_held_check(r#"cat a.txt > seen; echo "$T" > "$T.txt""#, "", "");
    let mut run = project.start("run");
    project.stage.hear("check");
    run.until("task.queued b");
    assert_eq!(project.trailers(), "");
    project.stage.release("check");
    run.exits(0);
    assert_eq!((project.trailers(), project.landed("seen")), ("a b".into(), "a".into()));
    assert_eq!(project.events("task.started")[1]["data"]["ahead"], json!(["a"]));
}

#[test]
fn when_the_prerequisite_is_the_culprit_its_dependent_is_stopped_and_carried_onto_the_repair() {
    let agent = r#"case $T/$LANEWAY_ROLE in
        a/implement) echo bug > a.txt; echo x > junk ;;
        a/repair) echo mended > a.txt; rm junk ;;
        *) if once early; then echo early > b.txt; echo more >> a.txt; echo more >> junk; hold b; fi
           cat > "$OUT/prompt"; echo late >> b.txt ;;
        esac"#;
    let project = with_held_check(agent, "", "");
    let run = project.start("run");
    project.stage.hear("b");
    project.stage.release("check");
    run.exits(0);
    assert_eq!(project.outcomes(), "a landed 2, b landed 1");
    assert_eq!((project.landed("a.txt"), project.landed("b.txt")), ("mended".into(), "early\nlate".into()));
    assert_eq!(project.landed_files(), "README.md a.txt b.txt tasks.toml");
    has(project.saved("prompt"), "- a.txt\n- junk");
    assert_eq!(project.sh(&format!("git show {}:a.txt", project.work_ref("b", 1))), "bug\nmore");
}

#[test]
fn a_failure_on_top_of_a_candidate_counts_only_if_that_candidate_lands() {
    for (first, outcomes) in [("bug", "a landed 2, b landed 1"), ("sound", "a landed 1, b failed 2")] {
        let agent = format!(
            r#"case $T/$LANEWAY_ROLE in
            a/implement) echo {first} > a.txt ;;
            a/repair) echo mended > a.txt ;;
            *) grep -q mended a.txt && echo b > b.txt ;;
            esac"#
        );
        let project = with_held_check(&agent, "attempts = 2", "");
        let mut run = project.start("run");
        run.until("task.rejected b");
        project.stage.release("check");
        run.exits(i32::from(first == "sound"));
        assert_eq!(project.outcomes(), outcomes);
    }
}

#[test]
fn there_is_no_head_start_for_a_command_or_when_it_is_turned_off() {
    for (settings, b) in [("", "run = 'echo b > b.txt'"), ("head_start = false", "")] {
        let project = with_held_check(r#"echo "$T" > "$T.txt""#, settings, b);
        let run = project.start("run");
        project.stage.hear("check");
        assert_eq!(project.outcomes(), "a queued 1, b pending 0");
        project.stage.release("check");
        run.exits(0);
    }
}

#[test]
fn there_is_no_head_start_ahead_of_a_review() {
    let project = Project::new();
    project.agent(
        r#"if [ "$LANEWAY_ROLE" = review ]; then hold review; echo '{"findings":[]}'; else echo "$T" > "$T.txt"; fi"#,
    );
    let run = project.settings("reviewer = 'script'").tasks(&["a", "b needs = ['a']"]).start("run");
    project.stage.hear("review");
    assert_eq!(project.outcomes(), "a reviewing 1, b pending 0");
    project.stage.release("review");
    run.exits(0);
}
