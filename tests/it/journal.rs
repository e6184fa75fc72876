//! What a released Laneway stored must open in every later one. A fixture here is never edited: a new format adds one.

use crate::support::*;

fn with_journal(fixture: &str) -> (Project, rusqlite::Connection) {
    let project = Project::new();
    std::fs::create_dir(project.root.join(".git/laneway")).unwrap();
    let database = rusqlite::Connection::open(project.root.join(".git/laneway/journal.db")).unwrap();
    database.execute_batch(&project.read(in_source_tree(&format!("tests/fixtures/{fixture}")))).unwrap();
    (project, database)
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let (project, database) = with_journal("journal-1.sql");
    assert_eq!(
        project.outcomes(),
        "a landed 1, clash landed 1, buggy landed 2, stray landed 2, bad skipped 2, added landed 1"
    );
    let stored: i64 = database.query_row("SELECT count(*) FROM events", [], |row| row.get(0)).unwrap();
    assert_eq!(project.events("").len() as i64, stored);
    assert_eq!(project.status()["integrated"], true);
}

#[test]
fn a_newer_journal_is_refused_and_left_alone() {
    let (project, database) = with_journal("journal-1.sql");
    database.pragma_update(None, "user_version", 99).unwrap();
    for command in ["status", "run", "resume"] {
        project.tasks(&["a"]).laneway(command).exits(2).complains("has format 99").complains("upgrade");
    }
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(99));
}
