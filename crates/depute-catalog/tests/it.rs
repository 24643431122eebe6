#![allow(missing_docs, clippy::unwrap_used)]

use depute_catalog::Catalog;
use depute_types::{ModelSpec, Usage, Wire};

fn spec(model: &str) -> ModelSpec {
    Catalog::bundled().spec(&model.parse().unwrap()).unwrap()
}

#[test]
fn a_gateway_puts_each_model_on_its_own_wire() {
    let wires = [
        (Wire::Messages, "github-copilot/claude-haiku-4.5 opencode/claude-opus-5-5 opencode-go/minimax-m2.7"),
        (Wire::Responses, "github-copilot/gpt-5.4-mini opencode/grok-4.7 openai-codex/gpt-5.6-luna"),
        (Wire::Chat, "github-copilot/gemini-4-neon opencode/minimax-m2.5 opencode-go/minimax-m3.1-flash"),
        (Wire::Gemini, "opencode/gemini-3.6-flash google/unheard-of"),
    ];
    for (wire, models) in wires {
        models.split(' ').for_each(|model| assert_eq!(spec(model).wire, wire, "{model}"));
    }
}

#[test]
fn cache_writes_and_long_requests_cost_more() {
    let cost = |model, input, written| {
        let mut usage = Usage::new(input, 1000);
        usage.cache_write_tokens = written;
        spec(model).price.map(|price| (price.cost(&usage) * 1e6).round())
    };
    assert_eq!(cost("anthropic/claude-sonnet-5-5", 3000, 2000), Some(17_000.0));
    assert_eq!(cost("anthropic/claude-haiku-5-5", 100_000, 0), Some(10_500.0));
    assert_eq!(cost("anthropic/claude-haiku-5-5", 200_000, 0), Some(102_500.0));
    assert_eq!(cost("openai/gpt-6.2-sol", 300_000, 0), Some(1_215_000.0));
    assert_eq!([cost("ollama/gpt-5", 1, 0), cost("openai/unheard-of", 1, 0)], [None, None]);
}
