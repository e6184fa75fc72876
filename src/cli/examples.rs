//! The examples in `--help`.

/// For each subcommand, its example command lines and what they are for. The empty name is the program itself.
const EXAMPLES: [(&str, &[(&str, &str)]); 25] = [
    (
        "",
        &[
            ("demo", "see a whole run, with no account"),
            ("plan 'Add rate limiting'", "have an agent draft tasks.toml"),
            ("run", "work through it"),
            ("integrate", "bring in what landed"),
        ],
    ),
    (
        "plan",
        &[
            ("plan 'Redo the login page' --attach sketch.png", "draft tasks.toml"),
            ("plan --refine 'Split the parser task'", "revise it"),
        ],
    ),
    ("tasks", &[("tasks", "the repository's plan"), ("tasks specs/login/tasks.md", "another")]),
    (
        "run",
        &[
            ("run --dry-run", "see the order and the critical path"),
            ("run --jobs 8 --budget-usd 20 --detach", "in the background, within a budget"),
            ("run fix-bug --goal 'Dates are off by one'", "a workflow"),
            ("run --until 'No lint warnings' --max-rounds 3", "plan, run and judge in turn"),
        ],
    ),
    ("wait", &[("wait --timeout 10m", "exit 3 if the run is not over by then")]),
    ("events", &[("events --follow --json", "one JSON object a line")]),
    ("report", &[("report", "as Markdown"), ("report --json", "for a program")]),
    ("diff", &[("diff parser", "a patch that `git apply` takes")]),
    (
        "resume",
        &[
            ("resume", "after a pause, a stop or a crash"),
            ("resume --retry-failed --reload", "after mending the settings"),
        ],
    ),
    ("add", &[("add docs --prompt 'Document the flag' --needs flag", "one more task for the latest run")]),
    ("retry", &[("retry parser --note 'Keep the old API'", "with advice")]),
    ("steer", &[("steer parser 'Use the existing lexer'", "while its agent works")]),
    ("approve", &[("approve deploy", "let a task start"), ("approve --suggestion 1", "take the planner's changes")]),
    ("sync", &[("sync", "after main has moved")]),
    ("revert", &[("revert parser --reason 'It drops comments'", "then `laneway resume` does it again")]),
    ("split", &[("split", "every unfinished task"), ("split --only parser", "one, and those tied to it")]),
    ("combine", &[("combine RUN1 RUN2", "then `laneway integrate`")]),
    ("integrate", &[("integrate", "into your branch"), ("integrate --pr", "as a pull request, through gh or glab")]),
    ("plugin", &[("plugin new my-format", "write a crate"), ("plugin add my-format/my-format.wasm", "pin it")]),
    ("ui", &[("ui --port 4000", "then open the printed link")]),
    (
        "worker",
        &[
            ("worker --temporal 127.0.0.1:7233", "on this machine"),
            ("worker --temporal temporal.example.com:7233 --tls --queue large", "elsewhere"),
        ],
    ),
    ("serve", &[("serve", "an editor starts this, and speaks JSON-RPC on its stdin and stdout")]),
    ("mcp", &[("-C ~/project mcp", "the command to give your agent's list of MCP servers")]),
    ("schema", &[("schema tasks", "for your editor's TOML support")]),
    ("completions", &[("completions zsh", "save it as _laneway in a folder of your fpath")]),
];

const EXIT_STATUSES: &str =
    "Exit status: 0 done; 1 work was not accepted; 2 the command could not run; 3 the run is not over; 130 Ctrl-C";

pub fn add_to(mut program: clap::Command) -> clap::Command {
    for (name, examples) in EXAMPLES {
        let help = format_examples(examples);
        if name.is_empty() {
            program = program.after_help(format!("{help}\n\n{EXIT_STATUSES}"));
        } else {
            program = program.mut_subcommand(name, |subcommand| subcommand.after_help(help));
        }
    }
    program
}

fn format_examples(examples: &[(&str, &str)]) -> String {
    let width = examples.iter().map(|(line, _)| line.len()).max().unwrap_or(0);
    let lines: String =
        examples.iter().map(|(line, purpose)| format!("\n  laneway {line:width$}  # {purpose}")).collect();
    format!("Examples:{lines}")
}

#[test]
fn every_example_is_a_valid_command_line() {
    for (line, _) in EXAMPLES.iter().flat_map(|(_, examples)| *examples) {
        super::clap_command().try_get_matches_from(shlex::split(&format!("laneway {line}")).unwrap()).unwrap();
    }
}
