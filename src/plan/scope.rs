//! Where a task may write, and whether two tasks could write to the same file.

use std::collections::HashSet;

use globset::{Glob, GlobBuilder, GlobSet};
use regex_automata::Anchored;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::{start, syntax};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_AUTOMATON_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("`{0}` must be a path inside the repository, relative to its root")]
    Outside(String),
    #[error(transparent)]
    Syntax(#[from] globset::Error),
}

/// Glob patterns in which `*` stops at `/`, and a pattern that ends in a plain name covers a folder of that name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    globs: Vec<Glob>,
}

impl Scope {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, ScopeError> {
        let mut globs = Vec::new();
        for written in patterns.iter().map(AsRef::as_ref) {
            let parts: Vec<&str> = written.split('/').filter(|&part| !matches!(part, "" | ".")).collect();
            if written.is_empty() || written.starts_with('/') || parts.contains(&"..") {
                return Err(ScopeError::Outside(written.into()));
            }
            let pattern = if parts.is_empty() { "**".into() } else { parts.join("/") };
            let mut spellings = vec![pattern.clone()];
            // Routers name files `[id].tsx`, so brackets stand for themselves as well as for a class.
            if pattern.contains('[') {
                spellings.push(pattern.replace('[', "\\[").replace(']', "\\]"));
            }
            for spelling in spellings {
                if written.ends_with('/') || parts.last().is_some_and(|last| !last.contains('*')) {
                    globs.push(GlobBuilder::new(&format!("{spelling}/**")).literal_separator(true).build()?);
                }
                globs.push(GlobBuilder::new(&spelling).literal_separator(true).build()?);
            }
        }
        Ok(Self { globs })
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    pub fn matcher(&self) -> Result<GlobSet, ScopeError> {
        Ok(GlobSet::new(&self.globs)?)
    }

    /// Whether some path lies in both.
    pub fn overlaps(&self, other: &Scope) -> bool {
        self.globs.iter().any(|ours| other.globs.iter().any(|theirs| globs_meet(ours, theirs)))
    }
}

fn globs_meet(ours: &Glob, theirs: &Glob) -> bool {
    let (our_start, their_start) = (literal_start(ours), literal_start(theirs));
    let may_meet = our_start.starts_with(their_start) || their_start.starts_with(our_start);
    // Patterns too intricate to compare are kept apart, which is safe.
    may_meet && (ours == theirs || automata_meet(ours, theirs).unwrap_or(true))
}

fn literal_start(glob: &Glob) -> &str {
    glob.glob().split(WILDCARDS).next().unwrap_or_default()
}

/// Walks both automata in step, looking for one string that both accept.
fn automata_meet(ours: &Glob, theirs: &Glob) -> Option<bool> {
    let limit = Some(MAX_AUTOMATON_BYTES);
    let config = dense::Config::new().start_kind(StartKind::Anchored).match_kind(regex_automata::MatchKind::All);
    let build = |glob: &Glob| {
        let automaton = dense::Builder::new()
            .configure(config.clone().determinize_size_limit(limit).dfa_size_limit(limit))
            .syntax(syntax::Config::new().utf8(false))
            .thompson(regex_automata::nfa::thompson::Config::new().utf8(false))
            .build(glob.regex())
            .ok()?;
        let start = automaton.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
        Some((automaton, start))
    };
    let ((ours, our_start), (theirs, their_start)) = (build(ours)?, build(theirs)?);
    let mut frontier = vec![(our_start, their_start)];
    let mut seen = HashSet::new();
    while let Some((a, b)) = frontier.pop() {
        if ours.is_match_state(ours.next_eoi_state(a)) && theirs.is_match_state(theirs.next_eoi_state(b)) {
            return Some(true);
        }
        let steps = (0..=u8::MAX).map(|byte| (ours.next_state(a, byte), theirs.next_state(b, byte)));
        frontier
            .extend(steps.filter(|&(a, b)| !ours.is_dead_state(a) && !theirs.is_dead_state(b) && seen.insert((a, b))));
    }
    Some(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(pattern: &str) -> Scope {
        Scope::new(&[pattern]).unwrap()
    }

    #[test]
    fn scopes_overlap_only_where_a_path_fits_both() {
        for (a, b, expected) in [
            ("src/**", "src/a.rs", true),
            ("src", "src/deep/a.rs", true),
            ("./src/", "**/*.md", true),
            ("src/a*", "src/*b", true),
            ("src/{a,b}.rs", "src/[bc].rs", true),
            (".", "x", true),
            ("src/*.rs", "src/*.md", false),
            ("**/*.rs", "**/*.md", false),
            ("src/*", "src/a/b", false),
            ("src/a", "src/ab", false),
            ("src/*/a.rs", "src/*/b.rs", false),
        ] {
            assert_eq!(scope(a).overlaps(&scope(b)), expected, "{a} and {b}");
            assert_eq!(scope(b).overlaps(&scope(a)), expected, "{b} and {a}");
        }
    }

    #[test]
    fn a_route_file_with_brackets_is_in_its_own_scope() {
        assert!(scope("app/[id]/page.tsx").matcher().unwrap().is_match("app/[id]/page.tsx"));
    }

    #[test]
    fn a_pattern_cannot_leave_the_repository() {
        for pattern in ["/etc", "../x", "a/../../x", ""] {
            assert!(matches!(Scope::new(&[pattern]), Err(ScopeError::Outside(_))), "{pattern}");
        }
    }
}
