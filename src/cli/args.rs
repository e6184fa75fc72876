//! The command line's arguments. Doc comments here are its help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::protocol::{
    Document, DraftPlan, Limits, OfRun, OfTask, PluginKind, ResumeRun, StartRun, TellTask, Unit, WorkerArgs,
};
use crate::service::Hosting;

/// Runs a plan of coding tasks with many AI agents at once, and lands only what passed the project's checks.
#[derive(Parser)]
#[command(name = "laneway", version)]
pub struct Cli {
    /// Run as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a whole run on a scratch project; needs no account or network
    Demo {
        /// Use a real agent, such as `claude`, in place of the scripted one
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// The model for that agent
        #[arg(long, value_name = "M", requires = "agent")]
        model: Option<String>,
    },
    /// Write laneway.toml from what the project's files imply
    Init,
    /// Say what would stop a run
    Doctor,
    /// Have an agent study the repository and draft a plan
    Plan(PlanArgs),
    /// List tasks, done ones included
    Tasks(WhichPlan),
    /// Run the open tasks
    Run(RunArgs),
    /// Say how a run stands
    Status(WhichRun),
    /// Wait until a run is over
    Wait {
        #[command(flatten)]
        run: WhichRun,
        /// Give up after this long, such as 90s or 2h
        #[arg(long, value_name = "D", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// Print a run's events
    Events {
        #[command(flatten)]
        run: WhichRun,
        /// Start after the event with this number
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: u64,
        /// Go on printing until the run is over
        #[arg(long, short)]
        follow: bool,
    },
    /// Say what became of each task, and where the time went
    Report(WhichRun),
    /// List the repository's runs, to compare them
    Runs,
    /// Print what a task's agents and failed checks printed
    Logs(WhichTask),
    /// Print a task's change
    Diff(WhichTask),
    /// Open a task's saved work in a worktree of your own
    Checkout(WhichTask),
    /// Let running work finish, and start no more
    Pause(WhichRun),
    /// End running work now, and keep it
    Stop(WhichRun),
    /// Go on with a run
    Resume(ResumeArgs),
    /// Change how many agents a run uses at once
    Jobs {
        #[arg(value_name = "N")]
        jobs: usize,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Add a task to a run
    Add {
        #[command(flatten)]
        task: WhichTask,
        /// What the agent is to do
        #[arg(long, value_name = "TEXT")]
        prompt: String,
        /// Tasks that must land first, separated by commas
        #[arg(long, value_name = "IDS", value_delimiter = ',')]
        needs: Vec<String>,
        /// The repository that it works in
        #[arg(long, value_name = "NAME")]
        repo: Option<String>,
    },
    /// Give a task a fresh set of attempts
    Retry {
        #[command(flatten)]
        task: WhichTask,
        /// Tell the agent this
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Use another agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Drop a task from a run, and let its dependents go on
    Skip(WhichTask),
    /// Override a review's or a gate's verdict; the checks still apply
    Accept {
        #[command(flatten)]
        task: WhichTask,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// Refuse unless the task's work is still this ref
        #[arg(long, value_name = "REF")]
        work: Option<String>,
    },
    /// Send a message to a task's agent
    Steer(MessageArgs),
    /// Answer the question that a task's agent asked
    Answer {
        #[command(flatten)]
        message: MessageArgs,
        /// Refuse unless this is still the number of the open question
        #[arg(long, value_name = "N")]
        question: Option<u32>,
    },
    /// Let a task start, or take a planner's suggestion
    Approve {
        /// The task's id
        #[arg(required_unless_present = "suggestion", conflicts_with = "suggestion")]
        task: Option<String>,
        /// The number of a suggestion
        #[arg(long, value_name = "N")]
        suggestion: Option<u32>,
        /// Refuse unless this is still the revision of the task's text
        #[arg(long, value_name = "N", requires = "task")]
        revision: Option<u32>,
        /// The run [default: the latest]
        #[arg(long, value_name = "RUN")]
        run: Option<String>,
    },
    /// Turn a planner's suggestion down
    Decline {
        #[arg(value_name = "N")]
        suggestion: u32,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Bring a base that has moved into a run, through the resolver and the checks
    Sync(WhichRun),
    /// Take a landed task and its dependents out of a run, and open them again
    Revert {
        #[command(flatten)]
        task: WhichTask,
        /// Told to the agents that do the tasks again
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Move unfinished tasks, with their saved work, to a new run
    Split {
        #[command(flatten)]
        run: WhichRun,
        /// Only these tasks and the unfinished ones tied to them, separated by commas
        #[arg(long, value_name = "IDS", value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Merge runs into one new branch, which is checked
    Combine {
        #[arg(value_name = "RUN", num_args = 2.., required = true)]
        runs: Vec<String>,
    },
    /// List what agents have learnt about this repository
    Memory {
        #[command(subcommand)]
        action: Option<MemoryAction>,
    },
    /// Bring a run's branch into the branch that it started from
    Integrate {
        #[command(flatten)]
        run: WhichRun,
        /// Push the branch and open or update a pull request instead, through gh or glab
        #[arg(long)]
        pr: bool,
        /// Also publish the commits of the starting branch that the remote lacks
        #[arg(long, requires = "pr")]
        with_unpushed: bool,
        /// Go ahead although the run had no checks
        #[arg(long)]
        unverified: bool,
    },
    /// Free worktrees and old logs; never unlanded work
    Gc,
    /// Remove runs, with their branches, refs and logs; asks before it drops work that is nowhere else
    Forget {
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<String>,
        /// Do not ask
        #[arg(long)]
        force: bool,
    },
    /// Make, add and remove plugins
    #[command(subcommand)]
    Plugin(PluginAction),
    /// Serve JSON-RPC on stdio
    Serve {
        /// One message a line, in place of Content-Length headers
        #[arg(long)]
        ndjson: bool,
        /// Changes nothing; language clients pass it
        #[arg(long)]
        stdio: bool,
    },
    /// Serve MCP on stdio, so that an agent can supervise runs
    Mcp,
    /// Serve a dashboard on loopback, and print its link
    Ui {
        /// The port to listen on [default: any that is free]
        #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Carry out the attempts and checks of runs on other machines
    Worker(WorkerArgs),
    /// Print a JSON Schema
    Schema { document: Document },
    /// Print a script that completes Laneway's commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    plan: WhichPlan,
    /// Plan, run and judge in turn until this goal is met; needs a budget or --max-rounds
    #[arg(long, value_name = "GOAL")]
    until: Option<String>,
    /// Plan at most this often
    #[arg(long, value_name = "N", requires = "until")]
    max_rounds: Option<usize>,
    /// A file or an image for every task; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<String>,
    /// Run only these tasks and their open prerequisites, separated by commas
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    only: Vec<String>,
    /// Run at most this many tasks
    #[arg(long, value_name = "N")]
    max_tasks: Option<usize>,
    /// Agents at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// The agent to use
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model for that agent
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// A command to use in place of the configured checks; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    #[command(flatten)]
    budget: BudgetArgs,
    /// The branch or commit to start from [default: HEAD]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Say what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run in the background
    #[arg(long)]
    detach: bool,
    /// Integrate once every task has landed
    #[arg(long)]
    integrate: bool,
    /// Let --integrate go ahead with no checks
    #[arg(long, requires = "integrate")]
    unverified: bool,
    /// Run tasks that an earlier run holds or has landed
    #[arg(long)]
    again: bool,
    /// Start an earlier run over: its tasks as the plan now has them, with its options
    #[arg(long, value_name = "RUN", conflicts_with = "sources")]
    restart: Option<String>,
}

impl RunArgs {
    pub fn hosting(&self) -> Hosting {
        if self.detach { Hosting::Detached } else { Hosting::InProcess }
    }
}

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    run: WhichRun,
    /// Give every failed task a fresh set of attempts
    #[arg(long)]
    retry_failed: bool,
    /// Take the settings as they now stand
    #[arg(long)]
    reload: bool,
    /// Agents at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// A new limit for a run with --until
    #[arg(long, value_name = "N")]
    max_rounds: Option<usize>,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    task_budget: TaskBudgetArgs,
    /// Go on in the background
    #[arg(long)]
    detach: bool,
}

impl ResumeArgs {
    pub fn hosting(&self) -> Hosting {
        if self.detach { Hosting::Detached } else { Hosting::InProcess }
    }
}

impl From<ResumeArgs> for ResumeRun {
    fn from(args: ResumeArgs) -> Self {
        Self {
            run: args.run.run,
            retry_failed: args.retry_failed,
            reload: args.reload,
            jobs: args.jobs,
            max_rounds: args.max_rounds,
            budget: args.budget.into(),
            task_budget: args.task_budget.into(),
        }
    }
}

#[derive(Args)]
pub struct PlanArgs {
    /// What is to be done
    #[arg(required_unless_present = "refine")]
    goal: Option<String>,
    /// Revise the existing plan in this way, and show the difference
    #[arg(long, value_name = "TEXT")]
    refine: Option<String>,
    /// The file to write [default: tasks.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// A file or an image for the planner and for the plan's tasks; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<String>,
    /// The agent to plan with
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model for that agent
    #[arg(long, value_name = "M")]
    model: Option<String>,
}

impl From<PlanArgs> for DraftPlan {
    fn from(PlanArgs { goal, refine, out, force, attach, agent, model }: PlanArgs) -> Self {
        Self { goal, refine, out, force, attach, agent, model }
    }
}

#[derive(Args)]
pub struct WhichPlan {
    /// Files or folders of tasks, or one of the workflows fix-bug, build-feature and review-change [default: tasks.toml, or else the one format that is found]
    #[arg(value_name = "SOURCE")]
    pub sources: Vec<String>,
    /// What one task of a checklist is
    #[arg(long, value_enum, default_value_t)]
    pub unit: Unit,
    /// Told to every agent, and put in place of {goal} in a workflow
    #[arg(long, value_name = "TEXT")]
    pub goal: Option<String>,
}

#[derive(Subcommand)]
pub enum PluginAction {
    /// List the built-in and the pinned plugins
    List,
    /// Write the crate of a new plugin
    New {
        /// The folder to make, whose name is the plugin's
        path: String,
        #[arg(long, value_enum, default_value_t)]
        kind: PluginKind,
    },
    /// Build a plugin's crate with cargo, and print the path of the result
    Build {
        #[arg(default_value = ".")]
        path: String,
    },
    /// Copy a built plugin into the repository, and pin it in laneway.toml
    Add { path: String },
    /// Remove a pinned plugin
    Remove { name: String },
}

#[derive(Subcommand)]
pub enum MemoryAction {
    /// List the learnings
    List,
    /// Remove learnings
    Remove {
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Remove them all
        #[arg(long)]
        all: bool,
    },
}

#[derive(Args)]
pub struct BudgetArgs {
    /// Pause when the run has cost this much
    #[arg(long, value_name = "USD")]
    budget_usd: Option<f64>,
    /// Pause when the run has used this many tokens
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Pause when the run has taken this long, such as 8h
    #[arg(long, value_name = "D", value_parser = duration)]
    budget_time: Option<Duration>,
}

impl From<BudgetArgs> for Limits {
    fn from(args: BudgetArgs) -> Self {
        Self { usd: args.budget_usd, tokens: args.budget_tokens, time: args.budget_time }
    }
}

#[derive(Args)]
pub struct TaskBudgetArgs {
    /// Pause when a task has cost this much
    #[arg(long, value_name = "USD")]
    task_budget_usd: Option<f64>,
    /// Pause when a task has used this many tokens
    #[arg(long, value_name = "N")]
    task_budget_tokens: Option<u64>,
    /// Pause when a task has taken this long, such as 45m
    #[arg(long, value_name = "D", value_parser = duration)]
    task_budget_time: Option<Duration>,
}

impl From<TaskBudgetArgs> for Limits {
    fn from(args: TaskBudgetArgs) -> Self {
        Self { usd: args.task_budget_usd, tokens: args.task_budget_tokens, time: args.task_budget_time }
    }
}

#[derive(Args)]
pub struct MessageArgs {
    /// The task's id
    task: String,
    /// What to say
    text: String,
    /// The run [default: the latest]
    #[arg(value_name = "RUN")]
    run: Option<String>,
}

impl From<MessageArgs> for TellTask {
    fn from(MessageArgs { task, text, run }: MessageArgs) -> Self {
        Self { run, task, text }
    }
}

#[derive(Args)]
pub struct WhichRun {
    /// The run [default: the latest]
    #[arg(value_name = "RUN")]
    pub run: Option<String>,
}

#[derive(Args)]
pub struct WhichTask {
    /// The task's id
    pub task: String,
    /// The run [default: the latest]
    #[arg(value_name = "RUN")]
    pub run: Option<String>,
}

impl From<RunArgs> for StartRun {
    fn from(args: RunArgs) -> Self {
        Self {
            sources: args.plan.sources,
            unit: args.plan.unit,
            goal: args.plan.goal,
            tasks: None,
            until: args.until,
            max_rounds: args.max_rounds,
            attach: args.attach,
            only: args.only,
            max_tasks: args.max_tasks,
            jobs: args.jobs,
            agent: args.agent,
            model: args.model,
            checks: args.checks,
            base: args.base,
            dry_run: args.dry_run,
            integrate: args.integrate,
            unverified: args.unverified,
            again: args.again,
            restart: args.restart,
            budget: args.budget.into(),
        }
    }
}

impl From<WhichRun> for OfRun {
    fn from(WhichRun { run }: WhichRun) -> Self {
        Self { run }
    }
}

impl From<WhichTask> for OfTask {
    fn from(WhichTask { task, run }: WhichTask) -> Self {
        Self { run, task }
    }
}

/// Parses a duration such as `90s`. A bare number counts seconds.
fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
