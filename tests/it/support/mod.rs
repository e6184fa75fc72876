//! A scratch project with a scripted agent, and ways to drive Laneway in it.

mod client;
mod stage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

pub use client::{Live, Server};
use serde_json::Value;
pub use serde_json::json;
use stage::Stage;

/// Only ends a test that has hung.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const LANEWAY: &str = env!("CARGO_BIN_EXE_laneway");

/// `$T` is the task, and `$OUT` a folder outside the repository. `say` and `hold` meet the test's `hear` and `release`.
const PRELUDE: &str = r#"T=$LANEWAY_TASK
say() { echo "$*" > "$OUT/news"; }
hold() { mkfifo "$OUT/$1.gate" 2>/dev/null; say "$1"; read -r _ < "$OUT/$1.gate"; }
once() { mkdir "$OUT/$1.once" 2>/dev/null; }
note() { echo "$*" >> "$OUT/notes"; }
"#;

/// Laneway asks these programs for their version, which a script in their place must not take for a task.
const AGENT_PROGRAMS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];
/// The answer is the file `$OUT/version`, if there is one. Each asking adds a line to `$OUT/asked`.
const ANSWER_VERSION: &str = r#"if [ "$1" = --version ]; then echo >> "$OUT/asked"; cat "$OUT/version" 2>/dev/null; exit 0; fi
"#;

pub struct Project {
    pub root: PathBuf,
    pub out: PathBuf,
    pub stage: Stage,
    environment: Vec<(String, String)>,
    scratch: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        Self::initialised_with(&[])
    }

    /// Every path has a space and an accent in it, and there is no remote.
    pub fn initialised_with(options: &[&str]) -> Self {
        let scratch = tempfile::Builder::new().prefix("lane wáy ").tempdir().unwrap();
        let [root, out, home] =
            ["project", "out", "home"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&root, &out, &home].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        // No agent program of the machine's is within reach.
        let tools = scratch.path().join("bin");
        fs::create_dir(&tools).unwrap();
        std::os::unix::fs::symlink(which::which("git").unwrap(), tools.join("git")).unwrap();
        std::os::unix::fs::symlink(LANEWAY, tools.join("laneway")).unwrap();
        let environment = [
            ("PATH", format!("{}:/usr/bin:/bin", tools.display())),
            ("HOME", home.display().to_string()),
            ("TMPDIR", out.display().to_string()),
            ("OUT", out.display().to_string()),
            ("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR").into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let environment = environment.map(|(name, value)| (name.into(), value)).into();
        let project = Self { stage: Stage::new(&out), root, out, environment, scratch };
        project.sh(&format!("git init -q -b main {}", options.join(" ")));
        project.write("README.md", "A project\n").commit();
        project.agent(r#"echo "$T" > "$T.txt""#).settings("").user_settings("");
        project
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.environment.push((name.into(), value.as_ref().display().to_string()));
        self
    }

    /// Puts a program on the project's `PATH`.
    pub fn install(&self, name: &str, script: &str) -> &Self {
        let answer = if AGENT_PROGRAMS.contains(&name) { ANSWER_VERSION } else { "" };
        // Written by a child, since a file that this process has open for writing cannot be run by its other threads.
        fs::write(self.out.join("draft"), format!("#!/bin/sh\n{PRELUDE}{answer}{script}\n")).unwrap();
        let tool = self.scratch.path().join("bin").join(name);
        self.sh(&format!(r#"cp "$OUT/draft" '{0}' && chmod +x '{0}'"#, tool.display()));
        self
    }

    /// Puts programs that `tests/real.sh` has installed on the project's `PATH`.
    pub fn with_tools(self, names: &[&str]) -> Self {
        let installed = std::env::var_os("LANEWAY_TEST_TOOLS").expect("run this test through tests/real.sh");
        for name in names {
            let program =
                which::which_in(name, Some(&installed), "/").unwrap_or_else(|_| panic!("{name} is not installed"));
            self.sh(&format!(
                "ln -sf '{}' '{}'",
                program.display(),
                self.scratch.path().join("bin").join(name).display()
            ));
        }
        self
    }

    pub fn agent(&self, script: &str) -> &Self {
        self.install("agent", script)
    }

    /// Makes this script the project's one check.
    pub fn check(&self, script: &str) -> &Self {
        self.install("check", script).settings("[checks.test]\nrun = 'check'")
    }

    /// The settings stay uncommitted, and have the scripted agent added.
    pub fn settings(&self, text: &str) -> &Self {
        let agent = if text.lines().any(|line| line.starts_with("agent =")) { "" } else { "agent = 'script'\n" };
        self.write(
            "laneway.toml",
            format!("{agent}{text}\n[agents.script]\nharness = 'command'\ncommand = ['agent']\n"),
        )
    }

    /// Writes the user's own settings file. It lets commands write `$OUT`, unless `text` has a `[sandbox]` table.
    pub fn user_settings(&self, text: &str) -> &Self {
        let grant = if text.contains("[sandbox]") { "" } else { "[sandbox]\nwrite = ['$OUT']\n" };
        self.write("../home/.config/laneway/laneway.toml", format!("{text}\n{grant}"))
    }

    /// Each entry is an id, then perhaps more lines of its table. Everything but the settings is committed.
    pub fn tasks(&self, tasks: &[&str]) -> &Self {
        let table = |task: &&str| {
            let (id, rest) = task.split_once(' ').unwrap_or((task, ""));
            let prompt = if rest.contains("run =") || rest.contains("prompt =") {
                String::new()
            } else {
                format!("prompt = 'Do {id}'\n")
            };
            format!("[[task]]\nid = '{id}'\n{prompt}{rest}\n")
        };
        self.write("tasks.toml", tasks.iter().map(table).collect::<String>()).commit()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn commit(&self) -> &Self {
        self.sh("git add -A -- . ':!laneway.toml' && git commit -q --no-gpg-sign --allow-empty -m change");
        self
    }

    /// What the scripts passed to `note`, a line each.
    pub fn notes(&self) -> Vec<String> {
        fs::read_to_string(self.out.join("notes")).unwrap_or_default().lines().map(String::from).collect()
    }

    /// What a script saved in `$OUT`.
    pub fn saved(&self, name: &str) -> String {
        self.read(self.out.join(name))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment.clone()).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("/bin/sh").args(["-ec", script])).exits(0).stdout.trim_end().into()
    }

    /// The arguments are split as a shell would.
    pub fn laneway(&self, arguments: &str) -> Ran {
        Ran::of(self.command(LANEWAY).args(shlex::split(arguments).unwrap()))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.laneway(&format!("{arguments} --json")).exits(0).stdout).unwrap()
    }

    pub fn status(&self) -> Value {
        self.json("status")
    }

    pub fn task(&self, id: &str) -> Value {
        self.status()["tasks"].as_array().unwrap().iter().find(|task| task["id"] == id).unwrap().clone()
    }

    /// Each task as `id state attempts`, in one line.
    pub fn outcomes(&self) -> String {
        let describe = |task: &Value| format!("{} {} {}", text(&task["id"]), text(&task["state"]), task["attempts"]);
        self.status()["tasks"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.laneway("events --json").exits(0).lines();
        events.into_iter().filter(|event| text(&event["type"]).starts_with(kind)).collect()
    }

    pub fn branch(&self) -> String {
        text(&self.status()["branch"]).into()
    }

    /// A file on the run's branch.
    #[track_caller]
    pub fn landed(&self, path: &str) -> String {
        self.sh(&format!("git show '{}:{path}'", self.branch()))
    }

    pub fn landed_files(&self) -> String {
        self.sh(&format!("git ls-tree -r --name-only {} | xargs", self.branch()))
    }

    /// The `Laneway-Task` trailers on the run's branch, oldest first.
    pub fn trailers(&self) -> String {
        self.sh(&format!(
            "git log --reverse --format='%(trailers:key=Laneway-Task,valueonly)' {} | xargs",
            self.branch()
        ))
    }

    pub fn work_ref(&self, task: &str, number: u32) -> String {
        format!("refs/laneway/{}/{task}/{number}", text(&self.status()["run"]))
    }

    pub fn start(&self, arguments: &str) -> Live {
        Live::start(self.command(LANEWAY).args(shlex::split(arguments).unwrap()).arg("--json"))
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        has(&self.stdout, words);
        self
    }

    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        has(&self.stderr, words);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub fn has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}

#[track_caller]
pub fn lacks(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(!whole.contains(part), "`{part}` is in:\n{whole}");
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn in_source_tree(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Compiles `tests/fixtures/faults.c` once, and returns its path for `LD_PRELOAD`.
#[cfg(target_os = "linux")]
pub fn fault_library() -> &'static str {
    static LIBRARY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| compile_library("faults.c"));
    &LIBRARY
}

/// Compiles a C file of `tests/fixtures`, and returns the library's path for `LD_PRELOAD`.
#[cfg(target_os = "linux")]
pub fn compile_library(fixture: &str) -> String {
    // LD_PRELOAD cannot hold a path with a space, as the scratch folders have. The library gets a folder of its own,
    // since a sandboxed command sees no file that lies directly in /tmp.
    let library = tempfile::tempdir().unwrap().keep().join("library.so");
    let source = in_source_tree(&format!("tests/fixtures/{fixture}"));
    Ran::of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source).arg("-ldl")).exits(0);
    library.display().to_string()
}
