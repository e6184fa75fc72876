//! `integrate --pr`, with the real `gh` and `glab` against a mock of their servers, and a bare repository as the remote.

use serde_json::Value;

use crate::support::*;

/// A run has landed `a`, and a fork has a request open from a branch of the same name.
fn with_forge(program: &str, token: &str) -> (Project, Live) {
    let project = Project::new().with_tools(&[program, "python3"]);
    project.check("true").tasks(&["a title = 'Add a'"]).laneway("run").exits(0);
    let mock = in_source_tree("tests/fixtures/mock_forge.py");
    let mut forge = Live::start(project.command("python3").arg(mock).args(["sesame", &project.branch()]));
    let proxy = format!("http://127.0.0.1:{}", forge.find(Value::is_number));
    let address = format!("http://{}.localhost/acme/shop.git", if program == "gh" { "github" } else { "gitlab" });
    project.sh(&format!(r#"git init -q --bare ../bare; git remote add origin {address}; git config "url.$PWD/../bare.pushInsteadOf" {address}"#));
    project.sh("git push -q origin main");
    let environment = [
        ("HTTP_PROXY", &*proxy),
        ("HTTPS_PROXY", &proxy),
        ("GH_TOKEN", token),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("GH_TELEMETRY", "false"),
        ("GITLAB_TOKEN", token),
        ("GITLAB_HOST", "gitlab.localhost"),
        ("API_PROTOCOL", "http"),
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
    ];
    (environment.into_iter().fold(project, |project, (name, value)| project.with_env(name, value)), forge)
}

fn pushed(project: &Project) -> String {
    project.sh(&format!("git -C ../bare rev-parse {}", project.branch()))
}

#[test]
#[ignore = "run by tests/real.sh"]
fn one_request_is_opened_and_then_updated_with_the_report() {
    for program in ["gh", "glab"] {
        let (project, mut forge) = with_forge(program, "sesame");
        let untouched = || project.sh("git rev-parse main; cat .git/config");
        let before = untouched();
        project.laneway("integrate --pr").exits(0).says("/2");
        let created = forge.find(|change| change["action"] == "created");
        assert_eq!([&created["head"], &created["base"], &created["title"]], [&project.branch(), "main", "Add a"]);
        has(&created["body"], "| `a` | landed | 1 |");

        project.sh("laneway add b --prompt B; laneway resume; laneway integrate --pr");
        let updated = forge.find(|change| change["action"] == "updated");
        has(&updated["body"], "| `b` | landed | 1 |");
        assert_eq!(
            (&updated["number"], pushed(&project), untouched()),
            (&json!(2), text(&project.status()["tip"]).into(), before)
        );
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_missing_login_says_what_to_do() {
    for program in ["gh", "glab"] {
        let (project, _forge) = with_forge(program, "");
        project
            .laneway("integrate --pr")
            .exits(2)
            .complains("is pushed, but")
            .complains(&format!("`{program} auth login`"));
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_branch_that_someone_else_pushed_to_is_never_overwritten() {
    let (project, _forge) = with_forge("gh", "sesame");
    let theirs = project.sh("git commit-tree -m theirs -p main main^{tree}");
    project.sh(&format!("git push -q origin {theirs}:refs/heads/{}", project.branch()));
    project.laneway("integrate --pr").exits(2).complains("nothing was overwritten");
    assert_eq!(pushed(&project), theirs);
}
