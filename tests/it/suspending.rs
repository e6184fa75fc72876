//! Ctrl-Z suspends a run's agents with its runner, and no command waits on a suspended runner in silence.
#![cfg(target_os = "linux")]

use rustix::process::{Pid, Signal, WaitOptions, waitpid};

use crate::support::*;

/// Returns a run whose runner has been suspended while its agent was at work.
fn suspended_run(project: &Project) -> Live {
    let run = project.agent(r#"echo $$ > "$OUT/agent"; echo x > x; hold a"#).tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.signal(Signal::TSTP);
    let (_, status) = waitpid(Some(Pid::from_child(&run.child)), WaitOptions::UNTRACED).unwrap().unwrap();
    assert!(status.stopped());
    run
}

#[test]
fn the_agents_are_suspended_and_woken_with_the_runner() {
    let project = Project::new();
    let run = suspended_run(&project);
    // A process that has yet to be scheduled shows the stop as a pending signal.
    let agent = project.read(format!("/proc/{}/status", project.saved("agent").trim()));
    assert!(agent.contains("T (stopped)") || agent.contains("ShdPnd:\t0000000000040000"), "{agent}");
    assert_eq!(project.status()["cause"]["kind"], "runnerSuspended");

    run.signal(Signal::CONT);
    project.stage.release("a");
    run.exits(0);
}

#[test]
fn a_command_for_a_suspended_runner_is_refused_and_stop_wakes_it() {
    let project = Project::new();
    let run = suspended_run(&project);
    let forget = format!("forget {}", text(&project.status()["run"]));
    for command in ["skip a", "wait", "integrate", forget.as_str()] {
        project.laneway(command).exits(2).complains("is suspended").complains("laneway resume");
    }
    project.laneway("stop").exits(0);
    run.exits(3);
    assert_eq!(project.outcomes(), "a pending 0");
}
