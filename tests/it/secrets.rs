use crate::support::*;

const TOKEN: &str = "tok-9f8e7d6c5b4a";
const PASSWORD: &str = "pw-1a2b3c4d5e";

fn with_secrets(settings: &str) -> Project {
    let project = Project::new().with_env("SERVICE_TOKEN", TOKEN).with_env("AUTH_TOKEN_MODE", "development");
    project.write(".gitignore", ".env\n").write(".env", format!("DB_PASSWORD=\"{PASSWORD}\"\r\n"));
    project.settings(&format!("{settings}\n[worktree]\ncopy = ['.env']\nsetup = 'env; cat .env'")).tasks(&["a"]);
    project
}

#[test]
fn secrets_reach_programs_but_no_log_event_or_prompt() {
    let project = with_secrets("[checks.test]\nrun = 'env; cat .env; ! grep 1 x'");
    project.agent(r#"cat > "$OUT/prompt"; note $SERVICE_TOKEN; echo $LANEWAY_ATTEMPT > x; cat .env >&2; printf tok-9f8e; sleep 0.1; echo 7d6c5b4a"#);
    let shown = project.laneway("run --json").exits(0).stdout
        + &project.laneway("logs a").says("SERVICE_TOKEN=[secret]").says("development").stdout;
    assert_eq!(project.notes(), [TOKEN; 2]);
    for secret in [TOKEN, PASSWORD] {
        lacks(&shown, secret);
        lacks(project.saved("prompt"), secret);
        assert_eq!(project.sh(&format!("grep -rl {secret} .git/laneway || true")), "");
    }
}

#[test]
fn a_change_that_holds_a_secret_is_sent_back() {
    let project = with_secrets("");
    project.agent(r#"if once first; then echo "$SERVICE_TOKEN" > code; cp .env settings; else cat > "$OUT/prompt"; rm settings; echo development > code; fi"#);
    project.laneway("run").exits(0);
    has(project.saved("prompt"), "code (SERVICE_TOKEN), settings (DB_PASSWORD)");
    assert_eq!(project.outcomes(), "a landed 2");

    project
        .agent("touch key-$SERVICE_TOKEN; cp .env x")
        .laneway("run --again")
        .exits(1)
        .says("key-[secret] (SERVICE_TOKEN)");
    project.sh("laneway steer a \"use $SERVICE_TOKEN\"");
    for command in ["diff a", "events --json"] {
        lacks(project.laneway(command).says("[secret]").stdout, TOKEN);
    }
}

#[test]
fn a_value_that_the_repository_holds_already_is_no_leak() {
    let project = with_secrets("");
    project.write("example", TOKEN).commit().agent("cp example test").laneway("run").exits(0);
}

#[test]
fn state_is_private_to_the_user() {
    let project = with_secrets("[checks.test]\nrun = 'true'");
    project.sh("umask 022; laneway run");
    assert_eq!(project.sh(r"find .git/laneway -perm -004; find ~/.local/state/laneway -maxdepth 1 -perm -004"), "");
}
