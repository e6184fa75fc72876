//! Asks a reviewer or a judge for findings. What they amount to is for the engine to say.

use super::Attempt;
use super::agent::{Logs, Reply, Stage};
use super::message::closing_json;
use crate::job::{Outcome, Result, Setback};
use crate::protocol::Finding;

const ASKINGS: usize = 2;

impl Attempt<'_> {
    pub(super) fn review(&mut self, stage: &Stage, logs: &mut Logs) -> Result<Outcome> {
        let mut complaint = None;
        for _ in 0..ASKINGS {
            complaint =
                Some(match self.ask(stage, |attempt| attempt.review_prompt(complaint.as_deref()), None, logs)? {
                    Reply::Message(reply) => match findings(&reply) {
                        Some(findings) => return Ok(Outcome::Reviewed { findings }),
                        None => "the reply did not end with the findings as JSON".into(),
                    },
                    Reply::None(Outcome::Rejected { setback }) => setback.to_string(),
                    Reply::None(outcome) => return Ok(outcome),
                });
        }
        Ok(Outcome::Rejected { setback: Setback::Unreviewed { cause: complaint.unwrap_or_default() } })
    }
}

fn findings(reply: &str) -> Option<Vec<Finding>> {
    serde_json::from_value(closing_json(reply)?.get_mut("findings")?.take()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_findings_at_the_end_are_a_verdict() {
        let fenced =
            "Two braces {} here.\n```json\n{\"findings\": [{\"severity\": \"P1\", \"message\": \"a { b\"}]}\n```\n";
        assert_eq!(findings(fenced).unwrap()[0].message, "a { b");
        for reply in [
            "",
            "LGTM",
            r#"{"findings":[]} is what I would say, but no"#,
            r#"{"findings":[{"severity":"high","message":""}]}"#,
        ] {
            assert_eq!(findings(reply), None, "{reply}");
        }
    }
}
