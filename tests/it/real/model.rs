//! Points a real agent program at the mock model, with a cleared environment, a scratch home and dummy keys.

use serde_json::Value;

use crate::support::*;

pub fn write(path: &str, content: &str) -> Value {
    json!({"write": path, "content": content})
}

/// The model lives as long as the second half. The settings have an agent `real`, and then `more`.
pub fn with_model(harness: &str, script: Value, more: &str) -> (Project, Live) {
    let program = if harness == "acp" { "gemini" } else { harness };
    let project = Project::new().with_tools(&[program, "node", "python3"]);
    let mock = in_source_tree("tests/fixtures/mock_model.py");
    let mut model =
        Live::start(project.command("python3").arg(mock).arg(script.to_string()).arg(project.out.join("mock.pem")));
    let url = format!("http://127.0.0.1:{}", model.find(Value::is_number));
    let (name, environment) = configure(&project, program, &url);
    // Whatever else a program would call goes to the mock too, which refuses it.
    let proxies = [("HTTPS_PROXY", url), ("NO_PROXY", "127.0.0.1".into())];
    let project =
        environment.into_iter().chain(proxies).fold(project, |project, (name, value)| project.with_env(name, value));
    let choice = if harness == "acp" {
        format!("command = ['gemini', '--acp', '-m', '{name}']")
    } else {
        format!("model = '{name}'")
    };
    project.write(
        "laneway.toml",
        format!("agent = 'real'\n{more}\n[agents.real]\nharness = '{harness}'\ntimeout = '100s'\n{choice}\n"),
    );
    (project, model)
}

/// Writes the program's own settings, and gives the model's name and the environment.
fn configure(project: &Project, program: &str, url: &str) -> (&'static str, Vec<(&'static str, String)>) {
    let on = |names: &[&'static str]| names.iter().map(|&name| (name, "1".to_owned())).collect::<Vec<_>>();
    let (model, mut environment, more) = match program {
        "claude" => {
            let login = vec![("ANTHROPIC_BASE_URL", url.into()), ("ANTHROPIC_API_KEY", "dummy".into())];
            ("sonnet", login, on(&["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"]))
        }
        "codex" => {
            let quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\nfeatures = { plugins = false, apps = false }";
            let provider = format!(
                "[model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_API_KEY'\nwire_api = 'responses'"
            );
            project.write("../home/.codex/config.toml", format!("model_provider = 'mock'\n{quiet}\n{provider}\n"));
            ("gpt-5.5", vec![("MOCK_API_KEY", "dummy".into())], Vec::new())
        }
        "pi" => {
            let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "model"}]});
            project.write("../home/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
            ("mock/model", vec![("PI_TELEMETRY", "0".into())], on(&["PI_OFFLINE", "PI_SKIP_VERSION_CHECK"]))
        }
        "gemini" => {
            let settings = json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
                "telemetry": {"enabled": false},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            });
            project.write("../home/.gemini/settings.json", settings.to_string());
            (
                "gemini-2.5-pro",
                vec![("GOOGLE_GEMINI_BASE_URL", url.into()), ("GEMINI_API_KEY", "dummy".into())],
                Vec::new(),
            )
        }
        _ => {
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"}, "models": {"model": {}}});
            let settings = json!({"autoupdate": false, "share": "disabled", "enabled_providers": ["mock"], "provider": {"mock": provider}});
            let quiet = [
                "OPENCODE_DISABLE_AUTOUPDATE",
                "OPENCODE_DISABLE_MODELS_FETCH",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS",
                "OPENCODE_DISABLE_LSP_DOWNLOAD",
            ];
            ("mock/model", vec![("OPENCODE_CONFIG_CONTENT", settings.to_string())], on(&quiet))
        }
    };
    environment.extend(more);
    (model, environment)
}
