//! After `kill -9` of any command at any step, the next commands finish its job, and each task lands once.
//!
//! Each test kills at a seeded sample of its command's steps. `LANEWAY_KILL_STEPS=1000` tries that many, or all.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::sync::LazyLock;

use crate::support::*;

const USUAL_SAMPLE: usize = 6;

static LIBRARY: LazyLock<String> = LazyLock::new(|| compile_library("kill_at_step.c"));

/// Runs the command, which is killed at the step `kill_at` if it has so many. Returns how many steps it took.
fn run_until_step(project: &Project, arguments: &str, kill_at: u64) -> u64 {
    let folder = project.out.join("kill");
    std::fs::create_dir(&folder).unwrap();
    let mut command = project.command(LANEWAY);
    command.args(shlex::split(arguments).unwrap());
    Ran::of(command.env("LD_PRELOAD", &*LIBRARY).env("KILL_FOLDER", &folder).env("KILL_AT", kill_at.to_string()));
    Path::new(&folder).join("steps").metadata().unwrap().len()
}

/// `prepare` sets a project up and returns the command. `finish` does what a user would do next, and judges the result.
fn kill_at_steps(prepare: impl Fn(&Project) -> String, finish: impl Fn(&Project, &str)) {
    let try_step = |step: u64| {
        let project = Project::new();
        project.check("test ! -e bug");
        let command = prepare(&project);
        println!("killing `{command}` at step {step}");
        let steps = run_until_step(&project, &command, step);
        finish(&project, &command);
        project.sh("git fsck --no-dangling --no-progress");
        assert_eq!(project.sh("git status --porcelain -uno"), "");
        steps
    };
    let steps = try_step(u32::MAX.into());
    assert!(steps >= 3, "the command took only {steps} steps");
    let sample = std::env::var("LANEWAY_KILL_STEPS").map_or(USUAL_SAMPLE, |number| number.parse().unwrap());
    for step in fastrand::Rng::with_seed(1).choose_multiple(1..=steps, sample) {
        try_step(step);
    }
}

/// The oldest run comes first.
fn runs(project: &Project) -> Vec<String> {
    project.json("runs")["runs"].as_array().unwrap().iter().rev().map(|run| text(&run["run"]).to_owned()).collect()
}

fn landed_on(project: &Project, revisions: &str) -> String {
    project.sh(&format!("git log --format='%(trailers:key=Laneway-Task,valueonly)' {revisions} | sort | xargs"))
}

/// The agent of `b` fails, with half of its work written, until the file `go` exists.
fn run_with_a_failed_task(project: &Project) {
    project.agent(r#"echo "$$" >> $T.txt; test $T = a || test -e "$OUT/go""#);
    project.settings("attempts = 1\n[checks.test]\nrun = 'check'").tasks(&["a", "b"]).laneway("run").exits(1);
    project.sh(r#"touch "$OUT/go""#);
}

#[test]
fn integrate_is_finished_by_the_next() {
    let prepare = |project: &Project| {
        project.agent("echo $T > $T.txt; echo $T > README.md").tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
        project.write("mine.txt", "mine").commit();
        "integrate".to_owned()
    };
    kill_at_steps(prepare, |project, command| {
        project.laneway(command).exits(0);
        assert_eq!(landed_on(project, "main"), "a b");
        assert_eq!(project.sh("cat a.txt b.txt README.md mine.txt | xargs"), "a b b mine");
    });
}

#[test]
fn split_leaves_each_task_in_one_run() {
    let prepare = |project: &Project| {
        run_with_a_failed_task(project);
        "split".to_owned()
    };
    kill_at_steps(prepare, |project, _| {
        for run in runs(project) {
            project.laneway(&format!("resume --retry-failed {run}")).exits(0);
        }
        assert_eq!(landed_on(project, "--branches"), "a b");
        assert_eq!(project.landed("b.txt").lines().count(), 2, "the saved work goes along");
    });
}

#[test]
fn combine_brings_each_run_in_once() {
    let prepare = |project: &Project| {
        project.tasks(&["a", "b"]).laneway("run --only a").exits(0);
        project.laneway("run --only b").exits(0);
        format!("combine {}", runs(project).join(" "))
    };
    kill_at_steps(prepare, |project, command| {
        project.laneway(if runs(project).len() == 2 { command } else { "resume" }).exits(0);
        project.laneway("integrate").exits(0);
        let runs = runs(project);
        let mut expected = [&*runs[0], &*runs[1], "a", "b"];
        expected.sort_unstable();
        assert_eq!(landed_on(project, "main"), expected.join(" "));
    });
}

#[test]
fn sync_merges_the_base_once() {
    let prepare = |project: &Project| {
        project.tasks(&["a"]).laneway("run").exits(0);
        project.write("mine.txt", "mine").commit();
        "sync".to_owned()
    };
    kill_at_steps(prepare, |project, command| {
        project.laneway(command).exits(0);
        project.laneway("resume").exits(0);
        assert_eq!(project.landed("mine.txt"), "mine");
        assert_eq!(project.sh(&format!("git rev-list --count --merges {}", project.branch())), "1");
    });
}

#[test]
fn revert_takes_a_task_out_once() {
    let prepare = |project: &Project| {
        project.agent(r#"echo "$$" >> $T.txt"#).tasks(&["a", "b"]).laneway("run").exits(0);
        "revert a".to_owned()
    };
    kill_at_steps(prepare, |project, command| {
        if project.task("a")["state"] == "landed" {
            project.laneway(command).exits(0);
        }
        project.laneway("resume").exits(0);
        assert_eq!(landed_on(project, &project.branch()), "a a b revert-1");
        assert_eq!(project.landed("a.txt").lines().count(), 1);
    });
}

#[test]
fn gc_keeps_saved_work_and_leaves_the_pool_usable() {
    let prepare = |project: &Project| {
        run_with_a_failed_task(project);
        "gc".to_owned()
    };
    kill_at_steps(prepare, |project, command| {
        project.laneway("resume --retry-failed").exits(0);
        assert_eq!(project.landed("b.txt").lines().count(), 2);
        project.laneway(command).exits(0);
        assert_eq!(project.sh("git worktree list | wc -l"), "1");
    });
}

#[test]
fn forget_is_finished_by_the_next() {
    let prepare = |project: &Project| {
        run_with_a_failed_task(project);
        format!("forget --force {}", runs(project)[0])
    };
    kill_at_steps(prepare, |project, command| {
        if !runs(project).is_empty() {
            project.laneway(command).exits(0);
        }
        assert_eq!(project.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");
        project.laneway("run").exits(0);
    });
}

#[test]
fn a_command_is_applied_once_if_the_runner_dies_before_it_replies() {
    let mut struck_after_the_commit = false;
    for steps_ahead in 1..=2 {
        let project = Project::new();
        project.agent("once first && hold a; echo x > x").tasks(&["a"]);
        let folder = project.out.join("kill");
        std::fs::create_dir(&folder).unwrap();
        let mut run = project.command(LANEWAY);
        run.args(["run", "--json"]).env("LD_PRELOAD", &*LIBRARY).env("KILL_FOLDER", &folder).env("KILL_AT", "100000");
        let _run = Live::start(&mut run);
        project.stage.hear("a");
        // The runner is idle, so its next step is the sync that ends the command's commit.
        let counter = std::fs::File::options().append(true).open(folder.join("steps")).unwrap();
        counter.set_len(100_000 - steps_ahead).unwrap();

        project.laneway("steer a 'Mind the gap.'").exits(0);
        assert_eq!(project.events("task.steered").len(), 1);
        struck_after_the_commit |= project.status()["state"] == "interrupted";
    }
    assert!(struck_after_the_commit);
}
