//! The choice of a model, a thinking level and tools.

use depute_catalog::Catalog;
use depute_policy::{Access, GrantRule, Guards, Policy, Rule};
use depute_types::{Effect, ModelRef, ModelSpec, ThinkingLevel, ToolSpec};
use proptest::{option, prelude::*, sample::select};

use crate::support::{proptest_config, restrictions};

fn model(text: &str) -> ModelRef {
    text.parse().unwrap()
}

fn maybe_model(name: &str) -> impl Strategy<Value = Option<String>> {
    option::of(Just(name.to_owned()))
}

fn maybe_level() -> impl Strategy<Value = Option<ThinkingLevel>> {
    option::of(select(vec![
        ThinkingLevel::Low,
        ThinkingLevel::Medium,
        ThinkingLevel::High,
    ]))
}

proptest! {
    #![proptest_config(proptest_config(256))]

    #[test]
    fn the_first_source_that_gives_a_model_wins(
        flag in maybe_model("openai/by-flag"),
        file in maybe_model("openai/by-file"),
        settings in maybe_model("openai/by-settings"),
        has_cheap_default: bool,
    ) {
        let session = if has_cheap_default { "anthropic/x" } else { "ollama/x" };
        let mut policy = Policy::new(Catalog::bundled());
        policy.model = settings.clone();
        let choice = policy.model(flag.as_deref(), file.as_slice(), Some(&model(session))).unwrap();

        let cheap_default = has_cheap_default.then_some("anthropic/claude-haiku-4-5-20251001");
        let sources = [
            (flag.as_deref(), Rule::Flag),
            (file.as_deref(), Rule::AgentFile),
            (settings.as_deref(), Rule::Settings),
            (cheap_default, Rule::ProviderDefault),
            (Some(session), Rule::Session),
        ];
        let (name, rule) = sources.into_iter().find(|(name, _)| name.is_some()).unwrap();
        prop_assert_eq!(choice.model.value, model(name.unwrap()));
        prop_assert_eq!(choice.model.rule, rule);
    }

    #[test]
    fn the_first_source_that_gives_a_thinking_level_wins(
        flag in maybe_level(),
        file in maybe_level(),
        settings in maybe_level(),
        has_default: bool,
    ) {
        let mut policy = Policy::new(Catalog::bundled());
        policy.thinking_level = settings;
        let name = if has_default { "openai/gpt-5.4-mini" } else { "anthropic/claude-opus-5-5" };
        let spec = policy.catalog.spec(&model(name)).unwrap();
        let choice = policy.thinking(flag, file, Some(&spec));

        let sources = [
            (flag, Rule::Flag),
            (file, Rule::AgentFile),
            (settings, Rule::Settings),
            (has_default.then_some(ThinkingLevel::Low), Rule::ModelDefault),
        ];
        let first = sources.into_iter().find(|(level, _)| level.is_some());
        prop_assert_eq!((choice.value, choice.rule), first.unwrap_or((None, Rule::None)));
    }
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
        let agent_file = ["nothing-like-it".to_owned(), written.to_owned()];
        let choice = policy
            .model(None, &agent_file, Some(&model(session)))
            .unwrap();
        let matched = (choice.model.rule == Rule::AgentFile).then_some(choice.model.value);
        assert_eq!(matched, expected.map(model), "{written}");
        assert_eq!(
            choice.warnings.len(),
            usize::from(expected.is_none()),
            "{written}"
        );
    }
}

#[test]
fn only_a_default_has_fallbacks() {
    let policy = Policy::new(Catalog::bundled());
    let session = model("openai-codex/gpt-6.2-sol");
    let fallbacks = |agent_file: &[String]| {
        policy
            .model(None, agent_file, Some(&session))
            .unwrap()
            .fallbacks
    };
    assert_eq!(
        fallbacks(&[]),
        [model("openai-codex/gpt-5.6-luna"), session.clone()]
    );
    assert_eq!(fallbacks(&["openai-codex/gpt-5.4-mini".into()]), []);
}

const UNRESTRICTED: (Access, GrantRule) = (Access::Allowed, GrantRule::Default);
const AUTO_APPROVING: Guards = Guards {
    auto_approve: true,
    read_only: false,
    unconfined: false,
    network: false,
    nesting: false,
};

/// What an agent with these fields is granted of a reading tool, a writing tool, `bash` and `spawn_agent`.
fn grants(guards: Guards, fields: &str) -> Vec<(Access, GrantRule)> {
    let tool = |name, effect| ToolSpec::new(name, effect, "", Default::default());
    let tools = [
        tool("read_file", Effect::Read),
        tool("write_file", Effect::Write),
        tool("bash", Effect::Execute),
        tool("spawn_agent", Effect::Read),
    ];
    let grants = guards.grant_within(&restrictions(fields), &tools);
    grants
        .iter()
        .map(|grant| (grant.access, grant.rule))
        .collect()
}

#[test]
fn by_default_only_commands_need_approval_and_spawning_is_not_granted() {
    let bash = (Access::Asked, GrantRule::Command);
    assert_eq!(
        grants(Guards::default(), ""),
        [UNRESTRICTED, UNRESTRICTED, bash]
    );
}

#[test]
fn commands_can_be_approved_beforehand() {
    assert_eq!(
        grants(AUTO_APPROVING, "")[2],
        (Access::Allowed, GrantRule::AutoApprove)
    );
}

#[test]
fn a_read_only_run_has_no_tool_that_makes_changes() {
    let guards = Guards {
        read_only: true,
        ..AUTO_APPROVING
    };
    let absent = (Access::Absent, GrantRule::ReadOnly);
    assert_eq!(grants(guards, ""), [UNRESTRICTED, absent, absent]);
}

#[test]
fn an_agents_question_beats_approval_beforehand() {
    assert_eq!(
        grants(AUTO_APPROVING, "permission: {bash: ask}")[2],
        (Access::Asked, GrantRule::AgentFile)
    );
}

#[test]
fn an_agent_with_write_paths_gets_no_unconfined_commands() {
    let guards = Guards {
        unconfined: true,
        ..Guards::default()
    };
    let bash = (Access::Absent, GrantRule::Unconfined);
    assert_eq!(
        grants(guards, "write_paths: [docs]"),
        [UNRESTRICTED, UNRESTRICTED, bash]
    );
}

/// What a request carries for `level`: the value at the first of the JSON `pointers` that has one, or `-`.
fn sent_for(policy: &Policy, spec: &ModelSpec, level: ThinkingLevel, pointers: &str) -> String {
    let Some(level) = policy.thinking(Some(level), None, Some(spec)).value else {
        return "-".to_owned();
    };
    let fields = serde_json::Value::from(spec.thinking[&level].fields.clone());
    let value = pointers
        .split(' ')
        .find_map(|pointer| fields.pointer(pointer))
        .unwrap();
    value.to_string().replace('"', "")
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
    for (models, pointers, expected) in families {
        for name in models.split(' ') {
            let spec = policy.catalog.spec(&model(name)).unwrap();
            let sent: Vec<String> = ThinkingLevel::ALL
                .iter()
                .map(|&level| sent_for(&policy, &spec, level, pointers))
                .collect();
            assert_eq!(sent.join(" "), expected, "{name}");
        }
    }
}
