//! Nothing that an attempt wrote is lost, whatever it did to git.

use crate::support::*;

#[test]
fn work_lands_whatever_state_the_agent_leaves_git_in_and_the_next_tenant_starts_clean() {
    for mess in [
        "git add -A; git commit -qm mine",
        "git switch -qc mine; git add -A; git commit -qm mine",
        r#"touch "$(git rev-parse --git-path index.lock)""#,
        "git add -A; git commit -qm mine; GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi HEAD~",
        "git add -A; git commit -qm one; git switch -qd HEAD~; echo no > new; git add new; git commit -qm two; git merge @{-1}; echo new > new",
        "git update-index --assume-unchanged README.md",
        "git update-index --skip-worktree README.md",
        r#"echo ruined > "$(git rev-parse --git-path index).x"; mv "$(git rev-parse --git-path index).x" "$(git rev-parse --git-path index)""#,
        "rm .git",
        "rm .git; git init -q",
    ] {
        let project = Project::new();
        project.agent(&format!(
            r#"if [ $T = a ]; then echo edited > README.md; echo new > new; {mess}; exit 0; fi
            LC_ALL=C git status > "$OUT/status"; git ls-files -v >> "$OUT/status"; echo b > b"#
        ));
        project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
        assert_eq!(
            [project.landed("README.md"), project.landed("new"), project.trailers()],
            ["edited", "new", "a b"],
            "{mess}"
        );
        let status = project.saved("status");
        assert!(
            status.contains("working tree clean") && status.contains("H README.md") && !status.contains("rebas"),
            "{mess}: {status}"
        );
    }
}

#[test]
fn an_edit_a_new_file_and_an_abandoned_commit_all_survive_gc() {
    let project = Project::new();
    project.agent(r#"echo c > c; git add c; git commit -qm c; git rev-parse HEAD > "$OUT/commit"; git switch -qd HEAD~; echo e > README.md; echo n > n; exit 1"#);
    project.settings("attempts = 1").tasks(&["a"]).laneway("run").exits(1);
    project.laneway("gc").exits(0).says("Removed 2 folders");
    project.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    let (work, commit) = (project.work_ref("a", 1), project.saved("commit"));
    assert_eq!(
        project
            .sh(&format!("git show {work}:README.md {work}:n {}:c; git worktree list | wc -l | xargs", commit.trim())),
        "e\nn\nc\n1"
    );
}

#[test]
fn a_later_attempt_that_adds_nothing_still_lands_the_earlier_work() {
    let project = Project::new();
    project.sh("git config status.showUntrackedFiles no");
    project.agent(
        r#"if once first; then echo c > c; git add c; git commit -qm c; echo u > u; exit 1; fi; cat > "$OUT/prompt""#,
    );
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!((project.landed_files(), project.outcomes()), ("README.md c tasks.toml u".into(), "a landed 2".into()));
    has(project.saved("prompt"), "An earlier attempt's work is in the worktree");
}

#[test]
fn every_kind_of_file_change_is_saved_and_ignored_files_are_not() {
    let project = Project::new();
    project
        .write(".gitignore", "*.tmp\n")
        .write("file", "f")
        .write("folder/inner", "i")
        .write("gone", "g")
        .write("tool", "t");
    project.agent(
        r"rm -r file folder gone; mkdir file; echo > file/inner; echo > folder; chmod +x tool; ln -s tool link
        echo > skipped.tmp; echo > forced.tmp; git add -f forced.tmp; echo > 'new
line'",
    );
    project.tasks(&["a"]).laneway("run").exits(0);
    let listing = project
        .sh(&format!("git ls-tree -r --format='%(objectmode) %(path)' {}", project.branch()))
        .replace("100644 ", "");
    assert_eq!(
        listing,
        ".gitignore\nREADME.md\nfile/inner\nfolder\nforced.tmp\n120000 link\n\"new\\nline\"\ntasks.toml\n100755 tool"
    );
}

#[test]
fn snapshots_need_no_signer_and_run_no_hook() {
    let project = Project::new();
    project.tasks(&["a"]).agent("echo x > x; hold a; exit 1").settings("attempts = 1");
    project.sh(r#"for hook in pre-commit post-checkout reference-transaction; do printf '#!/bin/sh\nexit 1\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done"#);
    let run = project.start("run");
    project.stage.hear("a");
    project.sh("git config commit.gpgSign true; git config gpg.program absent");
    project.stage.release("a");
    run.exits(1);
    assert_eq!(project.sh(&format!("git show {}:x", project.work_ref("a", 1))), "x");
}

#[test]
fn work_that_cannot_be_saved_stays_where_it_is_and_is_picked_up_later() {
    let project = Project::new();
    project.install("picky", r#"test ! -e "$OUT/broken" && cat"#).write(".gitattributes", "*.dat filter=picky\n");
    project.sh("git config filter.picky.clean picky; git config filter.picky.smudge cat; git config filter.picky.required true");
    project
        .agent(r#"if once first; then pwd > "$OUT/worktree"; echo precious > a.dat; touch "$OUT/broken"; fi"#)
        .tasks(&["a"]);

    let paused = project.laneway("run").exits(3);
    let worktree = project.saved("worktree");
    paused.says(&format!("could not be saved, so it stays in {}", worktree.trim()));
    project.laneway("gc").exits(0).says("Kept");
    assert_eq!(project.read(format!("{}/a.dat", worktree.trim())), "precious\n");

    project.sh(r#"rm "$OUT/broken""#);
    project.laneway("resume").exits(0);
    assert_eq!((project.landed("a.dat"), project.outcomes()), ("precious".into(), "a landed 1".into()));
}

#[test]
fn a_nested_repository_is_saved_as_files_and_its_history_is_kept() {
    let project = Project::new();
    project
        .agent("git init -q lib; cd lib; echo x > x; git add x; git commit -qm x; git init -q deep; echo y > deep/y")
        .tasks(&["a"]);
    project.laneway("run").exits(0).says("lib/ was a nested repository");
    assert_eq!(project.landed_files(), "README.md lib/deep/y lib/x tasks.toml");
}

#[test]
fn a_stash_is_never_made_and_an_agents_stash_is_reported() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/prompt"; echo x >> README.md; git stash -q; echo y > y"#).tasks(&["a"]);
    project.laneway("run").exits(0).says("edits that were left in a stash do not land");
    has(project.saved("prompt"), "commit, branch and stash freely");
    assert_eq!(project.sh("git stash list | wc -l").trim(), "0");
}

#[test]
fn checkout_opens_saved_work_in_a_worktree_that_gc_leaves_alone() {
    let project = Project::new();
    project.agent("echo half > half; exit 1").tasks(&["a"]).laneway("run").exits(1);
    let path = project.sh("laneway checkout a");
    project.laneway("gc").exits(0);
    assert_eq!(project.read(format!("{path}/half")), "half\n");
    assert_eq!(project.json("checkout a")["path"], path);
}

#[test]
fn what_an_agent_does_to_sparseness_neither_deletes_files_nor_hides_edits() {
    for (before, agent) in [
        ("true", "git sparse-checkout set src; echo edited > src/a"),
        ("git sparse-checkout set src", "git sparse-checkout disable; echo edited > docs/d"),
        ("git config core.ignoreStat true", "echo edited > docs/d"),
    ] {
        let project = Project::new();
        project.write("src/a", "a").write("docs/d", "d").tasks(&["a", "b needs = ['a']"]).sh(before);
        project.agent(&format!("if [ $T = a ]; then {agent}; else ls > listing; fi")).laneway("run").exits(0);
        has([project.landed("src/a"), project.landed("docs/d")].concat(), "edited");
        assert_eq!(project.landed("listing").contains("docs"), !before.contains("sparse"), "{agent}");
    }
}

#[test]
fn work_that_git_parked_or_whose_folder_is_gone_stays_reachable() {
    for mess in [
        "git commit -qam one; git switch -qd HEAD~; echo two > README.md; git commit -qam two; echo precious > other; git rebase --autostash @{-1}",
        "echo precious > other; git stash -q",
        r#"echo precious > other; git commit -qam mine; rm -rf "$PWD""#,
    ] {
        let project = Project::new();
        project.write("other", "").agent(&format!("echo one > README.md; {mess}; exit 1")).settings("attempts = 1");
        project.tasks(&["a"]).laneway("run").exits(1);
        project.sh("laneway gc; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now");
        has(project.sh(&format!("git log -p -m {}", project.work_ref("a", 1))), "+precious");
    }
}

#[test]
fn a_repository_made_in_a_tracked_folder_does_not_reach_the_next_tenant() {
    let project = Project::new();
    project
        .write("src/a", "")
        .agent("test -e src/.git && exit 1; cd src; git init -q; echo x > $T")
        .tasks(&["a", "b needs = ['a']"]);
    project.laneway("run").exits(0).says("src/ was a nested repository");
}

#[test]
fn work_is_saved_whole_although_git_prunes_its_objects_in_the_middle() {
    let project = Project::new();
    project.tasks(&["a"]);
    let git = which::which("git").unwrap().display().to_string();
    let wrapper = format!(
        r#"case "$*" in *write-tree*) once prune && env -i PATH=/usr/bin:/bin '{git}' -C '{}' prune --expire=now;; esac
        exec '{git}' "$@""#,
        project.root.display()
    );
    project.install("pruning-git", &wrapper);
    project.sh(r#"mv -f "$(command -v pruning-git)" "$(command -v git)""#);
    project.laneway("run").exits(0);
    assert!(project.out.join("prune.once").exists());
    assert_eq!((project.landed("a.txt"), project.outcomes()), ("a".into(), "a landed 1".into()));
    project.sh("git fsck --no-dangling --no-progress");
}

#[test]
fn work_lands_although_the_repository_moves_while_its_agent_runs() {
    let project = Project::new();
    project.agent("if once first; then echo first > first; hold a; fi; echo x > x");
    let mut run = project.tasks(&["a"]).start("run");
    project.stage.hear("a");
    let moved = project.root.with_file_name("moved");
    std::fs::rename(&project.root, &moved).unwrap();
    project.stage.release("a");
    assert!(!run.child.wait().unwrap().success());
    let in_moved = |command: &str| Ran::of(project.command(LANEWAY).current_dir(&moved).arg(command)).exits(0);
    in_moved("resume");
    in_moved("gc");
    std::fs::rename(&moved, &project.root).unwrap();
    assert_eq!(project.landed("first"), "first");
    assert_eq!(project.sh("git worktree list | wc -l").trim(), "1");
}

#[test]
fn gc_in_a_copy_of_the_repository_leaves_the_originals_worktrees_alone() {
    let project = Project::new();
    project.tasks(&["a"]).laneway("run").exits(0);
    project.sh("cp -R . ../copy; laneway -C ../copy gc");
    project.laneway("gc").exits(0).says("Removed 2 folders");
}

#[test]
fn a_rename_that_changes_only_letter_case_lands_where_git_ignores_case() {
    let project = Project::new();
    project.write("Src/a", "a").write("Tool", "t").tasks(&["a"]).sh("git config core.ignoreCase true");
    project.agent("mv Src src; mv Tool tool; echo edited > tool").laneway("run").exits(0);
    assert_eq!(project.landed_files(), "README.md src/a tasks.toml tool");
    assert_eq!(project.landed("tool"), "edited");
}

#[test]
fn an_edit_to_a_copied_file_that_git_does_not_ignore_is_saved_beside_the_work() {
    let project = Project::new();
    project.tasks(&["a"]).write("notes.txt", "one\n").settings("[worktree]\ncopy = ['notes.txt']");
    project.agent("echo two >> notes.txt; echo x > x").laneway("run").exits(0).says("edits to copied files");
    project.laneway("gc").exits(0);
    assert_eq!(project.sh(&format!("git show {}-copies:notes.txt", project.work_ref("a", 1))), "one\ntwo");
    assert_eq!((project.landed_files(), project.read("notes.txt")), ("README.md tasks.toml x".into(), "one\n".into()));
}
