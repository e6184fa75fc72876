//! Asks a reviewer for findings. What they amount to is for the engine to say.

use serde::Deserialize;

use super::Attempt;
use super::agent::{Logs, Reply, Stage};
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

/// Only an object at the very end counts: one that is quoted along the way is no verdict.
fn findings(reply: &str) -> Option<Vec<Finding>> {
    #[derive(Deserialize)]
    struct Verdict {
        findings: Vec<Finding>,
    }
    let reply = reply.trim_end_matches(|c: char| c.is_whitespace() || c == '`');
    let verdict = reply.rmatch_indices('{').find_map(|(at, _)| serde_json::from_str::<Verdict>(&reply[at..]).ok())?;
    Some(verdict.findings)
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
