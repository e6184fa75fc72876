//! `forget` removes runs, and asks before it drops work that is nowhere else.

use serde_json::json;

use crate::support::*;

const REFS: &str = "git for-each-ref --format='%(refname)'";

fn latest_run(project: &Project) -> String {
    text(&project.status()["run"]).to_owned()
}

#[test]
fn an_integrated_run_is_forgotten_with_its_branch_refs_and_logs() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run --integrate").exits(0);
    let run = latest_run(&project);
    project.laneway(&format!("forget {run}")).exits(0).says("Forgot 1 run");

    assert_eq!(project.sh(REFS), "refs/heads/main");
    assert_eq!(project.json("runs")["runs"], json!([]));
    assert_eq!(project.sh(&format!("find .git/laneway -name {run}")), "");
    assert_eq!(project.read("a.txt"), "a\n");
}

#[test]
fn work_that_is_nowhere_else_is_dropped_only_when_the_user_says_so() {
    let project = Project::new();
    project.check("test ! -e b.txt").tasks(&["a", "b"]).laneway("run").exits(1);
    let run = latest_run(&project);
    let refs = project.sh(REFS);
    let forget = format!("forget {run}");
    project.laneway(&forget).exits(2).complains("the commits on laneway/").complains("the unlanded work of b");
    project.sh(&format!("git branch keep laneway/{run}"));
    lacks(project.laneway(&forget).exits(2).complains("laneway forget").stderr, "the commits on");
    project.sh("git branch -D keep");
    assert_eq!(project.sh(REFS), refs);

    let mut server = Server::start(&project);
    let refusal = server.error("run/forget", json!({"runs": [run]}));
    server.call("run/forget", refusal["data"]["actions"][0]["params"].clone());
    assert_eq!(project.sh(REFS), "refs/heads/main");
}

#[test]
fn a_run_that_is_live_checked_out_or_built_on_is_not_forgotten() {
    let project = Project::new();
    project.agent("echo x > $T; test $T = a || { hold b; false; }").settings("attempts = 1\njobs = 1");
    let live = project.tasks(&["a", "b"]).start("run");
    project.stage.hear("b");
    let run = latest_run(&project);
    let forget = format!("forget --force {run}");
    project.laneway(&forget).exits(2).complains("is still running");
    project.stage.release("b");
    live.exits(1);

    project.sh(&format!("git switch -q laneway/{run}"));
    project.laneway(&forget).exits(2).complains("is checked out");
    project.sh("git switch -q main; laneway split");
    project.laneway(&forget).exits(2).complains("builds on");
    project.laneway(&format!("{forget} {}", latest_run(&project))).exits(0);
    assert_eq!(project.sh(REFS), "refs/heads/main");
}

#[test]
fn a_task_with_no_mark_stays_done_when_its_run_is_forgotten() {
    let project = Project::new();
    let run = "run fix-bug --goal 'Dates are off' --integrate";
    project.agent("case $T in reproduce|fix|*test*) echo $$ > $T.txt;; esac; echo Done.").check("true");
    project.laneway(run).exits(0);
    project.laneway(&format!("forget {}", latest_run(&project))).exits(0);
    project.laneway(run).exits(0).says("no open tasks");
}

#[test]
fn an_integration_counts_when_it_is_reworded_but_not_when_it_is_undone() {
    for (rewrite, status) in [("git commit -q --amend -m Reworded", 0), ("git reset -q --hard HEAD~", 2)] {
        let project = Project::new();
        project.check("true").tasks(&["a"]).laneway("run --integrate").exits(0);
        project.sh(rewrite);
        project.laneway(&format!("forget {}", latest_run(&project))).exits(status);
    }
}
