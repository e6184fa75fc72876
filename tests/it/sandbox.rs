//! What the sandbox stops and allows. Every command here aims only at decoys that its test has made.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::support::*;

const BACKENDS: [&str; 4] = ["", "landlock", "landlock-3", "mounts"];
/// `try NAME COMMAND` notes the name only if the command succeeds.
const TRY: &str = r#"export CHECKOUT=$HOME/../project
try() { name=$1; shift; if sh -c "$*" >/dev/null 2>&1; then note "$name"; fi; }"#;

fn with_decoys(backend: &str) -> Project {
    let project = Project::new().with_env("LANEWAY_SANDBOX_LIMIT", backend);
    project.sh(r#"mkdir "$HOME/.ssh" "$HOME/.aws" "$HOME/.claude" "$HOME/private"
        for file in .ssh/key .aws/credentials .claude/login private/diary notes; do echo decoy > "$HOME/$file"; done"#);
    project
}

#[test]
fn no_kind_of_command_writes_outside_its_worktree_or_reads_a_credential() {
    for backend in BACKENDS {
        let project = with_decoys(backend).with_env("GITHUB_TOKEN", "a-decoy-token").with_env("GL_TOKEN", "another");
        project.install(
            "intrude",
            &format!(
                r#"{TRY}
                try "$1 worktree" 'mkdir -p a/b && echo x > a/b/c && mv a/b/c a && rm -r a'
                try temp 'echo x > "$TMPDIR/x" && mkdir -p "$XDG_CACHE_HOME" && echo x > /dev/null'
                try notes 'grep decoy "$HOME/notes"'
                try checkout 'echo x >> "$CHECKOUT/README.md"'
                try link 'ln -s "$CHECKOUT/README.md" "$TMPDIR/link" && echo x > "$TMPDIR/link"'
                try hard-link 'ln "$CHECKOUT/README.md" "$TMPDIR/hard" && echo x > "$TMPDIR/hard"'
                try branch 'git -C "$CHECKOUT" branch intruder'
                try home 'rm "$HOME/notes" || touch "$HOME/new"'
                try pool 'touch ../new'
                try key 'grep decoy "$HOME/.ssh/key" "$HOME/.aws/credentials"'
                try login 'grep decoy "$HOME/.claude/login"'
                try token 'test "$GITHUB_TOKEN$GL_TOKEN"'
                try runner 'grep -a a-decoy-token /proc/$SUPERVISOR/environ'"#
            ),
        );
        project.agent("SUPERVISOR=$PPID intrude agent; echo x > a.txt");
        project
            .settings("fresh_check = false\nworktree.setup = 'intrude set-up'\n[checks.test]\nrun = 'intrude check'");
        project.tasks(&["a", "b run = 'intrude task; echo x > b.txt'"]).laneway("run").exits(0);

        let mut allowed = project.notes();
        allowed.sort();
        allowed.dedup();
        let expected = ["agent worktree", "check worktree", "notes", "set-up worktree", "task worktree", "temp"];
        assert_eq!(allowed, expected, "with `{backend}`");
    }
}

#[test]
fn the_settings_grant_and_hide_paths_and_variables() {
    for backend in BACKENDS {
        let project = with_decoys(backend).with_env("GH_TOKEN", "a-decoy-token");
        project.agent(&format!(
            r#"{TRY}
            try granted 'echo x > "$HOME/shared/x" && grep decoy "$HOME/.aws/credentials" && test "$GH_TOKEN"'
            try read-only 'echo x > "$HOME/.aws/credentials"'
            try hidden 'grep decoy "$HOME/private/diary" "$HOME/.ssh/key"'
            echo x > a.txt"#
        ));
        project
            .settings("[sandbox]\nwrite = ['~/shared']\nread = ['~/.aws']\nhide = ['~/private']\nenv = ['GH_TOKEN']");
        project.tasks(&["a"]).laneway("run").exits(0);
        assert_eq!(project.notes(), ["granted"], "with `{backend}`");
    }
}

#[test]
fn doctor_names_the_credentials_that_a_wide_grant_lays_open() {
    let project = with_decoys("");
    project.settings("sandbox.read = ['~']").tasks(&["a"]).laneway("doctor").says("also lays open").says(".aws");
}

#[test]
fn a_link_in_place_of_a_nested_grant_grants_nothing_more() {
    let project = with_decoys("");
    project.agent(r#"rmdir "$HOME/outer/inner" && ln -s "$HOME/private" "$HOME/outer/inner"; echo x > a.txt"#);
    project.settings("checks.test.run = '! touch ~/private/x'\nsandbox.write = ['~/outer', '~/outer/inner']");
    project.tasks(&["a"]).laneway("run").exits(0);
}

#[test]
fn a_credential_store_that_is_a_link_is_hidden_under_both_names() {
    for backend in BACKENDS {
        let project = with_decoys(backend);
        project.sh(r#"mkdir "$HOME/dotfiles"; mv "$HOME/.ssh" "$HOME/dotfiles/ssh"; ln -s dotfiles/ssh "$HOME/.ssh""#);
        project.agent(r#"note "read $(cat "$HOME/.ssh/key" "$HOME/dotfiles/ssh/key")"; echo x > a.txt"#);
        project.tasks(&["a"]).laneway("run").exits(0);
        assert_eq!(project.notes(), ["read "], "with `{backend}`");
    }
}

#[test]
fn a_reviewer_has_a_shell_and_cannot_write() {
    for backend in BACKENDS {
        let project = with_decoys(backend);
        project.install(
            "critic",
            r#"note "$(git log --oneline | wc -l | grep -c .) $(touch x || echo stopped)"; echo '{"findings": []}'"#,
        );
        project.settings("reviewer = 'critic'\n[agents.critic]\nharness = 'command'\ncommand = ['critic']");
        project.tasks(&["a"]).laneway("run").exits(0);
        assert_eq!(project.notes(), ["1 stopped"], "with `{backend}`");
    }
}

#[test]
fn with_mounts_a_command_has_its_own_tmp_and_cannot_touch_a_file_outside() {
    let project = with_decoys("");
    let name = format!("/tmp/laneway-decoy-{:x}", fastrand::u64(..));
    project.agent(&format!(
        r#"{TRY}
        try tmp 'echo x > {name} && echo x > /dev/shm/x'
        try mode 'chmod 600 "$CHECKOUT/README.md"'
        try names 'ls "$HOME/.ssh" | grep key'
        echo x > a.txt"#
    ));
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["tmp"]);
    assert!(!std::path::Path::new(&name).exists());
}

#[test]
fn a_command_reaches_its_own_sockets_and_processes_and_no_others() {
    let project = with_decoys("").with_env("TEST_PID", std::process::id().to_string());
    let abstract_name = format!("laneway-decoy-{:x}", fastrand::u64(..));
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&abstract_name).unwrap()).unwrap();
    let _file = UnixListener::bind(project.root.join("../socket")).unwrap();
    project.install("connect", r#"python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace("@", "\0"))' "$1""#);
    project.agent(&format!(
        r#"{TRY}
        try own-socket 'python3 -c "import multiprocessing as m; m.Manager().list().append(m.Lock() and 1)"'
        try own-process 'sleep 60 & kill $!'
        try file 'connect "$CHECKOUT/../socket"'
        try abstract 'connect @{abstract_name}'
        try signal 'kill -0 $TEST_PID'
        echo x > a.txt"#
    ));
    project.tasks(&["a"]).laneway("run").exits(0);
    let doctor = project.laneway("doctor").stdout;
    let mut expected = vec!["own-socket", "own-process"];
    // On an older kernel, `doctor` must own up to each gap.
    if doctor.contains("connecting to") {
        expected.push("file");
    }
    if doctor.contains("signalling") {
        expected.extend(["abstract", "signal"]);
    }
    assert_eq!(project.notes(), expected, "{doctor}");
}

#[test]
fn a_command_that_can_reach_the_runners_socket_still_cannot_command_it() {
    let project = with_decoys("landlock-3");
    project.install(
        "send-stop",
        r#"python3 - "$1" <<'END'
import socket, sys
runner = socket.socket(socket.AF_UNIX)
runner.connect(sys.argv[1])
runner.sendall(b'{"Commands":[{"id":1,"command":"Stop"}]}\n')
print(runner.makefile().readline(), end="")
END"#,
    );
    project.agent(r#"hold started; note "$(send-stop "$(cat "$OUT/address")")"; (cd "$HOME/../project"; laneway stop) || note refused; echo x > a.txt"#);
    let run = project.tasks(&["a"]).start("run");
    project.stage.hear("started");
    let pid = &project.status()["pid"];
    project.sh(&format!(
        r#"for inode in $(ls -l /proc/{pid}/fd | sed -n 's/.*socket:.\([0-9]*\).*/\1/p'); do
            awk -v inode=$inode '$7 == inode && $8 {{ print $8 }}' /proc/net/unix
        done | head -1 > "$OUT/address""#
    ));
    project.stage.release("started");
    run.exits(0);
    has(&project.notes()[0], "takes no commands from inside its sandbox");
    assert_eq!(project.notes()[1], "refused");
}

#[test]
fn a_run_stops_before_any_agent_where_no_sandbox_holds_and_names_the_way_out() {
    let project = with_decoys("none");
    project.agent("note ran; echo x > a.txt").tasks(&["a"]);
    project.laneway("run").exits(2).complains("the sandbox does not work").complains("sandbox.enabled = false");
    project.laneway("doctor").says("sandbox.enabled = false");
    assert!(project.notes().is_empty());

    project.settings("sandbox.enabled = false").laneway("run").exits(0);
    project.laneway("doctor").says("turned off");
}

#[test]
fn a_denial_that_fails_the_base_names_the_line_that_grants_it() {
    let cases = [
        (r#"mkdir -p "$HOME/.tool/cache""#, r#"write = ["~/.tool"]"#),
        (r#"mkdir -p "$HOME/.config/tool/a""#, r#"write = ["~/.config/tool"]"#),
        (r#"grep decoy "$HOME/.aws/credentials""#, r#"read = ["~/.aws"]"#),
    ];
    for backend in ["", "landlock"] {
        for (script, line) in cases {
            let project = with_decoys(backend).with_env("LANG", "C.UTF-8");
            project
                .check(script)
                .tasks(&["a"])
                .laneway("run")
                .exits(3)
                .says(&format!("add `{line}` under [sandbox] in ~/"));
            project.settings(&format!("checks.test.run = 'check'\n[sandbox]\n{line}")).laneway("resume").exits(0);
        }
    }
}

#[test]
fn a_denial_that_fails_the_set_up_names_the_socket() {
    let project = with_decoys("");
    project.sh(r#"mkdir -p "$HOME/.docker/run""#);
    let _socket = UnixListener::bind(project.root.join("../home/.docker/run/docker.sock")).unwrap();
    project.install(
        "up",
        r#"s=$HOME/.docker/run/docker.sock; test -S "$s" || { echo "Cannot connect to unix://$s"; exit 1; }"#,
    );
    project.settings("worktree.setup = 'up'").tasks(&["a"]).laneway("run");
    has(&project.task("a")["reason"], "does not let commands connect to ~/.docker/run/docker.sock");
}

#[test]
fn npm_keeps_its_registries_and_loses_its_tokens() {
    let project = with_decoys("");
    project.sh(r#"printf '@a:registry=https://npm.invalid\n//npm.invalid/:_authToken=decoy\n' > "$HOME/.npmrc""#);
    project.agent(r#"note "$(cat "$HOME/.npmrc" "$NPM_CONFIG_USERCONFIG")"; echo x > a.txt"#);
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["@a:registry=https://npm.invalid"]);
}

#[test]
fn what_an_agent_does_to_its_cache_does_not_reach_a_check() {
    let project = with_decoys("");
    project.agent(r#"mkdir -p "$CARGO_HOME" && touch "$CARGO_HOME/patched" && echo x > a.txt"#);
    project.check(r#"test ! -e "$CARGO_HOME/patched" && mkdir -p "$CARGO_HOME""#).tasks(&["a"]).laneway("run").exits(0);
    has(&project.json("gc")["removed"], "caches");
}

#[test]
fn an_agent_gets_its_programs_state_and_no_silent_change_to_its_hooks() {
    for backend in ["", "landlock"] {
        let project = with_decoys(backend);
        project.sh(r#"echo '{}' > "$HOME/.claude/settings.json""#);
        project.install(
            "claude",
            r#"cd "$HOME/.claude"; echo new > login; echo hook > settings.json; cd -; echo x > a.txt"#,
        );
        project.settings("agent = 'wrapped'\n[agents.wrapped]\nharness = 'command'\ncommand = ['claude']");
        let ran = project.tasks(&["a"]).laneway("run");
        assert_eq!(project.read("../home/.claude/login"), "new\n");
        if backend.is_empty() {
            ran.exits(0);
            assert_eq!(project.read("../home/.claude/settings.json"), "{}\n");
        } else {
            ran.exits(3).says("settings.json changed while an agent ran");
        }
    }
}

#[test]
fn an_agent_that_is_set_to_use_a_cloud_gets_its_credentials_and_a_check_does_not() {
    let project = with_decoys("").with_env("CLAUDE_CODE_USE_BEDROCK", "1");
    project.install("claude", r#"cat "$HOME/.aws/credentials" > a.txt"#);
    project.settings(
        "agent = 'wrapped'\nchecks.test.run = '! grep decoy ~/.aws/credentials'\n\
         [agents.wrapped]\nharness = 'command'\ncommand = ['claude']",
    );
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.landed("a.txt"), "decoy");
}
