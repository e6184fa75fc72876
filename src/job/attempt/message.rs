//! The lines of an agent's last message that are meant for Laneway.

use crate::text::abridge;

const QUESTION: &str = "LANEWAY_QUESTION:";
const LEARNING: &str = "LANEWAY_LEARNING:";
const FOLLOW_UP: &str = "LANEWAY_FOLLOW_UP:";
const MAX_NOTES: usize = 5;
const MAX_BYTES: usize = 4000;

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    pub text: String,
    /// Everything from its mark to the end.
    pub question: Option<String>,
    pub learnings: Vec<String>,
    pub follow_ups: Vec<String>,
}

pub fn read(reply: &str) -> Message {
    // Models like to dress such a line in Markdown.
    let after = |line: &'_ str, mark| {
        line.trim_start_matches([' ', '*', '-']).strip_prefix(mark).map(|rest| rest.trim_matches([' ', '*']).to_owned())
    };
    let mut message = Message::default();
    for line in reply.lines() {
        let lists = [(LEARNING, &mut message.learnings), (FOLLOW_UP, &mut message.follow_ups)];
        let note = lists.into_iter().find_map(|(mark, list)| Some((after(line, mark)?, list)));
        match (note, after(line, QUESTION), &mut message.question) {
            (Some((note, list)), ..) => {
                list.extend((!note.is_empty() && list.len() < MAX_NOTES).then(|| abridge(&note, MAX_BYTES).into()))
            }
            (_, opening, Some(question)) => *question += &format!("\n{}", opening.as_deref().unwrap_or(line)),
            (_, Some(opening), None) => message.question = Some(opening),
            (None, None, None) => message.text += &format!("{line}\n"),
        }
    }
    let question = message.question.map(|question| abridge(question.trim(), MAX_BYTES).into_owned());
    Message { text: message.text.trim().into(), question: question.filter(|question| !question.is_empty()), ..message }
}

/// Only an object at the very end counts: one that is quoted along the way is no answer.
pub fn closing_json(reply: &str) -> Option<serde_json::Value> {
    let reply = reply.trim_end_matches(|c: char| c.is_whitespace() || c == '`');
    reply.rmatch_indices('{').find_map(|(at, _)| serde_json::from_str(&reply[at..]).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marks_that_open_a_line_count() {
        let message = read(
            "I used `LANEWAY_QUESTION: x`.\n- **LANEWAY_LEARNING:** run make first\nLANEWAY_QUESTION: Which?\n1. a\n2. b\n",
        );
        let (text, question) = ("I used `LANEWAY_QUESTION: x`.".into(), Some("Which?\n1. a\n2. b".into()));
        assert_eq!(message, Message { text, question, learnings: vec!["run make first".into()], follow_ups: vec![] });
    }
}
