use depute_catalog::Catalog;
use depute_policy::{Access, GrantRule, Guards, Policy, Rule};
use depute_types::{Effect, ModelRef, Rights, ThinkingLevel, ToolSet, ToolSpec};
use proptest::{option, prelude::*, sample::select, test_runner::RngSeed};

fn model(text: &str) -> ModelRef {
    text.parse().unwrap()
}

#[test]
fn the_first_step_that_applies_wins() {
    let catalog = Catalog::bundled();
    let sessions = select(vec![
        ("anthropic/x", Some("anthropic/claude-haiku-4-5-20251001")),
        ("ollama/x", None),
    ]);
    let levels = [(); 3].map(|()| {
        option::of(select(
            &[
                ThinkingLevel::Low,
                ThinkingLevel::Medium,
                ThinkingLevel::High,
            ][..],
        ))
    });
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |(given in any::<[bool; 4]>(), (session, cheap) in sessions, levels in levels)| {
        let [flag, file, settings] = [0, 1, 2].map(|step| given[step].then(|| format!("openai/step-{step}")));
        let mut policy = Policy::new(catalog.clone());
        (policy.model, policy.thinking_level) = (settings.clone(), levels[2]);

        let chosen = policy.model(flag.as_deref(), file.as_slice(), Some(&model(session))).unwrap().model;
        let steps = [flag.as_deref(), file.as_deref(), settings.as_deref(), cheap, Some(session)];
        let rules = [Rule::Flag, Rule::AgentFile, Rule::Settings, Rule::ProviderDefault, Rule::Session];
        let first = steps.iter().position(Option::is_some).unwrap();
        prop_assert_eq!((chosen.value, chosen.rule), (model(steps[first].unwrap()), rules[first]));

        let spec = catalog.spec(&model(if given[3] { "openai/gpt-5.4-mini" } else { "anthropic/claude-opus-5-5" })).unwrap();
        let chosen = policy.thinking(levels[0], levels[1], Some(&spec));
        let steps = [levels[0], levels[1], levels[2], given[3].then_some(ThinkingLevel::Low), None];
        let rules = [Rule::Flag, Rule::AgentFile, Rule::Settings, Rule::ModelDefault, Rule::None];
        let first = steps.iter().position(Option::is_some).unwrap_or(4);
        prop_assert_eq!((chosen.value, chosen.rule), (steps[first], rules[first]));
    });
}

#[test]
fn a_loose_name_is_matched_among_the_session_providers_models() {
    let mut policy = Policy::new(Catalog::bundled());
    policy.aliases.insert("Fast".into(), "ollama/tiny".into());
    policy
        .aliases
        .insert("opencode-go/old".into(), "haiku".into());
    let cases = [
        ("anthropic/s", "sonnet", Some("anthropic/claude-sonnet-5-5")),
        (
            "anthropic/s",
            "Claude Haiku 4.5 (copilot)",
            Some("anthropic/claude-haiku-4-5-20251001"),
        ),
        ("anthropic/s", "opus-4.6", Some("anthropic/claude-opus-4-6")),
        ("anthropic/s", "claude-sonnet-4-20250514", None),
        ("anthropic/s", "gpt-4.1", None),
        ("anthropic/s", "INHERIT", Some("anthropic/s")),
        ("anthropic/s", "fast", Some("ollama/tiny")),
        (
            "anthropic/s",
            "opencode-go::old",
            Some("anthropic/claude-haiku-4-5-20251001"),
        ),
        ("anthropic/s", "openrouter::a/b", Some("openrouter/a/b")),
        (
            "github-copilot/s",
            "Claude Sonnet 4.6",
            Some("github-copilot/claude-sonnet-4.6"),
        ),
        ("openai/s", "GPT-4.1", Some("openai/gpt-4.1")),
        ("openai/s", "gpt-5", Some("openai/gpt-5")),
        ("openai-codex/s", "gpt-5.6", None),
    ];
    for (session, written, expected) in cases {
        let choice = policy
            .model(
                None,
                &["nothing-like-it".into(), written.into()],
                Some(&model(session)),
            )
            .unwrap();
        let matched = (choice.model.rule == Rule::AgentFile).then_some(choice.model.value);
        assert_eq!(
            (matched, choice.warnings.len()),
            (expected.map(model), usize::from(expected.is_none())),
            "{written}"
        );
    }
}

#[test]
fn only_a_default_has_fallbacks() {
    let (policy, session) = (
        Policy::new(Catalog::bundled()),
        model("openai-codex/gpt-6.2-sol"),
    );
    assert_eq!(
        policy.model(None, &[], Some(&session)).unwrap().fallbacks,
        [model("openai-codex/gpt-5.6-luna"), session.clone()]
    );
    assert!(
        policy
            .model(None, &["openai-codex/gpt-5.4-mini".into()], Some(&session))
            .unwrap()
            .fallbacks
            .is_empty()
    );
}

#[test]
fn the_narrowest_rule_settles_each_tool() {
    let tool = |name, effect| ToolSpec::new(name, effect, "", Default::default());
    let tools = [
        tool("look", Effect::Read),
        tool("put", Effect::Write),
        tool("do", Effect::Execute),
        tool("spawn_agent", Effect::Read),
    ];
    let grant = |change: fn(&mut Guards, &mut Rights)| {
        let (mut guards, mut rights) = Default::default();
        change(&mut guards, &mut rights);
        Vec::from_iter(
            guards
                .grant(&rights, &tools)
                .into_iter()
                .map(|grant| (grant.access, grant.rule)),
        )
    };
    let (free, read_only) = (
        (Access::Allowed, GrantRule::Default),
        (Access::Absent, GrantRule::ReadOnly),
    );
    assert_eq!(
        grant(|_, _| {}),
        [free, free, (Access::Asked, GrantRule::Command)]
    );
    assert_eq!(
        grant(|guards, _| guards.auto_approve = true)[2],
        (Access::Allowed, GrantRule::AutoApprove)
    );
    assert_eq!(
        grant(|guards, _| (guards.auto_approve, guards.read_only) = (true, true)),
        [free, read_only, read_only]
    );
    let asked = grant(|guards, rights| {
        (guards.auto_approve, rights.unasked) = (true, ToolSet::all_but(["do"]))
    });
    assert_eq!(asked[2], (Access::Asked, GrantRule::AgentFile));
    let scoped = grant(|guards, rights| {
        guards.unconfined = true;
        rights.write_within(&[]);
    });
    assert_eq!(
        scoped,
        [free, free, (Access::Absent, GrantRule::Unconfined)]
    );
}

#[test]
fn each_family_moves_a_level_to_the_nearest_that_it_has() {
    const CLAUDE: &str = "/output_config/effort /thinking/budget_tokens /thinking/type";
    const GPT: &str = "/reasoning/effort";
    const GEMINI: &str = "/generationConfig/thinkingConfig/thinkingLevel /generationConfig/thinkingConfig/thinkingBudget";
    let families = [
        (
            "anthropic/claude-haiku-4-5-20251001 github-copilot/claude-haiku-4.5",
            CLAUDE,
            "disabled 1024 2048 8192 16384 16384",
        ),
        (
            "anthropic/claude-sonnet-4-6",
            CLAUDE,
            "disabled low low medium high high",
        ),
        (
            "anthropic/claude-opus-4-7 anthropic/claude-opus-5 anthropic/claude-sonnet-5 anthropic/claude-haiku-5-5",
            CLAUDE,
            "disabled low low medium high xhigh",
        ),
        (
            "anthropic/claude-fable-5-2 anthropic/claude-opus-5-5 opencode/claude-sonnet-5-6",
            CLAUDE,
            "low low low medium high xhigh",
        ),
        (
            "openai/gpt-5 openai/gpt-5-mini openai/gpt-5-nano",
            GPT,
            "minimal minimal low medium high high",
        ),
        ("openai/gpt-5.1", GPT, "none low low medium high high"),
        (
            "openai/gpt-5.2 openai/gpt-5.4-mini openai/gpt-6-luna openai/gpt-6-sol openai/gpt-6.1-terra",
            GPT,
            "none low low medium high xhigh",
        ),
        (
            "openai/gpt-6.1-sol openai/gpt-6-astra openai/gpt-6.3-astra github-copilot/gpt-5.4-mini",
            GPT,
            "low low low medium high xhigh",
        ),
        (
            "google/gemini-3-flash-preview google/gemini-3.6-flash google/gemini-3.1-flash-lite",
            GEMINI,
            "MINIMAL MINIMAL LOW MEDIUM HIGH HIGH",
        ),
        (
            "google/gemini-3.1-pro-preview google/gemini-3.8-flash google/gemini-4-argon",
            GEMINI,
            "LOW LOW LOW MEDIUM HIGH HIGH",
        ),
        (
            "google/gemini-4-hydrogen google/gemini-4-neon",
            GEMINI,
            "LOW LOW LOW MEDIUM HIGH XHIGH",
        ),
        (
            "google/gemini-2.5-flash",
            GEMINI,
            "0 128 2048 8192 24576 24576",
        ),
        (
            "google/gemini-2.5-flash-lite",
            GEMINI,
            "0 512 2048 8192 24576 24576",
        ),
        (
            "google/gemini-2.5-pro",
            GEMINI,
            "128 128 2048 8192 32768 32768",
        ),
        (
            "opencode/glm-5.3-flash",
            "/reasoning_effort",
            "low low low high high max",
        ),
        (
            "ollama/qwen3",
            "/reasoning_effort",
            "none low low medium high high",
        ),
        (
            "openrouter/qwen/qwen3",
            GPT,
            "none minimal low medium high xhigh",
        ),
        (
            "llama-cpp/qwen3 vllm/qwen3",
            "/chat_template_kwargs/enable_thinking",
            "false true true true true true",
        ),
        (
            "opencode/minimax-m2.5 opencode-go/minimax-m2.7 lmstudio/qwen3 openai/gpt-4.1",
            "",
            "- - - - - -",
        ),
    ];
    let policy = Policy::new(Catalog::bundled());
    for (models, places, expected) in families {
        for spec in models
            .split(' ')
            .map(|name| policy.catalog.spec(&model(name)).unwrap())
        {
            let sent = |&level| {
                let Some(level) = policy.thinking(Some(level), None, Some(&spec)).value else {
                    return "-".to_owned();
                };
                let fields = serde_json::Value::from(spec.thinking[&level].fields.clone());
                places
                    .split(' ')
                    .find_map(|place| fields.pointer(place))
                    .unwrap()
                    .to_string()
                    .replace('"', "")
            };
            assert_eq!(
                Vec::from_iter(ThinkingLevel::ALL.iter().map(sent)).join(" "),
                expected,
                "{}",
                spec.model
            );
        }
    }
}
