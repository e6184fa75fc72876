//! The one loop that owns a run: decide, journal the events, then start the effects.

pub mod client;
pub mod detach;
mod executor;
mod journal;
mod liveness;
mod notify;
mod open;
mod server;

use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use executor::Executor;
use jiff::Timestamp;
pub use journal::Journal;
pub use liveness::Liveness;
use liveness::RunnerLock;
pub use open::{Opened, StartRequest, context_for};
use server::Notices;
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::engine::{self, Command, Decision, Effect, Event, Input, Life, RunEvent, State};
use crate::git::Repo;
use crate::model::{Problem, RunState};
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
    /// Decided and journalled while opening.
    first_effects: Vec<Effect>,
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
        let departure = runtime.block_on(self.live())?;
        let Self { repo, state, journal, lock, address, listener, notifiers, .. } = self;
        let last = journal.latest(1).ok().and_then(|mut events| events.pop());
        // Watchers are let go last, so that what they do next finds the run free.
        crate::dirs::remove(&address)?;
        drop((journal, lock));
        drop((runtime, listener));
        client::ring_doorbells(repo.common_dir(), &state.spec.id)?;
        notifiers.into_iter().for_each(|notifier| _ = notifier.join());
        if let (Some(command), Some(event)) = (&state.settings.notify, last) {
            notify::notify(command, repo.root(), &event);
        }
        Ok(departure)
    }

    async fn live(&mut self) -> Result<ExitReason, Problem> {
        let (errands, mut inbox) = mpsc::channel(16);
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(self.listener.try_clone()?)?;
        tokio::spawn(server::attend(listener, errands, self.notices.clone()));
        // SIGHUP is left alone, so that `nohup` works. Dying of it loses nothing.
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (mut departure, mut signals) = (ExitReason::Ordinary, 0);

        std::mem::take(&mut self.first_effects).into_iter().for_each(|effect| self.executor.start(effect));
        let mut stepped = self.step(Input::Advance);
        while let Ok(decided_at) = stepped
            && !matches!(self.state.life, Life::Over { .. })
        {
            let pause = self
                .state
                .next_wake(decided_at)
                .map(|wake| Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default());
            let next_signal = async {
                tokio::select! {
                    _ = interrupt.recv() => ExitReason::CtrlC,
                    _ = terminate.recv() => ExitReason::Ordinary,
                }
            };
            stepped = tokio::select! {
                Some(input) = self.executor.next() => self.step(input),
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => self.step(Input::Advance),
                Some((commands, mut client)) = inbox.recv() => {
                    let answer = self.obey(commands);
                    let reply = answer.as_ref().map_or_else(|error| Err(Problem::from(error)), Clone::clone);
                    // A client that has left has still been obeyed.
                    let _ = client.write_all(&client::encode(&reply)?).await;
                    answer.and_then(|_| self.step(Input::Advance))
                }
                kind = next_signal => {
                    signals += 1;
                    match signals {
                        1 => departure = kind,
                        2 => self.executor.hurry(),
                        // Saving can be slow, and `resume` finishes it as after any crash.
                        _ => std::process::exit(130),
                    }
                    self.obey(vec![Command::Stop]).and_then(|_| self.step(Input::Advance))
                }
            };
        }
        self.executor.dismiss().await;
        if let Err(error) = stepped {
            self.pause_unjournalled(&error)?;
        }
        Ok(departure)
    }

    /// Gives the time that the engine was told.
    fn step(&mut self, input: Input) -> Result<Timestamp, StoreError> {
        let now = Timestamp::now();
        let decision = engine::decide(&mut self.state, input, now);
        self.enact(decision).map(|()| now)
    }

    fn obey(&mut self, commands: Vec<Command>) -> Result<Result<(), Problem>, StoreError> {
        for command in commands {
            if let Command::Reconfigure(settings) = &command {
                match self.executor.run_context.with_settings(settings) {
                    Ok(context) => self.executor.run_context = context.into(),
                    Err(problem) => return Ok(Err(problem)),
                }
            }
            match engine::obey(&mut self.state, command) {
                Ok(decision) => self.enact(decision)?,
                Err(refusal) => return Ok(Err(refusal.into())),
            }
        }
        Ok(Ok(()))
    }

    fn enact(&mut self, Decision { events, effects }: Decision) -> Result<(), StoreError> {
        self.journal.append(&events)?;
        if !events.is_empty() {
            self.notices.journal_grew();
        }
        effects.into_iter().for_each(|effect| self.executor.start(effect));
        if let Some(command) = &self.state.settings.notify {
            for question in
                self.journal.latest(events.len())?.into_iter().filter(crate::protocol::Event::calls_for_a_person)
            {
                let (command, root) = (command.clone(), self.repo.root().to_owned());
                self.notifiers.push(std::thread::spawn(move || notify::notify(&command, &root, &question)));
            }
        }
        Ok(())
    }

    /// The state is now ahead of the journal, so it is dropped. `resume` picks up as it would after a crash.
    fn pause_unjournalled(&mut self, cause: &StoreError) -> Result<(), Problem> {
        let finished = RunEvent::Finished {
            state: RunState::Paused,
            reason: Some(cause.to_string()),
            verified: self.state.verified(),
        };
        if self.journal.append(&[Event::Run(finished)]).is_err() {
            self.lock.leave_word(&cause.to_string()).map_err(|_| Problem::from(cause))?;
        }
        Ok(())
    }
}
