use crate::support::*;

#[test]
fn setup_runs_again_only_when_its_inputs_change() {
    let project = Project::new();
    project
        .install("setup", "note setup; cp deps.lock installed")
        .write(".gitignore", "installed\n")
        .write("deps.lock", "1\n");
    project
        .agent("cp installed $T.txt; if [ $T = b ]; then echo 2 > deps.lock; fi")
        .settings("[worktree]\nsetup = 'setup'");
    project.tasks(&["a", "b needs = ['a']", "c needs = ['b']"]).laneway("run").exits(0);
    assert_eq!((project.notes().len(), project.landed("b.txt"), project.landed("c.txt")), (2, "1".into(), "2".into()));
}

#[test]
fn what_setup_writes_is_there_for_every_tenant_and_never_lands() {
    let project = Project::new();
    project.agent("cp generated $T.txt").settings("[worktree]\nsetup = 'echo g > generated; echo dirt >> README.md'");
    project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    assert_eq!(
        (project.landed_files(), project.landed("README.md")),
        ("README.md a.txt b.txt tasks.toml".into(), "A project".into())
    );
}

#[test]
fn a_failed_setup_is_reported_as_that_and_never_remembered() {
    let project = Project::new();
    project
        .install("setup", "note setup; if once first; then echo no registry; exit 1; fi")
        .agent("note agent; echo x > x");
    project
        .settings("[worktree]\nsetup = 'setup'")
        .tasks(&["a"])
        .laneway("run")
        .exits(1)
        .says("set-up failed: `setup` exited with status 1 no registry");
    assert_eq!(project.outcomes(), "a failed 0");
    project.laneway("resume --retry-failed").exits(0);
    assert_eq!(project.notes(), ["setup", "setup", "agent"]);
}

#[test]
fn copies_reach_agents_and_checks_and_are_never_committed() {
    let project = Project::new();
    project.write(".gitignore", ".env\nlocal/\n").write(".worktreeinclude", "local/\n").tasks(&["a"]);
    project.write(".env", "KEY=1").write("local/db.ini", "x").write("unignored.key", "k");
    project.agent("test -f local/db.ini && echo x > x && git add -f .env unignored.key && git commit -qm all");
    project
        .settings("[checks.test]\nrun = 'cat .env local/db.ini unignored.key'\n[worktree]\ncopy = ['.env', '*.key']")
        .laneway("run")
        .exits(0);
    assert_eq!(project.landed_files(), ".gitignore .worktreeinclude README.md tasks.toml x");
}

#[test]
fn agents_and_checks_at_work_together_have_ports_of_their_own() {
    let project = Project::new();
    let serve = r#"perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ENV{LANEWAY_PORT}", Listen => 1) or die; <STDIN>'"#;
    project
        .agent(&format!("note $LANEWAY_PORT; hold go | {serve} && echo x > $T"))
        .check("if once base; then note $LANEWAY_PORT; hold go; fi");
    let run = project.tasks(&["a", "b"]).start("run");
    (0..3).for_each(|_| project.stage.hear("go"));
    project.stage.release("go");
    run.exits(0);
    assert_eq!(project.notes().into_iter().collect::<std::collections::BTreeSet<_>>().len(), 3);
}

#[test]
fn the_pool_stays_bounded_warm_and_apart_from_checks() {
    let project = Project::new();
    let ids: Vec<String> = (0..12).map(|number| format!("t{number}")).collect();
    project
        .write(".gitignore", "build\n")
        .agent(r#"note "$PWD"; echo >> build; wc -l < build > $T"#)
        .check("test ! -e build");
    project.tasks(&ids.iter().map(String::as_str).collect::<Vec<_>>()).laneway("run --jobs 2").exits(0);
    let worktrees: std::collections::BTreeSet<_> = project.notes().into_iter().collect();
    assert!(worktrees.len() <= 2 && worktrees.iter().all(|path| !path.starts_with(project.root.to_str().unwrap())));
    project.laneway("run --again --only t0").exits(0);
    assert_ne!(project.landed("t0").trim(), "1");
}

#[test]
fn nothing_starts_below_the_free_disk_floor() {
    let project = Project::new();
    project.agent("note ran; echo x > x").settings("[worktree]\nmin_free_mb = 999999999999").tasks(&["a"]);
    project.laneway("run").exits(3).says("MB of disk are free");
    assert!(project.notes().is_empty());
    project.settings("").laneway("resume --reload").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
}

#[test]
fn a_worktree_that_was_ruined_between_runs_is_replaced() {
    for ruin in
        [r#"rm -r "$w""#, "rm -r .git/worktrees", r#"echo x > .git/worktrees/agent-1/index"#, r#"echo x > "$w/.git""#]
    {
        let project = Project::new();
        project.agent(r#"pwd > "$OUT/worktree"; echo x > x"#).tasks(&["a"]).laneway("run").exits(0);
        project.sh(&format!(r#"w=$(cat "$OUT/worktree"); {ruin}"#));
        project.laneway("run --again").exits(0);
    }
}

#[test]
fn a_failing_or_missing_filter_stops_the_task_before_its_agent_starts() {
    for smudge in ["false", "git-lfs-absent smudge"] {
        let project = Project::new();
        project.write(".gitattributes", "*.bin filter=big\n").write("a.bin", "x").agent("note ran").tasks(&["a"]);
        project.sh(&format!("git config filter.big.smudge '{smudge}'; git config filter.big.clean cat; git config filter.big.required true"));
        project.laneway("run").exits(1).says("set-up failed").says(smudge);
        assert!(project.notes().is_empty());
        assert_eq!(project.sh("git worktree list | wc -l").trim(), "1");
    }
}

#[test]
fn filters_apply_on_the_way_in_and_out() {
    let project = Project::new();
    project.sh("git config filter.rot.smudge 'tr a-z n-za-m'; git config filter.rot.clean 'tr a-z n-za-m'");
    project
        .write(".gitattributes", "*.sec filter=rot\n")
        .write("a.sec", "abc\n")
        .agent("grep -q abc a.sec && echo abc > b.sec");
    project.check("grep abc a.sec").tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.landed("b.sec"), "nop");
}

fn with_submodule() -> Project {
    let project = Project::new();
    project.sh(r#"git init -q "$OUT/lib"; cd "$OUT/lib"; echo lib > file; git add file; git commit -qm lib"#);
    project.sh(r#"git -c protocol.file.allow=always submodule -q add "$OUT/lib" lib"#);
    project
}

#[test]
fn submodules_are_there_without_a_change_to_the_config_and_gc_removes_them() {
    let project = with_submodule();
    project.agent("cp lib/file $T.txt").check("grep lib lib/file").tasks(&["a", "b needs = ['a']"]);
    let config = project.read(".git/config");
    project.laneway("run").exits(0);
    assert_eq!((project.landed("b.txt"), project.read(".git/config")), ("lib".into(), config));
    lacks(project.laneway("gc").exits(0).stdout, "Kept");
    assert_eq!(project.sh("git worktree list | wc -l; git -C lib status --porcelain").trim(), "1");
}

#[test]
fn a_worktree_with_work_inside_a_submodule_is_kept() {
    for work in ["echo mine > lib/file", "cd lib; echo mine > file; git commit -qam mine"] {
        let project = with_submodule();
        project
            .agent(&format!(r#"echo x > $T; if [ $T = a ]; then pwd > "$OUT/worktree"; {work}; fi"#))
            .tasks(&["a", "b"]);
        project.laneway("run --jobs 1").exits(1).says("work inside the submodule lib");
        project.laneway("gc").exits(0).says("Kept");
        assert_eq!(project.read(format!("{}/lib/file", project.saved("worktree").trim())), "mine\n");
        assert_eq!(project.outcomes(), "a failed 0, b landed 1");
    }
}

#[test]
fn worktrees_never_share_a_cargo_target_folder() {
    let project = Project::new().with_env("CARGO_TARGET_DIR", "/shared/target");
    project
        .write("Cargo.toml", "")
        .agent(r#"note "$CARGO_TARGET_DIR"; echo x > x"#)
        .check(r#"once check && note "$CARGO_TARGET_DIR"; true"#);
    project.tasks(&["a"]).laneway("run").exits(0).says("CARGO_TARGET_DIR is set");
    let folders = project.notes();
    assert!(folders[0] != folders[1] && !folders.contains(&"/shared/target".into()), "{folders:?}");
}

#[test]
fn a_hooks_folder_that_worktrees_lack_is_warned_of() {
    let project = Project::new();
    project.tasks(&["a"]).sh("git config core.hooksPath .husky/_");
    project.laneway("run").exits(0).says("core.hooksPath is .husky/_");
}

#[test]
fn a_side_branch_in_a_submodule_or_a_new_submodule_keeps_the_worktree_even_after_a_crash() {
    for work in [
        "(cd lib; git switch -qc side; git commit -q --allow-empty -m mine; git switch -qd HEAD~)",
        r#"git -c protocol.file.allow=always submodule -q add "$OUT/lib" new"#,
    ] {
        let project = with_submodule();
        let run = project.agent(&format!("echo x > x; {work}; hold a")).tasks(&["a"]).start("run");
        project.stage.hear("a");
        run.kill();
        project.laneway("resume").exits(1).says("work inside the submodule");
        project.laneway("gc").says("Kept");
    }
}

#[test]
fn what_setup_builds_in_a_submodule_is_not_held_against_the_agent() {
    let project = with_submodule();
    project
        .agent("cp lib/built $T")
        .settings("[worktree]\nsetup = 'touch lib/built'")
        .tasks(&["a", "b needs = ['a']"])
        .laneway("run")
        .exits(0);
}

#[test]
fn setup_follows_carried_work_and_is_redone_when_its_output_is_gone() {
    let project = Project::new();
    project
        .write(".gitignore", "deps/\n")
        .write("deps.lock", "1\n")
        .settings("[worktree]\nsetup = 'mkdir -p deps; cp deps.lock deps/installed'");
    project.agent("case $T$LANEWAY_ATTEMPT in a1) echo 2 > deps.lock; exit 1;; esac; cp deps/installed $T.txt; case $T in b) git clean -qfdX;; c) : > .gitignore;; esac");
    project.tasks(&["a", "b needs = ['a']", "c needs = ['b']"]).laneway("run").exits(0);
    assert_eq!([project.landed("a.txt"), project.landed("c.txt")], ["2", "2"]);
    lacks(project.landed_files(), "deps/installed");
}

#[test]
fn a_copy_that_is_no_longer_wanted_leaves_the_pool() {
    let project = Project::new();
    project.write(".gitignore", ".env\n").agent("ls -a > listing").tasks(&["a"]).write(".env", "x");
    project.settings("[worktree]\ncopy = ['.env']").laneway("run").exits(0);
    project.settings("").laneway("run --again").exits(0);
    lacks(project.landed("listing"), ".env");
}
