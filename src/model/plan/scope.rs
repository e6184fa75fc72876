//! Decides where a task may write, and whether two tasks could write to the same file.

use std::collections::HashSet;

use globset::{Glob, GlobBuilder, GlobSet};
use regex_automata::Anchored;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::primitives::StateID;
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
            globs.extend(parse_pattern(written)?);
        }
        Ok(Self { globs })
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    pub fn matcher(&self) -> Result<GlobSet, ScopeError> {
        Ok(GlobSet::new(&self.globs)?)
    }

    /// Returns whether some path lies in both scopes.
    pub fn overlaps(&self, other: &Scope) -> bool {
        self.globs.iter().any(|ours| other.globs.iter().any(|theirs| globs_overlap(ours, theirs)))
    }
}

/// What no other task may hold while a task is under way.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub repo: Option<String>,
    pub scope: Scope,
    pub mutex: Option<String>,
}

impl Claim {
    pub fn is_empty(&self) -> bool {
        self.scope.is_empty() && self.mutex.is_none()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_a_mutex = self.mutex.is_some() && self.mutex == other.mutex;
        shares_a_mutex || (self.repo == other.repo && self.scope.overlaps(&other.scope))
    }
}

/// Returns the globs that one pattern of a scope stands for.
fn parse_pattern(written: &str) -> Result<Vec<Glob>, ScopeError> {
    let parts: Vec<&str> = written.split('/').filter(|&part| !matches!(part, "" | ".")).collect();
    if written.is_empty() || written.starts_with('/') || parts.contains(&"..") {
        return Err(ScopeError::Outside(written.into()));
    }
    let pattern = if parts.is_empty() { "**".to_owned() } else { parts.join("/") };
    let mut spellings = vec![pattern.clone()];
    // Routers name files `[id].tsx`, so brackets stand for themselves as well as for a class.
    if pattern.contains('[') {
        spellings.push(pattern.replace('[', "\\[").replace(']', "\\]"));
    }
    let may_be_folder = written.ends_with('/') || parts.last().is_some_and(|last| !last.contains('*'));
    let mut globs = Vec::new();
    for spelling in spellings {
        if may_be_folder {
            globs.push(GlobBuilder::new(&format!("{spelling}/**")).literal_separator(true).build()?);
        }
        globs.push(GlobBuilder::new(&spelling).literal_separator(true).build()?);
    }
    Ok(globs)
}

fn globs_overlap(ours: &Glob, theirs: &Glob) -> bool {
    let our_start = literal_start(ours);
    let their_start = literal_start(theirs);
    let may_overlap = our_start.starts_with(their_start) || their_start.starts_with(our_start);
    // Patterns too intricate to compare count as overlapping, which safely keeps their tasks apart.
    may_overlap && (ours == theirs || automata_intersect(ours, theirs).unwrap_or(true))
}

fn literal_start(glob: &Glob) -> &str {
    glob.glob().split(WILDCARDS).next().unwrap_or_default()
}

/// Walks the automata of both globs in step, looking for one string that both accept. Returns `None` if an automaton
/// cannot be built within the size limit.
fn automata_intersect(ours: &Glob, theirs: &Glob) -> Option<bool> {
    let (ours, our_start) = build_automaton(ours)?;
    let (theirs, their_start) = build_automaton(theirs)?;
    let mut frontier = vec![(our_start, their_start)];
    let mut seen = HashSet::new();
    while let Some((our_state, their_state)) = frontier.pop() {
        let ours_accepts = ours.is_match_state(ours.next_eoi_state(our_state));
        let theirs_accepts = theirs.is_match_state(theirs.next_eoi_state(their_state));
        if ours_accepts && theirs_accepts {
            return Some(true);
        }
        for byte in 0..=u8::MAX {
            let our_next = ours.next_state(our_state, byte);
            let their_next = theirs.next_state(their_state, byte);
            let is_dead_end = ours.is_dead_state(our_next) || theirs.is_dead_state(their_next);
            if !is_dead_end && seen.insert((our_next, their_next)) {
                frontier.push((our_next, their_next));
            }
        }
    }
    Some(false)
}

/// Returns a glob's automaton with its start state.
fn build_automaton(glob: &Glob) -> Option<(dense::DFA<Vec<u32>>, StateID)> {
    let config = dense::Config::new()
        .start_kind(StartKind::Anchored)
        .match_kind(regex_automata::MatchKind::All)
        .determinize_size_limit(Some(MAX_AUTOMATON_BYTES))
        .dfa_size_limit(Some(MAX_AUTOMATON_BYTES));
    let automaton = dense::Builder::new()
        .configure(config)
        .syntax(syntax::Config::new().utf8(false))
        .thompson(regex_automata::nfa::thompson::Config::new().utf8(false))
        .build(glob.regex())
        .ok()?;
    let start = automaton.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
    Some((automaton, start))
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
