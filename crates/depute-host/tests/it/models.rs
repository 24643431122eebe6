use depute_host::Host;
use depute_policy::Rule;
use depute_runtime::Spawn;
use depute_testkit::World;

use crate::{host, project};

#[test]
fn each_provider_has_its_cheap_default_or_none() {
    let defaults = [
        ("anthropic", "claude-haiku-4-5-20251001"),
        ("openai-codex", "gpt-5.4-mini"),
        ("github-copilot", "gpt-5.4-mini"),
        ("google", "gemini-3.5-flash"),
        ("opencode", "minimax-m2.5"),
        ("opencode-go", "minimax-m2.7"),
        ("openai", "big"),
        ("ollama", "big"),
    ];
    for (provider, id) in defaults {
        let world = World::new().with_env("DEPUTE_MODEL", format!("{provider}::big"));
        let model = project(&world)
            .session()
            .build()
            .plan(&Spawn::new("explore", ""))
            .unwrap()
            .model
            .clone();
        let rule = if id == "big" {
            Rule::Session
        } else {
            Rule::ProviderDefault
        };
        assert_eq!(
            (model.value.unwrap().to_string(), model.rule),
            (format!("{provider}/{id}"), rule)
        );
    }
}

#[test]
fn the_session_model_is_the_flag_the_variable_the_setting_or_the_first_with_a_key() {
    let session = |world: &World| {
        host(world)
            .session_model()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    assert_eq!(session(&World::new()), "");
    let world = World::new().with_env("OPENAI_API_KEY", "k");
    assert_eq!(session(&world), "openai/gpt-6.2-sol");
    let world = world.with_env("GEMINI_API_KEY", "k");
    assert_eq!(session(&world), "google/gemini-3.8-flash");
    world.settings("model = 'ollama/setting'");
    assert_eq!(session(&world), "ollama/setting");
    let world = world.with_env("DEPUTE_MODEL", "ollama/variable");
    assert_eq!(session(&world), "ollama/variable");
    let usual = host(&world);
    let flagged = Host::with_session_model(
        usual.environment().clone(),
        usual.settings().clone(),
        Some("ollama/flag"),
    );
    assert_eq!(
        flagged.unwrap().session_model().unwrap().to_string(),
        "ollama/flag"
    );
}
