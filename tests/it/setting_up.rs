use crate::support::*;

#[test]
fn init_writes_what_a_run_without_settings_would_use() {
    let script = r#"{"scripts": {"test": "node --test"}, "devDependencies": {}}"#;
    for (files, checks) in [
        (&[("Cargo.toml", ""), ("Makefile", "test:\n")][..], json!({"cargo": "cargo test --workspace"})),
        (&[("package.json", script), ("package-lock.json", "")], json!({"npm": "npm test"})),
        (&[("package.json", script), ("pnpm-lock.yaml", "")], json!({"pnpm": "pnpm test"})),
        (
            &[("package.json", script), ("yarn.lock", ""), ("go.mod", "")],
            json!({"yarn": "yarn test", "go": "go test ./..."}),
        ),
        (&[("package.json", script), ("bun.lock", "")], json!({"bun": "bun run test"})),
        (&[("tests/test_a.py", "")], json!({"pytest": "python3 -m pytest"})),
        (&[("setup.py", ""), ("toolz/tests/test_a.py", "")], json!({"pytest": "python3 -m pytest"})),
        (&[("pyproject.toml", "[project]"), ("src/a/b/tests/test_a.py", "")], json!({"pytest": "python3 -m pytest"})),
        (&[("setup.py", ""), ("venv/pyvenv.cfg", ""), ("venv/lib/test_a.py", "")], json!({})),
        (&[("go.mod", ""), ("examples/test_a.py", "")], json!({"go": "go test ./..."})),
        (&[("Makefile", "all:\r\ntest: all\r\n")], json!({"make": "make test"})),
        (&[("justfile", "test:\n")], json!({"just": "just test"})),
        (
            &[
                ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#),
                ("Makefile", "test := 1\n"),
            ],
            json!({}),
        ),
    ] {
        let project = Project::new();
        project.install("claude", "").tasks(&["a"]).sh("rm laneway.toml");
        files.iter().for_each(|(path, text)| _ = project.write(path, text));
        let implied = project.json("run --dry-run");
        assert_eq!((&implied["checks"], &implied["agents"][0]["harness"]), (&checks, &json!("claude")));
        assert_eq!(project.json("init")["sources"], json!(["tasks.toml"]));
        assert_eq!(project.json("run --dry-run"), implied);
        project.laneway("init").exits(2).complains("exists already");
    }
}

#[test]
fn doctor_says_what_would_stop_a_run_and_how_to_mend_it() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("doctor").exits(0).says("1 open task");
    project.settings("agent = 'claude'\n[checks.unit]\nrun = 'absent-tool test'");
    let report = project.laneway("doctor").exits(2);
    report
        .says("the agent program `claude` was not found")
        .says("`absent-tool` is not on PATH")
        .says("hint: install it");
    project.laneway("-C ../out doctor").exits(2).says("git init");
}

#[test]
fn doctor_reports_a_python_environment_that_a_run_would_refuse() {
    let project = Project::new();
    let prefix = project.out.join("python");
    // This stands in for the interpreter, which Laneway only asks where its packages are.
    let layout = json!({
        "base_interpreter": "/bin/sh", "version": "3.14.0", "prefix": prefix, "site_layout": "site-packages",
        "site_folders": [prefix.join("site-packages")], "script_folders": [],
    });
    project.write("../out/layout.json", layout.to_string()).install("python3", r#"cat "$OUT/layout.json""#);
    project.write("pyproject.toml", "[project]\nname = 'shop'\n").check("true").tasks(&["a"]);
    project.laneway("doctor").exits(0).says("environment: lets checks test a worktree");

    let origin = json!({"url": format!("file://{}", project.root.display()), "dir_info": {}});
    project.write("../out/python/site-packages/shop-1.dist-info/direct_url.json", origin.to_string());
    project.laneway("run").exits(2).complains("holds a copy of `shop`");
    project.laneway("doctor").exits(2).says("holds a copy of `shop`").says("[worktree]");

    project.settings("[checks.test]\nrun = 'check'\n[worktree]\nsetup = 'python3 -m pip install -e .'");
    project.laneway("doctor").exits(0);
}

#[test]
fn init_gives_a_python_project_an_environment_with_its_test_extras() {
    for (marker, setup) in [
        ("README.md", ".venv/bin/pip install -e '.[test]' pytest"),
        ("uv.lock", "uv sync --extra test"),
        ("poetry.lock", "poetry install --extras test"),
        ("pdm.lock", "pdm install --group test"),
    ] {
        let project = Project::new();
        project.install("claude", "").write(marker, "").write("tests/test_a.py", "").sh("rm laneway.toml");
        project.write("pyproject.toml", "[project.optional-dependencies]\ndocs = ['sphinx']\ntest = ['pytest']\n");
        project.laneway("init").exits(0);
        has(project.read("laneway.toml"), setup);
    }
}
