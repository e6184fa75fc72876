//! A damaged journal is named, with the way out.

use crate::support::*;

const JOURNAL: &str = ".git/laneway/journal.db";

#[test]
fn a_malformed_journal_is_named_and_the_way_out_works() {
    let overwrite_the_header = format!("head -c 100 /dev/zero | tr '\\0' x | dd of={JOURNAL} conv=notrunc");
    let overwrite_the_tables =
        format!("head -c 40000 /dev/zero | tr '\\0' x | dd of={JOURNAL} conv=notrunc bs=4096 seek=1");
    for damage in [overwrite_the_header, overwrite_the_tables] {
        let project = Project::new();
        project.tasks(&["a"]).laneway("run").exits(0);
        project.sh(&damage);
        project.laneway("status").exits(2).complains("journal.db is damaged").complains("move it aside");
        project.laneway("doctor").exits(2).says("journal.db is damaged");

        project.sh(&format!("mv {JOURNAL} {JOURNAL}.damaged; rm -f {JOURNAL}-wal {JOURNAL}-shm"));
        project.laneway("run").exits(0);
    }
}

#[test]
fn the_doctor_names_an_unreadable_run_which_can_then_be_forgotten() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    let run = text(&project.status()["run"]).to_owned();
    let journal = rusqlite::Connection::open(project.root.join(JOURNAL)).unwrap();
    journal.execute("UPDATE events SET data = 0 WHERE seq = 4", []).unwrap();

    project.laneway("doctor").exits(0).says(&format!("laneway forget {run}"));
    project.laneway(&format!("forget {run}")).exits(2).complains("the unreadable run");
    project.laneway(&format!("forget --force {run}")).exits(0);
    lacks(project.laneway("doctor").exits(0).stdout, "cannot be read");
}

#[test]
fn the_doctor_names_a_damaged_side_file() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    project.sh("truncate -s 0 ~/laneway-worktrees/*/agent-1.json");
    project.laneway("doctor").exits(0).says("agent-1.json is damaged");
}
