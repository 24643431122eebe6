use depute_settings::{ImportError, InvalidServer, ServerSettings, Settings, SettingsFile};
use depute_testkit::World;
use serde_json::{Value, json};

fn import(entry: Value) -> Result<ServerSettings, ImportError> {
    let world = World::new();
    let path = world.write("mcp.json", json!({"servers": {"a": entry}}).to_string());
    let mut found = ServerSettings::in_json(&path, &["/servers"]).unwrap();
    let (_, server) = found.remove(0);
    server
}

#[test]
fn an_entry_that_cannot_be_imported_says_why() {
    for (entry, expected) in [
        (
            json!({"type": "sse", "url": "http://a"}),
            ImportError::UnsupportedTransport("sse".into()),
        ),
        (
            json!({"command": "a", "args": "b"}),
            ImportError::ArgumentsNotAList,
        ),
        (
            json!({"command": "${input:a}"}),
            ImportError::PromptsForInput,
        ),
        (json!({}), InvalidServer::CommandOrUrl.into()),
        (json!({"url": "ftp://a"}), InvalidServer::UrlScheme.into()),
    ] {
        assert_eq!(import(entry), Err(expected));
    }
}

#[test]
fn only_a_whole_gemini_variable_gets_braces() {
    for (written, expected) in [
        ("$TOKEN", "${TOKEN}"),
        ("Bearer $TOKEN", "Bearer ${TOKEN}"),
        ("pa$SWORD", "pa$SWORD"),
    ] {
        let server = import(json!({"url": "http://a", "headers": {"K": written}})).unwrap();
        assert_eq!(server.headers["K"].expose(), expected);
    }
}

#[test]
fn added_servers_load_unchanged() {
    let text = "
        [mcp.program]
        command = 'a'
        args = ['b']
        env = { C = 'd' }
        cwd = 'e'
        always = true
        timeout = 5

        [mcp.remote]
        url = 'http://a'
        headers = { B = 'c' }
        client_id = 'd'
        client_secret = 'e'
        client_metadata_url = 'http://f'
        callback_port = 8
    ";
    let world = World::new();
    let path = world.path("settings.toml");
    let expected = Settings::parse(text, &path).unwrap().mcp;
    let servers: Vec<_> = expected.clone().into_iter().collect();

    SettingsFile::add_servers(&path, &servers).unwrap();

    assert_eq!(Settings::load(&path).unwrap().mcp, expected);
}
