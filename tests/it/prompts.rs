//! What an agent is told besides its own task.

use crate::support::*;

const SAVE_PROMPT: &str = r#"cat > "$OUT/$T"; echo x > "$T.txt""#;

#[test]
fn an_agent_is_given_the_titles_of_the_other_tasks_and_not_their_text() {
    let project = Project::new();
    project
        .agent(SAVE_PROMPT)
        .settings("head_start = false")
        .tasks(&["a title = 'Parse'", "b title = 'Print'\nneeds = ['a']"]);
    project.laneway("run").exits(0);
    has(project.saved("a"), "- `b` Print (to do)");
    lacks(project.saved("a"), "Do b");
    lacks(project.saved("a"), "- `a`");
    has(project.saved("b"), "- `a` Parse (landed)");
}

#[test]
fn in_a_large_plan_only_dependents_and_neighbours_are_listed() {
    let project = Project::new();
    let mut tasks = vec!["first".to_owned()];
    tasks.extend((1..200).map(|number| format!("t{number} approval = true")));
    tasks.push("last needs = ['first']\napproval = true".to_owned());
    project.agent(SAVE_PROMPT).tasks(&tasks.iter().map(String::as_str).collect::<Vec<_>>());
    project.laneway("run").exits(3);
    let prompt = project.saved("first");
    assert_eq!(prompt.matches("(to do)").count(), 40);
    has(&prompt, "- `last`");
}

#[test]
fn an_openspec_task_is_given_the_specifications_that_its_change_touches() {
    let project = Project::new();
    project
        .agent(SAVE_PROMPT)
        .write("openspec/changes/limits/tasks.md", "- [ ] 1.1 Add the limiter\n")
        .write("openspec/changes/limits/specs/api/rates/spec.md", "The new requirement\n")
        .write("openspec/specs/api/rates/spec.md", "The present requirement\n")
        .write("openspec/specs/billing/spec.md", "An unrelated requirement\n");
    for number in 1..=5 {
        project.write(&format!("openspec/changes/limits/specs/long-{number}/spec.md"), "Words\n".repeat(8000));
    }
    project.commit().laneway("run").exits(0);
    let prompt = project.saved("1.1");
    has(&prompt, "The new requirement");
    has(&prompt, "The present requirement");
    lacks(&prompt, "An unrelated requirement");
    has(&prompt, "\n- openspec/changes/limits/specs/long-5/spec.md\n");
}
