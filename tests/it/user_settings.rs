//! The user's own settings file applies to every project, under the project's own values.

use crate::support::*;

const USER_FILE: &str = "home/.config/laneway/laneway.toml";

#[test]
fn the_projects_values_win_key_by_key_and_its_agents_and_checks_win_whole() {
    let project = Project::new();
    project.user_settings(
        "attempts = 1\nworktree = { setup = 'echo user', copy = ['.env'] }
         agents.script = { command = ['absent'], model = 'big' }
         checks.test = { run = 'false', paths = ['none'] }\nchecks.mine.run = 'true'",
    );
    project.install("setup", "note setup").install("check", "note check");
    project.settings("worktree.setup = 'setup'\nchecks.test.run = 'check'");
    project.write(".gitignore", ".env\n").write(".env", "MODE=test\n");
    project.agent("test $T = a && cp .env copied && echo x > copied").tasks(&["a", "b"]);

    let outline = project.json("run --dry-run");
    assert_eq!(outline["checks"], json!({"mine": "true", "test": "check"}));
    assert!(outline["agents"][0]["model"].is_null());
    project.laneway("run").exits(1);
    assert_eq!(project.outcomes(), "a landed 1, b failed 1");
    has(project.saved("notes"), "setup");
    has(project.saved("notes"), "check");
}

#[test]
fn the_users_file_leaves_detection_on_and_init_overrides_none_of_it() {
    let project = Project::new();
    project.install("claude", "").write("go.mod", "").tasks(&["a"]).sh("rm laneway.toml");
    project.user_settings("jobs = 7\nagent = 'mine'\nagents.mine.command = ['agent']\nchecks.own.run = 'true'");
    let outline = project.json("run --dry-run");
    assert_eq!(outline["checks"], json!({"go": "go test ./...", "own": "true"}));
    assert_eq!(outline["agents"][0]["name"], "mine");

    project.laneway("init").exits(0);
    assert_eq!(project.json("run --dry-run"), outline);
    let written = project.read("laneway.toml");
    for key in ["\nagent =", "\njobs =", "checks.own"] {
        lacks(&written, key);
    }
}

#[test]
fn the_projects_only_agent_is_chosen_over_agents_that_the_user_only_describes() {
    let project = Project::new();
    project.user_settings("agents.mine.command = ['agent']").tasks(&["a"]);
    project.write("laneway.toml", "agents.theirs.command = ['agent']");
    assert_eq!(project.json("run --dry-run")["agents"][0]["name"], "theirs");
}

#[test]
fn a_mistake_in_the_users_file_is_refused_with_that_file_and_its_line() {
    let project = Project::new();
    project.settings("budget.usd = 5").tasks(&["a"]);
    for (settings, complaint) in [
        ("jbos = 2", "1: unknown field `jbos`"),
        ("\njobs = 0", "2: `jobs` must be from 1"),
        ("[budget]\ntokens = 0", "2: a budget must be above zero"),
        ("[agents.x]\nharness = 'nope'", "2: agent `x` has the unknown harness"),
        ("[agents.x]\ncommand = ['./mine']", "2: `./mine` must be a full path"),
        ("[plugins.x]\npath = 'x.wasm'\nsha256 = '00'", "2: `x.wasm` must be a full path"),
        ("notify = './ping'", "1: `./ping` must be a full path"),
        ("[sandbox]\nwrite = ['cache']", "2: `cache` in `sandbox.write` must be absolute"),
        ("[sandbox]\nread = ['~other/x']", "2: `~other/x` in `sandbox.read`"),
        ("[sandbox]\nhide = ['${A:-b}']", "2: `${A:-b}` in `sandbox.hide`"),
        ("[sandbox]\nenv = ['A=b']", "2: `A=b` in `sandbox.env`"),
    ] {
        project.user_settings(settings).laneway("run").exits(2).complains(&format!("{USER_FILE}:{complaint}"));
    }
    project.user_settings("[sandbox]\nread = ['/a', '~', '~/a', '$A/b', '${A}', '${A:-~/b}/c']");
    project.laneway("run --dry-run").exits(0);
}

#[test]
fn a_mistake_in_an_agent_that_the_project_replaces_is_the_projects() {
    let project = Project::new();
    project.user_settings("agents.x.command = ['agent']").settings("[agents.x]\nharness = 'command'").tasks(&["a"]);
    let ran = project.laneway("run").exits(2).complains("laneway.toml:2: agent `x` needs a `command`");
    lacks(ran.stderr, USER_FILE);
}

#[test]
fn an_allow_list_is_refused_with_what_to_do_about_it() {
    let project = Project::new();
    project.settings("[agents.claude]\nallow = ['make']").tasks(&["a"]);
    project.laneway("run").exits(2).complains("laneway.toml:3: agent `claude` has `allow`").complains("delete it");
}

#[test]
fn an_mcp_server_in_the_users_file_gets_its_values_and_they_are_not_stored() {
    let value = "mc-52e8b07c4a9d1f36";
    let project = Project::new();
    let server = format!("mcp.docs = {{ command = ['serve'], env.DOCS = '{value}' }}");
    project.user_settings(&format!("[agents.own]\ncommand = ['agent']\n{server}")).settings("agent = 'own'");
    project.agent(r#"note "$LANEWAY_MCP"; touch a"#).tasks(&["a"]).laneway("run").exits(0);
    has(project.saved("notes"), value);
    assert_eq!(project.sh(&format!("grep -rl {value} .git || true")), "");
}

#[test]
fn a_reload_sees_the_users_file_and_a_plain_resume_only_its_sandbox() {
    let project = Project::new();
    project.tasks(&["a approval = true"]).laneway("run").exits(3);
    project.user_settings("jobs = 7\n[sandbox]\nwrite = ['$OUT']\nhide = ['~/private']");
    project.laneway("resume").exits(3);
    project.laneway("resume --reload").exits(3);
    let events = project.events("run.reconfigured");
    let changed: Vec<_> = events.iter().map(|event| event["data"]["changed"].clone()).collect();
    assert_eq!(changed, [json!(["sandbox"]), json!(["jobs"])]);
}

#[test]
fn a_grant_in_the_projects_file_adds_to_the_users_and_mends_a_red_base_at_a_plain_resume() {
    let project = Project::new();
    project.sh("mkdir ~/shared");
    project.check(r#"note checked && touch "$HOME/shared/used""#).tasks(&["a"]);
    assert_ne!(project.laneway("run").code, Some(0));

    project.settings("checks.test.run = 'check'\nsandbox.write = ['~/shared']").laneway("resume").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
}

#[test]
fn a_retry_in_a_live_run_has_a_grant_that_was_added_meanwhile() {
    let project = Project::new();
    project.sh("mkdir ~/shared");
    project.agent(r#"if [ $T = b ]; then hold b; else touch "$HOME/shared/used" || exit 1; fi; echo x > $T"#);
    let mut run = project.settings("attempts = 1").tasks(&["a", "b"]).start("run");
    run.until("task.failed a");

    project.user_settings("[sandbox]\nwrite = ['$OUT', '~/shared']").laneway("retry a").exits(0);
    run.until("task.landed a");
    project.stage.release("b");
    run.exits(0);
}

#[test]
fn the_demo_takes_no_reviewer_or_check_from_the_users_file() {
    let project = Project::new();
    project.install("critic", "note reviewed; exit 1");
    project.user_settings("reviewer = 'critic'\nagents.critic.command = ['critic']\nchecks.mine.run = 'false'");
    project.laneway("demo").exits(0);
    assert!(project.notes().is_empty());
}
