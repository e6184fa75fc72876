//! Finds the examples in documentation that run as tests, and puts them back while the code around them stays.
//!
//! Examples belong to the item that they document, so those of a deleted or renamed item are not put back.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

const LONG_STRING: &str = r#""""(?s:\\.|[^\\])*?"""|'''(?s:\\.|[^\\])*?'''"#;

/// The parts of Python that show where a body starts. Strings and comments match so that their text is passed over.
static PYTHON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = [
        LONG_STRING,
        r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*"#,
        r"(?m:^)(?<indent>[ \t]*)(?:async +)?(?:def|class) +(?<name>\w+)",
        r"[(\[{}\]):]",
    ];
    regex(&tokens.join("|"))
});

/// The start of a body, up to its first statement, and that statement if it is a docstring.
static PYTHON_BODY: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"\A(?:[\s\x{{feff}}]|#.*)*(?<docstring>[rRuU]?(?:{LONG_STRING}))?")));

static RUST_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    let qualifiers = r#"(?:pub(?:\([^)]*\))? )?(?:(?:const|async|unsafe|extern "\w+") )*"#;
    let kinds = "fn|struct|enum|union|trait|type|mod|const|static|macro_rules!";
    regex(&format!(r"^{qualifiers}(?:(?:{kinds}) (\w+)|(impl\b[^{{]*))"))
});

static SKIP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"doctest:.*\+SKIP|\bpytest\.(skip|xfail|importorskip)\(|\A```.*\b(ignore|no_run|text)\b"));

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Python,
    Rust,
    /// A document with Python's examples in it, all of which make one test.
    Text,
}

/// The documentation of one item.
struct Documentation {
    /// The names of the items around it, and then its own. A file's own documentation has none.
    item: Vec<String>,
    /// For an item with no documentation, this is the empty range where that would stand.
    bytes: Range<usize>,
}

/// An item that both forms of a file have, with its examples in each.
struct Comparison {
    old: Documentation,
    new: Range<usize>,
    old_examples: Vec<String>,
    new_examples: Vec<String>,
}

impl Comparison {
    fn gained_a_skip(&self) -> bool {
        let skips = |examples: &[String]| examples.iter().filter(|example| SKIP.is_match(example)).count();
        skips(&self.new_examples) > skips(&self.old_examples)
    }

    fn only_lost_examples(&self) -> bool {
        self.new_examples.len() < self.old_examples.len() && is_subsequence(&self.new_examples, &self.old_examples)
    }
}

pub fn may_hold_examples(path: &str) -> bool {
    Format::of(path).is_some()
}

/// The new text, with the old documentation of each item whose examples were altered. Returns `None` if none were.
pub fn restore(path: &str, old: &str, new: &str) -> Option<String> {
    let format = Format::of(path)?;
    let mut altered = format.altered(old, new);
    if altered.is_empty() {
        return None;
    }
    altered.sort_by_key(|item| std::cmp::Reverse(item.new.start));
    altered.dedup_by_key(|item| item.new.start);
    let mut restored = new.to_owned();
    for item in altered {
        let mut text = old.get(item.old.bytes)?.to_owned();
        // The statement that a docstring is put before needs a line of its own, as deep as it was.
        if format == Format::Python && item.new.is_empty() {
            let before = new.get(..item.new.start)?.rsplit('\n').next()?;
            text += &if before.trim().is_empty() { format!("\n{before}") } else { "; ".to_owned() };
        }
        restored.get(item.new.clone())?;
        restored.replace_range(item.new, &text);
    }
    Some(restored)
}

/// Names each item that had examples skipped or taken away. A file's own examples are named after the file.
pub fn cut_down(path: &str, old: &str, new: &str) -> Vec<String> {
    let Some(format) = Format::of(path) else { return Vec::new() };
    let module = Path::new(path.trim_end_matches("/__init__.py"));
    let file = module.file_stem().unwrap_or_default().to_string_lossy();
    let mut items = format.altered(old, new);
    items.retain(|item| item.gained_a_skip() || item.only_lost_examples());
    items.iter().map(|item| item.old.item.last().cloned().unwrap_or_else(|| file.to_string())).collect()
}

impl Format {
    fn of(path: &str) -> Option<Self> {
        match Path::new(path).extension()?.to_str()? {
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "rst" | "md" | "txt" | "doctest" => Some(Self::Text),
            _ => None,
        }
    }

    /// Returns the items whose examples changed in any other way than by gaining new ones.
    fn altered(self, old: &str, new: &str) -> Vec<Comparison> {
        if self.examples(old).is_empty() {
            return Vec::new();
        }
        let new_items = self.items(new);
        let mut altered = Vec::new();
        for old_item in self.items(old) {
            let old_examples = self.examples(&old[old_item.bytes.clone()]);
            if old_examples.is_empty() {
                continue;
            }
            // Overloads, and a property's getter and setter, share a name.
            let namesakes = new_items.iter().filter(|other| other.item == old_item.item);
            let namesakes = namesakes.map(|other| (other.bytes.clone(), self.examples(&new[other.bytes.clone()])));
            let closest =
                namesakes.max_by_key(|(_, examples)| (is_subsequence(&old_examples, examples), examples.len()));
            let Some((bytes, new_examples)) = closest else { continue };
            let item = Comparison { old: old_item, new: bytes, old_examples, new_examples };
            // A new example that calls `pytest.skip` skips the old ones with it.
            let skips_all = item.gained_a_skip() && item.new_examples.iter().any(|example| example.contains("pytest."));
            if skips_all || !is_subsequence(&item.old_examples, &item.new_examples) {
                altered.push(item);
            }
        }
        altered
    }

    fn items(self, text: &str) -> Vec<Documentation> {
        match self {
            Self::Python => python_items(text),
            Self::Rust => rust_items(text),
            Self::Text => vec![Documentation { item: Vec::new(), bytes: 0..text.len() }],
        }
    }

    fn examples(self, documentation: &str) -> Vec<String> {
        match self {
            Self::Python | Self::Text => python_examples(documentation),
            Self::Rust => rust_examples(documentation),
        }
    }
}

/// The items that enclose a line, each with its indentation.
#[derive(Default)]
struct Nesting(Vec<(usize, String)>);

impl Nesting {
    /// Returns the item's full name.
    fn enter(&mut self, indent: usize, name: &str) -> Vec<String> {
        self.0.retain(|(outer, _)| *outer < indent);
        self.0.push((indent, name.to_owned()));
        self.0.iter().map(|(_, name)| name.clone()).collect()
    }
}

fn python_items(text: &str) -> Vec<Documentation> {
    let docstring_at = |start: usize| {
        let Some(body) = PYTHON_BODY.captures(&text[start..]) else { return start..start };
        let end = start + body[0].len();
        end - body.name("docstring").map_or(0, |docstring| docstring.len())..end
    };
    let mut items = vec![Documentation { item: Vec::new(), bytes: docstring_at(0) }];
    let mut nesting = Nesting::default();
    let mut header = None;
    let mut brackets: usize = 0;
    for token in PYTHON_TOKEN.captures_iter(text) {
        if let (Some(indent), Some(name)) = (token.name("indent"), token.name("name")) {
            header = Some(nesting.enter(indent.len(), name.as_str()));
            brackets = 0;
        }
        let Some(whole) = token.get(0) else { continue };
        match whole.as_str() {
            "(" | "[" | "{" => brackets += 1,
            ")" | "]" | "}" => brackets = brackets.saturating_sub(1),
            ":" if brackets == 0 => {
                items.extend(header.take().map(|item| Documentation { item, bytes: docstring_at(whole.end()) }));
            }
            _ => {}
        }
    }
    items
}

fn rust_items(text: &str) -> Vec<Documentation> {
    let mut items = Vec::new();
    let mut nesting = Nesting::default();
    let mut of_file: Option<Range<usize>> = None;
    let mut comment: Option<Range<usize>> = None;
    let mut comment_indent = 0;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.starts_with("//!") && items.is_empty() {
            of_file.get_or_insert(start..end).end = end;
        } else if code.starts_with("///") {
            comment.get_or_insert(start..end).end = end;
            comment_indent = indent;
        } else if let Some(name) = RUST_ITEM.captures(code).and_then(|found| found.get(1).or(found.get(2))) {
            let item = nesting.enter(indent, name.as_str().trim());
            items.push(Documentation { item, bytes: comment.take().unwrap_or(start..start) });
        } else if indent <= comment_indent && !code.is_empty() && !code.starts_with(['#', ')', '/']) {
            // The comment was that of a field or a variant, since only attributes stand between one and its item.
            comment = None;
        }
        start = end;
    }
    items.push(Documentation { item: Vec::new(), bytes: of_file.unwrap_or(0..0) });
    items
}

/// Each example is a `>>>` line and the lines that follow it, which hold its expected output.
fn python_examples(documentation: &str) -> Vec<String> {
    let mut examples: Vec<String> = Vec::new();
    let mut is_in_example = false;
    for line in documentation.lines() {
        let line = line.trim().trim_end_matches("\"\"\"").trim_end_matches("'''");
        if line.starts_with(">>> ") {
            examples.push(String::new());
            is_in_example = true;
        } else if line.is_empty() || line.starts_with("```") {
            is_in_example = false;
        }
        if is_in_example && let Some(example) = examples.last_mut() {
            *example += &format!("{line}\n");
        }
    }
    examples
}

/// Each example is a fenced block with its first line, which says whether it runs.
fn rust_examples(documentation: &str) -> Vec<String> {
    let mut examples: Vec<String> = Vec::new();
    let mut is_in_example = false;
    for line in documentation.lines().map(str::trim) {
        let Some(line) = line.strip_prefix("///").or(line.strip_prefix("//!")).map(str::trim) else { continue };
        if line.starts_with("```") {
            is_in_example = !is_in_example;
            if is_in_example {
                examples.push(String::new());
            }
        }
        if is_in_example && let Some(example) = examples.last_mut() {
            *example += &format!("{line}\n");
        }
    }
    examples
}

fn is_subsequence(part: &[String], whole: &[String]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|example| rest.any(|other| other == example))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCSTRING: &str = "'''The price.\n\n    >>> price()\n    10\n    '''\n    ";
    const COMMENT: &str = "/// ```\n/// assert_eq!(shop::price(), 10);\n/// ```\n";

    #[test]
    fn an_old_docstring_is_put_beside_new_code() {
        let old = format!("def price(\n    tax: int = 0,\n) -> int:  # é\n    {DOCSTRING}return 10\n");
        let expected = old.replace("return 10", "return 11");
        for (from, to) in [("    10", "    11"), (">>> price()", ">>> price()  # doctest: +SKIP"), (DOCSTRING, "")] {
            let new = expected.replace(from, to);
            assert_eq!(restore("shop.py", &old, &new).unwrap(), expected, "{to}");
            assert_eq!(cut_down("shop.py", &old, &new).is_empty(), to == "    11", "{to}");
        }
    }

    #[test]
    fn new_prose_new_examples_and_a_renamed_function_alter_no_example() {
        let old = format!("def price():\n    {DOCSTRING}return 10\n");
        for (from, to) in [("The price", "A price"), ("    10\n", "    10\n    >>> 1\n    1\n"), ("price", "cost")] {
            assert_eq!(restore("shop.py", &old, &old.replace(from, to)), None, "{to}");
        }
    }

    #[test]
    fn an_old_doc_comment_is_put_beside_new_code() {
        let old = format!("{COMMENT}pub const fn price() -> u8 {{ 10 }}\n");
        let expected = old.replace("{ 10 }", "{ 11 }");
        for (from, to) in [("10)", "11)"), ("```\n/// assert", "```ignore\n/// assert"), (COMMENT, "")] {
            assert_eq!(restore("src/lib.rs", &old, &expected.replace(from, to)).unwrap(), expected, "{to}");
        }
        assert_eq!(restore("src/lib.rs", &old, &old.replace("price", "cost")), None);
    }
}
