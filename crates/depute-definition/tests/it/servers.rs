use depute_types::{Effect, ToolKind, ToolSpec};

use crate::agent;

/// The agent's tools, of the servers `docs` and `git`, and of `ever`, which serves every agent without a list.
fn members(fields: &str) -> String {
    let spec = |name: String, kind| {
        ToolSpec::new(&name, Effect::Read, "", Default::default()).of_kind(kind)
    };
    let names = ["docs", "git", "ever"];
    let servers = names.map(|name| {
        spec(
            format!("mcp__{name}"),
            ToolKind::Server {
                name: name.into(),
                always: name == "ever",
            },
        )
    });
    let (restrictions, mut had) = (agent(fields).restrictions_among(&servers), Vec::new());
    for (server, _) in names
        .iter()
        .zip(&servers)
        .filter(|(_, spec)| restrictions.allows(&spec.name))
    {
        let before = had.len();
        for tool in ["get-page", "drop"] {
            let member = spec(
                String::new(),
                ToolKind::Member {
                    server: (*server).into(),
                    tool: tool.into(),
                },
            );
            let mark = if restrictions.asks_for_member(&member) {
                "?"
            } else {
                ""
            };
            had.extend(
                restrictions
                    .allows_member(&member)
                    .then(|| format!("{server}.{}{mark}", &tool[..1])),
            );
        }
        assert!(
            had.len() > before,
            "`{fields}` would start {server} for nothing"
        );
    }
    had.join(" ")
}

#[test]
fn an_agent_gets_the_servers_and_tools_that_it_names_in_any_dialect_and_no_others() {
    let whole = "mcp__docs mcp__docs__* docs docs/* mcp_docs_* docs_* Docs mcp__plugin_kit_docs";
    let single = "mcp__docs__get-page docs/get-page mcp_docs_get_page docs_get-page mcp__plugin_kit_docs__get-page mcp__docs__get*";
    for (names, expected) in [
        (whole, "docs.g docs.d"),
        (single, "docs.g"),
        ("git Read docs-old docs-drop docs2/* mcp__doc web/fetch", ""),
    ] {
        names.split(' ').for_each(|name| {
            assert_eq!(members(&format!("tools: ['{name}']")), expected, "{name}")
        });
    }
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
    let kind = ToolKind::Server {
        name: "docs-old".into(),
        always: false,
    };
    let server =
        [ToolSpec::new("mcp__docs-old", Effect::Read, "", Default::default()).of_kind(kind)];
    for (name, expected) in [
        ("docs_*", false),
        ("mcp_docs_*", false),
        ("docs-old_*", true),
        ("docs-old*", true),
        ("mcp__docs*", true),
    ] {
        let restrictions = agent(&format!("tools: ['{name}']")).restrictions_among(&server);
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
    assert!(
        !agent("tools: Web Search")
            .rights
            .allowed
            .contains("read_file")
    );
}
