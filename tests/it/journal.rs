//! What a released Laneway stored must open in every later one. A fixture here is never edited: a new format adds one.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::*;

fn with_journal(fixture: &str) -> (Project, rusqlite::Connection) {
    let project = Project::new();
    fs::create_dir(project.root.join(".git/laneway")).unwrap();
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

/// A folder of `tests/fixtures/format-1`, restored as a project whose agent and check are ready to go on.
struct Fixture {
    folder: PathBuf,
    project: Project,
}

/// The repositories that a fixture may hold, as folders side by side.
const REPOSITORIES: [&str; 2] = ["project", "api"];

/// A release may change these members: they are worded for people, or tell where the program is running.
const FREE_TO_CHANGE: [&str; 5] = ["reason", "summary", "warnings", "pid", "root"];

impl Fixture {
    fn restore(name: &str) -> Self {
        let fixture = Self { folder: in_source_tree("tests/fixtures/format-1").join(name), project: Project::new() };
        fixture.restore_repositories();
        fixture.restore_files();
        let journal = fixture.journal();
        journal.pragma_update(None, "journal_mode", "WAL").unwrap();
        journal.execute_batch(&fixture.read("journal.sql")).unwrap();
        // The agent appends, so that what an earlier attempt wrote can be seen in what lands.
        fixture.project.agent(r#"note "$T"; cat > "$OUT/$T"; rm -f bug; echo "$T" >> "$T.txt""#);
        fixture.project.install("check", "test ! -e bug");
        fixture
    }

    fn restore_repositories(&self) {
        self.project.sh("rm -rf .git README.md");
        for name in REPOSITORIES {
            let stream = self.folder.join(format!("{name}.fast-export"));
            if !stream.exists() {
                continue;
            }
            fs::copy(stream, self.project.out.join("stream")).unwrap();
            self.project.sh(&format!(
                r#"git init -q -b main ../{name}; cd ../{name}
                git fast-import --quiet < "$OUT/stream"
                git for-each-ref --format='delete %(refname)' refs/loose | git update-ref --stdin
                git reset -q --hard"#
            ));
        }
    }

    /// Writes the settings, the files beside the journal and the worktrees, and makes each index from its listing.
    fn restore_files(&self) {
        let files: BTreeMap<String, String> = serde_json::from_str(&self.read("files.json")).unwrap();
        for (path, contents) in files {
            self.project.write(&format!("../{path}"), contents);
        }
        let script = r#"for listing in "$PWD"/../*/.git/worktrees/*/*index.txt; do
            test -e "$listing" || continue
            GIT_INDEX_FILE="${listing%.txt}" git --git-dir="${listing%/*}" update-index --index-info < "$listing"
            rm "$listing"
        done"#;
        self.project.sh(script);
    }

    fn journal(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.project.root.join(".git/laneway/journal.db")).unwrap()
    }

    /// Reads one of the fixture's files, with its placeholders filled in.
    fn read(&self, file: &str) -> String {
        let scratch = self.project.root.parent().unwrap().to_str().unwrap();
        let mut contents = fs::read_to_string(self.folder.join(file)).unwrap().replace("@SCRATCH@", scratch);
        for name in REPOSITORIES {
            contents = contents.replace(&format!("@POOL-{name}@"), &pool_name(&format!("{scratch}/{name}/.git")));
        }
        contents
    }

    /// Reads what the released program printed, oldest run first.
    fn printed(&self, file: &str) -> Vec<Value> {
        self.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Names a repository's pool of worktrees as the released program did. Users have work in folders of that name.
fn pool_name(git_folder: &str) -> String {
    let hash = Sha256::new().chain_update(git_folder.len().to_le_bytes()).chain_update(git_folder).finalize();
    hash[..10].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Asserts that `now` has all that `released` had, with the same values. Its objects may have more members.
fn assert_keeps(now: &Value, released: &Value, place: &str) {
    match (now, released) {
        (Value::Object(_), Value::Object(members)) => {
            for (name, member) in members {
                if !FREE_TO_CHANGE.contains(&name.as_str()) {
                    assert_keeps(&now[name.as_str()], member, &format!("{place}.{name}"));
                }
            }
        }
        (Value::Array(items), Value::Array(released_items)) => {
            assert_eq!(items.len(), released_items.len(), "the length of {place} has changed");
            for (index, (item, released_item)) in items.iter().zip(released_items).enumerate() {
                assert_keeps(item, released_item, &format!("{place}[{index}]"));
            }
        }
        // JSON does not tell 5.0 from 5.
        (Value::Number(_), Value::Number(_)) => assert_eq!(now.as_f64(), released.as_f64(), "{place} has changed"),
        _ => assert_eq!(now, released, "{place} has changed"),
    }
}

fn run_ids(runs: &[Value]) -> Vec<&str> {
    runs.iter().map(|run| text(&run["run"])).collect()
}

/// Asserts that every run of the fixture reads as it did with the released program.
fn assert_opens_whole(name: &str) {
    let fixture = Fixture::restore(name);
    let project = &fixture.project;
    let statuses = fixture.printed("status.jsonl");
    let events = fixture.printed("events.jsonl");

    let mut latest_first = run_ids(&statuses);
    latest_first.reverse();
    let listing = project.json("runs");
    assert_eq!(run_ids(listing["runs"].as_array().unwrap()), latest_first);
    assert_eq!(text(&project.status()["run"]), latest_first[0]);

    for status in &statuses {
        let run = text(&status["run"]);
        assert_keeps(&project.json(&format!("status {run}")), status, &format!("{run}: status"));
        assert_eq!(project.sh(&format!("git rev-parse {}", text(&status["branch"]))), text(&status["tip"]));

        let released: Vec<Value> = events.iter().filter(|event| text(&event["run"]) == run).cloned().collect();
        let now = project.laneway(&format!("events {run} --json")).exits(0).lines();
        assert_keeps(&Value::Array(now), &Value::Array(released), &format!("{run}: events"));

        project.laneway(&format!("report {run}")).exits(0);
        for task in status["tasks"].as_array().unwrap() {
            let id = text(&task["id"]);
            project.laneway(&format!("logs {id} {run}")).exits(0);
            project.laneway(&format!("diff {id} {run}")).exits(0);
        }
    }
}

#[test]
fn a_completed_run_opens_whole() {
    assert_opens_whole("completed");
}

#[test]
fn a_failed_run_opens_whole() {
    assert_opens_whole("failed");
}

#[test]
fn an_asking_run_opens_whole_and_a_drafting_run_is_not_listed() {
    assert_opens_whole("asking");
}

#[test]
fn a_run_that_has_spent_its_budget_opens_whole() {
    assert_opens_whole("budget");
}

#[test]
fn a_killed_run_opens_whole() {
    assert_opens_whole("killed");
}

#[test]
fn two_runs_open_whole() {
    assert_opens_whole("two-runs");
}

#[test]
fn runs_with_the_rarer_events_open_whole() {
    assert_opens_whole("events");
}

#[test]
fn a_completed_run_keeps_its_logs_and_its_learning_and_integrates() {
    let project = Fixture::restore("completed").project;
    project.laneway("logs redone").exits(0).says("Wrote redone.txt.");
    project.laneway("diff sloppy").exits(0).says("+tidy");
    project.laneway("memory").exits(0).says("Run make first");

    // The check fails as it always has, so the run integrates only if it still knows that failure.
    project
        .install("check", r"mkdir -p reports; printf '1..2\nnot ok 1 - old\nok 2 - new\n' > reports/unit.tap; exit 1");
    project.laneway("integrate").exits(0);
    assert_eq!(project.read("shared.txt"), "left\nright\n");
    assert_eq!(project.sh("git rev-parse HEAD"), text(&project.status()["tip"]));
    assert_eq!(project.status()["integrated"], true);
}

#[test]
fn a_failed_run_goes_on_from_its_saved_work_and_from_what_was_done_by_hand() {
    let project = Fixture::restore("failed").project;
    project.laneway("logs bad").exits(0).says("There is a bug.");
    project.laneway("accept stray --reason 'It is needed'").exits(0);
    project.laneway("resume --retry-failed").exits(0);

    assert_eq!(project.outcomes(), "good landed 1, bad landed 3, after landed 1, stray landed 2, manual landed 2");
    assert_eq!(project.notes(), ["bad", "after"]);
    assert_eq!(project.landed("bad.txt"), "bad\nbad");
    assert_eq!(project.landed("README.md"), "A project\nstray\nstray");
    assert_eq!(project.landed("manual.txt"), "manual\nby hand");
}

#[test]
fn an_asking_run_goes_on_after_an_answer_an_approval_and_a_decision() {
    let project = Fixture::restore("asking").project;
    for command in ["answer curious 8080", "approve gated", "approve --suggestion 1", "resume"] {
        project.laneway(command).exits(0);
    }
    assert_eq!(project.outcomes(), "good landed 1, curious landed 1, gated landed 1, large landed 1, smaller landed 1");
    assert_eq!(project.landed("curious.txt"), "before the question\ncurious");
    has(project.saved("curious"), "Which port?");
    has(project.saved("curious"), "8080");
}

#[test]
fn a_run_remembers_what_it_has_spent_and_goes_on_with_a_higher_budget() {
    let project = Fixture::restore("budget").project;
    let agent = r#"echo "$T" >> "$T.txt"
        echo '{"type":"message_end","message":{"role":"assistant","content":[{"type":"text","text":"Done."}],"stopReason":"stop","usage":{"input":90,"output":10}}}'
        echo '{"type":"agent_settled","aborted":false}'"#;
    project.install("pi", agent);
    project.laneway("resume").exits(3);
    project.laneway("resume --budget-tokens 9000").exits(0);

    assert_eq!(project.outcomes(), "costly landed 1, after landed 1");
    assert_eq!(project.landed("costly.txt"), "before the limit\ncostly");
    assert_eq!(project.status()["usage"]["inputTokens"], 4500 + 2 * 90);
}

#[test]
fn a_killed_run_resumes_with_the_work_that_was_only_in_a_worktree() {
    for commands in [&["resume"][..], &["gc", "resume"][..]] {
        let fixture = Fixture::restore("killed");
        lacks(fixture.read("project.fast-export"), "only in the worktree");
        let project = fixture.project;
        for command in commands {
            project.laneway(command).exits(0);
        }
        assert_eq!(project.outcomes(), "early landed 1, writer landed 1, checked landed 1");
        assert_eq!(project.notes(), ["writer"]);
        assert_eq!(project.landed("writer.txt"), "only in the worktree\nwriter");
        assert_eq!(project.landed("README.md"), "A project\nonly in the worktree");
        assert_eq!(project.landed("checked.txt"), "checked");
    }
}

#[test]
fn an_unreadable_run_is_named_and_stops_no_other() {
    for damage in ["type = 'task.unheardOf'", "data = '{not json'"] {
        for (damaged, sound) in [(0, 1), (1, 0)] {
            let fixture = Fixture::restore("two-runs");
            let project = &fixture.project;
            let statuses = fixture.printed("status.jsonl");
            let runs = run_ids(&statuses);
            let (damaged, sound) = (runs[damaged], runs[sound]);
            let update = format!("UPDATE events SET {damage} WHERE run = ? AND type = 'task.queued'");
            assert_eq!(fixture.journal().execute(&update, [damaged]).unwrap(), 1);

            let listing = project.json("runs");
            assert_eq!(run_ids(listing["runs"].as_array().unwrap()), [sound]);
            assert_eq!(run_ids(listing["unreadable"].as_array().unwrap()), [damaged]);
            assert!(!text(&listing["unreadable"][0]["reason"]).is_empty());
            project.laneway(&format!("status {damaged}")).exits(2).complains(damaged);
            project.laneway(&format!("status {sound}")).exits(0);

            project.laneway("run --only c").exits(0);
            assert_eq!(project.outcomes(), "c landed 1");
            project.laneway("gc").exits(0);
        }
    }
}
