//! Outward links, oversized files and generated folders go back to the agent, or need `accept`.

use crate::support::*;

/// The file is sparse, so it takes no room.
const MAKE_OVERSIZED_FILE: &str = "dd if=/dev/null of=dump bs=1048576 seek=101";

fn with_one_attempt(agent: &str) -> Project {
    let project = Project::new();
    project.agent(agent).settings("attempts = 1").tasks(&["a"]);
    project
}

fn rejection(project: &Project) -> serde_json::Value {
    project.events("task.rejected")[0]["data"].clone()
}

#[test]
fn a_link_that_leads_out_of_the_repository_is_turned_down() {
    let project = with_one_attempt(
        "mkdir docs; ln -s ../README.md docs/inside; ln -s .. docs/root; ln -s loop loop
        ln -s \"$PWD/README.md\" absolute; ln -s ../../x docs/up; ln -s docs/root/.. indirect; ln -s .git/config git",
    );
    project.laneway("run").exits(1).says("links that lead out of the repository");
    assert_eq!(rejection(&project)["links"], json!(["absolute", "docs/up", "git", "indirect"]));
    assert_eq!(project.task("a")["cause"]["paths"], json!(["absolute", "docs/up", "git", "indirect"]));
}

#[test]
fn an_outward_link_that_the_project_has_may_be_moved() {
    let project = with_one_attempt("mv data input");
    project.sh("ln -s /mnt/data data");
    project.commit().laneway("run").exits(0);
}

#[test]
fn an_oversized_file_is_turned_down() {
    let project = with_one_attempt(MAKE_OVERSIZED_FILE);
    project.laneway("run").exits(1).says("too large for a forge: dump");
}

#[test]
fn a_large_file_that_a_filter_stores_elsewhere_lands() {
    let project = with_one_attempt(MAKE_OVERSIZED_FILE);
    project.sh("git config filter.pointer.clean cksum");
    project.write(".gitattributes", "dump filter=pointer\n").commit().laneway("run").exits(0);
    has(project.landed_files(), "dump");
}

#[test]
fn folders_that_tools_have_filled_are_turned_down() {
    let project = with_one_attempt(
        "for file in node_modules/p/dist/i.js env/pyvenv.cfg build/main.o web/package.json web/dist/index.html \
            lib/__pycache__/m.pyc vendor/modules.txt; do mkdir -p $(dirname $file); echo > $file; done",
    );
    project.laneway("run").exits(1);
    assert_eq!(
        rejection(&project)["folders"],
        json!(["build/", "env/", "lib/__pycache__/", "node_modules/", "vendor/", "web/dist/"])
    );
}

#[test]
fn a_folder_that_pip_installed_into_is_turned_down() {
    let project =
        with_one_attempt("mkdir -p deps/six-1.dist-info; echo > deps/six.py; echo > deps/six-1.dist-info/RECORD");
    project.laneway("run").exits(1);
    assert_eq!(rejection(&project)["folders"], json!(["deps/"]));
}

#[test]
fn source_folders_fixtures_and_folders_that_the_project_tracks_land() {
    let project = with_one_attempt(
        "for file in build/release.sh src/target/debug/mod.rs vendor/new/dist/i.js dist/new.js packages/b/dist/i.js \
            tests/fixtures/node_modules/p/i.js; do mkdir -p $(dirname $file); echo > $file; done",
    );
    project.write("vendor/modules.txt", "").write("dist/old.js", "").write("packages/a/dist/i.js", "").commit();
    project.laneway("run").exits(0);
}

#[test]
fn a_task_whose_scope_names_a_folder_may_add_it() {
    let project = with_one_attempt("mkdir vendor; echo > vendor/modules.txt");
    project.tasks(&["a scope = ['vendor/**']"]).laneway("run").exits(0);
}

#[test]
fn the_agent_is_told_what_to_remove() {
    let project = Project::new();
    project.tasks(&["a"]).agent(
        r#"echo > work; if once first; then mkdir node_modules; echo > node_modules/p.js; ln -s /opt out
        else cat > "$OUT/prompt"; git rm -rfq node_modules out; fi"#,
    );
    project.laneway("run").exits(0);
    has(project.saved("prompt"), "targets inside it: out");
    has(project.saved("prompt"), "`git rm -rf`: node_modules/");
    assert_eq!(project.landed_files(), "README.md tasks.toml work");
}

#[test]
fn accepting_an_addition_lands_it_and_shows_first_what_else_is_out_of_scope() {
    let project = Project::new();
    project.agent("mkdir src node_modules; echo > src/a; echo > node_modules/p.js; echo stray > README.md");
    project.settings("attempts = 1\nenforcement = 'strict'").tasks(&["a scope = ['src/**']"]);
    project.laneway("run").exits(1).says("build output: node_modules/; it changed files outside its scope: README.md");

    project.laneway("accept a --reason 'We ship it'").exits(0);
    project.laneway("resume").exits(0);
    has(project.landed_files(), "node_modules/p.js");
}
