//! A script's globals and its limits.

use std::collections::VecDeque;

use depute_testkit::assert_has;
use depute_types::{
    ScriptEngine, ScriptError, ScriptInput, ScriptReply, ScriptRequest, ScriptTokens,
};
use depute_workflow::QuickJs;
use serde_json::{Value, json};

use crate::script;

#[derive(Default)]
struct Trace {
    requests: Vec<ScriptRequest>,
    swallowed: Vec<ScriptError>,
}

/// Runs a script. An agent answers with its prompt in capitals, and the prompt `bad` throws. Replies come in order.
async fn trace(body: &str, args: Option<&str>) -> (Result<Value, ScriptError>, Trace) {
    let mut run = QuickJs.start(&script(body), args).unwrap();
    let mut trace = Trace::default();
    let mut replies = VecDeque::new();
    let mut input = ScriptInput::default();
    loop {
        let step = run.step(input).await;
        for request in &step.requests {
            let (call, result) = match request {
                ScriptRequest::Agent { call, prompt, .. } if prompt == "bad" => {
                    (call, Err("refused".into()))
                }
                ScriptRequest::Agent { call, prompt, .. } => {
                    (call, Ok(prompt.to_uppercase().into()))
                }
                ScriptRequest::Timer { call, .. }
                | ScriptRequest::Command { call, .. }
                | ScriptRequest::Workflow { call, .. } => (call, Ok(Value::Null)),
                _ => continue,
            };
            replies.push_back(ScriptReply {
                call: *call,
                result,
            });
        }
        trace.requests.extend(step.requests);
        trace.swallowed.extend(step.swallowed);
        if let Some(ending) = step.ending {
            return (ending, trace);
        }
        input = ScriptInput {
            reply: Some(replies.pop_front().unwrap()),
            tokens: ScriptTokens {
                total: Some(100),
                spent: 7,
                remaining: Some(60),
            },
        };
    }
}

async fn value_of(body: &str) -> Value {
    trace(body, None).await.0.unwrap()
}

async fn error_of(body: &str) -> ScriptError {
    trace(body, None).await.0.unwrap_err()
}

#[tokio::test]
async fn args_are_any_json_or_undefined() {
    let body = "return [typeof args, args];";
    assert_eq!(value_of(body).await, json!(["undefined", null]));
    for (args, kind) in [
        (json!({"a": [1]}), "object"),
        (json!("{}"), "string"),
        (json!(null), "object"),
    ] {
        let (ending, _) = trace(body, Some(&args.to_string())).await;
        assert_eq!(ending.unwrap(), json!([kind, args]));
    }
    assert_eq!(value_of("const args = 1, log = 2;").await, Value::Null);
}

#[tokio::test]
async fn parallel_turns_any_throw_into_null_and_refuses_promises() {
    let body = "return parallel([
        () => agent('a').then((answer) => answer + '!'),
        () => agent('bad'),
        () => { throw new Error('at once'); },
        () => 4,
    ]);";
    let (ending, seen) = trace(body, None).await;
    assert_eq!(ending.unwrap(), json!(["A!", null, null, 4]));
    let swallowed: Vec<_> = seen.swallowed.iter().map(ToString::to_string).collect();
    assert_eq!(
        swallowed,
        ["line 5: Error: at once", "line 4: Error: refused"]
    );

    assert_eq!(value_of("return parallel([]);").await, json!([]));
    assert_has!(
        error_of("await parallel([agent('a')]);").await,
        "line 2",
        "not promises"
    );
    assert_has!(
        error_of("await parallel(null);").await,
        "takes an array, and got null"
    );
}

#[tokio::test]
async fn a_pipelines_item_ends_at_a_throw_or_a_null_and_waits_for_no_other() {
    let body = "return pipeline(['a', 'bad', 'skip', 'quick'],
        (item) => item === 'skip' ? null : item === 'quick' ? 'q' : agent(item),
        (previous, item, index) => agent(`${previous} ${item} ${index}`));";
    let (ending, seen) = trace(body, None).await;
    assert_eq!(ending.unwrap(), json!(["A A 0", null, null, "Q QUICK 3"]));
    let prompts = seen.requests.iter().map(|request| match request {
        ScriptRequest::Agent { prompt, .. } => prompt.as_str(),
        _ => "",
    });
    assert_eq!(Vec::from_iter(prompts), ["a", "bad", "q quick 3", "A a 0"]);

    assert_eq!(
        value_of("return (await pipeline(Array(4096).fill(1), (one) => one)).length;").await,
        4096
    );
    assert_has!(
        error_of("await pipeline(Array(4097).fill(1), agent);").await,
        "at most 4096"
    );
}

#[tokio::test]
async fn each_global_makes_its_request() {
    let body = "phase('One'); log('a', { b: 1 }); console.warn(2);
        clearTimeout(setTimeout(() => log('never'), 5));
        await new Promise((resolve) => setTimeout(resolve));
        await bash('ls'); await workflow('other', [1]); await workflow({ scriptPath: 'a.js' });";
    let expected = json!([
        {"type": "phase", "title": "One"},
        {"type": "log", "text": "a {\"b\":1}"},
        {"type": "log", "text": "2"},
        {"type": "timer", "call": 1, "milliseconds": 5},
        {"type": "clear_timer", "call": 1},
        {"type": "timer", "call": 2, "milliseconds": 0},
        {"type": "command", "call": 3, "command": "ls", "options": {}},
        {"type": "workflow", "call": 4, "name": "other", "is_path": false, "args": "[1]"},
        {"type": "workflow", "call": 5, "name": "a.js", "is_path": true},
    ]);
    let expected: Vec<ScriptRequest> = serde_json::from_value(expected).unwrap();
    assert_eq!(trace(body, None).await.1.requests, expected);
}

#[tokio::test]
async fn the_budget_is_endless_without_a_total() {
    let body = "const figures = () => [budget.total, budget.spent(), String(budget.remaining())];
        const before = figures(); await agent('a'); return [before, figures()];";
    assert_eq!(
        value_of(body).await,
        json!([[null, 0, "Infinity"], [100, 7, "60"]])
    );
}

#[tokio::test]
async fn a_throw_has_its_line() {
    for (body, message) in [
        ("throw new Error('no');", "Error: no"),
        ("throw 'no';", "no"),
        ("throw { code: 1 };", "{\"code\":1}"),
        ("null.field;", "TypeError"),
        ("undeclared = 1;", "ReferenceError"),
        ("await agent('bad');", "Error: refused"),
        ("await agent();", "must be a text"),
        (
            "await new Promise(() => setTimeout(() => { throw new Error('late'); }));",
            "late",
        ),
        ("(function deeper() { deeper(); })();", "stack"),
    ] {
        let error = error_of(&format!("await agent('a');\n{body}\nreturn 1;")).await;
        assert_has!(error.message, message);
        assert_eq!(error.line, Some(3), "{body}");
    }
}

#[tokio::test]
async fn a_script_has_no_clock_randomness_or_way_out() {
    let body = "const attempts = [
            () => Date['now'](), () => new (Date)(), () => Date(), () => new (new Date(0).constructor)(),
            () => Math['random'](), () => globalThis['eval']('1'), () => Function('return 1')(),
            () => (async () => {}).constructor('return 1'), () => globalThis['imp' + 'ort']('fs'),
        ];
        const absent = ['URL', 'structuredClone', 'TextEncoder', 'crypto', 'fetch', 'process', 'require', 'setInterval',
            'performance', 'WeakRef', 'std', 'os'];
        return [(await parallel(attempts)).filter((result) => result !== null), absent.filter((name) => name in globalThis),
            new Date(0).toISOString(), new Date(0) instanceof Date, (() => {}) instanceof Function];";
    assert_eq!(
        value_of(body).await,
        json!([[], [], "1970-01-01T00:00:00.000Z", true, true])
    );
}

#[tokio::test]
async fn half_of_an_emoji_is_passed_on_as_a_replacement() {
    assert_eq!(
        value_of("return [await agent('a😀'.slice(0, 2)), '😀'[0]];").await,
        json!(["A\u{fffd}", "\u{fffd}"])
    );
    assert_has!(
        error_of("const loop = {}; loop.loop = loop; return loop;").await,
        "circular"
    );
}

#[tokio::test]
async fn running_out_of_memory_ends_the_script_even_inside_parallel() {
    for hog in [
        "const all = []; while (true) all.push('x'.repeat(1 << 20) + all.length, new ArrayBuffer(1 << 20));",
        "let text = 'x'; while (true) text += text;",
    ] {
        assert_has!(error_of(hog).await, "128 MiB");
        assert_has!(
            error_of(&format!("await parallel([() => {{ {hog} }}]); return 1;")).await,
            "128 MiB"
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_a_run_ends_an_endless_loop() {
    let script_threads = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let names =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|name| name.trim() == "script").count()
    };
    for body in [
        "while (true) { try { while (true) {} } catch {} }",
        "while (true) await null;",
        "/(a+)+$/.test('a'.repeat(99) + 'b');",
    ] {
        let mut run = QuickJs.start(&script(body), None).unwrap();
        let step = tokio::time::timeout(
            std::time::Duration::from_millis(50),
            run.step(ScriptInput::default()),
        );
        step.await.unwrap_err();
    }
    depute_testkit::wait_until(|| script_threads() == 0);
}
