use crate::support::*;

const TOKEN: &str = "tok-9f8e7d6c5b4a";
const PASSWORD: &str = "pw-1a2b3c4d5e";

fn with_secrets(settings: &str) -> Project {
    let project = Project::new().with_env("SERVICE_TOKEN", TOKEN).with_env("AUTH_TOKEN_MODE", "development");
    project.write(".gitignore", ".env\n").write(".env", format!("DB_PASSWORD=\"{PASSWORD}\"\r\n"));
    project.settings(&format!("{settings}\n[worktree]\ncopy = ['.env']\nsetup = 'env; cat .env'")).tasks(&["a"]);
    project
}

/// Made-up secrets are put together at run time, so that no scanner takes them for real.
fn made_up(prefix: &str, length: usize) -> String {
    prefix.chars().chain("q7Zk2Vw9Rb4Tn6".chars().cycle().take(length)).collect()
}

/// Returns every object that `git push --mirror` publishes.
fn mirrored(project: &Project) -> String {
    project.sh(r#"rm -rf "$OUT/mirror"; git init -q --bare "$OUT/mirror"; git push -q --mirror "$OUT/mirror"
        git -C "$OUT/mirror" cat-file --batch-all-objects --batch"#)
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
    assert_eq!(project.sh(r"find .git/laneway -perm -004; find ~/laneway-worktrees -maxdepth 1 -perm -004"), "");
}

#[test]
fn secrets_are_found_in_the_forms_that_copied_files_have() {
    let project = Project::new();
    project
        .write(".gitignore", "/private\n")
        .write("private/npmrc", format!("//localhost:4873/:_authToken={}\r\n", made_up("a", 20)))
        .write("private/json", format!("\u{feff}{{\"host\":\"localhost\",\"apiKey\":\"{}\"}}", made_up("b", 20)))
        .write("private/yaml", format!("db:\n  password: |\n    {}\n", made_up("c", 20)))
        .write("private/env", format!("export SECRET_KEY={}\n", made_up("/", 20)));
    project.settings("attempts = 1\n[worktree]\ncopy = ['private/*']").tasks(&["a"]);
    project.agent("cp private/* .; echo localhost:4873 > address").laneway("run").exits(1);
    assert_eq!(
        project.events("task.rejected")[0]["data"]["places"],
        json!(["env (SECRET_KEY)", "json (apiKey)", "npmrc (authToken)", "yaml (password)"])
    );
}

#[test]
fn a_secret_that_is_put_in_a_copied_file_during_the_run_is_found() {
    let project = with_secrets("attempts = 1");
    let (rotated, fetched) = (made_up("r", 10), made_up("f", 30));
    project.agent(&format!(
        "hold a; cp '{}/.env' x; echo LOGIN_TOKEN={fetched} | tee -a .env > y",
        project.root.display()
    ));
    let run = project.start("run");
    project.stage.hear("a");
    project.write(".env", format!("NEW_PASSWORD={rotated}\n"));
    project.stage.release("a");
    run.exits(1);
    has(project.task("a")["reason"].clone(), "x (NEW_PASSWORD), y (LOGIN_TOKEN)");
}

#[test]
fn a_value_that_an_agent_makes_up_for_its_own_copy_is_no_secret() {
    let project = with_secrets("");
    project.agent("echo JWT_SECRET=dev-secret-change-in-production | tee -a .env > example").laneway("run").exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_secret_in_a_link_or_in_a_file_whose_name_is_not_utf8_is_found() {
    let project = with_secrets("attempts = 1");
    project.agent(r#"echo $SERVICE_TOKEN > "$(printf 'caf\351')"; ln -s x-$SERVICE_TOKEN link"#);
    project.laneway("run").exits(1).says("caf\u{fffd} (SERVICE_TOKEN), link (SERVICE_TOKEN)");
    lacks(mirrored(&project), TOKEN);
}

#[test]
fn a_token_with_a_well_known_shape_is_found_unless_the_base_has_it() {
    let project = Project::new();
    let (fake, token) = (made_up("npm_", 36), made_up("ghp_", 36));
    project.write("fixture", &fake).settings("attempts = 1").tasks(&["copy", "leak"]);
    project.agent(&format!("if [ $T = copy ]; then cp fixture test; else echo {token} | tee code; fi"));
    project.laneway("run").exits(1).says("code (GitHub_token)");
    assert_eq!(project.landed("test"), fake);
    lacks(project.laneway("logs leak").says("[secret]").stdout, &token);
    lacks(mirrored(&project), &token);
}

#[test]
fn an_agents_own_commits_are_saved_with_their_secrets_masked() {
    let project = with_secrets("");
    project.agent(
        r#"echo "draft $SERVICE_TOKEN" > $SERVICE_TOKEN; git add -A; git commit -qm "Use $SERVICE_TOKEN"
        git rm -q $SERVICE_TOKEN; echo clean > code"#,
    );
    project.laneway("run").exits(0);
    let published = mirrored(&project);
    lacks(&published, TOKEN);
    has(&published, "draft LANEWAY_MASKED_");
    has(&published, "Use LANEWAY_MASKED_");
    project.sh("git fsck --strict");
}

#[test]
fn an_agents_stashes_and_branches_are_saved_masked_and_are_no_part_of_the_runs_branch() {
    let project = with_secrets("");
    project.agent(
        r#"git switch -qc side; echo "aside $SERVICE_TOKEN" > side; git add side; git commit -qm Aside
        git switch -q --detach HEAD~; echo "stashed $SERVICE_TOKEN" >> README.md
        git stash push -q --all -m "Keep $SERVICE_TOKEN"; echo clean > code"#,
    );
    project.laneway("run").exits(0);
    let published = mirrored(&project);
    lacks(&published, TOKEN);
    lacks(&published, PASSWORD);
    for start in ["aside ", "stashed ", "Keep ", "DB_PASSWORD=\""] {
        has(&published, &format!("{start}LANEWAY_MASKED_"));
    }
    // A pull request pushes this branch and nothing else.
    assert_eq!(project.sh(&format!("git rev-list --count main..{}", project.branch())), "1");
}

#[test]
fn a_commit_that_the_agent_built_on_instead_of_the_base_is_masked_too() {
    let project = with_secrets("attempts = 1");
    project.write("shared", "base\n").commit().agent(
        r#"once first || exit 1
        git switch -q --detach HEAD~; echo "draft $SERVICE_TOKEN" > draft; git add draft; git commit -qm Draft
        git update-ref refs/remotes/fork/topic HEAD; echo conflicting > shared"#,
    );
    project.laneway("run").says("conflicts with that base");
    let published = mirrored(&project);
    lacks(&published, TOKEN);
    has(&published, "draft LANEWAY_MASKED_");
}

#[test]
fn a_placeholder_that_a_repair_leaves_does_not_land() {
    let project = with_secrets("attempts = 2");
    project.agent("if once first; then echo $SERVICE_TOKEN > code; else mv code moved; fi");
    project.laneway("run").exits(1).says("moved (SERVICE_TOKEN)");
    project.laneway("accept a --reason 'It is fine'").exits(2);
    lacks(mirrored(&project), TOKEN);
}

#[test]
fn what_a_read_only_agent_wrote_is_saved_with_its_secrets_masked() {
    let project = with_secrets("");
    project.agent("cp .env notes; echo Done").tasks(&["a read_only = true"]).laneway("run").exits(0);
    let published = mirrored(&project);
    lacks(&published, PASSWORD);
    has(&published, "DB_PASSWORD=\"LANEWAY_MASKED_");
}

#[test]
fn work_that_is_saved_after_a_crash_has_its_secrets_masked() {
    for next_command in ["resume", "gc"] {
        let project = with_secrets("");
        project.agent("if once first; then cp .env settings; hold a; else rm settings; echo clean > code; fi");
        let run = project.start("run");
        project.stage.hear("a");
        run.kill();
        project.laneway(next_command).exits(0);
        let published = mirrored(&project);
        lacks(&published, PASSWORD);
        has(&published, "DB_PASSWORD=\"LANEWAY_MASKED_");
    }
}

#[test]
fn work_done_by_hand_is_saved_with_its_secrets_masked_and_does_not_land() {
    let project = with_secrets("attempts = 1");
    project.agent("echo half > code; exit 1").laneway("run").exits(1);
    project.sh(r#"echo "$SERVICE_TOKEN" > "$(laneway checkout a)/by-hand""#);
    project.laneway("resume --retry-failed").exits(1);
    has(json!(project.events("task.rejected")), "by-hand (SERVICE_TOKEN)");
    lacks(mirrored(&project), TOKEN);
}
