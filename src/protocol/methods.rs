//! The one table of methods, from which both dispatch and the OpenRPC document come.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use strum::VariantArray;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Reads,
    /// Holds up no other request, and is cut short by `shutdown`.
    Waits,
    /// Takes effect before any later request is begun.
    Changes,
}

/// Calls a macro with every method: its name, the service's function, its types, its access and a summary.
macro_rules! with_methods {
    ($each:ident) => {
        $each! {
            "task/list" list_tasks(ListTasks) -> TaskList, Reads, "Lists a plan's tasks, done ones included.";
            "plan/draft" draft_plan(DraftPlan) -> Drafted, Waits, "Has a planner write or revise a `tasks.toml`.";
            "run/start" start_run(StartRun) -> Outline, Changes, "Starts a run that outlives this server.";
            "run/status" status(OfRun) -> Status, Reads, "Says how a run stands.";
            "run/wait" wait(WaitForRun) -> Status, Waits, "Waits until a run has no runner, or the time is up.";
            "run/events" events(ReadEvents) -> Events, Reads, "Reads a run's events so far.";
            "run/subscribe" subscribe(Subscribe) -> Subscription, Reads, "Sends a run's events as `run/event`.";
            "run/watch" watch(NoParams) -> Subscription, Reads, "Sends `run/changed` for any run of the repository.";
            "run/unsubscribe" unsubscribe(Unsubscribe) -> Nothing, Reads, "Ends a subscription, if it has not ended.";
            "run/timeline" timeline(OfRun) -> Timeline, Reads, "Says when each agent and check of a run worked.";
            "run/report" report(OfRun) -> Report, Reads, "Says what became of each task, and where the time went.";
            "run/list" list_runs(NoParams) -> RunList, Reads, "Lists the repository's runs.";
            "run/pause" pause(OfRun) -> Status, Changes, "Lets running work finish, and starts no more.";
            "run/stop" stop(OfRun) -> Status, Changes, "Ends running work now, and keeps it.";
            "run/resume" resume(ResumeRun) -> Resumed, Changes, "Goes on with a run.";
            "run/configure" configure(ConfigureRun) -> Status, Changes, "Changes how many agents work at once.";
            "run/integrate" integrate(IntegrateRun) -> Integration, Changes, "Brings a run into its base branch.";
            "run/sync" sync(OfRun) -> Status, Changes, "Brings a base that has moved into a run, through its queue.";
            "run/split" split(SplitRun) -> Status, Changes, "Moves unfinished tasks to a new, paused run.";
            "run/combine" combine(CombineRuns) -> Status, Changes, "Merges runs into a new one, through its queue.";
            "run/forget" forget_runs(ForgetRuns) -> Forgotten, Changes, "Removes runs, with their branches and refs.";
            "suggestion/approve" approve_suggestion(OfSuggestion) -> Status, Changes, "Takes a planner's changes.";
            "suggestion/decline" decline_suggestion(OfSuggestion) -> Status, Changes, "Turns a planner's changes down.";
            "task/approve" approve(ApproveTask) -> Status, Changes, "Lets a task that needs approval start.";
            "task/revert" revert(RevertTask) -> Status, Changes, "Takes out a task and its dependents, and reopens them.";
            "task/add" add_tasks(AddTasks) -> Status, Changes, "Adds tasks to a run.";
            "task/retry" retry(RetryTask) -> Status, Changes, "Gives a task a fresh set of attempts.";
            "task/skip" skip(OfTask) -> Status, Changes, "Drops a task from a run, and lets its dependents go on.";
            "task/accept" accept(AcceptTask) -> Status, Changes, "Overrides a review's or a gate's verdict.";
            "task/steer" steer(TellTask) -> Status, Changes, "Sends a message to a task's agent.";
            "task/answer" answer(AnswerTask) -> Status, Changes, "Answers the question that a task's agent asked.";
            "task/diff" diff(OfTask) -> TaskDiff, Reads, "Shows a task's change.";
            "task/log" log(OfTask) -> TaskLog, Reads, "Shows what a task's agents and failed checks printed.";
            "task/checkout" checkout(OfTask) -> TaskCheckout, Changes, "Opens a task's saved work in a worktree.";
            "memory/list" learnings(NoParams) -> Learnings, Reads, "Lists what agents have learnt.";
            "memory/remove" forget(ForgetLearnings) -> Learnings, Changes, "Removes learnings, and lists the rest.";
            "plugin/list" list_plugins(NoParams) -> PluginList, Reads, "Lists the built-in and the pinned plugins.";
            "plugin/new" new_plugin(NewPlugin) -> PluginPath, Changes, "Writes the crate of a new plugin.";
            "plugin/build" build_plugin(PluginAt) -> PluginPath, Changes, "Builds a plugin's crate, with cargo.";
            "plugin/add" add_plugin(PluginAt) -> PluginList, Changes, "Copies a built plugin in, and pins it.";
            "plugin/remove" remove_plugin(OfPlugin) -> PluginList, Changes, "Removes a pinned plugin.";
            "project/init" init(NoParams) -> Initialised, Changes, "Writes `laneway.toml`.";
            "project/doctor" doctor(NoParams) -> Health, Reads, "Says what would stop a run.";
            "project/gc" gc(NoParams) -> Collected, Changes, "Frees worktrees and old logs, never unlanded work.";
        }
    };
}
pub(crate) use with_methods;

pub fn access(method: &str) -> Access {
    macro_rules! look_up {
        ($($name:literal $function:ident($params:ty) -> $result:ty, $access:ident, $summary:literal;)*) => {
            match method {
                $($name => Access::$access,)*
                _ => Access::Reads,
            }
        };
    }
    with_methods!(look_up)
}

/// With no references in it, which not every model's provider follows.
pub fn params_schema(method: &str) -> serde_json::Map<String, Value> {
    let mut schemas =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    macro_rules! look_up {
        ($($name:literal $function:ident($params:ty) -> $result:ty, $access:ident, $summary:literal;)*) => {
            match method {
                $($name => <$params>::json_schema(&mut schemas),)*
                _ => NoParams::json_schema(&mut schemas),
            }
        };
    }
    std::mem::take(with_methods!(look_up).ensure_object())
}

pub fn openrpc() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    macro_rules! describe {
        ($($name:literal $function:ident($params:ty) -> $result:ty, $access:ident, $summary:literal;)*) => {
            vec![$({
                let mut method = describe_call::<$params>(&mut schemas, $name, $summary);
                method["result"] = json!({"name": "result", "schema": schemas.subschema_for::<$result>()});
                method
            }),*]
        };
    }
    let mut methods = with_methods!(describe);
    for mut notification in [
        describe_call::<Event>(&mut schemas, "run/event", "One event of a run that the client subscribed to."),
        describe_call::<Output>(&mut schemas, "run/output", "What an agent or a check has just printed."),
        describe_call::<Changed>(&mut schemas, "run/changed", "A run has changed in a way that its status shows."),
    ] {
        notification["x-direction"] = json!("serverToClient");
        methods.push(notification);
    }
    // The `data` of every error below.
    schemas.subschema_for::<Problem>();
    let error = |&kind: &ProblemKind| (format!("{kind:?}"), json!({"code": kind as i64, "message": kind}));
    let errors: serde_json::Map<_, _> = ProblemKind::VARIANTS.iter().map(error).collect();
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "Laneway", "version": env!("CARGO_PKG_VERSION")},
        "methods": methods,
        "components": {"schemas": schemas.take_definitions(true), "errors": errors},
    })
}

fn describe_call<P: JsonSchema>(schemas: &mut SchemaGenerator, name: &str, summary: &str) -> Value {
    let object = P::json_schema(schemas).to_value();
    let is_required = |name: &String| object["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
    let mut fields: Vec<_> = object["properties"].as_object().into_iter().flatten().collect();
    // OpenRPC wants the required ones first.
    fields.sort_by_key(|(name, _)| (!is_required(name), *name));
    let param =
        |(name, schema): (&String, &Value)| json!({"name": name, "required": is_required(name), "schema": schema});
    let params: Vec<Value> = fields.into_iter().map(param).collect();
    json!({"name": name, "summary": summary, "paramStructure": "by-name", "params": params})
}
