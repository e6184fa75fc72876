//! The record of a run's summary.

use super::convert::{Record, record};
use crate::model::{RunState, Usage};
use crate::protocol::TimeSpent;
use crate::store;

record! {
    pub struct Summary for store::Summary {
        standing: Standing,
        started: String,
        goal: Option<String>,
        tasks: usize,
        landed: usize,
        failed: usize,
        attempts: u32,
        usage: Option<Usage>,
        verified: bool,
        integrated: bool,
        time: TimeSpent,
    }

    #[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
    pub enum Standing for store::Standing {
        Unfinished { is_pausing: bool },
        Over(state: RunState),
    }
}
