//! The part of a failed check's output that helps to mend it.

use std::collections::BTreeSet;

use super::evidence::{Evidence, Test};
use crate::text::{abridge, printable};

const PART_BYTES: usize = 3000;
const SIGNS: [&str; 7] = ["error", "fail", "panic", "assert", "not ok", "exception", "traceback"];
const LINES_AFTER_A_SIGN: usize = 6;

/// What the reports say of new failures, the lines that speak of failure, and the end of the output.
pub fn excerpt(output: &str, evidence: Option<&Evidence>, new_failures: &BTreeSet<String>) -> String {
    let mut parts = Vec::new();
    if let Some(evidence) = evidence {
        let describe = |test: &Test| {
            let name = test.name.as_ref().unwrap_or(&test.id);
            let message = &test.failure()?.message;
            (new_failures.contains(name) && !message.is_empty())
                .then(|| format!("{name}: {}", abridge(message, PART_BYTES / 3)))
        };
        parts.extend(evidence.tests.iter().filter_map(describe).take(5));
        parts.extend(evidence.gaps.iter().take(5).map(|gap| format!("The test reports are incomplete: {gap}")));
    }
    let output = printable(output);
    let (earlier, end) = output.split_at(output.ceil_char_boundary(output.len().saturating_sub(PART_BYTES)));
    let mut telling = String::new();
    let mut wanted = 0;
    for line in earlier.lines() {
        let lowered = line.to_lowercase();
        if SIGNS.iter().any(|sign| lowered.contains(sign)) {
            wanted = LINES_AFTER_A_SIGN + 1;
        }
        if wanted > 0 && telling.len() < PART_BYTES {
            telling += &format!("{}\n", abridge(line, 400));
            wanted -= 1;
        }
    }
    parts.push(if earlier.is_empty() { end.into() } else { format!("{telling}[…]\n{end}") });
    printable(parts.join("\n\n").trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_survives_a_long_output() {
        let output = format!("{0}\x1b[31merror\x1b[0m: no field `rate`\n{0}3 passed\n", "compiling…\n".repeat(5000));
        let excerpt = excerpt(&output, None, &BTreeSet::new());
        assert!(excerpt.starts_with("error: no field `rate`") && excerpt.ends_with("3 passed"), "{excerpt}");
        assert!(excerpt.len() < 3 * PART_BYTES);
    }
}
