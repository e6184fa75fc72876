//! Says when each of a run's jobs worked.

use super::{Caller, Result, Run, Service};
use crate::engine::State;
use crate::protocol::{OfRun, Timeline};

impl Service {
    pub fn timeline(&self, params: OfRun, _: &Caller) -> Result<Timeline> {
        let (timeline, _) = self.run(params.run.as_deref())?.timeline()?;
        Ok(timeline)
    }
}

impl Run {
    pub(super) fn timeline(&self) -> Result<(Timeline, State)> {
        if self.liveness()?.is_alive() {
            Ok(self.store.live_timeline(&self.id)?)
        } else {
            Ok(self.store.timeline(&self.id)?)
        }
    }
}
