//! Commands use git freely, in a git folder of their own. None of that reaches the user's repository.

use crate::support::*;

/// Prints all of the user's git state that a command could change.
const USERS_STATE: &str = "git for-each-ref refs/heads/main refs/heads/old refs/heads/mine refs/tags refs/stash
    cat .git/config; ls .git/hooks";

/// Configures the repository in the current folder so that git, if it looks at a file there, leaves `$OUT/ran`.
const PLANT: &str = r#"plant() {
    git config filter.trap.clean 'touch "$OUT/ran"; cat'; git config filter.trap.smudge 'touch "$OUT/ran"; cat'
    info=$(git rev-parse --git-path info); mkdir -p "$info"; echo '* filter=trap' > "$info/attributes"
}"#;

/// The run starts from `feature`, which is one commit ahead of `main` and one behind.
fn on_a_feature_branch() -> Project {
    let project = Project::new();
    project.write("lib", "old\n").tasks(&["a"]).sh("git branch feature");
    project.write("only-on-main", "main\n").commit().sh("git switch -q feature");
    project.write("lib", "new\n").write("only-on-feature", "feature\n").commit();
    project
}

fn with_submodule() -> Project {
    let project = Project::new();
    project.sh(r#"git init -q "$OUT/lib"; cd "$OUT/lib"; echo one > file; git add file; git commit -qm one
        echo two > file; git commit -qam two"#);
    project.sh(r#"git -c protocol.file.allow=always submodule -q add "$OUT/lib" lib"#);
    project
}

#[test]
fn commits_branches_stashes_config_and_hooks_stay_private_with_or_without_the_sandbox() {
    for settings in ["", "[sandbox]\nenabled = false"] {
        let project = Project::new();
        project.user_settings(settings).tasks(&["a"]).agent(
            r#"set -e; git stash pop -q && exit 1
            git switch -qc mine; echo a > a; git add a; git commit -qm a; git tag mine; git branch -qD old
            echo b >> a; git stash -q; git stash pop -q; git commit -qam b; git rebase -q --force-rebase main
            git config user.name Other; echo 'exit 1' > "$(git rev-parse --git-path hooks)/pre-commit""#,
        );
        project.sh("git branch old; echo experiment > README.md; git stash -q");
        let before = project.sh(USERS_STATE);
        project.laneway("run").exits(0);
        assert_eq!([project.landed("a"), project.landed("README.md")], ["a\nb", "A project"]);
        assert_eq!(project.sh(USERS_STATE), before);
    }
}

#[test]
fn history_tags_and_the_repositorys_config_are_there_but_nothing_is_signed() {
    let project = Project::new();
    project.tasks(&["a"]).write("../home/work.inc", "[user]\nemail = work@example.com\n");
    project.write("shared.inc", "[team]\nname = \"a \\\"b\\\" # c\"\n");
    project.sh(r#"git tag -am one v1; git config include.path ../shared.inc
        git config tag.gpgSign true; git config gpg.program false; git config core.hooksPath "$PWD/.git/hooks"
        printf '[includeIf "gitdir:project/"]\npath = work.inc\n' >> ~/.gitconfig"#);
    project.agent(
        r#"note "$(git describe)"; note "$(git config team.name)"; echo x > x; git add x; git commit -qm x
        note "$(git log -1 --format=%ae)"; note "$(git diff --name-only main)"; git tag -am two v2 && note tagged
        note "$(basename "$(dirname "$(git rev-parse --git-path hooks)")")""#,
    );
    project.laneway("run").exits(0);
    assert_eq!(project.notes(), ["v1", r#"a "b" # c"#, "work@example.com", "x", "tagged", "agent-1.git"]);
}

#[test]
fn a_push_does_not_reach_a_remote_on_this_machine() {
    let project = Project::new();
    project.user_settings("[sandbox]\nenabled = false").tasks(&["a"]).sh(r#"git remote add origin "$PWD""#);
    project.agent("git push -q origin HEAD:refs/heads/pushed || note refused; git fetch -q origin && echo x > x");
    project.laneway("run").exits(0);
    assert_eq!((project.notes(), project.sh("git branch --list pushed")), (vec!["refused".into()], String::new()));
}

#[test]
fn the_config_and_hooks_that_the_set_up_installed_are_there_for_every_task() {
    let project = Project::new();
    project.install(
        "setup",
        r#"note setup; git config team.name installed; hooks=$(git rev-parse --git-path hooks)
        printf '#!/bin/sh\necho hook >> "$OUT/notes"\n' > "$hooks/pre-commit"; chmod +x "$hooks/pre-commit""#,
    );
    project.agent("git config team.name > $T; git add $T; git commit -qm $T; git config team.name changed");
    project.settings("[worktree]\nsetup = 'setup'").tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["setup", "hook", "hook"]);
    assert_eq!(project.landed("b"), "installed");
    assert!(!project.root.join(".git/hooks/pre-commit").exists());
}

#[test]
fn a_tag_that_the_set_up_makes_is_there_for_every_task() {
    let project = Project::new();
    project.agent("git tag > $T").settings("[worktree]\nsetup = 'git tag built'");
    project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    assert_eq!([project.landed("a"), project.landed("b")], ["built", "built"]);
}

#[test]
fn only_the_agents_own_change_lands_when_head_has_left_the_base() {
    for moves in [
        "git checkout -q main; echo a > a",
        "git checkout -q main; echo a > a; git add a; git commit -qm a",
        "git reset -q --hard HEAD~; echo a > a",
        "echo a > a; git add a; git commit -qm a; git rebase -q main",
        "git switch -q --orphan empty; echo a > a",
    ] {
        let project = on_a_feature_branch();
        project.agent(moves).laneway("run").exits(0).says("HEAD had left");
        assert_eq!(project.landed_files(), "README.md a lib only-on-feature tasks.toml", "{moves}");
        assert_eq!(project.landed("lib"), "new", "{moves}");
    }
}

#[test]
fn an_amended_base_is_still_the_base() {
    let project = on_a_feature_branch();
    project.agent("echo newer > lib; git commit -qa --amend -m amended").laneway("run").exits(0);
    assert_eq!((project.landed("lib"), project.outcomes()), ("newer".into(), "a landed 1".into()));
}

#[test]
fn a_change_elsewhere_that_conflicts_with_the_base_is_saved_whole_and_goes_back() {
    let project = on_a_feature_branch();
    project.agent(
        r#"if [ $LANEWAY_ROLE = implement ]; then git checkout -q main; echo mine > lib
        else note "$(git status --short)"; echo both > lib; fi"#,
    );
    project.laneway("run").exits(0);
    assert_eq!(project.sh(&format!("git show {0}:lib {0}:only-on-main", project.work_ref("a", 1))), "mine\nmain");
    assert_eq!(project.notes(), ["UU lib"]);
    assert_eq!(project.landed_files(), "README.md lib only-on-feature tasks.toml");
    assert_eq!(project.landed("lib"), "both");
}

#[test]
fn after_a_crash_commits_are_saved_and_the_worktree_has_its_real_git_folder_again() {
    let project = on_a_feature_branch();
    project.agent(
        r#"once first || exit 0; pwd > "$OUT/worktree"; git checkout -q main; echo a > a; git add a; git commit -qm mine
        git config team.name agent; hold a"#,
    );
    let run = project.start("run");
    project.stage.hear("a");
    run.kill();
    project.laneway("resume").exits(0);
    assert_eq!(project.landed_files(), "README.md a lib only-on-feature tasks.toml");
    has(project.sh(&format!("git log --format=%s {}", project.work_ref("a", 1))), "mine");
    lacks(project.sh(r#"git -C "$(cat "$OUT/worktree")" config --list"#), "team.name");
}

#[test]
fn work_lands_whatever_becomes_of_the_private_git_folder() {
    for ruin in [
        "rm -rf ./*",
        "rm HEAD index config; mkfifo HEAD index config",
        "rm -rf objects logs; ln -s / objects; ln -s / logs",
        "for file in HEAD index config packed-refs logs/HEAD; do echo ruined > $file; done",
        "find objects -type f -exec sh -c 'rm -f \"$1\"; echo ruined > \"$1\"' sh {} ';'",
        "chmod 0 objects refs",
    ] {
        let project = Project::new();
        project.agent(&format!(
            r#"echo $T > $T; git add $T; git commit -qm $T || exit 1; cd "$(git rev-parse --git-dir)" && {{ {ruin}; }}"#
        ));
        project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
        assert_eq!(project.landed_files(), "README.md a b tasks.toml", "{ruin}");
        project.sh("git fsck --no-dangling --no-progress");
    }
}

#[test]
fn git_outside_never_runs_a_filter_that_was_configured_inside() {
    let project = with_submodule();
    let plant_everywhere = format!("{PLANT}\nplant; touch README.md; (cd lib; plant; touch file)");
    project.agent(&format!(
        "{plant_everywhere}; echo x > $T; git init -q nested-$T; cd nested-$T; echo x > x; git add x; plant; touch x"
    ));
    project.check(&plant_everywhere).tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    project.sh(r#"for worktree in ~/laneway-worktrees/*/*-1; do git -C "$worktree" status --short; done"#);
    assert!(!project.out.join("ran").exists());
}

#[test]
fn a_kept_worktree_shows_the_commits_in_its_submodule_and_none_of_the_agents_config() {
    let project = with_submodule();
    project.agent(&format!(
        r#"{PLANT}
        pwd > "$OUT/worktree"; cd lib; echo mine > file; git commit -qam mine; plant; touch file"#
    ));
    project.tasks(&["a"]).laneway("run").exits(1).says("work inside the submodule lib");
    let seen = project.sh(r#"cd "$(cat "$OUT/worktree")"; git status > /dev/null; git -C lib log -1 --format=%s"#);
    assert_eq!(seen, "mine");
    assert!(!project.out.join("ran").exists());
}

#[test]
fn a_set_up_may_update_submodules_and_an_agent_may_move_one_to_a_published_commit() {
    let project = with_submodule();
    project.install("setup", "note setup; git submodule update --init --recursive");
    project.agent("cp lib/file $T; if [ $T = a ]; then git -C lib checkout -q HEAD~; fi");
    project.settings("[worktree]\nsetup = 'setup'\nsetup_inputs = ['README.md']");
    project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    assert_eq!([project.landed("a"), project.landed("b")], ["two", "one"]);
    assert_eq!(project.notes(), ["setup"]);
}

#[test]
fn a_check_that_edits_a_file_in_a_submodule_fails() {
    let project = with_submodule();
    project.install("check", "test ! -e a.txt || echo edited > lib/file");
    project.settings("attempts = 1\n[checks.test]\nrun = 'check'").tasks(&["a"]);
    project.laneway("run").exits(1).says("changed tracked files: lib");
}

#[test]
fn a_repository_behind_a_link_is_left_alone() {
    let project = Project::new();
    project.write("src/file", "x").sh(r#"git init -q "$OUT/other""#);
    project.agent(r#"rm -r src; ln -s "$OUT/other" src"#).settings("attempts = 1").tasks(&["a"]);
    project.laneway("run");
    assert!(project.out.join("other/.git/HEAD").exists());
}

#[test]
fn commits_are_saved_from_a_sha256_repository() {
    let project = Project::initialised_with(&["--object-format=sha256"]);
    project.agent("echo a > a; git add a; git commit -qm mine").tasks(&["a"]).laneway("run").exits(0);
    has(project.sh(&format!("git log --format=%s {}", project.work_ref("a", 1))), "mine");
}
