use crate::support::*;

fn reviewed_by(script: &str, settings: &str) -> Project {
    let project = Project::new();
    let finding = r#"finding() { echo "I read it. {\"findings\":[{\"severity\":\"$1\",\"message\":\"$2\",\"path\":\"a.txt\",\"line\":1}]}"; }"#;
    project.install("reviewer", &format!("{finding}\nnote $LANEWAY_ROLE; cat > \"$OUT/review\"\n{script}"));
    project
        .settings(&format!("reviewer = 'careful'\n{settings}\n[agents.careful]\ncommand = ['reviewer']"))
        .tasks(&["a"]);
    project
}

#[test]
fn findings_at_the_threshold_go_back_and_milder_ones_are_reported() {
    let project = reviewed_by(
        "if grep -q 1 a.txt; then finding P2 'off by one'; else finding P3 'odd name'; fi",
        "[checks.unit]\nrun = 'true'",
    );
    project
        .agent(r#"cat > "$OUT/prompt"; echo $LANEWAY_ATTEMPT > a.txt"#)
        .laneway("run")
        .exits(0)
        .says("note on a: [P3] a.txt:1: odd name");
    has(project.saved("prompt"), "[P2] a.txt:1: off by one");
    for part in ["Do a", "+2", "check `unit` passed", "off by one"] {
        has(project.saved("review"), part);
    }
    assert_eq!(project.outcomes(), "a landed 2");

    let lenient = reviewed_by("finding P2 meh", "[review]\nthreshold = 'P1'");
    lenient.laneway("run").exits(0);
}

#[test]
fn no_reviewer_is_paid_for_work_that_fails_its_checks() {
    let project = reviewed_by("finding P3 x", "attempts = 1\n[checks.unit]\nrun = 'test ! -e a.txt'");
    project.laneway("run").exits(1).says("check `unit` failed");
    assert!(project.notes().is_empty());
}

#[test]
fn a_reply_that_cannot_be_read_is_asked_for_once_more_and_never_passes() {
    reviewed_by("if once first; then echo LGTM; else finding P3 x; fi", "").laneway("run").exits(0);

    let project = reviewed_by("echo LGTM", "");
    project.laneway("run").exits(1).says("the review gave no verdict");
    assert_eq!((project.notes(), project.outcomes()), (vec!["review".into(); 2], "a failed 1".into()));
    project.laneway("accept a --reason 'I read it myself'").exits(0);
    project.laneway("resume").exits(0).says("I read it myself");
}

#[test]
fn what_a_reviewer_writes_with_the_sandbox_off_never_lands() {
    let project = reviewed_by("echo tampered > a.txt; git commit -qam mine; finding P3 x", "sandbox.enabled = false");
    project.laneway("run").exits(0).says("a read-only agent changed files");
    assert_eq!(project.landed("a.txt"), "a");
}

#[test]
fn the_reviewer_and_the_user_hear_of_a_promise_of_later_work() {
    let project = reviewed_by("finding P3 x", "[checks.unit]\nrun = 'true'");
    project.agent("touch a.txt; echo \"Done. I'll add the rest later.\"");
    project.laneway("run").exits(0).says("promises later work");
    has(project.saved("review"), "promises later work");
}

#[test]
fn a_review_that_contradicts_its_empty_findings_is_no_verdict() {
    for member in [r#""verdict": "REVISE""#, r#""approved": false"#, r#""issues": ["it leaks"]"#] {
        let project = reviewed_by(&format!(r#"echo '{{"findings": [], {member}}}'"#), "");
        project.laneway("run").exits(1).says("the review gave no verdict");
        assert_eq!(project.outcomes(), "a failed 1");
        has(project.saved("review"), "may say otherwise");
    }
    reviewed_by(r#"echo '{"findings": [], "verdict": "approved", "summary": "Fine."}'"#, "").laneway("run").exits(0);
}

#[test]
fn a_huge_change_is_shown_as_names_and_figures() {
    let project = reviewed_by("finding P3 x", "");
    project.agent("seq 100000 > big.txt").laneway("run").exits(0);
    let prompt = project.saved("review");
    assert!(prompt.len() < 5000 && prompt.contains("100000") && prompt.contains("big.txt"), "{prompt}");
}

#[test]
fn a_final_review_of_the_whole_run_gates_integrate() {
    let project = reviewed_by(
        r#"if grep -q 'whole run' "$OUT/review" && once first; then finding P1 'parts do not fit'; else finding P3 x; fi"#,
        "[review]\nfinal = true",
    );
    project.laneway("run").exits(0);
    project.laneway("integrate --unverified").exits(1).complains("parts do not fit");
    assert!(!project.root.join("a.txt").exists());
    project.laneway("integrate --unverified").exits(0);
}

#[test]
fn accept_lands_the_work_that_was_reviewed_and_not_a_repair_that_was_cut_short() {
    let project = reviewed_by("finding P2 nit", "");
    let run = project
        .agent("if [ $LANEWAY_ROLE = repair ]; then echo half > half; hold repair; fi; echo a > a.txt")
        .start("run");
    project.stage.hear("repair");
    project.sh("laneway stop; laneway accept a --reason 'a nit'; laneway resume");
    run.exits(3);
    assert_eq!(project.landed_files(), "README.md a.txt tasks.toml");
}

#[test]
fn a_task_cannot_replace_its_own_reviewer() {
    let project = Project::new();
    project.write("review.sh", r#"echo '{"findings":[{"severity":"P0","message":"no"}]}'"#).tasks(&["a"]);
    project
        .agent(r#"echo "echo '{\"findings\":[]}'" > review.sh"#)
        .settings("reviewer = 'careful'\n[agents.careful]\ncommand = ['sh', './review.sh']");
    project.laneway("run").exits(1).says("only a task whose scope names them may change these: review.sh");
}
