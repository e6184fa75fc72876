use crate::harnesses::recorded;
use crate::support::*;

const AGENTS: &str = "[agents.small]\ncommand = ['agent', 'small']\n[agents.strong]\ncommand = ['agent', 'strong']\n";

#[test]
fn a_task_goes_to_its_own_agent_or_to_the_one_for_its_size() {
    let project = Project::new();
    project.agent(r#"echo "${1:-usual}" > $T"#).settings(&format!("[routing]\ns = 'small'\nl = ['strong']\n{AGENTS}"));
    project.tasks(&["s size = 's'", "m", "l size = 'l'", "own size = 'l'\nagent = 'small'"]).laneway("run").exits(0);
    assert_eq!(["s", "m", "l", "own"].map(|task| project.landed(task)), ["small", "usual", "strong", "small"]);
}

#[test]
fn an_agent_at_its_cap_leaves_the_rest_to_the_next() {
    let project = Project::new();
    project
        .agent("note $1; hold go; echo x > $T")
        .settings(&format!("agent = ['strong', 'small']\n{AGENTS}max_jobs = 1"));
    let run = project.tasks(&["a", "b", "c"]).start("run");
    (0..3).for_each(|_| project.stage.hear("go"));
    project.stage.release("go");
    run.exits(0);
    assert_eq!(project.notes().iter().filter(|agent| *agent == "strong").count(), 1);
}

#[test]
fn after_failed_attempts_a_stronger_agent_and_effort_take_over() {
    let project = Project::new();
    project.agent(r#"note "$1$LANEWAY_EFFORT"; test "$1" && echo x > x"#).tasks(&["a"]);
    project
        .settings(&format!("[routing]\nescalate_after = 2\nescalate_to = 'strong'\nescalate_effort = 'high'\n{AGENTS}"))
        .laneway("run")
        .exits(0);
    assert_eq!(project.notes(), ["", "", "stronghigh"]);
}

#[test]
fn an_overload_rests_one_model_and_a_spent_quota_the_whole_program() {
    for (recording, code, outcomes) in [("overloaded_bounded", 0, "a landed 1"), ("quota", 3, "a pending 0")] {
        let project = recorded(
            "codex",
            &format!(r#"case "$*" in *big*) relive {recording};; esac; echo x > x; relive success"#),
            "",
        );
        let agent = |name: &str| format!("[agents.{name}]\nharness = 'codex'\nmodel = '{name}'\n");
        project
            .settings(&format!("agent = ['big', 'small']\nwait_on_outage = false\n{}{}", agent("big"), agent("small")))
            .laneway("run")
            .exits(code);
        assert_eq!(project.outcomes(), outcomes);
    }
}

#[test]
fn after_a_rest_one_task_probes_before_the_others_follow() {
    let project = Project::new();
    project.agent("if once $T; then hold down; exit 75; fi; hold up; echo x > $T");
    let mut run = project.tasks(&["a", "b", "c"]).start("run");
    (0..3).for_each(|_| project.stage.hear("down"));
    project.stage.release("down");
    project.stage.hear("up");
    ["a", "b", "c"].into_iter().for_each(|task| _ = run.until(&format!("attempt.finished {task}")));
    assert_eq!(project.outcomes().matches("running").count(), 1);
    project.stage.release("up");
    run.exits(0);
}
