//! Asks a reviewer or a judge for findings. The engine decides what they amount to.

use serde_json::Value;

use super::Attempt;
use super::agent::{AgentContext, Logs, Reply};
use super::message::closing_json;
use crate::job::Result;
use crate::model::{Finding, Outcome, Rejection};

/// A reviewer whose reply cannot be used is asked once more, and told what was wrong.
const MAX_TRIES: usize = 2;
const APPROVALS: [&str; 11] =
    ["accept", "accepted", "approve", "approved", "clean", "lgtm", "met", "ok", "pass", "passed", "success"];
/// These JSON members only explain the verdict, as the text before the JSON does.
const PROSE: [&str; 6] = ["explanation", "note", "notes", "reason", "reasoning", "summary"];

impl Attempt<'_> {
    pub(super) fn review(&mut self, agent_context: &AgentContext, logs: &mut Logs) -> Result<Outcome> {
        let mut complaint: Option<String> = None;
        for _ in 0..MAX_TRIES {
            let reply = self.ask(agent_context, |attempt| attempt.review_prompt(complaint.as_deref()), None, logs)?;
            complaint = match reply {
                Reply::Message(reply) => match parse_findings(&reply) {
                    Ok(findings) => return Ok(Outcome::Reviewed { findings }),
                    Err(cause) => Some(cause),
                },
                Reply::None(Outcome::Rejected { rejection }) => Some(rejection.to_string()),
                Reply::None(outcome) => return Ok(outcome),
            };
        }
        Ok(Outcome::Rejected { rejection: Rejection::Unreviewed { cause: complaint.unwrap_or_default() } })
    }
}

/// Returns the findings at the end of a reply, or else what is wrong with the reply.
fn parse_findings(reply: &str) -> Result<Vec<Finding>, String> {
    let malformed = || "the reply did not end with the findings as JSON".to_owned();
    let Some(Value::Object(mut members)) = closing_json(reply) else { return Err(malformed()) };
    let findings = members.remove("findings").ok_or_else(malformed)?;
    let findings: Vec<Finding> = serde_json::from_value(findings).map_err(|_| malformed())?;
    if findings.is_empty()
        && let Some((name, _)) = members.iter().find(|(name, value)| !agrees_with_approval(name, value))
    {
        return Err(format!(
            "the reply had no findings, but its member `{name}` may say otherwise; give `findings` alone"
        ));
    }
    Ok(findings)
}

/// Returns whether another member beside an empty `findings` is sure to raise no objection.
fn agrees_with_approval(name: &str, value: &Value) -> bool {
    let name = name.to_lowercase();
    match value {
        Value::Null => true,
        Value::Bool(flag) => *flag == APPROVALS.contains(&name.as_str()),
        Value::Number(number) => number.as_f64() == Some(0.0) || name.contains("confidence"),
        Value::String(text) => {
            text.is_empty() || PROSE.contains(&name.as_str()) || APPROVALS.contains(&text.to_lowercase().as_str())
        }
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.iter().all(|(name, value)| agrees_with_approval(name, value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_findings_at_the_end_are_a_verdict() {
        let fenced =
            "Two braces {} here.\n```json\n{\"findings\": [{\"severity\": \"P1\", \"message\": \"a { b\"}]}\n```\n";
        assert_eq!(parse_findings(fenced).unwrap()[0].message, "a { b");
        for reply in [
            "",
            "LGTM",
            r#"{"findings":[]} is what I would say, but no"#,
            r#"{"findings":[{"severity":"high","message":""}]}"#,
        ] {
            assert!(parse_findings(reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn members_that_contradict_empty_findings_make_it_no_verdict() {
        let with = |member: &str| parse_findings(&format!(r#"{{{member}, "findings": []}}"#));
        for member in [
            r#""verdict": "REVISE""#,
            r#""issues": [{}]"#,
            r#""approved": false"#,
            r#""blocking": true"#,
            r#""errors": 2"#,
        ] {
            assert!(with(member).is_err(), "{member}");
        }
        for member in
            [r#""verdict": "Approved""#, r#""issues": []"#, r#""approved": true"#, r#""summary": "It is fine.""#]
        {
            assert_eq!(with(member), Ok(Vec::new()), "{member}");
        }
    }
}
