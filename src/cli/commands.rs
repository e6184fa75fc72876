//! The commands that host no runner, but take more than one call or choose their own exit status.

use std::time::Duration;

use serde_json::json;

use super::args::{MemoryAction, PluginAction, WhichPlan};
use super::{App, Exit, Result, clap_command, render};
use crate::protocol::{
    Diagnostic, Document, ForgetLearnings, ForgetRuns, ListTasks, NewPlugin, NoParams, OfPlugin, OfTask, PluginAt,
    Severity, Subscribe, WaitForRun, WorkerArgs,
};
use crate::rpc::{self, ExitKind, Framing};
use crate::service::{Following, Notification, Service};
use crate::text::count;
use crate::ui::Dashboard;

impl App {
    pub(super) fn doctor(&self) -> Result {
        let health = self.service.doctor(NoParams {}, &self.caller)?;
        self.terminal.show(&health, render::health);
        if !health.ok {
            self.terminal.print_diagnostic(Severity::Error, "a run could not start");
            return Ok(Exit::CouldNotRun);
        }
        Ok(Exit::Done)
    }

    pub(super) fn tasks(&self, plan: WhichPlan) -> Result {
        let params = ListTasks { sources: plan.sources, unit: plan.unit, goal: plan.goal, buffers: Vec::new() };
        let list = self.service.list_tasks(params, &self.caller)?;
        self.terminal.show(&list, render::tasks);
        for diagnostic in &list.diagnostics {
            self.terminal.print_diagnostic(diagnostic.severity, &diagnostic.to_string());
        }
        if list.diagnostics.iter().any(Diagnostic::is_fatal) { Ok(Exit::CouldNotRun) } else { Ok(Exit::Done) }
    }

    pub(super) fn forget(&self, params: ForgetRuns) -> Result {
        let result = match self.service.forget_runs(params.clone(), &self.caller) {
            Err(problem)
                if problem.actions.iter().any(|action| action.method == "run/forget")
                    && self.terminal.confirm(&format!("{}. Go ahead?", problem.message)) =>
            {
                self.service.forget_runs(ForgetRuns { force: true, ..params }, &self.caller)
            }
            result => result,
        };
        self.show(result, render::forgotten)
    }

    pub(super) fn memory(&self, action: Option<MemoryAction>) -> Result {
        let learnings = match action {
            None | Some(MemoryAction::List) => self.service.learnings(NoParams {}, &self.caller),
            Some(MemoryAction::Remove { ids, all }) => self.service.forget(ForgetLearnings { ids, all }, &self.caller),
        };
        self.show(learnings, render::learnings)
    }

    pub(super) fn plugin(&self, action: PluginAction) -> Result {
        let Self { service, caller, .. } = self;
        match action {
            PluginAction::List => self.show(service.list_plugins(NoParams {}, caller), render::plugins),
            PluginAction::New { path, kind } => {
                self.show(service.new_plugin(NewPlugin { path, kind }, caller), render::plugin_path)
            }
            PluginAction::Build { path } => {
                self.show(service.build_plugin(PluginAt { path }, caller), render::plugin_path)
            }
            PluginAction::Add { path } => self.show(service.add_plugin(PluginAt { path }, caller), render::plugins),
            PluginAction::Remove { name } => {
                self.show(service.remove_plugin(OfPlugin { name }, caller), render::plugins)
            }
        }
    }

    pub(super) fn wait(&self, run: Option<String>, timeout: Option<Duration>) -> Result {
        let timeout_ms = timeout.map(|limit| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX));
        self.show_outcome(self.service.wait(WaitForRun { run, timeout_ms, ..WaitForRun::default() }, &self.caller))
    }

    pub(super) fn events(&self, run: Option<String>, after: u64, follow: bool) -> Result {
        let following = if follow { Following::WhileRunning } else { Following::Past };
        self.service.follow(Subscribe { run, after, output: false }, following, &mut |notification| {
            if let Notification::Event(event) = notification {
                self.terminal.show(&event, render::event);
                if self.terminal.stdout_is_closed() {
                    std::process::exit(0);
                }
            }
        })?;
        Ok(Exit::Done)
    }

    pub(super) fn diff(&self, params: OfTask) -> Result {
        let diff = self.service.diff(params, &self.caller)?;
        self.terminal.show_verbatim(&diff, &diff.bytes);
        if diff.truncated {
            let warning = "the diff is cut short; `git show` of the task's commit or ref has all of it";
            self.terminal.print_diagnostic(Severity::Warning, warning);
        }
        Ok(Exit::Done)
    }

    pub(super) fn serve_rpc(&self, ndjson: bool) -> Result {
        let framing = if ndjson { Framing::Lines } else { Framing::ContentLength };
        let exit_kind = rpc::serve(self.service.clone(), framing)?;
        Ok(if exit_kind == ExitKind::Abrupt { Exit::NotAccepted } else { Exit::Done })
    }

    pub(super) fn serve_mcp(&self) -> Result {
        crate::mcp::serve(self.service.clone())?;
        Ok(Exit::Done)
    }

    pub(super) fn serve_ui(&self, port: u16) -> Result {
        // This call fails outside a repository, before any link is printed.
        self.service.list_runs(NoParams {}, &self.caller)?;
        let dashboard = Dashboard::bind(port)?;
        let link = dashboard.link();
        self.terminal.show(&json!({"url": link}), |_, _| format!("The dashboard is at {link}"));
        dashboard.serve(self.service.clone())?;
        Ok(Exit::Done)
    }

    pub(super) fn worker(&self, args: &WorkerArgs) -> Result {
        self.service.run_worker(args, |name| {
            let jobs = count(args.jobs.get(), "job");
            let ready = format!("Worker {name} is ready for {jobs} at once from the queue `{}`", args.queue);
            self.terminal.show(&json!({"worker": name}), |_, _| ready);
        })?;
        Ok(Exit::Done)
    }

    pub(super) fn schema(&self, document: Document) -> Result {
        self.terminal.show(&Service::schema(document), |schema, _| format!("{schema:#}"));
        Ok(Exit::Done)
    }

    pub(super) fn completions(&self, shell: clap_complete::Shell) -> Result {
        let mut script: Vec<u8> = Vec::new();
        clap_complete::generate(shell, &mut clap_command(), "laneway", &mut script);
        self.terminal.show(&String::from_utf8_lossy(&script), |script, _| script.to_string());
        Ok(Exit::Done)
    }
}
