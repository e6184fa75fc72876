//! The command line.

mod args;
mod examples;
mod progress;
mod render;
mod summary;
mod terminal;

use std::process::ExitCode;

use args::{Cli, Command, MemoryAction, PluginAction, WhichPlan};
use clap::{CommandFactory, FromArgMatches};
use progress::Progress;
use terminal::{Form, Terminal};

use crate::protocol::*;
use crate::rpc::{self, ExitKind, Framing};
use crate::service::{Caller, Following, Hosting, Notification, Service, Session};

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    NotAccepted = 1,
    CouldNotRun = 2,
    NotOver = 3,
    CtrlC = 130,
}

type Result<T = Exit> = std::result::Result<T, Problem>;

pub fn main() -> ExitCode {
    let Cli { folder, json, command } =
        Cli::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let terminal = Terminal::new(json, folder.as_deref());
    let result =
        Front { service: Service::new(folder.unwrap_or(".".into())), terminal: terminal.clone() }.perform(command);
    let exit = result.unwrap_or_else(|problem| {
        terminal.fail(&problem);
        if problem.kind == ProblemKind::NotAccepted { Exit::NotAccepted } else { Exit::CouldNotRun }
    });
    ExitCode::from(exit as u8)
}

fn grammar() -> clap::Command {
    examples::add_to(Cli::command())
}

struct Front {
    service: Service,
    terminal: Terminal,
}

impl Front {
    fn perform(&self, command: Command) -> Result {
        let (service, terminal, caller) = (&self.service, &self.terminal, &Caller::default());
        let changed = |status: Status| terminal.show(&status, summary::after_command);
        match command {
            Command::Demo { agent, model } => return self.demo(agent, model),
            Command::Run(args) => {
                return self.run(if args.detach { Hosting::Detached } else { Hosting::Here }, args.into());
            }
            Command::Resume { run, retry_failed, reload, jobs, max_rounds, budget, task_budget, detach } => {
                let params = ResumeRun {
                    run: run.run,
                    retry_failed,
                    reload,
                    jobs,
                    max_rounds,
                    budget: budget.into(),
                    task_budget: task_budget.into(),
                };
                if !detach {
                    return self.attend(service.resume_session(params, Hosting::Here)?);
                }
                terminal.show(&service.resume(params, caller)?, render::resumed);
            }
            Command::Wait { run, timeout } => {
                let timeout_ms = timeout.map(|limit| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX));
                let status = service.wait(WaitForRun { run: run.run, timeout_ms, ..Default::default() }, caller)?;
                terminal.show(&status, summary::status);
                return Ok(exit_for(&status));
            }
            Command::Events { run, after, follow } => {
                let following = if follow { Following::WhileRunning } else { Following::Past };
                service.follow(Subscribe { run: run.run, after, output: false }, following, &mut |notification| {
                    if let Notification::Event(event) = notification {
                        terminal.show(&event, render::event);
                        if terminal.reader_has_left() {
                            std::process::exit(0);
                        }
                    }
                })?;
            }
            Command::Tasks(WhichPlan { sources, unit, goal }) => {
                let list = service.list_tasks(ListTasks { sources, unit, goal, buffers: Vec::new() }, caller)?;
                terminal.show(&list, render::tasks);
                list.diagnostics
                    .iter()
                    .for_each(|diagnostic| terminal.complain(diagnostic.severity, &diagnostic.to_string()));
                if list.diagnostics.iter().any(Diagnostic::is_fatal) {
                    return Ok(Exit::CouldNotRun);
                }
            }
            Command::Doctor => {
                let health = service.doctor(NoParams {}, caller)?;
                terminal.show(&health, render::health);
                if !health.ok {
                    terminal.complain(Severity::Error, "a run could not start");
                    return Ok(Exit::CouldNotRun);
                }
            }
            Command::Diff(task) => {
                let diff = service.diff(task.into(), caller)?;
                terminal.show_verbatim(&diff, &diff.bytes);
                if diff.truncated {
                    terminal.complain(
                        Severity::Warning,
                        "the diff is cut short; `git show` of the task's commit or ref has all of it",
                    );
                }
            }
            Command::Logs(task) => terminal.show(&service.log(task.into(), caller)?, |log, _| log.log.clone()),
            Command::Init => terminal.show(&service.init(NoParams {}, caller)?, render::initialised),
            Command::Status(run) => terminal.show(&service.status(run.into(), caller)?, summary::status),
            Command::Runs => terminal.show(&service.list_runs(NoParams {}, caller)?, render::runs),
            Command::Checkout(task) => terminal.show(&service.checkout(task.into(), caller)?, render::checkout),
            Command::Plugin(action) => self.plugin(action)?,
            Command::Gc => terminal.show(&service.gc(NoParams {}, caller)?, render::collected),
            Command::Integrate { run, pr, unverified } => {
                return self.integrate(IntegrateRun { run: run.run, pr, unverified });
            }
            Command::Pause(run) => changed(service.pause(run.into(), caller)?),
            Command::Stop(run) => changed(service.stop(run.into(), caller)?),
            Command::Jobs { jobs, run } => changed(service.configure(ConfigureRun { run: run.run, jobs }, caller)?),
            Command::Steer(words) => changed(service.steer(words.into(), caller)?),
            Command::Answer { words, question } => {
                let TellTask { run, task, text } = words.into();
                changed(service.answer(AnswerTask { run, task, text, question }, caller)?)
            }
            Command::Memory { action: None | Some(MemoryAction::List) } => {
                terminal.show(&service.learnings(NoParams {}, caller)?, render::learnings)
            }
            Command::Memory { action: Some(MemoryAction::Remove { ids, all }) } => {
                terminal.show(&service.forget(ForgetLearnings { ids, all }, caller)?, render::learnings);
            }
            Command::Skip(task) => changed(service.skip(task.into(), caller)?),
            Command::Retry { task, note, agent } => {
                changed(service.retry(RetryTask { run: task.run, task: task.task, note, agent }, caller)?)
            }
            Command::Accept { task, reason, work } => {
                changed(service.accept(AcceptTask { run: task.run, task: task.task, reason, work }, caller)?)
            }
            Command::Add { task, prompt, needs, repo } => {
                let added = InlineTask { id: task.task, prompt: Some(prompt), needs, repo, ..InlineTask::default() };
                changed(service.add_tasks(AddTasks { run: task.run, task: Some(added), tasks: Vec::new() }, caller)?);
            }
            Command::Plan(args) => return self.plan(args.into()),
            Command::Report(run) => {
                terminal.show(&service.report(run.into(), caller)?, |report, _| report.markdown.clone())
            }
            Command::Approve { suggestion: Some(suggestion), run, .. } => {
                changed(service.approve_suggestion(OfSuggestion { run, suggestion }, caller)?)
            }
            Command::Approve { task, run, revision, .. } => {
                changed(service.approve(ApproveTask { run, task: task.unwrap_or_default(), revision }, caller)?)
            }
            Command::Decline { suggestion, run } => {
                changed(service.decline_suggestion(OfSuggestion { run: run.run, suggestion }, caller)?)
            }
            Command::Sync(run) => terminal.show(&service.sync(run.into(), caller)?, summary::after_sync),
            Command::Revert { task, reason } => terminal
                .show(&service.revert(RevertTask { run: task.run, task: task.task, reason }, caller)?, summary::status),
            Command::Split { run, only } => {
                terminal.show(&service.split(SplitRun { run: run.run, tasks: only }, caller)?, summary::status)
            }
            Command::Combine { runs } => {
                let status = service.combine(CombineRuns { runs }, caller)?;
                terminal.show(&status, summary::status);
                return Ok(exit_for(&status));
            }
            Command::Worker(params) => service.work(&params, |name| {
                let ready = format!(
                    "Worker {name} is ready for {} at once from the queue `{}`",
                    crate::text::count(params.jobs.get(), "job"),
                    params.queue
                );
                terminal.show(&serde_json::json!({"worker": name}), |_, _| ready);
            })?,
            Command::Mcp => crate::mcp::serve(service.clone())?,
            Command::Ui { port } => {
                service.list_runs(NoParams {}, caller)?;
                let dashboard = crate::ui::Dashboard::bind(port)?;
                let link = dashboard.link();
                terminal.show(&serde_json::json!({"url": link}), |_, _| format!("The dashboard is at {link}"));
                dashboard.serve(service.clone())?;
            }
            Command::Schema { document } => {
                terminal.show(&Service::schema(document), |schema, _| format!("{schema:#}"))
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(), "laneway", &mut script);
                terminal.show(&String::from_utf8_lossy(&script), |script, _| script.to_string());
            }
            Command::Serve { ndjson, .. } => {
                let parting =
                    rpc::serve(service.clone(), if ndjson { Framing::Lines } else { Framing::ContentLength })?;
                return Ok(if parting == ExitKind::Abrupt { Exit::NotAccepted } else { Exit::Done });
            }
        }
        Ok(Exit::Done)
    }

    fn plugin(&self, action: PluginAction) -> Result<()> {
        let (service, terminal, caller) = (&self.service, &self.terminal, &Caller::default());
        match action {
            PluginAction::List => terminal.show(&service.list_plugins(NoParams {}, caller)?, render::plugins),
            PluginAction::New { path, kind } => {
                terminal.show(&service.new_plugin(NewPlugin { path, kind }, caller)?, render::plugin_path)
            }
            PluginAction::Build { path } => {
                terminal.show(&service.build_plugin(PluginAt { path }, caller)?, render::plugin_path)
            }
            PluginAction::Add { path } => {
                terminal.show(&service.add_plugin(PluginAt { path }, caller)?, render::plugins)
            }
            PluginAction::Remove { name } => {
                terminal.show(&service.remove_plugin(OfPlugin { name }, caller)?, render::plugins)
            }
        }
        Ok(())
    }

    fn run(&self, hosting: Hosting, params: StartRun) -> Result {
        let dry_run = params.dry_run;
        match self.service.start(params, hosting)? {
            (_, Some(session)) if hosting == Hosting::Here => return self.attend(session),
            // In the foreground, `--json` is a stream of events, and there are none.
            (_, None) if hosting == Hosting::Here && !dry_run => self.terminal.remark("There are no open tasks."),
            (outline, _) => self.terminal.show(&outline, render::outline),
        }
        Ok(Exit::Done)
    }

    fn plan(&self, params: DraftPlan) -> Result {
        let (session, pending) = self.service.begin_draft(params, Hosting::Here)?;
        let is_shown =
            |event: &Event| self.terminal.form != Form::Json && (event.task.is_some() || event.kind == "agent.resting");
        if self.show(session, is_shown)? {
            return Ok(Exit::CtrlC);
        }
        self.terminal.show(&self.service.finish_draft(pending)?, render::drafted);
        Ok(Exit::Done)
    }

    fn integrate(&self, params: IntegrateRun) -> Result {
        let session = self.service.begin_integration(params, Hosting::Here)?;
        let run = session.run.clone();
        // A repair or a final review takes time, so people see its events. JSON output is the result alone.
        let is_shown = |event: &Event| {
            let is_progress = event.task.is_some() || matches!(&*event.kind, "integration.postponed" | "agent.resting");
            is_progress && self.terminal.form != Form::Json
        };
        let was_interrupted = self.show(session, is_shown)?;
        match self.service.finish_integration(&run, &Caller::default()) {
            Ok(integration) => self.terminal.show(&integration, render::integration),
            Err(_) if was_interrupted => return Ok(Exit::CtrlC),
            Err(problem) => return Err(problem),
        }
        Ok(Exit::Done)
    }

    fn attend(&self, session: Session) -> Result {
        let run = Some(session.run.clone());
        let interrupted = self.show(session, |_| true)?;
        let status = self.service.status(OfRun { run }, &Caller::default())?;
        self.terminal.conclude(&status, summary::ending);
        Ok(if interrupted { Exit::CtrlC } else { exit_for(&status) })
    }

    /// Shows a run until its runner leaves, and says whether Ctrl-C ended it.
    fn show(&self, session: Session, is_shown: impl Fn(&Event) -> bool) -> Result<bool> {
        let run = Some(session.run.clone());
        let shown = self.service.status(OfRun { run: run.clone() }, &Caller::default()).and_then(|status| {
            let mut progress = Progress::new(&self.terminal, &status);
            let events = Subscribe { run, after: session.opened.after, output: self.terminal.form == Form::Live };
            self.service.follow(events, Following::WhileRunning, &mut |notification| match notification {
                Notification::Event(event) if !is_shown(&event) => {}
                notification => progress.show(notification),
            })
        });
        // Trouble with showing the run is no reason to end it.
        let interrupted = session.join()?;
        shown.map(|()| interrupted)
    }

    fn demo(&self, agent: Option<String>, model: Option<String>) -> Result {
        let project = Service::create_demo()?;
        self.terminal.remark(&render::demo_opening(&project, agent.as_deref()));
        let demo = Front { service: Service::new(project.clone()), terminal: self.terminal.elsewhere(&project) };
        let exit = demo.run(Hosting::Here, StartRun { agent, model, integrate: true, ..StartRun::default() })?;
        demo.service.gc(NoParams {}, &Caller::default())?;
        if exit == Exit::Done {
            self.terminal.remark(&render::demo_closing(&demo.terminal));
        }
        Ok(exit)
    }
}

fn exit_for(status: &Status) -> Exit {
    match status.state {
        // A completed run has a cause only when it could not be integrated.
        RunState::Completed if status.cause.is_none() => Exit::Done,
        RunState::Completed | RunState::Failed => Exit::NotAccepted,
        RunState::Running | RunState::Paused | RunState::Stopped | RunState::Interrupted => Exit::NotOver,
    }
}
