use crate::support::*;

const SAVE_PROMPT: &str = r#"cat > "$OUT/$T"; echo "$LANEWAY_RUN" > "$T.txt""#;

#[test]
fn a_workflow_runs_again_for_another_goal_which_is_never_run_as_code() {
    let project = Project::new();
    project.agent(SAVE_PROMPT).check("true").tasks(&["a prompt = 'Mend {goal}'", "b run = 'echo {goal} > goal'"]);
    project.laneway("run").exits(2).complains("needs a goal");
    for goal in ["x; touch hacked", "$(touch hacked)"] {
        project.laneway(&format!("run --integrate --goal '{goal}'")).exits(0);
        has(project.saved("a"), &format!("Mend {goal}"));
        assert_eq!((project.read("goal"), project.root.join("hacked").exists()), (format!("{goal}\n"), false));
    }
    project.laneway("run --goal 'x; touch hacked'").exits(0).says("no open tasks");
    lacks(project.read("tasks.toml"), "done");
}

#[test]
fn the_shipped_workflows_run_by_name() {
    for (name, last) in [("fix-bug", "fix"), ("build-feature", "document"), ("review-change", "verdict")] {
        let project = Project::new();
        project
            .agent(SAVE_PROMPT)
            .check("true")
            .laneway(&format!("run {name} --goal 'the widget' --integrate"))
            .exits(0);
        has(project.saved(last), "the widget");
    }
}

#[test]
fn a_review_can_be_repeated_and_leaves_nothing_to_integrate() {
    let project = Project::new();
    project.agent("echo 'Looks right'").check("true");
    for _ in 0..2 {
        lacks(project.sh("laneway run review-change --goal HEAD"), "integrate");
        assert_eq!(project.task("verdict")["message"], "Looks right");
    }
}

#[test]
fn a_goal_is_one_word_within_any_quotes_and_an_escaped_hole_is_text() {
    let project = Project::new();
    let run = r#"a run = '''printf '[%s]' {goal} "x {goal}" 'y {goal}' '\{goal}' > out'''"#;
    project.check("true").tasks(&[run]).laneway("run --goal '* b'").exits(0);
    assert_eq!(project.landed("out"), "[* b][x * b][y * b][{goal}]");
}

#[test]
fn a_task_that_needs_approval_waits_for_it_and_holds_up_no_other() {
    let project = Project::new();
    project.install("ping", r#"cat >> "$OUT/notes""#).settings("notify = 'ping'");
    project
        .tasks(&["a", "deploy needs = ['a']\napproval = true", "other"])
        .laneway("run")
        .exits(3)
        .says("laneway approve deploy");
    assert_eq!(project.outcomes(), "a landed 1, deploy approval 0, other landed 1");
    has(project.saved("notes"), "approval.requested");
    project.laneway("resume").exits(3);
    project.laneway("approve other").exits(2).complains("needs no approval");
    project.laneway("approve deploy").exits(0);
    project.laneway("resume").exits(0);
}

#[test]
fn an_agent_gets_its_instructions_its_servers_and_the_projects_own_template() {
    let project = Project::new();
    let agent = "agent = 'own'\n[agents.own]\ncommand = ['agent']\ninstructions = 'Be brief.'\nmcp.docs.command = ['serve', '-q']";
    project.agent(&format!(r#"{SAVE_PROMPT}; note "$LANEWAY_MCP""#)).settings(agent).tasks(&["a"]);
    project
        .write(".laneway/prompts/task.md", "\u{feff}House rules for {{ task.id }}.\r\n{% include 'default' %}")
        .laneway("run")
        .exits(0);
    assert!(project.saved("a").starts_with("Be brief.\n\nHouse rules for a.\n# Task a"), "{}", project.saved("a"));
    assert_eq!(project.notes(), [r#"{"mcpServers":{"docs":{"args":["-q"],"command":"serve","env":{}}}}"#]);

    project.write(".laneway/prompts/task.md", "\n{% if %}").laneway("run --again").exits(2).complains("task.md:2");
}

#[test]
fn attachments_reach_the_agent_as_they_were_when_the_run_began_and_do_not_land() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/prompt"; cat "$LANEWAY_ATTACHMENTS"/* | od -An -tx1 > seen"#);
    project.write(".gitignore", "*.png").tasks(&["a approval = true\nattach = ['a.png']"]);
    project.laneway("run").exits(2).complains("cannot attach");
    project.write("a.png", [0xff]).write("../out/b.txt", "x").laneway("run --attach ../out/b.txt").exits(3);
    project.sh("rm a.png; git gc -q --prune=now; laneway approve a; laneway resume");
    has(project.saved("prompt"), "/a.png\n");
    assert_eq!(
        (project.landed("seen"), project.landed_files()),
        (" ff 78".into(), ".gitignore README.md seen tasks.toml".into())
    );
}
