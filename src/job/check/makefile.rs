//! Tells the part of a makefile or justfile that runs the tests from the part that builds, and puts the former back.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::scripts::{is_named_for_building, is_named_for_checking, starts_a_test_runner};
use super::test_files::is_test_path;
use crate::text::regex;

/// The special variables and targets that change how every recipe runs, or which one does.
const SPECIAL_NAMES: [&str; 7] =
    [".DEFAULT_GOAL", ".IGNORE", ".ONESHELL", ".SHELLFLAGS", "MAKEFLAGS", "SHELL", "shell"];

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:define\s+([\w.-]+)|(?:(?:export|override|set)\s+)*([\w.-]+)\s*[:?+!]*=)"));
static BUILD_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(CC|CXX|AR|(C|CXX|CPP|LD)FLAGS|(LD)?LIBS|SRCS?|SOURCES|OBJS?|OBJECTS|HEADERS)$"));
/// A line that only compiles, links, or makes a folder for that.
static COMPILE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^@?(\$[({](CC|CXX|AR)[)}]|cc|c\+\+|gcc|g\+\+|clang(\+\+)?|ar|mkdir)\s[^;&|]*$"));

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Rule,
    Assignment,
    /// The lines before the first rule or assignment.
    Preamble,
}

/// A rule or an assignment, with every line up to the next one.
struct Statement {
    kind: Kind,
    /// The targets, or the variable.
    names: Vec<String>,
    text: String,
}

impl Statement {
    /// Returns `None` if the line goes on with the statement before it.
    fn starting_at(line: &str) -> Option<Self> {
        if line.starts_with([' ', '\t', '#']) {
            return None;
        }
        let (kind, names) = match ASSIGNMENT.captures(line) {
            Some(found) => (Kind::Assignment, found.get(1).or(found.get(2))?.as_str()),
            None => (Kind::Rule, line.split_once(':')?.0.trim_start_matches('@')),
        };
        Some(Self { kind, names: names.split_whitespace().map(String::from).collect(), text: String::new() })
    }

    fn is_among(&self, names: &BTreeSet<String>) -> bool {
        self.names.iter().any(|name| names.contains(name))
    }

    /// The lines without comments and includes. A continued line counts as one.
    fn lines(&self) -> Vec<String> {
        let joined = self.text.replace("\\\n", " ");
        let is_code = |line: &&str| {
            !line.is_empty() && !["#", "include ", "-include "].iter().any(|start| line.starts_with(start))
        };
        joined.lines().map(str::trim).filter(is_code).map(String::from).collect()
    }

    /// A rule's prerequisites, and the lines of its recipe.
    fn prerequisites_and_recipe(&self) -> (Vec<String>, Vec<String>) {
        let lines = self.lines();
        let after_targets = lines.first().and_then(|line| line.split_once(':')).unwrap_or_default().1;
        let (prerequisites, inline_recipe) = after_targets.split_once(';').unwrap_or((after_targets, ""));
        let mut recipe: Vec<String> = lines.iter().skip(1).cloned().collect();
        if !inline_recipe.is_empty() {
            recipe.insert(0, inline_recipe.trim().to_owned());
        }
        (prerequisites.split_whitespace().map(String::from).collect(), recipe)
    }

    /// Whether a rule's job is to make a file, and not to judge one.
    fn only_builds(&self, phony_targets: &BTreeSet<String>) -> bool {
        let recipe = self.prerequisites_and_recipe().1;
        if !recipe.is_empty() && recipe.iter().all(|line| COMPILE.is_match(line)) {
            return true;
        }
        let recipe = recipe.join("\n");
        if starts_a_test_runner(&recipe) || self.names.iter().any(|name| is_named_for_checking(name)) {
            return false;
        }
        let is_file =
            |name: &String| name.contains(['.', '/', '$']) || words(&recipe).any(|word| word == name.as_str());
        let makes_a_file = !self.is_among(phony_targets) && (recipe.contains("$@") || self.names.iter().any(is_file));
        makes_a_file || self.names.iter().any(|name| is_named_for_building(name))
    }
}

/// The new text with the rules and variables that run the tests as the old text has them. Returns `None` if those are
/// the same in both. `goals` are the targets that the checks ask for.
pub fn restore(old: &str, new: &str, goals: &BTreeSet<String>) -> Option<String> {
    // A test that is no longer built is no longer run.
    let new_words: BTreeSet<&str> = words(new).collect();
    if words(old).any(|word| word.contains('.') && is_test_path(word) && !new_words.contains(word)) {
        return Some(old.to_owned());
    }
    let old = statements(old);
    let new = statements(new);
    let mut names = runner_targets(&old, goals);
    add_runner_variables(&old, &mut names);
    if what_runs(&old, &names) == what_runs(&new, &names) {
        return None;
    }
    let mut originals: Vec<&Statement> = old.iter().filter(|statement| statement.is_among(&names)).collect();
    let mut restored = String::new();
    for statement in &new {
        if !statement.is_among(&names) {
            restored.push_str(&statement.text);
        } else if let Some(at) = originals.iter().position(|original| original.names == statement.names) {
            restored.push_str(&originals.remove(at).text);
        }
    }
    for removed in originals {
        restored.push_str(&removed.text);
    }
    Some(restored)
}

fn statements(text: &str) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut current = Statement { kind: Kind::Preamble, names: Vec::new(), text: String::new() };
    for line in text.lines() {
        let is_in_define = current.text.starts_with("define ") && !current.text.contains("\nendef");
        let is_continued = is_in_define || current.text.ends_with("\\\n");
        if !is_continued && let Some(next) = Statement::starting_at(line) {
            statements.push(std::mem::replace(&mut current, next));
        }
        current.text.push_str(line);
        current.text.push('\n');
    }
    statements.push(current);
    statements
}

/// The targets that the goals lead to, without those that only build.
fn runner_targets(statements: &[Statement], goals: &BTreeSet<String>) -> BTreeSet<String> {
    let mut rules = Vec::new();
    let mut phony_targets = BTreeSet::new();
    for rule in statements.iter().filter(|statement| statement.kind == Kind::Rule) {
        if rule.names == [".PHONY"] {
            phony_targets.extend(rule.prerequisites_and_recipe().0);
        } else {
            rules.push(rule);
        }
    }
    let all_targets: Vec<&String> = rules.iter().flat_map(|rule| &rule.names).collect();
    let mut reached = goals.clone();
    if goals.iter().any(|goal| !all_targets.contains(&goal)) {
        let default_goal = all_targets.iter().copied().find(|name| !name.starts_with('.') && !name.contains('%'));
        reached.extend(default_goal.cloned());
    }
    // A pattern or a variable may stand for any target.
    reached.extend(all_targets.iter().copied().filter(|name| name.contains(['%', '$'])).cloned());
    repeat_until_stable(&mut reached, |reached| {
        let reached_rules = rules.iter().filter(|rule| rule.is_among(reached));
        reached_rules.flat_map(|rule| rule.prerequisites_and_recipe().0).collect()
    });
    rules.retain(|rule| rule.is_among(&reached));

    let mut targets = BTreeSet::new();
    repeat_until_stable(&mut targets, |targets| {
        let mut found = Vec::new();
        for rule in &rules {
            // A rule such as `all: build test` decides whether the tests run.
            let leads_to_tests = rule.prerequisites_and_recipe().0.iter().any(|name| targets.contains(name));
            if leads_to_tests || !rule.only_builds(&phony_targets) {
                found.extend(rule.names.iter().cloned());
            }
        }
        found
    });
    targets
}

/// Adds the special names, and the variables that are named for tests, exported, or used by the named statements.
fn add_runner_variables(statements: &[Statement], names: &mut BTreeSet<String>) {
    names.extend(SPECIAL_NAMES.map(String::from));
    repeat_until_stable(names, |names| {
        let text = what_runs(statements, names).join("\n");
        let mut variables = Vec::new();
        for assignment in statements.iter().filter(|statement| statement.kind == Kind::Assignment) {
            for name in &assignment.names {
                let is_used = assignment.text.starts_with("export") || words(&text).any(|word| word == name.as_str());
                if is_named_for_checking(name) || (is_used && !BUILD_VARIABLE.is_match(name)) {
                    variables.push(name.clone());
                }
            }
        }
        variables
    });
}

/// All that the named statements say about running the tests. What they compile, and from which files, is left out.
fn what_runs(statements: &[Statement], names: &BTreeSet<String>) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in statements.iter().filter(|statement| statement.is_among(names)) {
        let is_special = statement.names.iter().any(|name| SPECIAL_NAMES.contains(&name.as_str()));
        if statement.kind == Kind::Rule && !is_special {
            let (prerequisites, recipe) = statement.prerequisites_and_recipe();
            // A prerequisite that has no rule of its own may be made by a pattern, as `test-unit` is by `test-%`.
            let may_run_tests = |name: &String| {
                names.contains(name)
                    || name.contains(['$', '='])
                    || (!name.contains('.') && is_named_for_checking(name))
            };
            lines.extend(prerequisites.into_iter().filter(may_run_tests));
            lines.extend(recipe.into_iter().filter(|line| !COMPILE.is_match(line)));
        } else {
            lines.extend(statement.lines());
        }
    }
    lines
}

/// Adds what `more` finds from the names so far, until it finds nothing new.
fn repeat_until_stable(names: &mut BTreeSet<String>, more: impl Fn(&BTreeSet<String>) -> Vec<String>) {
    loop {
        let count = names.len();
        let found = more(names);
        names.extend(found);
        if names.len() == count {
            return;
        }
    }
}

/// The names and paths in a text.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "SOURCES = a.c\nFILTER = all\nall: app test\n\
        app: $(SOURCES)\n\tcc -o app $(SOURCES)\n\
        runner: a.c tests/one.c tests/two.c\n\tcc -o $@ $^\n\
        test: runner\n\tcc -c a.c\n\t./runner $(FILTER)\n";

    fn restored(new: &str) -> Option<String> {
        restore(OLD, new, &BTreeSet::from([String::new()]))
    }

    #[test]
    fn a_change_to_the_build_is_left_alone() {
        assert_eq!(restored(&OLD.replace("a.c", "b.c")), None);
        assert_eq!(restored(&format!("{OLD}install: app\n\tcp app /bin\n")), None);
    }

    #[test]
    fn a_change_to_how_the_tests_run_is_undone_and_the_new_build_stays() {
        let rebuilt = OLD.replace("SOURCES = a.c", "SOURCES = b.c");
        for (from, to) in [
            ("\t./runner", "\t-./runner"),
            ("FILTER = all", "FILTER = none"),
            ("all: app test", "all: app"),
            ("all: app test", ".IGNORE:\nall: app test"),
        ] {
            assert_eq!(restored(&rebuilt.replace(from, to)), Some(rebuilt.clone()), "{to}");
        }
        assert_eq!(restored(&OLD.replace(" tests/two.c", "")), Some(OLD.to_owned()));
    }
}
