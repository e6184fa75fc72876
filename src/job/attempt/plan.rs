//! Asks a planner for a draft, and says what is wrong with one that will not do.

use super::Attempt;
use super::agent::{AgentContext, Logs, Reply};
use super::message::closing_json;
use crate::job::Result;
use crate::model::plan::{Draft, TaskKind};
use crate::model::{Outcome, Rejection};
use crate::text::abridge;

const MAX_PROBLEMS: usize = 30;
/// This much of a rejected reply is enough for the planner to mend its draft rather than write it again.
const MAX_QUOTED_BYTES: usize = 96 << 10;

impl Attempt<'_> {
    pub(super) fn plan(&mut self, agent_context: &AgentContext, logs: &mut Logs) -> Result<Outcome> {
        let reply = match self.ask(agent_context, Self::plan_prompt, self.session_in(agent_context), logs)? {
            Reply::Message(reply) => reply,
            Reply::None(outcome) => return Ok(outcome),
        };
        let mut problems = match parse_draft(&reply) {
            Err(cause) => vec![cause],
            Ok(draft) if draft.tasks.is_empty() && self.request.task.kind == TaskKind::Draft => {
                vec!["it has no tasks".into()]
            }
            Ok(draft) => {
                let outline = self.request.briefing.outline.clone().unwrap_or_default();
                let problems = draft.problems(&outline);
                if problems.is_empty() {
                    return Ok(Outcome::Drafted { draft });
                }
                problems
            }
        };
        problems.truncate(MAX_PROBLEMS);
        self.progress.result.message = abridge(&reply, MAX_QUOTED_BYTES).into();
        Ok(Outcome::Rejected { rejection: Rejection::Draft { problems } })
    }
}

fn parse_draft(reply: &str) -> Result<Draft, String> {
    let json = closing_json(reply).ok_or("the reply does not end with a well-formed JSON object")?;
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}
