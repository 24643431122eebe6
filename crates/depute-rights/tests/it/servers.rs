use depute_rights::{CallPattern, Effect, Rights, ToolKind, ToolSet, ToolSpec, names_server};
use serde_json::Value;

fn spec(name: &str, kind: ToolKind) -> ToolSpec {
    ToolSpec::new(name, Effect::Execute, "", Value::Null).of_kind(kind)
}

fn docs_server(always: bool) -> ToolSpec {
    spec(
        "mcp__docs",
        ToolKind::Server {
            name: "docs".into(),
            always,
        },
    )
}

fn docs_tool(tool: &str) -> ToolSpec {
    let kind = ToolKind::Member {
        server: "docs".into(),
        tool: tool.into(),
    };
    spec(&format!("mcp__docs__{tool}"), kind)
}

fn rule(text: &str) -> CallPattern {
    text.parse().unwrap()
}

/// The rights of an agent whose tool list has this one name.
fn listing(name: &str) -> Rights {
    let mut rights = Rights::default();
    rights.allowed = ToolSet::only([name]);
    rights.servers.listed = Some([name.to_owned()].into());
    rights
}

#[test]
fn a_list_gives_one_tool_of_a_server_in_every_dialect() {
    for name in [
        "mcp__docs__search",
        "docs/search",
        "mcp_docs_search",
        "docs_search",
        "mcp__plugin_kit_docs__search",
    ] {
        let restrictions = listing(name).among(&[docs_server(false)]);
        assert!(restrictions.allows("mcp__docs"), "{name}");
        assert!(restrictions.allows_member(&docs_tool("search")), "{name}");
        assert!(!restrictions.allows_member(&docs_tool("delete")), "{name}");
    }
}

#[test]
fn servers_with_similar_names_are_kept_apart() {
    assert!(!names_server("docs_*", "docs-internal"));
    assert!(!names_server("docs-internal", "docs"));
    assert!(names_server("docs*", "docs-internal"));
}

#[test]
fn a_server_for_every_agent_goes_only_to_those_without_a_list() {
    assert!(
        Rights::default()
            .among(&[docs_server(true)])
            .allows("mcp__docs")
    );
    assert!(
        !Rights::default()
            .among(&[docs_server(false)])
            .allows("mcp__docs")
    );
    assert!(
        !listing("grep")
            .among(&[docs_server(true)])
            .allows("mcp__docs")
    );
}

#[test]
fn only_a_rule_about_all_of_its_tools_limits_a_whole_server() {
    for text in ["mcp__docs", "mcp__docs__*", "docs/*", "docs_*"] {
        assert!(rule(text).limits_tool(&docs_server(false)), "{text}");
    }
    for text in ["mcp__docs__search", "docs/get*", "docs"] {
        assert!(!rule(text).limits_tool(&docs_server(false)), "{text}");
    }
}

#[test]
fn an_ambiguous_name_counts_only_in_a_denial() {
    for text in ["docs_search", "mcp__plugin_my_kit_docs__search"] {
        assert!(rule(text).limits_tool(&docs_tool("search")), "{text}");
        assert!(!rule(text).names_tool(&docs_tool("search")), "{text}");
    }
}

#[test]
fn a_name_is_lost_once_its_server_has_listed_other_tools() {
    let tools = [docs_server(false), docs_tool("other")];
    let restrictions = listing("docs/search").among(&tools);
    assert!(restrictions.lost_members(tools[..1].iter()).is_empty());
    assert_eq!(restrictions.lost_members(tools.iter()), ["docs/search"]);
}
