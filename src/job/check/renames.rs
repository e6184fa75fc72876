//! Follows a test into a renamed file, since many runners put the file's path in the test's name.

#[derive(Default)]
pub struct Renames(Vec<Rename>);

/// The old and the new path of one file, in each way that a runner may write them, the longest first.
struct Rename {
    /// Such as `tests/test_a.py`.
    paths: Vec<(String, String)>,
    /// Such as `tests.test_a`.
    modules: Vec<(String, String)>,
}

impl Renames {
    /// Each pair is an old path and a new one.
    pub fn new(files: &[(String, String)]) -> Self {
        Self(files.iter().map(|(old, new)| Rename::new(old, new)).collect())
    }

    /// Returns what a test's name or id becomes, for each renamed file that it names.
    pub fn of(&self, name: &str) -> Vec<String> {
        let mut names = Vec::new();
        for rename in &self.0 {
            let with_path = replace_longest(name, &rename.paths, &['.']);
            // A module's name that follows a slash is part of a path.
            let with_module = replace_longest(&with_path, &rename.modules, &['.', '/']);
            names.extend([with_path, with_module]);
        }
        names.retain(|renamed| renamed != name);
        names.dedup();
        names
    }
}

impl Rename {
    fn new(mut old: &str, mut new: &str) -> Self {
        let module = |path: &str| path.rsplit_once('.').map_or(path, |(stem, _)| stem).replace('/', ".");
        let mut rename = Self { paths: Vec::new(), modules: Vec::new() };
        // A runner may start its paths at any folder that holds both the old and the new file.
        loop {
            rename.paths.push((old.into(), new.into()));
            rename.modules.push((module(old), module(new)));
            match (old.split_once('/'), new.split_once('/')) {
                (Some((old_folder, old_rest)), Some((new_folder, new_rest))) if old_folder == new_folder => {
                    old = old_rest;
                    new = new_rest;
                }
                _ => return rename,
            }
        }
    }
}

/// Replaces the first of the spellings that the text holds as a whole, and not after one of the `separators`.
fn replace_longest(text: &str, spellings: &[(String, String)], separators: &[char]) -> String {
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    for (old, new) in spellings.iter().filter(|(old, _)| !old.is_empty()) {
        let mut replaced = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(old.as_str()) {
            let end = start + old.len();
            let continues_a_name = text[..start].ends_with(is_part_of_name) || text[..start].ends_with(separators);
            if !continues_a_name && !text[end..].starts_with(is_part_of_name) {
                replaced += &text[copied..start];
                replaced += new;
                copied = end;
            }
        }
        if copied > 0 {
            return replaced + &text[copied..];
        }
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_part_of_a_name_is_replaced() {
        let renames = Renames::new(&[("api/tests/test_a.py".into(), "api/tests/unit/test_b.py".into())]);
        assert_eq!(renames.of("tests.test_a.test_a[1]"), ["tests.unit.test_b.test_a[1]"]);
        assert_eq!(renames.of("adds in /srv/api/tests/test_a.py"), ["adds in /srv/api/tests/unit/test_b.py"]);
        assert!(renames.of("tests.test_all.test_a").is_empty());
        let renames = Renames::new(&[("test/a.test.ts".into(), "test/unit/a.test.ts".into())]);
        assert_eq!(renames.of("test/a.test.ts.adds"), ["test/unit/a.test.ts.adds"]);
    }
}
