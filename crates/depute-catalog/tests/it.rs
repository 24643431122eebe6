#![allow(missing_docs, clippy::unwrap_used)]

use depute_catalog::Catalog;
use depute_types::{ModelSpec, Usage, Wire};

fn spec(model: &str) -> ModelSpec {
    Catalog::bundled().spec(&model.parse().unwrap()).unwrap()
}

#[test]
fn a_gateway_puts_each_model_on_its_own_wire() {
    let wires = [
        (
            Wire::Messages,
            "github-copilot/claude-haiku-4.5 opencode/claude-opus-5-5 opencode-go/minimax-m2.7",
        ),
        (
            Wire::Responses,
            "github-copilot/gpt-5.4-mini opencode/grok-4.7 openai-codex/gpt-5.6-luna",
        ),
        (
            Wire::Chat,
            "github-copilot/gemini-4-neon opencode/minimax-m2.5 opencode-go/minimax-m3.1-flash",
        ),
        (Wire::Gemini, "opencode/gemini-3.6-flash google/unheard-of"),
    ];
    for (wire, models) in wires {
        for model in models.split(' ') {
            assert_eq!(spec(model).wire, wire, "{model}");
        }
    }
}

/// The cost, in millionths of a dollar, of a request that has 1,000 tokens of output.
fn cost(model: &str, input_tokens: u64, cache_write_tokens: u64) -> Option<f64> {
    let mut usage = Usage::new(input_tokens, 1000);
    usage.cache_write_tokens = cache_write_tokens;
    spec(model)
        .price
        .map(|price| (price.cost(&usage) * 1e6).round())
}

#[test]
fn cache_writes_cost_more() {
    assert_eq!(
        cost("anthropic/claude-sonnet-5-5", 3000, 2000),
        Some(17_000.0)
    );
}

#[test]
fn long_requests_cost_more() {
    assert_eq!(
        cost("anthropic/claude-haiku-5-5", 100_000, 0),
        Some(10_500.0)
    );
    assert_eq!(
        cost("anthropic/claude-haiku-5-5", 200_000, 0),
        Some(102_500.0)
    );
    assert_eq!(cost("openai/gpt-6.2-sol", 300_000, 0), Some(1_215_000.0));
    assert_eq!(cost("opencode-go/minimax-m3", 600_000, 0), Some(362_400.0));
}

#[test]
fn a_gateway_may_have_its_own_price() {
    assert_eq!(cost("opencode/gpt-5.1", 1000, 0), Some(9570.0));
}

#[test]
fn a_local_or_unknown_model_has_no_price() {
    assert_eq!(
        [cost("ollama/gpt-5", 1, 0), cost("openai/unheard-of", 1, 0)],
        [None, None]
    );
}

#[test]
fn a_gateway_keeps_its_own_limits() {
    let longest = [
        "github-copilot/claude-sonnet-4.6",
        "anthropic/claude-sonnet-4-6",
    ];
    assert_eq!(
        longest.map(|model| spec(model).max_output),
        [Some(32_000), Some(128_000)]
    );
}

#[test]
fn a_model_has_the_thinking_levels_of_its_provider() {
    for (model, levels) in [
        ("github-copilot/gemini-4-neon", "low medium high xhigh"),
        ("github-copilot/gemini-4-carbon", "low medium high"),
        ("github-copilot/mai-code-1.1-flash", "low medium high"),
        ("google/gemma-4-31b-it", "minimal high"),
        ("opencode/deepseek-v4-pro", "high xhigh"),
        ("opencode/grok-4.7", "low medium high xhigh"),
        ("opencode/grok-build-0.1", ""),
        ("opencode/kimi-k3", "low high xhigh"),
        ("opencode/muse-spark-1.3", "minimal low medium high xhigh"),
        ("opencode-go/deepseek-v4.1-flash", "low high xhigh"),
        ("opencode-go/kimi-k3", "xhigh"),
    ] {
        let names: Vec<_> = spec(model)
            .thinking
            .keys()
            .map(ToString::to_string)
            .collect();
        assert_eq!(names.join(" "), levels, "{model}");
    }
}

#[test]
fn gpt_5_takes_no_more_than_272k_of_input() {
    for model in [
        "openai/gpt-5",
        "openai/gpt-5.2",
        "openai/gpt-5.4-mini",
        "opencode/gpt-5.1",
    ] {
        assert_eq!(spec(model).context_window, 272_000, "{model}");
    }
}

#[test]
fn a_cloud_spells_a_model_in_its_own_way() {
    for model in [
        "bedrock/anthropic.claude-haiku-4-5",
        "bedrock/global.anthropic.claude-haiku-4-5",
        "vertex/claude-haiku-4-5@20251001",
    ] {
        assert_eq!(
            (spec(model).wire, spec(model).context_window),
            (Wire::Messages, 200_000),
            "{model}"
        );
    }
    assert_eq!(
        spec("bedrock/global.openai.gpt-6-luna").price,
        spec("openai/gpt-6-luna").price
    );
}

/// A provider's address for a wire, or the variable that it lacks. `variables` is like `A=1 B=2`.
fn address(provider: &str, wire: Wire, variables: &str, base_url: Option<&str>) -> String {
    let mut provider = Catalog::bundled().provider(provider).unwrap().clone();
    provider.read_variables(|name| {
        variables
            .split(' ')
            .find_map(|assignment| assignment.strip_prefix(name)?.strip_prefix('='))
    });
    if let Some(url) = base_url {
        provider.set_base_url(url);
    }
    provider
        .address(wire)
        .unwrap_or_else(|missing| missing.name().to_owned())
}

fn claude_variables(location: &str) -> String {
    format!("ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION={location}")
}

fn vertex_address(host: &str, location: &str, vendor: &str) -> String {
    format!("https://{host}/v1/projects/p/locations/{location}/publishers/{vendor}")
}

#[test]
fn vertex_has_a_host_for_each_location() {
    for (location, host) in [
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
    ] {
        assert_eq!(
            address("vertex", Wire::Messages, &claude_variables(location), None),
            vertex_address(host, location, "anthropic")
        );
        let gemini = format!(
            "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION={location} CLOUD_ML_REGION=other"
        );
        assert_eq!(
            address("vertex", Wire::Gemini, &gemini, None),
            vertex_address(host, location, "google")
        );
    }
}

#[test]
fn a_base_url_may_hold_any_part_of_the_path() {
    for base_url in [
        "https://own",
        "https://own/v1/",
        "https://own/v1/projects/p/locations/eu/publishers",
    ] {
        assert_eq!(
            address(
                "vertex",
                Wire::Messages,
                &claude_variables("eu"),
                Some(base_url)
            ),
            vertex_address("own", "eu", "anthropic")
        );
    }
}

#[test]
fn a_clouds_address_comes_from_its_variables() {
    for (provider, wire, variables, expected) in [
        (
            "azure",
            Wire::Responses,
            "AZURE_OPENAI_ENDPOINT=https://r.test/",
            "https://r.test/openai/v1",
        ),
        (
            "azure",
            Wire::Chat,
            "AZURE_OPENAI_ENDPOINT=https://r.test/openai/v1",
            "https://r.test/openai/v1",
        ),
        (
            "azure",
            Wire::Chat,
            "AZURE_OPENAI_ENDPOINT=https://r.test/openai/responses?api-version=1",
            "https://r.test/openai/v1",
        ),
        (
            "azure",
            Wire::Chat,
            "AZURE_OPENAI_ENDPOINT=https://r.test/openai/deployments/d/chat/completions",
            "https://r.test/openai/v1",
        ),
        (
            "foundry",
            Wire::Messages,
            "ANTHROPIC_FOUNDRY_BASE_URL=https://r.test/anthropic/v1/messages",
            "https://r.test/anthropic",
        ),
        ("azure", Wire::Responses, "", "AZURE_OPENAI_ENDPOINT"),
        (
            "foundry",
            Wire::Messages,
            "ANTHROPIC_FOUNDRY_RESOURCE=r",
            "https://r.services.ai.azure.com/anthropic",
        ),
        (
            "bedrock",
            Wire::Messages,
            "AWS_DEFAULT_REGION=r",
            "https://bedrock-mantle.r.api.aws/anthropic",
        ),
        (
            "bedrock",
            Wire::Responses,
            "AWS_REGION=other.test/",
            "AWS_REGION",
        ),
        (
            "vertex",
            Wire::Messages,
            "GOOGLE_CLOUD_PROJECT=p",
            "CLOUD_ML_REGION",
        ),
        ("vertex", Wire::Gemini, "", "GOOGLE_CLOUD_PROJECT"),
    ] {
        assert_eq!(address(provider, wire, variables, None), expected);
    }
}

#[test]
fn a_cloud_costs_a_tenth_more_outside_its_global_endpoint() {
    let input = |spec: ModelSpec| (spec.price.unwrap().input * 100.0).round();
    assert_eq!(input(spec("bedrock/anthropic.claude-sonnet-5-5")), 220.0);
    assert_eq!(
        input(spec("bedrock/global.anthropic.claude-sonnet-5-5")),
        200.0
    );
    for (region, cents) in [("global", 200.0), ("us-east5", 220.0)] {
        let mut catalog = Catalog::bundled();
        let mut vertex = catalog.provider("vertex").unwrap().clone();
        vertex.read_variables(|name| match name {
            "CLOUD_ML_REGION" => Some(region),
            "GOOGLE_CLOUD_PROJECT" => Some("project"),
            _ => None,
        });
        catalog.insert(vertex);
        let model = "vertex/claude-sonnet-5-5".parse().unwrap();
        assert_eq!(input(catalog.spec(&model).unwrap()), cents);
    }
}
