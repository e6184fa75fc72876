//! Parses the lines of an agent's last message that are meant for Laneway.

use crate::text::abridge;

const QUESTION: &str = "LANEWAY_QUESTION:";
const LEARNING: &str = "LANEWAY_LEARNING:";
const FOLLOW_UP: &str = "LANEWAY_FOLLOW_UP:";
const TESTS_CHANGED: &str = "LANEWAY_TESTS_CHANGED:";
const PROMISES: [&str; 9] = [
    "i will ",
    "i'll ",
    "follow-up",
    "follow up",
    "left for later",
    "not yet implemented",
    "still needs",
    "remains to be",
    "in a later ",
];
const MAX_NOTES: usize = 5;
const MAX_BYTES: usize = 4000;

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    pub text: String,
    /// The question is everything from its mark to the end of the message.
    pub question: Option<String>,
    pub learnings: Vec<String>,
    pub follow_ups: Vec<String>,
    /// Why existing tests had to change.
    pub tests_changed: Option<String>,
}

pub fn read(reply: &str) -> Message {
    let mut message = Message::default();
    for line in reply.lines() {
        if let Some(learning) = after_mark(line, LEARNING) {
            add_note(&mut message.learnings, learning);
        } else if let Some(follow_up) = after_mark(line, FOLLOW_UP) {
            add_note(&mut message.follow_ups, follow_up);
        } else if let Some(reason) = after_mark(line, TESTS_CHANGED) {
            if !reason.is_empty() {
                let earlier = message.tests_changed.map(|earlier| earlier + " ").unwrap_or_default();
                message.tests_changed = Some(abridge(&(earlier + reason), MAX_BYTES).into());
            }
        } else if let Some(question) = &mut message.question {
            *question += &format!("\n{}", after_mark(line, QUESTION).unwrap_or(line));
        } else if let Some(first_line) = after_mark(line, QUESTION) {
            message.question = Some(first_line.into());
        } else {
            message.text += &format!("{line}\n");
        }
    }
    let question = message.question.map(|question| abridge(question.trim(), MAX_BYTES).into_owned());
    Message { text: message.text.trim().into(), question: question.filter(|question| !question.is_empty()), ..message }
}

/// Adds the learnings in `text`, which may be any part of what an agent says.
pub fn collect_learnings(learnings: &mut Vec<String>, text: &str) {
    for learning in text.lines().filter_map(|line| after_mark(line, LEARNING)) {
        add_note(learnings, learning);
    }
}

/// Returns the rest of a line that starts with `mark`. Models often wrap such a line in Markdown, which is dropped.
pub fn after_mark<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    Some(line.trim_start_matches([' ', '*', '-']).strip_prefix(mark)?.trim_matches([' ', '*']))
}

fn add_note(notes: &mut Vec<String>, note: &str) {
    if !note.is_empty() && notes.len() < MAX_NOTES {
        notes.push(abridge(note, MAX_BYTES).into());
    }
}

/// Returns the JSON object at the very end of a reply. An object that is quoted earlier is not the answer.
pub fn closing_json(reply: &str) -> Option<serde_json::Value> {
    let reply = reply.trim_end_matches(|c: char| c.is_whitespace() || c == '`');
    reply.rmatch_indices('{').find_map(|(at, _)| serde_json::from_str(&reply[at..]).ok())
}

/// Finds a sentence in which the agent puts work off. This is a guess, so it informs a reviewer and rejects nothing.
pub fn promise_of_later_work(text: &str) -> Option<&str> {
    let promises = |sentence: &&str| {
        let sentence = sentence.to_lowercase().replace('’', "'");
        PROMISES.iter().any(|phrase| sentence.contains(phrase))
    };
    text.split_inclusive(['.', '\n']).find(promises).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marks_that_open_a_line_count() {
        let message = read(
            "I used `LANEWAY_QUESTION: x`.\n- **LANEWAY_LEARNING:** run make first\nLANEWAY_QUESTION: Which?\n1. a\n2. b\n",
        );
        let text = "I used `LANEWAY_QUESTION: x`.".into();
        let question = Some("Which?\n1. a\n2. b".into());
        assert_eq!(message, Message { text, question, learnings: vec!["run make first".into()], ..Message::default() });
    }
}
