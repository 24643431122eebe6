//! What a script's calls give, and what binds them.

use std::{num::NonZeroU64, time::Duration};

use depute_runtime::{ScriptSource, WorkflowRequest};
use depute_testkit::assert_has;
use depute_types::{EventKind, Status};
use serde_json::json;

use super::{lab, script};

/// Defines `attempt`, which gives a call's result, or the message that it throws.
const ATTEMPT: &str = "const attempt = (call) => call.catch((error) => error.message);";

#[tokio::test]
async fn a_workflow_is_one_run_whose_output_is_the_returned_value() {
    let lab = lab();
    let report = lab
        .workflow(
            "phase('Find');
            const found = await agent('say {\"items\": [\"a\", \"b\"]}', { schema: { type: 'object' }, label: 'find' });
            log(`found ${found.items.length}`);
            return pipeline(found.items, (item) => agent(item, { label: item, phase: 'Fix', unknown: 1, iteration: 1, solution: 1, stallMs: 5 }));",
        )
        .await;
    assert_eq!(
        (report.status, &report.output),
        (Status::Completed, &Some(json!(["A", "B"])))
    );
    let labels: Vec<_> = report
        .children
        .iter()
        .map(|child| child.label.as_deref().unwrap())
        .collect();
    assert_eq!(labels, ["find", "a", "b"]);
    assert_eq!(
        (report.usage.output_tokens, &*report.children[0].agent),
        (30, "general")
    );
    assert_eq!(lab.recorded(), report);

    let shown = lab
        .take_events()
        .into_iter()
        .filter_map(|event| match event.kind {
            EventKind::Phase { title: text } | EventKind::Log { text } => Some(text),
            _ => None,
        });
    assert_eq!(Vec::from_iter(shown), ["Find", "found 2", "Fix"]);
}

#[tokio::test]
async fn a_throw_fails_the_run_with_its_line_and_stops_its_agents() {
    let lab = lab();
    let report = lab
        .workflow("agent('hang');\nawait agent('a');\nthrow new Error('no');")
        .await;
    assert_eq!(report.status, Status::Failed);
    assert_eq!(
        report.error.unwrap(),
        ".bricks/workflows/job.js:4: Error: no"
    );
    assert_eq!(
        crate::lab::statuses(&lab.recorded()),
        [Status::Cancelled, Status::Completed]
    );

    let report = lab
        .workflow("agent('hang'); await agent('a'); return 'early';")
        .await;
    assert_eq!(
        (report.status, &*report.answer),
        (Status::Completed, "early")
    );
    assert_has!(report.warnings[0], "1 call left", "`await`");
}

#[tokio::test]
async fn a_failed_agent_gives_null_and_a_call_that_cannot_work_throws() {
    let lab = lab();
    let report = lab
        .workflow(&format!(
            "{ATTEMPT} return Promise.all([
                agent('fail'),
                agent('a', {{ agentType: 'nobody' }}),
                agent('a', {{ schema: {{ type: 'thing' }} }}),
                agent('a', {{ schema: {{ type: 'object', required: ['b'], additionalProperties: false }} }}),
                agent('say words', {{ schema: {{ type: 'object' }} }}),
                agent('a', {{ effort: 'most' }}),
                agent('a', {{ isolation: 'remote' }}),
                agent('a', {{ bashCommandClamp: ['Read(a)'] }}),
                agent('a', 'label'),
            ].map(attempt));"
        ))
        .await;
    let results = report.output.unwrap();
    assert!(results[0].is_null());
    let causes = [
        "not found",
        "schema can't be used",
        "forbids it too",
        "doesn't fit",
        "`effort`",
        "`isolation`",
        "list of rules",
        "an object",
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        assert_has!(results[index + 1], cause);
    }
    assert_has!(report.warnings.join("\n"), "2 agents did not complete");
    assert!(!lab.tasks().contains(&"a".into()));
}

#[tokio::test]
async fn claudes_types_models_and_efforts_map_to_ours() {
    let lab = lab();
    lab.world.agent("own", "model: opus\nthinking_level: low");
    let report = lab
        .workflow(
            "for (const agentType of ['general-purpose', 'claude', 'Explore', 'Plan', 'own']) await agent('a', { agentType });
            await agent('a', { agentType: 'own', model: 'sonnet', effort: 'max' });
            await agent('a', { agentType: 'own', model: 'gpt-unknown', effort: null, isolation: false });",
        )
        .await;
    assert_has!(report.warnings[0], "`gpt-unknown` matches no model");
    let record = lab.journal().read("last").unwrap();
    let chosen = record.root.children.iter().map(|child| {
        let family = child.own.model.id().split('-').nth(1).unwrap();
        let level = child
            .brief
            .thinking_level
            .filter(|_| child.own.agent == "own");
        format!("{} {family} {}", child.own.agent, json!(level))
    });
    assert_eq!(
        Vec::from_iter(chosen),
        [
            "general haiku null",
            "general haiku null",
            "explore haiku null",
            "explore haiku null",
            "own opus \"low\"",
            "own sonnet \"xhigh\"",
            "own opus \"low\""
        ]
    );
}

#[tokio::test]
async fn the_options_that_restrict_tools_are_enforced() {
    let lab = lab();
    let report = lab
        .workflow(
            "const clamp = { bashCommandClamp: ['Bash(git status)', 'Bash(ls:*)'] };
            return [
                await agent('tools', { disallowedTools: ['Write', 'Edit', 'Bash'] }),
                await agent('run rm x', { disallowedTools: ['Bash(rm *)'] }),
                await agent('run ls; rm x', clamp),
                await agent('run ls a', { bashCommandClamp: [] }),
                await agent('run ls b', clamp),
                await agent('tools'),
            ];",
        )
        .await;
    let results = report.output.unwrap();
    assert_eq!(results[0], json!(["read_file", "glob", "grep"]).to_string());
    assert_eq!(*lab.bash.began.lock(), ["ls b"]);
    let all_tools = results[5].to_string();
    assert!(
        all_tools.contains("write_file")
            && !all_tools.contains("spawn_agent")
            && !all_tools.contains("run_workflow")
    );
}

#[tokio::test]
async fn the_users_rules_bind_a_scripts_agents_and_commands() {
    let lab = lab();
    let body = format!(
        "{ATTEMPT} return Promise.all([agent('a', {{ agentType: 'Explore' }}), bash('rm x'), bash('ls'), agent('b', {{ verify: 'make' }})].map(attempt));"
    );
    let denying = ["Agent(explore)", "bash(rm *)"]
        .into_iter()
        .fold(lab.with_engine(), |builder, rule| {
            builder.deny_for_good(rule.parse().unwrap(), "a test")
        });
    let results = lab
        .finish(lab.begin_workflow(denying, &body))
        .await
        .output
        .unwrap();
    assert_has!(results[0], "was denied");
    assert_has!(results[1], "was denied");
    assert_eq!(
        (&results[2], &results[3]),
        (&json!({"code": 0, "output": "ran"}), &json!("B"))
    );
    assert_eq!(std::mem::take(&mut *lab.bash.began.lock()), ["ls", "make"]);

    for builder in [
        lab.with_engine().auto_approve(false),
        lab.with_engine().read_only(true),
    ] {
        let body = format!("{ATTEMPT} return attempt(bash('touch x'));");
        assert_has!(
            lab.finish(lab.begin_workflow(builder, &body)).await.answer,
            "was denied"
        );
    }
    let unapproved = lab.begin_workflow(
        lab.with_engine().auto_approve(false),
        "return agent('b', { verify: 'make' });",
    );
    assert_eq!(lab.finish(unapproved).await.output, Some(json!(null)));
    assert!(lab.bash.began.lock().is_empty());
}

#[tokio::test]
async fn the_users_verification_runs_once_at_the_end() {
    let lab = lab();
    lab.bash
        .failures
        .store(1, std::sync::atomic::Ordering::SeqCst);
    let run = lab.begin_workflow(
        lab.with_engine().verify("make"),
        "return [await agent('a'), await agent('b')];",
    );
    assert_has!(
        lab.finish(run).await.error.unwrap(),
        "`make` failed",
        "2 tests failed"
    );
    assert_eq!(lab.rerun().await.status, Status::Completed);
    assert_eq!((lab.bash.began.lock().len(), lab.tasks().len()), (2, 2));
}

#[tokio::test]
async fn a_workflow_has_a_thousand_spawns_unless_a_limit_is_set() {
    let body = "const all = await parallel(Array.from({ length: 1002 }, () => () => agent('a', { agentType: 'explore' })));
        return all.filter(Boolean).length;";
    let mut lab = lab();
    let report = lab.workflow(body).await;
    assert_eq!(report.output, Some(json!(1000)));
    assert_has!(report.warnings[0], "job.js:2", "1000 spawns");
    assert!(lab.model.peak() <= 64);

    lab.limits.max_spawns = Some(3);
    assert_eq!(lab.workflow(body).await.output, Some(json!(3)));
}

#[tokio::test]
async fn a_spent_budget_throws_and_is_the_runs_status_even_if_that_is_caught() {
    let mut lab = lab();
    lab.limits.max_tokens = NonZeroU64::new(200);
    let body = format!(
        "{ATTEMPT} await agent('a');
        const figures = [budget.total, budget.spent(), budget.remaining()];
        return [figures, await agent('b'), await attempt(agent('c')), await attempt(bash('make'))];"
    );
    let report = lab.workflow(&body).await;
    let results = report.output.unwrap();
    assert_eq!(
        (report.status, &results[0]),
        (Status::Budget, &json!([200, 10, 90]))
    );
    assert_has!(results[2], "--max-tokens");
    assert!(lab.bash.began.lock().is_empty());

    lab.limits.max_tokens = NonZeroU64::new(1000);
    let report = lab.rerun().await;
    assert_eq!(
        (report.status, &report.output.unwrap()[2]),
        (Status::Completed, &json!("C"))
    );
    assert_eq!(lab.tasks(), ["a", "b", "c"]);
}

#[tokio::test]
async fn workflows_nest_one_level_and_reach_only_what_an_agent_could_read() {
    let lab = lab();
    let named = |name: &str, body| script(body).replace("'job'", &format!("'{name}'"));
    lab.world.write(
        ".claude/workflows/file.js",
        named("inner", "return agent(args.word);"),
    );
    lab.world
        .write("deep.js", named("deep", "return workflow('inner');"));
    let outside = lab
        .world
        .write("~/outside.js", named("outside", "return 1;"));
    let report = lab
        .workflow(&format!(
            "{ATTEMPT} const words = Array.from({{ length: 20 }}, (_, index) => `w${{index}}`);
            return Promise.all([
                pipeline(words, (word) => workflow('inner', {{ word }})).then((all) => all[19]),
                workflow('nothing'), workflow({{ scriptPath: 'deep.js' }}), workflow({{ scriptPath: '{outside}' }}),
            ].map(attempt));"
        ))
        .await;
    let results = report.output.unwrap();
    assert_eq!((&results[0], report.children.len()), (&json!("W19"), 20));
    assert_has!(results[1], "not found");
    assert_has!(results[2], "deep.js:2", "one level");
    assert_has!(results[3], "can't be read");
}

#[tokio::test]
async fn a_script_that_never_ends_is_ended_and_its_finished_work_is_kept() {
    let mut lab = lab();
    let report = lab
        .workflow("await agent('a'); await new Promise(() => {});")
        .await;
    assert_has!(report.error.unwrap(), "nothing will settle");
    let report = lab
        .workflow("while (true) await agent('a', { effort: 'no' }).catch(() => {});")
        .await;
    assert_has!(report.error.unwrap(), "more than 11000 calls");

    let run = lab.begin_workflow(lab.with_engine(), "while (true) {}");
    assert_eq!(lab.finish_within(run, 100).await.status, Status::Cancelled);

    lab.limits.timeout = Duration::from_secs(1);
    let report = lab
        .workflow("await agent('a'); await new Promise((resolve) => setTimeout(resolve, 1e9));")
        .await;
    assert_eq!(
        (report.status, report.children[0].status),
        (Status::Timeout, Status::Completed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_script_may_compute_for_ten_seconds_at_a_time() {
    let report = lab().workflow("while (true) {}").await;
    assert_has!(
        report.error.unwrap(),
        "job.js: the script computed for 10 s"
    );
}

#[test]
fn a_broken_script_starts_nothing_and_keeps_its_name() {
    let lab = lab();
    lab.save("await agent('a');\nconst = 1;");
    lab.world
        .write(".claude/workflows/job.js", script("return 1;"));
    let refusal = |name: &str| {
        let request = WorkflowRequest::new(ScriptSource::name_or_path(name), None);
        lab.with_engine().build().workflow(&request).err().unwrap()
    };
    assert_has!(refusal("job"), ".bricks/workflows/job.js:3: SyntaxError");
    assert_has!(refusal("jbo"), "not found", "`job`");
    assert_has!(refusal("gone.js"), "gone.js", "not found");
    assert!(lab.journal().ids().is_empty());
}

#[tokio::test]
async fn an_unknown_option_that_seems_to_be_a_limit_throws() {
    for (options, advice) in [
        (
            "{ disalowedTools: ['Write'] }",
            "did you mean `disallowedTools`?",
        ),
        (
            "{ disallowed_tools: ['Write'] }",
            "did you mean `disallowedTools`?",
        ),
        ("{ verfy: 'make' }", "did you mean `verify`?"),
        ("{ agent_type: 'explore' }", "did you mean `agentType`?"),
        ("{ allowed_tools: ['Read'] }", "name an agent whose file"),
        (
            "{ disallowTools: ['Bash'] }",
            "did you mean `disallowedTools`?",
        ),
        ("{ excludeTools: ['Bash'] }", "no option `excludeTools`"),
        ("{ agent: 'explore' }", "`agentType`"),
        ("{ max_cost: 1 }", "no option `max_cost`"),
        ("{ tools: ['Read'] }", "no option `tools`"),
        ("{ readOnly: true }", "no option `readOnly`"),
    ] {
        let report = lab()
            .workflow(&format!("await agent('a', {options});"))
            .await;
        assert_has!(report.error.unwrap(), advice);
        assert!(report.children.is_empty(), "{options}");
    }
}
