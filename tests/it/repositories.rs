//! Repositories as people really have them.

use crate::support::*;

/// Two tasks that need a real merge, and one on top of both.
fn lands_and_integrates(project: &Project, folder: &str) {
    project
        .laneway(&format!("-C '{folder}' run --check 'test -f README.md' --agent script"))
        .exits(0)
        .says("3 of 3 tasks landed");
    project.laneway(&format!("-C '{folder}' integrate")).exits(0);
    assert_eq!(
        project.sh(&format!("cd '{folder}'; git show HEAD:a.txt HEAD:b.txt HEAD:c.txt; git status --porcelain -uno")),
        "a\nb\nc"
    );
}

fn planned(project: Project) -> Project {
    project.write("deep/er/file", "x").write("other/file", "y").tasks(&["a", "b", "c needs = ['a', 'b']"]);
    project
}

#[test]
fn any_branch_name_will_do_even_with_a_tag_of_that_name() {
    let project = planned(Project::new());
    project.sh("git branch -m 'trünk/x'; git tag 'trünk/x' HEAD~");
    assert_eq!(project.json("run --dry-run --base trünk/x")["base"], project.sh("git rev-parse HEAD"));
    lands_and_integrates(&project, ".");
}

#[test]
fn a_detached_head_a_subfolder_and_a_linked_worktree_will_do() {
    for (prepare, folder) in [
        ("git switch -qd", "."),
        ("true", "deep/er"),
        ("git worktree add -q ../linked; cp laneway.toml ../linked", "../linked"),
    ] {
        let project = planned(Project::new());
        project.sh(prepare);
        lands_and_integrates(&project, folder);
    }
}

#[test]
fn sha256_will_do() {
    lands_and_integrates(&planned(Project::initialised_with(&["--object-format=sha256"])), ".");
}

#[test]
fn sparse_shallow_and_partial_clones_keep_the_paths_that_they_lack() {
    for options in ["--depth 1", "--sparse", "--sparse --filter=blob:none", "--sparse --filter=tree:0 --depth 1"] {
        let project = planned(Project::new());
        project.agent("echo $T > $T.txt; mkdir -p other; echo $T > other/$T");
        project.sh(&format!(r#"git config uploadpack.allowFilter true; git clone -q {options} "file://$PWD" ../clone; cp laneway.toml ../clone"#));
        lands_and_integrates(&project, "../clone");
        let files = project.sh("git -C ../clone ls-tree -r --name-only HEAD deep other | xargs");
        assert_eq!(files, "deep/er/file other/a other/b other/c other/file", "{options}");
    }
}

#[test]
fn the_base_is_the_local_branch_and_no_config_is_written() {
    let project = planned(Project::new());
    project.sh("git clone -q . ../clone; cp laneway.toml ../clone; cd ../clone; git commit -q --allow-empty -m local; touch .git/config.lock");
    let base = |options: &str| {
        project.laneway(&format!("-C ../clone run --json --again {options}")).exits(0).lines()[0]["data"]["base"]
            .clone()
    };
    project.agent("git rev-parse HEAD > $T.txt; note $(git rev-parse HEAD)");
    assert_eq!(base(""), project.sh("git -C ../clone rev-parse HEAD"));
    assert_eq!(project.notes()[0], project.sh("git -C ../clone rev-parse HEAD"));
    assert_eq!(base("--base origin/main"), project.sh("git rev-parse HEAD"));
}

#[test]
fn existing_branches_are_never_reused() {
    let project = Project::new();
    project
        .tasks(&["a title = 'Same'", "b title = 'Same'"])
        .sh("git branch a HEAD~; git branch laneway/a HEAD~; git branch b/c HEAD~");
    project.laneway("run").exits(0);
    let first = project.branch();
    project.laneway("run --again").exits(0);
    assert_ne!(project.branch(), first);
    assert_eq!(project.sh("git rev-parse HEAD~ a laneway/a b/c | uniq | wc -l").trim(), "1");
}

#[test]
fn with_no_git_identity_commits_are_laneways() {
    let project = planned(Project::new());
    project.sh(r#"printf '[user]\nuseConfigOnly = true\n' > ~/.gitconfig"#);
    lands_and_integrates(&project, ".");
    assert_eq!(project.sh("git log -1 --format='%an %ce'"), "Laneway laneway@localhost");
}

#[test]
fn landed_commits_are_signed_and_snapshots_are_not() {
    let project = Project::new();
    project.install("signer", r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\nx\n-----END PGP SIGNATURE-----\n'");
    project.tasks(&["a"]).sh("git config commit.gpgSign true; git config gpg.program signer");
    project.laneway("run").exits(0);
    has(project.sh(&format!("git cat-file commit {}", project.branch())), "gpgsig");
    lacks(project.sh(&format!("git cat-file commit {}", project.work_ref("a", 1))), "gpgsig");
}

#[test]
fn a_signer_that_hangs_or_fails_is_found_before_agents_start() {
    for signer in ["sleep 600", "exit 1"] {
        let project = Project::new();
        project
            .install("signer", signer)
            .agent("note ran")
            .tasks(&["a"])
            .sh("git config commit.gpgSign true; git config gpg.program signer");
        project.laneway("run").exits(2).complains("commits cannot be signed");
        assert!(project.notes().is_empty());
        assert_eq!(project.sh("git branch --list 'laneway/*'"), "");
    }
}

#[test]
fn a_sparse_index_and_a_split_index_will_do() {
    for prepare in [
        "git sparse-checkout set --cone --sparse-index deep",
        "git config core.splitIndex true; git update-index --split-index",
    ] {
        let project = planned(Project::new());
        project.agent("echo $T > $T.txt; git add $T.txt").sh(prepare);
        lands_and_integrates(&project, ".");
        assert_eq!(project.sh("git show HEAD:other/file"), "y");
        has(project.laneway("diff a").exits(0).stdout, "+a");
    }
}

#[test]
fn a_partial_clone_fetches_the_old_version_of_a_file_when_a_diff_needs_it() {
    let project = planned(Project::new());
    project.agent("mkdir -p other; echo $T > other/file");
    project.sh(r#"git config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none "file://$PWD" ../clone; cp laneway.toml ../clone"#);
    project.laneway("-C ../clone run --only a").exits(0);
    project.laneway("-C ../clone diff a").exits(0).says("-y");
}
