//! Converts the model's types to those that clients see.

use super::{ListedTask, TaskSource};
use crate::model::plan::{Origin, Standing, Task};

impl From<&Origin> for TaskSource {
    fn from(origin: &Origin) -> Self {
        Self { format: origin.source.format.clone(), path: origin.path.clone(), line: origin.line }
    }
}

impl From<Task> for ListedTask {
    fn from(Task { id, title, needs, inferred_needs, scope, standing, repo, origin, .. }: Task) -> Self {
        let done = standing == Standing::Done;
        let optional = standing == Standing::Optional;
        Self { id, title, needs, inferred_needs, scope, done, optional, repo, source: origin.as_ref().map(Into::into) }
    }
}
