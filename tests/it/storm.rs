//! A seeded storm of commands, kills and the user's own git commands, judged by the promises.
//!
//! The seed fixes the commands, though not the moments at which they meet the run. `LANEWAY_STORM_SEEDS=50` tries more.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::*;

const USUAL_SEEDS: u64 = 2;
const MOVES: usize = 30;
const TASKS: [&str; 8] =
    ["a", "b", "buggy", "c needs = ['a']", "d needs = ['b', 'c']", "e needs = ['buggy']", "f", "g needs = ['f']"];
const AGENT: &str = r#"
test $LANEWAY_ROLE = resolve && git checkout -q HEAD -- tasks.toml
case $T in ?|buggy) echo $T > $T.txt;; esac
if [ $T = buggy ]; then once bug && touch bug || rm -f bug; fi"#;

struct Storm {
    project: Project,
    random: fastrand::Rng,
    /// The user has committed the files `mine-1` up to this number.
    commits: usize,
}

impl Storm {
    fn runs(&self) -> Vec<String> {
        let listing = self.project.json("runs");
        assert_eq!(listing["unreadable"], Value::Null);
        listing["runs"].as_array().unwrap().iter().rev().map(|run| text(&run["run"]).to_owned()).collect()
    }

    fn make_a_move(&mut self) {
        let runs = self.runs();
        let run = self.random.choice(&runs).unwrap();
        let task = self.random.choice(TASKS).unwrap().split(' ').next().unwrap();
        let command = match self.random.u8(..16) {
            0..=3 => format!("resume --detach --retry-failed {run}"),
            4 => format!("pause {run}"),
            5 => format!("stop {run}"),
            6 => format!("retry {task} {run}"),
            7 => format!("revert {task} {run}"),
            8 => format!("sync {run}"),
            9 => format!("split {run}"),
            10 => format!("integrate {run}"),
            11 => "gc".to_owned(),
            12 | 13 => return self.kill_runner(run),
            _ => return self.use_git(),
        };
        println!("laneway {command}");
        if self.random.u8(..4) == 0 {
            let killed = self.project.start(&command);
            // This sleep waits for nothing: it chooses the moment.
            std::thread::sleep(Duration::from_millis(self.random.u64(..300)));
            killed.kill();
        } else {
            let ran = self.project.laneway(&command);
            assert!(matches!(ran.code, Some(0..=3)), "{}", ran.stderr);
            lacks(&ran.stderr, "a bug of its own");
        }
    }

    fn kill_runner(&self, run: &str) {
        if let Some(pid) = self.project.json(&format!("status {run}"))["pid"].as_i64() {
            println!("kill the runner of {run}");
            // The runner may have ended by itself.
            let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
        }
    }

    /// A command fails harmlessly if an integration holds git's lock at that moment.
    fn use_git(&mut self) {
        let file = format!("mine-{}", self.commits + 1);
        let script = match self.random.u8(..4) {
            0 => "git gc -q".to_owned(),
            1 => "git switch -qC elsewhere && git switch -q main".to_owned(),
            _ => format!("echo mine > {file} && git add {file} && git commit -qm {file} -- {file}"),
        };
        println!("{script}");
        Ran::of(self.project.command("sh").args(["-c", &script]));
        if self.project.sh(&format!("git ls-tree --name-only main {file}")) == file {
            self.commits += 1;
        }
    }

    /// Does what a user would do in the morning: lets every run finish, and integrates it.
    fn finish(&self) {
        for run in self.runs() {
            self.project.laneway(&format!("wait {run}"));
        }
        self.project.sh("git switch -q main");
        for run in self.runs() {
            self.project.laneway(&format!("resume --retry-failed {run}")).exits(0);
        }
        let runs = self.runs();
        let has_landed = |run: &&String| {
            let status = self.project.json(&format!("status {run}"));
            status["tip"] != status["base"]
        };
        for run in runs.iter().filter(has_landed) {
            if self.project.laneway(&format!("integrate {run}")).code != Some(0) {
                self.project.laneway(&format!("sync {run}")).exits(0);
                self.project.laneway(&format!("integrate {run}")).exits(0);
            }
        }
    }

    fn judge(&self) {
        let project = &self.project;
        assert_eq!(project.sh("git log --branches --format=%h -- bug"), "", "no branch has ever been red");
        assert_eq!(project.read("README.md"), "An edit that was never committed\n");
        for number in 1..=self.commits {
            project.sh(&format!("git cat-file -e main:mine-{number}"));
        }
        for run in self.runs() {
            let events = project.laneway(&format!("events --json {run}")).exits(0).lines();
            assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
        }
        for task in TASKS.map(|task| task.split(' ').next().unwrap()) {
            let count = |kind: &str| -> usize {
                let events =
                    self.runs().into_iter().flat_map(|run| project.laneway(&format!("events --json {run}")).lines());
                events.filter(|event| event["type"] == kind && event["task"] == task).count()
            };
            let commits =
                project.sh(&format!("git log --branches --format=%h --grep='^Laneway-Task: {task}$' | wc -l"));
            assert_eq!(
                commits,
                (1 + count("task.reopened")).to_string(),
                "`{task}` lands once, and once after each revert"
            );
            project.sh(&format!("git cat-file -e main:{task}.txt"));
        }
        project.sh("git fsck --no-dangling --no-progress");
    }
}

#[test]
fn the_promises_hold_through_a_storm() {
    let seeds = std::env::var("LANEWAY_STORM_SEEDS").map_or(USUAL_SEEDS, |number| number.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let project = Project::new();
        project.agent(AGENT).check("test ! -e bug").tasks(&TASKS);
        project.write("README.md", "An edit that was never committed\n").laneway("run --detach --jobs 2").exits(0);
        let mut storm = Storm { project, random: fastrand::Rng::with_seed(seed), commits: 0 };
        for _ in 0..MOVES {
            storm.make_a_move();
        }
        storm.finish();
        storm.judge();
    }
}
