use depute_types::{Effect, ToolKind, ToolSpec};

use crate::agent;

fn spec(name: &str, kind: ToolKind) -> ToolSpec {
    ToolSpec::new(name, Effect::Read, "", Default::default()).of_kind(kind)
}

/// A server. Only the one named `ever` goes to every agent without a tool list.
fn server(name: &str) -> ToolSpec {
    spec(
        &format!("mcp__{name}"),
        ToolKind::Server {
            name: name.into(),
            always: name == "ever",
        },
    )
}

/// The agent's tools of three servers, each of which has `get-page` and `drop`. A tool is shown by its server
/// and its initial, with `?` if it is asked for.
fn members(fields: &str) -> String {
    let names = ["docs", "git", "ever"];
    let restrictions = agent(fields).restrictions_among(&names.map(server));
    let mut members = Vec::new();
    for name in names {
        if !restrictions.allows(&server(name).name) {
            continue;
        }
        let count_before = members.len();
        for tool in ["get-page", "drop"] {
            let member = spec(
                "",
                ToolKind::Member {
                    server: name.into(),
                    tool: tool.into(),
                },
            );
            if restrictions.allows_member(&member) {
                let mark = if restrictions.asks_for_member(&member) {
                    "?"
                } else {
                    ""
                };
                members.push(format!("{name}.{}{mark}", &tool[..1]));
            }
        }
        assert!(
            members.len() > count_before,
            "`{fields}` would start {name} for nothing"
        );
    }
    members.join(" ")
}

#[test]
fn an_agent_gets_the_servers_and_tools_that_it_names_in_any_dialect_and_no_others() {
    let whole = "mcp__docs mcp__docs__* docs docs/* mcp_docs_* docs_* Docs mcp__plugin_kit_docs";
    let single = "mcp__docs__get-page docs/get-page mcp_docs_get_page docs_get-page \
        mcp__plugin_kit_docs__get-page mcp__docs__get*";
    let others = "git Read docs-old docs-drop docs2/* mcp__doc web/fetch";
    for (names, expected) in [(whole, "docs.g docs.d"), (single, "docs.g"), (others, "")] {
        for name in names.split(' ') {
            assert_eq!(members(&format!("tools: ['{name}']")), expected, "{name}");
        }
    }
}

#[test]
fn lists_attached_servers_and_denials_combine() {
    for (fields, expected) in [
        ("", "ever.g ever.d"),
        ("tools: []\nmcpServers: [docs]", ""),
        ("tools: ['*', docs/drop]", "docs.d ever.g ever.d"),
        ("tools: ['git/*']", "git.g git.d"),
        (
            "tools: ['mcp_*']",
            "docs.g docs.d git.g git.d ever.g ever.d",
        ),
        (
            "tools: [Read]\nmcpServers: [docs, {git: {command: x}}]",
            "docs.g docs.d git.g git.d",
        ),
        (
            "tools: [docs/drop]\nmcp-servers: {docs: {command: x}}",
            "docs.d",
        ),
        (
            "tools: ['docs/*']\ndisallowedTools: mcp__docs__drop",
            "docs.g",
        ),
        (
            "mcp-servers: {docs: {tools: [drop]}, git: {tools: ['*']}}\ntools: Read",
            "docs.d git.g git.d",
        ),
        ("mcpServers: {ever: {exclude_tools: [drop]}}", "ever.g"),
        (
            "tools: mcp__plugin_my-kit_docs\ndisallowedTools: mcp__plugin_my-kit_docs__drop",
            "docs.g",
        ),
        (
            "mcpServers: {ever: {include_tools: null, excludeTools: [mcp_ever_drop]}}",
            "ever.g",
        ),
        ("disallowedTools: ever/drop", "ever.g"),
        ("disallowedTools: mcp__*\nmcpServers: docs", ""),
        ("disallowedTools: mcp__ever", ""),
        ("tools: {'docs_*': true, 'ever_*': false}", "docs.g docs.d"),
        ("tools: [Read]\npermission: {'docs_*': allow}", ""),
        (
            "tools: ['docs/*']\npermission: {'*': deny, read: allow}",
            "",
        ),
        ("permission: {'*': deny, docs_drop: ask}", "docs.d?"),
        (
            "permission: {ever_drop: ask, 'docs_*': ask}",
            "ever.g ever.d?",
        ),
    ] {
        assert_eq!(members(fields), expected, "{fields}");
    }
}

#[test]
fn a_name_with_a_wildcard_gives_no_server_whose_name_only_starts_alike() {
    let servers = [server("docs-old")];
    for (name, expected) in [
        ("docs_*", false),
        ("mcp_docs_*", false),
        ("docs-old_*", true),
        ("docs-old*", true),
        ("mcp__docs*", true),
    ] {
        let restrictions = agent(&format!("tools: ['{name}']")).restrictions_among(&servers);
        assert_eq!(restrictions.allows("mcp__docs-old"), expected, "{name}");
    }
}

#[test]
fn the_web_goes_to_those_who_name_it_or_have_no_list() {
    for (fields, expected) in [
        ("", [true, true]),
        (
            "tools: Read, Bash, search, openSimpleBrowser, web/githubRepo",
            [false, false],
        ),
        ("tools: [web]", [true, true]),
        ("tools: [web/fetch]", [true, false]),
        ("tools: fetch", [true, false]),
        ("tools: google_web_search", [false, true]),
        ("tools: Read, Web Fetch", [true, false]),
        ("tools: Web Search", [false, true]),
        ("disallowedTools: WebSearch", [true, false]),
        ("disallowedTools: WebFtch", [false, true]),
        ("permission: {webfetch: deny}", [false, true]),
        ("webfetch: deny", [false, true]),
        ("tools: {web: false}", [false, false]),
    ] {
        let rights = agent(fields).rights;
        assert_eq!(
            ["web_fetch", "web_search"].map(|tool| rights.allowed.contains(tool)),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn web_search_in_two_words_does_not_give_the_search_of_files() {
    assert!(
        !agent("tools: Web Search")
            .rights
            .allowed
            .contains("read_file")
    );
}
