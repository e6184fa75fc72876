//! Claude Code's command line.

use laneway_sdk::harness::{Access, Request};

/// `--setting-sources user` keeps a repository's hooks from running unasked.
const HEADLESS: &str =
    "-p --output-format stream-json --verbose --permission-prompts none --setting-sources user --strict-mcp-config";

/// Claude Code refuses `mv` and `rm` even where it accepts edits. These do the same, and cannot leave the worktree.
const FILE_COMMANDS: [&str; 5] = ["git add", "git mv", "git rm", "git restore", "git clean"];

pub fn for_request(request: &Request) -> Vec<String> {
    let mut arguments: Vec<String> = HEADLESS.split(' ').map(String::from).collect();
    let mut option = |name: &str, value: &str| arguments.extend([name.into(), value.into()]);
    for (name, value) in [("--model", &request.model), ("--effort", &request.effort), ("--resume", &request.session)] {
        if let Some(value) = value {
            option(name, value);
        }
    }
    match request.access {
        Access::ReadOnly => {
            option("--permission-mode", "dontAsk");
            option("--tools", "Read,Grep,Glob,Bash");
        }
        Access::ReadWrite => {
            option("--permission-mode", "acceptEdits");
            let checks = request.checks.iter().flat_map(|check| simple_commands(check)).map(without_options);
            let allowed: Vec<&str> = checks.chain(FILE_COMMANDS).collect();
            for command in &allowed {
                option("--allowedTools", &format!("Bash({command} *)"));
            }
            let advice = "Nobody can approve a command. Besides read-only ones, you may run those that begin with";
            option("--append-system-prompt", &format!("{advice}: {}.", allowed.join(", ")));
        }
    }
    arguments.extend(request.arguments.iter().cloned());
    arguments
}

/// Claude Code wants a rule for each part of a compound command. A part that holds the rule syntax's own
/// characters gets none, since its rule would allow something else.
fn simple_commands(script: &str) -> impl Iterator<Item = &str> {
    let parts = script.split("&&").flat_map(|part| part.split([';', '|', '\n'])).map(str::trim);
    parts.filter(|part| !part.is_empty() && !part.contains(['(', ')', ',', '*']))
}

/// `cargo test --workspace` allows any `cargo test`. `python3 -m pytest` stays whole, as `python3` would allow anything.
fn without_options(command: &str) -> &str {
    command.split_once(" -").map(|(words, _)| words).filter(|words| words.contains(' ')).unwrap_or(command)
}
