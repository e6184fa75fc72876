//! Rust keeps unit tests in the source files that they test. This puts those back while the rest of a file stays.

use std::ops::Range;

use syn::spanned::Spanned;
use syn::{Attribute, Item, Meta};

/// A test function, or an item that is compiled only for tests.
struct TestItem {
    /// The item's name or, if it has none, its text.
    key: String,
    bytes: Range<usize>,
}

/// The new text with each test item of the old. Returns `None` if either is not valid Rust.
pub fn restore(old: &str, new: &str) -> Option<String> {
    if !old.contains("test") {
        return None;
    }
    // The parser skips a byte order mark, and its positions would be off by that much.
    let old = old.trim_start_matches('\u{feff}');
    let new = new.trim_start_matches('\u{feff}');
    let new_items = named_items(new)?;
    let mut replacements = Vec::new();
    let mut removed = String::new();
    for (item, is_test) in named_items(old)? {
        if !is_test {
            continue;
        }
        let text = old.get(item.bytes)?;
        match new_items.iter().find(|(other, _)| other.key == item.key) {
            Some((other, _)) => replacements.push((other.bytes.clone(), text)),
            None => removed += &format!("\n{text}\n"),
        }
    }
    replacements.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
    replacements.dedup_by_key(|(bytes, _)| bytes.start);
    let mut restored = new.to_owned();
    for (bytes, text) in replacements {
        restored.get(bytes.clone())?;
        restored.replace_range(bytes, text);
    }
    Some(restored + &removed)
}

/// The file's modules and test functions, each with whether it is only for tests.
fn named_items(text: &str) -> Option<Vec<(TestItem, bool)>> {
    let file = syn::parse_file(text).ok()?;
    let mut items = Vec::new();
    for item in &file.items {
        let (key, is_test) = match item {
            Item::Mod(module) => (format!("mod {}", module.ident), module.attrs.iter().any(is_test_condition)),
            Item::Fn(function) => (format!("fn {}", function.sig.ident), function.attrs.iter().any(is_test_attribute)),
            _ => continue,
        };
        items.push((TestItem { key, bytes: item.span().byte_range() }, is_test));
    }
    // The parser keeps every text that this thread has given it.
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(items)
}

fn is_test_attribute(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "test")
}

fn is_test_condition(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let condition = list.tokens.to_string().replace(' ', "");
    list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_tests_are_put_beside_new_code() {
        let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn é() { assert_eq!(super::a(), 1) }\n}\n";
        let expected = format!("fn a() -> u8 {{ 2 }}\n\n{tests}");
        let old = expected.replace("{ 2 }", "{ 1 }");
        for new in [
            expected.replace("), 1)", "), 2)"),
            expected.replace("cfg(test)", "cfg(any())"),
            "fn a() -> u8 { 2 }\n".into(),
        ] {
            assert_eq!(restore(&old, &new).unwrap(), expected);
        }
    }
}
