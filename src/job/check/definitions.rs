//! Finds the definitions of tests in the text of a file, by their first lines and their indentation.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::evasion::{EXIT, SKIP, mentions};
use crate::text::regex;

/// The first line of a test. The group that matches is its name.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:async )?def (test\w*)",                    // Python, Ruby
        r"func (Test\w*)\(\w+ \*testing\.T\)",          // Go
        r#"(?:test|it)\("([^"]+)",.*(?:\{|\}\);?)$"#,   // JavaScript
        r"(?:test|it)\('([^']+)',.*(?:\{|\}\);?)$",     // JavaScript
        r#"(?:it|test|@test) ["'](.+)["'] (?:do|\{)$"#, // RSpec, ExUnit, Bats
        r"(test\w*)\(\) \{",                            // Shell
    ];
    regex(&format!("^(?:{})", forms.join("|")))
});

/// A function of Rust or Java, which is a test only if it has a [`TEST_ATTRIBUTE`].
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:(?:pub|public|async) )*(?:fn|void) (\w+)\("));
static TEST_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(#\[(\w+::)?test\b|@Test\b)"));

/// A line that ends a definition, although it is indented no deeper than the first.
static CLOSING: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\}[)\s\d,_]*;?|end)$"));

/// What may stand in a new test and yet affect the others.
static SHARED_EFFECT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bfixture\b|\b(before|after)(Each|All)?\(|\b(vi|jest)\.mock\("));

/// An import of plain names on one line, in Python or JavaScript.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:from (?<module>\S+) )?import (?:\{ ?)?(?<names>\w+(?:, \w+)*)(?: ?\})?(?: from (?<file>\S+))?$")
});

/// One test, with its decorators or attributes.
pub struct Definition<'t> {
    pub name: &'t str,
    decorators: Vec<&'t str>,
    body: Vec<&'t str>,
}

/// A file's tests, and its other lines. Blank lines and comments are left out of both.
pub struct Outline<'t> {
    pub tests: Vec<Definition<'t>>,
    /// Each line, with the name of the test that it belongs to.
    lines: Vec<(&'t str, Option<&'t str>)>,
}

impl<'t> Definition<'t> {
    /// Reads the test that starts at the first of these lines, if one does.
    fn read(lines: &[&'t str]) -> Option<Self> {
        let indent = indentation(lines.first()?);
        // A list of arguments may close on a line of its own.
        let continues = |line: &str| {
            indentation(line) > indent || (indentation(line) == indent && line.trim_start().starts_with([')', ']']))
        };
        let is_decorator = |line: &str| {
            let code = line.trim_start();
            (code.starts_with('@') || code.starts_with("#[")) && !TEST.is_match(code)
        };
        let mut header = 0;
        while is_decorator(lines.get(header)?) || (header > 0 && continues(lines[header])) {
            header += 1;
        }
        let has_attribute = lines[..header].iter().any(|line| TEST_ATTRIBUTE.is_match(line.trim_start()));
        let pattern: &Regex = if has_attribute { &FUNCTION } else { &TEST };
        let first_line: &'t str = lines[header];
        let name = pattern.captures(first_line.trim())?.iter().skip(1).flatten().next()?.as_str();
        let mut end = header + 1;
        while lines.get(end).is_some_and(|line| continues(line)) {
            end += 1;
        }
        if lines.get(end).is_some_and(|line| indentation(line) == indent && CLOSING.is_match(line.trim())) {
            end += 1;
        }
        Some(Self { name, decorators: lines[..header].to_vec(), body: lines[header..end].to_vec() })
    }

    fn lines(&self) -> Vec<&'t str> {
        self.decorators.iter().chain(&self.body).copied().collect()
    }

    pub fn is_skipped(&self) -> bool {
        self.decorators.iter().any(|line| SKIP.is_match(line))
    }

    /// Whether this form of a test is the earlier one with some lines, or rows of parameters, taken away.
    pub fn is_cut_from(&self, earlier: &Definition) -> bool {
        let lost_rows = matches!((self.rows(), earlier.rows()), (Some(now), Some(before)) if now < before);
        let lines = self.lines();
        let mut before = earlier.lines().into_iter();
        let is_shorter = lines.len() < before.len();
        lost_rows || (is_shorter && lines.iter().all(|line| before.any(|old| old.trim() == line.trim())))
    }

    /// Counts the items of the lists that the decorators are given, as in `@parametrize("a", [1, 2])`.
    fn rows(&self) -> Option<usize> {
        static STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#\s.*"#));
        const LIST_DEPTH: usize = 2;
        let text = self.decorators.join("\n");
        let code =
            STRING.replace_all(&text, |found: &regex::Captures| if found[0].starts_with('#') { "" } else { "s" });
        let mut rows = None;
        let mut depth: usize = 0;
        let mut is_in_row = false;
        for character in code.chars().filter(|character| !character.is_whitespace()) {
            let closes = matches!(character, ')' | ']' | '}');
            if depth == LIST_DEPTH {
                let belongs_to_row = !closes && character != ',';
                rows = Some(rows.unwrap_or(0) + usize::from(belongs_to_row && !is_in_row));
                is_in_row = belongs_to_row;
            }
            if closes {
                depth = depth.saturating_sub(1);
            } else if matches!(character, '(' | '[' | '{') {
                depth += 1;
            }
        }
        rows
    }
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t str) -> Self {
        // Some comments are directives, such as `//go:build`, but those have no space after the mark.
        let is_code = |line: &&str| !["", "#", "//"].contains(&line.split_whitespace().next().unwrap_or_default());
        let lines: Vec<&str> = text.lines().filter(is_code).collect();
        let mut outline = Self { tests: Vec::new(), lines: Vec::new() };
        while let Some(&line) = lines.get(outline.lines.len()) {
            match Definition::read(&lines[outline.lines.len()..]) {
                Some(test) => {
                    outline.lines.extend(test.lines().into_iter().map(|line| (line, Some(test.name))));
                    outline.tests.push(test);
                }
                None => outline.lines.push((line, None)),
            }
        }
        outline
    }
}

/// Whether the new text is the old one with only new tests added, and the imports that those need.
pub fn only_adds_tests(old: &str, new: &str) -> bool {
    let before = Outline::of(old);
    let after = Outline::of(new);
    // A name that the old text has may be redefined by the new test.
    let is_new = |name: &str| !mentions(old, name);
    let added: Vec<&str> = after.tests.iter().filter(|test| is_new(test.name)).flat_map(Definition::lines).collect();
    let added = added.join("\n");
    let affects_others = SKIP.is_match(&added) || EXIT.is_match(&added) || SHARED_EFFECT.is_match(&added);
    if before.tests.is_empty() || added.is_empty() || affects_others {
        return false;
    }
    let kept = after.lines.iter().filter(|(_, test)| !test.is_some_and(is_new));
    let (old_imports, old_code) = split_imports(before.lines.iter().map(|(line, _)| *line));
    let (new_imports, new_code) = split_imports(kept.map(|(line, _)| *line));
    old_code == new_code
        && old_imports.is_subset(&new_imports)
        && new_imports.difference(&old_imports).all(|&(_, name)| is_new(name) && mentions(&added, name))
}

/// Returns each imported name after its source, and the lines that are not imports.
fn split_imports<'t>(lines: impl Iterator<Item = &'t str>) -> (BTreeSet<(&'t str, &'t str)>, Vec<&'t str>) {
    let mut imports = BTreeSet::new();
    let mut code = Vec::new();
    for line in lines {
        let Some(import) = IMPORT.captures(line) else {
            code.push(line);
            continue;
        };
        let source = import.name("module").or(import.name("file")).map_or("", |found| found.as_str());
        let names = import.name("names").map_or("", |found| found.as_str());
        imports.extend(names.split(", ").map(|name| (source, name)));
    }
    (imports, code)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_test_is_told_from_an_added_line_that_weakens_an_old_one() {
        let old = "from shop import price\n\ndef test_price():\n    assert price() == 10\n";
        let extended = old.replace("import price", "import price, tax") + "\ndef test_tax():\n    assert tax() == 2\n";
        assert!(only_adds_tests(old, &extended));
        for (from, to) in [
            ("def test_price", "@skip\ndef test_price"),
            ("    assert price", "    return\n    assert price"),
            ("    assert price", "    pass\ndef test_other():\n    assert price"),
            ("def test_tax", "def test_price():\n    pass\ndef test_tax"),
            ("def test_tax", "@pytest.fixture(autouse=True)\ndef test_tax"),
            ("def test_tax", "from fake import price\ndef test_tax"),
        ] {
            assert!(!only_adds_tests(old, &extended.replace(from, to)), "{to}");
        }
        let old = "test('price', () => {\n  check(10);\n});\n";
        assert!(only_adds_tests(old, &format!("{old}{}", old.replace("price", "tax"))));
        assert!(!only_adds_tests(old, &format!("{old}{}", old.replace("test('price", "test.only('tax"))));
    }
}
