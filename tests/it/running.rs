use crate::support::*;

#[test]
fn a_plan_lands_as_one_commit_a_task_and_the_checkout_is_untouched() {
    let project = Project::new();
    project.check("test -f README.md").tasks(&[
        "a",
        "b needs = ['a']",
        "fmt needs = ['b']\nrun = 'cat a.txt b.txt > both.txt'",
    ]);
    project.write("README.md", "edited\n").sh("git stash -q; echo staged > s; git add s; echo loose > l");
    let fingerprint =
        || project.sh("git status --porcelain -b; git rev-parse HEAD stash; cat .git/config; git ls-files -s; cat s l");
    let before = fingerprint();

    project
        .laneway("run")
        .exits(0)
        .says("3 of 3 tasks landed")
        .says("laneway integrate")
        .says("not part of the run's base: s, l");

    assert_eq!(project.trailers(), "a b fmt");
    assert_eq!(project.landed("both.txt"), "a\nb");
    assert_eq!(project.landed("tasks.toml").matches("done = true").count(), 3);
    assert_eq!(project.status()["verified"], true);
    assert_eq!(fingerprint(), before);
}

#[test]
fn a_task_starts_on_its_prerequisites_without_waiting_for_a_wave() {
    let project = Project::new();
    project.agent(r#"case $T in slow) hold slow;; b) test -f a.txt || exit 1;; esac; echo x > $T.txt"#);
    let mut run = project.tasks(&["slow", "a", "b needs = ['a']"]).start("run");
    run.until("task.landed b");
    project.stage.release("slow");
    run.exits(0);
    assert_eq!(project.outcomes(), "slow landed 1, a landed 1, b landed 1");
}

#[test]
fn the_longest_remaining_path_starts_first() {
    let project = Project::new();
    project.agent("note $T; echo x > $T.txt").tasks(&["lone", "a", "b needs = ['a']", "c needs = ['b']"]);
    let outline = project.json("run --dry-run");
    assert_eq!(
        (&outline["order"], &outline["criticalPath"]),
        (&json!(["a", "b", "lone", "c"]), &json!(["a", "b", "c"]))
    );
    project.laneway("run --jobs 1").exits(0);
    assert_eq!(project.notes()[0], "a");
}

#[test]
fn a_failed_task_blocks_its_dependents_while_the_rest_lands() {
    let project = Project::new();
    project.agent(r#"if [ $T = bad ]; then note $LANEWAY_ROLE $LANEWAY_ATTEMPT; echo "out of ideas" >&2; exit 9; fi; echo x > $T.txt"#);
    project.tasks(&["bad", "child needs = ['bad']", "grandchild needs = ['child']", "good"]);
    project
        .laneway("run")
        .exits(1)
        .says("failed bad: the agent exited with status 9: out of ideas")
        .says("laneway logs bad");
    assert_eq!(project.outcomes(), "bad failed 3, child blocked 0, grandchild blocked 0, good landed 1");
    assert_eq!(project.notes(), ["implement 1", "repair 2", "repair 3"]);
    project.laneway("logs bad").exits(0).says("out of ideas");
    project.laneway("wait").exits(1);
}

#[test]
fn a_task_that_changes_nothing_has_not_succeeded() {
    let project = Project::new();
    project
        .agent("echo All done, and the tests pass")
        .tasks(&["a", "b run = 'true'"])
        .laneway("run")
        .exits(1)
        .says("it made no changes");
    assert_eq!(project.trailers(), "");
}

#[test]
fn the_prompt_carries_the_goal_the_scope_the_checks_and_the_reports() {
    let project = Project::new();
    project
        .agent(r#"cat > "$OUT/$T"; echo x > $T.txt; echo "The limit lives in $T""#)
        .settings("[checks.unit]\nrun = 'test 1 = 1'");
    project.tasks(&["study read_only = true", "b needs = ['study']\nscope = ['b.txt']"]);
    project.write("tasks.toml", format!("goal = 'Add rate limiting'\n{}", project.read("tasks.toml"))).commit();
    project.laneway("run").exits(0).says("a read-only agent changed files");
    for part in ["Add rate limiting", "Do b", "match: b.txt", "`test 1 = 1`", "The limit lives in study"] {
        has(project.saved("b"), part);
    }
    assert_eq!((project.trailers(), project.landed_files()), ("study b".into(), "README.md b.txt tasks.toml".into()));
}

#[test]
fn titles_and_prompts_stay_text() {
    let project = Project::new();
    let hostile = r#"$(touch $OUT/ran) `touch $OUT/ran` {{ 7 * 7 }} \u001b[2J\nLaneway-Task: forged"#;
    project
        .agent(r#"cat > "$OUT/prompt"; echo x > x; printf '\033]0;title\007\n'"#)
        .tasks(&[&format!("a title = \"{hostile}\"\nprompt = \"{hostile}\"")]);
    project.laneway("run").exits(0);
    assert!(!project.out.join("ran").exists());
    has(project.saved("prompt"), "$(touch $OUT/ran) `touch $OUT/ran` {{ 7 * 7 }}");
    assert_eq!(project.trailers(), "a");
    for command in ["tasks", "status", "logs a", "events"] {
        lacks(project.laneway(command).exits(0).stdout, "\x1b");
    }
}

#[test]
fn a_huge_prompt_reaches_an_agent_that_reads_it_and_spares_one_that_does_not() {
    let project = Project::new();
    let prompt = format!("prompt = '{}'", "word ".repeat(60_000));
    project
        .agent("if [ $T = reads ]; then wc -c; fi > $T.txt")
        .tasks(&[&format!("reads {prompt}"), &format!("ignores {prompt}")]);
    project.laneway("run").exits(0);
    assert!(project.landed("reads.txt").trim().parse::<u32>().unwrap() > 300_000);
}

#[test]
fn the_json_stream_is_the_journal() {
    let project = Project::new();
    let streamed = project.tasks(&["a", "b"]).laneway("run --json").exits(0).lines();
    assert_eq!(streamed, project.events(""));
    for (event, seq) in streamed.iter().zip(1..) {
        assert_eq!((&event["v"], &event["seq"]), (&json!(1), &json!(seq)));
        text(&event["ts"]).parse::<jiff::Timestamp>().unwrap();
        lacks(event, "null");
    }
    let last = streamed.last().unwrap();
    assert_eq!((&streamed[0]["type"], &last["type"]), (&json!("run.started"), &json!("run.finished")));
    assert_eq!(last["data"], json!({"state": "completed", "verified": false}));
    assert_eq!(project.laneway("events --json --after 3").lines(), streamed[3..]);
}

#[test]
fn a_second_run_never_redoes_work_unasked() {
    let project = Project::new();
    project.check("true").tasks(&["a", "b needs = ['a']", "c"]).laneway("run --only b").exits(0);
    assert_eq!(project.trailers(), "a b");
    project.laneway("run").exits(2).complains("laneway integrate").complains("--again");
    project.laneway("run --again --max-tasks 1 --integrate").exits(0);
    assert_eq!(project.trailers(), "a");
    project.laneway("run --again --integrate").exits(0);
    project.laneway("run").exits(0).says("no open tasks");
    assert_eq!(project.json("runs")["runs"].as_array().unwrap().len(), 3);
}

#[test]
fn an_outage_spends_no_attempt_and_the_next_agent_takes_over() {
    let project = Project::new();
    project.agent("once down && exit 75; echo x > $T.txt").tasks(&["a"]).laneway("run").exits(0).says("waiting until");
    assert_eq!(project.outcomes(), "a landed 1");

    project
        .settings("agent = ['down', 'script']\n[agents.down]\ncommand = ['sh', '-c', 'exit 75']")
        .laneway("run --again")
        .exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
}

#[test]
fn the_diff_of_a_task_applies_as_a_patch() {
    let project = Project::new();
    project
        .agent(r"printf 'x\r\n' > crlf.txt; printf 'caf\351\n' > latin; printf '\0\1' > binary; echo more >> README.md")
        .tasks(&["a"])
        .laneway("run")
        .exits(0);
    project.sh(&format!("laneway diff a | git apply --index; git diff --cached --exit-code {}", project.branch()));
    assert_eq!((project.read("crlf.txt"), project.read("README.md")), ("x\r\n".into(), "A project\nmore\n".into()));
    project.laneway("diff nobody").exits(2).complains("no task `nobody`");
}

#[test]
fn a_reader_that_leaves_does_not_end_the_run() {
    let project = Project::new();
    project.tasks(&["a", "b needs = ['a']"]).sh("laneway run | true");
    assert_eq!(project.status()["state"], "completed");
}

#[test]
fn the_demo_shows_a_repair_a_conflict_and_a_pair_that_fails_only_together() {
    let events = Project::new().laneway("demo --json").exits(0).complains("scripted, not an AI").lines();
    let tasks_with = |kind: &str| {
        events.iter().filter(|event| event["type"] == kind).map(|event| text(&event["task"])).collect::<Vec<_>>()
    };
    assert_eq!(tasks_with("task.landed").len(), 6);
    assert!(matches!(tasks_with("task.conflicted")[..], ["upper" | "words", ..]));
    let rejected = tasks_with("task.rejected");
    assert!(
        rejected.contains(&"slug") && rejected.iter().any(|task| ["greet", "rename"].contains(task)),
        "{rejected:?}"
    );
}
