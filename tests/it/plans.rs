use crate::support::*;

#[test]
fn a_bad_plan_is_refused_with_its_file_line_and_cause() {
    let project = Project::new();
    project.agent("note ran");
    for (plan, complaint) in [
        (
            "[[task]]\nid='a'\ntitle='A'\nneeds=['b']\n[[task]]\nid='b'\ntitle='B'\nneeds=['a']",
            "tasks.toml:2: the tasks need each other in a cycle: a -> b -> a",
        ),
        ("[[task]]\nid='a'\ntitle='A'\nneeds=['a']", "cycle: a -> a"),
        ("[[task]]\nid='a'\ntitle='A'\nneeds=['z']", "tasks.toml:2: task `a` needs `z`, and no task has that id"),
        (
            "[[task]]\nid='a'\ntitle='A'\n[[task]]\nid='a'\ntitle='B'",
            "tasks.toml:5: the id `a` is repeated (also on line 2)",
        ),
        ("[[task]]\nid='a'\npromt='A'", "tasks.toml:3: unknown field `promt`"),
        ("[[tasks]]\nid='a'", "tasks.toml:1: unknown field `tasks`"),
        ("[[task]]\nid='../a'\ntitle='A'", "tasks.toml:2: task `../a` needs an id"),
        ("[[task]]\nid='a'\nprompt='A'\nrun='b'", "both `prompt` and `run`"),
        ("[[task]]\nid='a'\ntitle='A'\nsize='xl'", "tasks.toml:4: unknown variant `xl`"),
        ("[[task]]\nid='a'\ntitle='A'\nscope=['../x']", "inside the repository"),
        ("[[task]]\nid='a'\ntitle='A'\nagent='nobody'", "tasks.toml:2: task `a`: there is no agent `nobody`"),
        ("[[task]]\nid='a\n", "tasks.toml:2:"),
    ] {
        project.write("tasks.toml", plan).laneway("run").exits(2).complains(complaint);
    }
    project
        .write("tasks.toml", b"[[task]]\nid='a'\ntitle='caf\xe9'")
        .laneway("tasks")
        .exits(2)
        .complains("line 3 is not UTF-8");
    assert!(project.notes().is_empty());
    assert_eq!(project.json("runs"), json!({"runs": []}));
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let project = Project::new();
    project.tasks(&["a"]);
    for (settings, complaint) in [
        ("jbos = 2", "laneway.toml:1: unknown field `jbos`"),
        ("\njobs = 0", "laneway.toml:2: `jobs` must be from 1"),
        ("agent = 'x'", "laneway.toml:1: there is no agent `x`"),
        ("[agents.x]\nharness = 'nope'", "laneway.toml:2: agent `x` has the unknown harness `nope`"),
        ("[agents.x]\nharness = 'command'", "laneway.toml:1: agent `x` needs a `command`"),
        ("[agents.x]\nharness = 'claude'\ntimeout = 'soon'", "laneway.toml:3:"),
        ("[checks.x]\nfirst = true", "laneway.toml:1: check `x` needs a `run`"),
        ("[checks.x]\nrun = 'y'\nreports = '../r'", "laneway.toml:3: check `x` needs a `reports` inside"),
        ("[agents.x]\ncommand = ['./absent']", "the agent program `./absent` was not found"),
        ("", "no agent program was found"),
    ] {
        project.write("laneway.toml", settings).laneway("run").exits(2).complains(complaint);
    }
}

#[test]
fn a_missing_repository_commit_or_plan_is_named() {
    let project = Project::new();
    project.laneway("run").exits(2).complains("there is no tasks.toml");
    project.laneway("status").exits(2).complains("no run yet");
    project.laneway("-C ../out run").exits(2).complains("is not in a git repository");
    project.sh("git init -q ../out");
    project.laneway("-C ../out run").exits(2).complains("no commit yet");
}

#[test]
fn tasks_are_listed_with_their_source_and_done_prerequisites() {
    let project = Project::new();
    let listed = project.tasks(&["a done = true", "b title = 'Bee'\nneeds = ['a']\nscope = ['src']"]).json("tasks");
    let source = json!({"format": "tasks-toml", "path": "tasks.toml", "line": 6});
    assert_eq!(
        listed["tasks"][1],
        json!({"id": "b", "title": "Bee", "needs": ["a"], "scope": ["src"], "done": false, "source": source})
    );
    assert_eq!((&listed["tasks"][0]["done"], &listed["diagnostics"]), (&json!(true), &json!([])));
}

#[test]
fn marking_a_task_done_keeps_every_other_byte() {
    for (before, after) in [
        (
            "# Plan\n[[task]]\n  id = 'a' # first\n  title = 'A' # why\n\n# End\n",
            "# Plan\n[[task]]\n  id = 'a' # first\n  title = 'A' # why\n  done = true\n\n# End\n",
        ),
        ("[[task]]\ndone   =   false # soon\nid='a'\ntitle='A'", "[[task]]\ndone   =   true # soon\nid='a'\ntitle='A'"),
        (
            "\u{feff}[[task]]\r\nid='a'\r\nrun='''\r\ntouch x\r\n'''",
            "\u{feff}[[task]]\r\nid='a'\r\nrun='''\r\ntouch x\r\n'''\r\ndone = true",
        ),
        ("task = [{ id = 'a', title = 'Ä' }]\n", "task = [{ id = 'a', title = 'Ä', done = true }]\n"),
    ] {
        let project = Project::new();
        project.write("tasks.toml", before).commit().laneway("run --integrate --unverified").exits(0);
        assert_eq!(project.read("tasks.toml"), after);
        lacks(project.landed_files(), "\\r");
    }
}

#[test]
fn ids_are_qualified_only_where_sources_clash() {
    let project = Project::new();
    project.write("one.toml", "task = [{id='a', run='touch 1'}, {id='b', run='touch 2', needs=['a']}]");
    project.write("two.toml", "task = [{id='a', run='touch 3', needs=['b']}]").commit();
    project.laneway("run one.toml two.toml").exits(0);
    assert_eq!(project.trailers(), "one.toml:a b two.toml:a");
}

#[test]
fn any_id_makes_a_valid_ref_and_any_title_a_commit() {
    let project = Project::new();
    project
        .tasks(&["a.lock title = '任务'", ".. title = 'two words'", "-x title = 'two words'", "é title = ''"])
        .laneway("run")
        .exits(0);
    assert_eq!(project.sh("git for-each-ref refs/laneway | wc -l; git fsck --no-dangling").trim(), "4");
}

#[test]
fn reading_a_plan_runs_no_program() {
    let project = Project::new();
    project.check("note check").tasks(&["a", "b run = 'note b'"]).install("spy", "note spy");
    project.sh("git config core.fsmonitor spy; git config filter.spy.clean spy; echo '* filter=spy' > .gitattributes");
    project.sh(r#"rm "$(command -v git)""#);
    project.install("git", "note git");
    project.laneway("tasks").exits(0);
    project.laneway("run --dry-run").exits(0).says("Critical path: a").says("Agent: script").says("Check test: check");
    assert!(project.notes().is_empty() && !project.root.join(".git/laneway").exists());
}

#[test]
fn a_plan_that_is_a_link_out_of_the_repository_is_read_only_when_named() {
    let project = Project::new();
    project.write("../out/plan.toml", "task = [{id='secret', run='touch x'}]").sh("ln -s ../out/plan.toml tasks.toml");
    project.laneway("tasks").exits(2).complains("outside the repository");
    project.laneway("run ../out/plan.toml --integrate --unverified").exits(0);
    has(project.saved("plan.toml"), "done = true");
}
