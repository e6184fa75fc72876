//! The parameters of each method.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{InlineTask, Limits, PluginKind, Unit, Until};
use crate::model::{DEFAULT_QUEUE, RunOptions};

/// Unknown members are refused: a misspelt `dryRun` must not start a run.
macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

params! {
    pub struct NoParams {}

    pub struct ListTasks {
        /// Files or folders of tasks. The default is `tasks.toml`, or else the one format that is found.
        #[serde(default)]
        pub sources: Vec<String>,
        #[serde(default)]
        pub unit: Unit,
        /// Takes the place of `{goal}` in a workflow.
        pub goal: Option<String>,
        /// Unsaved text, which is read in place of its file.
        #[serde(default)]
        pub buffers: Vec<Buffer>,
    }

    pub struct Buffer {
        /// Absolute, or relative to the server's folder.
        pub path: String,
        pub text: String,
    }

    pub struct StartRun {
        /// Files or folders of tasks. The default, with no inline tasks, is as for `task/list`.
        #[serde(default)]
        pub sources: Vec<String>,
        #[serde(default)]
        pub unit: Unit,
        /// Tasks given here instead of in a file. An empty list starts nothing.
        pub tasks: Option<Vec<InlineTask>>,
        /// Told to every agent, in place of the plan's own goal.
        pub goal: Option<String>,
        /// A goal to plan, run and judge for, round after round. It needs a budget or `maxRounds`.
        pub until: Option<String>,
        pub max_rounds: Option<usize>,
        /// Files and images for every task.
        #[serde(default)]
        pub attach: Vec<String>,
        /// Run only these tasks and their open prerequisites.
        #[serde(default)]
        pub only: Vec<String>,
        pub max_tasks: Option<usize>,
        /// Agents at once.
        pub jobs: Option<usize>,
        pub agent: Option<String>,
        pub model: Option<String>,
        /// Shell commands that take the place of the configured checks.
        #[serde(default)]
        pub checks: Vec<String>,
        /// Limits for the whole run, in place of the configured ones.
        #[serde(default)]
        pub budget: Limits,
        /// The branch or commit to start from. The default is `HEAD`.
        pub base: Option<String>,
        /// Say what would run, and run nothing.
        #[serde(default)]
        pub dry_run: bool,
        /// Run tasks that an earlier run holds or has landed.
        #[serde(default)]
        pub again: bool,
        /// An earlier run to start over: its tasks as the plan now has them, with its options unless others are given.
        pub restart: Option<String>,
        /// Integrate once every task has landed.
        #[serde(default)]
        pub integrate: bool,
        /// Let `integrate` go ahead with no checks.
        #[serde(default)]
        pub unverified: bool,
    }

    pub struct DraftPlan {
        pub goal: Option<String>,
        /// How to revise the plan that the file holds, in place of drafting a new one.
        pub refine: Option<String>,
        /// The file to write. The default is `tasks.toml`.
        pub out: Option<String>,
        /// Replace the file, if it exists.
        #[serde(default)]
        pub force: bool,
        /// Files and images for the planner, and for the plan's tasks.
        #[serde(default)]
        pub attach: Vec<String>,
        pub agent: Option<String>,
        pub model: Option<String>,
    }

    pub struct OfSuggestion {
        pub run: Option<String>,
        pub suggestion: u32,
    }

    pub struct RevertTask {
        pub run: Option<String>,
        pub task: String,
        /// Told to the agents that do the tasks again.
        pub reason: Option<String>,
    }

    pub struct SplitRun {
        pub run: Option<String>,
        /// The default is every unfinished task. Unfinished prerequisites and dependents go with those that are named.
        #[serde(default)]
        pub tasks: Vec<String>,
    }

    pub struct CombineRuns {
        pub runs: Vec<String>,
    }

    pub struct ForgetRuns {
        pub runs: Vec<String>,
        /// Go ahead although that drops work which is nowhere else.
        #[serde(default)]
        pub force: bool,
    }

    pub struct OfRun {
        /// The default is the repository's latest run.
        pub run: Option<String>,
    }

    pub struct WaitForRun {
        pub run: Option<String>,
        /// With none, there is no limit.
        pub timeout_ms: Option<u64>,
        #[serde(default)]
        pub until: Until,
        /// Only what happened after the event with this `seq` calls for a decision.
        #[serde(default)]
        pub after: u64,
    }

    pub struct ReadEvents {
        pub run: Option<String>,
        /// The `seq` of the last event that the client has.
        #[serde(default)]
        pub after: u64,
    }

    pub struct Subscribe {
        pub run: Option<String>,
        /// The `seq` of the last event that the client has.
        #[serde(default)]
        pub after: u64,
        /// Also send what agents and checks print, as `run/output`.
        #[serde(default)]
        pub output: bool,
    }

    pub struct Unsubscribe {
        pub subscription: u64,
    }

    pub struct ResumeRun {
        pub run: Option<String>,
        /// Give every failed task a fresh set of attempts.
        #[serde(default)]
        pub retry_failed: bool,
        /// Take the settings as they now stand.
        #[serde(default)]
        pub reload: bool,
        pub jobs: Option<usize>,
        /// A new limit for a run with `until`.
        pub max_rounds: Option<usize>,
        /// New limits for the whole run.
        #[serde(default)]
        pub budget: Limits,
        /// New limits for each task.
        #[serde(default)]
        pub task_budget: Limits,
    }

    pub struct ConfigureRun {
        pub run: Option<String>,
        /// Agents at once.
        pub jobs: usize,
    }

    pub struct IntegrateRun {
        pub run: Option<String>,
        /// Push the run's branch and open or update a pull request, in place of changing a local branch.
        #[serde(default)]
        pub pr: bool,
        /// Go ahead although the run had no checks.
        #[serde(default)]
        pub unverified: bool,
        /// With `pr`, also publish the commits of the starting branch that the remote lacks.
        #[serde(default)]
        pub with_unpushed: bool,
    }

    pub struct OfTask {
        pub run: Option<String>,
        pub task: String,
    }

    pub struct AddTasks {
        pub run: Option<String>,
        /// One task.
        pub task: Option<InlineTask>,
        /// Several tasks, which may need each other.
        #[serde(default)]
        pub tasks: Vec<InlineTask>,
    }

    pub struct RetryTask {
        pub run: Option<String>,
        pub task: String,
        /// Passed on to the agent.
        pub note: Option<String>,
        /// The agent to use from now on.
        pub agent: Option<String>,
    }

    pub struct TellTask {
        pub run: Option<String>,
        pub task: String,
        pub text: String,
    }

    pub struct AnswerTask {
        pub run: Option<String>,
        pub task: String,
        pub text: String,
        /// The number of the question, from the task's actions. The answer is refused if another is open by now.
        pub question: Option<u32>,
    }

    pub struct ApproveTask {
        pub run: Option<String>,
        pub task: String,
        /// The revision of the task's text, from its actions. The approval is refused if the text has changed since.
        pub revision: Option<u32>,
    }

    pub struct ForgetLearnings {
        #[serde(default)]
        pub ids: Vec<String>,
        #[serde(default)]
        pub all: bool,
    }

    pub struct NewPlugin {
        /// The folder to make, whose name is the plugin's.
        pub path: String,
        #[serde(default)]
        pub kind: PluginKind,
    }

    pub struct PluginAt {
        pub path: String,
    }

    pub struct OfPlugin {
        pub name: String,
    }

    pub struct AcceptTask {
        pub run: Option<String>,
        pub task: String,
        pub reason: String,
        /// The ref of the work, from the task's actions. Accepting is refused if the task has other work by now.
        pub work: Option<String>,
    }
}

impl StartRun {
    pub fn options(&self) -> RunOptions {
        RunOptions {
            jobs: self.jobs,
            agent: self.agent.clone(),
            model: self.model.clone(),
            checks: self.checks.clone(),
            plan_checks: Default::default(),
            plan_repos: Default::default(),
            until: self.until.clone(),
            max_rounds: self.max_rounds,
            budget: self.budget,
            integrate: self.integrate,
            unverified: self.unverified,
        }
    }
}

/// How to reach a Temporal server.
#[derive(Clone, Default, clap::Args)]
pub struct Server {
    /// The Temporal server, as HOST:PORT; its API key is read from TEMPORAL_API_KEY
    #[arg(long, value_name = "ADDR")]
    pub temporal: String,
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub namespace: String,
    /// Connect with TLS
    #[arg(long)]
    pub tls: bool,
    /// Trust this PEM certificate authority; implies --tls
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<String>,
    /// Present this PEM certificate; implies --tls
    #[arg(long, value_name = "FILE")]
    pub cert_file: Option<String>,
    /// That certificate's key
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<String>,
    /// Allow plain text to a server that is not on loopback
    #[arg(long)]
    pub insecure: bool,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    #[command(flatten)]
    pub server: Server,
    /// Jobs at once
    #[arg(long, short, value_name = "N", default_value = "4")]
    pub jobs: std::num::NonZeroUsize,
    /// The task queue to take jobs from
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE)]
    pub queue: String,
    /// What status calls this worker [default: its host and process id]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
}
