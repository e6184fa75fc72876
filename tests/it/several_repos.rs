use crate::support::*;

/// The plan's repository, and `api` and `web` beside it, each of which has a check that minds a file `bug`.
fn workspace(settings: &str) -> Project {
    let project = Project::new();
    let mut tables = format!("{settings}\n[checks.home]\nrun = 'test -e README.md'\n");
    for name in ["api", "web"] {
        project.sh(&format!(
            "git init -qb main ../{name}; cd ../{name}; echo {name} > name; git add -A; git commit -qm start"
        ));
        tables +=
            &format!("[repos.{name}]\npath = '../{name}'\nchecks.own.run = 'grep -q {name} name && test ! -e bug'\n");
    }
    project.settings(&tables);
    project
}

fn files(project: &Project, repo: &str, revision: &str) -> String {
    project.sh(&format!("git -C ../{repo} ls-tree -r --name-only {revision} | xargs"))
}

#[test]
fn tasks_land_in_their_own_repositories_read_their_prerequisites_and_leave_marks_in_the_plans() {
    let project = workspace("jobs = 1");
    project.agent(
        r#"once "$T" && test $T = serve && touch bug || rm -f bug; echo "$T" > "$T.txt"
        test $T != show || cp "$LANEWAY_REPO_API/serve.txt" copied"#,
    );
    project.tasks(&["serve repo = 'api'", "show repo = 'web'\nneeds = ['serve']", "notes"]).laneway("run").exits(0);

    assert_eq!(project.outcomes(), "serve landed 2, show landed 1, notes landed 1");
    let branch = project.branch();
    assert_eq!(
        (files(&project, "api", &branch), files(&project, "web", &branch)),
        ("name serve.txt".into(), "copied name show.txt".into())
    );
    assert_eq!(
        (project.landed_files(), project.landed("tasks.toml").matches("done = true").count()),
        ("README.md notes.txt tasks.toml".into(), 3)
    );
    project.laneway("diff show").exits(0).says("+++ b/copied");
    assert_eq!(files(&project, "api", "main"), "name");

    project.laneway("integrate").exits(0).says("api: main is now at");
    assert_eq!(project.read("../web/copied"), "serve\n");
}

#[test]
fn integrate_changes_no_repository_until_all_have_passed() {
    for (obstacle, code) in [("touch bug; git add bug; git commit -qm bug", 1), ("echo mine > a.txt", 2)] {
        let project = workspace("");
        project.tasks(&["a repo = 'api'", "b repo = 'web'"]).laneway("run").exits(0);
        project.sh(&format!("cd ../api; {obstacle}"));
        project.laneway("integrate").exits(code).complains("nothing was integrated: in api");
        assert_eq!(files(&project, "web", "main"), "name");
        lacks(project.read("tasks.toml"), "done");
    }
}

#[test]
fn an_integration_that_is_cut_off_halfway_says_so_and_can_be_finished() {
    let project = workspace("");
    project.tasks(&["a repo = 'api'", "b repo = 'web'"]).laneway("run").exits(0);
    project.write("../api/.git/index.lock", "").laneway("integrate").exits(2).complains("only web was integrated");
    project.laneway("status").says("the run is integrated in web only");
    project.sh("rm ../api/.git/index.lock; laneway integrate");
    assert_eq!((files(&project, "api", "main"), &project.status()["integrated"]), ("a.txt name".into(), &json!(true)));
}

#[test]
fn a_revert_reaches_dependents_in_other_repositories() {
    let project = workspace("");
    project.tasks(&["a repo = 'api'", "b repo = 'web'\nneeds = ['a']"]).laneway("run").exits(0);
    project.laneway("revert a").exits(0);
    assert_eq!(
        [files(&project, "api", &project.branch()), files(&project, "web", &project.branch())],
        ["name", "name"]
    );
    lacks(project.landed("tasks.toml"), "done");
    project.laneway("resume").exits(0);
    assert_eq!(files(&project, "web", &project.branch()), "b.txt name");
}

#[test]
fn a_repository_that_is_unknown_or_missing_stops_the_run() {
    let project = workspace("");
    project.tasks(&["a repo = 'apj'"]).laneway("run").exits(2).complains("tasks.toml:2").complains("[repos.apj]");
    project.sh("rm -rf ../web/.git");
    project.tasks(&["a"]).laneway("run").exits(2).complains("[repos.web]");
}

#[test]
fn a_taskplane_workspace_brings_its_repositories_and_a_task_is_split_by_its_segments() {
    let project = workspace("");
    let file = "repos:\n  api: {path: api}\n  web: {path: ./web}\n  docs: {path: project}\nrouting:\n  tasks_root: project/tasks\n  default_repo: docs\n";
    let both = "# Task: TP-1 - Both\n\n## File Scope\n\n- `web/out`\n- `api/out`\n\n## Segment DAG\n\nRepos:\n- web\n- api\n\nEdges:\n- api -> web\n";
    project.write("../.pi/taskplane-workspace.yaml", file).write("tasks/core/TP-1-both/PROMPT.md", both);
    project.write("tasks/core/TP-2-own/PROMPT.md", "# Task: TP-2 - Own\n\n## Dependencies\n\n- TP-1\n").commit();
    project.agent(r#"note "$T"; echo x > out"#).settings("");
    project.laneway("run ../.pi/taskplane-workspace.yaml --integrate --unverified").exits(0);
    assert_eq!(project.notes(), ["TP-1::api", "TP-1::web", "TP-2"]);
    project.sh("test -e ../api/out -a -e ../web/out -a -e out -a -e tasks/core/TP-1-both/.DONE");

    let plan = "../.pi/taskplane-workspace.yaml";
    project.laneway("revert TP-1").exits(0);
    lacks(files(&project, "api", text(&project.status()["branch"])), "out");
    project.sh("rm tasks/core/TP-1-both/.DONE");
    assert_eq!(project.json(&format!("run {plan} --dry-run"))["order"], json!(["TP-1::api", "TP-1::web", "TP-1"]));
}

#[test]
fn a_run_that_was_split_off_integrates_the_earlier_work_in_every_repository_or_in_none() {
    let project = workspace("");
    project.tasks(&["a repo = 'api'", "b approval = true"]).laneway("run").exits(3);
    project.sh("laneway split; laneway approve b; laneway resume; echo mine > ../api/a.txt");
    project.laneway("integrate").exits(2).complains("nothing was integrated: in api");
    project.sh("rm ../api/a.txt; laneway integrate; test -e ../api/a.txt -a -e b.txt");
}

#[test]
fn a_repository_with_no_checks_here_is_held_to_its_own() {
    let project = workspace("");
    project.settings("repos.api.path = '../api'").write("../api/laneway.toml", "checks.own.run = 'test ! -e a.txt'");
    project.tasks(&["a repo = 'api'"]).laneway("run").exits(1).says("check `own` failed");
}
