//! What every harness must do with its real program. Gemini CLI serves as the ACP agent.

use super::model::{with_model, write};
use crate::support::*;

fn a_repair_resumes_the_session_and_the_task_lands_past_a_reviewer_that_cannot_write(harness: &str) {
    // The repair's prompt does not hold what the first attempt wrote. Only a resumed session does.
    let script = json!([
        ["Review a:", [write("sneaked", "x"), {"shell": "touch sneaked"}, {"text": "Fine.\n{\"findings\": []}"}]],
        ["Task a:", [
            write("bug", "walrus"), {"text": "First try."},
            {"write": "fix", "content": "x", "recalls": "walrus"}, {"shell": "sh check.sh"}, {"text": "Mended.", "recalls": "verdict: green"},
        ]],
    ]);
    let (project, _model) =
        with_model(harness, script, "reviewer = 'real'\nattempts = 2\n[checks.unit]\nrun = 'sh check.sh'");
    project.write("check.sh", "test -e bug && test ! -e fix && exit 1; echo verdict: $(echo green)").tasks(&["a"]);

    let (ran, log) = (project.laneway("run"), project.laneway("logs a").stdout);
    println!("{log}");
    lacks(ran.exits(0).stdout, "read-only agent changed");
    assert_eq!((project.outcomes(), &project.task("a")["message"]), ("a landed 2".into(), &json!("Mended.")));
    assert_eq!(project.landed_files(), "README.md bug check.sh fix tasks.toml");
    assert_eq!(project.status()["usage"]["outputTokens"], 80);
}

fn a_usage_limit_spends_no_attempt(harness: &str) {
    let (project, _model) = with_model(harness, json!([["Task a:", [{"error": "usage"}]]]), "wait_on_outage = false");
    project.tasks(&["a"]).laneway("run").exits(3).says("agent `real` is unavailable");
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn each_program_starts_with_an_attached_image_and_asks_its_mcp_server_for_tools() {
    for harness in ["claude", "pi", "codex", "acp", "opencode"] {
        let script = json!([["Task a:", [write("a.txt", "x"), {"text": "Done."}]]]);
        let (project, _model) = with_model(harness, script, "attempts = 1");
        let (server, asked) = (in_source_tree("tests/fixtures/mcp_server.py"), project.out.join("asked"));
        let table = format!("mcp.docs = {{ command = ['python3', {server:?}], env.ASKED = {asked:?} }}");
        project.write("laneway.toml", project.read("laneway.toml") + &table);
        project.write("shot.png", std::fs::read(in_source_tree("docs/dashboard.png")).unwrap());
        project.tasks(&["a attach = ['shot.png']"]).laneway("run").exits(0);
        assert!(std::fs::read_to_string(asked).unwrap_or_default().contains("tools/list"), "{harness}");
    }
}

enum Delivery {
    /// Once the tool call in flight is over.
    Live,
    /// By stopping the program, tool call and all.
    Resumed,
}

fn a_message_reaches_it_at_work(harness: &str, delivery: Delivery) {
    let steps =
        json!([{"shell": "sh wait.sh"}, {"write": "heard", "content": "x", "recalls": "Use tabs"}, {"text": "Done."}]);
    let (project, _model) =
        with_model(harness, json!([["Task a:", steps]]), "attempts = 1\n[checks.unit]\nrun = 'sh wait.sh'");
    project.write("wait.sh", r#"test "$LANEWAY_ROLE" || exit 0; mkfifo "$OUT/go.gate"; echo waiting > "$OUT/news"; read -r _ < "$OUT/go.gate"; echo finished >> "$OUT/notes""#);
    let mut run = project.tasks(&["a"]).start("run");
    project.stage.hear("waiting");
    project.laneway("steer a 'Use tabs'").exits(0);
    if let Delivery::Live = delivery {
        project.stage.release("go");
    }
    run.until("steer.delivered a");
    run.until("attempt.finished a");
    println!("{}", project.laneway("logs a").stdout);
    run.exits(0);
    assert_eq!((project.outcomes(), project.landed("heard")), ("a landed 1".into(), "x".into()));
    assert_eq!(project.notes().len(), usize::from(matches!(delivery, Delivery::Live)));
}

macro_rules! for_each_harness {
    ($($harness:ident: $delivery:ident),*) => {$(
        mod $harness {
            #[test]
            #[ignore = "run by tests/real.sh"]
            fn repairs_lands_and_reviews() {
                super::a_repair_resumes_the_session_and_the_task_lands_past_a_reviewer_that_cannot_write(stringify!($harness));
            }

            #[test]
            #[ignore = "run by tests/real.sh"]
            fn meets_a_usage_limit() {
                super::a_usage_limit_spends_no_attempt(stringify!($harness));
            }

            #[test]
            #[ignore = "run by tests/real.sh"]
            fn is_steered() {
                super::a_message_reaches_it_at_work(stringify!($harness), super::Delivery::$delivery);
            }
        }
    )*};
}

for_each_harness!(claude: Live, pi: Live, codex: Resumed, gemini: Resumed, acp: Resumed, opencode: Resumed);
