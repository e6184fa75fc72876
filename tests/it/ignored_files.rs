//! A source file that an ignore rule hides is told from build output, and is never lost.

use crate::support::*;

const WORK: &str = "mkdir -p web/lib dist; echo api > web/lib/api.js; echo built > web/lib/built.js
    echo built > dist/page.js; echo edited > web/page.js";

fn project_with(agent: &str, task: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "lib/\ndist/\n").write("web/page.js", "page\n").agent(agent).tasks(&[task]);
    project
}

fn answering(answer: &str, work: &str) -> String {
    format!("if grep -q 'Files that git ignores'; then note asked; echo '{answer}'; exit 0; fi\n{work}")
}

#[test]
fn an_ignored_source_file_that_the_scope_names_lands_with_no_question() {
    let work = "mkdir web/lib; echo api > web/lib/api.js";
    let project = project_with(&answering("", work), "a scope = ['web/lib/api.js']");
    project.laneway("run").exits(0);
    assert_eq!((project.landed("web/lib/api.js"), project.notes().len()), ("api".into(), 0));
}

#[test]
fn the_agent_is_asked_which_ignored_files_are_source_and_spends_no_attempt_on_that() {
    let project = project_with(&answering("LANEWAY_ADD: web/lib/api.js", WORK), "a");
    project.laneway("run").exits(0);
    assert_eq!(project.landed_files(), ".gitignore README.md tasks.toml web/lib/api.js web/page.js");
    assert_eq!((project.outcomes(), project.notes().len()), ("a landed 1".into(), 1));
}

#[test]
fn the_agents_answer_outweighs_a_broad_scope() {
    let project = project_with(&answering("LANEWAY_ADD: none", WORK), "a scope = ['web/**']");
    project.laneway("run").exits(0);
    lacks(project.landed_files(), "lib");
}

#[test]
fn with_no_answer_the_scope_decides_and_the_rest_is_saved_beside_the_work() {
    let project = project_with(WORK, "a scope = ['web/page.js', 'web/lib/a*']");
    project.laneway("run").exits(0).says("files that git ignores");
    project.laneway("gc").exits(0);
    assert_eq!(project.landed_files(), ".gitignore README.md tasks.toml web/lib/api.js web/page.js");
    let beside = project.sh(&format!("git ls-tree -r --name-only {}-ignored", project.work_ref("a", 1)));
    assert_eq!(beside, "web/lib/built.js");
}

#[test]
fn build_output_and_dependencies_raise_no_question() {
    let work =
        "mkdir -p dist lib/node_modules; echo > dist/a.js; echo > lib/node_modules/b.js; echo > lib/c.o; echo > x";
    let project = project_with(&answering("", work), "a");
    project.laneway("run").exits(0);
    assert!(project.notes().is_empty());
}

#[test]
fn an_ignored_source_file_survives_a_killed_runner_and_the_loss_of_its_worktree() {
    let work = format!("if once first; then {WORK}; hold a; fi");
    let project = project_with(&answering("LANEWAY_ADD: web/lib/api.js", &work), "a");
    let run = project.start("run");
    project.stage.hear("a");
    run.kill();
    project.laneway("gc").exits(0).says("Removed 2 folders");
    project.laneway("resume").exits(0);
    assert_eq!(project.landed("web/lib/api.js"), "api");
}

#[test]
fn any_text_file_in_an_ignored_folder_may_be_source_unless_a_rule_names_it() {
    let work = "mkdir web/lib; for name in Makefile t.j2 a.cov a.log; do echo x > web/lib/$name; done
        head -c 9 /dev/zero > web/lib/binary";
    let project = project_with(&answering("LANEWAY_ADD: web/lib", work), "a");
    project.write(".gitignore", "lib/\n*.cov\n").commit().laneway("run").exits(0);
    assert_eq!(project.landed_files(), ".gitignore README.md tasks.toml web/lib/Makefile web/lib/t.j2 web/page.js");
}

#[test]
fn with_no_answer_what_the_work_imports_lands_and_what_it_writes_does_not() {
    let work = "mkdir -p lib; echo 'from lib import util' > main.py; echo 'from .deep import x' > lib/util.py
        touch lib/deep.py lib/__init__.py lib/unused.py lib/made.js; echo 'echo > lib/made.js' > make.sh";
    let project = project_with(work, "a");
    project.laneway("run").exits(0);
    assert_eq!(
        project.landed_files(),
        ".gitignore README.md lib/__init__.py lib/deep.py lib/util.py main.py make.sh tasks.toml web/page.js"
    );
}

fn ignoring(rules: &str, agent: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", rules).agent(agent).tasks(&["a"]);
    project
}

fn saved_beside(project: &Project) -> String {
    project.sh(&format!("git ls-tree -r --name-only {}-ignored 2> /dev/null || true", project.work_ref("a", 1)))
}

#[test]
fn an_imported_file_lands_whatever_its_folder_is_called() {
    let names = ["build", "cache", "coverage", "dist", "out", "target", "vendor"];
    let work = format!(
        r#"for name in {}; do mkdir -p app/$name $name; echo X=1 | tee app/$name/inner.py > $name/outer.py
        echo "from app.$name.inner import X"; echo "from $name.outer import X"; done > main.py"#,
        names.join(" ")
    );
    let project = ignoring(&names.join("/\n"), &answering("", &work));
    project.laneway("run").exits(0);
    for name in names {
        assert_eq!(project.landed(&format!("app/{name}/inner.py")), "X=1");
        assert_eq!(project.landed(&format!("{name}/outer.py")), "X=1");
    }
}

#[test]
fn a_file_that_is_imported_by_its_folders_name_lands() {
    let work = r#"mkdir -p src/coverage; (cd src/coverage; touch __init__.py index.ts mod.rs a.go unused.py); cd src
        echo 'from .coverage import X' > main.py; echo 'import { x } from "./coverage";' > index.ts
        echo 'mod coverage;' > main.rs; echo 'import "shop/src/coverage"' > main.go"#;
    let project = ignoring("coverage/\n", &answering("", work));
    project.laneway("run").exits(0);
    has(project.landed_files(), "coverage/__init__.py src/coverage/a.go src/coverage/index.ts src/coverage/mod.rs");
    assert_eq!(saved_beside(&project), "src/coverage/unused.py");
}

#[test]
fn a_file_that_the_agent_names_unasked_lands_wherever_it_lies() {
    let work = "mkdir coverage; echo > coverage/lcov.info; echo kept > coverage/.limits
        for path in coverage/.limits ../outside .git missing; do echo LANEWAY_ADD: $path; done";
    let project = ignoring("coverage/\n", &answering("", work));
    project.laneway("run").exits(0);
    assert_eq!(project.landed_files(), ".gitignore README.md coverage/.limits tasks.toml");
    assert!(project.notes().is_empty());
}

#[test]
fn code_in_an_output_folder_that_nothing_imports_is_saved_with_no_question() {
    let project = ignoring("build/\n", &answering("", "mkdir build; touch build/release.py build/report.xml work"));
    project.laneway("run").exits(0).says("files that git ignores");
    assert_eq!((saved_beside(&project), project.notes().len()), ("build/release.py".into(), 0));
}

#[test]
fn an_imported_file_that_the_agent_rules_out_is_still_saved() {
    let work = "mkdir build; touch build/util.py; echo 'import build.util' > main.py";
    let project = ignoring("build/\n", &answering("LANEWAY_ADD: none", work));
    project.laneway("run").exits(0);
    assert_eq!(saved_beside(&project), "build/util.py");
}

#[test]
fn what_tools_wrote_is_neither_asked_about_nor_saved_although_the_work_imports_it() {
    let work = r#"for file in dist/bundle.js dist/bundle.d.ts app/coverage/lcov.info app/coverage/sorter.js \
            vendor/modules.txt vendor/x/y/y.go target/CACHEDIR.TAG target/debug/out.rs env/pyvenv.cfg env/lib/six.py
        do mkdir -p $(dirname $file); echo > $file; done
        mkdir out; (cd out; seq 1001 | xargs touch one.py)
        echo 'require("./dist/bundle.js")' > check.js; echo 'import "x/y"' > main.go"#;
    let project = ignoring("dist/\ncoverage/\nvendor/\ntarget/\nenv/\nout/\n", &answering("", work));
    project.write("tsconfig.json", r#"{"compilerOptions": {"outDir": "./dist"}}"#);
    project.commit().laneway("run").exits(0);
    assert_eq!(project.landed_files(), ".gitignore README.md check.js main.go tasks.toml tsconfig.json");
    assert_eq!((saved_beside(&project), project.notes().len()), (String::new(), 0));
}
