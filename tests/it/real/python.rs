//! Python projects that are installed in the user's own virtualenv.

use crate::support::*;

const PYPROJECT: &str = "[project]\nname = 'shop'\nversion = '1'\n";
/// The tools' own setuptools does the building, so nothing is downloaded.
const PIP_INSTALL: &str = "python -m pip install -q --no-index --no-build-isolation";
/// Unlike `python -m unittest`, a script does not have the working directory on its path.
const CHECK: &str = "[checks.unit]\nrun = 'python tests/test_shop.py'";

/// The virtualenv is active. One task breaks the package, and the other adds to it and tests that.
fn shop(package: &str) -> Project {
    let project = Project::new().with_tools(&["python3"]);
    project
        .write("pyproject.toml", PYPROJECT)
        .write(".gitignore", "*.egg-info\n*.so\n__pycache__\nbuild\n")
        .write(&format!("{package}/__init__.py"), "PRICE = 10\n")
        .write("tests/test_shop.py", "import shop\nassert shop.PRICE == 10\n");
    project.agent(&format!(
        r#"if [ $T = breaks ]; then echo 'PRICE = 11' > {package}/__init__.py; exit; fi
        echo 'RATE = 2' > {package}/tax.py; echo 'import shop.tax' >> tests/test_shop.py
        cd /; note $(python -c 'import shop.tax; print(shop.tax.RATE)')"#
    ));
    project.settings(&format!("attempts = 1\n{CHECK}")).tasks(&["breaks", "adds"]);
    let path =
        project.sh(r#"python3 -m venv --without-pip --system-site-packages "$OUT/venv"; echo "$OUT/venv/bin:$PATH""#);
    let virtualenv = project.out.join("venv");
    project.with_env("PATH", path).with_env("VIRTUAL_ENV", virtualenv)
}

#[test]
#[ignore = "run by tests/real.sh"]
fn an_editable_install_leads_checks_and_agents_to_the_worktree() {
    for (package, hook) in [("src/shop", "__editable__.shop-1.pth"), ("shop", "__editable___shop_1_finder.py")] {
        let project = shop(package);
        project.sh(&format!("{PIP_INSTALL} -e ."));
        has(project.sh(r#"ls "$VIRTUAL_ENV"/lib/*/site-packages"#), hook);
        project.laneway("run").exits(1);
        assert_eq!(project.outcomes(), "breaks failed 1, adds landed 1");
        assert_eq!(project.notes(), ["2"]);
        has(project.sh("cd /; python -c 'import shop; print(shop.__file__)'"), &format!("/project/{package}/"));
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_copied_install_is_refused_before_any_agent_starts() {
    let project = shop("src/shop");
    project.sh(&format!("{PIP_INSTALL} ."));
    project.laneway("run").exits(2).complains("holds a copy of `shop`").complains("[worktree]");
    assert!(project.notes().is_empty());
}

#[test]
#[ignore = "run by tests/real.sh"]
fn what_the_setup_installs_comes_before_the_users_own_install() {
    for (package, flag) in [("src/shop", "-e"), ("shop", "-e"), ("src/shop", ""), ("shop", "")] {
        let project = shop(package);
        project.sh(&format!("{PIP_INSTALL} {flag} ."));
        project.settings(&format!("attempts = 1\n{CHECK}\n[worktree]\nsetup = '{PIP_INSTALL} -e .'"));
        project.laneway("run").exits(1);
        assert_eq!(project.outcomes(), "breaks failed 1, adds landed 1", "{package} {flag}");
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_dependency_that_the_work_drops_is_hidden_although_the_user_has_it() {
    let project = shop("src/shop");
    for name in ["needed", "unused"] {
        project.write(&format!("../out/{name}/pyproject.toml"), PYPROJECT.replace("shop", name));
        project.write(&format!("../out/{name}/{name}/__init__.py"), "");
        project.sh(&format!(r#"{PIP_INSTALL} "$OUT/{name}""#));
    }
    project.write("pyproject.toml", format!("{PYPROJECT}dependencies = [\n'needed',\n'unused',\n]\n"));
    project.write("src/shop/__init__.py", "import needed\nPRICE = 10\n");
    project.agent(r#"perl -ni -e "print unless /$T/" pyproject.toml"#);
    project.tasks(&["needed", "unused"]);
    project.settings(&format!("attempts = 1\njobs = 1\ncheck_jobs = 1\nhead_start = false\n{CHECK}"));
    project.sh(&format!("{PIP_INSTALL} -e ."));
    project.laneway("run").exits(1);
    assert_eq!(project.task("needed")["state"], "failed");
    assert_eq!(project.task("unused")["state"], "landed");
    project.sh("cd /; python -c 'import needed, unused'");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_compiled_extension_is_refused_before_any_agent_starts() {
    let project = shop("src/shop");
    project.write("fast.c", "int fast;\n").write(
        "setup.py",
        "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('shop.fast', ['fast.c'])])\n",
    );
    project.commit().sh(&format!("{PIP_INSTALL} -e ."));
    project.laneway("run").exits(2).complains("compiled").complains("python3 -m venv .venv");
    assert!(project.notes().is_empty());
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_virtualenv_that_the_setup_makes_is_activated() {
    let project = Project::new().with_tools(&["python3"]);
    project.install("check", r#"test "$(python -c 'import sys; print(sys.prefix)')" = "$PWD/.venv""#);
    project.agent("check && touch a.txt").tasks(&["a"]);
    project.settings("[checks.unit]\nrun = 'check'\n[worktree]\nsetup = 'python3 -m venv --without-pip .venv'");
    project.laneway("run").exits(0);
    assert_eq!(project.landed_files(), "README.md a.txt tasks.toml");
}
