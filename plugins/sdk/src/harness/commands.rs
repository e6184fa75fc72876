//! The shell commands that an agent may run, for agent programs that take an allowlist.

use super::Request;

/// These git commands replace `mv` and `rm`, because they cannot reach outside the worktree.
const FILE_COMMANDS: [&str; 8] =
    ["git add", "git mv", "git rm", "git restore", "git clean", "git status", "git diff", "git log"];

/// A build command is allowed if one of the checks runs the same program.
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

/// An allowlist of shell commands. The default allows none.
#[derive(Default)]
pub struct AllowedCommands {
    /// A command is allowed if it begins with the words of one of these prefixes.
    pub prefixes: Vec<String>,
}

impl AllowedCommands {
    /// Allows the request's checks, the build commands that go with them, and the file commands.
    pub fn for_request(request: &Request) -> Self {
        let mut checks: Vec<&str> = Vec::new();
        for script in &request.checks {
            for command in split_commands(script) {
                // These characters are special in the programs' rules, so a rule with one would allow something else.
                if !command.contains(['(', ')', ',', '*']) {
                    checks.push(without_options(command));
                }
            }
        }

        let mut prefixes = checks.clone();
        for build in BUILD_COMMANDS {
            if checks.iter().any(|check| program_of(check) == program_of(build)) {
                prefixes.push(build);
            }
        }
        prefixes.extend(FILE_COMMANDS);
        Self { prefixes: prefixes.into_iter().map(String::from).collect() }
    }

    /// Returns whether the script consists only of allowed commands.
    pub fn allows(&self, script: &str) -> bool {
        let script = script.replace("2>&1", "");
        // Substitutions, redirections, background jobs and subshells could do things that no prefix shows.
        if script.replace("&&", "").contains(['$', '`', '<', '>', '&', '(']) {
            return false;
        }
        let commands = split_commands(&script);
        !commands.is_empty() && commands.iter().all(|command| self.allows_command(command))
    }

    fn allows_command(&self, command: &str) -> bool {
        self.prefixes.iter().any(|prefix| starts_with_words(command, prefix))
    }

    /// Returns the prompt with a paragraph that tells the agent which commands it may run.
    pub fn append_to_prompt(&self, prompt: &str) -> String {
        let prefixes = self.prefixes.join(", ");
        format!("{prompt}\n\nNobody can approve a shell command. You may run those that begin with: {prefixes}.\n")
    }
}

/// Splits a script at `&&`, `;`, `|` and line ends.
fn split_commands(script: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    for part in script.split("&&") {
        for command in part.split([';', '|', '\n']) {
            let command = command.trim();
            if !command.is_empty() {
                commands.push(command);
            }
        }
    }
    commands
}

fn program_of(command: &str) -> &str {
    command.split(' ').next().unwrap_or(command)
}

fn starts_with_words(command: &str, words: &str) -> bool {
    command.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// Cuts a command at its first option, so that the check `cargo test --workspace` allows any `cargo test`.
///
/// Commands such as `python3 -m x` and `uv run --frozen x` stay whole, because the cut form could run anything.
fn without_options(command: &str) -> &str {
    let Some((words, _options)) = command.split_once(" -") else { return command };
    let has_subcommand = words.contains(' ');
    let runs_other_programs = [" run", " exec", " dlx"].iter().any(|subcommand| words.ends_with(subcommand));
    if has_subcommand && !runs_other_programs { words } else { command }
}
