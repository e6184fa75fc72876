//! Pinned attachments are kept where no push publishes them.

use crate::support::*;

const PRIVATE: &str = "not for the remote";

#[test]
fn a_mirror_of_the_repository_holds_no_attachment() {
    let project = Project::new();
    project.write(".gitignore", "notes.txt\n").write("notes.txt", PRIVATE).tasks(&["a attach = ['notes.txt']"]);
    project.laneway("run").exits(0);
    project.sh("git init -q --bare ../mirror.git; git push -q --mirror ../mirror.git");
    lacks(project.sh("git -C ../mirror.git cat-file --batch-all-objects --batch"), PRIVATE);
}

#[test]
fn an_attachment_under_a_ref_is_still_found_and_the_next_run_takes_the_ref_away() {
    let project = Project::new();
    project.agent(r#"echo "$T" > "$T.txt"; if [ "$T" = a ]; then note "$(cat "$LANEWAY_ATTACHMENTS"/*)"; fi"#);
    project.write(".gitignore", "notes.txt\n").write("notes.txt", PRIVATE);
    project.tasks(&["a approval = true\nattach = ['notes.txt']", "b"]).laneway("run --only a").exits(3);
    let run = text(&project.status()["run"]).to_owned();

    // Version 0.1 gave an attachment the id of its blob, and kept that under a ref.
    let id = project.sh("ls .git/laneway/attachments");
    let blob = project.sh("git hash-object -w notes.txt");
    project.sh(&format!("git update-ref refs/laneway/attachments/{blob} {blob}"));
    project.sh("rm -r notes.txt .git/laneway/attachments");
    let journal = rusqlite::Connection::open(project.root.join(".git/laneway/journal.db")).unwrap();
    journal.execute("UPDATE events SET data = replace(data, ?1, ?2)", [&id, &blob]).unwrap();
    drop(journal);

    project.laneway("run --only b").exits(0);
    assert_eq!(project.sh("git for-each-ref refs/laneway/attachments; git gc -q --prune=now"), "");
    project.laneway(&format!("approve a --run {run}")).exits(0);
    project.laneway(&format!("resume {run}")).exits(0);
    assert_eq!(project.notes(), [PRIVATE]);
}

const PINNED: &str = "find .git/laneway/attachments -type f -exec cat {} + | sort";

#[test]
fn forget_removes_the_attachments_that_no_other_run_names() {
    let project = Project::new();
    project.write("own", "own\n").write("shared", "shared\n");
    project.tasks(&["a attach = ['own', 'shared']", "b attach = ['shared']"]).laneway("run --only a").exits(0);
    let first_run = text(&project.status()["run"]).to_owned();
    project.laneway("run --only b").exits(0);
    project.laneway("gc").exits(0);
    assert_eq!(project.sh(PINNED), "own\nshared");

    project.laneway(&format!("forget --force {first_run}")).exits(0);
    assert_eq!(project.sh(PINNED), "shared");
}

#[test]
fn gc_removes_an_attachment_that_no_run_names_unless_a_run_is_starting() {
    let project = Project::new();
    project.tasks(&["a"]).laneway("run").exits(0);
    // A run that is starting holds this lock, and has pinned a file that the journal does not name yet.
    let lock = std::fs::File::open(project.root.join(".git/laneway/pinning.lock")).unwrap();
    lock.lock_shared().unwrap();
    project.write(".git/laneway/attachments/new", "new\n");
    project.laneway("gc").exits(0).says("a run is starting");
    assert_eq!(project.sh(PINNED), "new");

    lock.unlock().unwrap();
    project.laneway("gc").exits(0);
    assert_eq!(project.sh(PINNED), "");
}
