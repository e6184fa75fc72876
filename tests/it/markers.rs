//! No conflict marker lands.

use crate::support::*;

#[test]
fn a_resolution_that_leaves_any_one_marker_does_not_land() {
    for marker in ["<<<<<<< ours", "||||||| base", "|||||||", "=======", ">>>>>>> theirs"] {
        let project = Project::new();
        project.agent(&format!(
            "if [ $LANEWAY_ROLE = implement ]; then hold $T; echo $T; else echo a; echo '{marker}'; echo b; fi > README.md"
        ));
        let mut run = project.tasks(&["a", "b"]).start("run");
        project.stage.hear("b");
        project.stage.release("a");
        run.until("task.landed a");
        project.stage.release("b");
        run.exits(1);
        assert_eq!(project.landed("README.md"), "a", "{marker}");
    }
}

#[test]
fn work_with_no_conflict_may_add_an_underline_but_no_marker() {
    for (line, outcome) in [("||||||| base", "a failed 1"), ("=======", "a landed 1")] {
        let project = Project::new();
        project.agent(&format!("echo '{line}' >> README.md")).settings("attempts = 1").tasks(&["a"]).laneway("run");
        assert_eq!(project.outcomes(), outcome);
    }
}
