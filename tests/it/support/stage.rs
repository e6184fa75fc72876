//! Named pipes through which a test and its scripts wait for each other, so that neither sleeps.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::PATIENCE;

pub struct Stage {
    folder: PathBuf,
    sender: Sender<String>,
    news: Receiver<String>,
    unclaimed: RefCell<Vec<String>>,
    open_gates: RefCell<Vec<File>>,
}

impl Stage {
    pub fn new(folder: &Path) -> Self {
        let (sender, news) = mpsc::channel();
        let (pipe, relay) = (open(&folder.join("news")), sender.clone());
        thread::spawn(move || BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| relay.send(line)));
        Self { folder: folder.into(), sender, news, unclaimed: RefCell::default(), open_gates: RefCell::default() }
    }

    /// Waits for a script to `say` this, or to `hold` under this name.
    #[track_caller]
    pub fn hear(&self, words: &str) {
        let mut unclaimed = self.unclaimed.borrow_mut();
        while unclaimed.extract_if(.., |line| line == words).next().is_none() {
            unclaimed.push(self.news.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("nobody said `{words}`")));
        }
    }

    /// Lets through every script that holds under this name, now or later.
    pub fn release(&self, name: &str) {
        let mut gate = open(&self.folder.join(format!("{name}.gate")));
        gate.write_all(&[b'\n'; 200]).unwrap();
        self.open_gates.borrow_mut().push(gate);
    }

    /// Says "all gone" once every process that has inherited `exec 9> "$OUT/alive"` is dead.
    pub fn watch_for_deaths(&self) {
        let (path, sender) = (self.folder.join("alive"), self.sender.clone());
        make_pipe(&path);
        thread::spawn(move || {
            File::open(path).unwrap().read_to_end(&mut Vec::new()).map(|_| sender.send("all gone".into()))
        });
    }
}

impl Drop for Stage {
    /// Wakes the relay, which then finds nobody listening.
    fn drop(&mut self) {
        drop(std::mem::replace(&mut self.news, mpsc::channel().1));
        let _ = open(&self.folder.join("news")).write_all(b"\n");
    }
}

/// A script may have made it first.
fn make_pipe(path: &Path) {
    Command::new("mkfifo").arg(path).stderr(Stdio::null()).status().unwrap();
}

fn open(path: &Path) -> File {
    make_pipe(path);
    File::options().read(true).write(true).open(path).unwrap()
}
