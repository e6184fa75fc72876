//! Follows a private HEAD through its reflog, which is safe to read even while a command runs.

use std::collections::HashSet;

use super::PrivateFolder;
use crate::git::untrusted;

/// With these commands, HEAD's new commit builds on its old one or, after an amend, stands in for it.
const BUILDING_COMMANDS: [&str; 7] = ["am", "cherry-pick", "commit", "merge", "pull", "rebase", "revert"];

impl PrivateFolder {
    /// Returns whether HEAD is at `base`, or at a commit that was made on top of it here.
    pub fn head_builds_on(&self, base: &str) -> bool {
        let reflog = untrusted::read(&self.path, "logs/HEAD").unwrap_or_default();
        let reflog = String::from_utf8_lossy(&reflog);
        let mut built = HashSet::from([base]);
        let mut head = base;
        // Each line is `OLD NEW IDENTITY<tab>ACTION: DETAIL`.
        for line in reflog.lines() {
            let (ids, message) = line.split_once('\t').unwrap_or((line, ""));
            let mut ids = ids.split(' ');
            let (Some(old), Some(new)) = (ids.next(), ids.next()) else { continue };
            if built.contains(old) && builds(message) {
                built.insert(new);
            }
            head = new;
        }
        built.contains(head)
    }
}

fn builds(message: &str) -> bool {
    let action = message.split(':').next().unwrap_or_default();
    let command = action.split(' ').next().unwrap_or_default();
    // A rebase starts by checking out the commit that it is to build on.
    BUILDING_COMMANDS.contains(&command) && !action.ends_with("(start)") && !action.ends_with("(abort)")
}
