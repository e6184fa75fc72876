use crate::support::*;

#[test]
#[ignore = "run by tests/real.sh"]
fn a_reftable_repository_will_do() {
    let project = Project::new().with_tools(&["git"]);
    project.sh("rm -rf .git; git init -q -b main --ref-format=reftable");
    project.agent("echo x > $T; git add -A; git commit -qm mine").check("true").tasks(&[
        "a",
        "b",
        "c needs = ['a', 'b']",
    ]);
    project.laneway("run --integrate").exits(0);
    assert_eq!(
        project.sh("git status --porcelain -uno -b; git ls-files | xargs"),
        "## main\nREADME.md a b c tasks.toml"
    );
}

#[test]
#[ignore = "run by tests/real.sh"]
fn lfs_files_are_whole_in_worktrees_and_pointers_in_commits() {
    let project = Project::new().with_tools(&["git", "git-lfs"]);
    project.sh("git lfs install --local; git lfs track '*.bin'; echo large > a.bin");
    project
        .agent("set -e; echo draft > b.bin; git add b.bin; git commit -qm draft; cat a.bin a.bin > b.bin")
        .check("grep -x large a.bin")
        .tasks(&["a"])
        .laneway("run --integrate")
        .exits(0);
    has(project.landed("b.bin"), "oid sha256:");
    assert_eq!(project.read("b.bin"), "large\nlarge\n");
    assert_eq!(project.sh(&format!("git cat-file --filters {}^2:b.bin", project.work_ref("a", 1))), "draft");
}
