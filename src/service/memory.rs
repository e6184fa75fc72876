//! Shows and prunes what agents have learnt.

use super::{Caller, Result, Service};
use crate::memory::Memory;
use crate::model::{Problem, ProblemKind};
use crate::protocol::{ForgetLearnings, Learnings, NoParams};

impl Service {
    pub fn learnings(&self, _: NoParams, _: &Caller) -> Result<Learnings> {
        Ok(Learnings { learnings: Memory::of(self.project()?.repo.common_dir()).list()? })
    }

    pub fn forget(&self, params: ForgetLearnings, _: &Caller) -> Result<Learnings> {
        let memory = Memory::of(self.project()?.repo.common_dir());
        let existing = memory.list()?;
        for id in &params.ids {
            if !existing.iter().any(|learning| learning.id == *id) {
                return Err(Problem::new(ProblemKind::NotFound, format!("there is no learning `{id}`"))
                    .hint("`laneway memory` lists them"));
            }
        }
        if !existing.is_empty() {
            memory
                .update(|learnings| learnings.retain(|learning| !params.all && !params.ids.contains(&learning.id)))?;
        }
        Ok(Learnings { learnings: memory.list()? })
    }
}
