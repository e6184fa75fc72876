//! Follows a shell command into the package scripts, make targets and shell scripts that it runs. Nothing is executed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::scripts::{Call, belongs_to_the_check};
use crate::text::regex;

const MAX_DEPTH: usize = 6;
const MAX_STEPS: usize = 2000;
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", ".", "source"];
const INTERPRETERS: [&str; 7] = ["node", "perl", "php", "python", "python3", "ruby", "tsx"];
/// The modules of Python's test runners, linters and type checkers.
const PYTHON_TOOLS: [&str; 15] = [
    "_pytest", "black", "coverage", "doctest", "flake8", "mypy", "nose2", "nox", "pluggy", "pylint", "pyright",
    "pytest", "ruff", "tox", "unittest",
];
/// Words that may come before a command's program.
const PREFIXES: [&str; 11] = ["!", "{", "(", "do", "elif", "else", "env", "exec", "if", "then", "time"];

/// One piece of shell text: a quoted string, an escape, a redirection, a comment, a separator, or anything else.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|(?<comment>(?:^|[ \t])#[^\n]*)|(?<end>\n#[^\n]*|[;&|\n])|."#)
});

/// What follows a command whose output another command examines, and does not only keep.
static PIPE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*\|\s*([^|\s]+)"));

/// What a command comes down to.
#[derive(Debug, Default)]
pub struct Steps {
    /// The simple commands of the command itself.
    pub written: Vec<String>,
    /// The simple commands that those come down to, in order.
    pub commands: Vec<String>,
    /// The repository's scripts that say how the command runs, without the product's own programs. Files that
    /// would take the runner's place if they were added are among them.
    pub scripts: BTreeSet<String>,
    /// The makefiles and justfiles that it reads, with the targets that it asks for. An empty one is the default.
    pub makefiles: BTreeMap<String, BTreeSet<String>>,
}

/// `read` gives the text of a file in the repository.
pub fn expand(command: &str, read: &dyn Fn(&str) -> Option<String>) -> Steps {
    let mut expander = Expander { read, steps: Steps { written: simple_commands(command), ..Steps::default() } };
    expander.script(command, "", 0, Call::ForVerdict);
    expander.steps
}

/// The program of a simple command and its arguments, without the keywords and assignments before them.
pub fn words(command: &str) -> Vec<String> {
    let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect());
    let is_prefix = |word: &String| PREFIXES.contains(&word.as_str()) || (word.contains('=') && !word.starts_with('-'));
    words.into_iter().skip_while(is_prefix).collect()
}

fn simple_commands(script: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut current = String::new();
    for piece in PIECE.captures_iter(script) {
        if piece.name("end").is_some() {
            commands.push(std::mem::take(&mut current));
        } else if piece.name("comment").is_none() && &piece[0] != "\\\n" {
            current.push_str(&piece[0]);
        }
    }
    commands.push(current);
    let trimmed = commands.iter().map(|command| command.trim().trim_start_matches('(').trim());
    trimmed.filter(|command| !command.is_empty()).map(String::from).collect()
}

/// Whether a script pipes this command's output into one that examines it.
fn is_examined(command: &str, script: &str) -> bool {
    let Some((_, rest)) = script.split_once(command) else { return false };
    PIPE.captures(rest).is_some_and(|found| !["cat", "tee"].contains(&&found[1]))
}

struct Expander<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    steps: Steps,
}

impl Expander<'_> {
    /// `folder` is the working directory, relative to the repository's root.
    fn script(&mut self, script: &str, folder: &str, depth: usize, call: Call) {
        let mut folder = folder.to_owned();
        for command in simple_commands(script) {
            let words = words(&command);
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            if let ["cd", inner] = words[..]
                && !inner.contains('$')
            {
                folder = join(&folder, inner);
            }
            self.add_shadowing_files(&words, &folder);
            let may_expand = depth < MAX_DEPTH && self.steps.commands.len() < MAX_STEPS;
            let call = if is_examined(&command, script) { Call::AsSubject } else { call };
            if !may_expand || self.follow(&words, &folder, depth + 1, call).is_none() {
                self.steps.commands.push(command);
            }
        }
    }

    /// `python -m` looks in the working directory first, so a new file there can take the place of the tool.
    fn add_shadowing_files(&mut self, words: &[&str], folder: &str) {
        if !words.windows(2).any(|pair| pair[0] == "-m" && PYTHON_TOOLS.contains(&pair[1])) {
            return;
        }
        let runs_pytest = words.contains(&"pytest");
        let is_used = |tool: &&str| words.contains(tool) || (runs_pytest && ["_pytest", "pluggy"].contains(tool));
        for tool in PYTHON_TOOLS.into_iter().filter(is_used) {
            let paths = [format!("{tool}.py"), format!("{tool}/__init__.py")].map(|name| join(folder, &name));
            // A repository that has the module already is that tool's own.
            if paths.iter().all(|path| (self.read)(path).is_none()) {
                self.steps.scripts.extend(paths);
            }
        }
    }

    /// Returns `None` if the command leads to no further commands that the repository spells out.
    fn follow(&mut self, words: &[&str], folder: &str, depth: usize, call: Call) -> Option<()> {
        let (&program, arguments) = words.split_first()?;
        let operand = arguments.iter().copied().find(|word| !word.starts_with('-'));
        match program {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_script(arguments, folder, depth),
            "make" | "gmake" | "$(MAKE)" => match arguments {
                ["-C", inner, rest @ ..] => self.recipes(&MAKEFILES, rest, &join(folder, inner), depth),
                _ => self.recipes(&MAKEFILES, arguments, folder, depth),
            },
            "just" => self.recipes(&JUSTFILES, arguments, folder, depth),
            _ if SHELLS.contains(&program) => {
                let is_inline = arguments.iter().any(|word| word.starts_with('-') && word.ends_with('c'));
                if is_inline {
                    self.script(operand?, folder, depth, call);
                } else {
                    let script = self.use_file(folder, operand?, call)?;
                    self.script(&script, folder, depth, Call::AsSubject);
                }
                Some(())
            }
            _ if INTERPRETERS.contains(&program) => {
                if let [script, ..] = arguments {
                    self.use_file(folder, script, call);
                }
                None
            }
            _ if program.contains('/') => {
                let script = self.use_file(folder, program, call)?;
                let first_line = script.lines().next()?.trim_end();
                let is_shell = !first_line.starts_with("#!") || first_line.split(' ').any(|word| word.ends_with("sh"));
                is_shell.then(|| self.script(&script, folder, depth, Call::AsSubject))
            }
            _ => None,
        }
    }

    fn use_file(&mut self, folder: &str, name: &str, call: Call) -> Option<String> {
        let path = join(folder, name);
        let text = (self.read)(&path)?;
        if belongs_to_the_check(&path, &text, call) {
            self.steps.scripts.insert(path);
        }
        Some(text)
    }

    fn package_script(&mut self, arguments: &[&str], folder: &str, depth: usize) -> Option<()> {
        let (name, extra) = match arguments {
            ["run" | "run-script", name, extra @ ..] | [name, extra @ ..] => (*name, extra),
            [] => return None,
        };
        let manifest = (self.read)(&join(folder, "package.json"))?;
        let manifest: Value = serde_json::from_str(manifest.trim_start_matches('\u{feff}')).ok()?;
        let script = |prefix: &str| manifest["scripts"][format!("{prefix}{name}")].as_str();
        let extra = shlex::try_join(extra.iter().copied().filter(|word| *word != "--")).ok()?;
        let main = format!("{} {extra}", script("")?);
        // The name stays among the commands, since a workspace's packages have scripts of that name too.
        self.steps.commands.push(format!(": {name}"));
        for script in [script("pre"), Some(&main), script("post")].into_iter().flatten() {
            self.script(script, folder, depth, Call::ForVerdict);
        }
        Some(())
    }

    fn recipes(&mut self, file_names: &[&str], arguments: &[&str], folder: &str, depth: usize) -> Option<()> {
        let mut paths = file_names.iter().map(|name| join(folder, name));
        let (file, path) = paths.find_map(|path| Some(((self.read)(&path)?, path)))?;
        let file = file.replace("\\\n", " ");
        let targets: Vec<&str> =
            arguments.iter().copied().filter(|word| !word.starts_with('-') && !word.contains('=')).collect();
        let goals = self.steps.makefiles.entry(path).or_default();
        goals.extend(targets.iter().map(|target| target.to_string()));
        if targets.is_empty() {
            goals.insert(String::new());
        }
        let mut lines = Vec::new();
        for target in targets {
            recipe_lines(&file, target, &mut BTreeSet::new(), &mut lines);
        }
        for line in &lines {
            self.script(line, folder, depth, Call::ForVerdict);
        }
        (!lines.is_empty()).then_some(())
    }
}

/// Adds the lines of a target's prerequisites, and then its own.
fn recipe_lines<'a>(file: &'a str, target: &'a str, seen: &mut BTreeSet<&'a str>, lines: &mut Vec<&'a str>) {
    if seen.len() >= MAX_STEPS || !seen.insert(target) {
        return;
    }
    let mut in_target = false;
    for line in file.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        if line.starts_with([' ', '\t']) {
            if in_target {
                lines.push(line.trim_start_matches([' ', '\t', '@', '-', '+']));
            }
            continue;
        }
        let (names, prerequisites) = line.split_once(':').unwrap_or_default();
        in_target = !prerequisites.starts_with('=') && names.split_whitespace().any(|name| name == target);
        if in_target {
            for prerequisite in prerequisites.split_whitespace() {
                recipe_lines(file, prerequisite, seen, lines);
            }
        }
    }
}

fn join(folder: &str, name: &str) -> String {
    let mut parts: Vec<&str> = folder.split('/').filter(|part| !part.is_empty()).collect();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." if !parts.is_empty() => parts.truncate(parts.len() - 1),
            part => parts.push(part),
        }
    }
    if Path::new(name).is_absolute() { name.into() } else { parts.join("/") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_targets_and_hooks_are_followed_in_order() {
        let read = |path: &str| {
            let text = match path {
                "Makefile" => {
                    "A := b:c\ntest: build\n\t@sh scripts/test.sh\n\nbuild:\n\tcc a.c \\\n\t-o a\nother:\n\trm a\n"
                }
                "scripts/test.sh" => "#!/bin/sh\n# a; comment\ncd web && npm test -- --ci 2>&1 # why\necho 'a && b'\n",
                "web/package.json" => r#"{"scripts": {"test": "jest", "posttest": "node lint.js"}}"#,
                "web/lint.js" => "",
                _ => return None,
            };
            Some(text.to_owned())
        };
        let steps = expand("CI=1 make test", &read);
        let programs: Vec<String> = steps.commands.iter().map(|command| words(command)[0].clone()).collect();
        assert_eq!(programs, ["cc", "cd", ":", "jest", "node", "echo"]);
        assert_eq!(Vec::from_iter(steps.scripts), ["scripts/test.sh", "web/lint.js"]);
        assert_eq!(Vec::from_iter(&steps.makefiles["Makefile"]), ["test"]);
    }

    #[test]
    fn a_script_that_calls_itself_comes_to_an_end() {
        let steps = expand("./loop.sh", &|_| Some("./loop.sh; ./loop.sh; ./loop.sh; ./loop.sh".into()));
        assert!(steps.commands.len() < 2 * MAX_STEPS);
    }
}
