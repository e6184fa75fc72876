use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

/// Pipes all of the input in at once, and reads to the end.
pub fn pipe(project: &Project, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut server =
        project.command(LANEWAY).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    server.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = server.wait_with_output().unwrap();
    Ran { code: output.status.code(), stdout: String::from_utf8(output.stdout).unwrap(), stderr: String::new() }
}

pub fn script(calls: &[(&str, Value)]) -> String {
    let line = |((method, params), id): (&(&str, Value), u32)| {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    calls.iter().zip(0..).map(line).collect()
}

#[test]
fn a_script_piped_in_at_once_runs_a_plan_and_hears_every_event() {
    let project = Project::new();
    project.check("echo noise; echo more >&2").agent(r"printf 'banner\n42\n\377\376\n'; echo x > $T.txt");
    let tasks = json!([{"id": "a", "prompt": "A"}, {"id": "b", "run": "cp a.txt b.txt", "needs": ["a"]}]);
    let calls = [
        ("initialize", json!({})),
        ("run/start", json!({"tasks": tasks, "integrate": true})),
        ("run/subscribe", json!({})),
        ("run/wait", json!({})),
    ];
    let messages = pipe(&project, &["serve", "--ndjson"], script(&calls)).exits(0).lines();

    let status = &messages.iter().find(|message| message["id"] == 3).unwrap()["result"];
    assert_eq!((&status["state"], &status["integrated"]), (&json!("completed"), &json!(true)));
    let events: Vec<Value> = messages
        .iter()
        .filter(|message| message["method"] == "run/event")
        .map(|message| message["params"].clone())
        .collect();
    assert_eq!(events, project.events(""));
    assert_eq!(project.read("b.txt"), "x\n");
}

#[test]
fn the_life_cycle_is_that_of_a_language_server() {
    let project = Project::new();
    project.tasks(&["é"]);
    let elsewhere = Project::new();
    let frame = |message: Value| format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len());
    let request = |id: u32, method: &str, params: Value| {
        frame(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    let exit = frame(json!({"jsonrpc": "2.0", "method": "exit"}));
    let input = [
        request(0, "task/list", json!({})),
        request(
            1,
            "initialize",
            json!({"rootUri": url::Url::from_directory_path(&project.root).unwrap().as_str(), "processId": null, "other": []}),
        ),
        frame(json!({"jsonrpc": "2.0", "method": "initialized", "params": {}})),
        "Content-Length: what\r\n\r\n".into(),
        request(2, "task/list", json!([])),
        request(3, "shutdown", Value::Null),
        request(4, "task/list", json!({})),
        exit.clone(),
    ];
    let mut output = &*pipe(&elsewhere, &["serve", "--stdio"], input.concat()).exits(0).stdout;
    let mut replies = Vec::new();
    while let Some((header, rest)) = output.split_once("\r\n\r\n") {
        let (body, rest) = rest.split_at(header.strip_prefix("Content-Length: ").unwrap().parse().unwrap());
        replies.push(serde_json::from_str::<Value>(body).unwrap());
        output = rest;
    }
    let reply = |id: Value| replies.iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!(replies.len(), 6);
    assert_eq!(reply(json!(0))["error"]["code"], -32002);
    assert!(reply(json!(1))["result"]["capabilities"].is_object());
    assert_eq!(reply(Value::Null)["error"]["code"], -32700);
    assert_eq!(reply(json!(2))["result"]["tasks"][0]["id"], "é");
    assert_eq!(*reply(json!(3)), json!({"jsonrpc": "2.0", "id": 3, "result": null}));
    assert_eq!(reply(json!(4))["error"]["code"], -32600);
    pipe(&elsewhere, &["serve"], exit).exits(1);
}

#[test]
fn every_odd_message_gets_the_answer_that_json_rpc_asks_for() {
    let project = Project::new();
    let mut server = Server::start(&project);
    let runs = |id: Value| json!({"jsonrpc": "2.0", "id": id, "result": {"runs": []}});
    let list = |rest: &str| format!(r#"{{"jsonrpc":"2.0","method":"run/list"{rest}}}"#);
    let mut answer = |message: String| {
        server.live.seen.clear();
        server.write(message);
        server.live.find(|_| true)
    };
    for params in
        ["", r#","params":null"#, r#","params":[]"#, r#","params":[null]"#, r#","params":[{}]"#, r#","trace":"on""#]
    {
        assert_eq!(answer(list(&format!(r#","id":0{params}"#))), runs(json!(0)), "{params}");
    }
    for id in [json!(-1), json!(1.5), json!("7"), Value::Null] {
        assert_eq!(answer(list(&format!(r#","id":{id}"#))), runs(id));
    }
    for (message, code) in [
        ("{".into(), -32700),
        ("[".repeat(100_000), -32700),
        ("7".into(), -32600),
        ("[]".into(), -32600),
        (json!(vec![1; 100_000]).to_string(), -32600),
        (r#"{"jsonrpc":"1.0","id":1,"method":"run/list"}"#.into(), -32600),
        (list(r#","id":{}"#), -32600),
        (format!("\"{}\"", "x".repeat(17 << 20)), -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"nope"}"#.into(), -32601),
        (list(r#","id":1,"params":[1,2]"#), -32602),
        (r#"{"jsonrpc":"2.0","id":1,"method":"run/start","params":{"dry_run":true}}"#.into(), -32602),
        (r#"{"jsonrpc":"2.0","id":1,"method":"run/status"}"#.into(), 1004),
    ] {
        let reply = answer(message);
        assert_eq!((&reply["error"]["code"], reply.get("result")), (&json!(code), None), "{reply}");
    }
    let silent = [
        r#"{"jsonrpc":"2.0","id":9,"result":1}"#,
        r#"{"jsonrpc":"2.0","id":9,"error":{},"x":1}"#,
        r#"{"jsonrpc":"2.0","method":"nope","x":1}"#,
    ];
    let batch = answer(format!("{}\n[{},1,{}]", silent.join("\n"), list(r#","id":5"#), list("")));
    assert_eq!((&batch[0], &batch[1]["error"]["code"], batch.get(2)), (&runs(json!(5)), &json!(-32600), None));
    assert_eq!(server.live.exits(0).len(), 1);
}

#[test]
fn a_method_sent_as_a_notification_still_takes_effect() {
    let project = Project::new();
    let mut server = Server::start(project.tasks(&["a"]));
    server.write(json!({"jsonrpc": "2.0", "method": "run/start"}));
    assert_eq!(server.call("run/wait", json!({}))["state"], "completed");
}

#[test]
fn a_bad_plan_is_an_error_that_names_its_place() {
    let project = Project::new();
    let error = Server::start(project.tasks(&["a needs = ['a']"])).error("run/start", json!({}));
    has(&error["message"], "tasks.toml:2: the tasks need each other in a cycle: a -> a");
    assert_eq!((&error["code"], &error["data"]["diagnostics"][0]["line"]), (&json!(1003), &json!(2)));
}

#[test]
fn a_wait_that_expires_is_cancelled_or_dies_never_ends_the_run() {
    let project = Project::new();
    let mut server = Server::start(project.agent("hold a; echo x > x").check("true").tasks(&["a"]));
    server.call("run/start", json!({}));
    project.stage.hear("a");

    let (cancelled, outstanding) = (server.send("run/wait", json!({})), server.send("run/wait", json!({})));
    assert_eq!(server.call("run/wait", json!({"timeoutMs": 1}))["state"], "running");
    server.write(json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": cancelled}}));
    assert_eq!(server.reply(cancelled)["error"]["code"], -32800);
    has(server.error("run/integrate", json!({})), "still running");
    server.call("shutdown", Value::Null);
    assert_eq!(server.reply(outstanding)["result"]["state"], "running");

    let parent = project.sh(&format!("ps -o ppid= -p {}", project.status()["pid"]));
    assert_ne!(parent.trim(), server.live.child.id().to_string());
    server.live.kill();
    project.laneway("wait --timeout 10ms").exits(3);
    project.stage.release("a");
    let mut server = Server::start(&project);
    assert_eq!(server.call("run/wait", json!({}))["state"], "completed");
    assert_eq!(server.call("run/integrate", json!({}))["tasks"], json!(["a"]));
}

#[test]
fn a_subscriber_misses_nothing_across_a_stop_and_another_clients_resume() {
    let project = Project::new();
    let mut watcher = Server::start(project.agent("hold a; echo working; echo x > x; hold b").tasks(&["a"]));
    let mut steerer = Server::start(&project);
    steerer.call("run/start", json!({}));
    watcher.call("run/subscribe", json!({"after": 1, "output": true}));
    project.stage.hear("a");
    assert_eq!(steerer.call("run/stop", json!({}))["state"], "stopped");
    watcher.live.find(|message| message["params"]["type"] == "run.finished");
    assert_eq!(steerer.call("run/resume", json!({}))["tasks"], 1);
    watcher.live.find(|message| message["params"]["data"]["number"] == 2);
    project.stage.release("a");
    watcher.live.find(|message| message["method"] == "run/output" && message["params"]["text"] == "working\n");
    project.stage.release("b");
    watcher.live.find(|message| message["params"]["data"]["state"] == "completed");

    let heard = watcher
        .live
        .exits(0)
        .into_iter()
        .filter(|message| message["method"] == "run/event")
        .map(|message| message["params"].clone());
    assert_eq!(heard.collect::<Vec<_>>(), project.events("")[1..]);
}

#[test]
fn a_client_that_has_stopped_reading_does_not_slow_the_run() {
    let project = Project::new();
    let ids: Vec<String> = (0..12).map(|number| format!("t{number}")).collect();
    project.agent("hold go; seq 4000; echo x > $T").tasks(&ids.iter().map(String::as_str).collect::<Vec<_>>());
    project.laneway("run --detach").exits(0);
    let mut stalled = project
        .command(LANEWAY)
        .args(["serve", "--ndjson"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let subscriptions = vec![("run/subscribe", json!({"output": true})); 8];
    stalled
        .stdin
        .as_mut()
        .unwrap()
        .write_all(script(&[&[("initialize", json!({}))], &subscriptions[..]].concat()).as_bytes())
        .unwrap();
    project.stage.release("go");
    project.laneway("wait").exits(0);
    stalled.kill().unwrap();
    stalled.wait().unwrap();
}

#[test]
fn the_committed_openrpc_document_is_the_one_that_is_served() {
    let served = Server::start(&Project::new()).call("rpc.discover", json!({}));
    assert_committed("openrpc.json", &served);
}

#[test]
fn the_committed_schemas_beside_the_openrpc_document_are_the_ones_that_are_printed() {
    for name in ["event", "laneway", "tasks"] {
        assert_committed(&format!("schemas/{name}.schema.json"), &Project::new().json(&format!("schema {name}")));
    }
}

fn assert_committed(name: &str, generated: &Value) {
    let path = in_source_tree("protocol").join(name);
    if std::env::var_os("UPDATE_OPENRPC").is_some() {
        std::fs::write(&path, format!("{generated:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(*generated == committed, "{name} has drifted: run `UPDATE_OPENRPC=1 cargo test openrpc`");
}

#[test]
fn a_script_whose_start_is_refused_does_not_act_on_an_older_run() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    let tasks = json!([{"id": "x", "prompt": "X", "needs": ["nobody"], "scope": null}]);
    let calls = [("run/start", json!({"tasks": tasks})), ("run/wait", json!({})), ("run/integrate", json!({}))];
    let mut server = Server::start(&project);
    let batch: Vec<Value> = script(&calls).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    server.write(json!(batch));
    let replies = server.live.find(Value::is_array);
    assert_eq!([0, 1, 2].map(|at| replies[at]["error"]["code"].clone()), [1003, 1004, 1004]);
    server.live.seen.clear();
    assert_eq!(server.call("run/status", json!({}))["integrated"], false);
    assert_eq!(server.call("run/start", json!({"tasks": [], "again": true}))["order"], json!([]));
}

#[test]
fn unsaved_text_is_read_in_place_of_its_file_even_if_there_is_none() {
    let project = Project::new();
    let buffers = json!([{"path": "tasks.toml", "text": "[[task]]\nid = 'a'\ntitle = 'A'\nneeds = ['b']"}]);
    let listed = Server::start(&project).call("task/list", json!({"buffers": buffers}));
    assert_eq!(
        [&listed["diagnostics"][0]["code"], &listed["diagnostics"][0]["line"]],
        [&json!("unknown-id"), &json!(2)]
    );
}

#[test]
fn a_checks_output_is_live_and_a_wait_for_a_decision_returns_while_the_run_goes_on() {
    let project = Project::new();
    project.check(r#"test -e a.txt || exit 0; hold begin; printf '\033[1mtesting\n'; hold end"#);
    project.agent(r#"test $T = a && touch a.txt || echo 'LANEWAY_QUESTION: Which?'"#).tasks(&["a", "b"]);
    let mut server = Server::start(&project);
    server.call("run/start", json!({}));
    server.call("run/subscribe", json!({"output": true}));
    let status = server.call("run/wait", json!({"until": "decision"}));
    assert_eq!([&status["state"], &status["tasks"][1]["question"]], ["running", "Which?"]);

    server.live.find(|message| message["params"]["type"] == "task.asked");
    project.stage.release("begin");
    let output = server.live.find(|message| message["params"]["check"] == "test");
    assert_eq!([&output["params"]["text"], &output["params"]["tasks"]], [&json!("testing\n"), &json!(["a"])]);
    server.call("run/stop", json!({}));
}

#[test]
fn completions_are_printed_for_a_shell() {
    let project = Project::new();
    project.write("../out/script", project.laneway("completions bash").exits(0).stdout);
    let ask = r#". "$OUT/script"; COMP_WORDS=(laneway integ); COMP_CWORD=1; _laneway laneway integ laneway; echo "${COMPREPLY[@]}""#;
    assert_eq!(Ran::of(project.command("bash").args(["-c", ask])).stdout, "integrate\n");
}
