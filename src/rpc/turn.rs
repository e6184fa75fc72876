//! The order of requests: none is begun until the changes before it have taken effect.

use tokio::sync::watch;

/// What the changes before a request came to.
#[derive(Clone, Copy, PartialEq)]
pub enum Aftermath {
    Ordinary,
    /// A request that was sent before this was known, and names no run, means the run that never started.
    StartRefused,
}

pub struct Turn(Option<watch::Receiver<Option<Aftermath>>>);

/// Held by a change until it has taken effect.
pub struct Baton(watch::Sender<Option<Aftermath>>);

impl Turn {
    pub const NOW: Self = Self(None);

    /// The turn of a request that arrives now.
    pub fn next(&self) -> Self {
        Self(self.0.clone().filter(|change| change.borrow().is_none()))
    }

    /// Makes later requests wait for the baton.
    pub fn begin_change(&mut self) -> Baton {
        let (baton, turn) = watch::channel(None);
        self.0 = Some(turn);
        Baton(baton)
    }

    pub async fn come(self) -> Aftermath {
        let Some(mut change) = self.0 else { return Aftermath::Ordinary };
        change.wait_for(Option::is_some).await.ok().and_then(|aftermath| *aftermath).unwrap_or(Aftermath::Ordinary)
    }
}

impl Baton {
    pub fn pass(self, aftermath: Aftermath) {
        self.0.send_replace(Some(aftermath));
    }
}
