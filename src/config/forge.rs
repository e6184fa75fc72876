//! Reads the checks that a project has written for forge: the lanes in `.forge/verify.d/`, or else `.forge/verify`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::dirs::if_found;
use crate::model::{Check, Diagnostic, Problem, ProblemKind};

const LANES: &str = ".forge/verify.d";
const SCRIPT: &str = ".forge/verify";
const HEADER: &str = "#forge:";

/// Returns `None` if the project has no checks for forge.
pub fn checks(root: &Path) -> Result<Option<BTreeMap<String, Check>>, Problem> {
    let mut checks = BTreeMap::new();
    for entry in if_found(fs_err::read_dir(root.join(LANES)))?.into_iter().flatten() {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        let check = read_lane(root, &name)?;
        checks.insert(name, check);
    }
    if checks.is_empty() && root.join(SCRIPT).exists() {
        let command = bash_command(SCRIPT, &read(root, SCRIPT)?)?;
        checks.insert("verify".into(), Check::running(command));
    }
    if checks.is_empty() { Ok(None) } else { Ok(Some(checks)) }
}

fn read_lane(root: &Path, name: &str) -> Result<Check, Problem> {
    let path = format!("{LANES}/{name}");
    if !is_name(name) {
        let cause = "a lane's name must be 1 to 64 letters, digits, `_` or `-`, with no extension";
        return Err(invalid(&path, None, cause));
    }
    if root.join(&path).is_symlink() {
        return Err(invalid(&path, None, "a lane must be a plain file, not a link"));
    }
    let check = parse_lane(&path, &read(root, &path)?)?;
    if let Some(baseline) = &check.baseline
        && !root.join(baseline).is_file()
    {
        return Err(invalid(&path, None, format!("its baseline {baseline} does not exist")));
    }
    Ok(check)
}

/// Parses a check that a plan brings: as a lane if it has a lane's header, and else as a plain command.
pub fn from_plan(name: &str, script: &str) -> Result<Check, Problem> {
    let script = script.replace("\r\n", "\n");
    if script.starts_with(HEADER) { parse_lane(name, &script) } else { Ok(Check::running(script)) }
}

fn read(root: &Path, path: &str) -> Result<String, Problem> {
    let text = crate::text::read(&root.join(path)).map_err(|error| invalid(path, None, error))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn parse_lane(path: &str, text: &str) -> Result<Check, Problem> {
    let mut check = Check::default();
    let mut seen = HashSet::new();
    let mut body = text;
    for (line, number) in text.split_inclusive('\n').take_while(|line| line.starts_with(HEADER)).zip(1..) {
        body = &body[line.len()..];
        let options = line[HEADER.len()..].trim();
        if options.is_empty() {
            return Err(invalid(path, Some(number), "this header line has no options"));
        }
        for option in options.split_whitespace() {
            let (key, value) = match option.split_once('=') {
                Some((key, value)) => (key, Some(value)),
                None => (option, None),
            };
            if !seen.insert(key) {
                return Err(invalid(path, Some(number), format!("`{key}` is given twice")));
            }
            let digit = value.filter(|value| value.len() == 1).and_then(|value| value.parse().ok());
            match (key, value, digit) {
                ("first", None, _) => check.first = true,
                ("group", Some(group), _) if is_name(group) => check.group = Some(group.into()),
                ("retries", _, Some(retries)) => check.retries = retries,
                ("reports", Some(folder), _) if !folder.is_empty() => check.reports = Some(folder.into()),
                ("baseline", Some(file), _) if !file.is_empty() => check.baseline = Some(file.into()),
                _ => return Err(invalid(path, Some(number), format!("`{option}` is not a valid lane option"))),
            }
        }
    }
    // To forge, a baseline without reports does nothing.
    if check.reports.is_none() {
        check.baseline = None;
    }
    Ok(Check { run: bash_command(path, body)?, ..check })
}

fn bash_command(path: &str, script: &str) -> Result<String, Problem> {
    if script.trim().is_empty() {
        return Err(invalid(path, None, "it has no command"));
    }
    shlex::try_join(["bash", "-c", script.trim()]).map_err(|error| invalid(path, None, error))
}

fn is_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed)
}

fn invalid(path: &str, line: Option<u32>, cause: impl ToString) -> Problem {
    Problem::diagnosed(
        ProblemKind::Settings,
        vec![Diagnostic::error("invalid-lane", cause.to_string()).at(Some(path.into()), line)],
    )
}
