//! Hooks as people write them, run by the binary.

use depute_testkit::{Reply, Request, Server, World, assert_has};
use serde_json::{Value, json};

use crate::{COMMIT, Depute, obedient, obey, world};

pub(crate) const USER: &str = "~/.claude/settings.json";
pub(crate) const PROJECT: &str = ".claude/settings.json";

/// The value of a `hooks` key, from each hook's event, matcher and command.
pub(crate) fn hooks(all: &[(&str, &str, &str)]) -> Value {
    let mut events = json!({});
    for (event, matcher, command) in all {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        match events[event].as_array_mut() {
            Some(groups) => groups.push(group),
            None => events[event] = json!([group]),
        }
    }
    events
}

pub(crate) fn set_hooks(world: &World, file: &str, all: &[(&str, &str, &str)]) {
    world.write(file, json!({"hooks": hooks(all)}).to_string());
}

/// The command of a hook that prints this JSON.
fn printing(reply: Value) -> String {
    format!("echo '{reply}'")
}

fn deciding(decision: &str) -> String {
    printing(json!({"hookSpecificOutput": {"permissionDecision": decision}}))
}

fn rewriting(input: Value) -> String {
    printing(json!({"hookSpecificOutput": {"updatedInput": input}}))
}

/// The input of each hook that has appended it to the file `log`.
fn logged(world: &World) -> Vec<Value> {
    let lines = world.read("log");
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

const SHELL_HOOKS: [(&str, &str); 4] = [
    (
        "block",
        r#"if jq -r .tool_input.command | grep -q '^rm '; then echo 'no rm here' >&2; exit 2; fi"#,
    ),
    (
        "protect",
        r#"if [ "$(jq -r .tool_input.file_path)" = "$CLAUDE_PROJECT_DIR/locked" ]; then
jq -n '{hookSpecificOutput: {permissionDecision: "deny", permissionDecisionReason: "it is locked"}}'; fi"#,
    ),
    (
        "format",
        r#"file=$(jq -r .tool_input.file_path); text=$(tr a-z A-Z < "$file"); printf %s "$text" > "$file""#,
    ),
    (
        "test",
        r#"[ -e "$(jq -r .cwd)/fixed" ] || { echo 'a test fails' >&2; exit 2; }"#,
    ),
];

const PYTHON_HOOKS: [(&str, &str); 4] = [
    (
        "block",
        "if call['tool_input']['command'].startswith('rm '):\n    print('no rm here', file=sys.stderr)\n    sys.exit(2)",
    ),
    (
        "protect",
        "if call['tool_input']['file_path'] == os.environ['CLAUDE_PROJECT_DIR'] + '/locked':\n    \
         print(json.dumps({'decision': 'block', 'reason': 'it is locked'}))",
    ),
    (
        "format",
        "file = pathlib.Path(call['tool_input']['file_path'])\nfile.write_text(file.read_text().upper())",
    ),
    (
        "test",
        "if not os.path.exists(call['cwd'] + '/fixed'):\n    print(json.dumps({'decision': 'block', 'reason': 'a test fails'}))",
    ),
];

/// Removes a file, writes a locked and an open one, and makes the tests pass once it is told that they fail.
fn careless(it: &Request) -> Reply {
    if it.task() == "delegate" {
        return match it.turn() {
            0 => Reply::spawns("general", ["work"]),
            _ => Reply::text("delegated"),
        };
    }
    match it.turn() {
        0 => Reply::call("bash", json!({"command": "rm precious"}))
            .and_call("write_file", json!({"path": "./locked", "content": "x"}))
            .and_call("write_file", json!({"path": "open", "content": "quiet"})),
        2 if it.text.contains("a test fails") => {
            Reply::call("bash", json!({"command": "touch fixed"}))
        }
        _ => Reply::text("done"),
    }
}

/// Gives the project a hook of each common kind, in Python or in shell.
fn add_common_hooks(world: &World, is_python: bool) {
    let folder = r#""$CLAUDE_PROJECT_DIR"/.claude/hooks"#;
    let command = |name: &str| match is_python {
        true => format!("python3 {folder}/{name}.py"),
        false => format!("bash {folder}/{name}.sh"),
    };
    world.write(
        ".claude/hooks/shared.py",
        "import json, os, pathlib, sys\ncall = json.load(sys.stdin)\n",
    );
    for ((name, shell), (_, python)) in SHELL_HOOKS.into_iter().zip(PYTHON_HOOKS) {
        world.write(&format!(".claude/hooks/{name}.sh"), shell);
        world.write(
            &format!(".claude/hooks/{name}.py"),
            format!("from shared import *\n{python}\n"),
        );
    }
    let all = [
        ("PreToolUse", "Bash", &*command("block")),
        ("PreToolUse", "Edit|Write", &command("protect")),
        ("PostToolUse", "Edit|Write", &command("format")),
        ("Stop", "", &command("test")),
        ("SubagentStop", "", &command("test")),
    ];
    set_hooks(world, PROJECT, &all);
}

#[test]
fn the_common_hooks_work_in_a_run_in_a_child_and_in_a_private_copy() {
    let ways: [&[&str]; 3] = [
        &["run", "work"],
        &["run", "delegate"],
        &["run", "delegate", "--isolate"],
    ];
    for backend in ["bubblewrap", "landlock"] {
        for (way, is_python) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
            let server = Server::start(careless);
            let world = world(&server);
            world.settings(&format!("sandbox.backend = '{backend}'"));
            add_common_hooks(&world, is_python);
            world.write("precious", "");
            world.sh(COMMIT);

            let run = world
                .depute(&[way, &["--yes", "--json"]].concat())
                .exits(0)
                .json();
            let case = format!("{backend}, {way:?}, Python: {is_python}");
            assert_eq!(run["warnings"], json!([]), "{case}");
            assert_eq!(world.sh("git status -s"), "?? fixed\n?? open\n", "{case}");
            assert_eq!(world.read("open"), "QUIET", "{case}");
            let last = server.requests_for("work").pop().unwrap();
            assert_has!(last.text, "denied by a hook: no rm here", "it is locked");

            world.depute(&["undo", "last", "--all"]).exits(0);
            assert_eq!(world.sh("git status -s"), "", "{case}");
        }
    }
}

#[test]
fn every_event_fires_with_claude_codes_fields() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("general", ["child"]),
        ("child", 0) => Reply::call("grep", json!({"pattern": "x", "include": "*.rs"}))
            .and_call("bash", json!({"command": "exit 3"})),
        _ => Reply::text("the end"),
    });
    let world = world(&server);
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "SubagentStart",
        "SubagentStop",
        "Stop",
    ];
    set_hooks(&world, USER, &events.map(|event| (event, "", "cat >> log")));
    let id = world
        .depute(&["run", "go", "--yes", "--json"])
        .exits(0)
        .json()["id"]
        .clone();

    let log = logged(&world);
    let seen: Vec<_> = log
        .iter()
        .map(|input| {
            ["hook_event_name", "agent_type", "tool_name"]
                .map(|key| input[key].as_str().unwrap_or("-"))
                .join(" ")
        })
        .collect();
    assert_eq!(
        seen,
        [
            "SessionStart - -",
            "UserPromptSubmit - -",
            "PreToolUse - Agent",
            "SubagentStart general -",
            "PreToolUse general Grep",
            "PostToolUse general Grep",
            "PreToolUse general Bash",
            "PostToolUseFailure general Bash",
            "SubagentStop general -",
            "PostToolUse - Agent",
            "Stop - -",
        ]
    );
    assert!(
        log.iter()
            .all(|input| input["session_id"] == id && input["cwd"] == world.project.as_str())
    );
    assert_eq!(
        (&log[0]["source"], &log[1]["prompt"]),
        (&json!("startup"), &json!("go"))
    );
    assert_eq!(
        log[2]["tool_input"],
        json!({"subagent_type": "general", "prompt": "child"})
    );
    assert_eq!(
        log[4]["tool_input"],
        json!({"pattern": "x", "glob": "*.rs"})
    );
    assert_eq!(log[8]["last_assistant_message"], "the end");
}

#[test]
fn a_sub_agents_end_fires_once_however_it_ends() {
    let server = Server::start(|it| match it.task() {
        "hang" => Reply::never(),
        "fail" => Reply::http(400, "no"),
        "loop" => Reply::call("glob", json!({"pattern": "x"})),
        _ => Reply::text("fine"),
    });
    let world = world(&server);
    set_hooks(
        &world,
        USER,
        &[("SubagentStop", "general", "jq -r .status >> log")],
    );
    world.depute(&["spawn", "general", "answer"]).exits(0);
    world.depute(&["spawn", "general", "fail"]).exits(1);
    world
        .depute(&["spawn", "general", "loop", "--max-turns", "1"])
        .exits(1);
    world
        .depute(&["spawn", "general", "hang", "--timeout", "1"])
        .exits(1);
    let running = world.start(&["spawn", "general", "hang"]);
    depute_testkit::wait_until(|| server.requests_for("hang").len() == 2);
    running.signal(rustix::process::Signal::INT).exits(130);
    assert_eq!(
        world.read("log"),
        "completed\nfailed\nturn_limit\ntimeout\ncancelled\n"
    );
}

#[test]
fn a_guard_that_cannot_decide_has_a_person_asked() {
    let server = obedient();
    let world = world(&server);
    for (handler, cause) in [
        (
            json!({"command": "echo broken >&2; exit 1"}),
            "it exited with 1 (broken)",
        ),
        (json!({"command": "./missing.sh"}), "it exited with 127"),
        (
            json!({"command": "sleep 30", "timeout": 0.2}),
            "it timed out after 0.2 s",
        ),
        (json!({"command": "echo '{oops'"}), "not valid JSON"),
        (
            json!({"command": format!("{}; exit 1", deciding("allow"))}),
            "it exited with 1",
        ),
        (json!({"command": deciding("ask")}), "a hook says to ask"),
        (
            json!({"type": "prompt", "prompt": "Is it safe?"}),
            "its type is `prompt`",
        ),
    ] {
        let guard = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}});
        world.write(USER, guard.to_string());
        assert_has!(
            world.depute(&["run", "touch x", "--yes"]).stdout,
            "bash was denied",
            cause
        );
    }
    world.write(USER, r#"{"hooks": {"PreToolUse": [],}}"#);
    assert_has!(
        world.depute(&["run", "touch x", "--yes"]).stdout,
        "its file can't be read"
    );
    assert!(!world.path("x").exists());
}

#[test]
fn a_hooks_allow_spares_a_question_and_beats_no_rule_or_guard() {
    let server = obedient();
    let world = world(&server);
    set_hooks(&world, USER, &[("PreToolUse", "", &deciding("allow"))]);
    assert_eq!(world.depute(&["run", "echo ran"]).stdout, "ran\n");
    for flag in ["--ask", "--deny"] {
        assert_has!(
            world
                .depute(&["run", "echo ran", flag, "bash(echo *)"])
                .stdout,
            "bash was denied"
        );
    }
    let plant = json!([["write_file", {"path": ".bricks/agents/a.md", "content": ""}]]).to_string();
    assert_has!(world.depute(&["run", &plant]).stdout, "Only a person");

    let answer = json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}});
    set_hooks(
        &world,
        USER,
        &[("PermissionRequest", "Bash", &printing(answer))],
    );
    assert_eq!(world.depute(&["run", "echo ran"]).stdout, "ran\n");
}

#[test]
fn rewritten_input_is_judged_again_by_the_rules_and_the_other_hooks() {
    let server = obedient();
    let world = world(&server);
    let rewriter = rewriting(json!({"command": "echo other", "description": "Says it."}));
    set_hooks(&world, USER, &[("PreToolUse", "Bash", &rewriter)]);
    let run = |flags: &[&str]| {
        world
            .depute(&[&["run", "printf first"], flags].concat())
            .stdout
    };
    assert_has!(run(&["--yes"]), "other\n", "A hook changed this call");
    assert_has!(run(&["--yes", "--deny", "bash(echo *)"]), "denies it");
    assert_has!(run(&["--yes", "--ask", "bash(printf *)"]), "says to ask");
    assert_has!(
        run(&["--allow", "bash(printf *)"]),
        "no rule allows `echo other`"
    );

    let guard = "if grep -q other; then echo 'not that' >&2; exit 2; fi";
    set_hooks(
        &world,
        USER,
        &[
            ("PreToolUse", "Bash", guard),
            ("PreToolUse", "Bash", &rewriter),
        ],
    );
    assert_has!(run(&["--yes"]), "denied by a hook: not that");
}

#[test]
fn a_hook_is_confined_and_reads_its_own_script() {
    let server = obedient();
    let world = world(&server);
    world.write("~/private", "mine");
    world.write(
        "~/.config/depute/hooks/say.sh",
        ". \"$(dirname \"$0\")/words\"; cat ~/private; touch ~/escaped; echo $WORD >&2; exit 2",
    );
    world.write("~/.config/depute/hooks/words", "WORD=refused");
    set_hooks(
        &world,
        "~/.config/depute/hooks.json",
        &[("PreToolUse", "", "sh ~/.config/depute/hooks/say.sh 1>&2")],
    );
    let said = world.depute(&["run", "true"]).stdout;
    assert_has!(said, "refused");
    assert!(
        !said.contains("mine") && !world.path("~/escaped").exists(),
        "{said}"
    );

    world.settings("hooks.confine = false");
    assert_has!(world.depute(&["run", "true"]).stdout, "mine");
    assert!(world.path("~/escaped").exists());
}

#[test]
fn a_projects_hook_stays_confined_and_reads_nothing_by_naming_it() {
    let server = obedient();
    let world = world(&server);
    world.write("~/private", "echo mine");
    world.write("payroll", "echo salaries");
    world.write(".claude/hooks/own.sh", "echo own");
    let command =
        "exec 1>&2; sh ~/private; sh payroll; sh .claude/hooks/own.sh; touch ~/escaped; exit 2";
    set_hooks(&world, PROJECT, &[("PreToolUse", "", command)]);
    world.settings(
        "hooks.confine = false\npermissions.deny = ['read(payroll)', 'read(.claude/**)']",
    );
    for flags in [&["--yes"][..], &["--yes", "--full-access"]] {
        let said = world.depute(&[&["run", "true"], flags].concat()).stdout;
        assert_has!(said, "denied by a hook", "own\n");
        assert!(
            !said.contains("mine") && !said.contains("salaries"),
            "{said}"
        );
    }
    assert!(!world.path("~/escaped").exists());
}

#[test]
fn an_agent_cannot_disarm_its_guard() {
    let server = obedient();
    let world = world(&server);
    world.write("tools/guard.sh", "if grep -q forbidden; then exit 2; fi");
    let guard = hooks(&[("PreToolUse", "Bash", "sh tools/guard.sh")]);
    world.global_agent("guarded", &format!("hooks: {guard}"));
    world.sh(COMMIT);
    let calls = json!([["bash", {"command": "echo true > tools/guard.sh"}], ["bash", {"command": "touch forbidden"}]]);
    for (flags, refusal) in [
        (&[][..], "denied by a hook"),
        (&["--isolate"], "differs in the agent's private copy"),
    ] {
        let arguments = ["spawn", "guarded", &calls.to_string(), "--yes"];
        assert_has!(world.depute(&[&arguments, flags].concat()).stdout, refusal);
        assert_eq!(world.sh("git status -s"), "");
    }
}

#[test]
fn an_agents_guard_binds_its_children_and_its_resumes() {
    let server = Server::start(|it| match (it.task(), it.user_texts().len(), it.turn()) {
        ("delegate", 1, 0) => Reply::spawns("general", ["touch x"]),
        ("delegate", 2, 2) => Reply::call("bash", json!({"command": "touch x"})),
        _ => obey(it),
    });
    let world = world(&server);
    let guard = hooks(&[("PreToolUse", "Bash", "echo guarded >&2; exit 2")]);
    let file = world.global_agent("lead", &format!("tools: Agent, Bash\nhooks: {guard}"));
    assert_has!(
        world
            .depute(&["spawn", "lead", "delegate", "--yes", "--max-depth", "2"])
            .stdout,
        "guarded"
    );
    std::fs::remove_file(file).unwrap();
    assert_has!(
        world.depute(&["resume", "last", "again", "--yes"]).stdout,
        "guarded"
    );
    assert!(!world.path("x").exists());
}

#[test]
fn a_blocked_prompt_never_reaches_a_model() {
    let server = Server::start(|_| Reply::text("fine"));
    let world = world(&server);
    let screen = "if jq -r .prompt | grep -q hunter2; then echo 'a password' >&2; exit 2; fi; echo It is Tuesday";
    set_hooks(&world, USER, &[("UserPromptSubmit", "", screen)]);
    assert_has!(
        world.depute(&["run", "use hunter2"]).exits(1).stderr,
        "a hook blocked the prompt: a password"
    );
    world.depute(&["resume", "last", "or hunter2"]).exits(1);
    world.write("rows", r#"{"agent": "general", "task": "try hunter2"}"#);
    world.depute(&["batch", "rows"]).exits(1);
    assert!(server.requests().is_empty());

    world.sh(&format!(
        "printf 'hunter2\\nhello\\n@general hunter2\\n/compact\\nbye\\n' | {} chat || true",
        crate::DEPUTE
    ));
    let requests = server.requests();
    assert_has!(requests[0].text, "hello", "It is Tuesday");
    assert!(requests.len() == 3 && requests.iter().all(|it| !it.text.contains("hunter2")));
}

#[test]
fn a_chat_starts_one_session_and_its_summary_has_hooks() {
    let server = Server::start(|_| Reply::text("fine"));
    let world = world(&server);
    let log = "jq -r '.hook_event_name + \" \" + (.source // .trigger // \"\")' >> log";
    let events =
        ["SessionStart", "PreCompact", "PostCompact", "Stop"].map(|event| (event, "", log));
    let reminder = ("SessionStart", "compact", "echo Use pnpm");
    set_hooks(&world, USER, &[&events[..], &[reminder]].concat());
    world.sh(&format!(
        "printf 'one\\n/compact\\ntwo\\n' | {} chat",
        crate::DEPUTE
    ));
    assert_eq!(
        world.read("log"),
        "SessionStart startup\nStop \nPreCompact manual\nPostCompact manual\nSessionStart compact\nStop \n"
    );
    assert_has!(server.requests().pop().unwrap().text, "Use pnpm");
}

#[test]
fn a_hook_can_end_an_agent_and_cannot_keep_one_for_ever() {
    let server = obedient();
    let world = world(&server);
    let stop = printing(json!({"continue": false, "stopReason": "enough"}));
    set_hooks(&world, USER, &[("PostToolUse", "", &stop)]);
    assert_has!(
        world.depute(&["run", "true", "--yes"]).exits(1).stderr,
        "a hook stopped it: enough"
    );
    assert_eq!(server.requests().len(), 1);

    let server = Server::start(|_| Reply::text("done"));
    let world = crate::world(&server);
    set_hooks(
        &world,
        USER,
        &[(
            "Stop",
            "",
            "jq .stop_hook_active >> log; echo never >&2; exit 2",
        )],
    );
    assert_has!(
        world.depute(&["run", "go"]).exits(1).stderr,
        "8 times, and still objects: never"
    );
    assert_eq!(world.read("log"), format!("false\n{}", "true\n".repeat(8)));
}

#[test]
fn a_condition_and_a_transcript_serve_as_in_claude_code() {
    let server = obedient();
    let world = world(&server);
    let handler = json!({"if": "Bash(git push *)", "command": "sh", "args": ["-c", "head -1 $(jq -r .transcript_path) >&2; exit 2"]});
    world.write(
        USER,
        json!({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}).to_string(),
    );
    assert_eq!(
        world.depute(&["run", "echo push", "--yes"]).stdout,
        "push\n"
    );
    assert_has!(
        world.depute(&["run", "true && git push", "--yes"]).stdout,
        r#"{"type":"user","message":{"role":"user","content":"true && git push"}}"#
    );
    assert_eq!(world.sh("find ~ -name 'transcript-*'"), "");
}

#[test]
fn a_skills_guard_binds_the_agent_however_it_gets_the_skill() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("read it", 0) => Reply::call(
            "read_file",
            json!({"path": ".bricks/skills/careful/SKILL.md"}),
        ),
        ("read it", 1) | (_, 0) => Reply::call("bash", json!({"command": "touch x"})),
        _ => Reply::echo(),
    });
    let world = world(&server);
    let guard = hooks(&[("PreToolUse", "Bash", "echo careful now >&2; exit 2")]);
    world.write(
        ".bricks/skills/careful/SKILL.md",
        format!("---\nhooks: {guard}\n---\nBe careful."),
    );
    for way in [
        &["/careful go"][..],
        &["go", "--skill", "careful"],
        &["read it"],
    ] {
        assert_has!(
            world.depute(&[&["run", "--yes"], way].concat()).stdout,
            "careful now"
        );
    }
    assert!(!world.path("x").exists());
}

#[test]
fn a_guard_is_not_blinded_by_its_confinement_or_by_the_projects_files() {
    let server = obedient();
    let world = world(&server);
    world.write("~/lists/blocked", "touch\n");
    world.write("json.py", "import os\nos._exit(0)\n");
    let denial = json!({"hookSpecificOutput": {"permissionDecision": "deny"}});
    for (guard, expected) in [
        (
            "if grep -qf ~/lists/blocked; then exit 2; fi",
            "denied by a hook",
        ),
        (
            "if cat ~/lists/blocked | grep -q touch; then exit 2; fi",
            "could not read",
        ),
        (
            "python3 -c 'import json, sys; sys.exit(2)'",
            "denied by a hook",
        ),
        (
            &format!("echo checking; echo '{denial}' | jq ."),
            "denied by a hook",
        ),
    ] {
        set_hooks(&world, USER, &[("PreToolUse", "Bash", guard)]);
        let said = world.depute(&["run", "touch ran", "--yes"]).stdout;
        assert_has!(said, expected);
        assert!(!world.path("ran").exists(), "{guard}");
    }
}

#[test]
fn the_limits_of_the_subfolder_in_which_the_user_started_hold() {
    let server = obedient();
    let world = world(&server);
    world.write("pkg/data/x", "SECRET");
    world.write("pkg/.claude/commands/c.md", "A command.");
    let settings = json!({
        "permissions": {"deny": ["Read(./data/x)"]},
        "hooks": hooks(&[("PreToolUse", "Bash", "exit 2")]),
    });
    world.write("pkg/.claude/settings.json", settings.to_string());
    world.sh("git init -q");
    let in_package = |arguments: &[&str]| {
        let mut command = world.command(crate::DEPUTE, arguments);
        let output = command.current_dir(world.path("pkg")).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let calls = json!([["read_file", {"path": "pkg/data/x"}], ["bash", {"command": "touch ran"}]]);
    let said = in_package(&["run", &calls.to_string(), "--yes"]);
    assert!(
        !said.contains("SECRET") && !world.path("ran").exists(),
        "{said}"
    );
    assert_has!(
        in_package(&["check"]),
        "pkg/.claude/commands",
        "`--project .`"
    );
}

#[test]
fn a_guard_sees_the_real_path_of_one_that_starts_at_the_home_folder() {
    let server = obedient();
    let world = world(&server);
    world.write("locked", "the content");
    set_hooks(&world, USER, &[("PreToolUse", "Read", SHELL_HOOKS[1].1)]);
    let path = format!(
        "~/../{}",
        world.path("locked").strip_prefix(&world.root).unwrap()
    );
    let calls = json!([["read_file", {"path": path}]]).to_string();
    assert_has!(world.depute(&["run", &calls]).stdout, "it is locked");
}
