use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::engine::{self, TaskEvent};
use crate::model::plan::{self, Task, TaskKind};
use crate::model::{Cause, Destination, Integrated, RunSpec, RunState};
use crate::protocol::{SpanKind, SpanOutcome};

/// Returns the first event of a run with the task `a` and a judge.
fn started(run: &str, kind: RunKind) -> Event {
    let judge = Task { kind: TaskKind::Judge, ..plan::task("judge", &[]) };
    let tasks = vec![Arc::new(plan::task("a", &[])), Arc::new(judge)];
    let (_, mut decision) = engine::start(RunSpec { id: run.into(), kind, tasks, ..RunSpec::default() });
    decision.events.remove(0)
}

/// Returns a journal with the run `r`, and the folder that holds it.
fn journal_with(events: &[Event]) -> (Store, TempDir) {
    let folder = TempDir::new().unwrap();
    let mut store = Store::create(folder.path()).unwrap();
    append(&mut store, "r", 0, &[started("r", RunKind::Work)]);
    append(&mut store, "r", 1, events);
    (store, folder)
}

fn of_a(event: TaskEvent) -> Event {
    Event::Task("a".into(), event)
}

/// Writes a journal with the statements of the release that had format 1.
struct Format1Writer {
    database: Connection,
    folder: TempDir,
}

impl Format1Writer {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        dirs::create_private(&dirs::journal(folder.path())).unwrap();
        let database = Connection::open(dirs::journal(folder.path()).join("journal.db")).unwrap();
        database.pragma_update(None, "journal_mode", "WAL").unwrap();
        database.execute_batch(schema::FORMAT_1_TABLES).unwrap();
        database.pragma_update(None, "user_version", 1).unwrap();
        Self { database, folder }
    }

    fn start(&self, run: &str) {
        let mut data: Value = serde_json::from_str(&Encoded::new(&started(run, RunKind::Work)).unwrap().data).unwrap();
        data["pinned"].as_object_mut().unwrap().remove("kind");
        self.database.execute("INSERT INTO runs (id) VALUES (?)", [run]).unwrap();
        self.insert(run, 1, "run.started", None, &data.to_string());
    }

    fn insert(&self, run: &str, seq: i64, kind: &str, task: Option<&str>, data: &str) {
        let columns = params![run, seq, "2027-01-04T12:00:00.000Z", kind, task, data];
        self.database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", columns).unwrap();
    }

    fn migrate(&self) -> Store {
        Store::create(self.folder.path()).unwrap()
    }
}

#[test]
fn a_drafting_run_is_told_by_its_kind_and_not_by_its_id() {
    let (mut store, _folder) = journal_with(&[]);
    append(&mut store, "draft", 0, &[started("draft", RunKind::Drafting)]);
    append(&mut store, "plan-b", 0, &[started("plan-b", RunKind::Work)]);
    assert_eq!(store.runs().unwrap(), ["plan-b", "r"]);
}

#[test]
fn migration_marks_drafting_runs() {
    let writer = Format1Writer::new();
    writer.start("r");
    writer.start("plan-1");
    let store = writer.migrate();
    assert_eq!(store.runs().unwrap(), ["r"]);
    assert_eq!(store.replay("r").unwrap().state.spec.kind, RunKind::Work);
    assert_eq!(store.replay("plan-1").unwrap().state.spec.kind, RunKind::Drafting);
}

#[test]
fn migration_marks_only_the_work_that_the_user_did() {
    for (reference, is_by_hand) in [("refs/laneway/r/a/by-hand-c2", true), ("refs/laneway/r/by-hand-a/1", false)] {
        let writer = Format1Writer::new();
        writer.start("r");
        let data = json!({"work": {"ref": reference, "commit": "c2", "base": "c1"}});
        writer.insert("r", 2, "task.retried", Some("a"), &data.to_string());
        let state = writer.migrate().replay("r").unwrap().state;
        assert_eq!(state.tasks[0].output.work.as_ref().unwrap().is_by_hand(), is_by_hand);
    }
}

#[test]
fn migration_passes_over_damaged_rows() {
    let writer = Format1Writer::new();
    writer.start("sound");
    writer.start("damaged");
    writer.insert("damaged", 2, "task.retried", Some("a"), "{not json/by-hand-");
    writer.insert("plan-1", 1, "run.started", None, "[]");
    let store = writer.migrate();
    assert!(store.summary("sound").is_ok());
    assert!(store.summary("damaged").unwrap_err().is_unreadable());
}

#[test]
fn a_runner_of_format_1_can_append_after_the_migration() {
    let writer = Format1Writer::new();
    let store = writer.migrate();
    writer.start("r");
    assert_eq!(store.runs().unwrap(), ["r"]);
    assert_eq!(store.summary("r").unwrap().tasks, 1);
}

#[test]
fn any_damage_to_a_row_makes_its_run_unreadable() {
    for damage in ["type = 'task.unheardOf'", "type = '\"'", "data = '{not json'", "data = x'00'", "seq = 'two'"] {
        let (store, _folder) = journal_with(&[of_a(TaskEvent::Queued {})]);
        store.database.execute(&format!("UPDATE events SET {damage} WHERE seq = 2"), []).unwrap();
        assert!(store.events("r", 0, 10).unwrap_err().is_unreadable(), "{damage}");
        let problem = Problem::from(store.summary("r").unwrap_err());
        assert_eq!(problem.kind, ProblemKind::Repository, "{damage}");
        assert!(problem.message.starts_with("event 2 of run r "), "{problem}");
    }
}

#[test]
fn clients_get_neither_pinned_nor_detail() {
    let (store, _folder) = journal_with(&[of_a(TaskEvent::Failed { cause: Cause::RunnerDied })]);
    let events = store.events("r", 0, 10).unwrap();
    assert!(!events[0].data.contains_key("pinned"));
    assert_eq!(Value::from(events[1].data.clone()), json!({"reason": Cause::RunnerDied.to_string()}));
}

#[test]
fn a_summary_follows_its_run() {
    let (mut store, _folder) = journal_with(&[]);
    let summary = store.summary("r").unwrap();
    assert_eq!(summary.standing, Standing::Unfinished { is_pausing: false });
    assert_eq!(summary.tasks, 1);
    assert_eq!(summary.landed, 0);

    let finished = [
        of_a(TaskEvent::Landed { commit: "c2".into(), mark: None }),
        Event::Task("judge".into(), TaskEvent::Advised {}),
        Event::Run(RunEvent::Finished { state: RunState::Completed, cause: None, verified: false }),
    ];
    append(&mut store, "r", 1, &finished);
    let summary = store.summary("r").unwrap();
    assert_eq!(summary.standing, Standing::Over(RunState::Completed));
    assert_eq!(summary.landed, 1);
    assert!(!summary.is_closed());

    // Format 1 has no `integration.started` before an integration that the user asked for.
    let integrated = Integrated { into: "main".into(), commit: "c2".into(), others: vec![], tasks: 1, notes: vec![] };
    append(&mut store, "r", 4, &[Event::Run(RunEvent::Integrated(integrated))]);
    assert!(store.summary("r").unwrap().is_closed());
}

#[test]
fn a_stored_summary_is_used_unless_it_is_damaged() {
    let (store, _folder) = journal_with(&[]);
    store.summary("r").unwrap();
    store.database.execute("UPDATE summaries SET data = json_set(data, '$.tasks', 7)", []).unwrap();
    assert_eq!(store.summary("r").unwrap().tasks, 7);
    store.database.execute("UPDATE summaries SET data = '{not json'", []).unwrap();
    assert_eq!(store.summary("r").unwrap().tasks, 1);
}

#[test]
fn final_checks_are_check_spans() {
    let (store, _folder) = journal_with(&[
        Event::Run(RunEvent::IntegrationStarted { destination: Destination::Branch }),
        Event::Run(RunEvent::FinalChecksStarted {}),
        Event::Run(RunEvent::IntegrationPostponed { task: "a".into(), is_merged: false }),
        Event::Run(RunEvent::FinalChecksStarted {}),
    ]);
    let outcomes = |timeline: protocol::Timeline| -> Vec<Option<SpanOutcome>> {
        assert!(timeline.spans.iter().all(|span| span.kind == SpanKind::Check));
        timeline.spans.iter().map(|span| span.outcome).collect()
    };
    assert_eq!(outcomes(store.timeline("r").unwrap().0), [Some(SpanOutcome::Failed), Some(SpanOutcome::Interrupted)]);
    assert_eq!(outcomes(store.live_timeline("r").unwrap().0), [Some(SpanOutcome::Failed), None]);
}

fn append(store: &mut Store, run: &str, after: u64, events: &[Event]) {
    store.append(&[super::Append { run, after, events, commands: &[] }]).unwrap();
}
