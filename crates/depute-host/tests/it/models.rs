//! Which model the session and its sub-agents get.

use depute_host::Host;
use depute_policy::Rule;
use depute_runtime::Spawn;
use depute_testkit::World;

use crate::{host, project};

/// Asserts which model `explore` gets, and by which rule, when the session model is `PROVIDER/big`.
#[track_caller]
fn assert_sub_agent_model(provider: &str, expected_id: &str, expected_rule: Rule) {
    let world = World::new().with_env("DEPUTE_MODEL", format!("{provider}::big"));
    let session = project(&world).session().build();
    let model = session
        .plan(&Spawn::new("explore", ""))
        .unwrap()
        .model
        .clone();
    assert_eq!(
        model.value.unwrap().to_string(),
        format!("{provider}/{expected_id}")
    );
    assert_eq!(model.rule, expected_rule);
}

#[test]
fn a_sub_agent_gets_its_providers_cheap_model() {
    for (provider, id) in [
        ("anthropic", "claude-haiku-4-5-20251001"),
        ("openai-codex", "gpt-5.4-mini"),
        ("github-copilot", "gpt-5.4-mini"),
        ("google", "gemini-3.5-flash"),
        ("opencode", "minimax-m2.5"),
        ("opencode-go", "minimax-m2.7"),
    ] {
        assert_sub_agent_model(provider, id, Rule::ProviderDefault);
    }
}

#[test]
fn a_sub_agent_gets_the_session_model_where_the_provider_has_no_cheap_one() {
    for provider in ["openai", "ollama"] {
        assert_sub_agent_model(provider, "big", Rule::Session);
    }
}

#[test]
fn the_session_model_is_the_flag_the_variable_the_setting_or_the_first_with_a_key() {
    let session_model = |host: Host| host.session_model().unwrap().to_string();

    let world = World::new();
    assert_eq!(host(&world).session_model(), None);

    let world = world.with_env("OPENAI_API_KEY", "k");
    assert_eq!(session_model(host(&world)), "openai/gpt-6.2-sol");

    let world = world.with_env("GEMINI_API_KEY", "k");
    assert_eq!(session_model(host(&world)), "google/gemini-3.8-flash");

    world.settings("model = 'ollama/setting'");
    assert_eq!(session_model(host(&world)), "ollama/setting");

    let world = world.with_env("DEPUTE_MODEL", "ollama/variable");
    assert_eq!(session_model(host(&world)), "ollama/variable");

    let without_flag = host(&world);
    let with_flag = Host::with_session_model(
        without_flag.environment().clone(),
        without_flag.settings().clone(),
        Some("ollama/flag"),
    );
    assert_eq!(session_model(with_flag.unwrap()), "ollama/flag");
}

#[test]
fn a_loose_session_model_without_a_key_keeps_nobody_from_signing_in() {
    let world = World::new();
    world.settings("model = 'fast'\n[aliases]\nfast = 'haiku'");
    assert_eq!(
        host(&world).session_model().unwrap().provider(),
        "anthropic"
    );
}
