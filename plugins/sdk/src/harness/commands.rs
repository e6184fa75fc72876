//! The shell commands that a worker may run, for programs that confine by a list.

use super::Request;

/// They stand in for `mv` and `rm`, and cannot leave the worktree.
const FILE_COMMANDS: [&str; 8] =
    ["git add", "git mv", "git rm", "git restore", "git clean", "git status", "git diff", "git log"];

/// Allowed where a check uses the same tool.
const BUILD_COMMANDS: [&str; 10] = [
    "cargo build",
    "cargo check",
    "cargo clippy",
    "cargo fmt",
    "go build",
    "go vet",
    "npm run build",
    "pnpm run build",
    "yarn run build",
    "bun run build",
];

/// Each allows any command that begins with these words.
pub struct Commands(pub Vec<String>);

impl Commands {
    pub fn for_worker(request: &Request) -> Self {
        // A part that holds a rule syntax's own characters gets no rule, since that would allow something else.
        let checks =
            request.checks.iter().flat_map(|check| parts(check)).filter(|part| !part.contains(['(', ')', ',', '*']));
        let checks: Vec<&str> = checks.map(without_options).collect();
        let uses = |command: &&str| checks.iter().any(|check| check.split(' ').next() == command.split(' ').next());
        let builds: Vec<&str> = BUILD_COMMANDS.into_iter().filter(uses).collect();
        Self(checks.into_iter().chain(builds).chain(FILE_COMMANDS).map(String::from).collect())
    }

    pub fn allow(&self, script: &str) -> bool {
        let begins = |part: &str, prefix: &str| {
            part.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let script = script.replace("2>&1", "");
        !script.replace("&&", "").contains(['$', '`', '<', '>', '&', '('])
            && parts(&script).next().is_some()
            && parts(&script).all(|part| self.0.iter().any(|prefix| begins(part, prefix)))
    }

    pub fn add_to(&self, prompt: &str) -> String {
        format!(
            "{prompt}\n\nNobody can approve a shell command. You may run those that begin with: {}.\n",
            self.0.join(", ")
        )
    }
}

fn parts(script: &str) -> impl Iterator<Item = &str> {
    script.split("&&").flat_map(|part| part.split([';', '|', '\n'])).map(str::trim).filter(|part| !part.is_empty())
}

/// `cargo test --workspace` allows any `cargo test`. `python3 -m x` and `uv run --frozen x` stay whole, as less would allow anything.
fn without_options(command: &str) -> &str {
    command
        .split_once(" -")
        .map(|(words, _)| words)
        .filter(|words| {
            words.contains(' ') && ![" run", " exec", " dlx"].iter().any(|wrapper| words.ends_with(wrapper))
        })
        .unwrap_or(command)
}
