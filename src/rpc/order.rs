//! Orders requests, so that none begins until the changes before it have taken effect.

use tokio::sync::watch;

/// The outcome of the changes that came before a request.
#[derive(Clone, Copy, PartialEq)]
pub enum PriorOutcome {
    Ordinary,
    /// A `run/start` was refused. A request that was already sent and names no run means that run, not an older one.
    StartRefused,
}

/// What a request waits for before it begins: the latest change, if that was still in flight when the request came.
pub struct OrderBarrier(Option<watch::Receiver<Option<PriorOutcome>>>);

/// A change holds this guard until it has taken effect. Later requests wait for the guard's release.
pub struct OrderGuard(watch::Sender<Option<PriorOutcome>>);

impl OrderBarrier {
    pub const OPEN: Self = Self(None);

    /// Returns the barrier for a request that arrives now.
    pub fn for_new_request(&self) -> Self {
        let Some(change) = &self.0 else { return Self::OPEN };
        let is_in_flight = change.borrow().is_none();
        if is_in_flight { Self(Some(change.clone())) } else { Self::OPEN }
    }

    /// Makes later requests wait until the returned guard is released.
    pub fn begin_change(&mut self) -> OrderGuard {
        let (sender, receiver) = watch::channel(None);
        self.0 = Some(receiver);
        OrderGuard(sender)
    }

    pub async fn wait(self) -> PriorOutcome {
        let Some(mut change) = self.0 else { return PriorOutcome::Ordinary };
        let outcome = change.wait_for(Option::is_some).await.ok().and_then(|outcome| *outcome);
        // A guard that was dropped without a release gives no outcome.
        outcome.unwrap_or(PriorOutcome::Ordinary)
    }
}

impl OrderGuard {
    pub fn release(self, outcome: PriorOutcome) {
        self.0.send_replace(Some(outcome));
    }
}
