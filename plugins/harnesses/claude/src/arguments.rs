//! Claude Code's command line.

use laneway_sdk::harness::{Access, Request};

/// `--setting-sources user` keeps a repository's hooks from running unasked.
const HEADLESS: &str =
    "-p --output-format stream-json --verbose --permission-prompts none --setting-sources user --strict-mcp-config";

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
            for command in request.checks.iter().flat_map(|check| simple_commands(check)) {
                option("--allowedTools", &format!("Bash({command} *)"));
            }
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
