//! Checks and agents see the worktree's code, however the user's environment leads to the checkout.

use crate::support::*;

/// The checkout's `lib/value` is sound, and stays so.
fn with_library() -> Project {
    let project = Project::new();
    project.write("lib/value", "sound\n").write("bin/tool", "#!/bin/sh\necho sound\n").sh("chmod +x bin/tool");
    project.agent("case $T in breaks) perl -pi -e s/sound/broken/ lib/value bin/tool;; *) touch $T;; esac");
    project.tasks(&["breaks", "fine"]);
    project
}

/// A check that read the checkout would let both tasks land.
#[track_caller]
fn judges_the_worktree(project: &Project, check: &str) {
    project.settings(&format!("attempts = 1\n[checks.test]\nrun = '{check}'")).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "breaks failed 1, fine landed 1");
}

#[test]
fn a_variable_that_names_the_checkout_names_the_worktree() {
    let project = with_library();
    let library = project.root.join("lib");
    judges_the_worktree(&project.with_env("LIBRARY", library), r#"grep sound "$LIBRARY/value""#);
}

#[test]
fn a_variable_is_followed_through_a_link_to_the_checkout() {
    let project = with_library();
    project.sh(r#"ln -s "$PWD" "$OUT/link""#);
    let library = project.out.join("link/lib");
    judges_the_worktree(&project.with_env("LIBRARY", library), r#"grep sound "$LIBRARY/value""#);
}

#[test]
fn a_path_inside_a_longer_value_is_redirected() {
    let project = with_library();
    let flags = project.sh(r#"echo "-O2 -I$PWD/lib""#);
    judges_the_worktree(&project.with_env("FLAGS", flags), r#"grep sound "${FLAGS#*-I}/value""#);
}

#[test]
fn a_folder_of_the_checkout_on_the_search_path_is_redirected() {
    let project = with_library();
    let path = project.sh(r#"echo "$PWD/bin:$PATH""#);
    judges_the_worktree(&project.with_env("PATH", path), "tool | grep sound");
}

#[test]
fn a_link_on_the_search_path_is_redirected() {
    let project = with_library();
    let path = project.sh(r#"mkdir "$OUT/links"; ln -s "$PWD/bin/tool" "$OUT/links"; echo "$OUT/links:$PATH""#);
    judges_the_worktree(&project.with_env("PATH", path), "tool | grep sound");
}

#[test]
fn an_absolute_path_in_a_command_is_redirected() {
    let project = with_library();
    judges_the_worktree(&project, &project.sh(r#"echo "grep sound \"$PWD/lib/value\"""#));
}

#[test]
fn a_variable_that_names_an_untracked_file_is_left_alone() {
    let project = with_library();
    project.write("local.conf", "mine\n");
    let file = project.root.join("local.conf");
    judges_the_worktree(&project.with_env("CONF", file), r#"grep mine "$CONF" && grep sound lib/value"#);
}

#[test]
fn the_agent_and_the_setup_see_the_worktree_too() {
    let project = with_library();
    let library = project.root.join("lib");
    let project = project.with_env("LIBRARY", library);
    project.agent(r#"echo edited > lib/value; note $(cat "$LIBRARY/value")"#).tasks(&["a"]);
    project.settings("[worktree]\nsetup = 'test \"$LIBRARY\" = \"$PWD/lib\"'").laneway("run").exits(0);
    assert_eq!(project.notes(), ["edited"]);
    assert_eq!(project.read("lib/value"), "sound\n");
}

#[test]
fn a_variable_that_names_the_checkouts_build_does_not_pass_broken_work() {
    let project = with_library();
    project.write(".gitignore", "build\n").commit().sh("cp -R lib build");
    let build = project.root.join("build");
    judges_the_worktree(&project.with_env("BUILD", build), r#"cp -R lib build && grep sound "$BUILD/value""#);
}

#[test]
fn the_checkouts_build_on_the_search_path_does_not_stand_in_for_a_program_that_is_gone() {
    let project = with_library();
    project.write(".gitignore", "build\n").commit().sh("cp -R bin build");
    project.agent("case $T in breaks) mv bin/tool bin/other;; *) touch $T;; esac");
    let path = project.sh(r#"echo "$PWD/build:$PATH""#);
    judges_the_worktree(&project.with_env("PATH", path), "cp -R bin build && tool");
}

#[test]
fn a_link_on_the_search_path_does_not_stand_in_for_a_program_that_is_gone() {
    let project = with_library();
    project.agent("case $T in breaks) mv bin/tool bin/other;; *) touch $T;; esac");
    let path = project.sh(r#"mkdir "$OUT/links"; ln -s "$PWD/bin/tool" "$OUT/links"; echo "$OUT/links:$PATH""#);
    judges_the_worktree(&project.with_env("PATH", path), "tool | grep sound");
}

#[test]
fn ignored_tools_and_settings_of_the_checkout_are_still_found() {
    for tools in ["node_modules/.bin", "venv/bin", ".tools/bin"] {
        let project = with_library();
        project.write(".gitignore", "node_modules\nvenv\n.tools\nsecrets\n").commit();
        project.write("venv/pyvenv.cfg", "").write("secrets/key", "mine\n");
        let path = project.sh(&format!(r#"mkdir -p {tools}; cp bin/tool {tools}; echo "$PWD/{tools}:$PATH""#));
        let key = project.root.join("secrets/key");
        let project = project.with_env("PATH", path).with_env("KEY", key);
        judges_the_worktree(&project, r#"tool && grep mine "$KEY" && grep sound lib/value"#);
    }
}

#[test]
fn a_folder_whose_name_only_begins_like_the_checkouts_is_left_alone() {
    let project = with_library();
    let data = project.sh(r#"mkdir "$PWD data"; echo "$PWD data""#);
    judges_the_worktree(&project.with_env("DATA", data), r#"test -d "$DATA" && grep sound lib/value"#);
}

#[test]
fn no_worktree_lies_under_a_hidden_folder_whose_files_a_tool_would_skip() {
    let project = Project::new();
    let skips_hidden_paths = r#"case "${PWD#"$HOME"}" in */.*) exit 0;; esac; test ! -e bug"#;
    project.agent("touch bug").check(skips_hidden_paths).tasks(&["a"]).laneway("run").exits(1);
}
