//! After a power loss, which drops whatever was not synced, one `resume` finishes the run.
#![cfg(target_os = "linux")]

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::support::*;

fn files_under(folder: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| Some((entry.path().to_owned(), fs::metadata(entry.path()).ok()?))).collect()
}

/// The repository's git folder and the pool, of which the fault library notes each sync.
struct Disk {
    folders: [PathBuf; 2],
    notes: PathBuf,
}

impl Disk {
    /// All that exists now counts as synced.
    fn of(project: &Project) -> Self {
        let folders = [project.root.join(".git"), project.root.with_file_name("home").join("laneway-worktrees")];
        let disk = Self { folders, notes: project.out.join("synced") };
        fs::create_dir(&disk.notes).unwrap();
        for (path, file) in disk.files() {
            fs::hard_link(path, disk.notes.join(format!("{}-{}", file.ino(), file.len()))).unwrap();
        }
        disk
    }

    fn files(&self) -> Vec<(PathBuf, fs::Metadata)> {
        self.folders.iter().flat_map(|folder| files_under(folder)).collect()
    }

    /// Cuts each file back to the length at which it was last synced. Names and times stay, as they do on ext4.
    fn lose_power(&self) {
        let files = self.files();
        let mut synced: HashMap<u64, u64> = HashMap::new();
        for (note, file) in files_under(&self.notes) {
            let length: u64 = note.to_str().unwrap().rsplit_once('-').unwrap().1.parse().unwrap();
            let longest = synced.entry(file.ino()).or_default();
            *longest = length.max(*longest);
        }
        for (path, file) in files {
            let name = path.file_name().unwrap().to_string_lossy();
            // SQLite syncs the journal, and a git that has outlived the runner may still be writing a temporary file.
            let is_spared = name.starts_with("journal.db") || name.starts_with("tmp_") || name.ends_with(".lock");
            let length = synced.get(&file.ino()).copied().unwrap_or(0);
            if !is_spared && length < file.len() {
                let _ = fs::set_permissions(&path, fs::Permissions::from_mode(file.mode() | 0o200));
                let Ok(opened) = fs::File::options().write(true).open(&path) else { continue };
                if opened.metadata().unwrap().ino() == file.ino() {
                    opened.set_len(length).unwrap();
                    opened.set_modified(file.modified().unwrap()).unwrap();
                }
            }
        }
    }
}

#[test]
fn a_power_loss_after_each_journal_write_loses_nothing() {
    for at in 1.. {
        let project = Project::new();
        // The agent's own git leaves an object unsynced, which Laneway's git then has no reason to write.
        project.agent("echo $T > $T.txt; echo staged $T > $T.staged; git add $T.staged");
        project.tasks(&["a", "b needs = ['a']"]);
        let disk = Disk::of(&project);
        let mut run = project.command(LANEWAY);
        run.arg("run").env("LD_PRELOAD", fault_library()).env("FAULT_SYNCED", &disk.notes);
        let was_killed = Ran::of(run.env("FAULT", "after").env("FAULT_AT", at.to_string())).code.is_none();
        disk.lose_power();

        let has_started = project.laneway("status").code == Some(0);
        project.laneway(if has_started { "resume" } else { "run" }).exits(0);
        assert_eq!(project.outcomes(), "a landed 1, b landed 1", "at write {at}");
        let landed = ["README.md", "a.txt", "a.staged", "b.txt", "b.staged"].map(|path| project.landed(path));
        assert_eq!(landed, ["A project", "a", "staged a", "b", "staged b"], "at write {at}");
        project.sh("git log -p --glob='refs/*' > /dev/null");
        if !was_killed {
            return assert!(at > 6, "the power failed only {at} times");
        }
    }
}

#[test]
fn files_that_a_power_loss_emptied_are_not_taken_for_the_agents_edits() {
    let project = Project::new();
    project.agent("echo staged > staged; git add staged; if once first; then hold a; fi").tasks(&["a"]);
    let disk = Disk::of(&project);
    let mut command = project.command(LANEWAY);
    let run = Live::start(
        command.args(["run", "--json"]).env("LD_PRELOAD", fault_library()).env("FAULT_SYNCED", &disk.notes),
    );
    project.stage.hear("a");
    run.kill();
    disk.lose_power();
    project.laneway("resume").exits(0);
    assert_eq!([project.landed("README.md"), project.landed("staged")], ["A project", "staged"]);
}

#[test]
fn gc_frees_worktrees_before_it_needs_to_write() {
    let project = Project::new();
    project.agent(r#"pwd > "$OUT/worktree"; echo x > x"#).tasks(&["a"]).laneway("run").exits(0);
    let worktree = project.saved("worktree");
    let mut gc = project.command(LANEWAY);
    gc.arg("gc").env("LD_PRELOAD", fault_library()).env("FAULT_FULL_WHILE", worktree.trim());
    Ran::of(&mut gc).exits(0).says("Removed 2 folders");
    assert!(!Path::new(worktree.trim()).exists());
}
