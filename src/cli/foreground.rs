//! The commands that host a runner in this process, and show its progress until it exits.

use super::progress::Progress;
use super::terminal::OutputMode;
use super::{App, Exit, Result, exit_for, render, summary};
use crate::protocol::{DraftPlan, Event, IntegrateRun, NoParams, OfRun, ResumeRun, StartRun, Subscribe};
use crate::service::{Following, Hosting, Notification, RunHandle, Service};

impl App {
    pub(super) fn run(&self, hosting: Hosting, params: StartRun) -> Result {
        let is_foreground = hosting == Hosting::InProcess && !params.dry_run;
        let (outline, handle) = self.service.start(params, hosting)?;
        if !is_foreground {
            self.terminal.show(&outline, render::outline);
            return Ok(Exit::Done);
        }
        let Some(handle) = handle else {
            // In the foreground, `--json` prints a stream of events, and here there are none.
            self.terminal.print_message("There are no open tasks.");
            return Ok(Exit::Done);
        };
        self.follow_to_the_end(handle)
    }

    pub(super) fn resume(&self, hosting: Hosting, params: ResumeRun) -> Result {
        match hosting {
            Hosting::InProcess => self.follow_to_the_end(self.service.begin_resume(params, hosting)?),
            Hosting::Detached => self.show(self.service.resume(params, &self.caller), render::resumed),
        }
    }

    pub(super) fn plan(&self, params: DraftPlan) -> Result {
        let (handle, pending) = self.service.begin_draft(params, Hosting::InProcess)?;
        let is_shown = |event: &Event| {
            let is_progress = event.task.is_some() || event.kind == "agent.resting";
            is_progress && self.terminal.mode != OutputMode::Json
        };
        let was_interrupted = self.follow_runner(handle, is_shown)?;
        if was_interrupted {
            return Ok(Exit::CtrlC);
        }
        self.show(self.service.finish_draft(pending), render::drafted)
    }

    pub(super) fn integrate(&self, params: IntegrateRun) -> Result {
        let handle = self.service.begin_integration(&params, Hosting::InProcess)?;
        let run = handle.run.clone();
        // A repair or a final review takes time, so people see its events. JSON output is the result alone.
        let is_shown = |event: &Event| {
            let is_progress = event.task.is_some() || matches!(&*event.kind, "integration.postponed" | "agent.resting");
            is_progress && self.terminal.mode != OutputMode::Json
        };
        let was_interrupted = self.follow_runner(handle, is_shown)?;
        let integration = self.service.finish_integration(&run, &params, &self.caller);
        if was_interrupted && integration.is_err() {
            return Ok(Exit::CtrlC);
        }
        self.show(integration, render::integration)
    }

    pub(super) fn demo(&self, agent: Option<String>, model: Option<String>) -> Result {
        let project = Service::create_demo()?;
        self.terminal.print_message(&render::demo_intro(&project, agent.as_deref()));
        let demo = App::new(Service::new(project.clone()), self.terminal.for_folder(&project));
        let exit = demo.run(Hosting::InProcess, StartRun { agent, model, integrate: true, ..StartRun::default() })?;
        demo.service.gc(NoParams {}, &demo.caller)?;
        if exit == Exit::Done {
            self.terminal.print_message(&render::demo_next_steps(&demo.terminal));
        }
        Ok(exit)
    }

    /// Shows all of a run's events until its runner exits, and then a summary.
    fn follow_to_the_end(&self, handle: RunHandle) -> Result {
        let run = Some(handle.run.clone());
        let was_interrupted = self.follow_runner(handle, |_| true)?;
        let status = self.service.status(OfRun { run }, &self.caller)?;
        self.terminal.print_final_summary(&status, summary::overview);
        Ok(if was_interrupted { Exit::CtrlC } else { exit_for(&status) })
    }

    /// Shows a run's progress until its runner exits, and returns whether Ctrl-C ended it.
    fn follow_runner(&self, handle: RunHandle, is_shown: impl Fn(&Event) -> bool) -> Result<bool> {
        let shown = self.show_progress(&handle, is_shown);
        // A failure to show the run must not end it, so the runner is waited for before that failure is returned.
        let was_interrupted = handle.join()?;
        shown?;
        Ok(was_interrupted)
    }

    fn show_progress(&self, handle: &RunHandle, is_shown: impl Fn(&Event) -> bool) -> Result<()> {
        let run = Some(handle.run.clone());
        let status = self.service.status(OfRun { run: run.clone() }, &self.caller)?;
        let mut progress = Progress::new(&self.terminal, &status);
        let params = Subscribe { run, after: handle.opened.after, output: self.terminal.mode == OutputMode::Live };
        self.service.follow(params, Following::WhileRunning, &mut |notification| match notification {
            Notification::Event(event) if !is_shown(&event) => {}
            notification => progress.show(notification),
        })
    }
}
