//! The one loop that owns a run: decide, journal the events, then start the effects.

pub mod client;
pub mod detach;
mod executor;
mod integrated;
mod journal;
mod liveness;
mod notify;
mod open;
mod permit;
mod server;

use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use client::Submission;
use executor::Executor;
pub use integrated::{integrated_tips, landed_tasks};
use jiff::Timestamp;
pub use journal::Journal;
pub use liveness::Liveness;
use liveness::RunnerLock;
pub use open::{Opened, StartRequest, context_for};
use server::{CommandRequest, Notices};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::engine::{self, Command, Decision, Effect, Event, Input, RunEvent, State};
use crate::git::Repo;
use crate::model::{Cause, Problem, RunState};
use crate::present;
use crate::store::StoreError;

pub struct Runner {
    repo: Repo,
    state: State,
    journal: Journal,
    lock: RunnerLock,
    listener: UnixListener,
    address: PathBuf,
    executor: Executor,
    notices: Notices,
    notifiers: Vec<std::thread::JoinHandle<()>>,
    /// The effects of the first decision, whose events were journalled in [`Runner::open`].
    first_effects: Vec<Effect>,
    /// Whether the user is notified when this runner ends. The caller of `integrate` waits for it, so needs no notice.
    notifies_of_its_end: bool,
}

/// How a runner came to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitReason {
    Ordinary,
    CtrlC,
}

impl Runner {
    /// Blocks until the run is over, paused or stopped.
    pub fn run(mut self) -> Result<ExitReason, Problem> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4096).build()?;
        let exit_reason = runtime.block_on(self.run_loop())?;
        let Self { repo, state, journal, lock, address, listener, notifiers, notifies_of_its_end, .. } = self;
        let last_event = journal.latest(1).ok().and_then(|mut events| events.pop());

        // Watchers are let go last, so that what they do next finds the run free.
        crate::dirs::remove(&address)?;
        drop(journal);
        drop(lock);
        drop(runtime);
        drop(listener);
        client::announce_change(repo.common_dir(), &state.spec.id)?;

        for notifier in notifiers {
            let _ = notifier.join();
        }
        if notifies_of_its_end
            && let Some(command) = &state.settings.notify
            && let Some(event) = last_event
        {
            notify::notify(command, repo.root(), &event);
        }
        Ok(exit_reason)
    }

    async fn run_loop(&mut self) -> Result<ExitReason, Problem> {
        let (request_sender, mut requests) = mpsc::channel(16);
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(self.listener.try_clone()?)?;
        tokio::spawn(server::accept_clients(listener, request_sender, self.notices.clone()));
        // SIGHUP is left alone, so that `nohup` works. Dying of it loses nothing.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut suspend = signal(SignalKind::from_raw(signal_hook::consts::SIGTSTP))?;
        let mut exit_reason = ExitReason::Ordinary;
        let mut signals_received = 0;

        for effect in std::mem::take(&mut self.first_effects) {
            self.executor.start(effect);
        }
        let mut last_step = self.step(Input::Advance);
        while let Ok(decided_at) = last_step
            && !self.state.is_over()
        {
            let wait = self.time_until_wake(decided_at);
            let next_signal = async {
                tokio::select! {
                    _ = interrupt.recv() => ExitReason::CtrlC,
                    _ = terminate.recv() => ExitReason::Ordinary,
                }
            };
            last_step = tokio::select! {
                Some(input) = self.executor.next() => self.step(input),
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => self.step(Input::Advance),
                Some(CommandRequest { commands, mut client }) = requests.recv() => {
                    let handled = match permit::Permit::take(self.repo.common_dir(), &commands) {
                        Ok(()) => self.handle_commands(commands),
                        Err(_) => Ok(Err(permit::missing())),
                    };
                    let reply = match &handled {
                        Ok(reply) => reply.clone(),
                        Err(error) => Err(Problem::from(error)),
                    };
                    // The commands stand even if their client has left.
                    let _ = client.write_all(&client::encode(&reply)?).await;
                    handled.and_then(|_| self.step(Input::Advance))
                }
                _ = suspend.recv() => {
                    if let Err(error) = crate::process::suspend_with_commands() {
                        tracing::warn!("the run could not be suspended: {error}");
                    }
                    self.step(Input::Advance)
                }
                signalled_exit = next_signal => {
                    signals_received += 1;
                    match signals_received {
                        1 => exit_reason = signalled_exit,
                        2 => self.executor.kill_all(),
                        // Saving can be slow, and `resume` finishes it as after any crash.
                        _ => std::process::exit(130),
                    }
                    self.handle_commands(vec![Command::Stop.into()]).and_then(|_| self.step(Input::Advance))
                }
            };
        }
        self.executor.cancel_all_and_wait().await;
        if let Err(error) = last_step {
            self.pause_unjournalled(&error)?;
        }
        Ok(exit_reason)
    }

    fn time_until_wake(&self, decided_at: Timestamp) -> Option<Duration> {
        let wake = self.state.next_wake(decided_at)?;
        Some(Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default())
    }

    /// Has the engine decide on one input, and returns the time that it was told.
    fn step(&mut self, input: Input) -> Result<Timestamp, StoreError> {
        let now = Timestamp::now();
        let decision = engine::decide(&mut self.state, input, now);
        self.carry_out(decision, &[])?;
        Ok(now)
    }

    /// Returns the reply for the client. Only a failure of the journal is an error of the runner's.
    fn handle_commands(&mut self, submissions: Vec<Submission>) -> Result<client::Reply, StoreError> {
        for submission in submissions {
            if self.journal.has_applied(&submission)? {
                continue;
            }
            let Submission { id, command } = submission;
            if let Command::Reconfigure(settings) = &command {
                match self.executor.run_context.with_settings(settings) {
                    Ok(context) => self.executor.run_context = crate::cluster::attach(context).into(),
                    Err(problem) => return Ok(Err(problem)),
                }
            }
            match engine::handle_command(&mut self.state, command) {
                Ok(decision) => self.carry_out(decision, &[id])?,
                Err(refusal) => {
                    return Ok(Err(present::refusal(&self.state, &refusal, &self.state.offers_while_running())));
                }
            }
        }
        Ok(Ok(()))
    }

    fn carry_out(&mut self, Decision { events, effects }: Decision, commands: &[i64]) -> Result<(), StoreError> {
        self.journal.append(&events, commands)?;
        if !events.is_empty() {
            self.notices.journal_grew();
        }
        for effect in effects {
            self.executor.start(effect);
        }
        let Some(command) = &self.state.settings.notify else { return Ok(()) };
        for event in self.journal.latest(events.len())? {
            if event.calls_for_a_person() {
                let command = command.clone();
                let root = self.repo.root().to_owned();
                self.notifiers.push(std::thread::spawn(move || notify::notify(&command, &root, &event)));
            }
        }
        Ok(())
    }

    /// The state is now ahead of the journal, so it is dropped. `resume` picks up as it would after a crash.
    fn pause_unjournalled(&mut self, error: &StoreError) -> Result<(), Problem> {
        let finished = RunEvent::Finished {
            state: RunState::Paused,
            cause: Some(Cause::Fault { message: error.to_string() }),
            verified: self.state.verified(),
        };
        if self.journal.append(&[Event::Run(finished)], &[]).is_err() {
            self.lock.record_fault(&error.to_string()).map_err(|_| Problem::from(error))?;
        }
        Ok(())
    }
}
