// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.

export type CauseKind =
  | "pausedByUser"
  | "stoppedByUser"
  | "runnerDied"
  | "question"
  | "approval"
  | "suggestion"
  | "budgetSpent"
  | "noAgent"
  | "tasksFailed"
  | "goalNotMet"
  | "planError"
  | "blocked"
  | "finalReview"
  /**
   * The runner and its agents are suspended, as by Ctrl-Z.
   */
  | "runnerSuspended"
  /**
   * The run has work that no runner has been asked to do.
   */
  | "newWork"
  /**
   * An agent has no login, quota or network.
   */
  | "agentUnavailable"
  /**
   * In a cluster, no worker has taken a job.
   */
  | "noWorker"
  /**
   * The checks fail without the task's work.
   */
  | "redBranch"
  /**
   * The checks fail on a tip that passed them before.
   */
  | "checkOutage"
  /**
   * A check's command cannot start.
   */
  | "brokenCheck"
  /**
   * Nothing can go on, as when the disk is full.
   */
  | "fault"
  /**
   * A gate, a check or a review turned the task's work down.
   */
  | "rejected"
  /**
   * The task's conflict was not resolved.
   */
  | "conflict"
  /**
   * The task cannot run, and no agent could mend that.
   */
  | "unworkable"
  /**
   * Another run has taken the task over.
   */
  | "moved"
  /**
   * The user's branch has moved, and conflicts with the run's.
   */
  | "branchConflict"
  /**
   * The checks failed before integrating.
   */
  | "finalChecks"
  /**
   * Something else kept the run from being integrated, such as the user's edits.
   */
  | "notIntegrated"
  /**
   * Only `reason` says what happened.
   */
  | "other";
export type CheckOutcome =
  | "passed"
  | "skipped"
  | "failed"
  /**
   * It passed on the same tree earlier in the run.
   */
  | "cached"
  /**
   * It passed only on a rerun.
   */
  | "flaky"
  /**
   * Only tests that were already failing failed.
   */
  | "known";
/**
 * What happens to a change that strays from its task's scope.
 */
export type Enforcement = "strict" | "warn" | "off";
export type PluginKind =
  /**
   * Reads a format of task files
   */
  | "source"
  /**
   * Drives an agent program
   */
  | "harness";
/**
 * P0 is the worst.
 */
export type Priority = "P0" | "P1" | "P2" | "P3";
/**
 * The numbers are the JSON-RPC error codes.
 */
export type ProblemKind =
  | "repository"
  | "settings"
  | "plan"
  | "notFound"
  /**
   * The run or the task is in no state for this.
   */
  | "refused"
  /**
   * A check or the final review turned the work down.
   */
  | "notAccepted"
  /**
   * A disk, a process or a plugin failed.
   */
  | "system";
export type QueueStage = "waiting" | "merging" | "checking" | "passed" | "failed" | "landing";
export type RunState =
  | "running"
  | "paused"
  | "stopped"
  | "completed"
  | "failed"
  /**
   * Its runner died.
   */
  | "interrupted";
export type Severity = "error" | "warning";
export type Size = "s" | "m" | "l";
export type SpanKind = "agent" | "review" | "check";
export type SpanOutcome = "ok" | "failed" | "interrupted";
export type TaskState =
  | "pending"
  | "running"
  | "reviewing"
  | "conflicted"
  | "landed"
  | "failed"
  | "blocked"
  | "skipped"
  /**
   * Waits for a person to approve its start.
   */
  | "approval"
  /**
   * Its runner died while its agent was at work.
   */
  | "interrupted"
  /**
   * Its agent has a question for the user.
   */
  | "asking"
  /**
   * In the merge queue.
   */
  | "queued"
  /**
   * Waits for the run's branch to turn green.
   */
  | "waiting";
/**
 * What one task of a checklist is.
 */
export type Unit =
  /**
   * A box with none under it
   */
  | "leaf"
  /**
   * All the boxes under one heading
   */
  | "section";
/**
 * What ends a wait.
 */
export type Until =
  /**
   * The run has no runner.
   */
  | "over"
  /**
   * That, or a task has failed, or something waits for an answer or an approval.
   */
  | "decision";

/**
 * The parameters and the result of each request.
 */
export interface Methods {
  /**
   * Lists a plan's tasks, done ones included.
   */
  "task/list": {
    params: {
      /**
       * Unsaved text, which is read in place of its file.
       */
      buffers?: Buffer[];
      /**
       * Takes the place of `{goal}` in a workflow.
       */
      goal?: string | null;
      /**
       * Files or folders of tasks. The default is `tasks.toml`, or else the one format that is found.
       *
       * @default []
       */
      sources?: string[];
      /**
       * @default "leaf"
       */
      unit?: Unit;
    };
    result: TaskList;
  };
  /**
   * Has a planner write or revise a `tasks.toml`.
   */
  "plan/draft": {
    params: {
      agent?: string | null;
      /**
       * Files and images for the planner, and for the plan's tasks.
       *
       * @default []
       */
      attach?: string[];
      /**
       * Replace the file, if it exists.
       *
       * @default false
       */
      force?: boolean;
      goal?: string | null;
      model?: string | null;
      /**
       * The file to write. The default is `tasks.toml`.
       */
      out?: string | null;
      /**
       * How to revise the plan that the file holds, in place of drafting a new one.
       */
      refine?: string | null;
    };
    result: Drafted;
  };
  /**
   * Starts a run that outlives this server.
   */
  "run/start": {
    params: {
      /**
       * Run tasks that an earlier run holds or has landed.
       *
       * @default false
       */
      again?: boolean;
      agent?: string | null;
      /**
       * Files and images for every task.
       *
       * @default []
       */
      attach?: string[];
      /**
       * The branch or commit to start from. The default is `HEAD`.
       */
      base?: string | null;
      /**
       * Limits for the whole run, in place of the configured ones.
       *
       * @default {}
       */
      budget?: Limits;
      /**
       * Shell commands that take the place of the configured checks.
       *
       * @default []
       */
      checks?: string[];
      /**
       * Say what would run, and run nothing.
       *
       * @default false
       */
      dryRun?: boolean;
      /**
       * Told to every agent, in place of the plan's own goal.
       */
      goal?: string | null;
      /**
       * Integrate once every task has landed.
       *
       * @default false
       */
      integrate?: boolean;
      /**
       * Agents at once.
       */
      jobs?: number | null;
      maxRounds?: number | null;
      maxTasks?: number | null;
      model?: string | null;
      /**
       * Run only these tasks and their open prerequisites.
       *
       * @default []
       */
      only?: string[];
      /**
       * An earlier run to start over: its tasks as the plan now has them, with its options unless others are given.
       */
      restart?: string | null;
      /**
       * Files or folders of tasks. The default, with no inline tasks, is as for `task/list`.
       *
       * @default []
       */
      sources?: string[];
      /**
       * Tasks given here instead of in a file. An empty list starts nothing.
       */
      tasks?: InlineTask[] | null;
      /**
       * @default "leaf"
       */
      unit?: Unit;
      /**
       * A goal to plan, run and judge for, round after round. It needs a budget or `maxRounds`.
       */
      until?: string | null;
      /**
       * Let `integrate` go ahead with no checks.
       *
       * @default false
       */
      unverified?: boolean;
    };
    result: Outline;
  };
  /**
   * Says how a run stands.
   */
  "run/status": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Waits until a run has no runner, or the time is up.
   */
  "run/wait": {
    params: {
      /**
       * Only what happened after the event with this `seq` calls for a decision.
       *
       * @default 0
       */
      after?: number;
      run?: string | null;
      /**
       * With none, there is no limit.
       */
      timeoutMs?: number | null;
      until?: Until;
    };
    result: Status;
  };
  /**
   * Reads a run's events so far.
   */
  "run/events": {
    params: {
      /**
       * The `seq` of the last event that the client has.
       *
       * @default 0
       */
      after?: number;
      run?: string | null;
    };
    result: Events;
  };
  /**
   * Sends a run's events as `run/event`.
   */
  "run/subscribe": {
    params: {
      /**
       * The `seq` of the last event that the client has.
       *
       * @default 0
       */
      after?: number;
      /**
       * Also send what agents and checks print, as `run/output`.
       *
       * @default false
       */
      output?: boolean;
      run?: string | null;
    };
    result: Subscription;
  };
  /**
   * Sends `run/changed` for any run of the repository.
   */
  "run/watch": {
    params: Record<string, never>;
    result: Subscription;
  };
  /**
   * Ends a subscription, if it has not ended.
   */
  "run/unsubscribe": {
    params: {
      subscription: number;
    };
    result: Nothing;
  };
  /**
   * Says when each agent and check of a run worked.
   */
  "run/timeline": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Timeline;
  };
  /**
   * Says what became of each task, and where the time went.
   */
  "run/report": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Report;
  };
  /**
   * Lists the repository's runs.
   */
  "run/list": {
    params: Record<string, never>;
    result: RunList;
  };
  /**
   * Lets running work finish, and starts no more.
   */
  "run/pause": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Ends running work now, and keeps it.
   */
  "run/stop": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Goes on with a run.
   */
  "run/resume": {
    params: {
      /**
       * New limits for the whole run.
       *
       * @default {}
       */
      budget?: Limits;
      jobs?: number | null;
      /**
       * A new limit for a run with `until`.
       */
      maxRounds?: number | null;
      /**
       * Take the settings as they now stand.
       *
       * @default false
       */
      reload?: boolean;
      /**
       * Give every failed task a fresh set of attempts.
       *
       * @default false
       */
      retryFailed?: boolean;
      run?: string | null;
      /**
       * New limits for each task.
       *
       * @default {}
       */
      taskBudget?: Limits;
    };
    result: Resumed;
  };
  /**
   * Changes how many agents work at once.
   */
  "run/configure": {
    params: {
      /**
       * Agents at once.
       */
      jobs: number;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Brings a run into its base branch.
   */
  "run/integrate": {
    params: {
      /**
       * Push the run's branch and open or update a pull request, in place of changing a local branch.
       *
       * @default false
       */
      pr?: boolean;
      run?: string | null;
      /**
       * Go ahead although the run had no checks.
       *
       * @default false
       */
      unverified?: boolean;
      /**
       * With `pr`, also publish the commits of the starting branch that the remote lacks.
       *
       * @default false
       */
      withUnpushed?: boolean;
    };
    result: Integration;
  };
  /**
   * Brings a base that has moved into a run, through its queue.
   */
  "run/sync": {
    params: {
      /**
       * The default is the repository's latest run.
       */
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Moves unfinished tasks to a new, paused run.
   */
  "run/split": {
    params: {
      run?: string | null;
      /**
       * The default is every unfinished task. Unfinished prerequisites and dependents go with those that are named.
       *
       * @default []
       */
      tasks?: string[];
    };
    result: Status;
  };
  /**
   * Merges runs into a new one, through its queue.
   */
  "run/combine": {
    params: {
      runs: string[];
    };
    result: Status;
  };
  /**
   * Removes runs, with their branches and refs.
   */
  "run/forget": {
    params: {
      runs: string[];
      /**
       * Go ahead although that drops work which is nowhere else.
       *
       * @default false
       */
      force?: boolean;
    };
    result: Forgotten;
  };
  /**
   * Takes a planner's changes.
   */
  "suggestion/approve": {
    params: {
      suggestion: number;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Turns a planner's changes down.
   */
  "suggestion/decline": {
    params: {
      suggestion: number;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Lets a task that needs approval start.
   */
  "task/approve": {
    params: {
      task: string;
      /**
       * The revision of the task's text, from its actions. The approval is refused if the text has changed since.
       */
      revision?: number | null;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Takes out a task and its dependents, and reopens them.
   */
  "task/revert": {
    params: {
      task: string;
      /**
       * Told to the agents that do the tasks again.
       */
      reason?: string | null;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Adds tasks to a run.
   */
  "task/add": {
    params: {
      run?: string | null;
      /**
       * One task.
       */
      task?: InlineTask | null;
      /**
       * Several tasks, which may need each other.
       *
       * @default []
       */
      tasks?: InlineTask[];
    };
    result: Status;
  };
  /**
   * Gives a task a fresh set of attempts.
   */
  "task/retry": {
    params: {
      task: string;
      /**
       * The agent to use from now on.
       */
      agent?: string | null;
      /**
       * Passed on to the agent.
       */
      note?: string | null;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Drops a task from a run, and lets its dependents go on.
   */
  "task/skip": {
    params: {
      task: string;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Overrides a review's or a gate's verdict.
   */
  "task/accept": {
    params: {
      reason: string;
      task: string;
      run?: string | null;
      /**
       * The ref of the work, from the task's actions. Accepting is refused if the task has other work by now.
       */
      work?: string | null;
    };
    result: Status;
  };
  /**
   * Sends a message to a task's agent.
   */
  "task/steer": {
    params: {
      task: string;
      text: string;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Answers the question that a task's agent asked.
   */
  "task/answer": {
    params: {
      task: string;
      text: string;
      /**
       * The number of the question, from the task's actions. The answer is refused if another is open by now.
       */
      question?: number | null;
      run?: string | null;
    };
    result: Status;
  };
  /**
   * Shows a task's change.
   */
  "task/diff": {
    params: {
      task: string;
      run?: string | null;
    };
    result: TaskDiff;
  };
  /**
   * Shows what a task's agents and failed checks printed.
   */
  "task/log": {
    params: {
      task: string;
      run?: string | null;
    };
    result: TaskLog;
  };
  /**
   * Opens a task's saved work in a worktree.
   */
  "task/checkout": {
    params: {
      task: string;
      run?: string | null;
    };
    result: TaskCheckout;
  };
  /**
   * Lists what agents have learnt.
   */
  "memory/list": {
    params: Record<string, never>;
    result: Learnings;
  };
  /**
   * Removes learnings, and lists the rest.
   */
  "memory/remove": {
    params: {
      /**
       * @default false
       */
      all?: boolean;
      /**
       * @default []
       */
      ids?: string[];
    };
    result: Learnings;
  };
  /**
   * Lists the built-in and the pinned plugins.
   */
  "plugin/list": {
    params: Record<string, never>;
    result: PluginList;
  };
  /**
   * Writes the crate of a new plugin.
   */
  "plugin/new": {
    params: {
      /**
       * The folder to make, whose name is the plugin's.
       */
      path: string;
      /**
       * @default "source"
       */
      kind?: PluginKind;
    };
    result: PluginPath;
  };
  /**
   * Builds a plugin's crate, with cargo.
   */
  "plugin/build": {
    params: {
      path: string;
    };
    result: PluginPath;
  };
  /**
   * Copies a built plugin in, and pins it.
   */
  "plugin/add": {
    params: {
      path: string;
    };
    result: PluginList;
  };
  /**
   * Removes a pinned plugin.
   */
  "plugin/remove": {
    params: {
      name: string;
    };
    result: PluginList;
  };
  /**
   * Writes `laneway.toml`.
   */
  "project/init": {
    params: Record<string, never>;
    result: Initialised;
  };
  /**
   * Says what would stop a run.
   */
  "project/doctor": {
    params: Record<string, never>;
    result: Health;
  };
  /**
   * Frees worktrees and old logs, never unlanded work.
   */
  "project/gc": {
    params: Record<string, never>;
    result: Collected;
  };
}
/**
 * The parameters of each message from the server.
 */
export interface Notifications {
  /**
   * One event of a run that the client subscribed to.
   */
  "run/event": {
    params: {
      data: {
        [k: string]: unknown;
      };
      run: string;
      /**
       * Counts from 1, without gaps, across the run's whole life.
       */
      seq: number;
      /**
       * RFC 3339.
       */
      ts: string;
      type: string;
      /**
       * The version of this envelope.
       */
      v: number;
      /**
       * The event in words, where a person would want to hear of it.
       */
      summary?: string | null;
      task?: string | null;
    };
  };
  /**
   * What an agent or a check has just printed.
   */
  "run/output": {
    params: {
      run: string;
      /**
       * The agent's task, or those that the check is judging: none, for the base.
       */
      tasks: string[];
      text: string;
      check?: string | null;
      /**
       * How many pieces this client missed just before, by reading too slowly.
       */
      dropped?: number | null;
    };
  };
  /**
   * A run has changed in a way that its status shows.
   */
  "run/changed": {
    params: {
      run: string;
    };
  };
}
/**
 * A request that would be accepted now. A client calls `method` with `params`.
 */
export interface Action {
  input?: ActionInput | null;
  label: string;
  method: string;
  /**
   * They name what the action was offered for, so that it is refused once that has changed.
   */
  params: {
    [k: string]: unknown;
  };
}
/**
 * The parameter of an action that takes the person's own text.
 */
export interface ActionInput {
  name: string;
  required: boolean;
}
export interface Adviser {
  done: boolean;
  /**
   * What a judge found wanting.
   */
  findings?: Finding[];
  id: string;
  usage?: Usage | null;
}
export interface AgentChoice {
  harness: string;
  model?: string | null;
  name: string;
  program: string;
}
/**
 * Where a run's work went in one repository.
 */
export interface Arrival {
  commit: string;
  into: string;
  repo?: string | null;
}
export interface Buffer {
  /**
   * Absolute, or relative to the server's folder.
   */
  path: string;
  text: string;
}
/**
 * Why a run or a task is stuck, waiting or failed. Each kind has only the members that apply to it.
 */
export interface Cause {
  /**
   * The agent that is unavailable.
   */
  agent?: string | null;
  /**
   * The checks that failed.
   */
  checks?: string[];
  kind: CauseKind;
  /**
   * The files that conflict, or that a gate turned down.
   */
  paths?: string[];
  /**
   * The tasks that it lies with.
   */
  tasks?: string[];
}
export interface CheckStatus {
  log?: string | null;
  name: string;
  outcome: CheckOutcome;
  /**
   * The tests that failed, where a report names them.
   */
  tests?: string[];
}
export interface Collected {
  /**
   * What was left alone, and why.
   */
  kept: string[];
  removed: string[];
}
export interface Diagnostic {
  code: string;
  line?: number | null;
  message: string;
  path?: string | null;
  severity: Severity;
  /**
   * An error that names a task stops only that task and its dependents.
   */
  task?: string | null;
}
export interface Drafted {
  criticalPath: string[];
  /**
   * After `refine`, how the file changed.
   */
  diff?: string | null;
  order: string[];
  /**
   * Pairs of tasks that would run together but for their scopes.
   */
  overlaps: string[][];
  /**
   * The most tasks that their edges let run at once.
   */
  parallelism: number;
  path: string;
  /**
   * A copy of the file that was replaced.
   */
  previous?: string | null;
  /**
   * The open ones.
   */
  tasks: ListedTask[];
  usage?: Usage | null;
}
export interface Event {
  data: {
    [k: string]: unknown;
  };
  run: string;
  /**
   * Counts from 1, without gaps, across the run's whole life.
   */
  seq: number;
  /**
   * The event in words, where a person would want to hear of it.
   */
  summary?: string | null;
  task?: string | null;
  /**
   * RFC 3339.
   */
  ts: string;
  type: string;
  /**
   * The version of this envelope.
   */
  v: number;
}
export interface Events {
  events: Event[];
}
export interface Finding {
  line?: number | null;
  message: string;
  path?: string | null;
  severity: Priority;
}
export interface Forgotten {
  /**
   * What could not be removed, and why.
   */
  kept: string[];
  runs: string[];
}
export interface Health {
  findings: HealthFinding[];
  /**
   * Whether a run could start.
   */
  ok: boolean;
}
export interface HealthFinding {
  hint?: string | null;
  message: string;
  /**
   * Absent where all is well.
   */
  severity?: Severity | null;
  subject: string;
}
export interface Initialised {
  agent?: string | null;
  checks: {
    [k: string]: string;
  };
  path: string;
  sources: string[];
}
/**
 * A task in the fields of `tasks.toml`.
 */
export interface InlineTask {
  agent?: string | null;
  /**
   * It starts only once a person has approved it.
   */
  approval?: boolean;
  /**
   * Files and images for its agent, relative to the repository's root.
   */
  attach?: string[];
  /**
   * Shell commands that must pass for this task, besides the project's checks.
   */
  checks?: string[];
  done?: boolean;
  enforcement?: Enforcement | null;
  /**
   * Letters, digits, `.`, `_` and `-`.
   */
  id: string;
  /**
   * The ids of tasks that must land first.
   */
  needs?: string[];
  /**
   * What the agent is to do.
   */
  prompt?: string | null;
  /**
   * Its result is its message, which its dependents get.
   */
  readOnly?: boolean;
  /**
   * The name of the repository that it works in, unless that is the plan's.
   */
  repo?: string | null;
  /**
   * A shell command, in place of a prompt and an agent.
   */
  run?: string | null;
  /**
   * Glob patterns for the files that it may change.
   */
  scope?: string[];
  /**
   * @default "m"
   */
  size?: Size;
  title?: string | null;
}
export interface Integration {
  commit: string;
  into: string;
  /**
   * Flaky checks, and findings of the final review below its threshold.
   */
  notes?: string[];
  /**
   * The same for each other repository.
   */
  repos?: Arrival[];
  /**
   * With `pr`, the address of the request for each repository. No local branch has changed.
   */
  requests?: string[];
  run: string;
  /**
   * The tasks that the branch now has from this run.
   */
  tasks: string[];
  verified: boolean;
}
export interface JobStatus {
  kind: SpanKind;
  queue: string;
  tasks: string[];
  /**
   * Absent while it waits.
   */
  worker?: string | null;
}
export interface Learning {
  id: string;
  /**
   * Some of the files that the task changed, and its scope.
   */
  paths?: string[];
  /**
   * The task whose agent reported it.
   */
  task: string;
  text: string;
  /**
   * No task that reported it has landed.
   */
  unlanded?: boolean;
}
export interface Learnings {
  /**
   * The oldest comes first.
   */
  learnings: Learning[];
}
export interface Limits {
  /**
   * Such as "90m".
   */
  time?: string | null;
  /**
   * Input and output, cached input included.
   */
  tokens?: number | null;
  usd?: number | null;
}
export interface ListedPlugin {
  builtIn: boolean;
  kind: PluginKind;
  name: string;
  sha256: string;
}
export interface ListedTask {
  done: boolean;
  id: string;
  /**
   * Those of `needs` that the plan does not state, but its order implies.
   */
  inferredNeeds?: string[];
  needs: string[];
  /**
   * It runs only when asked for by its id.
   */
  optional?: boolean;
  repo?: string | null;
  scope: string[];
  source?: TaskSource | null;
  title: string;
}
export interface Nothing {
  [k: string]: unknown;
}
/**
 * What a run takes on.
 */
export interface Outline {
  agents: AgentChoice[];
  base: string;
  branch?: string | null;
  /**
   * Each check's command, by name.
   */
  checks: {
    [k: string]: string;
  };
  criticalPath: string[];
  jobs: number;
  /**
   * The order in which one agent would take the tasks.
   */
  order: string[];
  /**
   * Absent for a dry run, and when no task is open.
   */
  run?: string | null;
  verified: boolean;
  warnings: string[];
}
export interface PluginList {
  plugins: ListedPlugin[];
}
export interface PluginPath {
  path: string;
}
export interface Problem {
  /**
   * What can be done instead. The hint says the same in words.
   */
  actions?: Action[];
  diagnostics?: Diagnostic[];
  /**
   * What to do about it.
   */
  hint?: string | null;
  kind: ProblemKind;
  message: string;
}
export interface QueuedBatch {
  repo?: string | null;
  stage: QueueStage;
  tasks: string[];
}
export interface RepoStatus {
  base: string;
  name: string;
  tip: string;
}
export interface Report {
  branch: string;
  /**
   * The chain of tasks that ended last.
   */
  criticalPath: string[];
  goal?: string | null;
  /**
   * The same, for people.
   */
  markdown: string;
  reason?: string | null;
  run: string;
  state: RunState;
  tasks: TaskReport[];
  time: TimeSpent;
  usage?: Usage | null;
  verified: boolean;
  warnings: string[];
}
export interface Resumed {
  run: string;
  /**
   * How many tasks were put back to work.
   */
  tasks: number;
}
export interface RunList {
  /**
   * The latest comes first.
   */
  runs: RunSummary[];
  /**
   * The runs whose journal cannot be read. Nothing else takes them into account.
   */
  unreadable?: UnreadableRun[];
}
export interface RunSummary {
  /**
   * Spent, by all of its tasks.
   */
  attempts: number;
  branch: string;
  failed: number;
  goal?: string | null;
  integrated: boolean;
  landed: number;
  run: string;
  started: string;
  state: RunState;
  tasks: number;
  time: TimeSpent;
  usage?: Usage | null;
  verified: boolean;
}
/**
 * One job. Times count from the run's start.
 */
export interface Span {
  /**
   * It served a task of the critical path.
   */
  critical: boolean;
  endMs: number;
  kind: SpanKind;
  label: string;
  /**
   * Absent while it is going.
   */
  outcome?: SpanOutcome | null;
  startMs: number;
  tasks: string[];
}
export interface Status {
  /**
   * What can be done about the run now, the most useful first.
   */
  actions: Action[];
  /**
   * Its planners, judges and final reviews, which are tasks with logs like any other, and land nothing.
   */
  advisers?: Adviser[];
  /**
   * The commit that it started from.
   */
  base: string;
  baseBranch?: string | null;
  branch: string;
  /**
   * The same, for programs.
   */
  cause?: Cause | null;
  goal?: string | null;
  /**
   * Whether the base branch has everything that has landed.
   */
  integrated: boolean;
  /**
   * In a cluster, the jobs that a worker has, or that wait for one.
   */
  jobs?: JobStatus[];
  /**
   * Its runner's process, while it has one.
   */
  pid?: number | null;
  /**
   * The merge queue, front first.
   */
  queue: QueuedBatch[];
  /**
   * Why it is not going on, or what it waits for.
   */
  reason?: string | null;
  /**
   * The other repositories that its tasks work in. Each has a branch of the same name.
   */
  repos?: RepoStatus[];
  /**
   * The addresses of its pull requests.
   */
  requests?: string[];
  /**
   * The repository's folder, to which paths are relative.
   */
  root: string;
  run: string;
  /**
   * The `seq` of the last event that this status reflects.
   */
  seq: number;
  state: RunState;
  /**
   * A planner's changes that wait for a decision.
   */
  suggestions?: Suggestion[];
  tasks: TaskStatus[];
  tip: string;
  usage?: Usage | null;
  /**
   * False when it has no checks.
   */
  verified: boolean;
  /**
   * When the outage that it waits out should end, in RFC 3339.
   */
  waitingUntil?: string | null;
  warnings?: string[];
}
export interface Subscription {
  /**
   * Absent for `run/watch`.
   */
  run?: string | null;
  /**
   * For `run/unsubscribe`.
   */
  subscription: number;
}
export interface SuggestedTask {
  /**
   * The shell commands that it would run: its own, and its checks.
   */
  commands: string[];
  id: string;
  needs: string[];
  prompt?: string | null;
  title: string;
}
export interface Suggestion {
  /**
   * The new tasks, whole.
   */
  add: SuggestedTask[];
  id: number;
  reason: string;
  /**
   * The tasks that give way to them.
   */
  supersede: string[];
}
export interface TaskCheckout {
  /**
   * Files that hold conflict markers.
   */
  conflicts: string[];
  path: string;
  task: string;
}
export interface TaskDiff {
  /**
   * Bytes that are not UTF-8 are replaced.
   */
  diff: string;
  task: string;
  truncated: boolean;
}
export interface TaskList {
  diagnostics: Diagnostic[];
  /**
   * The repository's folder, to which paths are relative.
   */
  root: string;
  tasks: ListedTask[];
}
export interface TaskLog {
  log: string;
  task: string;
}
export interface TaskReport {
  /**
   * What can be done about the task now, the most useful first.
   */
  actions: Action[];
  /**
   * The last to work on it.
   */
  agent?: string | null;
  /**
   * Its agents and reviewers.
   */
  agentMs: number;
  /**
   * Attempts spent.
   */
  attempts: number;
  /**
   * Why it is stuck, waiting or failed, for programs.
   */
  cause?: Cause | null;
  /**
   * The check runs that it was part of.
   */
  checkMs: number;
  checks?: CheckStatus[];
  commit?: string | null;
  findings?: Finding[];
  id: string;
  /**
   * Its agent's last message.
   */
  message?: string | null;
  needs: string[];
  /**
   * What it would do, while it waits for approval.
   */
  proposal?: SuggestedTask | null;
  /**
   * What its agent asks, while it waits for an answer.
   */
  question?: string | null;
  /**
   * Its result is its message.
   */
  readOnly?: boolean;
  reason?: string | null;
  /**
   * Every ref that holds work of its.
   */
  refs: string[];
  /**
   * Where it works, and where `commit` and `work` are, unless that is the plan's repository.
   */
  repo?: string | null;
  /**
   * Paths outside its scope that were let through.
   */
  scopeChanges: string[];
  source?: TaskSource | null;
  state: TaskState;
  /**
   * The tasks that were done in its place.
   */
  supersededBy?: string[];
  title: string;
  usage?: Usage | null;
  warnings?: string[];
  /**
   * The ref that holds its latest work.
   */
  work?: string | null;
  /**
   * In a cluster, the last worker to have it.
   */
  worker?: string | null;
}
export interface TaskSource {
  format: string;
  line?: number | null;
  path: string;
}
export interface TaskStatus {
  /**
   * What can be done about the task now, the most useful first.
   */
  actions: Action[];
  /**
   * The last to work on it.
   */
  agent?: string | null;
  /**
   * Attempts spent.
   */
  attempts: number;
  /**
   * Why it is stuck, waiting or failed, for programs.
   */
  cause?: Cause | null;
  checks?: CheckStatus[];
  commit?: string | null;
  findings?: Finding[];
  id: string;
  /**
   * Its agent's last message.
   */
  message?: string | null;
  needs: string[];
  /**
   * What it would do, while it waits for approval.
   */
  proposal?: SuggestedTask | null;
  /**
   * What its agent asks, while it waits for an answer.
   */
  question?: string | null;
  /**
   * Its result is its message.
   */
  readOnly?: boolean;
  reason?: string | null;
  /**
   * Where it works, and where `commit` and `work` are, unless that is the plan's repository.
   */
  repo?: string | null;
  source?: TaskSource | null;
  state: TaskState;
  /**
   * The tasks that were done in its place.
   */
  supersededBy?: string[];
  title: string;
  usage?: Usage | null;
  warnings?: string[];
  /**
   * The ref that holds its latest work.
   */
  work?: string | null;
  /**
   * In a cluster, the last worker to have it.
   */
  worker?: string | null;
}
/**
 * Jobs that ran side by side are added up.
 */
export interface TimeSpent {
  agentMs: number;
  checkMs: number;
  /**
   * Agents and reviewers of the tasks on the critical path.
   */
  criticalAgentMs: number;
  /**
   * No agent or check was at work: the run was paused, say, or waited out an outage.
   */
  idleMs: number;
  reviewMs: number;
  wallMs: number;
}
export interface Timeline {
  /**
   * The chain of tasks that ended last.
   */
  criticalPath: string[];
  /**
   * When its last job ended or, while it has a runner, now.
   */
  ended: string;
  run: string;
  spans: Span[];
  /**
   * RFC 3339.
   */
  started: string;
}
export interface UnreadableRun {
  reason: string;
  run: string;
}
export interface Usage {
  /**
   * Absent when any part of it is not known.
   */
  costUsd?: number | null;
  /**
   * In place of `costUsd`: the cost that was reported, plus an estimate for the other tokens.
   */
  estimatedUsd?: number | null;
  /**
   * Cached input included.
   */
  inputTokens: number;
  outputTokens: number;
  /**
   * Some of the work reported no usage at all, and is not counted here.
   */
  partial?: boolean;
}
