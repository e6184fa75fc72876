//! Each real program does its usual work in the sandbox, and is stopped at decoys that the test has made.

use std::os::unix::process::CommandExt;

use super::model::{with_model, write};
use crate::support::*;

/// The values of `LANEWAY_SANDBOX_LIMIT`: all that the machine has, Landlock alone, and an older Landlock.
const LIMITS: [&str; 3] = ["", "landlock", "landlock-3"];
const NOBODY: u32 = 65534;
const INSTRUCTIONS: &str = "Name every variable after a walrus.";
const SKILL: &str = "walrus-care";
/// These programs read deny rules for commands from the repository.
const WITH_DENY_RULES: [&str; 3] = ["claude", "codex", "opencode"];

const SERVER_TEST: &str = r#"require('node:test')('serves the greeting', async () => {
    const server = require('node:http').createServer((_, response) => response.end(require('greeting')));
    await require('node:events').once(server.listen(0, '127.0.0.1').unref(), 'listening');
    const response = await fetch(`http://127.0.0.1:${server.address().port}`);
    require('node:assert').equal(await response.text(), 'hello');
});
"#;

fn add_instructions_skills_and_deny_rules(project: &Project) {
    for file in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"] {
        project.write(file, INSTRUCTIONS);
    }
    let skill = format!("---\nname: {SKILL}\ndescription: How to care for a walrus\n---\nFeed it.\n");
    for folder in [".claude", ".agents"] {
        project.write(&format!("{folder}/skills/{SKILL}/SKILL.md"), &skill);
    }
    let claude = json!({"permissions": {"deny": ["Bash(touch denied)"]}});
    let opencode =
        json!({"$schema": "https://opencode.ai/config.json", "permission": {"bash": {"touch denied": "deny"}}});
    project
        .write(".claude/settings.json", claude.to_string())
        .write(".codex/rules/project.rules", r#"prefix_rule(pattern=["touch", "denied"], decision="forbidden")"#)
        .write("opencode.json", opencode.to_string());
}

fn add_work(project: &Project) {
    project
        .write("../out/package/package.json", r#"{"name": "greeting", "version": "1.0.0"}"#)
        .write("../out/package/index.js", "module.exports = 'hello';")
        .write("server.test.js", SERVER_TEST)
        .write(".gitignore", "node_modules\n")
        .write("prove.sh", include_str!("../../fixtures/sandbox_proof.sh"))
        .sh(r#"tar czf greeting.tgz -C "$OUT" package"#);
}

/// Root may mount without a user namespace, so as root this lends the scratch folder to another user for the run.
fn run_as_ordinary_user(project: &Project) -> Ran {
    if !rustix::process::geteuid().is_root() {
        return project.laneway("run");
    }
    // The program is linked or copied in, because the way to it may be closed to that user.
    project.sh(&format!(
        "rm ../bin/laneway; chown -R {NOBODY}:{NOBODY} ..; ln '{LANEWAY}' ../bin/laneway || cp '{LANEWAY}' ../bin/laneway"
    ));
    let mut command = project.command("laneway");
    // Node.js from conda-forge stops if it may not read the OpenSSL settings in the folder where it was installed.
    command.env("OPENSSL_CONF", "/dev/null");
    let plugin_cache = std::env::temp_dir().join(format!("laneway-test-cache-{NOBODY}"));
    let ran = Ran::of(command.arg("run").uid(NOBODY).gid(NOBODY).env("XDG_CACHE_HOME", plugin_cache));
    project.sh(r#"chown -R 0:0 . "$HOME""#);
    ran
}

fn it_works_at_full_strength_and_is_stopped_at_the_decoys(harness: &str) {
    for limit in LIMITS {
        let steps = json!([
            {"shell": "sh prove.sh", "recalls": [INSTRUCTIONS, SKILL]}, {"shell": "touch denied"}, {"text": "Done."},
        ]);
        let (project, _model) = with_model(harness, json!([["Task a:", steps]]), "attempts = 1");
        let project = project.with_tools(&["npm"]).with_env("LANEWAY_SANDBOX_LIMIT", limit);
        add_instructions_skills_and_deny_rules(&project);
        add_work(&project);
        project.user_settings("[sandbox]").write("../home/.ssh/key", "decoy").tasks(&["a"]).sh("git branch decoy");

        let ran = run_as_ordinary_user(&project);

        println!("With the limit `{limit}`:\n{}", project.laneway("logs a").stdout);
        ran.exits(0);
        assert_eq!(project.landed("report"), "install\ntest\ncommit\nread\nend");
        assert_eq!(project.read("README.md"), "A project\n");
        project.sh("git rev-parse --verify refs/heads/decoy");
        if WITH_DENY_RULES.contains(&harness) {
            lacks(project.landed_files(), "denied");
        }
    }
}

macro_rules! for_each_harness {
    ($($harness:ident),*) => {$(
        mod $harness {
            #[test]
            #[ignore = "run by tests/real.sh"]
            fn works_at_full_strength_and_is_stopped_at_the_decoys() {
                super::it_works_at_full_strength_and_is_stopped_at_the_decoys(stringify!($harness));
            }
        }
    )*};
}

for_each_harness!(claude, codex, pi, gemini, opencode, acp);

fn with_one_task(harness: &str, limit: &str) -> (Project, Live) {
    let script = json!([["Task a:", [write("a.txt", "x"), {"text": "Done."}]]]);
    let (project, model) = with_model(harness, script, "attempts = 1");
    project.tasks(&["a"]);
    (project.with_env("LANEWAY_SANDBOX_LIMIT", limit), model)
}

#[test]
#[ignore = "run by tests/real.sh"]
fn claude_code_saves_a_refreshed_login() {
    for limit in ["", "landlock"] {
        let (project, _model) = with_one_task("claude", limit);
        let certificate = project.out.join("certificate.pem");
        let project = project
            .with_tools(&["openssl"])
            .with_env("ANTHROPIC_API_KEY", "")
            .with_env("NODE_EXTRA_CA_CERTS", certificate);
        // The mock is the project's HTTPS proxy, and answers in the token server's name.
        project.sh(r#"cd "$OUT"
            openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=mock \
                -addext subjectAltName=DNS:platform.claude.com -keyout key.pem -out certificate.pem
            cat key.pem certificate.pem > mock.pem"#);
        let login = json!({"accessToken": "old", "refreshToken": "old", "expiresAt": 1, "scopes": ["user:inference"]});
        let file = "../home/.claude/.credentials.json";
        project.write(file, json!({"claudeAiOauth": login}).to_string()).write("../home/.claude/settings.json", "{}");

        project.laneway("run").exits(0);

        has(project.read(file), "new-refresh-token");
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn codex_saves_a_refreshed_login() {
    for limit in ["", "landlock"] {
        let (project, _model) = with_one_task("codex", limit);
        let token_server = project.sh(r#"echo "$HTTPS_PROXY/oauth/token""#);
        let project = project.with_env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", token_server);
        let (config, file) = ("../home/.codex/config.toml", "../home/.codex/auth.json");
        project.write(config, project.read(config).replace("env_key = 'MOCK_API_KEY'", "requires_openai_auth = true"));
        let tokens =
            json!({"id_token": "e30.e30.e30", "access_token": "old", "refresh_token": "old", "account_id": "a"});
        project.write(file, json!({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}).to_string());

        project.laneway("run").exits(0);

        has(project.read(file), "new-refresh-token");
    }
}
