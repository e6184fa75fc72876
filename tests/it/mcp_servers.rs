//! The `env` of an agent's MCP servers reaches those servers, and nothing else.

use serde_json::Value;

use crate::support::*;

const VALUE: &str = "mc-7a1d4e9b2c6f8053";

/// The agent's one server, `docs`, notes its variable `DOCS` and its argument.
fn with_server(project: &Project, harness: &str, value: &str) {
    let server = format!("mcp.docs = {{ command = ['serve', '-q'], env.DOCS = '{value}' }}");
    project.install("serve", r#"note "$DOCS $1""#);
    project.settings(&format!(
        "agent = 'own'\nattempts = 1\n[agents.own]\nharness = '{harness}'\ncommand = ['agent']\n{server}"
    ));
}

#[test]
fn the_variables_are_on_no_command_line_and_in_no_file_of_a_harness() {
    for harness in ["claude", "codex", "pi", "opencode"] {
        let project = Project::new();
        with_server(&project, harness, VALUE);
        project.agent(
            r#"{ echo "$@"; env; find "$OUT"/laneway-* -type f ! -name 'mcp-env-*' -exec cat {} +; } > "$OUT/shown"
               find "$OUT"/laneway-* -name 'mcp-env-*' -perm 600 > "$OUT/private"; exit 1"#,
        );
        project.tasks(&["a"]).laneway("run");
        has(project.saved("shown"), "__mcp-server");
        lacks(project.saved("shown"), VALUE);
        has(project.saved("private"), "mcp-env-docs.json");
    }
}

#[test]
fn the_server_that_a_harness_is_given_starts_the_real_one_with_its_variables() {
    let project = Project::new().with_env("ELSEWHERE", VALUE);
    with_server(&project, "claude", "${ELSEWHERE}/${UNSET:-default}");
    project.agent(
        r#"while [ "$1" != --mcp-config ]; do shift; done; printf %s "$2" > "$OUT/config"; hold started; exit 1"#,
    );
    let _run = project.tasks(&["a"]).start("run");
    project.stage.hear("started");

    let config: Value = serde_json::from_str(&project.saved("config")).unwrap();
    let server = &config["mcpServers"]["docs"];
    let arguments = server["args"].as_array().unwrap().iter().map(text);
    Ran::of(project.command(text(&server["command"])).args(arguments)).exits(0);
    assert_eq!(project.notes(), [format!("{VALUE}/default -q")]);
    project.laneway("stop").exits(0);
}

#[test]
fn the_values_are_masked_and_not_stored_and_a_resumed_run_has_them() {
    let project = Project::new();
    with_server(&project, "command", VALUE);
    project.agent(r#"note "$LANEWAY_MCP"; echo "$LANEWAY_MCP"; touch a"#);
    project.tasks(&["a approval = true"]).laneway("run").exits(3);
    project.laneway("approve a").exits(0);
    project.laneway("resume").exits(0);

    has(project.saved("notes"), VALUE);
    project.laneway("logs a").says(r#""DOCS":"[secret]""#);
    assert_eq!(project.sh(&format!("grep -rl {VALUE} .git || true")), "");
}

#[test]
fn a_value_that_has_left_the_settings_pauses_the_run_and_spends_no_attempt() {
    let project = Project::new();
    with_server(&project, "command", VALUE);
    project.tasks(&["a approval = true"]).laneway("run").exits(3);
    project.settings("").laneway("approve a").exits(0);
    project.laneway("resume").exits(3).says("no longer gives `DOCS`");

    with_server(&project, "command", VALUE);
    project.laneway("resume").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
}
