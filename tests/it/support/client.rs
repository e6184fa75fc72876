//! A Laneway process that a test talks to while it runs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{LANEWAY, PATIENCE, Project};

/// Its stdout is one JSON value a line.
pub struct Live {
    pub child: Child,
    lines: Receiver<Value>,
    pub seen: Vec<Value>,
}

impl Live {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child, lines, seen: Vec::new() }
    }

    /// The first line that fits, whether it has come already or is yet to.
    #[track_caller]
    pub fn find(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(found) = self.seen.iter().find(|line| fits(line)) {
                return found.clone();
            }
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.seen.push(line),
                Err(error) => {
                    panic!("{error}, after {:#?}", self.seen.iter().map(Value::to_string).collect::<Vec<_>>())
                }
            }
        }
    }

    /// Waits for `TYPE` or `TYPE TASK`.
    #[track_caller]
    pub fn until(&mut self, event: &str) -> Value {
        let (kind, task) = event.split_once(' ').map_or((event, None), |(kind, task)| (kind, Some(task)));
        self.find(|line| line["type"] == kind && task.is_none_or(|task| line["task"] == task))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
    }

    #[track_caller]
    pub fn exits(mut self, code: i32) -> Vec<Value> {
        drop(self.child.stdin.take());
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.seen.push(line),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(error) => panic!("{error}, after {:?}", self.seen.last()),
            }
        }
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{:?}", self.seen.last());
        std::mem::take(&mut self.seen)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// `laneway serve --ndjson`, initialized.
pub struct Server {
    pub live: Live,
    last_id: u64,
}

impl Server {
    pub fn start(project: &Project) -> Self {
        let mut server = Self { live: Live::start(project.command(LANEWAY).args(["serve", "--ndjson"])), last_id: 0 };
        server.call("initialize", json!({}));
        server
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.live.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.live.find(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let reply = self.reply(id);
        reply.get("result").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)["error"].clone()
    }
}
